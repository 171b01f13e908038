//! Security groups and their rules.

use kubewright_exposure::{Group, Peer, Rule};
use kubewright_spec::Protocol;

use super::Drawing;
use crate::part::Kind;
use crate::resources::firewall::{self, Rules};

impl Drawing<'_> {
    /// It has no rules until an interface holds it.
    fn group(&mut self, key: &str) -> usize {
        let listing = self.listing;
        *self.groups.entry(key.to_owned()).or_insert_with(|| {
            let foreign =
                || Some(format!("{} ({key})", listing.lookups.groups.get(key)?.group_name()?));
            let name = listing.short_name(Kind::Firewall, key).or_else(foreign);
            let name = name.unwrap_or_else(|| key.to_owned());
            self.map.groups.push(Group { name, ..Group::default() });
            self.map.groups.len() - 1
        })
    }

    /// The groups of an interface. They are sorted, so that like machines compare equal.
    pub(super) fn hold(&mut self, keys: impl Iterator<Item = String>) -> Vec<usize> {
        let mut held = Vec::new();
        for key in keys {
            let index = self.group(&key);
            if let Some(Rules { inbound, outbound }) = self.rules.remove(&key) {
                let [inbound, outbound] =
                    [(inbound, false), (outbound, true)].map(|(rules, is_outbound)| {
                        let rules = rules.keys();
                        rules.filter_map(|rule| self.rule(&key, is_outbound, rule)).collect()
                    });
                let group = &mut self.map.groups[index];
                (group.inbound, group.outbound) = (inbound, outbound);
            }
            held.push(index);
        }
        held.sort_unstable();
        held
    }

    /// Absent for what the analysis does not know, such as ICMP.
    fn rule(&mut self, key: &str, is_outbound: bool, rule: &firewall::Rule) -> Option<Rule> {
        let protocol = match rule.protocol.as_str() {
            "-1" => None,
            "tcp" | "6" => Some(Protocol::Tcp),
            "udp" | "17" => Some(Protocol::Udp),
            _ => return None,
        };
        let peer = match &rule.peer {
            firewall::Peer::Range(range) => Peer::Range(range.parse().ok()?),
            firewall::Peer::Group(other) => Peer::Group(self.group(other)),
            firewall::Peer::Ipv6Range(_) | firewall::Peer::PrefixList(_) => {
                let name = &self.map.groups[self.groups[key]].name;
                self.caveats.insert(format!(
                    "the rules of {name} for IPv6 ranges or prefix lists are left out"
                ));
                return None;
            }
        };
        let (first, last) = rule.ports.unwrap_or((-1, -1));
        let ports = (u16::try_from(first).unwrap_or(0), u16::try_from(last).unwrap_or(u16::MAX));
        let id = self.listing.rule_id(key, is_outbound, rule).cloned();
        Some(Rule { id, protocol, ports, peer })
    }
}
