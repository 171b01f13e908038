//! Describes the node, and changes nothing.

use std::collections::BTreeMap;

use anyhow::Result;
use kubewright_node::{ControlPlaneReport, Depth, Digest, Fact, NodeReport, Phase};

use crate::control_plane::certificates;
use crate::etcd::Gateway;
use crate::probe::fact;
use crate::probe::services::{self, Services, SystemPod};
use crate::system::staging;
use crate::{disk, drift, enlist, paths};

pub(super) async fn report() -> Result<NodeReport> {
    let mut report = NodeReport {
        agent: Digest::of_reader(fs_err::File::open("/proc/self/exe")?)?,
        host: Some(enlist::host_kind().await),
        standing: disk::standing()?,
        down: Vec::new(),
        control_plane: None,
        hooks: super::hooks::had()?,
        staged: staging::version()?,
        drift: BTreeMap::new(),
    };
    if matches!(report.phase(), Phase::Idle | Phase::Founding | Phase::Halting) {
        return Ok(report);
    }
    let config = disk::config()?;
    if report.phase().is_live() {
        report.drift = drift::changed_files()?;
    }
    if !disk::exists(paths::CA_CERTIFICATE)? {
        // Nothing can be probed until that drift is mended.
        return Ok(report);
    }
    let services = Services::of(&config)?;
    let has_lost_data =
        matches!(report.phase(), Phase::Formed { .. }) && !disk::exists(paths::ETCD_LOG)?;
    let etcd = async {
        match config.control_plane {
            Some(_) => Some(fact(async { Gateway::new()?.status().await }.await)),
            None => None,
        }
    };
    let (down, etcd) = tokio::join!(services.down(), etcd);
    let down = down?;
    if report.phase().is_live() && !down.is_empty() {
        let stopped = services::stopped_units().await?.into_iter();
        report.drift.extend(stopped.map(|unit| (format!("{unit} is stopped"), Depth::InPlace)));
    }
    report.control_plane = etcd.map(|etcd| ControlPlaneReport {
        api_ready: !down.contains(&SystemPod::ApiServer.name()),
        etcd: if has_lost_data && etcd.present().is_none() { Fact::Absent } else { etcd },
        certificates: fact(certificates::list()),
    });
    report.down = down.into_iter().map(str::to_owned).collect();
    Ok(report)
}
