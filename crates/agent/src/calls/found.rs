//! A control plane's part in the first start.

use anyhow::{Context as _, Result, ensure};
use kubewright_node::Phase;
use kubewright_node::etcd::{EtcdId, Founding};
use serde_json::{Value, json};

use super::{out_of_turn, seed};
use crate::cluster::setup;
use crate::probe::services::Services;
use crate::{disk, paths, process};

/// What remains makes the certificates, kubeconfigs and manifests, and starts the kubelet.
const SKIPPED_PHASES: &str = "--skip-phases=preflight,wait-control-plane,upload-config,upload-certs,\
    mark-control-plane,bootstrap-token,kubelet-finalize,addon,show-join-command";

pub(super) async fn found(founding: &Founding) -> Result<()> {
    let _lock = disk::lock().await?;
    let phase = disk::phase()?;
    ensure!(phase == Phase::Idle, out_of_turn(&phase));
    let member = format!("{}/member", paths::ETCD_DATA);
    ensure!(!disk::exists(&member)?, "{member} holds etcd data that this cluster did not write");
    let config = disk::config()?;

    disk::set_phase(Phase::Founding)?;
    seed::seed(&config, founding).await?;
    process::run("kubeadm", &["init", "--config", paths::KUBEADM_CONFIG, SKIPPED_PHASES]).await?;
    Services::of(&config)?.await_all().await?;
    follow_certificate_rotation()?;
    setup::grant_our_roles().await?;
    disk::set_phase(Phase::Founded { attempt: founding.attempt })
}

/// Does what kubeadm's `kubelet-finalize` does, without its restart: the running kubelet has
/// copied its certificate to the file that it rotates, and reads this kubeconfig only at start.
fn follow_certificate_rotation() -> Result<()> {
    if !disk::exists(paths::KUBELET_CERTIFICATE)? {
        // The user has turned rotation off.
        return Ok(());
    }
    let mut kubeconfig: Value =
        serde_saphyr::from_str(&fs_err::read_to_string(paths::KUBELET_KUBECONFIG)?)?;
    *kubeconfig.pointer_mut("/users/0/user").context("the kubelet's kubeconfig has no user")? = json!({"client-certificate": paths::KUBELET_CERTIFICATE, "client-key": paths::KUBELET_CERTIFICATE});
    disk::write_json(paths::KUBELET_KUBECONFIG, &kubeconfig, disk::PRIVATE)
}

pub(super) async fn mark_formed(etcd: EtcdId) -> Result<()> {
    let _lock = disk::lock().await?;
    let (phase, formed) = (disk::phase()?, Phase::Formed { etcd });
    ensure!(matches!(phase, Phase::Founded { .. }) || phase == formed, out_of_turn(&phase));
    disk::set_phase(formed)
}
