//! The table of flows as rules of security groups, one group for each party.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ipnet::Ipv4Net;
use kubewright_plan::flows::{Flow, Party};

use crate::crews::{API, BASTION, INGRESS, NODES};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    Range(Ipv4Net),
    Group(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Opening {
    pub from: Peer,
    pub protocol: String,
    /// Both 0 for a protocol that has none.
    pub ports: (u16, u16),
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = self.ports;
        let ports = match first {
            0 => String::new(),
            _ if first == last => format!(" {first}"),
            _ => format!(" {first}-{last}"),
        };
        match &self.from {
            Peer::Range(range) => write!(f, "{}{ports} from {range}", self.protocol),
            Peer::Group(name) => write!(f, "{}{ports} from {name}", self.protocol),
        }
    }
}

/// By the name of their group, each with its purpose.
pub type Openings = BTreeMap<String, BTreeMap<Opening, &'static str>>;

pub fn is_balancer(party: &Party) -> bool {
    matches!(party, Party::ApiBalancer | Party::IngressBalancer)
}

/// The clients of a load balancer that is missing go straight to its machines.
pub fn bypassing(all: &BTreeSet<Flow>, is_missing: impl Fn(&Party) -> bool) -> BTreeSet<Flow> {
    let is_missing = |party: &Party| is_balancer(party) && is_missing(party);
    let direct = |flow: &Flow| -> Vec<Flow> {
        if !is_missing(&flow.from) {
            return vec![flow.clone()];
        }
        let clients =
            all.iter().filter(|other| other.to == flow.from && other.from != Party::Egress);
        clients.map(|client| Flow { from: client.from.clone(), ..flow.clone() }).collect()
    };
    all.iter().filter(|flow| !is_missing(&flow.to)).flat_map(direct).collect()
}

pub fn group_of(party: &Party) -> Option<String> {
    Some(match party {
        Party::Range(_) | Party::Egress | Party::Network => return None,
        Party::Nodes => NODES.to_owned(),
        Party::Seat(seat) => seat.tag(),
        Party::Bastion => BASTION.to_owned(),
        Party::ApiBalancer => API.to_owned(),
        Party::IngressBalancer => INGRESS.to_owned(),
    })
}

/// `peers_of` is asked about each source that is neither a machine nor a range. With no answer, a
/// load balancer is known by a group of its own.
pub fn of(flows: &BTreeSet<Flow>, peers_of: impl Fn(&Party) -> Option<Vec<Peer>>) -> Openings {
    let mut groups = Openings::new();
    for Flow { from, to, protocol, ports, purpose } in flows {
        let told = match from {
            Party::Range(range) => Some(vec![Peer::Range(range.trunc())]),
            Party::Nodes | Party::Seat(_) | Party::Bastion => None,
            _ => peers_of(from),
        };
        let own = group_of(from).filter(|_| told.is_none());
        if let Some(name) = &own {
            groups.entry(name.clone()).or_default();
        }
        let Some(to) = group_of(to) else { continue };
        let openings = groups.entry(to).or_default();
        for from in told.into_iter().flatten().chain(own.map(Peer::Group)) {
            let opening = Opening { from, protocol: protocol.to_string(), ports: *ports };
            openings.entry(opening).or_insert(purpose);
        }
    }
    groups
}
