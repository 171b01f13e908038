//! One rule with one peer. EC2 reports those with the same ports together.

use std::collections::BTreeMap;
use std::fmt;

use aws_sdk_ec2::types::{
    IpPermission, IpRange, Ipv6Range, PrefixListId, SecurityGroupRule, UserIdGroupPair,
};

/// How the descriptions begin that the cloud's controllers give their rules.
const CONTROLLERS: [&str; 2] = ["kubernetes.io/rule/", "elbv2.k8s.aws/"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    pub(crate) protocol: String,
    pub(crate) ports: Option<(i32, i32)>,
    pub(crate) peer: Peer,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Peer {
    Range(String),
    Ipv6Range(String),
    PrefixList(String),
    Group(String),
}

impl Rule {
    /// As `all_of` gives the same rule. Here EC2 writes -1 for the ports of a protocol with none.
    pub(crate) fn of(found: &SecurityGroupRule) -> Option<Self> {
        let protocol = found.ip_protocol.clone()?;
        let has_ports = ["tcp", "udp", "icmp", "icmpv6"].contains(&protocol.as_str());
        let peer = (found.cidr_ipv4.clone().map(Peer::Range))
            .or_else(|| found.cidr_ipv6.clone().map(Peer::Ipv6Range))
            .or_else(|| found.prefix_list_id.clone().map(Peer::PrefixList))
            .or_else(|| found.referenced_group_info()?.group_id.clone().map(Peer::Group))?;
        let ports = found.from_port.zip(found.to_port).filter(|_| has_ports);
        Some(Self { protocol, ports, peer })
    }

    /// Each with its description.
    pub(super) fn all_of(permissions: &[IpPermission]) -> BTreeMap<Self, String> {
        let mut rules = BTreeMap::new();
        for permission in permissions {
            let protocol = permission.ip_protocol().unwrap_or_default();
            let ports = permission.from_port.zip(permission.to_port).filter(|_| protocol != "-1");
            let mut add = |peer: fn(String) -> Peer, id: Option<&str>, note: Option<&str>| {
                let peer = peer(id.unwrap_or_default().to_owned());
                let rule = Self { protocol: protocol.to_owned(), ports, peer };
                rules.insert(rule, note.unwrap_or_default().to_owned());
            };
            for range in permission.ip_ranges() {
                add(Peer::Range, range.cidr_ip(), range.description());
            }
            for range in permission.ipv6_ranges() {
                add(Peer::Ipv6Range, range.cidr_ipv6(), range.description());
            }
            for list in permission.prefix_list_ids() {
                add(Peer::PrefixList, list.prefix_list_id(), list.description());
            }
            for pair in permission.user_id_group_pairs() {
                add(Peer::Group, pair.group_id(), pair.description());
            }
        }
        rules
    }

    /// For a classic load balancer they name its group, and write no description.
    pub(super) fn is_of_a_controller(&self, description: &str) -> bool {
        matches!(self.peer, Peer::Group(_))
            || CONTROLLERS.iter().any(|start| description.starts_with(start))
    }

    pub(super) fn permission(&self, description: Option<&str>) -> IpPermission {
        let (first, last) = self.ports.unzip();
        let permission = IpPermission::builder().ip_protocol(&self.protocol);
        let permission = permission.set_from_port(first).set_to_port(last);
        let note = description.filter(|text| !text.is_empty()).map(str::to_owned);
        match &self.peer {
            Peer::Range(range) => permission
                .ip_ranges(IpRange::builder().cidr_ip(range).set_description(note).build()),
            Peer::Ipv6Range(range) => {
                permission.ipv6_ranges(Ipv6Range::builder().cidr_ipv6(range).build())
            }
            Peer::PrefixList(id) => {
                permission.prefix_list_ids(PrefixListId::builder().prefix_list_id(id).build())
            }
            Peer::Group(id) => permission.user_id_group_pairs(
                UserIdGroupPair::builder().group_id(id).set_description(note).build(),
            ),
        }
        .build()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Peer::Range(peer)
        | Peer::Ipv6Range(peer)
        | Peer::PrefixList(peer)
        | Peer::Group(peer)) = &self.peer;
        match self.ports {
            None if self.protocol == "-1" => write!(f, "everything from {peer}"),
            None => write!(f, "protocol {} from {peer}", self.protocol),
            Some((first, last)) if first == last => {
                write!(f, "{} {first} from {peer}", self.protocol)
            }
            Some((first, last)) => write!(f, "{} {first}-{last} from {peer}", self.protocol),
        }
    }
}
