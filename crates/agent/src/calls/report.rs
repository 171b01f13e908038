//! Describes the node, and changes nothing.

use anyhow::Result;
use kubewright_node::{ControlPlaneReport, Digest, Fact, NodeReport, Phase};

use crate::disk;
use crate::probe::certificates;
use crate::probe::etcd::EtcdProbe;
use crate::probe::services::{Services, SystemPod};

pub(super) async fn report() -> Result<NodeReport> {
    let mut report = NodeReport {
        agent: Digest::of_bytes(&fs_err::read("/proc/self/exe")?),
        standing: disk::standing()?,
        down: Vec::new(),
        control_plane: None,
        hooks: super::hooks::had()?,
    };
    if matches!(report.phase(), Phase::Idle | Phase::Founding | Phase::Joining) {
        return Ok(report);
    }
    let config = disk::config()?;
    let services = Services::of(&config)?;
    let etcd = async {
        match config.control_plane {
            Some(_) => EtcdProbe::new()?.status().await.map(Some),
            None => Ok(None),
        }
    };
    let (down, etcd) = tokio::join!(services.down(), etcd);
    let down = down?;
    report.control_plane = config.control_plane.is_some().then(|| ControlPlaneReport {
        api_ready: !down.contains(&SystemPod::ApiServer.name()),
        etcd: fact(etcd),
        first_expiry: fact(certificates::first_expiry()),
    });
    report.down = down.into_iter().map(str::to_owned).collect();
    Ok(report)
}

fn fact<T>(probe: Result<Option<T>>) -> Fact<T> {
    match probe {
        Ok(Some(value)) => Fact::Present(value),
        Ok(None) => Fact::Absent,
        Err(error) => Fact::Unknown(format!("{error:#}")),
    }
}
