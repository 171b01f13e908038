//! One connection, step by step.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_spec::Protocol;
use serde::Serialize;

use crate::passage::{Hop, Passage, Sender};
use crate::ports::overlap;
use crate::{EVERYWHERE, Interface, Map, is_placeholder};

#[derive(Debug, Clone, Copy)]
pub enum Origin {
    Range(Ipv4Net),
    /// By its place in the map.
    Machine(usize),
}

#[derive(Debug, Clone, Serialize)]
pub struct Trace {
    pub reachable: bool,
    /// The steps of a way that is open, or else where each way is blocked.
    pub steps: Vec<String>,
}

fn shown(address: Ipv4Addr) -> String {
    if is_placeholder(address) { String::new() } else { format!(" {address}") }
}

fn seen(range: Ipv4Net) -> String {
    match range {
        EVERYWHERE => "the internet".to_owned(),
        _ if is_placeholder(range.addr()) => "the sender's address".to_owned(),
        _ => range.to_string(),
    }
}

fn side(is_public: bool) -> &'static str {
    if is_public { "public" } else { "private" }
}

pub fn trace(map: &Map, from: Origin, machine: usize, protocol: Protocol, port: u16) -> Trace {
    let sender = match from {
        Origin::Range(range) => Sender::Outside(range),
        Origin::Machine(index) => Sender::Inside(&map.machines[index].interface),
    };
    let (name, to) = (&map.machines[machine].name, &map.machines[machine].interface);
    let mut passages = map.passages(sender, machine, protocol).into_iter();
    if let Some(Passage { balancer, last }) =
        passages.find(|own| overlap(own.last.ports, (port, port)).is_some())
    {
        let first = balancer.map(|(own, listener, hop)| {
            steps(map, &hop, &format!("the load balancer {}", own.name), listener.port)
        });
        let steps = [first.unwrap_or_default(), steps(map, &last, name, port)].concat();
        return Trace { reachable: true, steps };
    }
    let mut steps = blocks(map, sender, (name, to), protocol, port);
    for (balancer, listener) in map.listeners_of(machine) {
        if protocol == Protocol::Tcp && listener.target_port == port {
            let (front, own) =
                (&format!("the load balancer {}", balancer.name), &balancer.interface);
            steps.extend(if map.hop(sender, own, listener.port, true).is_none() {
                blocks(map, sender, (front, own), protocol, listener.port)
            } else {
                let behind = blocks(map, Sender::Inside(own), (name, to), protocol, port);
                behind.into_iter().take(1).map(|block| format!("behind {front}, {block}")).collect()
            });
        }
    }
    Trace { reachable: false, steps }
}

fn steps(map: &Map, hop: &Hop<'_>, name: &str, port: u16) -> Vec<String> {
    let out = hop.out_by.map(|(group, rule)| format!("out by {}", map.describe(group, rule)));
    let (side, address) = (side(hop.approach.is_public), shown(hop.approach.address));
    let to = format!("to {name} at its {side} address{address}, port {port}");
    out.into_iter()
        .chain([to, format!("in by {}", map.describe(hop.in_by.0, hop.in_by.1))])
        .collect()
}

/// The private address comes first.
fn blocks(
    map: &Map,
    sender: Sender<'_>,
    (name, to): (&str, &Interface),
    protocol: Protocol,
    port: u16,
) -> Vec<String> {
    let approaches = map.approaches(sender, to);
    if approaches.is_empty() {
        return vec![match to.public_address {
            None => format!("{name} has no public address"),
            Some(_) => format!(
                "the subnet {} of {name} has no route to the internet",
                map.subnets[to.subnet].name
            ),
        }];
    }
    let names = |own: &Interface| {
        let names: Vec<_> =
            own.groups.iter().map(|&index| map.groups[index].name.as_str()).collect();
        names.join(" or ")
    };
    let block = |approach| {
        let ways_out = map.ways_out(sender, to, approach, protocol);
        let leaves =
            ways_out.iter().flatten().any(|(_, rule)| overlap(rule.ports, (port, port)).is_some());
        let why = match sender {
            Sender::Inside(from) if !leaves => {
                format!("no rule of {} lets {protocol} {port} out", names(from))
            }
            _ => format!(
                "no rule of {} admits {protocol} {port} from {}",
                names(to),
                seen(approach.seen_as)
            ),
        };
        format!("at the {} address of {name}, {why}", side(approach.is_public))
    };
    approaches.into_iter().map(block).collect()
}
