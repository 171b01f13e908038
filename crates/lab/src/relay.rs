//! Lets the nodes of an isolated cluster reach one server on loopback.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Cluster, docker};

/// It listens on this machine's end of the cluster's network, until it is dropped.
pub struct Relay {
    pub address: SocketAddr,
    dropped: Arc<AtomicBool>,
}

impl Relay {
    pub fn start(cluster: &Cluster, server: SocketAddr) -> Self {
        let format = "--format={{(index .IPAM.Config 0).Subnet}}";
        let range =
            docker::run(&["network", "inspect", format, &cluster.container("nodes")]).output();
        let gateway = range.trim().replace(".0/24", ".1");
        let listener = TcpListener::bind((gateway.as_str(), 0)).expect("the bridge has an address");
        let relay =
            Self { address: listener.local_addr().expect("it is bound"), dropped: Arc::default() };
        let dropped = Arc::clone(&relay.dropped);
        std::thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !dropped.load(Ordering::Relaxed)) {
                let _ = client.and_then(|client| connect(client, server));
            }
        });
        relay
    }
}

fn connect(client: TcpStream, server: SocketAddr) -> io::Result<()> {
    let server = TcpStream::connect(server)?;
    for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
        std::thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
    }
    Ok(())
}

impl Drop for Relay {
    /// No connection wakes it: the bridge may be gone, and the address somebody else's.
    fn drop(&mut self) {
        self.dropped.store(true, Ordering::Relaxed);
    }
}
