//! What the state remembers of a cluster, less its secrets: only what cannot be observed.

use std::collections::BTreeSet;

use kubewright_node::etcd::{EtcdId, Founding};
use kubewright_node::{ClusterId, NodeName, Release};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: ClusterId,
    pub name: String,
    pub provider: String,
    /// Pinned, so that a newer kubewright does not change a running cluster unasked.
    pub release: Release,
    pub formation: Formation,
    /// Changes at the provider that were started, and whose outcome is not known.
    pub journal: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "phase")]
pub enum Formation {
    Unformed,
    /// The founders may have been started. They may still all be reset.
    Founding(Founding),
    /// The commit point has passed. Machines only join or wait.
    Formed {
        etcd: EtcdId,
        founders: BTreeSet<NodeName>,
    },
    /// `destroy` has begun, and nothing but `destroy` may follow.
    Destroying,
}

impl Formation {
    pub fn next_attempt(&self) -> u32 {
        match self {
            Self::Founding(founding) => founding.attempt + 1,
            Self::Unformed | Self::Formed { .. } | Self::Destroying => 1,
        }
    }
}
