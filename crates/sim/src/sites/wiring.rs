//! What sites need to put their providers on the simulator's wires.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use kubewright_cloud::Environment;
use kubewright_cloud::first_contact::derived;
use kubewright_cloud::web::Transport;
use kubewright_node::SshSeed;
use kubewright_ssh::OwnKey;
use reqwest::Body;

use super::{Line, Response, Wiring};
use crate::account::NOWHERE;

/// As OpenSSH writes it. Another name gives another key.
pub fn host_key(name: &str) -> String {
    OwnKey::new(&SshSeed(derived(&SshSeed([0; 32]), name))).public()
}

pub(super) fn response(status: u16, body: String) -> Response {
    http::Response::builder().status(status).body(body.into_bytes()).expect("the status is valid")
}

impl Wiring {
    /// It has these variables alone, and leads to the line.
    pub fn environment(&self, variables: &[(&str, &str)]) -> Environment {
        let line = Arc::clone(&self.line);
        let transport: Transport =
            Rc::new(move |request| Box::pin(carry(Arc::clone(&line), request)));
        Environment {
            variables: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            home: NOWHERE.into(),
            transport: Some(transport),
        }
    }
}

async fn carry(line: Line, request: reqwest::Request) -> reqwest::Response {
    let request = http::Request::<Body>::try_from(request).expect("its URL is valid");
    let request = request.map(|body| body.as_bytes().expect("no body is a stream").to_vec());
    line(request).await.map_or_else(cut_off, reqwest::Response::from)
}

/// Only reqwest can make its errors, so a lost reply is one that cannot be read.
fn cut_off() -> reqwest::Response {
    let reset = Err::<Frame<Bytes>, _>(io::Error::from(io::ErrorKind::ConnectionReset));
    http::Response::new(Body::wrap(StreamBody::new(futures::stream::iter([reset])))).into()
}
