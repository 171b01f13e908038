//! The analysis against a packet-by-packet evaluation, over random maps.
#![cfg(test)]

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_exposure::{
    Balancer, EVERYWHERE, Group, Interface, Listener, Machine, Map, Origin, Peer, Role, Rule,
    Source, Subnet, table, trace, widenings,
};
use kubewright_spec::Protocol;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const GROUPS: usize = 4;
const MACHINES: usize = 6;
const PORTS: u16 = 6;
const RANGES: [&str; 10] = [
    "0.0.0.0/0",
    "10.0.0.0/8",
    "10.0.1.0/24",
    "10.0.0.2/31",
    "10.0.1.5/32",
    "192.168.0.0/16",
    "198.51.100.0/24",
    "198.51.100.128/25",
    "203.0.113.2/31",
    "203.0.113.100/32",
];

fn rule() -> impl Strategy<Value = Rule> {
    let range = select(&RANGES[..]).prop_map(|text| Peer::Range(text.parse().unwrap()));
    let peer = prop_oneof![2 => range, 1 => (0..GROUPS).prop_map(Peer::Group)];
    let protocol = select(&[None, Some(Protocol::Tcp), Some(Protocol::Udp)][..]);
    (protocol, 0..PORTS, 0..3u16, peer).prop_map(|(protocol, first, more, peer)| Rule {
        id: None,
        protocol,
        ports: (first, first + more),
        peer,
    })
}

fn interface(number: u8) -> impl Strategy<Value = Interface> {
    (0..2u8, any::<bool>(), vec(0..GROUPS, 0..3)).prop_map(move |(subnet, is_public, groups)| {
        Interface {
            subnet: subnet.into(),
            address: Ipv4Addr::new(10, 0, subnet, number),
            public_address: is_public.then_some(Ipv4Addr::new(203, 0, 113, number)),
            groups,
        }
    })
}

fn map() -> impl Strategy<Value = Map> {
    let subnet = |number| {
        any::<(bool, bool)>().prop_map(move |(has_gateway, has_nat)| Subnet {
            name: String::new(),
            zone: None,
            range: Ipv4Net::new_assert(Ipv4Addr::new(10, 0, number, 0), 24),
            has_gateway,
            nat: has_nat.then_some(Ipv4Addr::new(203, 0, 113, 100)),
        })
    };
    let outbound = prop_oneof![Just(vec![Rule::ALLOW_ALL]), vec(rule(), 0..4)];
    let group = (vec(rule(), 0..5), outbound).prop_map(|(inbound, outbound)| Group {
        name: String::new(),
        inbound,
        outbound,
    });
    let machine = |number| {
        (select(&Role::ALL[..]), interface(number)).prop_map(|(role, interface)| Machine {
            name: String::new(),
            role,
            pool: None,
            zone: None,
            interface,
        })
    };
    let listener = (0..PORTS, 0..PORTS, vec(0..MACHINES, 0..4))
        .prop_map(|(port, target_port, targets)| Listener { port, target_port, targets });
    let balancer = (interface(50), vec(listener, 0..4))
        .prop_map(|(interface, listeners)| Balancer { name: String::new(), interface, listeners });
    let machines: Vec<_> = (1..).take(MACHINES).map(machine).collect();
    (vec![subnet(0), subnet(1)], vec(group, GROUPS), machines, balancer, any::<bool>()).prop_map(
        |(subnets, groups, machines, balancer, is_peered)| Map {
            subnets,
            groups,
            machines,
            balancers: vec![balancer],
            is_peered,
            caveats: Vec::new(),
        },
    )
}

#[derive(Clone, Copy)]
enum Party<'a> {
    Stranger(Ipv4Net),
    Member(&'a Interface),
}

/// Sends one packet to one address. A group stands for its members' private addresses.
fn arrives(
    map: &Map,
    from: Party<'_>,
    (address, protocol, port): (Ipv4Addr, Protocol, u16),
) -> bool {
    let all = || map.machines.iter().map(|own| &own.interface).chain([&map.balancers[0].interface]);
    let to =
        all().find(|own| own.address == address || own.public_address == Some(address)).unwrap();
    let allows = |rules: Vec<&Rule>, other: Ipv4Net| {
        let is_member =
            |group| all().any(|own| own.groups.contains(&group) && other == own.address.into());
        rules.iter().any(|rule| {
            (rule.ports.0..=rule.ports.1).contains(&port)
                && rule.protocol.unwrap_or(protocol) == protocol
                && match rule.peer {
                    Peer::Range(range) => {
                        range.contains(&other.network()) && range.contains(&other.broadcast())
                    }
                    Peer::Group(group) => is_member(group) && matches!(from, Party::Member(_)),
                }
        })
    };
    let source = match from {
        Party::Stranger(range) => {
            let is_routed =
                range.addr().octets()[0] == 10 || (map.is_peered && range.addr().is_private());
            (is_routed || !address.is_private()).then_some(range)
        }
        Party::Member(own) => {
            let subnet = &map.subnets[own.subnet];
            let outward =
                if subnet.has_gateway { own.public_address.or(subnet.nat) } else { subnet.nat };
            let leaves = allows(
                own.groups.iter().flat_map(|&g| &map.groups[g].outbound).collect(),
                address.into(),
            );
            if address.is_private() { Some(own.address) } else { outward }
                .filter(|_| leaves)
                .map(Ipv4Net::from)
        }
    };
    (address.is_private() || map.subnets[to.subnet].has_gateway)
        && source.is_some_and(|source| {
            allows(to.groups.iter().flat_map(|&g| &map.groups[g].inbound).collect(), source)
        })
}

