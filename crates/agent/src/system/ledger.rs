//! What we have put on a machine that is not ours, so that all of it can be taken away again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kubewright_node::Digest;
use serde::{Deserialize, Serialize};

use crate::{disk, paths};

/// Of a file that one of ours has displaced. It stays in its folder, with its owner and mode.
const DISPLACED: &str = "before-kubewright";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ledger {
    #[serde(skip)]
    place: PathBuf,
    /// Each is noted before it is written.
    pub(crate) files: BTreeSet<PathBuf>,
    /// Those of `files` that follow from the system's settings.
    pub(super) settings_files: BTreeSet<PathBuf>,
    /// Of the settings that containerd runs with. Absent while they are being changed.
    pub(super) settings: Option<Digest>,
    pub(super) boot_commands: Option<Digest>,
    pub(crate) parts: BTreeSet<Digest>,
    /// containerd's folder held somebody's data before we came.
    pub(super) shares_containerd: bool,
}

impl Ledger {
    pub(crate) fn read() -> Result<Self> {
        let ledger = if let Some(ledger) = disk::read_json(paths::LEDGER)? {
            ledger
        } else {
            let entries = disk::unless_missing(fs_err::read_dir(paths::CONTAINERD_DATA))?;
            let mut names = entries.into_iter().flatten().flatten().map(|e| e.file_name());
            Self { shares_containerd: names.any(|name| name != "lost+found"), ..Self::default() }
        };
        Ok(Self { place: paths::LEDGER.into(), ..ledger })
    }

    pub(super) fn save(&self) -> Result<()> {
        disk::write(&self.place, &serde_json::to_vec_pretty(self)?, disk::PRIVATE)
    }

    /// To be called before a file is written. What is there now is kept beside it.
    pub(crate) fn take(&mut self, path: &Path) -> Result<()> {
        if self.files.insert(path.to_owned()) {
            let kept = displaced(path);
            if kept.symlink_metadata().is_err() {
                disk::unless_missing(fs_err::hard_link(path, kept))?;
            }
            self.save()?;
        }
        Ok(())
    }

    /// Removes our file, and puts back the one that it displaced.
    pub(crate) fn give_back(&mut self, path: &Path) -> Result<()> {
        if !self.files.remove(path) {
            return Ok(());
        }
        disk::remove(path)?;
        // The kept name goes last, so that a second try cannot remove the only copy.
        disk::unless_missing(fs_err::hard_link(displaced(path), path))?;
        self.save()?;
        disk::remove(displaced(path))
    }
}

/// It starts with a dot, so that nothing that reads a whole folder takes it up.
fn displaced(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(".{name}.{DISPLACED}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nodes hold this text, so it never changes.
    #[test]
    fn the_first_format_opens() {
        let text = r#"{"files": ["/a", "/b"], "settingsFiles": ["/a"], "settings": "5e",
            "bootCommands": "b0", "parts": ["9a"], "sharesContainerd": true}"#;
        let ledger: Ledger = serde_json::from_str(text).unwrap();
        assert_eq!(
            (ledger.files.len(), ledger.settings_files.len(), ledger.parts.len()),
            (2, 1, 1)
        );
        assert_eq!(ledger.settings, Some(Digest::new("5e")));
        assert_eq!(ledger.boot_commands, Some(Digest::new("b0")));
        assert!(ledger.shares_containerd);
        assert_eq!(displaced(Path::new("/etc/a")), Path::new("/etc/.a.before-kubewright"));
    }

    #[test]
    fn a_displaced_file_comes_back_and_a_new_one_goes() {
        let (folder, notes) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let [old, new, others] = ["old", "new", "others"].map(|name| folder.path().join(name));
        let mut ledger = Ledger { place: notes.path().join("ledger"), ..Ledger::default() };
        fs_err::write(&old, "theirs").unwrap();
        fs_err::write(&others, "theirs").unwrap();
        for (path, text) in [(&old, "ours"), (&new, "ours"), (&old, "ours again")] {
            ledger.take(path).unwrap();
            disk::write(path, text.as_bytes(), disk::PUBLIC).unwrap();
        }
        for path in [&old, &new, &others, &old] {
            ledger.give_back(path).unwrap();
        }
        assert_eq!(fs_err::read_to_string(old).unwrap(), "theirs");
        assert!(others.exists());
        assert_eq!(fs_err::read_dir(folder.path()).unwrap().count(), 2);
    }
}
