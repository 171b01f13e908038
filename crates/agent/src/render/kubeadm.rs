//! kubeadm's configuration. Each document is JSON, which kubeadm reads as YAML.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use kubewright_node::{
    API_SERVER_PORT, Component, ControlPlane, HostKind, JoinToken, NodeConfig, Taint, Tunable,
    Volume,
};
use serde_json::{Map, Value, json};

use super::api_server;
use crate::probe::services::SystemPod;
use crate::{paths, proxy};

const API_VERSION: &str = "kubeadm.k8s.io/v1beta4";

/// At its default of 20 requests a second, a new leader takes seconds to start its controllers.
const API_RATE: [(&str, &str); 2] = [("kube-api-qps", "100"), ("kube-api-burst", "200")];

/// The group that kubeadm's rules allow to join as a node.
pub(crate) const JOINERS: &str = "system:bootstrappers:kubeadm:default-node-token";

pub(crate) fn init(config: &NodeConfig, control_plane: &ControlPlane) -> String {
    let init = json!({
        "apiVersion": API_VERSION,
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": config.address, "bindPort": API_SERVER_PORT},
        "nodeRegistration": {"name": config.name},
        "patches": {"directory": paths::KUBEADM_PATCHES},
        // kubeadm always makes a token. Ours come when a node is to join, so this one just expires.
        "bootstrapTokens": [{"ttl": "1s", "groups": [JOINERS]}],
    });
    [
        init,
        cluster(config, control_plane),
        kubelet(config),
        kube_proxy(config, &control_plane.kube_proxy),
    ]
    .map(|document| format!("{document:#}\n"))
    .join("---\n")
}

fn cluster(config: &NodeConfig, control_plane: &ControlPlane) -> Value {
    let mut api_server = component(
        &api_server::arguments(&control_plane.audit),
        api_server::volumes(),
        &control_plane.api_server,
    );
    api_server["certSANs"] = json!(control_plane.certificate_names);
    // With `new`, a member whose folder was emptied would start an empty cluster.
    let etcd_arguments =
        arguments(&[("initial-cluster-state", "existing".to_owned())], &control_plane.etcd);
    let mut cluster = json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterConfiguration",
        "clusterName": config.cluster_name,
        "kubernetesVersion": format!("v{}", config.release.kubernetes),
        "imageRepository": config.release.image_repository,
        "controlPlaneEndpoint": proxy::ADDRESS,
        "encryptionAlgorithm": "ECDSA-P256",
        "networking": {"podSubnet": config.network.pods, "serviceSubnet": config.network.services},
        "dns": {"imageTag": config.release.coredns_tag},
        "etcd": {"local": {"imageTag": config.release.etcd_tag, "extraArgs": etcd_arguments}},
        "apiServer": api_server,
        "controllerManager": self_signed(SystemPod::ControllerManager, &API_RATE, &control_plane.controller_manager),
        "scheduler": self_signed(SystemPod::Scheduler, &[], &control_plane.scheduler),
    });
    if config.host == HostKind::Container {
        // Such nodes share their cores, so they trade memory for less collecting of garbage.
        // The node image gives its units the same value, which pods do not inherit.
        let lazy = json!({"extraEnvs": [{"name": "GOGC", "value": "300"}]});
        let all = json!({"etcd": {"local": lazy}, "apiServer": lazy, "controllerManager": lazy, "scheduler": lazy});
        json_patch::merge(&mut cluster, &all);
    }
    cluster
}

/// A component that serves with the certificate that the agent has made for it.
fn self_signed(pod: SystemPod, flags: &[(&str, &str)], users: &Component) -> Value {
    let folder = format!("{}/{}", paths::SERVING_CERTIFICATES, pod.name());
    let flags = flags.iter().map(|&(name, value)| (name, value.to_owned()));
    let ours: Vec<_> = flags.chain([("cert-dir", folder.clone())]).collect();
    let volume = Volume { host_path: folder.clone(), mount_path: folder, read_only: true };
    component(&ours, vec![volume], users)
}

fn component(
    our_arguments: &[(&str, String)],
    our_volumes: Vec<Volume>,
    users: &Component,
) -> Value {
    let volumes = our_volumes.into_iter().chain(users.volumes.iter().cloned()).enumerate().map(
        |(index, volume)| {
            json!({
                "name": format!("extra-{index}"),
                "hostPath": volume.host_path,
                "mountPath": volume.mount_path,
                "readOnly": volume.read_only,
            })
        },
    );
    json!({"extraArgs": arguments(our_arguments, users), "extraVolumes": volumes.collect::<Value>()})
}

/// kubeadm has no `extraVolumes` for etcd.
pub(crate) fn etcd_patch(users: &Component) -> String {
    let (volumes, mounts): (Vec<_>, Vec<_>) = (users.volumes.iter().enumerate())
        .map(|(index, volume)| {
            let name = format!("extra-{index}");
            (
                json!({"name": name, "hostPath": {"path": volume.host_path}}),
                json!({"name": name, "mountPath": volume.mount_path, "readOnly": volume.read_only}),
            )
        })
        .unzip();
    json!({"spec": {"volumes": volumes, "containers": [{"name": "etcd", "volumeMounts": mounts}]}})
        .to_string()
}

