//! Terraform's state, or what `terraform show -json` prints of it.

use std::collections::BTreeSet;
use std::path::Path;

use kubewright_node::Failure;
use serde_json::Value;

use super::rke;
use crate::definition::{Definition, Login, Machine};
use crate::{files, wrong_kind};

const LIMIT: usize = 64 << 20;
/// What the provider of RKE works out by itself.
const OUTPUTS: [&str; 20] = [
    "id",
    "api_server_url",
    "ca_crt",
    "certificates",
    "client_cert",
    "client_key",
    "cluster_cidr",
    "cluster_dns_server",
    "cluster_domain",
    "control_plane_hosts",
    "etcd_hosts",
    "inactive_hosts",
    "internal_kube_config_yaml",
    "kube_admin_user",
    "kube_config_yaml",
    "rke_cluster_yaml",
    "rke_state",
    "running_system_images",
    "worker_hosts",
    "timeouts",
];

struct Resource<'a> {
    kind: &'a str,
    /// Such as `module.workers.aws_instance.node`.
    address: String,
    values: &'a Value,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|own| !own.is_empty())
}

fn of_state(state: &Value) -> Vec<Resource<'_>> {
    let mut all = Vec::new();
    for resource in list(&state["resources"]) {
        let address = ["module", "type", "name"]
            .iter()
            .filter_map(|key| text(&resource[key]))
            .collect::<Vec<_>>()
            .join(".");
        let kind = text(&resource["type"]).unwrap_or_default();
        let live = list(&resource["instances"]).iter().filter(|own| own["deposed"].is_null());
        all.extend(live.map(|own| Resource {
            kind,
            address: address.clone(),
            values: &own["attributes"],
        }));
    }
    all
}

fn of_module(module: &Value) -> Vec<Resource<'_>> {
    let live = list(&module["resources"]).iter().filter(|own| own["deposed_key"].is_null());
    let own = live.map(|own| {
        let [kind, address] = ["type", "address"].map(|key| text(&own[key]).unwrap_or_default());
        Resource { kind, address: address.to_owned(), values: &own["values"] }
    });
    own.chain(list(&module["child_modules"]).iter().flat_map(of_module)).collect()
}

pub(crate) fn read(path: &Path, definition: &mut Definition) -> Result<(), Failure> {
    let kind = "a state of Terraform 0.12 or later, or what `terraform show -json` prints of one";
    let state: Value =
        serde_json::from_str(&files::text(path, LIMIT)?).map_err(|_| wrong_kind(path, kind))?;
    let all = if state["version"] == 4 {
        of_state(&state)
    } else if state["format_version"].is_string() && state["planned_values"].is_null() {
        of_module(&state["values"]["root_module"])
    } else {
        return Err(wrong_kind(path, kind));
    };
    let clusters: Vec<_> = all.iter().filter(|own| own.kind == "rke_cluster").collect();
    match clusters[..] {
        [] => machines(&all, path, definition)?,
        [cluster] => {
            let given =
                files::documents(text(&cluster.values["cluster_yaml"]).unwrap_or_default(), path)?;
            let mut values = cluster.values.as_object().cloned().unwrap_or_default();
            if let Some(Value::Object(file)) =
                given.into_iter().next().filter(|_| list(&cluster.values["nodes"]).is_empty())
            {
                values.remove("cluster_yaml");
                values.extend(file);
            }
            let mut root = definition.open(values);
            root.ignore(&OUTPUTS);
            rke::convert(root, definition);
        }
        _ => {
            let addresses: Vec<_> = clusters.iter().map(|own| own.address.as_str()).collect();
            let cause =
                format!("{} has several clusters: {}", path.display(), addresses.join(", "));
            return Err(Failure::permanent(cause)
                .with_hint("give one's `rke_cluster_yaml` to `import rke`"));
        }
    }
    let others: BTreeSet<_> =
        all.iter().map(|own| own.kind).filter(|own| *own != "rke_cluster").collect();
    if !others.is_empty() {
        definition.note(format!("These stay Terraform's: {}.", Vec::from_iter(others).join(", ")));
    }
    Ok(())
}

