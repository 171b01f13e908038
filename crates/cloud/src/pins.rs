//! What the state learns before anything is made.

use std::collections::BTreeMap;

use kubewright_plan::{Draft, Memo, PinnedImage, Record, Summary, Verb};
use kubewright_spec::Spec;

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
