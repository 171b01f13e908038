//! Lists load balancers and target groups, whose API has no filter by tag.

use std::collections::BTreeMap;

use aws_sdk_elasticloadbalancingv2::types::{Listener, LoadBalancer, TargetGroup};
use kubewright_node::Failure;

use super::Attributes;
use crate::api::{Api, Fault, read, read_all};
use crate::listing::Census;
use crate::part::Kind;
use crate::tags::{Tags, tags_of};

const TAG_BATCH: usize = 20;

#[derive(Default)]
pub(crate) struct Found {
    pub(super) balancers: BTreeMap<String, Balancer>,
    pub(super) targets: BTreeMap<String, Targets>,
    /// Everybody's, each with its port.
    pub(super) all_targets: BTreeMap<String, Option<i32>>,
}

pub(super) struct Balancer {
    pub(super) described: LoadBalancer,
    pub(super) attributes: Attributes,
    pub(super) listeners: Vec<Listener>,
}

pub(super) struct Targets {
    pub(super) described: TargetGroup,
    pub(super) attributes: Attributes,
}

impl Found {
    pub(crate) fn has_targets(&self, arn: &str) -> bool {
        self.all_targets.contains_key(arn)
    }

    /// The ids of the balancers' security groups.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &String> {
        self.balancers.values().flat_map(|own| own.described.security_groups())
    }
}

async fn balancers(api: &Api) -> Result<Vec<LoadBalancer>, Fault> {
    read_all!(
        api,
        "elasticloadbalancing:DescribeLoadBalancers",
        api.reads.balancers.describe_load_balancers()
    )
}

async fn classic_names(api: &Api) -> Result<Vec<String>, Fault> {
    let request = api.reads.classic.describe_load_balancers();
    let all = read_all!(api, "elasticloadbalancing:DescribeLoadBalancers", request)?;
    Ok(all.into_iter().filter_map(|own| own.load_balancer_name).collect())
}

/// The names of everybody's load balancers, of either kind.
pub(crate) async fn standing(api: &Api) -> Result<Vec<String>, Fault> {
    let names = balancers(api).await?.into_iter().filter_map(|own| own.load_balancer_name);
    Ok(names.chain(classic_names(api).await?).collect())
}

pub(crate) async fn list(census: &Census<'_>) -> Result<Found, Failure> {
    let (api, client, prefix) =
        (census.api, &census.api.reads.balancers, census.names.balancer_prefix());
    let mut balancers = balancers(api).await?;
    let mut targets = read_all!(
        api,
        "elasticloadbalancing:DescribeTargetGroups",
        client.describe_target_groups()
    )?;
    let all_targets =
        targets.iter().filter_map(|own| Some((own.target_group_arn.clone()?, own.port))).collect();
    let may_be_ours = |name: Option<&str>| {
        census.wants_controllers() || name.is_some_and(|name| name.starts_with(&prefix))
    };
    balancers.retain(|own| may_be_ours(own.load_balancer_name()));
    targets.retain(|own| may_be_ours(own.target_group_name()));

    let arns = balancers.iter().filter_map(|own| own.load_balancer_arn.clone());
    let arns: Vec<_> =
        arns.chain(targets.iter().filter_map(|own| own.target_group_arn.clone())).collect();
    let mut tags: BTreeMap<String, Tags> = BTreeMap::new();
    for batch in arns.chunks(TAG_BATCH) {
        let request = client.describe_tags().set_resource_arns(Some(batch.to_vec()));
        let found = read!(api, "elasticloadbalancing:DescribeTags", request)?;
        let found = found.tag_descriptions().iter();
        tags.extend(
            found.filter_map(|own| Some((own.resource_arn.clone()?, tags_of!(own.tags())))),
        );
    }
    let mut is_ours = |kind: Kind, arn: &str, name: Option<&str>| {
        let tags = tags.remove(arn).unwrap_or_default();
        if census.is_of_controllers(&tags) {
            census.add(kind.named(name.unwrap_or(arn)), arn, tags);
            return true;
        }
        census.claims(kind, arn, tags)
    };

    let mut found = Found { all_targets, ..Found::default() };
    for described in balancers {
        let arn = described.load_balancer_arn.clone().unwrap_or_default();
        if is_ours(Kind::Balancer, &arn, described.load_balancer_name()) {
            let request = client.describe_load_balancer_attributes().load_balancer_arn(&arn);
            let attributes =
                read!(api, "elasticloadbalancing:DescribeLoadBalancerAttributes", request)?;
            let request = client.describe_listeners().load_balancer_arn(&arn);
            let listeners = read_all!(api, "elasticloadbalancing:DescribeListeners", request)?;
            found.balancers.insert(
                arn,
                Balancer { described, attributes: tags_of!(attributes.attributes()), listeners },
            );
        }
    }
    for described in targets {
        let arn = described.target_group_arn.clone().unwrap_or_default();
        if is_ours(Kind::Targets, &arn, described.target_group_name()) {
            let request = client.describe_target_group_attributes().target_group_arn(&arn);
            let attributes =
                read!(api, "elasticloadbalancing:DescribeTargetGroupAttributes", request)?;
            found
                .targets
                .insert(arn, Targets { described, attributes: tags_of!(attributes.attributes()) });
        }
    }
    if census.wants_controllers() {
        list_classic(census).await?;
    }
    Ok(found)
}

/// The cloud's controller makes these for a Service, unless it is told otherwise.
async fn list_classic(census: &Census<'_>) -> Result<(), Fault> {
    let api = census.api;
    for batch in classic_names(api).await?.chunks(TAG_BATCH) {
        let request =
            api.reads.classic.describe_tags().set_load_balancer_names(Some(batch.to_vec()));
        for own in read!(api, "elasticloadbalancing:DescribeTags", request)?.tag_descriptions() {
            let (name, tags) = (own.load_balancer_name().unwrap_or_default(), tags_of!(own.tags()));
            if census.is_of_controllers(&tags) {
                census.add(Kind::ClassicBalancer.named(name), name, tags);
            }
        }
    }
    Ok(())
}
