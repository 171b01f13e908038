//! Other tools' way to a cluster's nodes: an OpenSSH config, an Ansible inventory, and playbooks
//! that run as hooks.

mod ansible;
mod digest;
mod inventory;
mod openssh;
mod transcript;

use std::net::Ipv4Addr;
use std::path::PathBuf;

use kubewright_node::{NodeName, Role};

pub use crate::ansible::{check, require_ansible, run};
pub use crate::digest::playbook_digest;

/// How to log in to one machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Login {
    pub host: String,
    pub port: u16,
    pub user: String,
    /// OpenSSH also tries the agent's keys, and its usual files if there is none here.
    pub keys: Vec<PathBuf>,
    /// As in `ssh-ed25519 AAAA`.
    pub host_key: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub name: NodeName,
    pub role: Role,
    pub pool: Option<String>,
    pub private_address: Ipv4Addr,
    pub login: Login,
    pub jump: Option<Login>,
}

/// The nodes of a cluster, and the way to each.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Directory {
    pub cluster: String,
    pub nodes: Vec<Node>,
}
