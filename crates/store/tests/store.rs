//! Writes to a folder.

use age::secrecy::ExposeSecret as _;
use kubewright_store::{Error, Folder, Holder, State, Store, UserKey};
use serde_json::json;
use tempfile::TempDir;

fn state() -> State {
    let authority = json!({"certificate": "a certificate", "key": "top secret"});
    let keys = json!({
        "kubernetes": authority, "frontProxy": authority, "etcd": authority,
        "serviceAccountKey": "top secret", "serviceAccountPublicKey": "",
        "encryptionKey": "top secret",
    });
    let record = json!({
        "id": "abc", "name": "demo", "provider": "local", "journal": [],
        "release": {"kubernetes": "", "imageRepository": "", "etcdTag": "", "corednsTag": ""},
        "formation": {"phase": "unformed"},
    });
    State {
        keys: serde_json::from_value(keys).expect("these are keys"),
        record: serde_json::from_value(record).expect("this is a record"),
    }
}

fn holder() -> Holder {
    let [command, user, host] = ["apply", "ci", "runner"].map(str::to_owned);
    Holder { command, user, host, pid: 1, since: jiff::Timestamp::UNIX_EPOCH }
}

#[tokio::test]
async fn secrets_are_encrypted_and_a_stale_writer_changes_nothing() {
    let beside = TempDir::new().unwrap();
    let folder = Folder::of(beside.path(), "demo");
    let key = UserKey::parse(UserKey::new_text().expose_secret(), "a test".into()).unwrap();
    let open = async || Store::open(folder.clone(), "demo", || Ok(key.clone())).await.unwrap();
    let _lock = folder.lock(&holder()).unwrap();

    let (mut first, mut twin) = (open().await, open().await);
    first.create(state(), &key).await.unwrap();
    assert!(matches!(twin.create(state(), &key).await, Err(Error::Conflict(_))));
    let text = fs_err::read_to_string(beside.path().join(".kubewright/demo/state.json")).unwrap();
    assert!(text.contains("AGE ENCRYPTED FILE") && !text.contains("top secret"));

    let mut stale = open().await;
    first.update(|record| record.journal.extend(["first".into()])).await.unwrap();
    let write = stale.update(|record| record.journal.extend(["stale".into()])).await;
    assert!(matches!(write, Err(Error::Conflict(_))));
    assert!(matches!(stale.erase().await, Err(Error::Conflict(_))));

    let State { record, keys } = open().await.state().cloned().unwrap();
    assert_eq!(Vec::from_iter(record.journal), ["first"]);
    assert_eq!(keys.etcd.key.expose(), "top secret");
}

#[test]
fn of_many_writers_never_two_hold_the_lock() {
    let beside = TempDir::new().unwrap();
    let (folder, inside) = (Folder::of(beside.path(), "demo"), std::sync::Mutex::new(0));
    let write = || {
        for _ in 0..200 {
            match folder.lock(&holder()) {
                Ok(_lock) => {
                    let mut turns = inside.try_lock().expect("nobody else is inside");
                    std::thread::yield_now();
                    *turns += 1;
                }
                Err(Error::Locked(_)) => {}
                Err(error) => panic!("{error}"),
            }
        }
    };
    std::thread::scope(|threads| (0..4).for_each(|_| drop(threads.spawn(write))));
    assert!(inside.into_inner().unwrap() > 0);
    assert!(!beside.path().join(".kubewright").exists());
}
