//! Whether the cluster file can be built as it stands. Nothing here does I/O.

use std::collections::BTreeSet;

use kubewright_cloud::checks::overlap;
use kubewright_cloud::refusal;
use kubewright_plan::{Refusal, Seat};
use kubewright_spec::{Exposure, SshRoute};

use crate::layout::{Crew, Tier};
use crate::resources::network::{MAX_ZONES, PREFIXES};
use crate::{Listing, tags};

/// With our two, as many as an interface takes unless its quota has been raised to the most.
const MAX_EXTRA_GROUPS: usize = 14;
const VOLUME_TYPES: [&str; 5] = ["gp3", "gp2", "io1", "io2", "standard"];

struct Checks<'a> {
    listing: &'a Listing,
    refusals: Vec<Refusal>,
}

pub(crate) fn refusals(listing: &Listing) -> Vec<Refusal> {
    let mut checks = Checks { listing, refusals: listing.lookups.refusals.clone() };
    if listing.settings().vpc.is_some() {
        checks.borrowed_network();
    } else {
        checks.own_network();
    }
    checks.ways_in();
    let crews = listing.crews();
    for crew in &crews {
        checks.crew(crew);
    }
    for crew in crews.iter().filter(|crew| crew.seat.is_some()) {
        checks.disk(crew);
    }
    let all = crews.iter().flat_map(|crew| &crew.settings.tags).chain(&listing.spec.tags);
    for (key, value) in all {
        if let Some(flaw) = tags::flaw(key, value) {
            checks
                .refuse(format!("the tag {key:?} cannot be used: {flaw}"), "mend it under `tags`");
        }
    }
    checks.refusals
}

