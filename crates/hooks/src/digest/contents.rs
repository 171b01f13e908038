//! Digests of files and folders, from their names and bytes alone.

use std::collections::BTreeMap;
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use kubewright_node::Digest;

const MAX_FILES: usize = 50_000;
const MAX_BYTES: u64 = 2 << 30;

/// What tools leave behind, so that checkouts differ in it.
const LITTER: [&str; 5] =
    [".git", ".kubewright", "__pycache__", ".DS_Store", ".galaxy_install_info"];
const LITTER_ENDINGS: [&str; 4] = [".pyc", ".retry", ".swp", "~"];

/// Reads each file once, however many names lead to it.
#[derive(Default)]
pub(super) struct Contents {
    known: BTreeMap<PathBuf, Option<Digest>>,
    bytes: u64,
}

impl Contents {
    /// Nothing for what is absent, an empty folder, which Git does not keep, or a device.
    pub(super) fn digest(&mut self, path: &Path) -> io::Result<Option<Digest>> {
        let Some(real) = resolve(path)? else { return Ok(None) };
        if let Some(known) = self.known.get(&real) {
            return Ok(known.clone());
        }
        if self.known.len() >= MAX_FILES {
            return Err(too_much(path, &format!("{MAX_FILES} files")));
        }
        // A link back to here finds this, and so a loop ends.
        self.known.insert(real.clone(), None);
        let digest = if real.is_dir() {
            self.of_folder(&real)?
        } else if real.is_file() {
            Some(self.of_file(path)?)
        } else {
            None
        };
        self.known.insert(real, digest.clone());
        Ok(digest)
    }

    fn of_folder(&mut self, folder: &Path) -> io::Result<Option<Digest>> {
        let mut digests = Vec::new();
        for path in entries(folder)? {
            if let Some(digest) = self.digest(&path)? {
                digests.push((name_of(&path), digest));
            }
        }
        Ok((!digests.is_empty()).then(|| Digest::of(&digests)))
    }

    fn of_file(&mut self, path: &Path) -> io::Result<Digest> {
        let file = fs_err::File::open(path)?;
        let size = file.metadata()?.len();
        self.bytes = self.bytes.saturating_add(size);
        if self.bytes > MAX_BYTES {
            return Err(too_much(path, &format!("{} GiB", MAX_BYTES >> 30)));
        }
        Digest::of_reader(file.take(size))
    }
}

fn too_much(path: &Path, limit: &str) -> io::Error {
    io::Error::other(format!("with {}, the playbook uses more than {limit}", path.display()))
}

/// Nothing if the name leads nowhere: it is absent, too long, or a link in a circle.
pub(super) fn resolve(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs_err::canonicalize(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
        other => Ok(other.ok()),
    }
}

/// In order, without litter, and without links to the folders above.
pub(super) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(real) = resolve(folder)?.filter(|real| real.is_dir()) else { return Ok(Vec::new()) };
    let mut paths = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let path = entry?.path();
        let name = name_of(&path);
        let is_litter = LITTER.contains(&name.as_str())
            || LITTER_ENDINGS.iter().any(|ending| name.ends_with(ending));
        if !is_litter && path.canonicalize().ok().is_none_or(|target| !real.starts_with(target)) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
