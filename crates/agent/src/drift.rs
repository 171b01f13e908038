//! What the managed files held when we last wrote them, and which of them have changed since.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kubewright_node::{Depth, Digest};

use crate::control_plane::{certificates, manifest};
use crate::probe::services::SystemPod;
use crate::{disk, paths};

/// By the depth that writes them. A file with no imprint only has to exist.
type Managed = BTreeMap<Depth, BTreeMap<PathBuf, Option<Imprint>>>;

/// A file's contents and mode.
type Imprint = (Digest, u32);

fn imprint(path: &Path) -> Option<Imprint> {
    let mode = fs_err::metadata(path).ok()?.permissions().mode();
    Some((Digest::of_bytes(&fs_err::read(path).ok()?), mode))
}

fn note(depth: Depth, exact: Vec<PathBuf>, present: Vec<PathBuf>) -> Result<()> {
    let mut managed: Managed = disk::read_json(paths::MANAGED)?.unwrap_or_default();
    let exact = exact.into_iter().map(|path| (path.clone(), imprint(&path)));
    managed.insert(depth, exact.chain(present.into_iter().map(|path| (path, None))).collect());
    disk::write_json(paths::MANAGED, &managed, disk::PRIVATE)
}

pub(crate) fn note_own_files(files: Vec<PathBuf>) -> Result<()> {
    note(Depth::InPlace, files, Vec::new())
}

/// The user is free to renew certificates with kubeadm.
pub(crate) fn note_static_pods() -> Result<()> {
    let manifests = SystemPod::CONTROL_PLANE.map(|pod| manifest(pod).into());
    note(
        Depth::ControlPlane,
        manifests.into(),
        certificates::leaf_files().map(Into::into).collect(),
    )
}

pub(crate) fn note_kubelet() -> Result<()> {
    note(Depth::Node, vec![paths::KUBELET_CONFIG.into()], Vec::new())
}

/// For one of our own files that was written by itself.
pub(crate) fn note_again(path: &Path) -> Result<()> {
    let mut managed: Managed = disk::read_json(paths::MANAGED)?.unwrap_or_default();
    managed.entry(Depth::InPlace).or_default().insert(path.to_owned(), imprint(path));
    disk::write_json(paths::MANAGED, &managed, disk::PRIVATE)
}

pub(crate) fn changed_files() -> Result<BTreeMap<String, Depth>> {
    let managed: Managed = disk::read_json(paths::MANAGED)?.unwrap_or_default();
    let mut changed = BTreeMap::new();
    for (depth, files) in managed {
        for (path, noted) in files {
            let how = match imprint(&path) {
                None => "is missing",
                found if noted.is_some() && found != noted => "was edited",
                Some(_) => continue,
            };
            changed.insert(format!("{} {how}", path.display()), depth);
        }
    }
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nodes hold this text, so it never changes.
    #[test]
    fn the_first_format_opens() {
        let text =
            r#"{"inPlace": {"/a": ["1a", 33188]}, "controlPlane": {"/b": null}, "node": {}}"#;
        let managed: Managed = serde_json::from_str(text).unwrap();
        assert_eq!(managed[&Depth::InPlace][Path::new("/a")], Some((Digest::new("1a"), 0o100_644)));
        assert_eq!(managed[&Depth::ControlPlane][Path::new("/b")], None);
    }
}
