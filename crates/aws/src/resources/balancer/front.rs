//! What decides who gets through a load balancer, as it is and as it will be.

use std::collections::BTreeSet;

use aws_sdk_elasticloadbalancingv2::types::{
    ForwardActionConfig, Listener, LoadBalancerSchemeEnum as Scheme, ProtocolEnum, TargetGroupTuple,
};
use kubewright_spec::Exposure;

use super::Door;
use crate::Listing;
use crate::part::{Kind, Ref, Resource};

pub(crate) struct Front {
    /// `api` or `ingress`.
    pub(crate) name: String,
    pub(crate) is_public: bool,
    pub(crate) subnets: Vec<Ref>,
    pub(crate) groups: Vec<Ref>,
    /// Each TCP port, with the machines' port and their target group.
    pub(crate) listeners: Vec<(u16, u16, Ref)>,
}

pub(crate) fn planned_fronts(listing: &Listing) -> Vec<Front> {
    let front = |door: Door| Front {
        name: door.group.to_owned(),
        is_public: door.exposure == Exposure::Public,
        subnets: listing.one_subnet_a_zone(door.tier()),
        groups: vec![Kind::Firewall.named(door.group).into()],
        listeners: (door.ports.iter())
            .map(|&(port, behind)| (port, behind, door.targets(behind).into()))
            .collect(),
    };
    Door::all(listing).into_iter().map(front).collect()
}

pub(crate) fn listed_fronts(listing: &Listing) -> Vec<Front> {
    let front = |own: &Resource| {
        let found = listing.facts.balancers.balancers.get(&own.id)?;
        let zones = found.described.availability_zones().iter();
        let tcp = found.listeners.iter().filter(|own| own.protocol != Some(ProtocolEnum::Udp));
        Some(Front {
            name: own.part.name.split('-').next()?.to_owned(),
            is_public: found.described.scheme == Some(Scheme::InternetFacing),
            subnets: zones.filter_map(|zone| zone.subnet_id.clone()).map(Ref::Given).collect(),
            groups: found.described.security_groups().iter().cloned().map(Ref::Given).collect(),
            listeners: tcp.flat_map(|listener| forwards(listing, listener)).collect(),
        })
    };
    listing.all(Kind::Balancer).filter_map(front).collect()
}

fn forwards(listing: &Listing, listener: &Listener) -> Vec<(u16, u16, Ref)> {
    let mut arns: BTreeSet<&str> = BTreeSet::new();
    for action in listener.default_actions() {
        let weighted = action.forward_config().map(ForwardActionConfig::target_groups);
        arns.extend(weighted.into_iter().flatten().filter_map(TargetGroupTuple::target_group_arn));
        arns.extend(action.target_group_arn());
    }
    let forward = |arn: &str| {
        let behind = (*listing.facts.balancers.all_targets.get(arn)?)?;
        let (port, behind) = (u16::try_from(listener.port?).ok()?, u16::try_from(behind).ok()?);
        Some((port, behind, Ref::Given(arn.to_owned())))
    };
    arns.into_iter().filter_map(forward).collect()
}
