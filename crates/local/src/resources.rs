//! What Docker holds of a cluster, and the changes that can be made to it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_node::{ClusterId, Cpu, Digest, HostKind, NodeName};
use kubewright_plan::{
    ApiEndpoint, Draft, Impact, Infrastructure, Intent, Machine, Platform, Seat, Summary, Verb,
};
use kubewright_spec::versions::PackagedRelease;
use serde::Serialize;

use crate::{addresses, converge};

/// The default is an empty Docker.
#[derive(Debug, Default)]
pub struct Resources {
    pub(crate) network: Option<NodeNetwork>,
    /// Docker publishes no port from an internal network, so an isolated load balancer has a second one.
    pub(crate) has_publishing_network: bool,
    pub(crate) balancer: Option<Balancer>,
    pub(crate) nodes: BTreeMap<NodeName, Node>,
    /// All that carries the cluster's id, whatever it is for, by kind and then by node.
    pub(crate) owned: Vec<Owned>,
    pub(crate) namesakes: Vec<String>,
    pub(crate) namesake_ids: BTreeSet<ClusterId>,
    /// The names of other people's containers and networks.
    pub(crate) taken_names: BTreeSet<String>,
    /// The ranges of other networks, with their names, and of the host's own interfaces.
    pub(crate) taken_ranges: Vec<(Ipv4Net, String)>,
    /// Other clusters' API ports, and those of our candidates that something listens on.
    pub(crate) taken_ports: BTreeSet<u16>,
    pub(crate) has_image: bool,
    /// Packages that a build of the image would need.
    pub(crate) missing_packages: Vec<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NodeNetwork {
    pub(crate) range: Ipv4Net,
    pub(crate) isolated: bool,
    pub(crate) default_api_port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Container {
    pub(crate) id: String,
    pub(crate) power: Power,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Power {
    NeverStarted,
    Running,
    Paused,
    Stopped,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) container: Container,
    pub(crate) seat: Seat,
    pub(crate) image: String,
    pub(crate) address: Ipv4Addr,
}

#[derive(Debug)]
pub(crate) struct Balancer {
    pub(crate) container: Container,
    pub(crate) digest: Digest,
    pub(crate) port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Container,
    Volume,
    Network,
}

impl Kind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Container => "container",
            Self::Volume => "volume",
            Self::Network => "network",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owned {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) id: String,
    pub(crate) node: Option<NodeName>,
}

#[derive(Debug, Clone, Serialize)]
pub struct BalancerSpec {
    pub(crate) address: Ipv4Addr,
    pub(crate) port: u16,
    pub(crate) isolated: bool,
    pub(crate) backends: BTreeMap<NodeName, Ipv4Addr>,
}

#[derive(Debug)]
pub enum Change {
    BuildImage(&'static PackagedRelease),
    CreateNetwork(NodeNetwork),
    CreatePublishingNetwork,
    CreateBalancer { spec: BalancerSpec, image: String, replaces: Option<String> },
    CreateNode { name: NodeName, seat: Seat, address: Ipv4Addr, image: String, isolated: bool },
    Start(Container),
    Remove(Owned),
}

/// Neither a cluster's name nor a node's has an underscore, so two clusters never share a name here.
pub(crate) fn docker_name(cluster: &str, part: &str) -> String {
    format!("kubewright_{cluster}_{part}")
}

pub(crate) const NODE_NETWORK: &str = "nodes";
pub(crate) const PUBLISHING_NETWORK: &str = "publishing";
pub(crate) const BALANCER: &str = "api";

impl Resources {
    /// Containers go first, since Docker removes no volume or network that one uses.
    fn remove<'a>(resources: impl Iterator<Item = &'a Owned>, draft: &mut Draft<Change>) {
        let mut containers = BTreeMap::<_, Vec<_>>::new();
        for owned in resources {
            let summary = match (&owned.node, owned.kind) {
                (Some(node), Kind::Container) => Summary::of_node(Verb::Delete, "machine", node),
                (Some(node), Kind::Volume) => Summary::of_node(Verb::Delete, "volume", node),
                (None, Kind::Container) => Summary::new(Verb::Delete, "load-balancer", &owned.name),
                (_, kind) => Summary::new(Verb::Delete, kind.as_str(), &owned.name),
            };
            let after = match owned.kind {
                Kind::Container => Vec::new(),
                Kind::Volume => containers.get(&owned.node).cloned().unwrap_or_default(),
                Kind::Network => containers.values().flatten().copied().collect(),
            };
            let step = draft.change(
                Change::Remove(owned.clone()),
                summary.with_impact(Impact::Destructive),
                after,
            );
            if owned.kind == Kind::Container {
                containers.entry(&owned.node).or_default().push(step);
            }
        }
    }
}

impl Infrastructure for Resources {
    type Change = Change;
    type Wanted = ();

    fn host_kind(&self) -> HostKind {
        HostKind::Container
    }

    fn platform(&self, _: &NodeName) -> Platform {
        Platform { cpu: Cpu::Amd64, glibc: Some(kubewright_node_image::GLIBC) }
    }

    fn machines(&self) -> BTreeMap<NodeName, Machine> {
        let machine = |node: &Node| Machine {
            seat: node.seat.clone(),
            address: node.address,
            running: node.container.power == Power::Running,
        };
        self.nodes.iter().map(|(name, node)| (name.clone(), machine(node))).collect()
    }

    fn namesakes(&self) -> Vec<String> {
        self.namesakes.clone()
    }

    fn namesake_ids(&self) -> BTreeSet<ClusterId> {
        self.namesake_ids.clone()
    }

    /// A node that has joined is upgraded in place, and keeps its image.
    fn misfit(&self, node: &NodeName, intent: &Intent, has_joined: bool) -> Option<String> {
        let machine = self.nodes.get(node).filter(|_| !has_joined)?;
        let packages = PackagedRelease::find(&intent.spec.kubernetes.version.to_string())?;
        (machine.image != kubewright_node_image::tag(packages))
            .then(|| "it has not joined, and has another version".to_owned())
    }

    fn api(&self) -> Option<ApiEndpoint> {
        let network = self.network?;
        Some(ApiEndpoint::balanced(
            Ipv4Addr::LOCALHOST.to_string(),
            self.balancer.as_ref().map_or(network.default_api_port, |balancer| balancer.port),
            vec!["localhost".to_owned(), addresses::balancer(network.range).to_string()],
        ))
    }

    fn problems(&self) -> Vec<String> {
        match &self.balancer {
            None => vec!["the API has no load balancer".to_owned()],
            Some(balancer) if balancer.container.power == Power::Running => Vec::new(),
            Some(_) => vec!["the API's load balancer is stopped".to_owned()],
        }
    }

    fn converge(&self, intent: &Intent, draft: &mut Draft<Change>) -> Option<()> {
        if let Err(refusal) = converge::converge(self, intent, draft) {
            draft.refuse(refusal);
        }
        None
    }

    fn remove_machine(&self, node: &NodeName, draft: &mut Draft<Change>) {
        let of_node = |kind: Kind| {
            let place =
                move |owned: &Owned| (owned.kind, owned.node.as_ref()).cmp(&(kind, Some(node)));
            let first = self.owned.partition_point(|owned| place(owned).is_lt());
            self.owned[first..].iter().take_while(move |owned| place(owned).is_eq())
        };
        Self::remove([Kind::Container, Kind::Volume].into_iter().flat_map(of_node), draft);
    }

    fn dismantle(&self, draft: &mut Draft<Change>) {
        Self::remove(self.owned.iter(), draft);
    }
}
