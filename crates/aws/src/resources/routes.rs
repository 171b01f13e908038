//! Route tables: one for the public subnets, and one for each private subnet.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{ResourceType, Route, RouteState, RouteTable};
use kubewright_node::Failure;

use super::{EVERYWHERE, network, tagged};
use crate::api::{Fault, Tolerant as _, client_token, read_all, send};
use crate::layout::Tier;
use crate::listing::{Census, filter};
use crate::part::{Kind, Part, Ref};
use crate::proposal::Proposal;
use crate::tags::{Tags, tags_of};
use crate::{Aws, Listing};

#[derive(Default)]
pub(crate) struct Found(BTreeMap<String, RouteTable>);

pub(crate) async fn list(census: &Census<'_>) -> Result<Found, Failure> {
    let request = census.api.reads.ec2.describe_route_tables().filters(census.filter());
    let tables = read_all!(census.api, "ec2:DescribeRouteTables", request)?.into_iter();
    let tables = tables.filter_map(|table| Some((table.route_table_id.clone()?, table)));
    Ok(Found(
        tables.filter(|(id, t)| census.claims(Kind::Routes, id, tags_of!(t.tags()))).collect(),
    ))
}

impl Listing {
    /// A subnet with no table of its own has the VPC's main one.
    pub(crate) fn table_of(&self, subnet: &str) -> Option<&RouteTable> {
        let mut all = self.facts.routes.0.values().chain(&self.lookups.tables);
        all.find(|table| table.associations().iter().any(|own| own.subnet_id() == Some(subnet)))
            .or_else(|| {
                let mut all = self.lookups.tables.iter();
                all.find(|table| table.associations().iter().any(|own| own.main == Some(true)))
            })
    }

    fn working_routes(&self, subnet: &str) -> Vec<&Route> {
        let routes = self.table_of(subnet).map(RouteTable::routes).unwrap_or_default();
        routes.iter().filter(|route| route.state != Some(RouteState::Blackhole)).collect()
    }

    /// A route to only a part of the internet counts, so that no exposure is missed.
    pub(crate) fn has_gateway(&self, subnet: &str) -> bool {
        self.working_routes(subnet).iter().any(|route| {
            route.destination_ipv6_cidr_block.is_none()
                && route.gateway_id().is_some_and(|id| id.starts_with("igw-"))
        })
    }

    /// The id of the NAT gateway that its default route leads to.
    pub(crate) fn nat_of(&self, subnet: &str) -> Option<&str> {
        let mut routes = self.working_routes(subnet).into_iter();
        routes.find(|route| route.destination_cidr_block() == Some(EVERYWHERE))?.nat_gateway_id()
    }
}

#[derive(Debug)]
pub enum Change {
    Create(Part, Tags),
    /// Leads all traffic that has no other route to this gateway.
    Lead {
        table: Part,
        gateway: Part,
        replaces: bool,
    },
    Associate {
        table: Part,
        subnet: Part,
    },
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let zones = proposal.listing.zones();
    let public = zones.iter().map(|zone| Tier::Public.subnet(zone)).collect();
    table(proposal, &Kind::Routes.named("public"), network::gateway(), public);
    for zone in zones {
        let subnet = Tier::Private.subnet(&zone);
        table(proposal, &Kind::Routes.named(&subnet.name), Kind::Nat.named(zone), vec![subnet]);
    }
}

