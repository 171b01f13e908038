//! The order in which a formed cluster is brought to what the file says. Each disruption is a stage
//! of its own, so the cluster's health is observed again before the next.

use kubewright_node::etcd::EtcdId;
use kubewright_node::{Addon, NodeName, Phase, Role};

use super::Planner;
use super::contents::uncordoning;
use crate::{Action, ClusterAction, Infrastructure, Mission, NodeAction, StepId, Summary, Verb};

impl<'a, I: Infrastructure> Planner<'a, I> {
    pub(super) fn keep_formed(&mut self, etcd: &EtcdId) {
        self.change_in_place();
        self.mend_control_planes();
        let (Some(via), Some(survey)) = (self.via(), self.inventory.survey()) else {
            // With the API unseen, an empty plan would be a lie. This wait makes `apply` look again.
            let mut members =
                self.machines_with(Role::ControlPlane).filter(|node| self.is_live(node));
            if let Some(node) = members.next() {
                let summary = Summary::new(Verb::Wait, "api", &self.intent.spec.name);
                self.on_node(node, NodeAction::AwaitQuorum, summary, []);
            }
            return;
        };
        self.remove_dead_members(etcd);
        self.route_pods(survey);
        self.join_control_planes(survey);
        // One that stayed behind would be older than the kubelets, and two cannot restart safely.
        if self.has_older_control_plane() || !self.due(Role::ControlPlane).is_empty() {
            self.remove_control_planes();
        }
        self.prepare_upgrade();
        self.publish(&[Role::ControlPlane]);
        self.restart_control_planes();
        self.publish(&[Role::Worker]);

        let (mut nodes, prepared) = (self.staying(), self.joiners(Role::ControlPlane));
        nodes.retain(|node| !prepared.contains(node));
        self.prepare(&self.joiners(Role::Worker), &nodes);
        self.fill(via, survey, Vec::new());
        self.draft.next_stage();
        self.remove_workers();
        self.remove_control_planes();
        self.restart_workers();
    }

    fn change_in_place(&mut self) {
        for node in self
            .inventory
            .machines
            .keys()
            .filter(|node| !self.removed.contains(node))
            .collect::<Vec<_>>()
        {
            match self.phase(node) {
                Some(Phase::Founded { .. }) => drop(self.mark_formed(node, None)),
                Some(Phase::Idle) | None => {}
                Some(_) if self.is_kept(node) => self.reconfigure(node),
                Some(_) => self.update_api_servers(node),
            }
        }
        self.draft.next_stage();
    }

    pub(super) fn is_replacing(&self) -> bool {
        matches!(self.intent.mission, Mission::Replace { .. })
    }

    pub(super) fn is_live(&self, node: &NodeName) -> bool {
        self.phase(node).is_some_and(Phase::is_live)
    }

    /// A node that runs, stays, and is to be kept as the file says.
    pub(super) fn is_kept(&self, node: &NodeName) -> bool {
        !self.is_replacing() && self.is_live(node) && self.departure(node).is_none()
    }

    /// The nodes that this command is about, and that the cluster will have.
    pub(super) fn staying(&self) -> Vec<&'a NodeName> {
        let rebuilds = self.rebuilds();
        let stays = |node: &&NodeName| self.intent.concerns(node) && self.departure(node).is_none();
        self.intent.roster.names().filter(|_| rebuilds).filter(stays).collect()
    }

    pub(super) fn joiners(&self, role: Role) -> Vec<&'a NodeName> {
        let mut nodes = self.staying();
        nodes.retain(|node| {
            self.intent.roster.seat(node).is_some_and(|seat| seat.role() == role)
                && matches!(self.phase(node), Some(Phase::Idle | Phase::Joining))
        });
        nodes
    }

    /// The control plane through which the cluster is changed: one that stays, if there is one.
    pub(super) fn via(&self) -> Option<&'a NodeName> {
        self.membership.as_ref().and(self.inventory.survey())?;
        let serves = |node: &&NodeName| {
            self.report(node).is_some_and(|report| {
                report.api_ready()
                    && matches!(report.phase(), Phase::Formed { .. } | Phase::Founded { .. })
            })
        };
        let serving = self.machines_with(Role::ControlPlane).filter(serves);
        serving.min_by_key(|node| self.departure(node).is_some())
    }

    pub(super) fn on_cluster(
        &mut self,
        action: ClusterAction,
        summary: Summary,
        after: impl IntoIterator<Item = StepId>,
    ) -> StepId {
        let via = self.via().expect("the cluster is changed only while it serves").clone();
        self.draft.add(Action::Cluster { via, action }, summary, after)
    }

    /// Something of its own is down. kube-proxy is the cluster's, and may wait for a later stage.
    pub(super) fn is_ailing(&self, node: &NodeName) -> bool {
        let kube_proxy = Addon::KubeProxy.to_string();
        self.report(node).is_none_or(|report| report.down.iter().any(|down| *down != kube_proxy))
    }

    pub(super) fn await_services(&mut self, node: &NodeName) {
        let down = self.report(node).filter(|_| self.is_live(node)).map(|report| &report.down);
        if let Some(down) = down.filter(|down| !down.is_empty()) {
            let summary =
                Summary::of_node(Verb::Wait, "services", node).with_detail(down.join(", "));
            self.on_node(node, NodeAction::AwaitServices, summary, []);
        }
    }

    /// A stage that holds up the next until the nodes of these roles are well. A worker whose own
    /// restart is still to come is not waited for: that may be what mends it, and it goes first.
    pub(super) fn health_gate(&mut self, roles: &[Role]) {
        let nodes: Vec<_> = roles.iter().flat_map(|role| self.machines_with(*role)).collect();
        let inventory = self.inventory;
        let is_control_plane =
            |node: &NodeName| inventory.machines[node].seat.role() == Role::ControlPlane;
        for node in nodes {
            let is_watched = self.is_live(node) && self.departure(node).is_none();
            // A control plane that could be mended has been, in an earlier stage.
            let is_watched = is_watched && (is_control_plane(node) || !self.needs_restart(node));
            let registered = self.inventory.survey().and_then(|survey| survey.nodes.get(node));
            if is_watched && self.is_ailing(node) {
                self.await_services(node);
            } else if is_watched
                && self.has_pod_network()
                && registered.is_some_and(|live| !live.ready)
            {
                let summary = Summary::of_node(Verb::Wait, "node", node);
                self.on_cluster(ClusterAction::AwaitNode(node.clone()), summary, []);
            } else if self.is_kept(node)
                && !self.needs_restart(node)
                && registered.is_some_and(|live| live.drained)
            {
                self.on_cluster(ClusterAction::Uncordon(node.clone()), uncordoning(node), []);
            }
        }
        self.draft.next_stage();
    }
}
