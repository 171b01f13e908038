//! A stretch of network in front of a server, which a test can break.

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Fault {
    Cut,
    /// Nothing passes any more, and nobody is told.
    Silence,
}

pub(crate) struct Relay {
    pub(crate) port: u16,
    faults: broadcast::Sender<Fault>,
}

impl Relay {
    pub(crate) async fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let port = listener.local_addr().expect("an address").port();
        let faults = broadcast::Sender::new(1);
        let source = faults.clone();
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let mut faults = source.subscribe();
                tokio::spawn(async move {
                    let mut far = TcpStream::connect(("127.0.0.1", server)).await.expect("sshd");
                    tokio::select! {
                        _ = copy_bidirectional(&mut near, &mut far) => {}
                        fault = faults.recv() => if matches!(fault, Ok(Fault::Silence)) {
                            std::future::pending::<()>().await;
                        }
                    }
                });
            }
        });
        Self { port, faults }
    }

    /// Strikes the connections that are open now.
    pub(crate) fn suffer(&self, fault: Fault) {
        self.faults.send(fault).expect("an open connection");
    }
}
