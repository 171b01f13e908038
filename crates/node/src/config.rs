//! A node's whole configuration, as one value.

use std::collections::BTreeSet;
use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Backups, ClusterId, Digest, HttpProxy, NodeName, Role, Secret, System, Taint};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeConfig {
    pub format: u32,
    pub cluster: ClusterId,
    pub cluster_name: String,
    pub name: NodeName,
    pub address: Ipv4Addr,
    pub host: HostKind,
    /// How a cloud's controller knows the machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
    pub release: Release,
    pub network: Network,
    /// The backends of the node's API proxy.
    pub api_servers: Vec<Ipv4Addr>,
    pub kubelet: Tunable,
    pub files: Vec<File>,
    /// Absent on a node whose image has all that it needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<System>,
    /// Absent on a worker.
    pub control_plane: Option<ControlPlane>,
}

/// Whether a node has a kernel of its own to tune.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HostKind {
    Machine,
    Container,
}

/// The versions that a cluster runs, and where their images are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub kubernetes: String,
    pub image_repository: String,
    pub etcd_tag: String,
    pub coredns_tag: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Network {
    pub pods: Ipv4Net,
    pub services: Ipv4Net,
    pub plugin: PodNetwork,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PodNetwork {
    Vxlan,
    /// The cloud's route tables carry each node's range.
    CloudRoutes,
    /// Somebody else installs one.
    External,
}

/// A command-line flag, without its dashes. A name may repeat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    pub value: String,
}

/// The user's additions to a component that takes flags and a configuration file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tunable {
    pub arguments: Vec<Argument>,
    pub config: Map<String, Value>,
}

/// The user's additions to a static pod.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Component {
    pub arguments: Vec<Argument>,
    pub volumes: Vec<Volume>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub host_path: String,
    pub mount_path: String,
    pub read_only: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlane {
    /// Names and addresses that the API's certificate carries beside kubeadm's own.
    pub certificate_names: Vec<String>,
    pub api_server: Component,
    pub controller_manager: Component,
    pub scheduler: Component,
    pub etcd: Component,
    pub audit: Audit,
    pub kube_proxy: Tunable,
    pub dns: Dns,
    pub backups: Backups,
}

impl ControlPlane {
    pub(crate) fn static_pods(&self) -> impl Serialize {
        // Exhaustive, so that a new field cannot miss its section.
        let Self {
            certificate_names,
            api_server,
            controller_manager,
            scheduler,
            etcd,
            audit,
            kube_proxy: _,
            dns: _,
            backups: _,
        } = self;
        (certificate_names, api_server, controller_manager, scheduler, etcd, audit)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Dns {
    /// No two share a node.
    pub replicas: usize,
    /// The user's taints on control planes. CoreDNS tolerates them, so that it always has a place.
    pub tolerations: BTreeSet<Taint>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    /// The user's policy in place of ours.
    pub policy: Option<String>,
    pub max_age_days: u64,
}

/// One of the user's files. It may hold a secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub path: PathBuf,
    pub mode: u32,
    base64: Secret,
}

impl File {
    pub fn new(path: PathBuf, mode: u32, contents: &[u8]) -> Self {
        Self { path, mode, base64: Secret::new(BASE64_STANDARD.encode(contents)) }
    }

    pub fn contents(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(self.base64.expose())
    }
}

/// What every cluster runs as ordinary workloads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Addon {
    KubeProxy,
    Coredns,
}

impl fmt::Display for Addon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::KubeProxy => "kube-proxy",
            Self::Coredns => "coredns",
        })
    }
}

impl NodeConfig {
    pub const FORMAT: u32 = 1;

    pub fn role(&self) -> Role {
        if self.control_plane.is_some() { Role::ControlPlane } else { Role::Worker }
    }

    pub fn proxy(&self) -> Option<&HttpProxy> {
        self.system.as_ref()?.proxy.as_ref()
    }

    /// The digest of all that kubeadm's configuration in the cluster is made from.
    pub fn set_up_digest(&self) -> Digest {
        let static_pods = self.control_plane.as_ref().map(ControlPlane::static_pods);
        Digest::of(&(&self.release, &self.network, &self.kubelet, static_pods))
    }

    /// The digest of all that an add-on is made from. Its workload carries it as an annotation.
    pub fn addon_digest(&self, addon: Addon) -> Digest {
        let kube_proxy = self.control_plane.as_ref().map(|control_plane| &control_plane.kube_proxy);
        let dns = self.control_plane.as_ref().map(|control_plane| &control_plane.dns);
        match addon {
            Addon::KubeProxy => Digest::of(&(&self.release.kubernetes, &self.network, kube_proxy)),
            Addon::Coredns => Digest::of(&(&self.release.coredns_tag, &self.network, dns)),
        }
    }
}
