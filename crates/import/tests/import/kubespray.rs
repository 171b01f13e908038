use kubewright_import::Tool::Kubespray;

use crate::{assert_gives, assert_refused};

const INI: &str = include_str!("fixtures/kubespray.ini");

pub(crate) const YAML: &str = include_str!("fixtures/kubespray.yml");

const CLUSTER: &str = include_str!("fixtures/kubespray-cluster.yml");

#[test]
fn ini_and_yaml_give_the_same_with_the_variables_beside_them() {
    let wanted = r#"
name: prod
kubernetes: {version: 1.34.2, kubelet: {extraArgs: {max-pods: "50", v: "2"}}}
network: {plugin: cilium, pods: 10.233.64.0/18, services: 10.233.0.0/18}
access:
  api: {names: [10.0.0.100], endpoint: "10.0.0.100:8383"}
  ssh: {user: deploy, bastion: {address: 192.0.2.9, user: ops}}
controlPlane: {hosts: [{name: cp, address: 192.0.2.1, privateAddress: 10.0.0.1}]}
pools:
  workers2:
    hosts:
      - {name: web01.example.com, address: web01.example.com, port: 2222}
      - {name: web02.example.com, address: web02.example.com, port: 2222, user: root}
  workers: {hosts: [{name: gpu-a, address: gpu-a}], labels: {cuda: "12"}, taints: ["gpu:NoSchedule"]}
"#;
    for inventory in [INI, YAML] {
        let files = [
            ("hosts", inventory),
            (
                "group_vars/all.yml",
                "kube_network_plugin: flannel\nhttps_proxy: http://me:HUSH@proxy:3128\n",
            ),
            ("group_vars/k8s-cluster/k8s-cluster.yml", CLUSTER),
            ("group_vars/k8s-cluster/k8s-cluster.yml.orig", "not: [read"),
            ("host_vars/web02.example.com.yaml", "ansible_user: root\nswap_size: 4\n"),
        ];
        let notes = [
            "https_proxy, kube_pods_subnet",
            "monitor has no role",
            "etcd_member_name",
            "kube_pods_subnet",
            "ansible_become_password",
            "https_proxy",
            "swap_size",
        ];
        assert_gives(Kubespray, &files, wanted, &notes);
    }
}

#[test]
fn mistakes_name_their_line_and_huge_ranges_are_refused_at_once() {
    let large = "c".repeat(500_000);
    for (line, cause) in [
        ("a ansible_password='HUSH", "line 2 has a quote"),
        ("a HUSH", "line 2 is not a host"),
        ("a[3:1]", "has a range that"),
        ("a[1:4000000000]", "more than 5000"),
        ("a[1:999][1:999]", "more than 5000"),
        (format!("a[{}1:2]", "0".repeat(70_000)).as_str(), "more than 253 characters"),
        (format!("a[1:5000]{}", "b".repeat(100_000)).as_str(), "more than 253 characters"),
        (format!("a[1:5000] b={large}").as_str(), "more than 256 MiB"),
        (format!("a[1:5000]\n[all:vars]\nb={large}").as_str(), "more than 256 MiB"),
        ("a ansible_host='{{ public_ip }}'", "controlPlane.hosts[0].address"),
        ("a\n[kube_node]\nb[1:300]", "pod range 10.42.0.0/16 is too small"),
        ("", "has no hosts"),
    ] {
        assert_refused(Kubespray, &format!("[kube_control_plane]\n{line}\n"), cause);
    }
    assert_refused(
        Kubespray,
        "[a:children]\nb\n[b:children]\na\nkube_node\n[kube_node]\nx\n",
        "has no control plane",
    );
}
