//! All that a VM is made with, and cannot be given later.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use kubewright_cloud::baking::{Bake, is_oven};
use kubewright_cloud::crews::{Berth, NODES};
use kubewright_cloud::first_contact::{FIRST_KEY, USER_KEY};
use kubewright_cloud::tags::Tags;
use kubewright_cloud::{pins, refusal};
use kubewright_node::Failure;
use kubewright_plan::{Intent, PinnedImage, Record, Refusal};
use serde_json::{Value, json};

use super::boot::Boot;
use super::disk::{Disk, SMALL_DISK};
use super::firewall::groups_of;
use super::vm::{self, Vm};
use crate::Listing;
use crate::part::{Kind, Part};

#[derive(Debug)]
pub struct Launch {
    pub(crate) part: Part,
    body: Value,
    boot: Rc<Boot>,
    tags: Tags,
    pub(crate) disk: Disk,
}

impl Listing {
    pub(crate) fn pin_of(&self, berth: &Berth<'_>) -> Option<&PinnedImage> {
        pins::pin_of(&self.lookups.images, berth)
    }

    pub(crate) fn bake_of(&self, intent: &Intent, berth: &Berth<'_>) -> Option<Bake> {
        let seat = berth.seat.as_ref().filter(|_| berth.settings.bake_image == Some(true))?;
        Bake::of(intent, seat, self.pin_of(berth)?)
    }

    /// Ours, which are empty until they exist, and the user's.
    pub(crate) fn group_ids(&self, berth: &Berth<'_>) -> Result<BTreeSet<&str>, Refusal> {
        let ours = groups_of(berth.name.as_str(), berth.seat.as_ref()).into_iter();
        let ours = ours.map(|name| Ok(self.id_of(&Kind::Firewall.named(name))));
        let theirs =
            berth.settings.security_groups.iter().flatten().filter(|_| !self.is_offline()).map(
                |wanted| {
                    let mut near = self.others(Kind::Firewall).filter(|own| {
                        own.text("NetId") == self.net_id()
                            && (self.has_net() != own.text("NetId").is_empty())
                    });
                    let found = near.find(|own| {
                        [own.id.as_str(), own.text("SecurityGroupName")].contains(&wanted.as_str())
                    });
                    found.map(|own| own.id.as_str()).ok_or_else(|| {
                        let hint = "it must be in the nodes' Net, or with them in the public cloud";
                        refusal(format!("there is no security group `{wanted}`"), hint)
                    })
                },
            );
        ours.chain(theirs).collect()
    }

    /// Why only a new VM can be as the file wants it.
    pub(crate) fn misfit_of(
        &self,
        vm: Vm<'_>,
        intent: &Intent,
        berth: &Berth<'_>,
    ) -> Option<String> {
        let (found, wanted, zone) =
            (vm.0.text("VmType"), berth.settings.machine.as_deref()?, vm.zone());
        let Boot { notes: [image, boot], .. } =
            &*Boot::of(self, intent, berth, self.pin_of(berth)?);
        // What is no longer noted on a VM is no reason to lose it.
        let differs =
            |(key, wanted): &(&str, String)| ![wanted.as_str(), ""].contains(&vm.0.tag(key));
        let has_other_groups =
            || self.group_ids(berth).is_ok_and(|own| own != vm.0.groups().collect());
        // Outscale adds the performance to a type that has none.
        if found != wanted && found.rsplit_once('p').is_none_or(|(start, _)| start != wanted) {
            Some(format!("its type is {found}, and not {wanted}"))
        } else if !self.zones_of(berth.into()).iter().any(|own| own == zone) {
            Some(format!("the file no longer has its subregion, {zone}"))
        } else if self.subnet_of(berth.into(), zone).is_ok_and(|own| own != vm.0.text("SubnetId")) {
            Some("it belongs in another subnet".to_owned())
        } else if let Some(own) =
            self.chosen_address(vm.name()).filter(|own| Some(*own) != vm.address())
        {
            Some(format!("its address is not {own}"))
        } else if differs(image) {
            Some("its image or its `bake` hooks have changed".to_owned())
        } else if !self.has_net() && has_other_groups() {
            Some("its security groups cannot change in the public cloud".to_owned())
        } else {
            differs(boot).then(|| "its disk, user, SSH keys or cloud-init have changed".to_owned())
        }
    }

