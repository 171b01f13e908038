//! The resources that decide who reaches whom, as a map.

mod live;
mod planned;

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_cloud::rules::{Entry, Groups, Rules};
use kubewright_cloud::sketch::{Attachment, Sketch};
use kubewright_exposure::{EVERYWHERE, Map, Subnet, View};

use crate::Listing;
use crate::part::{Kind, Resource};
use crate::resources::rules::{SHARED_BALANCERS, opening_of, rules_with_ids};
use crate::resources::tags::FILTERS_SUBNETS;

/// The private addresses of the public cloud, which all accounts share.
const PUBLIC_CLOUD: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 8);

/// A subnet's key in the sketch is the name of its part, and empty for the public cloud.
struct Mapper<'a> {
    listing: &'a Listing,
    sketch: Sketch,
    groups: Groups,
    /// Whether security groups do not apply within a subnet.
    is_unfiltered: bool,
}

pub(crate) fn of(listing: &Listing, view: View) -> Map {
    let groups = listing.security_groups();
    let groups = groups.map(|own| (listing.group_name(&own.id), rules_of(listing, own)));
    let net = listing.anybodys(Kind::Net).find(|own| own.id == listing.net_id());
    let mut mapper = Mapper {
        listing,
        sketch: Sketch::default(),
        groups: groups.collect(),
        is_unfiltered: net.is_some_and(|own| !own.tags.contains_key(FILTERS_SUBNETS)),
    };
    if !listing.has_net() {
        let (name, range) = ("the public cloud".to_owned(), PUBLIC_CLOUD);
        mapper.add_subnet("", Subnet { name, zone: None, range, has_gateway: true, nat: None });
        mapper.groups.insert(SHARED_BALANCERS.0.to_owned(), Rules::open_to(EVERYWHERE));
    }
    match view {
        View::Live => mapper.add_live(),
        View::Planned => mapper.add_planned(),
    }
    if listing.of_controllers.iter().any(|own| own.part.kind == Kind::Balancer) {
        mapper.sketch.leave_out_balancers();
    }
    mapper.sketch.finish(&mapper.groups, listing.has_net())
}

fn rules_of(listing: &Listing, group: &Resource) -> Rules {
    let [inbound, outbound] = ["InboundRules", "OutboundRules"].map(|key| -> Vec<Entry> {
        let all = rules_with_ids(listing, group, key).into_iter();
        all.map(|(id, own)| (id.to_owned(), opening_of(listing, &own))).collect()
    });
    // The public cloud filters nothing that leaves.
    if listing.has_net() { Rules { inbound, outbound } } else { Rules::admitting(inbound) }
}

/// The name of the group that stands for a subnet in which all is open.
fn unfiltered(subnet: &Subnet) -> String {
    format!("the unfiltered subnet {}", subnet.name)
}

impl Mapper<'_> {
    fn add_subnet(&mut self, key: &str, subnet: Subnet) {
        if self.is_unfiltered {
            self.groups.insert(unfiltered(&subnet), Rules::open_to(subnet.range));
        }
        self.sketch.add_subnet(key, subnet);
    }

    /// The place in the sketch of a subnet that exists. The id is empty in the public cloud.
    fn subnet(&self, id: &str) -> Option<usize> {
        let found = self.listing.anybodys(Kind::Subnet).find(|own| own.id == id);
        self.sketch.subnet(found.map_or(id, |own| own.part.name.as_str()))
    }

    fn attach(
        &self,
        subnet: usize,
        [address, public_address]: [Option<Ipv4Addr>; 2],
        mut groups: Vec<String>,
    ) -> Attachment {
        groups.extend(self.is_unfiltered.then(|| unfiltered(&self.sketch.subnets()[subnet])));
        Attachment { subnet, address, public_address, groups }
    }

    /// Outscale need not tell a load balancer's addresses. One in the public cloud has no group of
    /// its own.
    fn attach_balancer(
        &mut self,
        (name, found): (&str, Option<&Resource>),
        subnet: usize,
        is_public: bool,
        mut groups: Vec<String>,
    ) -> Attachment {
        let inside = format!("{name}.private");
        let address = found.map(|own| self.sketch.address(Some(own.text("PrivateIp")), &inside));
        let public =
            is_public.then(|| self.sketch.address(found.map(|own| own.text("PublicIp")), name));
        if !self.listing.has_net() {
            groups = vec![SHARED_BALANCERS.0.to_owned()];
        }
        self.attach(subnet, [address, public], groups)
    }
}
