//! The plan of `apply`, `replace` and `restore`: guards, then machines, then the first start, then
//! all that a formed cluster needs.

mod addons;
mod contents;
mod departures;
mod exposure;
mod first_start;
mod fleet;
mod formed;
mod guards;
mod hooks;
mod machines;
mod members;
mod preparation;
mod restarts;
mod restore;
mod routes;
mod upgrade;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use kubewright_node::etcd::Membership;
use kubewright_node::{
    ClusterReport, Fact, HostKind, NodeConfig, NodeName, NodeReport, Phase, PodNetwork, Role,
    Section,
};

use crate::{
    Action, Draft, Formation, Infrastructure, Intent, Inventory, Mission, NodeAction, Plan, Record,
    Seat, StepId, Summary, Topology, no_network_policy, rancher,
};

/// How far `apply` goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The provider's resources, with no contact with a node.
    Infrastructure,
    Cluster,
}

/// `record` is absent before the cluster's first step.
pub fn plan_apply<I: Infrastructure>(
    intent: &Intent,
    extent: Extent,
    record: Option<&Record>,
    inventory: &Inventory<I>,
) -> Plan<I::Change> {
    let intent = &Planner::new(intent, record, inventory).intent_with_spares();
    let mut planner = Planner::new(intent, record, inventory);
    planner.draft.plan.roster = intent.roster.clone();
    planner.guard();
    if !planner.draft.plan.refusals.is_empty() {
        return planner.draft.plan;
    }
    planner.warn();
    if extent == Extent::Infrastructure {
        let wanted = planner.infrastructure();
        // Later, nodes may still need what the file has dropped.
        if *planner.formation() == Formation::Unformed {
            planner.tidy(wanted);
        }
        planner.check_exposure();
        return planner.draft.plan;
    }
    planner.update_record();
    planner.take_out_the_gone();
    let wanted = planner.infrastructure();
    planner.greet();
    planner.stock_depot();
    planner.muster();
    planner.agents();
    planner.draft.next_stage();
    match planner.formation() {
        Formation::Formed { etcd, .. } => planner.keep_formed(etcd),
        Formation::Restoring(_) => planner.restore(),
        Formation::Unformed | Formation::Founding(_) | Formation::Destroying => {
            planner.first_start();
        }
    }
    planner.tidy(wanted);
    planner.finish();
    planner.check_exposure();
    planner.draft.plan
}

fn topology<I: Infrastructure>(intent: &Intent, inventory: &Inventory<I>) -> Option<Topology> {
    let addresses = |only: Option<Role>| {
        let machines = inventory.machines.iter();
        let machines = machines.filter(|(_, m)| only.is_none_or(|role| m.seat.role() == role));
        machines.map(|(node, machine)| (node.clone(), machine.address)).collect()
    };
    let told = inventory.reports.values().find_map(|report| report.present()?.host);
    let (assumed, fleet) = (inventory.infrastructure.host_kind(), inventory.fleet.as_ref());
    Some(Topology {
        host: told.filter(|_| assumed == HostKind::Machine).unwrap_or(assumed),
        provider_ids: inventory.infrastructure.provider_ids(),
        controller_files: inventory.infrastructure.controller_files(intent),
        cpus: inventory
            .machines
            .keys()
            .map(|node| (node.clone(), inventory.infrastructure.platform(node).cpu))
            .collect(),
        own_backups: fleet.and_then(|fleet| fleet.backups.clone()),
        api: inventory.infrastructure.api()?,
        addresses: addresses(None),
        control_planes: addresses(Some(Role::ControlPlane)),
    })
}

struct Planner<'a, I: Infrastructure> {
    intent: &'a Intent,
    record: Option<&'a Record>,
    /// The record as it is once the stages so far have run.
    pins: Option<Cow<'a, Record>>,
    inventory: &'a Inventory<I>,
    /// Absent without a quorum.
    membership: Option<Membership>,
    draft: Draft<I::Change>,
    /// The last step that configures each node or runs a hook on it, where there is one.
    prepared: BTreeMap<NodeName, StepId>,
    /// The machines that the stages so far remove.
    removed: BTreeSet<NodeName>,
    /// The seats whose charters they write.
    published: BTreeSet<Seat>,
    // What is asked for each node, and would take a look at all nodes or many digests.
    control_planes: Vec<&'a NodeName>,
    leavers: OnceCell<BTreeMap<&'a Seat, Vec<&'a NodeName>>>,
    known: HashMap<&'a NodeName, Known<'a>>,
}

/// What every stage asks about a machine.
#[derive(Default)]
struct Known<'a> {
    report: Option<&'a NodeReport>,
    unwanted: OnceCell<Option<String>>,
    departure: OnceCell<Option<String>>,
    /// They follow from `pins`.
    differences: OnceCell<Vec<Section>>,
}

