//! What is open and should not be, and what is closed and must not be.

use std::collections::BTreeSet;

use kubewright_spec::Protocol;
use serde::Serialize;

use crate::passage::{Sender, is_private};
use crate::ports::overlap;
use crate::table::Analysis;
use crate::{Map, Ports, Role, Source};

/// A public range with a prefix this short counts as the internet, so that halves of it do too.
const VAST: u8 = 8;

#[derive(Clone, Copy, PartialEq)]
enum Audience {
    ControlPlanes,
    PrivateNetworks,
    ChosenRanges,
}

struct Service {
    /// How a finding starts.
    subject: &'static str,
    roles: &'static [Role],
    ports: (u16, u16),
    audience: Audience,
}

const NODES: &[Role] = &[Role::Worker, Role::ControlPlane];
const SERVICES: [Service; 5] = [
    Service {
        subject: "etcd is",
        roles: &[Role::ControlPlane],
        ports: (2379, 2380),
        audience: Audience::ControlPlanes,
    },
    Service {
        subject: "a kubelet is",
        roles: NODES,
        ports: (10250, 10250),
        audience: Audience::PrivateNetworks,
    },
    Service {
        subject: "SSH is",
        roles: &Role::ALL,
        ports: (22, 22),
        audience: Audience::ChosenRanges,
    },
    Service {
        subject: "the API is",
        roles: &[Role::ControlPlane],
        ports: (6443, 6443),
        audience: Audience::ChosenRanges,
    },
    Service {
        subject: "node ports are",
        roles: NODES,
        ports: (30000, 32767),
        audience: Audience::ChosenRanges,
    },
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// Such as "etcd is open to the internet".
    pub what: String,
    /// Those that first let the traffic in.
    pub rules: BTreeSet<String>,
    /// No plan may bring this about.
    pub is_grave: bool,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rules: Vec<_> = self.rules.iter().map(String::as_str).collect();
        write!(f, "{}, by {}", self.what, rules.join(" and "))
    }
}

pub fn findings(map: &Map) -> Vec<Finding> {
    let analysis = Analysis::of(map);
    let (sources, mut found) = (analysis.sources(), Vec::new());
    for service in &SERVICES {
        // A rule is told of once, with the widest source that it admits.
        let mut told = BTreeSet::new();
        for &from in &sources {
            let public = match from {
                Source::Range(range) if !is_private(range) => Some(range),
                _ => None,
            };
            let is_vast = public.is_some_and(|range| range.prefix_len() <= VAST);
            let is_unwelcome = match service.audience {
                Audience::ControlPlanes => from != Source::Role(Role::ControlPlane),
                Audience::PrivateNetworks => public.is_some(),
                Audience::ChosenRanges => is_vast,
            };
            if !is_unwelcome {
                continue;
            }
            let passages =
                service.roles.iter().flat_map(|&to| analysis.passages(from, to, Protocol::Tcp));
            let passages = passages.filter(|own| overlap(own.last.ports, service.ports).is_some());
            let permits =
                passages.map(|own| own.balancer.map_or(own.last, |(.., first)| first).in_by);
            let rules = permits.map(|(group, rule)| map.describe(group, rule));
            let rules: BTreeSet<_> = rules.filter(|rule| told.insert(rule.clone())).collect();
            let is_grave = is_vast && service.audience != Audience::ChosenRanges;
            let what = format!("{} open to {from}", service.subject);
            found.extend((!rules.is_empty()).then_some(Finding { what, rules, is_grave }));
        }
    }
    found
}

/// Each machine of one role has to reach each of another at its private address.
#[derive(Debug, Clone, Copy)]
pub struct Need {
    pub from: Role,
    pub to: Role,
    pub protocol: Protocol,
    pub ports: (u16, u16),
    pub purpose: &'static str,
}

/// Describes each need that is blocked, for one pair of machines.
pub fn unmet(map: &Map, needs: &[Need]) -> Vec<String> {
    let analysis = &Analysis::of(map);
    let blocked = |need: &Need| {
        let senders = analysis.machines(need.from);
        let mut pairs =
            senders.flat_map(|from| analysis.machines(need.to).map(move |to| (from, to)));
        pairs.find_map(|(from, to)| {
            let (from, to) = (&map.machines[from], &map.machines[to]);
            let hops = map.hops(Sender::Inside(&from.interface), &to.interface, need.protocol);
            let mut open = Ports::default();
            open.extend(hops.iter().filter(|hop| !hop.approach.is_public).map(|hop| hop.ports));
            let (closed, Need { protocol, purpose, .. }) =
                (Ports::from(need.ports).without(&open), need);
            let (from, to) = (&from.name, &to.name);
            (!closed.is_empty())
                .then(|| format!("{from} cannot reach {to} on {protocol} {closed} ({purpose})"))
        })
    };
    needs.iter().filter_map(blocked).collect()
}
