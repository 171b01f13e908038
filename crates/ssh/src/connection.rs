//! One connection: the stream, the handshake, and the check of the host key.

use std::io::ErrorKind;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use russh::client::{self, DisconnectReason, Handle};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelOpenFailure, Preferred, cipher, kex};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::host_key::Trust;
use crate::patience::{Impatient, within};
use crate::session::Slots;
use crate::{Error, Hop, HostKey};

const CONNECT_SECONDS: u32 = 10;
const HANDSHAKE_SECONDS: u32 = 10;
const CLOSED: &str = "it closed the connection";

pub(crate) struct Connection {
    pub(crate) handle: Handle<Client>,
    pub(crate) key: HostKey,
    pub(crate) bastion: Option<Arc<Self>>,
    pub(crate) slots: Slots,
    ending: watch::Receiver<Option<String>>,
}

impl Connection {
    /// Goes as far as a checked host key. Nobody is logged in yet.
    pub(crate) async fn open(
        hop: &Hop,
        bastion: Option<(&Hop, Arc<Self>)>,
        trust: Trust,
    ) -> Result<Self, Error> {
        let unreachable = |cause| Error::Unreachable { hop: hop.clone(), cause };
        let timed_out =
            |doing| Error::TimedOut { hop: hop.clone(), doing, seconds: CONNECT_SECONDS };
        let Some((jump, bastion)) = bastion else {
            let stream = within(CONNECT_SECONDS, TcpStream::connect((hop.host.as_str(), hop.port)))
                .await
                .ok_or_else(|| timed_out("connecting"))?
                .and_then(|stream| stream.set_nodelay(true).map(|()| stream))
                .map_err(|error| unreachable(error.to_string()))?;
            return Self::handshake(hop, stream, None, trust).await;
        };
        let tunnel =
            bastion.handle.channel_open_direct_tcpip(&hop.host, hop.port.into(), "127.0.0.1", 0);
        match within(CONNECT_SECONDS, tunnel).await {
            Some(Ok(tunnel)) => {
                Self::handshake(hop, tunnel.into_stream(), Some(bastion), trust).await
            }
            None => Err(timed_out("connecting from the bastion")),
            Some(Err(russh::Error::ChannelOpenFailure(
                ChannelOpenFailure::AdministrativelyProhibited,
            ))) => Err(Error::ForwardingForbidden { hop: jump.clone(), target: hop.endpoint() }),
            Some(Err(russh::Error::ChannelOpenFailure(_))) => {
                Err(unreachable(format!("{jump} cannot connect to it")))
            }
            Some(Err(error)) => Err(Error::Unreachable { hop: jump.clone(), cause: cause(&error) }),
        }
    }

    async fn handshake(
        hop: &Hop,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        bastion: Option<Arc<Self>>,
        trust: Trust,
    ) -> Result<Self, Error> {
        let config = Arc::new(config(&trust));
        let verdict = Arc::new(OnceLock::new());
        let (ended, ending) = watch::channel(None);
        let client = Client { hop: hop.clone(), trust, verdict: Arc::clone(&verdict), ended };
        let shaking = client::connect_stream(config, Impatient::new(stream), client);
        let shaken = within(HANDSHAKE_SECONDS, shaking).await;
        let hop = hop.clone();
        match (shaken, verdict.get().cloned()) {
            (_, Some(Err(distrusted))) => Err(distrusted),
            (Some(Ok(handle)), Some(Ok(key))) => {
                Ok(Self { handle, key, bastion, slots: Slots::new(), ending })
            }
            (Some(Ok(_)), None) => {
                Err(Error::Incompatible { hop, cause: "it showed no host key".to_owned() })
            }
            (Some(Err(error @ (russh::Error::NoCommonAlgo { .. } | russh::Error::Version))), _) => {
                Err(Error::Incompatible { hop, cause: error.to_string() })
            }
            (Some(Err(error)), _) => {
                let cause = format!("{} during the SSH handshake", cause(&error));
                Err(Error::Unreachable { hop, cause })
            }
            (None, _) => Err(Error::TimedOut {
                hop,
                doing: "in the SSH handshake",
                seconds: HANDSHAKE_SECONDS,
            }),
        }
    }

    /// Waits until this connection or its bastion's is gone, and says why.
    pub(crate) async fn ended(&self) -> String {
        let Some(bastion) = &self.bastion else { return self.ended_itself().await };
        tokio::select! {
            biased;
            cause = bastion.ended_itself() => format!("the bastion is gone: {cause}"),
            cause = self.ended_itself() => cause,
        }
    }

    async fn ended_itself(&self) -> String {
        let mut ending = self.ending.clone();
        let cause = ending.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
        cause.unwrap_or_else(|| CLOSED.to_owned())
    }
}

fn config(trust: &Trust) -> client::Config {
    let defaults = Preferred::DEFAULT;
    // Hosts in FIPS mode have only the NIST curves.
    let kex = [&*defaults.kex, &[kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384]].concat();
    // Processors do AES themselves, which shows in an upload.
    let mut cipher = defaults.cipher.to_vec();
    cipher.sort_by_key(|name| *name != cipher::AES_256_GCM);
    let mut config = client::Config::default();
    config.preferred = Preferred {
        key: trust.algorithms().into(),
        kex: kex.into(),
        cipher: cipher.into(),
        ..defaults
    };
    config.keepalive_interval = Some(Duration::from_secs(5));
    config.keepalive_max = 2;
    // A tunnel is not read while it is written to, and a full queue would stop the bastion's
    // connection, and with it that write. The window bounds the bytes in the queue.
    config.channel_buffer_size = tokio::sync::Semaphore::MAX_PERMITS;
    config
}

fn cause(error: &russh::Error) -> String {
    match error {
        russh::Error::KeepaliveTimeout => "it stopped answering".to_owned(),
        russh::Error::Disconnect | russh::Error::HUP | russh::Error::SendError => CLOSED.to_owned(),
        russh::Error::IO(error) if error.kind() == ErrorKind::UnexpectedEof => CLOSED.to_owned(),
        russh::Error::IO(error) if error.kind() == ErrorKind::TimedOut => {
            "it stopped answering".to_owned()
        }
        other => other.to_string(),
    }
}

pub(crate) struct Client {
    hop: Hop,
    trust: Trust,
    verdict: Arc<OnceLock<Result<HostKey, Error>>>,
    ended: watch::Sender<Option<String>>,
}

impl client::Handler for Client {
    type Error = russh::Error;

    async fn check_server_key(
        &mut self,
        shown: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        let key = HostKey::new(&shown.public_key());
        Ok(self.verdict.get_or_init(|| self.trust.check(&self.hop, &key).map(|()| key)).is_ok())
    }

    async fn disconnected(
        &mut self,
        reason: DisconnectReason<Self::Error>,
    ) -> Result<(), Self::Error> {
        self.ended.send_replace(Some(match reason {
            DisconnectReason::ReceivedDisconnect(said) => format!("it hung up: {:?}", said.message),
            DisconnectReason::Error(error) => cause(&error),
        }));
        Ok(())
    }
}
