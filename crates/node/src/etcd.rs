//! The rules for etcd, which the command and the agent both follow.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::{ClusterId, NodeName};

/// The id of an etcd cluster, in hexadecimal as etcd's own tools show it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EtcdId(String);

impl From<u64> for EtcdId {
    fn from(id: u64) -> Self {
        Self(format!("{id:x}"))
    }
}

impl fmt::Display for EtcdId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One try at a first start.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Founding {
    pub attempt: u32,
    pub founders: BTreeMap<NodeName, Ipv4Addr>,
}

impl Founding {
    /// etcd derives its ids from this token, so members of two attempts can never mix.
    pub fn token(&self, cluster: &ClusterId) -> String {
        format!("{cluster}-{}", self.attempt)
    }
}

pub fn peer_url(address: Ipv4Addr) -> String {
    format!("https://{address}:2380")
}

/// One member's view.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    pub cluster: EtcdId,
    /// It reaches a quorum and has no alarm.
    pub healthy: bool,
    pub voter_peer_urls: BTreeSet<String>,
}

impl MemberStatus {
    /// A member of another etcd cluster would serve other data under our certificates.
    pub fn is_foreign(&self, recorded: &EtcdId) -> bool {
        self.cluster != *recorded
    }
}

pub fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

/// Why a first start cannot be committed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotFormed {
    NoFounders,
    Unhealthy(NodeName),
    OtherMembers(NodeName),
    Split(NodeName),
}

impl fmt::Display for NotFormed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFounders => write!(f, "the cluster has no founders"),
            Self::Unhealthy(node) => write!(f, "etcd on {node} is not healthy"),
            Self::OtherMembers(node) => {
                write!(f, "etcd on {node} does not list exactly the founders")
            }
            Self::Split(node) => {
                write!(f, "etcd on {node} is not in the same cluster as the other founders")
            }
        }
    }
}

/// The commit point: every founder is healthy, in one cluster of exactly the founders.
pub fn formed<'a>(
    founding: &Founding,
    status_of: impl Fn(&NodeName) -> Option<&'a MemberStatus>,
) -> Result<EtcdId, NotFormed> {
    let expected: BTreeSet<String> = founding.founders.values().copied().map(peer_url).collect();
    let mut agreed: Option<&EtcdId> = None;
    for node in founding.founders.keys() {
        let status = status_of(node)
            .filter(|status| status.healthy)
            .ok_or_else(|| NotFormed::Unhealthy(node.clone()))?;
        if status.voter_peer_urls != expected {
            return Err(NotFormed::OtherMembers(node.clone()));
        }
        if status.is_foreign(agreed.get_or_insert(&status.cluster)) {
            return Err(NotFormed::Split(node.clone()));
        }
    }
    agreed.cloned().ok_or(NotFormed::NoFounders)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(spoil: impl Fn(&mut MemberStatus)) -> Result<EtcdId, NotFormed> {
        let founders: BTreeMap<_, _> =
            (1..=3).map(|n| (NodeName::new(format!("n{n}")), Ipv4Addr::new(10, 0, 0, n))).collect();
        let sound = MemberStatus {
            cluster: 0xab.into(),
            healthy: true,
            voter_peer_urls: founders.values().copied().map(peer_url).collect(),
        };
        let mut last = sound.clone();
        spoil(&mut last);
        formed(&Founding { attempt: 1, founders }, |node| {
            Some(if node.as_str() == "n3" { &last } else { &sound })
        })
    }

    #[test]
    fn a_cluster_is_formed_only_when_every_founder_agrees() {
        let n3 = || NodeName::new("n3");
        assert_eq!(judge(|_| {}).unwrap().to_string(), "ab");
        assert_eq!(judge(|status| status.healthy = false), Err(NotFormed::Unhealthy(n3())));
        assert_eq!(judge(|status| status.cluster = 1.into()), Err(NotFormed::Split(n3())));
        assert_eq!(
            judge(|status| drop(status.voter_peer_urls.pop_first())),
            Err(NotFormed::OtherMembers(n3()))
        );
    }

    #[test]
    fn a_quorum_is_more_than_half() {
        assert_eq!([1, 2, 3, 4, 5].map(quorum), [1, 2, 2, 3, 3]);
    }
}
