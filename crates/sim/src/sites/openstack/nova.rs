//! Servers, with their boot volumes, key pairs and groups.

use std::time::Duration;

use kubewright_cloud::Mark;
use kubewright_cloud::fields::{Fields as _, merged};
use serde_json::{Value, json};

use super::neutron::address_of;
use super::project::{USER, zones};
use super::tables::singular;
use super::wire::{Ask, Outcome, complain, empty, reply};
use super::{Due, OpenstackSite};
use crate::sites::boot::{first_host_key, node_named};
use crate::sites::{Event, Host};

const TASK: &str = "OS-EXT-STS:task_state";
const VOLUMES: &str = "os-extended-volumes:volumes_attached";
const LONGEST_USER_DATA: usize = 65_535;
// Guesses.
const SCHEDULING: Duration = Duration::from_secs(4);
const SPAWNING: Duration = Duration::from_secs(16);
const BOOTING: Duration = Duration::from_secs(20);
const POWERING: Duration = Duration::from_secs(5);
const DELETING: Duration = Duration::from_secs(6);

/// What the API does not show of a server.
#[derive(Debug, Clone)]
pub(super) struct Guest {
    port: String,
    has_volume: bool,
    host: Host,
    has_booted: bool,
    is_up: bool,
}

impl OpenstackSite {
    pub(super) fn nova(&mut self, ask: &Ask<'_>) -> Outcome {
        match (ask.method, &ask.path[..]) {
            ("GET", ["limits"]) => {
                Ok(reply(200, &json!({"limits": {"absolute": {"maxTotalInstances": -1}}})))
            }
            ("GET", ["os-availability-zone"]) => {
                let all = zones(ask.region).map(|name| json!({"zoneName": name}));
                Ok(reply(200, &json!({"availabilityZoneInfo": all})))
            }
            ("GET", [table] | [table, "detail"]) => Ok(self.tables.list(table, ask)),
            ("GET", ["servers", id]) => self.tables.show(200, "servers", id),
            ("POST", ["servers"]) => self.launch(&ask.body(), ask.region),
            ("POST", [table @ ("os-keypairs" | "os-server-groups")]) => {
                let mut fields = ask.body()[singular(table)].take();
                if *table == "os-keypairs" {
                    if self.tables.get(table, fields.text("name")).is_ok() {
                        return complain(409, "Key pair already exists.");
                    }
                    fields["id"] = fields["name"].clone();
                }
                let id = self.tables.add(table, fields);
                self.tables.show(200, table, &id)
            }
            ("DELETE", [table @ ("os-keypairs" | "os-server-groups"), id]) => {
                self.tables.get(table, id)?;
                self.tables.remove(table, id);
                Ok(empty(204))
            }
            ("DELETE", ["servers", id]) => {
                self.tables.edit("servers", id)?[TASK] = "deleting".into();
                self.cut_off(id, Event::Deleted);
                self.schedule(DELETING, Due::ServerGone, id);
                Ok(empty(204))
            }
            ("POST", ["servers", id, "action"]) if ask.body().get("os-start").is_some() => {
                self.idle(id, "start", &["SHUTOFF"])?[TASK] = "powering-on".into();
                self.schedule(POWERING, Due::Active, id);
                Ok(empty(202))
            }
            ("POST", ["servers", id, "os-interface"]) => {
                self.idle(id, "attach_interface", &["ACTIVE", "SHUTOFF"])?;
                // No port leaves a live server here: the caller's listing has raced with a change.
                complain(409, "The port is still in use.")
            }
            (method, ["servers", id, "metadata", key @ ..]) => {
                let server = self.idle(id, "update metadata", &["ACTIVE", "SHUTOFF"])?;
                let mut metadata = server["metadata"].take();
                match (method, key, metadata.as_object_mut()) {
                    ("DELETE", [key], Some(all)) => drop(all.remove(*key)),
                    ("PUT", [_], _) => metadata = merged(metadata, ask.body()["meta"].take()),
                    ("POST", [], _) => metadata = merged(metadata, ask.body()["metadata"].take()),
                    _ => ask.unknown(),
                }
                server["metadata"] = metadata;
                Ok(empty(200))
            }
            _ => ask.unknown(),
        }
    }

    fn idle(&mut self, id: &str, action: &str, statuses: &[&str]) -> Outcome<&mut Value> {
        let server = self.tables.edit("servers", id)?;
        let state = match (server.text(TASK), server.text("status")) {
            ("", status) if statuses.contains(&status) => return Ok(server),
            ("", status) => format!("vm_state {status}"),
            (task, _) => format!("task_state {task}"),
        };
        complain(409, format!("Cannot '{action}' instance {id} while it is in {state}"))
    }

