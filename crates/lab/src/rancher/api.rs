//! The part of Rancher's `/v3` API that importing a cluster needs.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use rand::distr::{Alphanumeric, SampleString as _};
use serde_json::{Value, json};

use super::https::{Request, Response};
use super::{Call, Mishap};

/// Rancher's is 1000.
const PAGE: usize = 2;
const SECRET_LENGTH: usize = 54;
/// The requests that pass before a controller has done its work.
const LAG: usize = 4;

pub(super) struct Token {
    name: String,
    pub(super) secret: String,
    /// When it gets its manifest's address.
    filled_at: usize,
}

pub(super) struct Cluster {
    id: String,
    pub(super) name: String,
    labels: Value,
    pub(super) tokens: Vec<Token>,
    pub(super) is_connected: bool,
    /// When it gets its conditions, and the namespace for its tokens.
    settled_at: usize,
    gone_at: Option<usize>,
}

impl Cluster {
    pub(super) fn accepts(&self, secret: &str) -> bool {
        self.tokens.iter().any(|token| token.secret == secret)
    }

    fn shown(&self, now: usize) -> Value {
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let pending = json!([{"type": "Pending", "status": "Unknown"}]);
        let (state, message, conditions) = if self.gone_at.is_some() {
            ("removing", "", if self.is_connected { ready } else { pending })
        } else if self.is_connected {
            ("active", "", ready)
        } else if now < self.settled_at {
            ("active", "", Value::Null)
        } else {
            ("pending", "no agent has connected yet", pending)
        };
        let removed = self.gone_at.map(|_| "2026-01-01T00:00:00Z");
        json!({
            "type": "cluster", "id": self.id, "name": self.name, "labels": self.labels,
            "state": state, "transitioningMessage": message, "conditions": conditions,
            "removed": removed,
        })
    }
}

pub(super) struct World {
    pub(super) login: String,
    pub(super) server_url: String,
    pub(super) clusters: Vec<Cluster>,
    pub(super) mishaps: Vec<(Call, Mishap)>,
    /// Their number is the time.
    pub(super) calls: Vec<Call>,
}

fn word(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length).to_ascii_lowercase()
}

fn response(status: u16, kind: &str, body: String) -> Response {
    Response { status, header: format!("Content-Type: {kind}"), body }
}

fn object(status: u16, body: &Value) -> Response {
    response(status, "application/json", body.to_string())
}

fn error(status: u16, code: &str, message: &str) -> Response {
    object(status, &json!({"type": "error", "status": status, "code": code, "message": message}))
}

fn route(request: &Request) -> Option<Call> {
    Some(match (request.method.as_str(), request.path.as_str()) {
        ("GET", "/v3/clusters") => Call::ListClusters,
        ("POST", "/v3/clusters") => Call::CreateCluster,
        ("DELETE", path) if path.starts_with("/v3/clusters/") => Call::DeleteCluster,
        ("GET", "/v3/clusterregistrationtokens") => Call::ListTokens,
        ("POST", "/v3/clusterregistrationtokens") => Call::CreateToken,
        ("GET", "/v3/settings/server-url") => Call::ReadServerUrl,
        ("GET", path) if path.starts_with("/v3/import/") => Call::DownloadManifest,
        _ => return None,
    })
}

impl World {
    pub(super) fn new() -> Self {
        Self {
            login: format!("token-{}:{}", word(5), word(SECRET_LENGTH)),
            server_url: String::new(),
            clusters: Vec::new(),
            mishaps: Vec::new(),
            calls: Vec::new(),
        }
    }

    pub(super) fn add_foreign(&mut self, name: &str) {
        let cluster = self.add(name, json!({"cattle.io/creator": "norman"}));
        cluster.is_connected = true;
        let name = "default-token".to_owned();
        cluster.tokens.push(Token { name, secret: word(SECRET_LENGTH), filled_at: 0 });
    }

    /// Nothing, if the reply is lost.
    pub(super) fn answer(&mut self, request: &Request) -> Option<Response> {
        let Some(call) = route(request) else { return Some(error(404, "NotFound", "")) };
        self.calls.push(call);
        let now = self.now();
        self.clusters.retain(|cluster| cluster.gone_at.is_none_or(|gone_at| now < gone_at));
        let due = self.mishaps.iter().position(|(spoilt, _)| *spoilt == call);
        match due.map(|index| self.mishaps.remove(index).1) {
            None => Some(self.carry_out(call, request)),
            Some(Mishap::LostReply) => {
                self.carry_out(call, request);
                None
            }
            Some(Mishap::Status(status)) => {
                let echo = format!("cannot serve {} for {}", request.path, request.authorization);
                Some(error(status, "Mishap", &echo))
            }
            Some(Mishap::Redirect(url)) => {
                let header = format!("Location: {url}");
                Some(Response { status: 307, header, body: String::new() })
            }
            Some(Mishap::WebPage) => Some(response(200, "text/html", "<h1>Log in</h1>".to_owned())),
        }
    }

    fn now(&self) -> usize {
        self.calls.len()
    }

