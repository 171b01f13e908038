//! All that exists at the simulated provider.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_node::etcd::{EtcdId, MemberStatus, Membership, peer_url, quorum};
use kubewright_node::{
    Certificate, ClusterId, ClusterReport, Depth, Digest, NodeConfig, NodeName, Phase, Standing,
};
use kubewright_plan::Seat;

use crate::Groups;

/// The resources that carry one cluster's name.
#[derive(Debug, Clone, Default)]
pub struct Cloud {
    /// With the id that it carries.
    pub network: Option<ClusterId>,
    pub machines: BTreeMap<NodeName, Machine>,
    /// So that etcd is found without a look at every worker.
    ever_control_planes: BTreeSet<NodeName>,
    ranges_given: u32,
    /// Present where groups launch the machines.
    pub groups: Option<Groups>,
    /// What each etcd cluster holds.
    pub(crate) data: Vec<Data>,
    /// Every CA that a node was ever given.
    pub authorities: BTreeSet<String>,
    /// The etcd cluster that the state once called formed.
    pub committed: Option<EtcdId>,
    pub machines_ever_made: u8,
    /// A new machine gets the lowest free address, as in Docker, and not one of its own.
    pub reuses_addresses: bool,
    /// The image that machines should have.
    pub image: u32,
    /// No learner catches up.
    pub stalls_learners: bool,
    pub etcd_alarms: BTreeSet<String>,
    /// A disruption budget keeps a pod on this node.
    pub undrainable: Option<NodeName>,
    /// Every drain, restart, deletion and change of membership, in order.
    pub history: Vec<String>,
    pub most_drained_at_once: usize,
    /// A snapshot has been taken since etcd's members last changed.
    pub(crate) has_snapshot: bool,
    /// What a restore puts back.
    pub(crate) backup: Option<Data>,
}

#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each can fail by itself")]
pub struct Machine {
    pub owner: ClusterId,
    pub seat: Seat,
    pub address: Ipv4Addr,
    pub running: bool,
    /// It runs, and no call reaches it.
    pub unreachable: bool,
    pub agent: Option<Digest>,
    pub standing: Option<Standing>,
    pub config: Option<NodeConfig>,
    pub image: u32,
    /// The cluster whose data is in its etcd folder.
    pub etcd: Option<EtcdId>,
    pub etcd_runs: bool,
    /// The version that its API server runs, if it does.
    pub api_server: Option<String>,
    pub static_pods_are_removed: bool,
    pub staged: Option<String>,
    pub drift: BTreeMap<String, Depth>,
    pub certificates: Vec<Certificate>,
    pub software: Vec<Digest>,
    pub hooks: BTreeMap<String, Digest>,
    /// The hook of each script that has run, with the phase that it found.
    pub scripts_run: Vec<(String, Phase)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Data {
    pub(crate) etcd: EtcdId,
    pub(crate) objects: ClusterReport,
    pub(crate) tokens: BTreeSet<String>,
    pub(crate) members: Membership,
}

impl Machine {
    pub(crate) fn new(owner: &ClusterId, seat: &Seat, address: Ipv4Addr) -> Self {
        Self {
            owner: owner.clone(),
            seat: seat.clone(),
            address,
            running: true,
            unreachable: false,
            agent: None,
            standing: None,
            config: None,
            image: 0,
            etcd: None,
            etcd_runs: false,
            api_server: None,
            static_pods_are_removed: false,
            staged: None,
            drift: BTreeMap::new(),
            certificates: Vec::new(),
            software: Vec::new(),
            hooks: BTreeMap::new(),
            scripts_run: Vec::new(),
        }
    }

    pub fn phase(&self) -> Phase {
        self.standing.as_ref().map_or(Phase::Idle, |standing| standing.phase.clone())
    }

    pub(crate) fn has_started(&self) -> bool {
        !matches!(self.phase(), Phase::Idle | Phase::Founding | Phase::Halting)
    }

    pub(crate) fn fingerprint(&mut self) -> &mut kubewright_node::Fingerprint {
        &mut self.standing.as_mut().expect("it is claimed").fingerprint
    }

    pub(crate) fn start_api_server(&mut self) {
        let config = self.config.as_ref().expect("it is configured");
        let works =
            config.control_plane.as_ref().is_some_and(|own| !is_bad(&own.api_server.arguments));
        self.api_server = works.then(|| config.release.kubernetes.clone());
        self.static_pods_are_removed = false;
    }

    pub(crate) fn set_phase(&mut self, phase: Phase) {
        self.standing.as_mut().expect("a node is configured before it is started").phase = phase;
    }
}

impl Cloud {
    pub fn is_empty(&self) -> bool {
        self.network.is_none() && self.machines.is_empty()
    }

    pub fn machine(&mut self, node: &str) -> &mut Machine {
        self.machines.get_mut(&NodeName::new(node)).expect("the machine exists")
    }

    pub fn lose(&mut self, node: &str) {
        self.machines.remove(&NodeName::new(node)).expect("the machine exists");
    }

