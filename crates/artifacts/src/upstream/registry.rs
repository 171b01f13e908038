//! Pulls upstream's images into the cache, from its registry or from a mirror.

use std::io;
use std::path::{Path, PathBuf};

use futures::future::try_join_all;
use kubewright_node::Cpu;
use kubewright_spec::versions::{UPSTREAM_REGISTRY, mirror_url};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError as RegistryError;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE, OciManifest, Platform,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

use super::parse_mirror;
use crate::oci::OciArchive;
use crate::{Cache, Download, Error, http};

const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
];

pub(super) struct Registry<'a> {
    client: Client,
    /// With the port, if it has one.
    host: String,
    /// Empty, or ends with a slash.
    prefix: String,
    cache: &'a Cache,
}

/// The build of an image for one CPU.
pub(super) struct PulledImage {
    /// Upstream's, wherever it came from.
    name: String,
    media_type: String,
    /// As the registry has it, so that its digest stays the same.
    manifest: Vec<u8>,
    /// The SHA-256 and file of its configuration and of each layer.
    blobs: Vec<(String, PathBuf)>,
}

impl<'a> Registry<'a> {
    pub(super) fn new(mirror: Option<&str>, cache: &'a Cache) -> Result<Self, Error> {
        let url = parse_mirror("images", &mirror_url(mirror.unwrap_or(UPSTREAM_REGISTRY)))?;
        let client = Client::try_from(ClientConfig {
            protocol: if url.scheme() == "http" {
                ClientProtocol::Http
            } else {
                ClientProtocol::Https
            },
            user_agent: http::USER_AGENT,
            connect_timeout: Some(http::CONNECT_TIMEOUT),
            read_timeout: Some(http::STALL_TIMEOUT),
            ..ClientConfig::default()
        });
        let client = client.map_err(|source| Error::Pull {
            image: format!("from {url}"),
            source: Box::new(source),
        })?;
        // containerd's settings spell a prefix with the root of the API before it.
        let path = format!("{}/", url.path().trim_end_matches('/'));
        let prefix = path.strip_prefix("/v2/").unwrap_or(&path[1..]).to_owned();
        Ok(Self { client, host: url.authority().to_owned(), prefix, cache })
    }

    pub(super) async fn pull(
        &self,
        repository: &str,
        tag: &str,
        cpu: Cpu,
    ) -> Result<PulledImage, Error> {
        let path = format!("{}{repository}", self.prefix);
        let image = Reference::with_tag(self.host.clone(), path, tag.to_owned());
        let missing = || Error::MissingPlatform { image: image.whole(), cpu };

        let (mut bytes, mut manifest) = self.manifest(&image, &image).await?;
        if let OciManifest::ImageIndex(index) = manifest {
            let mut builds = index.manifests.into_iter();
            let build =
                builds.find(|build| build.platform.as_ref().is_some_and(|p| is_for(p, cpu)));
            let build = image.clone_with_digest(build.ok_or_else(missing)?.digest);
            (bytes, manifest) = self.manifest(&image, &build).await?;
        }
        let media_type = manifest.content_type().to_owned();
        let OciManifest::Image(manifest) = manifest else { return Err(missing()) };

        // A mirror that was filled by `docker push` has no index, and any one CPU's build.
        let config = self.blob(&image, &manifest.config.digest).await?;
        let platform = serde_json::from_slice(&fs_err::read(&config.1)?);
        if !is_for(&platform.map_err(|error| failed(&image, error.into()))?, cpu) {
            return Err(missing());
        }
        let layers = manifest.layers.iter().map(|layer| self.blob(&image, &layer.digest));
        let mut blobs = try_join_all(layers).await?;
        blobs.push(config);
        let name = format!("{UPSTREAM_REGISTRY}/{repository}:{tag}");
        Ok(PulledImage { name, media_type, manifest: bytes, blobs })
    }

    /// The client checks the bytes against the digest that was asked for, or else was given.
    async fn manifest(
        &self,
        image: &Reference,
        wanted: &Reference,
    ) -> Result<(Vec<u8>, OciManifest), Error> {
        let (bytes, _) = http::with_retries(|| async {
            let pull =
                self.client.pull_manifest_raw(wanted, &RegistryAuth::Anonymous, &MANIFEST_TYPES);
            pull.await.map_err(|source| failed(image, source))
        })
        .await?;
        let manifest = serde_json::from_slice(&bytes).map_err(|error| {
            failed(image, RegistryError::ManifestParsingError(error.to_string()))
        })?;
        Ok((bytes.into(), manifest))
    }

    async fn blob(&self, image: &Reference, digest: &str) -> Result<(String, PathBuf), Error> {
        let sha256 = digest.trim_start_matches("sha256:").to_owned();
        let download = Download { url: image.whole(), sha256 };
        let fetch = self.cache.fetch_with(&download, async |partial| {
            let pulled = self.client.pull_blob(image, digest, partial.create()?).await;
            // The client has checked the digest.
            pulled.map(|()| download.sha256.clone()).map_err(|source| failed(image, source))
        });
        let file = fetch.await?;
        Ok((download.sha256, file))
    }
}

pub(super) fn write_archive(images: &[PulledImage], target: &Path) -> io::Result<()> {
    let mut archive = OciArchive::create(target)?;
    for image in images {
        for (sha256, file) in &image.blobs {
            archive.add_file(sha256, file)?;
        }
        archive.add_image(&image.name, &image.media_type, &image.manifest)?;
    }
    archive.finish()
}

/// An image's configuration spells its platform as an index does.
fn is_for(platform: &Platform, cpu: Cpu) -> bool {
    platform.os.to_string() == "linux" && platform.architecture.to_string() == cpu.as_str()
}

fn failed(image: &Reference, source: RegistryError) -> Error {
    match source {
        RegistryError::IoError(error) => Error::Io(error),
        source => Error::Pull { image: image.whole(), source: Box::new(source) },
    }
}
