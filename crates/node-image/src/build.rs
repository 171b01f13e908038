//! The steps of a build, in order.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use bollard::models::{ContainerConfig, HostConfig, Mount, MountType};
use futures::future::{try_join, try_join_all};
use kubewright_artifacts::{Cache, extract_binaries, package_download, tar_header, unblock};
use kubewright_spec::versions::{CondaPackage, PackagedRelease};
use tar::EntryType;

use crate::builder::{Builder, has_image};
use crate::recipe::{self, ASSEMBLE, COLLECT_LAYERS, ENTRYPOINT, NODE_BINARIES, Script};
use crate::{Error, Progress, base, host_config, pod_images};

/// Where the scripts expect a volume. Nothing in it becomes part of the image.
pub(crate) const VOLUME: &str = "/mnt";
pub(crate) const IMAGES_TAR: &str = "images.tar";
const FILES_TAR: &str = "files.tar";

pub(crate) async fn unless_present(
    builder: &Builder,
    release: &PackagedRelease,
    cache_dir: &Path,
    progress: Progress<'_>,
) -> Result<(), Error> {
    if has_image(&builder.docker, &recipe::tag(release)).await? {
        return Ok(());
    }
    check_cpu(builder).await?;

    progress(&format!("fetching Kubernetes {}", release.kubernetes));
    let binaries = fetch_kubernetes(release, cache_dir, builder.folder());
    try_join(binaries, base::ensure(builder, progress)).await?;

    progress("making the images of the control plane");
    collect_debian_layers(builder, release, COLLECT_LAYERS).await?;
    let (owned_release, folder) = (*release, builder.folder().to_owned());
    unblock(move || {
        pod_images::write(&owned_release, &folder, &folder.join(IMAGES_TAR))?;
        write_node_files(&owned_release, &folder)
    })
    .await?;
    assemble(builder, release, progress).await
}

pub(crate) async fn check_cpu(builder: &Builder) -> Result<(), Error> {
    let version = builder.docker.version().await.map_err(Error::docker("report its version"))?;
    if let Some(cpu) = version.arch.filter(|cpu| cpu != "amd64") {
        return Err(Error::UnsupportedCpu(cpu));
    }
    Ok(())
}

pub(crate) async fn fetch_kubernetes(
    release: &PackagedRelease,
    cache_dir: &Path,
    folder: &Path,
) -> Result<(), Error> {
    let names = [NODE_BINARIES.as_slice(), &pod_images::BINARIES].concat();
    fetch_binaries(release.packages, names, cache_dir, folder).await
}

pub(crate) async fn fetch_binaries(
    packages: &[CondaPackage],
    names: Vec<&'static str>,
    cache_dir: &Path,
    folder: &Path,
) -> Result<(), Error> {
    let cache = Cache::new(cache_dir);
    let downloads: Vec<_> = packages.iter().map(package_download).collect();
    let packages = try_join_all(downloads.iter().map(|download| cache.fetch(download))).await?;
    let folder = folder.to_owned();
    Ok(unblock(move || extract_binaries(&packages, &names, &folder)).await?)
}

pub(crate) async fn collect_debian_layers(
    builder: &Builder,
    release: &PackagedRelease,
    script: Script,
) -> Result<(), Error> {
    let host = offline_with_volume(HostConfig::default());
    let container = builder.container(&recipe::base_tag(), script, &[], host).await?;
    let log = container.run().await?;
    let found = log.lines().last().unwrap_or_default();
    if found != release.etcd {
        return Err(Error::EtcdVersion { expected: release.etcd, found: found.to_owned() });
    }
    for layer in pod_images::DEBIAN_LAYERS {
        let tar = builder.folder().join(layer).with_extension("tar");
        container.archive(&format!("{VOLUME}/{layer}"), &tar).await?;
    }
    Ok(())
}

pub(crate) fn append_node_binaries(
    tar: &mut tar::Builder<impl Write>,
    folder: &Path,
) -> io::Result<()> {
    NODE_BINARIES.iter().try_for_each(|name| append_binary(tar, folder, name, "usr/local/bin"))
}

pub(crate) fn append_binary(
    tar: &mut tar::Builder<impl Write>,
    folder: &Path,
    name: &str,
    destination: &str,
) -> io::Result<()> {
    let binary = fs_err::File::open(folder.join(name))?;
    let mut header = tar_header(EntryType::Regular, 0o755, binary.metadata()?.len());
    tar.append_data(&mut header, Path::new(destination).join(name), binary)
}

fn write_node_files(release: &PackagedRelease, folder: &Path) -> io::Result<()> {
    let mut tar = tar::Builder::new(BufWriter::new(fs_err::File::create(folder.join(FILES_TAR))?));
    append_node_binaries(&mut tar, folder)?;
    for file in recipe::files(release) {
        let mut header = tar_header(EntryType::Regular, file.mode, file.text.len() as u64);
        tar.append_data(&mut header, file.path.trim_start_matches('/'), file.text.as_bytes())?;
    }
    tar.into_inner()?.flush()
}

async fn assemble(
    builder: &Builder,
    release: &PackagedRelease,
    progress: Progress<'_>,
) -> Result<(), Error> {
    progress("loading the images into the node's containerd");
    let host = offline_with_volume(host_config());
    let container = builder.container(&recipe::base_tag(), ASSEMBLE, &[], host).await?;
    container.extract(&builder.folder().join(FILES_TAR), "/").await?;
    container.extract(&builder.folder().join(IMAGES_TAR), VOLUME).await?;
    container.run().await?;

    progress("saving the node image");
    let config = ContainerConfig {
        entrypoint: Some(vec![ENTRYPOINT.to_owned()]),
        // How systemd learns that it is in a container, and how it is asked to halt.
        env: Some(vec!["container=docker".to_owned()]),
        stop_signal: Some("SIGRTMIN+3".to_owned()),
        ..Default::default()
    };
    container.commit(&recipe::tag(release), config).await
}

pub(crate) fn offline_with_volume(host: HostConfig) -> HostConfig {
    let volume = Mount {
        target: Some(VOLUME.to_owned()),
        typ: Some(MountType::VOLUME),
        ..Default::default()
    };
    HostConfig { network_mode: Some("none".to_owned()), mounts: Some(vec![volume]), ..host }
}
