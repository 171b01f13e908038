//! Requests and replies as the services frame them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::sites::wiring::response;
use crate::sites::{Request, Response};

/// A status, and the body's text.
pub(super) type Reply = (u16, String);
pub(super) type Outcome<T = Reply> = Result<T, Complaint>;

#[derive(Debug)]
pub(super) struct Complaint(pub(super) u16, pub(super) String);

pub(super) fn complain<T>(status: u16, message: impl Into<String>) -> Outcome<T> {
    Err(Complaint(status, message.into()))
}

pub(super) fn reply(status: u16, body: &Value) -> Reply {
    (status, body.to_string())
}

pub(super) fn empty(status: u16) -> Reply {
    (status, String::new())
}

/// An endpoint is `https://SERVICE.REGION.test/VERSION`.
pub(super) struct Ask<'a> {
    pub(super) method: &'a str,
    pub(super) service: &'a str,
    pub(super) region: &'a str,
    pub(super) path: Vec<&'a str>,
    request: &'a Request,
}

impl<'a> Ask<'a> {
    pub(super) fn of(request: &'a Request) -> Self {
        let mut labels = request.uri().host().unwrap_or_default().split('.');
        let [service, region] = [(); 2].map(|()| labels.next().expect("a host of the catalog"));
        // Cinder's paths start with the project, and Octavia's with `lbaas`.
        let prefix = if matches!(service, "cinder" | "octavia") { 3 } else { 2 };
        let path = request.uri().path().split('/').skip(prefix).collect();
        Self { method: request.method().as_str(), service, region, path, request }
    }

    pub(super) fn query(&self) -> BTreeMap<String, String> {
        let url = reqwest::Url::parse(&self.request.uri().to_string()).expect("a URL");
        url.query_pairs().into_owned().collect()
    }

    pub(super) fn body(&self) -> Value {
        serde_json::from_slice(self.request.body()).expect("a body of JSON")
    }

    pub(super) fn name(&self) -> String {
        // Every other word is an id, or a key pair's name.
        let words = self.path.iter().enumerate();
        let words = words.filter(|(place, word)| place % 2 == 0 || **word == "detail");
        let words = words.map(|(_, word)| word);
        format!("{} {} {}", self.method, self.service, words.copied().collect::<Vec<_>>().join("/"))
    }

    pub(super) fn unknown(&self) -> ! {
        panic!("OpenStack does not know {} {}", self.method, self.request.uri())
    }

    pub(super) fn respond(&self, outcome: Outcome) -> Response {
        let (status, body) = outcome.unwrap_or_else(|Complaint(status, message)| {
            let body = match self.service {
                "neutron" => json!({"NeutronError": {"message": message}}),
                "octavia" => json!({"faultstring": message}),
                _ => json!({"error": {"code": status, "message": message}}),
            };
            reply(status, &body)
        });
        response(status, body)
    }
}