fn directly(map: &Map, from: Party<'_>, to: &Interface, protocol: Protocol, port: u16) -> bool {
    [to.address]
        .into_iter()
        .chain(to.public_address)
        .any(|address| arrives(map, from, (address, protocol, port)))
}

fn by_balancer(map: &Map, from: Party<'_>, machine: usize, port: u16) -> bool {
    let (balancer, to) = (&map.balancers[0], map.machines[machine].interface.address);
    balancer.listeners.iter().any(|own| {
        own.target_port == port
            && own.targets.contains(&machine)
            && directly(map, from, &balancer.interface, Protocol::Tcp, own.port)
            && arrives(map, Party::Member(&balancer.interface), (to, Protocol::Tcp, port))
    })
}

fn with_role(map: &Map, role: Role) -> impl Iterator<Item = usize> {
    (0..MACHINES).filter(move |&own| map.machines[own].role == role)
}

fn pairs(map: &Map, from: Source, to: Role) -> Vec<(Party<'_>, usize)> {
    let parties = match from {
        Source::Range(range) => vec![Party::Stranger(range)],
        Source::Role(role) => {
            with_role(map, role).map(|own| Party::Member(&map.machines[own].interface)).collect()
        }
    };
    parties.into_iter().flat_map(|party| with_role(map, to).map(move |own| (party, own))).collect()
}

fn any_directly(map: &Map, from: Source, to: Role, protocol: Protocol, port: u16) -> bool {
    pairs(map, from, to)
        .iter()
        .any(|&(party, own)| directly(map, party, &map.machines[own].interface, protocol, port))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_table_has_just_the_ports_that_packets_reach(map in map()) {
        for cell in table(&map) {
            for port in 0..PORTS + 3 {
                let direct = |protocol| any_directly(&map, cell.from, cell.to, protocol, port);
                let balanced = pairs(&map, cell.from, cell.to).iter().any(|&(party, own)| by_balancer(&map, party, own, port));
                let told = (cell.reach.tcp.contains(port), cell.reach.udp.contains(port), cell.reach.balanced.iter().any(|own| own.port == port));
                prop_assert_eq!(told, (direct(Protocol::Tcp), direct(Protocol::Udp), balanced), "{:?}, port {}", cell, port);
            }
        }
    }

    #[test]
    fn a_trace_agrees_and_always_says_why(map in map(), to in 0..MACHINES) {
        let strangers = RANGES.map(|text| text.parse().unwrap()).map(|range| (Origin::Range(range), Party::Stranger(range)));
        let members = (0..MACHINES).map(|own| (Origin::Machine(own), Party::Member(&map.machines[own].interface)));
        for (origin, party) in strangers.into_iter().chain(members) {
            for port in 0..PORTS {
                let trace = trace(&map, origin, to, Protocol::Tcp, port);
                let is_open = directly(&map, party, &map.machines[to].interface, Protocol::Tcp, port) || by_balancer(&map, party, to, port);
                prop_assert_eq!((trace.reachable, trace.steps.is_empty()), (is_open, false), "{:?} {}", origin, port);
            }
        }
    }

    #[test]
    fn a_widening_is_what_a_new_rule_lets_through(live in map(), rule in rule(), group in 0..GROUPS) {
        let mut planned = live.clone();
        planned.groups[group].inbound.push(rule);
        prop_assert_eq!(widenings(&planned, &live), []);
        let found = widenings(&live, &planned);
        for from in live.roles().into_iter().map(Source::Role).chain([Source::Range(EVERYWHERE)]) {
            for (to, port) in live.roles().into_iter().flat_map(|to| (0..PORTS).map(move |port| (to, port))) {
                let [before, after] = [&live, &planned].map(|map| any_directly(map, from, to, Protocol::Udp, port));
                let is_told = found.iter().any(|cell| (cell.from, cell.to) == (from, to) && cell.reach.udp.contains(port));
                prop_assert_eq!(is_told, after && !before);
            }
        }
    }
}
