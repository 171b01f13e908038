//! Docker's API. It has the node image already, and runs no programs.

mod daemon;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bollard::errors::Error;
use bollard::{API_DEFAULT_VERSION, BollardRequest, Docker};
use http::StatusCode;
use http_body_util::BodyExt as _;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use kubewright_local::{Host, Local};
use kubewright_plan::Capabilities;
use kubewright_spec::Spec;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

pub use self::daemon::Daemon;
use super::wiring::response;
use super::{Call, Event, Limit, Line, Refusal, Request, Response, Shape, Site, Wiring};
use crate::account::NOWHERE;

const TIMEOUT_SECONDS: u64 = 120;
/// Docker has none.
const LIMIT: Limit = Limit { name: "docker", burst: 100_000, per_second: 100_000 };

/// Less the API's version.
fn path_of(request: &Request) -> Vec<&str> {
    let words = request.uri().path().split('/');
    words.skip_while(|word| word.is_empty() || word.starts_with("v1.")).collect()
}

fn reply((status, body): (StatusCode, Value)) -> Response {
    response(status.as_u16(), body.to_string())
}

fn error(status: StatusCode, message: &str) -> (StatusCode, Value) {
    (status, json!({"message": message}))
}

/// bollard takes only bodies that hyper has read, so the reply goes through a pipe.
async fn carry(line: Line, request: BollardRequest) -> Result<http::Response<Incoming>, Error> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.expect("the body is in memory").to_bytes().to_vec();
    let response = line(Request::from_parts(head, body)).await;
    let response = response.ok_or_else(|| io::Error::from(io::ErrorKind::ConnectionReset))?;
    let (status, body) = (response.status(), response.into_body());
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let (ours, mut theirs) = tokio::io::duplex(head.len() + body.len());
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(ours)).await?;
    tokio::spawn(connection);
    let replied = sender.send_request(http::Request::new(String::new()));
    theirs.read_u8().await?;
    theirs.write_all(head.as_bytes()).await?;
    theirs.write_all(&body).await?;
    Ok(replied.await?)
}

impl Site for Daemon {
    type Provider = Local;

    const CAPABILITIES: &'static Capabilities = &kubewright_local::CAPABILITIES;
    const HAS_SSH: bool = false;
    const VERSIONS: &'static [&'static str] = &["1.33.4", "1.34.3"];

    fn file(shape: &Shape) -> String {
        let pools: Vec<_> =
            shape.pools.iter().map(|(name, count)| format!("{name}: {{count: {count}}}")).collect();
        let is_large = shape.pools.iter().map(|(_, count)| count).sum::<u32>() > 200;
        format!(
            "version: 1\nname: demo\nprovider: {{local: {{isolated: {}}}}}\n\
             artifacts: {{source: packages}}\nnetwork: {{pods: 100.64.0.0/11{}}}\n\
             access: {{api: {{port: {}}}}}\ncontrolPlane: {{count: {}}}\npools: {{{}}}\n",
            shape.topology % 2 == 1,
            if is_large { ", cidr: 10.200.0.0/16" } else { "" },
            7000 + shape.settings % 3,
            shape.control_planes,
            pools.join(", ")
        )
    }

    async fn connect(spec: &Spec, Wiring { line, .. }: Wiring) -> Local {
        let transport = move |request: BollardRequest| carry(Arc::clone(&line), request);
        let docker = Docker::connect_with_custom_transport(
            transport,
            Some("http://docker.invalid"),
            TIMEOUT_SECONDS,
            API_DEFAULT_VERSION,
        );
        let host = Host { is_busy: |_| false, ranges: Vec::new };
        Local::new(spec, docker.expect("it connects to nothing"), host, NOWHERE.into())
    }

    /// The latencies are guesses.
    fn classify(request: &Request) -> Call {
        let (method, path) = (request.method(), path_of(request));
        let name = match path[..] {
            [kind, .., last] if path.len() > 2 || ["json", "create"].contains(&last) => {
                format!("{method} {kind}/{last}")
            }
            _ => format!("{method} {}", path[0]),
        };
        let writes = !method.is_safe();
        let latency = Duration::from_millis(if writes { 400 } else { 20 });
        Call { name, writes, latency, limit: LIMIT }
    }

    fn answer(&mut self, request: &Request) -> Response {
        let body = serde_json::from_slice(request.body()).unwrap_or_default();
        let query = request.uri().query().unwrap_or_default().split('&');
        let query = query.filter_map(|pair| pair.split_once('=')).collect();
        reply(self.call(request.method().as_str(), &path_of(request), &query, &body))
    }

    /// As a proxy before Docker's socket would.
    fn refuse(_: &Request, why: Refusal) -> Response {
        reply(match why {
            Refusal::Throttled => error(StatusCode::TOO_MANY_REQUESTS, "too many requests"),
            Refusal::Broken => error(StatusCode::INTERNAL_SERVER_ERROR, "an internal error"),
            Refusal::Denied => error(StatusCode::FORBIDDEN, "authorization denied by a plugin"),
        })
    }

    fn advance(&mut self, _: Duration) {}

    fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// As `docker rm --force` does, which leaves the volume.
    fn lose(&mut self, machine: &str) {
        self.remove_container(machine, false);
        self.events.push(Event::Lost(machine.to_owned()));
    }

    fn stop(&mut self, machine: &str) {
        self.containers.get_mut(machine).expect("it exists").state = "exited";
        self.events.push(Event::Stopped(machine.to_owned()));
    }

    fn census(&self) -> BTreeMap<String, String> {
        let containers = self.containers.iter().map(|(id, own)| (id.clone(), format!("{own:?}")));
        let others = self.networks.iter().chain(&self.volumes);
        containers.chain(others.map(|(id, own)| (id.clone(), own.to_string()))).collect()
    }
}
