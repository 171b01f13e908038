//! All the software of a cluster's nodes in one archive.
//!
//! A bundle is a plain tar file: its manifest, then each file as `files/SHA256`. It is not
//! compressed as a whole, so that a file can be sent to a node straight out of it.

mod scan;
mod write;

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use kubewright_node::{Cpu, Digest, Part, Release};
use serde::{Deserialize, Serialize};

pub use self::write::NewBundle;
use crate::Error;

const MANIFEST_ENTRY: &str = "kubewright-bundle.json";
const FILES_FOLDER: &str = "files/";
/// Raise this when an older kubewright would misread a bundle.
const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    format: u32,
    release: Release,
    sandbox_image: String,
    parts: BTreeMap<Cpu, Vec<Part>>,
    agents: BTreeMap<Cpu, Digest>,
}

impl Manifest {
    fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.values().flatten()
    }
}

/// Where the bytes of a file are.
#[derive(Debug, Clone)]
struct Extent {
    file: PathBuf,
    offset: u64,
    length: u64,
}

impl Extent {
    fn open(&self) -> io::Result<impl Read + use<>> {
        let mut file = fs_err::File::open(&self.file)?;
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(file.take(self.length))
    }
}

/// What is wrong with a file that was given as a bundle. It completes "FILE ...".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BundleFault {
    #[error("is not a bundle of kubewright")]
    Foreign,
    #[error("is compressed with {0}, and a bundle is read as a plain tar file")]
    Compressed(&'static str),
    #[error("is cut short")]
    CutShort,
    #[error("is a bundle of format {0}, and this version of kubewright reads format {FORMAT}")]
    Newer(u32),
    #[error("is damaged: {0}")]
    Damaged(String),
}

impl BundleFault {
    pub(crate) fn hint(&self) -> &'static str {
        match self {
            Self::Foreign => "name a file that `kubewright bundle` wrote",
            Self::Compressed(_) => "decompress it, and name the tar file",
            Self::CutShort | Self::Damaged(_) => {
                "copy the bundle again, or make it again with `kubewright bundle`"
            }
            Self::Newer(_) => "upgrade kubewright, or make the bundle with this version",
        }
    }

    fn of(self, path: &Path) -> Error {
        Error::Bundle { path: path.to_owned(), fault: self }
    }
}

#[derive(Debug, Clone)]
pub struct Bundle {
    path: PathBuf,
    manifest: Manifest,
    /// Has every file that the manifest names.
    files: BTreeMap<Digest, Extent>,
}

impl Bundle {
    /// Reads only the manifest and the tar headers.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (manifest, files) = scan::scan(path)?;
        Ok(Self { path: path.to_owned(), manifest, files })
    }

    pub fn release(&self) -> &Release {
        &self.manifest.release
    }

    pub fn sandbox_image(&self) -> &str {
        &self.manifest.sandbox_image
    }

    pub fn cpus(&self) -> Vec<Cpu> {
        self.manifest.parts.keys().copied().collect()
    }

    /// None of them has a URL.
    pub fn parts(&self, cpu: Cpu) -> Option<&[Part]> {
        self.manifest.parts.get(&cpu).map(Vec::as_slice)
    }

    /// The agent for `cpu`, whose checksum has been verified.
    pub fn agent(&self, cpu: Cpu) -> Result<Option<Vec<u8>>, Error> {
        let Some(sha256) = self.manifest.agents.get(&cpu) else { return Ok(None) };
        let mut agent = Vec::new();
        self.files[sha256].open()?.read_to_end(&mut agent)?;
        if Digest::of_bytes(&agent) != *sha256 {
            return Err(self.wrong_checksum(&format!("the agent for {cpu}")));
        }
        Ok(Some(agent))
    }

    /// The file, offset and length of a part's bytes. Their checksum is left to the reader.
    pub fn locate(&self, part: &Part) -> Option<(PathBuf, u64, u64)> {
        let extent = self.files.get(&part.sha256)?;
        Some((extent.file.clone(), extent.offset, extent.length))
    }

    /// Reads every part, and checks its SHA-256.
    pub fn verify(&self) -> Result<(), Error> {
        for part in self.manifest.all_parts() {
            if Digest::of_reader(self.files[&part.sha256].open()?)? != part.sha256 {
                return Err(self.wrong_checksum(&part.name));
            }
        }
        Ok(())
    }

    fn wrong_checksum(&self, name: &str) -> Error {
        BundleFault::Damaged(format!("{name} has the wrong SHA-256")).of(&self.path)
    }
}
