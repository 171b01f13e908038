//! The first start: all control planes at once, up to the commit point.

use kubewright_node::etcd;
use kubewright_node::{ClusterReport, NodeName, Phase, Role};

use super::Planner;
use crate::{Action, Impact, Infrastructure, Mission, NodeAction, Refusal, StepId, Summary, Verb};

impl<I: Infrastructure> Planner<'_, I> {
    pub(super) fn first_start(&mut self) {
        if self.catch_up_with_nodes() {
            return;
        }
        self.guard_strays();
        let founders: Vec<&NodeName> = self.intent.roster.with_role(Role::ControlPlane).collect();
        let resets =
            (!self.founders_are_ready_to_commit(&founders)).then(|| self.reset_all(&founders));
        self.prepare(&self.joiners(Role::Worker), &self.staying());
        let start = |resets| self.start_all(&founders, resets, NodeAction::Found);
        let started = resets.map(start).unwrap_or_default();
        let marked = self.commit(&founders, started);
        self.fill(founders[0], &ClusterReport::default(), marked);
    }

    /// Gives the steps after which each founder knows of it.
    pub(super) fn commit(&mut self, founders: &[&NodeName], started: Vec<StepId>) -> Vec<StepId> {
        let summary = Summary::new(Verb::Create, "cluster", &self.intent.spec.name)
            .with_detail("the commit point: from here on, no control plane is reset");
        let commit = self.draft.add(Action::Commit, summary, started);
        founders.iter().map(|node| self.mark_formed(node, Some(commit))).collect()
    }

    /// The state may be a copy from before the commit point. The nodes' word then counts, or a
    /// reset would wipe a live cluster. Returns whether that is the case.
    fn catch_up_with_nodes(&mut self) -> bool {
        let phases =
            || self.inventory.machines.keys().filter_map(|node| Some((node, self.phase(node)?)));
        let formed = phases().find_map(|(_, phase)| match phase {
            Phase::Formed { etcd } | Phase::Quarantined { etcd, .. } => Some(etcd.clone()),
            _ => None,
        });
        let live = phases().find(|(_, phase)| phase.is_live()).map(|(node, _)| node.clone());
        match (formed, live) {
            (Some(etcd), _) => {
                let summary = Summary::new(Verb::Update, "state", &self.intent.spec.name)
                    .with_detail("the control planes show that the cluster is formed");
                self.draft.add(Action::RecordFormed(etcd), summary, []);
            }
            (None, Some(node)) => self.draft.refuse(Refusal::StateBehind(node)),
            (None, None) => return false,
        }
        true
    }

    pub(super) fn founders_are_ready_to_commit(&self, founders: &[&NodeName]) -> bool {
        let Some(founding) = self.formation().founding() else { return false };
        let is_sound = |node: &&NodeName| {
            self.is_configured(node)
                && self.report(node).is_some_and(|report| {
                    *report.phase() == Phase::Founded { attempt: founding.attempt }
                        && report.down.is_empty()
                })
        };
        founding.founders.len() == founders.len()
            && founders.iter().all(is_sound)
            && etcd::formed(founding, |node| self.report(node)?.etcd()).is_ok()
    }

    fn reset_all(&mut self, founders: &[&NodeName]) -> Vec<StepId> {
        let mut resets = Vec::new();
        for node in founders {
            let reset = self.phase(node).is_some_and(|phase| *phase != Phase::Idle).then(|| {
                let summary = Summary::of_node(Verb::Delete, "first-start", node)
                    .with_impact(Impact::Disruptive)
                    .with_detail("it did not finish, and holds none of your data");
                self.on_node(node, NodeAction::Reset, summary, [])
            });
            self.configure_anew(node, reset);
            resets.extend(reset);
        }
        resets
    }

    pub(super) fn start_all(
        &mut self,
        founders: &[&NodeName],
        resets: Vec<StepId>,
        start: NodeAction,
    ) -> Vec<StepId> {
        // No founder starts before all are reset, or its kubelet could register with an old API server.
        let summary = Summary::new(Verb::Update, "state", &self.intent.spec.name)
            .with_detail("record the founders");
        let recorded = self.draft.add(Action::RecordFounders, summary, resets);
        let found = |node: &&NodeName| {
            let after = self.prepared.get(*node).copied().into_iter().chain([recorded]);
            let mut summary = Summary::of_node(Verb::Start, "control-plane", node);
            if let Mission::Restore(backup) = &self.intent.mission {
                summary = summary.with_detail(format!("from the backup {backup}"));
            }
            self.on_node(node, start, summary, after)
        };
        founders.iter().map(found).collect()
    }

    pub(super) fn mark_formed(&mut self, node: &NodeName, commit: Option<StepId>) -> StepId {
        let summary = Summary::of_node(Verb::Update, "control-plane", node)
            .with_detail("note that it is formed");
        self.on_node(node, NodeAction::MarkFormed, summary, commit)
    }
}
