//! Deletes resources, each kind after those that use it.

use std::time::Duration;

use kubewright_cloud::crews::{API, INGRESS};
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::{Siege, delete_after, wait};
use kubewright_engine::ChangeContext;
use kubewright_node::{Failure, NodeName};
use kubewright_plan::{Draft, Impact, StepId, Summary, Verb};
use serde_json::json;

use crate::api::{Class, Fault, Request, request};
use crate::part::{Kind, Resource};
use crate::resources::firewall::rules_request;
use crate::resources::rules::{member_of, single_rules};
use crate::resources::vm::Vm;
use crate::{Change, Listing, Outscale};

const PATIENCE: Duration = Duration::from_mins(15);

/// VMs go before the load balancers, which their controller would make again.
const ORDER: [&[Kind]; 7] = [
    &[Kind::Vm],
    &[Kind::Balancer, Kind::Volume, Kind::KeyPair, Kind::Image],
    &[Kind::RouteTable, Kind::Snapshot],
    &[Kind::Nat],
    &[Kind::Address, Kind::Firewall],
    &[Kind::Subnet, Kind::Gateway],
    &[Kind::Net],
];

impl Listing {
    pub(crate) fn remove(
        &self,
        doomed: &[&Resource],
        mut earlier: Vec<StepId>,
        draft: &mut Draft<Change>,
    ) {
        for kinds in ORDER {
            if kinds.contains(&Kind::Firewall) {
                let steps = self.untangle(doomed, &earlier, draft);
                earlier.extend(steps);
            }
            let of_kinds = doomed.iter().filter(|own| kinds.contains(&own.part.kind));
            let steps = of_kinds.map(|&own| (Change::Delete(own.clone()), self.deletion(own)));
            earlier = delete_after(earlier, steps, draft);
        }
    }

    /// Groups that refer to each other could otherwise never go.
    fn untangle(
        &self,
        doomed: &[&Resource],
        earlier: &[StepId],
        draft: &mut Draft<Change>,
    ) -> Vec<StepId> {
        let groups: Vec<_> = doomed.iter().filter(|own| own.part.kind == Kind::Firewall).collect();
        let mut steps = Vec::new();
        for group in &groups {
            let deletion = |flow: &str| {
                let mut rules = single_rules(self, group, &format!("{flow}Rules"));
                rules.retain(|rule| {
                    member_of(rule) != group.id
                        && groups.iter().any(|own| own.id == member_of(rule))
                });
                (!rules.is_empty()).then(|| rules_request("Delete", &group.id, flow, &rules))
            };
            let requests: Vec<_> =
                ["Inbound", "Outbound"].into_iter().filter_map(deletion).collect();
            if !requests.is_empty() {
                let summary = group.part.summary(Verb::Update, "drop its rules about other groups");
                steps.push(draft.change(Change::Calls(requests), summary, earlier.to_vec()));
            }
        }
        steps
    }

    fn deletion(&self, resource: &Resource) -> Summary {
        let Resource { part, id, .. } = resource;
        let is_first = self.id_of(part) == id;
        let is_node = part.kind == Kind::Vm && is_first && Vm(resource).is_node();
        let is_front =
            part.kind == Kind::Balancer && is_first && [API, INGRESS].contains(&part.name.as_str());
        let summary = if is_node {
            Summary::of_node(Verb::Delete, part.kind.label(), &NodeName::new(&part.name))
                .with_detail(id)
        } else {
            part.summary(
                Verb::Delete,
                if part.kind == Kind::Address { resource.text("PublicIp") } else { id },
            )
        };
        summary.with_impact(if self.is_for_destroy() || is_node || is_front {
            Impact::Destructive
        } else {
            Impact::Disruptive
        })
    }

