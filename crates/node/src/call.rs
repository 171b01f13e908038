//! Calls to the agent: one line of JSON on its standard input, one on its standard output.
//!
//! The caller keeps the input open. When it closes, the agent abandons the call, so a command that
//! was killed leaves no work running. Every request can be made again after that.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::etcd::{EtcdId, Founding};
use crate::{
    Addon, ClusterId, ClusterReport, Credentials, HookVersion, JoinToken, Marks, NodeConfig,
    NodeName, NodeReport, Part, Secret, Taint,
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
    /// Write the node's files and start its own units.
    Configure {
        config: Box<NodeConfig>,
        credentials: Credentials,
    },
    /// Throw away an unfinished first start.
    Reset,
    /// Start the control plane, together with the other founders, and wait for it.
    Found(Founding),
    /// Write down that the cluster is formed.
    MarkFormed(EtcdId),
    /// Join as a worker.
    Join {
        token: JoinToken,
        taints: BTreeSet<Taint>,
    },
    /// Wait until all that should run on the node answers.
    AwaitServices,
    /// Read the end of the kubelet's log.
    KubeletLog,
    /// Run the user's script as root, and note the hook if it succeeds.
    RunScript {
        hook: HookVersion,
        script: Secret,
    },
    /// Note that a hook has run here.
    NoteHook(HookVersion),

    // The rest concern the whole cluster, and go to any control plane.
    /// Describe the cluster.
    Survey,
    /// Upload kubeadm's configuration and the rules for joining.
    SetUp,
    InstallAddon(Addon),
    AllowJoins(JoinToken),
    /// Wait for a Node, and give it these labels and taints.
    MarkNode {
        node: NodeName,
        marks: Marks,
    },
    /// Delete the Node of a machine that is gone.
    ForgetNode(NodeName),
    /// Wait until pods can be scheduled on a Node.
    AwaitNode(NodeName),
    /// Wait until the cluster's DNS service has a ready pod.
    AwaitDns,
}

pub type Reply = Result<Answer, Failure>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Done,
    Node(Box<NodeReport>),
    Cluster(ClusterReport),
    Log(LogTail),
    Lacking(Vec<Part>),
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
