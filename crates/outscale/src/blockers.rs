//! What of others' would keep a resource from being deleted, or would be cut off.

use kubewright_cloud::Blockers;
use kubewright_cloud::fields::Fields as _;
use serde_json::json;

use crate::api::Fault;
use crate::part::{Kind, Resource};
use crate::resources::rules::{member_of, single_rules};
use crate::{Listing, Outscale};

const OCCUPANTS: [Kind; 3] = [Kind::Vm, Kind::Balancer, Kind::Nat];

fn is_in_subnet(occupant: &Resource, subnet: &str) -> bool {
    occupant.text("SubnetId") == subnet || occupant.fields.texts("Subnets").any(|own| own == subnet)
}

impl Listing {
    pub(crate) fn blockers(&self, resource: &Resource) -> Blockers {
        let (id, net) = (resource.id.as_str(), resource.text("NetId"));
        let of = |kinds: &[Kind], is_in_the_way: &dyn Fn(&Resource) -> bool| {
            let all = kinds.iter().flat_map(|kind| self.others(*kind));
            all.filter(|own| !own.is_going() && is_in_the_way(own)).map(Resource::title).collect()
        };
        let foreign = match resource.part.kind {
            Kind::Subnet => of(&OCCUPANTS, &|own| is_in_subnet(own, id)),
            Kind::Nat | Kind::Gateway if self.is_for_destroy() && !net.is_empty() => {
                of(&OCCUPANTS, &|own| own.text("NetId") == net)
            }
            Kind::RouteTable => {
                let subnets = || {
                    resource
                        .fields
                        .list("LinkRouteTables")
                        .iter()
                        .filter_map(|own| own["SubnetId"].as_str())
                };
                of(&[&OCCUPANTS[..], &[Kind::Subnet]].concat(), &|own| {
                    subnets().any(|subnet| is_in_subnet(own, subnet))
                })
            }
            Kind::Firewall => of(&[Kind::Vm, Kind::Balancer, Kind::Firewall], &|own| {
                let mut rules = ["InboundRules", "OutboundRules"]
                    .into_iter()
                    .flat_map(|key| single_rules(self, own, key));
                own.groups().any(|group| group == id) || rules.any(|rule| member_of(&rule) == id)
            }),
            Kind::Address => of(&OCCUPANTS, &|own| {
                [resource.text("VmId"), resource.text("NatServiceId")].contains(&own.id.as_str())
            }),
            // Its default group and its main table go with it.
            Kind::Net => {
                of(&[Kind::Subnet, Kind::Gateway, Kind::Firewall, Kind::RouteTable], &|own| {
                    own.text("NetId") == id
                        && !own.is_main_table()
                        && own.text("SecurityGroupName") != "default"
                })
            }
            _ => Vec::new(),
        };
        Blockers { lingering: Vec::new(), foreign }
    }
}

impl Outscale {
    /// Those in a subnet or a security group that no VM has. We make none.
    pub(crate) async fn loose_interfaces(&self, resource: &Resource) -> Result<Vec<String>, Fault> {
        if !matches!(resource.part.kind, Kind::Subnet | Kind::Firewall) {
            return Ok(Vec::new());
        }
        let found = self
            .api
            .list("Nic", json!({format!("{}s", resource.part.kind.key()): [resource.id]}))
            .await?;
        Ok(found
            .iter()
            .filter(|own| own["State"] == "available")
            .map(|own| format!("NIC {}", own.text("NicId")))
            .collect())
    }
}
