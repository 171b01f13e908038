//! The machines that the file asks for, on a cloud where the command makes each one.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_node::NodeName;
use kubewright_plan::flows::Ways;
use kubewright_plan::{Intent, Mission, Roster, Seat};
use kubewright_spec::{Exposure, NodeSettings, Spec, SshRoute};

pub const NODES: &str = "nodes";
pub const BASTION: &str = "bastion";
pub const API: &str = "api";
pub const INGRESS: &str = "ingress";
pub const USUAL_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 16);

/// The settings of each seat's machines, and under `None` those of the bastion.
pub type Crews = BTreeMap<Option<Seat>, NodeSettings>;

/// A machine that is wanted.
pub struct Berth<'a> {
    pub name: NodeName,
    /// Absent for a machine that is no node.
    pub seat: Option<Seat>,
    pub settings: &'a NodeSettings,
}

/// A node's name has its seat in it.
pub fn seat_of(machine: &str) -> Option<Seat> {
    let (prefix, _) = machine.rsplit_once('-')?;
    let is_control_plane = prefix == Seat::ControlPlane.tag();
    Some(if is_control_plane { Seat::ControlPlane } else { Seat::Pool(prefix.to_owned()) })
}

pub fn berths<'a>(crews: &'a Crews, roster: &Roster) -> Vec<Berth<'a>> {
    let nodes = roster.iter().map(|(name, seat)| (name.clone(), Some(seat.clone())));
    let all = [(NodeName::new(BASTION), None)].into_iter().chain(nodes);
    all.filter_map(|(name, seat)| Some(Berth { settings: crews.get(&seat)?, name, seat })).collect()
}

impl Berth<'_> {
    /// Whether this command may throw its machine away, though that works. `replace` goes through the bastion.
    pub fn may_be_cleared(&self, intent: &Intent) -> bool {
        self.name.as_str() != BASTION || !matches!(intent.mission, Mission::Replace { .. })
    }
}

pub fn crews(spec: &Spec) -> Crews {
    let control_plane = spec.control_plane_settings();
    let bastion = Ways::of(spec).makes_bastion.then(|| {
        let machine = spec.access.ssh.bastion.as_ref().and_then(|own| own.machine.clone());
        let (machine, image) = (machine.or(control_plane.machine), control_plane.image);
        (None, NodeSettings { machine, image, ..NodeSettings::default() })
    });
    Seat::all_of(spec)
        .map(|seat| (Some(seat.clone()), seat.settings(spec)))
        .chain(bastion)
        .collect()
}

/// The section of the file that has a seat's settings.
pub fn section_of(seat: &Seat) -> String {
    seat.pool().map_or("controlPlane".into(), |pool| format!("pools.{pool}"))
}

/// Whether SSH comes to such machines straight from the internet.
pub fn is_public_hop(ways: &Ways, seat: Option<&Seat>) -> bool {
    let is_first = match ways.ssh {
        SshRoute::Bastion => seat.is_none(),
        SshRoute::ControlPlane => seat.is_none_or(|seat| *seat == Seat::ControlPlane),
        SshRoute::Direct => true,
    };
    is_first && ways.ssh_exposure == Exposure::Public
}

/// How many nodes each seat has in each zone.
pub struct Spread(BTreeMap<(Option<Seat>, String), usize>);

impl Spread {
    /// From the name and the zone of each machine.
    pub fn of<'a>(machines: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut counts = BTreeMap::new();
        for (name, zone) in machines {
            let seat = seat_of(name);
            // A spare will go, and the node that it stands in for takes the zone that was left.
            if seat.as_ref().is_none_or(|seat| seat.spare().as_str() != name) {
                *counts.entry((seat, zone.to_owned())).or_default() += 1;
            }
        }
        Self(counts)
    }

    pub fn next<'a>(&mut self, berth: &Berth<'_>, zones: &'a [String]) -> Option<&'a str> {
        let key = |zone: &String| (berth.seat.clone(), zone.clone());
        let zone = zones.iter().min_by_key(|zone| self.0.get(&key(zone)))?;
        *self.0.entry(key(zone)).or_default() += 1;
        Some(zone)
    }
}
