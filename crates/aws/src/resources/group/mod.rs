//! Autoscaling groups: one for each pool, each control plane, and the bastion.

mod change;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use aws_sdk_autoscaling::types::{AutoScalingGroup, Filter, ScalingActivityStatusCode as Status};
use kubewright_cloud::refusal;
use kubewright_node::Failure;

pub(crate) use self::change::{delete, is_deleted, leave_targets, retag};
use super::balancer;
use super::template::LATEST;
use crate::api::{Api, Fault, read, read_all};
use crate::layout::{Crew, GroupLayout};
use crate::listing::Census;
use crate::part::{Kind, Part, Ref, Resource};
use crate::proposal::{Proposal, summary};
use crate::tags::{self, OWNED, Tags, tags_of};

/// It would end machines without draining them.
const REBALANCING: &str = "AZRebalance";
const HEALTH_CHECK: &str = "EC2";
/// How the states begin of a machine that its group terminates.
const ENDING: &str = "Terminat";
const AUTOSCALER: &str = "k8s.io/cluster-autoscaler";

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) by_name: BTreeMap<String, AutoScalingGroup>,
    /// By the id of each machine that a group lists: the group's name, and the machine's state.
    listed: HashMap<String, (String, String)>,
}

impl Found {
    pub(crate) fn is_ending(&self, machine: &str) -> bool {
        self.listed.get(machine).is_some_and(|(_, state)| state.starts_with(ENDING))
    }

    /// Absent if the group does not list the machine at all.
    pub(crate) fn counts(&self, group: &str, machine: &str) -> Option<bool> {
        self.listed.get(machine).filter(|(own, _)| own == group).map(|(_, state)| stays(state))
    }
}

fn stays(state: &str) -> bool {
    !state.starts_with(ENDING) && !state.starts_with("Detach")
}

/// The machines that a group counts as its own, by id.
pub(crate) fn members(group: &AutoScalingGroup) -> impl Iterator<Item = &str> {
    states(group).filter(|(_, state)| stays(state)).map(|(id, _)| id)
}

fn states(group: &AutoScalingGroup) -> impl Iterator<Item = (&str, &str)> {
    group
        .instances()
        .iter()
        .filter_map(|own| Some((own.instance_id()?, own.lifecycle_state()?.as_str())))
}

pub(crate) async fn describe(
    api: &Api,
    tag: &str,
    value: &str,
) -> Result<Vec<AutoScalingGroup>, Fault> {
    let filter = Filter::builder().name(tag).values(value).build();
    let request = api.reads.groups.describe_auto_scaling_groups().filters(filter).max_records(100);
    read_all!(api, "autoscaling:DescribeAutoScalingGroups", request)
}

