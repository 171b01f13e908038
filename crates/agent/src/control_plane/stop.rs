//! Stops static pods.
//!
//! A kubelet that has not reached the API since it started ends no pod, and starts no successor to
//! one either. A control plane's kubelet knows only its own API server, so that is common here.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use kubewright_node::{API_SERVER_PORT, NodeConfig};
use tokio::net::TcpStream;

use super::manifest;
use crate::probe::ApiProbe;
use crate::probe::services::SystemPod;
use crate::process::{ctr, systemctl};
use crate::render::units::KUBELET;
use crate::{disk, wait};

/// As long as the kubelet gives a static pod.
const GRACE: Duration = Duration::from_secs(30);

/// Each group stops before the next is told to.
pub(super) async fn stop(config: &NodeConfig, groups: &[&[SystemPod]]) -> Result<()> {
    let has_api = ApiProbe::new()?.is_ready((config.address, API_SERVER_PORT).into()).await;
    for pods in groups {
        let mut was_known = false;
        for &pod in *pods {
            was_known |= disk::exists(manifest(pod))?;
            disk::remove(manifest(pod))?;
        }
        let has_stopped = if has_api {
            await_silence(config, pods).await.is_ok()
        } else {
            !was_known && is_silent(config, pods).await
        };
        if !has_stopped {
            make_kubelet_forget().await?;
            signal(config, pods, "--signal=SIGTERM").await?;
            if await_silence(config, pods).await.is_err() {
                signal(config, pods, "--signal=SIGKILL").await?;
                await_silence(config, pods).await?;
            }
        }
    }
    Ok(())
}

/// For pods that must not finish what they are doing.
pub(crate) async fn kill(config: &NodeConfig, pods: &[SystemPod]) -> Result<()> {
    pods.iter().try_for_each(|&pod| disk::remove(manifest(pod)))?;
    make_kubelet_forget().await?;
    signal(config, pods, "--signal=SIGKILL").await?;
    await_silence(config, pods).await
}

/// A new kubelet does not know the pods whose manifests are gone, and so does not start them again.
async fn make_kubelet_forget() -> Result<()> {
    systemctl(&["restart", KUBELET]).await.map(drop)
}

async fn is_silent(config: &NodeConfig, pods: &[SystemPod]) -> bool {
    for &pod in pods {
        let address =
            if pod == SystemPod::ApiServer { config.address } else { Ipv4Addr::LOCALHOST };
        if TcpStream::connect(SocketAddr::from((address, pod.health_port()))).await.is_ok() {
            return false;
        }
    }
    true
}

async fn await_silence(config: &NodeConfig, pods: &[SystemPod]) -> Result<()> {
    let what =
        format!("{} to stop", pods.iter().map(|pod| pod.name()).collect::<Vec<_>>().join(", "));
    wait::until(&what, GRACE, async || Ok(is_silent(config, pods).await)).await
}

async fn signal(config: &NodeConfig, pods: &[SystemPod], signal: &str) -> Result<()> {
    for pod in pods {
        let filter = format!(
            r#"labels."io.kubernetes.pod.namespace"==kube-system,labels."io.kubernetes.pod.name"=="{}-{}""#,
            pod.name(),
            config.name
        );
        for container in ctr(&["containers", "list", "--quiet", &filter]).await?.stdout.lines() {
            // Most have ended long ago. The wait that follows tells whether it has worked.
            let _ = ctr(&["tasks", "kill", signal, container]).await;
        }
    }
    Ok(())
}
