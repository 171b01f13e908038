//! What has been listed.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::Subnet as Described;
use kubewright_cloud::crews::BASTION;
use kubewright_exposure::{Interface, Subnet};

use super::Drawing;
use crate::Listing;
use crate::part::Kind;
use crate::resources::instance::Instance;
use crate::resources::{balancer, group};

impl Listing {
    pub(super) fn described_subnet(&self, id: &str) -> Option<&Described> {
        self.facts.network.subnets.get(id).or_else(|| self.lookups.subnets.get(id))
    }

    pub(super) fn listed_subnet(&self, id: &str) -> Subnet {
        let found = self.described_subnet(id);
        let range = found.and_then(|own| own.cidr_block()?.parse().ok());
        Subnet {
            name: self.short_name(Kind::Subnet, id).unwrap_or_else(|| id.to_owned()),
            zone: found.and_then(|own| own.availability_zone.clone()),
            range: range.unwrap_or_else(|| self.range()),
            has_gateway: self.has_gateway(id),
            nat: self.nat_of(id).and_then(|nat| self.address_of_nat(nat)),
        }
    }
}

impl Drawing<'_> {
    pub(super) fn live(&mut self) {
        let listing = self.listing;
        for id in listing.subnet_ids().filter(|id| listing.described_subnet(id).is_some()) {
            self.subnet(id);
        }
        let mut targets: BTreeMap<&str, &[String]> = BTreeMap::new();
        for own in listing.facts.groups.by_name.values() {
            targets.extend(group::members(own).map(|id| (id, own.target_group_arns())));
        }
        for (id, instance) in listing.instances().filter(|(_, own)| own.is_up()) {
            let seat = instance.seat();
            if (seat.is_some() || instance.is_of(BASTION))
                && let Some(interface) = self.interface_of(instance)
            {
                let targets = targets.get(id.as_str()).copied().unwrap_or_default();
                self.add_machine(id.clone(), seat.as_ref(), interface, targets);
            }
        }
        for front in balancer::listed_fronts(listing) {
            self.add_balancer(front);
        }
    }

    pub(super) fn interface_of(&mut self, instance: &Instance) -> Option<Interface> {
        let address = instance.address?;
        Some(Interface {
            subnet: self.subnet(&instance.subnet),
            address,
            public_address: instance.public_address.as_ref().and_then(|own| own.parse().ok()),
            groups: self.hold(instance.groups.iter().cloned()),
        })
    }
}
