//! VMs, with their disks and their public IPs.

use std::net::Ipv4Addr;

use kubewright_cloud::fields::{Fields as _, merged};
use kubewright_cloud::{Mark, OWNER_KEY};
use serde_json::{Value, json};

use super::account::{Outcome, OutscaleSite, ZONES, require, tag, unset};
use crate::sites::boot::{first_host_key, node_named};
use crate::sites::{Event, Host};

pub(super) const ROOT_DEVICE: &str = "/dev/sda1";
const MOST_USER_DATA: usize = 500 * 1024;
const KEEP_ADDRESS: &str = "osc.fcu.eip.auto-attach";
/// What else a listing says of a VM. Nobody needs it, and the provider has to get through it.
pub(super) const BULK: &str = r#""Architecture":"x86_64","BootMode":"legacy","BsuOptimized":false,"DeletionProtection":false,"Hypervisor":"xen","LaunchNumber":0,"NestedVirtualization":false,"Performance":"high","PrivateDnsName":"ip.eu-west-2.compute.internal","ProductCodes":["0001"],"ReservationId":"r-00000000","RootDeviceType":"ebs","StateReason":"","TpmEnabled":false,"VmInitiatedShutdownBehavior":"stop","Nics":[{"NicId":"eni-00000000","State":"in-use","MacAddress":"aa:00:00:00:00:00","LinkNic":{"State":"attached","DeviceNumber":0,"DeleteOnVmDeletion":true},"PrivateIps":[{"IsPrimary":true}]}]"#;

/// The system on a VM.
#[derive(Debug, Clone)]
pub(super) struct Guest {
    host_key: String,
    is_up: bool,
    /// Only its tags tell which node it is, and they may come after its boot.
    is_announced: bool,
}

/// That of a public IP follows from its address, which is never given out again.
pub(super) fn address_id(address: &str) -> String {
    format!("eipalloc-{:08x}", address.parse().map_or(0, Ipv4Addr::to_bits))
}

impl OutscaleSite {
    pub(super) fn create_vm(&mut self, body: &Value) -> Outcome<String> {
        self.get_in(body.text("ImageId"), &["available"])?;
        if let Some(name) = body["KeypairName"].as_str() {
            self.get(&format!("key-{name}"))?;
        }
        require(body.text("UserData").len() <= MOST_USER_DATA, 4047)?;
        let (subnet, mut fields) = (body.text("SubnetId"), json!({"Placement": body["Placement"]}));
        if !subnet.is_empty() {
            let found = self.get_in(subnet, &["available"])?;
            fields = json!({"NetId": found["NetId"], "SubnetId": subnet, "Placement": {"SubregionName": found["SubregionName"]}});
        }
        require(ZONES.contains(&fields["Placement"].text("SubregionName")), 5009)?;
        let groups = self.groups_in(&fields["NetId"], body.list("SecurityGroupIds"))?;
        let addresses = self.addresses.get_mut(subnet).expect("each subnet has some");
        let address = match body["PrivateIps"][0].as_str().map(str::parse) {
            Some(chosen) => chosen.ok().filter(|own| addresses.claim(*own)).ok_or(9029_u32)?,
            None => addresses.take().ok_or(10_000_u32)?,
        };
        self.count_addresses(subnet, -1);
        let disk = json!({"VolumeId": self.add("Volume", json!({"State": "in-use"}))});
        for key in ["ImageId", "VmType", "ClientToken", "UserData", "KeypairName"] {
            fields[key] = body[key].clone();
        }
        let more = json!({
            "PrivateIp": address,
            "SecurityGroups": groups,
            "IsSourceDestChecked": true,
            "CreationDate": format!("{:016}", self.now.as_millis()),
            "RootDeviceName": ROOT_DEVICE,
            "BlockDeviceMappings": [{"DeviceName": ROOT_DEVICE, "Bsu": disk}],
        });
        let id = self.add("Vm", merged(fields, more));
        if let Some(text) = body["UserData"].as_str() {
            let host_key = first_host_key(text);
            self.guests.insert(id.clone(), Guest { host_key, is_up: false, is_announced: false });
        }
        self.enter(&id, "pending");
        Ok(id)
    }

    fn count_addresses(&mut self, subnet: &str, change: i64) {
        if let Some(subnet) = self.items.get_mut(subnet) {
            subnet["AvailableIpsCount"] = (subnet.number("AvailableIpsCount") + change).into();
        }
    }

