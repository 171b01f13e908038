//! `destroy` removes all that is the cluster's, and nothing else.

use std::time::{Duration, Instant};

use kubewright_lab::cloud::Faults;
use serde_json::json;

use crate::{SMALL, Site, assert_contains, list, text};

/// What the cloud's controller and its Cinder driver make for a cluster of this name.
fn act_as_controllers(site: &Site, cluster: &str, subnet: &str) -> String {
    let name = format!("kube_service_{cluster}_shop_web");
    site.create(
        "octavia/loadbalancers",
        "loadbalancer",
        &json!({"name": name, "vip_subnet_id": subnet}),
    );
    site.await_all("octavia/loadbalancers", &["ACTIVE"]);
    let address = json!({
        "floating_network_id": site.id_of("neutron/networks", "public"),
        "port_id": site.named("octavia/loadbalancers", &name)["vip_port_id"],
        "description": format!("Floating IP for Kubernetes external service shop/web from cluster {cluster}"),
    });
    site.create("neutron/floatingips", "floatingip", &address);
    let volume = json!({"name": format!("pvc-{cluster}"), "size": 1, "metadata": {"cinder.csi.openstack.org/cluster": cluster}});
    site.create("cinder/volumes", "volume", &volume);
    site.await_all("cinder/volumes/detail", &["available"]);
    let description =
        format!("Security Group for shop/web Service LoadBalancer in cluster {cluster}");
    site.create(
        "neutron/security-groups",
        "security_group",
        &json!({"name": "lb-sg-1-shop-web", "description": description}),
    )
}

/// Gives the subnet.
fn network_with_router(site: &Site) -> String {
    let network = site.create("neutron/networks", "network", &json!({"name": "shared"}));
    let subnet = json!({"network_id": network, "ip_version": 4, "cidr": "10.7.0.0/24"});
    let subnet = site.create("neutron/subnets", "subnet", &subnet);
    let gateway = json!({"network_id": site.id_of("neutron/networks", "public")});
    let router = site.create(
        "neutron/routers",
        "router",
        &json!({"name": "shared", "external_gateway_info": gateway}),
    );
    site.call(
        "PUT",
        &format!("neutron/routers/{router}/add_router_interface"),
        &json!({"subnet_id": subnet}),
    );
    subnet
}

#[test]
fn a_borrowed_network_and_another_clusters_service_survive() {
    let site = Site::new(&SMALL.replace("externalNetwork: public", "network: shared"));
    let subnet = network_with_router(&site);
    act_as_controllers(&site, "small", &subnet);
    let site = Site { before: site.project.inventory(), ..site };
    site.apply();
    let nat = site.named("neutron/routers", "shared")["external_gateway_info"]["external_fixed_ips"][0]["ip_address"].take();
    let allowed = site.named("octavia/listeners", "api-6443")["allowed_cidrs"].to_string();
    assert_contains(&allowed, &format!("{}/32", text(&nat)));

    let cluster = format!("small-{}", site.id());
    act_as_controllers(&site, &cluster, &subnet);
    site.assert_settled();
    let told = site.kubewright("destroy --yes").with_code(0);
    assert_contains(&(told.stdout + &told.stderr), &format!("the volume pvc-{cluster}"));
    let left = site.gained();
    assert!(left.len() == 1 && left[0].starts_with("volume pvc-"), "{left:#?}");
}

#[test]
fn destroy_waits_for_load_balancers_and_stops_at_what_is_foreign() {
    let site = Site::applied(SMALL);
    let (network, subnet) =
        (site.id_of("neutron/networks", "nodes"), site.id_of("neutron/subnets", "nodes"));
    let group = act_as_controllers(&site, &format!("small-{}", site.id()), &subnet);
    let port = site.named("neutron/ports", "control-plane-1");
    let groups = [list(&port["security_groups"]), &[json!(group)]].concat();
    site.call(
        "PUT",
        &format!("neutron/ports/{}", text(&port["id"])),
        &json!({"port": {"security_groups": groups}}),
    );
    site.assert_settled();

    let name = format!("small-{}-database", &site.id()[..8]);
    let foreign =
        site.create("neutron/ports", "port", &json!({"name": name, "network_id": network}));
    site.project.set_faults(&Faults { lingering: Duration::from_secs(4), ..Faults::default() });
    site.project.take_calls();
    let began = Instant::now();
    site.assert_fails(
        "destroy --yes --delete-volumes",
        &[&format!("in use by port {name} ({foreign})")],
    );
    assert!(began.elapsed() < Duration::from_mins(3));
    let calls = site.project.take_calls();
    let looks =
        calls.iter().filter(|call| call.action == "GET load-balancer /v2/lbaas/loadbalancers/{id}");
    let statuses: Vec<_> = looks.filter_map(|call| call.status).collect();
    assert!(statuses.contains(&200) && statuses.last() == Some(&404), "{statuses:?}");
    let interfaces = site.all("neutron/ports?device_owner=network:router_interface");
    assert_eq!(interfaces.len(), 1, "it keeps its way out");

    site.delete(&format!("neutron/ports/{foreign}"));
    let other =
        json!({"name": "theirs", "network_id": network, "ip_version": 4, "cidr": "10.8.0.0/24"});
    let other = site.create("neutron/subnets", "subnet", &other);
    site.assert_fails("destroy --yes", &[&format!("in use by subnet theirs ({other})")]);
    site.delete(&format!("neutron/subnets/{other}"));
    site.assert_destroyed();
}
