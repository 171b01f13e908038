//! Machines that join by themselves: what they are told, and which make way for new ones.

use std::collections::BTreeSet;

use kubewright_node::{Cpu, Marks, NodeName, Role};

use super::Planner;
use crate::{
    Action, Fleet, Formation, Group, Infrastructure, Intent, Mission, Refusal, Seat, Summary, Verb,
};

impl<'a, I: Infrastructure> Planner<'a, I> {
    pub(super) fn fleet(&self) -> Option<&'a Fleet> {
        self.inventory.fleet.as_ref()
    }

    /// The roster has the members that stay, and the machines that their groups will launch.
    pub(super) fn intent_of(&self, fleet: &'a Fleet) -> Intent {
        let leaving = self.to_set_aside(fleet);
        let roster = fleet.roster(|node| !leaving.contains(node));
        let mut intent = self.intent.with_roster(roster);
        if let Mission::Replace { node: old, .. } = &self.intent.mission {
            let old = self.inventory.machines.get(old).map(|machine| &machine.seat);
            let is_new = |(node, seat): &(&NodeName, &Seat)| match old {
                Some(old) => old == *seat && (self.is_arriving(node) || !self.is_in_service(node)),
                None => self.is_arriving(node),
            };
            let successors = intent.roster.iter().filter(is_new).map(|(node, _)| node.clone());
            let is_wanted = |node: &NodeName| {
                !self.inventory.machines.contains_key(node) || self.is_unwanted(node).is_none()
            };
            intent.successors = successors.filter(is_wanted).collect();
        }
        intent
    }

    /// Joining ends with the labels.
    fn is_arriving(&self, node: &NodeName) -> bool {
        let registered = self.inventory.survey().and_then(|survey| survey.nodes.get(node));
        !self.is_live(node) || registered.is_some_and(|live| live.our_marks == Marks::default())
    }

    fn outside(&self, groups: impl IntoIterator<Item = &'a Group>) -> Vec<&'a NodeName> {
        let grouped: BTreeSet<_> = groups.into_iter().flat_map(|group| &group.members).collect();
        self.inventory.machines.keys().filter(|node| !grouped.contains(node)).collect()
    }

    /// A first start needs every machine's word, and no group replaces one that it has let go.
    pub(super) fn guard_strays(&mut self) {
        let Some(fleet) = self.fleet() else { return };
        for node in self.outside(fleet.groups.iter().chain(&fleet.dropped)) {
            if !self.inventory.machines[node].running && !self.removed.contains(node) {
                self.draft.refuse(Refusal::StoppedStray(node.clone()));
            }
        }
    }

    /// The members that leave their groups now.
    fn to_set_aside(&self, fleet: &'a Fleet) -> BTreeSet<&'a NodeName> {
        let mut leaving = BTreeSet::new();
        let loose = self.outside(&fleet.groups);
        for group in &fleet.groups {
            let mut members: Vec<_> = group.members.iter().collect();
            if !self.is_replacing() && members.len() > group.size {
                members.sort_by_cached_key(|node| self.is_unwanted(node).is_some());
                leaving.extend(members.drain(group.size..));
            }
            let of_seat = |node: &&NodeName| self.inventory.machines[*node].seat == group.seat;
            let aside = loose.iter().chain(&leaving).copied().filter(of_seat).count();
            let limit = match group.seat.role() {
                _ if self.is_replacing() => usize::MAX,
                Role::ControlPlane => 1,
                Role::Worker => self.batch_size(group.size),
            };
            members.retain(|node| self.is_unwanted(node).is_some() && self.needs_stand_in(node));
            leaving.extend(members.into_iter().take(limit.saturating_sub(aside)));
        }
        leaving
    }

    /// A machine is set aside before it is drained, so that its replacement joins first.
    pub(super) fn muster(&mut self) {
        let Some(fleet) = self.fleet().filter(|_| self.rebuilds()) else { return };
        let (intent, infrastructure) = (self.intent, &self.inventory.infrastructure);
        let dropped = if self.is_replacing() { &[] } else { &fleet.dropped[..] };
        for group in fleet.groups.iter().chain(dropped) {
            let stays = |node: &&NodeName| intent.roster.seat(node).is_some();
            let (_, leaving): (Vec<_>, Vec<_>) = group.members.iter().partition(stays);
            let surplus = group.members.len().saturating_sub(group.size);
            let surplus = if self.is_replacing() { 0 } else { surplus };
            for (node, number) in leaving.into_iter().zip(0..) {
                infrastructure.set_aside(group, node, number < surplus, &mut self.draft);
            }
        }
        self.draft.next_stage();

        let staying = self.staying();
        let is_missing = |node: &&NodeName| !self.inventory.machines.contains_key(*node);
        // A start needs every machine's word, and a group replaces one that has stopped.
        let is_formed = matches!(self.formation(), Formation::Formed { .. });
        let stopped = self.inventory.machines.iter().filter(|(_, own)| !own.running && !is_formed);
        let lacking =
            staying.iter().copied().filter(is_missing).chain(stopped.map(|(node, _)| node));
        let short: BTreeSet<_> = lacking.filter_map(|node| intent.roster.seat(node)).collect();
        let groups: Vec<&Group> = fleet.groups.iter().filter(|g| short.contains(&g.seat)).collect();
        let silent: Vec<_> =
            staying.into_iter().filter(|node| fleet.silent.contains(node)).collect();
        if !groups.is_empty() || !silent.is_empty() || fleet.awaits_bastion {
            infrastructure.await_machines(&groups, &silent, &mut self.draft);
        }
        self.draft.next_stage();
    }

    /// It has never fetched its agent, and the cluster knows nothing of it.
    pub(super) fn has_never_booted(&self, node: &NodeName) -> bool {
        let is_unknown = self.inventory.survey().is_some_and(|s| !s.nodes.contains_key(node));
        self.fleet().is_some_and(|fleet| fleet.silent.contains(node))
            && (*self.formation() == Formation::Unformed
                || (is_unknown && self.is_outside_etcd(node)))
    }

    pub(super) fn stock_depot(&mut self) {
        let Some(fleet) = self.fleet().filter(|_| !self.is_replacing()) else { return };
        self.draft.next_stage();
        for cpu in fleet.groups.iter().map(|group| group.cpu).collect::<BTreeSet<Cpu>>() {
            match self.intent.agents.get(&cpu) {
                None => self.draft.refuse(Refusal::NoAgent(cpu)),
                Some(agent) if fleet.files.contains(&agent.digest) => {}
                Some(_) => {
                    let summary = Summary::new(Verb::Create, "agent-copy", cpu)
                        .with_detail("in the cluster's bucket");
                    self.draft.add(Action::DepositAgent(cpu), summary, []);
                }
            }
        }
        // No new kubelet may start newer than an API server, so workers learn of a version last.
        let may_be_older = matches!(self.formation(), Formation::Formed { .. })
            && (self.has_older_control_plane()
                || self.machines_with(Role::ControlPlane).any(|node| self.report(node).is_none()));
        let roles: &[_] = match (self.upgrade(), may_be_older) {
            (Some(_), _) => &[],
            (None, true) => &[Role::ControlPlane],
            (None, false) => &[Role::ControlPlane, Role::Worker],
        };
        self.publish(roles);
    }

    /// Adds a stage that brings these roles' charters up to date.
    pub(super) fn publish(&mut self, roles: &[Role]) {
        let Some(fleet) = self.fleet().filter(|_| !self.is_replacing()) else { return };
        for Group { seat, cpu, .. } in
            fleet.groups.iter().filter(|g| roles.contains(&g.seat.role()))
        {
            let known = self.pins.as_ref().zip(self.draft.plan.topology.as_ref());
            let wanted =
                known.map(|(pins, topology)| self.intent.terms(pins, topology, seat, *cpu).1);
            let found = fleet.charters.get(seat);
            if (found.is_some() && found == wanted.as_ref()) || !self.published.insert(seat.clone())
            {
                continue;
            }
            self.check_supply(&NodeName::new(seat.prefix()), *cpu);
            let verb = if found.is_some() { Verb::Update } else { Verb::Create };
            let summary = Summary::new(verb, "join-configuration", seat.prefix())
                .with_detail("what new machines get from the cluster's bucket");
            self.draft.add(Action::Publish(seat.clone(), *cpu), summary, []);
        }
        self.draft.next_stage();
    }
}
