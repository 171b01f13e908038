//! The next release, on a live node. Its images are loaded at once; its programs wait among the
//! uploads, so that not even a reboot starts a kubelet before its turn.

use anyhow::{Result, ensure};
use kubewright_node::{Form, NodeConfig, Part, Release, UPLOADS};
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::parts;
use crate::{disk, paths, process};

#[derive(Serialize, Deserialize)]
struct Staged {
    kubernetes: String,
    parts: Vec<Part>,
}

pub(crate) fn version() -> Result<Option<String>> {
    Ok(disk::read_json::<Staged>(paths::STAGED)?.map(|staged| staged.kubernetes))
}

fn staged(kubernetes: &str) -> Result<Option<Vec<Part>>> {
    let staged = disk::read_json::<Staged>(paths::STAGED)?;
    Ok(staged.filter(|staged| staged.kubernetes == kubernetes).map(|staged| staged.parts))
}

pub(crate) async fn stage(release: Release, parts: Vec<Part>) -> Result<()> {
    let _lock = disk::lock().await?;
    disk::remove(paths::STAGED)?;
    for upload in disk::unless_missing(fs_err::read_dir(UPLOADS))?.into_iter().flatten() {
        let path = upload?.path();
        if parts.iter().all(|part| parts::arrival(part) != path) {
            disk::remove(path)?;
        }
    }
    let (config, mut ledger) = (NodeConfig { release, ..disk::config()? }, Ledger::read()?);
    for part in &parts {
        match part.form {
            _ if ledger.parts.contains(&part.sha256) => {}
            Form::Images => parts::install(part, &config, &mut ledger).await?,
            _ => parts::fetch(part, &config).await?,
        }
    }
    if parts.iter().all(|part| part.form != Form::Images) {
        super::pull_images(&config).await?;
    }
    let staged = Staged { kubernetes: config.release.kubernetes, parts };
    disk::write_json(paths::STAGED, &staged, disk::PRIVATE)
}

/// With nothing staged, the node has to have that version already.
pub(crate) async fn install_all(kubernetes: &str) -> Result<()> {
    let Some(parts) = staged(kubernetes)? else {
        let installed = process::run("kubelet", &["--version"]).await?.stdout;
        let has_it = installed.trim().ends_with(&format!(" v{kubernetes}"));
        ensure!(has_it, "the node has {}, and no downloads of {kubernetes}", installed.trim());
        return Ok(());
    };
    let (config, mut ledger) = (disk::config()?, Ledger::read()?);
    // The parts that these replace are no longer installed, and containerd has to restart.
    ledger.parts.retain(|installed| parts.iter().any(|part| part.sha256 == *installed));
    ledger.settings = ledger.settings.map(|_| kubewright_node::Digest::new("outdated"));
    ledger.save()?;
    for part in &parts {
        if !ledger.parts.contains(&part.sha256) {
            parts::install(part, &config, &mut ledger).await?;
        }
    }
    disk::remove(paths::STAGED)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nodes hold this text, so it never changes.
    #[test]
    fn the_first_format_opens() {
        let text = r#"{"kubernetes": "1.34.3", "parts": [
            {"name": "a", "sha256": "1a", "url": "https://a", "form": {"program": {"path": "/a"}}},
            {"name": "b", "sha256": "2b", "url": null, "form": {"archive": {"folder": "/b"}}},
            {"name": "c", "sha256": "3c", "url": null, "form": "images"}]}"#;
        let staged: Staged = serde_json::from_str(text).unwrap();
        assert_eq!((staged.kubernetes.as_str(), staged.parts.len()), ("1.34.3", 3));
        assert_eq!(staged.parts[0].url.as_deref(), Some("https://a"));
    }
}
