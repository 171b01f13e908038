//! Machines as the picture shows them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_exposure::{Map, Role, is_placeholder};
use maud::{Markup, html};

use crate::Report;
use crate::parts::{SHORT, folded};

/// In a larger cluster, only the smallest groups show their names at once.
const SMALL_CLUSTER: usize = 36;
const SMALL_GROUP: usize = 3;

pub(crate) struct Tile<'a> {
    name: &'a str,
    role: Role,
    pool: Option<&'a str>,
    pub(crate) zone: Option<&'a str>,
    pub(crate) subnet: Option<usize>,
    address: Option<String>,
    public_address: Option<Ipv4Addr>,
    is_public: bool,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Usual,
    /// The cluster exists, and this machine does not yet.
    Planned,
    NotReady,
}

pub(crate) fn real(address: Option<Ipv4Addr>) -> Option<Ipv4Addr> {
    address.filter(|own| !is_placeholder(*own))
}

fn states(report: &Report<'_>) -> impl Fn(&str, bool) -> State {
    let condition = report.condition();
    let nodes = condition.into_iter().flat_map(|own| &own.health.nodes);
    let unready: BTreeSet<&str> =
        nodes.filter(|node| !node.ready).map(|node| node.name.as_str()).collect();
    let is_live = condition.is_some();
    move |name: &str, exists: bool| {
        if is_live && !exists {
            State::Planned
        } else if unready.contains(name) {
            State::NotReady
        } else {
            State::Usual
        }
    }
}

/// Addresses come from the live map alone, since the planned one makes them up.
pub(crate) fn of_map<'a>(report: &Report<'_>, map: &'a Map) -> Vec<Tile<'a>> {
    let live = report.live_map.iter().flat_map(|live| &live.machines);
    let live: BTreeMap<_, _> = live.map(|own| (own.name.as_str(), &own.interface)).collect();
    let state = states(report);
    let tiles = map.machines.iter().map(|machine| {
        let now = live.get(machine.name.as_str());
        let is_public = map.exposed(&machine.interface).is_some();
        Tile {
            name: &machine.name,
            role: machine.role,
            pool: machine.pool.as_deref(),
            zone: machine.zone.as_deref(),
            subnet: Some(machine.interface.subnet),
            address: real(now.map(|own| own.address)).map(|own| own.to_string()),
            public_address: real(now.and_then(|own| own.public_address)).filter(|_| is_public),
            is_public,
            state: state(&machine.name, now.is_some()),
        }
    });
    tiles.collect()
}

pub(crate) fn of_roster<'a>(report: &'a Report<'_>) -> Vec<Tile<'a>> {
    let state = states(report);
    let tiles = report.roster.iter().map(|(node, seat)| {
        let observed = report.machines.get(node).map(|machine| machine.address);
        let listed = report.roster.host(node).map(|host| host.address.clone());
        Tile {
            name: node.as_str(),
            role: if seat.pool().is_some() { Role::Worker } else { Role::ControlPlane },
            pool: seat.pool(),
            zone: None,
            subnet: None,
            address: real(observed).map(|own| own.to_string()).or(listed),
            public_address: None,
            is_public: false,
            state: state(node.as_str(), observed.is_some()),
        }
    });
    tiles.collect()
}

/// By role and pool. `total` counts the machines of the whole picture.
pub(crate) fn groups(tiles: &[&Tile<'_>], total: usize) -> Markup {
    let mut by_seat: BTreeMap<_, Vec<&Tile<'_>>> = BTreeMap::new();
    for &tile in tiles {
        by_seat.entry((Reverse(tile.role), tile.pool)).or_default().push(tile);
    }
    let most = if total > SMALL_CLUSTER { SMALL_GROUP } else { SHORT };
    html! { @for members in by_seat.values() { (group(members, members.len() > most)) } }
}

fn group(members: &[&Tile<'_>], is_dense: bool) -> Markup {
    let (class, title) = match members[0].role {
        Role::ControlPlane => ("control", "Control planes"),
        Role::Worker => ("workers", "Pool"),
        Role::Bastion => ("bastion", "Bastion"),
    };
    let named = html! { ul.tiles { @for tile in members { (tile.named()) } } };
    html! {
        div class={ "group " (class) } {
            p.label {
                (title)
                @if let Some(pool) = members[0].pool { " " b { (pool) } }
                @if members.len() > 1 { " × " (members.len()) }
            }
            @if is_dense {
                div.dots aria-hidden="true" { @for tile in members { (tile.dot()) } }
                (folded("Names", &named))
            } @else {
                (named)
            }
        }
    }
}

/// For the marks that these tiles have.
pub(crate) fn legend(tiles: &[Tile<'_>]) -> Markup {
    let has = |state: State| tiles.iter().any(|tile| tile.state == state);
    let marks = [
        (true, "dot", "a machine"),
        (tiles.iter().any(|tile| tile.is_public), "dot public", "with a public address"),
        (has(State::Planned), "dot planned", "does not exist yet"),
        (has(State::NotReady), "dot unready", "not ready"),
    ];
    html! {
        @if tiles.len() > SHORT {
            ul.legend.workers {
                @for (is_used, class, meaning) in marks {
                    @if is_used { li { span class=(class) {} (meaning) } }
                }
            }
        }
    }
}

impl Tile<'_> {
    fn class(&self, shape: &str) -> String {
        let state = match self.state {
            State::Usual => "",
            State::Planned => " planned",
            State::NotReady => " unready",
        };
        format!("{shape}{state}{}", if self.is_public { " public" } else { "" })
    }

    fn dot(&self) -> Markup {
        html! { span class=(self.class("dot")) title=(self.name) {} }
    }

    fn named(&self) -> Markup {
        html! {
            li class=(self.class("tile")) {
                b { (self.name) }
                @if let Some(address) = &self.address { " " small { (address) } }
                @if self.is_public {
                    " "
                    small.outside {
                        "public "
                        @if let Some(address) = self.public_address {
                            (address.to_string())
                        } @else {
                            "address"
                        }
                    }
                }
                @if self.state == State::Planned { " " small { "does not exist yet" } }
                @if self.state == State::NotReady { " " small.alarm { "not ready" } }
            }
        }
    }
}
