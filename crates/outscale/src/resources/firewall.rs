//! Security groups, with a rule for each flow.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_cloud::baking::{OVENS, is_oven};
use kubewright_cloud::crews::{BASTION, NODES};
use kubewright_cloud::fields::{Fields as _, merged};
use kubewright_cloud::openings::{self, Opening, Openings, Peer, bypassing, is_balancer};
use kubewright_plan::flows::{Party, SSH_PORT, flows};
use kubewright_plan::{Impact, Seat, Verb};
use kubewright_spec::{NetworkPlugin, Source};
use serde_json::{Value, json};

use super::Change;
use super::rules::{SHARED_BALANCERS, is_a_controllers, opening_of, rules_with_ids, single_rules};
use super::tags::FILTERS_SUBNETS;
use crate::Listing;
use crate::api::{Request, request};
use crate::part::{Kind, Resource};
use crate::proposal::{Proposal, Stage};

fn open(groups: &mut Openings, group: &str, from: Peer, protocol: &str, port: u16) {
    let opening = Opening { from, protocol: protocol.to_owned(), ports: (port, port) };
    groups.entry(group.to_owned()).or_default().insert(opening, "");
}

/// Without the ovens'. `ways_out` are the public addresses under which the nodes' traffic leaves.
pub(crate) fn steady_openings(listing: &Listing, ways_out: &[Ipv4Addr]) -> Openings {
    let mut flows = bypassing(&flows(&listing.spec), |party| {
        *party == Party::ApiBalancer && !listing.balances_api()
    });
    flows.retain(|flow| listing.has_net() || !is_balancer(&flow.to));
    let mut groups = openings::of(&flows, |party| match party {
        Party::Network => Some(vec![Peer::Range(listing.net_range())]),
        Party::Egress => Some(ways_out.iter().map(|&own| Peer::Range(own.into())).collect()),
        _ => (!listing.has_net()).then(|| vec![Peer::Group(SHARED_BALANCERS.0.to_owned())]),
    });
    // A VM in the public cloud cannot enter a group later.
    for seat in Seat::all_of(&listing.spec) {
        groups.entry(seat.tag()).or_default();
    }
    if listing.spec.network.plugin == NetworkPlugin::CloudRoutes {
        for from in [Peer::Group(NODES.to_owned()), Peer::Range(listing.spec.network.pods)] {
            open(&mut groups, NODES, from, "icmp", 0);
        }
    }
    groups
}

fn openings(proposal: &Proposal<'_>) -> Openings {
    let listing = proposal.listing;
    let mut groups = steady_openings(listing, &ways_out(listing));
    if !proposal.jobs.is_empty() && listing.ways.makes_bastion {
        open(&mut groups, OVENS, Peer::Group(BASTION.to_owned()), "tcp", SSH_PORT);
    } else if !proposal.jobs.is_empty() {
        for source in &listing.spec.access.ssh.from {
            if let Source::Range(range) = source {
                open(&mut groups, OVENS, Peer::Range(range.trunc()), "tcp", SSH_PORT);
            }
        }
    }
    groups
}

/// Those that exist.
fn ways_out(listing: &Listing) -> Vec<Ipv4Addr> {
    let ours = listing
        .all(Kind::Address)
        .filter(|own| own.part.name != BASTION && !is_oven(&own.part.name));
    let ours = ours.filter_map(|own| own.text("PublicIp").parse().ok());
    ours.chain(borrowed_ways_out(listing)).collect()
}

/// The addresses of others' NAT services in the Net.
pub(crate) fn borrowed_ways_out(listing: &Listing) -> impl Iterator<Item = Ipv4Addr> {
    let nats = listing.others(Kind::Nat).filter(|own| own.text("NetId") == listing.net_id());
    let addresses = nats.flat_map(|own| own.fields.list("PublicIps"));
    addresses.filter_map(|own| own.text("PublicIp").parse().ok())
}

/// The names of the groups that a machine is in.
pub(crate) fn groups_of(name: &str, seat: Option<&Seat>) -> Vec<String> {
    match seat {
        Some(seat) => vec![NODES.to_owned(), seat.tag()],
        None => vec![if name == BASTION { BASTION } else { OVENS }.to_owned()],
    }
}

