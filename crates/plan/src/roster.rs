//! The nodes that a cluster file asks for.

use std::collections::BTreeMap;

use kubewright_node::{NodeName, Role};
use kubewright_spec::Spec;

/// A node's place in the cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seat {
    ControlPlane,
    Pool(String),
}

impl Seat {
    pub fn role(&self) -> Role {
        match self {
            Self::ControlPlane => Role::ControlPlane,
            Self::Pool(_) => Role::Worker,
        }
    }

    pub fn pool(&self) -> Option<&str> {
        match self {
            Self::ControlPlane => None,
            Self::Pool(pool) => Some(pool),
        }
    }
}

/// Control planes first, then each pool; within each, by number.
#[derive(Debug, Clone)]
pub struct Roster {
    order: Vec<NodeName>,
    seats: BTreeMap<NodeName, Seat>,
}

impl Roster {
    pub fn of(spec: &Spec) -> Self {
        let pools = spec
            .pools
            .iter()
            .map(|(name, pool)| (Seat::Pool(name.to_string()), pool.initial_count()));
        let mut roster = Self { order: Vec::new(), seats: BTreeMap::new() };
        for (seat, count) in
            std::iter::once((Seat::ControlPlane, spec.control_plane_count())).chain(pools)
        {
            for number in 1..=count {
                let name =
                    NodeName::new(format!("{}-{number}", seat.pool().unwrap_or("control-plane")));
                roster.order.push(name.clone());
                roster.seats.insert(name, seat.clone());
            }
        }
        roster
    }

    pub fn iter(&self) -> impl Iterator<Item = (&NodeName, &Seat)> {
        self.order.iter().map(|name| (name, &self.seats[name]))
    }

    pub fn names(&self) -> impl Iterator<Item = &NodeName> {
        self.order.iter()
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &NodeName> {
        self.iter().filter(move |(_, seat)| seat.role() == role).map(|(name, _)| name)
    }

    pub fn seat(&self, node: &NodeName) -> Option<&Seat> {
        self.seats.get(node)
    }
}
