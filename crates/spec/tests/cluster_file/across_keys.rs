//! Values that are wrong together.

use crate::{changed, on_hosts, refused, spec, with, with_kubernetes};

const ONE_HOST: &str = "controlPlane: {hosts: [{name: a, address: 192.0.2.1}]}";

#[test]
fn control_planes_are_an_odd_number_up_to_seven() {
    let count = |count: u32| with(&format!("controlPlane:\n  count: {count}"));
    refused(count(0), 6, "at least one", "use 1");
    refused(count(2), 6, "even number", "1 or 3");
    refused(count(4), 6, "even number", "3 or 5");
    refused(count(8), 6, "limit of 7", "3, 5 or 7");
    refused(count(9), 6, "limit of 7", "3, 5 or 7");
    assert_eq!(spec(&count(7)).control_plane_count(), 7);
    let hosts = "controlPlane:\n  hosts: [{name: a, address: a}, {name: b, address: b}]";
    refused(on_hosts(hosts), 6, "even number", "1 or 3");
}

#[test]
fn the_version_is_supported_by_the_artifacts() {
    for version in ["1.32.9", "1.38.0", "2.34.0"] {
        refused(changed("1.34.3", version), 4, "is not supported", "1.33 to 1.37");
    }
    let packages = with("artifacts: {source: packages}");
    refused(packages.replace("1.34.3", "1.35.0"), 4, "packages", "`1.33.4` or `1.34.3`");
    refused(packages.replace("1.34.3", "1.20.0"), 4, "not supported", "`1.33.4` or `1.34.3`");
    refused(with("artifacts:\n  source: upstream\n  bundle: a.tar"), 7, "together", "remove one");
}

#[test]
fn ranges_do_not_overlap() {
    let network = |keys| with(&format!("network:\n  {keys}"));
    refused(
        network("services: 10.1.0.0/20\n  pods: 10.1.0.0/16"),
        7,
        "overlaps the service range 10.1.0.0/20",
        "`network.pods`",
    );
    refused(
        network("pods: 10.42.0.0/15"),
        6,
        "overlaps the default service range",
        "`network.services`",
    );
    refused(network("cidr: 10.42.7.0/24"), 6, "overlaps the default pod range", "`network.cidr`");
    refused(
        network("cidr: 10.43.0.0/16"),
        6,
        "overlaps the default service range",
        "`network.cidr`",
    );
    refused(
        with("controlPlane: {subnet: 10.42.0.0/24}"),
        5,
        "overlaps the default pod",
        "`controlPlane.subnet`",
    );
    let host = "controlPlane:\n  hosts: [{name: a, address: a, privateAddress: 10.42.0.9}]";
    refused(on_hosts(host), 6, "10.42.0.9 overlaps the default pod range", "`network.pods`");
}

#[test]
fn a_mistyped_range_is_not_also_said_to_overlap() {
    refused(with("network: {cidr: 10.0.0.0/16, pods: 10.1.0.1/16}"), 5, "host bits", "10.1.0.0/16");
    refused(with("network: {cidr: 10.42.0.0/16, pod: 10.1.0.0/16}"), 5, "`pod`", "`pods`");
}

#[test]
fn the_pod_range_has_room_for_every_node() {
    let workers = |count: u32| {
        with(&format!("network: {{pods: 10.42.0.0/22}}\npools: {{a: {{count: {count}}}}}"))
    };
    spec(&workers(3));
    refused(workers(4), 5, "4 of the cluster's 5 nodes", "/21");
    refused(with("network: {pods: 10.42.0.0/25}"), 5, "too small", "/24");
    refused(with("pools: {a: {autoscale: {min: 1, max: 300}}}"), 5, "default pod range", "/15");
    refused(with("network: {pods: 12.0.0.0/7}"), 5, "larger than Kubernetes allows", "/8");
}

#[test]
fn the_service_range_has_a_size_that_kubernetes_takes() {
    let services = |prefix: u8| with(&format!("network: {{services: 10.96.0.0/{prefix}}}"));
    refused(services(11), 5, "larger than Kubernetes allows", "/12");
    refused(services(29), 5, "too small", "/28");
    spec(&services(12));
    spec(&services(28));
}

#[test]
fn chosen_addresses_are_inside_their_range() {
    let control_plane =
        |keys| with(&format!("network: {{cidr: 10.0.0.0/16}}\ncontrolPlane: {{{keys}}}"));
    refused(control_plane("subnet: 10.1.0.0/24"), 6, "outside the node range", "`network.cidr`");
    let late = "count: 3, subnet: 10.0.0.0/24, firstAddress: 10.0.0.253";
    refused(control_plane(late), 6, "10.0.0.253 to 10.0.0.255", "room after it");
}

