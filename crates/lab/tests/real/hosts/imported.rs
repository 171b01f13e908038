//! A cluster from RKE's file.

use kubewright_lab::hosts::System;

use super::{FIRST_APPLY, Site};
use crate::{assert_contains, assert_settled, start_web_and_client};

#[test]
fn soak_an_imported_rke_file_gives_a_working_cluster() {
    let site = Site::start("rke", &[("one", System::Debian13), ("two", System::Debian12)]);
    let (user, name, (jump, port)) = (&site.user, &site.user.name, site.rack.bastion());
    let [one, two] = ["one", "two"].map(|host| site.rack.address(host));
    let theirs = format!(
        "\
cluster_name: {name}
kubernetes_version: v1.28.15-rancher1-1
ssh_key_path: host.key
bastion_host: {{address: {jump}, port: '{port}', user: ops, ssh_key_path: bastion.key}}
nodes:
  - {{address: {one}, hostname_override: one, user: admin, role: [controlplane, etcd, worker]}}
  - {{address: {two}, hostname_override: two, user: admin, role: [worker], labels: {{tier: front}}}}
network: {{plugin: flannel}}
services: {{kubelet: {{extra_args: {{max-pods: 77, cloud-provider: external}}}}}}
"
    );
    user.write("cluster.yml", &theirs);
    let import = user.kubewright("import rke cluster.yml").with_code(0);
    assert_contains(&import.stderr, "becomes 1.33.4");
    // The hosts have no way to upstream's downloads.
    user.write("cluster.yaml", &(import.stdout + "artifacts: {bundle: bundle.tar}\n"));
    user.kubewright("bundle --source packages").output();
    user.kubewright(FIRST_APPLY).output();
    assert_settled(user);
    let _tunnel = site.tunnel(user, "one");
    start_web_and_client(user, [Some("one"), Some("two")]);
    let path = "-ojsonpath={.metadata.labels.tier} {.status.capacity.pods}";
    assert_eq!(user.kubectl(&["get", "node", "two", path]).output(), "front 77");
}
