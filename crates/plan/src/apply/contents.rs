//! What a formed cluster holds: workers, labels and taints, add-ons, and the wait for health.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_node::{Addon, ClusterReport, KubernetesNode, NodeName, Phase, Role, Taint};

use kubewright_presets::Kind;
use kubewright_spec::{HookStage, NetworkPlugin};

use super::Planner;
use crate::{Action, ClusterAction, Impact, Infrastructure, NodeAction, StepId, Summary, Verb};

/// The way into the cluster's API for the steps of one plan.
struct Api<'a> {
    via: &'a NodeName,
    survey: &'a ClusterReport,
    /// The steps after which every control plane knows that the cluster is formed.
    formed: Vec<StepId>,
    /// The step that installs the pod network or the cloud's controller, where there is one.
    foundation: Option<StepId>,
}

impl<I: Infrastructure> Planner<'_, I> {
    /// Adds all that the surveyed cluster lacks.
    pub(super) fn fill(&mut self, via: &NodeName, survey: &ClusterReport, formed: Vec<StepId>) {
        let foundation = self.lay_foundation(via, survey, &formed);
        let (intent, api) = (self.intent, Api { via, survey, formed, foundation });
        let is_whole = !self.is_replacing();
        let lacks_set_up =
            survey.set_up.is_none() || (self.can_update(via) && !self.is_set_up(via, survey));
        let set_up = (is_whole && lacks_set_up).then(|| {
            let verb = if survey.set_up.is_some() { Verb::Update } else { Verb::Create };
            let summary = Summary::new(verb, "kubeadm-configuration", &intent.spec.name);
            self.through(&api, ClusterAction::SetUp, summary, [])
        });
        if let Some(installed) = is_whole.then(|| self.addon(&api, Addon::KubeProxy)).flatten() {
            // A kube-proxy that cannot start would otherwise show only as DNS that never answers.
            let summary = Summary::new(Verb::Wait, "addon", Addon::KubeProxy);
            self.on_node(via, NodeAction::AwaitServices, summary, [installed]);
        }
        let coredns = is_whole.then(|| self.addon(&api, Addon::Coredns)).flatten();
        self.forget_stale_nodes(&api);
        let joins = self.join_workers(&api, set_up);

        let ready: BTreeMap<_, _> = (self.staying().into_iter())
            .map(|node| (node, self.make_ready(&api, node, joins.get(node).copied())))
            .collect();
        let lacks_dns = is_whole && (coredns.is_some() || !survey.dns_ready);
        let dns = (self.awaits_pods() && lacks_dns).then(|| {
            let summary = Summary::new(Verb::Wait, "addon", Addon::Coredns);
            // A node's own wait can say what it lacks, so that is the one to fail.
            let nodes = ready.values().flatten().filter(|_| foundation.is_some()).copied();
            let after = nodes.chain(coredns).chain(foundation);
            self.through(&api, ClusterAction::AwaitDns, summary, after)
        });
        self.forecast_routes(survey);
        self.hooks(HookStage::AfterReady, &self.staying(), |node| {
            ready[node].iter().chain(&dns).chain(&api.formed).copied().collect()
        });
    }

    /// The agent works from the configuration on its node, which is left as it is on one that goes.
    fn can_update(&self, via: &NodeName) -> bool {
        self.departure(via).is_none()
    }

    pub(super) fn is_set_up(&self, via: &NodeName, survey: &ClusterReport) -> bool {
        let set_up = survey.set_up.as_ref();
        set_up.is_some_and(|digest| self.config(via).is_none_or(|c| c.set_up_digest() == *digest))
    }

    fn forget_stale_nodes(&mut self, api: &Api<'_>) {
        for (node, live) in &api.survey.nodes {
            let is_stale = live.is_ours()
                && !self.inventory.machines.contains_key(node)
                && (self.intent.roster.seat(node).is_none() || !self.rebuilds());
            if is_stale && self.intent.is_in_focus(node) {
                self.through(api, ClusterAction::ForgetNode(node.clone()), forgetting(node), []);
            }
        }
    }

    pub(super) fn has_pod_network(&self) -> bool {
        self.intent.spec.network.plugin != NetworkPlugin::None
    }

    /// Not where nodes wait for something of the user's own, which comes later.
    fn awaits_pods(&self) -> bool {
        self.has_pod_network() && !self.intent.has_users_cloud_controller()
    }

    /// Gives the steps after which the node has its labels and taints, and takes pods.
    fn make_ready(&mut self, api: &Api<'_>, node: &NodeName, join: Option<StepId>) -> Vec<StepId> {
        let mut steps = Vec::new();
        let is_live = self.phase(node).is_some_and(Phase::is_live);
        let registered = api.survey.nodes.get(node).filter(|_| is_live);
        // Its restart comes later, may be what mends it, and ends with these same waits.
        let restarts = self.needs_restart(node);
        let join = join.or_else(|| {
            (is_live && registered.is_none()).then(|| {
                let summary = Summary::of_node(Verb::Restart, "kubelet", node)
                    .with_detail("so that it registers its Node again");
                self.on_node(node, NodeAction::Register, summary, [])
            })
        });
        if !restarts {
            self.await_services(node);
            if registered.is_some_and(|live| live.drained) {
                let action = ClusterAction::Uncordon(node.clone());
                steps.push(self.through(api, action, uncordoning(node), []));
            }
        }
        let marks = self.intent.marks(node);
        if registered.is_none_or(|live| !live.has_exactly(marks)) {
            let evicts = registered.is_some_and(|live| newly_evicts(live, &marks.taints));
            let impact = if evicts { Impact::Disruptive } else { Impact::Additive };
            let summary =
                Summary::of_node(Verb::Update, "labels-and-taints", node).with_impact(impact);
            steps.push(self.through(api, ClusterAction::MarkNode(node.clone()), summary, join));
        }
        let introduced = registered.and_then(|live| self.introduce(api, node, live));
        steps.extend(introduced);
        let is_unready = introduced.is_some()
            || registered.is_none_or(|live| !live.ready || live.awaits_cloud_controller());
        if self.awaits_pods() && !restarts && is_unready {
            let summary = Summary::of_node(Verb::Wait, "node", node);
            steps.push(self.through(
                api,
                ClusterAction::AwaitNode(node.clone()),
                summary,
                [join, api.foundation, introduced].into_iter().flatten(),
            ));
        }
        steps
    }

    /// A kubelet sets the controller's taint only when it registers, and never lifts it.
    fn introduce(
        &mut self,
        api: &Api<'_>,
        node: &NodeName,
        live: &KubernetesNode,
    ) -> Option<StepId> {
        let is_on = Kind::CloudController.is_on(&self.intent.spec);
        let detail = match (is_on, live.awaits_cloud_controller()) {
            (true, false) if !live.is_introduced => "have the cloud's controller initialise it",
            (false, true) if !self.intent.has_users_cloud_controller() => {
                "it no longer waits for a cloud's controller"
            }
            _ => return None,
        };
        let summary = Summary::of_node(Verb::Update, "node-object", node).with_detail(detail);
        Some(self.through(
            api,
            ClusterAction::SetUninitialized(node.clone(), is_on),
            summary,
            api.foundation,
        ))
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
            Some(_) if !self.can_update(api.via) => return None,
            Some(installed) if *installed != self.config(api.via)?.addon_digest(addon) => {
                Verb::Update
            }
            Some(_) => return None,
        };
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
        for node in self.joiners(Role::Worker) {
            // Where machines join by themselves, the control planes keep a token posted.
            if token.is_none() && !self.intent.joins_by_itself {
                let summary = Summary::new(Verb::Create, "join-token", &self.intent.spec.name);
                token = Some(self.through(api, ClusterAction::AllowJoins, summary, []));
            }
            let forgotten = self.has_predecessor(node, api.survey).then(|| {
                self.through(api, ClusterAction::ForgetNode(node.clone()), forgetting(node), [])
            });
            let after = [token, set_up, forgotten, self.prepared.get(node).copied()]
                .into_iter()
                .flatten()
                .chain(api.formed.iter().copied());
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

    /// An idle machine has never registered, so a Node of its name is that of a lost one. One that
    /// joins by itself has a new name, and may have registered since it answered.
    pub(super) fn has_predecessor(&self, node: &NodeName, survey: &ClusterReport) -> bool {
        !self.intent.joins_by_itself
            && self.phase(node) == Some(&Phase::Idle)
            && survey.nodes.contains_key(node)
    }
}

pub(super) fn forgetting(node: &NodeName) -> Summary {
    Summary::of_node(Verb::Delete, "node-object", node).with_detail("its machine is gone")
}

pub(super) fn uncordoning(node: &NodeName) -> Summary {
    Summary::of_node(Verb::Update, "scheduling", node).with_detail("let it take pods again")
}

fn newly_evicts(live: &KubernetesNode, wanted: &BTreeSet<Taint>) -> bool {
    wanted.difference(&live.marks.taints).any(|taint| taint.effect == "NoExecute")
}
