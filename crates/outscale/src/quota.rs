//! Whether the account has room for all that a plan creates.

use std::collections::BTreeMap;

use kubewright_cloud::checks::shortage;
use kubewright_cloud::fields::Fields as _;
use kubewright_node::FailureKind;
use kubewright_plan::Refusal;
use serde_json::json;

use crate::api::{Api, Class, Fault};
use crate::part::Kind;

/// The API's name for it, and ours.
pub(crate) type Quota = (&'static str, &'static str);

pub(crate) const CORES: Quota = ("core_limit", "cores");
pub(crate) const MEMORY: Quota = ("memory_limit", "GiB of memory");
pub(crate) const DISK: Quota = ("volume_size_limit", "GiB of volumes");
pub(crate) const IOPS: Quota = ("iops_limit", "IOPS");

/// How much of each thing a plan adds.
pub(crate) type Demand = BTreeMap<Quota, i64>;

/// The limit and the use of each thing, as they were when the command began.
#[derive(Default)]
pub(crate) struct Room(BTreeMap<String, (i64, i64)>);

pub(crate) fn of(kind: Kind) -> Option<Quota> {
    Some(match kind {
        Kind::Net => ("vpc_limit", "Nets"),
        Kind::Gateway => ("igw_limit", "internet services"),
        Kind::Nat => ("nat_gateway_limit", "NAT services"),
        Kind::Firewall => ("sg_limit", "security groups"),
        Kind::Address => ("ip_limit", "public IPs"),
        Kind::Balancer => ("lb_limit", "load balancers"),
        Kind::Vm => ("vm_limit", "VMs"),
        Kind::Volume => ("volume_limit", "volumes"),
        Kind::Snapshot => ("snapshot_limit", "snapshots"),
        Kind::Subnet | Kind::RouteTable | Kind::KeyPair | Kind::Image => return None,
    })
}

impl Room {
    pub(crate) async fn ask(api: &Api) -> Result<Self, Fault> {
        let types = match api.list("Quota", json!({})).await {
            // A key may lack the right. A quota then shows at the call that meets it.
            Err(fault)
                if fault.class == Class::Other && fault.failure.kind == FailureKind::Permanent =>
            {
                Vec::new()
            }
            outcome => outcome?,
        };
        let all = types
            .iter()
            .filter(|own| own["QuotaType"] == "global")
            .flat_map(|own| own.list("Quotas"));
        // A limit of 0 is none.
        let limited = all.filter(|own| own.number("MaxValue") > 0);
        Ok(Self(
            limited
                .map(|own| {
                    (own.text("Name").into(), (own.number("MaxValue"), own.number("UsedValue")))
                })
                .collect(),
        ))
    }

    pub(crate) fn shortages(&self, demand: &Demand) -> Vec<Refusal> {
        let check = |(&(name, thing), &needed): (&Quota, &i64)| {
            let (limit, used) = *self.0.get(name)?;
            shortage(thing, limit, used, needed)
        };
        demand.iter().filter_map(check).collect()
    }
}
