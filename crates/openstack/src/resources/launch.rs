//! All that a server is made with, and cannot be given later.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use kubewright_cloud::crews::{Berth, NODES};
use kubewright_cloud::fields::{Fields as _, merged};
use kubewright_cloud::first_contact::{FIRST_KEY, FirstBoot, USER_KEY, nonce};
use kubewright_cloud::user_data::gzip;
use kubewright_cloud::{pins, refusal};
use kubewright_node::{Digest, Failure};
use kubewright_plan::{Intent, PinnedImage, Record, Refusal, Seat};
use kubewright_spec::Size;
use serde::Serialize;
use serde_json::{Value, json};

use super::server::{ADDRESS_KEY, CPU_KEY, Server, metadata};
use crate::Listing;
use crate::api::Service;
use crate::lookups::pick;
use crate::part::Kind;

const IMAGE_KEY: &str = "kubewright.image";
const FLAVOR_KEY: &str = "kubewright.flavor";
const BOOT_KEY: &str = "kubewright.boot";
/// Nova takes 65,535 characters of Base64. The rest is for our own part.
const MOST_USER_DATA: usize = 47_000;
const LONGEST_TAG: usize = 60;
/// For a flavor that has no disk.
const USUAL_VOLUME: u64 = 50;
const BASTION_VOLUME: u64 = 10;

#[derive(Debug, Serialize)]
struct Boot {
    first: FirstBoot,
    disk_size: Option<u64>,
    disk_kind: Option<String>,
    #[serde(skip)]
    digest: OnceCell<Digest>,
    #[serde(skip)]
    packed_size: OnceCell<usize>,
}

/// A seat's servers share one, since its cloud-init is too large to pack and hash for each.
#[derive(Default)]
pub(crate) struct Boots(RefCell<BTreeMap<Option<Seat>, Rc<Boot>>>);

#[derive(Debug)]
pub struct Launch {
    body: Value,
    boot: Rc<Boot>,
    pub(crate) flavor: Value,
    /// The size of its boot volume, if it has one.
    pub(crate) volume: Option<u64>,
}

impl Boot {
    fn of(listing: &Listing, intent: &Intent, berth: &Berth<'_>) -> Rc<Self> {
        let disk = &berth.settings.disk;
        let new = || {
            Rc::new(Self {
                first: FirstBoot::of(intent, berth, listing.user()),
                disk_size: disk.size.map(Size::gibibytes),
                disk_kind: disk.kind.clone(),
                digest: OnceCell::new(),
                packed_size: OnceCell::new(),
            })
        };
        Rc::clone(listing.boots.0.borrow_mut().entry(berth.seat.clone()).or_insert_with(new))
    }

    fn digest(&self) -> &str {
        self.digest.get_or_init(|| Digest::of(self)).as_str()
    }

    fn is_too_large(&self) -> bool {
        *self.packed_size.get_or_init(|| self.first.size(|text| gzip(text).len())) > MOST_USER_DATA
    }
}

impl Listing {
    fn flavor_of(&self, berth: &Berth<'_>) -> Result<&Value, Refusal> {
        let wanted = berth.settings.machine.as_deref().unwrap_or_default();
        pick("flavor", wanted, self.lookups.flavors.iter())
    }

    pub(crate) fn pin_of(&self, berth: &Berth<'_>) -> Option<&PinnedImage> {
        pins::pin_of(&self.lookups.images, berth)
    }

    /// Why only a new server can be as the file wants it.
    pub(crate) fn misfit_of(
        &self,
        server: Server<'_>,
        intent: &Intent,
        berth: &Berth<'_>,
    ) -> Option<String> {
        let (found, given) =
            (server.0.fields["flavor"].text("original_name"), berth.settings.machine.as_ref()?);
        // One that the file gives by its id may since have been retired.
        let unlisted = if server.note(FLAVOR_KEY) == given { found } else { given };
        let flavor = self.flavor_of(berth).map_or(unlisted, |own| own.text("name"));
        let zones = self.zones_of(berth.settings);
        // What is no longer noted on a server is no reason to lose it.
        let differs = |key, wanted: &str| ![wanted, ""].contains(&server.note(key));
        if found != flavor {
            Some(format!("its flavor is {found}, and not {flavor}"))
        } else if let Some(pin) = self.pin_of(berth).filter(|pin| differs(IMAGE_KEY, &pin.id)) {
            Some(format!("its image is not {} ({})", pin.name, pin.id))
        } else if !zones.is_empty()
            && !server.zone().is_empty()
            && !zones.iter().any(|own| own == server.zone())
        {
            Some(format!("the file no longer has its zone, {}", server.zone()))
        } else {
            differs(BOOT_KEY, Boot::of(self, intent, berth).digest())
                .then(|| "its disk, user, SSH keys or cloud-init have changed".to_owned())
        }
    }
}