fn rule(listing: &Listing, Opening { from, protocol, ports }: &Opening) -> Value {
    let source = match from {
        Peer::Range(range) => json!({"IpRanges": [range]}),
        Peer::Group(name) if name == SHARED_BALANCERS.0 => {
            json!({"SecurityGroupsMembers": [{"AccountId": SHARED_BALANCERS.1, "SecurityGroupName": name}]})
        }
        Peer::Group(name) => {
            json!({"SecurityGroupsMembers": [{"SecurityGroupId": listing.id_of(&Kind::Firewall.named(name))}]})
        }
    };
    let [first, last] = [ports.0, ports.1].map(|port| if port == 0 { -1 } else { i32::from(port) });
    merged(json!({"IpProtocol": protocol, "FromPortRange": first, "ToPortRange": last}), source)
}

pub(crate) fn rules_request(verb: &str, group: &str, flow: &str, rules: &[Value]) -> Request {
    request(
        format!("{verb}SecurityGroupRule"),
        json!({"SecurityGroupId": group, "Flow": flow, "Rules": rules}),
    )
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let (listing, names) = (proposal.listing, &proposal.listing.names);
    let borrowed = listing.others(Kind::Net).find(|own| own.id == listing.net_id());
    if let Some(net) = borrowed.filter(|own| !own.tags.contains_key(FILTERS_SUBNETS)) {
        let title = net.title();
        proposal.warnings.insert(format!("the {title} lacks the tag {FILTERS_SUBNETS}, so all ports, etcd's too, are open within each subnet"));
    }
    for (name, mut missing) in openings(proposal) {
        let part = Kind::Firewall.named(&name);
        let mut body =
            json!({"SecurityGroupName": names.of(&name), "Description": names.mark(&name)});
        if listing.has_net() {
            body["NetId"] = listing.net_id().into();
        }
        if let Some(found) = proposal.ensure(Stage::Subnets, &part, "", body) {
            trim(proposal, found, &mut missing);
            let_all_out(proposal, found);
        }
        let (told, rules): (Vec<_>, Vec<_>) =
            missing.keys().map(|own| (own.to_string(), rule(listing, own))).unzip();
        if !rules.is_empty() {
            let request = rules_request("Create", listing.id_of(&part), "Inbound", &rules);
            proposal.mend(Stage::Links, &part, format!("allow {}", told.join(", ")), vec![request]);
        }
    }
}

/// Leaves in `missing` what the group lacks.
fn trim(proposal: &mut Proposal<'_>, group: &Resource, missing: &mut BTreeMap<Opening, &str>) {
    let (listing, part) = (proposal.listing, &group.part);
    for (id, own) in rules_with_ids(listing, group, "InboundRules") {
        let opening = opening_of(listing, &own);
        if opening.as_ref().and_then(|opening| missing.remove(opening)).is_none()
            && !is_a_controllers(listing, group, &own)
        {
            let what = opening.map_or_else(|| own.to_string(), |own| own.to_string());
            let detail =
                format!("drop {what} ({})", if id.is_empty() { group.id.as_str() } else { id });
            let change = Change::Calls(vec![rules_request("Delete", &group.id, "Inbound", &[own])]);
            proposal.add(
                Stage::Trim,
                part,
                change,
                part.summary(Verb::Update, detail).with_impact(Impact::Disruptive),
            );
        }
    }
}

fn let_all_out(proposal: &mut Proposal<'_>, group: &Resource) {
    let (listing, all) =
        (proposal.listing, json!({"IpProtocol": "-1", "IpRanges": [Ipv4Net::default()]}));
    let does_it =
        |own: &Value| own["IpProtocol"] == all["IpProtocol"] && own["IpRanges"] == all["IpRanges"];
    if listing.has_net() && !single_rules(listing, group, "OutboundRules").iter().any(does_it) {
        let request = rules_request("Create", &group.id, "Outbound", &[all]);
        proposal.mend(Stage::Links, &group.part, "allow all egress", vec![request]);
    }
}
