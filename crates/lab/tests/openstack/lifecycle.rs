//! From an empty project to a cluster, through changes of the file, and back.

use std::collections::BTreeSet;

use kubewright_lab::cloud::{Call, Faults};
use serde_json::{Value, json};

use crate::{APPLY, SMALL, Site, assert_contains, list, operator, text};

const EXAMPLE: &str = include_str!("../../../../examples/openstack.yaml");

fn write_clouds_yaml(site: &Site) {
    let project = &site.project;
    let auth = json!({"auth_url": project.auth_url(), "user_id": project.user_id(), "project_id": project.id()});
    site.write("clouds.yaml", &json!({"clouds": {"lab": {"auth": auth}}}).to_string());
}

fn calls_of_a_plan(site: &Site) -> usize {
    site.project.take_calls();
    site.assert_settled();
    let calls = site.project.take_calls();
    assert!(calls.iter().all(Call::only_reads), "{calls:#?}");
    calls.len()
}

#[test]
fn the_example_comes_and_goes_beside_another_cluster() {
    let site = Site::new(EXAMPLE);
    write_clouds_yaml(&site);
    let empty = site.project.census();
    let neighbour = operator(&site.project, SMALL);
    neighbour.apply();
    let with_neighbour = site.project.census();

    assert_contains(&site.kubewright("plan --offline").output(), "listener");
    site.assert_plans(&["create machine workers-2: m1.large", "create listener ingress-443"]);
    site.apply();
    let calls = calls_of_a_plan(&site);
    assert!(calls <= 25, "{calls}");
    the_api_admits_the_range_and_the_nodes(&site);
    control_planes_are_apart(&site);
    only_what_is_asked_for_is_open(&site);
    assert_eq!(site.members("ingress-80"), ["workers-1", "workers-2"]);

    site.edit("count: 2", "count: 4");
    site.apply();
    assert_eq!(site.members("ingress-443").len(), 4);
    assert_eq!(calls_of_a_plan(&site), calls);
    site.edit("count: 4", "count: 1");
    site.apply();
    assert_eq!(site.members("ingress-443"), ["workers-1"]);
    assert!(site.gained().iter().all(|line| !line.contains("workers-2")));
    site.assert_settled();

    site.kubewright("destroy --yes").output();
    assert_eq!(site.project.census(), with_neighbour);
    neighbour.assert_settled();
    neighbour.kubewright("destroy --yes").output();
    assert_eq!(site.project.census(), empty);
}

fn is_of(site: &Site) -> impl Fn(&Value) -> bool {
    let id = site.id();
    move |own| own["description"].as_str().is_some_and(|text| text.contains(&id))
}

fn the_api_admits_the_range_and_the_nodes(site: &Site) {
    let (is_ours, name) = (is_of(site), format!("{}-api-6443", &site.id()[..8]));
    let router = site.all("neutron/routers").into_iter().find(&is_ours).expect("it has one");
    let nat = router["external_gateway_info"]["external_fixed_ips"][0]["ip_address"].clone();
    let worker = site.named("neutron/floatingips", "workers-1")["floating_ip_address"].clone();
    let allowed = site.named("octavia/listeners", &name)["allowed_cidrs"].clone();
    let wanted = [nat, worker].map(|own| format!("{}/32", text(&own)));
    assert!(wanted.iter().all(|range| list(&allowed).contains(&json!(range))), "{allowed}");
    assert!(
        list(&allowed).contains(&json!("198.51.100.0/24")) && list(&allowed).len() == 8,
        "{allowed}"
    );
}

fn control_planes_are_apart(site: &Site) {
    let servers = site.all("nova/servers/detail").into_iter().filter(is_of(site));
    let control_planes = servers.filter(|own| text(&own["name"]).contains("control-plane"));
    let hosts: BTreeSet<_> = control_planes.map(|own| text(&own["hostId"])).collect();
    assert_eq!(hosts.len(), 3);
}

fn only_what_is_asked_for_is_open(site: &Site) {
    let mut open = Vec::new();
    for group in site.all("neutron/security-groups").into_iter().filter(is_of(site)) {
        let name =
            text(&group["description"]).rsplit(' ').next().map(str::to_owned).unwrap_or_default();
        for rule in
            list(&group["security_group_rules"]).iter().filter(|own| own["direction"] == "ingress")
        {
            let range = rule["remote_ip_prefix"].as_str();
            open.extend(range.map(|range| format!("{name} {} {range}", rule["port_range_min"])));
        }
    }
    open.sort();
    let wanted = [
        "control-plane 22 198.51.100.0/24",
        "control-plane 6443 172.31.0.0/24",
        "workers 443 172.31.0.0/24",
        "workers 80 172.31.0.0/24",
    ];
    assert_eq!(open, wanted);
}

