//! What the state remembers of a cluster, less its secrets: only what cannot be observed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_node::etcd::{EtcdId, Founding};
use kubewright_node::{ClusterId, Cpu, Digest, Heritage, HostKind, NodeName, Release, SshSeed};
use kubewright_spec::Spec;
use serde::{Deserialize, Serialize};

use crate::Seat;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: ClusterId,
    pub name: String,
    pub provider: String,
    /// Pinned, so that a newer kubewright does not change a running cluster unasked.
    pub release: Release,
    pub formation: Formation,
    /// Changes at the provider that were started, and whose outcome is not known.
    pub journal: BTreeSet<String>,
    /// `state.recipients`, as it was when the secrets were last encrypted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub recipients: BTreeSet<String>,
    /// Pinned where the agent installs the nodes' software.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox_image: Option<String>,
    /// Of each upstream file that a node has been given, so that every later node gets the same.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checksums: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts: BTreeMap<NodeName, KnownHost>,
    /// The host key of each jump host, by its address and port.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bastion_keys: BTreeMap<String, String>,
    /// Machines that the user wants replaced, until they have gone.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub retiring: BTreeMap<NodeName, Retirement>,
    /// The cloud's account and region. Any other would list nothing, and the cluster would seem gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// The cloud's user who holds the controller's credential, which no other user can list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential_holder: Option<String>,
    /// What each image that is known by a name has been found to be.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, PinnedImage>,
    /// By the provider's name for each.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub creations: BTreeMap<String, Creation>,
    /// The Rancher server that may have an entry for the cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rancher: Option<String>,
    /// The store takes it from its sealed part.
    #[serde(skip)]
    pub ssh_seed: Option<SshSeed>,
    /// The public keys that open the state. The store takes them from its sealed part.
    #[serde(skip)]
    pub readers: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Retirement {
    Orderly,
    /// The user vouches that it will not answer again.
    Gone,
}

/// An existing machine, noted before it is claimed. Nothing lists such machines, so this is how
/// one is found after it has left the cluster file, and told from an impostor.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownHost {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub host_key: String,
    pub private_address: Ipv4Addr,
    pub seat: Seat,
    pub cpu: Cpu,
    pub kind: HostKind,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PinnedImage {
    pub id: String,
    pub name: String,
    pub cpu: Cpu,
    pub root_device: String,
    /// The least disk that holds it.
    pub gibibytes: u64,
}

/// A resource that cannot be tagged by the call that creates it, from before that call until it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Creation {
    /// Random. It goes with the call where the cloud takes one.
    pub token: String,
    /// Known once the reply has come.
    pub id: Option<String>,
    /// The untagged resources of its kind that were there before.
    pub strangers: BTreeSet<String>,
    pub tags: BTreeMap<String, String>,
}

/// A change to the record that the planner or a provider asks for.
#[derive(Debug, Clone)]
pub enum Memo {
    Host(NodeName, KnownHost),
    ForgetHost(NodeName),
    BastionKey {
        endpoint: String,
        key: String,
    },
    Account(String),
    CredentialHolder(Option<String>),
    Image(String, PinnedImage),
    Creation(String, Option<Creation>),
    Members(BTreeSet<Ipv4Addr>),
    Retired(NodeName),
    Rancher(Option<String>),
    /// The upgrade's point of no return.
    Release {
        release: Release,
        sandbox_image: String,
    },
}

impl Record {
    pub(crate) fn new(
        id: ClusterId,
        spec: &Spec,
        release: Release,
        sandbox_image: Option<String>,
    ) -> Self {
        Self {
            id,
            name: spec.name.to_string(),
            provider: spec.provider.kind().to_string(),
            release,
            formation: Formation::Unformed,
            journal: BTreeSet::new(),
            recipients: spec.state.recipients.iter().cloned().collect(),
            sandbox_image,
            checksums: BTreeMap::new(),
            hosts: BTreeMap::new(),
            bastion_keys: BTreeMap::new(),
            retiring: BTreeMap::new(),
            account: None,
            credential_holder: None,
            images: BTreeMap::new(),
            creations: BTreeMap::new(),
            rancher: None,
            ssh_seed: None,
            readers: BTreeSet::new(),
        }
    }

