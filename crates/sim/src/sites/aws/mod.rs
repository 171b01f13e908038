//! An account at AWS, beneath the real SDK.
//!
//! All durations here are guesses. Of the rates, those of EC2's reads and launches and the burst of
//! the load balancers' reads are documented. EC2 has a bucket for each call; here they share two.

mod balancers;
mod client;
mod ec2;
mod file;
mod firewalls;
mod groups;
mod iam;
mod launcher;
mod machines;
mod network;
mod routes;
mod s3;
mod strangers;
mod table;
mod wire;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use kubewright_aws::Aws;
use kubewright_plan::Capabilities;
use kubewright_spec::Spec;
use serde_json::{Value, json};

use self::launcher::Launcher;
use self::s3::Objects;
use self::table::Table;
use self::wire::{Fault, Form, Reply, Service};
use super::shape::as_yaml;
use super::{Call, Event, Limit, Refusal, Request, Response, Shape, Site, Wiring};

const ACCOUNT: &str = "111122223333";
const REGION: &str = "eu-west-1";
const ZONES: [&str; 3] = ["eu-west-1a", "eu-west-1b", "eu-west-1c"];
/// From 1970 to the site's first moment.
const EPOCH: Duration = Duration::from_hours(490_000);
/// For which what has been deleted is still listed.
const AFTERLIFE_SECONDS: u64 = 3600;

/// It takes the key of a resource.
type Task = fn(&mut Amazon, &str);

#[derive(Debug, Clone)]
pub struct Amazon {
    table: Table,
    launcher: Launcher,
    /// By the bucket's key in the table.
    objects: BTreeMap<String, Objects>,
    /// By the time, and then in the order of asking.
    agenda: BTreeMap<(Duration, u64), (Task, String)>,
    tasks_ever: u64,
    /// By client token.
    replies: BTreeMap<String, Value>,
    events: Vec<Event>,
}

impl Default for Amazon {
    fn default() -> Self {
        let (table, launcher, objects, agenda, replies, events) = Default::default();
        let mut account = Self { table, launcher, objects, agenda, tasks_ever: 0, replies, events };
        account.lend();
        account.add_neighbours();
        account
    }
}

impl Amazon {
    fn later(&mut self, seconds: u64, key: &str, task: Task) {
        self.tasks_ever += 1;
        let when = (self.table.now + Duration::from_secs(seconds), self.tasks_ever);
        self.agenda.insert(when, (task, key.to_owned()));
    }

    fn time(&self) -> String {
        let now = SystemTime::UNIX_EPOCH + EPOCH + self.table.now;
        Timestamp::try_from(now).expect("it is in range").to_string()
    }

    /// It blocks nothing any more, and is listed for a while.
    fn bury(&mut self, key: &str) {
        self.table.known(key).is_gone = true;
        self.table.set_uses(key, &[]);
        self.later(AFTERLIFE_SECONDS, key, |account, key| account.table.remove(key));
    }

    fn perform(&mut self, service: Service, action: &str, form: &Form) -> Reply {
        let token = form.get("ClientToken");
        if let Some(reply) = token.and_then(|token| self.replies.get(token)) {
            return Ok(reply.clone());
        }
        let reply = match (service, action) {
            (Service::Ec2, _) => self.ec2(action, form)?,
            (Service::Groups, _) => self.groups(action, form)?,
            (Service::Balancers, _) => self.balancers(action, form)?,
            (Service::Classic, _) => self.classic(action, form)?,
            (Service::Iam, _) => self.iam(action, form)?,
            (Service::Sts, "GetCallerIdentity") => {
                json!({"Account": ACCOUNT, "Arn": format!("arn:aws:iam::{ACCOUNT}:user/operator")})
            }
            (Service::Sts | Service::S3, _) => panic!("{service:?} has no {action}"),
        };
        self.replies.extend(token.map(|token| (token.to_owned(), reply.clone())));
        Ok(reply)
    }
}

impl Site for Amazon {
    type Provider = Aws;

    const CAPABILITIES: &'static Capabilities = &kubewright_aws::CAPABILITIES;

    fn file(shape: &Shape) -> String {
        as_yaml(&file::of(shape))
    }

    fn connect(spec: &Spec, wiring: Wiring) -> impl Future<Output = Aws> {
        let Wiring { purpose, line, ssh, keys, .. } = wiring;
        std::future::ready(Aws::with_config(&client::config(line), spec, purpose, ssh, keys))
    }

    fn classify(request: &Request) -> Call {
        let service = Service::of(request);
        let action = match service {
            Service::S3 => s3::name_of(request),
            _ => wire::action_of(request).to_owned(),
        };
        let writes =
            !["Describe", "Get", "List", "GET"].iter().any(|verb| action.starts_with(verb));
        let (name, burst, per_second, milliseconds) = match (service, writes) {
            (Service::Ec2, false) => ("EC2 reads", 100, 20, 200),
            (Service::Ec2, true) => ("EC2 writes", 50, 5, 500),
            (Service::Groups, false) => ("group reads", 50, 10, 200),
            (Service::Groups, true) => ("group writes", 20, 4, 500),
            (Service::Balancers | Service::Classic, false) => ("balancer reads", 40, 10, 100),
            (Service::Balancers | Service::Classic, true) => ("balancer writes", 20, 3, 600),
            (Service::Iam | Service::Sts, false) => ("IAM reads", 40, 20, 150),
            (Service::Iam | Service::Sts, true) => ("IAM writes", 10, 10, 300),
            (Service::S3, _) => ("S3", 3500, 3500, 80),
        };
        Call {
            name: format!("{service:?} {action}"),
            writes,
            latency: Duration::from_millis(milliseconds),
            limit: Limit { name, burst, per_second },
        }
    }

    fn answer(&mut self, request: &Request) -> Response {
        let service = Service::of(request);
        let outcome = if service == Service::S3 {
            self.s3(request)
        } else {
            let action = wire::action_of(request);
            let reply = self.perform(service, action, &wire::parse(request));
            reply.map(|body| service.success(action, body))
        };
        outcome.unwrap_or_else(|fault| service.failure(&fault))
    }

    fn refuse(request: &Request, why: Refusal) -> Response {
        let service = Service::of(request);
        let (status, code) = match (why, service) {
            (Refusal::Throttled, Service::Ec2) => (503, "RequestLimitExceeded"),
            (Refusal::Throttled, Service::S3) => (503, "SlowDown"),
            (Refusal::Throttled, _) => (400, "Throttling"),
            (Refusal::Broken, Service::Ec2 | Service::S3) => (500, "InternalError"),
            (Refusal::Broken, _) => (500, "InternalFailure"),
            (Refusal::Denied, Service::Ec2) => (403, "UnauthorizedOperation"),
            (Refusal::Denied, _) => (403, "AccessDenied"),
        };
        service.failure(&Fault { status, code, message: format!("{why:?}") })
    }

    fn advance(&mut self, now: Duration) {
        while let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= now) {
            let ((when, _), (task, key)) = next.remove_entry();
            self.table.now = when;
            task(self, &key);
        }
        self.table.now = now;
    }

    fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    fn lose(&mut self, machine: &str) {
        self.terminate(machine, Event::Lost);
    }

    fn stop(&mut self, machine: &str) {
        self.halt(machine);
    }

    fn census(&self) -> BTreeMap<String, String> {
        let mut census = self.table.census();
        for (key, text) in &mut census {
            let members: Vec<_> = self.launcher.members_of(key).collect();
            let objects: Vec<_> = self.objects.get(key).into_iter().flatten().collect();
            write!(text, " {members:?} {objects:?}").expect("a string takes all");
        }
        census
    }
}
