//! Machines. Groups launch them; we only set them aside, end them, and wait for them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use aws_sdk_ec2::types::{ArchitectureValues, Instance as Described, InstanceStateName as State};
use kubewright_cloud::crews::BASTION;
use kubewright_cloud::wait;
use kubewright_engine::ChangeContext;
use kubewright_node::depot::{ID_TAG, SEAT_TAG};
use kubewright_node::{Cpu, Failure, NodeName};
use kubewright_plan::{Impact, Seat, Summary, Verb};

use super::{arrival, template};
use crate::api::{Api, Fault, Tolerant as _, read_all, send};
use crate::layout::Crew;
use crate::listing::{Census, filter};
use crate::part::{Kind, Resource};
use crate::proposal::Proposal;
use crate::tags::{LEAVING_TAG, PART_TAG, Retagging, Tags, tags_of};
use crate::{Aws, Listing};

const GROUP_TAG: &str = "aws:autoscaling:groupName";
const NOT_TERMINATED: [&str; 5] = ["pending", "running", "stopping", "stopped", "shutting-down"];
const PATIENCE: Duration = Duration::from_mins(10);
const BATCH: usize = 200;
/// EC2 takes 200 values in all the filters of a call.
const MOST_BY_ID: usize = 200 - NOT_TERMINATED.len();

/// Only what we use of it, since there may be thousands.
pub(crate) struct Instance {
    pub(crate) tags: Tags,
    pub(crate) state: State,
    pub(crate) address: Option<Ipv4Addr>,
    pub(crate) public_address: Option<String>,
    pub(crate) zone: String,
    pub(crate) cpu: Cpu,
    pub(crate) launched: i64,
    pub(crate) subnet: String,
    pub(crate) groups: Vec<String>,
    pub(super) machine: String,
    root_volume: Option<String>,
}

impl Instance {
    fn of(found: Described) -> Self {
        let mut devices = found.block_device_mappings().iter();
        let root = devices.find(|device| device.device_name == found.root_device_name);
        Self {
            tags: tags_of!(found.tags()),
            state: found.state().and_then(|state| state.name.clone()).unwrap_or(State::Pending),
            address: found.private_ip_address().and_then(|address| address.parse().ok()),
            zone: found
                .placement()
                .and_then(|own| own.availability_zone.clone())
                .unwrap_or_default(),
            cpu: if found.architecture == Some(ArchitectureValues::Arm64) {
                Cpu::Arm64
            } else {
                Cpu::Amd64
            },
            launched: found.launch_time.map(|time| time.secs()).unwrap_or_default(),
            machine: found.instance_type().map(ToString::to_string).unwrap_or_default(),
            groups: found.security_groups().iter().filter_map(|own| own.group_id.clone()).collect(),
            root_volume: root.and_then(|device| device.ebs()?.volume_id.clone()),
            public_address: found.public_ip_address,
            subnet: found.subnet_id.unwrap_or_default(),
        }
    }

    pub(crate) fn seat(&self) -> Option<Seat> {
        Seat::from_tag(self.tags.get(SEAT_TAG)?)
    }

    pub(crate) fn claims_to_be_in(&self, group: &str) -> bool {
        self.tags.get(GROUP_TAG).is_some_and(|own| own == group)
            && !self.tags.contains_key(LEAVING_TAG)
    }

    pub(crate) fn is_of(&self, crew: &str) -> bool {
        self.tags.get(PART_TAG).is_some_and(|part| part == crew)
    }

    pub(crate) fn is_up(&self) -> bool {
        matches!(self.state, State::Pending | State::Running)
    }
}

#[derive(Default)]
pub(crate) struct Found(pub(crate) BTreeMap<String, Instance>);

pub(super) async fn describe(api: &Api, by: aws_sdk_ec2::types::Filter) -> Result<Found, Fault> {
    let request = api.reads.ec2.describe_instances().filters(by).max_results(1000);
    let request = request.filters(filter("instance-state-name", NOT_TERMINATED));
    let all = read_all!(api, "ec2:DescribeInstances", request)?
        .into_iter()
        .filter_map(|own| own.instances)
        .flatten();
    let all = all.filter_map(|found| Some((found.instance_id.clone()?, Instance::of(found))));
    Ok(Found(all.filter(|(_, instance)| instance.state != State::Terminated).collect()))
}

pub(crate) async fn list(census: &Census<'_>) -> Result<Found, Failure> {
    let mut found = describe(census.api, census.filter()).await?;
    found.0.retain(|id, instance| census.claims(Kind::Instance, id, instance.tags.clone()));
    Ok(found)
}

impl Listing {
    /// All but those that are on their way out for good.
    pub(crate) fn instances(&self) -> impl Iterator<Item = (&String, &Instance)> {
        let instances = self.facts.instances.0.iter();
        instances.filter(|(id, own)| {
            own.state != State::ShuttingDown && !self.facts.groups.is_ending(id)
        })
    }

