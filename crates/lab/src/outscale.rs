//! An Outscale account of a test's own, in an emulator that is held to the makers' schemas.
//!
//! A call, parameter or filter that the emulator lacks gets the code `NotInTheLab`, and fails the
//! test when the account is dropped. So does a reply that breaks its schema.

mod machines;

use serde_json::{Value, json};

use crate::cloud::{Call, Faults, SOURCE, Server, python, strings};
use crate::{Cluster, Ended, Running, text};

pub struct Account {
    server: Server,
    endpoint: String,
    /// The words that run a program where the operator is.
    enter: Vec<String>,
}

impl Account {
    pub const ID: &str = "123456789012";
    pub const ACCESS_KEY: &str = "LABOPERATOR000000000";
    pub const SECRET_KEY: &str = "MADEUP0000000000000000000000000000000000";
    /// A public image of another account, whose login is `outscale`.
    pub const IMAGE: &str = "ami-12345678";
    /// A key pair that is there from the start. Nobody has its private key.
    pub const KEYPAIR: &str = "team";
    const MODULE: &str = "cloudlab.outscale";

    /// The API alone: VMs exist only in its answers.
    pub fn start() -> Self {
        let server = Server::start(Self::MODULE);
        let greeting = server.ask("greet", &json!({}));
        Self::greeted(server, &greeting)
    }

    fn greeted(server: Server, greeting: &Value) -> Self {
        Self { server, endpoint: text(&greeting["endpoint"]), enter: strings(&greeting["enter"]) }
    }

    /// It ends in `/api/v1`, and can be reached only from within the lab.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// An operator with keys to the account, whose programs run within the lab.
    pub fn user(&self, name: &str) -> Cluster {
        let mut cluster = Cluster::without_file(name);
        cluster.enter.clone_from(&self.enter);
        cluster.variables.extend([
            ("OSC_ACCESS_KEY", Self::ACCESS_KEY.to_owned()),
            ("OSC_SECRET_KEY", Self::SECRET_KEY.to_owned()),
            ("OSC_ENDPOINT_API", self.endpoint.clone()),
        ]);
        cluster
    }

    /// Runs a script as an operator. It can import the makers' SDK, and `cloudlab`.
    pub fn run_python(&self, script: &str) -> Ended {
        let user = self.user("python");
        let mut command = user.command(python());
        Running::start(command.args(["-B", "-"]).env("PYTHONPATH", SOURCE), script).wait()
    }

    /// Any call: `call("CreateNet", &json!({..}))`. It is not logged, and of the faults it meets
    /// only `lingering`.
    #[track_caller]
    pub fn call(&self, name: &str, parameters: &Value) -> Value {
        self.server.ask("call", &json!({"name": name, "parameters": parameters}))
    }

    /// The error is `CODE: DETAILS`.
    #[track_caller]
    pub fn try_call(&self, name: &str, parameters: &Value) -> Result<Value, String> {
        self.server.try_ask("call", &json!({"name": name, "parameters": parameters}))
    }

    /// A sorted line for every live resource, `KIND ID DETAILS.. KEY=VALUE..`, and for every rule,
    /// route, link, listener and backend. Kinds are the API's, such as `Net` and `Vm`.
    pub fn census(&self) -> Vec<String> {
        strings(&self.server.ask("take_census", &json!({})))
    }

    /// Takes a name such as `core_limit`. 0 is no limit.
    #[track_caller]
    pub fn set_quota(&self, name: &str, limit: u32) {
        self.server.ask("set_quota", &json!({"name": name, "limit": limit}));
    }

    /// Those since the last time.
    pub fn take_calls(&self) -> Vec<Call> {
        self.server.take_calls()
    }

    /// Replaces all earlier faults. Calls that hang are dropped, and what lingers is finished.
    /// A refusal's code must be a number.
    pub fn set_faults(&self, faults: &Faults) {
        self.server.set_faults(faults);
    }

    /// Whether the write of `Faults::stall` or `Faults::stall_before` has come, and nothing more
    /// will change.
    pub fn has_stalled(&self) -> bool {
        self.server.ask("has_stalled", &json!({})) == true
    }

    /// Four failed authentications in a row lock it for a minute.
    pub fn is_locked_out(&self) -> bool {
        self.server.ask("is_locked_out", &json!({})) == true
    }

    /// Back to a new account, without faults. Not for one with machines.
    pub fn reset(&self) {
        self.server.ask("reset", &json!({}));
    }
}
