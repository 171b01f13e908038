//! The cluster's own network, its subnet, and the router to the external network.

use kubewright_cloud::crews::NODES;
use kubewright_cloud::fields::Fields as _;
use serde_json::{Value, json};

use super::Change;
use crate::Listing;
use crate::api::Service;
use crate::part::Kind;
use crate::proposal::{Proposal, Stage};

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let (listing, up) = (proposal.listing, json!({"admin_state_up": true}));
    let (network, subnet, range) =
        (proposal.site.network, proposal.site.subnet, proposal.site.range);
    proposal.ensure(Stage::Base, &Kind::Network.named(NODES), "", (json!({}), up));

    let fixed = json!({"network_id": network, "ip_version": 4, "cidr": range});
    let mut kept = json!({"enable_dhcp": true});
    // Some clouds fill in their own.
    if let nameservers @ [_, ..] = &listing.settings().nameservers[..] {
        kept["dns_nameservers"] = json!(nameservers);
    }
    proposal.ensure(Stage::Subnet, &Kind::Subnet.named(NODES), range.to_string(), (fixed, kept));

    let (router, external) = (Kind::Router.named(NODES), proposal.vet(listing.external()));
    let kept = json!({"admin_state_up": true, "external_gateway_info": {"network_id": external}});
    let detail = listing.settings().external_network.clone().unwrap_or_default();
    proposal.ensure(Stage::Base, &router, detail, (json!({}), kept));

    let id = listing.id_of(&router);
    if listing.router_ports(subnet).all(|port| port["device_id"] != id) {
        let path = format!("routers/{id}/add_router_interface");
        let request = Service::Network.put(&path, json!({"subnet_id": subnet})).once();
        proposal.mend(Stage::Ports, &router, "attach the subnet", Change::Calls(vec![request]));
    }
}

pub(crate) fn is_router_port(port: &Value) -> bool {
    const OWNERS: [&str; 3] = [
        "network:router_interface",
        "network:router_interface_distributed",
        "network:ha_router_replicated_interface",
    ];
    OWNERS.contains(&port.text("device_owner"))
}

pub(crate) fn is_in(port: &Value, subnet: &str) -> bool {
    port.list("fixed_ips").iter().any(|address| address["subnet_id"] == subnet)
}

impl Listing {
    fn router_ports(&self, subnet: &str) -> impl Iterator<Item = &Value> {
        self.others(Kind::Port).filter(move |port| is_router_port(port) && is_in(port, subnet))
    }

    /// Those that the subnet is attached to, as far as the project sees.
    pub(crate) fn routers_of(&self, subnet: &str) -> impl Iterator<Item = &Value> {
        let ids: Vec<_> = self.router_ports(subnet).map(|port| port.text("device_id")).collect();
        self.anybodys(Kind::Router).filter(move |own| ids.contains(&own.text("id")))
    }

    /// The addresses under which machines without a floating IP leave, as far as the project sees.
    pub(crate) fn router_addresses(&self, subnet: &str) -> Vec<&str> {
        // Ours is about to be attached, if it is not.
        let ours = self.all(Kind::Router).map(|own| &own.fields);
        let routers = ours.chain(self.routers_of(subnet));
        let addresses =
            routers.flat_map(|own| own["external_gateway_info"].list("external_fixed_ips"));
        addresses.map(|own| own.text("ip_address")).collect()
    }
}
