//! The picture: the internet, the ways in and out, and the machines by zone and subnet.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_exposure::{Balancer, Listener, Map, Role, is_placeholder};
use maud::{Markup, html};

use crate::Report;
use crate::parts::count;
use crate::tiles::{self, Tile, groups, legend, real};

pub(crate) fn render(report: &Report<'_>) -> Markup {
    let picture = match &report.planned_map {
        Some(map) => cloud(report, map),
        None => roster(report),
    };
    html! {
        section id="topology" {
            h2 { "Topology" }
            p.lead { "The cluster as its file asks for it." }
            (picture)
        }
    }
}

fn roster(report: &Report<'_>) -> Markup {
    let all = tiles::of_roster(report);
    let members: Vec<_> = all.iter().collect();
    html! { div.network { (groups(&members, all.len())) } (legend(&all)) }
}

fn cloud(report: &Report<'_>, map: &Map) -> Markup {
    let all = tiles::of_map(report, map);
    let mut zones: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
    for (index, subnet) in map.subnets.iter().enumerate() {
        zones.entry(subnet.zone.as_deref()).or_default().push(index);
    }
    for subnets in zones.values_mut() {
        subnets.sort_by_key(|&index| !map.subnets[index].has_gateway);
    }
    let spanning = zones.remove(&None).unwrap_or_default();
    html! {
        div.internet { "The internet" }
        (doors(map, report.live_map.as_ref()))
        div.network {
            @if !zones.is_empty() {
                div.zones {
                    @for (name, subnets) in &zones {
                        div.zone {
                            h3 { (name.unwrap_or_default()) }
                            @for index in subnets { (subnet(map, *index, &all)) }
                        }
                    }
                }
            }
            @for index in &spanning { (subnet(map, *index, &all)) }
        }
        (legend(&all))
    }
}

fn doors(map: &Map, live: Option<&Map>) -> Markup {
    let public = map.machines.iter().filter(|own| map.exposed(&own.interface).is_some());
    let public: Vec<Role> = public.map(|own| own.role).collect();
    let behind_nat = map.subnets.iter().filter(|subnet| subnet.nat.is_some()).count();
    let nats = live.into_iter().flat_map(|live| &live.subnets);
    let nats: BTreeSet<_> = nats.filter_map(|subnet| real(subnet.nat)).collect();
    html! {
        div.doors {
            @for own in &map.balancers { (balancer(map, own, live)) }
            @if !public.is_empty() {
                div.door.inward {
                    p.label { "Direct" }
                    b { "Public addresses" }
                    p { (machines(&public)) }
                }
            }
            @if behind_nat > 0 {
                div.door.outward {
                    p.label { "Outbound only" }
                    b { "NAT" }
                    p { "for " (count(behind_nat, "subnet")) }
                    @for address in &nats { small { (address.to_string()) } " " }
                }
            }
        }
    }
}

fn balancer(map: &Map, balancer: &Balancer, live: Option<&Map>) -> Markup {
    let is_public = map.exposed(&balancer.interface).is_some();
    let now = live.and_then(|live| live.balancers.iter().find(|own| own.name == balancer.name));
    let address = real(now.and_then(|own| own.interface.public_address)).filter(|_| is_public);
    let (class, label) = if is_public {
        ("door inward", "Public load balancer")
    } else {
        ("door", "Internal load balancer")
    };
    html! {
        div class=(class) {
            p.label { (label) }
            b { (balancer.name) }
            @if let Some(address) = address { " " small { (address.to_string()) } }
            @for own in &balancer.listeners { (listener(map, own)) }
        }
    }
}

fn listener(map: &Map, listener: &Listener) -> Markup {
    let targets: Vec<Role> = listener.targets.iter().map(|&own| map.machines[own].role).collect();
    html! {
        p { code { (listener.port) " → " (listener.target_port) } " on " (machines(&targets)) }
    }
}

/// Such as "3 control planes and 2 workers".
fn machines(roles: &[Role]) -> String {
    let nouns = [
        (Role::ControlPlane, "control plane"),
        (Role::Worker, "worker"),
        (Role::Bastion, "bastion"),
    ];
    let counted = nouns.into_iter().filter_map(|(role, noun)| {
        let number = roles.iter().filter(|own| **own == role).count();
        (number > 0).then(|| count(number, noun))
    });
    let counted: Vec<_> = counted.collect();
    if counted.is_empty() { "no machine".to_owned() } else { counted.join(" and ") }
}

/// One that spans the zones has them as its own columns.
fn subnet(map: &Map, index: usize, all: &[Tile<'_>]) -> Markup {
    let subnet = &map.subnets[index];
    let mut zones: BTreeMap<Option<&str>, Vec<&Tile<'_>>> = BTreeMap::new();
    for tile in all.iter().filter(|tile| tile.subnet == Some(index)) {
        zones.entry(tile.zone.filter(|_| subnet.zone.is_none())).or_default().push(tile);
    }
    let unplaced = zones.remove(&None).unwrap_or_default();
    let range = Some(subnet.range).filter(|range| !is_placeholder(range.addr()));
    let (class, label) = if subnet.has_gateway {
        ("subnet routed", "Public subnet")
    } else {
        ("subnet", "Private subnet")
    };
    html! {
        div class=(class) {
            p.title {
                b { (label) }
                @if let Some(range) = range { " " code { (range.to_string()) } }
            }
            small { (subnet.name) }
            @if !zones.is_empty() {
                div.zones {
                    @for (name, members) in &zones {
                        div.zone { h3 { (name.unwrap_or_default()) } (groups(members, all.len())) }
                    }
                }
            }
            (groups(&unplaced, all.len()))
        }
    }
}
