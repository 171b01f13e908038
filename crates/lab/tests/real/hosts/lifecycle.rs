//! Three control planes and a worker, from a bundle: made, used, destroyed and made again.

use kubewright_lab::hosts::System::{Debian12, Debian13};
use kubewright_lab::{docker, eventually};
use serde_json::{Value, json};

use super::{FIRST_APPLY, Site, json, operations};
use crate::{assert_contains, assert_page_is_served, assert_settled, start_web_and_client};

const HOSTS: [&str; 4] = ["cp-a", "cp-b", "cp-c", "disk-a"];
const TRICKY: &str = r#"it's "a" $(touch pwned) `touch pwned`"#;

const PLAYBOOK: &str = "\
- hosts: all
  gather_facts: false
  tasks:
    - {name: Count the run, shell: echo run >>/srv/runs}
    - {name: Write the banner, copy: {content: 'managed', dest: /srv/banner}}
";

/// All that a blank machine has outside its logs and caches, and what runs and listens there.
const CENSUS: &str = "\
    find /etc /usr/local /opt /var/lib -xdev ! -type d ! -path '/var/lib/systemd/*' \
        ! -path '/var/lib/sudo/*' | sort; \
    ls /sys/class/net; nft list tables | sed -E '/ (filter|nat|mangle)$/d'; ss -Hltn | wc -l; \
    { iptables-save; ip6tables-save; } | sed -nE '/DOCKER/d; /^-A|^:.* - /p'; \
    pgrep -l 'kube|containerd|etcd|pause|coredns' || true";

pub(super) fn four_hosts(name: &str) -> Site {
    let systems = [Debian13, Debian12, Debian13, Debian12];
    Site::start(name, &HOSTS.into_iter().zip(systems).collect::<Vec<_>>())
}

#[test]
fn blank_hosts_become_a_cluster_from_a_bundle_and_blank_again() {
    comes_and_goes(&four_hosts("rack"), |_| ());
}

#[test]
fn soak_a_host_may_stop_and_released_hosts_make_a_new_cluster() {
    let site = &four_hosts("again");
    let id = comes_and_goes(site, the_first_control_plane_may_stop);
    operations::start_small_and_old(site);
    assert_ne!(json(&site.user, "output", 0)["id"], id);
}

/// Gives the id that the cluster had.
fn comes_and_goes(site: &Site, before_destroy: fn(&Site)) -> Value {
    let (user, rack) = (&site.user, &site.rack);
    let census = || HOSTS.map(|host| rack.on(host, CENSUS).output());
    rack.on("disk-a", "iptables -A INPUT -p udp --dport 9 -j DROP").output();
    let blank = census();
    describe(site);
    user.kubewright("bundle --source packages").output();

    let mut apply = user.start(FIRST_APPLY);
    apply.await_line("uploading images.tar");
    rack.cut_ssh();
    assert_contains(&apply.wait().with_code(1).stderr, "cannot reach the bastion");
    rack.restore_ssh();
    let id = json(user, "output", 0)["id"].clone();
    user.apply();
    assert_settled(user);
    assert_eq!(json(user, "output", 0)["id"], id);

    let tunnel = site.tunnel(user, "cp-a");
    start_web_and_client(user, [Some("disk-a"), Some("cp-b")]);
    the_pod_network_is_made_again_beside_kube_proxys_rules(site);
    text_stays_text(site);
    openssh_and_ansible_reach_the_nodes(site);
    a_playbook_runs_once_and_drift_shows(site);
    drop(tunnel);
    before_destroy(site);

    user.kubewright("destroy --yes").output();
    assert!(!user.path(".kubewright").exists());
    for (now, before) in census().iter().zip(&blank) {
        let differs = |one: &str, other: &str| -> Vec<String> {
            one.lines()
                .filter(|line| !other.lines().any(|own| own == *line))
                .map(str::to_owned)
                .collect()
        };
        assert_eq!((differs(now, before), differs(before, now)), (vec![], vec![]));
    }
    id
}

fn describe(site: &Site) {
    let tricky = json!(TRICKY);
    let file = json!({"source": TRICKY, "path": format!("/srv/{TRICKY}")});
    site.user.write(TRICKY, "contents");
    site.user.write("banner.yml", PLAYBOOK);
    site.user.write("note.sh", "\u{feff}#!/bin/sh\r\necho \"$KUBEWRIGHT_NODE\" >>/srv/noted\r\n");
    site.set_keys(&format!(
        "\
artifacts: {{bundle: kubewright-bundle.tar}}
kubernetes:
  version: 1.34.3
  apiServer: {{extraArgs: {{oidc-username-prefix: {tricky}, oidc-client-id: lab, oidc-issuer-url: 'https://127.0.0.1:1'}}}}
  kubelet: {{extraArgs: {{provider-id: {tricky}}}}}
nodeDefaults:
  files: [{file}]
  bootCommands: ['echo booted >>/srv/boots']
controlPlane: {{schedulable: true, {}}}
pools:
  storage: {{labels: {{disk: nvme}}, {}}}
hooks:
  - {{name: banner, when: before-join, ansible: banner.yml}}
  - {{name: note, when: after-ready, script: note.sh, pools: [storage]}}
",
        site.hosts(&HOSTS[..3]),
        site.hosts(&HOSTS[3..]),
    ));
}

