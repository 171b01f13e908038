//! A launch template for each kind of machine.
//!
//! A version never changes, so its description can vouch for all of it: that holds a digest of its
//! contents and its own number. Whatever anybody else adds as the latest version is drift.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{
    HostnameType, LaunchTemplateBlockDeviceMappingRequest as Device,
    LaunchTemplateEbsBlockDeviceRequest as Volume, LaunchTemplateHttpTokensState,
    LaunchTemplateIamInstanceProfileSpecificationRequest as Profile,
    LaunchTemplateInstanceMarketOptionsRequest as Market,
    LaunchTemplateInstanceMetadataEndpointState,
    LaunchTemplateInstanceMetadataOptionsRequest as Metadata,
    LaunchTemplateInstanceMetadataTagsState,
    LaunchTemplateInstanceNetworkInterfaceSpecificationRequest as Interface,
    LaunchTemplatePrivateDnsNameOptionsRequest as Naming,
    LaunchTemplateTagSpecificationRequest as Tagging, LaunchTemplateVersion, MarketType,
    RequestLaunchTemplateData, ResourceType, ResponseLaunchTemplateData,
};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use kubewright_cloud::refusal;
use kubewright_node::depot::SEAT_TAG;
use kubewright_node::{Digest, Failure};
use kubewright_plan::Intent;
use serde::Serialize;

use super::{ec2_tags, firewall, role, tagged};
use crate::api::{Fault, client_token, read_all, send};
use crate::layout::{Crew, Tier};
use crate::listing::Census;
use crate::part::{Ids, Kind, Part, Ref};
use crate::proposal::Proposal;
use crate::tags::{LAUNCH_TAG, OWNED, Tags, tags_of};
use crate::user_data::{Boot, MAX_BYTES};
use crate::{Aws, Listing};

pub(crate) const LATEST: &str = "$Latest";

/// The latest version of each.
#[derive(Default)]
pub(crate) struct Found(BTreeMap<String, LaunchTemplateVersion>);

impl Found {
    pub(crate) fn data(&self, id: &str) -> Option<&ResponseLaunchTemplateData> {
        self.0.get(id)?.launch_template_data()
    }

    fn any(&self, test: impl Fn(&ResponseLaunchTemplateData) -> bool) -> bool {
        self.0.values().filter_map(LaunchTemplateVersion::launch_template_data).any(test)
    }

    pub(crate) fn use_key_pair(&self, name: &str) -> bool {
        self.any(|data| data.key_name() == Some(name))
    }

    pub(crate) fn use_image(&self, id: &str) -> bool {
        self.any(|data| data.image_id() == Some(id))
    }

    pub(crate) fn use_profile(&self, name: &str) -> bool {
        self.any(|data| data.iam_instance_profile().and_then(|own| own.name()) == Some(name))
    }

    pub(crate) fn use_security_group(&self, id: &String) -> bool {
        self.any(|data| data.network_interfaces().iter().any(|own| own.groups().contains(id)))
    }
}

pub(crate) async fn list(census: &Census<'_>) -> Result<Found, Failure> {
    let (api, ec2) = (census.api, &census.api.reads.ec2);
    let request = ec2.describe_launch_templates().filters(census.filter());
    let templates = read_all!(api, "ec2:DescribeLaunchTemplates", request)?.into_iter();
    let ours: Vec<_> = templates
        .filter_map(|template| {
            let id = template.launch_template_id.clone()?;
            census.claims(Kind::Template, &id, tags_of!(template.tags())).then_some(id)
        })
        .collect();
    if ours.is_empty() {
        return Ok(Found::default());
    }
    // Those of the whole account, since that is one call however many pools there are.
    let request = ec2.describe_launch_template_versions().versions(LATEST);
    let versions = read_all!(api, "ec2:DescribeLaunchTemplateVersions", request)?.into_iter();
    let versions =
        versions.filter_map(|version| Some((version.launch_template_id.clone()?, version)));
    Ok(Found(versions.filter(|(id, _)| ours.contains(id)).collect()))
}

/// What a machine is launched with, and cannot be given later.
#[derive(Debug, Serialize)]
struct Hardware {
    machine: String,
    image: String,
    root_device: String,
    gibibytes: u64,
    volume_type: String,
    iops: Option<u32>,
    key_pair: Option<String>,
    is_public: bool,
    is_spot: bool,
}

