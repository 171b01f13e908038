//! The labels and taints that we put on a Node, next to those of other owners.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: String,
}

impl Taint {
    /// A Node holds at most one taint for each key and effect.
    pub fn same_slot(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    pub labels: BTreeMap<String, String>,
    pub taints: BTreeSet<Taint>,
}

impl Marks {
    /// These marks with ours changed from `before` to `wanted`. Other owners' marks stay.
    #[must_use]
    pub fn changed(&self, before: &Self, wanted: &Self) -> Self {
        let mut next = self.clone();
        next.labels.retain(|key, _| !before.labels.contains_key(key));
        next.labels.extend(wanted.labels.clone());
        next.taints.retain(|taint| {
            !before.taints.iter().chain(&wanted.taints).any(|ours| ours.same_slot(taint))
        });
        next.taints.extend(wanted.taints.iter().cloned());
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(labels: &[(&str, &str)], taints: &[(&str, &str)]) -> Marks {
        Marks {
            labels: labels.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
            taints: taints
                .iter()
                .map(|&(key, value)| Taint {
                    key: key.into(),
                    value: value.into(),
                    effect: "NoSchedule".into(),
                })
                .collect(),
        }
    }

    #[test]
    fn a_change_replaces_our_marks_and_keeps_those_of_others() {
        let live = marks(
            &[("old", "1"), ("theirs", "1"), ("disk", "hdd")],
            &[("old", ""), ("theirs", ""), ("a", "x")],
        );
        let before = marks(&[("old", "1")], &[("old", "")]);
        let wanted = marks(&[("disk", "nvme")], &[("a", "y")]);
        let expected = marks(&[("theirs", "1"), ("disk", "nvme")], &[("theirs", ""), ("a", "y")]);
        assert_eq!(live.changed(&before, &wanted), expected);
        assert_eq!(expected.changed(&wanted, &wanted), expected);
    }
}
