//! What `nodeDefaults`, `controlPlane` and each pool may set, and how those merge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::formats::{Endpoint, HttpUrl, LabelKey, LabelValue, LocalPath, map_of};
use crate::{FileMode, FilePath, SecretRef, Size, Taint};

// Lists are optional because an empty list replaces the default and a missing one does not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSettings {
    /// The cloud's machine type or flavor.
    pub machine: Option<String>,
    /// The image to boot, by id or name.
    pub image: Option<String>,
    /// Prepares an image once, with the `bake` hooks, and boots nodes from it.
    pub bake_image: Option<bool>,
    /// The root disk.
    pub disk: Disk,
    /// The provider's zones that these nodes may use.
    pub zones: Option<Vec<String>>,
    /// Gives each node a public address.
    pub public_address: Option<bool>,
    /// Existing security groups to attach beside the cluster's own.
    pub security_groups: Option<Vec<String>>,
    /// The nodes' rights on AWS.
    pub iam: Iam,
    /// Cloud tags for these machines.
    pub tags: BTreeMap<String, String>,
    /// Kubernetes labels for these nodes.
    #[schemars(schema_with = "map_of::<LabelKey, LabelValue>")]
    pub labels: BTreeMap<String, String>,
    /// Kubernetes taints for these nodes.
    pub taints: Option<Vec<Taint>>,
    /// An HTTP proxy for the nodes' way out.
    pub proxy: Proxy,
    /// PEM files of further certificate authorities to trust.
    #[schemars(with = "Option<Vec<LocalPath>>")]
    pub trusted_certificates: Option<Vec<PathBuf>>,
    /// Mirrors and logins of image registries, by the registry's host name.
    #[schemars(schema_with = "map_of::<Endpoint, Registry>")]
    pub registries: BTreeMap<String, Registry>,
    /// Files to put on each node.
    pub files: Option<Vec<NodeFile>>,
    /// Shell commands to run before a node joins.
    pub boot_commands: Option<Vec<String>>,
    /// A file of further cloud-init configuration.
    #[schemars(with = "Option<LocalPath>")]
    pub cloud_init: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    /// The size of the disk.
    pub size: Option<Size>,
    /// The cloud's volume type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Provisioned I/O operations a second.
    #[schemars(range(min = 1))]
    pub iops: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Iam {
    /// The ARNs of further policies for the nodes' role.
    pub policies: Option<Vec<String>>,
    /// An existing instance profile, to use instead of a new one.
    pub instance_profile: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Proxy {
    /// The proxy's address.
    #[schemars(with = "Option<HttpUrl>")]
    pub url: Option<String>,
    /// Hosts, domains and ranges to reach without the proxy.
    pub except: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Registry {
    /// A mirror to pull from instead.
    #[schemars(with = "Option<HttpUrl>")]
    pub mirror: Option<String>,
    /// The user to log in as.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<SecretRef>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeFile {
    /// Where the file goes on the node.
    pub path: FilePath,
    /// The file to copy there.
    #[schemars(with = "LocalPath")]
    pub source: PathBuf,
    /// Its permissions.
    #[serde(default)]
    pub mode: FileMode,
}

impl NodeSettings {
    pub fn taints(&self) -> &[Taint] {
        self.taints.as_deref().unwrap_or_default()
    }

    pub fn files(&self) -> &[NodeFile] {
        self.files.as_deref().unwrap_or_default()
    }

    /// Lays these settings over `defaults`: maps merge at every level, and lists replace.
    pub(super) fn over(self, defaults: Self) -> Self {
        let mut registries = defaults.registries;
        for (host, own) in self.registries {
            let default = registries.remove(&host).unwrap_or_default();
            let merged = Registry {
                mirror: own.mirror.or(default.mirror),
                username: own.username.or(default.username),
                password: own.password.or(default.password),
            };
            registries.insert(host, merged);
        }
        Self {
            machine: self.machine.or(defaults.machine),
            image: self.image.or(defaults.image),
            bake_image: self.bake_image.or(defaults.bake_image),
            disk: Disk {
                size: self.disk.size.or(defaults.disk.size),
                kind: self.disk.kind.or(defaults.disk.kind),
                iops: self.disk.iops.or(defaults.disk.iops),
            },
            zones: self.zones.or(defaults.zones),
            public_address: self.public_address.or(defaults.public_address),
            security_groups: self.security_groups.or(defaults.security_groups),
            iam: Iam {
                policies: self.iam.policies.or(defaults.iam.policies),
                instance_profile: self.iam.instance_profile.or(defaults.iam.instance_profile),
            },
            tags: defaults.tags.into_iter().chain(self.tags).collect(),
            labels: defaults.labels.into_iter().chain(self.labels).collect(),
            taints: self.taints.or(defaults.taints),
            proxy: Proxy {
                url: self.proxy.url.or(defaults.proxy.url),
                except: self.proxy.except.or(defaults.proxy.except),
            },
            trusted_certificates: self.trusted_certificates.or(defaults.trusted_certificates),
            registries,
            files: self.files.or(defaults.files),
            boot_commands: self.boot_commands.or(defaults.boot_commands),
            cloud_init: self.cloud_init.or(defaults.cloud_init),
        }
    }
}
