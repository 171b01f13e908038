//! Refusals that read the same on every cloud.

use ipnet::Ipv4Net;
use kubewright_plan::Refusal;
use kubewright_plan::flows::Ways;
use kubewright_spec::Spec;

use crate::crews::{Crews, is_public_hop, section_of};
use crate::refusal;

pub const NEW_CLUSTER: &str = "put the old value back, or make a new cluster";

pub fn overlap(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

/// `nodes` may be a borrowed network's, which `validate` cannot see.
pub fn range_flaws(spec: &Spec, nodes: Ipv4Net) -> Vec<Refusal> {
    let (network, mut flaws) = (&spec.network, Vec::new());
    for (key, other) in [("pods", network.pods), ("services", network.services)] {
        if overlap(nodes, other) {
            let message = format!("the nodes' range {nodes} overlaps `network.{key}`, {other}");
            flaws.push(refusal(message, format!("choose another `network.{key}`")));
        }
    }
    if let Some(given) = network.cidr.filter(|given| *given != nodes) {
        let message = format!("`network.cidr` is {given}, and the borrowed network has {nodes}");
        flaws.push(refusal(message, "remove `network.cidr`"));
    }
    flaws
}

/// For a cloud that has no usual `machine` and `image`. `examples` say where to find one of each.
pub fn missing_settings(crews: &Crews, examples: [&str; 2]) -> Vec<Refusal> {
    let mut flaws = Vec::new();
    for (seat, own) in crews.iter().filter_map(|(seat, own)| Some((seat.as_ref()?, own))) {
        for ((key, value), example) in
            [("machine", &own.machine), ("image", &own.image)].into_iter().zip(examples)
        {
            let message = format!("`{}` has no `{key}`", section_of(seat));
            let hint = format!("give one {example}, there or in `nodeDefaults`");
            flaws.extend(value.is_none().then(|| refusal(message, hint)));
        }
    }
    flaws
}

pub fn unreachable_hops(crews: &Crews, ways: &Ways) -> Vec<Refusal> {
    let closed = crews.iter().filter(|(seat, own)| {
        own.public_address == Some(false) && is_public_hop(ways, seat.as_ref())
    });
    let refuse = |seat| {
        let message = format!(
            "SSH goes straight to `{}`, which has `publicAddress: false`",
            section_of(seat)
        );
        refusal(message, "remove that, or set `access.ssh.via: bastion`")
    };
    closed.filter_map(|(seat, _)| seat.as_ref()).map(refuse).collect()
}

/// `flaw` tells why the cloud would refuse a key and its value.
pub fn tag_flaws(
    spec: &Spec,
    crews: &Crews,
    flaw: fn(&str, &str) -> Option<&'static str>,
) -> Vec<Refusal> {
    let all = crews.values().flat_map(|own| &own.tags).chain(&spec.tags);
    all.filter_map(|(key, value)| {
        Some(refusal(format!("the tag `{key}` cannot be set"), flaw(key, value)?))
    })
    .collect()
}

pub fn shortage(thing: &str, limit: i64, used: i64, needed: i64) -> Option<Refusal> {
    (needed > 0 && used + needed > limit).then(|| {
        let message = format!(
            "the quota is {limit} {thing}, {used} are in use, and this plan needs {needed} more"
        );
        refusal(message, "free some, or ask the cloud's operator for a higher quota")
    })
}
