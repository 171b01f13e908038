//! The changes that would give the cluster all its resources. Nothing here does I/O.

use std::collections::BTreeSet;

use kubewright_cloud::Stages;
use kubewright_cloud::crews::{Berth, berths, crews};
use kubewright_cloud::fields::{differences, keys_of, merged};
use kubewright_plan::{Draft, Intent, Mission, Refusal, Summary, Verb};
use serde_json::{Value, json};

use crate::layout::Site;
use crate::part::{Kind, Part, Resource};
use crate::quota::{self, Demand};
use crate::resources::{Change, balancer, firewall, network, port, server, tags};
use crate::{Listing, controller};

/// Each needs only what those before it have made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// What has failed, and has to be made again.
    Clear,
    Base,
    Subnet,
    Ports,
    Machines,
    Wiring,
    /// What takes access away, once that which replaces it is there.
    Trim,
}

pub(crate) struct Proposal<'a> {
    pub(crate) listing: &'a Listing,
    pub(crate) intent: &'a Intent,
    pub(crate) site: Site<'a>,
    /// The machines that are wanted.
    pub(crate) berths: &'a [Berth<'a>],
    pub(crate) wanted: BTreeSet<Part>,
    /// Those that the first stage deletes.
    pub(crate) cleared: BTreeSet<Part>,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) warnings: BTreeSet<String>,
    demand: Demand,
    steps: Stages<Stage, Change>,
}

/// Absent if the nodes have no network, which the planner refuses.
pub(crate) fn with_proposal<T>(
    listing: &Listing,
    intent: &Intent,
    take: impl FnOnce(Proposal<'_>) -> T,
) -> Option<T> {
    let crews = crews(&listing.spec);
    let (berths, site) = (&berths(&crews, &intent.roster), listing.site().ok()?);
    let (wanted, cleared, refusals, warnings, demand, steps) = Default::default();
    let mut proposal = Proposal {
        listing,
        intent,
        site,
        berths,
        wanted,
        cleared,
        refusals,
        warnings,
        demand,
        steps,
    };
    if listing.settings().network.is_none() {
        network::propose(&mut proposal);
    }
    firewall::propose(&mut proposal);
    controller::propose(&mut proposal);
    port::propose(&mut proposal);
    server::propose(&mut proposal);
    balancer::propose(&mut proposal);
    Some(take(proposal))
}

impl<'a> Proposal<'a> {
    /// Notes the refusal, if it is one.
    pub(crate) fn vet<T>(&mut self, outcome: Result<T, Refusal>) -> Option<T> {
        outcome.map_err(|refusal| self.refusals.push(refusal)).ok()
    }

    pub(crate) fn needs(&mut self, unit: &'static str, amount: i64) {
        *self.demand.entry(unit).or_default() += amount;
    }

    /// Notes that the part is wanted, and gives it if it is there to stay.
    pub(crate) fn want(&mut self, part: &Part) -> Option<&'a Resource> {
        self.wanted.insert(part.clone());
        self.listing.find(part).filter(|_| !self.cleared.contains(part))
    }

    /// Creates the part if it is missing, and otherwise mends the `kept` fields and gives it.
    pub(crate) fn ensure(
        &mut self,
        stage: Stage,
        part: &Part,
        detail: impl Into<String>,
        (fixed, kept): (Value, Value),
    ) -> Option<&'a Resource> {
        let (names, terms) = (&self.listing.names, part.kind.terms());
        let mut kept = merged(kept, json!({"description": names.mark(&part.name)}));
        if part.kind != Kind::Address {
            kept["name"] = names.of(&part.name).into();
        }
        let Some(found) = self.want(part) else {
            let tags = tags::of_resource(self.listing, &Value::Null).map(|(list, _)| list);
            let change = Change::Create { kind: part.kind, fields: merged(fixed, kept), tags };
            self.create(stage, part, detail, change);
            return None;
        };
        if let Some(fields) = differences(&found.fields, &kept) {
            let request = terms.service.put(&found.path(), json!({terms.key: fields}));
            self.mend(stage, part, keys_of(&fields), Change::of(found, vec![request]));
        }
        if let Some((list, detail)) = tags::of_resource(self.listing, &found.fields) {
            let request = tags::request(part.kind, &found.id, &list);
            self.mend(stage, part, detail, Change::of(found, vec![request]));
        }
        Some(found)
    }

    pub(crate) fn create(
        &mut self,
        stage: Stage,
        part: &Part,
        detail: impl Into<String>,
        change: Change,
    ) {
        self.needs(quota::unit(part.kind), 1);
        self.add(stage, part, change, part.summary(Verb::Create, detail));
    }

    pub(crate) fn mend(
        &mut self,
        stage: Stage,
        part: &Part,
        detail: impl Into<String>,
        change: Change,
    ) {
        self.add(stage, part, change, part.summary(Verb::Update, detail));
    }

    /// Deletes it, so that it is made again.
    pub(crate) fn clear(&mut self, failed: &Resource, summary: Summary) {
        self.needs(quota::unit(failed.part.kind), -1);
        self.cleared.insert(failed.part.clone());
        self.add(Stage::Clear, &failed.part, Change::Delete(failed.clone()), summary);
    }

    /// Within a stage, the steps for one part run in turn.
    pub(crate) fn add(&mut self, stage: Stage, part: &Part, change: Change, summary: Summary) {
        self.steps.add(stage, part, change, summary);
    }

    /// Gives what is wanted.
    pub(crate) fn write_to(mut self, draft: &mut Draft<Change>) -> BTreeSet<Part> {
        for refusal in self.refusals.into_iter().chain(quota::shortages(self.listing, &self.demand))
        {
            draft.refuse(refusal);
        }
        for warning in self.warnings {
            draft.warn(warning);
        }
        let trims = !matches!(self.intent.mission, Mission::Replace { .. });
        self.steps.write_to(draft, |stage| trims || *stage != Stage::Trim);
        self.wanted
    }
}
