//! Takes all of a cluster off a machine, except for the agent and the claim, which go last.

use std::path::Path;

use anyhow::{Result, ensure};
use kubewright_node::ClusterId;

use super::iptables;
use super::ledger::Ledger;
use super::packages::Family;
use crate::calls::reset;
use crate::process::{self, systemctl};
use crate::render::units::{self, AGENT, CONTAINERD, KUBELET, PROXY};
use crate::service::pod_network;
use crate::{disk, logs, paths};

const FOLDERS: [&str; 8] = [
    "/var/lib/kubelet",
    paths::KUBERNETES,
    paths::ETCD_DATA,
    paths::CONFIGURATION,
    paths::AUDIT_LOGS,
    paths::POD_LOGS,
    "/var/log/containers",
    pod_network::LEASES,
];
const CONTAINERD_FOLDERS: [&str; 3] = [paths::CONTAINERD_DATA, "/run/containerd", "/var/lib/cni"];

/// It can be cut short at any point, and run again.
pub(crate) async fn wipe(cluster: &ClusterId) -> Result<()> {
    let _lock = disk::lock().await?;
    disk::check_owner(cluster)?;
    // The ledger is written before anything else.
    if !disk::exists(paths::LEDGER)? {
        return Ok(());
    }
    let mut ledger = Ledger::read()?;
    for unit in [KUBELET, AGENT, PROXY] {
        remove_unit(unit).await?;
    }
    if ledger.settings.is_some() {
        // What a broken containerd leaves running is ended by its scope.
        if let Err(error) = reset::remove_pods().await {
            logs::note(format_args!("cannot remove the pods in order: {error:#}"));
        }
        ledger.settings = None;
        ledger.save()?;
    }
    systemctl(&["stop", "cri-containerd-*.scope"]).await?;
    let containerd = units::path(CONTAINERD);
    if ledger.files.contains(&containerd) && containerd.exists() && !ledger.shares_containerd {
        // With nothing in it, this fails.
        let _ = systemctl(&["kill", "--signal=SIGKILL", CONTAINERD]).await;
        systemctl(&["disable", "--now", CONTAINERD]).await?;
    }
    pod_network::remove().await?;
    iptables::remove_kubernetes_chains().await?;
    let runtime = CONTAINERD_FOLDERS.iter().filter(|_| !ledger.shares_containerd);
    for folder in FOLDERS.iter().chain(runtime) {
        clear(folder.as_ref()).await?;
    }
    for file in ledger.files.clone() {
        ledger.give_back(&file)?;
    }
    Family::of_this_machine()?.refresh_certificates().await?;
    systemctl(&["daemon-reload"]).await?;
    if ledger.shares_containerd {
        // So that it runs with its owner's settings again, if it still has a unit.
        let _ = systemctl(&["try-restart", CONTAINERD]).await;
    }
    Ok(())
}

async fn remove_unit(unit: &str) -> Result<()> {
    if disk::exists(units::path(unit))? {
        systemctl(&["disable", "--now", unit]).await?;
    }
    disk::remove(units::path(unit))
}

/// A pod's volume may still be mounted below the folder, and its data is not ours to delete.
async fn clear(folder: &Path) -> Result<()> {
    let Some(real) = disk::unless_missing(fs_err::canonicalize(folder))? else { return Ok(()) };
    let mounted = || anyhow::Ok(mounts_below(&real, &fs_err::read("/proc/self/mounts")?));
    for mount in mounted()? {
        // One that went with another shows in the second look, or not.
        let _ = process::run("umount", &["--lazy", &mount]).await;
    }
    let left = mounted()?;
    ensure!(left.is_empty(), "cannot unmount {}", left.join(", "));
    for entry in fs_err::read_dir(&real)? {
        let entry = entry?;
        if entry.file_name() == "lost+found" {
            continue;
        }
        if entry.file_type()?.is_dir() {
            fs_err::remove_dir_all(entry.path())?;
        } else {
            fs_err::remove_file(entry.path())?;
        }
    }
    // It stays if it is a disk of its own, or a link to one.
    let _ = fs_err::remove_dir(folder);
    Ok(())
}

/// The latest first.
fn mounts_below(folder: &Path, table: &[u8]) -> Vec<String> {
    let unescape = |place: &str| {
        let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
        escapes.iter().fold(place.to_owned(), |place, (code, text)| place.replace(code, text))
    };
    let table = String::from_utf8_lossy(table);
    let places = table.lines().rev().filter_map(|line| line.split(' ').nth(1)).map(unescape);
    places.filter(|place| Path::new(place).starts_with(folder) && *folder != **place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn volumes_below_a_folder_are_found_and_its_own_disk_is_not() {
        let table = b"/dev/sdb /var/lib/kubelet ext4 rw 0 0\n\
            nfs:/a /var/lib/kubelet/pods/a\\040b nfs rw 0 0\n\
            tmpfs /var/lib/kubelet-other tmpfs rw 0 0\n\
            tmpfs /var/lib/kubelet/pods/c tmpfs rw 0 0\n";
        assert_eq!(
            mounts_below("/var/lib/kubelet".as_ref(), table),
            ["/var/lib/kubelet/pods/c", "/var/lib/kubelet/pods/a b"]
        );
    }
}
