//! The software of a node as a bundle, for machines that exist already.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use bollard::models::HostConfig;
use futures::future::try_join;
use kubewright_artifacts::{Bundle, NewBundle, repack_images, unblock};
use kubewright_node::{Cpu, Form, Release};
use kubewright_spec::versions::{PACKAGED_REGISTRY, PACKAGED_RUNC, PackagedRelease};

use crate::build::{self, IMAGES_TAR, VOLUME};
use crate::builder::Builder;
use crate::recipe::{self, COLLECT_TIMELESS_LAYERS, PACK_PROGRAMS, short_digest};
use crate::{Error, Progress, base, pod_images};

/// Raise this when a change to the code, and not to the scripts or the pins, changes the bundle.
const REVISION: &str = "1";

/// What `pack-programs.sh` makes, and where a node unpacks it.
const ARCHIVES: [(&str, &str); 4] = [
    ("kubernetes.tar.gz", "/usr/local/bin"),
    ("containerd.tar.gz", "/usr/local/bin"),
    ("runc.tar.gz", "/usr/local"),
    ("cni-plugins.tar.gz", "/opt/cni/bin"),
];
const RUNC: &str = "runc";
const PACKED_IMAGES: &str = "packed-images.tar";

/// The name in the cache: the version, then a digest of all that the bundle is made from.
pub(crate) fn file_name(release: &PackagedRelease) -> String {
    let node = recipe::tag(release);
    let parts =
        [REVISION, &node, PACKAGED_RUNC.sha256, COLLECT_TIMELESS_LAYERS.text, PACK_PROGRAMS.text];
    format!("packages-{}-{}.tar", release.kubernetes, short_digest(parts))
}

pub(crate) async fn is_intact(path: &Path) -> bool {
    let path = path.to_owned();
    unblock(move || Bundle::open(&path).and_then(|bundle| bundle.verify()).is_ok()).await
}

pub(crate) async fn build(
    builder: &Builder,
    release: &PackagedRelease,
    cache_dir: &Path,
    target: &Path,
    progress: Progress<'_>,
) -> Result<(), Error> {
    build::check_cpu(builder).await?;
    progress(&format!("fetching Kubernetes {}", release.kubernetes));
    let binaries = try_join(
        build::fetch_kubernetes(release, cache_dir, builder.folder()),
        build::fetch_binaries(&[PACKAGED_RUNC], vec![RUNC], cache_dir, builder.folder()),
    );
    try_join(binaries, base::ensure(builder, progress)).await?;

    progress("packing the programs and the images of the control plane");
    try_join(pack_programs(builder), pack_images(builder, release)).await?;

    let (release, folder) = (*release, builder.folder().to_owned());
    let written = unblock(move || {
        // In the build's own folder, so that a killed build leaves nothing beside the target.
        let written = folder.join("bundle.tar");
        gather(&release, &folder)?.write(&[].into(), &written)?;
        Ok::<_, Error>(written)
    });
    Ok(fs_err::rename(written.await?, target)?)
}

async fn pack_programs(builder: &Builder) -> Result<(), Error> {
    let (programs, packed) =
        (builder.folder().join("programs.tar"), builder.folder().join("packed.tar"));
    let (folder, target) = (builder.folder().to_owned(), programs.clone());
    unblock(move || {
        let mut tar = tar::Builder::new(BufWriter::new(fs_err::File::create(target)?));
        build::append_node_binaries(&mut tar, &folder)?;
        build::append_binary(&mut tar, &folder, RUNC, "usr/local/sbin")?;
        tar.into_inner()?.flush()
    })
    .await?;

    let host = build::offline_with_volume(HostConfig::default());
    let container = builder.container(&recipe::base_tag(), PACK_PROGRAMS, &[], host).await?;
    container.extract(&programs, VOLUME).await?;
    container.run().await?;
    container.archive(&format!("{VOLUME}/packed"), &packed).await?;
    let folder = builder.folder().join("packed");
    Ok(unblock(move || tar::Archive::new(fs_err::File::open(packed)?).unpack(folder)).await?)
}

async fn pack_images(builder: &Builder, release: &PackagedRelease) -> Result<(), Error> {
    build::collect_debian_layers(builder, release, COLLECT_TIMELESS_LAYERS).await?;
    let (release, folder) = (*release, builder.folder().to_owned());
    let packed = unblock(move || {
        pod_images::write(&release, &folder, &folder.join(IMAGES_TAR))?;
        repack_images(&folder.join(IMAGES_TAR), &folder.join(PACKED_IMAGES))
    });
    Ok(packed.await?)
}

fn gather(release: &PackagedRelease, folder: &Path) -> io::Result<NewBundle> {
    let versions = Release {
        kubernetes: release.kubernetes.to_owned(),
        image_repository: PACKAGED_REGISTRY.to_owned(),
        etcd_tag: release.etcd_tag(),
        coredns_tag: release.coredns_tag(),
    };
    let mut bundle = NewBundle::new(versions, recipe::image_name("pause", release.pause));
    for (name, destination) in ARCHIVES {
        let form = Form::Archive { folder: destination.to_owned() };
        bundle.add(Cpu::Amd64, name, form, &folder.join("packed").join(name))?;
    }
    bundle.add(Cpu::Amd64, IMAGES_TAR, Form::Images, &folder.join(PACKED_IMAGES))?;
    Ok(bundle)
}
