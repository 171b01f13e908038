//! Turns a blank machine into a node, and back.

mod iptables;
pub(crate) mod ledger;
mod packages;
pub(crate) mod parts;
mod resolver;
pub(crate) mod staging;
pub(crate) mod wipe;

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use kubewright_node::{Digest, Failure, Form, HostKind, NodeConfig, Part, System};

use self::ledger::Ledger;
use self::packages::Family;
use crate::process::{self, systemctl};
use crate::render::units::CONTAINERD;
use crate::render::{ManagedFile, kubeadm, system};
use crate::{disk, logs, paths, script};

/// Brings the system's settings up to date, and installs those of `parts` that are new.
/// containerd is restarted only if something has changed, and its pods live on. Gives the files
/// that hold the settings.
pub(crate) async fn prepare(
    config: &NodeConfig,
    system: &System,
    parts: &[Part],
) -> Result<Vec<PathBuf>> {
    let (family, mut ledger) = (Family::of_this_machine()?, Ledger::read()?);
    let files = system::files(config, system, family.certificate_folder())?;
    let contents: Vec<_> = files.iter().map(|file| (&file.path, &file.contents)).collect();
    let settings = Some(Digest::of(&(contents, &system.boot_commands)));
    let new = parts.iter().filter(|part| !ledger.parts.contains(&part.sha256));
    let (images, programs): (Vec<_>, Vec<_>) = new.partition(|part| part.form == Form::Images);

    let has_drifted = files.iter().any(|file| !disk::holds(&file.path, &file.contents, file.mode));
    if ledger.settings != settings || has_drifted || !programs.is_empty() {
        ledger.settings = None;
        write_settings(&files, &mut ledger)?;
        family.refresh_certificates().await?;
        run_boot_commands(config, system, &mut ledger).await?;
        family.install_missing(config.host, &system::proxy_variables(config)).await?;
        if config.host == HostKind::Machine {
            tune_kernel().await?;
        }
        for part in programs {
            parts::install(part, config, &mut ledger).await?;
        }
        // containerd would report a missing library only as a status, at the first pod.
        process::run("runc", &["--version"]).await?;
        systemctl(&["enable", CONTAINERD]).await?;
        run_containerd("restart").await?;
        ledger.settings = settings;
        ledger.save()?;
    }
    resolver::choose(config.address)?;
    run_containerd("start").await?;
    for part in images {
        parts::install(part, config, &mut ledger).await?;
    }
    Ok(files.into_iter().map(|file| file.path).collect())
}

/// The settings may hold passwords. Each machine that boots from this disk gets its own, and runs
/// its boot commands.
pub(crate) async fn generalize() -> Result<()> {
    let mut ledger = Ledger::read()?;
    if !ledger.settings_files.is_empty() {
        (ledger.settings, ledger.boot_commands) = (None, None);
        ledger.save()?;
        // An earlier try may have removed the unit.
        let _ = systemctl(&["disable", "--now", CONTAINERD]).await;
        write_settings(&[], &mut ledger)?;
    }
    disk::remove(paths::POD_RESOLV_CONF)?;
    Family::of_this_machine()?.refresh_certificates().await
}

/// systemctl says only that the unit has failed; the reason is in the journal.
async fn run_containerd(verb: &str) -> Result<()> {
    let Err(error) = systemctl(&[verb, CONTAINERD]).await else { return Ok(()) };
    let failure: Failure = error.downcast()?;
    Err(failure.with_log(logs::of_unit(CONTAINERD).await).into())
}

/// Before the first start, so that a registry's fault is not taken for a control plane's.
pub(crate) async fn pull_images(config: &NodeConfig) -> Result<()> {
    let Some(control_plane) = &config.control_plane else { return Ok(()) };
    let text = kubeadm::init(config, control_plane);
    process::run_on_file("kubeadm", &["config", "images", "pull", "--config"], &text).await
}

fn write_settings(files: &[ManagedFile], ledger: &mut Ledger) -> Result<()> {
    let wanted = files.iter().map(|file| file.path.clone()).collect();
    for unwanted in &ledger.settings_files - &wanted {
        ledger.give_back(&unwanted)?;
    }
    ledger.settings_files = wanted;
    ledger.save()?;
    for file in files {
        ledger.take(&file.path)?;
        disk::write(&file.path, &file.contents, file.mode)?;
    }
    Ok(())
}

async fn run_boot_commands(
    config: &NodeConfig,
    system: &System,
    ledger: &mut Ledger,
) -> Result<()> {
    let digest = Some(Digest::of(&system.boot_commands));
    if ledger.boot_commands != digest {
        for (command, number) in system.boot_commands.iter().zip(1..) {
            script::run(&format!("boot command {number}"), command, config).await?;
        }
        ledger.boot_commands = digest;
        ledger.save()?;
    }
    Ok(())
}

/// Does now what the files in modules-load.d and sysctl.d do at each boot.
async fn tune_kernel() -> Result<()> {
    process::run("modprobe", &[&["--all"], &system::MODULES[..]].concat())
        .await
        .context("cannot load the kernel's modules")?;
    for (setting, value) in system::KERNEL_SETTINGS {
        fs_err::write(format!("/proc/sys/{}", setting.replace('.', "/")), value)?;
    }
    Ok(())
}
