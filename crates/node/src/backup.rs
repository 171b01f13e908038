//! Where and when a cluster is backed up, and what outlives its nodes.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::etcd::EtcdId;
use crate::{ClusterId, ClusterKeys, Login, Release};

/// On each control plane, the backups that were taken before a risky step.
pub const SNAPSHOTS: &str = "/var/lib/kubewright/snapshots";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Backups {
    /// The public age keys that can open a backup.
    pub recipients: BTreeSet<String>,
    /// Absent without `backup.url`.
    pub schedule: Option<Schedule>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub location: Location,
    pub every_seconds: u64,
    pub keep: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    Folder(PathBuf),
    Bucket {
        /// As `s3://bucket/prefix`.
        url: String,
        endpoint: Option<String>,
        region: Option<String>,
        /// The access key and the secret key.
        login: Option<Login>,
    },
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => write!(f, "file://{}", path.display()),
            Self::Bucket { url, .. } => f.write_str(url),
        }
    }
}

/// A stored backup, as far as it is known without a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupEntry {
    pub name: String,
    pub cluster: ClusterId,
    pub created: Timestamp,
    pub kubernetes: String,
    /// In bytes.
    pub size: u64,
}

/// How the backups to `backup.url` have gone. The cluster keeps this in etcd.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackupLog {
    pub newest: Option<BackupEntry>,
    /// Why the last attempt failed, if it did.
    pub failure: Option<String>,
}

/// All that makes a cluster this cluster, its data apart. Every backup and control plane has it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heritage {
    pub cluster: ClusterId,
    pub cluster_name: String,
    pub release: Release,
    /// Present where the agent installs the nodes' software.
    pub sandbox_image: Option<String>,
    pub etcd: EtcdId,
    pub keys: ClusterKeys,
}
