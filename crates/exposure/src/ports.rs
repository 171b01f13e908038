//! Sets of ports.

use std::fmt;

use serde::Serialize;

/// Ranges, in order and with gaps between them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Ports(Vec<(u16, u16)>);

/// The ports that two ranges share.
pub(crate) fn overlap(a: (u16, u16), b: (u16, u16)) -> Option<(u16, u16)> {
    let (first, last) = (a.0.max(b.0), a.1.min(b.1));
    (first <= last).then_some((first, last))
}

impl Ports {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, port: u16) -> bool {
        self.0.iter().any(|&(first, last)| (first..=last).contains(&port))
    }

    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let cut = |left: Vec<(u16, u16)>, &(first, last): &(u16, u16)| {
            let sides = [
                first.checked_sub(1).map(|end| (0, end)),
                last.checked_add(1).map(|start| (start, u16::MAX)),
            ];
            let pieces = |range| sides.into_iter().filter_map(move |side| overlap(range, side?));
            left.into_iter().flat_map(pieces).collect()
        };
        Self(other.0.iter().fold(self.0.clone(), cut))
    }
}

impl Extend<(u16, u16)> for Ports {
    fn extend<T: IntoIterator<Item = (u16, u16)>>(&mut self, ranges: T) {
        self.0.extend(ranges);
        self.0.sort_unstable();
        self.0.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1.saturating_add(1);
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
    }
}

impl From<(u16, u16)> for Ports {
    fn from(range: (u16, u16)) -> Self {
        Self(vec![range])
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |range: &(u16, u16)| match *range {
            (0 | 1, u16::MAX) => "all".to_owned(),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(word).collect::<Vec<_>>().join(","))
    }
}
