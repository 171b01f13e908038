//! A rack of existing machines. It has no API: the provider's scripts run on each host.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use futures::FutureExt as _;
use jiff::Timestamp;
use kubewright_engine::Error;
use kubewright_hosts::{Hosts, KeyFiles, Waivers};
use kubewright_node::{Claim, ClusterId, NodeName};
use kubewright_plan::Capabilities;
use kubewright_spec::Spec;
use kubewright_ssh::Output;

use super::boot::node_named;
use super::{Call, Event, Host, Refusal, Request, Response, Shape, Site, Wiring, host_key};

const BASTION: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
/// Each with the name of the cluster that has it.
const STRANGERS: [(Ipv4Addr, &str); 2] =
    [(Ipv4Addr::new(192, 0, 2, 2), "other"), (Ipv4Addr::new(192, 0, 2, 3), "demo")];
const CLAIM_HAS_CHANGED: i64 = 75;
/// Until somebody switches a host on again.
const OUTAGE: Duration = Duration::from_mins(5);

/// Every address has a blank host, which is noticed when SSH first tries it.
#[derive(Debug, Clone)]
pub struct Rack {
    now: Duration,
    noticed: BTreeSet<Ipv4Addr>,
    claims: BTreeMap<Ipv4Addr, Claim>,
    /// How often each has been installed anew, which gives it another host key.
    lives: BTreeMap<Ipv4Addr, u32>,
    outages: VecDeque<(Duration, String)>,
    events: Vec<Event>,
    /// A refusal names only the waivers that are missing, so the user keeps those given before.
    waivers: RefCell<BTreeSet<String>>,
}

impl Default for Rack {
    fn default() -> Self {
        let claims = STRANGERS.map(|(address, name)| {
            let (cluster, node) = (ClusterId::new("stranger"), NodeName::new("extra"));
            (address, Claim { cluster, cluster_name: name.to_owned(), node })
        });
        let (now, noticed, lives, outages, events, waivers) = Default::default();
        Self { now, noticed, claims: claims.into(), lives, outages, events, waivers }
    }
}

fn address_of(machine: &str) -> Ipv4Addr {
    machine.parse().expect("a host's id is its address")
}

fn is_strangers(address: Ipv4Addr) -> bool {
    STRANGERS.iter().any(|(other, _)| *other == address)
}

/// A host keeps its address whatever else the file lists.
fn entries(prefix: &str, count: u32) -> String {
    let rack = prefix.bytes().fold(0_u32, |sum, byte| (sum * 31 + u32::from(byte)) % 120);
    let entry = |number| {
        let address = Ipv4Addr::from_bits(0x0a80_0000 + (rack << 16) + number);
        format!("{{name: {prefix}-{number}, address: {address}}}")
    };
    (1..=count).map(entry).collect::<Vec<_>>().join(", ")
}

fn listed_stranger(shape: &Shape) -> Option<Ipv4Addr> {
    match shape.settings % 8 {
        3 => Some(STRANGERS[0].0),
        7 => Some(STRANGERS[1].0),
        _ => None,
    }
}

impl Rack {
    fn announce(&mut self, address: Ipv4Addr) {
        let claim = self.claims.get(&address).filter(|_| !is_strangers(address));
        let node = claim.and_then(|claim| node_named(claim.node.as_str()));
        let life = self.lives.get(&address).copied().unwrap_or_default();
        let (id, host_key) = (address.to_string(), Some(host_key(&format!("{address} {life}"))));
        self.events.push(Event::Booted(Host { id, node, address, public_address: None, host_key }));
    }

    fn facts(&self, address: Ipv4Addr) -> String {
        let claim = self.claims.get(&address).map(|claim| {
            format!("claim {}\n", serde_json::to_string(claim).expect("a claim is plain data"))
        });
        // The provider compares the clock with the real one.
        format!(
            "system debian 13 \nsystemd yes\ncpu x86_64\nlibc glibc 2.41\nhostname {address}\n\
             machine-id {address}\nclock {}\nmemory 8000000\nswap 0\ndisk 50000000\n\
             address 127.0.0.1\naddress {address}\ntcp 0016\nprocess sshd\nprocess systemd\n\
             {}end yes\n",
            Timestamp::now().as_second(),
            claim.unwrap_or_default()
        )
    }
}

impl Site for Rack {
    type Provider = Hosts;

    const CAPABILITIES: &'static Capabilities = &kubewright_hosts::CAPABILITIES;

