//! Follows the address and pod range of every node.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt as _;
use ipnet::Ipv4Net;
use k8s_openapi::api::core::v1::Node;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, ResourceExt as _};
use kubewright_node::NodeName;
use tokio::sync::watch;

use crate::{cluster, disk, logs, paths};

/// The pause before the first list works, while the node is joining and its pods wait for us.
const RETRY_AT_START: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Peer {
    pub(super) address: Ipv4Addr,
    pub(super) pods: Ipv4Net,
}

pub(super) type Peers = BTreeMap<NodeName, Peer>;

/// Publishes only whole lists, so that an API outage never takes a route away.
pub(super) async fn follow(peers: &watch::Sender<Peers>) -> Result<()> {
    let mut last_error = String::new();
    loop {
        // Each watch reads the kubelet's certificate anew, since the kubelet rotates it.
        if disk::exists(paths::KUBELET_KUBECONFIG)?
            && let Err(error) = watch_nodes(peers).await.map_err(|error| error.to_string())
            && error != last_error
        {
            logs::note(format_args!("cannot watch the nodes: {error}"));
            last_error = error;
        }
        let pause = if peers.borrow().is_empty() { RETRY_AT_START } else { RETRY };
        tokio::time::sleep(pause).await;
    }
}

async fn watch_nodes(peers: &watch::Sender<Peers>) -> Result<()> {
    let nodes = Api::<Node>::all(cluster::client(paths::KUBELET_KUBECONFIG).await?);
    let mut events = pin!(watcher(nodes, watcher::Config::default()));
    let mut listed = Peers::new();
    let name = |node: &Node| NodeName::new(node.name_any());
    while let Some(event) = events.try_next().await? {
        match event {
            Event::Init => listed.clear(),
            Event::InitApply(node) => listed.extend(peer(&node).map(|peer| (name(&node), peer))),
            Event::InitDone => drop(peers.send_replace(std::mem::take(&mut listed))),
            Event::Apply(node) => {
                if let Some(peer) = peer(&node) {
                    peers.send_if_modified(|all| all.insert(name(&node), peer) != Some(peer));
                }
            }
            Event::Delete(node) => {
                peers.send_if_modified(|all| all.remove(&name(&node)).is_some());
            }
        }
    }
    Ok(())
}

fn peer(node: &Node) -> Option<Peer> {
    let mut addresses = node
        .status
        .as_ref()?
        .addresses
        .iter()
        .flatten()
        .filter(|entry| entry.type_ == "InternalIP");
    Some(Peer {
        address: addresses.find_map(|entry| entry.address.parse().ok())?,
        pods: cluster::nodes::pod_range(node)?,
    })
}