    /// The port is taken only once the server has a hypervisor, so a twin is accepted until then.
    fn launch(&mut self, body: &Value, region: &str) -> Outcome {
        let wish = &body["server"];
        let named = |table, id| self.tables.get(table, id).or_else(|own| complain(400, own.1));
        let port = named("ports", wish["networks"][0].text("port"))?;
        let flavor = named("flavors", wish.text("flavorRef"))?;
        named("os-keypairs", wish.text("key_name"))?;
        let group = body["os:scheduler_hints"]["group"].as_str();
        group.map(|id| named("os-server-groups", id)).transpose()?;
        if !port.text("device_id").is_empty() {
            return complain(409, format!("Port {} is still in use.", port.text("id")));
        }
        if wish.text("user_data").len() > LONGEST_USER_DATA {
            return complain(400, "Invalid input for field/attribute user_data.");
        }
        let (address, port) = (address_of(port), port.text("id").to_owned());
        let [usual, _] = zones(region);
        let fields = json!({
            "name": wish["name"],
            "description": wish["description"],
            "metadata": wish["metadata"],
            "key_name": wish["key_name"],
            "tags": wish["tags"],
            "user_id": USER,
            "flavor": {"original_name": flavor["name"], "vcpus": flavor["vcpus"], "ram": flavor["ram"]},
            "OS-EXT-AZ:availability_zone": wish["availability_zone"].as_str().unwrap_or(&usual),
            "status": "BUILD",
            TASK: "scheduling",
        });
        let id = self.tables.add("servers", fields);
        let name = Mark::read(wish.text("description")).expect("a server has a mark").part;
        let host = Host {
            id: id.clone(),
            node: node_named(name),
            address,
            public_address: None,
            host_key: Some(first_host_key(wish.text("user_data"))),
        };
        let has_volume = !wish.list("block_device_mapping_v2").is_empty();
        let guest = Guest { port, has_volume, host, has_booted: false, is_up: false };
        self.guests.insert(id.clone(), guest);
        self.schedule(SCHEDULING, Due::Placed, &id);
        Ok(reply(202, &json!({"server": {"id": id}})))
    }

    pub(super) fn place(&mut self, id: &str) {
        let Some(Guest { port, has_volume, .. }) = self.guests.get(id).cloned() else { return };
        if !self.tables.get("ports", &port).is_ok_and(|own| own.text("device_id").is_empty()) {
            let fault = json!({"message": format!("Port {port} is still in use.")});
            self.tables.set("servers", id, json!({"status": "ERROR", "fault": fault, TASK: null}));
            return;
        }
        self.tables.set("ports", &port, json!({"device_id": id, "device_owner": "compute:nova"}));
        let volume = has_volume.then(|| self.tables.add("volumes", json!({"status": "in-use"})));
        let volume = volume.map(|id| json!({"id": id, "delete_on_termination": true}));
        let fields = json!({TASK: "spawning", "hostId": id, VOLUMES: Value::from_iter(volume)});
        self.tables.set("servers", id, fields);
        self.schedule(SPAWNING, Due::Active, id);
    }

    pub(super) fn activate(&mut self, id: &str) {
        if self.guests.contains_key(id) {
            let fields = json!({"status": "ACTIVE", TASK: null, "OS-SRV-USG:launched_at": "2026"});
            self.tables.set("servers", id, fields);
            self.schedule(BOOTING, Due::Booted, id);
        }
    }

    pub(super) fn boot(&mut self, id: &str) {
        let runs = self.tables.get("servers", id).is_ok_and(|own| own["status"] == "ACTIVE");
        let Some(guest) = self.guests.get_mut(id).filter(|own| runs && !own.is_up) else { return };
        self.events.extend(guest.has_booted.then(|| Event::Started(id.to_owned())));
        let is_new = !guest.has_booted;
        (guest.has_booted, guest.is_up) = (true, true);
        self.announce(id, is_new);
    }

    /// For when a floating IP has come or gone.
    pub(super) fn announce_holder(&mut self, port: &str) {
        if let Ok(holder) =
            self.tables.get("ports", port).map(|own| own.text("device_id").to_owned())
        {
            self.announce(&holder, false);
        }
    }

    fn announce(&mut self, id: &str, is_new: bool) {
        let Some(guest) = self.guests.get_mut(id).filter(|own| own.is_up) else { return };
        let floating = self.floating.get(&guest.port);
        let floating = floating.and_then(|own| self.tables.get("floatingips", own).ok());
        let address = floating.and_then(|own| own.text("floating_ip_address").parse().ok());
        if is_new || address != guest.host.public_address {
            guest.host.public_address = address;
            self.events.push(Event::Booted(guest.host.clone()));
        }
    }

    pub(super) fn is_in_service(&self, server: &str) -> bool {
        self.guests.contains_key(server)
    }

    pub(super) fn shut_off(&mut self, id: &str) {
        if let Some(guest) = self.guests.get_mut(id).filter(|own| own.has_booted) {
            guest.is_up = false;
            self.tables.set("servers", id, json!({"status": "SHUTOFF"}));
            self.events.push(Event::Stopped(id.to_owned()));
        }
    }

    pub(super) fn cut_off(&mut self, id: &str, how: fn(String) -> Event) {
        if let Some(guest) = self.guests.remove(id) {
            self.events.extend(guest.has_booted.then(|| how(id.to_owned())));
            self.bindings.insert(id.to_owned(), guest.port);
        }
    }

    pub(super) fn end_server(&mut self, id: &str) {
        let port = self.bindings.remove(id).unwrap_or_default();
        if self.tables.get("ports", &port).is_ok_and(|own| own["device_id"] == id) {
            self.tables.set("ports", &port, json!({"device_id": "", "device_owner": ""}));
        }
        for volume in self.tables.remove("servers", id).list(VOLUMES) {
            self.tables.set("volumes", volume.text("id"), json!({"status": "deleting"}));
            self.schedule(DELETING, Due::VolumeGone, volume.text("id"));
        }
    }
}
