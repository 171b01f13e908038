#![cfg(test)]

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use kubewright_artifacts::{Error, extract_binaries, package_download};
use kubewright_spec::versions::CondaPackage;
use rattler_conda_types::compression_level::CompressionLevel;
use rattler_package_streaming::write::{write_conda_package, write_tar_bz2_package};
use tempfile::tempdir;

/// One package of each format. Every file holds its own path.
fn packages(folder: &Path) -> [PathBuf; 2] {
    let tree = folder.join("tree");
    let files = |names: &[&str]| -> Vec<PathBuf> {
        for name in names {
            fs::create_dir_all(tree.join(name).parent().unwrap()).unwrap();
            fs::write(tree.join(name), name).unwrap();
        }
        names.iter().map(|name| tree.join(name)).collect()
    };
    let (new, old) = (folder.join("new"), folder.join("old"));
    let level = CompressionLevel::Lowest;
    let paths = files(&["bin/kubelet", "bin/unwanted", "share/coredns"]);
    let file = File::create(&new).unwrap();
    write_conda_package(file, &tree, &paths, level, Some(1), "new", None, None).unwrap();
    let file = File::create(&old).unwrap();
    write_tar_bz2_package(file, &tree, &files(&["bin/coredns"]), level, None, None).unwrap();
    [new, old]
}

#[test]
fn only_the_named_binaries_come_out_of_both_formats() {
    let (source, target) = (tempdir().unwrap(), tempdir().unwrap());
    extract_binaries(&packages(source.path()), &["kubelet", "coredns"], target.path()).unwrap();
    assert_eq!(fs::read_to_string(target.path().join("kubelet")).unwrap(), "bin/kubelet");
    assert_eq!(fs::read_to_string(target.path().join("coredns")).unwrap(), "bin/coredns");
    assert_eq!(fs::read_dir(target.path()).unwrap().count(), 2);
}

#[test]
fn a_binary_that_no_package_has_is_named() {
    let folder = tempdir().unwrap();
    let result = extract_binaries(&packages(folder.path()), &["kubelet", "helm"], folder.path());
    assert_eq!(result.unwrap_err().to_string(), "none of the packages holds bin/helm");
}

#[test]
fn a_file_that_is_no_package_is_named() {
    let folder = tempdir().unwrap();
    let page = folder.path().join("page");
    fs::write(&page, "<html>").unwrap();
    let result = extract_binaries(std::slice::from_ref(&page), &["kubelet"], folder.path());
    assert!(matches!(result, Err(Error::Unpack { package, .. }) if package == page));
}

#[test]
fn packages_come_from_the_linux_folder_of_the_channel() {
    let url = package_download(&CondaPackage { file: "tool-1-0.conda", sha256: "" }).url;
    assert!(url.starts_with("https://"), "{url}");
    assert!(url.ends_with("/conda-forge/linux-64/tool-1-0.conda"), "{url}");
}
