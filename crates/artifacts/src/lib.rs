//! Where the software of nodes comes from: checked downloads, container images, and bundles.

mod bundle;
mod cache;
mod conda;
mod digest;
mod error;
mod helm;
mod http;
mod image;
mod lock;
mod oci;
mod repack;
mod replace;
mod tar_entry;
mod upstream;

pub use bundle::{Bundle, BundleFault, NewBundle};
pub use cache::{Cache, Download};
pub use conda::{extract_binaries, package_download};
pub use error::Error;
pub use helm::packaged_helm;
pub use image::{Image, ImageArchive, Layer};
pub use lock::FileLock;
pub use repack::repack_images;
pub use replace::replace_file;
pub use tar_entry::tar_header;
pub use upstream::{Pins, Upstream};

/// Runs work on large files away from the async threads.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
