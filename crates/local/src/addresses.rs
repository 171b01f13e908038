//! Chooses ranges, addresses and ports. Choices follow from the cluster's name, so a plan is the
//! same each time, and two clusters that start at once rarely want the same.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_node::Digest;

/// Docker's own pools leave this range alone.
const RANGES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 208, 0, 0), 12);
const SPARE_RANGES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(172, 16, 0, 0), 16);

/// Below the ports that Linux hands to outgoing connections.
const FIRST_PORT: u16 = 20000;
const PORTS: u16 = 9000;
const PORT_CANDIDATES: u16 = 20;

fn scatter(cluster: &str) -> u16 {
    u16::from_str_radix(&Digest::of_bytes(cluster.as_bytes()).as_str()[..4], 16).unwrap_or(0)
}

pub(crate) fn overlaps(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

pub(crate) fn range_candidates(cluster: &str) -> impl Iterator<Item = Ipv4Net> {
    let rotated = |pool: Ipv4Net| {
        let mut ranges: Vec<Ipv4Net> = pool.subnets(24).into_iter().flatten().collect();
        let start = usize::from(scatter(cluster)) % ranges.len();
        ranges.rotate_left(start);
        ranges
    };
    rotated(RANGES).into_iter().chain(rotated(SPARE_RANGES))
}

pub(crate) fn port_candidates(cluster: &str) -> std::ops::Range<u16> {
    let first = FIRST_PORT + scatter(cluster) % PORTS;
    first..first + PORT_CANDIDATES
}

/// The first address is the gateway's.
pub(crate) fn balancer(range: Ipv4Net) -> Ipv4Addr {
    Ipv4Addr::from_bits(range.network().to_bits() + 2)
}

pub(crate) fn for_nodes(range: Ipv4Net) -> impl Iterator<Item = Ipv4Addr> {
    range.hosts().skip(2)
}
