//! What is not ours, and yet decides who reaches the cluster. Where there is none, no call is made.

use std::collections::BTreeSet;

use kubewright_node::Failure;

use crate::Listing;
use crate::api::{Api, read_all};
use crate::listing::filter;
use crate::part::Kind;
use crate::resources::firewall::Rule;

/// The most values that EC2 takes in a call's filters.
const FILTER_BATCH: usize = 200;

impl Listing {
    /// Those that the file names, and those that somebody has given a machine or a balancer.
    pub(super) async fn look_up_groups(&mut self, api: &Api) -> Result<(), Failure> {
        let named = self.crews().into_iter().filter_map(|crew| crew.settings.security_groups);
        let named: BTreeSet<_> = named.flatten().collect();
        let held = self.instances().flat_map(|(_, own)| &own.groups);
        let held: BTreeSet<_> = held.chain(self.facts.balancers.groups()).cloned().collect();
        let ours: BTreeSet<_> = self.all(Kind::Firewall).map(|own| own.id.clone()).collect();
        let others = Vec::from_iter(&(&held - &ours) | &named);
        for batch in others.chunks(FILTER_BATCH) {
            let request = api.reads.ec2.describe_security_groups();
            let request = request.filters(filter("group-id", batch));
            let found = read_all!(api, "ec2:DescribeSecurityGroups", request)?.into_iter();
            self.lookups.groups.extend(found.filter_map(|own| Some((own.group_id.clone()?, own))));
        }
        let vpc = self.ids.get(&self.vpc());
        for id in named {
            if !self.facts.templates.use_security_group(&id)
                && self.lookups.groups.get(&id).is_none_or(|group| group.vpc_id != vpc)
            {
                let message =
                    format!("ec2:DescribeSecurityGroups finds no {id} in the cluster's VPC");
                self.refuse(message, "name groups of that VPC, by id, in `securityGroups`");
            }
        }
        Ok(())
    }

    /// A listing of groups has their rules, but not the rules' ids.
    pub(super) async fn look_up_rule_ids(&mut self, api: &Api) -> Result<(), Failure> {
        if self.lookups.groups.is_empty() && !self.has_other_rules() {
            return Ok(());
        }
        let ours = self.all(Kind::Firewall).map(|own| &own.id);
        let groups: Vec<_> = ours.chain(self.lookups.groups.keys()).cloned().collect();
        for batch in groups.chunks(FILTER_BATCH) {
            let request = api.reads.ec2.describe_security_group_rules();
            let request = request.filters(filter("group-id", batch)).max_results(1000);
            let found = read_all!(api, "ec2:DescribeSecurityGroupRules", request)?.into_iter();
            self.lookups.rule_ids.extend(found.filter_map(|own| {
                let (rule, is_outbound) = (Rule::of(&own)?, own.is_egress?);
                Some(((own.group_id?, is_outbound, rule), own.security_group_rule_id?))
            }));
        }
        Ok(())
    }

    /// For subnets that have no route table of ours, and for routes to others' NAT.
    pub(super) async fn look_up_routes(&mut self, api: &Api) -> Result<(), Failure> {
        let ec2 = &api.reads.ec2;
        let is_unknown = self.subnet_ids().any(|id| self.table_of(id).is_none());
        if let Some(vpc) = self.ids.get(&self.vpc()).filter(|_| is_unknown) {
            let request = ec2.describe_route_tables().filters(filter("vpc-id", [vpc]));
            self.lookups.tables = read_all!(api, "ec2:DescribeRouteTables", request)?;
        }
        let nats = self.subnet_ids().filter_map(|id| self.nat_of(id));
        let nats = nats.filter(|id| self.all(Kind::Nat).all(|own| own.id != *id));
        let nats: BTreeSet<_> = nats.map(str::to_owned).collect();
        if !nats.is_empty() {
            let request = ec2.describe_nat_gateways().filter(filter("nat-gateway-id", nats));
            self.lookups.nats = read_all!(api, "ec2:DescribeNatGateways", request)?;
        }
        Ok(())
    }
}
