//! Takes backups, and keeps the cluster's log of them.

use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use jiff::{SignedDuration, Timestamp};
use kubewright_backup::{Reach, Repository, new_entry, seal};
use kubewright_node::etcd::EtcdId;
use kubewright_node::{
    Authority, BackupEntry, BackupLog, Backups, ClusterId, ClusterKeys, Digest, Heritage, Location,
    NodeConfig, SNAPSHOTS, Schedule, Secret,
};
use serde_json::Value;

use crate::depot::Depot;
use crate::etcd::{Etcd, Lock};
use crate::paths::{self, PKI};
use crate::{disk, render};

const SNAPSHOTS_KEPT: usize = 5;

pub(crate) fn heritage(config: &NodeConfig) -> Result<Heritage> {
    heritage_in(config, disk::etcd_id()?)
}

fn heritage_in(config: &NodeConfig, etcd: EtcdId) -> Result<Heritage> {
    let read = |name: &str| fs_err::read_to_string(format!("{PKI}/{name}"));
    let authority = |name| {
        let key = Secret::new(read(&format!("{name}.key"))?);
        anyhow::Ok(Authority { certificate: read(&format!("{name}.crt"))?, key })
    };
    let encryption: Option<Value> = disk::read_json(paths::ENCRYPTION_CONFIG)?;
    let encryption_key = encryption.as_ref().and_then(render::api_server::encryption_key);
    Ok(Heritage {
        cluster: config.cluster.clone(),
        cluster_name: config.cluster_name.clone(),
        release: config.release.clone(),
        sandbox_image: config.system.as_ref().map(|system| system.sandbox_image.clone()),
        etcd,
        keys: ClusterKeys {
            kubernetes: authority("ca")?,
            front_proxy: authority("front-proxy-ca")?,
            etcd: authority("etcd/ca")?,
            service_account_key: Secret::new(read("sa.key")?),
            service_account_public_key: read("sa.pub")?,
            encryption_key: encryption_key.context("the node has lost the encryption key")?,
        },
    })
}

fn settings(config: &NodeConfig) -> Result<&Backups> {
    Ok(&config.control_plane.as_ref().context("the node is not a control plane")?.backups)
}

pub(crate) fn schedule(config: &NodeConfig) -> Option<&Schedule> {
    config.control_plane.as_ref()?.backups.schedule.as_ref()
}

fn reach(config: &NodeConfig) -> Result<Reach> {
    if let Some(depot) = Depot::of_this_machine()? {
        return Ok(depot.reach);
    }
    let proxy =
        config.proxy().map(|proxy| (proxy.url.clone(), render::system::no_proxy(config, proxy)));
    Ok(Reach { proxy, aws: None })
}

async fn take(
    config: &NodeConfig,
    etcd: EtcdId,
    location: &Location,
    keep: usize,
) -> Result<BackupEntry> {
    let repository = Repository::open(location, &reach(config)?)?;
    // A store that is out of reach should not cost etcd a snapshot.
    repository.list().await?;

    let (heritage, created) = (heritage_in(config, etcd.clone())?, Timestamp::now());
    let snapshot = tempfile::tempfile_in(paths::SCRATCH)?;
    Etcd::new(config, etcd)?.snapshot(BufWriter::new(&snapshot)).await?;
    let recipients = settings(config)?.recipients.clone();
    // Off this thread, which must go on renewing the lock.
    let (entry, sealed) = tokio::task::spawn_blocking(move || {
        let sealed = tempfile::tempfile_in(paths::SCRATCH)?;
        seal(&heritage, &snapshot, &recipients, BufWriter::new(&sealed))?;
        anyhow::Ok((new_entry(&heritage, created, sealed.metadata()?.len()), sealed))
    })
    .await??;
    repository.store(&entry, &sealed).await?;
    repository.prune(&config.cluster, keep).await?;
    Ok(entry)
}

/// Stays on this node, so that a repair does not depend on the user's store.
pub(crate) async fn snapshot() -> Result<BackupEntry> {
    snapshot_of(&disk::config()?, disk::etcd_id()?).await
}

pub(crate) async fn snapshot_of(config: &NodeConfig, etcd: EtcdId) -> Result<BackupEntry> {
    take(config, etcd, &Location::Folder(SNAPSHOTS.into()), SNAPSHOTS_KEPT).await
}

/// Each place has its own log, so a new `backup.url` gets a backup at once.
fn log_key(schedule: &Schedule) -> String {
    format!("/kubewright/backups/{}", Digest::of(&schedule.location.to_string()))
}

pub(crate) async fn log(config: &NodeConfig) -> Result<BackupLog> {
    let Some(schedule) = schedule(config) else { return Ok(BackupLog::default()) };
    let stored = Etcd::of(config)?.get(&log_key(schedule)).await?;
    Ok(stored.map(|json| serde_json::from_slice(&json)).transpose()?.unwrap_or_default())
}

/// To be called under the lock.
async fn take_and_log(config: &NodeConfig) -> Result<BackupEntry> {
    let schedule = schedule(config).context("the node has no `backup.url`")?;
    let outcome =
        take(config, disk::etcd_id()?, &schedule.location, schedule.keep.try_into()?).await;
    let log = match &outcome {
        Ok(entry) => BackupLog { newest: Some(entry.clone()), failure: None },
        Err(error) => {
            let failure = Some(format!("on {}: {error:#}", config.name));
            BackupLog { failure, ..log(config).await? }
        }
    };
    Etcd::of(config)?.put(&log_key(schedule), &serde_json::to_vec(&log)?).await?;
    outcome
}

pub(crate) async fn take_now() -> Result<BackupEntry> {
    let config = disk::config()?;
    Etcd::of(&config)?.locked(Lock::Backups, take_and_log(&config)).await
}

/// Every control plane tries this. The log and the lock make it once for the cluster.
pub(crate) async fn take_if_due(config: &NodeConfig, schedule: &Schedule) -> Result<()> {
    let every = SignedDuration::from_secs(schedule.every_seconds.try_into()?);
    let is_due = async || {
        // A backup from the future was dated by a wrong clock.
        let age = |newest: BackupEntry| Timestamp::now().duration_since(newest.created).abs();
        anyhow::Ok(log(config).await?.newest.is_none_or(|newest| age(newest) >= every))
    };
    if !is_due().await? {
        return Ok(());
    }
    let take =
        async { if is_due().await? { take_and_log(config).await.map(drop) } else { Ok(()) } };
    Etcd::of(config)?.locked(Lock::Backups, take).await
}

pub(crate) async fn list(folder: PathBuf) -> Result<Vec<BackupEntry>> {
    Ok(Repository::open(&Location::Folder(folder), &Reach::default())?.list().await?)
}

pub(crate) async fn delete(folder: PathBuf, cluster: &ClusterId) -> Result<Vec<BackupEntry>> {
    Ok(Repository::open(&Location::Folder(folder), &Reach::default())?.prune(cluster, 0).await?)
}
