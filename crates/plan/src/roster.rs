//! The nodes that a cluster file asks for.

use std::collections::{BTreeMap, HashMap};

use kubewright_node::depot::CONTROL_PLANE_SEAT;
use kubewright_node::{NodeName, Role};
use kubewright_spec::{Host, NodeSettings, Spec};
use serde::{Deserialize, Serialize};

/// A node's place in the cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Seat {
    ControlPlane,
    Pool(String),
}

impl Seat {
    pub fn role(&self) -> Role {
        match self {
            Self::ControlPlane => Role::ControlPlane,
            Self::Pool(_) => Role::Worker,
        }
    }

    pub fn pool(&self) -> Option<&str> {
        match self {
            Self::ControlPlane => None,
            Self::Pool(pool) => Some(pool),
        }
    }

    /// As a cloud's tags and the depot name it.
    pub fn tag(&self) -> String {
        self.pool().map_or_else(|| CONTROL_PLANE_SEAT.to_owned(), |pool| format!("pool-{pool}"))
    }

    pub fn from_tag(tag: &str) -> Option<Self> {
        let pool = tag.strip_prefix("pool-").map(|pool| Self::Pool(pool.to_owned()));
        pool.or((tag == CONTROL_PLANE_SEAT).then_some(Self::ControlPlane))
    }

    pub fn all_of(spec: &Spec) -> impl Iterator<Item = Self> {
        let pools = spec.pools.keys().map(|pool| Self::Pool(pool.to_string()));
        std::iter::once(Self::ControlPlane).chain(pools)
    }

    /// Its own over the defaults. A pool that the file has dropped has the defaults alone.
    pub fn settings(&self, spec: &Spec) -> NodeSettings {
        match self.pool().map(str::parse) {
            None => spec.control_plane_settings(),
            Some(Ok(pool)) => spec.pool_settings(&pool),
            Some(Err(_)) => spec.node_defaults.clone(),
        }
    }

    pub(crate) fn prefix(&self) -> &str {
        self.pool().unwrap_or("control-plane")
    }

    /// The node that stands in while another of this seat is replaced under its own name.
    pub fn spare(&self) -> NodeName {
        NodeName::new(format!("{}-spare", self.prefix()))
    }
}

/// Control planes first, then each pool; within each, by number or as the file lists them.
#[derive(Debug, Clone, Default)]
pub struct Roster {
    nodes: Vec<(NodeName, Seat)>,
    places: HashMap<NodeName, usize>,
    hosts: BTreeMap<NodeName, Host>,
}

impl Roster {
    pub fn of(spec: &Spec) -> Self {
        let mut roster = Self::default();
        let hosts = spec.control_plane.hosts.as_deref();
        roster.add(&Seat::ControlPlane, spec.control_plane_count(), hosts);
        for (name, pool) in &spec.pools {
            roster.add(&Seat::Pool(name.to_string()), pool.initial_count(), pool.hosts.as_deref());
        }
        roster
    }

    fn add(&mut self, seat: &Seat, count: u32, hosts: Option<&[Host]>) {
        let prefix = seat.prefix();
        let mut hosts = hosts.unwrap_or_default().iter();
        for number in 1..=count {
            let host = hosts.next();
            let numbered = || format!("{prefix}-{number}");
            let name = NodeName::new(host.map_or_else(numbered, |host| host.name.to_string()));
            self.hosts.extend(host.map(|host| (name.clone(), host.clone())));
            self.push(name, seat);
        }
    }

    pub(crate) fn push(&mut self, node: NodeName, seat: &Seat) {
        if self.seat(&node).is_none() {
            self.places.insert(node.clone(), self.nodes.len());
            self.nodes.push((node, seat.clone()));
        }
    }

    /// Present for a machine that the file lists.
    pub fn host(&self, node: &NodeName) -> Option<&Host> {
        self.hosts.get(node)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&NodeName, &Seat)> {
        self.nodes.iter().map(|(name, seat)| (name, seat))
    }

    pub fn names(&self) -> impl Iterator<Item = &NodeName> {
        self.nodes.iter().map(|(name, _)| name)
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &NodeName> {
        self.iter().filter(move |(_, seat)| seat.role() == role).map(|(name, _)| name)
    }

    pub fn seat(&self, node: &NodeName) -> Option<&Seat> {
        self.places.get(node).map(|place| &self.nodes[*place].1)
    }
}
