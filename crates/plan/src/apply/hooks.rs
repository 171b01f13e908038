//! Runs each hook on the nodes that have not had it as it is now.

use std::collections::BTreeSet;

use kubewright_node::NodeName;
use kubewright_spec::HookStage;

use super::Planner;
use crate::{Action, Hook, HookBody, Infrastructure, StepId, Summary, Verb};

impl<I: Infrastructure> Planner<'_, I> {
    /// On each node, a hook waits for the one before it, and for the steps that `after` gives.
    pub(super) fn hooks(
        &mut self,
        stage: HookStage,
        among: &[&NodeName],
        after: impl Fn(&NodeName) -> Vec<StepId>,
    ) {
        let (intent, among) = (self.intent, among.iter().copied().collect::<BTreeSet<_>>());
        for hook in intent.hooks.iter().filter(|hook| hook.stage == stage) {
            let nodes = intent
                .nodes_of(hook)
                .filter(|node| among.contains(node) && self.is_due(hook, node))
                .cloned();
            // A playbook may span hosts, so it gets all of them in one run.
            let runs: Vec<Vec<NodeName>> = match hook.body {
                HookBody::Script(_) => nodes.map(|node| vec![node]).collect(),
                HookBody::Playbook(_) => vec![nodes.collect()],
            };
            for nodes in runs.into_iter().filter(|nodes| !nodes.is_empty()) {
                let previous = nodes.iter().filter_map(|node| self.prepared.get(node).copied());
                let earlier: Vec<_> = previous.chain(nodes.iter().flat_map(&after)).collect();
                let summary = self.summary(hook, &nodes);
                let action = Action::Hook { name: hook.version.name.clone(), nodes: nodes.clone() };
                let step = self.draft.add(action, summary, earlier);
                self.prepared.extend(nodes.into_iter().map(|node| (node, step)));
            }
        }
    }

    fn drift(&self, hook: &Hook, node: &NodeName) -> Option<&Vec<String>> {
        self.inventory.hook_drift.get(&(hook.version.name.clone(), node.clone()))
    }

    fn is_due(&self, hook: &Hook, node: &NodeName) -> bool {
        let is_current = self.report(node).is_some_and(|report| report.has_had(&hook.version));
        self.phase(node).is_some() && (!is_current || self.drift(hook, node).is_some())
    }

    fn summary(&self, hook: &Hook, nodes: &[NodeName]) -> Summary {
        let name = &hook.version.name;
        let has_run =
            |node| self.report(node).is_some_and(|report| report.hooks.contains_key(name));
        let verb = if nodes.iter().any(has_run) { Verb::Update } else { Verb::Create };
        let place = |node| match self.drift(hook, node) {
            Some(tasks) => format!("{node} (drifted: {})", tasks.join("; ")),
            None => node.to_string(),
        };
        let places: Vec<_> = nodes.iter().map(place).collect();
        let node = nodes.first().filter(|_| nodes.len() == 1).cloned();
        Summary { node, ..Summary::new(verb, "hook", name) }
            .with_detail(format!("on {}", places.join(", ")))
    }
}