    /// The calls that free a resource, and the one that deletes it.
    fn deletion_calls(&self, resource: &Resource) -> Vec<Request> {
        let Resource { part, id, fields, .. } = resource;
        let mut calls = match part.kind {
            Kind::Vm => return vec![request("DeleteVms", json!({"VmIds": [id]}))],
            Kind::Image => self.claims_on_snapshots(resource),
            Kind::RouteTable => {
                let links = fields.list("LinkRouteTables").iter().filter(|own| own["Main"] != true);
                links
                    .map(|own| {
                        request(
                            "UnlinkRouteTable",
                            json!({"LinkRouteTableId": own["LinkRouteTableId"]}),
                        )
                    })
                    .collect()
            }
            Kind::Gateway if !fields.text("NetId").is_empty() => {
                vec![request(
                    "UnlinkInternetService",
                    json!({"InternetServiceId": id, "NetId": fields["NetId"]}),
                )]
            }
            // From somebody else's VM it is not taken.
            Kind::Address if self.vms().any(|own| fields["VmId"] == own.0.id) => {
                vec![request("UnlinkPublicIp", json!({"PublicIp": fields["PublicIp"]}))]
            }
            _ => Vec::new(),
        };
        calls.push(request(format!("Delete{}", part.kind.noun()), json!({part.kind.key(): id})));
        calls
    }
}

impl Outscale {
    pub(crate) async fn delete(
        &self,
        resource: &Resource,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let (kind, id, seen) = (resource.part.kind, &resource.id, self.seen());
        let calls = match kind {
            _ if resource.is_going() => Vec::new(),
            // It names its snapshots only once it is made.
            Kind::Image => self
                .settled(kind, id, context)
                .await?
                .map(|own| seen.deletion_calls(&own))
                .unwrap_or_default(),
            _ => seen.deletion_calls(resource),
        };
        let title = format!("the {} ({id})", resource.part);
        for call in &calls {
            let mut siege = Siege::new(&title);
            let attempt = async || {
                let mut blockers = seen.blockers(resource);
                // Outscale would let us cut others off.
                if !blockers.foreign.is_empty() {
                    return siege.weigh(blockers, "").map(Some);
                }
                match self.api.call(call).await {
                    Ok(_) | Err(Fault { class: Class::Missing, .. }) => Ok(None),
                    Err(Fault { class: Class::WrongState, .. })
                        if call.action == "UnlinkPublicIp" =>
                    {
                        Ok(None)
                    }
                    Err(Fault { class: Class::Conflict | Class::WrongState, failure }) => {
                        blockers.foreign = self.loose_interfaces(resource).await?;
                        siege.weigh(blockers, &failure.cause).map(Some)
                    }
                    Err(fault) => Err(fault.into()),
                }
            };
            wait(context, PATIENCE, attempt).await?;
        }
        if matches!(
            kind,
            Kind::Vm | Kind::Balancer | Kind::Nat | Kind::Volume | Kind::Image | Kind::Snapshot
        ) {
            self.settled(kind, id, context).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use kubewright_cloud::Purpose;
    use kubewright_plan::{Formation, Record, plan_destroy};

    use super::*;
    use crate::Observation;

    #[test]
    fn public_addresses_wait_for_every_vm_through_one_step() {
        let file = kubewright_spec::parse(include_bytes!("../../../examples/outscale-public.yaml"));
        let release =
            json!({"kubernetes": "", "imageRepository": "", "etcdTag": "", "corednsTag": ""});
        let record = json!({"id": "ours", "name": "public", "provider": "outscale", "release": release, "formation": Formation::Unformed, "journal": []});
        let (spec, record) =
            (file.unwrap().spec, serde_json::from_value::<Record>(record).unwrap());
        let mut listing = Listing::empty(&spec, Some(&record), Purpose::default(), Rc::default());
        for kind in [Kind::Vm, Kind::Address] {
            for name in (0..100).map(|number| format!("workers-{number}")) {
                let mark =
                    json!({"Key": kubewright_cloud::OWNER_KEY, "Value": listing.names.mark(&name)});
                listing.sort_in(Resource::new(kind, json!({kind.key(): name, "Tags": [mark]})));
            }
        }
        let plan = plan_destroy(&spec, Some(&record), &Observation(Rc::new(listing)));
        let (vms, addresses) = plan.steps[1..=200].split_at(100);
        assert!(vms.iter().all(|own| own.summary.kind == "machine"));
        assert!((1..=100).all(|vm| addresses[0].after.contains(&StepId(vm))));
        assert!(addresses[1..].iter().all(|own| own.after == [StepId(101), StepId(0)]));
    }
}
