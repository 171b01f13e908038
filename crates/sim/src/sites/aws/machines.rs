//! Launch templates, and the life of an instance.

use kubewright_cloud::fields::Fields as _;
use kubewright_node::NodeName;
use kubewright_node::depot::{HOST_KEYS, ID_TAG, SEAT_TAG};
use kubewright_plan::Seat;
use serde_json::{Value, json};

use super::ec2::{FIREWALL, IN_USE, INSTANCE, SUBNET, TEMPLATE, tags_for};
use super::iam::PROFILE;
use super::table::{Thing, tags_in};
use super::wire::{Fault, Form, Reply, refuse};
use super::{ACCOUNT, Amazon, REGION};
use crate::sites::{Event, Host, host_key};

pub(super) const GROUP_TAG: &str = "aws:autoscaling:groupName";
const PENDING_SECONDS: u64 = 15;
const BOOT_SECONDS: u64 = 25;
const ANNOUNCING_SECONDS: u64 = 10;
const SHUTDOWN_SECONDS: u64 = 45;
const ROOT: &str = "/dev/sda1";

/// What the calls and a launch need of a template's latest version.
fn version(id: &str, number: u64, form: &Form) -> Value {
    let data = form.at("LaunchTemplateData");
    let groups = data.texts("NetworkInterface.1.SecurityGroupId");
    json!({
        "shown": {
            "launchTemplateId": id,
            "versionNumber": number,
            "versionDescription": form.get("VersionDescription"),
            "launchTemplateData": {
                "imageId": data.text("ImageId"),
                "instanceType": data.text("InstanceType"),
                "keyName": data.get("KeyName"),
                "iamInstanceProfile": {"name": data.text("IamInstanceProfile.Name")},
                "networkInterfaceSet": [{"groupSet>groupId": groups}],
            },
        },
        "groups": groups,
        "profile": PROFILE.key(data.text("IamInstanceProfile.Name")),
        "isPublic": data.text("NetworkInterface.1.AssociatePublicIpAddress") == "true",
        "tags": tags_for(data, "instance"),
        "volumeTags": tags_for(data, "volume"),
    })
}

fn state(thing: &Thing) -> &str {
    thing.body["instanceState"].text("name")
}

impl Amazon {
    pub(super) fn templates(&mut self, action: &str, form: &Form) -> Reply {
        match action {
            "CreateLaunchTemplate" => {
                let name = form.text("LaunchTemplateName");
                if self.table.all(&TEMPLATE).any(|(_, own)| own.text("launchTemplateName") == name)
                {
                    return refuse("InvalidLaunchTemplateName.AlreadyExistsException", name);
                }
                let thing = Thing::new(
                    json!({"launchTemplateName": name}),
                    tags_for(form, "launch-template"),
                );
                let id = self.create(TEMPLATE.prefix, "launchTemplateId", thing, &[]);
                self.table.known(&id).notes = version(&id, 1, form);
                Ok(json!({"launchTemplate": {"launchTemplateId": id}}))
            }
            "CreateLaunchTemplateVersion" => {
                let id = form.text("LaunchTemplateId");
                let latest = &mut self.table.find(&TEMPLATE, id)?.notes;
                *latest =
                    version(id, latest["shown"]["versionNumber"].as_u64().unwrap_or(0) + 1, form);
                Ok(json!({}))
            }
            "DescribeLaunchTemplateVersions" => {
                assert_eq!(form.texts("LaunchTemplateVersion"), ["$Latest"]);
                let versions = self.table.all(&TEMPLATE).map(|(_, own)| own.notes["shown"].clone());
                Ok(json!({"launchTemplateVersionSet": versions.collect::<Value>()}))
            }
            "DeleteLaunchTemplate" => {
                self.table.delete(&TEMPLATE, form.text("LaunchTemplateId"), IN_USE)
            }
            _ => panic!("EC2 has no {action}"),
        }
    }

    /// Gives the template's latest version, if a machine could be launched from it in the subnet.
    pub(super) fn launchable(&mut self, template: &str, subnet: &str) -> Result<Value, Fault> {
        let version = self.table.find(&TEMPLATE, template)?.notes.clone();
        let vpc = self.table.find(&SUBNET, subnet)?.body["vpcId"].clone();
        for group in version.texts("groups") {
            if self.table.find(&FIREWALL, group)?.body["vpcId"] != vpc {
                return refuse(
                    "InvalidParameter",
                    "The group and the subnet are in different networks",
                );
            }
        }
        if !self.has_spread(version.text("profile")) {
            return refuse("InvalidParameterValue", "Invalid IAM Instance Profile name");
        }
        Ok(version)
    }