    pub(super) fn change_vm(&mut self, action: &str, body: &Value) -> Outcome<()> {
        let id = body["VmIds"][0].as_str().unwrap_or(body.text("VmId"));
        assert!(body.list("VmIds").len() < 2, "the site takes one VM for each call");
        self.get(id)?;
        match action {
            "DeleteVms" => self.shut_down(id, Event::Deleted),
            "StartVms"
                if self.get_in(id, &["stopped", "pending", "running"])?["State"] == "stopped" =>
            {
                self.enter(id, "pending");
            }
            "UpdateVm" => {
                let net = &self.get_in(id, &["running", "stopped"])?["NetId"];
                require(net.is_string(), 9062)?;
                if body["SecurityGroupIds"].is_array() {
                    let groups = self.groups_in(net, body.list("SecurityGroupIds"))?;
                    self.edit(id)["SecurityGroups"] = groups;
                } else {
                    self.edit(id)["IsSourceDestChecked"] = body["IsSourceDestChecked"].clone();
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn shut_down(&mut self, id: &str, event: fn(String) -> Event) {
        if self.get_in(id, &["pending", "running", "stopping", "stopped"]).is_ok() {
            self.enter(id, "shutting-down");
            let guest = self.guests.remove(id).filter(|own| own.is_announced);
            self.events.extend(guest.map(|_| event(id.to_owned())));
        }
    }

    pub(super) fn power_off(&mut self, id: &str) {
        if self.get_in(id, &["running"]).is_ok() {
            self.enter(id, "stopping");
            let guest = self.guests.get_mut(id).expect("it is one of the cluster's");
            guest.is_up = false;
            self.events.extend(guest.is_announced.then(|| Event::Stopped(id.to_owned())));
        }
    }

    pub(super) fn halt(&mut self, id: &str) {
        if self.items[id]["PublicIp"] != tag(&self.items[id], KEEP_ADDRESS) {
            self.detach_address(id);
        }
    }

    /// In the public cloud, one that has no public IP is lent an address.
    pub(super) fn power_on(&mut self, id: &str) {
        if self.items[id]["NetId"].is_null() && self.items[id]["PublicIp"].is_null() {
            self.edit(id)["PublicIp"] = json!(self.new_public_address());
        }
    }

    pub(super) fn boot(&mut self, id: &str) {
        if let Some(guest) = self.guests.get_mut(id).filter(|own| !own.is_up) {
            guest.is_up = true;
            self.events.extend(guest.is_announced.then(|| Event::Started(id.to_owned())));
            self.announce(id);
        }
    }

    pub(super) fn announce_if_new(&mut self, id: &str) {
        if self.guests.get(id).is_some_and(|own| !own.is_announced) {
            self.announce(id);
        }
    }

    fn announce(&mut self, id: &str) {
        let vm = &self.items[id];
        let guest = self.guests.get_mut(id).filter(|own| own.is_up);
        let Some((guest, Mark { part, .. })) = guest.zip(Mark::read(tag(vm, OWNER_KEY))) else {
            return;
        };
        guest.is_announced = true;
        self.events.push(Event::Booted(Host {
            id: id.to_owned(),
            node: node_named(part),
            address: vm.text("PrivateIp").parse().expect("it has one"),
            public_address: vm.text("PublicIp").parse().ok(),
            host_key: Some(guest.host_key.clone()),
        }));
    }

    /// It keeps its tags and its client token, by which a careless client takes it for alive.
    pub(super) fn terminate(&mut self, id: &str) {
        self.detach_address(id);
        self.dismiss(id);
        let vm = self.edit(id).clone();
        unset(
            self.edit(id),
            &["NetId", "SubnetId", "PrivateIp", "SecurityGroups", "BlockDeviceMappings"],
        );
        self.items.remove(vm["BlockDeviceMappings"][0]["Bsu"].text("VolumeId"));
        let addresses = self.addresses.get_mut(vm.text("SubnetId")).expect("each subnet has some");
        addresses.release(vm.text("PrivateIp").parse().expect("it has one"));
        self.count_addresses(vm.text("SubnetId"), 1);
    }

    pub(super) fn create_address(&mut self) -> String {
        let address = self.new_public_address().to_string();
        let id = address_id(&address);
        self.items.insert(id.clone(), json!({"PublicIpId": id, "PublicIp": address, "Tags": []}));
        id
    }

    fn detach_address(&mut self, vm: &str) {
        let id = address_id(self.items[vm].text("PublicIp"));
        if let Some(address) = self.items.get_mut(&id) {
            unset(address, &["VmId", "LinkPublicIpId"]);
        }
        unset(self.edit(vm), &["PublicIp"]);
    }

    pub(super) fn change_address(&mut self, action: &str, body: &Value) -> Outcome<()> {
        let id = body["PublicIp"]
            .as_str()
            .map_or_else(|| body.text("PublicIpId").to_owned(), address_id);
        let address = self.get(&id)?.clone();
        require(address["NatServiceId"].is_null(), 9031)?;
        let (holder, vm) = (address["VmId"].as_str(), body.text("VmId"));
        match action {
            "DeletePublicIp" => {
                require(holder.is_none(), 9029)?;
                self.items.remove(&id);
                return Ok(());
            }
            "UnlinkPublicIp" => require(holder.is_some(), 5080)?,
            _ => {
                let net = &self.get_in(vm, &["running", "stopped"])?["NetId"];
                require(net.is_null() || self.has_gateway(net), 9027)?;
                require(holder.is_none() || body["AllowRelink"] == true, 9029)?;
            }
        }
        if let Some(holder) = holder {
            self.detach_address(holder);
            self.announce(holder);
        }
        if action == "LinkPublicIp" {
            self.detach_address(vm);
            self.edit(vm)["PublicIp"] = address["PublicIp"].clone();
            let link = json!({"VmId": vm, "LinkPublicIpId": self.new_id("eipassoc")});
            *self.edit(&id) = merged(address.clone(), link);
            self.announce(vm);
        }
        Ok(())
    }
}