impl Hardware {
    fn of(listing: &Listing, crew: &Crew) -> Self {
        let (image, disk) = (listing.image_of(crew), &crew.settings.disk);
        Self {
            machine: crew.machine().to_owned(),
            image: image.map(|image| image.id.clone()).unwrap_or_default(),
            root_device: image.map(|image| image.root_device.clone()).unwrap_or_default(),
            gibibytes: crew.gibibytes(),
            volume_type: disk.kind.clone().unwrap_or_else(|| "gp3".to_owned()),
            iops: disk.iops,
            key_pair: listing.spec.access.ssh.key_pair.clone(),
            is_public: crew.tier() == Tier::Public,
            is_spot: crew.pool.as_ref().is_some_and(|pool| pool.spot),
        }
    }
}

/// A machine with another is replaced. A new agent, a new boot script or new tags do not change it.
pub(crate) fn launch_digest(listing: &Listing, intent: &Intent, crew: &Crew) -> Digest {
    let settings = &crew.settings;
    let given = (&settings.security_groups, &settings.iam.instance_profile);
    Digest::of(&(Hardware::of(listing, crew), given, Boot::of(listing, intent, crew)))
}

/// Those of a crew's machines, and those of their volumes.
pub(crate) fn machine_tags(proposal: &mut Proposal<'_>, crew: &Crew) -> [Tags; 2] {
    let volume = proposal.tags(&Kind::Instance.named(&crew.name), crew.settings.tags.clone());
    let mut machine = volume.clone();
    if let Some(seat) = &crew.seat {
        machine.insert(SEAT_TAG.to_owned(), seat.tag());
        machine.insert(proposal.listing.names.controller_tag(), OWNED.to_owned());
    }
    [machine, volume]
}

#[derive(Debug)]
struct Blueprint {
    hardware: Hardware,
    groups: Vec<Ref>,
    profile: Ref,
    /// Packed, and in Base64.
    user_data: String,
    tags: [Tags; 2],
}

impl Blueprint {
    /// Absent while something that it names does not exist.
    fn description(&self, ids: &Ids, number: i64) -> Option<String> {
        let named = (ids.all(&self.groups)?, ids.get(&self.profile)?);
        Some(format!(
            "{} {number}",
            Digest::of(&(&self.hardware, named, &self.user_data, &self.tags))
        ))
    }

    fn data(&self, ids: &Ids) -> RequestLaunchTemplateData {
        let (hardware, [machine_tags, volume_tags]) = (&self.hardware, &self.tags);
        let volume = (Volume::builder().encrypted(true).delete_on_termination(true))
            .volume_size(hardware.gibibytes.try_into().unwrap_or(i32::MAX))
            .volume_type(hardware.volume_type.as_str().into())
            .set_iops(hardware.iops.map(u32::cast_signed));
        let interface = (Interface::builder().device_index(0).delete_on_termination(true))
            .associate_public_ip_address(hardware.is_public)
            .set_groups(ids.all(&self.groups));
        // With one hop, no pod outside the host's network can get the machine's credentials.
        let metadata = (Metadata::builder().http_put_response_hop_limit(1))
            .http_endpoint(LaunchTemplateInstanceMetadataEndpointState::Enabled)
            // An account may turn this on by default, and EC2 then refuses a `/` in a tag's key.
            .instance_metadata_tags(LaunchTemplateInstanceMetadataTagsState::Disabled)
            .http_tokens(LaunchTemplateHttpTokensState::Required);
        // The cloud's controller then expects the instance's id as the node's name.
        let naming = Naming::builder().hostname_type(HostnameType::ResourceName);
        let tagging = |kind, tags| {
            Tagging::builder().resource_type(kind).set_tags(Some(ec2_tags(tags))).build()
        };
        let spot = || Market::builder().market_type(MarketType::Spot).build();
        (RequestLaunchTemplateData::builder().image_id(&hardware.image))
            .instance_type(hardware.machine.as_str().into())
            .set_key_name(hardware.key_pair.clone())
            .block_device_mappings(
                Device::builder().device_name(&hardware.root_device).ebs(volume.build()).build(),
            )
            .network_interfaces(interface.build())
            .metadata_options(metadata.build())
            .private_dns_name_options(naming.enable_resource_name_dns_a_record(true).build())
            .iam_instance_profile(Profile::builder().set_name(ids.get(&self.profile)).build())
            .set_instance_market_options(hardware.is_spot.then(spot))
            .tag_specifications(tagging(ResourceType::Instance, machine_tags))
            .tag_specifications(tagging(ResourceType::Volume, volume_tags))
            .user_data(&self.user_data)
            .build()
    }
}

