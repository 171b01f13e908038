//! The line that a login shell is given, and why it may not have reached our program.

use crate::{Error, Hop};

/// Printed on both outputs, as root, just before the program starts. What comes before it is from
/// login scripts and sudo. The line itself does not hold these bytes, in case something echoes it.
pub(crate) const MARK: &[u8] = b"\x1ekubewright\x1e";
const LAUNCHER: &str =
    r#"printf "\036kubewright\036"; printf "\036kubewright\036" >&2; unset LC_ALL; exec "$@""#;
/// In English, so that we can tell its refusals apart.
const SUDO: [&str; 5] = ["env", "LC_ALL=C", "sudo", "-n", "--"];

fn needs_sudo(hop: &Hop) -> bool {
    hop.user != "root"
}

pub(crate) fn line(hop: &Hop, command: &[&str]) -> Result<String, Error> {
    let sudo: &[&str] = if needs_sudo(hop) { &SUDO } else { &[] };
    let words = [&["exec"], sudo, &["/bin/sh", "-c", LAUNCHER, "sh"], command].concat();
    shlex::try_join(words).map_err(|_| Error::NotStarted {
        hop: hop.clone(),
        cause: "an argument holds a NUL byte".to_owned(),
    })
}

/// Explains a line that ended before the mark, by what it printed.
pub(crate) fn refusal(hop: &Hop, status: i64, printed: &str) -> Error {
    let hop = hop.clone();
    let lines: Vec<_> = printed.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(3)..];
    let said = last.join(" ").replace(char::is_control, " ");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    if needs_sudo(&hop) {
        if says(&["a password is required", "authentication is required"]) {
            return Error::SudoWantsPassword { hop };
        }
        if status == 127 && says(&["sudo"]) {
            return Error::SudoMissing { hop };
        }
        if says(&["sudoers", "not allowed to", "may not run sudo", "I'm afraid I can't do that"]) {
            return Error::SudoNotAllowed { hop, said };
        }
    }
    let said = if said.is_empty() { "it printed nothing" } else { &said };
    Error::NotStarted { hop, cause: format!("the login ended with status {status}: {said}") }
}
