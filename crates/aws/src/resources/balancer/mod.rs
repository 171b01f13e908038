//! Network load balancers, for the API and for ingress. Nodes need neither.

mod change;
mod found;
mod front;
mod zones;

use std::collections::BTreeMap;

use aws_sdk_elasticloadbalancingv2::types::{LoadBalancerStateEnum as State, ProtocolEnum};
use kubewright_cloud::crews::API;
use kubewright_cloud::fronts;
use kubewright_plan::{ApiEndpoint, Seat};
use kubewright_spec::Exposure;

pub(crate) use self::change::Change;
pub(crate) use self::change::{delete, delete_classic, delete_targets, retag};
pub(crate) use self::found::{Found, list, standing};
pub(crate) use self::front::{Front, listed_fronts, planned_fronts};
pub(crate) use self::zones::leave_dropped_zones;
use super::network;
use crate::Listing;
use crate::layout::{Crew, Tier};
use crate::part::{Kind, Part, Ref, Resource};
use crate::proposal::Proposal;
use crate::tags::Tags;

const PROTECTION: &str = "deletion_protection.enabled";
const CROSS_ZONE: &str = "load_balancing.cross_zone.enabled";
const READY_PATH: &str = "/readyz";
const CHECK_SECONDS: i32 = 5;
/// AWS's usual quota for a balancer that works across zones. A machine counts once for each port.
const MOST_TARGETS: usize = 500;

type Attributes = BTreeMap<String, String>;

/// A balancer cannot change its exposure, so that is part of its name.
struct Door {
    group: &'static str,
    exposure: Exposure,
    /// Each port that it listens on, with the machines' port.
    ports: Vec<(u16, u16)>,
    seats: Vec<Seat>,
}

impl Door {
    fn all(listing: &Listing) -> Vec<Self> {
        let door = |fronts::Front { name, exposure, ports, seats, .. }: fronts::Front| Self {
            group: name,
            exposure,
            ports,
            seats,
        };
        fronts::Front::all(&listing.ways).into_iter().map(door).collect()
    }

    fn part(&self) -> Part {
        Kind::Balancer.named(format!("{}-{}", self.group, self.exposure))
    }

    fn tier(&self) -> Tier {
        if self.exposure == Exposure::Public { Tier::Public } else { Tier::Private }
    }

    fn serves(&self, crew: &Crew) -> bool {
        crew.seat.as_ref().is_some_and(|seat| self.seats.contains(seat))
    }

    fn targets(&self, port: u16) -> Part {
        Kind::Targets.named(format!("{}-{port}", self.part().name))
    }

    /// Short enough for a name, with a port after it.
    fn suffix(&self) -> String {
        let name = if self.group == API { "api" } else { "web" };
        format!("{name}{}", if self.exposure == Exposure::Internal { "i" } else { "" })
    }
}

/// The target groups that a crew's machines are in.
pub(crate) fn targets_of(listing: &Listing, crew: &Crew) -> Vec<Ref> {
    let mut doors = Door::all(listing);
    doors.retain(|door| door.serves(crew));
    doors
        .iter()
        .flat_map(|door| door.ports.iter().map(|(_, port)| door.targets(*port).into()))
        .collect()
}

impl Listing {
    pub(crate) fn api_endpoint(&self) -> Option<ApiEndpoint> {
        // While the file and the cloud differ, the one that exists serves.
        let existing = || self.all(Kind::Balancer).find(|own| own.part.name.starts_with(API));
        let id = &self.find(&Door::all(self)[0].part()).or_else(existing)?.id;
        let host = self.facts.balancers.balancers.get(id)?.described.dns_name.clone()?;
        Some(ApiEndpoint::balanced(host.to_lowercase(), self.ways.api_port, Vec::new()))
    }

    /// Those that do not serve, each with whether it is still being made.
    pub(crate) fn idle_balancers(&self) -> impl Iterator<Item = (&Resource, bool)> {
        self.all(Kind::Balancer).filter_map(|own| {
            let state = self.facts.balancers.balancers.get(&own.id)?.described.state()?.code()?;
            matches!(state, State::Provisioning | State::Failed)
                .then_some((own, *state == State::Provisioning))
        })
    }
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    for door in Door::all(proposal.listing) {
        for (_, port) in &door.ports {
            propose_targets(proposal, &door, *port);
        }
        zones::check_reach(proposal, &door);
        check_room(proposal, &door);
        propose_balancer(proposal, &door);
        propose_listeners(proposal, &door);
    }
}

fn check_room(proposal: &mut Proposal<'_>, door: &Door) {
    let (listing, mut crews) = (proposal.listing, proposal.listing.crews());
    crews.retain(|crew| door.serves(crew));
    let machines: i32 =
        crews.iter().flat_map(|crew| listing.groups_of(crew)).map(|own| own.max).sum();
    let targets = usize::try_from(machines).unwrap_or_default() * door.ports.len();
    if targets > MOST_TARGETS {
        proposal.warnings.insert(format!(
            "the {} may get {targets} targets, and AWS allows {MOST_TARGETS} unless you ask for more",
            door.part()
        ));
    }
}

