//! The options with which OpenSSH reaches a node, and trusts its pinned key alone.

use std::path::Path;

use kubewright_node::{Digest, Failure};

use crate::{Directory, Login, Node};

/// Leaves no source of trust but `KnownHostsCommand`, and nothing to write.
const PINNED_ONLY: [(&str, &str); 6] = [
    ("StrictHostKeyChecking", "yes"),
    ("UserKnownHostsFile", "/dev/null"),
    ("GlobalKnownHostsFile", "/dev/null"),
    ("CheckHostIP", "no"),
    ("UpdateHostKeys", "no"),
    ("VerifyHostKeyDNS", "no"),
];

/// Nobody answers a question, and a dead link must not hang the run.
const UNATTENDED: [(&str, &str); 2] = [("BatchMode", "yes"), ("ServerAliveInterval", "15")];

/// OpenSSH refuses these in a user's name, or expands them in some of its versions.
const NOT_IN_USERS: &str = "'`\";&<>|(){}%";

/// A keyword, and its value as a config file holds it.
type Setting = (&'static str, String);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Client {
    Person,
    Program,
}

impl Directory {
    /// A config with which `ssh -F FILE NODE` works, as does `CLUSTER.NODE`. It names no other
    /// file than the keys, and can be included in another config.
    pub fn ssh_config(&self) -> Result<String, Failure> {
        let mut lines = Vec::new();
        for node in &self.nodes {
            let login = &node.login;
            let mut settings = vec![
                ("HostName", login.host.clone()),
                ("Port", login.port.to_string()),
                ("User", quoted(&login.user)),
                // A shared connection skips the check, and two clusters may use the same addresses.
                ("ControlPath", "none".to_owned()),
            ];
            settings.extend(self.settings(node, Client::Person)?);
            lines.push(format!("Host {0} {1}.{0}", node.name, self.cluster));
            lines.extend(settings.iter().map(|(keyword, value)| format!("  {keyword} {value}")));
            lines.push(String::new());
        }
        Ok(lines.join("\n"))
    }

    /// What follows `ssh` to reach a node with no config file. A command may come after it.
    pub fn ssh_arguments(&self, node: &Node) -> Result<Vec<String>, Failure> {
        let Login { host, port, user, .. } = &node.login;
        let mut words = arguments(&self.settings(node, Client::Person)?);
        words.extend(["-p", &port.to_string(), "-l", user, "--", host].map(str::to_owned));
        Ok(words)
    }

    /// All but the node's address, port and user, which are checked too.
    pub(crate) fn settings(&self, node: &Node, client: Client) -> Result<Vec<Setting>, Failure> {
        let all = || {
            check_word("cluster name", &self.cluster, "")?;
            check_word("name", node.name.as_str(), "")?;
            let alias = format!("{}.{}", self.cluster, node.name);
            let mut settings = node.login.settings(&alias, client)?;
            if let Some(jump) = &node.jump {
                let command = jump.proxy_command(&format!("{}-bastion", self.cluster), client);
                settings.push(("ProxyCommand", command.map_err(|why| format!("bastion's {why}"))?));
            }
            Ok(settings)
        };
        all().map_err(|why: String| {
            Failure::permanent(format!("cannot tell OpenSSH the way to {}: its {why}", node.name))
                .with_hint("choose one without such characters, which OpenSSH cannot take as text")
        })
    }
}

impl Login {
    fn settings(&self, alias: &str, client: Client) -> Result<Vec<Setting>, String> {
        check_word("address", &self.host, ":")?;
        check_user(&self.user)?;
        let mut words = self.host_key.split_whitespace();
        let (kind, key) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        check_word("host key type", kind, "@")?;
        check_word("host key", key, "+/=")?;
        let algorithms = if kind == "ssh-rsa" { "rsa-sha2-512,rsa-sha2-256" } else { kind };

        let mut settings = Vec::new();
        for key in &self.keys {
            settings.push(("IdentityFile", identity_file(key)?));
        }
        settings.extend([
            ("HostKeyAlias", alias.to_owned()),
            ("HostKeyAlgorithms", algorithms.to_owned()),
            ("KnownHostsCommand", format!("/usr/bin/env echo {alias} {kind} {key}")),
        ]);
        let unattended = UNATTENDED.iter().filter(|_| client == Client::Program);
        let fixed = PINNED_ONLY.iter().chain(unattended);
        settings.extend(fixed.map(|(keyword, value)| (*keyword, (*value).to_owned())));
        Ok(settings)
    }

    /// Not `ProxyJump`: that needs a config file, and hands its path to a shell unquoted.
    fn proxy_command(&self, alias: &str, client: Client) -> Result<String, String> {
        let mut words = arguments(&self.settings(alias, client)?);
        words.extend(["-p", &self.port.to_string(), "-l", &self.user].map(str::to_owned));
        let words = shlex::try_join(words.iter().map(String::as_str));
        let words = words.expect("control characters are refused").replace('%', "%%");
        Ok(format!("ssh {words} -W '[%h]:%p' {}", self.host))
    }

    /// Tells machines apart, even at one address.
    pub(crate) fn fingerprint(&self) -> Digest {
        Digest::of(&(&self.host, self.port, &self.host_key))
    }
}

/// For `ssh`, `scp` or `sftp`, in place of any config file.
pub(crate) fn arguments(settings: &[Setting]) -> Vec<String> {
    let options = settings.iter().map(|(keyword, value)| format!("-o{keyword}={value}"));
    std::iter::once("-F/dev/null".to_owned()).chain(options).collect()
}

/// Passes only what needs no quoting for OpenSSH, a shell or Jinja.
pub(crate) fn check_word(what: &str, word: &str, also: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c) || also.contains(c);
    if word.is_empty() || word.starts_with('-') || !word.chars().all(is_plain) {
        return Err(format!("{what} is {word:?}"));
    }
    Ok(())
}

fn check_user(user: &str) -> Result<(), String> {
    let is_refused = user.is_empty()
        || user.contains(|c: char| c.is_control() || NOT_IN_USERS.contains(c))
        || user.split(' ').any(|word| word.starts_with('-'))
        // Ansible quotes the name, and escapes nothing.
        || user.ends_with('\\')
        || user.contains(r"\\");
    if is_refused { Err(format!("user is {user:?}")) } else { Ok(()) }
}

fn identity_file(path: &Path) -> Result<String, String> {
    let absolute = std::path::absolute(path).ok().filter(|_| !path.starts_with("~"));
    // OpenSSH has no escape for `${`.
    let is_text = |text: &&str| !text.contains("${") && !text.contains(char::is_control);
    match absolute.as_deref().unwrap_or(path).to_str().filter(is_text) {
        Some(text) => Ok(quoted(&text.replace('%', "%%"))),
        None => Err(format!("key file is {:?}", path.to_string_lossy())),
    }
}

fn quoted(text: &str) -> String {
    if check_word("", text, "/~").is_ok() {
        return text.to_owned();
    }
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}
