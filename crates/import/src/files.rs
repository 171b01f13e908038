//! Reads other tools' files, within limits.

use std::io::Read as _;
use std::path::Path;

use kubewright_node::Failure;
use kubewright_spec::MAX_FILE_BYTES;
use serde_json::Value;

pub(crate) fn text(path: &Path, limit: usize) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    let read = fs_err::File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Failure::permanent(error.to_string()))? > limit {
        return Err(Failure::permanent(format!(
            "{} is larger than {} MiB",
            path.display(),
            limit >> 20
        )));
    }
    let text = str::from_utf8(&bytes).map_err(|_| {
        Failure::permanent(format!("{} is not UTF-8 text", path.display()))
            .with_hint("save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// `path` names the text in errors.
pub(crate) fn documents(text: &str, path: &Path) -> Result<Vec<Value>, Failure> {
    kubewright_spec::read_as_typed(text).map_err(|problem| {
        let cause = format!("{}:{} is not YAML: {}", path.display(), problem.line, problem.message);
        Failure::permanent(cause).with_hint(problem.hint)
    })
}

pub(crate) fn yaml(path: &Path) -> Result<Vec<Value>, Failure> {
    documents(&text(path, MAX_FILE_BYTES)?, path)
}
