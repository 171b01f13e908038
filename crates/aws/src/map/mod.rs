//! The cluster's resources in the terms of the analysis of exposure. Nothing here does I/O.
//!
//! A resource is known here by its key: its id, or while it does not exist its part's name.

mod groups;
mod live;
mod planned;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_exposure::{
    Balancer, Interface, Listener, Machine, Map, Role, Subnet, View, placeholder,
};
use kubewright_plan::Seat;

use crate::Listing;
use crate::part::{Kind, Ref};
use crate::resources::balancer::Front;
use crate::resources::firewall::Rules;

/// The placeholders below it are for NAT.
const FIRST_PUBLIC: u32 = 100;

struct Drawing<'a> {
    listing: &'a Listing,
    map: Map,
    subnets: BTreeMap<String, usize>,
    groups: BTreeMap<String, usize>,
    /// Those of the groups that no interface has yet. The others' are in the map.
    rules: BTreeMap<String, Rules>,
    /// The machines in each target group.
    targets: BTreeMap<String, Vec<usize>>,
    caveats: BTreeSet<String>,
    next_public: u32,
}

pub(crate) fn draw(listing: &Listing, view: View) -> Map {
    let (subnets, groups, targets, caveats) = Default::default();
    let (map, rules) = (Map { is_peered: true, ..Map::default() }, listing.listed_rules());
    let next_public = FIRST_PUBLIC;
    let mut drawing =
        Drawing { listing, map, subnets, groups, rules, targets, caveats, next_public };
    match view {
        View::Live => drawing.live(),
        View::Planned => drawing.planned(),
    }
    if let Some(pinned) = listing.moved() {
        drawing.caveats.insert(format!("the cluster is in {pinned}, so none of it was seen"));
    }
    if listing.settings().vpc.is_some() {
        drawing.caveats.insert("the VPC's network ACLs are taken to allow everything".to_owned());
    }
    Map { caveats: drawing.caveats.into_iter().collect(), ..drawing.map }
}

impl Listing {
    /// An elastic IP's is its address, as a range.
    fn key(&self, reference: &Ref) -> String {
        self.ids.get(reference).unwrap_or_else(|| match reference {
            Ref::AddressOf(part) => {
                let mut zones = self.zones().into_iter().zip(1..);
                let number = zones.find_map(|(zone, number)| (zone == part.name).then_some(number));
                format!("{}/32", placeholder(number.unwrap_or_default()))
            }
            Ref::Ours(part) => part.name.clone(),
            Ref::Given(id) => id.clone(),
        })
    }

    /// What a plan calls it, if it is ours.
    fn short_name(&self, kind: Kind, id: &str) -> Option<String> {
        self.all(kind).find(|own| own.id == id).map(|own| own.part.name.clone())
    }
}

impl Drawing<'_> {
    fn add_subnet(&mut self, key: &str, subnet: Subnet) -> usize {
        *self.subnets.entry(key.to_owned()).or_insert_with(|| {
            self.map.subnets.push(subnet);
            self.map.subnets.len() - 1
        })
    }

    fn subnet(&mut self, key: &str) -> usize {
        let known = self.subnets.get(key).copied();
        known.unwrap_or_else(|| self.add_subnet(key, self.listing.listed_subnet(key)))
    }

    fn public_placeholder(&mut self) -> Ipv4Addr {
        self.next_public += 1;
        placeholder(self.next_public)
    }

    /// With no seat, it is the bastion.
    fn add_machine(
        &mut self,
        name: String,
        seat: Option<&Seat>,
        interface: Interface,
        targets: &[String],
    ) {
        for key in targets {
            self.targets.entry(key.clone()).or_default().push(self.map.machines.len());
        }
        let role = match seat {
            None => Role::Bastion,
            Some(Seat::ControlPlane) => Role::ControlPlane,
            Some(Seat::Pool(_)) => Role::Worker,
        };
        let pool = seat.and_then(Seat::pool).map(str::to_owned);
        let zone = self.map.subnets[interface.subnet].zone.clone();
        self.map.machines.push(Machine { name, role, pool, zone, interface });
    }

    /// After the machines. Its most open subnet stands for all, and since AWS does not list a
    /// balancer's addresses with it, that subnet's own address stands for them.
    fn add_balancer(&mut self, front: Front) {
        let listing = self.listing;
        let subnets: Vec<_> =
            front.subnets.iter().map(|own| self.subnet(&listing.key(own))).collect();
        let most_open = subnets.into_iter().max_by_key(|&own| self.map.subnets[own].has_gateway);
        let Some(subnet) = most_open else { return };
        let interface = Interface {
            subnet,
            address: self.map.subnets[subnet].range.network(),
            public_address: front.is_public.then(|| self.public_placeholder()),
            groups: self.hold(front.groups.iter().map(|own| listing.key(own))),
        };
        let listener = |(port, target_port, targets): (u16, u16, Ref)| {
            let targets = self.targets.get(&listing.key(&targets)).cloned().unwrap_or_default();
            Listener { port, target_port, targets }
        };
        let listeners = front.listeners.into_iter().map(listener).collect();
        self.map.balancers.push(Balancer { name: front.name, interface, listeners });
    }
}