impl Checks<'_> {
    fn refuse(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        self.refusals.push(refusal(message, hint));
    }

    fn keep_clear_of(&mut self, range: ipnet::Ipv4Net) {
        let network = &self.listing.spec.network;
        for (key, other) in [("pods", network.pods), ("services", network.services)] {
            if overlap(range, other) {
                let message = format!("the VPC's range {range} overlaps `network.{key}`, {other}");
                self.refuse(
                    message,
                    format!("set `network.{key}` to a range that nothing else uses"),
                );
            }
        }
    }

    fn stay_in(&mut self, vpc: Option<&str>) {
        if let Some(found) = self.listing.facts.firewalls.vpcs().find(|found| Some(*found) != vpc) {
            let message = format!("the cluster is in {found}, and cannot move to another VPC");
            self.refuse(message, "undo the change under `provider.aws`, or make a new cluster");
        }
    }

    fn own_network(&mut self) {
        let (listing, aws) = (self.listing, self.listing.settings());
        let (range, id) = (listing.range(), listing.ids.get(&listing.vpc()));
        self.stay_in(id.as_deref());
        self.keep_clear_of(range);
        if !aws.private_subnets.is_empty() || !aws.public_subnets.is_empty() {
            self.refuse(
                "the file names subnets and no VPC",
                "set `provider.aws.vpc`, or remove them",
            );
        }
        if !PREFIXES.contains(&range.prefix_len()) {
            let hint = format!("use a range from /{} to /{}", PREFIXES.start(), PREFIXES.end());
            self.refuse(format!("`network.cidr`, {range}, cannot be cut into subnets"), hint);
        }
        if let Some(found) = listing.existing_range().filter(|found| *found != range) {
            let message = format!("the VPC has the range {found}, which cannot change to {range}");
            self.refuse(message, "put `network.cidr` back, or make a new cluster");
        }
        if aws.zones.len() > MAX_ZONES || BTreeSet::from_iter(&aws.zones).len() < aws.zones.len() {
            let hint = format!("name at most {MAX_ZONES} zones, each once");
            self.refuse("`provider.aws.zones` cannot be used", hint);
        }
        for zone in aws.zones.iter().filter(|zone| !listing.has_zone(zone)) {
            let known: Vec<_> = listing.lookups.zones.iter().map(String::as_str).collect();
            let message =
                format!("ec2:DescribeAvailabilityZones knows no {zone} in {}", aws.region);
            self.refuse(message, format!("choose among {}", known.join(", ")));
        }
    }

    fn borrowed_network(&mut self) {
        let listing = self.listing;
        self.stay_in(listing.settings().vpc.as_deref());
        for range in &listing.lookups.ranges {
            self.keep_clear_of(*range);
        }
        if listing.spec.network.cidr.is_some() {
            self.refuse("`network.cidr` has no effect in a VPC that exists", "remove it");
        }
    }

    fn ways_in(&mut self) {
        let (listing, ways) = (self.listing, &self.listing.ways);
        for (key, exposure) in [("api", Some(ways.api)), ("ingress", ways.ingress_balancer)] {
            let Some(exposure) = exposure else { continue };
            let tier = if exposure == Exposure::Public { Tier::Public } else { Tier::Private };
            if listing.subnets(tier).is_empty() {
                let tier = tier.as_str();
                let message = format!("the load balancer of `access.{key}` has no {tier} subnet");
                self.refuse(message, format!("name some in `provider.aws.{tier}Subnets`"));
            }
        }
        let is_closed = |crew: &Crew| {
            let is_entry = ways.ssh == SshRoute::Direct
                || (ways.ssh == SshRoute::ControlPlane && crew.seat == Some(Seat::ControlPlane));
            is_entry && crew.tier() == Tier::Private
        };
        let is_from_outside = listing.spec.access.ssh.from.iter().all(
            |source| matches!(source, kubewright_spec::Source::Range(range) if !kubewright_exposure::is_private(*range)),
        );
        if listing.settings().vpc.is_none()
            && is_from_outside
            && let Some(crew) = listing.crews().into_iter().find(is_closed)
        {
            let message =
                format!("SSH from outside cannot reach `{}` in a private subnet", crew.key());
            self.refuse(message, "use `access.ssh.via: bastion`, or give it `publicAddress: true`");
        }
    }

    fn crew(&mut self, crew: &Crew) {
        let (settings, key, tier) = (&crew.settings, crew.key(), crew.tier().as_str());
        let subnets = self.listing.subnets_of(crew);
        let has = |zone: &String| {
            subnets.iter().any(|(own, _)| own.as_ref().is_none_or(|own| own == zone))
        };
        if let Some(zone) = settings.zones.iter().flatten().find(|zone| !has(zone)) {
            let message = format!("`{key}` names {zone}, where the cluster has no {tier} subnet");
            self.refuse(
                message,
                "mend its `zones`, or add the zone or a subnet under `provider.aws`",
            );
        } else if subnets.is_empty() {
            let hint = format!("name some in `provider.aws.{tier}Subnets`");
            self.refuse(format!("`{key}` has no {tier} subnet"), hint);
        }
        if settings.iam.instance_profile.is_some() && settings.iam.policies.is_some() {
            let message = format!("`{key}` has both `iam.instanceProfile` and `iam.policies`");
            self.refuse(message, "attach the policies to that profile's role yourself");
        }
        if settings.security_groups.as_ref().is_some_and(|extra| extra.len() > MAX_EXTRA_GROUPS) {
            let message = format!("`{key}` has more than {MAX_EXTRA_GROUPS} `securityGroups`");
            self.refuse(message, "merge some");
        }
    }

    /// AWS finds fault with a template's disk only when it launches a machine.
    fn disk(&mut self, crew: &Crew) {
        let (settings, key, size) = (&crew.settings, crew.key(), crew.gibibytes());
        let least = self.listing.image_of(crew).map_or(0, |image| image.gibibytes);
        if size < least {
            let message = format!("the image of `{key}` does not fit a disk of {size}Gi");
            self.refuse(message, format!("set `disk.size` to {least}Gi or more"));
        }
        let kind = settings.disk.kind.as_deref().unwrap_or(VOLUME_TYPES[0]);
        let needs_iops = kind.starts_with("io");
        if !VOLUME_TYPES.contains(&kind) {
            let hint = format!("use one of {}", VOLUME_TYPES.join(", "));
            self.refuse(format!("`{key}` cannot boot from a disk of the type {kind:?}"), hint);
        } else if kind != "gp3" && settings.disk.iops.is_some() != needs_iops {
            let hint = "gp3 may have `disk.iops`, io1 and io2 must, and the others may not";
            self.refuse(format!("the `disk.iops` of `{key}` do not fit the type {kind}"), hint);
        } else if let Some(iops) = settings.disk.iops {
            let (least, most) = match kind {
                "gp3" => (3000, (size * 500).clamp(3000, 80_000)),
                "io1" => (100, (size * 50).min(64_000)),
                _ => (100, (size * 1000).min(256_000)),
            };
            if !(least..=most).contains(&iops.into()) {
                let message = format!("the `disk.iops` of `{key}` do not fit {size}Gi of {kind}");
                self.refuse(message, format!("use {least} to {most}"));
            }
        }
    }
}
