//! Charts and manifests. What nodes need goes in with the nodes. The rest comes last, so that a
//! broken chart holds up no repair.

use kubewright_node::addons::{
    Chart, Drift, Finding, Installed, InstalledRelease, Object, ObjectId,
};
use kubewright_node::{ClusterReport, Fact, NodeName, Section};
use kubewright_presets::Kind;

use super::Planner;
use crate::{Action, AddonAction, Impact, Infrastructure, Mission, Refusal, StepId, Summary, Verb};

/// How many objects a step names, unless it deletes them.
const NAMED: usize = 10;
const BUILT_IN_NAMESPACES: [&str; 2] = ["default", "kube-system"];
/// Of those with a dot, the ones that a pod may need.
const BUILT_IN_GROUPS: [&str; 4] =
    ["apiextensions.k8s.io", "rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io"];

fn is_foundation(chart: &Chart) -> bool {
    [Kind::PodNetwork, Kind::CloudController].iter().any(|kind| kind.key() == chart.key)
}

/// Steps that run one after the other, through one control plane.
struct Chain<'a> {
    via: &'a NodeName,
    installed: Installed,
    after: Vec<StepId>,
}

impl<I: Infrastructure> Planner<'_, I> {
    /// Absent if the add-ons are unknown, or none of this command's business.
    fn chain<'c>(&self, via: &'c NodeName, survey: &ClusterReport) -> Option<Chain<'c>> {
        let installed = match &survey.installed {
            _ if self.intent.mission != Mission::Apply => return None,
            Fact::Unknown(_) => return None,
            known => known.present().cloned().unwrap_or_default(),
        };
        Some(Chain { via, installed, after: Vec::new() })
    }

    fn link(&mut self, chain: &mut Chain<'_>, action: AddonAction, summary: Summary) {
        let action = Action::Addon { via: chain.via.clone(), action };
        chain.after = vec![self.draft.add(action, summary, std::mem::take(&mut chain.after))];
    }

    fn charts(&self) -> Vec<Chart> {
        self.intent.charts(self.record.map(|record| &record.id), self.draft.plan.topology.as_ref())
    }

    /// Gives the step after which the pod network and the cloud's controller are installed.
    pub(super) fn lay_foundation(
        &mut self,
        via: &NodeName,
        survey: &ClusterReport,
        after: &[StepId],
    ) -> Option<StepId> {
        let mut chain = Chain { after: after.to_vec(), ..self.chain(via, survey)? };
        for chart in self.charts().into_iter().filter(is_foundation) {
            self.install(&mut chain, chart);
        }
        chain.after.pop().filter(|last| !after.contains(last))
    }

    pub(super) fn furnish(&mut self, via: &NodeName, survey: &ClusterReport) {
        self.draft.next_stage();
        if let Fact::Unknown(cause) = &survey.installed {
            self.draft
                .warn(format!("the add-ons are unknown, so this plan may be incomplete: {cause}"));
            if self.intent.mission == Mission::Apply {
                let action = Action::Addon { via: via.clone(), action: AddonAction::AwaitSurvey };
                self.draft.add(
                    action,
                    Summary::new(Verb::Wait, "addons", &self.intent.spec.name),
                    [],
                );
            }
        }
        let Some(mut chain) = self.chain(via, survey) else { return };
        let charts = self.charts();
        // Removals go first, so that an object can move between a chart and the manifests.
        self.prune(&mut chain, &charts, |id| !id.is_container());
        for release in chain.installed.releases.clone() {
            self.uninstall_if_unwanted(&mut chain, &release, &charts);
        }
        self.prune(&mut chain, &charts, ObjectId::is_container);
        // A chart's hooks may need a manifest, and a manifest a chart's kinds or namespace.
        let (early, late) = self
            .intent
            .addons
            .manifests
            .iter()
            .partition(|object| !self.may_need_a_chart(&object.id, &charts));
        self.apply_manifests(&mut chain, early);
        for (index, chart) in charts.iter().enumerate().filter(|(_, chart)| !is_foundation(chart)) {
            if let Some(first) = charts[..index].iter().find(|other| other.id == chart.id) {
                self.draft.refuse(Refusal::ReleaseTwice(chart.id.clone(), first.key.clone()));
            }
            self.install(&mut chain, chart.clone());
        }
        self.apply_manifests(&mut chain, late);
    }

    fn may_need_a_chart(&self, id: &ObjectId, charts: &[Chart]) -> bool {
        let mut defined = self.intent.addons.manifests.iter().map(|object| &object.id);
        let is_of_a_chart = id.namespace.as_ref().is_some_and(|namespace| {
            !BUILT_IN_NAMESPACES.contains(&namespace.as_str())
                && charts.iter().any(|chart| chart.id.namespace == *namespace)
                && !defined.any(|other| other.is_namespace() && other.name == *namespace)
        });
        let is_built_in = !id.group.contains('.') || BUILT_IN_GROUPS.contains(&id.group.as_str());
        !charts.is_empty() && (is_of_a_chart || !is_built_in)
    }

    /// Completes "it ...", for an object that has to be mended.
    fn fault(&mut self, finding: &Finding) -> Option<&'static str> {
        match finding.drift.as_ref()? {
            Drift::Missing => Some("is missing"),
            Drift::Edited => Some("was edited"),
            Drift::Unknown(cause) => {
                self.draft.warn(format!("{} cannot be checked for drift: {cause}", finding.id));
                None
            }
        }
    }

    fn install(&mut self, chain: &mut Chain<'_>, chart: Chart) {
        if chain.installed.foreign.contains(&chart.id) {
            return self.draft.refuse(Refusal::ForeignRelease(chart.id));
        }
        let release = chain.installed.releases.iter().find(|release| release.id == chart.id);
        let (verb, detail) = match release {
            None => (Verb::Create, String::new()),
            Some(InstalledRelease { digest: None, .. }) => {
                (Verb::Update, "its last revision is unfinished, or was made by hand".to_owned())
            }
            Some(release) if release.digest != Some(chart.digest()) => {
                (Verb::Update, "its chart, version or values have changed".to_owned())
            }
            Some(release) => {
                let describe =
                    |found: &Finding| Some(format!("{} {}", found.id, self.fault(found)?));
                let faults: Vec<_> = release.objects.iter().filter_map(describe).collect();
                if faults.is_empty() {
                    return;
                }
                (Verb::Update, abridged(&faults))
            }
        };
        let summary = Summary::new(verb, "chart", &chart.id).with_detail(detail);
        self.link(chain, AddonAction::Install(Box::new(chart)), summary);
    }

    fn uninstall_if_unwanted(
        &mut self,
        chain: &mut Chain<'_>,
        release: &InstalledRelease,
        charts: &[Chart],
    ) {
        if charts.iter().any(|chart| chart.id == release.id) {
            return;
        }
        // Every pod would lose its network. With `plugin: none`, the release is the user's.
        if release.key == Kind::PodNetwork.key() {
            if Kind::PodNetwork.is_on(&self.intent.spec) {
                self.draft.refuse(Refusal::Fixed(Section::Network));
            }
            return;
        }
        let keepers = release.objects.iter().filter(|found| found.holds_data);
        let keepers: Vec<_> = keepers.map(|found| format!("with {}", found.id)).collect();
        let summary = Summary::new(Verb::Delete, "chart", &release.id)
            .with_impact(impact_of_deleting(!keepers.is_empty()))
            .with_detail(keepers.join(", "));
        self.link(chain, AddonAction::Uninstall(release.id.clone()), summary);
    }

    fn prune(&mut self, chain: &mut Chain<'_>, charts: &[Chart], is_due: fn(&ObjectId) -> bool) {
        let wanted = &self.intent.addons.manifests;
        let is_inhabited = |id: &ObjectId| {
            let of_objects = wanted.iter().filter_map(|object| object.id.namespace.as_ref());
            let mut used = of_objects.chain(charts.iter().map(|chart| &chart.id.namespace));
            id.is_namespace() && used.any(|namespace| *namespace == id.name)
        };
        let (mut delete, mut forget, mut loses_data) = (Vec::new(), Vec::new(), false);
        for found in &chain.installed.objects {
            let id = &found.finding.id;
            if !is_due(id) || wanted.iter().any(|object| id.is_meant_by(&object.id)) {
                continue;
            }
            if found.is_borrowed || is_inhabited(id) {
                forget.push(id.clone());
            } else {
                loses_data |= found.finding.holds_data;
                delete.push(id.clone());
            }
        }
        let deleted = delete.iter().map(ToString::to_string);
        let words: Vec<_> =
            deleted.chain(forget.iter().map(|id| format!("leave {id} as it is"))).collect();
        if !words.is_empty() {
            let summary = Summary::new(Verb::Delete, "manifests", &self.intent.spec.name)
                .with_impact(impact_of_deleting(loses_data))
                .with_detail(words.join(", "));
            self.link(chain, AddonAction::Prune { delete, forget }, summary);
        }
    }

    fn apply_manifests(&mut self, chain: &mut Chain<'_>, wanted: Vec<&Object>) {
        let (mut objects, mut words): (Vec<Object>, Vec<_>) = Default::default();
        for object in wanted {
            let mut applied = chain.installed.objects.iter();
            let found = applied.find(|found| found.finding.id.is_meant_by(&object.id));
            let why = match found {
                None => Some("is new"),
                Some(found) if found.digest != Some(object.digest()) => Some("has changed"),
                Some(found) => self.fault(&found.finding),
            };
            if let Some(why) = why {
                words
                    .push(format!("{} {why}", found.map_or(&object.id, |found| &found.finding.id)));
                objects.push(object.clone());
            }
        }
        if !objects.is_empty() {
            let verb = if chain.installed.objects.is_empty() { Verb::Create } else { Verb::Update };
            let summary = Summary::new(verb, "manifests", &self.intent.spec.name)
                .with_detail(abridged(&words));
            self.link(chain, AddonAction::Apply(objects), summary);
        }
    }
}

fn impact_of_deleting(loses_data: bool) -> Impact {
    if loses_data { Impact::Destructive } else { Impact::Disruptive }
}

fn abridged(words: &[String]) -> String {
    match words.split_at_checked(NAMED) {
        Some((first, rest @ [_, ..])) => format!("{}, and {} more", first.join(", "), rest.len()),
        _ => words.join(", "),
    }
}
