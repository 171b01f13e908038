//! Containers for the account's instances and load balancers. They need Docker, and root.

use super::Aws;
use crate::Ended;
use crate::cloud::{Server, Source};

impl Aws {
    /// Every running instance is a container that boots its user data, behind its security groups.
    pub fn start_with_machines() -> Self {
        let mut server = Server::start(Self::MODULE);
        let greeting = server.start_machines();
        Self::greeted(server, &greeting)
    }

    /// A forward proxy that every instance reaches. It leads only to the API.
    pub fn proxy_url(&self) -> &str {
        self.proxy_url.as_deref().expect("the lab has machines")
    }

    /// Its name. It has started if the instance is running, but may still be booting.
    pub fn container(&self, instance_id: &str) -> String {
        self.server.container(instance_id)
    }

    /// Runs a shell script on an instance, as root.
    pub fn on(&self, instance_id: &str, script: &str) -> Ended {
        self.server.on(instance_id, script)
    }

    /// Whether a TCP connection opens within two seconds. `host` is an address or a DNS name.
    pub fn probe(&self, from: Source<'_>, host: &str, port: u16) -> bool {
        self.server.probe(from, host, port)
    }
}
