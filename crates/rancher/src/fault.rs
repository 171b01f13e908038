//! Rancher's refusals as failures, and its words without secrets.

use kubewright_cloud::fields::Fields as _;
use kubewright_node::{Failure, FailureKind};
use reqwest::StatusCode;
use serde_json::Value;

pub(crate) const NOT_RANCHER: &str =
    "set `rancher.url` to the address of Rancher itself, with no login page in front of its API";
const HIDDEN: &str = "[secret]";
/// Rancher's tokens have 54 letters and digits.
const SECRET_LENGTH: usize = 40;
const LONGEST_QUOTE: usize = 500;

#[derive(Debug)]
pub(crate) struct Fault {
    /// Absent if no answer came.
    pub(crate) status: Option<StatusCode>,
    /// Rancher's name for the error, such as `NotUnique`.
    pub(crate) code: String,
    pub(crate) failure: Failure,
}

impl Fault {
    pub(crate) fn refusal(
        call: &str,
        is_once: bool,
        status: StatusCode,
        body: &str,
        token: &str,
    ) -> Self {
        let error: Value = serde_json::from_str(body).unwrap_or_default();
        let words = ["code", "fieldName", "message"].map(|key| error.text(key)).join(" ");
        let told = match quote(&words, token).as_str() {
            "" => format!("{call} failed: HTTP {status}"),
            words => format!("{call} failed: HTTP {status}: {words}"),
        };
        let (kind, hint) = match status.as_u16() {
            401 => (
                FailureKind::Permanent,
                "`rancher.token` is wrong, has expired or has a scope; make an API key with no \
                 scope in Rancher, and give its bearer token",
            ),
            403 => (
                FailureKind::Permanent,
                "the token's user needs the right to create clusters, and must own this one",
            ),
            300..=399 | 404 | 405 => (FailureKind::Permanent, NOT_RANCHER),
            500..=599 if is_once => (FailureKind::OutcomeUnknown, "see Rancher's log"),
            408 | 429 | 500..=599 => (FailureKind::Transient, "check that Rancher is healthy"),
            _ => (FailureKind::Permanent, "see Rancher's log"),
        };
        let failure = Failure::new(kind, told).with_hint(hint);
        Self { status: Some(status), code: error.text("code").to_owned(), failure }
    }

    pub(crate) fn is_any_of(&self, statuses: &[u16]) -> bool {
        self.status.is_some_and(|status| statuses.contains(&status.as_u16()))
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { status: None, code: String::new(), failure }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        fault.failure
    }
}

/// A server's text on one line. It may echo a request, or a registration token that we never saw,
/// so whatever looks like a token goes too.
pub(crate) fn quote(text: &str, token: &str) -> String {
    let key = token.rsplit(':').find(|part| !part.is_empty()).unwrap_or(token);
    let is_secret = |word: &str| {
        word.contains(key)
            || word.contains("/import/")
            || word
                .split(|c: char| !c.is_ascii_alphanumeric())
                .any(|run| run.len() >= SECRET_LENGTH)
    };
    let words: Vec<&str> =
        text.split_whitespace().map(|word| if is_secret(word) { HIDDEN } else { word }).collect();
    words.join(" ").chars().filter(|c| !c.is_control()).take(LONGEST_QUOTE).collect()
}
