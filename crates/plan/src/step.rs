//! Plans and their steps.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv4Addr;

use kubewright_exposure::Cell;
use kubewright_node::addons::{Chart, Object, ObjectId, ReleaseId};
use kubewright_node::etcd::EtcdId;
use kubewright_node::{Addon, Cpu, Depth, NodeName};
use serde::{Deserialize, Serialize};

use crate::{Memo, Refusal, Roster, Seat, Topology};

/// A step's place in its plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepId(pub usize);

#[derive(Debug)]
pub enum Action<Change> {
    /// Make the cluster's id and keys, and store them.
    CreateIdentity,
    Provider(Change),
    Remember(Memo),
    /// Encrypt the secrets to the file's recipients.
    Reencrypt,
    InstallAgent(NodeName, Cpu),
    /// Put the agent where machines that join by themselves fetch it.
    DepositAgent(Cpu),
    /// Put a seat's charter there, and its software.
    Publish(Seat, Cpu),
    /// Give a blank machine its software.
    InstallSoftware(NodeName, Cpu),
    /// Give a live node the software of the version in the file, to be used later.
    StageSoftware(NodeName, Cpu),
    /// Give a machine all that goes into an image.
    Bake(Oven),
    Hook {
        name: String,
        nodes: Vec<NodeName>,
    },
    /// Store a new attempt at the first start.
    RecordFounders,
    /// The commit point: check the founders' etcd, and store that the cluster is formed.
    Commit,
    /// Store what the nodes prove and an old copy of the state does not know.
    RecordFormed(EtcdId),
    RecordDestroying,
    EraseState,
    Node(NodeName, NodeAction),
    Cluster {
        via: NodeName,
        action: ClusterAction,
    },
    Addon {
        via: NodeName,
        action: AddonAction,
    },
    Rancher(RancherAction),
    /// Tells the user of steps that can be planned only once earlier ones are done. It never runs.
    Forecast,
}

/// A temporary machine, whose disk becomes the image of a seat.
#[derive(Debug, Clone)]
pub struct Oven {
    pub name: NodeName,
    pub address: Ipv4Addr,
    pub seat: Seat,
    pub cpu: Cpu,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NodeAction {
    Configure,
    SetApiServers,
    Restart(Depth),
    Register,
    Reset,
    Halt,
    Found,
    Restore,
    MarkFormed,
    Join,
    JoinControlPlane,
    Leave,
    AwaitServices,
    AwaitQuorum,
    AwaitAgent,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ClusterAction {
    SetUp,
    InstallAddon(Addon),
    AllowJoins,
    MarkNode(NodeName),
    SetUninitialized(NodeName, bool),
    ForgetNode(NodeName),
    AwaitNode(NodeName),
    AwaitDns,
    Drain(NodeName),
    Uncordon(NodeName),
    RemoveMember(Ipv4Addr),
    Snapshot,
}

#[derive(Debug, Clone)]
pub enum AddonAction {
    Install(Box<Chart>),
    Uninstall(ReleaseId),
    Apply(Vec<Object>),
    Prune { delete: Vec<ObjectId>, forget: Vec<ObjectId> },
    AwaitSurvey,
}

#[derive(Debug, Clone)]
pub enum RancherAction {
    /// Make the entry, apply its agent through this control plane, and wait until it is active.
    Register {
        via: NodeName,
    },
    Remove,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Create,
    Start,
    Update,
    Restart,
    Drain,
    Replace,
    Delete,
    /// Changes nothing.
    Wait,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "create",
            Self::Start => "start",
            Self::Update => "update",
            Self::Restart => "restart",
            Self::Drain => "drain",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Wait => "wait for",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Impact {
    Additive,
    /// Something that runs is interrupted.
    Disruptive,
    /// A machine or data is lost. The user must have approved this very step.
    Destructive,
}

/// A step as the user sees it. It holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Summary {
    pub action: Verb,
    pub kind: String,
    pub name: String,
    pub impact: Impact,
    /// The node that the step is about.
    pub node: Option<NodeName>,
    pub detail: String,
}

impl Summary {
    pub fn new(action: Verb, kind: &str, name: impl fmt::Display) -> Self {
        let (kind, name) = (kind.to_owned(), name.to_string());
        Self { action, kind, name, impact: Impact::Additive, node: None, detail: String::new() }
    }

    pub fn of_node(action: Verb, kind: &str, node: &NodeName) -> Self {
        Self { node: Some(node.clone()), ..Self::new(action, kind, node) }
    }

    #[must_use]
    pub fn with_impact(self, impact: Impact) -> Self {
        Self { impact, ..self }
    }

    #[must_use]
    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.action, self.kind, self.name)
    }
}