impl<'a, I: Infrastructure> Planner<'a, I> {
    fn new(intent: &'a Intent, record: Option<&'a Record>, inventory: &'a Inventory<I>) -> Self {
        let membership = record.and_then(|record| match &record.formation {
            Formation::Formed { etcd, .. } => inventory.membership(etcd),
            _ => None,
        });
        let mut draft = Draft::new();
        draft.plan.topology = topology(intent, inventory);
        let control_planes = inventory.machines.iter().filter(|(_, own)| own.seat.pool().is_none());
        let known = |node| (node, Known { report: inventory.report(node), ..Known::default() });
        Self {
            intent,
            record,
            pins: record.map(Cow::Borrowed),
            inventory,
            membership,
            draft,
            prepared: BTreeMap::new(),
            removed: BTreeSet::new(),
            published: BTreeSet::new(),
            control_planes: control_planes.map(|(node, _)| node).collect(),
            leavers: OnceCell::new(),
            known: inventory.machines.keys().map(known).collect(),
        }
    }

    fn formation(&self) -> &'a Formation {
        self.record.map_or(&Formation::Unformed, |record| &record.formation)
    }

    fn report(&self, node: &NodeName) -> Option<&'a NodeReport> {
        self.known.get(node)?.report
    }

    /// Absent when the machine exists and has not told us. One that is yet to be made is idle.
    fn phase(&self, node: &NodeName) -> Option<&'a Phase> {
        self.known.get(node).map_or(Some(&Phase::Idle), |own| own.report.map(NodeReport::phase))
    }

    fn machines_with(&self, role: Role) -> impl Iterator<Item = &'a NodeName> + use<'a, I> {
        let workers = self.inventory.machines.iter().filter(|(_, own)| own.seat.pool().is_some());
        match role {
            Role::ControlPlane => self.control_planes.clone().into_iter(),
            Role::Worker => workers.map(|(node, _)| node).collect::<Vec<_>>().into_iter(),
        }
    }

    /// Absent for a node that has no machine yet, or that the file does not have.
    fn config(&self, node: &NodeName) -> Option<NodeConfig> {
        self.intent.roster.seat(node).and(self.inventory.machines.get(node))?;
        let topology = self.draft.plan.topology.as_ref()?;
        Some(self.intent.node_config(self.pins.as_ref()?, topology, node))
    }

    fn is_configured(&self, node: &NodeName) -> bool {
        let applied = self.report(node).and_then(|report| report.standing.as_ref());
        applied
            .zip(self.config(node))
            .is_some_and(|(applied, wanted)| applied.fingerprint == wanted.fingerprint())
    }

    fn on_node(
        &mut self,
        node: &NodeName,
        action: NodeAction,
        summary: Summary,
        after: impl IntoIterator<Item = StepId>,
    ) -> StepId {
        self.draft.add(Action::Node(node.clone(), action), summary, after)
    }

    /// The last stages: the add-ons that no node needs, and Rancher.
    fn finish(&mut self) {
        let (intent, empty) = (self.intent, ClusterReport::default());
        let way_in = match self.formation() {
            Formation::Formed { .. } => self.via().zip(self.inventory.survey()),
            _ => intent.roster.with_role(Role::ControlPlane).next().zip(Some(&empty)),
        };
        let Some((via, survey)) = way_in else { return };
        self.furnish(via, survey);
        if intent.mission == Mission::Apply {
            let listing = self.inventory.rancher.as_ref();
            rancher::register(&intent.spec, self.record, listing, via, &mut self.draft);
        }
    }

    fn warn(&mut self) {
        let is_new = matches!(self.formation(), Formation::Unformed | Formation::Founding(_));
        let has_policies =
            self.inventory.survey().is_some_and(|survey| survey.has_network_policies);
        if !self.has_pod_network() && is_new {
            self.draft.warn("nodes are not Ready until you install a pod network");
        } else if self.intent.network().plugin != PodNetwork::External && (is_new || has_policies) {
            self.draft.warn(no_network_policy(&self.intent.spec));
        }
        for caution in kubewright_presets::cautions(&self.intent.spec) {
            self.draft.warn(caution);
        }
        for entry in self.record.iter().flat_map(|record| &record.journal) {
            self.draft.warn(format!(
                "an earlier run ended during \"{entry}\"; this plan follows what exists now"
            ));
        }
        for (node, report) in &self.inventory.reports {
            if let Fact::Unknown(cause) = report
                && !self.is_gone(node)
            {
                self.draft.warn(format!(
                    "{node} does not answer, so this plan may be incomplete: {cause}"
                ));
            }
        }
        if let Fact::Unknown(cause) = &self.inventory.cluster {
            self.draft
                .warn(format!("the API does not answer, so this plan may be incomplete: {cause}"));
        }
    }
}
