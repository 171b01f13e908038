//! Helm out of its conda-forge package.

use std::path::{Path, PathBuf};

use kubewright_node::addons::helm_path;
use kubewright_node::{Cpu, Form, Part};
use kubewright_spec::versions::PACKAGED_HELM;

use crate::{Cache, Error, digest, extract_binaries, package_download, unblock};

const NAME: &str = "helm";

/// Gives the program, for amd64, and its file in the cache.
pub async fn packaged_helm(cache_dir: &Path) -> Result<(Part, PathBuf), Error> {
    let package = Cache::new(cache_dir).fetch(&package_download(&PACKAGED_HELM)).await?;
    let cache_dir = cache_dir.to_owned();
    unblock(move || {
        // Unpacked anew each time, since only the package has a checksum to go by.
        let (scratch, file) = (tempfile::tempdir_in(&cache_dir)?, package.with_extension(NAME));
        extract_binaries(&[package], &[NAME], scratch.path())?;
        let sha256 = digest::of_file(&scratch.path().join(NAME))?;
        fs_err::rename(scratch.path().join(NAME), &file)?;
        let form = Form::Program { path: helm_path(Cpu::Amd64) };
        Ok((Part { name: NAME.to_owned(), sha256, url: None, form }, file))
    })
    .await
}
