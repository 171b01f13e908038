//! The cluster file as its users meet it, through the crate's public functions.

mod across_keys;
mod bad_values;
mod generated;
mod keys;
mod never_panics;
mod reading;
mod rendering;
mod spec;
mod unknown_keys;

use kubewright_spec::{Problem, Spec, parse};

/// The least that is valid. It has four lines, so what a test adds starts on line 5.
const MINIMAL: &str = "\
version: 1
name: demo
provider: {local: {}}
kubernetes: {version: 1.34.3}
";

const EVERY_KEY: &str = include_str!("fixtures/every-key.yaml");

fn with(lines: &str) -> String {
    format!("{MINIMAL}{lines}\n")
}

/// The minimal file with `from` changed to `to`.
fn changed(from: &str, to: &str) -> String {
    assert!(MINIMAL.contains(from));
    MINIMAL.replacen(from, to, 1)
}

/// The minimal file with more keys in `kubernetes`, starting on line 6.
fn with_kubernetes(lines: &str) -> String {
    changed("{version: 1.34.3}", &format!("\n  version: 1.34.3\n  {lines}"))
}

/// As [`with`], on the provider `hosts`.
fn on_hosts(lines: &str) -> String {
    with(lines).replacen("local", "hosts", 1)
}

#[track_caller]
fn spec(source: &str) -> Spec {
    parse(source.as_bytes()).unwrap_or_else(|problems| panic!("{problems:#?}")).spec
}

#[track_caller]
fn problems(source: impl AsRef<[u8]>) -> Vec<Problem> {
    parse(source.as_ref()).map(drop).expect_err("the file should be refused")
}

/// Asserts that the file has exactly one problem, on that line and with those words.
#[track_caller]
fn refused(source: impl AsRef<[u8]>, line: usize, message: &str, hint: &str) {
    let found = problems(source);
    let [problem] = found.as_slice() else { panic!("expected one problem: {found:#?}") };
    let matches =
        problem.line == line && problem.message.contains(message) && problem.hint.contains(hint);
    assert!(matches, "expected line {line}, {message:?} and {hint:?}: {problem:#?}");
}
