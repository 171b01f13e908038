//! The reasons for which `apply` does nothing at all.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use kubewright_node::etcd::{EtcdId, quorum};
use kubewright_node::{Fact, NodeName, NodeReport, Phase, Role, Section};

use super::Planner;
use crate::{Formation, Infrastructure, Mission, Record, Refusal, Retirement};

impl<I: Infrastructure> Planner<'_, I> {
    pub(super) fn guard(&mut self) {
        // Taking a dead node out must not wait for the file or the other hosts to be in order.
        let rebuilds = self.rebuilds();
        for refusal in self.inventory.infrastructure.unfit().into_iter().filter(|_| rebuilds) {
            self.draft.refuse(refusal);
        }
        let namesakes = self.inventory.infrastructure.namesakes();
        if !namesakes.is_empty() {
            let has_state = self.record.is_some();
            self.draft.refuse(if has_state {
                Refusal::NameTaken(namesakes)
            } else {
                Refusal::StateMissing(namesakes)
            });
        }
        let Some(record) = self.record else { return };
        self.guard_provider(record);
        self.guard_mission();
        for (node, machine) in &self.inventory.machines {
            if self.intent.roster.seat(node).is_some_and(|seat| seat.role() != machine.seat.role())
            {
                self.draft.refuse(Refusal::RoleChanged(node.clone()));
            }
            let standing = self.report(node).and_then(|report| report.standing.as_ref());
            if let Some(standing) = standing.filter(|standing| standing.cluster != record.id) {
                self.draft.refuse(Refusal::ForeignNode {
                    node: node.clone(),
                    owner: standing.cluster.clone(),
                });
            }
        }
        match &record.formation {
            Formation::Unformed | Formation::Founding(_) | Formation::Restoring(_) => {}
            Formation::Destroying => self.draft.refuse(Refusal::HalfDestroyed),
            Formation::Formed { etcd, members } => {
                self.guard_quorum(members);
                for node in self.inventory.machines.keys() {
                    self.guard_node(node, etcd);
                }
            }
        }
        if !self.is_replacing() && self.draft.plan.refusals.is_empty() {
            self.guard_upgrade();
        }
    }

    fn guard_provider(&mut self, record: &Record) {
        let provider = self.intent.spec.provider.kind().to_string();
        if provider != record.provider {
            self.draft.refuse(Refusal::ProviderChanged {
                created: record.provider.clone(),
                wanted: provider,
            });
        }
    }

    fn guard_mission(&mut self) {
        let is_restoring = matches!(self.formation(), Formation::Restoring(_));
        let refusals: Vec<_> = match &self.intent.mission {
            Mission::Restore(_) if is_restoring => {
                let nodes = self.inventory.machines.keys();
                nodes.filter_map(|node| self.doubt_about(node)).collect()
            }
            _ if is_restoring => vec![Refusal::RestoreUnfinished],
            Mission::Apply | Mission::Restore(_) => Vec::new(),
            Mission::Replace { .. } if self.via().is_none() => {
                vec![
                    self.inventory
                        .etcd_alarm()
                        .cloned()
                        .map_or(Refusal::NoQuorum, Refusal::EtcdAlarm),
                ]
            }
            Mission::Replace { node, .. } if self.retirement(node).is_none() => Vec::new(),
            Mission::Replace { node, .. } => {
                // A sound node can wait until its replacement can be made like the others.
                let can_wait =
                    self.is_live(node) && !self.is_ailing(node) && self.has_pending_changes();
                self.doubt_about(node)
                    .or(can_wait.then_some(Refusal::PendingChanges))
                    .into_iter()
                    .collect()
            }
        };
        for refusal in refusals {
            self.draft.refuse(refusal);
        }
    }

    /// Whether it answers is not what the user has said.
    fn doubt_about(&self, node: &NodeName) -> Option<Refusal> {
        let is_said_gone = self.retirement(node) == Some(Retirement::Gone);
        match self.inventory.reports.get(node)? {
            Fact::Present(_) if is_said_gone => Some(Refusal::NotGone(node.clone())),
            Fact::Unknown(cause) if !is_said_gone => {
                Some(Refusal::NoAnswer { node: node.clone(), cause: cause.clone() })
            }
            _ => None,
        }
    }

    fn guard_quorum(&mut self, recorded: &BTreeSet<Ipv4Addr>) {
        if self.membership.is_some() {
            return;
        }
        let may_hold_data =
            |node: &NodeName| self.phase(node) != Some(&Phase::Idle) && !self.is_gone(node);
        let may_vote = |node: &&NodeName| {
            let was_member = match self.fleet() {
                // Members come and go with no command running, so only their number is known.
                Some(fleet) => !fleet.silent.contains(*node),
                None => recorded.contains(&self.inventory.machines[*node].address),
            };
            was_member
                && may_hold_data(node)
                && !self.report(node).is_some_and(NodeReport::has_lost_etcd_data)
        };
        let (members, left) =
            (recorded.len(), self.machines_with(Role::ControlPlane).filter(may_vote).count());
        let lost = members.saturating_sub(left);
        if members > 0 && members - lost < quorum(members) {
            self.draft.refuse(Refusal::QuorumLost { lost, members });
        } else if !self.machines_with(Role::ControlPlane).any(may_hold_data) {
            self.draft.refuse(Refusal::NoQuorum);
        }
    }

    fn guard_node(&mut self, node: &NodeName, recorded: &EtcdId) {
        if self.is_live(node) {
            // A machine that has come back with another address can only be replaced.
            let goes = self.retirement(node).is_some();
            let is_fixed =
                |own: &Section| own.depth().is_none() && !(goes && *own == Section::Identity);
            for section in self.differences(node).into_iter().filter(is_fixed) {
                self.draft.refuse(Refusal::Fixed(section));
            }
        }
        let running_in =
            self.report(node).and_then(|report| report.etcd()).map(|status| &status.cluster);
        let found = match self.phase(node) {
            // Another copy of the state has begun it.
            Some(Phase::Halting | Phase::Founding) if self.retirement(node).is_none() => {
                return self.draft.refuse(Refusal::RestoreUnfinished);
            }
            Some(Phase::Quarantined { found, .. }) => Some(found),
            Some(Phase::Formed { etcd }) => running_in.or(Some(etcd)),
            _ => running_in,
        };
        // With a quorum of its own, the cluster can do without it.
        let is_dispensable = self.retirement(node).is_some() && self.membership.is_some();
        if let Some(found) = found.filter(|found| *found != recorded && !is_dispensable) {
            self.draft.refuse(Refusal::ForeignEtcd {
                node: node.clone(),
                found: found.clone(),
                recorded: recorded.clone(),
            });
        }
    }
}
