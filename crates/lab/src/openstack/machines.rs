//! Containers for the project's servers and load balancers. They need Docker.

use super::Project;
use crate::Ended;
use crate::cloud::{Source, strings};

impl Project {
    /// Every active server is a container that boots its user data, behind its security groups.
    pub fn with_machines() -> Self {
        let mut project = Self::new();
        project.enter = strings(&project.server.start_machines()["enter"]);
        project
    }

    /// Its name. It has started if the server is active, but may still be booting.
    pub fn container(&self, server_id: &str) -> String {
        self.server.container(server_id)
    }

    /// Runs a shell script on a server, as root.
    pub fn on(&self, server_id: &str, script: &str) -> Ended {
        self.server.on(server_id, script)
    }

    /// Whether a TCP connection opens within two seconds.
    pub fn probe(&self, from: Source<'_>, address: &str, port: u16) -> bool {
        self.server.probe(from, address, port)
    }
}
