//! The operations on existing machines.

use kubewright_lab::{docker, eventually};

use super::{FIRST_APPLY, Site, json};
use crate::{assert_contains, assert_page_is_served, assert_settled, stage, start_web_and_client};

fn describe(site: &Site, version: &str, control_planes: &[&str]) {
    site.set_keys(&format!(
        "artifacts: {{source: packages}}\nkubernetes: {{version: {version}}}\n\
         backup: {{url: 'file:///srv/backups'}}\n\
         controlPlane: {{schedulable: true, {}}}\npools: {{storage: {{{}}}}}\n",
        site.hosts(control_planes),
        site.hosts(&["disk-a"]),
    ));
}

pub(super) fn start_small_and_old(site: &Site) {
    describe(site, "1.33.4", &["cp-a"]);
    site.user.kubewright(FIRST_APPLY).output();
    assert_settled(&site.user);
}

#[test]
fn soak_hosts_are_upgraded_restored_and_scaled() {
    let site = &super::lifecycle::four_hosts("years");
    start_small_and_old(site);
    let user = &site.user;
    let _tunnel = site.tunnel(user, "cp-a");
    assert_eq!(user.kubectl(&["get", "pods", "--output=name"]).output(), "");
    stage("upgrade", || upgrade(site));
    start_web_and_client(user, [Some("cp-a"), Some("disk-a")]);
    user.assert_fails("replace disk-a --yes", &["pod default/client has no controller"]);
    user.assert_fails("replace cp-a --yes", &["cp-a is the only control plane"]);
    stage("restore", || restore_without_state(site));
    stage("scaling", || grow_lose_a_host_and_shrink(site));
    assert_page_is_served(user);
}

fn upgrade(site: &Site) {
    describe(site, "1.34.3", &["cp-a"]);
    site.user.apply();
    assert_settled(&site.user);
    let nodes = &site.user.status(0)["nodes"];
    assert_eq!([&nodes[0]["version"], &nodes[1]["version"]], ["1.34.3"; 2]);
    assert_eq!(site.rack.on("disk-a", "ls /var/lib/kubewright/uploads").output(), "");
}

/// The worker is not touched, and has to notice by itself that a pod is back.
fn restore_without_state(site: &Site) {
    let user = &site.user;
    user.kubewright("backup create").output();
    user.kubectl(&["delete", "pod", "client", "--now"]).output();
    std::fs::remove_dir_all(user.path(".kubewright")).expect("there is state");
    user.kubewright("restore latest --yes --waive host-key").output();
    assert_page_is_served(user);
    assert_settled(user);
}

fn grow_lose_a_host_and_shrink(site: &Site) {
    let (user, rack) = (&site.user, &site.rack);
    describe(site, "1.34.3", &["cp-a", "cp-b", "cp-c"]);
    user.kubewright(FIRST_APPLY).output();
    assert_eq!(user.status(0)["etcd"]["healthyMembers"], 3);

    user.assert_fails("replace cp-c --gone --yes", &["cp-c answers"]);
    docker::run(&["kill", &rack.container("cp-c")]).output();
    // The others first have to elect a leader, if this was it.
    eventually(|| user.kubectl(&["label", "--overwrite", "pod", "web", "a=b"]).result());
    let said = user.kubewright("replace cp-c --gone --yes").with_code(0).stderr;
    assert_contains(&said, "cp-c is out of the cluster");

    describe(site, "1.34.3", &["cp-a"]);
    user.kubewright("apply --yes --allow-destroy").output();
    assert_settled(user);
    assert_eq!(json(user, "status", 0)["etcd"]["members"], 1);
    assert_eq!(user.kubectl(&["get", "nodes", "-oname"]).output(), "node/cp-a\nnode/disk-a\n");
    rack.on("cp-b", "test ! -e /var/lib/etcd && test ! -e /var/lib/kubewright").output();
}
