//! The tests, on the debug build.

use std::process::Command;

use anyhow::Result;

use crate::commands::{Run as _, cargo};
use crate::{checks, static_agent, target, tools};

const REAL_CLUSTERS: &str = "--test real -- --test-threads=1 --nocapture";
const OPENSTACK: &str = "--test openstack -- --test-threads=4";
/// The names of the tests that `soak` runs have this in them.
const SOAK: &str = "soak_";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    WithoutOpenstack,
    All,
}

pub(crate) fn test(scope: Scope) -> Result<()> {
    let run = prepare(scope)?;
    checks::without_clippy()?;
    run("--no-fail-fast")?;
    build_agent()?;
    // They mostly wait for retries.
    run("--test aws -- --test-threads=4")?;
    if scope == Scope::WithoutOpenstack {
        return run(&format!("{REAL_CLUSTERS} --skip {SOAK} --skip openstack::"));
    }
    run(&format!("{OPENSTACK} --skip {SOAK}"))?;
    run(&format!("{REAL_CLUSTERS} --skip {SOAK}"))
}

pub(crate) fn soak() -> Result<()> {
    let run = prepare(Scope::All)?;
    build_agent()?;
    run(&format!("{OPENSTACK} {SOAK}"))?;
    run(&format!("{REAL_CLUSTERS} {SOAK}"))
}

/// Installs and builds all, and gives the way to `cargo test`.
fn prepare(scope: Scope) -> Result<impl Fn(&str) -> Result<()>> {
    tools::prepare_for_checks()?;
    let target = target()?;
    let path = std::thread::scope(|threads| {
        // Installing mostly waits for the network and the disk.
        let build =
            threads.spawn(|| with_clippy(cargo(&format!("build {}", checks::EVERY_TARGET))).run());
        tools::prepare_for_clusters()?;
        let path = tools::prepare_for_tests(&target)?;
        if scope == Scope::All {
            tools::install_openstack(&target)?;
        }
        build.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| path)
    })?;
    Ok(move |arguments: &str| {
        // One selection for all runs, so that Cargo builds everything once.
        with_clippy(cargo(&format!("test --workspace --all-features {arguments}")))
            .env("PATH", &path)
            .env("KUBEWRIGHT_OPENSTACK", target.join(tools::OPENSTACK))
            .env("KUBEWRIGHT_BIN", target.join("debug/kubewright"))
            .run()
    })
}

/// A build of the whole workspace puts a dynamic agent in this one's place.
fn build_agent() -> Result<()> {
    // The tests were built with this feature, so their dependencies serve again.
    with_clippy(static_agent("--features tokio/test-util")).run()
}

/// Clippy compiles our crates and lints them in one go. `cargo clippy` would go through every
/// dependency a second time, which takes minutes for AWS's SDK.
fn with_clippy(mut cargo: Command) -> Command {
    cargo.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver").env("CLIPPY_ARGS", "--deny=warnings");
    cargo
}
