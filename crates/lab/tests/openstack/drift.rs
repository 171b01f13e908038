//! What somebody changes by hand shows in `plan`, and `apply` mends it.

use serde_json::{Value, json};

use crate::{APPLY, SMALL, Site, assert_contains, text};

#[test]
fn edits_by_hand_are_mended() {
    let site = Site::applied(SMALL);
    let put = |path: &str, end, key: &str, fields| {
        let path = format!("{path}/{}", site.id_of(path, end));
        site.call("PUT", &path, &json!({key: fields}));
        site.await_all("octavia/loadbalancers", &["ACTIVE"]);
    };
    let group = site.named("neutron/security-groups", "control-plane");
    let rules = group["security_group_rules"].as_array().into_iter().flatten();
    for rule in rules.filter(|own| own["port_range_min"] == 22 || own["direction"] == "egress") {
        site.delete(&format!("neutron/security-group-rules/{}", text(&rule["id"])));
    }
    let etcd = json!({"security_group_id": group["id"], "direction": "ingress", "protocol": "6", "port_range_min": 2379, "port_range_max": 2379});
    let etcd = site.create("neutron/security-group-rules", "security_group_rule", &etcd);
    put("neutron/networks", "nodes", "network", json!({"description": "mine"}));
    put("neutron/subnets", "nodes", "subnet", json!({"name": "renamed"}));
    put("neutron/ports", "control-plane-1", "port", json!({"security_groups": []}));
    put("neutron/floatingips", "control-plane-1", "floatingip", json!({"port_id": null}));
    put("octavia/listeners", "api-6443", "listener", json!({"allowed_cidrs": ["0.0.0.0/0"]}));
    put("octavia/healthmonitors", "api-6443", "healthmonitor", json!({"delay": 600}));
    let pool = site.id_of("octavia/pools", "api-6443");
    site.call("PUT", &format!("octavia/pools/{pool}/members"), &json!({"members": []}));
    site.await_all("octavia/loadbalancers", &["ACTIVE"]);
    let balancer = site.id_of("octavia/loadbalancers", "api");
    site.create(
        "octavia/listeners",
        "listener",
        &json!({"loadbalancer_id": balancer, "protocol": "TCP", "protocol_port": 22}),
    );
    site.await_all("octavia/loadbalancers", &["ACTIVE"]);
    let server = site.id_of("nova/servers", "control-plane-1");
    site.call("POST", &format!("nova/servers/{server}/action"), &json!({"os-stop": null}));
    site.await_all("nova/servers/detail", &["SHUTOFF"]);

    site.assert_plans(&[
        "allow tcp 22 from 198.51.100.0/24, all egress",
        &format!("drop tcp 2379 from 0.0.0.0/0 ({etcd})"),
        "update network nodes: description",
        "update subnet nodes: name",
        "update port control-plane-1: security_groups",
        "update floating-ip control-plane-1: port_id",
        "update listener api-6443: allowed_cidrs, monitor, members control-plane-1",
        "delete listener api-22",
        "update machine control-plane-1: start it",
    ]);
    site.apply();
    site.assert_settled();
    what_is_deleted_comes_back_at_its_address(&site);
    site.assert_destroyed();
}

fn what_is_deleted_comes_back_at_its_address(site: &Site) {
    let addresses = || {
        let port = site.named("neutron/ports", "control-plane-1");
        (site.kubewright("output").output(), port["fixed_ips"].clone())
    };
    let before = addresses();
    site.delete(&format!(
        "octavia/loadbalancers/{}?cascade=true",
        site.id_of("octavia/loadbalancers", "api")
    ));
    site.await_all("octavia/loadbalancers", &[]);
    site.delete(&format!("neutron/ports/{}", site.id_of("neutron/ports", "control-plane-1")));
    let credential = site.id_of("keystone/application_credentials", "controller");
    site.delete(&format!("keystone/application_credentials/{credential}"));
    let (router, subnet) =
        (site.id_of("neutron/routers", "nodes"), site.id_of("neutron/subnets", "nodes"));
    site.call(
        "PUT",
        &format!("neutron/routers/{router}/remove_router_interface"),
        &json!({"subnet_id": subnet}),
    );
    site.call(
        "PUT",
        &format!("neutron/routers/{router}"),
        &json!({"router": {"external_gateway_info": {}}}),
    );
    site.assert_plans(&[
        "create load-balancer api",
        "attach its port",
        "create application-credential",
        "attach the subnet",
        "update router nodes: external_gateway_info",
    ]);
    site.apply();
    site.assert_settled();
    assert_eq!(addresses(), before);
}

#[test]
fn a_dropped_pool_serves_on_and_a_copy_or_a_snapshot_is_not_ours_to_delete() {
    let site = Site::new(&SMALL.replace(
        "access:",
        "access:\n  ingress: {ports: [80], from: [0.0.0.0/0], loadBalancer: true}",
    ));
    site.add("pools: {old: {count: 1, disk: {size: 5Gi}}}");
    site.apply();
    let server = site.named("nova/servers/detail", "old-1");
    // As if it had booted, and made its own host key.
    site.call(
        "DELETE",
        &format!("nova/servers/{}/metadata/kubewright.first-key", text(&server["id"])),
        &Value::Null,
    );
    site.edit("{old:", "{new:");
    assert_contains(&site.plan("").join("\n"), "members new-1 old-1");

    let fields = json!({
        "name": "copy", "flavorRef": site.id_of("nova/flavors", "m1.small"), "imageRef": site.id_of("glance/images", "lab-image"),
        "networks": "none", "metadata": {"kubewright.owner": server["metadata"]["kubewright.owner"]},
    });
    let copy = text(&site.call("POST", "nova/servers", &json!({"server": fields}))["server"]["id"]);
    site.assert_fails(APPLY, &[&copy, "from the copy"]);

    let volume = &server["os-extended-volumes:volumes_attached"][0]["id"];
    let snapshot = site.call(
        "POST",
        "cinder/snapshots",
        &json!({"snapshot": {"volume_id": volume, "force": true}}),
    );
    site.assert_fails(
        "destroy --yes",
        &[&format!("in use by snapshot {}", text(&snapshot["snapshot"]["id"]))],
    );
}
