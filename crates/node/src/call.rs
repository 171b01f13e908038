//! Calls to the agent: one line of JSON on its standard input, one on its standard output.
//!
//! The caller keeps the input open. When it closes, the agent abandons the call, so a command that
//! was killed leaves no work running. Every request can be made again after that.

use std::collections::BTreeSet;
use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::addons::{Chart, Object, ObjectId, ReleaseId};
use crate::etcd::{EtcdId, Founding};
use crate::{
    Addon, BackupEntry, ClusterId, ClusterReport, Credentials, Depth, Digest, Heritage,
    HookVersion, JoinToken, Marks, NodeConfig, NodeName, NodeReport, Part, Release, Secret, Taint,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    /// A node of another cluster answers nothing but `Report`.
    pub cluster: ClusterId,
    pub request: Request,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    /// Describe the node.
    Report,
    /// Name those of these parts that have no URL, and are neither installed nor uploaded whole.
    Lacking(Vec<Part>),
    /// Give a blank machine its system packages, its settings and these parts.
    Install {
        config: Box<NodeConfig>,
        parts: Vec<Part>,
    },
    /// Undo `Install` but for the packages and parts, so that the disk can become an image.
    Generalize,
    /// Take software, configuration and early hooks from the charter, unless the node has joined.
    Prepare,
    /// Join now, as the machine would by itself.
    Enlist,
    /// Put a release's programs aside and load its images, on a live node. Nothing restarts.
    Stage {
        release: Release,
        parts: Vec<Part>,
    },
    /// Write the node's files and start its units. A live node goes as far as `Depth::InPlace`.
    Configure {
        config: Box<NodeConfig>,
        credentials: Credentials,
    },
    /// Change the backends of the node's API proxy, and nothing else.
    SetApiServers(Vec<Ipv4Addr>),
    /// Bring a live node as far as `depth`, restart what that needs, and wait for it.
    Restart {
        config: Box<NodeConfig>,
        credentials: Credentials,
        depth: Depth,
    },
    /// Restart the kubelet and the agent's service, so that a Node that is missing is made again.
    Register,
    /// Throw away an unfinished first start.
    Reset,
    /// For a restore: stop the control plane, put its etcd data aside, and become idle. Software
    /// that is staged for this version of Kubernetes is put in place.
    Halt {
        software: String,
    },
    /// Start the control plane, together with the other founders, and wait for it.
    Found(Founding),
    /// As `Found`, with the data of the etcd snapshot that was uploaded under this checksum.
    Restore {
        founding: Founding,
        snapshot: Digest,
    },
    /// Write down that the cluster is formed.
    MarkFormed(EtcdId),
    /// Join as a worker.
    Join {
        token: JoinToken,
        taints: BTreeSet<Taint>,
    },
    /// Join this etcd cluster as a learner, become a voter, and start the control plane.
    JoinControlPlane(EtcdId),
    /// Stop the API server, and take this node's healthy member out of etcd.
    Leave(EtcdId),
    /// Renew the control plane's leaf certificates, with or without the API and etcd.
    RenewCertificates,
    /// Give the control plane's keys and pins.
    Heritage,
    /// List the backups in a folder of this node.
    ListBackups(PathBuf),
    /// Delete this cluster's backups from a folder of this node.
    DeleteBackups(PathBuf),
    /// Wait until all that should run on the node answers.
    AwaitServices,
    /// Read the end of the kubelet's log.
    KubeletLog,
    /// Look for a full disk or a cut network.
    Diagnose,
    /// Run the user's script as root, and note the hook if it succeeds.
    RunScript {
        hook: HookVersion,
        script: Secret,
        /// For a machine that has none, since it only makes an image.
        #[serde(default)]
        config: Option<Box<NodeConfig>>,
    },
    /// Note that a hook has run here.
    NoteHook(HookVersion),

    // The rest concern the whole cluster, and go to any control plane.
    /// Describe the cluster.
    Survey,
    /// Upload kubeadm's configuration and the rules for joining.
    SetUp,
    InstallAddon(Addon),
    /// Install Helm on this node, unless it is there.
    SetUpHelm(Part),
    InstallChart(Box<Chart>),
    UninstallChart(ReleaseId),
    /// Apply these objects, and list them as ours.
    ApplyObjects(Vec<Object>),
    /// Apply these objects, and leave them to somebody else.
    HandOverObjects(Vec<Object>),
    /// Take objects off our list, and delete some of them.
    PruneObjects {
        delete: Vec<ObjectId>,
        forget: Vec<ObjectId>,
    },
    /// Fail for the reason for which a survey cannot tell of the add-ons.
    ListAddons,
    AllowJoins(JoinToken),
    /// Wait for a Node, and give it these labels and taints.
    MarkNode {
        node: NodeName,
        marks: Marks,
    },
    /// Give a Node the taint on which a cloud's controller initialises it, or take that away.
    SetUninitialized {
        node: NodeName,
        is_set: bool,
    },
    /// Delete the Node of a machine that is gone.
    ForgetNode(NodeName),
    /// Wait until pods can be scheduled on a Node.
    AwaitNode(NodeName),
    /// Wait until the cluster's DNS service has a ready pod.
    AwaitDns,
    /// Cordon a Node, and evict its pods.
    Drain {
        node: NodeName,
        eviction: Eviction,
    },
    /// Wait until a Node runs this version. If we cordoned it, let it take pods again.
    Uncordon {
        node: NodeName,
        version: String,
    },
    /// Take the learner, or the voter that does not answer, at this address out of etcd.
    RemoveMember(Ipv4Addr),
    /// Take a backup into this node's [`SNAPSHOTS`](crate::SNAPSHOTS).
    Snapshot,
    /// Take a backup to `backup.url`.
    Backup,
}

/// What the user allows a drain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    pub timeout_seconds: u64,
    pub local_data: bool,
    pub unmanaged: bool,
}

/// How a program on a machine ended, be it the agent or another.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Output {
    /// As a shell gives it: 128 and its number for a signal.
    pub status: i64,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub type Reply = Result<Answer, Failure>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Done,
    Node(Box<NodeReport>),
    Cluster(Box<ClusterReport>),
    Log(LogTail),
    Obstacle(Option<crate::Obstacle>),
    Lacking(Vec<Part>),
    Heritage(Box<Heritage>),
    /// Those that were listed, deleted or taken.
    Backups(Vec<BackupEntry>),
}

/// Why a step failed, be it on a node or at a provider.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub cause: String,
    pub log: Option<LogTail>,
    pub hint: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    /// Doing the same again is safe, and may work.
    Transient,
    Permanent,
    /// The step may have taken effect, or the world is not as the plan saw it. Observe again.
    OutcomeUnknown,
}

/// The end of a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogTail {
    pub source: String,
    pub lines: Vec<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), log: None, hint: None }
    }

    pub fn transient(cause: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient, cause)
    }

    pub fn permanent(cause: impl Into<String>) -> Self {
        Self::new(FailureKind::Permanent, cause)
    }

    pub fn outcome_unknown(cause: impl Into<String>) -> Self {
        Self::new(FailureKind::OutcomeUnknown, cause)
    }

    #[must_use]
    pub fn with_log(self, log: LogTail) -> Self {
        Self { log: Some(log), ..self }
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Failure {}

/// An error and the errors behind it, on one line.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let mut messages: Vec<String> = chain.map(ToString::to_string).collect();
    messages.dedup_by(|cause, effect| effect.contains(cause.as_str()));
    messages.join(": ")
}
