//! The `controlPlane` and `pools` sections.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::formats::{HostAddress, Ipv4, Range};
use crate::{HostName, NodeSettings};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlane {
    /// How many control planes to create: 1, 3, 5 or 7. With neither this nor `hosts`, one.
    pub count: Option<u32>,
    /// The existing machines to use, instead of `count`.
    pub hosts: Option<Vec<Host>>,
    /// Lets ordinary pods run on control planes. Without it, they do exactly when the cluster has
    /// no workers.
    pub schedulable: Option<bool>,
    /// The part of `network.cidr` that holds the control planes.
    #[schemars(with = "Option<Range>")]
    pub subnet: Option<Ipv4Net>,
    /// The private address of the first control plane. The others follow it.
    #[schemars(with = "Option<Ipv4>")]
    pub first_address: Option<Ipv4Addr>,
    #[serde(flatten)]
    pub settings: NodeSettings,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Pool {
    /// How many workers to create.
    pub count: Option<u32>,
    /// Bounds within which an autoscaler sets the number of workers.
    pub autoscale: Option<Autoscale>,
    /// The existing machines to use.
    pub hosts: Option<Vec<Host>>,
    /// Uses spot machines, which the cloud may take back.
    pub spot: bool,
    #[serde(flatten)]
    pub settings: NodeSettings,
}

impl Pool {
    /// How many workers the pool starts with.
    pub fn initial_count(&self) -> u32 {
        match &self.autoscale {
            Some(autoscale) => autoscale.initial.unwrap_or(autoscale.min),
            None => self.hosts.as_deref().map(count_hosts).or(self.count).unwrap_or(0),
        }
    }

    /// How many workers the pool may grow to.
    pub fn max_count(&self) -> u32 {
        self.autoscale.as_ref().map_or_else(|| self.initial_count(), |autoscale| autoscale.max)
    }
}

pub(super) fn count_hosts(hosts: &[Host]) -> u32 {
    u32::try_from(hosts.len()).unwrap_or(u32::MAX)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Autoscale {
    /// The fewest workers.
    pub min: u32,
    /// How many workers the pool starts with. Without it, `min`.
    pub initial: Option<u32>,
    /// The most workers.
    #[schemars(range(min = 1))]
    pub max: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Host {
    /// The node's name and identity. The address may change; a new name is a new node.
    pub name: HostName,
    /// Where SSH reaches the machine.
    #[schemars(with = "HostAddress")]
    pub address: String,
    /// The address that other nodes use, if it is not `address`.
    #[schemars(with = "Option<Ipv4>")]
    pub private_address: Option<Ipv4Addr>,
    /// The machine's SSH port.
    #[schemars(range(min = 1))]
    pub port: Option<u16>,
    /// The user to log in as, instead of `access.ssh.user`.
    pub user: Option<String>,
}
