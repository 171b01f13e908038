//! What the file names and the cloud provides: flavors, images, zones and volume types.

use std::collections::BTreeSet;

use futures::future::{try_join_all, try_join5};
use kubewright_cloud::crews::crews;
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::pins::{Image, Images};
use kubewright_cloud::{Purpose, refusal};
use kubewright_node::Cpu;
use kubewright_plan::{PinnedImage, Refusal};
use serde_json::Value;

use crate::Listing;
use crate::api::{Api, Fault, Service, Tolerant as _};
use crate::part::title;
use crate::quota::{self, Room};

const GIBIBYTE: u64 = 1 << 30;
const MOST_CANDIDATES: usize = 12;

#[derive(Default)]
pub(crate) struct Lookups {
    pub(crate) flavors: Vec<Value>,
    pub(crate) images: Images,
    /// Absent if the cloud does not tell.
    pub(crate) zones: Option<Vec<String>>,
    pub(crate) volume_types: Vec<Value>,
    pub(crate) room: Room,
}

/// The only one with this id or name. `kind` is as the `openstack` client has it.
pub(crate) fn pick<'a>(
    kind: &str,
    wanted: &str,
    all: impl Iterator<Item = &'a Value> + Clone,
) -> Result<&'a Value, Refusal> {
    if let Some(found) = all.clone().find(|own| own.text("id") == wanted) {
        return Ok(found);
    }
    match all.clone().filter(|own| own.text("name") == wanted).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => {
            let names: BTreeSet<_> = all.map(|own| own.text("name")).collect();
            let hint = if (1..=MOST_CANDIDATES).contains(&names.len()) {
                format!("there is {}", Vec::from_iter(names).join(", "))
            } else {
                format!("`openstack {kind} list` shows what there is")
            };
            Err(refusal(format!("this project has no {kind} `{wanted}`"), hint))
        }
        ref several => {
            let message = format!("more than one {kind} is named `{wanted}`");
            Err(refusal(message, choice(several.iter().copied())))
        }
    }
}

pub(crate) fn choice<'a>(candidates: impl Iterator<Item = &'a Value>) -> String {
    let titles: Vec<_> = candidates.map(title).collect();
    format!("give the id of one: {}", titles.join(", "))
}

impl Lookups {
    pub(crate) async fn take(api: &Api, listing: &Listing) -> Result<Self, Fault> {
        if listing.is_for_destroy() {
            return Ok(Self::default());
        }
        let crews = crews(&listing.spec);
        let wanted: BTreeSet<_> = crews.values().filter_map(|own| own.image.as_ref()).collect();
        let images = wanted.into_iter().map(async |wanted| {
            Ok::<_, Fault>((wanted.clone(), image(api, listing, wanted).await?))
        });
        let zones = async {
            let request = Service::Compute.get("os-availability-zone");
            let found = api.list(request, "availabilityZoneInfo").await.unless(&[403])?;
            Ok(found.map(|all| all.iter().map(|own| own.text("zoneName").to_owned()).collect()))
        };
        let volume_types = async {
            let is_asked = crews.values().any(|own| own.disk.kind.is_some());
            if !is_asked || !listing.session.has(Service::Volume) {
                return Ok(Vec::new());
            }
            api.list(Service::Volume.get("types"), "volume_types").await
        };
        let (flavors, images, zones, volume_types, room) = try_join5(
            api.list(Service::Compute.get("flavors/detail"), "flavors"),
            try_join_all(images),
            zones,
            volume_types,
            quota::ask(api, &listing.session),
        )
        .await?;
        Ok(Self { flavors, images: images.into_iter().collect(), zones, volume_types, room })
    }
}

async fn image(
    api: &Api,
    listing: &Listing,
    wanted: &str,
) -> Result<Result<Image, Refusal>, Fault> {
    let refreshes = listing.purpose == Purpose::Converge { refresh_images: true };
    let pinned = listing.record.as_ref().and_then(|record| record.images.get(wanted));
    let by_id = async |id: &str| {
        api.call(&Service::Image.get(&format!("images/{id}"))).await.unless(&[404])
    };
    let is_active = |image: &Value| image["status"] == "active";
    if let Some(pin) = pinned.filter(|_| !refreshes) {
        let can_boot = by_id(&pin.id).await?.as_ref().is_some_and(is_active);
        return Ok(Ok(Image { pin: pin.clone(), can_boot }));
    }
    let is_id = wanted.len() == 36 && wanted.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let found = if is_id {
        by_id(wanted).await?.into_iter().collect()
    } else {
        // Glance reads a bare name up to a colon as an operator.
        let quoted = format!("in:{}", Value::from(wanted));
        api.list(Service::Image.get("images").with("name", &quoted), "images").await?
    };
    let found = pick("image", wanted, found.iter().filter(|own| is_active(own)));
    Ok(found.and_then(pin).map(|pin| Image { pin, can_boot: true }))
}

fn pin(image: &Value) -> Result<PinnedImage, Refusal> {
    let cpu = match image["hw_architecture"].as_str().or(image["architecture"].as_str()) {
        None | Some("x86_64" | "amd64") => Cpu::Amd64,
        Some("aarch64" | "arm64") => Cpu::Arm64,
        Some(other) => {
            let message = format!("the image {} is for {other}", title(image));
            return Err(refusal(message, "use one for x86_64 or aarch64"));
        }
    };
    let amount = |key| image[key].as_u64().unwrap_or_default();
    let unpacked = amount("size").max(amount("virtual_size")).div_ceil(GIBIBYTE);
    Ok(PinnedImage {
        id: image.text("id").to_owned(),
        name: image.text("name").to_owned(),
        cpu,
        root_device: String::new(),
        gibibytes: amount("min_disk").max(unpacked),
    })
}
