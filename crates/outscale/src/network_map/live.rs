//! The subnets, VMs and load balancers as they are listed.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use kubewright_cloud::baking::is_oven;
use kubewright_cloud::fields::Fields as _;
use kubewright_exposure::Subnet;
use serde_json::Value;

use super::Mapper;
use crate::Listing;
use crate::part::{Kind, Resource};
use crate::resources::balancer::subnet_of;

impl Listing {
    /// What the subnet's default route leads to, if it is of this kind.
    fn way_out(&self, subnet: &str, kind: Kind, key: &str) -> Option<&Resource> {
        let id = self.default_route(subnet)?.text(key);
        self.anybodys(kind).find(|own| own.id == id)
    }

    fn has_gateway(&self, subnet: &str) -> bool {
        self.way_out(subnet, Kind::Gateway, "GatewayId").is_some()
    }

    fn nat_address(&self, subnet: &str) -> Option<Ipv4Addr> {
        let nat = self.way_out(subnet, Kind::Nat, "NatServiceId")?;
        let address = nat.fields["PublicIps"][0].text("PublicIp").parse().ok();
        address.filter(|_| self.has_gateway(nat.text("SubnetId")))
    }

    fn group_names(&self, holder: &Resource) -> Vec<String> {
        holder.groups().map(|id| self.group_name(id)).collect()
    }
}

impl Mapper<'_> {
    pub(super) fn add_live(&mut self) {
        let listing = self.listing;
        self.add_listed_subnets();
        for vm in listing.vms().filter(|own| !is_oven(own.name()) && !own.0.is_going()) {
            let Some((subnet, address)) = self.subnet(vm.0.text("SubnetId")).zip(vm.address())
            else {
                continue;
            };
            let addresses = [Some(address), vm.0.text("PublicIp").parse().ok()];
            let attachment = self.attach(subnet, addresses, listing.group_names(vm.0));
            self.sketch.add_machine(vm.name(), vm.zone(), &attachment);
        }
        for balancer in listing.all(Kind::Balancer).filter(|own| !own.is_going()) {
            self.add_balancer(balancer);
        }
    }

    /// Ours, those that the file names, and any other in which we have something.
    pub(super) fn add_listed_subnets(&mut self) {
        let listing = self.listing;
        let borrowed = listing.borrowed_subnets(true).chain(listing.borrowed_subnets(false));
        let ids: BTreeSet<_> = (listing.all(Kind::Subnet).chain(borrowed))
            .map(|own| own.id.as_str())
            .chain(listing.vms().map(|own| own.0.text("SubnetId")))
            .chain(listing.all(Kind::Balancer).map(subnet_of))
            .collect();
        for own in listing.anybodys(Kind::Subnet).filter(|own| ids.contains(own.id.as_str())) {
            let subnet = Subnet {
                name: own.part.name.clone(),
                zone: Some(own.text("SubregionName").to_owned()),
                range: own.text("IpRange").parse().unwrap_or_else(|_| listing.net_range()),
                has_gateway: listing.has_gateway(&own.id),
                nat: listing.nat_address(&own.id),
            };
            self.add_subnet(&own.part.name, subnet);
        }
    }

    fn add_balancer(&mut self, balancer: &Resource) {
        let (listing, name) = (self.listing, balancer.part.name.as_str());
        let Some(subnet) = self.subnet(subnet_of(balancer)) else { return };
        let is_public = balancer.text("LoadBalancerType") != "internal";
        let groups = listing.group_names(balancer);
        let attachment = self.attach_balancer((name, Some(balancer)), subnet, is_public, groups);
        let linked: BTreeSet<_> = balancer.fields.texts("BackendVmIds").collect();
        let listener = |own: &Value| {
            let port = |key: &str| u16::try_from(own.number(key)).unwrap_or_default();
            self.sketch.listener((port("LoadBalancerPort"), port("BackendPort")), |machine| {
                linked.contains(listing.id_of(&Kind::Vm.named(&machine.name)))
            })
        };
        let listeners = balancer.fields.list("Listeners").iter().map(listener).collect();
        self.sketch.add_balancer(name, &attachment, listeners);
    }
}
