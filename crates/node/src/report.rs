//! What the agent observes of its node and of the cluster.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::addons::Installed;
use crate::depot::LAUNCHED_LABEL;
use crate::etcd::{EtcdId, MemberStatus};
use crate::{
    Addon, BackupLog, ClusterId, Depth, Digest, Fingerprint, HookVersion, HostKind, Marks, NodeName,
};

/// An observation. A probe that failed gives `Unknown` with its cause, never `Absent`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fact<T> {
    Present(T),
    #[default]
    Absent,
    Unknown(String),
}

impl<T> Fact<T> {
    pub fn present(&self) -> Option<&T> {
        match self {
            Self::Present(value) => Some(value),
            Self::Absent | Self::Unknown(_) => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    /// The digest of the agent's own binary.
    pub agent: Digest,
    /// A cloud cannot tell whether its machine is a container.
    #[serde(default)]
    pub host: Option<HostKind>,
    /// Absent on a node that no cluster has claimed.
    pub standing: Option<Standing>,
    /// The units and system pods that should run and do not answer.
    pub down: Vec<String>,
    /// Present on a control plane that has been started.
    pub control_plane: Option<ControlPlaneReport>,
    /// The digest with which each hook last succeeded.
    #[serde(default)]
    pub hooks: BTreeMap<String, Digest>,
    /// The version of Kubernetes whose programs and images wait here, complete.
    pub staged: Option<String>,
    /// Each managed file that was edited or deleted and each unit that is stopped, with the depth
    /// that mends it.
    #[serde(default)]
    pub drift: BTreeMap<String, Depth>,
}

impl NodeReport {
    pub fn phase(&self) -> &Phase {
        self.standing.as_ref().map_or(&Phase::Idle, |standing| &standing.phase)
    }

    pub fn etcd(&self) -> Option<&MemberStatus> {
        self.control_plane.as_ref()?.etcd.present()
    }

    pub fn has_lost_etcd_data(&self) -> bool {
        self.control_plane.as_ref().is_some_and(|control_plane| control_plane.etcd == Fact::Absent)
    }

    pub fn has_had(&self, hook: &HookVersion) -> bool {
        self.hooks.get(&hook.name) == Some(&hook.digest)
    }

    pub fn api_ready(&self) -> bool {
        self.control_plane.as_ref().is_some_and(|control_plane| control_plane.api_ready)
    }
}

/// What a node has written down about itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub cluster: ClusterId,
    /// Of the last configuration that was applied whole.
    pub fingerprint: Fingerprint,
    pub phase: Phase,
}

/// How far a node has come. The phases that end in "ing" are written before the work starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Kubernetes has not been started here.
    Idle,
    Founding,
    /// The control plane runs, but the cluster may still be thrown away.
    Founded {
        attempt: u32,
    },
    /// A control plane of a formed cluster. It is never reset.
    Formed {
        etcd: EtcdId,
    },
    /// A control plane that was stopped because its etcd belongs to another cluster.
    Quarantined {
        etcd: EtcdId,
        found: EtcdId,
    },
    /// A worker or a control plane on its way into a formed cluster.
    Joining,
    Joined,
    /// A control plane that is being stopped for a restore.
    Halting,
}

impl Phase {
    /// Whether the node may hold the cluster's data or run its users' pods.
    pub fn is_live(&self) -> bool {
        match self {
            Self::Idle | Self::Founding | Self::Founded { .. } | Self::Joining => false,
            Self::Formed { .. } | Self::Quarantined { .. } | Self::Joined | Self::Halting => true,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneReport {
    pub api_ready: bool,
    /// Absent when a member of a formed cluster has no data left.
    pub etcd: Fact<MemberStatus>,
    pub certificates: Fact<Vec<Certificate>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    pub name: String,
    pub expires: Timestamp,
    /// A CA's, which is never renewed.
    pub authority: bool,
}

/// The cluster as its API shows it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterReport {
    /// The digest of kubeadm's configuration, once that and the rules for joining are in place.
    pub set_up: Option<Digest>,
    pub nodes: BTreeMap<NodeName, KubernetesNode>,
    pub addons: BTreeMap<Addon, Digest>,
    #[serde(default)]
    pub installed: Fact<Installed>,
    pub dns_ready: bool,
    pub has_network_policies: bool,
    pub backups: BackupLog,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KubernetesNode {
    pub ready: bool,
    /// The kubelet's, without the `v`.
    pub version: String,
    /// Everybody's labels and taints.
    pub marks: Marks,
    /// Those that we last put there.
    pub our_marks: Marks,
    /// We have cordoned it for a drain, and have not let it take pods since.
    pub drained: bool,
    /// A cloud's controller has labelled it, or has been asked to.
    #[serde(default)]
    pub is_introduced: bool,
    /// The range that Kubernetes has given its pods.
    #[serde(default)]
    pub pods: Option<Ipv4Net>,
}

impl KubernetesNode {
    pub fn is_ours(&self) -> bool {
        self.our_marks != Marks::default() || self.marks.labels.contains_key(LAUNCHED_LABEL)
    }

    pub fn awaits_cloud_controller(&self) -> bool {
        self.marks.taints.iter().any(|taint| taint.key == crate::UNINITIALIZED)
    }

    pub fn has_exactly(&self, wanted: &Marks) -> bool {
        self.our_marks == *wanted && self.marks.changed(wanted, wanted) == self.marks
    }
}
