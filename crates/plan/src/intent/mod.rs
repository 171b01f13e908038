//! Intent: the cluster file together with the files that it names, as the nodes will get it.

mod components;
mod kube_proxy;
mod support;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use kubewright_node::{
    ControlPlane, Digest, File, HostKind, Marks, Network, NodeConfig, NodeName, PodNetwork,
    Release, Role, Taint, Tunable,
};
use kubewright_spec::versions::{PACKAGED_REGISTRY, PackagedRelease};
use kubewright_spec::{ClusterFile, KeyPath, NetworkPlugin, NodeSettings, Problem, Spec};

pub use self::support::ProviderKeys;
use crate::{ApiEndpoint, Record, Roster, Seat};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const NOT_A_BACKEND: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const POOL: &str = "kubewright/pool";
const DNS_REPLICAS: usize = 2;

#[derive(Debug, Clone)]
pub struct Intent {
    pub spec: Spec,
    pub roster: Roster,
    pub packages: &'static PackagedRelease,
    /// The digest of the agent that nodes should run.
    pub agent: Digest,
    seats: BTreeMap<Seat, SeatIntent>,
    kubelet: Tunable,
    control_plane: ControlPlane,
}

#[derive(Debug, Clone)]
struct SeatIntent {
    marks: Marks,
    files: Vec<File>,
}

/// What only the provider knows of a node's configuration.
#[derive(Debug, Clone)]
pub struct Topology {
    pub host: HostKind,
    pub api: ApiEndpoint,
    /// Of every node in the roster.
    pub addresses: BTreeMap<NodeName, Ipv4Addr>,
    pub control_planes: BTreeMap<NodeName, Ipv4Addr>,
}

/// Gathers the problems of a cluster file while its keys are turned into intent.
struct Reader<'a> {
    file: &'a ClusterFile,
    read: &'a dyn Fn(&Path) -> std::io::Result<Vec<u8>>,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    fn refuse(&mut self, key: &KeyPath, message: impl Into<String>, hint: impl Into<String>) {
        let problem = self.file.problem(key, message, hint);
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    fn contents(&mut self, key: &KeyPath, path: &Path) -> Vec<u8> {
        (self.read)(path).unwrap_or_else(|error| {
            let message = format!("cannot read {}: {error}", path.display());
            self.refuse(
                key,
                message,
                "a path in the cluster file is relative to that file's folder",
            );
            Vec::new()
        })
    }

    /// `section` holds `own`; `merged` is `own` over the defaults.
    fn seat(&mut self, section: KeyPath, own: &NodeSettings, merged: &NodeSettings) -> SeatIntent {
        let list = if own.files.is_some() { section } else { KeyPath::from(["nodeDefaults"]) }
            .key("files");
        let files = merged.files().iter().enumerate().map(|(index, file)| {
            support::check_file_path(
                self,
                &list.index(index).key("path"),
                Path::new(file.path.as_str()),
            );
            let contents = self.contents(&list.index(index).key("source"), &file.source);
            File::new(file.path.as_str().into(), file.mode.bits(), &contents)
        });
        let taints = merged.taints().iter().map(|taint| Taint {
            key: taint.key.clone(),
            value: taint.value.clone().unwrap_or_default(),
            effect: taint.effect.to_string(),
        });
        SeatIntent {
            marks: Marks { labels: merged.labels.clone(), taints: taints.collect() },
            files: files.collect(),
        }
    }
}

