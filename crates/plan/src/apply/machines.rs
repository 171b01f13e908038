//! The first stage: the cluster's identity, the provider's resources, and an agent on each machine.

use std::collections::BTreeSet;

use kubewright_node::{Fact, NodeName, Phase};

use super::Planner;
use crate::{Action, Formation, Infrastructure, NodeAction, Refusal, Summary, Verb};

impl<I: Infrastructure> Planner<'_, I> {
    pub(super) fn infrastructure(&mut self) {
        if self.record.is_none() {
            let summary = Summary::new(Verb::Create, "identity", &self.intent.spec.name)
                .with_detail("id, certificate authorities and encryption key");
            self.draft.gate = Some(self.draft.add(Action::CreateIdentity, summary, []));
        }
        self.inventory.infrastructure.converge(self.intent, &mut self.draft);
    }

    pub(super) fn agents(&mut self) {
        let roster = &self.intent.roster;
        let surplus: BTreeSet<_> =
            self.inventory.machines.keys().filter(|node| roster.seat(node).is_none()).collect();
        for node in roster.names() {
            self.reach_agent(node);
        }
        for node in surplus {
            self.remove_surplus(node);
        }
    }

    fn reach_agent(&mut self, node: &NodeName) {
        let install =
            |verb| (Action::InstallAgent(node.clone()), Summary::of_node(verb, "agent", node));
        let (action, summary) = match self.inventory.reports.get(node) {
            None if !self.inventory.machines.contains_key(node) => install(Verb::Create),
            Some(Fact::Absent) => install(Verb::Create),
            Some(Fact::Present(report)) if report.agent != self.intent.agent => {
                install(Verb::Update)
            }
            // What a stopped machine holds is seen once it runs.
            Some(Fact::Present(_)) | None => return,
            Some(Fact::Unknown(_)) => (
                Action::Node(node.clone(), NodeAction::AwaitAgent),
                Summary::of_node(Verb::Wait, "agent", node),
            ),
        };
        let boot = self.draft.boots.get(node).copied();
        self.draft.add(action, summary, boot);
    }

    /// A machine that the file no longer has goes only if it says itself that it never took part.
    fn remove_surplus(&mut self, node: &NodeName) {
        // Until the state catches up with a commit, its founders may not all have been told.
        let may_be_formed = matches!(self.formation(), Formation::Formed { .. })
            || self
                .inventory
                .machines
                .keys()
                .any(|other| self.phase(other).is_none_or(Phase::is_live));
        match self.phase(node) {
            None => self.reach_agent(node),
            Some(phase) if *phase == Phase::Idle || !may_be_formed => {
                self.inventory.infrastructure.remove_machine(node, &mut self.draft);
            }
            // The others are still being reached; the next round decides.
            Some(phase) if !phase.is_live() && !self.draft.plan.steps.is_empty() => {}
            Some(_) => self.draft.refuse(Refusal::NodeRemoved(node.clone())),
        }
    }
}
