//! Tags: ours, the user's, and those that Outscale's cloud controller looks for.

use kubewright_cloud::crews::{NODES, seat_of};
use kubewright_cloud::tags::{Retagging, Tags, signed};
use kubewright_cloud::{Names, OWNER_KEY};
use kubewright_plan::Seat;
use serde_json::{Value, json};

use crate::Listing;
use crate::api::{Request, request};
use crate::part::{Kind, Part, Resource};

/// Without it, security groups do not apply within a subnet. A Net takes it only while it has none.
pub(crate) const FILTERS_SUBNETS: &str = "osc.fcu.enable_lan_security_groups";
const LONGEST: usize = 255;

/// Why it cannot be set.
pub(crate) fn flaw(key: &str, value: &str) -> Option<&'static str> {
    if ["kubewright.", "OscK8s", "osc.fcu.eip."].iter().any(|start| key.starts_with(start)) {
        Some("its key is reserved")
    } else if key.trim().is_empty() || key.chars().count().max(value.chars().count()) > LONGEST {
        Some("a key has 1 to 255 characters, and a value at most 255")
    } else {
        None
    }
}

pub(crate) fn cluster_key(names: &Names) -> String {
    format!("OscK8sClusterID/{}", names.for_controllers())
}

pub(crate) fn is_a_controllers(names: &Names, resource: &Resource) -> bool {
    matches!(resource.part.kind, Kind::Balancer | Kind::Firewall | Kind::Volume)
        && resource.tag(&cluster_key(names)) == "owned"
}

/// Our own load balancers and their groups have none, or the controller would take them for its own.
fn for_controller(names: &Names, Part { kind, name }: &Part) -> Vec<(String, String)> {
    let owned = (cluster_key(names), "owned".to_owned());
    let role = |role: &str| (format!("OscK8sRole/{role}"), String::new());
    match kind {
        Kind::Net | Kind::RouteTable => vec![owned],
        Kind::Subnet if name.starts_with("public-") => vec![owned, role("service")],
        Kind::Subnet if name.starts_with("private-") => vec![owned, role("service.internal")],
        Kind::Firewall if name == NODES => {
            vec![owned, (format!("OscK8sMainSG/{}", names.for_controllers()), "True".into())]
        }
        Kind::Firewall if Seat::from_tag(name) == Some(Seat::ControlPlane) => {
            vec![role("controlplane")]
        }
        Kind::Vm if seat_of(name).is_some() => vec![owned, ("OscK8sNodeName".into(), name.clone())],
        _ => Vec::new(),
    }
}

/// `more` goes over the cluster's tags.
pub(crate) fn wanted(listing: &Listing, part: &Part, more: Tags) -> Tags {
    let names = &listing.names;
    let name = [("Name".to_owned(), names.of(&part.name))].into_iter();
    let all = name.chain(listing.spec.tags.clone()).chain(more).chain(for_controller(names, part));
    let mut all = signed(all.collect());
    all.insert(OWNER_KEY.to_owned(), names.mark(&part.name));
    all
}

pub(crate) fn list(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

pub(crate) fn setting(kind: Kind, id: &str, tags: &Tags) -> Request {
    match kind {
        Kind::Balancer => request(
            "CreateLoadBalancerTags",
            json!({"LoadBalancerNames": [id], "Tags": list(tags)}),
        ),
        _ => request("CreateTags", json!({"ResourceIds": [id], "Tags": list(tags)})),
    }
}

/// `tags` have the values that the resource has.
pub(crate) fn removal(kind: Kind, id: &str, tags: &Tags) -> Request {
    if kind == Kind::Balancer {
        let keys: Value = tags.keys().map(|key| json!({"Key": key})).collect();
        return request("DeleteLoadBalancerTags", json!({"LoadBalancerNames": [id], "Tags": keys}));
    }
    request("DeleteTags", json!({"ResourceIds": [id], "Tags": list(tags)}))
}

/// The removal comes first, while the resource still tells which keys were ours.
pub(crate) fn requests(resource: &Resource, Retagging { set, remove }: &Retagging) -> Vec<Request> {
    let (kind, id) = (resource.part.kind, &resource.id);
    let stale: Tags =
        remove.iter().map(|key| (key.clone(), resource.tag(key).to_owned())).collect();
    let removal = (!stale.is_empty()).then(|| removal(kind, id, &stale));
    removal.into_iter().chain((!set.is_empty()).then(|| setting(kind, id, set))).collect()
}