fn table(proposal: &mut Proposal<'_>, part: &Part, gateway: Part, subnets: Vec<Part>) {
    let (listing, wrap) = (proposal.listing, super::Change::Routes);
    let create = |tags| wrap(Change::Create(part.clone(), tags));
    let found = proposal.ensure(part, Tags::new(), "", &[listing.vpc()], create);
    let found = found.map(|found| &listing.facts.routes.0[&found.id]);
    for subnet in subnets {
        let mut associations = found.into_iter().flat_map(RouteTable::associations);
        let id = listing.ids.of(&subnet);
        if id.is_none() || !associations.any(|association| association.subnet_id == id) {
            let (detail, needs) = (format!("use it for {}", subnet.name), [subnet.clone().into()]);
            proposal.mend(
                part,
                detail,
                &needs,
                wrap(Change::Associate { table: part.clone(), subnet }),
            );
        }
    }

    let routes = found.map(RouteTable::routes).unwrap_or_default();
    let is_default = |route: &&Route| route.destination_cidr_block() == Some(EVERYWHERE);
    let (default, id) = (routes.iter().find(is_default), listing.ids.of(&gateway));
    if id.is_none()
        || default.is_none_or(|route| route.gateway_id != id && route.nat_gateway_id != id)
    {
        let (detail, needs) = (format!("lead out through the {gateway}"), [gateway.clone().into()]);
        let lead = Change::Lead { table: part.clone(), gateway, replaces: default.is_some() };
        proposal.mend(part, detail, &needs, wrap(lead));
    }
    // To a peering or a VPN, which the cluster file cannot express.
    for route in
        routes.iter().filter(|route| !is_default(route) && route.gateway_id() != Some("local"))
    {
        let to = route.destination_cidr_block().or(route.destination_prefix_list_id());
        let to = to.or(route.destination_ipv6_cidr_block()).unwrap_or_default();
        proposal
            .warnings
            .insert(format!("the {part} has somebody else's route to {to}, which stays"));
    }
}

impl Change {
    pub(super) async fn make(&self, aws: &Aws) -> Result<(), Failure> {
        let (api, ec2) = (&aws.api, &aws.api.writes.ec2);
        let id = |part: &Part| aws.id(&Ref::from(part.clone()));
        match self {
            Self::Create(part, tags) => {
                let request = (ec2.create_route_table().vpc_id(id(&network::vpc())?))
                    .client_token(client_token())
                    .tag_specifications(tagged(ResourceType::RouteTable, tags));
                let made = send!(api, Repeatable, "ec2:CreateRouteTable", request);
                aws.created(part, made.map(|made| made.route_table?.route_table_id))?;
            }
            Self::Lead { table, gateway, replaces } => {
                let (table, target) = (id(table)?, id(gateway)?);
                let [nat, internet] = [Kind::Nat, Kind::Gateway]
                    .map(|kind| (gateway.kind == kind).then(|| target.clone()));
                if *replaces {
                    let request = ec2
                        .replace_route()
                        .route_table_id(table)
                        .destination_cidr_block(EVERYWHERE);
                    let request = request.set_nat_gateway_id(nat).set_gateway_id(internet);
                    send!(api, Repeatable, "ec2:ReplaceRoute", request)?;
                } else {
                    let request =
                        ec2.create_route().route_table_id(table).destination_cidr_block(EVERYWHERE);
                    let request = request.set_nat_gateway_id(nat).set_gateway_id(internet);
                    send!(api, Repeatable, "ec2:CreateRoute", request).unless_done()?;
                }
            }
            Self::Associate { table, subnet } => associate(aws, &id(table)?, &id(subnet)?).await?,
        }
        Ok(())
    }
}

async fn associate(aws: &Aws, table: &str, subnet: &str) -> Result<(), Fault> {
    let (api, ec2) = (&aws.api, &aws.api.writes.ec2);
    let request =
        api.reads.ec2.describe_route_tables().filters(filter("association.subnet-id", [subnet]));
    let tables = read_all!(api, "ec2:DescribeRouteTables", request)?;
    let mut associations = tables.iter().flat_map(RouteTable::associations);
    let Some(old) = associations.find(|association| association.subnet_id() == Some(subnet)) else {
        let request = ec2.associate_route_table().route_table_id(table).subnet_id(subnet);
        return send!(api, Repeatable, "ec2:AssociateRouteTable", request).unless_done();
    };
    let request = ec2.replace_route_table_association().route_table_id(table);
    let request = request.set_association_id(old.route_table_association_id.clone());
    send!(api, Removal, "ec2:ReplaceRouteTableAssociation", request).unless_missing().map(drop)
}

/// Its subnets have gone before it.
pub(crate) async fn delete(aws: &Aws, id: &str) -> Result<(), Fault> {
    let request = aws.api.writes.ec2.delete_route_table().route_table_id(id);
    send!(aws.api, Removal, "ec2:DeleteRouteTable", request).map(drop)
}
