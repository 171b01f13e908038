//! What the state remembers of a cluster, less its secrets: only what cannot be observed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_node::etcd::{EtcdId, Founding};
use kubewright_node::{ClusterId, Cpu, Digest, HostKind, NodeName, Release};
use serde::{Deserialize, Serialize};

use crate::Seat;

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
    /// `state.recipients`, as it was when the secrets were last encrypted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub recipients: BTreeSet<String>,
    /// Pinned where the agent installs the nodes' software.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox_image: Option<String>,
    /// Of each upstream file that a node has been given, so that every later node gets the same.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checksums: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts: BTreeMap<NodeName, KnownHost>,
    /// The host key of each jump host, by its address and port.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bastion_keys: BTreeMap<String, String>,
}

/// An existing machine, noted before it is claimed. Nothing lists such machines, so this is how
/// one is found after it has left the cluster file, and told from an impostor.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownHost {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub host_key: String,
    pub private_address: Ipv4Addr,
    pub seat: Seat,
    pub cpu: Cpu,
    pub kind: HostKind,
}

/// A change to the record that a provider asks for.
#[derive(Debug, Clone)]
pub enum Memo {
    Host(NodeName, KnownHost),
    ForgetHost(NodeName),
    BastionKey { endpoint: String, key: String },
}

impl Record {
    pub fn note(&mut self, memo: Memo) {
        match memo {
            Memo::Host(node, host) => drop(self.hosts.insert(node, host)),
            Memo::ForgetHost(node) => drop(self.hosts.remove(&node)),
            Memo::BastionKey { endpoint, key } => drop(self.bastion_keys.insert(endpoint, key)),
        }
    }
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
