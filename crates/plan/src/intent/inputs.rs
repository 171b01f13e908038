//! What the command finds outside the cluster file, and the reader that brings the two together.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use kubewright_node::{Cpu, Digest, check_recipient};
use kubewright_spec::{ClusterFile, KeyPath, Problem, SecretRef};

use super::Supply;

type Lookup<'a, Key, Value> = &'a dyn Fn(&Key) -> io::Result<Value>;

type Tree<'a> =
    &'a dyn Fn(&Path, &dyn Fn(&str, bool) -> bool) -> io::Result<Vec<(PathBuf, Vec<u8>)>>;

/// The default finds nothing.
pub struct Inputs<'a> {
    pub agents: BTreeMap<Cpu, AgentBuild>,
    /// What `artifacts.bundle` holds, or why it cannot be read.
    pub bundle: Result<Supply, String>,
    pub file: Lookup<'a, Path, Vec<u8>>,
    /// Gives the wanted files below a folder with their paths in it, or a file with an empty path.
    pub tree: Tree<'a>,
    pub secret: Lookup<'a, SecretRef, String>,
    /// Gives a playbook's full path, and the digest of all its files.
    pub playbook: Lookup<'a, Path, (PathBuf, Digest)>,
}

impl Default for Inputs<'_> {
    fn default() -> Self {
        Self {
            agents: BTreeMap::new(),
            bundle: Err("there is no bundle".to_owned()),
            file: &|_| Err(ErrorKind::NotFound.into()),
            tree: &|_, _| Err(ErrorKind::NotFound.into()),
            secret: &|_| Err(ErrorKind::NotFound.into()),
            playbook: &|_| Err(ErrorKind::NotFound.into()),
        }
    }
}

/// The agent that nodes of one CPU should run.
#[derive(Debug, Clone, serde::Serialize)]
pub struct AgentBuild {
    pub digest: Digest,
    /// The oldest glibc that runs it. Absent for a static build.
    pub glibc: Option<(u32, u32)>,
}

/// Gathers the problems of a cluster file while its keys are turned into intent.
pub(super) struct Reader<'a> {
    pub(super) file: &'a ClusterFile,
    pub(super) inputs: &'a Inputs<'a>,
    pub(super) problems: Vec<Problem>,
}

impl Reader<'_> {
    pub(super) fn refuse(
        &mut self,
        key: &KeyPath,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        let problem = self.file.problem(key, message, hint);
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    pub(super) fn check_recipients(&mut self, section: &str, recipients: &[String]) {
        for (index, recipient) in recipients.iter().enumerate() {
            if let Err(cause) = check_recipient(recipient) {
                self.refuse(
                    &KeyPath::from([section, "recipients"]).index(index),
                    format!("this recipient cannot be used: {cause}"),
                    "copy the whole line that `kubewright key show` prints",
                );
            }
        }
    }

    pub(super) fn readable<T>(
        &mut self,
        key: &KeyPath,
        path: &Path,
        outcome: io::Result<T>,
    ) -> Option<T> {
        let hint = "a path in the cluster file is relative to that file's folder";
        let refuse =
            |error| self.refuse(key, format!("cannot read {}: {error}", path.display()), hint);
        outcome.map_err(refuse).ok()
    }

    pub(super) fn contents(&mut self, key: &KeyPath, path: &Path) -> Vec<u8> {
        self.readable(key, path, (self.inputs.file)(path)).unwrap_or_default()
    }

    pub(super) fn text(&mut self, key: &KeyPath, path: &Path) -> Option<String> {
        let bytes = self.readable(key, path, (self.inputs.file)(path))?;
        self.decode(key, path, &bytes)
    }

    /// Without the byte order mark and line ends of Windows, which no shell takes.
    pub(super) fn decode(&mut self, key: &KeyPath, path: &Path, bytes: &[u8]) -> Option<String> {
        let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) else {
            self.refuse(key, format!("{} is not UTF-8 text", path.display()), "save it as UTF-8");
            return None;
        };
        Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }
}
