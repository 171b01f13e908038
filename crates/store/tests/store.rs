//! Writes to a folder.

mod common;

use std::collections::BTreeSet;

use age::secrecy::ExposeSecret as _;
use kubewright_node::check_recipient;
use kubewright_store::{Error, Folder, State, Store, UserKey};
use tempfile::TempDir;

use crate::common::{holder, new_key, state};

#[tokio::test]
async fn secrets_are_encrypted_and_a_stale_writer_changes_nothing() {
    let beside = TempDir::new().unwrap();
    let folder = Folder::of(beside.path(), "demo");
    let key = new_key();
    let open = async || Store::open(folder.clone(), "demo", || Ok(key.clone())).await.unwrap();
    let _lock = folder.lock(&holder(1)).unwrap();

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
            match folder.lock(&holder(1)) {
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

fn listed(keys: &[&UserKey]) -> BTreeSet<String> {
    keys.iter().flat_map(|key| key.recipients()).cloned().collect()
}

#[tokio::test]
async fn a_key_is_dropped_only_when_another_user_unlists_it() {
    let beside = TempDir::new().unwrap();
    let folder = Folder::of(beside.path(), "demo");
    let _lock = folder.lock(&holder(1)).unwrap();
    let open = async |key: &UserKey| Store::open(folder.clone(), "demo", || Ok(key.clone())).await;
    let (creator, second, third) = (&new_key(), &new_key(), &new_key());
    let mut first = state();
    first.record.recipients = listed(&[second]);
    open(creator).await.unwrap().create(first, creator).await.unwrap();

    let changes: [(_, &[_], &[_]); 5] = [
        (second, &[second, third], &[creator, second, third]),
        (second, &[], &[creator, second]),
        (creator, &[creator, second], &[creator, second]),
        (second, &[second], &[second]),
        (second, &[], &[second]),
    ];
    for (user, list, readers) in changes {
        let mut store = open(user).await.unwrap();
        store.reencrypt(listed(list)).await.unwrap();
        assert_eq!(store.recipients(), Vec::from_iter(listed(readers)));
        for key in [creator, second, third] {
            match open(key).await {
                Ok(store) => {
                    assert!(listed(readers).is_superset(&listed(&[key])));
                    assert_eq!(store.record().unwrap().recipients, listed(list));
                    assert_eq!(store.state().unwrap().keys.etcd.key.expose(), "top secret");
                }
                Err(Error::WrongKey { .. }) => {
                    assert!(listed(readers).is_disjoint(&listed(&[key])));
                }
                Err(error) => panic!("{error}"),
            }
        }
    }
}

#[tokio::test]
async fn unusable_and_hand_added_recipients_get_nothing() {
    let beside = TempDir::new().unwrap();
    let (folder, key) = (Folder::of(beside.path(), "demo"), new_key());
    let _lock = folder.lock(&holder(1)).unwrap();
    let open = async || Store::open(folder.clone(), "demo", || Ok(key.clone())).await;
    let mut store = open().await.unwrap();
    store.create(state(), &key).await.unwrap();

    let own = &key.recipients()[0];
    assert_eq!(check_recipient(own), Ok(()));
    let secret = UserKey::new_text();
    assert!(!check_recipient(secret.expose_secret()).unwrap_err().contains("SECRET"));
    let post_quantum = age::pq::Identity::generate().to_public().to_string();
    for (text, cause) in
        [(&own[..61], "cut short"), ("age1yubikey1qq", "plugins"), (&post_quantum, "be mixed")]
    {
        let error = store.reencrypt([text.to_owned()].into()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(open().await.unwrap().recipients(), key.recipients());

    let path = beside.path().join(".kubewright/demo/state.json");
    let both = format!("{own}\", \"{}", new_key().recipients()[0]);
    fs_err::write(&path, fs_err::read_to_string(&path).unwrap().replace(own, &both)).unwrap();
    let error = open().await.unwrap_err().to_string();
    assert!(error.contains("recipients are not those"), "{error}");
}
