//! Runs Helm.

use std::path::Path;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::DeleteParams;
use kube::{Api, Client};
use kubewright_node::addons::{Chart, ChartSource, Object, ReleaseId, helm_path};
use kubewright_node::{Cpu, Failure, Part, System};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::kinds::Kinds;
use super::releases::{self, Contents, DESCRIPTION, KEY_LABEL, Metadata, Revision};
use super::{drift, patiently};
use crate::cluster::admin;
use crate::system::ledger::Ledger;
use crate::system::parts;
use crate::{disk, paths, process, render, scratch};

const CPU: Cpu = if cfg!(target_arch = "aarch64") { Cpu::Arm64 } else { Cpu::Amd64 };

/// Helm looks for Docker Hub's login under this key alone.
const DOCKER_HUB_LOGIN: &str = "https://index.docker.io/v1/";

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
    let (config, home) = (disk::config()?, scratch::folder_in(paths::SCRATCH)?);
    let logins = home.path().join("registries.json");
    fs_err::write(&logins, registry_logins(config.system.as_ref()).to_string())?;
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

fn registry_logins(system: Option<&System>) -> Value {
    let registries = system.into_iter().flat_map(|system| &system.registries);
    let logins = registries.filter_map(|(host, registry)| {
        let login = registry.login.as_ref().filter(|_| registry.mirror.is_none())?;
        let is_docker_hub = matches!(host.as_str(), "docker.io" | "registry-1.docker.io");
        let key = if is_docker_hub { DOCKER_HUB_LOGIN } else { host.as_str() };
        Some((key.to_owned(), json!({"auth": login.encoded()})))
    });
    json!({"auths": logins.collect::<Map<_, _>>()})
}

/// The last revision that counts. One that a killed Helm has left pending would block all others.
/// After a first that failed, Helm would upgrade, and leave out the hooks of an install.
async fn settled(client: &Client, id: &ReleaseId) -> Result<Option<Revision>> {
    loop {
        let Some(revision) = releases::list(client).await?.remove(id) else { return Ok(None) };
        ensure!(revision.key.is_some(), Failure::outcome_unknown(format!("{id} is not ours")));
        if revision.status == "uninstalling" {
            uninstall(id).await?;
        } else if revision.was_deployed && !revision.status.starts_with("pending") {
            return Ok(Some(revision));
        } else {
            let secrets = Api::<Secret>::namespaced(client.clone(), &id.namespace);
            secrets.delete(&revision.secret, &DeleteParams::default()).await?;
        }
    }
}

pub(crate) async fn install(chart: &Chart) -> Result<()> {
    let kinds = Kinds::new(admin().await?);
    patiently(async || {
        let running = match settled(&kinds.client, &chart.id).await? {
            Some(revision) => releases::contents(&kinds.client, &chart.id, &revision).await?,
            None => Contents::default(),
        };
        let objects = releases::objects_of(&chart.id, &running);
        refuse_losses(&kinds, chart, &running, &objects).await?;
        for object in &objects {
            drift::unjam(&kinds, object).await;
        }
        upgrade(chart, &running, &[]).await.map(drop)
    })
    .await
}

/// Gives what Helm prints.
async fn upgrade(chart: &Chart, running: &Contents, flags: &[&str]) -> Result<String> {
    let (mut command, home) = helm("upgrade", &chart.id)?;
    fs_err::write(home.path().join("values.json"), chart.values.expose())?;
    command
        .args(["--install", "--create-namespace", "--reset-values", "--values=values.json"])
        .args(["--server-side=true", "--force-conflicts", "--history-max=5", "--hide-notes"])
        .arg(format!("--labels={KEY_LABEL}={}", chart.key))
        .arg(format!("--description={DESCRIPTION}{}", chart.digest()))
        .args(flags)
        .args(source_arguments(&chart.source, home.path(), &running.chart.metadata)?);
    Ok(process::finish(command).await?.stdout)
}

/// Helm deletes what a chart no longer renders, and no plan could have told of that.
async fn refuse_losses(
    kinds: &Kinds,
    chart: &Chart,
    running: &Contents,
    objects: &[Object],
) -> Result<()> {
    let mut keepers = Vec::new();
    for object in objects.iter().filter(|object| drift::may_hold_data(&object.id)) {
        let finding = drift::examine(kinds, object).await;
        keepers.extend(finding.holds_data.then_some(finding.id));
    }
    if keepers.is_empty() {
        return Ok(());
    }
    let next = upgrade(chart, running, &["--dry-run=server", "--output=json"]).await?;
    let next = releases::objects_of(&chart.id, &printed_revision(&next)?);
    keepers.retain(|id| !next.iter().any(|object| id.is_meant_by(&object.id)));
    let lost: Vec<_> = keepers.iter().map(ToString::to_string).collect();
    ensure!(
        lost.is_empty(),
        Failure::permanent(format!("this change would delete {}", lost.join(", ")))
            .with_hint("delete that yourself, or annotate it with `helm.sh/resource-policy=keep`")
    );
    Ok(())
}

/// From 4.2.1 on, Helm tells of an OCI chart's download on the same output, before the JSON.
fn printed_revision(printed: &str) -> Result<Contents> {
    let json: String = printed.lines().skip_while(|line| !line.starts_with('{')).collect();
    Ok(serde_json::from_str(&json)?)
}

/// With no version in the file, a release keeps the one that it has.
fn source_arguments(source: &ChartSource, home: &Path, running: &Metadata) -> Result<Vec<String>> {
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
            let is_same = running.name.as_deref() == chart.rsplit('/').next();
            let running = running.version.as_deref().filter(|_| is_same);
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

#[cfg(test)]
mod tests {
    use kubewright_node::{Login, Registry};

    use super::*;

    #[test]
    fn notes_before_the_json_are_passed_over_and_are_no_revision() {
        let notes = "Pulled: example.com/web:1.0.0\nDigest: sha256:ab\n";
        let json = r#"{"chart": {"metadata": {"name": "web"}}}"#;
        for printed in [json.to_owned(), format!("{notes}{json}\n")] {
            assert_eq!(printed_revision(&printed).unwrap().chart.metadata.name.unwrap(), "web");
        }
        assert!(printed_revision(notes).is_err());
    }

    #[test]
    fn a_login_is_kept_where_helm_looks_for_it() {
        let password = kubewright_node::Secret::new("b".into());
        let registry =
            Registry { mirror: None, login: Some(Login { username: "a".into(), password }) };
        let registries = ["docker.io", "quay.io"].map(|host| (host.to_owned(), registry.clone()));
        let system = System { registries: registries.into(), ..System::default() };
        let login = json!({"auth": "YTpi"});
        assert_eq!(
            registry_logins(Some(&system)),
            json!({"auths": {"https://index.docker.io/v1/": login, "quay.io": login}})
        );
    }
}
