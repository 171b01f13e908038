//! What comes after the commit point: workers, labels and taints, add-ons, and the wait for health.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_node::{
    Addon, ClusterReport, KubernetesNode, NodeName, Phase, PodNetwork, Role, Taint,
};

use kubewright_spec::HookStage;

use super::Planner;
use crate::{Action, ClusterAction, Impact, Infrastructure, NodeAction, StepId, Summary, Verb};

/// The way into the cluster's API for the steps of one plan.
struct Api<'a> {
    via: &'a NodeName,
    survey: &'a ClusterReport,
    /// The steps after which every control plane knows that the cluster is formed.
    formed: Vec<StepId>,
}

impl<I: Infrastructure> Planner<'_, I> {
    pub(super) fn keep_formed(&mut self) {
        let mut marked = Vec::new();
        for (node, seat) in self.intent.roster.iter() {
            let Some(report) = self.report(node) else { continue };
            if seat.role() == Role::ControlPlane || *report.phase() == Phase::Joined {
                self.reconfigure(node);
            }
            if matches!(report.phase(), Phase::Founded { .. }) {
                marked.push(self.mark_formed(node, None));
            }
            if !report.down.is_empty() {
                let summary = Summary::of_node(Verb::Wait, "services", node)
                    .with_detail(report.down.join(", "));
                self.on_node(node, NodeAction::AwaitServices, summary, []);
            }
        }
        match self.inventory.cluster.present() {
            Some((via, survey)) => {
                self.prepare_workers_and_run_hooks();
                self.fill(via, survey, marked);
            }
            // With the API unseen, an empty plan would be a lie. This wait makes `apply` look again.
            None => {
                if let Some(node) = self.intent.roster.with_role(Role::ControlPlane).next() {
                    let summary = Summary::new(Verb::Wait, "api", &self.intent.spec.name);
                    self.on_node(node, NodeAction::AwaitServices, summary, []);
                }
            }
        }
    }

    /// Adds all that the surveyed cluster lacks.
    pub(super) fn fill(&mut self, via: &NodeName, survey: &ClusterReport, formed: Vec<StepId>) {
        let (intent, api) = (self.intent, Api { via, survey, formed });
        let set_up = (!survey.set_up).then(|| {
            let summary =
                Summary::new(Verb::Create, "kubeadm-configuration", &self.intent.spec.name);
            self.through(&api, ClusterAction::SetUp, summary, [])
        });
        if let Some(installed) = self.addon(&api, Addon::KubeProxy) {
            // A kube-proxy that cannot start would otherwise show only as DNS that never answers.
            let summary = Summary::new(Verb::Wait, "addon", Addon::KubeProxy);
            self.on_node(via, NodeAction::AwaitServices, summary, [installed]);
        }
        let coredns = self.addon(&api, Addon::Coredns);
        let joins = self.join_workers(&api, set_up);

        let readying =
            |node: &NodeName| (node.clone(), self.make_ready(&api, node, joins.get(node).copied()));
        let ready: BTreeMap<_, _> = intent.roster.names().map(readying).collect();
        let dns = (self.has_pod_network() && (coredns.is_some() || !survey.dns_ready)).then(|| {
            let summary = Summary::new(Verb::Wait, "addon", Addon::Coredns);
            self.through(&api, ClusterAction::AwaitDns, summary, coredns)
        });
        self.hooks(HookStage::AfterReady, |node| {
            ready[node].iter().chain(&dns).chain(&api.formed).copied().collect()
        });
    }

    fn has_pod_network(&self) -> bool {
        self.intent.network().plugin == PodNetwork::Vxlan
    }

    /// Gives the steps after which the node has its labels and taints, and takes pods.
    fn make_ready(&mut self, api: &Api<'_>, node: &NodeName, join: Option<StepId>) -> Vec<StepId> {
        let mut steps = Vec::new();
        let registered = api.survey.nodes.get(node).filter(|_| join.is_none());
        let marks = self.intent.marks(node);
        if registered.is_none_or(|live| !live.has_exactly(marks)) {
            let evicts = registered.is_some_and(|live| newly_evicts(live, &marks.taints));
            let impact = if evicts { Impact::Disruptive } else { Impact::Additive };
            let summary =
                Summary::of_node(Verb::Update, "labels-and-taints", node).with_impact(impact);
            steps.push(self.through(api, ClusterAction::MarkNode(node.clone()), summary, join));
        }
        if self.has_pod_network() && registered.is_none_or(|live| !live.ready) {
            let summary = Summary::of_node(Verb::Wait, "node", node);
            steps.push(self.through(api, ClusterAction::AwaitNode(node.clone()), summary, join));
        }
        steps
    }

    fn through(
        &mut self,
        api: &Api<'_>,
        action: ClusterAction,
        summary: Summary,
        after: impl IntoIterator<Item = StepId>,
    ) -> StepId {
        let after = after.into_iter().chain(api.formed.iter().copied());
        self.draft.add(Action::Cluster { via: api.via.clone(), action }, summary, after)
    }

    fn addon(&mut self, api: &Api<'_>, addon: Addon) -> Option<StepId> {
        let verb = match api.survey.addons.get(&addon) {
            None => Verb::Create,
            Some(installed) if *installed != self.config(api.via)?.addon_digest(addon) => {
                Verb::Update
            }
            Some(_) => return None,
        };
        // The agent makes the add-on from the configuration on its node.
        let after = self.prepared.get(api.via).copied();
        Some(self.through(
            api,
            ClusterAction::InstallAddon(addon),
            Summary::new(verb, "addon", addon),
            after,
        ))
    }

    fn join_workers(
        &mut self,
        api: &Api<'_>,
        set_up: Option<StepId>,
    ) -> BTreeMap<NodeName, StepId> {
        let mut joins = BTreeMap::new();
        let mut token = None;
        for node in self.intent.roster.with_role(Role::Worker) {
            let Some(phase @ (Phase::Idle | Phase::Joining)) = self.phase(node) else { continue };

            let allowed = *token.get_or_insert_with(|| {
                let summary = Summary::new(Verb::Create, "join-token", &self.intent.spec.name);
                self.through(api, ClusterAction::AllowJoins, summary, [])
            });
            // An idle machine has never registered, so a Node of its name is that of a lost one.
            let forgotten =
                (*phase == Phase::Idle && api.survey.nodes.contains_key(node)).then(|| {
                    let summary = Summary::of_node(Verb::Delete, "node", node)
                        .with_detail("its machine is gone");
                    self.through(api, ClusterAction::ForgetNode(node.clone()), summary, [])
                });
            let after = [Some(allowed), set_up, forgotten, self.prepared.get(node).copied()]
                .into_iter()
                .flatten();
            let join = self.on_node(
                node,
                NodeAction::Join,
                Summary::of_node(Verb::Start, "worker", node),
                after,
            );
            joins.insert(node.clone(), join);
        }
        joins
    }
}

fn newly_evicts(live: &KubernetesNode, wanted: &BTreeSet<Taint>) -> bool {
    wanted.difference(&live.marks.taints).any(|taint| taint.effect == "NoExecute")
}