#[test]
fn a_server_gets_all_that_the_file_says() {
    let site = Site::new(SMALL);
    site.call("POST", "nova/os-keypairs", &json!({"keypair": {"name": "mine"}}));
    let extra = site.create("neutron/security-groups", "security_group", &json!({"name": "extra"}));
    site.edit("{externalNetwork: public}", "{zones: [az1, az2], nameservers: [192.0.2.53]}");
    site.edit("via: control-plane", "keyPair: mine");
    site.add("network: {plugin: none}\ntags: {team: 'a, \"b\"', cost: x}\npools:");
    site.add("  db: {count: 2, disk: {size: 3Gi, type: fast}, securityGroups: [extra], tags: {role: db}}");
    let site = Site { before: site.project.inventory(), ..site };
    site.apply();
    site.assert_settled();

    let [first, second] = ["db-1", "db-2"].map(|name| site.named("nova/servers/detail", name));
    assert_eq!(
        [&first, &second].map(|own| text(&own["OS-EXT-AZ:availability_zone"])),
        ["az1", "az2"]
    );
    assert_eq!(
        [&first["metadata"]["team"], &first["metadata"]["role"], &first["key_name"]],
        ["a, \"b\"", "db", "mine"]
    );
    assert!(list(&first["tags"]).contains(&json!("pool-db")));
    let volumes = site.all("cinder/volumes/detail");
    assert!(
        volumes.len() == 2
            && volumes.iter().all(|own| own["size"] == 3 && own["volume_type"] == "fast")
    );
    let port = site.named("neutron/ports", "db-1");
    assert!(list(&port["security_groups"]).contains(&json!(extra)));
    assert_eq!(port["allowed_address_pairs"][0]["ip_address"], "10.42.0.0/16");
    assert_eq!(site.named("neutron/subnets", "nodes")["dns_nameservers"], json!(["192.0.2.53"]));
    let public: Vec<_> =
        site.all("neutron/floatingips").iter().map(|own| text(&own["description"])).collect();
    assert!(public.len() == 2 && public.iter().any(|own| own.ends_with("bastion")), "{public:?}");

    let network = site.id_of("neutron/networks", "nodes");
    site.call("PUT", &format!("neutron/networks/{network}/tags/by=hand"), &Value::Null);
    site.edit(", cost: x", "");
    site.edit("size: 3Gi", "size: 4Gi");
    site.edit("db: {count: 2", "db: {count: 1");
    site.assert_plans(&["update network nodes: tags cost", "delete machine db-1: its disk"]);
    site.apply();
    site.assert_settled();
    let tags = site.named("neutron/networks", "nodes")["tags"].to_string();
    assert!(tags.contains("by=hand") && tags.contains("team=") && !tags.contains("cost"), "{tags}");
    assert!(site.named("nova/servers/detail", "bastion")["metadata"]["cost"].is_null());
    assert_eq!(
        site.all("cinder/volumes/detail").iter().map(|own| &own["size"]).collect::<Vec<_>>(),
        [4]
    );
    site.assert_destroyed();
}

#[test]
fn without_octavia_the_control_planes_serve_the_api() {
    let site = Site::new(SMALL);
    let without = Faults { hidden_services: vec!["load-balancer"], ..Faults::default() };
    site.project.set_faults(&without);
    let told = site.apply();
    assert_contains(&(told.stdout + &told.stderr), "no Octavia");
    site.assert_settled();
    let address =
        text(&site.named("neutron/floatingips", "control-plane-1")["floating_ip_address"]);
    assert_contains(&site.kubewright("output").output(), &format!("https://{address}:6443"));
    let rules =
        site.named("neutron/security-groups", "control-plane")["security_group_rules"].take();
    assert!(
        list(&rules).iter().any(
            |own| own["port_range_min"] == 6443 && own["remote_ip_prefix"] == "198.51.100.0/24"
        )
    );

    // Once the cluster has one, a catalog without Octavia would hide it.
    site.project.set_faults(&Faults::default());
    site.apply();
    site.project.set_faults(&without);
    for command in [APPLY, "destroy --yes"] {
        site.assert_fails(command, &["no longer lists Octavia"]);
    }
    site.project.set_faults(&Faults::default());
    site.assert_destroyed();
}
