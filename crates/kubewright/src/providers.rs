//! The providers that are built, and the way to each.

use std::path::PathBuf;

use futures::FutureExt as _;
use kubewright_cloud::Purpose;
use kubewright_hosts::{Confirm, Hosts, KeyFiles, Waiver, Waivers};
use kubewright_local::Local;
use kubewright_openstack::Openstack;
use kubewright_outscale::Outscale;
use kubewright_plan::Capabilities;
use kubewright_spec::{ClusterFile, KeyPath, Problem, ProviderKind, Spec};
use kubewright_ssh::Ssh;
use kubewright_store::SdkLogin;
use tokio_util::sync::CancellationToken;

use crate::args::{Checks, Destroy};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::{home, interaction};

const SSH_KEY_VARIABLE: &str = "KUBEWRIGHT_SSH_KEY";

#[cfg(feature = "aws")]
pub(crate) const SDK: Option<SdkLogin> = Some(kubewright_aws::log_in);
#[cfg(not(feature = "aws"))]
pub(crate) const SDK: Option<SdkLogin> = None;

pub(crate) enum Connection {
    Local(Box<Local>),
    Hosts(Box<Hosts>),
    #[cfg(feature = "aws")]
    Aws(Box<kubewright_aws::Aws>),
    Openstack(Box<Openstack>),
    Outscale(Box<Outscale>),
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
            $crate::providers::Connection::Openstack(boxed) => {
                let $provider = &**boxed;
                Box::pin($work).await
            }
            $crate::providers::Connection::Outscale(boxed) => {
                let $provider = &**boxed;
                Box::pin($work).await
            }
            #[cfg(feature = "aws")]
            $crate::providers::Connection::Aws(boxed) => {
                let $provider = &**boxed;
                Box::pin($work).await
            }
        }
    };
}
pub(crate) use with_provider;

/// Runs the same code with the listing of an empty provider of the file's kind.
macro_rules! with_nothing {
    ($spec:expr, |$empty:ident| $work:expr) => {
        match $spec.provider.kind() {
            kubewright_spec::ProviderKind::Local => {
                let $empty = kubewright_local::Resources::default();
                $work
            }
            #[cfg(feature = "aws")]
            kubewright_spec::ProviderKind::Aws => {
                let $empty = kubewright_aws::Observation::offline($spec);
                $work
            }
            kubewright_spec::ProviderKind::Openstack => {
                let $empty = kubewright_openstack::Observation::offline($spec);
                $work
            }
            kubewright_spec::ProviderKind::Outscale => {
                let $empty = kubewright_outscale::Observation::offline($spec);
                $work
            }
            _ => {
                let waivers = kubewright_hosts::Waivers::default();
                let $empty = kubewright_hosts::Listing::new($spec, None, waivers);
                $work
            }
        }
    };
}
pub(crate) use with_nothing;

/// The flags that a provider has to know of.
#[derive(Clone, Copy)]
pub(crate) enum Wishes<'a> {
    Waive(&'a [Waiver]),
    Plan(&'a Checks),
    Destroy(&'a Destroy),
}

impl<'a> Wishes<'a> {
    fn waivers(self) -> &'a [Waiver] {
        match self {
            Self::Waive(waivers) => waivers,
            Self::Plan(checks) => &checks.waive,
            Self::Destroy(options) => &options.consent.waive,
        }
    }

    fn adoptions(self) -> &'a [String] {
        match self {
            Self::Waive(_) => &[],
            Self::Plan(checks) => &checks.adoption.adopt,
            Self::Destroy(options) => &options.adoption.adopt,
        }
    }

    fn purpose(self) -> Purpose {
        match self {
            Self::Waive(_) => Purpose::default(),
            Self::Plan(checks) => Purpose::Converge { refresh_images: checks.refresh_images },
            Self::Destroy(&Destroy { delete_backups, delete_volumes, .. }) => {
                Purpose::Destroy { delete_backups, delete_volumes }
            }
        }
    }
}

