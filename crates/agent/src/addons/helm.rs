//! Runs Helm.

use std::path::Path;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use k8s_openapi::api::core::v1::Secret;
use kube::api::DeleteParams;
use kube::{Api, Client};
use kubewright_node::addons::{Chart, ChartSource, ReleaseId, helm_path};
use kubewright_node::{Cpu, Failure, NodeConfig, Part};
use serde_json::{Map, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::patiently;
use super::releases::{self, DESCRIPTION, KEY_LABEL, Revision};
use crate::cluster::admin;
use crate::system::ledger::Ledger;
use crate::system::parts;
use crate::{disk, paths, process, render};

const CPU: Cpu = if cfg!(target_arch = "aarch64") { Cpu::Arm64 } else { Cpu::Amd64 };

pub(crate) async fn set_up(part: &Part) -> Result<()> {
    let _lock = disk::lock().await?;
    let mut ledger = Ledger::read()?;
    if !ledger.parts.contains(&part.sha256) {
        parts::install(part, &disk::config()?, &mut ledger).await?;
    }
    Ok(())
}

/// All of Helm's files are in a folder that goes afterwards, since values may be secret.
fn helm(verb: &str, id: &ReleaseId) -> Result<(Command, TempDir)> {
    let (config, home) = (disk::config()?, tempfile::tempdir_in(paths::SCRATCH)?);
    let logins = home.path().join("registries.json");
    fs_err::write(&logins, registry_logins(&config))?;
    let mut command = process::command(&helm_path(CPU));
    command
        .args([verb, &id.name, &format!("--namespace={}", id.namespace)])
        .current_dir(&home)
        .envs(render::system::proxy_variables(&config))
        .envs(["HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME"].map(|name| (name, home.path())))
        .env("HELM_REGISTRY_CONFIG", logins)
        .env("KUBECONFIG", paths::ADMIN_KUBECONFIG);
    Ok((command, home))
}

fn registry_logins(config: &NodeConfig) -> String {
    let registries = config.system.iter().flat_map(|system| &system.registries);
    let logins = registries.filter_map(|(host, registry)| {
        let login = registry.login.as_ref().filter(|_| registry.mirror.is_none())?;
        let pair = format!("{}:{}", login.username, login.password.expose());
        Some((host.clone(), json!({"auth": BASE64_STANDARD.encode(pair)})))
    });
    json!({"auths": logins.collect::<Map<_, _>>()}).to_string()
}

/// The last revision, less one that a killed Helm has left pending, which would block all others.
async fn settled(client: &Client, id: &ReleaseId) -> Result<Option<Revision>> {
    loop {
        let Some(revision) = releases::list(client).await?.remove(id) else { return Ok(None) };
        ensure!(revision.key.is_some(), Failure::outcome_unknown(format!("{id} is not ours")));
        if !revision.status.starts_with("pending") {
            return Ok(Some(revision));
        }
        let secrets = Api::<Secret>::namespaced(client.clone(), &id.namespace);
        secrets.delete(&revision.secret, &DeleteParams::default()).await?;
    }
}

pub(crate) async fn install(chart: &Chart) -> Result<()> {
    let client = admin().await?;
    let mut running_version = None;
    match settled(&client, &chart.id).await? {
        Some(revision) if revision.status == "uninstalling" => uninstall(&chart.id).await?,
        Some(revision) => {
            let release = releases::contents(&client, &chart.id, &revision).await?;
            let running = &release["chart"]["metadata"];
            let is_same = matches!(&chart.source, ChartSource::Remote { chart, .. }
                if running["name"].as_str() == chart.rsplit('/').next());
            running_version = running["version"].as_str().filter(|_| is_same).map(str::to_owned);
        }
        None => {}
    }
    patiently(async || {
        let (mut command, home) = helm("upgrade", &chart.id)?;
        fs_err::write(home.path().join("values.json"), chart.values.expose())?;
        command
            .args(["--install", "--create-namespace", "--reset-values", "--values=values.json"])
            .args(["--server-side=true", "--force-conflicts", "--history-max=5", "--hide-notes"])
            .arg(format!("--labels={KEY_LABEL}={}", chart.key))
            .arg(format!("--description={DESCRIPTION}{}", chart.digest()))
            .args(source_arguments(&chart.source, home.path(), running_version.as_deref())?);
        process::finish(command).await.map(drop)
    })
    .await
}

/// With no version in the file, a release keeps the one that it has.
fn source_arguments(
    source: &ChartSource,
    home: &Path,
    running: Option<&str>,
) -> Result<Vec<String>> {
    match source {
        ChartSource::Files(files) => {
            for file in files {
                let path: std::path::PathBuf =
                    home.join("chart").iter().chain(&file.path).collect();
                fs_err::create_dir_all(path.parent().unwrap_or(home))?;
                fs_err::write(path, file.contents()?)?;
            }
            Ok(vec!["./chart".to_owned()])
        }
        ChartSource::Remote { repository, chart, version } => {
            let repository = repository.iter().map(|url| format!("--repo={url}"));
            let version =
                version.as_deref().or(running).map(|version| format!("--version={version}"));
            Ok(repository.chain(version).chain(["--".to_owned(), chart.clone()]).collect())
        }
    }
}

pub(crate) async fn uninstall(id: &ReleaseId) -> Result<()> {
    if releases::list(&admin().await?).await?.get(id).is_some_and(|last| last.key.is_some()) {
        let (command, _home) = helm("uninstall", id)?;
        process::finish(command).await?;
    }
    Ok(())
}
