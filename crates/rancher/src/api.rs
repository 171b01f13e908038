//! Calls to Rancher's `/v3` API: logged in, repeated where that is safe, and paged.
//!
//! Every call goes to the server that the user named, whatever host an answer links to.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use backon::Retryable as _;
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::web;
use kubewright_node::{Failure, FailureKind, Secret, with_causes};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, Client, Method, RequestBuilder, Url};
use serde_json::Value;

use crate::fault::{self, Fault, NOT_RANCHER};

const JSON: &str = "application/json";
const TRUST: &str = "check that `rancher.url` has the name in Rancher's certificate, and list the \
                     authority that signed it in `rancher.trustedCertificates`";

pub(crate) struct Api {
    client: Client,
    root: Url,
    token: Secret,
}

/// Rancher cannot be served under a path, so all but the origin is some page of it.
fn root_of(url: &str) -> Result<Url, Failure> {
    let origin = Url::parse(url.trim()).map(|url| url.origin().ascii_serialization());
    let root = origin.and_then(|origin| Url::parse(&origin)).ok();
    root.filter(|root| root.scheme() == "https").ok_or_else(|| {
        Failure::permanent("`rancher.url` is not an HTTPS address, so the token is not sent to it")
            .with_hint("write it as `https://rancher.example.com`")
    })
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn bare(token: &Secret) -> &str {
    let text = token.expose().trim_start_matches('\u{feff}').trim();
    text.strip_prefix("Bearer ").unwrap_or(text)
}

impl Api {
    pub(crate) fn new(url: &str, token: Secret, authorities: &[Vec<u8>]) -> Result<Self, Failure> {
        let root = root_of(url)?;
        if bare(&token).is_empty() || !bare(&token).chars().all(|c| c.is_ascii_graphic()) {
            return Err(Failure::permanent("`rancher.token` is empty, or is more than a token")
                .with_hint("give an API key's bearer token, which looks like `token-abcde:...`"));
        }
        let mut client = web::client();
        if is_loopback(&root) {
            client = client.no_proxy();
        }
        for (number, pem) in (1_usize..).zip(authorities) {
            let found = Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty());
            client = client.tls_certs_merge(found.ok_or_else(|| {
                Failure::permanent(format!(
                    "file {number} of `rancher.trustedCertificates` holds no certificate"
                ))
                .with_hint("give it in PEM, which starts with `-----BEGIN CERTIFICATE-----`")
            })?);
        }
        let client = client.build().map_err(|error| {
            Failure::permanent(format!("cannot set up TLS for Rancher: {}", with_causes(&error)))
                .with_hint("check the files in `rancher.trustedCertificates`")
        })?;
        Ok(Self { client, root, token })
    }

    pub(crate) fn origin(&self) -> &str {
        self.root.as_str().trim_end_matches('/')
    }

    pub(crate) fn quote(&self, text: &str) -> String {
        fault::quote(text, bare(&self.token))
    }

    /// The items of all pages, in the order of their ids.
    pub(crate) async fn list(
        &self,
        call: &str,
        path: &str,
        filter: Option<&str>,
    ) -> Result<Vec<Value>, Fault> {
        // By id, since Rancher starts over when the item that marks a page has gone.
        let mut items = BTreeMap::new();
        let (mut url, mut asked) = (self.url(path), BTreeSet::new());
        url.set_query(filter);
        while asked.insert(url.to_string()) {
            let answer = self.call(call, self.request(Method::GET, url.clone()), false).await?;
            let page: Value = serde_json::from_str(&answer).unwrap_or_default();
            if page.text("type") != "collection" {
                return Err(self.stranger(call).into());
            }
            for item in page.list("data") {
                items.insert(item.text("id").to_owned(), item.clone());
            }
            match page["pagination"].text("next") {
                "" => return Ok(items.into_values().collect()),
                next => url.set_query(next.split_once('?').map(|(_, query)| query)),
            }
        }
        let origin = self.origin();
        Err(Failure::transient(format!("{call} at {origin} failed: its pages never end")).into())
    }

    /// Null if the answer is not JSON.
    pub(crate) async fn get(&self, call: &str, path: &str) -> Result<Value, Fault> {
        let answer = self.call(call, self.request(Method::GET, self.url(path)), false).await?;
        Ok(serde_json::from_str(&answer).unwrap_or_default())
    }

    /// `is_once` is for a call that would do harm if it were carried out twice.
    pub(crate) async fn create(
        &self,
        call: &str,
        path: &str,
        object: &Value,
        is_once: bool,
    ) -> Result<(), Fault> {
        let request = self.request(Method::POST, self.url(path)).header(CONTENT_TYPE, JSON);
        self.call(call, request.body(object.to_string()), is_once).await.map(drop)
    }

    pub(crate) async fn delete(&self, call: &str, path: &str) -> Result<(), Fault> {
        self.call(call, self.request(Method::DELETE, self.url(path)), false).await.map(drop)
    }

    /// With no login.
    pub(crate) async fn download(&self, call: &str, path: &str) -> Result<String, Fault> {
        self.call(call, self.client.get(self.url(path)), false).await
    }

    pub(crate) fn stranger(&self, call: &str) -> Failure {
        let origin = self.origin();
        Failure::permanent(format!("{call} at {origin} failed: the answer is not Rancher's"))
            .with_hint(NOT_RANCHER)
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(path);
        url
    }

    fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url).bearer_auth(bare(&self.token)).header(ACCEPT, JSON)
    }

    async fn call(
        &self,
        call: &str,
        request: RequestBuilder,
        is_once: bool,
    ) -> Result<String, Fault> {
        let attempt = (|| self.send(call, &request, is_once)).retry(web::BACKOFF);
        Box::pin(attempt.when(|fault| fault.failure.kind == FailureKind::Transient)).await
    }

    async fn send(
        &self,
        call: &str,
        request: &RequestBuilder,
        is_once: bool,
    ) -> Result<String, Fault> {
        // The error's own URL may be the manifest's.
        let lost = |error: reqwest::Error| {
            web::unanswered(call, is_once, &error.with_url(self.root.clone()), TRUST)
        };
        let request = request.try_clone().expect("the token was checked, and no body is a stream");
        let response = request.send().await.map_err(lost)?;
        let status = response.status();
        let body = response.text().await.map_err(lost)?;
        if status.is_success() {
            return Ok(body);
        }
        let call = format!("{call} at {}", self.origin());
        Err(Fault::refusal(&call, is_once, status, &body, bare(&self.token)))
    }
}
