//! A Net of our own, with its subnets and its ways in and out.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::Ipv4Net;
use kubewright_cloud::checks::overlap;
use kubewright_cloud::crews::NODES;
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::refusal;
use kubewright_plan::{Refusal, Seat};
use serde_json::json;

use super::routes;
use crate::Listing;
use crate::api::request;
use crate::layout::{Crew, subnet_name};
use crate::part::{Kind, Resource};
use crate::proposal::{Proposal, Stage};

const PUBLIC: &str = "public";
/// The Net is cut into sixteen subnets.
const SUBNET_BITS: u8 = 4;
/// Outscale keeps a subnet's first four addresses, and its last.
const RESERVED: i64 = 5;

pub(crate) struct Subnet {
    pub(crate) zone: String,
    pub(crate) is_public: bool,
    range: Option<Ipv4Net>,
}

/// The name of the public IP of a subregion's NAT service.
pub(crate) fn nat_address(zone: &str) -> String {
    format!("nat.{zone}")
}

pub(crate) fn subnets<'a>(
    listing: &Listing,
    crews: impl Iterator<Item = Crew<'a>>,
) -> BTreeMap<String, Subnet> {
    let mut subnets = BTreeMap::new();
    for crew in crews {
        let (is_public, range) = (listing.is_public(crew), listing.own_range(crew));
        for zone in listing.zones_of(crew) {
            // For NAT and load balancers.
            subnets.insert(
                subnet_name(true, &zone),
                Subnet { zone: zone.clone(), is_public: true, range: None },
            );
            let name = listing.subnet_part(crew, &zone);
            subnets.insert(name, Subnet { zone, is_public, range });
        }
    }
    // A load balancer cannot move, so its subnet outlasts its subregion's machines.
    let is_held = |subnet: &&Resource| {
        listing.all(Kind::Balancer).any(|own| own.fields.texts("Subnets").any(|id| id == subnet.id))
    };
    for own in listing.all(Kind::Subnet).filter(is_held) {
        let zone = own.text("SubregionName").to_owned();
        subnets.entry(own.part.name.clone()).or_insert(Subnet {
            zone,
            is_public: true,
            range: None,
        });
    }
    subnets
}

fn free_range(net: Ipv4Net, taken: &[Ipv4Net]) -> Result<Ipv4Net, Refusal> {
    let mut all = net.subnets(net.prefix_len() + SUBNET_BITS).into_iter().flatten();
    all.find(|range| taken.iter().all(|other| !overlap(*range, *other))).ok_or_else(|| {
        refusal(
            format!("{net} has no room for another subnet"),
            "use fewer zones, or a smaller `controlPlane.subnet`",
        )
    })
}

/// One for each subnet, in their order.
pub(crate) fn ranges(
    listing: &Listing,
    subnets: &BTreeMap<String, Subnet>,
) -> Vec<Result<Ipv4Net, Refusal>> {
    let in_net = listing.anybodys(Kind::Subnet).filter(|own| own.text("NetId") == listing.net_id());
    let mut taken: Vec<Ipv4Net> = in_net
        .filter_map(|own| own.text("IpRange").parse().ok())
        .chain(listing.spec.control_plane.subnet)
        .collect();
    let mut ranges = Vec::new();
    for (name, subnet) in subnets {
        let found = listing.find(&Kind::Subnet.named(name));
        let known = found.and_then(|own| own.text("IpRange").parse().ok()).or(subnet.range);
        let range = known.map_or_else(|| free_range(listing.net_range(), &taken), Ok);
        taken.extend(range.as_ref().ok().copied());
        ranges.push(range);
    }
    ranges
}

