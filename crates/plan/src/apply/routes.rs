//! With `cloud-routes`, the cloud's routes follow the ranges that Kubernetes has given the nodes.

use kubewright_node::{ClusterReport, NodeName, Phase, PodNetwork, Role};

use super::Planner;
use crate::{Action, Infrastructure, PodRoutes, Summary, Verb};

impl<I: Infrastructure> Planner<'_, I> {
    fn has_cloud_routes(&self) -> bool {
        self.intent.network().plugin == PodNetwork::CloudRoutes
    }

    /// A stage before every disruption, so that a new node's pods can be reached when it is needed.
    pub(super) fn route_pods(&mut self, survey: &ClusterReport) {
        if !self.has_cloud_routes() {
            return;
        }
        let mut routes = PodRoutes::default();
        for (node, live) in &survey.nodes {
            // A Node with an idle machine is that of a lost one. One that does not answer keeps its route.
            if self.phase(node) == Some(&Phase::Idle) || self.removed.contains(node) {
                continue;
            }
            routes.ranges.extend(live.pods.map(|range| (node.clone(), range)));
            if live.ready && self.departure(node).is_none() {
                routes.gateways.push(node.clone());
            }
        }
        let is_worker = |node: &NodeName| self.inventory.machines[node].seat.role() == Role::Worker;
        if routes.gateways.iter().any(is_worker) {
            routes.gateways.retain(is_worker);
        }
        self.draft.next_stage();
        self.inventory.infrastructure.route_pods(&routes, &mut self.draft);
        self.draft.next_stage();
    }

    /// A node has no range until it has registered. What follows this waits for its route.
    pub(super) fn forecast_routes(&mut self, survey: &ClusterReport) {
        let mut newcomers = self.staying();
        newcomers.retain(|node| !self.is_live(node) || !survey.nodes.contains_key(node));
        if newcomers.is_empty() || !self.has_cloud_routes() {
            return;
        }
        self.draft.next_stage();
        for node in newcomers {
            let summary = Summary::of_node(Verb::Create, "route", node)
                .with_detail("for its pods, once it has their range");
            self.draft.add(Action::Forecast, summary, []);
        }
    }
}
