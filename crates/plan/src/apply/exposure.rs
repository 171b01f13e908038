//! Holds the resources that a plan leads to against what must be open, and what must not be.

use std::collections::BTreeMap;

use kubewright_exposure::{Need, Role, View, findings, unmet, widenings};
use kubewright_presets::Kind;
use kubewright_spec::Spec;

use super::Planner;
use crate::flows::{self, Party, Ways};
use crate::{Infrastructure, Mission, Refusal, Seat};

/// Those between nodes. What one pool alone needs is not a role's need.
fn needs(spec: &Spec) -> Vec<Need> {
    let roles = |party: &Party| match party {
        Party::Nodes => &[Role::Worker, Role::ControlPlane][..],
        Party::Seat(Seat::ControlPlane) => &[Role::ControlPlane],
        _ => &[],
    };
    let mut needs = BTreeMap::new();
    for flow in flows::of_kubernetes(spec) {
        let (protocol, ports, purpose) = (flow.protocol, flow.ports, flow.purpose);
        for &from in roles(&flow.from) {
            for &to in roles(&flow.to) {
                needs.insert(
                    (from, to, protocol, ports),
                    Need { from, to, protocol, ports, purpose },
                );
            }
        }
    }
    needs.into_values().collect()
}

impl<I: Infrastructure> Planner<'_, I> {
    /// `replace` changes no rule. A restore is not held up by one that is too wide.
    pub(super) fn check_exposure(&mut self) {
        let (intent, infrastructure) = (self.intent, &self.inventory.infrastructure);
        if self.is_replacing() {
            return;
        }
        let Some(planned) = infrastructure.network_map(View::Planned) else { return };
        for blocked in unmet(&planned, &needs(&intent.spec)) {
            self.draft.refuse(Refusal::Blocked(blocked));
        }
        let foreseen = findings(&planned);
        for finding in &foreseen {
            if finding.is_grave && intent.mission == Mission::Apply {
                self.draft.refuse(Refusal::Exposed(finding.to_string()));
            } else {
                self.draft.warn(finding.to_string());
            }
        }
        self.warn_of_idle_ingress();
        let live = infrastructure.network_map(View::Live).unwrap_or_default();
        for finding in findings(&live) {
            if foreseen.iter().all(|other| other.what != finding.what) {
                self.draft.warn(format!("until this plan is applied, {finding}"));
            }
        }
        if self.draft.plan.changes().next().is_some() {
            self.draft.plan.widenings = widenings(&live, &planned);
        }
    }

    /// A chart of the user's may be an ingress controller, and so may a pod on a node's ports.
    fn warn_of_idle_ingress(&mut self) {
        let (spec, addons) = (&self.intent.spec, &self.intent.addons);
        let mut texts = addons.manifests.iter().map(|object| object.body().to_string());
        let ports: Vec<_> = Ways::of(spec).ingress_ports.iter().map(u16::to_string).collect();
        let may_be_served = ports.is_empty()
            || Kind::Traefik.is_on(spec)
            || !addons.charts.is_empty()
            || texts.any(|text| text.contains("hostPort") || text.contains("hostNetwork"));
        if !may_be_served {
            let ports = ports.join(", ");
            self.draft.warn(format!(
                "no add-on serves the ingress ports {ports}; `addons.traefik` would"
            ));
        }
    }
}
