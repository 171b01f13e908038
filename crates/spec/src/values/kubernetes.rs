//! Values whose form Kubernetes dictates: versions, labels, taints and argument names.

use std::fmt;
use std::str::FromStr;

use super::Invalid;
use super::names::is_dns_name;
use crate::versions::PACKAGED_RELEASES;

/// A Kubernetes release. It is read with or without a `v`, and displayed without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl FromStr for Version {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let digits = text.strip_prefix(['v', 'V']).unwrap_or(text);
        let numbers: Result<Vec<u32>, _> = digits.split('.').map(str::parse).collect();
        let message = match numbers.as_deref() {
            Ok(&[major, minor, patch]) => return Ok(Self { major, minor, patch }),
            Ok([_, _]) if digits == text => {
                format!("`{text}` is not a full version; without quotes, YAML reads it as a number")
            }
            Ok([_, _]) => format!("`{text}` is not a full version"),
            _ => format!("`{text}` is not a Kubernetes version"),
        };
        let minor = format!("{digits}.");
        let known = PACKAGED_RELEASES.iter().map(|release| release.kubernetes);
        let example = known.max_by_key(|version| version.starts_with(&minor)).unwrap_or_default();
        Err(Invalid::new(
            message,
            format!("write the full version with its patch number, such as `{example}`"),
        ))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

choice!(TaintEffect {
    NoSchedule = "NoSchedule",
    PreferNoSchedule = "PreferNoSchedule",
    NoExecute = "NoExecute",
});

/// A taint, written as for `kubectl taint`: `key=value:Effect` or `key:Effect`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Taint {
    pub key: String,
    pub value: Option<String>,
    pub effect: TaintEffect,
}

impl FromStr for Taint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (pair, effect) = text.rsplit_once(':').ok_or_else(|| {
            Invalid::new(
                format!("the taint `{text}` has no effect"),
                "write `key=value:Effect` or `key:Effect`, such as `dedicated=storage:NoSchedule`",
            )
        })?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        check_key("taint", key)?;
        check_value("taint", value)?;
        let value = (!value.is_empty()).then(|| value.to_owned());
        Ok(Self { key: key.to_owned(), value, effect: effect.parse()? })
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{}={value}:{}", self.key, self.effect),
            None => write!(f, "{}:{}", self.key, self.effect),
        }
    }
}

serde_as_text!(Version, Taint);

const NAME_RULE: &str =
    "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

pub(super) fn check_key(kind: &str, text: &str) -> Result<(), Invalid> {
    let valid = match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_name(name),
        None => is_label_name(text),
    };
    valid.then_some(()).ok_or_else(|| {
        Invalid::new(
            format!("`{text}` is not a valid {kind} key"),
            format!("{NAME_RULE}, after an optional lower-case prefix such as `example.com/`"),
        )
    })
}

pub(super) fn check_value(kind: &str, text: &str) -> Result<(), Invalid> {
    (text.is_empty() || is_label_name(text))
        .then_some(())
        .ok_or_else(|| Invalid::new(format!("`{text}` is not a valid {kind} value"), NAME_RULE))
}

fn is_label_name(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(char::is_alphanumeric)
        && text.ends_with(char::is_alphanumeric)
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
}

pub(super) fn check_argument_name(text: &str) -> Result<(), Invalid> {
    let bare = text.trim_start_matches('-');
    if bare.is_empty() || !bare.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b)) {
        return Err(Invalid::new(
            format!("`{text}` is not the name of an argument"),
            "write each argument as `name: value`, such as `event-ttl: 2h`",
        ));
    }
    if bare != text {
        return Err(Invalid::new(
            format!("the argument `{text}` has leading dashes"),
            format!("write `{bare}`; the dashes are added for you"),
        ));
    }
    Ok(())
}
