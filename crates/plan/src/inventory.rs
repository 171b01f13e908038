//! What has been observed, at the provider and on the nodes.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::Ipv4Addr;

use kubewright_node::{ClusterReport, Fact, HostKind, NodeName, NodeReport};

use crate::{Draft, Intent, Seat};

/// A provider's own view of what exists, and the pure half of that provider.
pub trait Infrastructure {
    /// One call that changes something at the provider.
    type Change: Debug;

    const HOST: HostKind;

    /// The machines that carry the cluster's id.
    fn machines(&self) -> BTreeMap<NodeName, Machine>;

    /// Resources that carry the cluster's name but not its id, described for the user.
    fn namesakes(&self) -> Vec<String>;

    /// Known once the resources that decide it exist.
    fn api(&self) -> Option<ApiEndpoint>;

    /// What keeps the cluster from being healthy, machines apart.
    fn problems(&self) -> Vec<String>;

    /// Adds the changes after which all that the intent needs exists, and every machine runs.
    fn converge(&self, intent: &Intent, draft: &mut Draft<Self::Change>);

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

/// How people reach the API.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiEndpoint {
    pub host: String,
    pub port: u16,
    /// Other names and addresses that lead to it.
    pub aliases: Vec<String>,
}

impl ApiEndpoint {
    pub fn url(&self) -> String {
        format!("https://{}:{}", self.host, self.port)
    }
}

#[derive(Debug, Clone)]
pub struct Inventory<I> {
    pub infrastructure: I,
    pub machines: BTreeMap<NodeName, Machine>,
    /// For each running machine. `Absent` means that it has no agent, which says nothing of the rest.
    pub reports: BTreeMap<NodeName, Fact<NodeReport>>,
    /// With the control plane that answered. `Absent` when no control plane is part of a formed cluster.
    pub cluster: Fact<(NodeName, ClusterReport)>,
}

impl<I: Infrastructure> Inventory<I> {
    /// Before any node has been asked.
    pub fn of(infrastructure: I) -> Self {
        Self {
            machines: infrastructure.machines(),
            infrastructure,
            reports: BTreeMap::new(),
            cluster: Fact::Absent,
        }
    }

    pub fn report(&self, node: &NodeName) -> Option<&NodeReport> {
        self.reports.get(node)?.present()
    }

    pub fn survey(&self) -> Option<&ClusterReport> {
        self.cluster.present().map(|(_, survey)| survey)
    }
}
