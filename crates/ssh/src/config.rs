//! Reads `~/.ssh/config`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ssh2_config::{HostParams, ParseRule, SshConfig};

/// Keywords that can say where a connection goes.
const ROUTING: [&str; 5] = ["hostname", "port", "proxyjump", "proxycommand", "include"];
const OTHERS: [&str; 6] = [
    "user",
    "identityfile",
    "identitiesonly",
    "identityagent",
    "userknownhostsfile",
    "hostkeyalias",
];
/// A keyword of our own, which stands for a routing keyword in a `Match` block.
const UNDER_MATCH: &str = "UnderMatch";

pub(crate) struct Config(SshConfig);

pub(crate) enum Proxy {
    Jumps(Vec<String>),
    Command,
}

impl Config {
    pub(crate) fn path(home: &Path) -> PathBuf {
        home.join(".ssh/config")
    }

    pub(crate) fn read(home: &Path) -> Result<Self, String> {
        let text = read_text(&Self::path(home)).map_err(|error| error.to_string())?;
        let lenient = ParseRule::ALLOW_UNKNOWN_FIELDS | ParseRule::ALLOW_UNSUPPORTED_FIELDS;
        let parsed =
            SshConfig::default().home_dir(home).parse(&mut digest(&text).as_bytes(), lenient);
        parsed.map(Self).map_err(|error| format!("in it or in a file that it includes: {error}"))
    }

    pub(crate) fn of(&self, alias: &str) -> HostParams {
        self.0.query(alias)
    }

    /// Of `ProxyJump` and `ProxyCommand`, the first to apply wins.
    pub(crate) fn proxy(&self, alias: &str) -> Option<Proxy> {
        let params = self.blocks(alias).find(|params| sets_proxy(params))?;
        match (params.unsupported_fields.get("proxycommand"), &params.proxy_jump) {
            (Some(command), _) if command != &["none"] => Some(Proxy::Command),
            (_, Some(jumps)) if jumps != &["none"] => Some(Proxy::Jumps(jumps.clone())),
            _ => None,
        }
    }

    /// Refuses if a `Match` block might send the connection elsewhere.
    pub(crate) fn check_matches(
        &self,
        alias: &str,
        host: &str,
        has_bastion: bool,
    ) -> Result<(), String> {
        let is_proxy = |keyword: &str| !["hostname", "port"].contains(&&*keyword.to_lowercase());
        let proxy_is_settled = has_bastion
            || (self.blocks(alias))
                .take_while(|params| !under_match(params).any(|(keyword, _)| is_proxy(keyword)))
                .any(|params| sets_proxy(params) && !swallowed_match(params));
        let doubtful = (self.blocks(alias).chain(self.blocks(host)).flat_map(under_match))
            .find(|(keyword, _)| !(proxy_is_settled && is_proxy(keyword)));
        if let Some((keyword, line)) = doubtful {
            return Err(format!(
                "the {keyword} on line {line} may apply to {alias}, and is in a Match block, which \
                 kubewright does not evaluate"
            ));
        }
        let misleads = self.blocks(alias).any(|params| {
            swallowed_match(params)
                && (params.host_name.is_some() || params.port.is_some() || params.user.is_some())
        });
        let hides_proxy = (self.0.get_hosts().iter())
            .any(|block| swallowed_match(&block.params) && sets_proxy(&block.params));
        if misleads || (hides_proxy && !proxy_is_settled) {
            return Err(format!(
                "an included file has a Match block, which kubewright does not evaluate, and a \
                 HostName, Port, User, ProxyJump or ProxyCommand near it may apply to {alias}"
            ));
        }
        Ok(())
    }

    fn blocks(&self, name: &str) -> impl Iterator<Item = &HostParams> {
        self.0.intersecting_hosts(name).map(|block| &block.params)
    }
}

fn sets_proxy(params: &HostParams) -> bool {
    params.proxy_jump.is_some() || params.unsupported_fields.contains_key("proxycommand")
}

/// The keywords that `digest` set aside, each with its line.
fn under_match(params: &HostParams) -> impl Iterator<Item = (&str, String)> {
    (params.ignored_fields.iter())
        .filter_map(|(keyword, line)| Some((keyword.strip_prefix(UNDER_MATCH)?, line.concat())))
}

/// In an included file, the parser takes a `Match` block for a part of the block above it.
fn swallowed_match(params: &HostParams) -> bool {
    params.ignored_fields.keys().any(|keyword| keyword.eq_ignore_ascii_case("match"))
}

/// A file as an editor may have saved it. A missing one is empty.
pub(crate) fn read_text(path: &Path) -> std::io::Result<String> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error),
    }
}

/// Keeps the lines that we act on. The parser rejects valid values of other keywords, such as
/// `AddKeysToAgent confirm`, and does not know `Match`.
fn digest(text: &str) -> String {
    let mut kept = Vec::new();
    let mut in_match = false;
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        let mut words = line.split([' ', '\t', '=']).filter(|word| !word.is_empty());
        let Some(written) = words.next() else { continue };
        let keyword = written.to_lowercase();
        let routes = ROUTING.contains(&keyword.as_str());
        if keyword == "match" {
            let criteria: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
            in_match = criteria != ["all"];
            kept.push(format!("Host {}", hosts_of(&criteria)));
        } else if keyword == "host" {
            in_match = false;
            kept.push(line.to_owned());
        } else if in_match && routes {
            kept.push(format!("{UNDER_MATCH}{written} {number}"));
        } else if !in_match && (routes || OTHERS.contains(&keyword.as_str())) {
            kept.push(line.to_owned());
        }
    }
    kept.join("\n")
}

/// The hosts to which a `Match` block can apply at most.
fn hosts_of(criteria: &[&str]) -> String {
    // The words after `exec` are a command's.
    let criteria = criteria.split(|word| word.ends_with("exec")).next().unwrap_or_default();
    let names_hosts = |word: &str| ["host", "originalhost"].contains(&word.to_lowercase().as_str());
    let named = criteria.windows(2).find(|pair| names_hosts(pair[0]));
    named.map_or_else(|| "*".to_owned(), |pair| pair[1].trim_matches('"').replace(',', " "))
}
