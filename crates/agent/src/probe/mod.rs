//! Asks the node's own components how they are.

pub(crate) mod obstacles;
pub(crate) mod services;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use kubewright_node::Fact;
use reqwest::{Certificate, Client, ClientBuilder};

use crate::paths;

const TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) fn fact<T>(probe: Result<T>) -> Fact<T> {
    probe.map_or_else(|error| Fact::Unknown(format!("{error:#}")), Fact::Present)
}

/// A client that goes straight to its server and trusts only the CA in this file.
pub(crate) fn trusting(authority: &str) -> Result<ClientBuilder> {
    let authority = Certificate::from_pem(&fs_err::read(authority)?)?;
    Ok(Client::builder().no_proxy().timeout(TIMEOUT).tls_certs_only([authority]))
}

pub(crate) async fn answers(client: &Client, url: &str) -> bool {
    let Ok(response) = client.get(url).send().await else { return false };
    let healthy = response.status().is_success();
    // Reading the body keeps the connection for the next probe.
    response.bytes().await.is_ok() && healthy
}

#[derive(Clone)]
pub(crate) struct ApiProbe(Client);

impl ApiProbe {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(trusting(paths::CA_CERTIFICATE)?.build()?))
    }

    pub(crate) async fn is_ready(&self, server: SocketAddr) -> bool {
        answers(&self.0, &format!("https://{server}/readyz")).await
    }
}
