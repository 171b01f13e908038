//! What can be told to be wrong before anything is made.

use std::collections::BTreeSet;

use ipnet::Ipv4Net;
use kubewright_cloud::checks::{
    NEW_CLUSTER, missing_settings, range_flaws, tag_flaws, unreachable_hops,
};
use kubewright_cloud::crews::{Crews, NODES, crews, is_public_hop, seat_of};
use kubewright_cloud::{OWNER_KEY, refusal};
use kubewright_node::API_SERVER_PORT;
use kubewright_plan::{Refusal, Seat};
use kubewright_spec::{Exposure, NetworkPlugin};

use crate::Listing;
use crate::layout::{Crew, is_everywhere};
use crate::part::Kind;
use crate::resources::tags;

/// Outscale keeps a subnet's first four addresses, and its last.
const RESERVED: u32 = 4;

impl Listing {
    /// Why what was listed may not be all that the cluster has.
    pub(crate) fn blind_spots(&self) -> Vec<Refusal> {
        let elsewhere = self.moved().map(|pinned| {
            let message =
                format!("the cluster is in {pinned}, and this key leads to {}", self.place());
            refusal(message, "mend `provider.outscale.region`, OSC_PROFILE or OSC_ACCESS_KEY")
        });
        elsewhere.into_iter().chain(self.loose.doubts.iter().cloned()).collect()
    }

    pub(crate) fn flaws(&self) -> Vec<Refusal> {
        let crews = crews(&self.spec);
        let mut flaws = missing_settings(&crews, ["such as `tinav6.c2r4p1`", "by its id or name"]);
        if self.has_net() {
            flaws.extend(range_flaws(&self.spec, self.net_range()));
            flaws.extend(unreachable_hops(&crews, &self.ways));
            self.check_net(&mut flaws);
            self.check_control_planes(&mut flaws);
        } else {
            self.check_public_cloud(&crews, &mut flaws);
        }
        let zones = crews.values().flat_map(|own| own.zones.iter().flatten());
        let zones: BTreeSet<_> = zones.chain(&self.settings().zones).collect();
        for zone in zones
            .into_iter()
            .filter(|zone| !self.is_offline() && !self.lookups.zones.contains(zone))
        {
            let hint = format!("there is {}", self.lookups.zones.join(", "));
            flaws.push(refusal(format!("this region has no subregion `{zone}`"), hint));
        }
        let is_elsewhere = |kind| self.all(kind).any(|own| own.text("NetId") != self.net_id());
        if is_elsewhere(Kind::Firewall)
            || is_elsewhere(Kind::Net)
            || (self.makes_net() && self.net_id().is_empty() && self.vms().next().is_some())
        {
            flaws.push(refusal("the nodes cannot move to another Net or `mode`", NEW_CLUSTER));
        }
        self.check_way_in(&mut flaws);
        flaws.extend(self.twins().map(|(first, second)| {
            let message = format!(
                "both the {} and the {} are marked as the cluster's {}",
                first.title(),
                second.title(),
                first.part
            );
            refusal(message, format!("remove the tag `{OWNER_KEY}` from the copy"))
        }));
        flaws.extend(tag_flaws(&self.spec, &crews, tags::flaw));
        flaws
    }

    /// The nodes have to be reached while they are being replaced.
    fn check_way_in(&self, flaws: &mut Vec<Refusal>) {
        let mut nodes = self.vms().filter(|own| own.is_node() && self.is_behind_nat(own.0));
        if let Some(vm) = nodes.find(|own| is_public_hop(&self.ways, seat_of(own.name()).as_ref()))
        {
            let message =
                format!("SSH would go straight to {}, which is in a private subnet", vm.name());
            flaws.push(refusal(
                message,
                "first apply `publicAddress: true` for such nodes, and then change `access.ssh`",
            ));
        }
    }

