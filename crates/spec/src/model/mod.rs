//! The keys of the cluster file. A field's doc comment is its description in the schema and on the
//! reference page.

mod access;
mod addons;
mod artifacts;
mod kubernetes;
mod machines;
mod network;
mod operations;
mod provider;
mod secrets;
mod settings;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::access::*;
pub use self::addons::*;
pub use self::artifacts::*;
pub use self::kubernetes::*;
pub use self::machines::*;
pub use self::network::*;
pub use self::operations::*;
pub use self::provider::*;
pub use self::secrets::*;
pub use self::settings::*;
use crate::values::formats::map_of;
use crate::{ClusterName, PoolName};

/// The newest format of the cluster file that this release reads.
pub const FILE_VERSION: u32 = 1;

/// A Kubernetes cluster, as its owner wants it to be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The format of this file.
    #[schemars(range(min = 1, max = FILE_VERSION))]
    pub version: u32,
    /// The cluster's name, which its resources carry.
    pub name: ClusterName,
    /// Makes `destroy` refuse, and turns on the cloud's deletion protection.
    #[serde(default)]
    pub protect: bool,
    /// Tags for every cloud resource of the cluster.
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    /// Where the machines come from. Name exactly one.
    pub provider: Provider,
    /// Where the cluster's id and secrets are kept. Without `url`, in `.kubewright/NAME/` beside
    /// this file.
    #[serde(default)]
    pub state: Store,
    /// Scheduled backups of etcd and the cluster's secrets. Without this key none are scheduled.
    pub backup: Option<Backup>,
    /// Where binaries and images come from.
    #[serde(default)]
    pub artifacts: Artifacts,
    /// The Kubernetes release and the settings of its components.
    pub kubernetes: Kubernetes,
    /// Address ranges and the pod network.
    #[serde(default)]
    pub network: Network,
    /// Who can reach the cluster, and how.
    #[serde(default)]
    pub access: Access,
    /// Settings of every node. `controlPlane` and each pool may set the same keys: maps merge and
    /// lists replace.
    #[serde(default)]
    pub node_defaults: NodeSettings,
    /// The nodes that run etcd and the API server.
    #[serde(default)]
    pub control_plane: ControlPlane,
    /// Groups of workers, by name. Each has exactly one of `count`, `autoscale` and `hosts`.
    #[serde(default)]
    #[schemars(schema_with = "map_of::<PoolName, Pool>")]
    pub pools: BTreeMap<PoolName, Pool>,
    /// How nodes are taken out of service for an upgrade or a replacement.
    #[serde(default)]
    pub upgrade: Upgrade,
    /// Playbooks and scripts to run on nodes, in this order.
    #[serde(default)]
    pub hooks: Vec<Hook>,
    /// What to install in the cluster. A preset is `true`, `false` or a map of its settings.
    #[serde(default)]
    pub addons: Addons,
    /// A Rancher server to register the cluster with.
    pub rancher: Option<Rancher>,
}

impl Spec {
    pub fn control_plane_count(&self) -> u32 {
        let hosts = self.control_plane.hosts.as_deref().map(machines::count_hosts);
        hosts.or(self.control_plane.count).unwrap_or(1)
    }

    /// Whether any pool has workers, or may grow to have some.
    pub fn has_workers(&self) -> bool {
        self.pools.values().any(|pool| pool.max_count() > 0)
    }

    pub fn control_planes_schedulable(&self) -> bool {
        self.control_plane.schedulable.unwrap_or(!self.has_workers())
    }

    /// The control planes' settings, merged with `nodeDefaults`.
    pub fn control_plane_settings(&self) -> NodeSettings {
        self.control_plane.settings.clone().over(self.node_defaults.clone())
    }

    /// A pool's settings, merged with `nodeDefaults`. A pool that is not in the file, such as one
    /// being removed, has the defaults alone.
    pub fn pool_settings(&self, pool: &PoolName) -> NodeSettings {
        let own = self.pools.get(pool).map(|pool| pool.settings.clone());
        own.unwrap_or_default().over(self.node_defaults.clone())
    }
}
