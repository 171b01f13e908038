//! Puts a bundle together from files on disk.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use kubewright_node::{Cpu, Digest, Form, Part, Release};

use super::{Bundle, Extent, FILES_FOLDER, FORMAT, MANIFEST_ENTRY, Manifest};
use crate::tar_entry::{append_bytes, append_file};
use crate::{Error, digest};

const WRITE_BUFFER: usize = 256 * 1024;

/// A bundle that is yet to be written. Its methods block.
#[derive(Debug)]
pub struct NewBundle {
    manifest: Manifest,
    files: BTreeMap<Digest, Extent>,
}

impl NewBundle {
    pub fn new(release: Release, sandbox_image: String) -> Self {
        let (parts, agents) = (BTreeMap::new(), BTreeMap::new());
        let manifest = Manifest { format: FORMAT, release, sandbox_image, parts, agents };
        Self { manifest, files: BTreeMap::new() }
    }

    /// `file` must stay as it is until the bundle is written.
    pub fn add(&mut self, cpu: Cpu, name: &str, form: Form, file: &Path) -> io::Result<()> {
        let sha256 = digest::of_file(file)?;
        let length = fs_err::metadata(file)?.len();
        self.files.insert(sha256.clone(), Extent { file: file.to_owned(), offset: 0, length });
        let part = Part { name: name.to_owned(), sha256, url: None, form };
        self.manifest.parts.entry(cpu).or_default().push(part);
        Ok(())
    }

    /// Replaces `out` in one step. Of `agents`, it takes those whose CPU has parts.
    pub fn write(mut self, agents: &BTreeMap<Cpu, Vec<u8>>, out: &Path) -> Result<(), Error> {
        let agents: Vec<_> =
            agents.iter().filter(|(cpu, _)| self.manifest.parts.contains_key(cpu)).collect();
        self.manifest.agents =
            agents.iter().map(|&(cpu, agent)| (*cpu, Digest::of_bytes(agent))).collect();
        crate::replace_file(out, |file| {
            let mut tar = tar::Builder::new(BufWriter::with_capacity(WRITE_BUFFER, file));
            append_bytes(&mut tar, MANIFEST_ENTRY, &serde_json::to_vec_pretty(&self.manifest)?)?;
            for (sha256, extent) in &self.files {
                append_file(&mut tar, &entry_name(sha256), extent.length, extent.open()?)?;
            }
            for (cpu, agent) in agents {
                append_bytes(&mut tar, &entry_name(&self.manifest.agents[cpu]), agent)?;
            }
            tar.into_inner()?.flush()
        })
        .map_err(|source| Error::WriteBundle { path: out.to_owned(), source })
    }
}

/// The parts of a bundle, without its agents.
impl From<Bundle> for NewBundle {
    fn from(Bundle { manifest, mut files, .. }: Bundle) -> Self {
        files.retain(|sha256, _| manifest.all_parts().any(|part| part.sha256 == *sha256));
        Self { manifest, files }
    }
}

fn entry_name(sha256: &Digest) -> String {
    format!("{FILES_FOLDER}{sha256}")
}
