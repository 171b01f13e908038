//! A NAT gateway and its elastic IP in each zone, so that no zone depends on another.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use aws_sdk_ec2::types::{DomainType, NatGateway, NatGatewayState as State, ResourceType};
use kubewright_cloud::wait;
use kubewright_engine::ChangeContext;
use kubewright_node::Failure;
use kubewright_plan::Verb;

use super::{network, tagged};
use crate::api::{Fault, client_token, read, read_all, send};
use crate::layout::Tier;
use crate::listing::{Census, filter};
use crate::part::{Kind, Ref};
use crate::proposal::{Proposal, summary};
use crate::tags::{Tags, tags_of};
use crate::{Aws, Listing};

const PATIENCE: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(crate) struct Found {
    /// The public address of each allocation.
    pub(crate) addresses: BTreeMap<String, String>,
    gateways: BTreeMap<String, NatGateway>,
}

impl Found {
    pub(crate) fn in_use(&self) -> impl Iterator<Item = &str> {
        let addresses = self.gateways.values().flat_map(NatGateway::nat_gateway_addresses);
        addresses.filter_map(|address| address.allocation_id())
    }
}

impl Listing {
    /// The public one, whoever owns the gateway.
    pub(crate) fn address_of_nat(&self, id: &str) -> Option<Ipv4Addr> {
        let mut all = self.facts.nat.gateways.values().chain(&self.lookups.nats);
        let gateway = all.find(|own| own.nat_gateway_id() == Some(id) && !is_gone(own))?;
        gateway.nat_gateway_addresses().iter().find_map(|own| own.public_ip()?.parse().ok())
    }
}

fn is_gone(gateway: &NatGateway) -> bool {
    // AWS deletes one that has failed.
    matches!(gateway.state(), Some(State::Deleted | State::Failed))
}

pub(crate) async fn list(census: &Census<'_>) -> Result<Found, Failure> {
    let (api, ec2, mut found) = (census.api, &census.api.reads.ec2, Found::default());
    let request = ec2.describe_addresses().filters(census.filter());
    for address in read!(api, "ec2:DescribeAddresses", request)?.addresses() {
        let id = address.allocation_id().unwrap_or_default();
        if census.claims(Kind::Address, id, tags_of!(address.tags())) {
            found.addresses.insert(id.to_owned(), address.public_ip.clone().unwrap_or_default());
        }
    }
    let request = ec2.describe_nat_gateways().filter(census.filter());
    for gateway in read_all!(api, "ec2:DescribeNatGateways", request)? {
        let id = gateway.nat_gateway_id.clone().unwrap_or_default();
        if !is_gone(&gateway) && census.claims(Kind::Nat, &id, tags_of!(gateway.tags())) {
            found.gateways.insert(id, gateway);
        }
    }
    Ok(found)
}

#[derive(Debug)]
pub enum Change {
    Allocate(String, Tags),
    Create(String, Tags),
    Await(String),
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let (listing, wrap) = (proposal.listing, super::Change::Nat);
    for zone in listing.zones() {
        let (address, part) = (Kind::Address.named(&zone), Kind::Nat.named(&zone));
        proposal.ensure(&address, Tags::new(), "", &[], |tags| {
            wrap(Change::Allocate(zone.clone(), tags))
        });
        let needs = [address, Tier::Public.subnet(&zone), network::gateway()].map(Ref::from);
        let create = |tags| wrap(Change::Create(zone.clone(), tags));
        let found = proposal.ensure(&part, Tags::new(), "", &needs, create);
        let state = found.and_then(|found| listing.facts.nat.gateways[&found.id].state());
        if state != Some(&State::Available) {
            proposal.add(summary(Verb::Wait, &part, ""), &part, &[], wrap(Change::Await(zone)));
        }
    }
}

impl Change {
    pub(super) async fn make(&self, aws: &Aws, context: ChangeContext<'_>) -> Result<(), Failure> {
        let (api, ec2) = (&aws.api, &aws.api.writes.ec2);
        match self {
            Self::Allocate(zone, tags) => {
                let (part, tags) =
                    (Kind::Address.named(zone), tagged(ResourceType::ElasticIp, tags));
                let request =
                    ec2.allocate_address().domain(DomainType::Vpc).tag_specifications(tags);
                let made = send!(api, Unique, "ec2:AllocateAddress", request);
                if let Some(address) = made.as_ref().ok().and_then(|made| made.public_ip()) {
                    aws.ids
                        .borrow_mut()
                        .insert(Ref::AddressOf(part.clone()), format!("{address}/32"));
                }
                aws.created(&part, made.map(|made| made.allocation_id))
            }
            Self::Create(zone, tags) => {
                let request = (ec2.create_nat_gateway().client_token(client_token()))
                    .subnet_id(aws.id(&Tier::Public.subnet(zone).into())?)
                    .allocation_id(aws.id(&Kind::Address.named(zone).into())?)
                    .tag_specifications(tagged(ResourceType::Natgateway, tags));
                let made = send!(api, Repeatable, "ec2:CreateNatGateway", request);
                aws.created(
                    &Kind::Nat.named(zone),
                    made.map(|made| made.nat_gateway?.nat_gateway_id),
                )
            }
            Self::Await(zone) => {
                let id = aws.id(&Kind::Nat.named(zone).into())?;
                let look = async || match describe(aws, &id).await? {
                    Some(found) if found.state == Some(State::Available) => Ok(None),
                    Some(found) if found.state == Some(State::Failed) => Err(failure_of(&found)),
                    Some(found) if is_gone(&found) => {
                        Err(Failure::outcome_unknown("it is deleted"))
                    }
                    _ => Ok(Some(id.clone())),
                };
                wait(context, PATIENCE, look).await
            }
        }
    }
}

/// Most fail because their subnet, address or internet gateway was too new, and another will work.
fn failure_of(gateway: &NatGateway) -> Failure {
    let cause = gateway.failure_message().unwrap_or_default();
    let cause = format!("ec2:CreateNatGateway failed: {cause}");
    match gateway.failure_code() {
        Some("InsufficientFreeAddressesInSubnet") => Failure::permanent(cause),
        _ => Failure::outcome_unknown(cause),
    }
}

async fn describe(aws: &Aws, id: &str) -> Result<Option<NatGateway>, Fault> {
    let request = aws.api.reads.ec2.describe_nat_gateways().filter(filter("nat-gateway-id", [id]));
    let found = read_all!(aws.api, "ec2:DescribeNatGateways", request)?;
    Ok(found.into_iter().find(|gateway| gateway.nat_gateway_id() == Some(id)))
}

pub(crate) async fn delete_gateway(aws: &Aws, id: &str) -> Result<(), Fault> {
    let request = aws.api.writes.ec2.delete_nat_gateway().nat_gateway_id(id);
    send!(aws.api, Removal, "ec2:DeleteNatGateway", request).map(drop)
}

pub(crate) async fn is_deleted(aws: &Aws, id: &str) -> Result<bool, Fault> {
    Ok(describe(aws, id).await?.as_ref().is_none_or(is_gone))
}

pub(crate) async fn release_address(aws: &Aws, id: &str) -> Result<(), Fault> {
    let request = aws.api.writes.ec2.release_address().allocation_id(id);
    send!(aws.api, Removal, "ec2:ReleaseAddress", request).map(drop)
}