#[test]
fn a_pool_gives_its_size_in_exactly_one_way() {
    refused(with("pools:\n  a:"), 6, "how many workers", "exactly one of");
    refused(
        with("pools:\n  a: {count: 1, autoscale: {min: 1, max: 2}}"),
        6,
        "`count` and `autoscale`",
        "exactly one of",
    );
    refused(with("pools:\n  a: {autoscale: {min: 3, max: 2}}"), 6, "above `max`", "lower `min`");
    refused(
        with("pools:\n  a: {autoscale: {min: 1, initial: 5, max: 2}}"),
        6,
        "`initial`",
        "from 1 to 2",
    );
}

#[test]
fn hosts_go_with_their_provider_alone() {
    refused(with(ONE_HOST), 5, "the provider `local` creates its own", "`count`");
    refused(with("pools:\n  a: {hosts: [{name: a, address: a}]}"), 6, "creates its own", "`count`");
    refused(on_hosts("controlPlane: {count: 3}"), 5, "must list them", "`hosts: [");
    refused(changed("local", "hosts"), 1, "`controlPlane` must list them", "`hosts: [");
    refused(
        on_hosts(&format!("{ONE_HOST}\npools: {{a: {{count: 1}}}}")),
        6,
        "must list them",
        "no `count`",
    );
    refused(on_hosts(&ONE_HOST.replace("hosts", "count: 1, hosts")), 5, "both", "provider");
}

#[test]
fn a_machine_is_listed_once() {
    let worker = |host| on_hosts(&format!("pools: {{a: {{hosts: [{host}]}}}}\n{ONE_HOST}"));
    refused(worker("{name: a, address: 192.0.2.2}"), 6, "the host `a` is listed twice", "line 5");
    refused(worker("{name: b, address: 192.0.2.1}"), 6, "`192.0.2.1`", "line 5");
    spec(&worker("{name: b, address: 192.0.2.1, port: 2222}"));
}

#[test]
fn taints_files_mounts_and_hooks_are_listed_once() {
    refused(
        with("nodeDefaults:\n  taints:\n  - a=b:NoSchedule\n  - a=c:NoSchedule"),
        8,
        "the taint `a`",
        "line 7",
    );
    spec(&with("nodeDefaults: {taints: ['a:NoSchedule', 'a:NoExecute']}"));
    let files = "controlPlane:\n  files:\n  - {path: /a, source: a}\n  - {path: /a, source: b}";
    refused(with(files), 8, "the file `/a`", "line 7");
    let mounts =
        "etcd: {extraVolumes: [{hostPath: /a, mountPath: /c}, {hostPath: /b, mountPath: /c}]}";
    refused(with_kubernetes(mounts), 6, "the mount path `/c`", "line 6");
    let hook = "\n- {name: a, when: bake, script: a.sh}";
    refused(with(&format!("hooks:{hook}{hook}")), 7, "the hook `a`", "line 6");
}

#[test]
fn named_pools_exist() {
    let source = "pools: {workers: {count: 1}}\naccess: {rules: [{ports: [1], from: [nodes], to: ['pool:worker']}]}";
    refused(with(source), 6, "no pool `worker`", "did you mean `workers`?");
    refused(with("access: {ssh: {from: ['pool:gpu']}}"), 5, "no pool `gpu`", "add that pool");
    refused(
        with("hooks: [{name: a, when: bake, script: a, pools: [gpu]}]"),
        5,
        "no pool `gpu`",
        "add that pool",
    );
}

#[test]
fn keys_that_exclude_each_other() {
    refused(
        with("hooks:\n- {name: a, when: bake}"),
        6,
        "exactly one of `ansible` and `script`",
        "script",
    );
    refused(
        with("hooks:\n- {name: a, when: bake, script: a, ansible: b}"),
        6,
        "exactly one",
        "two hooks",
    );
    refused(
        with("access: {ssh: {bastion: {machine: a, address: b}}}"),
        5,
        "both",
        "keep `machine`",
    );
    refused(with("state: {url: 'file:///srv'}"), 5, "cannot hold the state", "s3://");
}

#[test]
fn some_node_can_run_pods() {
    let dedicated = "controlPlane: {schedulable: false}";
    refused(with(dedicated), 5, "no node can run pods", "add a pool");
    refused(with(&format!("{dedicated}\npools: {{a: {{count: 0}}}}")), 5, "no node", "add a pool");
    refused(with(&format!("{dedicated}\npools: {{a: {{count: x}}}}")), 6, "`x`", "whole number");
}

#[test]
fn nodes_are_limited() {
    let workers = |count: u32| {
        with(&format!("network: {{pods: 10.64.0.0/11}}\npools:\n  a: {{count: {count}}}"))
    };
    spec(&workers(4999));
    refused(workers(5000), 7, "5001 nodes, and the limit is 5000", "smaller");
    refused(workers(u32::MAX), 7, "limit is 5000", "smaller");
}
