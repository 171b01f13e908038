//! Gives a founder's etcd folder its member list, before the real etcd first starts.
//!
//! etcd reads `initial-cluster-state=new` only while it has no log. So we run it once, without a
//! network, until it has logged the founders, and kill it. The static pod then says `existing`
//! from its first start on, and needs no restart to become safe.

use std::os::unix::fs::DirBuilderExt as _;

use anyhow::{Context as _, Result};
use kubewright_node::etcd::{Founding, peer_url};
use kubewright_node::{Failure, NodeConfig};
use tokio::io::{AsyncBufReadExt as _, BufReader};

use crate::paths::ETCD_DATA;
use crate::process::{self, ctr};
use crate::{logs, wait};

const CONTAINER: &str = "kubewright-etcd-seed";
const NAMESPACE: &str = "--namespace=k8s.io";

/// etcd logs this once it has applied a member's entry, which it syncs to disk first.
const MEMBER_APPLIED: &str = r#""msg":"added member""#;

pub(super) async fn seed(config: &NodeConfig, founding: &Founding) -> Result<()> {
    let members: Vec<String> = founding
        .founders
        .iter()
        .map(|(name, address)| format!("{name}={}", peer_url(*address)))
        .collect();
    std::fs::DirBuilder::new().mode(0o700).recursive(true).create(ETCD_DATA)?;
    let mut etcd = process::command("ctr")
        .args([NAMESPACE, "run", "--rm"])
        .arg(format!("--mount=type=bind,src={ETCD_DATA},dst={ETCD_DATA},options=rbind:rw"))
        .arg(format!("{}/etcd:{}", config.release.image_repository, config.release.etcd_tag))
        .args([CONTAINER, "etcd", "--initial-cluster-state=new"])
        .arg(format!("--data-dir={ETCD_DATA}"))
        .arg(format!("--name={}", config.name))
        .arg(format!("--initial-advertise-peer-urls={}", peer_url(config.address)))
        .arg(format!("--initial-cluster={}", members.join(",")))
        .arg(format!("--initial-cluster-token={}", founding.token(&config.cluster)))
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
        while seen.iter().filter(|line| line.contains(MEMBER_APPLIED)).count() < members.len() {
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
