//! A restore: stop every old control plane, and start them all again from the backup.

use kubewright_node::{NodeName, Phase, Role};

use super::Planner;
use crate::{Action, Impact, Infrastructure, NodeAction, Summary, Verb};

impl<I: Infrastructure> Planner<'_, I> {
    pub(super) fn restore(&mut self) {
        let founders: Vec<&NodeName> = self.intent.roster.with_role(Role::ControlPlane).collect();
        let mut started = Vec::new();
        if !self.founders_are_ready_to_commit(&founders) {
            self.halt_all();
            self.prepare(&founders, &founders);
            started = self.start_all(&founders, Vec::new(), NodeAction::Restore);
        }
        self.commit(&founders, started);
        self.draft.next_stage();

        // The rest depends on what the backup holds.
        let summary = Summary::new(Verb::Update, "nodes", &self.intent.spec.name)
            .with_detail("workers follow or join, and Nodes with no machine are deleted");
        self.draft.add(Action::Forecast, summary, []);
        for node in self.departing(Role::Worker) {
            self.remove(node, None);
        }
    }

    fn halt_all(&mut self) {
        let mut running: Vec<_> = self.machines_with(Role::ControlPlane).collect();
        running
            .retain(|node| !self.removed.contains(*node) && self.phase(node) != Some(&Phase::Idle));
        let (leaving, staying): (Vec<&NodeName>, _) =
            running.iter().partition(|node| self.departure(node).is_some());
        self.stage_software(&staying);
        for node in running {
            let summary = Summary::of_node(Verb::Delete, "control-plane", node)
                .with_impact(Impact::Disruptive)
                .with_detail("stop it, and keep its data in /var/lib/etcd/before-restore-TIME");
            self.on_node(node, NodeAction::Halt, summary, []);
        }
        self.draft.next_stage();
        for node in leaving {
            self.remove(node, None);
        }
        self.draft.next_stage();
    }
}
