//! The pod network: a bridge on each node, and between the nodes a VXLAN tunnel or the cloud's routes.

use std::time::Duration;

use anyhow::Result;
use ipnet::Ipv4Net;
use kubewright_node::{NodeConfig, PodNetwork};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::links::{self, Links};
use super::nftables;
use super::peers::{self, Peers};
use crate::{disk, paths};

const BRIDGE: &str = "cni0";

/// Under /run, so that the addresses of pods lost in a reboot are free again.
pub(crate) const LEASES: &str = "/run/cni-ipam";

/// How often routes are checked with no change of nodes, in case something removed one.
const RECHECK: Duration = Duration::from_mins(1);

pub(super) async fn keep(config: &NodeConfig) -> Result<()> {
    fs_err::write("/proc/sys/net/ipv4/ip_forward", "1")?;
    // The setting exists only where the kernel has loaded br_netfilter.
    let filters_bridges =
        disk::unless_missing(fs_err::write("/proc/sys/net/bridge/bridge-nf-call-iptables", "1"))?
            .is_some();
    let links = Links::of(config.address).await?;
    links.route_services(config.network.services).await?;
    if config.provider_id.is_some() {
        nftables::hide_metadata_service(config.network.pods)?;
    }
    if config.network.plugin == PodNetwork::External {
        return std::future::pending().await;
    }
    // Without br_netfilter, a reply between two pods of one node would miss the Service's translation.
    nftables::masquerade(config.network.pods, (!filters_bridges).then_some(BRIDGE))?;

    let (sender, receiver) = watch::channel(Peers::new());
    tokio::try_join!(peers::follow(&sender), route(config, &links, receiver)).map(drop)
}

/// Removes our interfaces, routes and rules, and kube-proxy's.
pub(crate) async fn remove() -> Result<()> {
    disk::remove(paths::CNI_CONFIG)?;
    let Some(config) = disk::read_json::<NodeConfig>(paths::NODE_CONFIG)? else { return Ok(()) };
    nftables::remove()?;
    links::remove(BRIDGE, config.network.services).await
}

async fn route(
    config: &NodeConfig,
    links: &Links,
    mut peers: watch::Receiver<Peers>,
) -> Result<()> {
    loop {
        let _ = tokio::time::timeout(RECHECK, peers.changed()).await;
        let mut others = peers.borrow_and_update().clone();
        // A Node of this name with another address is that of the machine that this one replaces.
        if let Some(own) = others.remove(&config.name).filter(|own| own.address == config.address) {
            let mut mtu = links.uplink_mtu;
            if config.network.plugin == PodNetwork::Vxlan {
                links.tunnel(own, &others).await?;
                mtu = links.tunnel_mtu();
            }
            // The node turns Ready on this file, so it comes after the routes.
            disk::write_json(paths::CNI_CONFIG, &cni_config(own.pods, mtu), disk::PUBLIC)?;
        }
    }
}

fn cni_config(pods: Ipv4Net, mtu: u32) -> Value {
    json!({
        "cniVersion": "1.0.0",
        "name": "kubewright",
        "plugins": [
            {
                "type": "bridge",
                "bridge": BRIDGE,
                "isDefaultGateway": true,
                "forceAddress": true,
                "hairpinMode": true,
                "mtu": mtu,
                "ipam": {"type": "host-local", "dataDir": LEASES, "ranges": [[{"subnet": pods}]]},
            },
            {"type": "portmap", "capabilities": {"portMappings": true}},
        ],
    })
}
