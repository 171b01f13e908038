//! Kubespray's inventory, with the `group_vars` and `host_vars` beside it.

use std::path::Path;

use kubewright_node::Failure;
use serde_json::{Map, Value};

use crate::ansible::{Host, Inventory};
use crate::definition::{Definition, Login, Machine, flags, words};
use crate::section::Section;
use crate::wrong_kind;

const ADDRESS: [&str; 2] = ["ansible_host", "ansible_ssh_host"];
const CONTROL_PLANES: [&str; 2] = ["kube_control_plane", "kube_master"];
const WORKERS: &str = "kube_node";
const ARGUMENTS: [(&str, &str); 3] = [
    ("kube_kubeadm_apiserver_extra_args", "apiServer"),
    ("kube_kubeadm_controller_extra_args", "controllerManager"),
    ("kube_kubeadm_scheduler_extra_args", "scheduler"),
];

pub(crate) fn read(path: &Path, definition: &mut Definition) -> Result<(), Failure> {
    let mut inventory = Inventory::read(path)?;
    if !CONTROL_PLANES.iter().chain(&[WORKERS]).any(|group| inventory.has_group(group)) {
        return Err(wrong_kind(
            path,
            "an inventory of Kubespray, which has the groups kube_control_plane and kube_node",
        ));
    }
    // Kubespray makes this group by itself.
    for child in CONTROL_PLANES.iter().chain(&[WORKERS]) {
        inventory.add_child("k8s_cluster", child);
    }
    definition.name = std::path::absolute(path)
        .ok()
        .and_then(|own| Some(own.parent()?.file_name()?.to_string_lossy().into_owned()));
    let hosts = inventory.hosts(path.parent().unwrap_or(Path::new("")))?;
    let first = hosts.iter().position(is_control_plane);
    let of_cluster = first.map(|index| hosts[index].variables.clone()).unwrap_or_default();
    for (index, host) in hosts.iter().enumerate() {
        let (is_control_plane, runs_pods) = (is_control_plane(host), host.is_in(WORKERS));
        let (has_etcd, is_bastion) =
            (host.is_in("etcd"), host.is_in("bastion") || host.name == "bastion");
        let is_first = Some(index) == first;
        // What a host has in common with the first control plane is dealt with there.
        let is_node = is_control_plane || runs_pods || has_etcd;
        let is_shared = |key: &String| {
            !is_first && (!is_node || of_cluster.get(key) == host.variables.get(key))
        };
        let shared: Vec<_> =
            host.variables.keys().filter(|key| is_shared(key)).map(String::as_str).collect();
        let mut variables = open(host.variables.clone(), &shared, definition);
        let login = login(&mut variables, &host.name);
        if is_node {
            definition.machines.push(Machine {
                name: Some(host.name.clone()),
                login,
                private_address: variables.any_text(&["ip", "access_ip"]),
                is_control_plane,
                has_etcd,
                runs_pods,
                labels: variables.pairs("node_labels"),
                taints: variables.texts("node_taints").into_iter().collect(),
            });
        } else if is_bastion {
            definition.set_bastion(login);
        } else {
            definition.note(format!("The host {} has no role, and is left out.", host.name));
        }
        variables.ignore(&shared);
        if is_first {
            settings(variables, definition);
        }
    }
    Ok(())
}

fn is_control_plane(host: &Host) -> bool {
    CONTROL_PLANES.iter().any(|group| host.is_in(group))
}

/// Templates are not evaluated, nor the vault opened. One in an address is an error later.
fn open(variables: Map<String, Value>, shared: &[&str], definition: &Definition) -> Section {
    let is_opaque = |value: &Value| {
        ["{{", "{%", "$ANSIBLE_VAULT"].iter().any(|mark| value.to_string().contains(mark))
    };
    let known: Vec<_> = shared
        .iter()
        .copied()
        .filter(|key| !ADDRESS.contains(key) && is_opaque(&variables[*key]))
        .collect();
    let mut section = definition.open(variables);
    section.ignore(&known);
    section.refuse(|key, value| !ADDRESS.contains(&key) && is_opaque(value));
    section
}

fn login(variables: &mut Section, name: &str) -> Login {
    Login {
        address: variables.any_text(&ADDRESS).unwrap_or(name.to_owned()),
        port: variables.any_text(&["ansible_port", "ansible_ssh_port"]),
        user: variables.any_text(&["ansible_user", "ansible_ssh_user"]),
        key: variables.any_text(&["ansible_ssh_private_key_file", "ansible_private_key_file"]),
    }
}

fn settings(mut variables: Section, definition: &mut Definition) {
    definition.version = variables.text("kube_version");
    definition.set_pod_network(&variables.text("kube_network_plugin").unwrap_or("calico".into()));
    definition
        .set_range("pods", &variables.text("kube_pods_subnet").unwrap_or("10.233.64.0/18".into()));
    definition.set_range(
        "services",
        &variables.text("kube_service_addresses").unwrap_or("10.233.0.0/18".into()),
    );
    definition.set_endpoint(&mut variables.section("loadbalancer_apiserver"), "address");
    let mut names = variables.texts("supplementary_addresses_in_ssl_keys");
    let domain = variables.text("apiserver_loadbalancer_domain_name");
    names.extend(domain.filter(|own| !names.contains(own)));
    definition.set(&["access", "api", "names"], names);
    for (theirs, ours) in ARGUMENTS {
        definition.add_arguments(ours, variables.lists(theirs));
    }
    definition.add_arguments("kubelet", flags(words(&variables.texts("kubelet_custom_flags"))));
    // A proxy's address may hold a password.
    variables.refuse(|key, value| key.ends_with("_proxy") && value.to_string().contains('@'));
    if let Some(url) = variables.any_text(&["https_proxy", "http_proxy"]) {
        let except = [variables.texts("no_proxy"), variables.texts("additional_no_proxy")]
            .concat()
            .join(",");
        definition.set(&["nodeDefaults", "proxy", "url"], url);
        definition.set(
            &["nodeDefaults", "proxy", "except"],
            except.split(',').map(str::trim).filter(|own| !own.is_empty()).collect::<Value>(),
        );
    }
}
