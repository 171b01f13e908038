//! Three control planes and two workers behind two load balancers, which grow and are replaced.

use kubewright_lab::cloud::Source;
use kubewright_lab::eventually;
use serde_json::json;

use super::Site;
use crate::{
    assert_contains, assert_page_is_served, assert_settled, copy_chart, exposure, stage,
    start_web_and_client, text,
};

const CONTROL_PLANES: [&str; 3] = ["control-plane-1", "control-plane-2", "control-plane-3"];

/// The workers have no floating IP, and so leave through the router.
const KEYS: &str = "\
kubernetes: {version: 1.34.3}
network: {cidr: 172.31.0.0/24}
access:
  api: {exposure: public, from: [198.51.100.0/24], names: ['{address}.dns.example.com']}
  ssh: {via: control-plane, from: [198.51.100.0/24], user: deploy}
  ingress: {ports: [80], from: [0.0.0.0/0], loadBalancer: true}
nodeDefaults: {image: lab-image}
controlPlane: {count: 3, machine: m1.medium}
pools:
  workers: {count: 2, machine: m1.large, cloudInit: more.yaml}
addons: {cloudController: {chart: ./controller}, storage: false}
";

#[test]
fn a_cluster_comes_up_behind_its_load_balancers() {
    checked_cluster().assert_destroyed();
}

fn checked_cluster() -> Site {
    let site = Site::start("stack");
    let user = &site.user;
    site.set_keys(KEYS);
    copy_chart(user, "controller");
    user.write("more.yaml", "#cloud-config\nruncmd: ['sleep 3; echo ü >/srv/early']\nssh_authorized_keys: [ssh-ed25519 AAAA theirs]\n");
    stage("apply", || drop(user.apply()));
    stage("checks", || {
        assert_settled(user);
        site.connect();
        start_web_and_client(user, [Some("workers-1"), Some("workers-2")]);
        nodes_are_as_the_cloud_and_the_file_say(&site);
        no_host_key_is_the_one_in_the_user_data(&site);
        only_what_is_asked_for_can_be_reached(&site);
        exposure::assert_agrees(
            user,
            |name, script| site.project.on(&site.id(name), script),
            |from, to, port| site.project.probe(from, to, port),
        );
        the_controllers_credential_logs_in(&site);
        pods_cannot_reach_the_metadata_service(&site);
    });
    site
}

#[test]
fn soak_a_cluster_grows_and_has_a_control_plane_replaced() {
    let site = &checked_cluster();
    let user = &site.user;
    stage("a new worker", || {
        site.set_keys(&KEYS.replace("count: 2", "count: 3"));
        user.apply();
        site.assert_members("ingress-80", &["workers-1", "workers-2", "workers-3"]);
    });
    stage("a new control plane", || {
        // It is the first jump host too.
        let old = site.id(CONTROL_PLANES[0]);
        let said = user.kubewright("replace control-plane-1 --yes").with_code(0).stderr;
        let steps = [
            "members control-plane-1 control-plane-2 control-plane-3 control-plane-spare",
            "take out control-plane-1",
        ];
        for step in steps {
            assert_contains(&said, step);
        }
        // The old one and then the spare leave the pool before their servers go.
        assert_eq!(said.matches("update load-balancer api: done").count(), 2);
        assert_ne!(site.id(CONTROL_PLANES[0]), old);
        site.assert_members("api-6443", &CONTROL_PLANES);
        assert!(site.project.inventory().iter().all(|line| !line.contains("spare")));
        assert_page_is_served(user);
        assert_settled(user);
    });
    stage("destroy", || site.assert_destroyed());
}

fn nodes_are_as_the_cloud_and_the_file_say(site: &Site) {
    let (user, worker) = (&site.user, site.id("workers-1"));
    let id = user.kubectl(&["get", "node", "workers-1", "-ojsonpath={.spec.providerID}"]).output();
    assert_eq!(id, format!("openstack:///{worker}"));
    let lifted = ["-nkube-system", "logs", "--selector=app=stand-in", "--tail=-1"];
    assert_contains(&user.kubectl(&lifted).output(), "node/workers-1 untainted");
    let networks = site.all("network", "/v2.0/networks?router:external=false", "networks");
    let mtu = user.kubectl(&["exec", "client", "--", "cat", "/sys/class/net/eth0/mtu"]).output();
    assert_eq!((&networks[0]["mtu"], mtu.trim()), (&json!(1450), "1400"));
    let seen = user
        .kubewright("ssh workers-1 -- cat /srv/early /home/deploy/.ssh/authorized_keys")
        .output();
    assert!(seen.starts_with("ü\n") && seen.contains("theirs"), "{seen}");
    let api = site.floating_ip("api");
    let by_name = format!("--tls-server-name={api}.dns.example.com");
    assert_eq!(user.kubectl(&[&by_name, "get", "--raw=/readyz"]).output(), "ok");
}

