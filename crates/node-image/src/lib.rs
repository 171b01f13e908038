//! Builds the container image of local nodes, and keeps it in Docker.
//!
//! A node is Debian with systemd, containerd and the Kubernetes binaries. The images of the
//! control plane are made from packages too, and are already unpacked in its containerd.

mod base;
mod build;
mod builder;
mod error;
mod host;
mod mmdebstrap;
mod pod_images;
mod recipe;

use std::path::Path;

use bollard::Docker;
use kubewright_artifacts::FileLock;
use kubewright_spec::versions::PackagedRelease;

use crate::builder::Builder;
pub use crate::error::Error;
pub use crate::host::host_config;
pub use crate::mmdebstrap::Tool;
pub use crate::recipe::tag;

/// The version of glibc on a node.
pub const GLIBC: (u32, u32) = (2, 41);

type Progress<'a> = &'a dyn Fn(&str);

/// The tools that a build would need and that this machine lacks.
///
/// None is needed once the base system is built, or where Debian's image can be pulled.
pub async fn missing_tools(docker: &Docker) -> Result<Vec<Tool>, Error> {
    let missing = mmdebstrap::missing_tools();
    if missing.is_empty() || base::is_obtainable_from_docker(docker).await? {
        return Ok(Vec::new());
    }
    Ok(missing)
}

/// Builds the image named by [`tag`], unless Docker has it.
///
/// The tag appears only on a complete image. Processes that share `cache_dir` take turns, and
/// each removes what an interrupted one left. The process must have installed a `rustls` crypto
/// provider.
pub async fn ensure(
    docker: &Docker,
    release: &PackagedRelease,
    cache_dir: &Path,
    progress: &dyn Fn(&str),
) -> Result<(), Error> {
    let tag = tag(release);
    let scratch = cache_dir.join("node-image");
    let was_built = builder::has_image(docker, &tag).await?;
    // The folder outlives an interrupted build, whose image Docker may still have finished.
    if was_built && !scratch.exists() {
        return Ok(());
    }

    fs_err::create_dir_all(cache_dir)?;
    let lock_path = cache_dir.join("node-image.lock");
    let _lock = match FileLock::try_acquire(&lock_path)? {
        Some(lock) => lock,
        None if was_built => return Ok(()),
        None => {
            progress("waiting for another process that is building a node image");
            FileLock::acquire(&lock_path).await?
        }
    };

    let builder = Builder::open(docker, &scratch).await?;
    let built = build::unless_present(&builder, release, cache_dir, progress).await;
    let closed = builder.close().await;
    built.and(closed)
}
