//! SHA-256 as text, and of data that is too large to hold in memory.

use std::io::{self, Write};
use std::path::Path;

use kubewright_node::Digest;
use sha2::{Digest as _, Sha256};

/// Takes 64 hexadecimal digits, in either case.
pub(crate) fn parse(sum: &str) -> Option<Digest> {
    let mut bytes = [0; 32];
    hex::decode_to_slice(sum, &mut bytes).ok()?;
    Some(Digest::new(hex::encode(bytes)))
}

pub(crate) fn of_file(path: &Path) -> io::Result<Digest> {
    Digest::of_reader(fs_err::File::open(path)?)
}

/// Hashes what is written through it.
pub(crate) struct Hashing<W> {
    inner: W,
    hasher: Sha256,
}

impl<W> Hashing<W> {
    pub(crate) fn new(inner: W) -> Self {
        Self { inner, hasher: Sha256::new() }
    }

    pub(crate) fn finish(self) -> (W, String) {
        (self.inner, hex::encode(self.hasher.finalize()))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
