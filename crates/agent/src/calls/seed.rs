//! Gives a founder's etcd folder its member list, and in a restore its data, before the real etcd first starts.
//!
//! etcd reads `initial-cluster-state=new` only while it has no log. So we run it once, without a
//! network, until it has logged the founders, and kill it. The static pod then says `existing`
//! from its first start on, and needs no restart to become safe.

use std::os::unix::fs::DirBuilderExt as _;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use kubewright_node::etcd::{Founding, peer_url};
use kubewright_node::{Digest, Failure, NodeConfig, UPLOADS};
use tokio::io::{AsyncBufReadExt as _, BufReader};
use tokio::process::Command;

use crate::paths::ETCD_DATA;
use crate::process::{self, ctr};
use crate::{disk, logs, paths, wait};

const CONTAINER: &str = "kubewright-etcd-seed";
const NAMESPACE: &str = "--namespace=k8s.io";

/// etcd logs this once it has applied a member's entry, which it syncs to disk first.
const MEMBER_APPLIED: &str = r#""msg":"added member""#;

/// Revisions that a restore leaves out for each second since 2026 began. No cluster writes that
/// fast, so the new revision is above any that a client has seen, even in an earlier restore.
const REVISIONS_A_SECOND: i64 = 100_000;
const EPOCH: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// A program of the etcd image, with the flags that say who founds the cluster.
fn in_etcd_image(config: &NodeConfig, founding: &Founding, program: &[&str]) -> Result<Command> {
    let members: Vec<String> = founding
        .founders
        .iter()
        .map(|(name, address)| format!("{name}={}", peer_url(*address)))
        .collect();
    let mut command = process::command("ctr");
    command.args([NAMESPACE, "run", "--rm"]);
    for folder in [ETCD_DATA, UPLOADS] {
        std::fs::DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
        command.arg(format!("--mount=type=bind,src={folder},dst={folder},options=rbind:rw"));
    }
    command
        .arg(format!("{}/etcd:{}", config.release.image_repository, config.release.etcd_tag))
        .arg(CONTAINER)
        .args(program)
        .arg(format!("--name={}", config.name))
        .arg(format!("--initial-advertise-peer-urls={}", peer_url(config.address)))
        .arg(format!("--initial-cluster={}", members.join(",")))
        .arg(format!("--initial-cluster-token={}", founding.token(&config.cluster)));
    Ok(command)
}

/// With every earlier revision marked as compacted, all watches fail and all caches are refilled.
pub(super) async fn restore(
    config: &NodeConfig,
    founding: &Founding,
    snapshot: &Digest,
) -> Result<()> {
    let (snapshot, folder) = (format!("{UPLOADS}/{snapshot}"), format!("{ETCD_DATA}/restoring"));
    disk::unless_missing(fs_err::remove_dir_all(&folder))?;
    // The attempt is the time at which the restore began, so all members skip equally far.
    let seconds = (i64::from(founding.attempt) - EPOCH.as_second()).max(1);
    let mut etcdutl =
        in_etcd_image(config, founding, &["etcdutl", "snapshot", "restore", &snapshot])?;
    etcdutl
        .arg(format!("--data-dir={folder}"))
        .arg(format!("--bump-revision={}", seconds * REVISIONS_A_SECOND))
        .arg("--mark-compacted");
    process::finish(etcdutl).await?;
    fs_err::rename(format!("{folder}/member"), paths::ETCD_MEMBER)?;
    fs_err::remove_dir(folder)?;
    disk::remove(snapshot)
}

pub(super) async fn seed(config: &NodeConfig, founding: &Founding) -> Result<()> {
    let mut etcd = in_etcd_image(config, founding, &["etcd", "--initial-cluster-state=new"])?
        .arg(format!("--data-dir={ETCD_DATA}"))
        .args([
            "--listen-peer-urls=http://127.0.0.1:2380",
            "--listen-client-urls=http://127.0.0.1:2379",
        ])
        .arg("--advertise-client-urls=http://127.0.0.1:2379")
        .spawn()
        .context("cannot start ctr")?;

    let mut log = BufReader::new(etcd.stderr.take().context("ctr has no output")?).lines();
    let mut seen: Vec<String> = Vec::new();
    wait::within("etcd to write its member list", wait::START, async {
        while seen.iter().filter(|line| line.contains(MEMBER_APPLIED)).count()
            < founding.founders.len()
        {
            let Some(line) = log.next_line().await? else {
                let log = logs::tail("etcd", seen.iter().map(String::as_str));
                return Err(Failure::permanent("etcd exited before it wrote its member list")
                    .with_log(log)
                    .into());
            };
            seen.push(line);
        }
        ctr(&["tasks", "kill", "--signal=SIGKILL", CONTAINER]).await?;
        // ctr removes the container only once its output has been read.
        while log.next_line().await?.is_some() {}
        Ok(etcd.wait().await.map(drop)?)
    })
    .await
}

/// Removes the container of a seeding that was interrupted.
pub(super) async fn remove_leftover() -> Result<()> {
    let kinds = [
        ("tasks", &["delete", "--force"][..]),
        ("containers", &["delete"]),
        ("snapshots", &["delete"]),
    ];
    for (kind, removal) in kinds {
        if ctr(&[kind, "list"]).await?.stdout.contains(CONTAINER) {
            ctr(&[&[kind], removal, &[CONTAINER]].concat()).await?;
        }
    }
    Ok(())
}
