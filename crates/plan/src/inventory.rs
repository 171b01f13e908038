//! What has been observed, at the provider and on the nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_exposure::{Map, View};
use kubewright_node::etcd::{EtcdId, MemberStatus, Membership};
use kubewright_node::rancher::Listing;
use kubewright_node::{
    API_SERVER_PORT, ClusterId, ClusterReport, Cpu, Fact, File, HostKind, NodeName, NodeReport,
};
use kubewright_spec::Spec;

use crate::{Draft, Fleet, Group, Intent, Refusal, Roster, Seat};

/// A provider's own view of what exists, and the pure half of that provider.
pub trait Infrastructure {
    /// One call that changes something at the provider.
    type Change: Debug;
    /// The resources that an intent needs.
    type Wanted;

    fn host_kind(&self) -> HostKind;

    /// What a machine runs on, or will once it is made.
    fn platform(&self, node: &NodeName) -> Platform;

    /// Why `apply` may do nothing.
    fn unfit(&self) -> Vec<Refusal> {
        Vec::new()
    }

    /// Why `destroy` may do nothing: a part of the listing is unknown.
    fn unseen(&self) -> Vec<Refusal> {
        Vec::new()
    }

    /// The machines that carry the cluster's id.
    fn machines(&self) -> BTreeMap<NodeName, Machine>;

    /// Resources that carry the cluster's name but not its id, described for the user.
    fn namesakes(&self) -> Vec<String>;

    /// The ids that those resources carry.
    fn namesake_ids(&self) -> BTreeSet<ClusterId>;

    /// Why a machine is not as the file wants it, where only a new one can be. `has_joined` is
    /// there for what a node can take in place and a new machine is simply made with.
    fn misfit(&self, _node: &NodeName, _intent: &Intent, _has_joined: bool) -> Option<String> {
        None
    }

    /// Known once the resources that decide it exist.
    fn api(&self) -> Option<ApiEndpoint>;

    /// What keeps the cluster from being healthy, machines apart.
    fn problems(&self) -> Vec<String>;

    /// Adds the changes after which all that the intent needs exists, and every machine runs,
    /// as far as [`Intent::concerns`] them. Unless it gives what is wanted, nothing is tidied.
    fn converge(&self, intent: &Intent, draft: &mut Draft<Self::Change>) -> Option<Self::Wanted>;

    /// Adds the changes after which the machines that [`Self::converge`] makes can be reached,
    /// and those that bake images. Unlike that, it may contact machines.
    fn greet(&self, _intent: &Intent, _draft: &mut Draft<Self::Change>) {}

    /// The id under which the cloud's controller knows each node.
    fn provider_ids(&self) -> BTreeMap<NodeName, String> {
        BTreeMap::new()
    }

    /// What the cloud's controller reads on each control plane.
    fn controller_files(&self, _intent: &Intent) -> Vec<File> {
        Vec::new()
    }

    /// Adds the changes after which the cloud has just these routes.
    fn route_pods(&self, _routes: &PodRoutes, _draft: &mut Draft<Self::Change>) {}

    /// Present on a cloud.
    fn network_map(&self, _: View) -> Option<Map> {
        None
    }

    /// Present where machines join by themselves.
    fn fleet(&self) -> Option<Fleet> {
        None
    }

    /// Takes a machine out of its group, and leaves it running. Unless the group `shrinks`, that
    /// launches another.
    fn set_aside(&self, _: &Group, _: &NodeName, _shrinks: bool, _draft: &mut Draft<Self::Change>) {
    }

    /// Waits until these groups are full, and these machines can be reached.
    fn await_machines(&self, _: &[&Group], _: &[&NodeName], _draft: &mut Draft<Self::Change>) {}

    /// Removes what the file no longer asks for, once no node needs it.
    fn tidy(&self, _: &Self::Wanted, _draft: &mut Draft<Self::Change>) {}

    fn remove_machine(&self, node: &NodeName, draft: &mut Draft<Self::Change>);

