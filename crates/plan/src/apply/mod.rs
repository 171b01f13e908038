//! The plan of `apply`: guards, then machines, then the first start, then all that a formed cluster needs.

mod first_start;
mod formed;
mod guards;
mod hooks;
mod machines;
mod preparation;

use std::collections::BTreeMap;

use kubewright_node::{Fact, NodeConfig, NodeName, NodeReport, Phase, PodNetwork, Role};

use crate::{
    Action, Draft, Formation, Infrastructure, Intent, Inventory, NO_NETWORK_POLICY, NodeAction,
    Plan, Record, Stage, StepId, Summary, Topology,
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
    let mut planner =
        Planner { intent, record, inventory, draft: Draft::new(), prepared: BTreeMap::new() };
    planner.draft.plan.topology = topology(intent, inventory);
    planner.guard();
    if !planner.draft.plan.refusals.is_empty() {
        return planner.draft.plan;
    }
    planner.warn();
    planner.infrastructure();
    if extent == Extent::Cluster {
        planner.agents();
        planner.draft.stage = Stage::Cluster;
        match planner.formation() {
            Formation::Formed { .. } => planner.keep_formed(),
            Formation::Unformed | Formation::Founding(_) | Formation::Destroying => {
                planner.first_start();
            }
        }
    }
    planner.draft.plan
}

fn topology<I: Infrastructure>(intent: &Intent, inventory: &Inventory<I>) -> Option<Topology> {
    let address = |node: &NodeName| Some((node.clone(), inventory.machines.get(node)?.address));
    Some(Topology {
        host: inventory.infrastructure.host_kind(),
        api: inventory.infrastructure.api()?,
        addresses: intent.roster.names().map(address).collect::<Option<_>>()?,
        control_planes: intent
            .roster
            .with_role(Role::ControlPlane)
            .map(address)
            .collect::<Option<_>>()?,
    })
}

struct Planner<'a, I: Infrastructure> {
    intent: &'a Intent,
    record: Option<&'a Record>,
    inventory: &'a Inventory<I>,
    draft: Draft<I::Change>,
    /// The last step that configures each node or runs a hook on it, where there is one.
    prepared: BTreeMap<NodeName, StepId>,
}

impl<'a, I: Infrastructure> Planner<'a, I> {
    fn formation(&self) -> &'a Formation {
        self.record.map_or(&Formation::Unformed, |record| &record.formation)
    }

    fn report(&self, node: &NodeName) -> Option<&'a NodeReport> {
        self.inventory.report(node)
    }

    /// Absent when the machine exists and has not told us. One that is yet to be made is idle.
    fn phase(&self, node: &NodeName) -> Option<&'a Phase> {
        if self.inventory.machines.contains_key(node) {
            self.report(node).map(NodeReport::phase)
        } else {
            Some(&Phase::Idle)
        }
    }

    /// Absent until every machine exists.
    fn config(&self, node: &NodeName) -> Option<NodeConfig> {
        Some(self.intent.node_config(self.record?, self.draft.plan.topology.as_ref()?, node))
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

    fn warn(&mut self) {
        let is_new = !matches!(self.formation(), Formation::Formed { .. });
        let has_policies =
            self.inventory.survey().is_some_and(|survey| survey.has_network_policies);
        match self.intent.network().plugin {
            PodNetwork::Vxlan if is_new || has_policies => self.draft.warn(NO_NETWORK_POLICY),
            PodNetwork::External if is_new => {
                self.draft.warn("nodes are not Ready until you install a pod network");
            }
            PodNetwork::Vxlan | PodNetwork::External => {}
        }
        for entry in self.record.iter().flat_map(|record| &record.journal) {
            self.draft.warn(format!(
                "an earlier run ended during \"{entry}\"; this plan follows what exists now"
            ));
        }
        for (node, report) in &self.inventory.reports {
            if let Fact::Unknown(cause) = report {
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
