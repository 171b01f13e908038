//! A new version of Kubernetes: whether the cluster may go there, and all before the first restart.

use kubewright_node::{NodeName, Role, etcd};
use kubewright_spec::Version;

use super::Planner;
use super::preparation::images;
use crate::{Action, Formation, Infrastructure, Memo, Refusal, Summary, Verb};

impl<'a, I: Infrastructure> Planner<'a, I> {
    /// The running version, while the file names another and the upgrade has not begun.
    pub(super) fn upgrade(&self) -> Option<&'a String> {
        let running = &self.record?.release.kubernetes;
        (*running != self.intent.spec.kubernetes.version.to_string()).then_some(running)
    }

    pub(super) fn has_older_control_plane(&self) -> bool {
        self.machines_with(Role::ControlPlane).any(|node| self.has_other_release(node))
    }

    fn has_other_release(&self, node: &NodeName) -> bool {
        let standing = self.report(node).and_then(|report| report.standing.as_ref());
        standing.zip(self.record).is_some_and(|(own, record)| {
            let is_behind =
                self.upgrade().is_some() || !own.fingerprint.has_release(&record.release);
            own.phase.is_live() && is_behind
        })
    }

    pub(super) fn guard_upgrade(&mut self) {
        let Some((record, running)) = self.record.zip(self.upgrade().cloned()) else { return };
        let (to, wanted) =
            (self.intent.spec.kubernetes.version, self.intent.spec.kubernetes.version.to_string());
        let from: Version = running.parse().unwrap_or(to);
        let minor_of =
            |version: &str| version.parse().map_or(from.minor, |version: Version| version.minor);
        let mut nodes = self.inventory.survey().into_iter().flat_map(|survey| &survey.nodes);
        let laggard =
            nodes.find(|(node, live)| self.is_live(node) && minor_of(&live.version) != from.minor);
        let replaced = self
            .departing(Role::ControlPlane)
            .into_iter()
            .filter(|node| self.intent.roster.seat(node).is_some());
        let joiner = self.joiners(Role::ControlPlane).into_iter().chain(replaced).next();

        let refusal = if !matches!(record.formation, Formation::Formed { .. }) {
            Refusal::StartUnfinished(running)
        } else if (to.minor, to.patch) < (from.minor, from.patch) {
            Refusal::Downgrade { running, wanted }
        } else if to.minor > from.minor + 1 {
            Refusal::SkippedMinor { running, wanted }
        } else if let Some((node, _)) = laggard.filter(|_| to.minor != from.minor) {
            Refusal::UpgradeUnfinished { node: node.clone(), running }
        } else if let Some(node) = joiner {
            // It would get the new version, and be the first to run it with no snapshot or check.
            Refusal::JoinBeforeUpgrade { node: node.clone(), running }
        } else {
            let Some(offered) = self.supply().map(|supply| &supply.release) else { return };
            let (old, new) = (&record.release.etcd_tag, &offered.etcd_tag);
            match etcd::check_upgrade(old, new) {
                _ if offered.image_repository != record.release.image_repository => {
                    Refusal::SupplyChanged {
                        running: images(&record.release),
                        offered: images(offered),
                    }
                }
                Err(cause) => {
                    Refusal::EtcdUpgrade { running: old.clone(), offered: new.clone(), cause }
                }
                Ok(()) => return,
            }
        };
        self.draft.refuse(refusal);
    }

    /// Up to the last step here, putting the old version back in the file undoes everything.
    pub(super) fn prepare_upgrade(&mut self) {
        if self.is_replacing() {
            return;
        }
        let upgrade = self.upgrade().and_then(|running| Some((running, self.supply()?)));
        if upgrade.is_some() {
            self.health_gate(&[Role::ControlPlane, Role::Worker]);
        }
        // A worker that is to go needs the new kube-proxy until it does.
        let mut nodes: Vec<_> = self.inventory.machines.keys().collect();
        nodes.retain(|node| !self.removed.contains(*node));
        self.stage_software(&nodes);
        let Some((running, supply)) = upgrade else { return };

        let snapshot = self.snapshot("before the upgrade");
        let (release, sandbox_image) = (supply.release.clone(), supply.sandbox_image.clone());
        let summary = Summary::new(Verb::Update, "version", &self.intent.spec.name).with_detail(
            format!("from {running} to {}; from here on it cannot go back", release.kubernetes),
        );
        let memo = Memo::Release { release, sandbox_image };
        if let Some(pins) = &mut self.pins {
            pins.to_mut().note(memo.clone());
            for known in self.known.values_mut() {
                known.differences.take();
            }
        }
        self.draft.add(Action::Remember(memo), summary, [snapshot]);
        self.draft.next_stage();
    }

    pub(super) fn stage_software(&mut self, nodes: &[&NodeName]) {
        let version = self.intent.spec.kubernetes.version.to_string();
        for node in nodes {
            let staged = self.report(node).and_then(|report| report.staged.as_ref());
            let lacks_it = self.has_other_release(node) && staged != Some(&version);
            if let Some(cpu) = lacks_it.then(|| self.supplied_cpu(node)).flatten() {
                let summary = Summary::of_node(Verb::Create, "downloads", node)
                    .with_detail(format!("Kubernetes {version}"));
                self.draft.add(Action::StageSoftware((*node).clone(), cpu), summary, []);
            }
        }
        self.draft.next_stage();
    }
}
