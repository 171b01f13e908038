//! Machines that go: which, why, and in what order. What takes their place joins first.

use std::collections::BTreeMap;

use kubewright_node::etcd::Operation;
use kubewright_node::{Fact, NodeName, Phase, Role};

use super::Planner;
use super::contents::forgetting;
use crate::{
    Action, ClusterAction, Formation, Impact, Infrastructure, Intent, Mission, NodeAction, Refusal,
    Retirement, Seat, StepId, Summary, Verb,
};

impl<'a, I: Infrastructure> Planner<'a, I> {
    pub(super) fn retirement(&self, node: &NodeName) -> Option<Retirement> {
        self.record?.retiring.get(node).copied()
    }

    /// The user has said so, and the machine does not contradict them.
    pub(super) fn is_gone(&self, node: &NodeName) -> bool {
        self.retirement(node) == Some(Retirement::Gone)
            && self.inventory.machines.contains_key(node)
            && !matches!(self.inventory.reports.get(node), Some(Fact::Present(_) | Fact::Absent))
    }

    /// Why the node's machine has to go, if it does.
    pub(super) fn departure(&self, node: &NodeName) -> Option<String> {
        self.known.get(node)?.departure.get_or_init(|| self.find_departure(node)).clone()
    }

    fn find_departure(&self, node: &NodeName) -> Option<String> {
        let seat = &self.inventory.machines.get(node)?.seat;
        if self.intent.roster.seat(node).is_some() {
            return self.is_unwanted(node);
        }
        // The reason is part of what was approved, so it outlasts the machine's place in its group.
        let why = self.fleet().and_then(|_| self.is_unwanted(node));
        let is_spare = *node == seat.spare();
        why.or(Some(
            if is_spare { "it stood in for another" } else { "it is no longer in the file" }.into(),
        ))
    }

    /// Why another machine has to take this one's place, if one does.
    pub(super) fn is_unwanted(&self, node: &NodeName) -> Option<String> {
        self.known.get(node)?.unwanted.get_or_init(|| self.find_fault(node)).clone()
    }

    fn find_fault(&self, node: &NodeName) -> Option<String> {
        if self.retirement(node).is_some() {
            return Some("you asked to replace it".into());
        }
        let (Formation::Formed { .. }, Some(phase)) = (self.formation(), self.phase(node)) else {
            // A wrong machine may be why the first start has failed, or why it has never answered.
            let holds_nothing =
                matches!(self.formation(), Formation::Unformed | Formation::Founding(_))
                    && self.phase(node).is_some_and(|phase| !phase.is_live());
            let misfit = || self.inventory.infrastructure.misfit(node, self.intent, false);
            return (holds_nothing || self.fleet().is_some()).then(misfit).flatten();
        };
        let has_joined = !matches!(phase, Phase::Idle | Phase::Joining);
        let is_ousted = matches!(phase, Phase::Formed { .. }) && self.is_outside_etcd(node);
        let misfit = self.inventory.infrastructure.misfit(node, self.intent, has_joined);
        misfit.or_else(|| is_ousted.then(|| "it is no longer a member of etcd".into()))
    }

