//! Whether the project has room for all that a plan creates.

use std::collections::BTreeMap;

use futures::future::try_join4;
use kubewright_cloud::checks;
use kubewright_cloud::fields::Fields as _;
use kubewright_plan::Refusal;
use serde_json::Value;

use crate::Listing;
use crate::api::{Api, Fault, Service, Session, Tolerant as _};
use crate::part::Kind;

pub(crate) const CORES: &str = "cores";
pub(crate) const MEMORY: &str = "MiB of memory";
pub(crate) const RULES: &str = "security group rules";
pub(crate) const DISK: &str = "GiB of volumes";

/// How much of each thing a plan adds.
pub(crate) type Demand = BTreeMap<&'static str, i64>;

/// The limit and the use of each thing that has a limit which the cloud tells.
#[derive(Default)]
pub(crate) struct Room(BTreeMap<&'static str, (i64, i64)>);

/// What one of this kind counts as.
pub(crate) fn unit(kind: Kind) -> &'static str {
    match kind {
        Kind::Network => "networks",
        Kind::Subnet => "subnets",
        Kind::Router => "routers",
        Kind::Firewall => "security groups",
        Kind::Port => "ports",
        Kind::Address => "floating IPs",
        Kind::Balancer => "load balancers",
        Kind::Server => "servers",
        Kind::ServerGroup => "server groups",
        Kind::KeyPair => "key pairs",
        Kind::Credential => "application credentials",
        Kind::Volume => "volumes",
    }
}

pub(crate) async fn ask(api: &Api, session: &Session) -> Result<Room, Fault> {
    let get = async |service: Service, path: &str| {
        if !session.has(service) {
            return Ok(Value::Null);
        }
        Ok::<_, Fault>(api.call(&service.get(path)).await.unless(&[403, 404])?.unwrap_or_default())
    };
    let project = &session.project;
    let (compute, volume, network, balancer) = try_join4(
        get(Service::Compute, "limits"),
        get(Service::Volume, "limits"),
        get(Service::Network, &format!("quotas/{project}/details")),
        get(Service::Balancer, &format!("lbaas/quotas/{project}")),
    )
    .await?;
    let mut room = Room::default();
    let mut note = |unit, limit: &Value, used| {
        room.0
            .extend(limit.as_i64().filter(|limit| *limit >= 0).map(|limit| (unit, (limit, used))));
    };
    for (answer, unit, limit, used) in [
        (&compute, unit(Kind::Server), "maxTotalInstances", "totalInstancesUsed"),
        (&compute, CORES, "maxTotalCores", "totalCoresUsed"),
        (&compute, MEMORY, "maxTotalRAMSize", "totalRAMUsed"),
        (&compute, unit(Kind::ServerGroup), "maxServerGroups", "totalServerGroupsUsed"),
        (&volume, unit(Kind::Volume), "maxTotalVolumes", "totalVolumesUsed"),
        (&volume, DISK, "maxTotalVolumeGigabytes", "totalGigabytesUsed"),
    ] {
        let figures = &answer["limits"]["absolute"];
        note(unit, &figures[limit], figures.number(used));
    }
    let kinds =
        [Kind::Network, Kind::Subnet, Kind::Router, Kind::Firewall, Kind::Port, Kind::Address];
    let keys = kinds.map(|kind| (unit(kind), kind.terms().key));
    for (unit, key) in keys.into_iter().chain([(RULES, "security_group_rule")]) {
        let figures = &network["quota"][key];
        note(unit, &figures["limit"], figures.number("used") + figures.number("reserved"));
    }
    // Octavia does not tell the use.
    note(unit(Kind::Balancer), &balancer["quota"]["load_balancer"], 0);
    Ok(room)
}

pub(crate) fn shortages(listing: &Listing, demand: &Demand) -> Vec<Refusal> {
    let balancers = listing.anybodys(Kind::Balancer).count();
    let shortage = |(&thing, &needed): (&&str, &i64)| {
        let (limit, mut used) = *listing.lookups.room.0.get(thing)?;
        if thing == unit(Kind::Balancer) {
            used = i64::try_from(balancers).ok()?;
        }
        checks::shortage(thing, limit, used, needed)
    };
    demand.iter().filter_map(shortage).collect()
}
