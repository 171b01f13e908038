//! A machine that joins by itself, from its seat's charter. It never founds a cluster.

mod control_plane;

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context as _, Result};
use kubewright_node::depot::{CONTROL_PLANE_SEAT, Charter, provider_id};
use kubewright_node::{Failure, HookVersion, HostKind, NodeConfig, Phase, Role, Secret, Section};

use crate::calls::{configure, hooks, install, join};
use crate::cluster::nodes;
use crate::depot::{Depot, api_servers};
use crate::{disk, logs, paths, process, wait};

/// The boot script runs [`run`] as this unit.
pub(crate) const UNIT: &str = "kubewright-enlist";

const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// Shorter than the command's limit on a call.
const TURN: Duration = Duration::from_mins(15);
const BULLETIN_PATIENCE: Duration = Duration::from_mins(1);

/// The unit and the command's calls take turns.
async fn turn() -> Result<fs_err::File> {
    disk::lock_file(paths::ENLIST_LOCK, "the machine's own attempt to join", TURN).await
}

fn is_outside() -> Result<bool> {
    Ok(matches!(disk::phase()?, Phase::Idle | Phase::Joining))
}

pub(crate) async fn host_kind() -> HostKind {
    match process::run("systemd-detect-virt", &["--container", "--quiet"]).await {
        Ok(_) => HostKind::Container,
        Err(_) => HostKind::Machine,
    }
}

/// Tries until the machine is a node, or the command has made it a founder.
pub(crate) async fn run() -> Result<()> {
    let (depot, mut pause) = (Depot::required()?, FIRST_RETRY);
    let attempt = async || {
        if is_outside()? {
            let _turn = turn().await?;
            Box::pin(join_from(&depot)).await?;
        }
        finish(&depot).await
    };
    while let Err(error) = attempt().await {
        logs::note(format_args!("not done yet: {error:#}"));
        let log = error.downcast_ref::<Failure>().and_then(|failure| failure.log.as_ref());
        log.iter().flat_map(|log| &log.lines).for_each(logs::note);
        tokio::time::sleep(pause).await;
        pause = LAST_RETRY.min(pause * 2);
    }
    Ok(())
}

pub(crate) async fn prepare_now() -> Result<()> {
    let (_turn, depot) = (turn().await?, Depot::required()?);
    if is_outside()? { prepare(&depot, &depot.charter().await?).await } else { Ok(()) }
}

pub(crate) async fn join_now() -> Result<()> {
    let depot = Depot::required()?;
    if depot.enlistment.seat != CONTROL_PLANE_SEAT {
        let is_posted = async || Ok(depot.bulletin().await?.is_some());
        let what =
            "the control planes to post a join token; see `journalctl -u kubewright-agent` there";
        wait::until(what, BULLETIN_PATIENCE, is_posted).await?;
    }
    let _turn = turn().await?;
    Box::pin(join_from(&depot)).await
}

async fn join_from(depot: &Depot) -> Result<()> {
    if !is_outside()? {
        return Ok(());
    }
    prepare(depot, &depot.charter().await?).await?;
    // Preparing takes minutes, in which a restore may have begun.
    let terms = depot.charter().await?.terms;
    let marks = terms.marks.get(&depot.enlistment.seat).context("the charter has no labels")?;
    if terms.config.role() == Role::ControlPlane {
        let etcd = terms.etcd.ok_or_else(|| Failure::transient("there is no cluster to join"))?;
        disk::write(paths::ENLISTING, b"", disk::PUBLIC)?;
        Box::pin(control_plane::join(depot, etcd)).await?;
        return nodes::mark(&depot.instance.id, marks).await;
    }
    let bulletin = depot.bulletin().await?;
    let bulletin = bulletin.ok_or_else(|| Failure::transient("no join token has been posted"))?;
    disk::write(paths::ENLISTING, b"", disk::PUBLIC)?;
    configure::set_api_servers(bulletin.api_servers).await?;
    join::join(&bulletin.token, &marks.taints).await
}

async fn prepare(depot: &Depot, charter: &Charter) -> Result<()> {
    let Charter { terms, parts, credentials } = charter;
    let instance = &depot.instance;
    let mut config = NodeConfig {
        name: instance.id.clone(),
        address: instance.address,
        host: host_kind().await,
        provider_id: Some(provider_id(&instance.zone, &instance.id)),
        ..terms.config.clone()
    };
    let is_current = disk::standing()?.is_some_and(|standing| {
        let differences = config.fingerprint().differences(&standing.fingerprint);
        differences.iter().all(|section| *section == Section::ApiProxy)
    });
    if !is_current {
        install::install(&config, parts).await?;
        config.api_servers = known_api_servers(depot, config.role()).await?;
        configure::configure(&config, credentials).await?;
    }
    run_hooks(&terms.before_join).await
}

async fn known_api_servers(depot: &Depot, role: Role) -> Result<Vec<Ipv4Addr>> {
    Ok(match role {
        Role::ControlPlane => api_servers(&depot.machines(Some(CONTROL_PLANE_SEAT)).await?),
        Role::Worker => {
            depot.bulletin().await?.map(|posted| posted.api_servers).unwrap_or_default()
        }
    })
}

async fn finish(depot: &Depot) -> Result<()> {
    if disk::exists(paths::ENLISTING)? {
        let hooks = depot.charter().await?.terms.after_ready;
        if !hooks.is_empty() {
            nodes::await_own_readiness(&depot.instance.id).await?;
            run_hooks(&hooks).await?;
        }
    }
    disk::remove(paths::ENLISTING)
}

async fn run_hooks(scripts: &[(HookVersion, Secret)]) -> Result<()> {
    for (hook, script) in scripts {
        hooks::run(hook.clone(), script, &disk::config()?).await?;
    }
    Ok(())
}