    pub(crate) fn new_machine(&mut self, owner: &ClusterId, seat: &Seat) -> Machine {
        self.machines_ever_made += 1;
        Machine { image: self.image, ..Machine::new(owner, seat, self.next_address()) }
    }

    /// Gives the machine that had the name.
    pub(crate) fn add(&mut self, name: NodeName, machine: Machine) -> Option<Machine> {
        if machine.seat == Seat::ControlPlane {
            self.ever_control_planes.insert(name.clone());
        }
        self.machines.insert(name, machine)
    }

    pub(crate) fn control_planes(&self) -> impl Iterator<Item = (&NodeName, &Machine)> {
        self.ever_control_planes.iter().filter_map(|name| self.machines.get_key_value(name))
    }

    /// For the pods of a node.
    pub(crate) fn next_range(&mut self, pods: Ipv4Net) -> Option<Ipv4Net> {
        self.ranges_given += 1;
        let offset = (self.ranges_given << 8) & pods.hostmask().to_bits();
        Ipv4Net::new(Ipv4Addr::from_bits(pods.network().to_bits() + offset), 24).ok()
    }

    fn next_address(&self) -> Ipv4Addr {
        let first = if self.reuses_addresses { 1 } else { self.machines_ever_made };
        let mut addresses = (first..u8::MAX).map(|number| Ipv4Addr::new(192, 0, 2, number));
        let is_free = |address: &Ipv4Addr| self.machines.values().all(|m| m.address != *address);
        addresses.find(is_free).expect("an address is free")
    }

    pub(crate) fn live_voters(&self, data: &Data) -> usize {
        let is_up = |peer: &&Machine| {
            peer.running && peer.etcd_runs && peer.etcd.as_ref() == Some(&data.etcd)
        };
        self.control_planes()
            .map(|(_, machine)| machine)
            .filter(is_up)
            .filter(|peer| data.members.voters.contains(&peer.address))
            .count()
    }

    fn formed(&self) -> &Data {
        let data = self.data.iter().find(|data| Some(&data.etcd) == self.committed.as_ref());
        data.expect("the cluster is formed")
    }

    pub fn members(&self) -> &Membership {
        &self.formed().members
    }

    pub fn has_quorum(&self) -> bool {
        self.live_voters(self.formed()) >= quorum(self.members().voters.len())
    }

    pub(crate) fn member_status(&self, node: &NodeName) -> Option<MemberStatus> {
        let machine = self.machines.get(node).filter(|machine| machine.etcd_runs)?;
        let cluster = machine.etcd.clone()?;
        let data = self.data.iter().find(|data| data.etcd == cluster);
        let members = data.map(|data| data.members.clone()).unwrap_or_default();
        let has_quorum =
            data.is_some_and(|data| self.live_voters(data) >= quorum(members.voters.len()));
        Some(MemberStatus {
            cluster,
            healthy: has_quorum
                && members.voters.contains(&machine.address)
                && self.etcd_alarms.is_empty(),
            alarms: self.etcd_alarms.clone(),
            voter_peer_urls: members.voters.into_iter().map(peer_url).collect(),
            learner_peer_urls: members.learners.into_iter().map(peer_url).collect(),
        })
    }

    /// What this control plane's API serves, if it serves.
    pub(crate) fn data_behind(&mut self, node: &NodeName) -> Option<&mut Data> {
        let etcd = self.member_status(node).filter(|status| status.healthy)?.cluster;
        self.machines[node].api_server.as_ref()?;
        self.data.iter_mut().find(|data| data.etcd == etcd)
    }

    /// What should answer on a node, and does not.
    pub(crate) fn down(&self, node: &NodeName) -> Vec<String> {
        let machine = &self.machines[node];
        let is_control_plane = machine.seat == Seat::ControlPlane;
        let has_etcd = self.member_status(node).is_some_and(|status| status.healthy);
        let config = machine.config.as_ref();
        let failing = [
            ("kubelet", config.is_some_and(|config| is_bad(&config.kubelet.arguments))),
            ("etcd", is_control_plane && !has_etcd),
            ("kube-apiserver", is_control_plane && !(has_etcd && machine.api_server.is_some())),
        ];
        failing
            .iter()
            .filter(|(_, fails)| machine.has_started() && *fails)
            .map(|(name, _)| (*name).to_owned())
            .collect()
    }

    pub(crate) fn formed_mut(&mut self) -> &mut Data {
        let data = self.data.iter_mut().find(|data| Some(&data.etcd) == self.committed.as_ref());
        data.expect("the cluster is formed")
    }

    /// The objects of the formed cluster.
    pub fn objects(&mut self) -> &mut ClusterReport {
        &mut self.formed_mut().objects
    }
}

/// A component with the flag `--bad` does not start.
fn is_bad(arguments: &[kubewright_node::Argument]) -> bool {
    arguments.iter().any(|argument| argument.name == "bad")
}
