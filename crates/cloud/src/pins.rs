//! The images that the file names, and what the state learns before anything is made.

use std::collections::BTreeMap;

use kubewright_plan::{Draft, Memo, PinnedImage, Record, Refusal, Summary, Verb};
use kubewright_spec::Spec;

use crate::crews::Berth;

pub struct Image {
    pub pin: PinnedImage,
    /// One that is pinned may since have been deleted.
    pub can_boot: bool,
}

/// By what the file says.
pub type Images = BTreeMap<String, Result<Image, Refusal>>;

pub fn pin_of<'a>(images: &'a Images, berth: &Berth<'_>) -> Option<&'a PinnedImage> {
    Some(&images.get(berth.settings.image.as_ref()?)?.as_ref().ok()?.pin)
}

/// Those that have been found. The others are refused.
pub fn vetted<Change>(images: &Images, draft: &mut Draft<Change>) -> BTreeMap<String, PinnedImage> {
    let mut found = BTreeMap::new();
    for (wanted, image) in images {
        match image {
            Ok(image) => drop(found.insert(wanted.clone(), image.pin.clone())),
            Err(refusal) => draft.refuse(refusal.clone()),
        }
    }
    found
}

/// Notes where the cluster is and what each image has been found to be, in a stage of its own.
pub fn pin<Change>(
    spec: &Spec,
    record: Option<&Record>,
    place: String,
    images: &BTreeMap<String, PinnedImage>,
    draft: &mut Draft<Change>,
) {
    if record.is_none_or(|record| record.account.is_none()) {
        let summary = Summary::new(Verb::Update, "state", &spec.name)
            .with_detail(format!("the cluster is in {place}"));
        draft.remember(Memo::Account(place), summary, []);
    }
    for (key, image) in images {
        let old = record.and_then(|record| record.images.get(key));
        if old != Some(image) {
            let verb = if old.is_some() { Verb::Update } else { Verb::Create };
            let summary = Summary::new(verb, "image-pin", key)
                .with_detail(format!("{}, {}", image.id, image.name));
            draft.remember(Memo::Image(key.clone(), image.clone()), summary, []);
        }
    }
    draft.next_stage();
}
