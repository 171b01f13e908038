//! The load balancers for the API and for ingress.

use std::collections::BTreeSet;

use kubewright_cloud::crews::seat_of;
use kubewright_cloud::fields::{Fields as _, agrees, merged};
use kubewright_cloud::fronts::Front;
use kubewright_node::API_SERVER_PORT;
use kubewright_plan::{Impact, Refusal, Seat, Verb};
use kubewright_spec::Exposure;
use serde_json::{Value, json};

use super::Change;
use super::vm::Vm;
use crate::Listing;
use crate::api::{Request, request};
use crate::layout::Crew;
use crate::part::{Kind, Resource};
use crate::proposal::{Proposal, Stage};

const LONGEST_NAME: usize = 32;
const WITHOUT_API: &str = "a load balancer in the public cloud would admit everybody, so the API has none: each control plane serves it on port 6443, and the kubeconfig has a context for each";

/// Those that are made.
pub(crate) fn fronts(listing: &Listing) -> Vec<Front> {
    let mut all = Front::all(&listing.ways);
    all.retain(|own| !own.is_api() || listing.balances_api());
    all
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    if !proposal.listing.balances_api() {
        proposal.warnings.insert(WITHOUT_API.to_owned());
    }
    for front in fronts(proposal.listing) {
        balancer(proposal, &front);
    }
}

fn check(wish: &Front) -> Value {
    if wish.is_api() {
        json!({"Protocol": "HTTPS", "Port": API_SERVER_PORT, "Path": "/readyz"})
    } else {
        json!({"Protocol": "TCP", "Port": wish.ports.first().map(|ports| ports.1)})
    }
}

fn listener((own, backend): (u16, u16)) -> Value {
    json!({"LoadBalancerPort": own, "LoadBalancerProtocol": "TCP", "BackendPort": backend, "BackendProtocol": "TCP"})
}

/// The subregion in which a new one is made.
pub(crate) fn home_zone(listing: &Listing) -> String {
    let crew =
        Crew { seat: Some(&Seat::ControlPlane), settings: &listing.spec.control_plane_settings() };
    listing.zones_of(crew).into_iter().next().unwrap_or_default()
}

/// The id, which is empty in the public cloud.
pub(crate) fn subnet_of(balancer: &Resource) -> &str {
    balancer.fields["Subnets"][0].as_str().unwrap_or_default()
}

/// One of another type than its placement's is made again.
pub(crate) fn is_of_type(listing: &Listing, balancer: &Resource, place: &Value) -> bool {
    !listing.has_net() || balancer.fields["LoadBalancerType"] == place["LoadBalancerType"]
}

/// It lies in one subnet, and serves every subregion from there.
pub(crate) fn placement(listing: &Listing, wish: &Front) -> Result<Value, Refusal> {
    let zone = home_zone(listing);
    if !listing.has_net() {
        return Ok(json!({"SubregionNames": [zone]}));
    }
    let is_public = wish.exposure == Exposure::Public;
    let borrowed = listing.borrowed_subnets(is_public).next().map(|own| own.id.as_str());
    let subnet =
        borrowed.map_or_else(|| listing.subnet_in(is_public || listing.makes_net(), &zone), Ok)?;
    Ok(json!({
        "Subnets": [subnet],
        "LoadBalancerType": if is_public { "internet-facing" } else { "internal" },
        "SecurityGroups": [listing.id_of(&Kind::Firewall.named(wish.name))],
    }))
}

fn on(balancer: &Resource, action: &str, fields: Value) -> Request {
    request(action, merged(json!({"LoadBalancerName": balancer.id}), fields))
}

pub(crate) fn dismissal(balancer: &Resource, vms: &[&str]) -> Request {
    on(balancer, "UnlinkLoadBalancerBackendMachines", json!({"BackendVmIds": vms}))
}

