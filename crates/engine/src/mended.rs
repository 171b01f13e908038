//! The add-ons that this command has put right. A controller that changes one back is not fought.

use std::collections::BTreeSet;

use kubewright_node::addons::{Installed, ObjectId, ReleaseId};
use kubewright_plan::AddonAction;

#[derive(Default)]
pub(crate) struct Mended {
    releases: BTreeSet<ReleaseId>,
    objects: Vec<ObjectId>,
}

impl Mended {
    pub(crate) fn note(&mut self, action: &AddonAction) {
        match action {
            AddonAction::Install(chart) => self.releases.extend([chart.id.clone()]),
            AddonAction::Apply(objects) => {
                self.objects.extend(objects.iter().map(|o| o.id.clone()));
            }
            AddonAction::Uninstall(_) | AddonAction::Prune { .. } | AddonAction::AwaitSurvey => {}
        }
    }

    pub(crate) fn overlook_drift(&self, installed: &mut Installed) {
        let releases =
            installed.releases.iter_mut().filter(|found| self.releases.contains(&found.id));
        let objects = installed.objects.iter_mut().map(|found| &mut found.finding);
        let objects =
            objects.filter(|found| self.objects.iter().any(|id| found.id.is_meant_by(id)));
        for finding in releases.flat_map(|release| &mut release.objects).chain(objects) {
            finding.drift = None;
        }
    }
}
