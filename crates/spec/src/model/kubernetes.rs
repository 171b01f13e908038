//! The `kubernetes` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::values::formats::{ArgumentName, LocalPath, map_of};
use crate::{AbsolutePath, Duration, Version};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kubernetes {
    /// The release to run, in full, with or without a `v`.
    pub version: Version,
    /// The API server's audit log, which is always on.
    #[serde(default)]
    pub audit_log: AuditLog,
    /// Settings of the API server.
    #[serde(default)]
    pub api_server: ControlPlaneComponent,
    /// Settings of the controller manager.
    #[serde(default)]
    pub controller_manager: ControlPlaneComponent,
    /// Settings of the scheduler.
    #[serde(default)]
    pub scheduler: ControlPlaneComponent,
    /// Settings of etcd.
    #[serde(default)]
    pub etcd: ControlPlaneComponent,
    /// Settings of the kubelet.
    #[serde(default)]
    pub kubelet: NodeComponent,
    /// Settings of kube-proxy.
    #[serde(default)]
    pub kube_proxy: NodeComponent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AuditLog {
    /// A file with an audit policy, to use instead of the built-in one.
    #[schemars(with = "Option<LocalPath>")]
    pub policy: Option<PathBuf>,
    /// How long old logs are kept, rounded up to whole days.
    pub max_age: Duration,
}

impl AuditLog {
    pub fn max_age_days(&self) -> u64 {
        self.max_age.whole_days()
    }
}

impl Default for AuditLog {
    fn default() -> Self {
        Self { policy: None, max_age: Duration::minutes(30 * 24 * 60) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlaneComponent {
    /// Arguments by name, without the leading dashes. A list repeats the argument.
    pub extra_args: ExtraArgs,
    /// Paths of the node to mount into the component's pod.
    pub extra_volumes: Vec<ExtraVolume>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeComponent {
    /// Arguments by name, without the leading dashes. A list repeats the argument.
    pub extra_args: ExtraArgs,
    /// Fields of the component's own configuration file, as Kubernetes names them.
    pub config: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExtraVolume {
    /// The path on the node.
    pub host_path: AbsolutePath,
    /// The path in the pod.
    pub mount_path: AbsolutePath,
}

/// Command-line arguments, with each value as it was typed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExtraArgs(
    #[schemars(schema_with = "map_of::<ArgumentName, ArgumentValue>")]
    BTreeMap<String, ArgumentValue>,
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum ArgumentValue {
    One(String),
    Repeated(Vec<String>),
}

impl ExtraArgs {
    /// Names and values, ordered by name. A repeated argument keeps the order of its list.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(name, value)| {
            let values = match value {
                ArgumentValue::One(value) => std::slice::from_ref(value),
                ArgumentValue::Repeated(values) => values,
            };
            values.iter().map(|value| (name.as_str(), value.as_str()))
        })
    }
}