    fn check_net(&self, flaws: &mut Vec<Refusal>) {
        let (settings, range) = (self.settings(), self.net_range());
        let mut subnets =
            settings.private_subnets.iter().chain(&settings.public_subnets).peekable();
        let Some(net) = &settings.net else {
            if subnets.peek().is_some() {
                flaws.push(refusal(
                    "subnets are given without their `provider.outscale.net`",
                    "name the Net too",
                ));
            }
            if !(16..=24).contains(&range.prefix_len()) {
                flaws.push(refusal(
                    format!("`network.cidr` cannot be {range} on Outscale"),
                    "choose one from /16 to /24",
                ));
            }
            let own = self.find(&Kind::Net.named(NODES)).map(|own| own.text("IpRange"));
            if let Some(own) = own.filter(|own| *own != range.to_string()) {
                flaws.push(refusal(
                    format!("the Net has {own}, and `network.cidr` cannot change"),
                    NEW_CLUSTER,
                ));
            }
            return;
        };
        if self.spec.control_plane.subnet.is_some() {
            flaws.push(refusal("`controlPlane.subnet` would change a borrowed Net", "remove it"));
        }
        if self.is_offline() {
            return;
        }
        if self.others(Kind::Net).all(|own| own.id != *net) {
            return flaws.push(refusal(
                format!("this account has no Net `{net}`"),
                "mend `provider.outscale.net`",
            ));
        }
        for id in subnets.filter(|id| {
            !self.others(Kind::Subnet).any(|own| own.id == **id && own.text("NetId") == net)
        }) {
            flaws.push(refusal(
                format!("the Net {net} has no subnet `{id}`"),
                "mend the list in `provider.outscale`",
            ));
        }
    }

    fn check_control_planes(&self, flaws: &mut Vec<Refusal>) {
        let (chosen, settings) = (&self.spec.control_plane, &self.spec.control_plane_settings());
        let crew = Crew { seat: Some(&Seat::ControlPlane), settings };
        let zones = self.zones_of(crew);
        if (chosen.subnet.is_some() || chosen.first_address.is_some()) && zones.len() > 1 {
            let message =
                "the control planes' addresses are chosen, and a subnet lies in one subregion";
            return flaws.push(refusal(message, "name one in `controlPlane.zones`"));
        }
        if let Some(own) = self.find(&Kind::Subnet.named(Seat::ControlPlane.tag()))
            && chosen.subnet.is_some_and(|range| {
                range.to_string() != own.text("IpRange") || zones != [own.text("SubregionName")]
            })
        {
            let (range, zone) = (own.text("IpRange"), own.text("SubregionName"));
            flaws.push(refusal(
                format!("`controlPlane.subnet` is {range} in {zone}, and cannot change"),
                NEW_CLUSTER,
            ));
        }
        let Some(first) = chosen.first_address else { return };
        if self.makes_net() && chosen.subnet.is_none() {
            let message =
                "`controlPlane.firstAddress` needs a subnet in which no other machine takes it";
            return flaws.push(refusal(message, "set `controlPlane.subnet`"));
        }
        let borrowed = zones.first().and_then(|zone| self.subnet_of(crew, zone).ok());
        let borrowed = self.others(Kind::Subnet).find(|own| Some(own.id.as_str()) == borrowed);
        let range = chosen.subnet.or_else(|| borrowed?.text("IpRange").parse::<Ipv4Net>().ok());
        let last = self.chosen_address(Seat::ControlPlane.spare().as_str());
        if let Some(range) = range
            && (first.to_bits() < range.network().to_bits() + RESERVED
                || last.is_none_or(|own| own >= range.broadcast()))
        {
            let message = format!("{range} does not have eight addresses from {first} on");
            flaws.push(refusal(
                message,
                "Outscale keeps a subnet's first four and its last; the eighth is for a spare",
            ));
        }
    }

    fn check_public_cloud(&self, crews: &Crews, flaws: &mut Vec<Refusal>) {
        let (spec, settings, ways) = (&self.spec, self.settings(), &self.ways);
        let has_closed_ingress =
            ways.ingress_balancer.is_some() && !is_everywhere(&spec.access.ingress.from);
        let keys = [
            ("`provider.outscale.net`", settings.net.is_some()),
            ("`provider.outscale.privateSubnets`", !settings.private_subnets.is_empty()),
            ("`provider.outscale.publicSubnets`", !settings.public_subnets.is_empty()),
            ("`network.cidr`", spec.network.cidr.is_some()),
            ("`network.plugin: cloud-routes`", spec.network.plugin == NetworkPlugin::CloudRoutes),
            ("`controlPlane.subnet`", spec.control_plane.subnet.is_some()),
            ("`controlPlane.firstAddress`", spec.control_plane.first_address.is_some()),
            ("`publicAddress: false`", crews.values().any(|own| own.public_address == Some(false))),
            ("an internal API", ways.api == Exposure::Internal),
            (
                "`access.api.port` with a `from` other than 0.0.0.0/0",
                !self.balances_api() && ways.api_port != API_SERVER_PORT,
            ),
            ("an ingress load balancer with a `from` other than 0.0.0.0/0", has_closed_ingress),
        ];
        for (key, _) in keys.into_iter().filter(|(_, is_set)| *is_set) {
            flaws.push(refusal(
                format!("the public cloud cannot honour {key}"),
                "change it, or use `mode: net`",
            ));
        }
    }
}
