//! Security groups, with a rule for each flow.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use ipnet::Ipv4Net;
use kubewright_cloud::crews::{BASTION, NODES};
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::openings::{self, Opening, Openings, Peer, bypassing, is_balancer};
use kubewright_plan::flows::flows;
use kubewright_plan::{Impact, Seat, Verb};
use serde_json::{Value, json};

use super::Change;
use crate::Listing;
use crate::api::{Api, Fault, Service};
use crate::layout::WORKERS;
use crate::part::{Kind, title};
use crate::proposal::{Proposal, Stage};
use crate::quota::RULES;

/// What Neutron gives each new group: all egress, for IPv4 and IPv6.
const FIRST_RULES: i64 = 2;

/// The project's listing lacks the groups that another project shares with it.
pub(crate) async fn list_shared(api: &Api, listing: &Listing) -> Result<Vec<Value>, Fault> {
    let mut ids: BTreeSet<_> =
        listing.all(Kind::Port).flat_map(|own| own.fields.texts("security_groups")).collect();
    for group in listing.anybodys(Kind::Firewall) {
        ids.remove(group.text("id"));
    }
    let requests = ids.into_iter().map(|id| Service::Network.get("security-groups").with("id", id));
    let lists = try_join_all(requests.map(|own| api.list(own, "security_groups"))).await?;
    Ok(lists.concat())
}

impl Listing {
    pub(crate) fn security_groups(&self) -> impl Iterator<Item = &Value> {
        self.anybodys(Kind::Firewall).chain(&self.shared_groups)
    }

    /// Ours by its part, and any other with its id.
    pub(crate) fn group_name(&self, id: &str) -> String {
        let ours = self.all(Kind::Firewall).find(|own| own.id == id);
        ours.map(|own| own.part.name.clone())
            .or_else(|| self.security_groups().find(|own| own["id"] == id).map(title))
            .unwrap_or_else(|| id.to_owned())
    }
}

pub(crate) fn openings(listing: &Listing, nodes: Ipv4Net) -> Openings {
    // Octavia has its own list of clients, and connects from addresses of the subnet that it does not tell.
    let mut flows = bypassing(&flows(&listing.spec), |_| !listing.has_octavia());
    flows.retain(|flow| !is_balancer(&flow.to));
    let mut groups = openings::of(&flows, |_| Some(vec![Peer::Range(nodes)]));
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

/// Absent for a rule with IPv6 or an address group.
pub(crate) fn opening_of(listing: &Listing, rule: &Value) -> Option<Opening> {
    let from = match (rule.text("remote_group_id"), rule.text("remote_ip_prefix")) {
        _ if rule["ethertype"] != "IPv4" || rule["remote_address_group_id"].is_string() => {
            return None;
        }
        ("", "") => Peer::Range(Ipv4Net::default()),
        ("", range) => Peer::Range(range.parse().ok()?),
        (id, _) => Peer::Group(listing.group_name(id)),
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
