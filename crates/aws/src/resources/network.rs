//! The VPC, its internet gateway and its subnets.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use aws_sdk_ec2::types::{AttributeBooleanValue, ResourceType, Subnet, VpcAttributeName};
use ipnet::Ipv4Net;
use kubewright_cloud::crews::USUAL_RANGE;
use kubewright_cloud::refusal;
use kubewright_node::Failure;

use super::tagged;
use crate::api::{Fault, Tolerant as _, read, read_all, send};
use crate::layout::Tier;
use crate::listing::Census;
use crate::part::{Kind, Part};
use crate::proposal::Proposal;
use crate::tags::{OWNED, Tags, tags_of};
use crate::{Aws, Listing};

/// The range is cut in eight. Seven parts are private subnets, and the last holds the public ones.
pub(crate) const MAX_ZONES: usize = 7;
const CUT: u8 = 3;
/// A VPC is at most a /16, and a load balancer wants a /27.
pub(crate) const PREFIXES: RangeInclusive<u8> = 16..=21;

#[derive(Default)]
pub(crate) struct Found {
    ranges: BTreeMap<String, Ipv4Net>,
    /// The VPCs whose machines have host names in DNS.
    named: BTreeSet<String>,
    /// The VPC of each gateway that is attached.
    pub(crate) attachments: BTreeMap<String, String>,
    pub(crate) subnets: BTreeMap<String, Subnet>,
}

impl Found {
    pub(crate) fn zones(&self) -> BTreeSet<String> {
        self.subnets.values().filter_map(|subnet| subnet.availability_zone.clone()).collect()
    }

    pub(crate) fn in_use(&self) -> impl Iterator<Item = &str> {
        let attached = self.attachments.iter().flat_map(|(gateway, vpc)| [&**gateway, &**vpc]);
        attached.chain(self.subnets.values().filter_map(Subnet::vpc_id))
    }
}

pub(crate) async fn list(census: &Census<'_>) -> Result<Found, Failure> {
    let (api, ec2, mut found) = (census.api, &census.api.reads.ec2, Found::default());
    for vpc in read_all!(api, "ec2:DescribeVpcs", ec2.describe_vpcs().filters(census.filter()))? {
        let id = vpc.vpc_id().unwrap_or_default();
        if census.claims(Kind::Vpc, id, tags_of!(vpc.tags())) {
            found
                .ranges
                .extend(vpc.cidr_block().and_then(|r| Some((id.to_owned(), r.parse().ok()?))));
            let request = ec2.describe_vpc_attribute().vpc_id(id);
            let request = request.attribute(VpcAttributeName::EnableDnsHostnames);
            let setting = read!(api, "ec2:DescribeVpcAttribute", request)?.enable_dns_hostnames;
            found
                .named
                .extend((setting.and_then(|on| on.value) == Some(true)).then(|| id.to_owned()));
        }
    }
    let request = ec2.describe_internet_gateways().filters(census.filter());
    for gateway in read_all!(api, "ec2:DescribeInternetGateways", request)? {
        let id = gateway.internet_gateway_id().unwrap_or_default();
        if census.claims(Kind::Gateway, id, tags_of!(gateway.tags())) {
            let vpcs = gateway.attachments().iter().filter_map(|own| own.vpc_id.clone());
            found.attachments.extend(vpcs.map(|vpc| (id.to_owned(), vpc)));
        }
    }
    let request = ec2.describe_subnets().filters(census.filter());
    for subnet in read_all!(api, "ec2:DescribeSubnets", request)? {
        let id = subnet.subnet_id.clone().unwrap_or_default();
        if census.claims(Kind::Subnet, &id, tags_of!(subnet.tags())) {
            found.subnets.insert(id, subnet);
        }
    }
    Ok(found)
}

impl Listing {
    pub(crate) fn range(&self) -> Ipv4Net {
        self.spec.network.cidr.or(self.existing_range()).unwrap_or(USUAL_RANGE)
    }

    /// Our own that exist, and those that the file borrows.
    pub(crate) fn subnet_ids(&self) -> impl Iterator<Item = &String> {
        let aws = self.settings();
        self.facts.network.subnets.keys().chain(&aws.private_subnets).chain(&aws.public_subnets)
    }

    pub(crate) fn existing_range(&self) -> Option<Ipv4Net> {
        self.facts.network.ranges.get(&self.ids.get(&self.vpc())?).copied()
    }
}

pub(crate) fn vpc() -> Part {
    Kind::Vpc.named("main")
}

pub(crate) fn gateway() -> Part {
    Kind::Gateway.named("main")
}

fn slots(range: Ipv4Net, tier: Tier) -> Vec<Ipv4Net> {
    let cut = |range: Ipv4Net| {
        range.subnets(range.prefix_len() + CUT).into_iter().flatten().collect::<Vec<_>>()
    };
    let mut private = cut(range);
    let public = private.pop().map(cut).unwrap_or_default();
    if tier == Tier::Private { private } else { public }
}

/// The ranges of the next subnets, in order.
pub(crate) fn free_slots(listing: &Listing, tier: Tier) -> Vec<Ipv4Net> {
    let subnets = listing.facts.network.subnets.values();
    let taken: Vec<Ipv4Net> = subnets.filter_map(|own| own.cidr_block()?.parse().ok()).collect();
    slots(listing.range(), tier).into_iter().filter(|slot| !taken.contains(slot)).collect()
}

