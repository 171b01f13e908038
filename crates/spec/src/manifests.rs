//! Reads Kubernetes manifests as kubectl does.

use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use crate::yaml::explain;
use crate::{MAX_EXPANDED_BYTES, Problem};

/// The schemas of custom resources are far larger and deeper than a cluster file.
const MAX_NODES: usize = 2_000_000;
const MAX_DEPTH: usize = 100;

/// Gives the documents that are not empty.
pub fn read_manifests(source: &str) -> Result<Vec<Value>, Problem> {
    read(source, DuplicateKeyPolicy::Error)
}

/// For what a template has rendered, in which keys often repeat.
pub fn read_rendered(source: &str) -> Result<Vec<Value>, Problem> {
    read(source, DuplicateKeyPolicy::LastWins)
}

fn read(source: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<Value>, Problem> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_NODES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            max_depth: MAX_DEPTH,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: duplicate_keys,
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_multiple_with_options(source, options).map_err(|error| {
        let problem = explain(&error, source);
        if matches!(error.original_error(), serde_saphyr::Error::Budget { .. }) {
            let message = "it is too large or too deeply nested".to_owned();
            return Problem { message, hint: "install it as a chart".to_owned(), ..problem };
        }
        problem
    })
}
