//! What a history asks of a cluster, and what the sites' cluster files share.

use kubewright_cloud::fields::merged;
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Shape {
    pub control_planes: u32,
    /// Names and counts, of up to 5,000 workers.
    pub pools: Vec<(String, u32)>,
    /// Another number asks for other machines, where the provider can make them.
    pub generation: u32,
    /// Any number. It chooses among the provider's topologies, and stays for a cluster's life.
    pub topology: u64,
    /// Any number. It chooses settings that change in place, such as firewall rules and tags.
    pub settings: u64,
}

/// The name of the cluster in a cloud.
pub(super) const CLUSTER: &str = "sim";

impl Shape {
    pub(super) fn has_setting(&self, bit: u32) -> bool {
        (self.settings >> bit) & 1 == 1
    }

    /// A cloud's own sections, with those that are the same in every cloud.
    pub(super) fn cloud_file(&self, own: Value) -> Value {
        let pools = self.pools.iter().map(|(name, count)| (name, json!({"count": count})));
        let shared = json!({
            "version": 1,
            "name": CLUSTER,
            "controlPlane": {"count": self.control_planes},
            "pools": pools.collect::<Value>(),
            "addons": {"cloudController": false, "storage": false},
        });
        merged(shared, own)
    }
}

/// With a line for each section, so that the caller can add one.
pub(super) fn as_yaml(file: &Value) -> String {
    let sections = file.as_object().into_iter().flatten();
    sections.map(|(key, value)| format!("{key}: {value}\n")).collect::<Vec<_>>().concat()
}
