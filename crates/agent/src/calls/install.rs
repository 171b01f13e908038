//! Gives a blank machine its software.

use anyhow::{Context as _, Result, ensure};
use kubewright_node::{Form, NodeConfig, Part};

use super::out_of_turn;
use crate::{disk, system};

pub(crate) async fn install(config: &NodeConfig, parts: &[Part]) -> Result<()> {
    let _lock = disk::lock().await?;
    let phase = disk::phase()?;
    ensure!(!phase.is_live(), out_of_turn(&phase));
    let settings = config.system.as_ref().context("this node's image has its software")?;
    system::prepare(config, settings, parts).await?;
    if parts.iter().all(|part| part.form != Form::Images) {
        system::pull_images(config).await?;
    }
    Ok(())
}

pub(crate) async fn generalize() -> Result<()> {
    let _lock = disk::lock().await?;
    let standing = disk::standing()?;
    ensure!(standing.is_none(), "this machine is a node, and cannot become an image");
    system::generalize().await
}
