//! Entries of tar files that are the same wherever and whenever they are written.

use std::io::{self, Read, Write};

use tar::{Builder, EntryType, Header};

pub(crate) fn append_file(
    tar: &mut Builder<impl Write>,
    entry: &str,
    size: u64,
    content: impl Read,
) -> io::Result<()> {
    tar.append_data(&mut tar_header(EntryType::Regular, 0o644, size), entry, content)
}

pub(crate) fn append_bytes(
    tar: &mut Builder<impl Write>,
    entry: &str,
    bytes: &[u8],
) -> io::Result<()> {
    append_file(tar, entry, bytes.len() as u64, bytes)
}

/// A tar header that is owned by root and says nothing about the machine or the time.
pub fn tar_header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}
