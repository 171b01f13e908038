//! The node's etcd member, through its JSON gateway.

use anyhow::Result;
use kubewright_node::etcd::MemberStatus;
use reqwest::{Client, Identity};
use serde::Deserialize;

use super::{answers, trusting};
use crate::paths::PKI;

const URL: &str = "https://127.0.0.1:2379";

#[derive(Deserialize)]
struct MemberList {
    header: Header,
    members: Vec<Member>,
}

#[derive(Deserialize)]
struct Header {
    /// The gateway writes 64-bit numbers as text.
    cluster_id: String,
}

#[derive(Deserialize)]
struct Member {
    #[serde(rename = "peerURLs")]
    peer_urls: Vec<String>,
    #[serde(rename = "isLearner", default)]
    is_learner: bool,
}

pub(crate) struct EtcdProbe(Client);

impl EtcdProbe {
    pub(crate) fn new() -> Result<Self> {
        let read = |extension| fs_err::read(format!("{PKI}/etcd/healthcheck-client.{extension}"));
        let identity = Identity::from_pem(&[read("crt")?, read("key")?].concat())?;
        Ok(Self(trusting(&format!("{PKI}/etcd/ca.crt"))?.identity(identity).build()?))
    }

    pub(crate) async fn is_healthy(&self) -> bool {
        answers(&self.0, &format!("{URL}/health")).await
    }

    pub(crate) async fn status(&self) -> Result<MemberStatus> {
        let response =
            self.0.post(format!("{URL}/v3/cluster/member/list")).body("{}").send().await?;
        let list: MemberList =
            serde_json::from_slice(&response.error_for_status()?.bytes().await?)?;
        let voters = list.members.into_iter().filter(|member| !member.is_learner);
        Ok(MemberStatus {
            cluster: list.header.cluster_id.parse::<u64>()?.into(),
            healthy: self.is_healthy().await,
            voter_peer_urls: voters.flat_map(|member| member.peer_urls).collect(),
        })
    }
}
