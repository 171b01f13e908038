//! Why a plan may not run.

use kubewright_node::etcd::EtcdId;
use kubewright_node::{ClusterId, Cpu, NodeName, Section};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no state for this cluster, but resources carry its name: {}", .0.join(", "))]
    StateMissing(Vec<String>),
    #[error("another cluster of the same name owns {}", .0.join(", "))]
    NameTaken(Vec<String>),
    #[error("the state says that the cluster was never formed, but {0} has been part of it")]
    StateBehind(NodeName),
    #[error("the cluster is half destroyed")]
    HalfDestroyed,
    #[error("the cluster file says `protect: true`")]
    Protected,
    #[error("the cluster was created on {created}, and the file names {wanted}")]
    ProviderChanged { created: String, wanted: String },
    #[error("{node} belongs to the cluster with id {owner}")]
    ForeignNode { node: NodeName, owner: ClusterId },
    #[error("etcd on {node} is in cluster {found}, but this cluster's etcd is {recorded}")]
    ForeignEtcd { node: NodeName, found: EtcdId, recorded: EtcdId },
    #[error(
        "the cluster has Kubernetes {running} and the file says {wanted}; upgrades are not built yet"
    )]
    VersionChanged { running: String, wanted: String },
    #[error(
        "the cluster has {running} control planes and the file says {wanted}; changing that is not built yet"
    )]
    ControlPlaneCountChanged { running: usize, wanted: usize },
    #[error("{0} is gone or was wiped; replacing a control plane is not built yet")]
    ControlPlaneLost(NodeName),
    #[error(
        "{0} has joined the cluster and is no longer in the file; removing a node is not built yet"
    )]
    NodeRemoved(NodeName),
    #[error(
        "the file changes the {0} of running nodes; rolling out such a change is not built yet"
    )]
    NeedsRestart(Section),
    #[error("{0} has moved between the control planes and the workers")]
    RoleChanged(NodeName),
    #[error("there is no kubewright-agent for {0} nodes")]
    NoAgent(Cpu),
    #[error("{node} has glibc {}.{}, and the agent needs {}.{}", found.0, found.1, needed.0, needed.1)]
    AgentTooNew { node: NodeName, found: (u32, u32), needed: (u32, u32) },
    #[error("a node needs its software, but {0}")]
    NoBundle(String),
    #[error("the artifacts hold nothing for {cpu}, which {node} is")]
    NoSoftware { node: NodeName, cpu: Cpu },
    #[error("the cluster runs {running}, and these artifacts hold {offered}")]
    SupplyChanged { running: String, offered: String },
    #[error("{message}")]
    Provider { message: String, hint: String },
    /// The user may overrule it with `--waive` and this text.
    #[error("{message}")]
    Check { message: String, hint: String, waiver: String },
}

impl Refusal {
    pub fn hint(&self) -> &str {
        match self {
            Self::StateMissing(_) => {
                "put the cluster's folder back under `.kubewright/` beside the cluster file, or give this cluster \
                 another name; `kubewright state recover`, which rebuilds lost state, is not built yet"
            }
            Self::NameTaken(_) => {
                "use the state that belongs to those resources, or give this cluster another name"
            }
            Self::StateBehind(_) => "this is an old copy of the state; put the newest one back",
            Self::HalfDestroyed => {
                "run `kubewright destroy` to finish; `kubewright apply` then makes a new cluster"
            }
            Self::Protected => {
                "take `protect` out of the cluster file, and run `kubewright destroy` again"
            }
            Self::ProviderChanged { .. } => {
                "put the provider back, or give the new cluster another name"
            }
            Self::ForeignNode { .. } => {
                "kubewright does not touch it; remove the machine, or use that cluster's state"
            }
            Self::ForeignEtcd { .. } => {
                "the agent stops such a control plane and keeps its data; find out who replaced /var/lib/etcd there"
            }
            Self::ControlPlaneLost(_) => {
                "the cluster works while most control planes do; to start over, destroy it"
            }
            Self::VersionChanged { .. }
            | Self::ControlPlaneCountChanged { .. }
            | Self::NodeRemoved(_)
            | Self::RoleChanged(_)
            | Self::NeedsRestart(_) => {
                "undo the change in the cluster file, or destroy the cluster and apply again"
            }
            Self::NoAgent(_) | Self::AgentTooNew { .. } => {
                "put a static Linux build of kubewright-agent beside kubewright, or name one under `artifacts.agent`"
            }
            Self::NoBundle(_) => "get the cluster's bundle, or make one with `kubewright bundle`",
            Self::NoSoftware { .. } => {
                "use `artifacts.source: upstream`, or `kubewright bundle --arch`"
            }
            Self::SupplyChanged { .. } => {
                "use the source or the bundle that the cluster was made from"
            }
            Self::Provider { hint, .. } | Self::Check { hint, .. } => hint,
        }
    }
}
