//! What the command and the node agent share: a node's configuration, the calls that the agent
//! answers, its reports, and the rules for etcd. Nothing here does I/O.

pub mod addons;
mod backup;
mod call;
mod config;
mod credentials;
pub mod depot;
pub mod etcd;
mod ids;
mod marks;
mod obstacle;
pub mod rancher;
mod recipients;
mod report;
pub mod s3;
mod sections;
mod system;

pub use backup::{BackupEntry, BackupLog, Backups, Heritage, Location, SNAPSHOTS, Schedule};
pub use call::{
    Answer, Call, Eviction, Failure, FailureKind, LogTail, Output, Reply, Request, with_causes,
};
pub use config::{
    Addon, Argument, Audit, Component, ControlPlane, Dns, File, HostKind, Network, NodeConfig,
    PodNetwork, Release, Tunable, Volume,
};
pub use credentials::{Authority, ClusterKeys, Credentials, JoinToken, Secret, SshSeed};
pub use ids::{ClusterId, Digest, NodeName, Role};
pub use marks::{Marks, Taint};
pub use obstacle::Obstacle;
pub use recipients::{check_recipient, encryptor};
pub use report::{
    Certificate, ClusterReport, ControlPlaneReport, Fact, KubernetesNode, NodeReport, Phase,
    Standing,
};
pub use sections::{Depth, Fingerprint, Section};
pub use system::{
    CLAIM_PATH, Claim, Cpu, Form, HookVersion, HttpProxy, Login, Part, Registry, System, UPLOADS,
};

/// Where the agent is installed on every node.
pub const AGENT_PATH: &str = "/usr/local/bin/kubewright-agent";

/// The port on which each API server listens.
pub const API_SERVER_PORT: u16 = 6443;

/// On each node's loopback.
pub const API_PROXY_PORT: u16 = 7443;

pub const VXLAN_PORT: u16 = 8472;

/// A new Node has this taint until the cloud's controller has seen it.
pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
