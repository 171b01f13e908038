//! Runs script hooks, and notes which hooks the node has had.

use std::collections::BTreeMap;

use anyhow::Result;
use kubewright_node::{Digest, HookVersion, NodeConfig, Secret};

use crate::{disk, paths, script};

pub(super) fn had() -> Result<BTreeMap<String, Digest>> {
    Ok(disk::read_json(paths::HOOKS)?.unwrap_or_default())
}

/// A script does not run a second time because the first reply was lost.
pub(crate) async fn run(hook: HookVersion, text: &Secret, config: &NodeConfig) -> Result<()> {
    let _lock = disk::lock().await?;
    if had()?.get(&hook.name) != Some(&hook.digest) {
        script::run("the script", text.expose(), config).await?;
    }
    write_down(hook)
}

pub(crate) async fn note(hook: HookVersion) -> Result<()> {
    let _lock = disk::lock().await?;
    write_down(hook)
}

fn write_down(hook: HookVersion) -> Result<()> {
    let mut had = had()?;
    had.insert(hook.name, hook.digest);
    disk::write_json(paths::HOOKS, &had, disk::PUBLIC)
}
