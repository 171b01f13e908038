//! What turns a blank machine into a node: its software, and the settings of its system.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};

use crate::{ClusterId, Digest, NodeName, Secret};

/// Where the command uploads parts, each under its checksum.
pub const UPLOADS: &str = "/var/lib/kubewright/uploads";

/// Holds a machine's [`Claim`], where no provider can tag it.
pub const CLAIM_PATH: &str = "/var/lib/kubewright/claim.json";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cpu {
    Amd64,
    Arm64,
}

impl Cpu {
    pub const ALL: [Self; 2] = [Self::Amd64, Self::Arm64];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Which node of which cluster an existing machine is. It is written first and removed last.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub cluster: ClusterId,
    pub cluster_name: String,
    pub node: NodeName,
}

/// One file of a node's software.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Names it in errors.
    pub name: String,
    pub sha256: Digest,
    /// The node downloads it from here. Without it, the command uploads it.
    pub url: Option<String>,
    pub form: Form,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Form {
    /// One executable file, to be installed at this path.
    Program { path: String },
    /// A tar file, packed with gzip, to be unpacked in this folder.
    Archive { folder: String },
    /// A tar file in the OCI image layout, whose images containerd imports and keeps.
    Images,
}

/// The settings of a machine that the agent prepares. It may hold secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct System {
    pub sandbox_image: String,
    pub proxy: Option<HttpProxy>,
    /// In PEM.
    pub trusted_certificates: Vec<String>,
    /// By the registry's host name.
    pub registries: BTreeMap<String, Registry>,
    /// Shell commands, run in order before anything is installed.
    pub boot_commands: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HttpProxy {
    pub url: Secret,
    /// The user's exceptions. The agent adds the cluster's own addresses.
    pub except: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Registry {
    /// A URL, perhaps with a path.
    pub mirror: Option<String>,
    /// For the mirror if there is one, else for the registry.
    pub login: Option<Login>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Login {
    pub username: String,
    pub password: Secret,
}

impl Login {
    /// As a registry's clients take it under `auth`.
    pub fn encoded(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.username, self.password.expose()))
    }
}

/// One version of a hook.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookVersion {
    pub name: String,
    /// Of all its files.
    pub digest: Digest,
}
