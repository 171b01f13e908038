//! What exists once `apply` has ended, from the values that its requests are made of.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use ipnet::{Ipv4AddrRange, Ipv4Net};
use kubewright_exposure::{Interface, placeholder};
use kubewright_plan::Seat;

use super::Drawing;
use crate::layout::{Crew, Tier};
use crate::part::{Kind, Ref};
use crate::resources::instance::Instance;
use crate::resources::{balancer, firewall, network};

/// Gives out addresses that no machine of ours has.
struct Addresses {
    /// By the subnet's place in the map.
    left: Vec<Ipv4AddrRange>,
    taken: BTreeSet<Ipv4Addr>,
}

impl Drawing<'_> {
    pub(super) fn planned(&mut self) {
        let listing = self.listing;
        self.rules.extend(firewall::planned_rules(listing, |own| listing.key(own)));
        self.plan_subnets(Tier::Public);
        self.plan_subnets(Tier::Private);
        let mut addresses = Addresses {
            left: self.map.subnets.iter().map(|own| own.range.hosts()).collect(),
            taken: listing.instances().filter_map(|(_, own)| own.address).collect(),
        };
        for crew in listing.crews() {
            let named = crew.settings.security_groups.iter().flatten();
            let unseen = named.filter(|id| !listing.lookups.groups.contains_key(*id));
            self.caveats.extend(
                unseen.map(|id| format!("the group {id} was not seen, and is taken to be empty")),
            );
            self.plan_machines(&crew, &mut addresses);
        }
        for front in balancer::planned_fronts(listing) {
            self.add_balancer(front);
        }
    }

    fn plan_subnets(&mut self, tier: Tier) {
        let (listing, is_public) = (self.listing, tier == Tier::Public);
        let mut free = network::free_slots(listing, tier).into_iter();
        for (zone, reference) in listing.subnets(tier) {
            let key = listing.key(&reference);
            let (mut subnet, is_seen) =
                (listing.listed_subnet(&key), listing.described_subnet(&key).is_some());
            if !is_seen {
                subnet.range = free.next().unwrap_or(subnet.range);
            }
            if let (Ref::Ours(_), Some(zone)) = (&reference, zone) {
                let nat = listing.key(&Ref::AddressOf(Kind::Address.named(&zone)));
                let nat = nat.parse::<Ipv4Net>().ok().filter(|_| !is_public);
                (subnet.has_gateway, subnet.nat) = (is_public, nat.as_ref().map(Ipv4Net::addr));
                subnet.zone = Some(zone);
            } else if !is_seen {
                (subnet.has_gateway, subnet.nat) =
                    (is_public, (!is_public).then(|| placeholder(0)));
                self.caveats.insert(format!(
                    "the VPC's subnets were not seen, and are taken to be in {}, the public ones \
                     with an internet gateway and the private ones with NAT",
                    listing.range()
                ));
            }
            self.add_subnet(&key, subnet);
        }
    }

    /// A machine stays if its subnet and groups are right. One that is replaced for another
    /// reason, such as its image, stands for its successor, which is just as exposed.
    fn plan_machines(&mut self, crew: &Crew, addresses: &mut Addresses) {
        let (listing, seat) = (self.listing, crew.seat.as_ref());
        let keys = |all: &[Ref]| all.iter().map(|own| listing.key(own)).collect::<Vec<_>>();
        let (groups, targets) =
            (keys(&firewall::of_crew(crew)), keys(&balancer::targets_of(listing, crew)));
        let prefix = seat.and_then(Seat::pool).unwrap_or(&crew.name);
        let (is_public, mut number) = (crew.tier() == Tier::Public, 0_u32);
        for layout in listing.groups_of(crew) {
            let (subnets, members) =
                (keys(&layout.subnets), listing.members_of(&listing.names.of(&layout.part)));
            let stays = |own: &Instance| {
                own.is_up()
                    && (own.public_address.is_some() || !is_public)
                    && subnets.contains(&own.subnet)
                    && own.groups.len() == groups.len()
                    && groups.iter().all(|key| own.groups.contains(key))
            };
            let (size, mut count) = (listing.size_of(&layout, members.len()), 0);
            let found = members.iter().map(|id| (id, &listing.facts.instances.0[id.as_str()]));
            for (id, instance) in found.filter(|(_, own)| stays(own)).take(size) {
                if let Some(interface) = self.interface_of(instance) {
                    self.add_machine(id.to_string(), seat, interface, &targets);
                    count += 1;
                }
            }
            for key in subnets.iter().cycle().take(size).skip(count) {
                let subnet = self.subnet(key);
                let free = addresses.left[subnet].rfind(|own| !addresses.taken.contains(own));
                let interface = Interface {
                    subnet,
                    address: free.unwrap_or(self.map.subnets[subnet].range.network()),
                    public_address: is_public.then(|| self.public_placeholder()),
                    groups: self.hold(groups.iter().cloned()),
                };
                number += 1;
                self.add_machine(format!("new-{prefix}-{number}"), seat, interface, &targets);
            }
        }
    }
}
