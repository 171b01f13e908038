//! An AWS account of a test's own: moto, made as strict as AWS, with faults on request.
//!
//! A call that the lab does not implement gets the code `NotInTheLab`, and fails the test when the
//! lab is dropped.

mod machines;

use serde_json::{Value, json};

use crate::cloud::{Call, Faults, Server, strings};
use crate::{Cluster, text};

pub struct Aws {
    server: Server,
    url: String,
    /// The words that run a program where the operator is.
    enter: Vec<String>,
    proxy_url: Option<String>,
}

impl Aws {
    const MODULE: &str = "cloudlab.aws";

    /// The API alone: instances exist only in its answers.
    pub fn start() -> Self {
        let server = Server::start(Self::MODULE);
        let greeting = server.ask("greet", &json!({}));
        Self::greeted(server, &greeting)
    }

    fn greeted(server: Server, greeting: &Value) -> Self {
        let proxy_url = greeting["proxy"].as_str().map(str::to_owned);
        Self { server, url: text(&greeting["url"]), enter: strings(&greeting["enter"]), proxy_url }
    }

    /// Of every service. It can be reached only from within the lab.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// An operator with keys to the account, whose programs run within the lab.
    pub fn user(&self, name: &str) -> Cluster {
        let mut cluster = Cluster::without_file(name);
        cluster.enter.clone_from(&self.enter);
        cluster.variables.extend([
            ("AWS_ENDPOINT_URL", self.url.clone()),
            ("AWS_ACCESS_KEY_ID", "AKIALABOPERATOR00000".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", "made-up".to_owned()),
        ]);
        cluster
    }

    /// Any call, with boto3's names: `call(region, "ec2", "CreateKeyPair", &json!({..}))`. It
    /// meets no faults, and is not logged. An object's `Body` is text.
    #[track_caller]
    pub fn call(&self, region: &str, service: &str, operation: &str, parameters: &Value) -> Value {
        let arguments = json!({
            "region": region, "service": service, "operation": operation, "parameters": parameters,
        });
        self.server.ask("call", &arguments)
    }

    /// A sorted line for every live resource: `REGION KIND NAME DETAILS.. KEY=VALUE..`.
    pub fn census(&self) -> Vec<String> {
        strings(&self.server.ask("take_census", &json!({})))
    }

    /// Those since the last time.
    pub fn take_calls(&self) -> Vec<Call> {
        self.server.take_calls()
    }

    /// Replaces all earlier faults.
    pub fn set_faults(&self, faults: &Faults) {
        self.server.set_faults(faults);
    }

    /// Makes a VPC with these ids. Its subnets are the first /20s of `cidr`, in the zones a, b, c
    /// and so on, and have no way out.
    pub fn borrowed_vpc(&self, region: &str, vpc: &str, cidr: &str, subnets: &[&str]) {
        let arguments = json!({"region": region, "vpc": vpc, "cidr": cidr, "subnets": subnets});
        self.server.ask("borrowed_vpc", &arguments);
    }

    /// Publishes Canonical's Ubuntu 24.04 for amd64 of a day such as `20261101`, and gives its id.
    pub fn publish_image(&self, region: &str, day: &str) -> String {
        let name = format!("ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-{day}");
        text(&self.server.ask("publish_image", &json!({"region": region, "name": name})))
    }
}