    /// A spare goes last: the node that it stands in for must be back first.
    pub(super) fn departing(&self, role: Role) -> Vec<&'a NodeName> {
        let goes = |node: &&NodeName| {
            self.intent.is_in_focus(node)
                && !self.removed.contains(*node)
                && self.departure(node).is_some()
        };
        let mut nodes: Vec<_> = self.machines_with(role).filter(goes).collect();
        let is_spare = |node: &NodeName| *node == self.inventory.machines[node].seat.spare();
        nodes.sort_by_key(|node| (is_spare(node), self.awaits_its_turn(node)));
        nodes
    }

    /// Its group has launched no replacement for it yet.
    pub(super) fn awaits_its_turn(&self, node: &NodeName) -> bool {
        self.fleet().is_some() && self.intent.roster.seat(node).is_some()
    }

    /// It is of use, so another has to join before it goes.
    pub(super) fn needs_stand_in(&self, node: &NodeName) -> bool {
        let is_of_use = match self.inventory.machines[node].seat.role() {
            Role::ControlPlane => self.has_healthy_member(node),
            Role::Worker => self.is_live(node) && !self.is_ailing(node),
        };
        is_of_use
            && matches!(self.formation(), Formation::Formed { .. })
            && self.intent.roster.host(node).is_none()
            && self.intent.is_in_focus(node)
    }

    /// A node keeps its name, so its replacement cannot be made while it exists. A spare is.
    pub(super) fn intent_with_spares(&self) -> Intent {
        let mut intent = self.fleet().map_or_else(|| self.intent.clone(), |f| self.intent_of(f));
        for (node, seat) in self.intent.roster.iter().filter(|_| self.fleet().is_none()) {
            if self.departure(node).is_some() && self.needs_stand_in(node) {
                intent.roster.push(seat.spare(), seat);
            }
        }
        let machines = self.inventory.machines.keys();
        intent.left_alone = machines.filter(|node| self.is_gone(node)).cloned().collect();
        intent
    }

    /// `replace` leaves the new machine to `apply` where it cannot make one like the others.
    pub(super) fn rebuilds(&self) -> bool {
        let Mission::Replace { node, gone } = &self.intent.mission else { return true };
        !(self.has_pending_changes() || (*gone && self.intent.roster.host(node).is_some()))
    }

    pub(super) fn has_pending_changes(&self) -> bool {
        let mut seen = self.via().zip(self.inventory.survey()).into_iter();
        self.upgrade().is_some()
            || self.fleet().is_some_and(|fleet| fleet.resizes || !fleet.dropped.is_empty())
            || seen.any(|(via, survey)| !self.is_set_up(via, survey))
    }

    /// Before the provider would start them, or wait for them.
    pub(super) fn take_out_the_gone(&mut self) {
        let is_formed = matches!(self.formation(), Formation::Formed { .. });
        if is_formed && self.via().is_none() {
            return;
        }
        let mut gone = [Role::ControlPlane, Role::Worker].map(|role| self.departing(role)).concat();
        gone.retain(|node| self.is_gone(node));
        let members = self.membership.clone().unwrap_or_default();
        let addresses = gone.iter().map(|node| self.inventory.machines[*node].address);
        let (voters, learners): (Vec<_>, Vec<_>) = addresses
            .filter(|address| members.has(*address))
            .partition(|address| members.voters.contains(address));
        self.remove_members(&voters, &learners);
        for node in &gone {
            self.remove(node, None);
        }
        self.end_removals(&gone);
    }

    pub(super) fn remove_workers(&mut self) {
        let (spares, nodes): (Vec<_>, Vec<_>) = (self.departing(Role::Worker).into_iter())
            .partition(|node| **node == self.inventory.machines[*node].seat.spare());
        for batch in [self.batches(nodes), self.batches(spares)].concat() {
            for node in &batch {
                let drained = self.departure(node).and_then(|why| self.drain(node, &why));
                self.remove(node, drained);
            }
            self.end_removals(&batch);
        }
    }

    pub(super) fn remove_control_planes(&mut self) {
        for node in self.departing(Role::ControlPlane) {
            let members = self.machines_with(Role::ControlPlane);
            let members = members.filter(|other| !self.is_outside_etcd(other));
            let coming = self.intent.roster.with_role(Role::ControlPlane);
            let coming = coming.filter(|other| self.rebuilds() && self.intent.concerns(other));
            if members.chain(coming).all(|other| other == node) {
                return self.draft.refuse(Refusal::LastControlPlane(node.clone()));
            }
            self.health_gate(&[Role::ControlPlane]);
            self.await_members_unless(Operation::Remove, node);
            let why = self.departure(node).unwrap_or_default();
            let drained = self.drain(node, &why);
            let snapshot = self.snapshot(&format!("before {node} leaves"));
            let summary = Summary::of_node(Verb::Delete, "etcd-member", node)
                .with_impact(Impact::Disruptive)
                .with_detail(why);
            let left = self.on_node(
                node,
                NodeAction::Leave,
                summary,
                drained.into_iter().chain([snapshot]),
            );
            self.remove(node, Some(left));
            self.end_removals(&[node]);
        }
    }

    /// Adds the provider's steps, and says why. The reason is part of what the user approves.
    pub(super) fn remove(&mut self, node: &NodeName, after: Option<StepId>) {
        let (first, why) = (self.draft.plan.steps.len(), self.departure(node).unwrap_or_default());
        let gate = self.draft.gate;
        self.draft.gate = after.or(gate);
        self.inventory.infrastructure.remove_machine(node, &mut self.draft);
        self.draft.gate = gate;
        let is_spare = *node == self.inventory.machines[node].seat.spare();
        for Summary { impact, detail, .. } in
            self.draft.plan.steps[first..].iter_mut().map(|step| &mut step.summary)
        {
            if *impact == Impact::Destructive {
                *detail = if detail.is_empty() { why.clone() } else { format!("{detail}; {why}") };
                // It did not exist when the user approved the replacement that it is part of.
                *impact = if is_spare { Impact::Disruptive } else { *impact };
            }
        }
        if self.via().is_some_and(|via| via != node)
            && self.inventory.survey().is_some_and(|survey| survey.nodes.contains_key(node))
        {
            let removal = (first..self.draft.plan.steps.len()).map(StepId);
            self.on_cluster(ClusterAction::ForgetNode(node.clone()), forgetting(node), removal);
        }
        self.removed.insert(node.clone());
    }

    fn has_more_to_replace(&self, seat: &Seat) -> bool {
        let leavers = self.leavers.get_or_init(|| {
            let mut leavers = BTreeMap::<_, Vec<_>>::new();
            for (node, seat) in self.intent.roster.iter() {
                if self.intent.is_in_focus(node) && self.departure(node).is_some() {
                    leavers.entry(seat).or_default().push(node);
                }
            }
            leavers
        });
        // From the end, since those go last.
        leavers.get(seat).into_iter().flatten().rev().any(|node| !self.removed.contains(*node))
    }

    pub(super) fn end_removals(&mut self, nodes: &[&NodeName]) {
        self.draft.next_stage();
        for node in nodes {
            let Some(seat) = self.intent.roster.seat(node) else { continue };
            if self.rebuilds() || self.intent.joins_by_itself {
                self.draft.add(
                    Action::Forecast,
                    Summary::of_node(Verb::Create, "replacement", node),
                    [],
                );
            } else {
                self.draft.warn(format!("the next `kubewright apply` makes {node} again"));
            }
            let spare = seat.spare();
            if self.intent.roster.seat(&spare).is_some() && !self.has_more_to_replace(seat) {
                let summary =
                    Summary::of_node(Verb::Delete, "spare", &spare).with_impact(Impact::Disruptive);
                self.draft.add(Action::Forecast, summary, []);
            }
        }
        self.draft.next_stage();
    }
}
