//! How many nodes there are, and whether the provider can give them that way.

use super::{Checker, MAX_NODES, hosts, largest_pool, most_nodes, pools};
use crate::{Autoscale, KeyPath, Pool, ProviderKind};

pub const MAX_CONTROL_PLANES: u32 = 7;
const SIZE_KEYS: [&str; 3] = ["count", "autoscale", "hosts"];

pub(super) fn check(checker: &mut Checker) {
    let spec = checker.spec;
    control_planes(checker);
    for (path, pool) in pools(spec) {
        pool_size(checker, &path, pool);
        if let Some(autoscale) = &pool.autoscale {
            bounds(checker, &path.key("autoscale"), autoscale);
        }
    }
    schedulable(checker);
    total(checker);

    let names =
        hosts(spec).map(|(path, host)| (path.key("name"), format!("the host `{}`", host.name)));
    checker.report_repeats(names, "give each machine a name of its own");
    let reachable: Vec<_> =
        hosts(spec).filter(|(path, _)| checker.is_sound(&path.key("port"))).collect();
    let addresses = reachable.into_iter().map(|(path, host)| {
        let port = host.port.unwrap_or(22);
        (path.key("address"), format!("the address `{}` with port {port}", host.address))
    });
    checker.report_repeats(addresses, "a machine can be only one node");
}

fn control_planes(checker: &mut Checker) {
    let path = KeyPath::from(["controlPlane"]);
    let control_plane = &checker.spec.control_plane;
    if !checker.are_sound(&path, &SIZE_KEYS) {
        return;
    }
    if control_plane.hosts.is_some() && control_plane.count.is_some() {
        let message = "`controlPlane` has both `count` and `hosts`";
        let hint = "use `hosts` with the provider `hosts`, and `count` with any other";
        return checker.report(&path.key("count"), message, hint);
    }
    let key = if control_plane.hosts.is_some() { "hosts" } else { "count" };
    fits_provider(checker, &path, key);

    let count = checker.spec.control_plane_count();
    let (message, hint) = if count == 0 {
        (
            "a cluster needs at least one control plane".into(),
            "use 1, or 3 to survive the loss of one".into(),
        )
    } else if count > MAX_CONTROL_PLANES {
        (
            format!("{count} control planes are more than the limit of {MAX_CONTROL_PLANES}"),
            "use 3, 5 or 7: each further etcd member slows every write".into(),
        )
    } else if count.is_multiple_of(2) {
        (
            format!("{count} is an even number of control planes"),
            format!(
                "use an odd number, {} or {}: etcd needs a majority, so {count} members survive \
                 no more failures than {0}",
                count - 1,
                count + 1
            ),
        )
    } else {
        return;
    };
    checker.report(&path.key(key), message, hint);
}

fn pool_size(checker: &mut Checker, path: &KeyPath, pool: &Pool) {
    if !checker.are_sound(path, &SIZE_KEYS) {
        return;
    }
    let given = [pool.count.is_some(), pool.autoscale.is_some(), pool.hosts.is_some()];
    let keys: Vec<_> =
        SIZE_KEYS.into_iter().zip(given).filter_map(|(key, given)| given.then_some(key)).collect();
    let message = match keys.as_slice() {
        [key] => return fits_provider(checker, path, key),
        [] => format!("`{path}` does not say how many workers it has"),
        several => format!("`{path}` has `{}`", several.join("` and `")),
    };
    checker.report(path, message, "give a pool exactly one of `count`, `autoscale` and `hosts`");
}

/// `key` is the one by which the group of nodes at `path` gives its size.
fn fits_provider(checker: &mut Checker, path: &KeyPath, key: &str) {
    if !checker.is_sound(&KeyPath::from(["provider"])) {
        return;
    }
    match (checker.spec.provider.kind(), key) {
        (ProviderKind::Hosts, "hosts") => {}
        (ProviderKind::Hosts, _) => checker.report(
            &path.key(key),
            format!("the provider `hosts` creates no machines, so `{path}` must list them"),
            format!("give `{path}` the key `hosts: [{{name: node-a, address: 192.0.2.10}}]`, and no `{key}`"),
        ),
        (provider, "hosts") => checker.report(
            &path.key(key),
            format!("`hosts` lists existing machines, but the provider `{provider}` creates its own"),
            "use `count` here, or change the provider to `hosts: {}`",
        ),
        _ => {}
    }
}

fn bounds(checker: &mut Checker, path: &KeyPath, &Autoscale { min, initial, max }: &Autoscale) {
    if !checker.are_sound(path, &["min", "max"]) {
        return;
    }
    if min > max {
        let message = format!("`min` is {min}, which is above `max`, {max}");
        checker.report(&path.key("min"), message, "lower `min` or raise `max`");
    } else if let Some(initial) = initial.filter(|initial| !(min..=max).contains(initial)) {
        let message = format!("`initial` is {initial}, which is outside `min` and `max`");
        checker.report(
            &path.key("initial"),
            message,
            format!("write a number from {min} to {max}"),
        );
    }
}

fn schedulable(checker: &mut Checker) {
    let pools = KeyPath::from(["pools"]);
    let workers_known = !checker.unsound.iter().any(|path| path.starts_with(&pools));
    if workers_known && !checker.spec.has_workers() && !checker.spec.control_planes_schedulable() {
        checker.report(
            &KeyPath::from(["controlPlane", "schedulable"]),
            "with `schedulable: false` and no workers, no node can run pods",
            "add a pool of workers, or remove `schedulable`",
        );
    }
}

fn total(checker: &mut Checker) {
    let nodes = most_nodes(checker.spec);
    if nodes > MAX_NODES
        && let Some(path) = largest_pool(checker.spec)
    {
        checker.report(
            &path,
            format!("the cluster may have {nodes} nodes, and the limit is {MAX_NODES}"),
            "make the pools smaller, or split them over several clusters",
        );
    }
}
