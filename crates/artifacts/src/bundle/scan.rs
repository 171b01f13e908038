//! Finds the manifest and the files of a bundle, or what is wrong with it.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek};
use std::path::Path;

use kubewright_node::Digest;
use serde::Deserialize;

use super::{BundleFault, Extent, FILES_FOLDER, FORMAT, MANIFEST_ENTRY, Manifest};
use crate::Error;

const BLOCK: u64 = 512;
const COMPRESSORS: [(&str, &[u8]); 5] = [
    ("gzip", b"\x1f\x8b"),
    ("zstd", b"\x28\xb5\x2f\xfd"),
    ("xz", b"\xfd7zXZ"),
    ("bzip2", b"BZh"),
    ("zip", b"PK\x03\x04"),
];

pub(super) fn scan(path: &Path) -> Result<(Manifest, BTreeMap<Digest, Extent>), Error> {
    let mut file = fs_err::File::open(path)?;
    let mut start = Vec::new();
    file.by_ref().take(BLOCK).read_to_end(&mut start)?;
    check_start(&start).map_err(|fault| fault.of(path))?;
    file.rewind()?;
    let size = file.metadata()?.len();
    read_entries(file, size, path).map_err(|fault| fault.of(path))
}

/// A tar file starts with the name of its first entry.
fn check_start(start: &[u8]) -> Result<(), BundleFault> {
    if start.starts_with(MANIFEST_ENTRY.as_bytes()) {
        return Ok(());
    }
    Err(match COMPRESSORS.iter().find(|(_, magic)| start.starts_with(magic)) {
        Some((name, _)) => BundleFault::Compressed(name),
        None if start.is_empty() => BundleFault::CutShort,
        None => BundleFault::Foreign,
    })
}

fn read_entries(
    file: fs_err::File,
    size: u64,
    path: &Path,
) -> Result<(Manifest, BTreeMap<Digest, Extent>), BundleFault> {
    let damaged = |error: io::Error| BundleFault::Damaged(error.to_string());
    let (mut manifest, mut files) = (None, BTreeMap::new());
    let mut archive = tar::Archive::new(file);
    let mut next_header = 0;
    for entry in archive.entries_with_seek().map_err(damaged)? {
        if next_header + BLOCK > size {
            return Err(BundleFault::CutShort);
        }
        // The library's message would quote the bytes that it found.
        let entry = entry.map_err(|_| {
            BundleFault::Damaged(format!("there is no tar header at byte {next_header}"))
        })?;
        let (offset, length) = (entry.raw_file_position(), entry.size());
        if offset.saturating_add(length) > size {
            return Err(BundleFault::CutShort);
        }
        next_header = (offset + length).next_multiple_of(BLOCK);
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some(sha256) = name.strip_prefix(FILES_FOLDER) {
            files.insert(Digest::new(sha256), Extent { file: path.to_owned(), offset, length });
        } else if name == MANIFEST_ENTRY {
            manifest = Some(parse_manifest(&io::read_to_string(entry).map_err(damaged)?)?);
        }
    }
    let manifest = manifest.ok_or(BundleFault::Foreign)?;
    let parts = manifest.all_parts().map(|part| &part.sha256);
    if !parts.chain(manifest.agents.values()).all(|sha256| files.contains_key(sha256)) {
        return Err(BundleFault::CutShort);
    }
    Ok((manifest, files))
}

fn parse_manifest(text: &str) -> Result<Manifest, BundleFault> {
    /// All that a manifest of any format is sure to have.
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }

    let damaged = |error| BundleFault::Damaged(format!("its manifest cannot be read ({error})"));
    let Versioned { format } = serde_json::from_str(text).map_err(damaged)?;
    if format > FORMAT {
        return Err(BundleFault::Newer(format));
    }
    serde_json::from_str(text).map_err(damaged)
}
