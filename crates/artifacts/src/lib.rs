//! Checked, cached downloads, and container images made from them without a registry.

mod cache;
mod conda;
mod digest;
mod error;
mod image;
mod lock;

pub use cache::{Cache, Download};
pub use conda::{extract_binaries, package_download};
pub use error::Error;
pub use image::{Image, ImageArchive, Layer, tar_header};
pub use lock::FileLock;

/// Runs work on large files away from the async threads.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
