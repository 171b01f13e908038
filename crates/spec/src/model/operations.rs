//! The `state`, `backup`, `upgrade` and `hooks` sections.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::choice;
use crate::values::formats::{HttpUrl, LocalPath, Recipient, StoreUrl};
use crate::{Credentials, Duration, MaxUnavailable, PoolName};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Store {
    /// The store, as `s3://bucket/prefix`. For backups, `file:///path` is a folder on each control
    /// plane.
    #[schemars(with = "Option<StoreUrl>")]
    pub url: Option<String>,
    /// The address of an S3 service other than Amazon's.
    #[schemars(with = "Option<HttpUrl>")]
    pub endpoint: Option<String>,
    /// The bucket's region.
    pub region: Option<String>,
    /// A key for the bucket. Without it, the usual AWS files and variables apply.
    pub credentials: Option<Credentials>,
    /// Public age keys of others who may decrypt what is stored.
    #[schemars(with = "Vec<Recipient>")]
    pub recipients: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Backup {
    #[serde(flatten)]
    pub store: Store,
    /// The time between backups.
    pub every: Duration,
    /// How many backups to keep.
    #[schemars(range(min = 1))]
    pub keep: u32,
}

impl Default for Backup {
    fn default() -> Self {
        Self { store: Store::default(), every: Duration::minutes(6 * 60), keep: 21 }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Upgrade {
    /// How many workers of a pool may be out of service at once.
    pub max_unavailable: MaxUnavailable,
    /// How long to wait for a node's pods to be evicted.
    pub drain_timeout: Duration,
    /// Also evicts pods with `emptyDir` volumes, whose data is lost.
    pub evict_local_data: bool,
    /// Also evicts pods that no controller will recreate.
    pub evict_unmanaged: bool,
}

impl Default for Upgrade {
    fn default() -> Self {
        Self {
            max_unavailable: MaxUnavailable::Nodes(1),
            drain_timeout: Duration::minutes(5),
            evict_local_data: false,
            evict_unmanaged: false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    /// The hook's name in plans and logs.
    pub name: String,
    /// Whether it runs while an image is baked, before a node joins, or once the node is Ready.
    pub when: HookStage,
    /// The roles to run it on. With neither this nor `pools`, it runs on every node.
    #[serde(default)]
    pub roles: Vec<Role>,
    /// The pools to run it on.
    #[serde(default)]
    pub pools: Vec<PoolName>,
    /// An Ansible playbook. A hook has either this or `script`.
    #[schemars(with = "Option<LocalPath>")]
    pub ansible: Option<PathBuf>,
    /// A shell script.
    #[schemars(with = "Option<LocalPath>")]
    pub script: Option<PathBuf>,
}

choice!(HookStage { Bake = "bake", BeforeJoin = "before-join", AfterReady = "after-ready" });

choice!(Role { ControlPlane = "control-plane", Worker = "worker" });
