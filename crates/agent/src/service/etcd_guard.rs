//! Stops a control plane whose etcd belongs to another cluster.

use anyhow::Result;
use kubewright_node::Phase;

use crate::etcd::Gateway;
use crate::probe::services::SystemPod;
use crate::{disk, logs, paths};

pub(super) async fn stop_foreign_member() -> Result<()> {
    let Phase::Formed { etcd } = disk::phase()? else { return Ok(()) };
    // A member that does not answer serves nobody.
    let Ok(status) = Gateway::new()?.status().await else { return Ok(()) };
    if !status.is_foreign(&etcd) {
        return Ok(());
    }
    logs::note(format_args!(
        "etcd is in cluster {}, not {etcd}: stopping the control plane",
        status.cluster
    ));
    let _lock = disk::lock().await?;
    fs_err::create_dir_all(paths::QUARANTINE)?;
    for pod in [SystemPod::ApiServer, SystemPod::Etcd] {
        let [from, to] = [paths::MANIFESTS, paths::QUARANTINE]
            .map(|folder| format!("{folder}/{}.yaml", pod.name()));
        disk::unless_missing(fs_err::copy(&from, to))?;
        disk::remove(from)?;
    }
    disk::set_phase(Phase::Quarantined { etcd, found: status.cluster })
}
