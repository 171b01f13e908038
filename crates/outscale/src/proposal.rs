//! The changes that would give the cluster all its resources. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_cloud::Stages;
use kubewright_cloud::crews::{Berth, Crews, berths, crews};
use kubewright_cloud::tags::{Retagging, Tags};
use kubewright_plan::{Draft, Intent, Mission, Refusal, Summary, Verb};
use serde_json::Value;

use crate::Listing;
use crate::api::Request;
use crate::part::{Kind, Part, Resource};
use crate::quota::{self, Demand, Quota};
use crate::resources::image::{self, Job};
use crate::resources::{Change, balancer, firewall, network, tags, vm};

/// Each needs only what those before it have made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// What has failed, and has to be made again.
    Clear,
    Base,
    Subnets,
    Links,
    Nat,
    WayOut,
    /// The machines with chosen addresses, before any other can be given those.
    Chosen,
    Machines,
    Wiring,
    /// What takes access away, once that which replaces it is there.
    Trim,
    // The rest come only where machines may be contacted.
    Ovens,
    OvenWiring,
    /// The machines that have waited for their image.
    Baked,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Full,
    /// What is wanted, and the steps of baking. The other steps for each VM may be left out.
    Outline,
}

pub(crate) struct Proposal<'a> {
    pub(crate) listing: &'a Listing,
    pub(crate) intent: &'a Intent,
    pub(crate) crews: &'a Crews,
    /// The machines that are wanted, ovens first.
    pub(crate) berths: &'a [Berth<'a>],
    /// The images that have to be baked.
    pub(crate) jobs: &'a [Job],
    pub(crate) wanted: BTreeSet<Part>,
    cleared: BTreeSet<Part>,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) warnings: BTreeSet<String>,
    demand: Demand,
    /// How many new VMs each subnet gets, by the name of its part.
    pub(crate) newcomers: BTreeMap<String, i64>,
    pub(crate) steps: Stages<Stage, Change>,
}

pub(crate) fn with_proposal<T>(
    listing: &Listing,
    intent: &Intent,
    detail: Detail,
    take: impl FnOnce(Proposal<'_>) -> T,
) -> T {
    let crews = &crews(&listing.spec);
    let steady = berths(crews, &intent.roster);
    let jobs = &image::jobs(listing, intent, &steady);
    let berths = &jobs.iter().map(Job::berth).chain(steady).collect::<Vec<_>>();
    let (wanted, cleared, refusals, warnings, demand, newcomers, steps) = Default::default();
    let mut proposal = Proposal {
        listing,
        intent,
        crews,
        berths,
        jobs,
        wanted,
        cleared,
        refusals,
        warnings,
        demand,
        newcomers,
        steps,
    };
    if listing.makes_net() {
        network::propose(&mut proposal);
    }
    firewall::propose(&mut proposal);
    image::propose(&mut proposal);
    vm::want(&mut proposal);
    if detail == Detail::Full || !jobs.is_empty() {
        vm::propose(&mut proposal);
    }
    balancer::propose(&mut proposal);
    take(proposal)
}

impl<'a> Proposal<'a> {
    /// Notes the refusal, if it is one.
    pub(crate) fn vet<T>(&mut self, outcome: Result<T, Refusal>) -> Option<T> {
        outcome.map_err(|refusal| self.refusals.push(refusal)).ok()
    }

    pub(crate) fn needs(&mut self, quota: impl Into<Option<Quota>>, amount: i64) {
        if let Some(quota) = quota.into() {
            *self.demand.entry(quota).or_default() += amount;
        }
    }

    /// Notes that the part is wanted, and gives it if it is there to stay.
    pub(crate) fn want(&mut self, part: &Part) -> Option<&'a Resource> {
        self.wanted.insert(part.clone());
        let found = self.listing.find(part)?;
        if found.is_going() {
            self.clear(found, part.summary(Verb::Wait, "it is being deleted"));
        }
        (!self.cleared.contains(part)).then_some(found)
    }

    /// Creates the part if it is missing, and otherwise mends its tags and gives it.
    pub(crate) fn ensure(
        &mut self,
        stage: Stage,
        part: &Part,
        detail: impl Into<String>,
        body: Value,
    ) -> Option<&'a Resource> {
        let mut tags = tags::wanted(self.listing, part, Tags::new());
        let Some(found) = self.want(part) else {
            tags.extend(
                (part.kind == Kind::Net).then(|| (tags::FILTERS_SUBNETS.into(), "1".into())),
            );
            self.create(stage, part, detail, Change::Create { part: part.clone(), body, tags });
            return None;
        };
        self.retag(stage, found, &tags);
        Some(found)
    }

    pub(crate) fn retag(&mut self, stage: Stage, found: &Resource, tags: &Tags) {
        if let Some(retagging) = Retagging::between(&found.tags, tags) {
            self.mend(stage, &found.part, retagging.describe(), tags::requests(found, &retagging));
        }
    }

    pub(crate) fn create(
        &mut self,
        stage: Stage,
        part: &Part,
        detail: impl Into<String>,
        change: Change,
    ) {
        self.needs(quota::of(part.kind), 1);
        // In turn, so that a crash leaves at most one in doubt.
        let queue = if part.kind.is_nameless() { &Kind::Net.named("") } else { part };
        self.add(stage, queue, change, part.summary(Verb::Create, detail));
    }

    pub(crate) fn mend(
        &mut self,
        stage: Stage,
        part: &Part,
        detail: impl Into<String>,
        requests: Vec<Request>,
    ) {
        self.add(stage, part, Change::Calls(requests), part.summary(Verb::Update, detail));
    }

    /// Deletes it, so that it is made again.
    pub(crate) fn clear(&mut self, failed: &Resource, summary: Summary) {
        if self.cleared.insert(failed.part.clone()) {
            self.needs(quota::of(failed.part.kind), -1);
            self.add(Stage::Clear, &failed.part, Change::Delete(failed.clone()), summary);
        }
    }

    /// Within a stage, the steps for one part run in turn.
    pub(crate) fn add(&mut self, stage: Stage, part: &Part, change: Change, summary: Summary) {
        self.steps.add(stage, part, change, summary);
    }

    /// All that needs no contact with a machine. Gives what is wanted.
    pub(crate) fn write_to(mut self, draft: &mut Draft<Change>) -> BTreeSet<Part> {
        // The use is read once, and is out of date after the first change.
        let room = self.listing.is_first.then_some(&self.listing.lookups.room);
        let shortages = room.into_iter().flat_map(|room| room.shortages(&self.demand));
        let crowded = self
            .newcomers
            .iter()
            .filter_map(|(subnet, count)| network::crowding(self.listing, subnet, *count));
        for refusal in self.refusals.into_iter().chain(shortages).chain(crowded) {
            draft.refuse(refusal);
        }
        for warning in self.warnings {
            draft.warn(warning);
        }
        let last = if matches!(self.intent.mission, Mission::Replace { .. }) {
            Stage::Wiring
        } else {
            Stage::Trim
        };
        self.steps.write_to(draft, |stage| *stage <= last);
        self.wanted
    }
}
