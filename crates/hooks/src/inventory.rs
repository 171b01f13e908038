//! The nodes as an inventory for Ansible's `yaml` plugin.

use kubewright_node::{Digest, Failure, Role};
use serde_json::{Value, json};

use crate::openssh::{Client, arguments, check_word};
use crate::{Directory, Login, Node};

/// A host of the same name would select the whole group.
const GROUPS: [&str; 3] = ["all", "ungrouped", "workers"];

impl Directory {
    /// It needs no SSH config, and names no other file than the keys.
    pub fn inventory(&self) -> Result<Value, Failure> {
        let mut hosts = json!({});
        let mut groups = json!({"control_plane": {"hosts": {}}, "workers": {"hosts": {}}});
        for node in &self.nodes {
            let name = node.name.as_str();
            if GROUPS.contains(&name) {
                let cause = format!("the node {name} has the name of one of Ansible's groups");
                return Err(Failure::permanent(cause).with_hint("give that host another name"));
            }
            hosts[name] = self.variables(node)?;
            let role = match node.role {
                Role::ControlPlane => "control_plane",
                Role::Worker => "workers",
            };
            groups[role]["hosts"][name] = json!({});
            if let Some(pool) = &node.pool {
                check_word("pool", pool, "").map_err(|why| {
                    Failure::permanent(format!("Ansible cannot group {name}: its {why}"))
                })?;
                groups[format!("pool_{}", pool.replace(['-', '.'], "_"))]["hosts"][name] =
                    json!({});
            }
        }
        Ok(json!({"all": {"hosts": hosts, "children": groups}}))
    }

    fn variables(&self, node: &Node) -> Result<Value, Failure> {
        let mut settings = self.settings(node, Client::Program)?;
        settings.extend([("ControlMaster", "auto".into()), ("ControlPersist", "60s".into())]);
        let words: Vec<_> = arguments(&settings).iter().map(|word| quoted(word)).collect();
        let way = (node.login.fingerprint(), node.jump.as_ref().map(Login::fingerprint));
        Ok(json!({
            "ansible_host": node.login.host,
            "ansible_port": node.login.port,
            "ansible_user": node.login.user,
            // Ansible puts these first, and the first value of an option wins. So nothing in
            // ansible.cfg turns the check off.
            "ansible_ssh_args": words.join(" "),
            // A shared connection skips the check, so share only those that passed this one.
            "ansible_control_path": format!("%(directory)s/{:.12}-%%r", Digest::of(&way)),
            "kubewright_cluster": self.cluster,
            "kubewright_role": node.role,
            "kubewright_pool": node.pool,
            "kubewright_private_address": node.private_address,
        }))
    }
}

/// For Python's `shlex`. Empty quotes follow each `{`, so Jinja finds none of its delimiters.
fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=,@".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''").replace('{', "{''"))
}
