//! Deletes resources, each kind after those that use it.

use std::time::Duration;

use kubewright_cloud::crews::{API, INGRESS};
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::{Siege, delete_after, wait};
use kubewright_engine::ChangeContext;
use kubewright_node::{Failure, NodeName};
use kubewright_plan::{Draft, Impact, StepId, Summary, Verb};
use serde_json::json;

use crate::api::{Fault, Request, Service, Tolerant as _};
use crate::blockers::boot_volumes;
use crate::part::{Kind, Resource};
use crate::resources::network::is_router_port;
use crate::{Change, Listing, Openstack};

const PATIENCE: Duration = Duration::from_mins(15);

/// Servers go before the load balancers, which their controller would make again.
const ORDER: [&[Kind]; 7] = [
    &[Kind::Server],
    &[Kind::Balancer, Kind::Volume, Kind::KeyPair, Kind::ServerGroup, Kind::Credential],
    &[Kind::Address],
    &[Kind::Port],
    &[Kind::Firewall, Kind::Router],
    &[Kind::Subnet],
    &[Kind::Network],
];

impl Listing {
    pub(crate) fn remove(
        &self,
        doomed: &[&Resource],
        mut earlier: Vec<StepId>,
        draft: &mut Draft<Change>,
    ) {
        let can_go =
            |own: &&&Resource| own.part.kind != Kind::Credential || !self.session.is_restricted;
        for kinds in ORDER {
            let of_kinds =
                doomed.iter().filter(|own| kinds.contains(&own.part.kind)).filter(can_go);
            let steps = of_kinds.map(|&own| (Change::Delete(own.clone()), self.deletion(own)));
            earlier = delete_after(earlier, steps, draft);
        }
    }

    fn deletion(&self, resource: &Resource) -> Summary {
        let Resource { part, id, fields } = resource;
        let is_first = self.id_of(part) == id;
        let is_lost = match part.kind {
            _ if self.is_for_destroy() => true,
            Kind::Server => is_first && self.is_node(&part.name),
            Kind::Balancer | Kind::Address => {
                is_first && [API, INGRESS].contains(&part.name.as_str())
            }
            _ => false,
        };
        let impact = if is_lost { Impact::Destructive } else { Impact::Disruptive };
        let detail = match part.kind {
            Kind::Address => fields.text("floating_ip_address"),
            _ => id,
        };
        let summary = match part.kind {
            Kind::Server if is_lost => {
                Summary::of_node(Verb::Delete, "machine", &NodeName::new(&part.name))
                    .with_detail(detail)
            }
            _ => part.summary(Verb::Delete, detail),
        };
        summary.with_impact(impact)
    }
}

impl Openstack {
    fn deletion_of(&self, resource: &Resource) -> Request {
        let service = resource.part.kind.terms().service;
        match resource.part.kind {
            Kind::Balancer => service.delete(&resource.path()).with("cascade", "true"),
            Kind::Credential => {
                service.delete(&format!("{}/{}", self.seen().credentials_path(), resource.id))
            }
            _ => service.delete(&resource.path()),
        }
    }

    async fn detach_router(&self, router: &Resource) -> Result<(), Fault> {
        // The cloud's controller adds routes to pods, and they hold on to the subnet.
        if !router.fields.list("routes").is_empty() {
            self.api
                .call(&Service::Network.put(&router.path(), json!({"router": {"routes": []}})))
                .await?;
        }
        let path = format!("{}/remove_router_interface", router.path());
        for port in
            self.ports_with("device_id", &router.id).await?.iter().filter(|own| is_router_port(own))
        {
            self.api
                .call(&Service::Network.put(&path, json!({"port_id": port["id"]})))
                .await
                .unless(&[404])?;
        }
        Ok(())
    }

