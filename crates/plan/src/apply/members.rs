//! etcd's members: the dead go first, then the new come, one at a time and each after a snapshot.

use std::net::Ipv4Addr;

use kubewright_node::etcd::{EtcdId, Operation};
use kubewright_node::{ClusterReport, Fact, NodeName, Phase, Role};

use super::Planner;
use super::contents::forgetting;
use crate::{ClusterAction, Formation, Impact, Infrastructure, NodeAction, StepId, Summary, Verb};

impl<'a, I: Infrastructure> Planner<'a, I> {
    pub(super) fn control_plane_at(&self, address: Ipv4Addr) -> Option<&'a NodeName> {
        let mut control_planes = self.machines_with(Role::ControlPlane);
        control_planes.find(|node| self.inventory.machines[*node].address == address)
    }

    /// The provider has no machine for it, the machine says that it is new, or the user that it is gone.
    pub(super) fn is_lost(&self, member: Ipv4Addr) -> bool {
        let holder = self.control_plane_at(member);
        holder.is_none_or(|node| self.phase(node) == Some(&Phase::Idle) || self.is_gone(node))
    }

    pub(super) fn has_healthy_member(&self, node: &NodeName) -> bool {
        let status = self.report(node).and_then(|report| report.etcd());
        status.is_some_and(|status| status.healthy) && !self.is_outside_etcd(node)
    }

    /// False without a quorum.
    pub(super) fn is_outside_etcd(&self, node: &NodeName) -> bool {
        let address = self.inventory.machines.get(node).map(|machine| machine.address);
        self.membership
            .as_ref()
            .zip(address)
            .is_some_and(|(members, address)| !members.has(address))
    }

    pub(super) fn snapshot(&mut self, occasion: &str) -> StepId {
        let summary = Summary::new(Verb::Create, "snapshot", &self.intent.spec.name);
        self.on_cluster(ClusterAction::Snapshot, summary.with_detail(occasion), [])
    }

    /// Learners go first: they have no vote, and no voter may go while there is one.
    pub(super) fn remove_members(&mut self, voters: &[Ipv4Addr], learners: &[Ipv4Addr]) {
        let all_learners = self.membership.iter().flat_map(|members| members.learners.clone());
        let learners = if voters.is_empty() { learners.to_vec() } else { all_learners.collect() };
        for &member in learners.iter().chain(voters) {
            let holder = self.control_plane_at(member);
            let name = holder.map_or(member.to_string(), ToString::to_string);
            let why = match holder {
                _ if self.is_lost(member) => "its machine is gone",
                _ if learners.contains(&member) => "it has not finished joining",
                _ => "it is not healthy, and its machine is to go",
            };
            let snapshot = self.snapshot(&format!("before {name} is removed"));
            let summary = Summary {
                node: holder.cloned(),
                ..Summary::new(Verb::Delete, "etcd-member", name)
            }
            .with_impact(Impact::Disruptive)
            .with_detail(why);
            self.on_cluster(ClusterAction::RemoveMember(member), summary, [snapshot]);
            self.draft.next_stage();
        }
    }

    pub(super) fn remove_dead_members(&mut self, etcd: &EtcdId) {
        let (members, healthy) =
            (self.membership.clone().unwrap_or_default(), self.inventory.healthy_voters(etcd));
        let is_dead = |member: &Ipv4Addr| match self.control_plane_at(*member) {
            Some(node) if self.removed.contains(node) => false,
            // `replace` has not waited for the others to answer, and silence is not death.
            Some(node)
                if !self.intent.is_in_focus(node)
                    && matches!(self.inventory.reports.get(node), Some(Fact::Unknown(_))) =>
            {
                self.is_lost(*member)
            }
            Some(node) if self.departure(node).is_some() => !healthy.contains(member),
            _ => self.is_lost(*member),
        };
        let [voters, learners] = [&members.voters, &members.learners]
            .map(|kind| kind.iter().copied().filter(is_dead).collect::<Vec<_>>());
        self.remove_members(&voters, &learners);

        for node in self.departing(Role::ControlPlane) {
            let address = self.inventory.machines[node].address;
            if !members.has(address) || voters.contains(&address) || learners.contains(&address) {
                self.remove(node, None);
                self.end_removals(&[node]);
            }
        }
    }

    pub(super) fn join_control_planes(&mut self, survey: &ClusterReport) {
        let mut joiners = self.joiners(Role::ControlPlane);
        // etcd takes no other member while one is halfway in.
        joiners.sort_by_key(|node| {
            self.is_outside_etcd(node) || self.phase(node) == Some(&Phase::Idle)
        });
        self.prepare(&joiners, &joiners);
        self.draft.next_stage();
        for node in joiners {
            self.await_members_unless(Operation::Add, node);
            let snapshot = self.snapshot(&format!("before {node} joins"));
            let forgotten = self.has_predecessor(node, survey).then(|| {
                self.on_cluster(ClusterAction::ForgetNode(node.clone()), forgetting(node), [])
            });
            let after: Vec<_> = forgotten.into_iter().chain([snapshot]).collect();
            let summary = Summary::of_node(Verb::Start, "control-plane", node)
                .with_detail("it joins etcd as a learner first");
            self.on_node(node, NodeAction::JoinControlPlane, summary, after);
            self.draft.next_stage();
        }
    }

    /// Whether etcd, as it is now, allows this.
    pub(super) fn is_safe(&self, operation: Operation, node: &NodeName) -> bool {
        let Formation::Formed { etcd, .. } = self.formation() else { return false };
        let Some(machine) = self.inventory.machines.get(node) else { return true };
        let members = self.membership.clone().unwrap_or_default();
        members.allows(operation, machine.address, &self.inventory.healthy_voters(etcd)).is_ok()
    }

    /// Adds a stage of waiting, so that an operation that is not safe now cannot come first.
    pub(super) fn await_members_unless(&mut self, operation: Operation, node: &NodeName) {
        if self.is_safe(operation, node) {
            return;
        }
        for other in self.machines_with(Role::ControlPlane).filter(|other| *other != node) {
            if !self.has_healthy_member(other) && !self.is_outside_etcd(other) {
                let summary = Summary::of_node(Verb::Wait, "etcd-member", other);
                self.on_node(other, NodeAction::AwaitServices, summary, []);
            }
        }
        self.draft.next_stage();
    }
}
