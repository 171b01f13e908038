//! A project of OpenStack. Its refusals and limits follow the services' source. They have no rate
//! limits of their own and state no durations, so those are guesses.

mod file;
mod neutron;
mod nova;
mod octavia;
mod project;
mod tables;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kubewright_openstack::{Openstack, Surroundings};
use kubewright_plan::Capabilities;
use kubewright_spec::{Provider, Spec};
use serde_json::json;

use self::nova::Guest;
use self::tables::Tables;
use self::wire::{Ask, Outcome, complain, reply};
use super::addresses::Addresses;
use super::shape::as_yaml;
use super::{Call, Event, Limit, Refusal, Request, Response, Shape, Site, Wiring};

/// The defaults of Keystone, and of the middleware before each service.
const TOKEN_LIFE: Duration = Duration::from_hours(1);
const LARGEST_BODY: usize = 114_688;

/// The end of a passing state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Placed,
    Active,
    Booted,
    ServerGone,
    VolumeGone,
    BalancerActive,
    BalancerGone,
}

#[derive(Debug, Clone)]
pub struct OpenstackSite {
    now: Duration,
    due: BTreeSet<(Duration, Due, String)>,
    events: Vec<Event>,
    tables: Tables,
    /// By the server's id, until it is told to go.
    guests: BTreeMap<String, Guest>,
    /// From then on, the port that it may hold.
    bindings: BTreeMap<String, String>,
    /// By the subnet's id.
    addresses: BTreeMap<String, Addresses>,
    routers: BTreeMap<String, String>,
    /// The id of each port's floating IP.
    floating: BTreeMap<String, String>,
}

impl Default for OpenstackSite {
    fn default() -> Self {
        let (now, due, events, tables, guests, bindings, addresses, routers, floating) =
            Default::default();
        let mut site =
            Self { now, due, events, tables, guests, bindings, addresses, routers, floating };
        site.furnish().expect("an empty project takes it");
        site
    }
}

impl OpenstackSite {
    fn schedule(&mut self, after: Duration, what: Due, id: &str) {
        self.due.insert((self.now + after, what, id.to_owned()));
    }

    fn serve(&mut self, ask: &Ask<'_>) -> Outcome {
        match (ask.service, ask.method, &ask.path[..]) {
            ("nova", ..) => self.nova(ask),
            ("neutron", ..) => self.neutron(ask),
            ("octavia", ..) => self.octavia(ask),
            ("cinder", "GET", ["limits"]) => Ok(reply(200, &json!({"limits": {"absolute": {}}}))),
            ("keystone", "GET", ["users", _, table])
            | ("cinder" | "glance", "GET", [table] | [table, "detail"]) => {
                Ok(self.tables.list(table, ask))
            }
            ("cinder", "GET", ["volumes", id]) => self.tables.show(200, "volumes", id),
            ("glance", "GET", ["images", id]) => Ok(reply(200, self.tables.get("images", id)?)),
            _ => ask.unknown(),
        }
    }
}

impl Site for OpenstackSite {
    type Provider = Openstack;

    const CAPABILITIES: &'static Capabilities = &kubewright_openstack::CAPABILITIES;

    fn file(shape: &Shape) -> String {
        as_yaml(&file::of(shape))
    }

    async fn connect(spec: &Spec, wiring: Wiring) -> Openstack {
        let Provider::Openstack(settings) = &spec.provider else { panic!("another provider") };
        let (region, _) = settings.zones[0].split_once('-').expect("a zone names its region");
        let environment = wiring.environment(&[
            ("OS_AUTH_URL", &format!("https://keystone.{region}.test")),
            ("OS_REGION_NAME", region),
            ("OS_APPLICATION_CREDENTIAL_ID", "sim"),
            ("OS_APPLICATION_CREDENTIAL_SECRET", "sim"),
        ]);
        let around = Surroundings { environment, folders: Vec::new() };
        Openstack::new(spec, wiring.purpose, &around, wiring.ssh, wiring.keys).expect("a login")
    }

    fn classify(request: &Request) -> Call {
        let ask = Ask::of(request);
        let writes = ask.method != "GET" && ask.service != "keystone";
        let milliseconds = match (writes, &ask.path[..]) {
            (true, ["servers"]) => 1200,
            (true, _) => 600,
            (false, ["servers", "detail"] | ["ports"]) => 1000,
            (false, _) => 150,
        };
        let name = if writes { "writes" } else { "reads" };
        let limit = Limit { name, burst: 100, per_second: if writes { 10 } else { 50 } };
        Call { name: ask.name(), writes, latency: Duration::from_millis(milliseconds), limit }
    }

    fn answer(&mut self, request: &Request) -> Response {
        let ask = Ask::of(request);
        // A token is the second in which it expires.
        if ask.path == ["auth", "tokens"] {
            let mut response = ask.respond(Ok(reply(201, &project::token())));
            response
                .headers_mut()
                .insert("x-subject-token", (self.now + TOKEN_LIFE).as_secs().into());
            return response;
        }
        let token = request.headers().get("x-auth-token");
        let expiry = token.and_then(|own| own.to_str().ok()?.parse().ok()).unwrap_or(0);
        ask.respond(if expiry <= self.now.as_secs() {
            complain(401, "The request you have made requires authentication.")
        } else if request.body().len() > LARGEST_BODY {
            complain(413, "Request is too large.")
        } else {
            self.serve(&ask)
        })
    }

    fn refuse(request: &Request, why: Refusal) -> Response {
        let mut response = Ask::of(request).respond(match why {
            Refusal::Throttled => complain(429, "Too many requests."),
            Refusal::Broken => complain(500, "Unexpected API Error."),
            Refusal::Denied => complain(403, "Policy does not allow this to be performed."),
        });
        if why == Refusal::Throttled {
            response.headers_mut().insert("retry-after", 1_u16.into());
        }
        response
    }

    fn advance(&mut self, now: Duration) {
        while self.due.first().is_some_and(|(at, ..)| *at <= now)
            && let Some((at, what, id)) = self.due.pop_first()
        {
            self.now = at;
            match what {
                Due::Placed => self.place(&id),
                Due::Active => self.activate(&id),
                Due::Booted => self.boot(&id),
                Due::ServerGone => self.end_server(&id),
                Due::VolumeGone => drop(self.tables.remove("volumes", &id)),
                Due::BalancerActive => self.activate_balancer(&id),
                Due::BalancerGone => self.end_balancer(&id),
            }
        }
        self.now = now;
    }

    fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    fn lose(&mut self, machine: &str) {
        self.cut_off(machine, Event::Lost);
        self.end_server(machine);
    }

    fn stop(&mut self, machine: &str) {
        self.shut_off(machine);
    }

    fn census(&self) -> BTreeMap<String, String> {
        self.tables.census()
    }
}
