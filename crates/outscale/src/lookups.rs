//! What the file names and the cloud provides. It is asked once for each command.

use std::collections::BTreeSet;

use futures::future::{try_join_all, try_join4};
use kubewright_cloud::crews::crews;
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::pins::{Image, Images};
use kubewright_cloud::{Purpose, refusal};
use kubewright_node::{Cpu, Failure};
use kubewright_plan::{PinnedImage, Record, Refusal};
use kubewright_spec::Spec;
use serde_json::{Value, json};

use crate::api::{Api, Fault, request};
use crate::listing::settings;
use crate::quota::Room;

#[derive(Default)]
pub(crate) struct Lookups {
    /// Empty in a plan that is made offline.
    pub(crate) account: String,
    pub(crate) zones: Vec<String>,
    pub(crate) images: Images,
    named_types: Vec<Value>,
    pub(crate) room: Room,
}

/// The cores and the GiB of memory of `tinavW.cXrY` or `tinavW.cXrYpZ`.
fn tina_size(name: &str) -> Option<(i64, i64)> {
    let (generation, size) = name.strip_prefix("tinav")?.split_once(".c")?;
    let (cores, rest) = size.split_once('r')?;
    let (memory, performance) = rest.split_once('p').unwrap_or((rest, "1"));
    let number = |text: &str| text.parse::<u16>().ok().filter(|own| *own > 0).map(i64::from);
    number(generation).and(number(performance).filter(|own| *own <= 3))?;
    number(cores).zip(number(memory))
}

fn wanted_images(spec: &Spec) -> BTreeSet<String> {
    crews(spec).into_values().filter_map(|own| own.image).collect()
}

impl Lookups {
    pub(crate) fn offline(spec: &Spec) -> Self {
        let zones = ["a", "b", "c"].map(|letter| format!("{}{letter}", settings(spec).region));
        let image = |name: String| {
            let (id, root_device) = (name.clone(), String::new());
            let pin = PinnedImage {
                id,
                name: "not looked up".into(),
                cpu: Cpu::Amd64,
                root_device,
                gibibytes: 0,
            };
            (name, Ok(Image { pin, can_boot: true }))
        };
        Self {
            zones: zones.into(),
            images: wanted_images(spec).into_iter().map(image).collect(),
            ..Self::default()
        }
    }

    pub(crate) async fn take(
        api: &Api,
        spec: &Spec,
        record: Option<&Record>,
        purpose: Purpose,
    ) -> Result<Self, Fault> {
        // Alone, so that a wrong key fails just once.
        let accounts = api.call(&request("ReadAccounts", json!({}))).await?;
        let account = accounts["Accounts"][0]["AccountId"].as_str();
        let account = account.ok_or_else(|| Failure::permanent("ReadAccounts names no account"))?;
        let Purpose::Converge { refresh_images } = purpose else {
            return Ok(Self { account: account.to_owned(), ..Self::default() });
        };
        let images = wanted_images(spec).into_iter().map(async |wanted| {
            let pinned =
                record.and_then(|record| record.images.get(&wanted)).filter(|_| !refresh_images);
            let found = image(api, account, &wanted, pinned).await?;
            Ok::<_, Fault>((wanted, found))
        });
        let named_types = async {
            let mut types = crews(spec).into_values().filter_map(|own| own.machine);
            if types.all(|name| tina_size(&name).is_some()) {
                Ok(Vec::new())
            } else {
                api.list("VmType", json!({})).await
            }
        };
        let (zones, images, named_types, room) = try_join4(
            api.list("Subregion", json!({})),
            try_join_all(images),
            named_types,
            Room::ask(api),
        )
        .await?;
        let zones: BTreeSet<_> =
            zones.iter().map(|own| own.text("SubregionName").to_owned()).collect();
        Ok(Self {
            account: account.to_owned(),
            zones: zones.into_iter().collect(),
            images: images.into_iter().collect(),
            named_types,
            room,
        })
    }

    /// The cores and the GiB of memory of a type of VM. The memory of a named type is not counted.
    pub(crate) fn size_of(&self, name: &str) -> Result<(i64, i64), Refusal> {
        let named = self.named_types.iter().find(|own| own["VmTypeName"] == name);
        let named = named.map(|own| (own.number("VcoreCount"), 0));
        tina_size(name).or(named).or(self.account.is_empty().then_some((0, 0))).ok_or_else(|| {
            refusal(
                format!("Outscale has no type of VM `{name}`"),
                "write it as `tinav6.c2r4p1`: two cores, 4 GiB, and a performance from 1 to 3",
            )
        })
    }
}

async fn image(
    api: &Api,
    account: &str,
    wanted: &str,
    pinned: Option<&PinnedImage>,
) -> Result<Result<Image, Refusal>, Fault> {
    let id = pinned.map(|pin| pin.id.as_str()).or(wanted.starts_with("ami-").then_some(wanted));
    let filters =
        id.map_or_else(|| json!({"ImageNames": [wanted]}), |id| json!({"ImageIds": [id]}));
    let mut found = api.list("Image", filters).await?;
    // Anybody can publish an image under any name.
    let is_trusted = |own: &Value| {
        id.is_some() || own["AccountId"] == account || own["AccountAlias"] == "Outscale"
    };
    found.retain(|own| own["State"] == "available" && is_trusted(own));
    if let Some(pin) = pinned {
        return Ok(Ok(Image { pin: pin.clone(), can_boot: !found.is_empty() }));
    }
    let Some(newest) = found.iter().max_by_key(|own| own.text("CreationDate")) else {
        let hint = "give an id, or the name of one of your own images or of Outscale's";
        return Ok(Err(refusal(format!("this region has no image `{wanted}`"), hint)));
    };
    Ok(pin(newest).map(|pin| Image { pin, can_boot: true }))
}

fn pin(image: &Value) -> Result<PinnedImage, Refusal> {
    let (id, root) = (image.text("ImageId"), image.text("RootDeviceName"));
    if image["Architecture"] != "x86_64" {
        return Err(refusal(
            format!("the image {id} is for {}", image.text("Architecture")),
            "use one for x86_64",
        ));
    }
    let disk = image.list("BlockDeviceMappings").iter().find(|own| own["DeviceName"] == root);
    Ok(PinnedImage {
        id: id.to_owned(),
        name: image.text("ImageName").to_owned(),
        cpu: Cpu::Amd64,
        root_device: root.to_owned(),
        gibibytes: disk.and_then(|own| own["Bsu"]["VolumeSize"].as_u64()).unwrap_or_default(),
    })
}