/// Debian 12's own `nft` crashes on those rules.
fn the_pod_network_is_made_again_beside_kube_proxys_rules(site: &Site) {
    let restart = "ip link delete kubewright; systemctl restart kubewright-agent";
    for host in ["disk-a", "cp-a"] {
        site.rack.on(host, restart).output();
    }
    eventually(|| site.rack.on("disk-a", "ip link show kubewright").result());
    assert_page_is_served(&site.user);
    let rules = site.rack.on("cp-a", "nft list table ip kubewright").output();
    assert_contains(&rules, "type nat hook postrouting priority srcnat + 10;");
    assert_eq!(
        rules.matches("ip saddr 10.42.0.0/16 ip daddr != 10.42.0.0/16 masquerade").count(),
        1,
        "{rules}"
    );
}

fn text_stays_text(site: &Site) {
    let (user, rack) = (&site.user, &site.rack);
    let node = |path: &str| {
        user.kubectl(&["get", "node", "disk-a", &format!("--output=jsonpath={{{path}}}")]).output()
    };
    assert_eq!(node(".spec.providerID"), TRICKY);
    assert_eq!(node(".metadata.labels.disk"), "nvme");
    let arguments = rack.on("cp-b", r"tr '\0' '\n' </proc/$(pgrep -x kube-apiserver)/cmdline");
    assert_contains(&arguments.output(), &format!("\n--oidc-username-prefix={TRICKY}\n"));
    let path = format!("/srv/{TRICKY}");
    let read =
        user.run(kubewright_lab::Cluster::binary(), &["ssh", "disk-a", "--", "sudo", "cat", &path]);
    assert_eq!(read.output(), "contents");
    for host in HOSTS {
        assert_eq!(
            rack.on(host, "find / /var /tmp -xdev -name pwned; cat /srv/boots").output(),
            "booted\n"
        );
    }
    assert!(!user.path("pwned").exists());
}

fn openssh_and_ansible_reach_the_nodes(site: &Site) {
    let user = &site.user;
    assert_eq!(user.run("ssh", &["-F", "ssh_config", "disk-a", "hostname"]).output(), "disk-a\n");
    user.kubewright("ssh cp-c -- exit 7").with_code(7);
    user.write("hosts.yaml", &user.kubewright("inventory").output());
    let said =
        user.run("ansible", &["-i", "hosts.yaml", "pool_storage:cp-a", "-oa", "hostname"]).output();
    let mut names: Vec<_> = said.lines().filter_map(|line| line.rsplit(' ').next()).collect();
    names.sort_unstable();
    assert_eq!(names, ["cp-a", "disk-a"]);
}

fn a_playbook_runs_once_and_drift_shows(site: &Site) {
    let (user, rack) = (&site.user, &site.rack);
    let runs = || HOSTS.map(|host| rack.on(host, "cat /srv/runs").output().lines().count());
    user.apply();
    assert_eq!(runs(), [1; 4]);
    assert_eq!(rack.on("disk-a", "cat /srv/noted").output(), "disk-a\n");
    rack.on("cp-a", "test ! -e /srv/noted").output();

    rack.on("cp-b", "echo edited >/srv/banner").output();
    let changes = &json(user, "plan --check-hooks --detailed-exitcode", 2)["changes"];
    assert_eq!(changes[0]["detail"], "on cp-b (drifted: Write the banner)", "{changes}");
    user.kubewright("apply --yes --check-hooks").output();
    assert_eq!(rack.on("cp-b", "cat /srv/banner").output(), "managed");
    assert_eq!(runs(), [1, 2, 1, 1]);

    user.write("banner.yml", &PLAYBOOK.replace("managed", "changed"));
    user.apply();
    assert_eq!(runs(), [2, 3, 2, 2]);
}

/// There is no load balancer, so each node finds another control plane by itself.
fn the_first_control_plane_may_stop(site: &Site) {
    let (user, container) = (&site.user, site.rack.container("cp-a"));
    docker::run(&["kill", &container]).output();
    let tunnel = site.tunnel(user, "cp-b");
    let kubeconfig = json(user, "kubeconfig", 0);
    assert_eq!(kubeconfig["contexts"].as_array().map(Vec::len), Some(3));
    assert_eq!(kubeconfig["current-context"], format!("kubewright-admin@{}.cp-b", user.name));
    user.run_pod("later", Some("disk-a"), "exec sleep 9999");
    assert_contains(&user.status(3)["problems"].to_string(), "cp-a: it does not answer");
    let said = user.kubewright("destroy --yes").with_code(1).stderr;
    assert_contains(&said, "destroy --yes --waive unreachable:cp-a");

    docker::run(&["start", &container]).output();
    site.rack.await_boot("cp-a");
    eventually(|| user.kubewright("status").result());
    assert_page_is_served(user);
    drop(tunnel);
}
