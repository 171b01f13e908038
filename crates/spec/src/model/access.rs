//! The `access` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::choice;
use crate::values::formats::{CertificateName, Endpoint, HostAddress, KeyFile};
use crate::{PortRange, Source};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Access {
    /// The way to the Kubernetes API.
    pub api: ApiAccess,
    /// The way to the nodes.
    pub ssh: SshAccess,
    /// The way to an ingress controller.
    pub ingress: IngressAccess,
    /// The way to Services of type `NodePort`.
    pub node_ports: NodePortAccess,
    /// Further openings in the firewall.
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiAccess {
    /// Whether the API's load balancer has a public address or only an internal one.
    pub exposure: Option<Exposure>,
    /// The port on which people reach the API.
    #[schemars(range(min = 1))]
    pub port: Option<u16>,
    /// Who may reach the API.
    pub from: Vec<Source>,
    /// Further DNS names, wildcards and IP addresses for the API's certificate. `{address}` in a
    /// name stands for the API's address.
    #[schemars(with = "Vec<CertificateName>")]
    pub names: Vec<String>,
    /// A load balancer of your own in front of the control planes.
    #[schemars(with = "Option<Endpoint>")]
    pub endpoint: Option<String>,
}

choice!(Exposure { Public = "public", Internal = "internal" });

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SshAccess {
    /// Whether nodes are reached through a bastion, through any control plane, or directly.
    pub via: Option<SshRoute>,
    /// Who may connect.
    pub from: Vec<Source>,
    /// The user to log in as, who needs passwordless sudo.
    pub user: Option<String>,
    /// The private key to log in with. `KUBEWRIGHT_SSH_KEY` overrides it. Without it, a cluster on
    /// a cloud gets a new key, which is kept in the state.
    #[schemars(with = "Option<KeyFile>")]
    pub key: Option<PathBuf>,
    /// The name of a key pair that exists in the cloud.
    pub key_pair: Option<String>,
    /// Further public keys that may log in.
    pub authorized_keys: Vec<String>,
    /// The jump host: a `machine` to create, or the `address` of one that exists.
    pub bastion: Option<Bastion>,
}

choice!(SshRoute { Bastion = "bastion", ControlPlane = "control-plane", Direct = "direct" });

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Bastion {
    /// The machine type of a bastion to create.
    pub machine: Option<String>,
    /// The address of an existing bastion.
    #[schemars(with = "Option<HostAddress>")]
    pub address: Option<String>,
    /// The bastion's SSH port.
    #[schemars(range(min = 1))]
    pub port: Option<u16>,
    /// The user on the bastion.
    pub user: Option<String>,
    /// The private key for the bastion.
    #[schemars(with = "Option<KeyFile>")]
    pub key: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressAccess {
    /// The ports to open.
    #[schemars(inner(range(min = 1)))]
    pub ports: Vec<u16>,
    /// Who may reach those ports.
    pub from: Vec<Source>,
    /// Creates a load balancer for those ports.
    pub load_balancer: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodePortAccess {
    /// Who may reach node ports.
    pub from: Vec<Source>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// The ports to open.
    pub ports: Vec<PortRange>,
    /// The protocol of those ports.
    #[serde(default)]
    pub protocol: Protocol,
    /// Who may connect.
    pub from: Vec<Source>,
    /// The machines on which the ports are open. Without it, all nodes.
    #[serde(default = "all_nodes")]
    pub to: Vec<Source>,
}

fn all_nodes() -> Vec<Source> {
    vec![Source::Nodes]
}

choice!(
    #[derive(Default)]
    Protocol {
        #[default]
        Tcp = "tcp",
        Udp = "udp",
    }
);