    pub(crate) async fn delete(
        &self,
        resource: &Resource,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let (kind, title) =
            (resource.part.kind, format!("the {} ({})", resource.part, resource.id));
        let (request, mut siege) = (self.deletion_of(resource), Siege::new(&title));
        let attempt = async || {
            // Neutron refuses neither to cut others off, nor to delete their subnets. Nova
            // would leave a boot volume that has a snapshot.
            if matches!(kind, Kind::Router | Kind::Network | Kind::Server) {
                let mut blockers = self.blockers(resource).await?;
                blockers.lingering.clear();
                if !blockers.foreign.is_empty() {
                    return siege.weigh(blockers, "").map(Some);
                }
            }
            let outcome = async {
                if kind == Kind::Router {
                    self.detach_router(resource).await?;
                }
                self.api.call(&request).await
            };
            match outcome.await {
                Ok(_) => Ok(None),
                Err(fault) if kind == Kind::Balancer && fault.is(409) => {
                    Ok(Some("Octavia".to_owned()))
                }
                // A volume is in use for a moment after its server has gone.
                Err(fault) if fault.is(409) || (kind == Kind::Volume && fault.is(400)) => {
                    siege.weigh(self.blockers(resource).await?, fault.cause()).map(Some)
                }
                Err(fault) => Err(fault.into()),
            }
        };
        wait(context, PATIENCE, attempt).await?;
        if matches!(kind, Kind::Server | Kind::Balancer | Kind::Volume) {
            self.await_end(kind, &resource.id, context).await?;
        }
        for volume in boot_volumes(resource) {
            self.await_end(Kind::Volume, volume, context).await?;
        }
        Ok(())
    }

    async fn await_end(
        &self,
        kind: Kind,
        id: &str,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let terms = kind.terms();
        let (request, title) = (
            terms.service.get(&format!("{}/{id}", terms.path)),
            format!("the {} {id}", terms.label),
        );
        let look = async || {
            let Some(found) = self.api.call(&request).await.unless(&[404])? else {
                return Ok(None);
            };
            let found = &found[terms.key];
            let is_working = !found["OS-EXT-STS:task_state"].is_null();
            match found["provisioning_status"].as_str().unwrap_or(found.text("status")) {
                "DELETED" => Ok(None),
                // It would keep its port for as long as the cloud lets a deletion be undone.
                "SOFT_DELETED" => {
                    let force = terms
                        .service
                        .post(&format!("{}/{id}/action", terms.path), json!({"forceDelete": null}));
                    self.api.call(&force).await.unless(&[404, 409])?;
                    Ok(Some(format!("{title} to go")))
                }
                "ERROR" | "error_deleting" if !is_working => {
                    Err(Failure::permanent(format!("{title} went into ERROR, and is still there"))
                        .with_hint("run the command again, or ask the cloud's operator"))
                }
                _ => Ok(Some(format!("{title} to go"))),
            }
        };
        wait(context, PATIENCE, look).await
    }
}

#[cfg(test)]
mod tests {
    use kubewright_node::Release;
    use kubewright_plan::{Formation, Record, plan_destroy};

    use super::*;
    use crate::Observation;

    #[test]
    fn ports_wait_for_every_server_through_one_step() {
        let mut listing = Listing::of_example();
        for kind in [Kind::Server, Kind::Port] {
            for number in 0..100 {
                listing.add(kind, &format!("workers-{number}"), "ACTIVE");
            }
        }
        let (kubernetes, image_repository, etcd_tag, coredns_tag) = Default::default();
        let release = Release { kubernetes, image_repository, etcd_tag, coredns_tag };
        let spec = listing.spec.clone();
        let record = json!({
            "id": "ours",
            "name": "stack",
            "provider": "openstack",
            "release": release,
            "formation": Formation::Unformed,
            "journal": [],
        });
        let record: Record = serde_json::from_value(record).unwrap();
        let plan = plan_destroy(&spec, Some(&record), &Observation::of(listing));
        let ports: Vec<_> = plan.round().filter(|(_, own)| own.summary.kind == "port").collect();
        let ((first, step), rest) = ports.split_first().unwrap();
        assert!((1..=100).all(|server| step.after.contains(&StepId(server))));
        assert_eq!(rest.len(), 99);
        assert!(rest.iter().all(|(_, own)| own.after == [*first, StepId(0)]));
    }
}
