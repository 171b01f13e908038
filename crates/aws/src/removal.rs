//! Deletes resources, each kind after those that use it.

use std::time::Duration;

use kubewright_cloud::{Siege, wait};
use kubewright_engine::ChangeContext;
use kubewright_node::Failure;
use kubewright_plan::{Draft, Impact, StepId, Summary, Verb};

use crate::api::{Fault, Tolerant as _};
use crate::blockers::blockers;
use crate::part::{Kind, Resource};
use crate::proposal::summary;
use crate::resources::{
    Change, balancer, bucket, firewall, group, instance, nat, network, role, routes, template,
    volume,
};
use crate::{Aws, Listing};

const PATIENCE: Duration = Duration::from_mins(15);

/// Machines go before the load balancers, which their controller would make again.
const ORDER: [&[Kind]; 6] = [
    &[Kind::Group],
    &[Kind::Instance],
    &[
        Kind::Balancer,
        Kind::ClassicBalancer,
        Kind::Template,
        Kind::Profile,
        Kind::Volume,
        Kind::Bucket,
        Kind::Nat,
    ],
    &[Kind::Targets, Kind::Role, Kind::Address, Kind::Firewall, Kind::Subnet],
    &[Kind::Routes, Kind::Gateway],
    &[Kind::Vpc],
];

impl Listing {
    pub(crate) fn remove(&self, doomed: &[&Resource], draft: &mut Draft<Change>) {
        let mut earlier: Vec<StepId> = Vec::new();
        for kinds in ORDER {
            let mut steps = Vec::new();
            let mut add =
                |(change, summary)| steps.push(draft.change(change, summary, earlier.clone()));
            let of_kinds = doomed.iter().filter(|resource| kinds.contains(&resource.part.kind));
            if kinds == [Kind::Instance] {
                termination(of_kinds.map(|machine| machine.id.clone()).collect()).map(&mut add);
            } else {
                of_kinds.map(|resource| self.deletion(resource)).for_each(&mut add);
            }
            // Groups that name each other can go only without those rules.
            for group in doomed
                .iter()
                .filter(|own| own.part.kind == Kind::Firewall && kinds.contains(&Kind::Balancer))
            {
                let summary =
                    summary(Verb::Update, &group.part, "drop the rules that name other groups");
                if let Some(change) = self.facts.firewalls.unlinking(&group.id) {
                    add((change, summary));
                }
            }
            if !steps.is_empty() {
                earlier = steps;
            }
        }
    }

    fn deletion(&self, resource: &Resource) -> (Change, Summary) {
        let Resource { part, id, .. } = resource;
        let keeps_backups = self.facts.bucket.as_ref().is_some_and(|bucket| bucket.stays);
        let detail = match part.kind {
            Kind::Bucket if keeps_backups => format!("all in {id} but the backups"),
            _ if part.name.starts_with(id) => String::new(),
            _ => id.rsplit(':').next().unwrap_or(id).to_owned(),
        };
        // What the file has dropped holds no data, and a pool's machines were approved one by one.
        let is_lost = self.is_for_destroy() || matches!(part.kind, Kind::Balancer | Kind::Address);
        let impact = if is_lost { Impact::Destructive } else { Impact::Disruptive };
        (Change::Delete(resource.clone()), summary(Verb::Delete, part, detail).with_impact(impact))
    }
}

fn termination(ids: Vec<String>) -> Option<(Change, Summary)> {
    let summary =
        Summary::new(Verb::Delete, "machines", ids.len()).with_impact(Impact::Destructive);
    let summary = summary.with_detail(ids.join(", "));
    (!ids.is_empty()).then_some((Change::Instance(instance::Change::Terminate(ids, true)), summary))
}

impl Aws {
    async fn delete_once(&self, kind: Kind, id: &str) -> Result<(), Fault> {
        match kind {
            Kind::Vpc => network::delete_vpc(self, id).await,
            Kind::Gateway => network::delete_gateway(self, id).await,
            Kind::Subnet => network::delete_subnet(self, id).await,
            Kind::Address => nat::release_address(self, id).await,
            Kind::Nat => nat::delete_gateway(self, id).await,
            Kind::Routes => routes::delete(self, id).await,
            Kind::Firewall => firewall::delete(self, id).await,
            Kind::Bucket => bucket::delete(self, id).await,
            Kind::Role => role::delete_role(self, id).await,
            Kind::Profile => role::delete_profile(self, id).await,
            Kind::Template => template::delete(self, id).await,
            Kind::Balancer => balancer::delete(self, id).await,
            Kind::ClassicBalancer => balancer::delete_classic(self, id).await,
            Kind::Targets => balancer::delete_targets(self, id).await,
            Kind::Group => group::delete(self, id).await,
            Kind::Volume => volume::delete(self, id).await,
            Kind::Instance => unreachable!("machines are terminated together"),
        }
    }

    pub(crate) async fn delete(
        &self,
        resource: &Resource,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let (kind, id, mut siege) = (resource.part.kind, &resource.id, Siege::new(&resource.id));
        let attempt = async || match self.delete_once(kind, id).await.unless_missing() {
            Ok(_) => Ok(None),
            Err(fault) if fault.is_in_use() => {
                siege.weigh(blockers(self, resource).await?, &Failure::from(fault).cause).map(Some)
            }
            Err(fault) => Err(fault.into()),
        };
        wait(context, PATIENCE, attempt).await?;
        let look = async || {
            let is_gone = match kind {
                Kind::Group => group::is_deleted(self, id).await?,
                Kind::Nat => nat::is_deleted(self, id).await?,
                _ => true,
            };
            Ok((!is_gone).then(|| "it to go".to_owned()))
        };
        wait(context, PATIENCE, look).await
    }
}
