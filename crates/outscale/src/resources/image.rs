//! Baked images, their snapshots, and the ovens that they are made from.

use std::collections::BTreeMap;

use kubewright_cloud::baking::{Bake, SEAL_KEY, SEALED, SEALING};
use kubewright_cloud::crews::Berth;
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::tags::Tags;
use kubewright_engine::ChangeContext;
use kubewright_node::{Failure, NodeName};
use kubewright_plan::{Impact, Intent, Verb};
use kubewright_spec::{Exposure, NodeSettings};
use serde_json::json;

use super::tags;
use crate::api::{Request, request};
use crate::part::{Kind, Resource};
use crate::proposal::{Proposal, Stage};
use crate::{Listing, Outscale, quota};

/// An image that a new machine waits for.
pub(crate) struct Job {
    pub(crate) bake: Bake,
    /// Of its oven.
    pub(crate) settings: NodeSettings,
}

impl Job {
    pub(crate) fn berth(&self) -> Berth<'_> {
        Berth { name: self.bake.name.clone(), seat: None, settings: &self.settings }
    }
}

pub(crate) fn jobs(listing: &Listing, intent: &Intent, berths: &[Berth<'_>]) -> Vec<Job> {
    let mut jobs = BTreeMap::new();
    for berth in berths
        .iter()
        .filter(|own| intent.concerns(&own.name) && listing.staying(intent, own).is_none())
    {
        let Some(bake) = listing.bake_of(intent, berth) else { continue };
        if listing
            .find(&Kind::Image.named(bake.name.as_str()))
            .is_some_and(|own| own.state() == "available")
        {
            continue;
        }
        let has_bastion = listing.ways.makes_bastion || listing.spec.access.ssh.bastion.is_some();
        let is_first_hop = !has_bastion && listing.ways.ssh_exposure == Exposure::Public;
        let settings = NodeSettings {
            machine: berth.settings.machine.clone(),
            image: berth.settings.image.clone(),
            zones: Some(listing.zones_of(berth.into())),
            public_address: Some(is_first_hop || listing.is_public(berth.into())),
            ..NodeSettings::default()
        };
        jobs.entry(bake.name.clone()).or_insert(Job { bake, settings });
    }
    jobs.into_values().collect()
}

fn snapshots_of(image: &Resource) -> impl Iterator<Item = &str> {
    image
        .fields
        .list("BlockDeviceMappings")
        .iter()
        .filter_map(|own| own["Bsu"]["SnapshotId"].as_str())
}

impl Listing {
    /// Only their image tells whose they are, so they are tagged before it can go.
    pub(crate) fn claims_on_snapshots(&self, image: &Resource) -> Vec<Request> {
        let parts = snapshots_of(image)
            .map(|id| Kind::Snapshot.named(id))
            .filter(|part| self.find(part).is_none());
        parts
            .map(|part| {
                tags::setting(part.kind, &part.name, &tags::wanted(self, &part, Tags::new()))
            })
            .collect()
    }
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let (listing, intent) = (proposal.listing, proposal.intent);
    let current = proposal.berths.iter().filter_map(|berth| listing.bake_of(intent, berth));
    proposal.wanted.extend(current.map(|bake| Kind::Image.named(bake.name.as_str())));
    for image in listing.all(Kind::Image) {
        let part = &image.part;
        let is_used = listing.anybodys(Kind::Vm).any(|own| own.text("ImageId") == image.id);
        if image.state() == "failed" {
            proposal.clear(
                image,
                part.summary(Verb::Delete, "it has failed").with_impact(Impact::Disruptive),
            );
        } else if image.state() == "available" && (is_used || proposal.wanted.contains(part)) {
            proposal.wanted.extend(
                snapshots_of(image).map(|id| Kind::Snapshot.named(id)).chain([part.clone()]),
            );
            proposal.retag(Stage::Base, image, &tags::wanted(listing, part, Tags::new()));
            let claims = listing.claims_on_snapshots(image);
            if !claims.is_empty() {
                proposal.mend(Stage::Base, part, "tag its snapshots", claims);
            }
        }
    }
    // One whose image is there has served, and may hold room that a node needs.
    for oven in listing.vms().filter(|own| own.0.tags.contains_key(SEAL_KEY)) {
        if listing
            .find(&Kind::Image.named(oven.name()))
            .is_some_and(|own| own.state() == "available")
        {
            proposal.clear(oven.0, oven.0.part.summary(Verb::Delete, "its image is made"));
        }
    }
    for _ in proposal.jobs {
        proposal.needs(quota::of(Kind::Snapshot), 1);
    }
}

impl Outscale {
    pub(crate) async fn capture(
        &self,
        name: &str,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let seen = self.seen();
        let oven = seen.vm(name).ok_or_else(|| Failure::outcome_unknown("its oven has gone"))?.0;
        let note = |step: &str| {
            tags::setting(Kind::Vm, &oven.id, &[(SEAL_KEY.into(), step.into())].into())
        };
        if oven.tag(SEAL_KEY) != SEALED {
            self.api.call(&note(SEALING)).await?;
            self.reach.seal(&NodeName::new(name), seen.user()).await?;
            self.api.call(&note(SEALED)).await?;
        }
        let begun = seen.find(&Kind::Image.named(name)).map(|own| own.id.clone());
        let id = if let Some(id) = begun {
            id
        } else {
            if self
                .settled(Kind::Vm, &oven.id, context)
                .await?
                .is_some_and(|own| own.state() != "stopped")
            {
                self.insist(&request("StopVms", json!({"VmIds": [oven.id]})), context).await?;
                self.settled(Kind::Vm, &oven.id, context).await?;
            }
            let body = json!({"VmId": oven.id, "ImageName": seen.names.of(name), "Description": seen.names.mark(name), "NoReboot": true});
            self.insist(&request("CreateImage", body), context).await?["Image"]
                .text("ImageId")
                .to_owned()
        };
        match self.settled(Kind::Image, &id, context).await? {
            Some(image) if image.state() != "available" => {
                let cause = format!(
                    "the image {id} has failed: {}",
                    image.fields["StateComment"].text("StateMessage")
                );
                Err(Failure::permanent(cause).with_hint("run the command again"))
            }
            _ => Ok(()),
        }
    }
}
