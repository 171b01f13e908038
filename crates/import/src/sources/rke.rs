//! RKE's `cluster.yml`. Terraform's `rke_cluster` has the same keys.

use std::path::Path;

use kubewright_node::Failure;
use serde_json::{Value, json};

use crate::definition::{Definition, Login, Machine, number};
use crate::nodes::slug;
use crate::section::Section;
use crate::{files, wrong_kind};

/// Theirs and ours.
const COMPONENTS: [(&str, &str); 6] = [
    ("kube-api", "apiServer"),
    ("kube-controller", "controllerManager"),
    ("scheduler", "scheduler"),
    ("etcd", "etcd"),
    ("kubelet", "kubelet"),
    ("kubeproxy", "kubeProxy"),
];

pub(crate) fn read(path: &Path, definition: &mut Definition) -> Result<(), Failure> {
    match files::yaml(path)?.into_iter().next() {
        Some(Value::Object(map))
            if ["nodes", "services", "cluster_name"].iter().any(|key| map.contains_key(*key))
                && !map.contains_key("kind") =>
        {
            convert(definition.open(map), definition);
            Ok(())
        }
        _ => Err(wrong_kind(path, "a cluster.yml of RKE")),
    }
}

pub(super) fn convert(mut root: Section, definition: &mut Definition) {
    (definition.name, definition.version) =
        (root.text("cluster_name"), root.text("kubernetes_version"));
    let usual_key = root.text("ssh_key_path");
    for mut node in root.sections("nodes") {
        let roles = [node.texts("role"), node.texts("roles")].concat().join(",").to_lowercase();
        let has = |role| roles.split(',').any(|own| own.trim() == role);
        for other in roles
            .split(',')
            .map(str::trim)
            .filter(|own| !["controlplane", "etcd", "worker", ""].contains(own))
        {
            definition.note(format!("RKE has no role `{other}`, so that is left out."));
        }
        let machine = Machine {
            name: node.any_text(&["hostname_override", "node_name"]),
            login: login(&mut node, usual_key.as_ref(), definition),
            private_address: node.text("internal_address"),
            is_control_plane: has("controlplane"),
            has_etcd: has("etcd"),
            runs_pods: has("worker"),
            labels: node.pairs("labels"),
            taints: node.sections("taints").into_iter().map(taint).collect(),
        };
        definition.machines.push(machine);
    }
    let mut bastion = root.section("bastion_host");
    if bastion.has("address") {
        let login = login(&mut bastion, usual_key.as_ref(), definition);
        definition.set_bastion(login);
    }
    // We always try the agent.
    for section in [&mut root, &mut bastion] {
        section.ignore(&["ssh_agent_auth"]);
    }
    let mut authentication = root.section("authentication");
    definition.set(&["access", "api", "names"], authentication.texts("sans"));
    if let Some(other) = authentication.text("strategy").filter(|own| own != "x509") {
        definition.note(format!("The authentication by {other} becomes x509 alone."));
    }
    definition.set_pod_network(&root.section("network").text("plugin").unwrap_or("canal".into()));
    services(root.section("services"), definition);
    for registry in root.sections("private_registries") {
        registry_login(registry, definition);
    }
    definition.note("RKE's ingress controller and metrics-server are not installed.");
}

fn login(section: &mut Section, usual_key: Option<&String>, definition: &mut Definition) -> Login {
    if section.text("ssh_key").is_some() {
        definition.note("A private key that was written in the file is left out. Name its file in `access.ssh.key`.");
    }
    section.ignore(&["ssh_agent_auth"]);
    let key = section.text("ssh_key_path").or(usual_key.cloned());
    Login {
        address: section.text("address").unwrap_or_default(),
        port: section.text("port"),
        user: section.text("user"),
        key,
    }
}

fn taint(mut taint: Section) -> String {
    let (key, value) =
        (taint.text("key").unwrap_or_default(), taint.text("value").map(|own| format!("={own}")));
    format!(
        "{key}{}:{}",
        value.unwrap_or_default(),
        taint.text("effect").unwrap_or("NoSchedule".into())
    )
}

fn services(mut services: Section, definition: &mut Definition) {
    for (theirs, ours) in COMPONENTS {
        let mut service = services.section(theirs);
        for key in ["extra_args", "extra_args_array"] {
            definition.add_arguments(ours, service.lists(key));
        }
        for (key, range) in [("pods", "cluster_cidr"), ("services", "service_cluster_ip_range")] {
            if let Some(ranges) = service.text(range) {
                definition.set_range(key, &ranges);
            }
        }
        // The other two do not run in a static pod.
        if !["kubelet", "kubeProxy"].contains(&ours) {
            let volume = |bind: &String| {
                let mut paths = bind.split(':');
                let host = paths.next();
                json!({"hostPath": host, "mountPath": paths.next().or(host)})
            };
            definition.set(
                &["kubernetes", ours, "extraVolumes"],
                service.texts("extra_binds").iter().map(volume).collect::<Value>(),
            );
        }
        if let Some(ports) = service.text("service_node_port_range") {
            definition
                .add_arguments(ours, [("service-node-port-range".to_owned(), vec![ports])].into());
        }
        if ours == "etcd" {
            backups(service, definition);
        }
    }
}

/// RKE takes them unless it is told not to.
fn backups(mut etcd: Section, definition: &mut Definition) {
    let (is_set, mut config) = (etcd.has("backup_config"), etcd.section("backup_config"));
    let (is_on, is_old_on) = (config.flag("enabled"), etcd.flag("snapshot"));
    if is_on == Some(false) || (!is_set && is_old_on == Some(false)) {
        return;
    }
    let every =
        config.text("interval_hours").map(|hours| hours + "h").or_else(|| etcd.text("creation"));
    definition.set(&["backup", "every"], every.unwrap_or("12h".into()));
    definition.set(&["backup", "keep"], number(&config.text("retention").unwrap_or("6".into())));
    let mut store = config.section("s3backupconfig");
    let Some(bucket) = store.text("bucket_name") else {
        return definition.set(&["backup", "url"], "file:///var/backups/kubewright");
    };
    let folder = store.text("folder").unwrap_or_default();
    definition.set(
        &["backup", "url"],
        format!("s3://{bucket}/{}", folder.trim_matches('/')).trim_end_matches('/'),
    );
    definition.set(&["backup", "region"], store.text("region"));
    let endpoint =
        store.text("endpoint").filter(|own| !own.trim_end_matches('/').ends_with(".amazonaws.com"));
    definition.set(
        &["backup", "endpoint"],
        endpoint.map(|own| if own.contains("://") { own } else { format!("https://{own}") }),
    );
    if store.any_text(&["access_key", "secret_key"]).is_some() {
        let id = definition.secret("the backups' access key", "BACKUP_ACCESS_KEY");
        let secret = definition.secret("the backups' secret key", "BACKUP_SECRET_KEY");
        definition.set(&["backup", "credentials"], json!({"accessKey": id, "secretKey": secret}));
    }
}

fn registry_login(mut registry: Section, definition: &mut Definition) {
    if !(registry.has("user") && registry.has("password")) {
        return;
    }
    let url = registry.text("url").unwrap_or("docker.io".into());
    let host = url.rsplit("://").next().and_then(|own| own.split('/').next()).unwrap_or_default();
    let variable = format!("REGISTRY_{}_PASSWORD", slug(host, "").replace('-', "_").to_uppercase());
    let password = definition.secret(&format!("the password for {host}"), &variable);
    registry.ignore(&["password"]);
    definition.set(
        &["nodeDefaults", "registries", host],
        json!({"username": registry.text("user"), "password": password}),
    );
}
