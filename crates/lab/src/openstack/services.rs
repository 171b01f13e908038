//! The OpenStack services of this test binary. They start at first use, and end with it.

use std::io::{BufRead as _, BufReader};
use std::os::unix::process::CommandExt as _;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use crate::cloud::{SOURCE, python};

/// Names the folder that `python -m cloudlab.openstack.install` has filled. `cargo xtask` sets it.
const FOLDER: &str = "KUBEWRIGHT_OPENSTACK";

pub(super) fn folder() -> PathBuf {
    let folder = std::env::var_os(FOLDER).unwrap_or_else(|| panic!("{FOLDER} is not set"));
    std::path::absolute(folder).expect("it is a path")
}

/// The id of a process in the services' network namespace.
pub(super) fn process() -> u32 {
    // A failure is kept too, so that no other test waits for the same.
    static STARTED: OnceLock<Result<(Child, u32), String>> = OnceLock::new();
    match STARTED.get_or_init(start) {
        Ok((_, process)) => *process,
        Err(log) => panic!("OpenStack did not start:\n{log}"),
    }
}

/// The child ends when its input closes, which is when this process ends.
fn start() -> Result<(Child, u32), String> {
    let mut child = Command::new(python())
        .args(["-B", "-m", "cloudlab.openstack.serve"])
        .arg(folder())
        .env("PYTHONPATH", SOURCE)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| error.to_string())?;
    let mut line = String::new();
    let _ = BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut line);
    if let Ok(process) = line.trim().parse() {
        return Ok((child, process));
    }
    let ended = child.wait_with_output().map_err(|error| error.to_string())?;
    Err(String::from_utf8_lossy(&ended.stderr).into_owned())
}
