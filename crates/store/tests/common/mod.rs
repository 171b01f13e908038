use age::secrecy::ExposeSecret as _;
use kubewright_store::{Holder, State, UserKey};
use serde_json::json;

pub(crate) fn state() -> State {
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

pub(crate) fn holder(pid: u32) -> Holder {
    let [command, user, host] = ["apply", "ci", "runner"].map(str::to_owned);
    Holder { command, user, host, pid, since: jiff::Timestamp::UNIX_EPOCH }
}

pub(crate) fn new_key() -> UserKey {
    UserKey::parse(UserKey::new_text().expose_secret(), "a test".into()).expect("this is a key")
}
