//! Tags that follow the file, beside those of others, which stay.

use std::collections::BTreeMap;

use kubewright_node::Digest;

pub type Tags = BTreeMap<String, String>;

/// Short hashes of the other keys that we have set, so that we can take away just those.
const KEYS_TAG: &str = "kubewright.keys";
const HASH_LENGTH: usize = 5;

fn hash(key: &str) -> String {
    Digest::of_bytes(key.as_bytes()).as_str()[..HASH_LENGTH].to_owned()
}

/// Adds the tag by which these are known as ours once the file has dropped them.
pub fn signed(mut tags: Tags) -> Tags {
    if !tags.is_empty() {
        tags.insert(KEYS_TAG.into(), tags.keys().map(|key| hash(key)).collect());
    }
    tags
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Retagging {
    pub set: Tags,
    pub remove: Vec<String>,
}

impl Retagging {
    /// Absent if there is nothing to do.
    pub fn between(found: &Tags, wanted: &Tags) -> Option<Self> {
        let mut set = wanted.clone();
        set.retain(|key, value| found.get(key) != Some(value));
        let ours = found.get(KEYS_TAG).map_or(&[][..], String::as_bytes).chunks(HASH_LENGTH);
        let is_listed = |hash: String| ours.clone().any(|short| short == hash.as_bytes());
        let was_ours = |key: &str| key == KEYS_TAG || (ours.len() > 0 && is_listed(hash(key)));
        let stale = found.keys().filter(|key| !wanted.contains_key(*key) && was_ours(key));
        let retagging = Self { set, remove: stale.cloned().collect() };
        (retagging != Self::default()).then_some(retagging)
    }

    pub fn describe(&self) -> String {
        let keys = self.set.keys().chain(&self.remove).filter(|key| *key != KEYS_TAG);
        format!("tags {}", keys.map(String::as_str).collect::<Vec<_>>().join(", "))
    }
}
