//! Security groups, with a rule for each flow.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ipnet::Ipv4Net;
use kubewright_plan::flows::{Flow, Party, flows};
use kubewright_plan::{Impact, Seat, Verb};
use serde_json::{Value, json};

use super::Change;
use crate::Listing;
use crate::api::Service;
use crate::fields::Fields as _;
use crate::layout::{BASTION, NODES, WORKERS};
use crate::part::Kind;
use crate::proposal::{Proposal, Stage};
use crate::quota::RULES;

/// What Neutron gives each new group: all egress, for IPv4 and IPv6.
const FIRST_RULES: i64 = 2;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Peer {
    Range(Ipv4Net),
    Group(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Opening {
    from: Peer,
    protocol: String,
    ports: (u16, u16),
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = self.ports;
        let ports = if first == last { first.to_string() } else { format!("{first}-{last}") };
        match &self.from {
            Peer::Range(range) => write!(f, "{} {ports} from {range}", self.protocol),
            Peer::Group(name) => write!(f, "{} {ports} from {name}", self.protocol),
        }
    }
}

/// By the name of their group, each with its purpose.
type Openings = BTreeMap<String, BTreeMap<Opening, &'static str>>;

fn is_balancer(party: &Party) -> bool {
    matches!(party, Party::ApiBalancer | Party::IngressBalancer)
}

/// Those that end at a machine. Without Octavia, a load balancer's clients go straight there.
fn machine_flows(listing: &Listing) -> BTreeSet<Flow> {
    let all = flows(&listing.spec);
    let direct = |flow: &Flow| -> Vec<Flow> {
        if listing.has_octavia() || !is_balancer(&flow.from) {
            return vec![flow.clone()];
        }
        let clients =
            all.iter().filter(|other| other.to == flow.from && other.from != Party::Egress);
        clients.map(|client| Flow { from: client.from.clone(), ..flow.clone() }).collect()
    };
    all.iter().filter(|flow| !is_balancer(&flow.to)).flat_map(direct).collect()
}

fn group_of(party: &Party) -> Option<String> {
    match party {
        Party::Nodes => Some(NODES.to_owned()),
        Party::Seat(seat) => Some(seat.tag()),
        Party::Bastion => Some(BASTION.to_owned()),
        _ => None,
    }
}

fn openings(listing: &Listing, nodes: Ipv4Net) -> Openings {
    let mut groups = Openings::new();
    groups.extend(listing.ways.makes_bastion.then(|| (BASTION.to_owned(), BTreeMap::new())));
    for flow in machine_flows(listing) {
        let from = match (&flow.from, group_of(&flow.from)) {
            (Party::Range(range), _) => Peer::Range(range.trunc()),
            (_, Some(group)) => {
                groups.entry(group.clone()).or_default();
                Peer::Group(group)
            }
            // A load balancer connects from addresses of the subnet that it does not tell.
            (_, None) => Peer::Range(nodes),
        };
        let opening = Opening { from, protocol: flow.protocol.to_string(), ports: flow.ports };
        if let Some(to) = group_of(&flow.to) {
            groups.entry(to).or_default().entry(opening).or_insert(flow.purpose);
        }
    }
    share_among_pools(listing, &mut groups);
    groups
}

/// A project usually has room for ten groups, so a pool gets one only for what is its alone.
fn share_among_pools(listing: &Listing, groups: &mut Openings) {
    let pools: Vec<_> = Seat::all_of(&listing.spec).skip(1).map(|seat| seat.tag()).collect();
    let mut common = pools.first().and_then(|first| groups.get(first)).cloned().unwrap_or_default();
    common.retain(|opening, _| {
        pools.iter().all(|pool| groups.get(pool).is_some_and(|own| own.contains_key(opening)))
    });
    let peers: BTreeSet<_> =
        groups.values().flat_map(BTreeMap::keys).map(|own| own.from.clone()).collect();
    groups.retain(|name, own| {
        if !pools.contains(name) {
            return true;
        }
        own.retain(|opening, _| !common.contains_key(opening));
        !own.is_empty() || peers.contains(&Peer::Group(name.clone()))
    });
    groups.extend((!common.is_empty()).then(|| (WORKERS.to_owned(), common)));
}

/// The names of the groups that a machine is in, if they are wanted at all.
pub(crate) fn groups_of(seat: Option<&Seat>) -> Vec<String> {
    match seat {
        None => vec![BASTION.to_owned()],
        Some(Seat::ControlPlane) => vec![NODES.to_owned(), Seat::ControlPlane.tag()],
        Some(pool) => vec![NODES.to_owned(), WORKERS.to_owned(), pool.tag()],
    }
}

/// Absent for a rule that we could not have made.
fn opening_of(listing: &Listing, rule: &Value) -> Option<Opening> {
    let from = match (rule.text("remote_group_id"), rule.text("remote_ip_prefix")) {
        _ if rule["ethertype"] != "IPv4" || rule["remote_address_group_id"].is_string() => {
            return None;
        }
        ("", "") => Peer::Range(Ipv4Net::default()),
        ("", range) => Peer::Range(range.parse().ok()?),
        (id, _) => {
            Peer::Group(listing.all(Kind::Firewall).find(|own| own.id == id)?.part.name.clone())
        }
    };
    let protocol = match rule.text("protocol") {
        "6" => "tcp",
        "17" => "udp",
        name => name,
    };
    // Neutron stores the whole range as none.
    let port = |key, end| rule[key].as_u64().map_or(Some(end), |port| u16::try_from(port).ok());
    let ports = (port("port_range_min", 1)?, port("port_range_max", u16::MAX)?);
    Some(Opening { from, protocol: protocol.to_owned(), ports })
}

fn rule(listing: &Listing, group: &str, opening: &Opening, purpose: &str) -> Value {
    let mut rule = json!({
        "security_group_id": group,
        "direction": "ingress",
        "ethertype": "IPv4",
        "protocol": opening.protocol,
        "port_range_min": opening.ports.0,
        "port_range_max": opening.ports.1,
        "description": purpose,
    });
    match &opening.from {
        Peer::Range(range) => rule["remote_ip_prefix"] = json!(range),
        Peer::Group(name) => {
            rule["remote_group_id"] = listing.id_of(&Kind::Firewall.named(name)).into();
        }
    }
    rule
}

fn lets_all_out(rule: &Value) -> bool {
    rule["direction"] == "egress"
        && rule["ethertype"] == "IPv4"
        && rule["protocol"].is_null()
        && rule["remote_group_id"].is_null()
        && ["", "0.0.0.0/0"].contains(&rule.text("remote_ip_prefix"))
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let listing = proposal.listing;
    for (name, mut missing) in openings(listing, proposal.site.range) {
        let part = Kind::Firewall.named(name);
        let found = proposal.ensure(Stage::Base, &part, "", (json!({}), json!({})));
        let (id, rules) =
            (listing.id_of(&part), found.map(|own| own.fields.list("security_group_rules")));
        for own in rules.into_iter().flatten().filter(|own| own["direction"] == "ingress") {
            let opening = opening_of(listing, own);
            if opening.as_ref().and_then(|opening| missing.remove(opening)).is_none() {
                let rule = own.text("id");
                let detail = opening
                    .map_or(format!("drop the rule {rule}"), |own| format!("drop {own} ({rule})"));
                let request = Service::Network.delete(&format!("security-group-rules/{rule}"));
                let summary = part.summary(Verb::Update, detail).with_impact(Impact::Disruptive);
                proposal.add(Stage::Trim, &part, Change::Calls(vec![request]), summary);
            }
        }
        let (mut told, mut new): (Vec<_>, Vec<_>) = missing
            .iter()
            .map(|(opening, purpose)| (opening.to_string(), rule(listing, id, opening, purpose)))
            .unzip();
        match rules {
            None => proposal.needs(RULES, FIRST_RULES),
            Some(rules) if rules.iter().any(lets_all_out) => {}
            Some(_) => {
                told.push("all egress".to_owned());
                new.push(
                    json!({"security_group_id": id, "direction": "egress", "ethertype": "IPv4"}),
                );
            }
        }
        if !new.is_empty() {
            proposal.needs(RULES, i64::try_from(new.len()).unwrap_or(i64::MAX));
            let request =
                Service::Network.post("security-group-rules", json!({"security_group_rules": new}));
            let detail = format!("allow {}", told.join(", "));
            proposal.mend(Stage::Subnet, &part, detail, Change::Calls(vec![request]));
        }
    }
}
