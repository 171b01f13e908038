//! Where each machine goes: its subregion, its subnet and its addresses.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_cloud::crews::{API, Berth, NODES, USUAL_RANGE, is_public_hop, seat_of};
use kubewright_cloud::refusal;
use kubewright_node::NodeName;
use kubewright_plan::{ApiEndpoint, Refusal, Seat};
use kubewright_spec::{NodeSettings, OutscaleMode, Source};

use crate::Listing;
use crate::part::{Kind, Resource};

const USUAL_USER: &str = "outscale";
const USUAL_ZONES: usize = 3;
/// After the most control planes that a cluster can have.
const SPARE_PLACE: u32 = 7;

/// The machines of one seat, or one that is no node.
#[derive(Clone, Copy)]
pub(crate) struct Crew<'a> {
    pub(crate) seat: Option<&'a Seat>,
    pub(crate) settings: &'a NodeSettings,
}

impl<'a> From<&'a Berth<'a>> for Crew<'a> {
    fn from(berth: &'a Berth<'a>) -> Self {
        Self { seat: berth.seat.as_ref(), settings: berth.settings }
    }
}

pub(crate) fn subnet_name(is_public: bool, zone: &str) -> String {
    format!("{}-{zone}", if is_public { "public" } else { "private" })
}

pub(crate) fn is_everywhere(sources: &[Source]) -> bool {
    sources.contains(&Source::Range(Ipv4Net::default()))
}

impl Listing {
    pub(crate) fn user(&self) -> &str {
        self.spec.access.ssh.user.as_deref().unwrap_or(USUAL_USER)
    }

    pub(crate) fn has_net(&self) -> bool {
        self.settings().mode == OutscaleMode::Net
    }

    pub(crate) fn makes_net(&self) -> bool {
        self.has_net() && self.settings().net.is_none()
    }

    /// Empty until it exists, and in the public cloud.
    pub(crate) fn net_id(&self) -> &str {
        let own = if self.makes_net() { self.id_of(&Kind::Net.named(NODES)) } else { "" };
        self.settings().net.as_deref().unwrap_or(own)
    }

    pub(crate) fn net_range(&self) -> Ipv4Net {
        let borrowed = self.others(Kind::Net).find(|own| own.id == self.net_id());
        let range = borrowed.and_then(|own| own.text("IpRange").parse().ok());
        range.or(self.spec.network.cidr).unwrap_or(USUAL_RANGE)
    }

    /// Those that the file names, as far as they exist.
    pub(crate) fn borrowed_subnets(&self, is_public: bool) -> impl Iterator<Item = &Resource> {
        let settings = self.settings();
        let ids = if is_public { &settings.public_subnets } else { &settings.private_subnets };
        ids.iter().filter_map(|id| self.others(Kind::Subnet).find(|own| own.id == *id))
    }

    pub(crate) fn is_public(&self, crew: Crew<'_>) -> bool {
        !self.has_net()
            || crew.settings.public_address.unwrap_or(is_public_hop(&self.ways, crew.seat))
    }

    pub(crate) fn is_behind_nat(&self, vm: &Resource) -> bool {
        let ours =
            self.all(Kind::Subnet).filter(|own| own.part.name.starts_with(&subnet_name(false, "")));
        ours.chain(self.borrowed_subnets(false)).any(|own| own.id == vm.text("SubnetId"))
    }

    pub(crate) fn zones_of(&self, crew: Crew<'_>) -> Vec<String> {
        let mut zones = crew.settings.zones.as_ref().unwrap_or(&self.settings().zones).clone();
        if zones.is_empty() {
            let subnets = self.borrowed_subnets(self.is_public(crew));
            zones.extend(subnets.map(|own| own.text("SubregionName").to_owned()));
        }
        if zones.is_empty() {
            zones.extend(self.lookups.zones.iter().take(USUAL_ZONES).cloned());
        }
        if crew.seat.is_none() {
            zones.truncate(1);
        }
        zones
    }

    /// The range of the crew's own subnet, if it has one.
    pub(crate) fn own_range(&self, crew: Crew<'_>) -> Option<Ipv4Net> {
        self.spec.control_plane.subnet.filter(|_| crew.seat == Some(&Seat::ControlPlane))
    }

    /// The name of the crew's subnet in a Net that we make.
    pub(crate) fn subnet_part(&self, crew: Crew<'_>, zone: &str) -> String {
        let shared = || subnet_name(self.is_public(crew), zone);
        self.own_range(crew).map_or_else(shared, |_| Seat::ControlPlane.tag())
    }

    /// The id, which is empty until it exists and in the public cloud.
    pub(crate) fn subnet_in(&self, is_public: bool, zone: &str) -> Result<&str, Refusal> {
        if self.settings().net.is_none() || self.is_offline() {
            return Ok(self.id_of(&Kind::Subnet.named(subnet_name(is_public, zone))));
        }
        let found = self.borrowed_subnets(is_public).find(|own| own.text("SubregionName") == zone);
        found.map(|own| own.id.as_str()).ok_or_else(|| {
            let key = if is_public { "publicSubnets" } else { "privateSubnets" };
            let hint = "add one, or change `zones`, `publicAddress` or `access`";
            refusal(format!("`provider.outscale.{key}` has no subnet in {zone}"), hint)
        })
    }

    pub(crate) fn subnet_of(&self, crew: Crew<'_>, zone: &str) -> Result<&str, Refusal> {
        match self.own_range(crew) {
            Some(_) => Ok(self.id_of(&Kind::Subnet.named(Seat::ControlPlane.tag()))),
            None => self.subnet_in(self.is_public(crew), zone),
        }
    }

    /// By `firstAddress`. The spare has one too, or it might be given another control plane's.
    pub(crate) fn chosen_address(&self, machine: &str) -> Option<Ipv4Addr> {
        let first = self.spec.control_plane.first_address?;
        let number = machine.strip_prefix(&Seat::ControlPlane.tag())?.strip_prefix('-')?;
        let place = match number {
            "spare" => SPARE_PLACE,
            number => number.parse::<u32>().ok()?.checked_sub(1)?,
        };
        first.to_bits().checked_add(place).map(Ipv4Addr::from_bits)
    }

    pub(crate) fn public_address(&self, name: &str) -> Option<&str> {
        Some(self.find(&Kind::Address.named(name))?.text("PublicIp"))
    }

    /// In the public cloud, a load balancer admits everybody.
    pub(crate) fn balances_api(&self) -> bool {
        self.has_net() || is_everywhere(&self.spec.access.api.from)
    }

    pub(crate) fn api_endpoint(&self) -> Option<ApiEndpoint> {
        if self.balances_api() {
            let host = self.find(&Kind::Balancer.named(API))?.text("DnsName");
            return Some(ApiEndpoint::balanced(host.to_owned(), self.ways.api_port, Vec::new()));
        }
        // Their public IPs outlast their VMs, so a replacement changes no certificate.
        let own = self
            .all(Kind::Address)
            .filter(|own| seat_of(&own.part.name) == Some(Seat::ControlPlane));
        ApiEndpoint::unbalanced(
            own.map(|own| (NodeName::new(&own.part.name), own.text("PublicIp").to_owned()))
                .collect(),
        )
    }
}
