//! A control plane's static pods, which kubeadm writes and the kubelet runs.

pub(crate) mod certificates;
pub(crate) mod membership;
pub(crate) mod stop;

use anyhow::Result;
use jiff::Timestamp;
use kubewright_node::etcd::{Membership, Operation};
use kubewright_node::{API_SERVER_PORT, Depth, Failure, NodeConfig};
use serde_json::json;

use self::stop::stop;
use crate::etcd::{Etcd, Lock};
use crate::probe::ApiProbe;
use crate::probe::services::{Services, SystemPod};
use crate::{disk, drift, paths, process};

/// All but etcd.
const CLIENTS: [SystemPod; 3] =
    [SystemPod::ApiServer, SystemPod::ControllerManager, SystemPod::Scheduler];

pub(crate) fn manifest(pod: SystemPod) -> String {
    format!("{}/{}.yaml", paths::MANIFESTS, pod.name())
}

pub(crate) async fn kubeadm_phase(phase: &[&str]) -> Result<()> {
    let words = [&["init", "phase"], phase, &["--config", paths::KUBEADM_CONFIG]].concat();
    process::run("kubeadm", &words).await.map(drop)
}

/// The kubelet takes a changed manifest for a new pod, which owes no back-off from the old one.
fn mark_as_new() -> Result<()> {
    let patch = json!({"metadata": {"annotations": {"kubewright/started": Timestamp::now()}}});
    SystemPod::CONTROL_PLANE.iter().try_for_each(|pod| {
        let file = format!("{}/{}-started+merge.json", paths::KUBEADM_PATCHES, pod.name());
        disk::write_json(&file, &patch, disk::PRIVATE)
    })
}

/// Our API server, if it serves, may stop only while all others serve.
async fn check_other_api_servers(config: &NodeConfig, membership: &Membership) -> Result<()> {
    let probe = ApiProbe::new()?;
    let is_ready = async |address| probe.is_ready((address, API_SERVER_PORT).into()).await;
    if !is_ready(config.address).await {
        return Ok(());
    }
    for &other in membership.voters.iter().filter(|voter| **voter != config.address) {
        if !is_ready(other).await {
            let cause = format!("this is not safe now: the API server at {other} is not ready");
            return Err(Failure::transient(cause).into());
        }
    }
    Ok(())
}

/// Does work that interrupts this control plane, once that is safe for the cluster.
pub(crate) async fn interrupting(
    config: &NodeConfig,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    // Our client certificate may be what is broken, and it is safe to make again.
    certificates::renew_etcd_client_if_unusable().await?;
    let etcd = Etcd::of(config)?;
    if !etcd.has_quorum().await {
        // There is no lock to be had, and nothing is served that could be lost.
        return work.await;
    }
    let checked = async {
        let membership = etcd.check(Operation::Restart, config.address).await?;
        check_other_api_servers(config, &membership).await?;
        work.await
    };
    etcd.locked(Lock::ControlPlanes, checked).await
}

/// Starts all static pods anew, from the node's configuration and with new certificates. At
/// `Depth::Node` the kubelet restarts in between, where a new version cannot take them by surprise.
pub(crate) async fn restart(config: &NodeConfig, depth: Depth) -> Result<()> {
    certificates::renew_kubelets_if_expired().await?;
    // An API server that outlived its etcd would go on taking requests, and fail them.
    stop(config, &[&CLIENTS, &[SystemPod::Etcd]]).await?;
    certificates::renew_leaves().await?;
    mark_as_new()?;
    // A kube-proxy that is down may be waiting for a later step.
    let services = Services::of(config)?.without(SystemPod::KubeProxy);
    if depth == Depth::Node {
        kubeadm_phase(&["kubelet-start"]).await?;
        drift::note_kubelet()?;
        services.await_kubelet().await?;
    }
    kubeadm_phase(&["etcd", "local"]).await?;
    // Without the other members it cannot become healthy, and they may be next in line.
    let is_alone = config.api_servers.len() == 1;
    let can_recover = is_alone || Etcd::of(config)?.has_quorum().await;
    if can_recover {
        services.await_one(SystemPod::Etcd).await?;
    }
    kubeadm_phase(&["control-plane", "all"]).await?;
    drift::note_static_pods()?;
    disk::remove(paths::RENEWING)?;
    if can_recover { services.await_all().await } else { Ok(()) }
}
