//! The volumes of workloads, which only `destroy` looks at.

use aws_sdk_ec2::types::VolumeState;
use kubewright_cloud::Purpose;
use kubewright_node::Failure;

use crate::Aws;
use crate::api::{Fault, read_all, send};
use crate::listing::{Census, filter};
use crate::part::Kind;
use crate::tags::{OWNED, tags_of};

const CLAIM_TAGS: [&str; 2] =
    ["kubernetes.io/created-for/pvc/namespace", "kubernetes.io/created-for/pvc/name"];

/// Gives those that stay, described for the user.
pub(crate) async fn list(census: &Census<'_>) -> Result<Vec<String>, Failure> {
    let (api, mut kept) = (census.api, Vec::new());
    let Purpose::Destroy { delete_volumes, .. } = census.purpose else { return Ok(kept) };
    if !census.has_id() {
        return Ok(kept);
    }
    let of_workloads = filter(&format!("tag:{}", census.names.controller_tag()), [OWNED]);
    for filter in [of_workloads, census.filter()] {
        for volume in
            read_all!(api, "ec2:DescribeVolumes", api.reads.ec2.describe_volumes().filters(filter))?
        {
            let (id, tags) = (volume.volume_id().unwrap_or_default(), tags_of!(volume.tags()));
            if matches!(volume.state(), Some(VolumeState::Deleting | VolumeState::Deleted)) {
                continue;
            }
            let claim: Vec<_> =
                CLAIM_TAGS.iter().filter_map(|key| tags.get(*key).map(String::as_str)).collect();
            let name = if claim.is_empty() {
                id.to_owned()
            } else {
                format!("{id} of {}", claim.join("/"))
            };
            match (census.is_of_controllers(&tags), delete_volumes) {
                (true, true) => census.add(Kind::Volume.named(name), id, tags),
                (true, false) => kept.push(format!("the volume {name}")),
                // A root disk goes with its machine, unless somebody has said otherwise.
                (false, _) if volume.attachments().is_empty() => {
                    census.claims(Kind::Volume, id, tags);
                }
                (false, _) => {}
            }
        }
    }
    Ok(kept)
}

pub(crate) async fn delete(aws: &Aws, id: &str) -> Result<(), Fault> {
    let request = aws.api.writes.ec2.delete_volume().volume_id(id);
    send!(aws.api, Removal, "ec2:DeleteVolume", request).map(drop)
}