/// Our flags, less those that the user sets, and then the user's.
fn arguments(ours: &[(&str, String)], users: &Component) -> Value {
    let kept = ours
        .iter()
        .filter(|(name, _)| users.arguments.iter().all(|argument| argument.name != *name));
    kept.map(|(name, value)| (*name, value))
        .chain(users.arguments.iter().map(|argument| (argument.name.as_str(), &argument.value)))
        .map(|(name, value)| json!({"name": name, "value": without_expansion(value)}))
        .collect()
}

/// Kubernetes expands `$(NAME)` and `$$` in a container's command.
pub(crate) fn without_expansion(text: &str) -> String {
    text.replace('$', "$$")
}

fn kubelet(config: &NodeConfig) -> Value {
    let mut ours = match config.host {
        HostKind::Machine => json!({}),
        HostKind::Container => json!({
            // A container may neither lower an OOM score nor raise a hard limit.
            "oomScoreAdj": 0,
            "maxOpenFiles": 10000,
            "failSwapOn": false,
            "failCgroupV1": false,
            "resolvConf": paths::CONTAINER_RESOLV_CONF,
            // The disk is the host's, and the preloaded images could not be pulled again.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
        }),
    };
    if config.system.is_some() {
        ours["resolvConf"] = paths::POD_RESOLV_CONF.into();
        if config.host == HostKind::Container {
            // In a container that we did not make, the kernel's settings may be out of reach.
            ours["featureGates"] = json!({"KubeletInUserNamespace": true});
        }
    }
    document("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", ours, &config.kubelet.config)
}

fn kube_proxy(config: &NodeConfig, users: &Tunable) -> Value {
    let ours = match config.host {
        HostKind::Machine => json!({"mode": "nftables"}),
        // The size of the connection table is a setting of the host's kernel.
        HostKind::Container => {
            json!({"mode": "nftables", "oomScoreAdj": 0, "conntrack": {"maxPerCore": 0}})
        }
    };
    document("kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration", ours, &users.config)
}

fn document(api_version: &str, kind: &str, mut ours: Value, users: &Map<String, Value>) -> Value {
    json_patch::merge(&mut ours, &Value::Object(users.clone()));
    json_patch::merge(&mut ours, &json!({"apiVersion": api_version, "kind": kind}));
    ours
}

pub(crate) fn join(config: &NodeConfig, discovery_path: &str, taints: &BTreeSet<Taint>) -> String {
    // `upgrade node` of kubeadm 1.35.0 fails on a kubelet that it has given no flag.
    let flags = json!([{"name": "hostname-override", "value": config.name}]);
    json!({
        "apiVersion": API_VERSION,
        "kind": "JoinConfiguration",
        "discovery": {"file": {"kubeConfigPath": discovery_path}},
        "nodeRegistration": {"name": config.name, "taints": taints, "kubeletExtraArgs": flags},
    })
    .to_string()
}

/// Discovery from a file need not wait for the controller manager to sign `cluster-info`.
pub(crate) fn discovery(ca_certificate: &[u8], token: &JoinToken) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "cluster", "cluster": {
            "server": format!("https://{}", proxy::ADDRESS),
            "certificate-authority-data": BASE64_STANDARD.encode(ca_certificate),
        }}],
        "users": [{"name": "joiner", "user": {"token": format!("{}.{}", token.id, token.secret.expose())}}],
        "contexts": [{"name": "join", "context": {"cluster": "cluster", "user": "joiner"}}],
        "current-context": "join",
    })
    .to_string()
}

#[cfg(test)]
mod tests {
    use kubewright_node::Argument;

    use super::*;

    #[test]
    fn the_users_flags_replace_ours_may_repeat_and_stay_text() {
        let flag = |name: &str, value: &str| Argument { name: name.into(), value: value.into() };
        let users = Component {
            arguments: vec![flag("a", "1"), flag("a", "$(HOME) $$")],
            volumes: Vec::new(),
        };
        assert_eq!(
            arguments(&[("a", "ours".into()), ("b", "ours".into())], &users),
            json!([
                {"name": "b", "value": "ours"},
                {"name": "a", "value": "1"},
                {"name": "a", "value": "$$(HOME) $$$$"},
            ])
        );
    }

    #[test]
    fn the_users_configuration_merges_into_ours_at_any_depth() {
        let users = json!({"conntrack": {"min": 1}, "mode": "iptables"});
        let ours = json!({"mode": "nftables", "conntrack": {"maxPerCore": 0}});
        assert_eq!(
            document("v1", "K", ours, users.as_object().unwrap()),
            json!({"apiVersion": "v1", "kind": "K", "mode": "iptables", "conntrack": {"maxPerCore": 0, "min": 1}})
        );
    }
}