fn no_host_key_is_the_one_in_the_user_data(site: &Site) {
    for name in [CONTROL_PLANES[0], "workers-2"] {
        let server = site.server(name);
        let on_it = |script| site.project.on(&text(&server["id"]), script).output();
        let (shown, given) = (
            on_it("ssh-keyscan -t ed25519 127.0.0.1 | grep -o 'ssh-ed25519 .*'"),
            on_it("cat /var/lib/cloud/instance/cloud-config.txt | tr -d '\\n '"),
        );
        assert_eq!(server["metadata"]["kubewright.host-key"], shown.trim());
        assert!(
            given.contains("ed25519_public") && !given.contains(&shown.trim().replace(' ', ""))
        );
        assert!(!given.contains(site.project.password()));
    }
}

fn only_what_is_asked_for_can_be_reached(site: &Site) {
    let (control_plane_id, worker_id) = (site.id(CONTROL_PLANES[1]), site.id("workers-1"));
    let [control_plane, worker] = [CONTROL_PLANES[1], "workers-1"].map(|name| site.address(name));
    let [api, web, jump] = ["api", "ingress", CONTROL_PLANES[1]].map(|own| site.floating_ip(own));
    for port in [80, 9100] {
        site.project.on(&worker_id, &format!("systemd-run python3 -m http.server {port}")).output();
    }
    eventually(|| site.user.run("curl", &["-fsS", &format!("http://{web}/")]).result());
    let (from_control_plane, from_worker) =
        (Source::Machine(&control_plane_id), Source::Machine(&worker_id));
    let cases = [
        (Source::Operator, &api, 6443, true),
        (Source::Stranger, &api, 6443, false),
        (from_worker, &api, 6443, true),
        (from_control_plane, &api, 6443, true),
        (Source::Operator, &jump, 22, true),
        (Source::Operator, &jump, 6443, false),
        (Source::Stranger, &jump, 22, false),
        (Source::Stranger, &web, 80, true),
        (from_worker, &control_plane, 6443, true),
        (from_worker, &control_plane, 2379, false),
        (from_control_plane, &worker, 9100, false),
    ];
    for (from, to, port, is_open) in cases {
        assert_eq!(site.project.probe(from, to, port), is_open, "from {from:?} to {to}:{port}");
    }
}

/// The service is a namespace within the client's node. Its neighbour shows that there is a way.
fn pods_cannot_reach_the_metadata_service(site: &Site) {
    let serve = "ip netns add service
        ip link add service type veth peer eth0 netns service
        ip address add 169.254.169.249/29 dev service
        ip link set service up
        for last in 253 254; do ip -n service address add 169.254.169.$last/29 dev eth0; done
        ip -n service link set eth0 up
        systemd-run ip netns exec service python3 -m http.server 80";
    let node = site.id("workers-2");
    site.project.on(&node, serve).output();
    eventually(|| site.project.on(&node, "curl -fsS http://169.254.169.254/").result());
    let fetch =
        |url| site.user.kubectl(&["exec", "client", "--", "timeout", "2", "wget", "-qO-", url]);
    fetch("http://169.254.169.253/").output();
    assert!(fetch("http://169.254.169.254/").result().is_err());
}

fn the_controllers_credential_logs_in(site: &Site) {
    let read = |node| site.project.on(&site.id(node), "cat /etc/kubernetes/cloud.conf").result();
    assert!(read("workers-1").is_err());
    let settings = read(CONTROL_PLANES[2]).expect("a control plane has it");
    let value = |key: &str| {
        let line = settings.lines().find_map(|line| line.strip_prefix(&format!("{key} = ")));
        line.unwrap_or_else(|| panic!("it has no {key}")).trim_matches('"')
    };
    let proof = json!({
        "name": value("application-credential-name"),
        "secret": value("application-credential-secret"),
        "user": {"id": value("user-id")},
    });
    let identity = json!({"methods": ["application_credential"], "application_credential": proof});
    let answer = site.project.call(
        "POST",
        "identity",
        "/v3/auth/tokens",
        &json!({"auth": {"identity": identity}}),
    );
    assert_eq!(answer["token"]["project"]["id"], site.project.id());
    assert_eq!(answer["token"]["application_credential"]["restricted"], true);
    assert_eq!(value("auth-url"), site.project.auth_url());
}
