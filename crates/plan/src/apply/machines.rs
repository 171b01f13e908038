//! The first stage: the cluster's identity, the provider's resources, and an agent on each machine.

use kubewright_node::{Cpu, Digest, Fact, NodeName, Phase, Role};

use super::Planner;
use crate::{
    Action, Formation, Infrastructure, Memo, NodeAction, Platform, Refusal, Summary, Verb,
};

/// That of Red Hat's 9, the oldest among the systems that clouds offer for nodes.
const USUAL_GLIBC: (u32, u32) = (2, 34);

impl<I: Infrastructure> Planner<'_, I> {
    /// A stage of its own, so that no machine is made or removed on the word of an old record.
    pub(super) fn update_record(&mut self) {
        let Some(record) = self.record else { return };
        let mut note = |memo, detail: String| {
            let summary = Summary::new(Verb::Update, "state", &record.name).with_detail(detail);
            self.draft.add(Action::Remember(memo), summary, []);
        };
        for node in
            record.retiring.keys().filter(|node| !self.inventory.machines.contains_key(node))
        {
            note(Memo::Retired(node.clone()), format!("note that the old {node} has gone"));
        }
        if let (Formation::Formed { members, .. }, Some(seen)) =
            (&record.formation, &self.membership)
            && *members != seen.voters
            && (self.inventory.fleet.is_none() || members.len() != seen.voters.len())
        {
            // With the count, or the rounds between several joins would pass for one that repeats.
            let detail = format!("note the members of etcd, now {}", seen.voters.len());
            note(Memo::Members(seen.voters.clone()), detail);
        }
        self.draft.next_stage();
    }

    pub(super) fn infrastructure(&mut self) -> Option<I::Wanted> {
        if !self.rebuilds() {
            return None;
        }
        if self.record.is_none() {
            self.supply();
            let summary = Summary::new(Verb::Create, "identity", &self.intent.spec.name)
                .with_detail("id, certificate authorities and encryption key");
            self.draft.gate = Some(self.draft.add(Action::CreateIdentity, summary, []));
        }
        self.recipients();
        self.inventory.infrastructure.converge(self.intent, &mut self.draft)
    }

    pub(super) fn greet(&mut self) {
        if self.rebuilds() {
            self.inventory.infrastructure.greet(self.intent, &mut self.draft);
        }
    }

    pub(super) fn tidy(&mut self, wanted: Option<I::Wanted>) {
        self.draft.next_stage();
        if let Some(wanted) = wanted.filter(|_| !self.is_replacing()) {
            self.inventory.infrastructure.tidy(&wanted, &mut self.draft);
        }
    }

    fn recipients(&mut self) {
        let Some(record) = self.record.filter(|_| !self.is_replacing()) else { return };
        let (old, new) = (&record.recipients, self.intent.recipients());
        let added = new.difference(old).map(|key| format!("add {key}"));
        let removed = old.difference(&new).map(|key| format!("remove {key}"));
        let changes: Vec<_> = added.chain(removed).collect();
        if !changes.is_empty() {
            let summary = Summary::new(Verb::Update, "recipients", &record.name);
            self.draft.add(Action::Reencrypt, summary.with_detail(changes.join(", ")), []);
        }
    }

    pub(super) fn platform(&self, node: &NodeName) -> Platform {
        let seat =
            self.intent.roster.seat(node).filter(|_| !self.inventory.machines.contains_key(node));
        let mut groups = self.fleet().into_iter().flat_map(|fleet| &fleet.groups);
        match groups.find(|group| Some(&group.seat) == seat) {
            Some(group) => Platform { cpu: group.cpu, glibc: None },
            None => self.inventory.infrastructure.platform(node),
        }
    }

    /// Refuses unless the machine can run our agent for its CPU.
    fn agent_for(&mut self, node: &NodeName) -> Option<(Cpu, Digest)> {
        let Platform { cpu, glibc } = self.platform(node);
        let Some(agent) = self.intent.agents.get(&cpu) else {
            self.draft.refuse(Refusal::NoAgent(cpu));
            return None;
        };
        if let Some((found, needed)) =
            glibc.zip(agent.glibc).filter(|(found, needed)| found < needed)
        {
            self.draft.refuse(Refusal::AgentTooNew { node: node.clone(), found, needed });
        }
        let needed = agent.glibc.filter(|needed| glibc.is_none() && *needed > USUAL_GLIBC);
        if let Some((major, minor)) = needed {
            let warning = format!(
                "the agent for {cpu} needs glibc {major}.{minor}, which the machines may lack; \
                 a release, or `cargo xtask build`, has a static one"
            );
            if !self.draft.plan.warnings.contains(&warning) {
                self.draft.warn(warning);
            }
        }
        Some((cpu, agent.digest.clone()))
    }

    pub(super) fn agents(&mut self) {
        for node in self.staying() {
            self.reach_agent(node);
        }
        let departing =
            [Role::ControlPlane, Role::Worker].map(|role| self.departing(role)).concat();
        for node in departing {
            if self.never_took_part(node) {
                self.remove(node, None);
            } else if !self.is_gone(node) {
                self.reach_agent(node);
            }
        }
    }

    fn reach_agent(&mut self, node: &NodeName) {
        let Some((cpu, agent)) = self.agent_for(node) else { return };
        let install =
            |verb| (Action::InstallAgent(node.clone(), cpu), Summary::of_node(verb, "agent", node));
        let (action, summary) = match self.inventory.reports.get(node) {
            None if self.intent.joins_by_itself => return,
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

    /// Such a machine goes with no drain, and only if it says so itself.
    fn never_took_part(&self, node: &NodeName) -> bool {
        // Until the state catches up with a commit, its founders may not all have been told.
        let may_be_formed = || {
            !matches!(self.formation(), Formation::Unformed | Formation::Founding(_))
                || self
                    .inventory
                    .machines
                    .keys()
                    .any(|other| self.phase(other).is_none_or(Phase::is_live))
        };
        self.has_never_booted(node)
            || self.phase(node).is_some_and(|phase| *phase == Phase::Idle || !may_be_formed())
    }
}