    fn file(shape: &Shape) -> String {
        let pools = shape.pools.iter().filter(|(_, count)| *count > 0);
        let pools = pools.map(|(name, count)| (name.as_str(), entries(name, *count)));
        let stranger = listed_stranger(shape)
            .map(|address| ("extra", format!("{{name: extra-1, address: {address}}}")));
        let pools: Vec<_> = pools
            .chain(stranger)
            .map(|(name, own)| format!("{name}: {{hosts: [{own}]}}"))
            .collect();
        let access = match shape.topology % 3 {
            0 => "{ssh: {user: ops}}".to_owned(),
            1 => format!("{{ssh: {{bastion: {{address: {BASTION}}}}}}}"),
            _ => "{api: {endpoint: api.example.com}}".to_owned(),
        };
        format!(
            "version: 1\nname: demo\nprovider: {{hosts: {{}}}}\naccess: {access}\n\
             network: {{pods: 100.64.0.0/11}}\nnodeDefaults: {{labels: {{settings: s{}}}}}\n\
             controlPlane: {{hosts: [{}]}}\npools: {{{}}}\n",
            shape.settings,
            entries("control-plane", shape.control_planes),
            pools.join(", ")
        )
    }

    fn is_refused(shape: &Shape) -> bool {
        listed_stranger(shape).is_some()
    }

    async fn connect(spec: &Spec, wiring: Wiring) -> Hosts {
        let waivers = wiring.flags.iter().map(|flag| flag.parse().expect("the hint is a waiver"));
        let trusting = Box::new(|_| std::future::ready(true).boxed_local());
        Hosts::new(spec, wiring.ssh, KeyFiles::default(), Waivers(waivers.collect()), trusting)
    }

    fn flags_for(&self, error: &Error) -> Vec<String> {
        let Error::Refused(refusals) = error else { return Vec::new() };
        let waivers = refusals.iter().filter_map(|refusal| match refusal {
            kubewright_plan::Refusal::Check { waiver, .. } => Some(waiver.clone()),
            _ => None,
        });
        let asked: Vec<_> = waivers.filter(|own| own.starts_with("changed-host-key")).collect();
        if asked.is_empty() {
            return asked;
        }
        let mut given = self.waivers.borrow_mut();
        given.extend(asked);
        given.iter().cloned().collect()
    }

    fn classify(_: &Request) -> Call {
        unreachable!("hosts have no API")
    }

    fn answer(&mut self, _: &Request) -> Response {
        unreachable!("hosts have no API")
    }

    fn refuse(_: &Request, _: Refusal) -> Response {
        unreachable!("hosts have no API")
    }

    fn knock(&mut self, address: Ipv4Addr) {
        if self.noticed.insert(address) {
            self.announce(address);
        }
    }

    /// Unlike the real scripts, these would take a stranger's host if they were asked to.
    fn run_script(&mut self, machine: &str, command: &[&str]) -> Output {
        let (address, mut output) = (address_of(machine), Output::default());
        let is_done = self.claims.contains_key(&address) && !is_strangers(address);
        match command[3..] {
            ["probe", ..] => output.stdout = self.facts(address).into_bytes(),
            [_, _, _] if is_done => output.status = CLAIM_HAS_CHANGED,
            [_, _, claim] => {
                self.claims.insert(address, serde_json::from_str(claim).expect("it is a claim"));
                self.announce(address);
            }
            [_, _, _cluster, _agent] => {
                if self.claims.remove(&address).is_some() {
                    self.events.push(Event::Deleted(machine.to_owned()));
                    self.announce(address);
                } else {
                    output.status = CLAIM_HAS_CHANGED;
                }
            }
            _ => panic!("an unknown script: {command:?}"),
        }
        output
    }

    fn advance(&mut self, now: Duration) {
        self.now = now;
        while let Some((_, machine)) = self.outages.pop_front_if(|(end, _)| *end <= now) {
            self.events.push(Event::Started(machine));
        }
    }

    fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// It is installed anew.
    fn lose(&mut self, machine: &str) {
        let address = address_of(machine);
        if !is_strangers(address) {
            self.claims.remove(&address);
            *self.lives.entry(address).or_default() += 1;
            self.events.push(Event::Lost(machine.to_owned()));
            self.announce(address);
        }
    }

    fn stop(&mut self, machine: &str) {
        self.outages.push_back((self.now + OUTAGE, machine.to_owned()));
        self.events.push(Event::Stopped(machine.to_owned()));
    }

    /// The agent runs only where there is a claim, so a host without one is blank.
    fn census(&self) -> BTreeMap<String, String> {
        self.claims.iter().map(|(host, claim)| (host.to_string(), format!("{claim:?}"))).collect()
    }
}
