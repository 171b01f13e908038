//! Writes a node's files and starts its own units. Kubernetes itself is neither started nor restarted.

use std::io::Write as _;
use std::time::Duration;

use anyhow::{Result, ensure};
use kubewright_node::{Credentials, Fingerprint, NodeConfig, Phase, Standing};

use super::serving;
use crate::disk::{self, PRIVATE, PUBLIC};
use crate::process::{self, systemctl};
use crate::render::units::{AGENT, CONTAINERD, KUBELET, PROXY};
use crate::system::ledger::Ledger;
use crate::{paths, render, system, wait};

pub(super) async fn configure(config: &NodeConfig, credentials: &Credentials) -> Result<()> {
    ensure!(
        config.format == NodeConfig::FORMAT,
        "the configuration has format {}, not ours",
        config.format
    );
    let booted = async || Ok(systemctl(&["show", "--property=Version"]).await.is_ok());
    wait::until("systemd", Duration::from_mins(1), booted).await?;
    let _lock = disk::lock().await?;
    if let Some(control_plane) = &config.control_plane
        && !(config.kubelet.config.is_empty() && control_plane.kube_proxy.config.is_empty())
    {
        check_with_kubeadm(&render::kubeadm::init(config, control_plane)).await?;
    }

    // The claim comes before any key, and the fingerprint is true only at the end.
    let mut standing =
        disk::standing()?.filter(|standing| standing.phase != Phase::Idle).unwrap_or(Standing {
            cluster: config.cluster.clone(),
            fingerprint: Fingerprint::default(),
            phase: Phase::Idle,
        });
    disk::write_json(paths::STANDING, &standing, PUBLIC)?;

    if let Some(settings) = &config.system {
        system::prepare(config, settings, &[]).await?;
    }
    let previous = disk::read_json::<NodeConfig>(paths::NODE_CONFIG)?;
    make_room_for_files(previous.as_ref(), config)?;
    disk::write_json(paths::NODE_CONFIG, config, PRIVATE)?;
    for file in render::files(config, credentials)? {
        disk::write(&file.path, &file.contents, file.mode)?;
    }
    if config.control_plane.is_some() {
        fs_err::create_dir_all(paths::AUDIT_LOGS)?;
    }
    serving::make_missing_certificates(config)?;
    systemctl(&["enable", "--no-reload", KUBELET, PROXY, AGENT]).await?;
    // systemd reads a unit that it has never seen by itself, and a reload is slow.
    if previous.is_some() {
        systemctl(&["daemon-reload"]).await?;
    }
    systemctl(&["start", CONTAINERD, PROXY, AGENT]).await?;

    standing.fingerprint = config.fingerprint();
    disk::write_json(paths::STANDING, &standing, PUBLIC)
}

/// A file of the user's that is no longer listed goes, and the one that it displaced comes back.
fn make_room_for_files(previous: Option<&NodeConfig>, config: &NodeConfig) -> Result<()> {
    let mut ledger = Ledger::read()?;
    for old in previous.iter().flat_map(|previous| &previous.files) {
        if config.files.iter().all(|new| new.path != old.path) {
            ledger.give_back(&old.path)?;
        }
    }
    config.files.iter().try_for_each(|file| ledger.take(&file.path))
}

/// `kubeadm init` only warns of a misspelt key in the kubelet's or kube-proxy's configuration.
async fn check_with_kubeadm(kubeadm_config: &str) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(kubeadm_config.as_bytes())?;
    let path = file.path().to_string_lossy();
    process::run("kubeadm", &["config", "validate", "--config", &path]).await.map(drop)
}
