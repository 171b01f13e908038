//! The node's interfaces and routes, through netlink.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Context as _, Result};
use futures::TryStreamExt as _;
use ipnet::Ipv4Net;
use rtnetlink::packet_route::address::AddressAttribute;
use rtnetlink::packet_route::link::{LinkAttribute, LinkMessage};
use rtnetlink::packet_route::neighbour::NeighbourFlags;
use rtnetlink::packet_route::route::{RouteAddress, RouteAttribute, RouteScope};
use rtnetlink::{Handle, LinkVxlan, RouteMessageBuilder};

use super::peers::{Peer, Peers};

const TUNNEL: &str = "kubewright";
const VXLAN_ID: u32 = 1;
const VXLAN_OVERHEAD: u32 = 50;

pub(super) struct Links {
    netlink: Handle,
    address: Ipv4Addr,
    /// The interface that has the node's address.
    uplink: u32,
    pub(super) uplink_mtu: u32,
}

/// A tunnel's hardware address follows from its node's address, so nodes need not publish it.
fn tunnel_mac(node: Ipv4Addr) -> Vec<u8> {
    [0x02, 0x6b].into_iter().chain(node.octets()).collect()
}

impl Links {
    pub(super) async fn of(address: Ipv4Addr) -> Result<Self> {
        let netlink = connect()?;
        let holder =
            netlink.address().get().set_address_filter(address.into()).execute().try_next().await?;
        let uplink =
            holder.with_context(|| format!("no interface has the address {address}"))?.header.index;
        let link = netlink.link().get().match_index(uplink).execute().try_next().await?;
        let uplink_mtu =
            link.iter().flat_map(|link| &link.attributes).find_map(|attribute| match attribute {
                LinkAttribute::Mtu(mtu) => Some(*mtu),
                _ => None,
            });
        Ok(Self {
            netlink,
            address,
            uplink,
            uplink_mtu: uplink_mtu.context("the node's interface has no MTU")?,
        })
    }

    pub(super) fn tunnel_mtu(&self) -> u32 {
        self.uplink_mtu - VXLAN_OVERHEAD
    }

    /// A packet to a Service needs some route before kube-proxy redirects it, and an isolated node
    /// has no default one.
    pub(super) async fn route_services(&self, services: Ipv4Net) -> Result<()> {
        let route = route_to(services)
            .output_interface(self.uplink)
            .pref_source(self.address)
            .scope(RouteScope::Link);
        self.netlink
            .route()
            .add(route.build())
            .replace()
            .execute()
            .await
            .context("cannot route the service range")
    }

    /// Makes the tunnel reach exactly these peers.
    pub(super) async fn tunnel(&self, own: Peer, others: &Peers) -> Result<()> {
        let tunnel = self.ensure_tunnel().await.context("cannot make the VXLAN interface")?;
        self.set_address(tunnel, own.pods.network()).await?;
        for (name, peer) in others {
            self.add_peer(tunnel, *peer)
                .await
                .with_context(|| format!("cannot route to {name}"))?;
        }
        self.remove_other_routes(tunnel, &others.values().map(|peer| peer.pods.network()).collect())
            .await
    }

    async fn ensure_tunnel(&self) -> Result<u32> {
        if find(&self.netlink, TUNNEL).await.is_none() {
            let vxlan = LinkVxlan::new(TUNNEL, VXLAN_ID)
                .dev(self.uplink)
                .local(self.address)
                .port(kubewright_node::VXLAN_PORT);
            let link =
                vxlan.learning(false).address(tunnel_mac(self.address)).mtu(self.tunnel_mtu()).up();
            self.netlink.link().add(link.build()).execute().await?;
        }
        Ok(find(&self.netlink, TUNNEL).await.context("it is gone again")?.header.index)
    }

    async fn set_address(&self, tunnel: u32, wanted: Ipv4Addr) -> Result<()> {
        let addresses = self.netlink.address();
        let present: Vec<_> =
            addresses.get().set_link_index_filter(tunnel).execute().try_collect().await?;
        let is_stale = |attribute: &_| matches!(attribute, AddressAttribute::Local(IpAddr::V4(ip)) if *ip != wanted);
        for stale in present.into_iter().filter(|message| message.attributes.iter().any(is_stale)) {
            addresses.del(stale).execute().await?;
        }
        Ok(addresses.add(tunnel, wanted.into(), 32).replace().execute().await?)
    }

    async fn add_peer(&self, tunnel: u32, peer: Peer) -> Result<()> {
        let (gateway, mac) = (peer.pods.network(), tunnel_mac(peer.address));
        let neighbours = self.netlink.neighbours();
        neighbours.add(tunnel, gateway.into()).link_layer_address(&mac).replace().execute().await?;
        let forwarding = neighbours.add_bridge(tunnel, &mac).flags(NeighbourFlags::Own);
        forwarding.destination(peer.address.into()).replace().execute().await?;
        let route = route_to(peer.pods).output_interface(tunnel).gateway(gateway).onlink();
        Ok(self.netlink.route().add(route.build()).replace().execute().await?)
    }

    async fn remove_other_routes(&self, tunnel: u32, gateways: &BTreeSet<Ipv4Addr>) -> Result<()> {
        let routes = self.netlink.route();
        let all: Vec<_> = routes
            .get(RouteMessageBuilder::<Ipv4Addr>::new().build())
            .execute()
            .try_collect()
            .await?;
        let is_stale = |attribute: &_| matches!(attribute, RouteAttribute::Gateway(RouteAddress::Inet(ip)) if !gateways.contains(ip));
        for route in all {
            if route.attributes.contains(&RouteAttribute::Oif(tunnel))
                && route.attributes.iter().any(is_stale)
            {
                routes.del(route).execute().await?;
            }
        }
        Ok(())
    }
}

/// Removes the tunnel, the bridge and the route to the services, wherever they exist.
pub(super) async fn remove(bridge: &str, services: Ipv4Net) -> Result<()> {
    let netlink = connect()?;
    for name in [TUNNEL, bridge] {
        if let Some(link) = find(&netlink, name).await {
            netlink.link().del(link.header.index).execute().await?;
        }
    }
    // It is gone if the machine has restarted without the agent.
    let _ = netlink.route().del(route_to(services).scope(RouteScope::Link).build()).execute().await;
    Ok(())
}

fn connect() -> Result<Handle> {
    let (connection, netlink, _) = rtnetlink::new_connection()?;
    tokio::spawn(connection);
    Ok(netlink)
}

async fn find(netlink: &Handle, name: &str) -> Option<LinkMessage> {
    netlink.link().get().match_name(name).execute().try_next().await.ok().flatten()
}

fn route_to(range: Ipv4Net) -> RouteMessageBuilder<Ipv4Addr> {
    RouteMessageBuilder::<Ipv4Addr>::new().destination_prefix(range.network(), range.prefix_len())
}
