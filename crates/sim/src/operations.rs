//! What the simulated agent does to a live cluster. It has none of the real agent's checks: where
//! that one would refuse, this one panics, so the planner alone has to be safe.

use std::net::Ipv4Addr;

use kubewright_node::etcd::{EtcdId, Membership};
use kubewright_node::{Depth, Failure, Marks, NodeConfig, Phase, Role};
use kubewright_plan::Seat;

use crate::agent::Agent;

impl Agent<'_> {
    fn note(&self, what: &str) {
        self.cloud().history.push(format!("{what} {}", self.node));
    }

    /// No worker's kubelet starts newer than an API server.
    pub(crate) fn check_skew(&self) {
        let kubelet = self.config().release.kubernetes;
        for (name, machine) in self.cloud().control_planes() {
            let is_older = machine.api_server.as_ref().is_some_and(|version| *version < kubelet);
            assert!(
                !is_older,
                "the kubelet on {} is newer than the API server on {name}",
                self.node
            );
        }
    }

    fn change_members(&self, what: &str, change: impl FnOnce(&mut Membership)) {
        let mut cloud = self.cloud();
        assert!(cloud.has_quorum(), "{what} with no quorum");
        change(&mut cloud.formed_mut().members);
        assert!(cloud.has_quorum(), "{what} costs the quorum");
        assert!(cloud.members().learners.len() < 2, "two learners");
        cloud.history.push(what.to_owned());
    }

    fn use_snapshot(&self) {
        assert!(std::mem::take(&mut self.cloud().has_snapshot), "members change with no snapshot");
    }

    pub(crate) async fn change(&self, wanted: &NodeConfig, depth: Depth) -> Result<(), Failure> {
        self.expect_phase(|phase| matches!(phase, Phase::Formed { .. } | Phase::Joined))?;
        let old = self.config();
        let fingerprint = wanted.fingerprint();
        let next = old.advanced(wanted, depth);
        let is_new = next.release != old.release;
        let is_staged = self.machine().staged.as_ref() == Some(&next.release.kubernetes);
        assert!(!is_new || is_staged, "{} restarts before its downloads", self.node);
        let was_well = self.cloud().down(self.node).is_empty();
        self.effect("changing", |machine| {
            machine.fingerprint().begin(&fingerprint, depth);
            machine.config = Some(next);
        })
        .await?;
        if depth == Depth::Node {
            self.check_drained(was_well);
            self.finish("the new programs", |machine| machine.staged = None).await?;
        }
        match (depth, wanted.role()) {
            (Depth::InPlace, _) => {}
            (_, Role::ControlPlane) => self.restart_static_pods().await?,
            (_, Role::Worker) => self.restart_kubelet().await?,
        }
        if depth == Depth::Node && self.cloud().has_quorum() {
            self.register(Marks::default());
        }
        self.finish("the change", |machine| {
            machine.drift.retain(|_, needed| *needed > depth);
            machine.fingerprint().finish(&fingerprint, depth);
        })
        .await
    }

    async fn stop_api_server(&self) -> Result<(), Failure> {
        let was_up = self.cloud().down(self.node).is_empty();
        self.finish("stopping the API server", |machine| {
            (machine.api_server, machine.static_pods_are_removed) = (None, true);
        })
        .await?;
        let cloud = self.cloud();
        let serves = |(name, machine): (_, &crate::Machine)| {
            machine.running && machine.api_server.is_some() && cloud.down(name).is_empty()
        };
        let is_alone = cloud.members().voters.len() == 1;
        assert!(!was_up || is_alone || cloud.control_planes().any(serves), "no API server is left");
        Ok(())
    }

    async fn restart_static_pods(&self) -> Result<(), Failure> {
        self.note("restart the control plane");
        self.stop_api_server().await?;
        let could_keep_quorum = {
            let cloud = self.cloud();
            cloud.has_quorum() && cloud.members().voters.len() > 1
        };
        self.machine().etcd_runs = false;
        assert!(!could_keep_quorum || self.cloud().has_quorum(), "a restart costs the quorum");
        self.finish("stopping etcd", |_| {}).await?;
        self.finish("starting the static pods", |machine| {
            machine.etcd_runs = true;
            machine.start_api_server();
        })
        .await?;
        if self.cloud().has_quorum() { self.await_services().await } else { Ok(()) }
    }

    fn check_drained(&self, was_well: bool) {
        let is_alone = self.cloud().machines.len() == 1;
        let is_drained =
            self.cloud().objects().nodes.get(self.node).is_none_or(|node| node.drained);
        assert!(is_drained || is_alone || !was_well, "{} restarts with its pods", self.node);
    }

    async fn restart_kubelet(&self) -> Result<(), Failure> {
        self.note("restart the kubelet");
        self.check_skew();
        self.await_services().await
    }

    pub(crate) async fn join_control_plane(&self, etcd: EtcdId) -> Result<(), Failure> {
        assert_eq!(self.cloud().committed.as_ref(), Some(&etcd));
        self.expect_phase(|phase| matches!(phase, Phase::Idle | Phase::Joining))?;
        let (address, is_new) = {
            let machine = self.machine();
            (machine.address, machine.phase() == Phase::Idle)
        };
        assert!(!(is_new && self.cloud().members().has(address)), "the dead member is still there");
        self.effect("joining", |machine| machine.set_phase(Phase::Joining)).await?;
        if !self.cloud().members().has(address) {
            self.use_snapshot();
            let is_whole = {
                let mut cloud = self.cloud();
                let data = cloud.formed_mut().clone();
                cloud.live_voters(&data) == data.members.voters.len()
            };
            assert!(is_whole, "a member is added while another is down");
            self.change_members(&format!("add {}", self.node), |members| {
                members.learners.insert(address);
            });
            self.finish("adding the learner", |_| {}).await?;
        }
        self.finish("starting etcd", |machine| {
            (machine.etcd, machine.etcd_runs) = (Some(etcd.clone()), true);
        })
        .await?;
        if self.cloud().members().learners.contains(&address) {
            self.until("the learner", |cloud| !cloud.stalls_learners).await?;
            self.change_members(&format!("promote {}", self.node), |members| {
                members.learners.remove(&address);
                members.voters.insert(address);
            });
        }
        self.finish("the promotion", |_| {}).await?;
        self.finish("starting the API server", crate::Machine::start_api_server).await?;
        self.await_services().await?;
        self.register(Marks::default());
        self.finish("the join", |machine| machine.set_phase(Phase::Formed { etcd })).await
    }

    fn remove(&self, name: &str, member: Ipv4Addr) {
        self.use_snapshot();
        self.change_members(&format!("remove {name}"), |members| {
            if !members.learners.remove(&member) {
                assert!(members.learners.is_empty(), "a voter goes while a learner is stalled");
                members.voters.remove(&member);
            }
        });
    }

    pub(crate) async fn leave(&self) -> Result<(), Failure> {
        self.effect("leaving", |_| {}).await?;
        self.stop_api_server().await?;
        let address = self.machine().address;
        self.remove(self.node.as_str(), address);
        self.finish("the removal", |machine| machine.etcd_runs = false).await
    }

    pub(crate) async fn remove_member(&self, member: Ipv4Addr) -> Result<(), Failure> {
        let remove = || {
            let is_alive = {
                let cloud = self.cloud();
                cloud.control_planes().any(|(name, machine)| {
                    let is_healthy = cloud.member_status(name).is_some_and(|status| status.healthy);
                    machine.address == member && machine.running && is_healthy
                })
            };
            assert!(!is_alive, "the member at {member} is taken for dead");
            self.remove("a dead member", member);
            Ok(())
        };
        self.scene.timeline.around("removing a member", remove).await
    }

    pub(crate) async fn halt(&self) -> Result<(), Failure> {
        assert_eq!(self.machine().seat, Seat::ControlPlane);
        assert_eq!(self.cloud().committed, None, "{} is halted outside a restore", self.node);
        self.effect("halting", |machine| machine.set_phase(Phase::Halting)).await?;
        self.finish("stopping", |machine| (machine.api_server, machine.etcd_runs) = (None, false))
            .await?;
        self.finish("putting the data aside", |machine| {
            (machine.etcd, machine.standing, machine.staged) = (None, None, None);
            machine.static_pods_are_removed = false;
        })
        .await
    }
}