/// As a map, or as Outscale's list of keys and values.
fn tags(values: &Value) -> Vec<(&str, &str)> {
    let maps = ["tags", "metadata"].into_iter().filter_map(|key| values[key].as_object()).flatten();
    let pairs = maps.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    let listed = list(&values["tags"]).iter().filter_map(|own| {
        Some((own["key"].as_str().unwrap_or("role"), own["value"].as_str().or(own.as_str())?))
    });
    pairs.chain(listed).collect()
}

/// A public address that another resource has attached, which the machine's own may not show yet.
fn attached<'a>(all: &[Resource<'a>], machine: &Value, private: &str) -> Option<&'a str> {
    all.iter().find_map(|Resource { values, .. }| {
        let is_its = ["instance_id", "instance", "vm_id"]
            .iter()
            .any(|key| values[key].is_string() && values[key] == machine["id"]);
        let address =
            ["floating_ip", "public_ip", "address"].iter().find_map(|key| text(&values[key]));
        address.filter(|_| is_its || values["fixed_ip"] == private)
    })
}

fn machines(all: &[Resource<'_>], path: &Path, definition: &mut Definition) -> Result<(), Failure> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for resource in all {
        let values = resource.values;
        match resource.kind {
            "aws_instance" | "outscale_vm" | "openstack_compute_instance_v2" => {
                let private = [
                    &values["private_ip"],
                    &values["network"][0]["fixed_ip_v4"],
                    &values["access_ip_v4"],
                ];
                let Some(private) = private.into_iter().find_map(text) else {
                    definition
                        .note(format!("{} has no address, and is left out.", resource.address));
                    continue;
                };
                found.push((
                    resource,
                    private,
                    attached(all, values, private).or(text(&values["public_ip"])),
                ));
            }
            // Its two lists are not in the same order.
            "aws_instances" => found.extend(
                list(&values["private_ips"])
                    .iter()
                    .filter_map(text)
                    .map(|own| (resource, own, None)),
            ),
            _ => {}
        }
    }
    if found.is_empty() && all.iter().any(|own| own.kind == "aws_autoscaling_group") {
        let cause = format!(
            "{} has no hosts, since a state does not list the machines of autoscaling groups",
            path.display()
        );
        return Err(Failure::permanent(cause).with_hint("add an `aws_instances` data source for each group, or start anew with `kubewright init --provider aws`"));
    }
    for (resource, private, public) in found.into_iter().filter(|own| seen.insert(own.1)) {
        add(resource, private, public, definition);
    }
    if !definition.machines.is_empty()
        && definition.machines.iter().all(|own| !own.is_control_plane)
    {
        let cause = format!(
            "no machine in {} is called a control plane, a controller or a master",
            path.display()
        );
        return Err(Failure::permanent(cause).with_hint("give them the tag `role: control-plane`"));
    }
    definition.note("A state says nothing of roles, logins or the pod network. Roles were read from names and tags; check them, and set `access.ssh`.");
    Ok(())
}

fn add(resource: &Resource<'_>, private: &str, public: Option<&str>, definition: &mut Definition) {
    let tags = tags(resource.values);
    let name = tags
        .iter()
        .find(|own| own.0.eq_ignore_ascii_case("name"))
        .map(|own| own.1)
        .or(text(&resource.values["name"]));
    let roles = tags
        .iter()
        .filter(|own| own.0.to_lowercase().contains("role"))
        .flat_map(|&(key, value)| [key, value]);
    let said = roles
        .chain(name)
        .chain([resource.address.as_str()])
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let login = Login { address: public.unwrap_or(private).to_owned(), ..Login::default() };
    if says(&["bastion", "jump"]) {
        return definition.set_bastion(login);
    }
    let is_control_plane = says(&["control", "master"]);
    definition.machines.push(Machine {
        name: name.map(str::to_owned),
        login,
        private_address: Some(private.to_owned()),
        is_control_plane,
        has_etcd: says(&["etcd"]),
        runs_pods: !is_control_plane || says(&["worker"]),
        ..Machine::default()
    });
}
