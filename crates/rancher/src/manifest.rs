//! From a cluster's entry, by its registration token, to the manifest of Rancher's agent.

use std::time::Duration;

use kubewright_cloud::fields::Fields as _;
use kubewright_node::{Failure, Secret};
use reqwest::Url;
use serde_json::{Value, json};

use crate::api::Api;
use crate::fault::Fault;
use crate::wait::Wait;

const TOKENS: &str = "/v3/clusterregistrationtokens";
/// Rancher makes a token of this name by itself. Whoever comes second gets a conflict, not a twin.
const TOKEN_NAME: &str = "default-token";
const PATIENCE: Duration = Duration::from_mins(2);
/// A new cluster's token is not yet known to all of Rancher (400), its owner has no rights yet
/// (403), it has no namespace yet (404), or Rancher has just made the token itself (409).
const TOO_EARLY: [u16; 4] = [400, 403, 404, 409];

/// `cluster` is Rancher's id.
pub(crate) async fn fetch(api: &Api, cluster: &str) -> Result<Secret, Failure> {
    let mut wait = Wait::at_most(PATIENCE);
    loop {
        let failure = match attempt(api, cluster).await {
            Ok(Some(manifest)) => return Ok(manifest),
            Ok(None) => Failure::permanent(format!(
                "Rancher gave no manifest for its cluster {cluster} within {} s",
                wait.seconds()
            ))
            .with_hint("check Rancher's setting `server-url`, and its log"),
            Err(fault) if fault.is_any_of(&TOO_EARLY) => fault.failure,
            Err(fault) => return Err(fault.failure),
        };
        if !wait.goes_on().await {
            return Err(failure);
        }
    }
}

async fn attempt(api: &Api, cluster: &str) -> Result<Option<Secret>, Fault> {
    let filter = format!("clusterId={cluster}");
    let mut tokens = api.list("listing registration tokens", TOKENS, Some(&filter)).await?;
    // Rancher ignores a filter that it does not know, and another's token would join us to theirs.
    tokens.retain(|token| token.text("clusterId") == cluster && token.text("removed").is_empty());
    if tokens.is_empty() {
        let token =
            json!({"type": "clusterRegistrationToken", "clusterId": cluster, "name": TOKEN_NAME});
        api.create("creating a registration token", TOKENS, &token, false).await?;
        return Ok(None);
    }
    let Some(address) = tokens.iter().find_map(address) else {
        check_server_url(api).await?;
        return Ok(None);
    };
    // Its host is the one for agents, which this machine may not reach or trust.
    let call = "downloading the agent's manifest";
    let manifest = api.download(call, address.path()).await?;
    if !manifest.contains("cattle-credentials") {
        return Err(api.stranger(call).into());
    }
    Ok(Some(Secret::new(manifest)))
}

/// Since 2.15, Rancher stores the address with a placeholder, which it fills as it answers.
fn address(token: &Value) -> Option<Url> {
    let text = token.text("manifestUrl");
    Url::parse(text).ok().filter(|_| !text.contains("{token}"))
}

/// Without this setting the address never comes. If it cannot be read, waiting will tell.
async fn check_server_url(api: &Api) -> Result<(), Failure> {
    let setting = api.get("reading a setting", "/v3/settings/server-url").await.unwrap_or_default();
    if setting.text("id") == "server-url" && setting.text("value").is_empty() {
        return Err(Failure::permanent(
            "Rancher does not know its own address, so has no manifest",
        )
        .with_hint("set `server-url` in Rancher's global settings"));
    }
    Ok(())
}
