//! What the cluster file names and the cluster does not own. Only what is not in use yet, or bears
//! on exposure, is looked up, so that a plan with no changes stays cheap.

mod checks;
mod exposure;
mod images;

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{
    ArchitectureType, LocationType, NatGateway, RouteTable, SecurityGroup, Subnet,
};
use ipnet::Ipv4Net;
use kubewright_cloud::refusal;
use kubewright_node::{Cpu, Failure};
use kubewright_plan::{PinnedImage, Refusal};

pub(crate) use self::checks::refusals;
use crate::Listing;
use crate::api::{Api, Tolerant as _, read, read_all};
use crate::layout::USUAL_ZONE_COUNT;
use crate::listing::filter;
use crate::resources::firewall::Rule;

#[derive(Default)]
pub(crate) struct Lookups {
    /// The region's, in order. Empty if nothing depends on them.
    pub(crate) zones: BTreeSet<String>,
    pub(crate) subnets: BTreeMap<String, Subnet>,
    /// Of a borrowed VPC.
    pub(crate) ranges: Vec<Ipv4Net>,
    /// All the VPC's, if a subnet has none of ours.
    pub(crate) tables: Vec<RouteTable>,
    /// Those of others that the subnets' routes lead to.
    pub(crate) nats: Vec<NatGateway>,
    /// Those of others that the file names, or that a machine or a balancer has.
    pub(crate) groups: BTreeMap<String, SecurityGroup>,
    /// By the group's id, whether the rule is outbound, and the rule. Empty if all rules are ours.
    pub(crate) rule_ids: BTreeMap<(String, bool, Rule), String>,
    /// By instance type.
    pub(crate) cpus: BTreeMap<String, Cpu>,
    /// Those that the state does not pin yet, or that the user wants refreshed.
    pub(crate) images: BTreeMap<String, PinnedImage>,
    pub(crate) refusals: Vec<Refusal>,
}

impl Lookups {
    /// For an offline plan.
    pub(crate) fn guessed(listing: &Listing) -> Self {
        let region = &listing.names.region;
        let cpu = |machine: &str| {
            let family = machine.split('.').next().unwrap_or_default();
            let options =
                family.trim_start_matches(char::is_alphabetic).trim_start_matches(char::is_numeric);
            if options.starts_with('g') { Cpu::Arm64 } else { Cpu::Amd64 }
        };
        let crews = listing.crews();
        Self {
            zones: ['a', 'b', 'c'].map(|letter| format!("{region}{letter}")).into(),
            cpus: crews
                .iter()
                .map(|crew| (crew.machine().to_owned(), cpu(crew.machine())))
                .collect(),
            ..Self::default()
        }
    }
}

impl Listing {
    pub(crate) async fn look_up(&mut self, api: &Api) -> Result<(), Failure> {
        self.look_up_network(api).await?;
        self.look_up_machines(api).await?;
        self.look_up_images(api).await?;
        self.look_up_key_pair(api).await?;
        self.look_up_groups(api).await?;
        self.look_up_rule_ids(api).await?;
        self.look_up_routes(api).await?;
        self.look_up_iam(api).await
    }

    fn refuse(&mut self, message: String, hint: impl Into<String>) {
        self.lookups.refusals.push(refusal(message, hint));
    }

    async fn look_up_network(&mut self, api: &Api) -> Result<(), Failure> {
        let (ec2, aws) = (&api.reads.ec2, self.settings().clone());
        let Some(vpc) = &aws.vpc else {
            let existing = self.facts.network.zones();
            let is_open = aws.zones.is_empty() && existing.len() < USUAL_ZONE_COUNT;
            if is_open || aws.zones.iter().any(|zone| !existing.contains(zone)) {
                let request = ec2.describe_availability_zones();
                let found = read!(api, "ec2:DescribeAvailabilityZones", request)?;
                let zones = found.availability_zones().iter();
                let zones =
                    zones.filter(|zone| zone.zone_type().is_none_or(|t| t == "availability-zone"));
                self.lookups.zones = zones.filter_map(|zone| zone.zone_name.clone()).collect();
            }
            return Ok(());
        };
        let vpcs = read_all!(
            api,
            "ec2:DescribeVpcs",
            ec2.describe_vpcs().filters(filter("vpc-id", [vpc]))
        )?;
        if vpcs.is_empty() {
            let message = format!("ec2:DescribeVpcs finds no {vpc} in {}", self.names.place());
            self.refuse(message, "mend `provider.aws.vpc`, the region or AWS_PROFILE");
            return Ok(());
        }
        let blocks = vpcs.iter().flat_map(aws_sdk_ec2::types::Vpc::cidr_block_association_set);
        self.lookups.ranges = blocks.filter_map(|block| block.cidr_block()?.parse().ok()).collect();
        let request = ec2.describe_subnets().filters(filter("vpc-id", [vpc]));
        let subnets = read_all!(api, "ec2:DescribeSubnets", request)?.into_iter();
        self.lookups.subnets = subnets.filter_map(|s| Some((s.subnet_id.clone()?, s))).collect();
        for id in aws.private_subnets.iter().chain(&aws.public_subnets) {
            if !self.lookups.subnets.contains_key(id) {
                let message = format!("ec2:DescribeSubnets finds no {id} in {vpc}");
                self.refuse(message, "name subnets of that VPC under `provider.aws`");
            }
        }
        Ok(())
    }

