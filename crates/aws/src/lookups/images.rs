//! Finds the images that the state does not pin yet.

use aws_sdk_ec2::types::Image;
use kubewright_cloud::Purpose;
use kubewright_node::{Cpu, Failure};
use kubewright_plan::PinnedImage;

use crate::Listing;
use crate::api::{Api, read_all};
use crate::layout::Crew;
use crate::listing::filter;
use crate::part::Kind;

/// Canonical's account in each partition.
fn canonical(partition: &str) -> &'static str {
    match partition {
        "aws-us-gov" => "513442679011",
        "aws-cn" => "837727238323",
        _ => "099720109477",
    }
}

/// The year of a long-term release, from a name such as `.../ubuntu-noble-24.04-amd64-server-DATE`.
fn lts_year(name: &str) -> Option<u32> {
    let year = name.split('-').find_map(|word| word.strip_suffix(".04"))?.parse().ok();
    year.filter(|year: &u32| year.is_multiple_of(2))
}

fn pin(image: Image, cpu: Cpu) -> Option<PinnedImage> {
    let mut devices = image.block_device_mappings().iter();
    let root = devices.find(|device| device.device_name == image.root_device_name);
    let size = root.and_then(|device| device.ebs()?.volume_size?.try_into().ok());
    Some(PinnedImage {
        id: image.image_id?,
        name: image.name.unwrap_or_default(),
        cpu,
        root_device: image.root_device_name?,
        gibibytes: size.unwrap_or_default(),
    })
}

impl Listing {
    /// That of the crew's template, if it already launches the machine that the file names.
    pub(super) fn proven_cpu(&self, crew: &Crew) -> Option<Cpu> {
        let data = self.facts.templates.data(&self.ids.of(&Kind::Template.named(&crew.name))?)?;
        let mut pins = self.record.as_ref()?.images.values();
        let pin = pins.find(|pin| Some(pin.id.as_str()) == data.image_id())?;
        let subnets: Vec<_> = self.subnets_of(crew).into_iter().map(|(_, subnet)| subnet).collect();
        (data.instance_type()?.as_str() == crew.machine() && self.ids.all(&subnets).is_some())
            .then_some(pin.cpu)
    }

    pub(super) async fn look_up_images(&mut self, api: &Api) -> Result<(), Failure> {
        let refreshes = self.purpose == Purpose::Converge { refresh_images: true };
        for crew in self.crews() {
            let (key, cpu) = (self.image_key(&crew), self.cpu_of(&crew));
            let is_known = self.lookups.images.contains_key(&key)
                || (!refreshes && self.image_of(&crew).is_some());
            if is_known || !self.lookups.cpus.contains_key(crew.machine()) {
                continue;
            }
            let images = self.candidates(api, &crew, cpu).await?.into_iter();
            // After `state recover` there is no pin, and the machines are to stay as they are.
            let is_in_use = |image: &Image| {
                !refreshes && image.image_id().is_some_and(|id| self.facts.templates.use_image(id))
            };
            let best = images.max_by_key(|image| {
                (is_in_use(image), image.name().and_then(lts_year), image.creation_date.clone())
            });
            if let Some(pin) = best.and_then(|image| pin(image, cpu)) {
                self.lookups.images.insert(key, pin);
            } else {
                let hint = format!(
                    "give `{}` the id of an image for its machine, or the name of one of your own",
                    crew.key()
                );
                self.refuse(format!("ec2:DescribeImages finds no image {key}"), hint);
            }
        }
        Ok(())
    }

    async fn candidates(&self, api: &Api, crew: &Crew, cpu: Cpu) -> Result<Vec<Image>, Failure> {
        let architecture = if cpu == Cpu::Arm64 { "arm64" } else { "x86_64" };
        let request =
            api.reads.ec2.describe_images().filters(filter("architecture", [architecture]));
        let canonical = canonical(&self.names.account.partition);
        let request = match crew.settings.image.as_deref() {
            Some(id) if id.starts_with("ami-") => {
                request.filters(filter("image-id", [id])).include_deprecated(true)
            }
            // Anybody can publish an image under any name.
            Some(name) => request
                .filters(filter("name", [name]))
                .owners("self")
                .owners("amazon")
                .owners(canonical),
            None => {
                let name = format!("ubuntu/images/hvm-ssd-gp3/ubuntu-*.04-{cpu}-server-*");
                request.filters(filter("name", [name])).owners(canonical)
            }
        };
        let mut images = read_all!(api, "ec2:DescribeImages", request)?;
        images.retain(|image| {
            image.state().is_some_and(|state| state.as_str() == "available")
                && (crew.settings.image.is_some() || image.name().and_then(lts_year).is_some())
        });
        Ok(images)
    }
}
