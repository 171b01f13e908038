//! An OpenStack project of a test's own, in real services that all tests of a binary share.
//!
//! Services are named by their type in the catalog: `identity`, `compute`, `network`, `image`,
//! `volumev3`, `load-balancer` and `placement`. A path starts at the version: `/v2.0/ports`.

mod machines;
mod services;

use std::path::Path;

use serde_json::{Value, json};

use crate::Cluster;
use crate::cloud::{Call, Faults, Server, strings};

pub struct Project {
    server: Server,
    facts: Value,
    /// The words that run a program where the operator is.
    enter: Vec<String>,
}

impl Project {
    pub const REGION: &str = "RegionOne";
    /// The name of the project's domain, and of the user's.
    pub const DOMAIN: &str = "Default";

    /// The APIs alone: servers exist only in their answers.
    #[expect(clippy::new_without_default, reason = "it starts processes")]
    pub fn new() -> Self {
        let (folder, process) = (services::folder(), services::process());
        let server = Server::start("cloudlab.openstack");
        let facts = server.ask("open_project", &json!({"folder": folder, "process": process}));
        Self { server, enter: strings(&facts["enter"]), facts }
    }

    fn fact(&self, name: &str) -> &str {
        self.facts[name].as_str().expect("the lab has told it")
    }

    /// It ends in `/v3`, and can be reached only from within the lab.
    pub fn auth_url(&self) -> &str {
        self.fact("auth_url")
    }

    pub fn ca_file(&self) -> &Path {
        Path::new(self.fact("ca_file"))
    }

    pub fn id(&self) -> &str {
        self.fact("id")
    }

    pub fn name(&self) -> &str {
        self.fact("name")
    }

    pub fn user_name(&self) -> &str {
        self.fact("user_name")
    }

    pub fn user_id(&self) -> &str {
        self.fact("user_id")
    }

    pub fn password(&self) -> &str {
        self.fact("password")
    }

    /// An operator with the variables of an openrc, whose programs run within the lab.
    pub fn user(&self, name: &str) -> Cluster {
        let mut cluster = Cluster::without_file(name);
        cluster.enter.clone_from(&self.enter);
        let variables = [
            ("OS_AUTH_URL", self.auth_url()),
            ("OS_CACERT", self.fact("ca_file")),
            ("OS_REGION_NAME", Self::REGION),
            ("OS_PROJECT_NAME", self.name()),
            ("OS_PROJECT_DOMAIN_NAME", Self::DOMAIN),
            ("OS_USERNAME", self.user_name()),
            ("OS_USER_DOMAIN_NAME", Self::DOMAIN),
            ("OS_PASSWORD", self.password()),
        ];
        cluster.variables.extend(variables.map(|(name, value)| (name, value.to_owned())));
        cluster
    }

    /// Any call as the project's user. It meets no faults, and is not logged. Null stands for no
    /// body, both ways. Nova answers at microversion 2.79.
    #[track_caller]
    pub fn call(&self, method: &str, service: &str, path: &str, body: &Value) -> Value {
        self.server.ask("call", &request(method, service, path, body))
    }

    /// The error is `STATUS: BODY`.
    #[track_caller]
    pub fn try_call(
        &self,
        method: &str,
        service: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value, String> {
        self.server.try_ask("call", &request(method, service, path, body))
    }

    /// As `call`, by the cloud's administrator. What it makes public, other tests see too.
    #[track_caller]
    pub fn as_admin(&self, method: &str, service: &str, path: &str, body: &Value) -> Value {
        self.server.ask("call_as_admin", &request(method, service, path, body))
    }

    /// A sorted line for every resource, by the `openstack` client: `KIND NAME ID`.
    ///
    /// Kinds are the client's, with hyphens: `floating-ip`. That one's name is its address, and
    /// `-` stands for none.
    pub fn census(&self) -> Vec<String> {
        strings(&self.server.ask("take_census", &json!({})))
    }

    /// The same lines as `census`, by direct calls, which is far quicker.
    pub fn inventory(&self) -> Vec<String> {
        strings(&self.server.ask("take_inventory", &json!({})))
    }

    /// Those since the last time.
    pub fn take_calls(&self) -> Vec<Call> {
        self.server.take_calls()
    }

    /// Replaces all earlier faults. Calls that hang are dropped, and what lingers is finished.
    pub fn set_faults(&self, faults: &Faults) {
        self.server.set_faults(faults);
    }

    /// Whether the write of `Faults::stall`, and every call before it, has had its effect.
    pub fn has_stalled(&self) -> bool {
        self.server.ask("has_stalled", &json!({})) == true
    }
}

fn request(method: &str, service: &str, path: &str, body: &Value) -> Value {
    json!({"method": method, "service": service, "path": path, "body": body})
}