    /// EC2 may list a new machine before its group does.
    pub(crate) fn is_in(&self, group: &str, id: &str, instance: &Instance) -> bool {
        self.facts.groups.counts(group, id).unwrap_or_else(|| instance.claims_to_be_in(group))
    }

    pub(crate) fn bastion(&self) -> Option<(&String, &Instance)> {
        let bastions = self.instances().filter(|(_, own)| own.is_of(BASTION) && own.is_up());
        bastions.max_by_key(|(_, own)| own.launched)
    }
}

#[derive(Debug)]
pub enum Change {
    SetAside {
        id: String,
        group: String,
        shrinks: bool,
    },
    /// Ends when they are gone, or with `false` as soon as they are shutting down.
    Terminate(Vec<String>, bool),
    /// For groups to have this many machines, and for these and the new ones to give their host keys.
    Await {
        groups: Vec<(String, usize)>,
        machines: Vec<NodeName>,
    },
}

pub(crate) fn propose(proposal: &mut Proposal<'_>, crew: &Crew) {
    let (listing, part) = (proposal.listing, Kind::Instance.named(&crew.name));
    let [wanted, _] = template::machine_tags(proposal, crew);
    let mut retaggings: BTreeMap<Retagging, Vec<Resource>> = BTreeMap::new();
    for (id, instance) in listing.instances().filter(|(_, instance)| instance.is_of(&crew.name)) {
        if crew.seat.is_none() && listing.misfit_of(id, proposal.intent).is_some() {
            let summary = Summary::new(Verb::Replace, BASTION, id).with_impact(Impact::Disruptive);
            let change = super::Change::Instance(Change::Terminate(vec![id.clone()], false));
            let needs = [Kind::Template, Kind::Group].map(|kind| kind.named(BASTION).into());
            proposal.add(summary, &part, &needs, change);
        } else if let Some(retagging) = Retagging::between(&instance.tags, &wanted) {
            let resource =
                |id: &String| Resource { part: part.clone(), id: id.clone(), tags: Tags::new() };
            // The tags that only a machine has would make a volume look like a workload's.
            let is_shared = [SEAT_TAG, &listing.names.controller_tag()]
                .iter()
                .all(|key| !retagging.set.contains_key(*key));
            let volume = instance.root_volume.as_ref().filter(|_| is_shared);
            retaggings
                .entry(retagging)
                .or_default()
                .extend([id].into_iter().chain(volume).map(resource));
        }
    }
    for (retagging, resources) in retaggings {
        proposal.mend(&part, retagging.describe(), &[], super::Change::Retag(resources, retagging));
    }
}

impl Change {
    pub(super) async fn make(&self, aws: &Aws, context: ChangeContext<'_>) -> Result<(), Failure> {
        let api = &aws.api;
        match self {
            Self::SetAside { id, group, shrinks } => set_aside(aws, id, group, *shrinks).await,
            Self::Terminate(ids, to_the_end) => {
                for id in ids.chunks(BATCH) {
                    let request =
                        api.writes.ec2.terminate_instances().set_instance_ids(Some(id.to_vec()));
                    send!(api, Removal, "ec2:TerminateInstances", request).unless_missing()?;
                }
                let are_few = ids.len() <= MOST_BY_ID;
                let by = if are_few { filter("instance-id", ids) } else { own_filter(context) };
                let look = async || {
                    let found = describe(api, by.clone()).await?.0;
                    let lasts = |id: &&String| {
                        found
                            .get(*id)
                            .is_some_and(|own| *to_the_end || own.state != State::ShuttingDown)
                    };
                    Ok(ids.iter().find(lasts).map(|id| format!("{id} to end")))
                };
                wait(context, PATIENCE, look).await
            }
            Self::Await { groups, machines } => {
                arrival::await_all(aws, context, groups, machines).await
            }
        }
    }
}

pub(super) fn own_filter(context: ChangeContext<'_>) -> aws_sdk_ec2::types::Filter {
    filter(&format!("tag:{ID_TAG}"), [context.record.id.as_str()])
}

async fn set_aside(aws: &Aws, id: &str, name: &str, shrinks: bool) -> Result<(), Failure> {
    let (api, seen) = (&aws.api, aws.seen());
    let tags = super::ec2_tags(&Tags::from([(LEAVING_TAG.to_owned(), "true".to_owned())]));
    send!(
        api,
        Repeatable,
        "ec2:CreateTags",
        api.writes.ec2.create_tags().resources(id).set_tags(Some(tags))
    )?;
    // A group that the file has dropped still has its old least size.
    if shrinks && seen.layout_of(name).is_none() {
        let request = api.writes.groups.update_auto_scaling_group().auto_scaling_group_name(name);
        send!(api, Repeatable, "autoscaling:UpdateAutoScalingGroup", request.min_size(0))?;
    }
    let request =
        api.writes.groups.detach_instances().auto_scaling_group_name(name).instance_ids(id);
    send!(
        api,
        Unique,
        "autoscaling:DetachInstances",
        request.should_decrement_desired_capacity(shrinks)
    )?;
    Ok(())
}