    pub(super) fn launch(&mut self, version: &Value, subnet: &str, group: &str) -> String {
        let data = &version["shown"]["launchTemplateData"];
        let groups: Vec<_> = version.texts("groups").collect();
        let mut tags = tags_in(&version["tags"]);
        tags.insert(GROUP_TAG.to_owned(), group.to_owned());
        let id = self.create(INSTANCE.prefix, "instanceId", Thing::new(json!({}), tags), &[]);
        let attachment = json!({"instanceId": id});
        let volume = json!({"status": "in-use", "attachmentSet": [attachment]});
        let volume = self.create(
            "vol-",
            "volumeId",
            Thing::new(volume, tags_in(&version["volumeTags"])),
            &[],
        );
        let (interface, address, public_address) = self.plug_in(
            subnet,
            &groups,
            version["isPublic"] == true,
            json!({"attachment": attachment}),
        );
        let body = json!({
            "instanceId": id,
            "instanceState": {"name": "pending"},
            "instanceType": data["instanceType"],
            "imageId": data["imageId"],
            "architecture": "x86_64",
            "launchTime": self.time(),
            "placement": {"availabilityZone": self.table.known(subnet).text("availabilityZone")},
            "subnetId": subnet,
            "privateIpAddress": address,
            "ipAddress": public_address,
            "groupSet": self.table.known(&interface).body["groupSet"],
            "rootDeviceName": ROOT,
            "blockDeviceMapping": [{"deviceName": ROOT, "ebs": {"volumeId": volume}}],
        });
        let thing = self.table.known(&id);
        thing.body = body;
        thing.notes = json!({"parts": [volume, interface], "profile": version["profile"]});
        self.later(PENDING_SECONDS, &id, |account, id| {
            if account.shift(id, &["pending"], "running") {
                account.enter_service(id);
                account.later(BOOT_SECONDS, id, Self::boot);
            }
        });
        id
    }

    fn shift(&mut self, id: &str, from: &[&str], to: &str) -> bool {
        let may = self.table.peek(id).is_some_and(|thing| from.contains(&state(thing)));
        if may {
            self.table.known(id).body["instanceState"]["name"] = json!(to);
        }
        may
    }

    fn boot(&mut self, id: &str) {
        let thing = self.table.known(id);
        if state(thing) != "running" {
            return;
        }
        let seat = thing.tags.get(SEAT_TAG).and_then(|tag| Seat::from_tag(tag));
        let key = host_key(id);
        thing.notes["hostKey"] = json!(key);
        self.events.push(Event::Booted(Host {
            id: id.to_owned(),
            node: seat.map(|seat| (NodeName::new(id), seat)),
            address: thing.text("privateIpAddress").parse().expect("it has one"),
            public_address: thing.text("ipAddress").parse().ok(),
            host_key: Some(key),
        }));
        self.announce(id);
    }

    /// As the boot script does, until it has a way, a role and a bucket.
    fn announce(&mut self, id: &str) {
        let Some(thing) = self.table.peek(id).filter(|thing| state(thing) == "running") else {
            return;
        };
        let note = |name: &str| thing.notes.text(name);
        let bucket =
            format!("kubewright-{}-{}", thing.tags["kubewright.cluster"], thing.tags[ID_TAG]);
        let key = note("hostKey")
            .split(' ')
            .nth(1)
            .unwrap_or_default()
            .replace('+', "-")
            .replace('/', "_");
        let object = format!("{HOST_KEYS}/arn:aws:ec2:{REGION}:{ACCOUNT}:instance/{id}/{key}");
        let may = self.has_rights(note("profile"), &bucket)
            && self.has_way_out(thing.text("subnetId"), thing.body["ipAddress"].is_string());
        if !may || self.put_object(&bucket, &object, true).is_err() {
            self.later(ANNOUNCING_SECONDS, id, Self::announce);
        }
    }

    pub(super) fn terminate_instances(&mut self, ids: &[&str]) -> Reply {
        for id in ids {
            self.table.find(&INSTANCE, id)?;
        }
        for id in ids {
            self.terminate(id, Event::Deleted);
        }
        Ok(json!({}))
    }

    pub(super) fn terminate(&mut self, id: &str, event: fn(String) -> Event) {
        if !self.shift(id, &["pending", "running", "stopped"], "shutting-down") {
            return;
        }
        self.events.push(event(id.to_owned()));
        self.fail_health_check(id);
        self.later(SHUTDOWN_SECONDS, id, |account, id| {
            account.shift(id, &["shutting-down"], "terminated");
            let notes = account.table.known(id).notes.clone();
            for part in notes.texts("parts") {
                account.table.remove(part);
            }
            account.bury(id);
            account.leave_group_if_ending(id);
        });
    }

    pub(super) fn halt(&mut self, id: &str) {
        if self.shift(id, &["running"], "stopped") {
            self.events.push(Event::Stopped(id.to_owned()));
            self.fail_health_check(id);
        }
    }
}
