//! Reads the security groups of a listing, and their rules.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_cloud::crews::NODES;
use kubewright_cloud::fields::{Fields as _, merged};
use kubewright_cloud::openings::{Opening, Peer};
use serde_json::{Value, json};

use crate::Listing;
use crate::part::{Kind, Resource};

/// The group of all load balancers in the public cloud, and its account.
pub(crate) const SHARED_BALANCERS: (&str, &str) = ("outscale-elb-sg", "outscale-elb");

impl Listing {
    pub(crate) fn security_groups(&self) -> impl Iterator<Item = &Resource> {
        let made = self.of_controllers.iter().filter(|own| own.part.kind == Kind::Firewall);
        self.anybodys(Kind::Firewall).chain(made)
    }

    /// Ours by its part, and any other with its id.
    pub(crate) fn group_name(&self, id: &str) -> String {
        match self.security_groups().find(|own| own.id == id) {
            Some(own) if self.id_of(&own.part) == id => own.part.name.clone(),
            Some(own) => format!("{} ({id})", own.text("SecurityGroupName")),
            None => id.to_owned(),
        }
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
    rules_with_ids(listing, group, key).into_iter().map(|(_, rule)| rule).collect()
}

/// Single rules, each after its id, which is empty where the listing has none.
pub(crate) fn rules_with_ids<'a>(
    listing: &Listing,
    group: &'a Resource,
    key: &str,
) -> Vec<(&'a str, Value)> {
    let mut singles = Vec::new();
    for rule in group.fields.list(key) {
        let port = |key: &str| rule[key].as_i64().unwrap_or(-1);
        let base = json!({"IpProtocol": rule["IpProtocol"], "FromPortRange": port("FromPortRange"), "ToPortRange": port("ToPortRange")});
        let ranges = rule.texts("IpRanges").map(|own| json!({"IpRanges": [own]}));
        let services = rule.texts("ServiceIds").map(|own| json!({"ServiceIds": [own]}));
        let members = rule.list("SecurityGroupsMembers").iter();
        let members = members.map(|own| json!({"SecurityGroupsMembers": [member(listing, own)]}));
        let (id, sources) =
            (rule.text("SecurityGroupRuleId"), ranges.chain(services).chain(members));
        singles.extend(sources.map(|source| (id, merged(base.clone(), source))));
    }
    singles
}

/// The id of the group that a single rule admits, if it does.
pub(crate) fn member_of(rule: &Value) -> &str {
    rule["SecurityGroupsMembers"][0].text("SecurityGroupId")
}

/// Whether a controller has made this single rule, which then stays.
pub(crate) fn is_a_controllers(listing: &Listing, group: &Resource, rule: &Value) -> bool {
    group.part.name == NODES && listing.of_controllers.iter().any(|own| own.id == member_of(rule))
}

/// Absent for a rule with IPv6 or one of Outscale's services.
pub(crate) fn opening_of(listing: &Listing, rule: &Value) -> Option<Opening> {
    let from = if let Some(range) = rule["IpRanges"][0].as_str() {
        Peer::Range(range.parse().or_else(|_| range.parse::<Ipv4Addr>().map(Ipv4Net::from)).ok()?)
    } else {
        let peer = rule.list("SecurityGroupsMembers").first()?;
        Peer::Group(match peer.text("SecurityGroupName") {
            "" => listing.group_name(member_of(rule)),
            name if name == SHARED_BALANCERS.0 => name.to_owned(),
            name => format!("{name} (of {})", peer.text("AccountId")),
        })
    };
    let port = |key| u16::try_from(rule.number(key).max(0)).ok();
    let ports = (port("FromPortRange")?, port("ToPortRange")?);
    Some(Opening { from, protocol: rule.text("IpProtocol").to_owned(), ports })
}
