//! Waits for groups to launch their machines, and for those to boot.

use std::time::{Duration, SystemTime};

use kubewright_cloud::wait;
use kubewright_engine::ChangeContext;
use kubewright_node::depot::ID_TAG;
use kubewright_node::{Failure, NodeName};

use super::group;
use super::instance::{Instance, describe, own_filter};
use crate::Aws;
use crate::depot::Stock;

const PATIENCE: Duration = Duration::from_mins(10);
/// A launch that failed longer before a wait began may have been of an older template.
const RECENT_SECONDS: i64 = 30;
/// Other failures may pass: a new role takes a minute to work, and a zone may be full for a while.
const QUOTA_WORDS: [&str; 3] = ["limit", "quota", "max spot instance count"];

pub(super) async fn await_all(
    aws: &Aws,
    context: ChangeContext<'_>,
    groups: &[(String, usize)],
    machines: &[NodeName],
) -> Result<(), Failure> {
    let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
    let look = async || still_awaited(aws, context, groups, machines, since).await;
    wait(context, PATIENCE, look).await.map_err(|failure| {
        if !failure.cause.ends_with("to boot") {
            return failure;
        }
        failure.with_hint(
            "a machine needs a way to S3, by NAT, an endpoint or `proxy`; \
             `aws ec2 get-console-output --instance-id ID` shows its boot",
        )
    })
}

async fn still_awaited(
    aws: &Aws,
    context: ChangeContext<'_>,
    groups: &[(String, usize)],
    machines: &[NodeName],
    since: i64,
) -> Result<Option<String>, Failure> {
    let (api, names) = (&aws.api, &aws.seen().names);
    let found = group::describe(api, &format!("tag:{ID_TAG}"), names.id.as_str()).await?;
    let instances = describe(api, own_filter(context)).await?.0;
    let is_up = |id: &&str| instances.get(*id).is_some_and(Instance::is_up);
    let mut awaited: Vec<_> = machines.iter().map(NodeName::as_str).filter(is_up).collect();
    for (name, size) in groups {
        let own = found.iter().find(|own| own.auto_scaling_group_name() == Some(name));
        let own =
            own.ok_or_else(|| Failure::outcome_unknown(format!("the group {name} has gone")))?;
        let members: Vec<_> = group::members(own).filter(is_up).collect();
        // An autoscaler may have changed its mind.
        let desired = own.desired_capacity.unwrap_or_default().try_into().unwrap_or_default();
        if members.len() < (*size).min(desired) {
            return why_short(aws, name, since).await.map(Some);
        }
        awaited.extend(members);
    }
    let keys = Stock::take(api, names).await?.host_keys;
    let mut silent = awaited.into_iter().filter(|id| !keys.contains_key(&NodeName::new(*id)));
    Ok(silent.next().map(|id| format!("{id} to boot")))
}

async fn why_short(aws: &Aws, name: &str, since: i64) -> Result<String, Failure> {
    let Some((why, at)) = group::last_failure(&aws.api, name).await? else {
        return Ok(format!("the group {name} to launch its machines"));
    };
    if at >= since - RECENT_SECONDS
        && QUOTA_WORDS.iter().any(|word| why.to_lowercase().contains(word))
    {
        return Err(Failure::permanent(format!(
            "ec2:RunInstances failed for the group {name}: {why}"
        ))
        .with_hint(
            "ask for more in the Service Quotas console, or use fewer or smaller machines",
        ));
    }
    Ok(format!("the group {name}, whose last launch failed: {why}"))
}