    fn carry_out(&mut self, call: Call, request: &Request) -> Response {
        let is_known = request.authorization.strip_prefix("Bearer ") == Some(self.login.as_str());
        if !is_known && call != Call::DownloadManifest {
            // Unlike the other errors, it has no code, and its status is text.
            let body = json!({"type": "error", "status": "401", "message": "must authenticate"});
            return object(401, &body);
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let last = request.path.rsplit('/').next().unwrap_or_default();
        match call {
            Call::ListClusters => {
                let now = self.now();
                self.page(request, self.clusters.iter().map(|cluster| cluster.shown(now)).collect())
            }
            Call::CreateCluster => self.create_cluster(&body),
            Call::DeleteCluster => self.delete_cluster(last),
            Call::ListTokens => self.page(request, self.tokens(request.parameter("clusterId"))),
            Call::CreateToken => self.create_token(&body),
            Call::ReadServerUrl => {
                object(200, &json!({"type": "setting", "id": last, "value": self.server_url}))
            }
            Call::DownloadManifest => self.manifest(last),
        }
    }

    /// A page starts at the item whose id is the marker, or else at the first.
    fn page(&self, request: &Request, mut items: Vec<Value>) -> Response {
        let marker = request.parameter("marker");
        let start = items.iter().position(|item| item["id"].as_str() == marker);
        let mut pagination = json!({"limit": PAGE, "total": items.len()});
        let mut data = items.split_off(start.unwrap_or_default());
        if let Some(next) = data.get(PAGE).and_then(|item| item["id"].as_str()) {
            let filter = request.parameter("clusterId").map(|id| format!("clusterId={id}&"));
            let (root, filter) = (&self.server_url, filter.unwrap_or_default());
            pagination["next"] = format!("{root}{}?{filter}marker={next}", request.path).into();
            pagination["partial"] = true.into();
        }
        data.truncate(PAGE);
        object(200, &json!({"type": "collection", "pagination": pagination, "data": data}))
    }

    fn add(&mut self, name: &str, labels: Value) -> &mut Cluster {
        let settled_at = self.now() + LAG;
        self.clusters.push(Cluster {
            id: format!("c-{}", word(5)),
            name: name.to_owned(),
            labels,
            tokens: Vec::new(),
            is_connected: false,
            settled_at,
            gone_at: None,
        });
        self.clusters.last_mut().expect("it was just added")
    }

    fn create_cluster(&mut self, body: &Value) -> Response {
        let (name, now) = (body["name"].as_str().unwrap_or_default(), self.now());
        if name.is_empty() {
            return error(422, "MissingRequired", "");
        }
        let has_name = |other: &Cluster| other.name.eq_ignore_ascii_case(name);
        if self.clusters.iter().any(|other| other.gone_at.is_none() && has_name(other)) {
            return error(422, "NotUnique", "");
        }
        object(201, &self.add(name, body["labels"].clone()).shown(now))
    }

    fn delete_cluster(&mut self, id: &str) -> Response {
        let now = self.now();
        let Some(cluster) = self.clusters.iter_mut().find(|cluster| cluster.id == id) else {
            // As for any user who is not an administrator.
            return error(403, "Forbidden", "the user may not delete this cluster");
        };
        cluster.gone_at = cluster.gone_at.or(Some(now + LAG));
        object(200, &cluster.shown(now))
    }

    fn tokens(&self, filter: Option<&str>) -> Vec<Value> {
        let mut shown = Vec::new();
        for Cluster { id, tokens, .. } in &self.clusters {
            if filter.is_some_and(|wanted| wanted != id.as_str()) {
                continue;
            }
            for Token { name, secret, filled_at } in tokens {
                let address = if self.now() < *filled_at || self.server_url.is_empty() {
                    String::new()
                } else {
                    format!("{}/v3/import/{secret}_{id}.yaml", self.server_url)
                };
                shown.push(json!({
                    "type": "clusterRegistrationToken", "id": format!("{id}:{name}"), "name": name,
                    "clusterId": id, "state": "active", "token": secret, "manifestUrl": address,
                }));
            }
        }
        shown
    }

    fn create_token(&mut self, body: &Value) -> Response {
        let (id, now) = (body["clusterId"].as_str().unwrap_or_default(), self.now());
        let found = self.clusters.iter_mut().find(|cluster| cluster.id == id);
        let Some(cluster) = found.filter(|cluster| cluster.settled_at <= now) else {
            return error(404, "NotFound", "the cluster has no namespace");
        };
        let name = body["name"].as_str().map_or_else(|| format!("crt-{}", word(5)), str::to_owned);
        if cluster.tokens.iter().any(|token| token.name == name) {
            return error(409, "AlreadyExists", "the cluster has a token of this name");
        }
        let shown = json!({"id": format!("{id}:{name}"), "clusterId": id, "manifestUrl": ""});
        cluster.tokens.push(Token { name, secret: word(SECRET_LENGTH), filled_at: now + LAG / 2 });
        object(201, &shown)
    }

    fn manifest(&self, file: &str) -> Response {
        let (secret, id) = file.trim_end_matches(".yaml").split_once('_').unwrap_or_default();
        if !self.clusters.iter().any(|cluster| cluster.id == id && cluster.accepts(secret)) {
            return response(400, "text/plain", "no such cluster or token".to_owned());
        }
        let manifest = include_str!("manifest.yaml")
            .replace("$KEY", id.trim_start_matches("c-"))
            .replace("$URL", &STANDARD.encode(&self.server_url))
            .replace("$TOKEN", &STANDARD.encode(secret));
        response(200, "text/plain", manifest)
    }
}