    async fn look_up_machines(&mut self, api: &Api) -> Result<(), Failure> {
        let mut unproven = Vec::new();
        for crew in self.crews() {
            match self.proven_cpu(&crew) {
                Some(cpu) => drop(self.lookups.cpus.insert(crew.machine().to_owned(), cpu)),
                None => unproven.push(crew),
            }
        }
        if unproven.is_empty() {
            return Ok(());
        }
        let types: BTreeSet<_> = unproven.iter().map(|crew| crew.machine().to_owned()).collect();
        let (ec2, types) = (&api.reads.ec2, filter("instance-type", types));
        let request = ec2.describe_instance_types().filters(types.clone());
        for found in read_all!(api, "ec2:DescribeInstanceTypes", request)? {
            let supported = found
                .processor_info()
                .map(aws_sdk_ec2::types::ProcessorInfo::supported_architectures);
            let is_arm = supported.is_some_and(|all| all.contains(&ArchitectureType::Arm64));
            let cpu = if is_arm { Cpu::Arm64 } else { Cpu::Amd64 };
            self.lookups.cpus.extend(found.instance_type().map(|name| (name.to_string(), cpu)));
        }
        let request = ec2.describe_instance_type_offerings().filters(types);
        let request = request.location_type(LocationType::AvailabilityZone);
        let offers = read_all!(api, "ec2:DescribeInstanceTypeOfferings", request)?;
        for crew in unproven {
            let (machine, key) = (crew.machine(), crew.key());
            let is_offered = |zone: &String| {
                let mut offers = offers.iter().filter(|offer| offer.location() == Some(zone));
                offers
                    .any(|offer| offer.instance_type().is_some_and(|name| name.as_str() == machine))
            };
            let mut zones = self.subnets_of(&crew).into_iter().filter_map(|(zone, _)| zone);
            if !self.lookups.cpus.contains_key(machine) {
                let region = &self.names.region;
                let message = format!("ec2:DescribeInstanceTypes knows no {machine} in {region}");
                self.refuse(message, format!("mend the `machine` of `{key}`"));
            } else if let Some(zone) = zones.find(|zone| !is_offered(zone) && self.has_zone(zone)) {
                let message =
                    format!("ec2:DescribeInstanceTypeOfferings has no {machine} in {zone}");
                let zones = if crew.seat.is_some() { "zones" } else { "provider.aws.zones" };
                self.refuse(message, format!("give `{key}` another `machine`, or set `{zones}`"));
            }
        }
        Ok(())
    }

    pub(crate) fn has_zone(&self, zone: &str) -> bool {
        self.is_offline || self.lookups.zones.is_empty() || self.lookups.zones.contains(zone)
    }

    async fn look_up_key_pair(&mut self, api: &Api) -> Result<(), Failure> {
        let ec2 = &api.reads.ec2;
        let pair = self.spec.access.ssh.key_pair.clone();
        if let Some(name) = pair.filter(|name| !self.facts.templates.use_key_pair(name)) {
            let request = ec2.describe_key_pairs().filters(filter("key-name", [&name]));
            if read!(api, "ec2:DescribeKeyPairs", request)?.key_pairs().is_empty() {
                let message =
                    format!("ec2:DescribeKeyPairs finds no {name} in {}", self.names.place());
                self.refuse(message, "mend `access.ssh.keyPair`, or remove it");
            }
        }
        Ok(())
    }

    async fn look_up_iam(&mut self, api: &Api) -> Result<(), Failure> {
        let (iam, crews) = (&api.reads.iam, self.crews());
        let rights = || crews.iter().map(|crew| &crew.settings.iam);
        for arn in rights().flat_map(|own| own.policies.iter().flatten()).collect::<BTreeSet<_>>() {
            if !self.facts.iam.has_attached(arn)
                && read!(api, "iam:GetPolicy", iam.get_policy().policy_arn(arn))
                    .unless_missing()?
                    .is_none()
            {
                self.refuse(format!("iam:GetPolicy finds no {arn}"), "mend `iam.policies`");
            }
        }
        for name in rights().flat_map(|own| &own.instance_profile).collect::<BTreeSet<_>>() {
            let request = iam.get_instance_profile().instance_profile_name(name);
            if !self.facts.templates.use_profile(name)
                && read!(api, "iam:GetInstanceProfile", request).unless_missing()?.is_none()
            {
                let hint = "give `iam.instanceProfile` the name of one that exists";
                self.refuse(format!("iam:GetInstanceProfile finds no {name}"), hint);
            }
        }
        Ok(())
    }
}
