//! A folder of downloads, each named by its checksum.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use crate::{Error, FileLock, digest, unblock};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const STALL_TIMEOUT: Duration = Duration::from_mins(1);
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(5);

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
        let expected = match hex::decode(&download.sha256) {
            Ok(bytes) if bytes.len() == Sha256::output_size() => hex::encode(bytes),
            _ => return Err(Error::MalformedChecksum(download.sha256.clone())),
        };
        let path = self.folder.join(&expected);
        fs_err::create_dir_all(&self.folder)?;
        let _lock = FileLock::acquire(&path.with_extension("lock")).await?;
        if checksum_if_present(path.clone()).await?.as_ref() == Some(&expected) {
            return Ok(path);
        }

        let partial = Partial(path.with_extension("partial"));
        let actual =
            (|| save(&download.url, &partial)).retry(RETRIES).when(Error::is_transient).await?;
        if actual != expected {
            return Err(Error::Checksum { url: download.url.clone(), expected, actual });
        }
        // No fsync: a file torn by a power cut fails its next check and is fetched again.
        fs_err::rename(&partial.0, &path)?;
        Ok(path)
    }
}

/// An unfinished download. Its name is fixed, so the next run replaces what a killed one left.
struct Partial(PathBuf);

impl Partial {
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

async fn checksum_if_present(path: PathBuf) -> io::Result<Option<String>> {
    match unblock(move || digest::of_file(&path)).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Streams `url` to disk and returns the checksum of what arrived.
async fn save(url: &str, partial: &Partial) -> Result<String, Error> {
    let failed = |source: reqwest::Error| Error::Download {
        url: url.to_owned(),
        source: source.without_url(),
    };
    let client = reqwest::Client::builder()
        .user_agent(concat!("kubewright/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(STALL_TIMEOUT)
        .build()
        .map_err(failed)?;
    let response = client.get(url).send().await;
    let mut response = response.and_then(reqwest::Response::error_for_status).map_err(failed)?;

    // A new file, so that a write still in flight from an abandoned attempt cannot reach it.
    partial.discard();
    let mut file = fs_err::tokio::File::from_std(fs_err::File::create(&partial.0)?);
    let mut hasher = Sha256::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        hasher.update(&chunk);
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(hex::encode(hasher.finalize()))
}