#[cfg_attr(feature = "aws", expect(clippy::unnecessary_wraps, reason = "a build may lack AWS"))]
fn find_capabilities(kind: ProviderKind) -> Option<&'static Capabilities> {
    match kind {
        ProviderKind::Local => Some(&kubewright_local::CAPABILITIES),
        ProviderKind::Hosts => Some(&kubewright_hosts::CAPABILITIES),
        #[cfg(feature = "aws")]
        ProviderKind::Aws => Some(&kubewright_aws::CAPABILITIES),
        ProviderKind::Openstack => Some(&kubewright_openstack::CAPABILITIES),
        ProviderKind::Outscale => Some(&kubewright_outscale::CAPABILITIES),
        #[cfg(not(feature = "aws"))]
        ProviderKind::Aws => None,
    }
}

pub(crate) fn check_built(file: &ClusterFile) -> Result<(), Vec<Problem>> {
    let kind = file.spec.provider.kind();
    if find_capabilities(kind).is_some() {
        return Ok(());
    }
    let (message, hint) =
        (format!("this build has no {kind} provider"), "`cargo xtask build` has all");
    Err(vec![file.problem(&KeyPath::from(["provider", kind.as_str()]), message, hint)])
}

pub(crate) fn is_local(spec: &Spec) -> bool {
    spec.provider.kind() == ProviderKind::Local
}

pub(crate) fn is_cloud(spec: &Spec) -> bool {
    !capabilities(spec).outside_clouds
}

pub(crate) fn capabilities(spec: &Spec) -> &'static Capabilities {
    find_capabilities(spec.provider.kind()).expect("a project has a provider that is built")
}

/// For a command that only looks. It trusts no new host key.
pub(crate) async fn connect(project: &Project) -> Result<Connection> {
    open(project, Wishes::Waive(&[]), Box::new(|_| std::future::ready(false).boxed_local())).await
}

/// For a command that plans. On a terminal it asks about new host keys.
pub(crate) async fn connect_to_plan(
    project: &Project,
    wishes: Wishes<'_>,
    stop: &CancellationToken,
) -> Result<Connection> {
    let stop = stop.clone();
    open(
        project,
        wishes,
        Box::new(move |keys| interaction::confirm_host_keys(keys, stop.clone()).boxed_local()),
    )
    .await
}

async fn open(project: &Project, wishes: Wishes<'_>, confirm: Confirm) -> Result<Connection> {
    let (spec, adopt) = (project.spec(), wishes.adoptions());
    if !adopt.is_empty() && spec.provider.kind() != ProviderKind::Outscale {
        return Err(
            Error::new("only a cluster on Outscale has anything to `--adopt`").hint("leave it out")
        );
    }
    if is_local(spec) {
        return Ok(Connection::Local(Box::new(Local::connect(spec, home::cache()?).await?)));
    }
    let resolve = |path: Option<&PathBuf>| path.map(|path| project.resolve(path)).transpose();
    let nodes = match home::variable(SSH_KEY_VARIABLE) {
        Some(path) => Some(std::path::absolute(path)?),
        None => resolve(spec.access.ssh.key.as_ref())?,
    };
    let bastion = resolve(spec.access.ssh.bastion.as_ref().and_then(|own| own.key.as_ref()))?;
    let ssh = Ssh::new(home::ssh_environment()?);
    if spec.provider.kind() == ProviderKind::Hosts {
        let keys = KeyFiles { hosts: nodes, bastion };
        let waivers = Waivers(wishes.waivers().to_vec());
        return Ok(Connection::Hosts(Box::new(Hosts::new(spec, ssh, keys, waivers, confirm))));
    }
    let keys = kubewright_cloud::KeyFiles { nodes, bastion, folder: home::settings()?.join("ssh") };
    #[cfg(feature = "aws")]
    if spec.provider.kind() == ProviderKind::Aws {
        let aws = Box::pin(kubewright_aws::Aws::new(spec, wishes.purpose(), ssh, keys)).await;
        return Ok(Connection::Aws(Box::new(aws)));
    }
    if spec.provider.kind() == ProviderKind::Outscale {
        let outscale =
            Outscale::new(spec, (wishes.purpose(), adopt), &home::environment()?, ssh, keys)?;
        return Ok(Connection::Outscale(Box::new(outscale)));
    }
    let surroundings = home::openstack_surroundings()?;
    let openstack = Openstack::new(spec, wishes.purpose(), &surroundings, ssh, keys)?;
    Ok(Connection::Openstack(Box::new(openstack)))
}