    /// Adds the changes that remove all that carries the cluster's id.
    fn dismantle(&self, draft: &mut Draft<Self::Change>);
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Machine {
    pub seat: Seat,
    pub address: Ipv4Addr,
    pub running: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Platform {
    pub cpu: Cpu,
    /// Absent while it is unknown.
    pub glibc: Option<(u32, u32)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PodRoutes {
    pub ranges: BTreeMap<NodeName, Ipv4Net>,
    /// The nodes that may take traffic for Services from outside the cluster.
    pub gateways: Vec<NodeName>,
}

/// How people reach the API.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiEndpoint {
    pub host: String,
    pub port: u16,
    /// Other names and addresses that lead to it.
    pub aliases: Vec<String>,
    /// Without a load balancer, `host` is one control plane's.
    pub is_balanced: bool,
    /// The hosts at which single control planes can be reached, those that answer first.
    pub control_planes: Vec<(NodeName, String)>,
}

impl ApiEndpoint {
    pub fn balanced(host: String, port: u16, aliases: Vec<String>) -> Self {
        Self { host, port, aliases, is_balanced: true, control_planes: Vec::new() }
    }

    /// Absent while there is no control plane.
    pub fn unbalanced(control_planes: Vec<(NodeName, String)>) -> Option<Self> {
        let (host, port) = (control_planes.first()?.1.clone(), API_SERVER_PORT);
        Some(Self { host, port, aliases: Vec::new(), is_balanced: false, control_planes })
    }

    pub fn url(&self) -> String {
        Self::url_of(&self.host, self.port)
    }

    pub fn url_of(host: &str, port: u16) -> String {
        if host.contains(':') {
            format!("https://[{host}]:{port}")
        } else {
            format!("https://{host}:{port}")
        }
    }
}

/// The tasks that a playbook would change, by hook and node.
pub type HookDrift = BTreeMap<(String, NodeName), Vec<String>>;

#[derive(Debug, Clone)]
pub struct Inventory<I> {
    pub infrastructure: I,
    pub machines: BTreeMap<NodeName, Machine>,
    pub fleet: Option<Fleet>,
    /// For each running machine. `Absent` means that it has no agent, which says nothing of the rest.
    pub reports: BTreeMap<NodeName, Fact<NodeReport>>,
    /// With the control plane that answered. `Absent` when no control plane is part of a formed cluster.
    pub cluster: Fact<(NodeName, ClusterReport)>,
    /// Empty unless the user has asked for a check.
    pub hook_drift: HookDrift,
    /// Absent unless the server was asked.
    pub rancher: Option<Fact<Listing>>,
}

impl<I: Infrastructure> Inventory<I> {
    /// Before any node has been asked.
    pub fn of(infrastructure: I) -> Self {
        Self {
            machines: infrastructure.machines(),
            fleet: infrastructure.fleet(),
            infrastructure,
            reports: BTreeMap::new(),
            cluster: Fact::Absent,
            hook_drift: HookDrift::new(),
            rancher: None,
        }
    }

    /// The nodes that the file asks for, under the names that they have.
    pub fn roster(&self, spec: &Spec) -> Roster {
        self.fleet.as_ref().map_or_else(|| Roster::of(spec), |fleet| fleet.roster(|_| true))
    }

    pub fn report(&self, node: &NodeName) -> Option<&NodeReport> {
        self.reports.get(node)?.present()
    }

    fn healthy_members(&self, etcd: &EtcdId) -> impl Iterator<Item = (&Machine, &MemberStatus)> {
        let members = self.machines.iter();
        let members =
            members.filter_map(|(node, machine)| Some((machine, self.report(node)?.etcd()?)));
        members.filter(move |(_, status)| status.healthy && !status.is_foreign(etcd))
    }

    /// Absent without a quorum.
    pub fn membership(&self, etcd: &EtcdId) -> Option<Membership> {
        self.healthy_members(etcd).next().map(|(_, status)| status.membership())
    }

    pub fn healthy_voters(&self, etcd: &EtcdId) -> BTreeSet<Ipv4Addr> {
        let healthy = self.healthy_members(etcd).map(|(machine, _)| machine.address).collect();
        &healthy & &self.membership(etcd).unwrap_or_default().voters
    }

    /// Under an alarm no member is healthy, though the quorum and all data may be there.
    pub(crate) fn etcd_alarm(&self) -> Option<&String> {
        let members = self.reports.values().filter_map(|report| report.present()?.etcd());
        members.flat_map(|member| &member.alarms).min()
    }

    pub fn survey(&self) -> Option<&ClusterReport> {
        self.cluster.present().map(|(_, survey)| survey)
    }
}
