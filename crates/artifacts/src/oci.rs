//! A tar file in the OCI image layout, for `ctr images import`.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use kubewright_node::Digest;
use oci_client::manifest::{OCI_IMAGE_INDEX_MEDIA_TYPE, OciDescriptor};
use serde_json::json;
use tar::Builder;

use crate::tar_entry::{append_bytes, append_file};

/// containerd takes an image's full name from this annotation.
const NAME_ANNOTATION: &str = "io.containerd.image.name";

/// The same images always give the same bytes. A blob that several images share is kept once.
pub(crate) struct OciArchive {
    tar: Builder<BufWriter<fs_err::File>>,
    blobs: BTreeSet<String>,
    images: Vec<OciDescriptor>,
}

impl OciArchive {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let mut tar = Builder::new(BufWriter::new(fs_err::File::create(path)?));
        append_bytes(&mut tar, "oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#)?;
        Ok(Self { tar, blobs: BTreeSet::new(), images: Vec::new() })
    }

    /// Adds a file whose checksum the caller knows, and returns its size.
    pub(crate) fn add_file(&mut self, sha256: &str, path: &Path) -> io::Result<u64> {
        let file = fs_err::File::open(path)?;
        let size = file.metadata()?.len();
        self.add_blob(sha256, size, file)?;
        Ok(size)
    }

    pub(crate) fn add_bytes(
        &mut self,
        media_type: &str,
        bytes: &[u8],
    ) -> io::Result<OciDescriptor> {
        let (sha256, size) = (Digest::of_bytes(bytes), bytes.len() as u64);
        self.add_blob(sha256.as_str(), size, bytes)?;
        Ok(descriptor(media_type, sha256.as_str(), size))
    }

    /// The caller adds the blobs that `manifest` names.
    pub(crate) fn add_image(
        &mut self,
        name: &str,
        media_type: &str,
        manifest: &[u8],
    ) -> io::Result<()> {
        let annotations = Some([(NAME_ANNOTATION.to_owned(), name.to_owned())].into());
        let manifest = self.add_bytes(media_type, manifest)?;
        self.images.push(OciDescriptor { annotations, ..manifest });
        Ok(())
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        let index = json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_INDEX_MEDIA_TYPE,
            "manifests": self.images,
        });
        append_bytes(&mut self.tar, "index.json", index.to_string().as_bytes())?;
        self.tar.into_inner()?.flush()
    }

    fn add_blob(&mut self, sha256: &str, size: u64, content: impl io::Read) -> io::Result<()> {
        if !self.blobs.insert(sha256.to_owned()) {
            return Ok(());
        }
        append_file(&mut self.tar, &format!("blobs/sha256/{sha256}"), size, content)
    }
}

pub(crate) fn descriptor(media_type: &str, sha256: &str, size: u64) -> OciDescriptor {
    OciDescriptor {
        media_type: media_type.to_owned(),
        digest: format!("sha256:{sha256}"),
        size: size.cast_signed(),
        ..OciDescriptor::default()
    }
}