fn balancer(proposal: &mut Proposal<'_>, wish: &Front) {
    let (listing, part) = (proposal.listing, Kind::Balancer.named(wish.name));
    let Some(place) = proposal.vet(placement(listing, wish)) else { return };
    let is_other_type = |own: &&Resource| !is_of_type(listing, own, &place);
    if let Some(found) = listing.find(&part).filter(is_other_type).filter(|own| !own.is_going()) {
        let summary = part.summary(Verb::Delete, format!("it is not {}", wish.exposure));
        proposal.clear(found, summary.with_impact(Impact::Destructive));
    }
    let listeners: Vec<_> = wish.ports.iter().copied().map(listener).collect();
    let body = json!({"LoadBalancerName": listing.names.within(LONGEST_NAME, wish.name), "Listeners": listeners});
    let Some(found) = proposal.ensure(
        Stage::Machines,
        &part,
        wish.exposure.to_string(),
        merged(body, place.clone()),
    ) else {
        return;
    };

    let mut mend =
        |detail: &str, request| proposal.mend(Stage::Wiring, &part, detail, vec![request]);
    let present = found.fields.list("Listeners");
    let stale = present.iter().filter(|own| !listeners.iter().any(|wanted| agrees(own, wanted)));
    let stale: Vec<_> = stale.map(|own| &own["LoadBalancerPort"]).collect();
    if !stale.is_empty() {
        mend(
            &format!("drop the ports {}", json!(stale)),
            on(found, "DeleteLoadBalancerListeners", json!({"LoadBalancerPorts": stale})),
        );
    }
    let missing: Vec<_> =
        listeners.iter().filter(|wanted| !present.iter().any(|own| agrees(own, wanted))).collect();
    if !missing.is_empty() {
        mend("listeners", on(found, "CreateLoadBalancerListeners", json!({"Listeners": missing})));
    }
    // The quickest that Outscale allows.
    let timing =
        json!({"CheckInterval": 5, "Timeout": 4, "HealthyThreshold": 2, "UnhealthyThreshold": 2});
    let settings = [
        ("HealthCheck", "health check", merged(check(wish), timing)),
        ("SecurityGroups", "security groups", place["SecurityGroups"].clone()),
    ];
    for (key, detail, wanted) in settings {
        if !wanted.is_null() && !agrees(&found.fields[key], &wanted) {
            mend(detail, on(found, "UpdateLoadBalancer", json!({key: wanted})));
        }
    }
    backends(proposal, found, &wish.seats);
}

/// A node that is to leave serves until it has been drained.
fn backends(proposal: &mut Proposal<'_>, balancer: &Resource, seats: &[Seat]) {
    let (listing, part) = (proposal.listing, &balancer.part);
    let mut linked: BTreeSet<_> = balancer.fields.texts("BackendVmIds").collect();
    let wanted = listing.vms().filter(|own| {
        !own.0.is_going() && seat_of(own.name()).is_some_and(|seat| seats.contains(&seat))
    });
    let missing = wanted.filter(|own| !linked.remove(own.0.id.as_str()));
    let (names, ids): (Vec<_>, Vec<_>) = missing.map(|own| (own.name(), &own.0.id)).unzip();
    if !ids.is_empty() {
        let link = on(balancer, "LinkLoadBalancerBackendMachines", json!({"BackendVmIds": ids}));
        proposal.mend(Stage::Wiring, part, format!("take in {}", names.join(", ")), vec![link]);
    }
    let is_leaving =
        |own: &Vm<'_>| own.is_node() && !proposal.crews.contains_key(&seat_of(own.name()));
    for vm in listing.vms().filter(is_leaving) {
        linked.remove(vm.0.id.as_str());
    }
    // Outscale drops a VM that has gone by itself, and takes no call about it.
    let stale: Vec<_> = listing
        .anybodys(Kind::Vm)
        .map(|own| own.id.as_str())
        .filter(|id| linked.contains(id))
        .collect();
    if !stale.is_empty() {
        let summary = part
            .summary(Verb::Update, format!("take out {}", stale.join(", ")))
            .with_impact(Impact::Disruptive);
        proposal.add(Stage::Trim, part, Change::Calls(vec![dismissal(balancer, &stale)]), summary);
    }
}
