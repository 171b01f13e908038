//! The SSH transport: runs programs as root on machines, directly or through a bastion.

mod call;
mod command;
mod config;
mod connection;
mod error;
mod host_key;
mod key_file;
mod login;
mod own_key;
mod patience;
mod pool;
mod route;
mod session;
mod wire;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

pub use kubewright_node::Output;
use secrecy::SecretString;
use tokio::io::AsyncRead;

use crate::config::Config;
pub use crate::error::Error;
pub use crate::host_key::HostKey;
use crate::host_key::Trust;
pub use crate::own_key::OwnKey;
use crate::pool::Pool;
pub use crate::route::{Destination, Hop, Route, Settings};
pub use crate::wire::{Pending, Wire};

/// Gives the passphrase of a key file. It may block for as long as a person takes.
pub type AskPassphrase = Box<dyn Fn(&Path) -> Option<SecretString>>;

/// All that is ambient, handed in so that tests use none.
pub struct Environment {
    pub home: PathBuf,
    pub user: String,
    pub agent: Option<PathBuf>,
    pub system_known_hosts: Option<PathBuf>,
    /// Asked at most once a key file, and only if the agent lacks that key and nothing else got
    /// in. None: nobody to ask.
    pub passphrase: AskPassphrase,
}

pub struct Ssh {
    environment: Environment,
    config: OnceCell<Result<Config, String>>,
    pool: Pool,
    wire: Option<Box<dyn Wire>>,
}

impl Ssh {
    pub fn new(environment: Environment) -> Self {
        Self { environment, config: OnceCell::new(), pool: Pool::new(), wire: None }
    }

    /// It opens no connection.
    pub fn over(environment: Environment, wire: impl Wire + 'static) -> Self {
        Self { wire: Some(Box::new(wire)), ..Self::new(environment) }
    }

    /// Fills in what the destinations leave out, from `~/.ssh/config` and OpenSSH's defaults.
    pub fn route(
        &self,
        target: &Destination,
        bastion: Option<&Destination>,
    ) -> Result<Route, Error> {
        let config = self.config.get_or_init(|| Config::read(&self.environment.home));
        config
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|config| Route::find(config, &self.environment, target, bastion))
            .map_err(|cause| Error::Config {
                address: target.address.clone(),
                file: Config::path(&self.environment.home),
                cause,
            })
    }

    /// From now on this host and port must show exactly this key, whatever `known_hosts` says.
    pub fn pin(&self, hop: &Hop, key: HostKey) {
        self.pool.pin(hop, key);
    }

    /// From now on a hop that names this path gets this key, whether or not the file exists.
    pub fn hold(&self, path: &Path, key: OwnKey) {
        self.pool.key_files.hold(path, key.0);
    }

    /// The key that this hop is pinned to, or else the first that `known_hosts` has for it.
    pub fn trusted_key(&self, hop: &Hop) -> Result<HostKey, Error> {
        let listed = || Ok(Trust::from_known_hosts(hop)?.first());
        let key = self.pool.pin_of(hop).map_or_else(listed, |pinned| Ok(Some(pinned)))?;
        key.ok_or_else(|| Error::Config {
            address: hop.to_string(),
            file: hop.settings.known_hosts.first().cloned().unwrap_or_default(),
            cause: "it has no key for that host".to_owned(),
        })
    }

    /// The key that this hop showed and that was accepted, if it has been connected to.
    pub fn key_of(&self, hop: &Hop) -> Option<HostKey> {
        self.pool.key_of(hop)
    }

    /// Runs the words as root, through `sudo -n` unless the user is root. Each output is cut to its
    /// last 16 MiB.
    ///
    /// The program's input stays open after `input` has been sent, and ends when this future is
    /// dropped. So a program must know how much to read, and can tell that its caller is gone.
    pub async fn run(
        &self,
        route: &Route,
        command: &[&str],
        mut input: impl AsyncRead + Unpin,
    ) -> Result<Output, Error> {
        if let Some(wire) = &self.wire {
            for hop in route.jump.iter().chain([&route.target]) {
                let shown = wire.greet(hop).await?;
                self.pool.trust(hop)?.check(hop, &shown)?;
                self.pool.accept(hop, shown);
            }
            return wire.run(route, command, &mut input).await;
        }
        let line = command::line(&route.target, command)?;
        let session = Box::pin(self.pool.session(&self.environment, route)).await?;
        call::run(&route.target, session, line, input).await
    }
}
