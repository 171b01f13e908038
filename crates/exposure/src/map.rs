//! The resources that decide who reaches whom, in the same terms for every cloud.

use std::fmt;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_spec::Protocol;
use serde::Serialize;

use crate::Ports;

pub const EVERYWHERE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::UNSPECIFIED, 0);
/// Reserved, so no real address is in it.
const PLACEHOLDERS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(240, 0, 0, 0), 4);

/// Stands for an address that the cloud has not given out yet. Each number gives another.
pub fn placeholder(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(PLACEHOLDERS.addr().to_bits() + number)
}

pub fn is_placeholder(address: Ipv4Addr) -> bool {
    PLACEHOLDERS.contains(&address)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum View {
    /// What exists now.
    Live,
    /// What exists once `apply` has ended.
    Planned,
}

/// Its parts name each other by their places in these lists.
#[derive(Debug, Clone, Default)]
pub struct Map {
    pub subnets: Vec<Subnet>,
    pub groups: Vec<Group>,
    pub machines: Vec<Machine>,
    pub balancers: Vec<Balancer>,
    /// Other private networks may have a route to the private addresses, as by a VPN.
    pub is_peered: bool,
    /// What could not be seen and was assumed, for the user.
    pub caveats: Vec<String>,
}

/// All subnets of a map reach each other.
#[derive(Debug, Clone)]
pub struct Subnet {
    pub name: String,
    /// Absent if it spans the zones.
    pub zone: Option<String>,
    pub range: Ipv4Net,
    /// It has the route by which public addresses work, in both directions.
    pub has_gateway: bool,
    /// The address under which traffic leaves otherwise.
    pub nat: Option<Ipv4Addr>,
}

/// A security group, or whatever acts as one. Replies need no rule.
#[derive(Debug, Clone, Default)]
pub struct Group {
    pub name: String,
    pub inbound: Vec<Rule>,
    pub outbound: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    /// The cloud's, where the rule exists and has one.
    pub id: Option<String>,
    /// Absent for all.
    pub protocol: Option<Protocol>,
    /// The first and the last.
    pub ports: (u16, u16),
    pub peer: Peer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    Range(Ipv4Net),
    /// Its members, at their private addresses.
    Group(usize),
}

#[derive(Debug, Clone)]
pub struct Interface {
    pub subnet: usize,
    pub address: Ipv4Addr,
    pub public_address: Option<Ipv4Addr>,
    /// What any of them allows is allowed.
    pub groups: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Bastion,
    Worker,
    ControlPlane,
}

#[derive(Debug, Clone)]
pub struct Machine {
    pub name: String,
    pub role: Role,
    pub pool: Option<String>,
    pub zone: Option<String>,
    pub interface: Interface,
}

/// It takes TCP, and connects to its targets from its own private address.
#[derive(Debug, Clone)]
pub struct Balancer {
    pub name: String,
    pub interface: Interface,
    pub listeners: Vec<Listener>,
}

#[derive(Debug, Clone)]
pub struct Listener {
    pub port: u16,
    pub target_port: u16,
    pub targets: Vec<usize>,
}

impl Rule {
    pub const ALLOW_ALL: Self =
        Self { id: None, protocol: None, ports: (0, u16::MAX), peer: Peer::Range(EVERYWHERE) };
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Bastion, Self::Worker, Self::ControlPlane];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bastion => "the bastion",
            Self::Worker => "workers",
            Self::ControlPlane => "control planes",
        })
    }
}

impl Map {
    /// Those of which it has a machine.
    pub fn roles(&self) -> Vec<Role> {
        let has = |role: &Role| self.machines.iter().any(|machine| machine.role == *role);
        Role::ALL.into_iter().filter(has).collect()
    }

    /// Its public address, if that works.
    pub fn exposed(&self, interface: &Interface) -> Option<Ipv4Addr> {
        interface.public_address.filter(|_| self.subnets[interface.subnet].has_gateway)
    }

    /// The address under which it reaches public addresses.
    pub(crate) fn outward(&self, interface: &Interface) -> Option<Ipv4Addr> {
        self.exposed(interface).or(self.subnets[interface.subnet].nat)
    }

    pub(crate) fn describe(&self, group: &Group, rule: &Rule) -> String {
        let ports = Ports::from(rule.ports);
        let traffic = match rule.protocol {
            Some(protocol) => format!("{protocol} {ports}"),
            None if rule.ports == Rule::ALLOW_ALL.ports => "everything".to_owned(),
            None => format!("tcp and udp {ports}"),
        };
        let peer = match rule.peer {
            Peer::Range(range) if is_placeholder(range.addr()) => {
                "the cluster's own address".to_owned()
            }
            Peer::Range(range) => range.to_string(),
            Peer::Group(index) => self.groups[index].name.clone(),
        };
        let name =
            rule.id.as_ref().map_or_else(|| "a rule".to_owned(), |id| format!("the rule {id}"));
        format!("{name} of {} ({traffic}, {peer})", group.name)
    }
}
