use kubewright_import::Tool::Terraform;
use serde_json::{Value, json};

use crate::{assert_gives, assert_refused};

/// As a state file, and as `terraform show -json` prints it. Each has its module, type and values.
fn both_forms(resources: &[(&str, &str, Value)]) -> [String; 2] {
    let stored = resources.iter().map(|(module, kind, values)| {
        json!({"module": format!("module.{module}"), "type": kind, "name": "this", "instances": [{"attributes": values}]})
    });
    let shown = resources.iter().map(|(module, kind, values)| {
        json!({"resources": [{"address": format!("module.{module}.{kind}.this"), "type": kind, "values": values}]})
    });
    [
        json!({"version": 4, "resources": stored.collect::<Value>()}),
        json!({"format_version": "1.0", "values": {"root_module": {"child_modules": shown.collect::<Value>()}}}),
    ]
    .map(|own| own.to_string())
}

#[test]
fn an_rke_cluster_comes_before_its_machines() {
    let cluster = json!({
        "id": "1", "kube_config_yaml": "HUSH", "client_key": "HUSH", "cluster_cidr": "10.42.0.0/16",
        "cluster_name": "stack", "kubernetes_version": null, "dind": false, "addon_job_timeout": 0,
        "nodes": [{"address": "192.0.2.1", "internal_address": "10.0.0.1", "hostname_override": "one", "user": "ubuntu", "port": "", "role": ["controlplane", "etcd"], "labels": null, "taints": []}],
        "authentication": [{"strategy": "x509", "sans": ["192.0.2.100"]}],
        "bastion_host": [{"address": "192.0.2.1", "user": "ubuntu", "ssh_agent_auth": true, "ssh_key": ""}],
        "services": [{"kubelet": [{"extra_args": {"cloud-provider": "external"}}], "etcd": [{"backup_config": [{"enabled": true, "interval_hours": 6, "retention": 0, "s3_backup_config": []}]}]}],
        "cloud_provider": [{"openstack_cloud_provider": [{"global": [{"password": "HUSH"}]}]}],
    });
    let wanted = r#"
name: stack
kubernetes: {version: 1.34.3}
network: {plugin: calico}
access: {api: {names: [192.0.2.100]}, ssh: {user: ubuntu, bastion: {address: 192.0.2.1, user: ubuntu}}}
controlPlane: {hosts: [{name: one, address: 192.0.2.1, privateAddress: 10.0.0.1}]}
backup: {every: 6h, keep: 6, url: "file:///var/backups/kubewright"}
"#;
    for text in both_forms(&[
        ("rke", "rke_cluster", cluster),
        ("nodes", "aws_instance", json!({"private_ip": "10.0.0.7"})),
    ]) {
        assert_gives(
            Terraform,
            &[("state", &text)],
            wanted,
            &["Not carried over: cloud_provider.", "stay Terraform's: aws_instance"],
        );
    }
}

#[test]
fn machines_of_each_cloud_get_their_roles_from_names_and_tags() {
    let resources = [
        (
            "nodes",
            "outscale_vm",
            json!({"id": "i-1", "private_ip": "10.0.0.10", "public_ip": "", "tags": [{"key": "name", "value": "osc-control-plane-0"}]}),
        ),
        ("nodes", "outscale_public_ip_link", json!({"vm_id": "i-1", "public_ip": "192.0.2.10"})),
        (
            "rke-workers",
            "openstack_compute_instance_v2",
            json!({"id": "2", "name": "stack-1", "network": [{"fixed_ip_v4": "10.0.0.20"}], "user_data": "HUSH"}),
        ),
        (
            "rke-workers",
            "openstack_networking_floatingip_v2",
            json!({"address": "192.0.2.20", "fixed_ip": "10.0.0.20"}),
        ),
        (
            "nodes",
            "aws_instance",
            json!({"id": "i-3", "private_ip": "10.0.0.30", "public_ip": "192.0.2.30", "tags": {"Role": "bastion"}}),
        ),
        ("pool", "aws_instances", json!({"private_ips": ["10.0.0.40", "10.0.0.20"]})),
    ];
    let wanted = r"
name: imported
kubernetes: {version: 1.34.3}
access: {ssh: {bastion: {address: 192.0.2.30}}}
controlPlane: {hosts: [{name: osc-control-plane-0, address: 192.0.2.10, privateAddress: 10.0.0.10}]}
pools: {workers: {hosts: [{name: stack-1, address: 192.0.2.20, privateAddress: 10.0.0.20}, {name: 10.0.0.40, address: 10.0.0.40}]}}
";
    for text in both_forms(&resources) {
        assert_gives(
            Terraform,
            &[("state", &text)],
            wanted,
            &["Roles were read from names and tags"],
        );
    }
}

#[test]
fn a_state_that_gives_no_cluster_says_why() {
    let of = |kind, values| both_forms(&[("a", kind, values)])[0].clone();
    assert_refused(
        Terraform,
        &of("aws_autoscaling_group", json!({})),
        "machines of autoscaling groups",
    );
    assert_refused(
        Terraform,
        &of("aws_instance", json!({"private_ip": "10.0.0.1"})),
        "is called a control plane",
    );
    assert_refused(Terraform, &of("aws_vpc", json!({})), "has no hosts");
    assert_refused(Terraform, r#"{"version": 3, "modules": []}"#, "0.12 or later");
}
