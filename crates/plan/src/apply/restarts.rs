//! Changes that a live node takes only with a restart: control planes one at a time, then workers.

use std::collections::BTreeMap;

use kubewright_node::etcd::Operation;
use kubewright_node::{Depth, NodeName, Role, Section};

use super::Planner;
use super::contents::uncordoning;
use crate::{ClusterAction, Impact, Infrastructure, NodeAction, StepId, Summary, Verb};

impl<'a, I: Infrastructure> Planner<'a, I> {
    pub(super) fn differences(&self, node: &NodeName) -> Vec<Section> {
        let compare = || {
            let applied = &self.report(node)?.standing.as_ref()?.fingerprint;
            Some(self.config(node)?.fingerprint().differences(applied))
        };
        let Some(known) = self.known.get(node) else { return Vec::new() };
        known.differences.get_or_init(|| compare().unwrap_or_default()).clone()
    }

    /// What has changed, in the file or on the node, that this depth would mend.
    pub(super) fn reasons(&self, node: &NodeName, depth: Depth) -> Vec<String> {
        let Some(report) = self.report(node).filter(|_| self.is_kept(node)) else {
            return Vec::new();
        };
        let version = self.pins.as_ref().map_or("", |pins| &pins.release.kubernetes);
        let describe = |section: Section| match section {
            Section::Release => format!("{section} {version}"),
            _ => section.to_string(),
        };
        let sections =
            self.differences(node).into_iter().filter(|section| section.depth() == Some(depth));
        let drift = report.drift.iter().filter(|(_, needed)| **needed == depth);
        sections.map(describe).chain(drift.map(|(what, _)| what.clone())).collect()
    }

    /// The deepest restart that the node needs.
    fn depth(&self, node: &NodeName) -> Option<Depth> {
        [Depth::Node, Depth::ControlPlane]
            .into_iter()
            .find(|depth| !self.reasons(node, *depth).is_empty())
    }

    pub(super) fn needs_restart(&self, node: &NodeName) -> bool {
        self.depth(node).is_some()
    }

    pub(super) fn due(&self, role: Role) -> Vec<&'a NodeName> {
        self.machines_with(role).filter(|node| self.needs_restart(node)).collect()
    }

    fn why(&self, node: &NodeName) -> String {
        [Depth::Node, Depth::ControlPlane]
            .map(|depth| self.reasons(node, depth))
            .concat()
            .join(", ")
    }

    /// Nodes that serve no pods already cost nothing more, so they go first.
    pub(super) fn is_in_service(&self, node: &NodeName) -> bool {
        let registered = self.inventory.survey().and_then(|survey| survey.nodes.get(node));
        !self.is_ailing(node) && registered.is_some_and(|live| live.ready && !live.drained)
    }

    /// A control plane that is down may be so for the very thing that its restart changes.
    fn needs_mending(&self, node: &NodeName) -> bool {
        self.is_ailing(node) && self.is_safe(Operation::Restart, node)
    }

    pub(super) fn mend_control_planes(&mut self) {
        for node in self.due(Role::ControlPlane) {
            if self.needs_mending(node) {
                self.restart(node, None);
                self.draft.next_stage();
            }
        }
    }

    /// A control plane's kubelet talks only to its own API server, so the two are upgraded together.
    pub(super) fn restart_control_planes(&mut self) {
        let mut nodes = self.due(Role::ControlPlane);
        if !nodes.is_empty() && self.intent.roster.with_role(Role::ControlPlane).count() == 1 {
            self.draft.warn("the API is down while its only control plane restarts");
        }
        nodes.retain(|node| !self.needs_mending(node) || self.upgrade().is_some());
        nodes.sort_by_key(|node| self.is_in_service(node));
        for node in nodes {
            let drains = self.depth(node) == Some(Depth::Node);
            self.health_gate(if drains {
                &[Role::ControlPlane, Role::Worker]
            } else {
                &[Role::ControlPlane]
            });
            self.await_members_unless(Operation::Restart, node);
            if drains {
                self.drain_and_restart(node);
            } else {
                self.restart(node, None);
            }
            self.draft.next_stage();
        }
    }

    /// The stage before this waits for every node that is done, so it is the gate between batches.
    pub(super) fn restart_workers(&mut self) {
        for batch in self.batches(self.due(Role::Worker)) {
            for node in batch {
                self.drain_and_restart(node);
            }
            self.draft.next_stage();
        }
    }

    /// Pool by pool, and `upgrade.maxUnavailable` at a time.
    pub(super) fn batches(&self, mut nodes: Vec<&'a NodeName>) -> Vec<Vec<&'a NodeName>> {
        let mut sizes = BTreeMap::new();
        for machine in self.inventory.machines.values() {
            *sizes.entry(&machine.seat).or_insert(0) += 1;
        }
        let seat = |node: &NodeName| &self.inventory.machines[node].seat;
        nodes
            .sort_by_key(|node| (seat(node), self.is_in_service(node), self.awaits_its_turn(node)));
        let pools = nodes.chunk_by(|one, other| seat(one) == seat(other));
        let limit = |pool: &[&NodeName]| self.batch_size(sizes[seat(pool[0])]);
        pools.flat_map(|pool| pool.chunks(limit(pool))).map(<[_]>::to_vec).collect()
    }

    pub(super) fn batch_size(&self, pool_size: usize) -> usize {
        let size = pool_size.try_into().unwrap_or(u32::MAX);
        self.intent.spec.upgrade.max_unavailable.of(size).max(1) as usize
    }

    /// Absent where no pod could leave: the kubelet is down, or there is no other node.
    pub(super) fn drain(&mut self, node: &NodeName, why: &str) -> Option<StepId> {
        let is_ready = self.inventory.survey()?.nodes.get(node)?.ready;
        let has_kubelet = self.report(node)?.down.iter().all(|down| down != "kubelet");
        let is_alone = self.intent.roster.names().all(|other| other == node)
            && self.inventory.machines.len() == 1;
        (is_ready && has_kubelet && !is_alone).then(|| {
            let summary =
                Summary::of_node(Verb::Drain, "node", node).with_impact(Impact::Disruptive);
            self.on_cluster(ClusterAction::Drain(node.clone()), summary.with_detail(why), [])
        })
    }

    fn drain_and_restart(&mut self, node: &NodeName) {
        let drained = self.drain(node, &self.why(node));
        let restarted = self.restart(node, drained);
        if drained.is_some() {
            self.on_cluster(ClusterAction::Uncordon(node.clone()), uncordoning(node), [restarted]);
        }
    }

    fn restart(&mut self, node: &NodeName, after: Option<StepId>) -> StepId {
        let is_worker = self.inventory.machines[node].seat.role() == Role::Worker;
        let summary = Summary::of_node(
            Verb::Restart,
            if is_worker { "kubelet" } else { "control-plane" },
            node,
        )
        .with_impact(Impact::Disruptive)
        .with_detail(self.why(node));
        self.on_node(
            node,
            NodeAction::Restart(self.depth(node).unwrap_or(Depth::Node)),
            summary,
            after,
        )
    }
}
