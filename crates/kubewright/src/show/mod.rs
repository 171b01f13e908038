//! All output: data on standard output, and the rest on standard error.

pub(crate) mod exposure;
pub(crate) mod markdown;
pub(crate) mod plan;
pub(crate) mod progress;
pub(crate) mod status;

use std::fmt::Display;
use std::io::{ErrorKind, Write as _};

use serde::Serialize;
use tabwriter::TabWriter;

use crate::args::{Format, Reporting};
use crate::error::{Result, printable};

/// A reader that has seen enough, such as `head`, is no error.
pub(crate) fn data(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// A terminal that has gone away must not end an operation halfway.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub(crate) fn warnings(warnings: &[String]) {
    for warning in warnings {
        note(format_args!("warning: {}", printable(warning)));
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("reports have text keys") + "\n"
}

pub(crate) fn to_yaml(value: &impl Serialize) -> String {
    serde_saphyr::to_string(value).expect("reports have text keys")
}

pub(crate) fn report<T: Serialize>(
    reporting: Reporting,
    value: &T,
    as_text: impl FnOnce(&T) -> String,
) -> Result<()> {
    data(&match reporting.output {
        Format::Text => as_text(value),
        Format::Json => to_json(value),
    })
}

pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = TabWriter::new(Vec::new());
    for row in rows {
        let _ = writeln!(table, "{}", row.map(|cell| printable(&cell)).join("\t"));
    }
    let bytes = table.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
