//! A loopback proxy that makes a good store look like a bad one, or its network.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use kubewright_lab::s3::S3;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;

pub(crate) enum Fate {
    Pass,
    /// The store acts, and the connection is then cut.
    LoseAnswer,
    /// The connection is cut, and the request waits for [`Proxy::deliver_delayed`].
    Delay,
    Answer(&'static str),
}

pub(crate) struct Proxy {
    pub(crate) endpoint: String,
    store: String,
    delayed: Arc<Mutex<Vec<HttpRequest>>>,
}

impl Proxy {
    /// `rule` may change each request.
    pub(crate) fn start(
        s3: &S3,
        mut rule: impl FnMut(&mut HttpRequest) -> Fate + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
        let endpoint = format!("http://{}", listener.local_addr().expect("it is bound"));
        let proxy = Self { endpoint, store: s3.endpoint(), delayed: Arc::default() };
        let (store, delayed) = (proxy.store.clone(), proxy.delayed.clone());
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let Some(mut request) = receive(&client, &store) else { continue };
                let answer = match rule(&mut request) {
                    Fate::Pass => forward(request, &store),
                    Fate::LoseAnswer => {
                        forward(request, &store);
                        continue;
                    }
                    Fate::Delay => {
                        delayed.lock().expect("nothing panics with it").push(request);
                        continue;
                    }
                    Fate::Answer(status) => {
                        format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n").into_bytes()
                    }
                };
                let _ = client.write_all(&answer);
            }
        });
        proxy
    }

    /// Says how many there were.
    pub(crate) fn deliver_delayed(&self) -> usize {
        let delayed = std::mem::take(&mut *self.delayed.lock().expect("nothing panics with it"));
        let count = delayed.len();
        for request in delayed {
            forward(request, &self.store);
        }
        count
    }
}

fn receive(client: &TcpStream, store: &str) -> Option<HttpRequest> {
    let mut reader = BufReader::new(client);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next()?;
    let mut words = first.split(' ');
    let mut request =
        http::Request::builder().method(words.next()?).uri(format!("{store}{}", words.next()?));
    let mut length = 0;
    for line in lines.take_while(|line| !line.is_empty()) {
        match line.split_once(": ")? {
            ("content-length", value) => length = value.parse().ok()?,
            (name @ ("if-match" | "if-none-match"), value) => request = request.header(name, value),
            _ => {}
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;
    request.body(body.into()).ok()
}

/// Signs again, since the client's signature covers the conditions.
fn forward(mut request: HttpRequest, store: &str) -> Vec<u8> {
    let [key_id, secret_key] = [S3::ACCESS_KEY, S3::SECRET_KEY].map(str::to_owned);
    let key = AwsCredential { key_id, secret_key, token: None };
    AwsAuthorizer::new(&key, "s3", "us-east-1")
        .try_authorize(&mut request, None)
        .expect("it signs");
    let body = request.body().as_bytes().expect("it is in one piece");
    let exchange = || {
        let host = store.trim_start_matches("http://");
        let mut server = TcpStream::connect(host)?;
        write!(
            server,
            "{} {} HTTP/1.1\r\nhost: {host}\r\n",
            request.method(),
            request.uri().path()
        )?;
        for (name, value) in request.headers() {
            write!(server, "{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()))?;
        }
        write!(server, "content-length: {}\r\nconnection: close\r\n\r\n", body.len())?;
        server.write_all(body)?;
        let mut answer = Vec::new();
        server.read_to_end(&mut answer).map(|_| answer)
    };
    exchange().unwrap_or_default()
}