impl Launch {
    pub(crate) fn of(
        listing: &Listing,
        intent: &Intent,
        berth: &Berth<'_>,
        zone: Option<&str>,
    ) -> Result<Self, Refusal> {
        let (name, names, boot) =
            (berth.name.as_str(), &listing.names, Boot::of(listing, intent, berth));
        if boot.is_too_large() {
            let message =
                "`cloudInit` is too large for Nova, which takes about 47 kB after packing";
            return Err(refusal(message, "put large contents in `files`"));
        }
        if listing.is_offline {
            let flavor = json!({"name": berth.settings.machine});
            return Ok(Self { body: Value::Null, volume: boot.disk_size, boot, flavor });
        }
        let (flavor, image) = (listing.flavor_of(berth)?, bootable(listing, berth)?);
        let mut metadata = metadata(listing, berth);
        let address = listing.private_address(name).map(|own| own.to_string());
        metadata.extend(
            [
                (IMAGE_KEY, image.id.clone()),
                (BOOT_KEY, boot.digest().to_owned()),
                (FLAVOR_KEY, flavor.text("id").to_owned()),
                (USER_KEY, listing.user().to_owned()),
                (CPU_KEY, image.cpu.to_string()),
                (ADDRESS_KEY, address.unwrap_or_default()),
            ]
            .map(|(key, value)| (key.to_owned(), value)),
        );
        let seat = berth.seat.as_ref().map_or(name.to_owned(), Seat::tag);
        let tags = ["kubewright".to_owned(), format!("cluster={}", names.cluster), seat];
        let mut fields = json!({
            "name": names.of(name),
            "description": names.mark(name),
            "flavorRef": flavor["id"],
            "networks": [{"port": listing.id_of(&Kind::Port.named(name))}],
            "key_name": key_pair(listing)?,
            "metadata": metadata,
            "tags": tags.map(|tag| tag.chars().take(LONGEST_TAG).collect::<String>()),
        });
        if let Some(zone) = zone {
            fields["availability_zone"] = zone.into();
        }
        let volume = volume_size(berth, &boot, flavor, image)?;
        fields = merged(fields, root_disk(listing, &boot, image, volume)?);
        let mut body = json!({"server": fields});
        if berth.seat == Some(Seat::ControlPlane) {
            let group = listing.id_of(&Kind::ServerGroup.named(Seat::ControlPlane.tag()));
            body["os:scheduler_hints"] = json!({"group": group});
        }
        Ok(Self { body, boot, flavor: flavor.clone(), volume })
    }

    /// With the secrets, which no plan holds.
    pub(crate) fn body(&self, record: &Record) -> Result<Value, Failure> {
        let (nonce, mut body) = (nonce(), self.body.clone());
        body["server"]["user_data"] =
            BASE64_STANDARD.encode(gzip(&self.boot.first.user_data(record, &nonce)?)).into();
        body["server"]["metadata"][FIRST_KEY] = nonce.into();
        Ok(body)
    }
}

fn bootable<'a>(listing: &'a Listing, berth: &Berth<'_>) -> Result<&'a PinnedImage, Refusal> {
    let wanted = berth.settings.image.as_deref().unwrap_or_default();
    let image = listing.lookups.images[wanted].as_ref().map_err(Clone::clone)?;
    image.can_boot.then_some(&image.pin).ok_or_else(|| {
        let message = format!(
            "the image {} that `{wanted}` is pinned to is gone or deactivated",
            image.pin.id
        );
        refusal(message, "`apply --refresh-images` moves all its nodes to the image of that name")
    })
}

fn key_pair(listing: &Listing) -> Result<String, Refusal> {
    match &listing.spec.access.ssh.key_pair {
        Some(wanted) => {
            pick("keypair", wanted, listing.others(Kind::KeyPair)).map(|_| wanted.clone())
        }
        None => Ok(listing.names.of(NODES)),
    }
}

fn volume_size(
    berth: &Berth<'_>,
    boot: &Boot,
    flavor: &Value,
    image: &PinnedImage,
) -> Result<Option<u64>, Refusal> {
    let own_disk = flavor["disk"].as_u64().unwrap_or_default();
    let usual = if berth.seat.is_some() { USUAL_VOLUME } else { BASTION_VOLUME };
    let needs_volume = own_disk == 0 || boot.disk_kind.is_some();
    let volume = boot.disk_size.or(needs_volume.then(|| usual.max(image.gibibytes)));
    let size = volume.unwrap_or(own_disk);
    if size < image.gibibytes {
        let (name, needed) = (&image.name, image.gibibytes);
        let message = format!("the image {name} needs {needed} GiB of disk, and would get {size}");
        return Err(refusal(message, "set a larger `disk.size`"));
    }
    Ok(volume)
}

fn root_disk(
    listing: &Listing,
    boot: &Boot,
    image: &PinnedImage,
    volume: Option<u64>,
) -> Result<Value, Refusal> {
    let Some(size) = volume else { return Ok(json!({"imageRef": image.id})) };
    if !listing.session.has(Service::Volume) {
        let hint = "remove `disk`, and use a flavor that has a disk";
        return Err(refusal("this cloud has no Cinder for a boot volume", hint));
    }
    let mut disk = json!({
        "boot_index": 0,
        "source_type": "image",
        "uuid": image.id,
        "destination_type": "volume",
        "volume_size": size,
        "delete_on_termination": true,
    });
    if let Some(kind) = &boot.disk_kind {
        disk["volume_type"] =
            pick("volume type", kind, listing.lookups.volume_types.iter())?["id"].clone();
    }
    Ok(json!({"block_device_mapping_v2": [disk]}))
}
