//! `key generate` and `key show`. Neither prints the secret half.

use kubewright_store::{KeySource, UserKey};
use serde_json::json;

use crate::args::Reporting;
use crate::error::Result;
use crate::{home, show};

pub(super) fn generate(reporting: Reporting) -> Result<()> {
    print(&make(&home::key_source()?)?, reporting)
}

pub(super) fn show(reporting: Reporting) -> Result<()> {
    let key = home::key_source()?.load()?;
    show::note(format_args!("The key is from {}.", key.origin()));
    print(&key, reporting)
}

fn print(key: &UserKey, reporting: Reporting) -> Result<()> {
    let report = json!({"source": key.origin(), "recipients": key.recipients()});
    show::report(reporting, &report, |_| key.recipients().join("\n"))
}

fn make(source: &KeySource) -> Result<UserKey, kubewright_store::Error> {
    let key = source.generate()?;
    show::note(format_args!(
        "Made an age key in {}. Keep a copy: without it, no state can be opened.",
        key.origin()
    ));
    Ok(key)
}

/// The key for a new cluster, made now if the user has none.
pub(super) fn load_or_make(source: &KeySource) -> Result<UserKey, kubewright_store::Error> {
    use kubewright_store::Error::{KeyExists, NoKey};
    match source.load() {
        Err(NoKey(_)) => match make(source) {
            // Another new cluster was quicker.
            Err(KeyExists(_)) => source.load(),
            made => made,
        },
        loaded => loaded,
    }
}
