//! Providers' APIs in memory. The real provider talks to one as it would to the real thing.

mod addresses;
pub mod aws;
mod boot;
pub mod hosts;
pub mod local;
pub mod openstack;
pub mod outscale;
mod shape;
mod wiring;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use kubewright_cloud::{KeyFiles, Purpose};
use kubewright_engine::{Error, Provider};
use kubewright_node::NodeName;
use kubewright_plan::{Capabilities, Seat};
use kubewright_spec::Spec;
use kubewright_ssh::{Output, Ssh};

pub use self::shape::Shape;
pub use self::wiring::host_key;

pub type Request = http::Request<Vec<u8>>;
pub type Response = http::Response<Vec<u8>>;

/// Carries a request to the site, past the latency, the rate limits and the faults.
/// It gives nothing if the reply is lost.
pub type Line = Arc<dyn Fn(Request) -> BoxFuture<'static, Option<Response>> + Send + Sync>;

/// One account. A clone is a snapshot. It reads no clock, and nothing in it is random.
///
/// A new one holds what a cluster borrows, and strangers' resources that look like a cluster's.
/// It does what the API would do, harmful or not, and panics on a request that it does not know.
pub trait Site: Clone + Debug + Default + 'static {
    type Provider: Provider;

    const CAPABILITIES: &'static Capabilities;
    /// Without it, the agent is called straight, and not through the provider.
    const HAS_SSH: bool = true;
    /// Of Kubernetes, the oldest first.
    const VERSIONS: &'static [&'static str] = &["1.33.4", "1.33.5", "1.34.3", "1.35.0"];

    /// A whole cluster file, but for `kubernetes`, which the caller adds.
    fn file(shape: &Shape) -> String;

    /// Whether the file asks for what is a stranger's, so that `apply` can never finish.
    fn is_refused(_: &Shape) -> bool {
        false
    }

    fn connect(spec: &Spec, wiring: Wiring) -> impl Future<Output = Self::Provider>;

    /// What a user who reads this error and looks at the account would give the next command.
    fn flags_for(&self, _: &Error) -> Vec<String> {
        Vec::new()
    }

    fn classify(request: &Request) -> Call;

    fn answer(&mut self, request: &Request) -> Response;

    /// The API's words for it. The request has no effect.
    fn refuse(request: &Request, why: Refusal) -> Response;

    /// SSH is about to try this address.
    fn knock(&mut self, _: Ipv4Addr) {}

    /// A script of the provider's own, but for the one that replaces a host key.
    fn run_script(&mut self, machine: &str, command: &[&str]) -> Output {
        panic!("{machine} knows nothing of {command:?}")
    }

    /// Moves the clock on, which ends passing states and lets groups launch. `now` never goes back.
    /// It comes before each call, so it costs only as much as what is due.
    fn advance(&mut self, now: Duration);

    /// What has happened to machines since this was last asked.
    fn take_events(&mut self) -> Vec<Event>;

    /// The machine is deleted behind our back.
    fn lose(&mut self, machine: &str);

    fn stop(&mut self, machine: &str);

    /// Every resource that costs or blocks anything, by id, with all that a call could change of it.
    /// What a new site lists must never change, and after `destroy` nothing else may be listed.
    fn census(&self) -> BTreeMap<String, String>;
}

pub struct Wiring {
    pub purpose: Purpose,
    pub line: Line,
    /// It reaches the simulated machines.
    pub ssh: Ssh,
    pub keys: KeyFiles,
    /// From [`Site::flags_for`]: the values of `--adopt`, or of `--waive`.
    pub flags: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Call {
    /// Without ids, such as `ReadVms` or `GET servers/detail`.
    pub name: String,
    pub writes: bool,
    pub latency: Duration,
    pub limit: Limit,
}

/// A bucket of tokens, which the calls of one name share.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    pub name: &'static str,
    pub burst: u32,
    pub per_second: u32,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Bucket {
    full_at: Duration,
}

impl Bucket {
    /// Tells whether there was a token. It holds `burst`, and gains one in each `refill`.
    pub(crate) fn take(&mut self, now: Duration, burst: u32, refill: Duration) -> bool {
        let next = now.max(self.full_at) + refill;
        let has_token = next <= now + refill * burst;
        if has_token {
            self.full_at = next;
        }
        has_token
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Throttled,
    /// A server's error. It is also sent after a request has had its effect.
    Broken,
    Denied,
}

/// Machines are named by their ids at the site.
#[derive(Debug, Clone)]
pub enum Event {
    /// It has come up for the first time, and answers SSH.
    Booted(Host),
    Stopped(String),
    Started(String),
    /// By a call of ours, as soon as that is accepted.
    Deleted(String),
    /// By [`Site::lose`], or by the provider itself.
    Lost(String),
}

#[derive(Debug, Clone)]
pub struct Host {
    pub id: String,
    /// Absent for a bastion.
    pub node: Option<(NodeName, Seat)>,
    pub address: Ipv4Addr,
    /// It may be attached later, so a machine is also reported by a second `Booted`.
    pub public_address: Option<Ipv4Addr>,
    /// As OpenSSH writes it, where the machine runs an SSH server.
    pub host_key: Option<String>,
}
