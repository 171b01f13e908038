//! A folder of downloads, each named by its checksum.

use std::io;
use std::path::{Path, PathBuf};

use kubewright_node::Digest;
use sha2::{Digest as _, Sha256};
use tokio::io::AsyncWriteExt;

use crate::upstream::checksums;
use crate::{Error, FileLock, digest, http, unblock};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Download {
    pub url: String,
    pub sha256: String,
}

/// Any number of processes may share a cache, and any of them may be killed.
#[derive(Debug, Clone)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Downloads go to the `downloads` folder of `cache_dir`, which is made at first use.
    pub fn new(cache_dir: &Path) -> Self {
        Self { folder: cache_dir.join("downloads") }
    }

    /// Returns the path of a file whose checksum has just been verified.
    ///
    /// The process must have installed a `rustls` crypto provider.
    pub async fn fetch(&self, download: &Download) -> Result<PathBuf, Error> {
        self.fetch_with(download, async |partial| save(&download.url, partial).await).await
    }

    /// As `fetch`, with the checksum that is published at the same address with `.sha256` added.
    pub async fn fetch_published(&self, url: &str) -> Result<PathBuf, Error> {
        let sha256 = checksums::fetch(&format!("{url}.sha256"), url).await?.to_string();
        self.fetch(&Download { url: url.to_owned(), sha256 }).await
    }

    /// `save` makes one attempt at the download, and returns the checksum of what arrived.
    pub(crate) async fn fetch_with(
        &self,
        download: &Download,
        save: impl AsyncFn(&Partial) -> Result<String, Error>,
    ) -> Result<PathBuf, Error> {
        let expected = digest::parse(&download.sha256)
            .ok_or_else(|| Error::MalformedChecksum(download.sha256.clone()))?;
        let path = self.folder.join(expected.as_str());
        fs_err::create_dir_all(&self.folder)?;
        let _lock = FileLock::acquire(&path.with_extension("lock")).await?;
        if checksum_if_present(path.clone()).await?.as_ref() == Some(&expected) {
            return Ok(path);
        }

        let partial = Partial(path.with_extension("partial"));
        let actual = http::with_retries(|| save(&partial)).await?;
        if actual != expected.as_str() {
            let (url, expected) = (download.url.clone(), expected.to_string());
            return Err(Error::Checksum { url, expected, actual });
        }
        // No fsync: a file torn by a power cut fails its next check and is fetched again.
        fs_err::rename(&partial.0, &path)?;
        Ok(path)
    }
}

/// An unfinished download. Its name is fixed, so the next run replaces what a killed one left.
pub(crate) struct Partial(PathBuf);

impl Partial {
    /// A new file, so that a write still in flight from an abandoned attempt cannot reach it.
    pub(crate) fn create(&self) -> io::Result<fs_err::tokio::File> {
        self.discard();
        Ok(fs_err::tokio::File::from_std(fs_err::File::create(&self.0)?))
    }

    fn discard(&self) {
        // Usually there is none. Any other trouble shows when the file is created.
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        self.discard();
    }
}

async fn checksum_if_present(path: PathBuf) -> io::Result<Option<Digest>> {
    match unblock(move || digest::of_file(&path)).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Streams `url` to disk and returns the checksum of what arrived.
async fn save(url: &str, partial: &Partial) -> Result<String, Error> {
    let mut response = http::get(url).await?;
    let mut file = partial.create()?;
    let mut hasher = Sha256::new();
    while let Some(chunk) = response.chunk().await.map_err(Error::download(url))? {
        hasher.update(&chunk);
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(hex::encode(hasher.finalize()))
}
