//! Builds the container image of local nodes, and keeps it in Docker.
//!
//! A node is Debian with systemd, containerd and the Kubernetes binaries. The images of the
//! control plane are made from packages too, and are already unpacked in its containerd.
//! The same software also goes into a bundle, for machines.

mod base;
mod build;
mod builder;
mod bundle;
mod error;
mod host;
mod mmdebstrap;
mod pod_images;
mod recipe;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bollard::Docker;
use kubewright_artifacts::{Bundle, FileLock, NewBundle, packaged_helm, unblock};
use kubewright_node::Cpu;
use kubewright_spec::versions::PackagedRelease;

use crate::builder::Builder;
pub use crate::error::Error;
pub use crate::host::host_config;
pub use crate::mmdebstrap::Tool;
pub use crate::recipe::tag;

/// The version of glibc on a node.
pub const GLIBC: (u32, u32) = (2, 41);

/// In the cache: the folder of a build, and the lock on it.
const SCRATCH: &str = "node-image";
const LOCK: &str = "node-image.lock";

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
    let scratch = cache_dir.join(SCRATCH);
    let was_built = builder::has_image(docker, &tag).await?;
    // The folder outlives an interrupted build, whose image Docker may still have finished.
    if was_built && !scratch.exists() {
        return Ok(());
    }

    fs_err::create_dir_all(cache_dir)?;
    let _lock = match FileLock::try_acquire(&cache_dir.join(LOCK))? {
        Some(lock) => lock,
        None if was_built => return Ok(()),
        None => wait_for_lock(cache_dir, progress).await?,
    };

    let builder = Builder::open(docker, &scratch).await?;
    let built = build::unless_present(&builder, release, cache_dir, progress).await;
    let closed = builder.close().await;
    built.and(closed)
}

/// Writes a bundle for amd64 machines to `out`, in one step.
pub async fn write_bundle(
    docker: &Docker,
    release: &PackagedRelease,
    agents: &BTreeMap<Cpu, Vec<u8>>,
    cache_dir: &Path,
    out: &Path,
    progress: &dyn Fn(&str),
) -> Result<(), Error> {
    let cached = cached_bundle(docker, release, cache_dir, progress).await?;
    let (helm, file) = packaged_helm(cache_dir).await?;
    progress(&format!("writing {}", out.display()));
    let (agents, out) = (agents.clone(), out.to_owned());
    Ok(unblock(move || {
        let mut bundle = NewBundle::from(Bundle::open(&cached)?);
        bundle.add(Cpu::Amd64, &helm.name, helm.form, &file)?;
        bundle.write(&agents, &out)
    })
    .await?)
}

/// The path of a bundle with no agents, whose checksums have just been verified.
///
/// It is made once and kept in the cache. Docker is used only then.
pub async fn cached_bundle(
    docker: &Docker,
    release: &PackagedRelease,
    cache_dir: &Path,
    progress: &dyn Fn(&str),
) -> Result<PathBuf, Error> {
    let folder = cache_dir.join("bundles");
    let path = folder.join(bundle::file_name(release));
    if bundle::is_intact(&path).await {
        return Ok(path);
    }

    fs_err::create_dir_all(folder)?;
    let _lock = match FileLock::try_acquire(&cache_dir.join(LOCK))? {
        Some(lock) => lock,
        None => wait_for_lock(cache_dir, progress).await?,
    };
    // Whoever held the lock may have made it.
    if !bundle::is_intact(&path).await {
        let builder = Builder::open(docker, &cache_dir.join(SCRATCH)).await?;
        let built = bundle::build(&builder, release, cache_dir, &path, progress).await;
        let closed = builder.close().await;
        built.and(closed)?;
    }
    Ok(path)
}

async fn wait_for_lock(cache_dir: &Path, progress: Progress<'_>) -> Result<FileLock, Error> {
    progress("waiting for another process that is building from packages");
    Ok(FileLock::acquire(&cache_dir.join(LOCK)).await?)
}