    /// In place of one that was lost. The next `apply` observes the rest again.
    pub fn recovered(heritage: &Heritage, spec: &Spec) -> Self {
        let Heritage { cluster, release, sandbox_image, etcd, .. } = heritage.clone();
        let formation = Formation::Formed { etcd, members: BTreeSet::new() };
        let ssh_seed = Some(heritage.keys.ssh_seed());
        Self { formation, ssh_seed, ..Self::new(cluster, spec, release, sandbox_image) }
    }

    /// Enough to list what carries an id. It is never stored.
    pub fn provisional(id: ClusterId, spec: &Spec) -> Self {
        Self::new(id, spec, Release::default(), None)
    }

    /// From here on, only `restore` and `destroy` go on. `now` is in seconds since 1970.
    pub fn begin_restore(&mut self, heritage: &Heritage, gone: &[NodeName], now: u32) {
        self.release = heritage.release.clone();
        self.sandbox_image.clone_from(&heritage.sandbox_image);
        self.retiring = gone.iter().map(|node| (node.clone(), Retirement::Gone)).collect();
        let attempt = now.max(self.formation.next_attempt());
        self.formation = Formation::Restoring(Founding { attempt, founders: BTreeMap::new() });
    }

    pub fn note(&mut self, memo: Memo) {
        match memo {
            Memo::Host(node, host) => drop(self.hosts.insert(node, host)),
            Memo::ForgetHost(node) => drop(self.hosts.remove(&node)),
            Memo::BastionKey { endpoint, key } => drop(self.bastion_keys.insert(endpoint, key)),
            Memo::Account(account) => self.account = Some(account),
            Memo::CredentialHolder(user) => self.credential_holder = user,
            Memo::Image(wanted, image) => drop(self.images.insert(wanted, image)),
            Memo::Creation(name, Some(creation)) => drop(self.creations.insert(name, creation)),
            Memo::Creation(name, None) => drop(self.creations.remove(&name)),
            Memo::Members(voters) => {
                if let Formation::Formed { members, .. } = &mut self.formation {
                    *members = voters;
                }
            }
            Memo::Rancher(url) => self.rancher = url,
            Memo::Retired(node) => drop(self.retiring.remove(&node)),
            Memo::Release { release, sandbox_image } => {
                self.release = release;
                self.sandbox_image = self.sandbox_image.is_some().then_some(sandbox_image);
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "phase")]
pub enum Formation {
    Unformed,
    /// The founders may have been started. They may still all be reset.
    Founding(Founding),
    /// The commit point has passed. Machines only join or wait.
    Formed {
        etcd: EtcdId,
        /// The voters as they were last seen, which is all there is to go by without a quorum.
        #[serde(default)]
        members: BTreeSet<Ipv4Addr>,
    },
    /// A first start from a backup. The old control planes may have been stopped.
    Restoring(Founding),
    /// `destroy` has begun, and nothing but `destroy` may follow.
    Destroying,
}

impl Formation {
    pub fn founding(&self) -> Option<&Founding> {
        match self {
            Self::Founding(founding) | Self::Restoring(founding) => Some(founding),
            Self::Unformed | Self::Formed { .. } | Self::Destroying => None,
        }
    }

    fn next_attempt(&self) -> u32 {
        self.founding().map_or(1, |founding| founding.attempt + 1)
    }

    pub fn attempt_again(&mut self, founders: BTreeMap<NodeName, Ipv4Addr>) {
        let founding = Founding { attempt: self.next_attempt(), founders };
        *self = match self {
            Self::Restoring(_) => Self::Restoring(founding),
            _ => Self::Founding(founding),
        };
    }
}
