//! The first stage: the cluster's identity, the provider's resources, and an agent on each machine.

use std::collections::BTreeSet;

use kubewright_node::{Cpu, Digest, Fact, NodeName, Phase};

use super::Planner;
use crate::{Action, Formation, Infrastructure, NodeAction, Platform, Refusal, Summary, Verb};

impl<I: Infrastructure> Planner<'_, I> {
    pub(super) fn infrastructure(&mut self) {
        if self.record.is_none() {
            self.supply();
            let summary = Summary::new(Verb::Create, "identity", &self.intent.spec.name)
                .with_detail("id, certificate authorities and encryption key");
            self.draft.gate = Some(self.draft.add(Action::CreateIdentity, summary, []));
        }
        self.recipients();
        self.inventory.infrastructure.converge(self.intent, &mut self.draft);
    }

    fn recipients(&mut self) {
        let Some(record) = self.record else { return };
        let (old, new) = (&record.recipients, self.intent.recipients());
        let added = new.difference(old).map(|key| format!("add {key}"));
        let removed = old.difference(&new).map(|key| format!("remove {key}"));
        let changes: Vec<_> = added.chain(removed).collect();
        if !changes.is_empty() {
            let summary = Summary::new(Verb::Update, "recipients", &record.name);
            self.draft.add(Action::Reencrypt, summary.with_detail(changes.join(", ")), []);
        }
    }

    /// Refuses unless the machine can run our agent for its CPU.
    fn agent_for(&mut self, node: &NodeName) -> Option<(Cpu, Digest)> {
        let Platform { cpu, glibc } = self.inventory.infrastructure.platform(node);
        let Some(agent) = self.intent.agents.get(&cpu) else {
            self.draft.refuse(Refusal::NoAgent(cpu));
            return None;
        };
        if let Some((found, needed)) =
            glibc.zip(agent.glibc).filter(|(found, needed)| found < needed)
        {
            self.draft.refuse(Refusal::AgentTooNew { node: node.clone(), found, needed });
        }
        Some((cpu, agent.digest.clone()))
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
        let Some((cpu, agent)) = self.agent_for(node) else { return };
        let install =
            |verb| (Action::InstallAgent(node.clone(), cpu), Summary::of_node(verb, "agent", node));
        let (action, summary) = match self.inventory.reports.get(node) {
            None if !self.inventory.machines.contains_key(node) => install(Verb::Create),
            Some(Fact::Absent) => install(Verb::Create),
            Some(Fact::Present(report)) if report.agent != agent => install(Verb::Update),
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