#[derive(Debug)]
pub struct Step<Change> {
    pub action: Action<Change>,
    pub summary: Summary,
    /// A round runs the first stage that has steps. Later stages are a forecast: they are planned
    /// again from what is then observed.
    pub stage: usize,
    /// Always earlier steps, so a plan has no cycle.
    pub after: Vec<StepId>,
}

#[derive(Debug)]
pub struct Plan<Change> {
    pub steps: Vec<Step<Change>>,
    /// With any of these, no step may run.
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// What can be reached afterwards, and cannot be now.
    pub widenings: Vec<Cell>,
    /// Known once the API has an address.
    pub topology: Option<Topology>,
    /// The nodes that the steps are about, spares and a provider's own names included.
    pub roster: Roster,
}

impl<Change> Plan<Change> {
    /// The steps that change something.
    pub fn changes(&self) -> impl Iterator<Item = &Summary> {
        self.steps.iter().map(|step| &step.summary).filter(|summary| summary.action != Verb::Wait)
    }

    /// The steps of this round.
    pub fn round(&self) -> impl Iterator<Item = (StepId, &Step<Change>)> {
        let stage = self.steps.first().map(|step| step.stage);
        let numbered = self.steps.iter().enumerate().map(|(index, step)| (StepId(index), step));
        numbered.take_while(move |(_, step)| Some(step.stage) == stage)
    }
}

/// A plan in the making. The planner and a provider both add to it.
#[derive(Debug)]
pub struct Draft<Change> {
    pub(crate) plan: Plan<Change>,
    stage: usize,
    /// The step that comes before every change at the provider.
    pub(crate) gate: Option<StepId>,
    /// The step after which each machine that does not run yet does.
    pub(crate) boots: BTreeMap<NodeName, StepId>,
}

impl<Change> Draft<Change> {
    pub(crate) fn new() -> Self {
        let (steps, refusals, warnings, widenings, roster) = Default::default();
        let plan = Plan { steps, refusals, warnings, widenings, topology: None, roster };
        Self { plan, stage: 0, gate: None, boots: BTreeMap::new() }
    }

    /// What is added from here on runs only after all before it, and after a new look.
    pub fn next_stage(&mut self) {
        self.stage += 1;
    }

    pub(crate) fn add(
        &mut self,
        action: Action<Change>,
        summary: Summary,
        after: impl IntoIterator<Item = StepId>,
    ) -> StepId {
        self.plan.steps.push(Step {
            action,
            summary,
            stage: self.stage,
            after: after.into_iter().collect(),
        });
        StepId(self.plan.steps.len() - 1)
    }

    pub fn change(
        &mut self,
        change: Change,
        summary: Summary,
        after: impl IntoIterator<Item = StepId>,
    ) -> StepId {
        self.add(Action::Provider(change), summary, after.into_iter().chain(self.gate))
    }

    pub fn remember(
        &mut self,
        memo: Memo,
        summary: Summary,
        after: impl IntoIterator<Item = StepId>,
    ) -> StepId {
        self.add(Action::Remember(memo), summary, after.into_iter().chain(self.gate))
    }

    pub fn bake(&mut self, oven: Oven, summary: Summary) -> StepId {
        self.add(Action::Bake(oven), summary, self.gate)
    }

    /// Notes that a machine runs once this step is done.
    pub fn boots(&mut self, node: &NodeName, step: StepId) {
        self.boots.insert(node.clone(), step);
    }

    pub fn refuse(&mut self, refusal: Refusal) {
        if !self.plan.refusals.contains(&refusal) {
            self.plan.refusals.push(refusal);
        }
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.plan.warnings.push(warning.into());
    }
}
