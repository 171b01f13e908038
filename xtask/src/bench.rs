//! The benchmarks, on release builds.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};

use crate::commands::{Run as _, cargo, program};
use crate::{WHOLE, build, target, tools};

const OPENTOFU: &str = "1.11.5";
const AWS_PROVIDER: &str = "6.46.0";

/// A part that misses its target does not keep the next from running.
pub(crate) fn all() -> Result<()> {
    [bootstrap(), plan(), scale()].into_iter().collect()
}

pub(crate) fn scale() -> Result<()> {
    cargo("run --release --package kubewright-sim --bin scale").run()
}

pub(crate) fn bootstrap() -> Result<()> {
    tools::prepare_for_clusters()?;
    part("bootstrap")?.run()
}

pub(crate) fn plan() -> Result<()> {
    let target = target()?;
    let (path, opentofu) = (tools::prepare_for_plans(&target)?, install_opentofu(&target)?);
    part("plan")?.env("PATH", path).env("KUBEWRIGHT_OPENTOFU", opentofu).run()
}

fn part(name: &str) -> Result<Command> {
    let mut bench = cargo(&format!("run --package kubewright-lab --bin bench {name}"));
    bench.env("KUBEWRIGHT_BIN", build(WHOLE)?);
    Ok(bench)
}

/// Gives a folder with `bin/tofu`, and with the provider in `mirror`.
fn install_opentofu(target: &Path) -> Result<PathBuf> {
    let folder = target.join(format!("opentofu-{OPENTOFU}-aws-{AWS_PROVIDER}"));
    let within = format!("hashicorp/aws/{AWS_PROVIDER}/linux_amd64");
    let name = format!("terraform-provider-aws_v{AWS_PROVIDER}");
    let mirrored = folder.join("mirror/local.test").join(&within);
    if !mirrored.join(&name).exists() {
        let provider = format!("terraform-provider-aws={AWS_PROVIDER}");
        tools::install_from_conda_forge(&[&format!("opentofu={OPENTOFU}"), &provider], &folder)?;
        let origin = std::fs::read_dir(folder.join("plugins"))?.next();
        let packaged = origin.context("the package holds no provider")??.path().join(within);
        // Each plan hashes the whole file, and this build has 360 MB of symbols.
        let stripped = folder.join(&name);
        program("strip").arg("-o").arg(&stripped).arg(packaged.join(&name)).run()?;
        std::fs::create_dir_all(&mirrored)?;
        std::fs::rename(stripped, mirrored.join(name))?;
    }
    Ok(folder)
}
