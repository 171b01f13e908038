//! Intent: the cluster file together with the files that it names, as the nodes will get it.

mod access;
mod addons;
mod backups;
mod baking;
mod charter;
mod components;
mod hooks;
mod inputs;
mod kube_proxy;
mod manifests;
mod presets;
mod seats;
mod supply;
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_node::{
    Backups, ClusterId, ControlPlane, Cpu, Digest, Eviction, File, HostKind, Location, Login,
    Marks, Network, NodeConfig, NodeName, PodNetwork, Role, System, Taint, Tunable,
};
use kubewright_spec::{ClusterFile, KeyPath, NetworkPlugin, Problem, Spec};

pub use self::backups::backup_location;
pub use self::baking::Recipe;
pub use self::components::takes_argument;
pub use self::hooks::{Hook, HookBody};
use self::inputs::Reader;
pub use self::inputs::{AgentBuild, Inputs};
use self::seats::SeatIntent;
pub use self::supply::Supply;
pub use self::support::Capabilities;
use crate::{ApiEndpoint, Record, Roster, Seat};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const NOT_A_BACKEND: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const POOL: &str = "kubewright/pool";
const DNS_REPLICAS: usize = 2;

#[derive(Debug, Clone)]
pub struct Intent {
    pub spec: Spec,
    pub roster: Roster,
    pub agents: BTreeMap<Cpu, AgentBuild>,
    pub hooks: Vec<Hook>,
    pub mission: Mission,
    /// Nodes that the planner deals with before the provider does.
    pub(crate) left_alone: BTreeSet<NodeName>,
    /// Machines that may be the replacement that the mission is about.
    pub(crate) successors: BTreeSet<NodeName>,
    /// Or why the bundle cannot be read.
    pub(crate) supply: Result<Supply, String>,
    pub(crate) installs_software: bool,
    pub joins_by_itself: bool,
    /// `addons.cloudController.credentials`.
    pub controller_login: Option<Login>,
    pub(crate) addons: addons::Addons,
    seats: BTreeMap<Seat, SeatIntent>,
    kubelet: Tunable,
    control_plane: ControlPlane,
}

/// Which command the intent is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mission {
    Apply,
    /// Only this node, and what its replacement needs.
    Replace {
        node: NodeName,
        gone: bool,
    },
    /// With the backup's name.
    Restore(String),
}

/// What only the provider knows of a node's configuration.
#[derive(Debug, Clone)]
pub struct Topology {
    pub host: HostKind,
    pub api: ApiEndpoint,
    /// Of every machine.
    pub addresses: BTreeMap<NodeName, Ipv4Addr>,
    /// Those on their way in or out too.
    pub control_planes: BTreeMap<NodeName, Ipv4Addr>,
    pub provider_ids: BTreeMap<NodeName, String>,
    pub cpus: BTreeMap<NodeName, Cpu>,
    pub controller_files: Vec<File>,
    /// Where backups go if the file names no place.
    pub own_backups: Option<Location>,
}

impl Topology {
    pub fn api_servers(&self) -> Vec<Ipv4Addr> {
        self.control_planes.values().copied().collect()
    }
}