#[derive(Debug)]
pub struct Change {
    part: Part,
    blueprint: Blueprint,
    version: Version,
}

#[derive(Debug)]
enum Version {
    First(Tags),
    Later(i64),
}

pub(crate) fn propose(proposal: &mut Proposal<'_>, crew: &Crew) {
    let (listing, intent, part) =
        (proposal.listing, proposal.intent, Kind::Template.named(&crew.name));
    let user_data = Boot::of(listing, intent, crew).render(listing, intent, crew);
    if user_data.len() > MAX_BYTES {
        let message = format!(
            "the user data of `{}` is over EC2's {MAX_BYTES} bytes, even packed",
            crew.key()
        );
        let hint = "shorten `cloudInit`; `files` and `trustedCertificates` do not count towards it";
        proposal.refusals.push(refusal(message, hint));
    }
    if crew.settings.proxy.url.as_ref().is_some_and(|url| url.contains('@')) {
        proposal.warnings.insert("the proxy's password is in the machines' user data".to_owned());
    }
    let mut tags = machine_tags(proposal, crew);
    tags[0].insert(LAUNCH_TAG.to_owned(), launch_digest(listing, intent, crew).to_string());
    let (groups, profile) = (firewall::of_crew(crew), role::of_crew(crew));
    let needs = [&groups[..], std::slice::from_ref(&profile)].concat();
    let (hardware, user_data) = (Hardware::of(listing, crew), BASE64_STANDARD.encode(user_data));
    let image = listing.image_of(crew).map(|image| format!(", {}", image.name)).unwrap_or_default();
    let detail = format!("{}, {} GiB{image}", hardware.machine, hardware.gibibytes);
    let blueprint = Blueprint { hardware, groups, profile, user_data, tags };

    let latest = listing.ids.of(&part).and_then(|id| listing.facts.templates.0.get(&id));
    let number = latest.and_then(|latest| latest.version_number).unwrap_or_default();
    let is_current = latest.is_some_and(|latest| {
        latest.version_description.is_some()
            && latest.version_description == blueprint.description(&listing.ids, number)
    });
    let mut blueprint = Some(blueprint);
    let mut change = |version| {
        let blueprint = blueprint.take().expect("there is one change");
        super::Change::Template(Box::new(Change { part: part.clone(), blueprint, version }))
    };
    let found =
        proposal.ensure(&part, Tags::new(), &detail, &needs, |tags| change(Version::First(tags)));
    if found.is_some() && !is_current {
        proposal.mend(&part, detail, &needs, change(Version::Later(number + 1)));
    }
}

impl Change {
    pub(super) async fn make(&self, aws: &Aws) -> Result<(), Failure> {
        let (api, ec2, ids) = (&aws.api, &aws.api.writes.ec2, aws.ids.borrow().clone());
        let Self { part, blueprint, version } = self;
        for reference in blueprint.groups.iter().chain([&blueprint.profile]) {
            ids.require(reference)?;
        }
        match version {
            Version::First(tags) => {
                let request = (ec2.create_launch_template().client_token(client_token()))
                    .launch_template_name(aws.seen().names.of(part))
                    .set_version_description(blueprint.description(&ids, 1))
                    .launch_template_data(blueprint.data(&ids))
                    .tag_specifications(tagged(ResourceType::LaunchTemplate, tags));
                let made = send!(api, Repeatable, "ec2:CreateLaunchTemplate", request);
                aws.created(part, made.map(|made| made.launch_template?.launch_template_id))
            }
            Version::Later(number) => {
                let request = (ec2.create_launch_template_version().client_token(client_token()))
                    .set_launch_template_id(ids.of(part))
                    .set_version_description(blueprint.description(&ids, *number))
                    .launch_template_data(blueprint.data(&ids));
                send!(api, Repeatable, "ec2:CreateLaunchTemplateVersion", request)?;
                Ok(())
            }
        }
    }
}

pub(crate) async fn delete(aws: &Aws, id: &str) -> Result<(), Fault> {
    let request = aws.api.writes.ec2.delete_launch_template().launch_template_id(id);
    send!(aws.api, Removal, "ec2:DeleteLaunchTemplate", request).map(drop)
}
