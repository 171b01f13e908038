//! Security groups, with a rule for each flow.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_cloud::baking::OVENS;
use kubewright_cloud::crews::{BASTION, NODES};
use kubewright_cloud::fields::{Fields as _, merged};
use kubewright_cloud::openings::{self, Opening, Openings, Peer, bypassing, is_balancer};
use kubewright_plan::flows::{Party, SSH_PORT, flows};
use kubewright_plan::{Impact, Seat, Verb};
use kubewright_spec::{NetworkPlugin, Source};
use serde_json::{Value, json};

use super::Change;
use super::tags::FILTERS_SUBNETS;
use crate::Listing;
use crate::api::{Request, request};
use crate::part::{Kind, Resource};
use crate::proposal::{Proposal, Stage};

/// The group of all load balancers in the public cloud, and its account.
const SHARED_BALANCERS: (&str, &str) = ("outscale-elb-sg", "outscale-elb");

fn openings(proposal: &Proposal<'_>) -> Openings {
    let listing = proposal.listing;
    let mut flows = bypassing(&flows(&listing.spec), |party| {
        *party == Party::ApiBalancer && !listing.balances_api()
    });
    flows.retain(|flow| listing.has_net() || !is_balancer(&flow.to));
    let mut groups = openings::of(&flows, |party| match party {
        Party::Network => Some(vec![Peer::Range(listing.net_range())]),
        Party::Egress => Some(ways_out(listing).map(|own| Peer::Range(own.into())).collect()),
        _ => (!listing.has_net()).then(|| vec![Peer::Group(SHARED_BALANCERS.0.to_owned())]),
    });
    // A VM in the public cloud cannot enter a group later.
    for seat in Seat::all_of(&listing.spec) {
        groups.entry(seat.tag()).or_default();
    }
    let mut open = |group: &str, from, protocol: &str, port| {
        let opening = Opening { from, protocol: protocol.to_owned(), ports: (port, port) };
        groups.entry(group.to_owned()).or_default().insert(opening, "");
    };
    if listing.spec.network.plugin == NetworkPlugin::CloudRoutes {
        for from in [Peer::Group(NODES.to_owned()), Peer::Range(listing.spec.network.pods)] {
            open(NODES, from, "icmp", 0);
        }
    }
    if !proposal.jobs.is_empty() && listing.ways.makes_bastion {
        open(OVENS, Peer::Group(BASTION.to_owned()), "tcp", SSH_PORT);
    } else if !proposal.jobs.is_empty() {
        for source in &listing.spec.access.ssh.from {
            if let Source::Range(range) = source {
                open(OVENS, Peer::Range(range.trunc()), "tcp", SSH_PORT);
            }
        }
    }
    groups
}

/// The public addresses under which the nodes' own traffic leaves.
fn ways_out(listing: &Listing) -> impl Iterator<Item = Ipv4Addr> {
    let ours = listing
        .all(Kind::Address)
        .filter(|own| own.part.name != BASTION && !own.part.name.starts_with(&format!("{OVENS}.")));
    let borrowed = listing.others(Kind::Nat).filter(|own| own.text("NetId") == listing.net_id());
    let all =
        ours.map(|own| &own.fields).chain(borrowed.flat_map(|own| own.fields.list("PublicIps")));
    all.filter_map(|own| own.text("PublicIp").parse().ok())
}

/// The names of the groups that a machine is in.
pub(crate) fn groups_of(name: &str, seat: Option<&Seat>) -> Vec<String> {
    match seat {
        Some(seat) => vec![NODES.to_owned(), seat.tag()],
        None => vec![if name == BASTION { BASTION } else { OVENS }.to_owned()],
    }
}

/// As a call takes a group that a listing has shown.
fn member(listing: &Listing, found: &Value) -> Value {
    if listing.has_net() || found["AccountId"] == listing.lookups.account {
        return json!({"SecurityGroupId": found["SecurityGroupId"]});
    }
    json!({"AccountId": found["AccountId"], "SecurityGroupName": found["SecurityGroupName"]})
}

/// A listing merges rules. This gives one for each source, as a call takes it.
pub(crate) fn single_rules(listing: &Listing, group: &Resource, key: &str) -> Vec<Value> {
    let mut singles = Vec::new();
    for rule in group.fields.list(key) {
        let port = |key: &str| rule[key].as_i64().unwrap_or(-1);
        let base = json!({"IpProtocol": rule["IpProtocol"], "FromPortRange": port("FromPortRange"), "ToPortRange": port("ToPortRange")});
        let ranges = rule.texts("IpRanges").map(|own| json!({"IpRanges": [own]}));
        let services = rule.texts("ServiceIds").map(|own| json!({"ServiceIds": [own]}));
        let members = rule.list("SecurityGroupsMembers").iter();
        let members = members.map(|own| json!({"SecurityGroupsMembers": [member(listing, own)]}));
        singles.extend(
            ranges.chain(services).chain(members).map(|source| merged(base.clone(), source)),
        );
    }
    singles
}

/// The id of the group that a single rule admits, if it does.
pub(crate) fn member_of(rule: &Value) -> &str {
    rule["SecurityGroupsMembers"][0].text("SecurityGroupId")
}

/// Absent for a rule that we could not have made.
fn opening_of(listing: &Listing, rule: &Value) -> Option<Opening> {
    let from = if let Some(range) = rule["IpRanges"][0].as_str() {
        Peer::Range(range.parse().or_else(|_| range.parse::<Ipv4Addr>().map(Ipv4Net::from)).ok()?)
    } else if rule["SecurityGroupsMembers"][0]["SecurityGroupName"] == SHARED_BALANCERS.0 {
        Peer::Group(SHARED_BALANCERS.0.to_owned())
    } else {
        Peer::Group(
            listing.all(Kind::Firewall).find(|own| own.id == member_of(rule))?.part.name.clone(),
        )
    };
    let port = |key| u16::try_from(rule.number(key).max(0)).ok();
    let ports = (port("FromPortRange")?, port("ToPortRange")?);
    Some(Opening { from, protocol: rule.text("IpProtocol").to_owned(), ports })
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
    for own in single_rules(listing, group, "InboundRules") {
        let opening = opening_of(listing, &own);
        let is_a_controllers = part.name == NODES
            && listing.of_controllers.iter().any(|other| other.id == member_of(&own));
        if opening.as_ref().and_then(|opening| missing.remove(opening)).is_none()
            && !is_a_controllers
        {
            let detail =
                format!("drop {}", opening.map_or_else(|| own.to_string(), |own| own.to_string()));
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
