//! Why a plan may not run.

use kubewright_node::addons::ReleaseId;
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
    #[error("{0} is stopped and in no group, so it cannot say whether it holds a cluster")]
    StoppedStray(NodeName),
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
    #[error("the cluster has Kubernetes {running}, and cannot go back to {wanted}")]
    Downgrade { running: String, wanted: String },
    #[error("the cluster has Kubernetes {running}, and {wanted} is more than one minor ahead")]
    SkippedMinor { running: String, wanted: String },
    #[error("the cluster has not finished its start on Kubernetes {0}")]
    StartUnfinished(String),
    #[error("{node} has not finished the upgrade to Kubernetes {running}")]
    UpgradeUnfinished { node: NodeName, running: String },
    #[error("{node} has to join as a control plane before the cluster leaves Kubernetes {running}")]
    JoinBeforeUpgrade { node: NodeName, running: String },
    #[error("etcd cannot go from {running} to {offered}: {cause}")]
    EtcdUpgrade { running: String, offered: String, cause: String },
    #[error("{lost} of etcd's {members} members are lost, and its quorum with them")]
    QuorumLost { lost: usize, members: usize },
    #[error("etcd has no quorum, or no API server answers")]
    NoQuorum,
    #[error("etcd takes no writes until its alarm {0} is disarmed")]
    EtcdAlarm(String),
    #[error("{0} is the only control plane, and there is no machine to stand in for it")]
    LastControlPlane(NodeName),
    #[error("{0} answers, so it is not gone")]
    NotGone(NodeName),
    #[error("{node} does not answer: {cause}")]
    NoAnswer { node: NodeName, cause: String },
    #[error("the file has changes that the other nodes lack")]
    PendingChanges,
    #[error("a restore has begun and has not finished")]
    RestoreUnfinished,
    #[error("the {0} of a running cluster cannot change")]
    Fixed(Section),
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
    #[error("Kubernetes would not work: {0}")]
    Blocked(String),
    #[error("{0}")]
    Exposed(String),
    #[error("somebody else has installed the Helm release {0}")]
    ForeignRelease(ReleaseId),
    #[error("`addons.{1}` already installs the Helm release {0}")]
    ReleaseTwice(ReleaseId, String),
    #[error("another cluster of the same name is in {0}")]
    TakenInRancher(String),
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
                "put the cluster's folder back under `.kubewright/` beside the cluster file, rebuild it with \
                 `kubewright state recover`, or give this cluster another name"
            }
            Self::NameTaken(_) => {
                "use the state that belongs to those resources, or give this cluster another name"
            }
            Self::StateBehind(_) => "this is an old copy of the state; put the newest one back",
            Self::StoppedStray(_) => "start it, or delete it at the provider if it holds nothing",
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
                "the agent stops such a control plane and keeps its data; `kubewright replace NODE` makes it anew, and \
                 if a restore was run with another copy of the state, use that copy"
            }
            Self::Downgrade { .. } => {
                "put the version back; only `kubewright restore` of an older backup goes down"
            }
            Self::SkippedMinor { .. } => "upgrade to each minor in turn",
            Self::StartUnfinished(_)
            | Self::UpgradeUnfinished { .. }
            | Self::JoinBeforeUpgrade { .. } => {
                "put that version in the file and run `kubewright apply`; then upgrade"
            }
            Self::EtcdUpgrade { .. } => "first upgrade to a patch release that brings a newer etcd",
            Self::QuorumLost { .. } | Self::NoQuorum => {
                "bring most control planes back, or run `kubewright restore` with a backup"
            }
            Self::EtcdAlarm(_) => {
                "for NOSPACE, run etcdctl's `compact`, `defrag --cluster` and `alarm disarm` in an etcd pod"
            }
            Self::LastControlPlane(_) => "add two control planes first",
            Self::NotGone(_) => "leave out `--gone`",
            Self::NoAnswer { .. } => "if it is gone for good, say so with `--gone`",
            Self::PendingChanges => "run `kubewright apply` first, or undo them",
            Self::RestoreUnfinished => "run `kubewright restore` again",
            Self::RoleChanged(_) => "remove the host from the file and apply; then add it again",
            Self::Fixed(_) => "undo the change in the cluster file, or make a new cluster",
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
            Self::Blocked(_) => {
                "`kubewright exposure --from NODE --to NODE:PORT` says where it is blocked"
            }
            Self::Exposed(_) => {
                "narrow that rule: it is from `access`, or in one of your `securityGroups`"
            }
            Self::ForeignRelease(_) => {
                "use another name, or hand it over with `kubectl label secrets --namespace NAMESPACE \
                 --selector owner=helm,name=NAME kubewright/addon=charts`"
            }
            Self::ReleaseTwice(..) => "switch the preset off, or give it your `values` instead",
            Self::TakenInRancher(_) => "delete that one there, or take `rancher` out of the file",
            Self::Provider { hint, .. } | Self::Check { hint, .. } => hint,
        }
    }
}
