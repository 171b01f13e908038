//! What of others' would keep a resource from being deleted, or would go with it.

use kubewright_cloud::Blockers;
use kubewright_cloud::fields::Fields as _;
use serde_json::Value;

use crate::Openstack;
use crate::api::{Fault, Service};
use crate::part::{Kind, Resource, mark_on, title};
use crate::resources::network::{is_in, is_router_port};

/// The ids of the volumes that go with a server.
pub(crate) fn boot_volumes(server: &Resource) -> impl Iterator<Item = &str> {
    let attached = server.fields.list("os-extended-volumes:volumes_attached").iter();
    attached.filter(|own| own["delete_on_termination"] == true).map(|own| own.text("id"))
}

impl Openstack {
    pub(crate) async fn ports_with(&self, key: &str, value: &str) -> Result<Vec<Value>, Fault> {
        self.api.list(Service::Network.get("ports").with(key, value), "ports").await
    }

    pub(crate) async fn blockers(&self, resource: &Resource) -> Result<Blockers, Fault> {
        let (seen, id, mut blockers) = (self.seen(), resource.id.as_str(), Blockers::default());
        let is_ours =
            |id: &str| seen.everything().chain(&seen.of_controllers).any(|own| own.id == id);
        let mut ports = match resource.part.kind {
            Kind::Network => self.ports_with("network_id", id).await?,
            Kind::Subnet => self.ports_with("fixed_ips", &format!("subnet_id={id}")).await?,
            Kind::Firewall | Kind::Router => {
                self.ports_with("project_id", &seen.session.project).await?
            }
            _ => Vec::new(),
        };
        ports.retain(|port| match resource.part.kind {
            Kind::Firewall => port.texts("security_groups").any(|group| group == id),
            Kind::Router if port["device_id"] == id => {
                let subnets = port.list("fixed_ips").iter().map(|own| own.text("subnet_id"));
                let others = subnets.filter(|subnet| is_router_port(port) && !is_ours(subnet));
                blockers.foreign.extend(others.map(|subnet| format!("subnet {subnet}")));
                false
            }
            // Whoever is in our subnet would lose the way out.
            Kind::Router => {
                seen.is_for_destroy() && seen.all(Kind::Subnet).any(|own| is_in(port, &own.id))
            }
            _ => true,
        });
        for port in ports {
            let (owner, device) = (port.text("device_owner"), port.text("device_id"));
            let is_neutrons = owner.starts_with("network:") && !is_router_port(&port);
            let has_our_mark = mark_on(&port).is_some_and(|mark| mark.id == seen.names.id.as_str());
            if has_our_mark || is_ours(device.trim_start_matches("lb-")) {
                blockers.lingering.push(format!("port {}", title(&port)));
            } else if !is_neutrons {
                let server = seen.others(Kind::Server).find(|own| own["id"] == device);
                blockers.foreign.push(match server {
                    Some(server) => format!("server {}", title(server)),
                    None if device.is_empty() => format!("port {}", title(&port)),
                    None => format!("port {} of {owner} {device}", title(&port)),
                });
            }
        }
        for volume in boot_volumes(resource) {
            let snapshots = self
                .api
                .list(Service::Volume.get("snapshots").with("volume_id", volume), "snapshots")
                .await?;
            blockers.foreign.extend(snapshots.iter().map(|own| format!("snapshot {}", title(own))));
        }
        // Neutron would delete these along with the network.
        let subnets = seen.others(Kind::Subnet).filter(|own| own["network_id"] == id);
        blockers.foreign.extend(subnets.map(|own| format!("subnet {}", title(own))));
        Ok(blockers)
    }
}
