//! Containers for the account's VMs and load balancers. They need Docker, and root.

use serde_json::json;

use super::Account;
use crate::cloud::{Server, Source};
use crate::{Ended, text};

impl Account {
    /// Every VM is a container that boots its user data, behind its security groups and routes.
    pub fn with_machines() -> Self {
        let mut server = Server::start(Self::MODULE);
        let greeting = server.start_machines();
        Self::greeted(server, &greeting)
    }

    /// Its name. It has started if the VM is running, but may still be booting.
    pub fn container(&self, vm_id: &str) -> String {
        self.server.container(vm_id)
    }

    /// The name in Docker of an image that was made from a VM.
    pub fn docker_image(&self, image_id: &str) -> String {
        text(&self.server.ask("image", &json!({"image": image_id})))
    }

    /// Runs a shell script on a VM, as root.
    pub fn on(&self, vm_id: &str, script: &str) -> Ended {
        self.server.on(vm_id, script)
    }

    /// Whether a TCP connection opens within two seconds. `host` is an address or a DNS name.
    pub fn probe(&self, from: Source<'_>, host: &str, port: u16) -> bool {
        self.server.probe(from, host, port)
    }
}
