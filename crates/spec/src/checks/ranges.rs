//! Whether the address ranges are large enough and keep clear of each other.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::{Checker, MAX_NODES, hosts, largest_pool, most_nodes};
use crate::KeyPath;

/// Each node takes a range of this length for its pods.
const NODE_PREFIX: u8 = 24;
const WIDEST_SERVICE_PREFIX: u8 = 12;
/// The cluster's DNS service takes the range's tenth address.
const NARROWEST_SERVICE_PREFIX: u8 = 28;
/// The controller manager refuses to cut a pod range into more than 2^16 parts.
const WIDEST_POD_PREFIX: u8 = NODE_PREFIX - 16;

struct Range {
    kind: &'static str,
    path: KeyPath,
    net: Ipv4Net,
}

impl Range {
    /// Gives nothing for a range that is absent or unsound.
    fn at(
        checker: &Checker,
        kind: &'static str,
        keys: [&str; 2],
        net: Option<Ipv4Net>,
    ) -> Option<Self> {
        let path = KeyPath::from(keys);
        net.filter(|_| checker.is_sound(&path)).map(|net| Self { kind, path, net })
    }

    fn describe(&self, checker: &Checker) -> String {
        let default = if checker.root.sets(&self.path) { "" } else { "default " };
        format!("the {default}{} range {}", self.kind, self.net)
    }
}

pub(super) fn check(checker: &mut Checker) {
    let (network, control_plane) = (&checker.spec.network, &checker.spec.control_plane);
    let pods = Range::at(checker, "pod", ["network", "pods"], Some(network.pods));
    let services = Range::at(checker, "service", ["network", "services"], Some(network.services));
    let nodes = Range::at(checker, "node", ["network", "cidr"], network.cidr);
    let subnet =
        Range::at(checker, "control-plane", ["controlPlane", "subnet"], control_plane.subnet);

    let machines = nodes.as_ref().or(subnet.as_ref());
    let (pods, services) = (pods.as_ref(), services.as_ref());
    for pair in [(pods, services), (machines, pods), (machines, services)] {
        if let (Some(one), Some(other)) = pair {
            apart(checker, one, other);
        }
    }
    for range in pods.into_iter().chain(services) {
        clear_of_hosts(checker, range);
    }
    if let Some(pods) = pods {
        pod_size(checker, pods);
    }
    if let Some(services) = services {
        service_size(checker, services);
    }
    if let (Some(nodes), Some(subnet)) = (&nodes, &subnet)
        && !nodes.net.contains(&subnet.net)
    {
        let message =
            format!("{} is outside {}", subnet.describe(checker), nodes.describe(checker));
        checker.report(&subnet.path, message, "choose a part of `network.cidr`");
    }
    if let (Some(first), Some(range)) = (control_plane.first_address, subnet.or(nodes)) {
        holds_control_planes(checker, first, &range);
    }
}

fn apart(checker: &mut Checker, one: &Range, other: &Range) {
    if !one.net.contains(&other.net) && !other.net.contains(&one.net) {
        return;
    }
    // Point at the one that the user wrote, or wrote last.
    let mut both = [one, other];
    both.sort_by_key(|range| (checker.root.sets(&range.path), checker.root.locate(&range.path)));
    let [earlier, later] = both;
    checker.report(
        &later.path,
        format!("{} overlaps {}", later.describe(checker), earlier.describe(checker)),
        format!("set `{}` or `{}` so that the two share no address", later.path, earlier.path),
    );
}

fn clear_of_hosts(checker: &mut Checker, range: &Range) {
    for (path, host) in hosts(checker.spec) {
        let addresses =
            [("address", host.address.parse().ok()), ("privateAddress", host.private_address)];
        for (key, address) in addresses {
            if let Some(address) = address.filter(|address| range.net.contains(address)) {
                checker.report(
                    &path.key(key),
                    format!("the node address {address} overlaps {}", range.describe(checker)),
                    format!("set `{}` to a range that your network does not use", range.path),
                );
            }
        }
    }
}

fn pod_size(checker: &mut Checker, pods: &Range) {
    let nodes = most_nodes(checker.spec).max(1);
    let room = NODE_PREFIX.checked_sub(pods.net.prefix_len()).map_or(0, |bits| 1_u64 << bits);
    // No range would help a cluster that has too many nodes anyway.
    if room < nodes && nodes <= MAX_NODES {
        let prefix = u32::from(NODE_PREFIX) - nodes.next_power_of_two().ilog2();
        // The default range has no line of its own, so point at the pool that outgrew it.
        let pool = largest_pool(checker.spec).filter(|_| !checker.root.sets(&pods.path));
        checker.report(
            pool.as_ref().unwrap_or(&pods.path),
            format!(
                "{} is too small: it has a /{NODE_PREFIX} for {room} of the cluster's {nodes} nodes",
                pods.describe(checker)
            ),
            format!("set `{}` to a /{prefix} or larger; it cannot grow later", pods.path),
        );
    } else if pods.net.prefix_len() < WIDEST_POD_PREFIX {
        checker.report(
            &pods.path,
            format!("{} is larger than Kubernetes allows", pods.describe(checker)),
            format!("use a /{WIDEST_POD_PREFIX} or smaller; a /16 holds 256 nodes"),
        );
    }
}

fn service_size(checker: &mut Checker, services: &Range) {
    let fault = match services.net.prefix_len() {
        ..WIDEST_SERVICE_PREFIX => "larger than Kubernetes allows",
        WIDEST_SERVICE_PREFIX..=NARROWEST_SERVICE_PREFIX => return,
        _ => "too small",
    };
    checker.report(
        &services.path,
        format!("{} is {fault}", services.describe(checker)),
        format!("use a range from /{WIDEST_SERVICE_PREFIX} to /{NARROWEST_SERVICE_PREFIX}, such as a /16"),
    );
}

fn holds_control_planes(checker: &mut Checker, first: Ipv4Addr, range: &Range) {
    let others = checker.spec.control_plane_count().saturating_sub(1);
    let last = Ipv4Addr::from_bits(first.to_bits().saturating_add(others));
    if first <= range.net.network() || last >= range.net.broadcast() {
        checker.report(
            &KeyPath::from(["controlPlane", "firstAddress"]),
            format!(
                "the addresses {first} to {last} are not all inside {}",
                range.describe(checker)
            ),
            "choose an address in that range with room after it for the other control planes",
        );
    }
}
