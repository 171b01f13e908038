//! Debian's root file system from its packages, for machines that reach no image registry.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use crate::Error;
use crate::builder::LOG_LINES;
use crate::recipe::{DEBIAN_PACKAGES, DEBIAN_SUITE};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const UNREAD_FILES: [&str; 3] = ["/usr/share/man/*", "/usr/share/info/*", "/usr/share/locale/*"];

/// Something on this machine that a build may need.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Mmdebstrap,
    DebianKeyring,
}

impl Tool {
    /// The package that provides it on Debian and Ubuntu.
    pub fn debian_package(self) -> &'static str {
        match self {
            Self::Mmdebstrap => "mmdebstrap",
            Self::DebianKeyring => "debian-archive-keyring",
        }
    }

    fn is_installed(self) -> bool {
        match self {
            Self::Mmdebstrap => which::which("mmdebstrap").is_ok(),
            Self::DebianKeyring => Path::new(KEYRING).exists(),
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.debian_package())
    }
}

pub(crate) fn missing_tools() -> Vec<Tool> {
    [Tool::Mmdebstrap, Tool::DebianKeyring]
        .into_iter()
        .filter(|tool| !tool.is_installed())
        .collect()
}

/// Writes the root file system as a tar file in `folder`.
pub(crate) async fn run(folder: &Path) -> Result<PathBuf, Error> {
    let (root, log) = (folder.join("base.tar"), folder.join("mmdebstrap.log"));
    let mut command = Command::new("mmdebstrap");
    command.args(["--variant=minbase", "--architectures=amd64", "--format=tar"]);
    for package in DEBIAN_PACKAGES {
        command.args(["--include", package]);
    }
    for pattern in UNREAD_FILES {
        command.arg("--dpkgopt").arg(format!("path-exclude={pattern}"));
    }
    // Files, not pipes: if this process is killed, mmdebstrap still ends well and cleans up.
    command
        .args([DEBIAN_SUITE, "-"])
        .stdin(Stdio::null())
        .stdout(fs_err::File::create(&root)?.into_file())
        .stderr(fs_err::File::create(&log)?.into_file())
        .process_group(0);
    let spawned = command.spawn().map_err(|error| Error::Mmdebstrap { log: error.to_string() })?;
    if ProcessGroup(spawned).0.wait().await?.success() {
        return Ok(root);
    }
    let log = fs_err::read(log)?;
    let log = String::from_utf8_lossy(&log);
    let lines: Vec<_> = log.lines().collect();
    Err(Error::Mmdebstrap { log: lines[lines.len().saturating_sub(LOG_LINES)..].join("\n") })
}

/// Ends a group's leader and all its descendants when dropped.
struct ProcessGroup(Child);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let leader = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        if let Some(leader) = leader {
            // Not SIGKILL: mmdebstrap has mounts and a temporary folder to remove.
            let _ = kill_process_group(leader, Signal::TERM);
        }
    }
}
