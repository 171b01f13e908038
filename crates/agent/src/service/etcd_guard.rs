//! Stops a control plane whose etcd belongs to another cluster.

use anyhow::Result;
use kubewright_node::Phase;

use crate::control_plane::{manifest, stop};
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
    let pods = [SystemPod::ApiServer, SystemPod::Etcd];
    for pod in pods {
        let kept = format!("{}/{}.yaml", paths::QUARANTINE, pod.name());
        disk::unless_missing(fs_err::copy(manifest(pod), kept))?;
    }
    stop::kill(&disk::config()?, &pods).await?;
    disk::set_phase(Phase::Quarantined { etcd, found: status.cluster })
}
