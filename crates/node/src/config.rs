//! A node's whole configuration, as one value.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{ClusterId, Digest, NodeName, Role, Secret, System, Taint};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeConfig {
    pub format: u32,
    pub cluster: ClusterId,
    pub cluster_name: String,
    pub name: NodeName,
    pub address: Ipv4Addr,
    pub host: HostKind,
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

/// A part of the configuration that changes as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Section {
    Identity,
    Release,
    Network,
    ApiProxy,
    Kubelet,
    Files,
    ControlPlane,
    Addons,
    System,
}

impl Section {
    /// Whether a node that runs Kubernetes takes a change with no restart of a pod.
    pub fn changes_in_place(self) -> bool {
        match self {
            Self::ApiProxy | Self::Files | Self::Addons | Self::System => true,
            Self::Identity | Self::Release | Self::Network | Self::Kubelet | Self::ControlPlane => {
                false
            }
        }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Identity => "name or address",
            Self::Release => "version",
            Self::Network => "network",
            Self::ApiProxy => "list of API servers",
            Self::Kubelet => "kubelet settings",
            Self::Files => "files",
            Self::ControlPlane => "control-plane settings",
            Self::Addons => "kube-proxy or CoreDNS settings",
            Self::System => "proxy, certificates, registries or boot commands",
        })
    }
}

/// A digest of each section. A node reports it, so a plan can say what changed without its secrets.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(BTreeMap<Section, Digest>);

impl Fingerprint {
    /// The sections in which `applied` is not this.
    pub fn differences(&self, applied: &Self) -> Vec<Section> {
        self.0
            .iter()
            .filter(|(section, digest)| applied.0.get(section) != Some(digest))
            .map(|(s, _)| *s)
            .collect()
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

    pub fn fingerprint(&self) -> Fingerprint {
        // Both patterns are exhaustive, so that a new field cannot miss its section.
        let Self {
            format: _,
            cluster,
            cluster_name,
            name,
            address,
            host,
            release,
            network,
            api_servers,
            kubelet,
            files,
            system,
            control_plane,
        } = self;
        let mut sections = BTreeMap::from([
            (Section::Identity, Digest::of(&(cluster, cluster_name, name, address, host))),
            (Section::Release, Digest::of(release)),
            (Section::Network, Digest::of(network)),
            (Section::ApiProxy, Digest::of(api_servers)),
            (Section::Kubelet, Digest::of(kubelet)),
            (Section::Files, Digest::of(files)),
        ]);
        sections.extend(system.iter().map(|system| (Section::System, Digest::of(system))));
        if let Some(control_plane) = control_plane {
            let ControlPlane {
                certificate_names,
                api_server,
                controller_manager,
                scheduler,
                etcd,
                audit,
                kube_proxy,
                dns,
            } = control_plane;
            let static_pods =
                (certificate_names, api_server, controller_manager, scheduler, etcd, audit);
            sections.insert(Section::ControlPlane, Digest::of(&static_pods));
            sections.insert(Section::Addons, Digest::of(&(kube_proxy, dns)));
        }
        Fingerprint(sections)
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