pub(crate) async fn list(census: &Census<'_>) -> Result<Found, Failure> {
    let filter = census.filter();
    let groups =
        describe(census.api, filter.name().unwrap_or_default(), &filter.values()[0]).await?;
    let groups =
        groups.into_iter().filter_map(|own| Some((own.auto_scaling_group_name.clone()?, own)));
    let by_name: BTreeMap<_, _> = groups
        .filter(|(name, own)| census.claims(Kind::Group, name, tags_of!(own.tags())))
        .collect();
    let listed = by_name.iter().flat_map(|(name, own)| {
        states(own).map(move |(id, state)| (id.to_owned(), (name.clone(), state.to_owned())))
    });
    Ok(Found { listed: listed.collect(), by_name })
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shape {
    template: Ref,
    subnets: Vec<Ref>,
    min: i32,
    max: i32,
    /// Left out unless it has to change, since an autoscaler may be changing it.
    desired: Option<i32>,
}

#[derive(Debug)]
pub enum Change {
    Create { part: Part, shape: Shape, targets: Vec<Ref>, tags: Tags },
    Reshape(String, Shape),
    Suspend(String),
    Resume(String, Vec<String>),
    Attach(String, Vec<Ref>),
    Detach(String, Vec<String>),
}

/// By these the autoscaler finds the group, and knows its nodes while it has none.
fn autoscaler_tags(proposal: &Proposal<'_>, crew: &Crew) -> Tags {
    let marks = crew.seat.as_ref().and_then(|seat| proposal.intent.seat_marks(seat));
    let Some(marks) =
        marks.filter(|_| crew.pool.as_ref().is_some_and(|pool| pool.autoscale.is_some()))
    else {
        return Tags::new();
    };
    let labels = marks
        .labels
        .iter()
        .map(|(key, value)| (format!("node-template/label/{key}"), value.clone()));
    let taints = marks.taints.iter().map(|own| {
        (format!("node-template/taint/{}", own.key), format!("{}:{}", own.value, own.effect))
    });
    let found_by = [
        ("node-template/resources/ephemeral-storage".to_owned(), format!("{}Gi", crew.gibibytes())),
        ("enabled".to_owned(), "true".to_owned()),
        (proposal.listing.names.for_controllers(), OWNED.to_owned()),
    ];
    labels
        .chain(taints)
        .chain(found_by)
        .map(|(key, value)| (format!("{AUTOSCALER}/{key}"), value))
        .collect()
}

/// Our boot script waits for NAT by itself, but cloud-init tries the user's packages only once.
fn way_out(proposal: &Proposal<'_>, crew: &Crew) -> Vec<Ref> {
    let tables = proposal.wanted.iter().filter(|part| part.kind == Kind::Routes);
    tables.filter(|_| crew.settings.cloud_init.is_some()).cloned().map(Ref::from).collect()
}

pub(crate) fn propose(proposal: &mut Proposal<'_>, crew: &Crew) {
    let (listing, wrap) = (proposal.listing, super::Change::Group);
    let (template, targets) =
        (Ref::from(Kind::Template.named(&crew.name)), balancer::targets_of(listing, crew));
    let (way_out, for_autoscaler) = (way_out(proposal, crew), autoscaler_tags(proposal, crew));
    for (key, value) in &for_autoscaler {
        if let Some(flaw) = tags::flaw(key, value) {
            let message = format!("the autoscaler's tag {key:?} cannot be used: {flaw}");
            let hint = format!("mend that label or taint of `{}`", crew.key());
            proposal.refusals.push(refusal(message, hint));
        }
    }
    for GroupLayout { part, subnets, min, initial, max } in listing.groups_of(crew) {
        let launching = [&subnets[..], &way_out, std::slice::from_ref(&template)].concat();
        let needs = [&launching[..], &targets].concat();
        let shape = Shape { template: template.clone(), subnets, min, max, desired: Some(initial) };
        let tags = crew.settings.tags.clone().into_iter().chain(for_autoscaler.clone()).collect();
        let bounds = if min == max { String::new() } else { format!(", between {min} and {max}") };
        let found = proposal.ensure(
            &part,
            tags,
            format!("{initial} {}{bounds}", crew.machine()),
            &needs,
            |tags| {
                wrap(Change::Create {
                    part: part.clone(),
                    shape: shape.clone(),
                    targets: targets.clone(),
                    tags,
                })
            },
        );
        match found.map(|found| (found, &listing.facts.groups.by_name[&found.id])) {
            None => {}
            Some((found, group)) if group.status.is_some() => {
                let wait = summary(kubewright_plan::Verb::Wait, &part, "somebody is deleting it");
                proposal.add(wait, &part, &[], super::Change::Delete(found.clone()));
            }
            Some((found, group)) => {
                reshape(proposal, found, group, shape, &launching);
                mend(proposal, found, group, &targets);
            }
        }
    }
}

/// The group never shrinks by itself: machines are set aside and drained first.
fn reshape(
    proposal: &mut Proposal<'_>,
    found: &Resource,
    group: &AutoScalingGroup,
    mut shape: Shape,
    needs: &[Ref],
) {
    let (ids, desired) = (&proposal.listing.ids, group.desired_capacity.unwrap_or_default());
    shape.max = shape.max.max(desired.min(members(group).count().try_into().unwrap_or(i32::MAX)));
    shape.desired = Some(desired.clamp(shape.min, shape.max)).filter(|wanted| *wanted != desired);
    let subnets = group.vpc_zone_identifier().unwrap_or_default().split(',').map(str::to_owned);
    let template = group.launch_template().filter(|template| template.version() == Some(LATEST));
    let template = template.and_then(|template| template.launch_template_id.clone());
    let Shape { min, max, .. } = &shape;
    let size = if min == max { format!("size {min}") } else { format!("size from {min} to {max}") };
    let differences = [
        ((group.min_size, group.max_size, shape.desired) != (Some(*min), Some(*max), None), &*size),
        (ids.all(&shape.subnets).map(BTreeSet::from_iter) != Some(subnets.collect()), "subnets"),
        (template.is_none() || template != ids.get(&shape.template), "launch template"),
        (group.health_check_type() != Some(HEALTH_CHECK), "health check"),
    ];
    let differences: Vec<_> =
        differences.into_iter().filter_map(|(differs, what)| differs.then_some(what)).collect();
    if !differences.is_empty() {
        let change = super::Change::Group(Change::Reshape(found.id.clone(), shape));
        proposal.mend(&found.part, differences.join(", "), needs, change);
    }
}

fn mend(proposal: &mut Proposal<'_>, found: &Resource, group: &AutoScalingGroup, targets: &[Ref]) {
    let (listing, wrap, Resource { part, id, .. }) =
        (proposal.listing, super::Change::Group, found);
    let suspended = group.suspended_processes().iter().filter_map(|own| own.process_name.clone());
    let (rebalancing, others): (Vec<_>, Vec<_>) = suspended.partition(|name| name == REBALANCING);
    if rebalancing.is_empty() {
        proposal.mend(
            part,
            format!("suspend {REBALANCING}"),
            &[],
            wrap(Change::Suspend(id.clone())),
        );
    }
    if !others.is_empty() {
        proposal.mend(
            part,
            format!("resume {}", others.join(", ")),
            &[],
            wrap(Change::Resume(id.clone(), others)),
        );
    }

    // The user's own target groups stay, and so do old ones of ours until they are deleted.
    let attached = group.target_group_arns();
    let is_stray = |arn: &&String| {
        let ours = listing.all(Kind::Targets).find(|own| own.id == **arn).map(|own| &own.part);
        ours.is_some_and(|own| {
            proposal.wanted.contains(own) && !targets.contains(&own.clone().into())
        }) || !listing.facts.balancers.has_targets(arn)
    };
    let stray: Vec<_> = attached.iter().filter(is_stray).cloned().collect();
    if !stray.is_empty() {
        proposal.curtail(part, "leave a target group", wrap(Change::Detach(id.clone(), stray)));
    }
    let mut missing = targets.to_vec();
    missing.retain(|target| listing.ids.get(target).is_none_or(|arn| !attached.contains(&arn)));
    if !missing.is_empty() {
        proposal.mend(
            part,
            "join its target groups",
            &missing.clone(),
            wrap(Change::Attach(id.clone(), missing)),
        );
    }
}

/// Why the last thing that the group tried has failed, if it has, and when in seconds since 1970.
pub(crate) async fn last_failure(api: &Api, name: &str) -> Result<Option<(String, i64)>, Fault> {
    let request = api.reads.groups.describe_scaling_activities().auto_scaling_group_name(name);
    let found = read!(api, "autoscaling:DescribeScalingActivities", request.max_records(10))?;
    let mut ended = found.activities().iter().filter_map(|own| match own.status_code()? {
        Status::Successful => Some(None),
        Status::Failed | Status::Cancelled => {
            Some(Some((own.status_message.clone()?, own.start_time?.secs())))
        }
        _ => None,
    });
    Ok(ended.next().flatten())
}
