//! The node agent. It applies a node's configuration when the command calls it, and runs as two
//! systemd units: the node's API proxy, and a service that keeps the pod network.

mod calls;
mod cluster;
mod disk;
mod logs;
mod paths;
mod probe;
mod process;
mod proxy;
mod render;
mod service;
mod wait;

use std::process::ExitCode;

use anyhow::{Result, bail};

/// The agent's `main`.
pub fn main() -> ExitCode {
    match run(std::env::args().nth(1).as_deref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logs::note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(mode: Option<&str>) -> Result<()> {
    #[expect(deprecated, reason = "ring is the one TLS provider of the workspace")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match mode {
            Some("call") => calls::answer_one().await,
            Some("service") => service::run().await,
            Some("proxy") => proxy::run().await,
            _ => bail!(
                "this is kubewright-agent {}, which the kubewright command installs and runs on nodes",
                env!("CARGO_PKG_VERSION")
            ),
        }
    });
    // A read of standard input may still be blocked; it must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
