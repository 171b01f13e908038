//! Where the cluster file puts things: zones, subnets, kinds of machine, and their groups.

use std::collections::BTreeSet;

use kubewright_cloud::crews::{BASTION, section_of};
use kubewright_node::Cpu;
use kubewright_plan::{PinnedImage, Seat};
use kubewright_spec::{NodeSettings, Pool, Size};

use crate::Listing;
use crate::part::{Kind, Part, Ref};
use crate::resources::network;

pub(crate) const USUAL_ZONE_COUNT: usize = 3;
const USUAL_MACHINE: &str = "m6i.large";
const USUAL_BASTION: &str = "t3.micro";
const NODE_GIB: u64 = 50;
const BASTION_GIB: u64 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tier {
    Private,
    Public,
}

impl Tier {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Public => "public",
        }
    }

    pub(crate) fn subnet(self, zone: &str) -> Part {
        Kind::Subnet.named(format!("{}-{zone}", self.as_str()))
    }
}

/// Machines that are launched alike: those of a seat, or the bastion.
pub(crate) struct Crew {
    pub(crate) name: String,
    pub(crate) seat: Option<Seat>,
    pub(crate) settings: NodeSettings,
    pub(crate) pool: Option<Pool>,
}

impl Crew {
    pub(crate) fn machine(&self) -> &str {
        let usual = if self.seat.is_some() { USUAL_MACHINE } else { USUAL_BASTION };
        self.settings.machine.as_deref().unwrap_or(usual)
    }

    pub(crate) fn gibibytes(&self) -> u64 {
        let usual = if self.seat.is_some() { NODE_GIB } else { BASTION_GIB };
        self.settings.disk.size.map_or(usual, Size::gibibytes)
    }

    pub(crate) fn tier(&self) -> Tier {
        if self.settings.public_address == Some(true) { Tier::Public } else { Tier::Private }
    }

    /// Where the cluster file has it.
    pub(crate) fn key(&self) -> String {
        self.seat.as_ref().map_or_else(|| "access.ssh.bastion".to_owned(), section_of)
    }
}

pub(crate) struct GroupLayout {
    pub(crate) part: Part,
    pub(crate) subnets: Vec<Ref>,
    pub(crate) min: i32,
    pub(crate) initial: i32,
    pub(crate) max: i32,
}

impl Listing {
    pub(crate) fn vpc(&self) -> Ref {
        self.settings().vpc.clone().map_or_else(|| network::vpc().into(), Ref::Given)
    }

    /// Of a VPC of our own. Without the file's word, those that it has already.
    pub(crate) fn zones(&self) -> Vec<String> {
        if !self.settings().zones.is_empty() {
            return self.settings().zones.clone();
        }
        let mut zones = self.facts.network.zones();
        for zone in &self.lookups.zones {
            if zones.len() < USUAL_ZONE_COUNT {
                zones.insert(zone.clone());
            }
        }
        zones.into_iter().collect()
    }

    /// Each with its zone, which is unknown for a borrowed one in an offline plan.
    pub(crate) fn subnets(&self, tier: Tier) -> Vec<(Option<String>, Ref)> {
        let aws = self.settings();
        if aws.vpc.is_none() {
            let own = |zone: String| (Some(zone.clone()), tier.subnet(&zone).into());
            return self.zones().into_iter().map(own).collect();
        }
        let ids = if tier == Tier::Private { &aws.private_subnets } else { &aws.public_subnets };
        let borrowed = ids.iter().map(|id| {
            let zone =
                self.lookups.subnets.get(id).and_then(|found| found.availability_zone.clone());
            (zone, Ref::Given(id.clone()))
        });
        borrowed.filter(|(zone, _)| is_among(zone.as_ref(), &aws.zones)).collect()
    }

    /// The first of each zone, as a load balancer takes them.
    pub(crate) fn one_subnet_a_zone(&self, tier: Tier) -> Vec<Ref> {
        first_of_each_zone(self.subnets(tier))
    }

