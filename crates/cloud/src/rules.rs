//! The rules of security groups, as they are and as `apply` leaves them.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use kubewright_exposure::EVERYWHERE;

use crate::crews::Berth;
use crate::openings::{Opening, Openings, Peer};

/// A rule's id, which is empty if it has none, and what it allows, if that can be told.
pub type Entry = (String, Option<Opening>);

/// By name.
pub type Groups = BTreeMap<String, Rules>;

#[derive(Default)]
pub struct Rules {
    pub inbound: Vec<Entry>,
    pub outbound: Vec<Entry>,
}

fn anything(range: Ipv4Net) -> Vec<Entry> {
    let opening = Opening { from: Peer::Range(range), protocol: String::new(), ports: (0, 0) };
    vec![(String::new(), Some(opening))]
}

impl Rules {
    /// They let everything out.
    pub fn admitting(inbound: Vec<Entry>) -> Self {
        Self { inbound, outbound: anything(EVERYWHERE) }
    }

    /// In both directions.
    pub fn open_to(range: Ipv4Net) -> Self {
        Self { inbound: anything(range), outbound: anything(range) }
    }
}

/// Gives the wanted groups just their openings. A rule that exists keeps its id.
pub fn converge(groups: &mut Groups, wanted: Openings) {
    for (name, openings) in wanted {
        let found = groups.remove(&name).unwrap_or_default().inbound.into_iter();
        let mut ids: BTreeMap<_, _> = found.filter_map(|(id, own)| Some((own?, id))).collect();
        let inbound =
            openings.into_keys().map(|own| (ids.remove(&own).unwrap_or_default(), Some(own)));
        groups.insert(name, Rules::admitting(inbound.collect()));
    }
}

/// The user's groups of a machine where they cannot be looked up, by names that none of ours has.
pub fn unlisted(berth: &Berth<'_>) -> Vec<String> {
    berth.settings.security_groups.iter().flatten().map(|name| format!("`{name}`")).collect()
}