/// A refusal if the subnet of this name has no room for so many new VMs.
pub(crate) fn crowding(listing: &Listing, name: &str, newcomers: i64) -> Option<Refusal> {
    let free = if let Some(found) = listing.anybodys(Kind::Subnet).find(|own| own.part.name == name)
    {
        found.fields["AvailableIpsCount"].as_i64()?
    } else {
        let chosen = listing.spec.control_plane.subnet.filter(|_| name == Seat::ControlPlane.tag());
        let usual = listing.makes_net().then(|| listing.net_range().prefix_len() + SUBNET_BITS)?;
        (1 << 32_u8.saturating_sub(chosen.map_or(usual, |own| own.prefix_len()))) - RESERVED
    };
    (newcomers > free).then(|| {
        refusal(
            format!("the subnet {name} has {free} free addresses, and this plan needs {newcomers}"),
            "spread the machines over more `zones`; each subnet that kubewright makes is a sixteenth of `network.cidr`",
        )
    })
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let listing = proposal.listing;
    let steady =
        proposal.crews.iter().map(|(seat, settings)| Crew { seat: seat.as_ref(), settings });
    let ovens = proposal.jobs.iter().map(|job| Crew { seat: None, settings: &job.settings });
    let (net, range) = (listing.net_id(), listing.net_range());
    let subnets = subnets(listing, steady.chain(ovens));
    proposal.ensure(
        Stage::Base,
        &Kind::Net.named(NODES),
        range.to_string(),
        json!({"IpRange": range}),
    );
    let gateway = Kind::Gateway.named(NODES);
    if proposal
        .ensure(Stage::Base, &gateway, "", json!({}))
        .is_none_or(|own| own.text("NetId") != net || net.is_empty())
    {
        let link = request(
            "LinkInternetService",
            json!({"InternetServiceId": listing.id_of(&gateway), "NetId": net}),
        );
        proposal.mend(Stage::Subnets, &gateway, "link it to the Net", vec![link]);
    }
    table(proposal, Stage::Links, PUBLIC, ("GatewayId", listing.id_of(&gateway)));

    for ((name, Subnet { zone, is_public, .. }), own) in
        subnets.iter().zip(ranges(listing, &subnets))
    {
        let part = Kind::Subnet.named(name);
        let Some(own) = proposal.vet(own) else { continue };
        let body = json!({"NetId": net, "IpRange": own, "SubregionName": zone});
        proposal.ensure(Stage::Subnets, &part, format!("{own}, {zone}"), body);
        let table = if *is_public { PUBLIC.to_owned() } else { subnet_name(false, zone) };
        link(proposal, name, &table);
    }
    let private: BTreeSet<_> =
        subnets.values().filter(|own| !own.is_public).map(|own| &own.zone).collect();
    for zone in private {
        let (address, nat) = (Kind::Address.named(nat_address(zone)), Kind::Nat.named(zone));
        proposal.ensure(Stage::Base, &address, "", json!({}));
        let subnet = listing.id_of(&Kind::Subnet.named(subnet_name(true, zone)));
        proposal.ensure(
            Stage::Nat,
            &nat,
            "",
            json!({"PublicIpId": listing.id_of(&address), "SubnetId": subnet}),
        );
        table(
            proposal,
            Stage::WayOut,
            &subnet_name(false, zone),
            ("NatServiceId", listing.id_of(&nat)),
        );
    }
}

/// `stage` is that of its way out.
fn table(proposal: &mut Proposal<'_>, stage: Stage, name: &str, target: (&str, &str)) {
    let (part, everywhere) = (Kind::RouteTable.named(name), Ipv4Net::default());
    let found =
        proposal.ensure(Stage::Subnets, &part, "", json!({"NetId": proposal.listing.net_id()}));
    let route = found.and_then(|own| routes::route_to(own, everywhere));
    if let Some(request) = routes::aim(found, route, everywhere, target) {
        proposal.mend(stage, &part, format!("route {everywhere}"), vec![request]);
    }
}

impl Listing {
    /// The route table that a subnet is linked to, and the id of the link.
    pub(crate) fn link_of(&self, subnet: &str) -> Option<(&Resource, &str)> {
        self.anybodys(Kind::RouteTable).find_map(|table| {
            let link = table
                .fields
                .list("LinkRouteTables")
                .iter()
                .find(|own| own["SubnetId"] == subnet)?;
            Some((table, link.text("LinkRouteTableId")))
        })
    }
}

fn link(proposal: &mut Proposal<'_>, subnet: &str, table: &str) {
    let (listing, part, wanted) =
        (proposal.listing, Kind::Subnet.named(subnet), Kind::RouteTable.named(table));
    let found = listing.find(&part).and_then(|own| listing.link_of(&own.id));
    if found.is_none_or(|(own, _)| own.part != wanted) {
        let unlink =
            found.map(|(_, link)| request("UnlinkRouteTable", json!({"LinkRouteTableId": link})));
        let link = request(
            "LinkRouteTable",
            json!({"RouteTableId": listing.id_of(&wanted), "SubnetId": listing.id_of(&part)}),
        );
        proposal.mend(
            Stage::Links,
            &part,
            format!("link it to the {wanted}"),
            unlink.into_iter().chain([link]).collect(),
        );
    }
}