impl Intent {
    /// Fails with every key that cannot be honoured.
    pub fn new(
        file: &ClusterFile,
        provider: &Capabilities,
        inputs: &Inputs<'_>,
    ) -> Result<Self, Vec<Problem>> {
        let spec = &file.spec;
        let mut reader = Reader { file, inputs, problems: Vec::new() };
        support::check_keys(&mut reader, provider);
        reader.check_recipients("state", &spec.state.recipients);
        let supply = supply::read(&mut reader, provider);
        let hooks = hooks::read(&mut reader);
        let addons = addons::read(&mut reader);
        let controller_login = support::controller_login(&mut reader);
        if provider.honours("access.rules") {
            access::check(&mut reader);
        }

        let section = KeyPath::from(["controlPlane"]);
        let mut founders = seats::read(&mut reader, section, &spec.control_plane_settings());
        let mut control_plane = components::control_plane(&mut reader, provider);
        control_plane.dns.tolerations.clone_from(&founders.marks.taints);
        mark_as_control_plane(&mut founders.marks, spec.control_planes_schedulable());
        let mut seats = BTreeMap::from([(Seat::ControlPlane, founders)]);
        for name in spec.pools.keys() {
            let section = KeyPath::from(["pools", name.as_str()]);
            let mut seat = seats::read(&mut reader, section, &spec.pool_settings(name));
            seat.marks.labels.entry(POOL.to_owned()).or_insert_with(|| name.to_string());
            seats.insert(Seat::Pool(name.to_string()), seat);
        }
        let mut kubelet = components::kubelet(&mut reader);
        presets::defer_to_controller(spec, &mut kubelet.arguments);
        presets::defer_to_controller(spec, &mut control_plane.controller_manager.arguments);
        let roster = Roster::of(spec);
        let takes_dns = |(_, seat): &(&NodeName, &Seat)| {
            seat.role() == Role::ControlPlane || seats[seat].marks.taints.is_empty()
        };
        control_plane.dns.replicas = roster.iter().filter(takes_dns).take(DNS_REPLICAS).count();

        reader.problems.sort_by_key(|problem| (problem.line, problem.column));
        if !reader.problems.is_empty() {
            return Err(reader.problems);
        }
        Ok(Self {
            spec: spec.clone(),
            roster,
            agents: inputs.agents.clone(),
            hooks,
            mission: Mission::Apply,
            left_alone: BTreeSet::new(),
            successors: BTreeSet::new(),
            supply,
            installs_software: provider.blank_machines,
            joins_by_itself: provider.joins_by_itself,
            controller_login,
            addons,
            seats,
            kubelet,
            control_plane,
        })
    }

    /// The record of a cluster that is created now. Absent if its bundle cannot be read.
    pub fn first_record(&self, id: ClusterId) -> Option<Record> {
        let supply = self.supply.as_ref().ok()?;
        let sandbox_image = self.installs_software.then(|| supply.sandbox_image.clone());
        Some(Record::new(id, &self.spec, supply.release.clone(), sandbox_image))
    }

    /// Absent if the bundle cannot be read.
    pub fn offered_release(&self) -> Option<&kubewright_node::Release> {
        self.supply.as_ref().ok().map(|supply| &supply.release)
    }

    /// Whether a provider may create, start or change this node's machine.
    pub fn concerns(&self, node: &NodeName) -> bool {
        !self.left_alone.contains(node) && self.is_in_focus(node)
    }

    pub(crate) fn is_in_focus(&self, other: &NodeName) -> bool {
        let Mission::Replace { node, .. } = &self.mission else { return true };
        other == node
            || self.successors.contains(other)
            || self.roster.seat(node).is_some_and(|seat| seat.spare() == *other)
    }

    #[must_use]
    pub fn with_roster(&self, roster: Roster) -> Self {
        Self { roster, ..self.clone() }
    }

    /// The contents of the seat's `cloudInit`.
    pub fn cloud_init(&self, seat: &Seat) -> Option<&str> {
        self.seats.get(seat)?.cloud_init.as_deref()
    }

    pub fn seat_marks(&self, seat: &Seat) -> Option<&Marks> {
        self.seats.get(seat).map(|seat| &seat.marks)
    }

    pub fn eviction(&self) -> Eviction {
        let upgrade = &self.spec.upgrade;
        Eviction {
            timeout_seconds: upgrade.drain_timeout.to_std().as_secs(),
            local_data: upgrade.evict_local_data,
            unmanaged: upgrade.evict_unmanaged,
        }
    }

    pub fn recipients(&self) -> BTreeSet<String> {
        self.spec.state.recipients.iter().cloned().collect()
    }