fn differing(mut wanted: Attributes, found: Option<&Attributes>) -> Option<(String, Attributes)> {
    wanted.retain(|key, value| found.and_then(|found| found.get(key)) != Some(value));
    let described: Vec<_> = wanted.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    (!wanted.is_empty()).then(|| (described.join(", "), wanted))
}

fn propose_targets(proposal: &mut Proposal<'_>, door: &Door, number: u16) {
    let (listing, wrap) = (proposal.listing, super::Change::Balancer);
    let part = door.targets(number);
    let (vpc, is_api) = (listing.vpc(), door.group == API);
    let name = listing.names.of_balancer(&format!("{}{number}", door.suffix()));
    let found = proposal.ensure(&part, Tags::new(), "", &[listing.vpc()], |tags| {
        wrap(Change::CreateTargets { part: part.clone(), name, vpc, port: number, is_api, tags })
    });
    let found = found.map(|found| &listing.facts.balancers.targets[&found.id]);
    if found.is_some_and(|found| {
        let (group, protocol) =
            (&found.described, if is_api { ProtocolEnum::Https } else { ProtocolEnum::Tcp });
        group.health_check_protocol != Some(protocol)
            || (is_api && group.health_check_path() != Some(READY_PATH))
            || group.health_check_interval_seconds != Some(CHECK_SECONDS)
    }) {
        proposal.mend(
            &part,
            "health check",
            &[],
            wrap(Change::Check { part: part.clone(), is_api }),
        );
    }
    // With the client's address kept, a machine cannot reach itself through an internal balancer.
    let keeps_address = !is_api && door.exposure == Exposure::Public;
    let wanted = Attributes::from([
        ("preserve_client_ip.enabled".to_owned(), keeps_address.to_string()),
        ("deregistration_delay.timeout_seconds".to_owned(), "30".to_owned()),
    ]);
    if let Some((detail, attributes)) = differing(wanted, found.map(|found| &found.attributes)) {
        proposal.mend(&part, detail, &[], wrap(Change::Tune(part.clone(), attributes)));
    }
}

fn propose_balancer(proposal: &mut Proposal<'_>, door: &Door) {
    let (listing, wrap, part) = (proposal.listing, super::Change::Balancer, door.part());
    let is_public = door.exposure == Exposure::Public;
    let subnets = listing.one_subnet_a_zone(door.tier());
    let group = Ref::from(Kind::Firewall.named(door.group));
    let needs = [&subnets[..], &[group.clone(), network::gateway().into()]].concat();
    let name = listing.names.of_balancer(&door.suffix());
    let found = proposal.ensure(&part, Tags::new(), "", &needs, |tags| {
        let (part, subnets, group) = (part.clone(), subnets.clone(), group.clone());
        wrap(Change::Create { part, name, is_public, subnets, group, tags })
    });
    let found = found.map(|found| &listing.facts.balancers.balancers[&found.id]);
    if let Some(balancer) = found.map(|found| &found.described) {
        zones::propose_subnets(proposal, door, balancer);
        if listing.ids.get(&group).is_none_or(|id| balancer.security_groups() != [id]) {
            proposal.mend(
                &part,
                "security group",
                &needs,
                wrap(Change::Guard(part.clone(), group)),
            );
        }
    }
    let wanted = [(CROSS_ZONE, true), (PROTECTION, listing.spec.protect)];
    let wanted = wanted.map(|(key, is_on)| (key.to_owned(), is_on.to_string())).into();
    if let Some((detail, attributes)) = differing(wanted, found.map(|found| &found.attributes)) {
        proposal.mend(&part, detail, &[], wrap(Change::Tune(part.clone(), attributes)));
    }
}

fn propose_listeners(proposal: &mut Proposal<'_>, door: &Door) {
    let (listing, wrap, part) = (proposal.listing, super::Change::Balancer, door.part());
    let found = listing.ids.of(&part).map(|id| &listing.facts.balancers.balancers[&id].listeners);
    let mut others: BTreeMap<_, _> =
        found.into_iter().flatten().map(|own| (own.port.unwrap_or_default(), own)).collect();
    for &(port, behind) in &door.ports {
        let (targets, listener) = (door.targets(behind), others.remove(&port.into()));
        let is_right = listener.zip(listing.ids.of(&targets)).is_some_and(|(own, arn)| {
            own.protocol == Some(ProtocolEnum::Tcp)
                && matches!(own.default_actions(), [only] if only.target_group_arn() == Some(&arn))
        });
        if !is_right {
            let (needs, existing) =
                ([targets.clone().into()], listener.and_then(|own| own.listener_arn.clone()));
            let listen = Change::Listen { balancer: part.clone(), port, targets, existing };
            proposal.mend(&part, format!("listen on {port}"), &needs, wrap(listen));
        }
    }
    for (port, listener) in others {
        let change = Change::Unlisten(listener.listener_arn.clone().unwrap_or_default());
        proposal.curtail(&part, format!("stop listening on {port}"), wrap(change));
    }
}
