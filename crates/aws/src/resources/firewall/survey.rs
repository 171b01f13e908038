//! All the rules of each group, as they are and as they will be.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::SecurityGroup;

use super::{Rule, is_left_alone, openings, way_out};
use crate::Listing;
use crate::part::{Kind, Ref};

/// Each with its description.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) inbound: BTreeMap<Rule, String>,
    pub(crate) outbound: BTreeMap<Rule, String>,
}

impl Rules {
    fn of(group: &SecurityGroup) -> Self {
        Self {
            inbound: Rule::all_of(group.ip_permissions()),
            outbound: Rule::all_of(group.ip_permissions_egress()),
        }
    }
}

impl Listing {
    /// By id, of our groups and of the others that machines and balancers have.
    pub(crate) fn listed_rules(&self) -> BTreeMap<String, Rules> {
        let all = self.facts.firewalls.0.iter().chain(&self.lookups.groups);
        all.map(|(id, group)| (id.clone(), Rules::of(group))).collect()
    }

    pub(crate) fn rule_id(&self, group: &str, is_outbound: bool, rule: &Rule) -> Option<&String> {
        self.lookups.rule_ids.get(&(group.to_owned(), is_outbound, rule.clone()))
    }

    fn own_rules(&self, name: &str) -> Rules {
        let id = self.ids.of(&Kind::Firewall.named(name));
        id.and_then(|id| self.facts.firewalls.0.get(&id)).map(Rules::of).unwrap_or_default()
    }

    /// Whether a group of ours has a rule that the file does not ask for.
    pub(crate) fn has_other_rules(&self) -> bool {
        openings(self).into_iter().any(|(name, wanted)| {
            let Rules { mut inbound, outbound } = self.own_rules(&name);
            for rule in wanted.keys().filter_map(|own| Some(own.rule(self.ids.get(&own.from)?))) {
                inbound.remove(&rule);
            }
            !inbound.is_empty() || outbound.keys().any(|rule| *rule != way_out())
        })
    }
}

/// Those of our groups after `apply`. `key` gives an id also for what has none yet.
pub(crate) fn planned_rules(
    listing: &Listing,
    key: impl Fn(&Ref) -> String,
) -> BTreeMap<String, Rules> {
    let mut planned = BTreeMap::new();
    for (name, wanted) in openings(listing) {
        let mut rules = listing.own_rules(&name);
        rules.inbound.retain(|rule, note| is_left_alone(&name, rule, note));
        rules.inbound.extend(wanted.keys().map(|own| (own.rule(key(&own.from)), String::new())));
        rules.outbound.insert(way_out(), String::new());
        planned.insert(key(&Kind::Firewall.named(name).into()), rules);
    }
    planned
}
