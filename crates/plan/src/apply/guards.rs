//! The reasons for which `apply` does nothing at all.

use kubewright_node::etcd::EtcdId;
use kubewright_node::{NodeName, Phase, Role};

use super::Planner;
use crate::{Formation, Infrastructure, Record, Refusal};

impl<I: Infrastructure> Planner<'_, I> {
    pub(super) fn guard(&mut self) {
        for refusal in self.inventory.infrastructure.unfit() {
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
        self.guard_pins(record);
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
            Formation::Unformed | Formation::Founding(_) => {}
            Formation::Destroying => self.draft.refuse(Refusal::HalfDestroyed),
            Formation::Formed { etcd, founders } => {
                let wanted = self.intent.roster.with_role(Role::ControlPlane).count();
                if wanted != founders.len() {
                    self.draft.refuse(Refusal::ControlPlaneCountChanged {
                        running: founders.len(),
                        wanted,
                    });
                }
                for node in founders {
                    self.guard_control_plane(node, etcd);
                }
            }
        }
    }

    fn guard_pins(&mut self, record: &Record) {
        let provider = self.intent.spec.provider.kind().to_string();
        if provider != record.provider {
            self.draft.refuse(Refusal::ProviderChanged {
                created: record.provider.clone(),
                wanted: provider,
            });
        }
        let (running, wanted) =
            (record.release.kubernetes.clone(), self.intent.spec.kubernetes.version.to_string());
        if running != wanted {
            self.draft.refuse(Refusal::VersionChanged { running, wanted });
        }
    }

    fn guard_control_plane(&mut self, node: &NodeName, recorded: &EtcdId) {
        let running_in =
            self.report(node).and_then(|report| report.etcd()).map(|status| &status.cluster);
        let found = match self.phase(node) {
            // Starting it again could found a second cluster.
            Some(Phase::Idle | Phase::Founding | Phase::Joining | Phase::Joined) => {
                return self.draft.refuse(Refusal::ControlPlaneLost(node.clone()));
            }
            Some(Phase::Quarantined { found, .. }) => Some(found),
            Some(Phase::Formed { etcd }) => running_in.or(Some(etcd)),
            Some(Phase::Founded { .. }) | None => running_in,
        };
        if let Some(found) = found.filter(|found| *found != recorded) {
            self.draft.refuse(Refusal::ForeignEtcd {
                node: node.clone(),
                found: found.clone(),
                recorded: recorded.clone(),
            });
        }
    }
}
