//! Sizes, durations and shares of a pool.

use std::fmt;
use std::str::FromStr;

use super::Invalid;

const GIBIBYTE: u64 = 1 << 30;
const SIZE_UNITS: [(&str, u64); 6] = [
    ("Ti", 1 << 40),
    ("Gi", GIBIBYTE),
    ("Mi", 1 << 20),
    ("T", 1_000_000_000_000),
    ("G", 1_000_000_000),
    ("M", 1_000_000),
];

const DAY: u64 = 24 * 60 * 60;
const TIME_UNITS: [(&str, u64); 4] = [("d", DAY), ("h", 60 * 60), ("m", 60), ("s", 1)];

/// Reads a whole number followed by one of `units`.
fn parse_amount(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (digits, factor) =
        units.iter().find_map(|(unit, factor)| Some((text.strip_suffix(unit)?, *factor)))?;
    digits.trim().parse::<u64>().ok()?.checked_mul(factor)
}

/// Writes an amount in the first of `units` that divides it.
fn write_amount(f: &mut fmt::Formatter<'_>, amount: u64, units: &[(&str, u64)]) -> fmt::Result {
    let unit = units.iter().find(|(_, factor)| amount.is_multiple_of(*factor));
    let (unit, factor) = unit.expect("an amount is made of whole units");
    write!(f, "{}{unit}", amount / factor)
}

fn invalid_amount(text: &str, kind: &str, hint: &str) -> Invalid {
    if text.parse::<f64>().is_ok() {
        Invalid::new(format!("the {kind} `{text}` has no unit"), hint)
    } else {
        Invalid::new(format!("`{text}` is not a {kind}"), hint)
    }
}

/// An amount of storage, such as `50Gi`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(u64);

impl Size {
    /// Rounded up, since clouds sell disks in whole gibibytes.
    pub fn gibibytes(self) -> u64 {
        self.0.div_ceil(GIBIBYTE)
    }
}

impl FromStr for Size {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let bytes = parse_amount(text.strip_suffix('B').unwrap_or(text), &SIZE_UNITS);
        bytes.filter(|bytes| *bytes > 0).map(Self).ok_or_else(|| {
            let hint = "write a whole number above zero and Mi, Gi, Ti, M, G or T, such as `50Gi`";
            invalid_amount(text, "size", hint)
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_amount(f, self.0, &SIZE_UNITS)
    }
}

/// A length of time, such as `5m` or `1h30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(u64);

impl Duration {
    pub(crate) const fn minutes(minutes: u64) -> Self {
        Self(minutes * 60)
    }

    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0)
    }

    /// Rounded up, so that nothing is kept for less time than was asked.
    pub(crate) fn whole_days(self) -> u64 {
        self.0.div_ceil(DAY)
    }
}

impl FromStr for Duration {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let seconds = text
            .split_inclusive(char::is_alphabetic)
            .try_fold(0_u64, |sum, part| sum.checked_add(parse_amount(part, &TIME_UNITS)?));
        seconds.filter(|seconds| *seconds > 0).map(Self).ok_or_else(|| {
            let hint = "write a whole number above zero and s, m, h or d, such as `5m` or `1h30m`";
            invalid_amount(text, "duration", hint)
        })
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_amount(f, self.0, &TIME_UNITS)
    }
}

/// How many nodes of a pool may be out of service at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MaxUnavailable {
    Nodes(u32),
    Percent(u32),
}

impl MaxUnavailable {
    /// A percentage is rounded down, but never to zero, which would stall an upgrade.
    pub fn of(self, pool_size: u32) -> u32 {
        match self {
            Self::Nodes(nodes) => nodes,
            Self::Percent(percent) => (pool_size.saturating_mul(percent) / 100).max(1),
        }
    }
}

impl FromStr for MaxUnavailable {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match (text.parse(), text.strip_suffix('%').map(|digits| digits.trim_end().parse())) {
            (Ok(nodes @ 1..), _) => Ok(Self::Nodes(nodes)),
            (_, Some(Ok(percent @ 1..=100))) => Ok(Self::Percent(percent)),
            _ => Err(Invalid::new(
                format!("`{text}` is not a number of nodes or a percentage"),
                "write a whole number above zero, or a percentage from `1%` to `100%`",
            )),
        }
    }
}

impl fmt::Display for MaxUnavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes(nodes) => write!(f, "{nodes}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

serde_as_text!(Size, Duration, MaxUnavailable);
