//! Throws away an unfinished first start.

use anyhow::{Result, ensure};
use kubewright_node::Phase;

use super::{out_of_turn, seed};
use crate::process::{self, systemctl};
use crate::render::units::{AGENT, CONTAINERD, KUBELET, PROXY};
use crate::{disk, paths};

pub(super) async fn reset() -> Result<()> {
    let _lock = disk::lock().await?;
    let phase = disk::phase()?;
    ensure!(!phase.is_live(), out_of_turn(&phase));
    if phase == Phase::Idle {
        return Ok(());
    }
    // A reset that is cut short must not look like a running founder.
    disk::set_phase(Phase::Founding)?;
    systemctl(&["stop", KUBELET, AGENT, PROXY]).await?;
    remove_pods().await?;
    for folder in [&format!("{}/member", paths::ETCD_DATA), paths::POD_LOGS] {
        disk::unless_missing(fs_err::remove_dir_all(folder))?;
    }
    disk::remove(paths::CNI_CONFIG)?;
    disk::remove(paths::STANDING)
}

/// The kubelet must have stopped. Its volumes are unmounted, and its certificates go too.
pub(crate) async fn remove_pods() -> Result<()> {
    systemctl(&["start", CONTAINERD]).await?;
    seed::remove_leftover().await?;
    // With these, kubeadm would first wait for an API server that may never answer.
    for kubeconfig in
        [paths::ADMIN_KUBECONFIG, paths::SUPER_ADMIN_KUBECONFIG, paths::KUBELET_KUBECONFIG]
    {
        disk::remove(kubeconfig)?;
    }
    process::run("kubeadm", &["reset", "phase", "cleanup-node"]).await.map(drop)
}
