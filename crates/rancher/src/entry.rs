//! Rancher's entries for clusters, and what they mean for ours.

use kubewright_cloud::fields::Fields as _;
use kubewright_node::ClusterId;
use kubewright_node::rancher::Listing;
use serde_json::{Value, json};

const ID_LABEL: &str = "kubewright.cluster-id";

/// Of twins, which a lost reply can leave, the first in this order counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Active,
    Inactive,
    Leaving,
}

pub(crate) struct Entry {
    /// Rancher's own, such as `c-x7k2p`.
    pub(crate) id: String,
    pub(crate) stage: Stage,
    pub(crate) state: String,
    /// Not yet rid of secrets.
    pub(crate) message: String,
}

impl Entry {
    fn read(cluster: &Value) -> Self {
        let is_ready = cluster.list("conditions").iter().any(|condition| {
            condition.text("type") == "Ready" && condition.text("status") == "True"
        });
        let (stage, word) = match cluster.text("state") {
            _ if is_leaving(cluster) => (Stage::Leaving, "removing"),
            "active" if is_ready => (Stage::Active, "active"),
            // The state sums up the conditions, so it can be `active` while there are none yet.
            "active" | "" => (Stage::Inactive, "pending"),
            other => (Stage::Inactive, other),
        };
        Self {
            id: cluster.text("id").to_owned(),
            stage,
            state: word.to_owned(),
            message: cluster.text("transitioningMessage").to_owned(),
        }
    }
}

fn is_leaving(cluster: &Value) -> bool {
    !cluster.text("removed").is_empty() || cluster.text("state") == "removing"
}

/// With no driver's settings, it is an imported cluster.
pub(crate) fn wanted(id: &ClusterId, name: &str) -> Value {
    json!({"type": "cluster", "name": name, "labels": {ID_LABEL: id.as_str()}})
}

pub(crate) fn ours(clusters: &[Value], id: &ClusterId) -> Vec<Entry> {
    let marked = clusters.iter().filter(|cluster| cluster["labels"][ID_LABEL] == id.as_str());
    let mut entries: Vec<Entry> = marked.map(Entry::read).collect();
    entries.sort_by_key(|entry| entry.stage);
    entries
}

/// By Rancher's own rule: case does not count, nor does a cluster that is being removed.
pub(crate) fn is_taken(clusters: &[Value], name: &str) -> bool {
    clusters
        .iter()
        .any(|cluster| !is_leaving(cluster) && cluster.text("name").eq_ignore_ascii_case(name))
}

pub(crate) fn listing(clusters: &[Value], id: &ClusterId, name: &str) -> Listing {
    match ours(clusters, id).into_iter().next() {
        Some(Entry { stage: Stage::Active, .. }) => Listing::Active,
        Some(Entry { state, .. }) => Listing::Inactive { state },
        None if is_taken(clusters, name) => Listing::Taken,
        None => Listing::Absent,
    }
}
