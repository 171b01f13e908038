//! Just enough HTTPS for the stand-in: one request on each connection.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, BufRead, BufReader, Write as _};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Request {
    pub(super) method: String,
    pub(super) path: String,
    pub(super) query: String,
    pub(super) authorization: String,
    pub(super) body: Vec<u8>,
}

impl Request {
    pub(super) fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

pub(super) struct Response {
    pub(super) status: u16,
    /// One whole line.
    pub(super) header: String,
    pub(super) body: String,
}

pub(super) struct Listener {
    pub(super) address: SocketAddr,
    /// In PEM.
    pub(super) authority: String,
    dropped: Arc<AtomicBool>,
}

impl Listener {
    /// Where `answer` gives nothing, the connection is closed.
    pub(super) fn start(
        answer: impl Fn(&Request) -> Option<Response> + Clone + Send + 'static,
    ) -> Self {
        let (authority, config) = identity().expect("certificates can be made");
        let config = Arc::new(config);
        let socket = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let address = socket.local_addr().expect("it is bound");
        let listener = Self { address, authority, dropped: Arc::default() };
        let dropped = Arc::clone(&listener.dropped);
        std::thread::spawn(move || {
            let clients = socket.incoming().take_while(|_| !dropped.load(Ordering::SeqCst));
            for client in clients.flatten() {
                let (config, answer) = (Arc::clone(&config), answer.clone());
                std::thread::spawn(move || serve(client, config, answer));
            }
        });
        listener
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.dropped.store(true, Ordering::SeqCst);
        // Wakes the thread, which then closes the port.
        let _ = TcpStream::connect(self.address);
    }
}

fn identity() -> Result<(String, ServerConfig), Box<dyn Error>> {
    let (authority_key, key) = (KeyPair::generate()?, KeyPair::generate()?);
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "stand-in authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let pem = authority.self_signed(&authority_key)?.pem();
    let issuer = Issuer::new(authority, authority_key);
    let leaf = CertificateParams::new(vec!["127.0.0.1".to_owned()])?.signed_by(&key, &issuer)?;
    #[expect(deprecated, reason = "ring is the one TLS provider of the workspace")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![leaf.der().clone()], PrivateKeyDer::from(key))?;
    Ok((pem, config))
}

fn serve(
    client: TcpStream,
    config: Arc<ServerConfig>,
    answer: impl Fn(&Request) -> Option<Response>,
) -> io::Result<()> {
    client.set_read_timeout(Some(TIMEOUT))?;
    client.set_nodelay(true)?;
    let connection = ServerConnection::new(config).map_err(io::Error::other)?;
    let mut stream = StreamOwned::new(connection, client);
    let request = read(&mut BufReader::new(&mut stream))?;
    if let Some(Response { status, header, body }) = answer(&request) {
        let length = body.len();
        let text = format!(
            "HTTP/1.1 {status} \r\n{header}\r\nContent-Length: {length}\r\n\
             Connection: close\r\n\r\n{body}"
        );
        stream.write_all(text.as_bytes())?;
    }
    stream.conn.send_close_notify();
    stream.flush()
}

fn read(stream: &mut impl BufRead) -> io::Result<Request> {
    let mut first = String::new();
    stream.read_line(&mut first)?;
    let mut words = first.split(' ');
    let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut headers = BTreeMap::new();
    loop {
        let mut line = String::new();
        stream.read_line(&mut line)?;
        let Some((name, value)) = line.split_once(':') else { break };
        headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
    }
    let length = headers.get("content-length").and_then(|text| text.parse::<usize>().ok());
    let mut body = vec![0; length.unwrap_or_default()];
    stream.read_exact(&mut body)?;
    Ok(Request {
        method: method.to_owned(),
        path: path.to_owned(),
        query: query.to_owned(),
        authorization: headers.remove("authorization").unwrap_or_default(),
        body,
    })
}
