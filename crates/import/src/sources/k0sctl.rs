//! `k0sctl.yaml`, with k0s's configuration in it or in a second document.

use std::path::Path;

use kubewright_node::Failure;
use serde_json::Value;

use crate::definition::{Definition, Login, Machine, flags, words};
use crate::section::Section;
use crate::{files, wrong_kind};

const HEAD: [&str; 2] = ["apiVersion", "kind"];

pub(crate) fn read(path: &Path, definition: &mut Definition) -> Result<(), Failure> {
    let (mut root, mut config) = (None, None);
    for document in files::yaml(path)? {
        let Value::Object(map) = document else { continue };
        let [version, kind] =
            HEAD.map(|key| map.get(key).and_then(Value::as_str).unwrap_or_default());
        match version.split('/').next() {
            Some("k0sctl.k0sproject.io") if root.is_none() => root = Some(definition.open(map)),
            Some("k0s.k0sproject.io") if config.is_none() => config = Some(definition.open(map)),
            _ => definition
                .note(format!("A further document, of the kind {kind}, is not carried over.")),
        }
    }
    let mut root = root.ok_or_else(|| wrong_kind(path, "a file of k0sctl"))?;
    root.ignore(&HEAD);
    definition.name = root.section("metadata").text("name");
    let mut spec = root.section("spec");
    for section in spec.sections("hosts") {
        host(section, definition);
    }
    let mut k0s = spec.section("k0s");
    definition.version = k0s.text("version");
    let mut config = config.unwrap_or_else(|| k0s.section("config"));
    config.ignore(&[&HEAD[..], &["metadata"]].concat());
    settings(config.section("spec"), definition);
    Ok(())
}

fn login(ssh: &mut Section) -> Login {
    let (address, user) =
        (ssh.text("address").unwrap_or_default(), ssh.text("user").or(Some("root".into())));
    Login { address, port: ssh.text("port"), user, key: ssh.text("keyPath") }
}

fn host(mut host: Section, definition: &mut Definition) {
    let way = if host.has("openSSH") { "openSSH" } else { "ssh" };
    if !host.has(way) || host.flag("reset") == Some(true) {
        return definition
            .note("Hosts that are marked `reset`, or are not reached by SSH, are left out.");
    }
    let (mut ssh, role) = (host.section(way), host.text("role").unwrap_or_default().to_lowercase());
    let is_control_plane = ["controller", "controller+worker", "single"].contains(&role.as_str());
    if !is_control_plane && role != "worker" {
        definition.note(format!("k0s has no role `{role}`, so a host with that is a worker."));
    }
    if ssh.has("bastion") {
        let bastion = login(&mut ssh.section("bastion"));
        match definition.file["access"]["ssh"]["bastion"]["address"].as_str() {
            Some(first) if first != bastion.address => {
                definition.note(format!(
                    "There is one bastion for all hosts, so {} is left out.",
                    bastion.address
                ));
            }
            _ => definition.set_bastion(bastion),
        }
    }
    let mut given = flags(words(&host.texts("installFlags")));
    let mut items = |name: &str| given.remove(name).into_iter().flatten().collect::<Vec<_>>();
    let split = |texts: Vec<String>| {
        texts
            .join(",")
            .split(',')
            .filter(|own| !own.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let label = |text: &String| {
        text.split_once('=')
            .map_or((text.clone(), String::new()), |(key, value)| (key.into(), value.into()))
    };
    let is_untainted = (host.flag("noTaints") == Some(true)) | (items("no-taints") == ["true"]);
    let machine = Machine {
        name: host.text("hostname"),
        login: login(&mut ssh),
        private_address: host.text("privateAddress"),
        is_control_plane,
        has_etcd: false,
        runs_pods: !is_control_plane || role == "single" || is_untainted,
        labels: split(items("labels")).iter().map(label).collect(),
        taints: split(items("taints")).into_iter().collect(),
    };
    definition.machines.push(machine);
    let of_kubelet = flags(words(&items("kubelet-extra-args")));
    if !of_kubelet.is_empty() {
        definition.note("A host's arguments of the kubelet are now those of every node.");
    }
    definition.add_arguments("kubelet", of_kubelet);
    definition
        .leftovers
        .borrow_mut()
        .extend(given.into_keys().map(|name| format!("spec.hosts.installFlags --{name}")));
}

fn settings(mut spec: Section, definition: &mut Definition) {
    let mut api = spec.section("api");
    definition.set(&["access", "api", "names"], api.texts("sans"));
    definition.set_endpoint(&mut api, "externalAddress");
    definition.add_arguments("apiServer", api.lists("extraArgs"));
    for component in ["controllerManager", "scheduler"] {
        definition.add_arguments(component, spec.section(component).lists("extraArgs"));
    }
    definition.add_arguments("etcd", spec.section("storage").section("etcd").lists("extraArgs"));
    let mut network = spec.section("network");
    definition.set_pod_network(&network.text("provider").unwrap_or("kuberouter".into()));
    definition.set_range("pods", &network.text("podCIDR").unwrap_or("10.244.0.0/16".into()));
    definition.set_range("services", &network.text("serviceCIDR").unwrap_or("10.96.0.0/12".into()));
}
