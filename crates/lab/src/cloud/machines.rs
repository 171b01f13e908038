//! The containers that play a cloud's machines.

use serde_json::{Value, json};

use super::Server;
use crate::hosts::{System, host_flags};
use crate::{Ended, docker, text};

/// Where a connection comes from.
#[derive(Debug, Clone, Copy)]
pub enum Source<'a> {
    /// 198.51.100.10, as for all that a user runs.
    Operator,
    /// 203.0.113.10.
    Stranger,
    Machine(&'a str),
}

impl Server {
    /// Gives the server's greeting.
    pub(crate) fn start_machines(&mut self) -> Value {
        let (image, flags) = (System::Debian13.image(), host_flags().collect::<Value>());
        let arguments = json!({"image": image, "flags": flags, "thaw": docker::THAW});
        let greeting = self.ask("start_machines", &arguments);
        self.label = Some(text(&greeting["label"]));
        greeting
    }

    pub(crate) fn container(&self, machine: &str) -> String {
        text(&self.ask("container", &json!({"machine": machine})))
    }

    pub(crate) fn on(&self, machine: &str, script: &str) -> Ended {
        docker::run(&["exec", &self.container(machine), "sh", "-ec", script])
    }

    pub(crate) fn probe(&self, from: Source<'_>, host: &str, port: u16) -> bool {
        let source = match from {
            Source::Operator => "operator",
            Source::Stranger => "stranger",
            Source::Machine(id) => id,
        };
        self.ask("probe", &json!({"source": source, "host": host, "port": port})) == true
    }
}
