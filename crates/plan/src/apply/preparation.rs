//! A node's software and configuration.

use kubewright_node::{NodeName, Phase, Release, Role};
use kubewright_spec::HookStage;

use super::Planner;
use crate::{Action, Infrastructure, NodeAction, Refusal, StepId, Summary, Supply, Verb};

impl<'a, I: Infrastructure> Planner<'a, I> {
    /// Refuses if there is none.
    pub(super) fn supply(&mut self) -> Option<&'a Supply> {
        let refuse = |cause: &String| self.draft.refuse(Refusal::NoBundle(cause.clone()));
        self.intent.supply.as_ref().map_err(refuse).ok()
    }

    fn install_software(&mut self, node: &NodeName, reset: Option<StepId>) -> Option<StepId> {
        let (supply, cpu) = (self.supply()?, self.inventory.infrastructure.platform(node).cpu);
        if !supply.cpus.contains(&cpu) {
            self.draft.refuse(Refusal::NoSoftware { node: node.clone(), cpu });
        }
        // A node that downloads its images gets the pinned ones, whatever is the default today.
        let pinned = self.record.map(|record| &record.release).filter(|pinned| {
            pinned.image_repository != supply.release.image_repository
                || (self.intent.spec.artifacts.bundle.is_some() && **pinned != supply.release)
        });
        if let Some(pinned) = pinned {
            let (running, offered) = (images(pinned), images(&supply.release));
            self.draft.refuse(Refusal::SupplyChanged { running, offered });
        }
        let summary = Summary::of_node(Verb::Create, "software", node)
            .with_detail(format!("Kubernetes {} and containerd", supply.release.kubernetes));
        Some(self.draft.add(Action::InstallSoftware(node.clone(), cpu), summary, reset))
    }

    /// Configures a node that runs no Kubernetes, or none that is kept.
    pub(super) fn configure_anew(&mut self, node: &NodeName, reset: Option<StepId>) {
        if reset.is_none() && self.is_configured(node) {
            return;
        }
        let software = self.intent.installs_software.then(|| self.install_software(node, reset));
        let summary = Summary::of_node(Verb::Create, "configuration", node);
        let step = self.on_node(node, NodeAction::Configure, summary, software.flatten().or(reset));
        self.prepared.insert(node.clone(), step);
    }

    /// Adds all that is still to come before any node starts Kubernetes.
    pub(super) fn prepare_workers_and_run_hooks(&mut self) {
        for node in self.intent.roster.with_role(Role::Worker) {
            if matches!(self.phase(node), Some(Phase::Idle | Phase::Joining)) {
                self.configure_anew(node, None);
            }
        }
        self.hooks(HookStage::BeforeJoin, |_| Vec::new());
    }

    /// Brings a live node's configuration up to date, as far as that needs no restart.
    pub(super) fn reconfigure(&mut self, node: &NodeName) {
        let applied = self.report(node).and_then(|report| report.standing.as_ref());
        let Some((applied, wanted)) = applied.zip(self.config(node)) else { return };
        let sections = wanted.fingerprint().differences(&applied.fingerprint);
        for &section in sections.iter().filter(|section| !section.changes_in_place()) {
            self.draft.refuse(Refusal::NeedsRestart(section));
        }
        if !sections.is_empty() {
            let detail = sections.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            let summary = Summary::of_node(Verb::Update, "configuration", node).with_detail(detail);
            let step = self.on_node(node, NodeAction::Configure, summary, []);
            self.prepared.insert(node.clone(), step);
        }
    }
}

fn images(release: &Release) -> String {
    let Release { image_repository, etcd_tag, coredns_tag, .. } = release;
    format!("the images of {image_repository}, with etcd {etcd_tag} and CoreDNS {coredns_tag}")
}
