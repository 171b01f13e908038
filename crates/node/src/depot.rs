//! The depot: the cluster's own bucket, from which machines join with no command running.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::etcd::EtcdId;
use crate::{
    ClusterId, Credentials, Digest, HookVersion, HttpProxy, JoinToken, Marks, NodeConfig, NodeName,
    Part, Secret,
};

/// Agents and software, each under its checksum. Every node may read them.
pub const FILES: &str = "files";
/// A [`Charter`] for each seat, which only that seat's machines may read.
const CHARTERS: &str = "charters";
/// The [`Bulletin`].
pub const BULLETIN: &str = "bulletin";
/// An empty object `ARN/KEY` for each machine's SSH host key. Only that machine may write there.
pub const HOST_KEYS: &str = "hosts";
pub const BACKUPS: &str = "backups";

/// The tags by which agents know the cluster's machines.
pub const ID_TAG: &str = "kubewright.id";
pub const SEAT_TAG: &str = "kubewright.seat";
pub const CONTROL_PLANE_SEAT: &str = "control-plane";
/// A Node has this label from its first moment, so it is known as ours even if its machine dies then.
pub const LAUNCHED_LABEL: &str = "kubewright/launched";

pub fn file_key(sha256: &Digest) -> String {
    format!("{FILES}/{sha256}")
}

pub fn charter_key(seat: &str) -> String {
    format!("{CHARTERS}/{seat}")
}

/// What a machine's user data tells it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Enlistment {
    pub cluster: ClusterId,
    pub seat: String,
    pub bucket: String,
    pub region: String,
    pub s3_endpoint: String,
    pub ec2_endpoint: String,
    pub proxy: Option<HttpProxy>,
}

/// What a machine has learnt of itself at boot.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub id: NodeName,
    pub zone: String,
    pub address: Ipv4Addr,
    pub metadata_endpoint: String,
    /// The name of its object among the [`HOST_KEYS`].
    pub host_key_object: String,
}

/// As the cloud's controller expects it.
pub fn provider_id(zone: &str, instance: &NodeName) -> String {
    format!("aws:///{zone}/{instance}")
}

/// All that a machine of one seat needs to become a node.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Charter {
    pub terms: Terms,
    pub parts: Vec<Part>,
    pub credentials: Credentials,
}

/// The part of a charter that the planner knows.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// The machine fills in its identity and the API servers.
    pub config: NodeConfig,
    /// By seat. Control planes have those of all seats, since a kubelet may not set its own.
    pub marks: BTreeMap<String, Marks>,
    pub before_join: Vec<(HookVersion, Secret)>,
    pub after_ready: Vec<(HookVersion, Secret)>,
    /// The cluster that a control plane joins. Before the commit point and in a restore there is
    /// none, and it waits.
    pub etcd: Option<EtcdId>,
}

/// What the control planes keep fresh for the workers.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bulletin {
    pub token: JoinToken,
    pub expires: Timestamp,
    pub api_servers: Vec<Ipv4Addr>,
}

/// How a bucket on AWS is reached that has no key of its own.
#[derive(Debug, Clone)]
pub struct AwsAccess {
    pub region: String,
    pub s3_endpoint: String,
    pub key: AwsKey,
}

#[derive(Debug, Clone)]
pub enum AwsKey {
    Given(GivenKey),
    OfInstance { metadata_endpoint: String },
}

#[derive(Debug, Clone)]
pub struct GivenKey {
    pub id: String,
    pub secret: Secret,
    pub session: Option<Secret>,
    pub expires: Option<SystemTime>,
}
