//! Each source against each role.

use std::collections::BTreeSet;
use std::fmt;

use ipnet::Ipv4Net;
use kubewright_spec::Protocol;
use serde::{Serialize, Serializer};

use crate::passage::{Passage, Sender};
use crate::{EVERYWHERE, Map, Peer, Ports, Role, is_placeholder};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Range(Ipv4Net),
    Role(Role),
}

impl Source {
    pub const INTERNET: Self = Self::Range(EVERYWHERE);
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::INTERNET => f.pad("the internet"),
            Self::Range(range) => range.fmt(f),
            Self::Role(role) => role.fmt(f),
        }
    }
}

impl Serialize for Source {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::INTERNET => serializer.serialize_str("internet"),
            Self::Range(range) => range.serialize(serializer),
            Self::Role(role) => role.serialize(serializer),
        }
    }
}

/// What some machine of a source reaches on some machine of a role.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Reach {
    pub tcp: Ports,
    pub udp: Ports,
    pub balanced: BTreeSet<Balanced>,
}

/// A machine's TCP port that is reached through a load balancer.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Balanced {
    pub port: u16,
    pub balancer: String,
    pub listener: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Cell {
    pub from: Source,
    pub to: Role,
    #[serde(flatten)]
    pub reach: Reach,
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {} on {}", self.from, self.to, self.reach.words().join(" and "))
    }
}

impl Reach {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn without(&self, other: &Self) -> Self {
        let is_known =
            |own: &&Balanced| other.tcp.contains(own.port) || other.balanced.contains(own);
        let balanced = self.balanced.iter().filter(|own| !is_known(own)).cloned().collect();
        Self { tcp: self.tcp.without(&other.tcp), udp: self.udp.without(&other.udp), balanced }
    }

    /// Such as `tcp 22,80` and `tcp 6443 via api:443`.
    pub fn words(&self) -> Vec<String> {
        let direct = [("tcp", &self.tcp), ("udp", &self.udp)].into_iter();
        let direct = direct.filter(|(_, ports)| !ports.is_empty());
        let balanced = self.balanced.iter();
        let balanced =
            balanced.map(|own| format!("tcp {} via {}:{}", own.port, own.balancer, own.listener));
        direct.map(|(protocol, ports)| format!("{protocol} {ports}")).chain(balanced).collect()
    }
}

/// A map, and the few machines that stand for all.
pub(crate) struct Analysis<'a> {
    pub(crate) map: &'a Map,
    representatives: Vec<usize>,
}

impl<'a> Analysis<'a> {
    pub(crate) fn of(map: &'a Map) -> Self {
        Self { map, representatives: map.representatives() }
    }

    pub(crate) fn machines(&self, role: Role) -> impl Iterator<Item = usize> {
        self.representatives.iter().copied().filter(move |&own| self.map.machines[own].role == role)
    }

    /// The internet, each range that a rule names and that is not the cluster's own, and the roles.
    pub(crate) fn sources(&self) -> Vec<Source> {
        let map = self.map;
        let interfaces = map.machines.iter().map(|own| &own.interface);
        let interfaces = interfaces.chain(map.balancers.iter().map(|own| &own.interface));
        let own = interfaces.flat_map(|own| [Some(own.address), own.public_address]);
        let own = own.chain(map.subnets.iter().map(|subnet| subnet.nat));
        let own: BTreeSet<_> = own.flatten().map(Ipv4Net::from).collect();
        let rules = map.groups.iter().flat_map(|group| &group.inbound);
        let ranges = rules.filter_map(|rule| match rule.peer {
            Peer::Range(range) => Some(range.trunc()),
            Peer::Group(_) => None,
        });
        let ranges = ranges.filter(|range| !own.contains(range) && !is_placeholder(range.addr()));
        let ranges: BTreeSet<_> = ranges.chain([EVERYWHERE]).collect();
        ranges
            .into_iter()
            .map(Source::Range)
            .chain(map.roles().into_iter().map(Source::Role))
            .collect()
    }

    pub(crate) fn passages(&self, from: Source, to: Role, protocol: Protocol) -> Vec<Passage<'a>> {
        let map = self.map;
        let senders = match from {
            Source::Range(range) => vec![Sender::Outside(range)],
            Source::Role(role) => self
                .machines(role)
                .map(|own| Sender::Inside(&map.machines[own].interface))
                .collect(),
        };
        let to_each =
            |sender| self.machines(to).flat_map(move |own| map.passages(sender, own, protocol));
        senders.into_iter().flat_map(to_each).collect()
    }

    fn reach(&self, from: Source, to: Role) -> Reach {
        let mut reach = Reach::default();
        reach.udp.extend(self.passages(from, to, Protocol::Udp).iter().map(|own| own.last.ports));
        for Passage { balancer, last } in self.passages(from, to, Protocol::Tcp) {
            match balancer {
                Some((balancer, listener, _)) => reach.balanced.extend([Balanced {
                    port: listener.target_port,
                    balancer: balancer.name.clone(),
                    listener: listener.port,
                }]),
                None => reach.tcp.extend([last.ports]),
            }
        }
        reach
    }
}

/// By source, and within each by role.
pub fn table(map: &Map) -> Vec<Cell> {
    let (analysis, roles) = (&Analysis::of(map), &map.roles());
    let row =
        |from| roles.iter().map(move |&to| Cell { from, to, reach: analysis.reach(from, to) });
    analysis.sources().into_iter().flat_map(row).collect()
}

/// What `planned` lets through and `live` does not. Among machines, only between roles that both have.
pub fn widenings(live: &Map, planned: &Map) -> Vec<Cell> {
    let (before, roles) = (Analysis::of(live), live.roles());
    let mut found: Vec<Cell> = Vec::new();
    for Cell { from, to, reach } in table(planned) {
        let mut reach = reach.without(&before.reach(from, to));
        match from {
            Source::Role(role) if !roles.contains(&role) || !roles.contains(&to) => continue,
            Source::Role(_) => {}
            Source::Range(_) => {
                let told = found.iter().filter(|own| own.from == Source::INTERNET && own.to == to);
                reach = told.fold(reach, |left, own| left.without(&own.reach));
            }
        }
        found.extend((!reach.is_empty()).then_some(Cell { from, to, reach }));
    }
    found
}