    pub(crate) fn crews(&self) -> Vec<Crew> {
        let (spec, seat) = (&self.spec, Seat::ControlPlane);
        let settings = spec.control_plane_settings();
        let mut crews = vec![Crew { name: seat.tag(), seat: Some(seat), settings, pool: None }];
        for (name, pool) in &spec.pools {
            let (seat, settings) = (Seat::Pool(name.to_string()), spec.pool_settings(name));
            crews.push(Crew {
                name: seat.tag(),
                seat: Some(seat),
                settings,
                pool: Some(pool.clone()),
            });
        }
        if self.ways.makes_bastion {
            let settings = NodeSettings {
                machine: spec.access.ssh.bastion.as_ref().and_then(|own| own.machine.clone()),
                public_address: Some(true),
                tags: spec.node_defaults.tags.clone(),
                ..NodeSettings::default()
            };
            crews.push(Crew { name: BASTION.to_owned(), seat: None, settings, pool: None });
        }
        crews
    }

    pub(crate) fn subnets_of(&self, crew: &Crew) -> Vec<(Option<String>, Ref)> {
        let mut subnets = self.subnets(crew.tier());
        let zones = crew.settings.zones.as_deref().unwrap_or_default();
        subnets.retain(|(zone, _)| is_among(zone.as_ref(), zones));
        subnets
    }

    /// Each control plane has a group to itself, in one zone.
    pub(crate) fn groups_of(&self, crew: &Crew) -> Vec<GroupLayout> {
        let subnets = self.subnets_of(crew);
        if crew.seat == Some(Seat::ControlPlane) {
            let places = (1..=self.spec.control_plane_count())
                .zip(first_of_each_zone(subnets).into_iter().cycle());
            let alone = |(number, subnet)| {
                let part = Kind::Group.named(format!("{}-{number}", crew.name));
                GroupLayout { part, subnets: vec![subnet], min: 1, initial: 1, max: 1 }
            };
            return places.map(alone).collect();
        }
        let sizes = crew.pool.as_ref().map_or([1; 3], |pool| {
            let min = pool.autoscale.as_ref().map_or(pool.initial_count(), |bounds| bounds.min);
            [min, pool.initial_count(), pool.max_count()]
        });
        let [min, initial, max] = sizes.map(u32::cast_signed);
        let subnets = subnets.into_iter().map(|(_, subnet)| subnet).collect();
        vec![GroupLayout { part: Kind::Group.named(&crew.name), subnets, min, initial, max }]
    }

    /// Of the group with this name at AWS, if the file asks for it.
    pub(crate) fn layout_of(&self, name: &str) -> Option<GroupLayout> {
        let mut all = self.crews().into_iter().flat_map(|crew| self.groups_of(&crew));
        all.find(|layout| self.names.of(&layout.part) == name)
    }

    pub(crate) fn cpu_of(&self, crew: &Crew) -> Cpu {
        self.lookups.cpus.get(crew.machine()).copied().unwrap_or(Cpu::Amd64)
    }

    /// The name under which the state pins the crew's image.
    pub(crate) fn image_key(&self, crew: &Crew) -> String {
        let wanted = crew.settings.image.as_deref().unwrap_or("ubuntu-lts");
        format!("{wanted} for {}", self.cpu_of(crew))
    }

    pub(crate) fn image_of(&self, crew: &Crew) -> Option<&PinnedImage> {
        let key = self.image_key(crew);
        self.lookups.images.get(&key).or_else(|| self.record.as_ref()?.images.get(&key))
    }
}

fn is_among(zone: Option<&String>, zones: &[String]) -> bool {
    zones.is_empty() || zone.is_none_or(|zone| zones.contains(zone))
}

fn first_of_each_zone(mut subnets: Vec<(Option<String>, Ref)>) -> Vec<Ref> {
    let mut seen = BTreeSet::new();
    subnets.retain(|(zone, _)| zone.clone().is_none_or(|zone| seen.insert(zone)));
    subnets.into_iter().map(|(_, subnet)| subnet).collect()
}
