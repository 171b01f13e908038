//! What is wrong is named, and before the first create where it can be.

use kubewright_lab::cloud::{Call, Faults, Refusal};
use serde_json::json;

use crate::{APPLY, SMALL, Site, operator, text};

#[test]
fn a_wrong_name_or_value_creates_nothing() {
    let site = Site::new(SMALL);
    let twin = json!({"name": "twin"});
    let networks = [(); 2].map(|()| site.create("neutron/networks", "network", &twin));
    let images = [(); 2].map(|()| {
        let image = json!({"name": "twin: a, b", "disk_format": "raw", "container_format": "bare"});
        let id = text(&site.call("POST", "glance/images", &image)["id"]);
        site.call("PUT", &format!("glance/images/{id}/file"), &json!("any bytes"));
        id
    });
    let small = "machine: m1.small";
    let cases: [(&str, &str, &[&str]); 13] = [
        (
            "image: lab-image",
            "image: 'twin: a, b'",
            &["more than one image", &images[0], &images[1]],
        ),
        (
            "externalNetwork: public",
            "network: twin",
            &["more than one network", &networks[0], &networks[1]],
        ),
        ("image: lab-image", "image: ubuntu", &["no image `ubuntu`"]),
        ("image: lab-image, ", "", &["`controlPlane` has no `image`"]),
        (small, "machine: m1.smal", &["no flavor `m1.smal`", "m1.small"]),
        (
            "externalNetwork: public",
            "externalNetwork: twin",
            &["no external network `twin`", "there is public"],
        ),
        ("externalNetwork: public", "subnet: a", &["without its `network`"]),
        ("externalNetwork: public", "zones: [az1, az9]", &["no availability zone `az9`", "az2"]),
        (small, "machine: m1.small, disk: {type: slow}", &["no volume type `slow`", "fast"]),
        (small, "machine: m1.small, securityGroups: [web]", &["no security group `web`"]),
        (small, "machine: m1.small, tags: {a/b: c}", &["the tag `a/b`"]),
        (
            small,
            "machine: m1.small, disk: {iops: 100}",
            &["not supported on the openstack provider"],
        ),
        ("via: control-plane", "keyPair: lost", &["no keypair `lost`"]),
    ];
    for (old, new, parts) in cases {
        site.write("cluster.yaml", &SMALL.replace(old, new));
        site.assert_fails(APPLY, parts);
    }
    assert!(site.project.take_calls().iter().all(Call::only_reads));
}

#[test]
fn every_quota_that_is_short_is_named_before_the_first_create() {
    let site = Site::new(&SMALL.replace("count: 1", "count: 3, disk: {size: 2Gi}"));
    let id = site.project.id();
    let quotas = [
        (
            "compute",
            format!("/v2.1/os-quota-sets/{id}"),
            json!({"quota_set": {"instances": 2, "cores": 1}}),
        ),
        (
            "network",
            format!("/v2.0/quotas/{id}"),
            json!({"quota": {"floatingip": 3, "security_group_rule": 5}}),
        ),
        ("load-balancer", format!("/v2/lbaas/quotas/{id}"), json!({"quota": {"load_balancer": 0}})),
        ("volumev3", format!("/v3/os-quota-sets/{id}"), json!({"quota_set": {"gigabytes": 5}})),
    ];
    for (service, path, body) in quotas {
        site.project.as_admin("PUT", service, &path, &body);
    }
    site.assert_fails(
        APPLY,
        &[
            "the quota is 2 servers, 0 are in use, and this plan needs 3 more",
            "1 cores",
            "3 floating IPs, 0 are in use, and this plan needs 4 more",
            "5 security group rules",
            "0 load balancers",
            "5 GiB of volumes, 0 are in use, and this plan needs 6 more",
        ],
    );
    assert!(site.project.take_calls().iter().all(Call::only_reads));
}

#[test]
fn a_failure_on_the_way_is_named_and_the_next_apply_goes_on() {
    let site = Site::new(&SMALL.replace("m1.small", "m1.nowhere"));
    let denied = Refusal {
        action: "POST network /v2.0/routers",
        code: "PolicyNotAuthorized",
        status: 403,
        message: "disallowed by policy",
        times: Some(1),
    };
    site.project.set_faults(&Faults { refusals: vec![denied], ..Faults::default() });
    site.assert_fails(
        APPLY,
        &["POST network /routers failed with 403: disallowed by policy", "role"],
    );
    site.assert_fails(APPLY, &["control-plane-1", "is in ERROR: No valid host was found"]);
    site.edit("m1.nowhere", "m1.diskless");
    site.assert_plans(&[
        "delete machine control-plane-1: the server",
        "m1.diskless, a volume of 50 GiB",
    ]);
    site.edit("m1.diskless", "m1.small");
    site.apply();
    site.assert_settled();

    site.add("network: {cidr: 10.9.0.0/24}");
    site.assert_fails(APPLY, &["`network.cidr` cannot change"]);
    let without_state = operator(&site.project, SMALL);
    for command in [APPLY, "destroy --yes"] {
        without_state.assert_fails(command, &["network small-"]);
    }
    site.assert_destroyed();
}
