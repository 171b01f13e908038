//! A control plane's way into a formed cluster, and out of it.

use std::net::Ipv4Addr;

use anyhow::{Context as _, Result, ensure};
use kubewright_node::etcd::{EtcdId, Membership, Operation, peer_url};
use kubewright_node::{Argument, Failure, NodeConfig, Phase};

use super::{CLIENTS, certificates, check_other_api_servers, kubeadm_phase, mark_as_new, stop};
use crate::calls::out_of_turn;
use crate::etcd::{Etcd, Gateway, Lock};
use crate::probe::services::{Services, SystemPod};
use crate::{disk, drift, paths, process, render, wait};

/// Every step recognises its own half-done work, so this can be cut short and called again.
pub(crate) async fn join(id: EtcdId) -> Result<()> {
    let _lock = disk::lock().await?;
    let (phase, formed) = (disk::phase()?, Phase::Formed { etcd: id.clone() });
    if phase == formed {
        return Ok(());
    }
    ensure!(matches!(phase, Phase::Idle | Phase::Joining), out_of_turn(&phase));
    let config = disk::config()?;
    certificates::renew_leaves().await?;
    let etcd = Etcd::new(&config, id)?;
    if phase == Phase::Idle {
        // From here on, a member at this address and data in this folder are our own work.
        ensure!(
            !etcd.membership().await?.has(config.address),
            Failure::outcome_unknown("etcd still has the member of the machine that was here")
        );
        disk::check_no_etcd_data()?;
        disk::set_phase(Phase::Joining)?;
    }
    if !disk::exists(paths::KUBELET_KUBECONFIG)? {
        kubeadm_phase(&["kubeconfig", "kubelet"]).await?;
    }
    kubeadm_phase(&["kubelet-start"]).await?;
    etcd.locked(Lock::ControlPlanes, Box::pin(become_voter(&config, &etcd))).await?;

    kubeadm_phase(&["control-plane", "all"]).await?;
    Services::of(&config)?.await_all().await?;
    certificates::follow_kubelets_rotation()?;
    drift::note_static_pods()?;
    drift::note_kubelet()?;
    disk::set_phase(formed)
}

async fn become_voter(config: &NodeConfig, etcd: &Etcd) -> Result<()> {
    if etcd.membership().await?.voters.contains(&config.address) {
        return Ok(());
    }
    let membership = etcd.check(Operation::Add, config.address).await?;
    stop(config, &[&[SystemPod::Etcd]]).await?;
    if !membership.learners.contains(&config.address) {
        disk::unless_missing(fs_err::remove_dir_all(paths::ETCD_MEMBER))?;
        etcd.add_learner(config.address).await?;
    }
    run_learner(&with_peers(config, &membership)?).await?;
    // Knowing its peers, a member whose folder was emptied would vote again with no memory. The
    // restart that makes it forget them costs nothing while it is a learner.
    stop(config, &[&[SystemPod::Etcd]]).await?;
    run_learner(config).await?;
    etcd.promote(config.address).await
}

fn with_peers(config: &NodeConfig, membership: &Membership) -> Result<NodeConfig> {
    let voters = membership.voters.iter().map(|voter| format!("{voter}={}", peer_url(*voter)));
    let own = format!("{}={}", config.name, peer_url(config.address));
    let value = voters.chain([own]).collect::<Vec<_>>().join(",");
    let mut config = config.clone();
    let control_plane = config.control_plane.as_mut().context("the node is a worker")?;
    control_plane.etcd.arguments.push(Argument { name: "initial-cluster".to_owned(), value });
    Ok(config)
}

async fn run_learner(config: &NodeConfig) -> Result<()> {
    let control_plane = config.control_plane.as_ref().context("the node is a worker")?;
    let text = render::kubeadm::init(config, control_plane);
    mark_as_new()?;
    process::run_on_file("kubeadm", &["init", "phase", "etcd", "local", "--config"], &text).await?;
    let gateway = Gateway::new()?;
    let has_started = async || Ok(gateway.has_started().await);
    let caught_up = wait::until("the etcd learner to catch up", wait::START, has_started);
    Services::of(config)?.unless_crashing(SystemPod::Etcd, caught_up).await
}

pub(crate) async fn leave(id: EtcdId) -> Result<()> {
    let _lock = disk::lock().await?;
    let config = disk::config()?;
    let etcd = Etcd::new(&config, id)?;
    let leave = async {
        let membership = etcd.check(Operation::Remove, config.address).await?;
        check_other_api_servers(&config, &membership).await?;
        stop(&config, &[&CLIENTS]).await?;
        if let Some(&successor) = membership.voters.iter().find(|voter| **voter != config.address) {
            etcd.hand_leadership_to(successor).await;
        }
        etcd.remove(config.address).await
    };
    etcd.locked(Lock::ControlPlanes, leave).await?;
    disk::remove(super::manifest(SystemPod::Etcd))
}

pub(crate) async fn remove_other(address: Ipv4Addr) -> Result<()> {
    remove_dead(&Etcd::of(&disk::config()?)?, address).await
}

pub(crate) async fn remove_dead(etcd: &Etcd, address: Ipv4Addr) -> Result<()> {
    let remove = async {
        let membership = etcd.check(Operation::Remove, address).await?;
        ensure!(
            !etcd.healthy_voters(&membership).await.contains(&address),
            Failure::outcome_unknown(format!("the etcd member at {address} is alive"))
                .with_hint("switch its machine off, or let kubewright reach it")
        );
        etcd.remove(address).await
    };
    etcd.locked(Lock::ControlPlanes, remove).await
}
