//! All that exists at the simulated provider.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_node::etcd::{EtcdId, Founding, MemberStatus, peer_url, quorum};
use kubewright_node::{ClusterId, ClusterReport, Digest, NodeConfig, NodeName, Phase, Standing};
use kubewright_plan::Seat;

/// The resources that carry one cluster's name.
#[derive(Debug, Clone, Default)]
pub struct Cloud {
    /// With the id that it carries.
    pub network: Option<ClusterId>,
    pub machines: BTreeMap<NodeName, Machine>,
    /// What each etcd cluster holds.
    pub(crate) data: Vec<Data>,
    /// Every CA that a node was ever given.
    pub authorities: BTreeSet<String>,
    /// The etcd cluster that the state once called formed.
    pub committed: Option<EtcdId>,
    pub machines_ever_made: u8,
}

#[derive(Debug, Clone)]
pub struct Machine {
    pub owner: ClusterId,
    pub seat: Seat,
    pub address: Ipv4Addr,
    pub running: bool,
    /// It runs, and no call reaches it.
    pub unreachable: bool,
    pub agent: Option<Digest>,
    pub standing: Option<Standing>,
    pub config: Option<NodeConfig>,
    pub etcd: Option<(EtcdId, Founding)>,
    pub software: Vec<Digest>,
    pub hooks: BTreeMap<String, Digest>,
    /// The hook of each script that has run, with the phase that it found.
    pub scripts_run: Vec<(String, Phase)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Data {
    pub(crate) etcd: EtcdId,
    pub(crate) objects: ClusterReport,
    pub(crate) tokens: BTreeSet<String>,
}

impl Machine {
    pub fn phase(&self) -> Phase {
        self.standing.as_ref().map_or(Phase::Idle, |standing| standing.phase.clone())
    }

    pub(crate) fn set_phase(&mut self, phase: Phase) {
        self.standing.as_mut().expect("a node is configured before it is started").phase = phase;
    }
}

impl Cloud {
    pub fn is_empty(&self) -> bool {
        self.network.is_none() && self.machines.is_empty()
    }

    pub fn machine(&mut self, node: &str) -> &mut Machine {
        self.machines.get_mut(&NodeName::new(node)).expect("the machine exists")
    }

    pub(crate) fn member_status(&self, node: &NodeName) -> Option<MemberStatus> {
        let (id, founding) = self.machines.get(node)?.etcd.as_ref()?;
        let is_up = |peer: &&Machine| {
            peer.running && peer.etcd.as_ref().is_some_and(|(theirs, _)| theirs == id)
        };
        Some(MemberStatus {
            cluster: id.clone(),
            healthy: self.machines.values().filter(is_up).count()
                >= quorum(founding.founders.len()),
            voter_peer_urls: founding.founders.values().copied().map(peer_url).collect(),
        })
    }

    /// What this control plane's API serves, if it serves.
    pub(crate) fn data_behind(&mut self, node: &NodeName) -> Option<&mut Data> {
        let etcd = self.member_status(node).filter(|status| status.healthy)?.cluster;
        if self.data.iter().all(|data| data.etcd != etcd) {
            let (objects, tokens) = Default::default();
            self.data.push(Data { etcd: etcd.clone(), objects, tokens });
        }
        self.data.iter_mut().find(|data| data.etcd == etcd)
    }

    /// The objects of the formed cluster.
    pub fn objects(&mut self) -> &mut ClusterReport {
        let data = self.data.iter_mut().find(|data| Some(&data.etcd) == self.committed.as_ref());
        &mut data.expect("the cluster is formed").objects
    }
}
