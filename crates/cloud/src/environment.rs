//! Where a login is looked for. It is handed in, so that tests use nothing ambient.

use std::collections::BTreeMap;
use std::path::PathBuf;

pub struct Environment {
    pub variables: BTreeMap<String, String>,
    pub home: PathBuf,
}

impl Environment {
    pub fn variable(&self, name: &str) -> Option<&str> {
        // A file of variables that was saved with CRLF leaves that in each value.
        let value = self.variables.get(name)?.trim_end_matches('\r');
        (!value.is_empty()).then_some(value)
    }
}
