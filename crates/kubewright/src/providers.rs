//! The providers that are built, and the way to each.

use std::path::PathBuf;

use futures::FutureExt as _;
use kubewright_hosts::{Confirm, Hosts, KeyFiles, Waiver, Waivers};
use kubewright_local::Local;
use kubewright_plan::Capabilities;
use kubewright_spec::{ClusterFile, KeyPath, Problem, ProviderKind, Spec};
use kubewright_ssh::Ssh;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::project::Project;
use crate::{home, interaction};

const KEY_VARIABLE: &str = "KUBEWRIGHT_SSH_KEY";

pub(crate) enum Connection {
    Local(Box<Local>),
    Hosts(Box<Hosts>),
}

/// Runs the same code with whichever provider a connection has.
macro_rules! with_provider {
    ($connection:expr, |$provider:ident| $work:expr) => {
        match &$connection {
            $crate::providers::Connection::Local(boxed) => {
                let $provider = &**boxed;
                Box::pin($work).await
            }
            $crate::providers::Connection::Hosts(boxed) => {
                let $provider = &**boxed;
                Box::pin($work).await
            }
        }
    };
}
pub(crate) use with_provider;

pub(crate) fn check_built(file: &ClusterFile) -> Result<(), Vec<Problem>> {
    let kind = file.spec.provider.kind();
    if matches!(kind, ProviderKind::Local | ProviderKind::Hosts) {
        return Ok(());
    }
    let key = KeyPath::from(["provider", kind.as_str()]);
    let message = format!("the {kind} provider is not built yet");
    Err(vec![file.problem(&key, message, "this version runs clusters on `local` and `hosts`")])
}

pub(crate) fn is_local(spec: &Spec) -> bool {
    spec.provider.kind() == ProviderKind::Local
}

pub(crate) fn capabilities(spec: &Spec) -> &'static Capabilities {
    if is_local(spec) { &kubewright_local::CAPABILITIES } else { &kubewright_hosts::CAPABILITIES }
}

/// For a command that only looks. It trusts no new host key.
pub(crate) async fn connect(project: &Project) -> Result<Connection> {
    open(project, &[], Box::new(|_| std::future::ready(false).boxed_local())).await
}

/// For a command that plans. On a terminal it asks about new host keys.
pub(crate) async fn connect_to_plan(
    project: &Project,
    waivers: &[Waiver],
    stop: &CancellationToken,
) -> Result<Connection> {
    let stop = stop.clone();
    open(
        project,
        waivers,
        Box::new(move |keys| interaction::confirm_host_keys(keys, stop.clone()).boxed_local()),
    )
    .await
}

async fn open(project: &Project, waivers: &[Waiver], confirm: Confirm) -> Result<Connection> {
    let spec = project.spec();
    if is_local(spec) {
        return Ok(Connection::Local(Box::new(Local::connect(spec, home::cache()?).await?)));
    }
    let resolve = |path: Option<&PathBuf>| path.map(|path| project.resolve(path)).transpose();
    let keys = KeyFiles {
        hosts: match home::variable(KEY_VARIABLE) {
            Some(path) => Some(std::path::absolute(path)?),
            None => resolve(spec.access.ssh.key.as_ref())?,
        },
        bastion: resolve(
            spec.access.ssh.bastion.as_ref().and_then(|bastion| bastion.key.as_ref()),
        )?,
    };
    let ssh = Ssh::new(home::ssh_environment()?);
    Ok(Connection::Hosts(Box::new(Hosts::new(spec, ssh, keys, Waivers(waivers.to_vec()), confirm))))
}
