//! A load balancer serves only the machines in zones where it has a subnet.

use aws_sdk_elasticloadbalancingv2::types::LoadBalancer;
use kubewright_cloud::refusal;
use kubewright_plan::{Draft, Impact, Verb};

use super::{Change, Door};
use crate::Listing;
use crate::part::Ref;
use crate::proposal::{Proposal, summary};
use crate::resources;

impl Door {
    fn zones(&self, listing: &Listing) -> Vec<String> {
        listing.subnets(self.tier()).into_iter().filter_map(|(zone, _)| zone).collect()
    }

    fn in_dropped_zones(&self, listing: &Listing, found: &LoadBalancer) -> Vec<Ref> {
        let wanted = self.zones(listing);
        let dropped = (found.availability_zones().iter())
            .filter(|own| own.zone_name.as_ref().is_some_and(|zone| !wanted.contains(zone)));
        dropped.filter_map(|own| own.subnet_id.clone()).map(Ref::Given).collect()
    }

    fn place(&self, subnets: Vec<Ref>) -> resources::Change {
        resources::Change::Balancer(Change::Place(self.part(), subnets))
    }
}

pub(super) fn check_reach(proposal: &mut Proposal<'_>, door: &Door) {
    let (listing, tier) = (proposal.listing, door.tier().as_str());
    let (served, mut crews) = (door.zones(listing), listing.crews());
    crews.retain(|crew| door.serves(crew));
    for crew in crews.iter().filter(|_| !served.is_empty()) {
        let mut zones = listing.subnets_of(crew).into_iter().filter_map(|(zone, _)| zone);
        if let Some(zone) = zones.find(|zone| !served.contains(zone)) {
            let key = crew.key();
            proposal.refusals.push(refusal(
                format!("the {} cannot serve `{key}` in {zone}", door.part()),
                format!("name a subnet there in `provider.aws.{tier}Subnets`, or limit `zones`"),
            ));
        }
    }
}

pub(super) fn propose_subnets(proposal: &mut Proposal<'_>, door: &Door, found: &LoadBalancer) {
    let (listing, part, zones) = (proposal.listing, &door.part(), found.availability_zones());
    let wanted = [listing.one_subnet_a_zone(door.tier()), door.in_dropped_zones(listing, found)];
    let wanted = wanted.concat();
    let has = |subnet: &&Ref| zones.iter().any(|zone| zone.subnet_id == listing.ids.get(subnet));
    let kept: Vec<_> = wanted.iter().filter(has).cloned().collect();
    // Within a zone, the old subnet has to go before the new one comes.
    if kept.is_empty() && !zones.is_empty() {
        proposal.refusals.push(refusal(
            format!("the {part} cannot change all its subnets at once"),
            "change them one zone at a time; with a single zone, add another first",
        ));
    } else if kept.len() < zones.len() {
        proposal.curtail(part, "leave a subnet", door.place(kept.clone()));
    }
    if kept.len() < wanted.len() {
        proposal.mend(part, "subnets", &wanted.clone(), door.place(wanted));
    }
}

/// A stage for when the machines there have gone, since it cuts their connections.
pub(crate) fn leave_dropped_zones(listing: &Listing, draft: &mut Draft<resources::Change>) {
    for door in Door::all(listing) {
        let found = listing.ids.of(&door.part()).map(|id| &listing.facts.balancers.balancers[&id]);
        if found.is_some_and(|own| !door.in_dropped_zones(listing, &own.described).is_empty()) {
            let summary = summary(Verb::Update, &door.part(), "leave a zone");
            let change = door.place(listing.one_subnet_a_zone(door.tier()));
            draft.change(change, summary.with_impact(Impact::Disruptive), []);
        }
    }
    draft.next_stage();
}
