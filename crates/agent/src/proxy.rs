//! The node's way to the API: a TCP proxy on loopback that follows the health of the API servers.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kubewright_node::API_SERVER_PORT;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::probe::ApiProbe;
use crate::{disk, logs, paths};

pub(crate) const ADDRESS: SocketAddr =
    SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, kubewright_node::API_PROXY_PORT));

/// Shorter than an API server's delay of its shutdown.
const CHECK: Duration = Duration::from_secs(3);
const CHECK_WHILE_A_CLIENT_WAITS: Duration = Duration::from_millis(300);
const CONNECT: Duration = Duration::from_secs(2);

/// How long a client is held while no server is ready. Refusing it would send it into a back-off
/// of up to half a minute; holding it longer would outlast its TLS handshake.
const HOLD: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    Ready,
    /// It is starting or shutting down. It keeps its connections.
    Listening,
    Down,
}

type Backends = BTreeMap<SocketAddr, Health>;

pub(crate) async fn run() -> Result<()> {
    let listener = TcpListener::bind(ADDRESS).await?;
    let (backends, view) = watch::channel(Backends::new());
    let hurry = Arc::new(Notify::new());
    let local =
        disk::config().ok().map(|config| SocketAddr::from((config.address, API_SERVER_PORT)));
    tokio::select! {
        outcome = follow_list(backends, &hurry) => outcome,
        () = serve(listener, view, &hurry, local) => Ok(()),
    }
}

/// Keeps one health check running for each server in the list on disk.
async fn follow_list(backends: watch::Sender<Backends>, hurry: &Arc<Notify>) -> Result<()> {
    let probe = ApiProbe::new()?;
    let mut checks: BTreeMap<SocketAddr, tokio::task::JoinHandle<()>> = BTreeMap::new();
    loop {
        // While the list cannot be read, the last one holds.
        if let Ok(Some(listed)) = disk::read_json::<Vec<Ipv4Addr>>(paths::API_SERVERS) {
            let listed: Vec<SocketAddr> =
                listed.into_iter().map(|ip| (ip, API_SERVER_PORT).into()).collect();
            for (server, check) in checks.extract_if(.., |server, _| !listed.contains(server)) {
                check.abort();
                backends.send_if_modified(|all| all.remove(&server).is_some());
            }
            for server in listed {
                checks.entry(server).or_insert_with(|| {
                    tokio::spawn(check(server, probe.clone(), backends.clone(), hurry.clone()))
                });
            }
        }
        sleep(CHECK).await;
    }
}

async fn check(
    server: SocketAddr,
    probe: ApiProbe,
    backends: watch::Sender<Backends>,
    hurry: Arc<Notify>,
) {
    loop {
        let health = if probe.is_ready(server).await {
            Health::Ready
        } else if connect(server).await.is_some() {
            Health::Listening
        } else {
            Health::Down
        };
        if backends.send_if_modified(|all| all.insert(server, health) != Some(health)) {
            logs::note(format_args!("{server} is {health:?}"));
        }
        sleep(CHECK_WHILE_A_CLIENT_WAITS).await;
        let _ = timeout(CHECK, hurry.notified()).await;
    }
}

fn any_ready(backends: &Backends) -> bool {
    backends.values().any(|&health| health == Health::Ready)
}

async fn connect(server: SocketAddr) -> Option<TcpStream> {
    timeout(CONNECT, TcpStream::connect(server)).await.ok()?.ok()
}

async fn serve(
    listener: TcpListener,
    backends: watch::Receiver<Backends>,
    hurry: &Arc<Notify>,
    local: Option<SocketAddr>,
) {
    loop {
        match listener.accept().await {
            Ok((client, _)) => {
                tokio::spawn(forward(client, backends.clone(), hurry.clone(), local));
            }
            Err(error) => {
                logs::note(format_args!("cannot accept a connection: {error}"));
                sleep(CHECK).await;
            }
        }
    }
}

async fn forward(
    mut client: TcpStream,
    mut backends: watch::Receiver<Backends>,
    hurry: Arc<Notify>,
    local: Option<SocketAddr>,
) {
    let held = async {
        while !any_ready(&backends.borrow_and_update()) {
            hurry.notify_waiters();
            let _ = timeout(CHECK_WHILE_A_CLIENT_WAITS, backends.changed()).await;
        }
    };
    let _ = timeout(HOLD, held).await;
    let mut candidates: Vec<_> =
        backends.borrow().iter().map(|(&server, &health)| (server, health)).collect();
    candidates.sort_by_cached_key(|&(server, health)| {
        (health, Some(server) != local, rand::random::<u32>())
    });
    for (server, health) in candidates {
        let Some(mut upstream) = connect(server).await else { continue };
        let _ = (client.set_nodelay(true), upstream.set_nodelay(true));
        // A machine that dies sends no reset, and the client would take 45 s to notice by itself.
        let lost = |all: &Backends| {
            all.get(&server).is_none_or(|&now| now == Health::Down && health != Health::Down)
        };
        tokio::select! {
            _ = tokio::io::copy_bidirectional(&mut client, &mut upstream) => {}
            _ = backends.wait_for(lost) => {}
        }
        return;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

    use super::*;

    /// A server that greets each client with one byte and keeps the connection.
    async fn server(greeting: u8) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            let mut clients = Vec::new();
            while let Ok((mut client, _)) = listener.accept().await {
                client.write_u8(greeting).await.unwrap();
                clients.push(client);
            }
        });
        address
    }

    #[tokio::test]
    async fn a_client_waits_for_a_ready_server_and_is_cut_off_when_that_one_is_down() {
        let (own, other) = (server(1).await, server(2).await);
        let (backends, view) =
            watch::channel(Backends::from([(own, Health::Listening), (other, Health::Listening)]));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = listener.local_addr().unwrap();
        tokio::spawn(async move { serve(listener, view, &Arc::default(), Some(own)).await });
        let set = |server, health| backends.send_modify(|all| all.extend([(server, health)]));

        let mut first = TcpStream::connect(proxy).await.unwrap();
        assert!(timeout(Duration::from_millis(100), first.read_u8()).await.is_err());
        set(other, Health::Ready);
        assert_eq!(first.read_u8().await.unwrap(), 2);

        set(own, Health::Ready);
        for _ in 0..10 {
            assert_eq!(TcpStream::connect(proxy).await.unwrap().read_u8().await.unwrap(), 1);
        }

        set(other, Health::Down);
        assert!(timeout(HOLD, first.read_u8()).await.unwrap().is_err());
    }
}
