//! The images that every node holds: the control plane, CoreDNS, the sandbox and busybox.

use std::io;
use std::path::Path;

use kubewright_artifacts::{Image, ImageArchive};
use kubewright_spec::versions::{BUSYBOX_IMAGE, PackagedRelease};

use crate::recipe::image_name;

/// The layers that `collect-layers.sh` gathers.
pub(crate) const DEBIAN_LAYERS: [&str; 5] = ["glibc", "nft", "etcd", "pause", "busybox"];
pub(crate) const BINARIES: [&str; 5] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns"];

/// Writes the images to `target`. `folder` has each of [`BINARIES`], and a tar file for each of
/// [`DEBIAN_LAYERS`].
pub(crate) fn write(release: &PackagedRelease, folder: &Path, target: &Path) -> io::Result<()> {
    let mut archive = ImageArchive::create(target)?;
    let [glibc, nft, etcd, pause, busybox] =
        DEBIAN_LAYERS.map(|name| archive.add_tar_layer(&folder.join(name).with_extension("tar")));
    let (glibc, nft, etcd, pause, busybox) = (glibc?, nft?, etcd?, pause?, busybox?);

    for name in BINARIES {
        let installed = Path::new("usr/local/bin").join(name);
        let binary = archive.add_executable_layer(&folder.join(name), &installed)?;
        let mut image = Image {
            name: image_name(name, &format!("v{}", release.kubernetes)),
            layers: vec![&glibc, &binary],
            ..Image::default()
        };
        match name {
            "kube-proxy" => image.layers.insert(1, &nft),
            "coredns" => {
                image.name = image_name(name, &release.coredns_tag());
                image.entrypoint = &["coredns"];
                image.user = Some("65532:65532");
            }
            _ => {}
        }
        archive.add_image(&image)?;
    }
    archive.add_image(&Image {
        name: image_name("etcd", &release.etcd_tag()),
        layers: vec![&etcd],
        ..Image::default()
    })?;
    archive.add_image(&Image {
        name: image_name("pause", release.pause),
        layers: vec![&pause],
        entrypoint: &["catatonit", "-P"],
        user: Some("65535:65535"),
        ..Image::default()
    })?;
    archive.add_image(&Image {
        name: BUSYBOX_IMAGE.to_owned(),
        layers: vec![&busybox],
        command: &["sh"],
        ..Image::default()
    })?;
    archive.finish()
}
