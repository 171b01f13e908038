//! Outscale's API. Error codes are from its makers' table of errors and their Terraform provider.

mod account;
mod balancers;
mod calls;
mod file;
mod furniture;
mod groups;
mod network;
mod vms;

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_cloud::fields::Fields as _;
use kubewright_engine::Error;
use kubewright_outscale::Outscale;
use kubewright_plan::Capabilities;
use kubewright_spec::Spec;
use serde_json::json;

pub use self::account::OutscaleSite;
use self::account::{Code, has_gone, unset};
use self::furniture::FURNITURE;
use super::shape::as_yaml;
use super::wiring::response;
use super::{Call, Event, Limit, Refusal, Request, Response, Shape, Site, Wiring};

/// A limit for each account is documented, and its size is a guess. The makers' SDKs make five a second.
const LIMIT: Limit = Limit { name: "account", burst: 20, per_second: 10 };

fn action(request: &Request) -> &str {
    request.uri().path().strip_prefix("/api/v1/").expect("it is a call")
}

/// Each of the `members` ends in a comma.
fn reply(status: u16, members: &str) -> Response {
    response(status, format!(r#"{{{members}"ResponseContext":{{"RequestId":"0"}}}}"#))
}

fn error(code: Code) -> Response {
    let (status, kind) = match code {
        4 => (401, "AccessDenied"),
        24 => (429, "ErrorOperationThrottledPerAccount"),
        1007 => (424, "DependencyProblem"),
        1000..2000 => (409, "DependencyProblem"),
        2000..3000 => (500, "InternalError"),
        5000..6000 => (400, "InvalidResource"),
        6000..7000 => (409, "InvalidState"),
        9000..10_000 => (409, "ResourceConflict"),
        10_000.. => (400, "TooManyResources"),
        _ => (400, "InvalidParameterValue"),
    };
    reply(status, &format!(r#""Errors":{},"#, json!([{"Code": code.to_string(), "Type": kind}])))
}

impl Default for OutscaleSite {
    fn default() -> Self {
        FURNITURE.account.clone()
    }
}

impl Site for OutscaleSite {
    type Provider = Outscale;

    const CAPABILITIES: &'static Capabilities = &kubewright_outscale::CAPABILITIES;

    fn file(shape: &Shape) -> String {
        as_yaml(&file::of(shape))
    }

    async fn connect(spec: &Spec, wiring: Wiring) -> Outscale {
        let around = wiring.environment(&[("OSC_ACCESS_KEY", "KEY"), ("OSC_SECRET_KEY", "SECRET")]);
        let Wiring { purpose, ssh, keys, flags, .. } = wiring;
        Outscale::new(spec, (purpose, &flags), &around, ssh, keys).expect("it has a key")
    }

    /// Of the candidates after a lost reply, the API's log shows those that the cluster has made.
    fn flags_for(&self, error: &Error) -> Vec<String> {
        let Error::Refused(refusals) = error else { return Vec::new() };
        let is_ours =
            |id: &&str| self.items.contains_key(*id) && !FURNITURE.account.items.contains_key(*id);
        let choose = |said: String| {
            let (_, candidates) = said.split_once("it may be ")?;
            Some(candidates.split_whitespace().find(is_ours).unwrap_or("none").to_owned())
        };
        refusals.iter().map(ToString::to_string).filter_map(choose).collect()
    }

    /// The latencies are guesses.
    fn classify(request: &Request) -> Call {
        let name = action(request).to_owned();
        let writes = !name.starts_with("Read");
        let milliseconds = match name.as_str() {
            "CreateVms" | "CreateLoadBalancer" => 1000,
            _ if writes => 300,
            _ => 150,
        };
        Call { name, writes, latency: Duration::from_millis(milliseconds), limit: LIMIT }
    }

    fn answer(&mut self, request: &Request) -> Response {
        let body = serde_json::from_slice(request.body()).expect("a call is JSON");
        self.perform(action(request), &body).map_or_else(error, |members| reply(200, &members))
    }

    fn refuse(_: &Request, why: Refusal) -> Response {
        error(match why {
            Refusal::Throttled => 24,
            Refusal::Broken => 2000,
            Refusal::Denied => 4,
        })
    }

    fn advance(&mut self, now: Duration) {
        self.pass_time(now);
    }

    fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    fn lose(&mut self, machine: &str) {
        self.shut_down(machine, Event::Lost);
    }

    fn stop(&mut self, machine: &str) {
        self.power_off(machine);
    }

    /// A route counts by itself, since a cluster adds its own to a borrowed table.
    fn census(&self) -> BTreeMap<String, String> {
        let mut census = BTreeMap::new();
        for (id, item) in self.items.iter().filter(|(_, own)| !has_gone(own)) {
            for route in item.list("Routes") {
                census.insert(
                    format!("{id} {}", route.text("DestinationIpRange")),
                    route.to_string(),
                );
            }
            let mut item = item.clone();
            unset(&mut item, &["Routes", "AvailableIpsCount"]);
            census.insert(id.clone(), item.to_string());
        }
        census
    }
}
