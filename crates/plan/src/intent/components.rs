//! The user's settings for the components of Kubernetes.

use kubewright_node::{Argument, Audit, Component, ControlPlane, Dns, Tunable, Volume};
use kubewright_spec::{ControlPlaneComponent, ExtraArgs, KeyPath};

use super::{Capabilities, Reader, kube_proxy};

/// Flags that carry a node's identity, the cluster's ranges, or a port that the agent probes.
/// Another value would break the cluster or one of its safety rules.
fn fixed_flags(component: &str) -> &'static [&'static str] {
    match component {
        "apiServer" => {
            &["advertise-address", "secure-port", "service-cluster-ip-range", "client-ca-file"]
        }
        "controllerManager" => {
            &["secure-port", "cluster-cidr", "service-cluster-ip-range", "allocate-node-cidrs"]
        }
        "scheduler" => &["secure-port"],
        "etcd" => &[
            "name",
            "data-dir",
            "wal-dir",
            "config-file",
            "force-new-cluster",
            "initial-cluster",
            "initial-cluster-state",
            "initial-cluster-token",
            "initial-advertise-peer-urls",
            "advertise-client-urls",
        ],
        "kubelet" => &[
            "hostname-override",
            "node-ip",
            "config",
            "kubeconfig",
            "bootstrap-kubeconfig",
            "cert-dir",
        ],
        _ => &[],
    }
}

/// Whether `extraArgs` of the component with this key may have this name.
pub fn takes_argument(component: &str, name: &str) -> bool {
    !fixed_flags(component).contains(&name) && (component != "kubeProxy" || kube_proxy::takes(name))
}

pub(super) fn arguments(
    reader: &mut Reader<'_>,
    component: &str,
    given: &ExtraArgs,
) -> Vec<Argument> {
    for (name, _) in given.iter().filter(|(name, _)| fixed_flags(component).contains(name)) {
        let key = KeyPath::from(["kubernetes", component, "extraArgs", name]);
        reader.refuse(
            &key,
            format!("kubewright sets `{name}` itself, and relies on its value"),
            "remove it",
        );
    }
    given
        .iter()
        .map(|(name, value)| Argument { name: name.to_owned(), value: value.to_owned() })
        .collect()
}

fn static_pod(
    reader: &mut Reader<'_>,
    component: &str,
    given: &ControlPlaneComponent,
) -> Component {
    let volumes = given.extra_volumes.iter().map(|volume| Volume {
        host_path: volume.host_path.to_string(),
        mount_path: volume.mount_path.to_string(),
        read_only: false,
    });
    Component {
        arguments: arguments(reader, component, &given.extra_args),
        volumes: volumes.collect(),
    }
}

/// All but the certificate's names and DNS, which depend on the provider and the nodes.
pub(super) fn control_plane(reader: &mut Reader<'_>, provider: &Capabilities) -> ControlPlane {
    let kubernetes = &reader.file.spec.kubernetes;
    ControlPlane {
        certificate_names: Vec::new(),
        api_server: static_pod(reader, "apiServer", &kubernetes.api_server),
        controller_manager: static_pod(reader, "controllerManager", &kubernetes.controller_manager),
        scheduler: static_pod(reader, "scheduler", &kubernetes.scheduler),
        etcd: static_pod(reader, "etcd", &kubernetes.etcd),
        audit: audit(reader),
        kube_proxy: kube_proxy::settings(reader),
        dns: Dns::default(),
        backups: super::backups::read(reader, provider),
    }
}

fn audit(reader: &mut Reader<'_>) -> Audit {
    let log = &reader.file.spec.kubernetes.audit_log;
    let key = KeyPath::from(["kubernetes", "auditLog", "policy"]);
    let policy = log.policy.as_ref().and_then(|path| reader.text(&key, path));
    Audit { policy, max_age_days: log.max_age_days() }
}

pub(super) fn kubelet(reader: &mut Reader<'_>) -> Tunable {
    let given = &reader.file.spec.kubernetes.kubelet;
    Tunable {
        arguments: arguments(reader, "kubelet", &given.extra_args),
        config: given.config.clone(),
    }
}
