//! The servers and load balancers as they are listed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::rules::Rules;
use kubewright_exposure::EVERYWHERE;
use serde_json::Value;

use super::{Mapper, admissions};
use crate::part::{Kind, Resource};
use crate::resources::listener::Listener;
use crate::resources::server::Server;

const UNFILTERED: &str = "the ports without port security";

fn port_of(fields: &Value) -> u16 {
    u16::try_from(fields.number("protocol_port")).unwrap_or_default()
}

fn is_up(fields: &Value) -> bool {
    fields["admin_state_up"] != false
}

impl Mapper<'_> {
    pub(super) fn add_live(&mut self) {
        let listing = self.listing;
        self.groups.insert(UNFILTERED.to_owned(), Rules::open_to(EVERYWHERE));
        let mut ports: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        for port in listing.anybodys(Kind::Port) {
            ports.entry(port.text("device_id")).or_default().push(port);
        }
        for server in listing.servers() {
            self.add_server(server, &ports.remove(server.0.id.as_str()).unwrap_or_default());
        }
        for balancer in listing.all(Kind::Balancer) {
            self.add_balancer(balancer);
        }
    }

    fn floating_ip(&self, port: &str) -> Option<Ipv4Addr> {
        self.floating.get(port)?.parse().ok()
    }

    /// Our own port comes first. A server with none is on no network.
    fn add_server(&mut self, server: Server<'_>, ports: &[&Value]) {
        let [port, more @ ..] = ports else { return };
        let (listing, name) = (self.listing, server.name());
        if !more.is_empty() {
            self.sketch.caveat(format!("all ports of {name} but its first are left out"));
        }
        let fixed = port.list("fixed_ips").iter().find_map(|own| {
            Some((own.text("subnet_id"), own.text("ip_address").parse::<Ipv4Addr>().ok()?))
        });
        let Some((subnet, address)) = fixed else { return };
        let groups = if port["port_security_enabled"] == false {
            vec![UNFILTERED.to_owned()]
        } else {
            port.texts("security_groups").map(|id| listing.group_name(id)).collect()
        };
        let (subnet, floating) = (self.subnet(subnet), self.floating_ip(port.text("id")));
        let attachment = self.attach(name, (subnet, Some(address)), floating, groups);
        self.sketch.add_machine(name, server.zone(), &attachment);
    }

    fn add_balancer(&mut self, Resource { part, id, fields }: &Resource) {
        let Ok(address) = fields.text("vip_address").parse::<Ipv4Addr>() else { return };
        let (listing, mut inbound, mut listeners) = (self.listing, Vec::new(), Vec::new());
        for Listener { own, members, .. } in listing.listeners.get(id).into_iter().flatten() {
            if !is_up(fields) || !is_up(own) || ["UDP", "SCTP"].contains(&own.text("protocol")) {
                continue;
            }
            let ranges = own.texts("allowed_cidrs").map(|range| range.parse().ok()).collect();
            inbound.extend(admissions(own.text("id"), port_of(own), ranges));
            let mut targets: BTreeMap<u16, BTreeSet<Ipv4Addr>> = BTreeMap::new();
            for member in members.iter().filter(|member| is_up(member) && member["weight"] != 0) {
                let target = member.text("address").parse::<Ipv4Addr>().ok();
                targets.entry(port_of(member)).or_default().extend(target);
            }
            listeners.extend(targets.into_iter().map(|(port, all)| {
                self.sketch.listener((port_of(own), port), |machine| {
                    all.contains(&machine.interface.address)
                })
            }));
        }
        let name = &part.name;
        self.groups.insert(name.clone(), Rules::admitting(inbound));
        let subnet = self.subnet(fields.text("vip_subnet_id"));
        let floating = self.floating_ip(fields.text("vip_port_id"));
        let attachment = self.attach(name, (subnet, Some(address)), floating, vec![name.clone()]);
        self.sketch.add_balancer(name, &attachment, listeners);
    }
}
