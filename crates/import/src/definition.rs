//! A cluster as any tool has described it, with the settings already under our keys.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::section::{Leftovers, Section};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Login {
    pub(crate) address: String,
    pub(crate) port: Option<String>,
    pub(crate) user: Option<String>,
    /// The path of a private key.
    pub(crate) key: Option<String>,
}

impl Login {
    /// Absent if it is the default.
    pub(crate) fn unusual_port(&self) -> Option<Value> {
        self.port.as_deref().filter(|own| *own != "22").map(number)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Machine {
    pub(crate) name: Option<String>,
    pub(crate) login: Login,
    pub(crate) private_address: Option<String>,
    pub(crate) is_control_plane: bool,
    pub(crate) has_etcd: bool,
    pub(crate) runs_pods: bool,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) taints: BTreeSet<String>,
}

#[derive(Default)]
pub(crate) struct Definition {
    pub(crate) name: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) machines: Vec<Machine>,
    pub(crate) file: Value,
    pub(crate) notes: Vec<String>,
    pub(crate) leftovers: Leftovers,
}

/// A number as a number, so that the file reads as one would write it.
pub(crate) fn number(text: &str) -> Value {
    text.parse::<u32>().map_or_else(|_| text.into(), Value::from)
}

/// From `--name=value` and `--name value`.
pub(crate) fn flags(words: impl IntoIterator<Item = String>) -> BTreeMap<String, Vec<String>> {
    let (mut words, mut all) = (words.into_iter().peekable(), BTreeMap::<_, Vec<_>>::new());
    while let Some(word) = words.next() {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => (
                word.as_str(),
                words.next_if(|next| !next.starts_with('-')).unwrap_or("true".into()),
            ),
        };
        all.entry(name.trim_start_matches('-').to_owned()).or_default().push(value);
    }
    all
}

/// As a shell would split each text.
pub(crate) fn words(texts: &[String]) -> Vec<String> {
    texts.iter().flat_map(|text| shlex::split(text).unwrap_or_else(|| vec![text.clone()])).collect()
}

impl Definition {
    pub(crate) fn open(&self, map: Map<String, Value>) -> Section {
        Section::new(map, &self.leftovers)
    }

    pub(crate) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Sets nothing if the value is null or empty.
    pub(crate) fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let value = value.into();
        if ![json!(null), json!([]), json!({})].contains(&value) {
            *path.iter().fold(&mut self.file, |place, key| &mut place[key]) = value;
        }
    }

    pub(crate) fn secret(&mut self, what: &str, variable: &str) -> Value {
        self.note(format!("Put {what} in the variable {variable}."));
        json!({"env": variable})
    }

    pub(crate) fn set_bastion(&mut self, login: Login) {
        let port = login.unusual_port();
        let Login { address, user, key, .. } = login;
        for (name, value) in [
            ("address", json!(address)),
            ("port", json!(port)),
            ("user", json!(user)),
            ("key", json!(key)),
        ] {
            self.set(&["access", "ssh", "bastion", name], value);
        }
    }

    /// `address_key` is where `balancer` has its address.
    pub(crate) fn set_endpoint(&mut self, balancer: &mut Section, address_key: &str) {
        if let Some(address) = balancer.text(address_key) {
            let port = balancer.text("port").unwrap_or("6443".into());
            self.set(&["access", "api", "endpoint"], format!("{address}:{port}"));
        }
    }

    /// `key` is `pods` or `services`.
    pub(crate) fn set_range(&mut self, key: &str, ranges: &str) {
        let (ipv4, ipv6): (Vec<_>, Vec<_>) =
            ranges.split(',').map(str::trim).partition(|own| !own.contains(':'));
        if !ipv6.is_empty() {
            self.note(format!(
                "The IPv6 range of {key}, {}, is left out: kubewright has only IPv4.",
                ipv6.join(", ")
            ));
        }
        self.set(&["network", key], ipv4.first().copied());
    }

    pub(crate) fn set_pod_network(&mut self, theirs: &str) {
        let (ours, why) = match theirs.to_lowercase().as_str() {
            same @ ("calico" | "cilium" | "none") => return self.set(&["network", "plugin"], same),
            "flannel" => ("vxlan", "which like it enforces no NetworkPolicy"),
            "custom" | "cni" | "custom_cni" => ("none", "so install yours again"),
            _ => ("calico", "so that NetworkPolicy is still enforced"),
        };
        self.note(format!("The pod network {theirs} becomes {ours}, {why}."));
        self.set(&["network", "plugin"], ours);
    }

    /// `component` is its key in our file.
    pub(crate) fn add_arguments(
        &mut self,
        component: &str,
        arguments: BTreeMap<String, Vec<String>>,
    ) {
        for (name, mut values) in arguments {
            let name = name.trim_start_matches('-');
            let is_secret = ["password", "secret", "token"].iter().any(|word| name.ends_with(word));
            let why = match name {
                "cloud-provider" | "cloud-config" => {
                    "with no cloud controller, nodes would stay tainted"
                }
                _ if is_secret => "it is a secret",
                _ if !kubewright_plan::takes_argument(component, name) => {
                    "kubewright sets it, or it would have no effect"
                }
                _ => {
                    self.note("Arguments are carried over as they were. Check that this version still has each.");
                    let value = if values.len() == 1 { json!(values.pop()) } else { json!(values) };
                    self.set(&["kubernetes", component, "extraArgs", name], value);
                    continue;
                }
            };
            self.note(format!("The argument {name} of {component} is left out: {why}."));
        }
    }
}
