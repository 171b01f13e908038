//! The changes that would give the cluster all its resources. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_cloud::refusal;
use kubewright_plan::{Draft, Impact, Intent, Refusal, StepId, Summary, Verb};

use crate::Listing;
use crate::part::{Part, Ref, Resource};
use crate::resources::{
    Change, balancer, bucket, firewall, group, instance, nat, network, role, routes, template,
};
use crate::tags::{self, MAX_TAGS, Retagging, Tags};

pub(crate) struct Proposal<'a> {
    pub(crate) listing: &'a Listing,
    pub(crate) intent: &'a Intent,
    /// Each with the earlier ones that it waits for.
    steps: Vec<(Change, Summary, Vec<usize>)>,
    /// The last step after which each part can be used.
    ready: BTreeMap<Part, usize>,
    pub(crate) wanted: BTreeSet<Part>,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) warnings: BTreeSet<String>,
}

impl<'a> Proposal<'a> {
    pub(crate) fn of(listing: &'a Listing, intent: &'a Intent) -> Self {
        let (steps, ready, wanted, refusals, warnings) = Default::default();
        let mut proposal = Self { listing, intent, steps, ready, wanted, refusals, warnings };
        if listing.settings().vpc.is_none() {
            network::propose(&mut proposal);
            nat::propose(&mut proposal);
            routes::propose(&mut proposal);
        }
        bucket::propose(&mut proposal);
        firewall::propose(&mut proposal);
        balancer::propose(&mut proposal);
        for crew in &listing.crews() {
            role::propose(&mut proposal, crew);
            template::propose(&mut proposal, crew);
            group::propose(&mut proposal, crew);
            instance::propose(&mut proposal, crew);
        }
        proposal
    }

    pub(crate) fn tags(&mut self, part: &Part, own: Tags) -> Tags {
        let others = self.listing.spec.tags.clone().into_iter().chain(own).collect();
        let tags = tags::wanted(&self.listing.names, part, others);
        // A machine gets a few more.
        if tags.len() + 3 > MAX_TAGS {
            let message = format!("the {part} would have more than AWS's {MAX_TAGS} tags");
            self.refusals.push(refusal(message, "use fewer `tags`, labels or taints"));
        }
        tags
    }

    /// Creates the part if it is missing, and otherwise mends its tags and gives it.
    pub(crate) fn ensure(
        &mut self,
        part: &Part,
        own_tags: Tags,
        detail: impl Into<String>,
        needs: &[Ref],
        create: impl FnOnce(Tags) -> Change,
    ) -> Option<&'a Resource> {
        self.wanted.insert(part.clone());
        let tags = self.tags(part, own_tags);
        let Some(found) = self.listing.find(part) else {
            self.create(part, detail, needs, create(tags));
            return None;
        };
        if let Some(retagging) = Retagging::between(&found.tags, &tags) {
            let detail = retagging.describe();
            self.mend(part, detail, &[], Change::Retag(vec![found.clone()], retagging));
        }
        Some(found)
    }

    pub(crate) fn create(
        &mut self,
        part: &Part,
        detail: impl Into<String>,
        needs: &[Ref],
        change: Change,
    ) {
        self.add(summary(Verb::Create, part, detail), part, needs, change);
    }

    /// It comes after the part's earlier steps, and before all that needs the part from here on.
    pub(crate) fn mend(
        &mut self,
        part: &Part,
        detail: impl Into<String>,
        needs: &[Ref],
        change: Change,
    ) {
        self.add(summary(Verb::Update, part, detail), part, needs, change);
    }

    /// A step that takes something away from a part that is in use.
    pub(crate) fn curtail(&mut self, part: &Part, detail: impl Into<String>, change: Change) {
        let summary = summary(Verb::Update, part, detail).with_impact(Impact::Disruptive);
        self.add(summary, part, &[], change);
    }

    pub(crate) fn add(&mut self, summary: Summary, part: &Part, needs: &[Ref], change: Change) {
        let parts = needs.iter().filter_map(Ref::part).chain([part]);
        let after = parts.filter_map(|part| self.ready.get(part).copied()).collect();
        self.ready.insert(part.clone(), self.steps.len());
        self.steps.push((change, summary, after));
    }

    /// Gives what is wanted.
    pub(crate) fn write_to(self, draft: &mut Draft<Change>) -> BTreeSet<Part> {
        for refusal in self.refusals {
            draft.refuse(refusal);
        }
        for warning in self.warnings {
            draft.warn(warning);
        }
        let mut ids: Vec<StepId> = Vec::new();
        for (change, summary, after) in self.steps {
            let id = draft.change(change, summary, after.into_iter().map(|earlier| ids[earlier]));
            ids.push(id);
        }
        self.wanted
    }
}

pub(crate) fn summary(verb: Verb, part: &Part, detail: impl Into<String>) -> Summary {
    Summary::new(verb, part.kind.as_str(), &part.name).with_detail(detail)
}
