//! The `network` section.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::choice;
use crate::values::formats::Range;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    /// The range of the nodes' addresses. Without it, the provider chooses one.
    #[schemars(with = "Option<Range>")]
    pub cidr: Option<Ipv4Net>,
    /// The range of pod addresses. Each node takes a /24 of it.
    #[schemars(with = "Range")]
    pub pods: Ipv4Net,
    /// The range of Service addresses, from /12 to /28.
    #[schemars(with = "Range")]
    pub services: Ipv4Net,
    /// The pod network. `vxlan` and `cloud-routes` need no image and enforce no NetworkPolicy.
    /// `cilium` and `calico` are installed as add-ons. `none` leaves it to you.
    pub plugin: NetworkPlugin,
    /// With `cloud-routes`, makes Service addresses reachable from the rest of the network.
    pub route_services: bool,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            cidr: None,
            pods: Ipv4Net::new_assert(Ipv4Addr::new(10, 42, 0, 0), 16),
            services: Ipv4Net::new_assert(Ipv4Addr::new(10, 43, 0, 0), 16),
            plugin: NetworkPlugin::Vxlan,
            route_services: false,
        }
    }
}

choice!(NetworkPlugin {
    Vxlan = "vxlan",
    CloudRoutes = "cloud-routes",
    Cilium = "cilium",
    Calico = "calico",
    None = "none",
});
