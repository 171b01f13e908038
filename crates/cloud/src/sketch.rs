//! Puts a [`Map`] together from parts that name each other, and fills in what does not exist yet.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_exposure::{
    Balancer, Group, Interface, Listener, Machine, Map, Peer, Role, Rule, Subnet, placeholder,
};
use kubewright_plan::Seat;
use kubewright_spec::Protocol;

use crate::crews::seat_of;
use crate::fronts::Front;
use crate::openings;
use crate::rules::{Entry, Groups};

/// Clouds keep a subnet's first addresses for themselves.
const RESERVED: usize = 3;

/// Where a machine or a load balancer is.
pub struct Attachment {
    pub subnet: usize,
    /// Without one, it gets a free one of its subnet.
    pub address: Option<Ipv4Addr>,
    pub public_address: Option<Ipv4Addr>,
    /// By name.
    pub groups: Vec<String>,
}

#[derive(Default)]
pub struct Sketch {
    map: Map,
    subnets: BTreeMap<String, usize>,
    groups: BTreeMap<String, usize>,
    placeholders: BTreeMap<String, Ipv4Addr>,
}

impl Sketch {
    pub fn caveat(&mut self, text: impl Into<String>) {
        self.map.caveats.push(text.into());
    }

    /// For a cluster whose controller has made some for Services.
    pub fn leave_out_balancers(&mut self) {
        self.caveat("the load balancers that the cloud's controller has made are left out");
    }

    /// The address in the text, or else the placeholder of this holder.
    pub fn address(&mut self, text: Option<&str>, holder: &str) -> Ipv4Addr {
        text.and_then(|text| text.parse().ok()).unwrap_or_else(|| {
            let number = u32::try_from(self.placeholders.len()).unwrap_or_default() + 1;
            *self.placeholders.entry(holder.to_owned()).or_insert(placeholder(number))
        })
    }

    pub fn subnets(&self) -> &[Subnet] {
        &self.map.subnets
    }

    /// The place of the one that was added under this key.
    pub fn subnet(&self, key: &str) -> Option<usize> {
        self.subnets.get(key).copied()
    }

    pub fn add_subnet(&mut self, key: &str, subnet: Subnet) -> usize {
        self.subnets.insert(key.to_owned(), self.map.subnets.len());
        self.map.subnets.push(subnet);
        self.map.subnets.len() - 1
    }

    /// Its name tells its role. The zone is empty if it is unknown.
    pub fn add_machine(&mut self, name: &str, zone: &str, attachment: &Attachment) {
        let (role, pool) = match seat_of(name) {
            None => (Role::Bastion, None),
            Some(Seat::ControlPlane) => (Role::ControlPlane, None),
            Some(Seat::Pool(pool)) => (Role::Worker, Some(pool)),
        };
        let zone = (!zone.is_empty()).then(|| zone.to_owned());
        let interface = self.interface(attachment);
        self.map.machines.push(Machine { name: name.to_owned(), role, pool, zone, interface });
    }

    /// Its targets are among the machines that have been added.
    pub fn listener(
        &self,
        (port, target_port): (u16, u16),
        is_target: impl Fn(&Machine) -> bool,
    ) -> Listener {
        let machines = self.map.machines.iter().enumerate();
        let targets = machines.filter(|(_, own)| is_target(own)).map(|(index, _)| index).collect();
        Listener { port, target_port, targets }
    }

    pub fn listeners_of(&self, front: &Front) -> Vec<Listener> {
        let serves =
            |own: &Machine| seat_of(&own.name).is_some_and(|seat| front.seats.contains(&seat));
        front.ports.iter().map(|&ports| self.listener(ports, serves)).collect()
    }

    pub fn add_balancer(&mut self, name: &str, attachment: &Attachment, listeners: Vec<Listener>) {
        let interface = self.interface(attachment);
        self.map.balancers.push(Balancer { name: name.to_owned(), interface, listeners });
    }

    /// Only the groups that something is in get their rules. One that is just a peer stays empty.
    pub fn finish(mut self, groups: &Groups, is_peered: bool) -> Map {
        for (name, index) in self.groups.clone() {
            let Some(rules) = groups.get(&name) else {
                self.caveat(format!(
                    "the security group {name} cannot be seen, and is taken to admit nothing"
                ));
                continue;
            };
            if rules.inbound.iter().any(|(_, opening)| opening.is_none()) {
                self.caveat(format!(
                    "the rules of {name} for IPv6, address groups or services are left out"
                ));
            }
            let inbound = rules.inbound.iter().filter_map(|own| self.rule(own)).collect();
            let outbound = rules.outbound.iter().filter_map(|own| self.rule(own)).collect();
            self.map.groups[index] = Group { name, inbound, outbound };
        }
        give_addresses(&mut self.map);
        Map { is_peered, ..self.map }
    }

    fn group(&mut self, name: &str) -> usize {
        *self.groups.entry(name.to_owned()).or_insert_with(|| {
            self.map.groups.push(Group { name: name.to_owned(), ..Group::default() });
            self.map.groups.len() - 1
        })
    }

    fn interface(&mut self, attachment: &Attachment) -> Interface {
        let groups: BTreeSet<_> = attachment.groups.iter().map(|name| self.group(name)).collect();
        Interface {
            subnet: attachment.subnet,
            address: attachment.address.unwrap_or(Ipv4Addr::UNSPECIFIED),
            public_address: attachment.public_address,
            groups: groups.into_iter().collect(),
        }
    }

    /// Absent if it carries neither TCP nor UDP.
    fn rule(&mut self, (id, opening): &Entry) -> Option<Rule> {
        let opening = opening.as_ref()?;
        let protocol = match opening.protocol.as_str() {
            "tcp" | "6" => Some(Protocol::Tcp),
            "udp" | "17" => Some(Protocol::Udp),
            "" | "any" | "0" | "-1" => None,
            _ => return None,
        };
        let has_ports = protocol.is_some() && opening.ports != (0, 0);
        let ports = if has_ports { opening.ports } else { Rule::ALLOW_ALL.ports };
        let peer = match &opening.from {
            openings::Peer::Range(range) => Peer::Range(range.trunc()),
            openings::Peer::Group(name) => Peer::Group(self.group(name)),
        };
        Some(Rule { id: (!id.is_empty()).then(|| id.clone()), protocol, ports, peer })
    }
}

/// None gets an address that a rule names, which is somebody else's.
fn give_addresses(map: &mut Map) {
    let rules = map.groups.iter().flat_map(|group| &group.inbound);
    let named = rules.filter_map(|rule| match rule.peer {
        Peer::Range(range) => Some(range.addr()),
        Peer::Group(_) => None,
    });
    let machines = map.machines.iter_mut().map(|own| &mut own.interface);
    let balancers = map.balancers.iter_mut().map(|own| &mut own.interface);
    let all: Vec<_> = machines.chain(balancers).collect();
    let taken: BTreeSet<_> = all.iter().map(|own| own.address).chain(named).collect();
    let mut free: Vec<_> = map.subnets.iter().map(|own| own.range.hosts().skip(RESERVED)).collect();
    for own in all.into_iter().filter(|own| own.address.is_unspecified()) {
        let next = free[own.subnet].find(|address| !taken.contains(address));
        own.address = next.unwrap_or(map.subnets[own.subnet].range.broadcast());
    }
}