#[derive(Debug)]
pub enum Change {
    CreateVpc(Ipv4Net, Tags),
    EnableHostNames,
    CreateGateway(Tags),
    AttachGateway,
    CreateSubnet { part: Part, zone: String, range: Ipv4Net, tags: Tags },
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let (listing, wrap) = (proposal.listing, super::Change::Network);
    let (found, range, vpc) = (&listing.facts.network, listing.range(), vpc());
    let in_vpc = &[listing.vpc()];
    let create = |tags| wrap(Change::CreateVpc(range, tags));
    let existing = proposal.ensure(&vpc, Tags::new(), range.to_string(), &[], create);
    if existing.is_some_and(|vpc| !found.named.contains(&vpc.id)) {
        proposal.mend(&vpc, "DNS host names", &[], wrap(Change::EnableHostNames));
    }
    let create = |tags| wrap(Change::CreateGateway(tags));
    let existing = proposal.ensure(&gateway(), Tags::new(), "", in_vpc, create);
    if existing.is_some_and(|gateway| !found.attachments.contains_key(&gateway.id)) {
        proposal.mend(&gateway(), "attach it", in_vpc, wrap(Change::AttachGateway));
    }

    for (tier, role) in [(Tier::Private, "internal-elb"), (Tier::Public, "elb")] {
        let mut free = free_slots(listing, tier).into_iter();
        for zone in listing.zones() {
            let part = tier.subnet(&zone);
            let slot = if listing.find(&part).is_some() { Some(range) } else { free.next() };
            let Some(range) = slot else {
                let hint = "remove a zone and apply, before you add another";
                proposal.refusals.push(refusal(format!("the VPC has no room for {zone}"), hint));
                continue;
            };
            let tags = Tags::from([
                (listing.names.controller_tag(), OWNED.to_owned()),
                (format!("kubernetes.io/role/{role}"), "1".to_owned()),
            ]);
            proposal.ensure(&part, tags, range.to_string(), in_vpc, |tags| {
                wrap(Change::CreateSubnet { part: part.clone(), zone, range, tags })
            });
        }
    }
}

impl Change {
    pub(super) async fn make(&self, aws: &Aws) -> Result<(), Failure> {
        let (api, ec2, vpc) = (&aws.api, &aws.api.writes.ec2, vpc());
        match self {
            Self::CreateVpc(range, tags) => {
                let request = ec2.create_vpc().cidr_block(range.to_string());
                let request = request.tag_specifications(tagged(ResourceType::Vpc, tags));
                let made = send!(api, Unique, "ec2:CreateVpc", request);
                aws.created(&vpc, made.map(|made| made.vpc?.vpc_id))?;
                enable_host_names(aws).await
            }
            Self::EnableHostNames => enable_host_names(aws).await,
            Self::CreateGateway(tags) => {
                let tags = tagged(ResourceType::InternetGateway, tags);
                let request = ec2.create_internet_gateway().tag_specifications(tags);
                let made = send!(api, Unique, "ec2:CreateInternetGateway", request);
                aws.created(
                    &gateway(),
                    made.map(|made| made.internet_gateway?.internet_gateway_id),
                )?;
                attach(aws).await
            }
            Self::AttachGateway => attach(aws).await,
            Self::CreateSubnet { part, zone, range, tags } => {
                let request = (ec2.create_subnet().vpc_id(aws.id(&vpc.into())?))
                    .availability_zone(zone)
                    .cidr_block(range.to_string())
                    .tag_specifications(tagged(ResourceType::Subnet, tags));
                // A second subnet cannot have the same range.
                let made = send!(api, Repeatable, "ec2:CreateSubnet", request);
                aws.created(part, made.map(|made| made.subnet?.subnet_id))
            }
        }
    }
}

async fn enable_host_names(aws: &Aws) -> Result<(), Failure> {
    let on = AttributeBooleanValue::builder().value(true).build();
    let request = aws.api.writes.ec2.modify_vpc_attribute().vpc_id(aws.id(&vpc().into())?);
    send!(aws.api, Repeatable, "ec2:ModifyVpcAttribute", request.enable_dns_hostnames(on))?;
    Ok(())
}

async fn attach(aws: &Aws) -> Result<(), Failure> {
    let request = aws.api.writes.ec2.attach_internet_gateway().vpc_id(aws.id(&vpc().into())?);
    let request = request.internet_gateway_id(aws.id(&gateway().into())?);
    Ok(send!(aws.api, Repeatable, "ec2:AttachInternetGateway", request).unless_done()?)
}

pub(crate) async fn delete_vpc(aws: &Aws, id: &str) -> Result<(), Fault> {
    send!(aws.api, Removal, "ec2:DeleteVpc", aws.api.writes.ec2.delete_vpc().vpc_id(id)).map(drop)
}

pub(crate) async fn delete_subnet(aws: &Aws, id: &str) -> Result<(), Fault> {
    let request = aws.api.writes.ec2.delete_subnet().subnet_id(id);
    send!(aws.api, Removal, "ec2:DeleteSubnet", request).map(drop)
}

pub(crate) async fn delete_gateway(aws: &Aws, id: &str) -> Result<(), Fault> {
    let (api, ec2) = (&aws.api, &aws.api.writes.ec2);
    if let Some(vpc) = aws.seen().facts.network.attachments.get(id) {
        let request = ec2.detach_internet_gateway().internet_gateway_id(id).vpc_id(vpc);
        send!(api, Removal, "ec2:DetachInternetGateway", request).unless_missing()?;
    }
    let request = ec2.delete_internet_gateway().internet_gateway_id(id);
    send!(api, Removal, "ec2:DeleteInternetGateway", request).map(drop)
}
