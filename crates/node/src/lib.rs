//! What the command and the node agent share: a node's configuration, the calls that the agent
//! answers, its reports, and the rules for etcd. Nothing here does I/O.

mod call;
mod config;
mod credentials;
pub mod etcd;
mod ids;
mod marks;
mod report;

pub use call::{Answer, Call, Failure, FailureKind, LogTail, Reply, Request};
pub use config::{
    Addon, Argument, Audit, Component, ControlPlane, Dns, File, Fingerprint, HostKind, Network,
    NodeConfig, PodNetwork, Release, Section, Tunable, Volume,
};
pub use credentials::{Authority, ClusterKeys, Credentials, JoinToken, Secret};
pub use ids::{ClusterId, Digest, NodeName, Role};
pub use marks::{Marks, Taint};
pub use report::{
    Certificate, ClusterReport, ControlPlaneReport, Fact, KubernetesNode, NodeReport, Phase,
    Standing,
};

/// Where the agent is installed on every node.
pub const AGENT_PATH: &str = "/usr/local/bin/kubewright-agent";

/// The port on which each API server listens.
pub const API_SERVER_PORT: u16 = 6443;