    pub fn nodes_of<'a>(&'a self, hook: &'a Hook) -> impl Iterator<Item = &'a NodeName> {
        self.roster.iter().filter(|(_, seat)| hook.seats.contains(seat)).map(|(node, _)| node)
    }

    pub fn network(&self) -> Network {
        let network = &self.spec.network;
        let plugin = match network.plugin {
            NetworkPlugin::Vxlan => PodNetwork::Vxlan,
            NetworkPlugin::CloudRoutes => PodNetwork::CloudRoutes,
            _ => PodNetwork::External,
        };
        Network { pods: network.pods, services: network.services, plugin }
    }

    fn seat(&self, node: &NodeName) -> &Seat {
        self.roster.seat(node).expect("no other node is configured")
    }

    pub fn marks(&self, node: &NodeName) -> &Marks {
        &self.seats[self.seat(node)].marks
    }

    pub fn node_config(&self, record: &Record, topology: &Topology, node: &NodeName) -> NodeConfig {
        NodeConfig {
            name: node.clone(),
            address: topology.addresses[node],
            host: topology.host,
            provider_id: topology.provider_ids.get(node).cloned(),
            api_servers: topology.api_servers(),
            ..self.seat_config(record, topology, self.seat(node))
        }
    }

    /// With nothing in it that differs between the seat's nodes, or changes as nodes come and go.
    fn seat_config(&self, record: &Record, topology: &Topology, seat: &Seat) -> NodeConfig {
        let for_controller = topology.controller_files.iter().filter(|_| seat.pool().is_none());
        NodeConfig {
            files: self.seats[seat].files.iter().chain(for_controller).cloned().collect(),
            control_plane: (seat.role() == Role::ControlPlane).then(|| ControlPlane {
                certificate_names: self.certificate_names(&topology.api),
                backups: self.backups(record, topology),
                ..self.control_plane.clone()
            }),
            ..self.system_config(record, seat)
        }
    }

    /// Enough to install a machine's software.
    fn system_config(&self, record: &Record, seat: &Seat) -> NodeConfig {
        let system = &self.seats[seat].system;
        NodeConfig {
            format: NodeConfig::FORMAT,
            cluster: record.id.clone(),
            cluster_name: record.name.clone(),
            name: NodeName::new(""),
            address: Ipv4Addr::UNSPECIFIED,
            host: HostKind::Machine,
            provider_id: None,
            release: record.release.clone(),
            network: self.network(),
            api_servers: Vec::new(),
            kubelet: self.kubelet.clone(),
            files: Vec::new(),
            system: (record.sandbox_image.clone())
                .map(|sandbox_image| System { sandbox_image, ..system.clone() }),
            control_plane: None,
        }
    }

    fn backups(&self, record: &Record, topology: &Topology) -> Backups {
        let Backups { recipients, schedule } = &self.control_plane.backups;
        let own = self.spec.backup.as_ref().zip(topology.own_backups.clone());
        let own = own.map(|(backup, location)| backups::schedule(backup, location));
        Backups { recipients: recipients | &record.readers, schedule: schedule.clone().or(own) }
    }

    fn certificate_names(&self, api: &ApiEndpoint) -> Vec<String> {
        let users =
            self.spec.access.api.names.iter().map(|name| name.replace("{address}", &api.host));
        // A control plane's own address may change, so clients check the name `kubernetes` there.
        let balancer = api.is_balanced.then(|| api.host.clone());
        balancer.into_iter().chain(api.aliases.iter().cloned()).chain(users).collect()
    }

    /// Changes with anything that the user wrote or named, but not with how it was laid out.
    pub fn digest(&self) -> Digest {
        let seats: Vec<_> = self.seats.values().collect();
        let hooks: Vec<_> = self.hooks.iter().map(|hook| &hook.version).collect();
        Digest::of(&(&self.spec, &self.agents, &self.control_plane, seats, hooks, &self.addons))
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
