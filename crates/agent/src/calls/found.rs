//! A control plane's part in the first start, or in a restore.

use anyhow::{Result, ensure};
use kubewright_node::etcd::{EtcdId, Founding};
use kubewright_node::{Digest, Phase};

use super::{out_of_turn, seed};
use crate::cluster::setup;
use crate::control_plane::certificates;
use crate::probe::services::Services;
use crate::{disk, drift, paths, process};

/// What remains makes the certificates, kubeconfigs and manifests, and starts the kubelet.
const SKIPPED_PHASES: &str = "--skip-phases=preflight,wait-control-plane,upload-config,upload-certs,\
    mark-control-plane,bootstrap-token,kubelet-finalize,addon,show-join-command";

pub(super) async fn found(founding: &Founding, snapshot: Option<&Digest>) -> Result<()> {
    let _lock = disk::lock().await?;
    let phase = disk::phase()?;
    ensure!(phase == Phase::Idle, out_of_turn(&phase));
    disk::check_no_etcd_data()?;
    let config = disk::config()?;

    disk::set_phase(Phase::Founding)?;
    match snapshot {
        Some(snapshot) => seed::restore(&config, founding, snapshot).await?,
        None => seed::seed(&config, founding).await?,
    }
    process::run("kubeadm", &["init", "--config", paths::KUBEADM_CONFIG, SKIPPED_PHASES]).await?;
    Services::of(&config)?.await_all().await?;
    certificates::follow_kubelets_rotation()?;
    drift::note_static_pods()?;
    drift::note_kubelet()?;
    setup::grant_our_roles().await?;
    disk::set_phase(Phase::Founded { attempt: founding.attempt })
}

pub(super) async fn mark_formed(etcd: EtcdId) -> Result<()> {
    let _lock = disk::lock().await?;
    let (phase, formed) = (disk::phase()?, Phase::Formed { etcd });
    ensure!(matches!(phase, Phase::Founded { .. }) || phase == formed, out_of_turn(&phase));
    disk::set_phase(formed)
}