impl Intent {
    /// Fails with every key that cannot be honoured. `read` gives the files that the keys name.
    pub fn new(
        file: &ClusterFile,
        provider: &ProviderKeys,
        agent: Digest,
        read: &dyn Fn(&Path) -> std::io::Result<Vec<u8>>,
    ) -> Result<Self, Vec<Problem>> {
        let spec = &file.spec;
        let mut reader = Reader { file, read, problems: Vec::new() };
        support::check_keys(&mut reader, provider);
        let packages = support::packages(&mut reader);

        let section = KeyPath::from(["controlPlane"]);
        let mut founders =
            reader.seat(section, &spec.control_plane.settings, &spec.control_plane_settings());
        let mut control_plane = components::control_plane(&mut reader);
        control_plane.dns.tolerations.clone_from(&founders.marks.taints);
        mark_as_control_plane(&mut founders.marks, spec.control_planes_schedulable());
        let mut seats = BTreeMap::from([(Seat::ControlPlane, founders)]);
        for (name, pool) in &spec.pools {
            let section = KeyPath::from(["pools", name.as_str()]);
            let mut seat = reader.seat(section, &pool.settings, &spec.pool_settings(name));
            seat.marks.labels.entry(POOL.to_owned()).or_insert_with(|| name.to_string());
            seats.insert(Seat::Pool(name.to_string()), seat);
        }
        let kubelet = components::kubelet(&mut reader);
        let roster = Roster::of(spec);
        let takes_dns = |(_, seat): &(&NodeName, &Seat)| {
            seat.role() == Role::ControlPlane || seats[seat].marks.taints.is_empty()
        };
        control_plane.dns.replicas = roster.iter().filter(takes_dns).take(DNS_REPLICAS).count();

        reader.problems.sort_by_key(|problem| (problem.line, problem.column));
        let packages = packages.filter(|_| reader.problems.is_empty()).ok_or(reader.problems)?;
        Ok(Self { spec: spec.clone(), roster, packages, agent, seats, kubelet, control_plane })
    }

    /// What a cluster that is created now would pin.
    pub fn release(&self) -> Release {
        Release {
            kubernetes: self.packages.kubernetes.to_owned(),
            image_repository: PACKAGED_REGISTRY.to_owned(),
            etcd_tag: self.packages.etcd_tag(),
            coredns_tag: self.packages.coredns_tag(),
        }
    }

    pub fn network(&self) -> Network {
        let network = &self.spec.network;
        let plugin = if network.plugin == NetworkPlugin::Vxlan {
            PodNetwork::Vxlan
        } else {
            PodNetwork::External
        };
        Network { pods: network.pods, services: network.services, plugin }
    }

    fn seat(&self, node: &NodeName) -> (Role, &SeatIntent) {
        let seat = self.roster.seat(node).expect("only nodes of the roster are configured");
        (seat.role(), &self.seats[seat])
    }

    pub fn marks(&self, node: &NodeName) -> &Marks {
        &self.seat(node).1.marks
    }

    pub fn node_config(&self, record: &Record, topology: &Topology, node: &NodeName) -> NodeConfig {
        let (role, seat) = self.seat(node);
        NodeConfig {
            format: NodeConfig::FORMAT,
            cluster: record.id.clone(),
            cluster_name: record.name.clone(),
            name: node.clone(),
            address: topology.addresses[node],
            host: topology.host,
            release: record.release.clone(),
            network: self.network(),
            api_servers: topology.control_planes.values().copied().collect(),
            kubelet: self.kubelet.clone(),
            files: seat.files.clone(),
            control_plane: (role == Role::ControlPlane).then(|| ControlPlane {
                certificate_names: self.certificate_names(&topology.api),
                ..self.control_plane.clone()
            }),
        }
    }

    fn certificate_names(&self, api: &ApiEndpoint) -> Vec<String> {
        let users =
            self.spec.access.api.names.iter().map(|name| name.replace("{address}", &api.host));
        std::iter::once(api.host.clone()).chain(api.aliases.iter().cloned()).chain(users).collect()
    }

    /// Changes with anything that the user wrote or named, but not with how it was laid out.
    pub fn digest(&self) -> Digest {
        let files: Vec<_> = self.seats.values().map(|seat| &seat.files).collect();
        Digest::of(&(&self.spec, &self.agent, &self.control_plane, files))
    }
}

fn mark_as_control_plane(marks: &mut Marks, schedulable: bool) {
    marks.labels.insert(CONTROL_PLANE.to_owned(), String::new());
    if !schedulable {
        marks.labels.insert(NOT_A_BACKEND.to_owned(), String::new());
        let taint = Taint {
            key: CONTROL_PLANE.to_owned(),
            value: String::new(),
            effect: "NoSchedule".to_owned(),
        };
        marks.taints.retain(|users| !users.same_slot(&taint));
        marks.taints.insert(taint);
    }
}
