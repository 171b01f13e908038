//! Tags: ours, the user's, and those of others, which stay.

use kubewright_cloud::tags::signed;
pub(crate) use kubewright_cloud::tags::{Retagging, Tags};
use kubewright_node::depot::ID_TAG;

use crate::names::Names;
use crate::part::Part;

pub(crate) const CLUSTER_TAG: &str = "kubewright.cluster";
pub(crate) const PART_TAG: &str = "kubewright.part";
/// On a machine, the digest of all that it was launched with and cannot change.
pub(crate) const LAUNCH_TAG: &str = "kubewright.launch";
/// On a machine that we take out of its group.
pub(crate) const LEAVING_TAG: &str = "kubewright.leaving";

pub(crate) const OWNED: &str = "owned";
pub(crate) const MAX_TAGS: usize = 50;
const RESERVED: [&str; 3] = ["aws:", "kubewright.", "kubernetes.io/cluster/"];

/// Reads the tags of any service.
macro_rules! tags_of {
    ($list:expr) => {{
        let pairs = $list.iter().filter_map(|tag| {
            let (key, value) = (Option::<&str>::from(tag.key()), Option::<&str>::from(tag.value()));
            Some((key?.to_owned(), value.unwrap_or_default().to_owned()))
        });
        pairs.collect::<$crate::tags::Tags>()
    }};
}
pub(crate) use tags_of;

pub(crate) fn wanted(names: &Names, part: &Part, mut others: Tags) -> Tags {
    // IAM takes keys that differ only in case for the same.
    if !others.keys().any(|key| key.eq_ignore_ascii_case("Name")) {
        others.insert("Name".into(), format!("{}-{}", names.cluster, part.name));
    }
    let mut tags = signed(others);
    tags.extend([
        (CLUSTER_TAG.into(), names.cluster.clone()),
        (ID_TAG.into(), names.id.to_string()),
        (PART_TAG.into(), part.name.clone()),
    ]);
    tags
}

/// Why the strictest of the services would refuse it.
pub(crate) fn flaw(key: &str, value: &str) -> Option<&'static str> {
    let is_plain =
        |text: &str| text.chars().all(|c| c.is_alphanumeric() || " _.:/=+-@".contains(c));
    if RESERVED.iter().any(|prefix| key.to_lowercase().starts_with(prefix)) {
        Some("its key is reserved")
    } else if !(1..=128).contains(&key.chars().count()) || value.chars().count() > 256 {
        Some("a key has 1 to 128 characters, and a value at most 256")
    } else if !is_plain(key) || !is_plain(value) {
        Some("AWS takes only letters, digits, spaces and _.:/=+-@")
    } else {
        None
    }
}