    fn bootable(&self, berth: &Berth<'_>) -> Result<&PinnedImage, Refusal> {
        let wanted = berth.settings.image.as_deref().unwrap_or_default();
        let image = self.lookups.images[wanted].as_ref().map_err(Clone::clone)?;
        image.can_boot.then_some(&image.pin).ok_or_else(|| {
            let message =
                format!("the image {} that `{wanted}` is pinned to is gone", image.pin.id);
            refusal(message, "name another, or for a name run `apply --refresh-images`")
        })
    }

    /// The one that is chosen for it, unless another VM has that.
    fn free_address(&self, name: &str) -> Result<Option<Ipv4Addr>, Refusal> {
        let Some(address) = self.chosen_address(name) else { return Ok(None) };
        let mut others = self
            .anybodys(Kind::Vm)
            .filter(|own| own.text("NetId") == self.net_id() && own.part.name != name);
        match others.find(|own| Vm(own).address() == Some(address)) {
            Some(holder) => Err(refusal(
                format!("{name} is to have {address}, which the {} has", holder.title()),
                "choose a `controlPlane.firstAddress` with eight free addresses",
            )),
            None => Ok(Some(address)),
        }
    }

    fn key_pair(&self) -> Result<String, Refusal> {
        match &self.spec.access.ssh.key_pair {
            None => Ok(self.names.of(NODES)),
            Some(wanted)
                if self.is_offline() || self.others(Kind::KeyPair).any(|own| own.id == *wanted) =>
            {
                Ok(wanted.clone())
            }
            Some(wanted) => Err(refusal(
                format!("this account has no key pair `{wanted}`"),
                "mend or remove `access.ssh.keyPair`",
            )),
        }
    }
}

impl Launch {
    pub(crate) fn of(
        listing: &Listing,
        intent: &Intent,
        berth: &Berth<'_>,
        zone: &str,
    ) -> Result<Self, Refusal> {
        let baked = listing
            .bake_of(intent, berth)
            .map(|own| listing.id_of(&Kind::Image.named(own.name.as_str())));
        // A baked image outlasts its base.
        let base = match baked.zip(listing.pin_of(berth)) {
            Some((id, base)) if !id.is_empty() => base,
            _ => listing.bootable(berth)?,
        };
        let (name, boot) = (berth.name.as_str(), Boot::of(listing, intent, berth, base));
        if boot.is_too_large {
            return Err(refusal(
                "`cloudInit` is too large for Outscale, which takes about 370 kB",
                "put large contents in `files`",
            ));
        }
        let disk = Disk::of(berth, base);
        disk.check(base.gibibytes.max(if baked.is_some() { SMALL_DISK } else { 1 }))?;
        let mut volume =
            json!({"VolumeSize": disk.size, "VolumeType": disk.kind, "DeleteOnVmDeletion": true});
        if let Some(iops) = disk.iops {
            volume["Iops"] = iops.into();
        }
        let mut body = json!({
            "ImageId": baked.unwrap_or(&base.id),
            "VmType": berth.settings.machine,
            "SecurityGroupIds": listing.group_ids(berth)?,
            "BlockDeviceMappings": [{"DeviceName": base.root_device, "Bsu": volume}],
            "MinVmsCount": 1,
            "MaxVmsCount": 1,
        });
        if !is_oven(name) {
            body["KeypairName"] = listing.key_pair()?.into();
        }
        if listing.has_net() {
            body["SubnetId"] = listing.subnet_of(berth.into(), zone)?.into();
        } else {
            body["Placement"] = json!({"SubregionName": zone});
        }
        if let Some(address) = listing.free_address(name)? {
            body["PrivateIps"] = json!([address]);
        }
        let mut tags = vm::wanted_tags(listing, berth, true);
        tags.extend(boot.notes.clone().map(|(key, value)| (key.to_owned(), value)));
        tags.insert(USER_KEY.to_owned(), listing.user().to_owned());
        Ok(Self { part: Kind::Vm.named(name), body, boot, tags, disk })
    }

    /// The body and the tags. The first host key follows from the token, so a repeated call is the same.
    pub(crate) fn contents(&self, record: &Record, token: &str) -> Result<(Value, Tags), Failure> {
        let (mut body, mut tags) = (self.body.clone(), self.tags.clone());
        body["UserData"] = BASE64_STANDARD.encode(self.boot.first.user_data(record, token)?).into();
        tags.insert(FIRST_KEY.to_owned(), token.to_owned());
        Ok((body, tags))
    }
}
