//! The way to a machine: the cluster file's word, then `~/.ssh/config`, then OpenSSH's defaults.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::Environment;
use crate::config::{Config, Proxy};

const DEFAULT_PORT: u16 = 22;

/// What the cluster file says of a machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    /// An absolute path.
    pub key: Option<PathBuf>,
}

/// A destination after `~/.ssh/config`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hop {
    pub host: String,
    pub port: u16,
    pub user: String,
    /// Named by the cluster file or by the config.
    pub keys: Vec<PathBuf>,
    pub settings: Box<Settings>,
}

/// What else decides how a hop is checked, logged in to and spoken of.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    pub is_bastion: bool,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,
    pub known_hosts: Vec<PathBuf>,
    pub host_key_alias: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub target: Hop,
    pub jump: Option<Hop>,
}

impl Route {
    pub(crate) fn find(
        config: &Config,
        environment: &Environment,
        target: &Destination,
        bastion: Option<&Destination>,
    ) -> Result<Self, String> {
        let hop = Hop::find(config, environment, target, bastion.is_some())?;
        let jump = match bastion {
            Some(bastion) => Some(bastion.clone()),
            None => jump_to(config, &target.address)?,
        };
        let jump = jump.map(|jump| {
            if jump_to(config, &jump.address)?.is_some() {
                return Err(format!(
                    "the bastion {} has a ProxyJump of its own, and kubewright makes one jump only",
                    jump.address
                ));
            }
            let mut hop = Hop::find(config, environment, &jump, false)?;
            hop.settings.is_bastion = true;
            Ok(hop)
        });
        Ok(Self { target: hop, jump: jump.transpose()? })
    }
}

fn jump_to(config: &Config, alias: &str) -> Result<Option<Destination>, String> {
    match config.proxy(alias) {
        None => Ok(None),
        Some(Proxy::Command) => {
            Err(format!("a ProxyCommand applies to {alias}, and kubewright runs none"))
        }
        Some(Proxy::Jumps(jumps)) => match jumps.as_slice() {
            [jump] => parse_jump(jump)
                .map(Some)
                .ok_or_else(|| format!("ProxyJump {jump} is not [user@]host[:port]")),
            _ => Err(format!(
                "ProxyJump {} applies to {alias}, and kubewright makes one jump only",
                jumps.join(",")
            )),
        },
    }
}

fn parse_jump(jump: &str) -> Option<Destination> {
    let jump = jump.strip_prefix("ssh://").unwrap_or(jump);
    let (user, place) = match jump.rsplit_once('@') {
        Some((user, place)) => (Some(user.to_owned()), place),
        None => (None, jump),
    };
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !place.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (place, None),
    };
    let address = host.trim_matches(['[', ']']).to_owned();
    (!address.is_empty()).then_some(Destination { address, port, user, key: None })
}

impl Hop {
    /// `host:port`.
    pub fn endpoint(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    /// The name under which `known_hosts` lists it.
    pub(crate) fn known_as(&self) -> String {
        match &self.settings.host_key_alias {
            Some(alias) => alias.to_lowercase(),
            None if self.port == DEFAULT_PORT => self.host.to_lowercase(),
            None => format!("[{}]:{}", self.host.to_lowercase(), self.port),
        }
    }

    fn find(
        config: &Config,
        environment: &Environment,
        destination: &Destination,
        has_bastion: bool,
    ) -> Result<Self, String> {
        let alias = destination.address.as_str();
        let params = config.of(alias);
        let host = expand(params.host_name.as_deref().unwrap_or("%h"), &[('h', alias)]);
        config.check_matches(alias, &host, has_bastion)?;
        let port = destination.port.or(params.port).unwrap_or(DEFAULT_PORT);
        let user = destination.user.clone().or(params.user);
        let user = user.unwrap_or_else(|| environment.user.clone());

        let (home, port_text) = (environment.home.to_string_lossy(), port.to_string());
        let tokens = [
            ('d', &*home),
            ('h', &host),
            ('n', alias),
            ('p', &port_text),
            ('r', &user),
            ('u', &environment.user),
        ];
        let path = |written: &str| {
            let written = expand(written.trim_matches('"'), &tokens);
            written.strip_prefix("~/").map_or((&written).into(), |rest| environment.home.join(rest))
        };
        let words = |keyword: &str| params.unsupported_fields.get(keyword);
        let word = |keyword: &str| words(keyword)?.first().map(String::as_str);

        let keys = match &destination.key {
            Some(key) => vec![key.clone()],
            // Like OpenSSH, pass over the files that a config shared between machines names in vain.
            None => (params.identity_file.iter().flatten())
                .map(|file| path(&file.to_string_lossy()))
                .filter(|file| file.exists() || public_file(file).exists())
                .collect(),
        };
        let mut known_hosts: Vec<_> = match words("userknownhostsfile") {
            Some(files) => files.iter().filter(|file| *file != "none").map(|f| path(f)).collect(),
            None => vec![path("~/.ssh/known_hosts"), path("~/.ssh/known_hosts2")],
        };
        known_hosts.extend(environment.system_known_hosts.clone());
        let settings = Settings {
            is_bastion: false,
            identities_only: word("identitiesonly")
                .is_some_and(|value| ["yes", "true"].contains(&value.to_lowercase().as_str())),
            agent: match word("identityagent") {
                None | Some("SSH_AUTH_SOCK" | "$SSH_AUTH_SOCK") => environment.agent.clone(),
                Some("none") => None,
                Some(socket) => Some(path(socket)),
            },
            known_hosts,
            host_key_alias: word("hostkeyalias").map(str::to_owned),
        };
        Ok(Self { host, port, user, keys, settings: Box::new(settings) })
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.settings.is_bastion { "the bastion " } else { "" };
        write!(f, "{role}{}", self.endpoint())
    }
}

/// Where `ssh-keygen` puts the public half of a key.
pub(crate) fn public_file(key: &Path) -> PathBuf {
    key.with_added_extension("pub")
}

/// Replaces the config's tokens, such as `%h`.
fn expand(text: &str, tokens: &[(char, &str)]) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('%') {
        let token = tokens.iter().find(|(letter, _)| after.starts_with(*letter));
        expanded.extend([before, token.map_or("%", |(_, value)| value)]);
        rest = if token.is_some() || after.starts_with('%') { &after[1..] } else { after };
    }
    expanded + rest
}
