//! Writes a node's files and starts its units, and takes a live node through a restart.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use kubewright_node::{
    Credentials, Depth, Failure, Fingerprint, NodeConfig, Phase, Role, Standing,
};

use super::{out_of_turn, serving};
use crate::disk::{self, PRIVATE, PUBLIC};
use crate::probe::obstacles;
use crate::probe::services::Services;
use crate::process::{self, systemctl};
use crate::render::units::{AGENT, CONTAINERD, KUBELET, PROXY};
use crate::system::ledger::Ledger;
use crate::system::staging;
use crate::{control_plane, drift, paths, render, system, wait};

pub(crate) async fn configure(wanted: &NodeConfig, credentials: &Credentials) -> Result<()> {
    let booted = async || Ok(systemctl(&["show", "--property=Version"]).await.is_ok());
    wait::until("systemd", Duration::from_mins(1), booted).await?;
    let _lock = disk::lock().await?;
    if disk::phase()?.is_live() {
        let config = disk::config()?.advanced(wanted, Depth::InPlace);
        check(&config).await?;
        return changing(wanted, Depth::InPlace, async {
            let rewritten = write_files(&config, credentials).await?;
            if !rewritten.is_empty() {
                systemctl(&[&["restart"], rewritten.as_slice()].concat()).await?;
            }
            systemctl(&["start", KUBELET]).await.map(drop)
        })
        .await;
    }
    check(wanted).await?;
    // The claim comes before any key, and the fingerprint is true only at the end.
    let (cluster, phase) = (wanted.cluster.clone(), disk::phase()?);
    let mut standing = Standing { cluster, fingerprint: Fingerprint::default(), phase };
    disk::write_json(paths::STANDING, &standing, PUBLIC)?;
    write_files(wanted, credentials).await?;
    standing.fingerprint = wanted.fingerprint();
    disk::write_json(paths::STANDING, &standing, PUBLIC)
}

pub(super) async fn restart(
    wanted: &NodeConfig,
    credentials: &Credentials,
    depth: Depth,
) -> Result<()> {
    let _lock = disk::lock().await?;
    let phase = disk::phase()?;
    ensure!(matches!(phase, Phase::Formed { .. } | Phase::Joined), out_of_turn(&phase));
    let config = disk::config()?.advanced(wanted, depth);
    obstacles::check_room(&config)?;
    check(&config).await?;
    let restart = changing(
        wanted,
        depth,
        Box::pin(async {
            if depth == Depth::Node {
                staging::install_all(&config.release.kubernetes).await?;
            }
            write_files(&config, credentials).await?;
            match config.role() {
                Role::ControlPlane => control_plane::restart(&config, depth).await,
                Role::Worker => restart_worker(&config).await,
            }
        }),
    );
    match config.role() {
        Role::ControlPlane => control_plane::interrupting(&config, restart).await?,
        Role::Worker => restart.await?,
    }
    // A control plane with no quorum in sight has not waited for its own health.
    obstacles::cut_off(&config).await.map_or(Ok(()), |found| Err(Failure::from(found).into()))
}

pub(crate) async fn set_api_servers(api_servers: Vec<Ipv4Addr>) -> Result<()> {
    let _lock = disk::lock().await?;
    let config = NodeConfig { api_servers, ..disk::config()? };
    disk::write_json(paths::NODE_CONFIG, &config, PRIVATE)?;
    disk::write(paths::API_SERVERS, &serde_json::to_vec(&config.api_servers)?, PUBLIC)?;
    drift::note_again(paths::API_SERVERS.as_ref())?;
    change_fingerprint(|fingerprint| fingerprint.note_api_servers(&config.api_servers))
}

fn change_fingerprint(change: impl FnOnce(&mut Fingerprint)) -> Result<()> {
    let mut standing = disk::standing()?.context("the node has no configuration")?;
    change(&mut standing.fingerprint);
    disk::write_json(paths::STANDING, &standing, PUBLIC)
}

async fn changing(
    wanted: &NodeConfig,
    depth: Depth,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let wanted = wanted.fingerprint();
    change_fingerprint(|fingerprint| fingerprint.begin(&wanted, depth))?;
    work.await?;
    change_fingerprint(|fingerprint| fingerprint.finish(&wanted, depth))
}

async fn check(config: &NodeConfig) -> Result<()> {
    ensure!(
        config.format == NodeConfig::FORMAT,
        "the configuration has format {}, not ours",
        config.format
    );
    if let Some(control_plane) = &config.control_plane
        && !(config.kubelet.config.is_empty() && control_plane.kube_proxy.config.is_empty())
    {
        // `kubeadm init` only warns of a misspelt key in these two.
        let text = render::kubeadm::init(config, control_plane);
        process::run_on_file("kubeadm", &["config", "validate", "--config"], &text).await?;
    }
    Ok(())
}

/// Gives the units whose files had to be written.
async fn write_files(config: &NodeConfig, credentials: &Credentials) -> Result<Vec<&'static str>> {
    let mut managed = match &config.system {
        Some(settings) => system::prepare(config, settings, &[]).await?,
        None => Vec::new(),
    };
    let previous = disk::read_json::<NodeConfig>(paths::NODE_CONFIG)?;
    make_room_for_files(previous.as_ref(), config)?;
    disk::write_json(paths::NODE_CONFIG, config, PRIVATE)?;
    let mut rewritten = Vec::new();
    for file in render::files(config, credentials)? {
        let is_unit = |unit: &&str| file.path.ends_with(format!("{unit}.service"));
        let unit = [KUBELET, PROXY, AGENT].into_iter().find(is_unit);
        rewritten.extend(unit.filter(|_| !disk::holds(&file.path, &file.contents, file.mode)));
        disk::write(&file.path, &file.contents, file.mode)?;
        managed.push(file.path);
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
    drift::note_own_files(managed)?;
    Ok(rewritten)
}

/// kubeadm takes the kubelet's settings from the cluster, where the plan has put them.
async fn restart_worker(config: &NodeConfig) -> Result<()> {
    // It insists on a file to replace.
    if !disk::exists(paths::KUBELET_CONFIG)? {
        disk::write(paths::KUBELET_CONFIG, b"", PUBLIC)?;
    }
    process::run("kubeadm", &["upgrade", "node", "--skip-phases=preflight"]).await?;
    systemctl(&["restart", KUBELET]).await?;
    drift::note_kubelet()?;
    Services::of(config)?.await_kubelet().await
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
