//! The `provider` section.

use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::exactly_one_key;
use crate::values::choice;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = exactly_one_key, extend("examples" = [{"local": {}}]))]
pub enum Provider {
    /// Containers in Docker on this machine.
    Local(LocalProvider),
    /// Machines that already exist, listed under `controlPlane.hosts` and each pool's `hosts`.
    Hosts(HostsProvider),
    /// Amazon Web Services.
    Aws(AwsProvider),
    /// An OpenStack cloud.
    Openstack(OpenstackProvider),
    /// Outscale.
    Outscale(OutscaleProvider),
}

choice!(ProviderKind {
    Local = "local",
    Hosts = "hosts",
    Aws = "aws",
    Openstack = "openstack",
    Outscale = "outscale",
});

impl Provider {
    pub fn kind(&self) -> ProviderKind {
        match self {
            Self::Local(_) => ProviderKind::Local,
            Self::Hosts(_) => ProviderKind::Hosts,
            Self::Aws(_) => ProviderKind::Aws,
            Self::Openstack(_) => ProviderKind::Openstack,
            Self::Outscale(_) => ProviderKind::Outscale,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LocalProvider {
    /// Puts the nodes on an internal network with no way out.
    pub isolated: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HostsProvider {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsProvider {
    /// The region, such as `eu-west-1`.
    pub region: String,
    /// The availability zones to spread nodes over.
    #[serde(default)]
    pub zones: Vec<String>,
    /// The id of an existing VPC, which is borrowed and never deleted. Without it, one is made.
    pub vpc: Option<String>,
    /// The ids of subnets of `vpc` for nodes.
    #[serde(default)]
    pub private_subnets: Vec<String>,
    /// The ids of subnets of `vpc` for public load balancers and the bastion.
    #[serde(default)]
    pub public_subnets: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenstackProvider {
    /// An entry of `clouds.yaml`. Without it, `OS_CLOUD` or the variables of an openrc file apply.
    pub cloud: Option<String>,
    /// The availability zones to spread nodes over.
    pub zones: Vec<String>,
    /// The network that floating IPs come from, by name or id.
    pub external_network: Option<String>,
    /// An existing network, which is borrowed and never deleted. Without it, one is made.
    pub network: Option<String>,
    /// The subnet of `network` for nodes.
    pub subnet: Option<String>,
    /// The DNS servers of the subnet that is made. Without them, the cloud's own apply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nameservers: Vec<Ipv4Addr>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutscaleProvider {
    /// The region, such as `eu-west-2`.
    pub region: String,
    /// The subregions to spread nodes over.
    #[serde(default)]
    pub zones: Vec<String>,
    /// `net` puts nodes in a Net. `public-cloud` has no Net, and a public IP on each machine.
    #[serde(default)]
    pub mode: OutscaleMode,
    /// The id of an existing Net, which is borrowed and never deleted. Without it, one is made.
    pub net: Option<String>,
    /// The ids of subnets of `net` for nodes.
    #[serde(default)]
    pub private_subnets: Vec<String>,
    /// The ids of subnets of `net` for public load balancers and the bastion.
    #[serde(default)]
    pub public_subnets: Vec<String>,
}

choice!(
    #[derive(Default)]
    OutscaleMode {
        #[default]
        Net = "net",
        PublicCloud = "public-cloud",
    }
);
