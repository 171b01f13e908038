//! The account's resources, each kept as the API shows it, and the states that pass with time.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use ipnet::Ipv4Net;
use kubewright_cloud::fields::{Fields as _, merged};
use serde_json::{Value, json};

use super::vms::Guest;
use crate::sites::Event;
use crate::sites::addresses::Addresses;

pub(super) const ACCOUNT: &str = "123456789012";
pub(super) const ZONES: [&str; 3] = ["eu-west-2a", "eu-west-2b", "eu-west-2c"];
const PUBLIC_CLOUD: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 9, 0, 0), 16);
const PUBLIC_POOL: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15);
pub(super) const RESERVED: u32 = 4;
pub(super) const WRONG_STATE: Code = 6003;

/// Of an error.
pub(super) type Code = u32;
pub(super) type Outcome<T = Value> = Result<T, Code>;

/// The API's noun, the start of its ids, and the code for one that does not exist.
const KINDS: [(&str, &str, Code); 14] = [
    ("Image", "ami", 5023),
    ("InternetService", "igw", 5019),
    ("Keypair", "key", 5071),
    ("LoadBalancer", "lb", 5030),
    ("NatService", "nat", 5032),
    ("Net", "vpc", 5065),
    ("Nic", "eni", 5036),
    ("PublicIp", "eipalloc", 5025),
    ("RouteTable", "rtb", 5046),
    ("SecurityGroup", "sg", 5020),
    ("Snapshot", "snap", 5054),
    ("Subnet", "subnet", 5057),
    ("Vm", "i", 5063),
    ("Volume", "vol", 5064),
];

/// A state, its seconds, and the next, which is empty if the resource is then no longer listed.
/// The states and the hour of a terminated VM are documented. The other times are guesses.
const PASSAGES: [(&str, &str, u64, &str); 15] = [
    ("i", "pending", 25, "running"),
    ("i", "running", 20, "running"),
    ("i", "stopping", 15, "stopped"),
    ("i", "shutting-down", 20, "terminated"),
    ("i", "terminated", 3600, ""),
    ("lb", "provisioning", 30, "starting"),
    ("lb", "starting", 20, "active"),
    ("lb", "reloading", 3, "active"),
    ("lb", "deleting", 15, "deleted"),
    ("lb", "deleted", 20, ""),
    ("nat", "pending", 10, "available"),
    ("nat", "deleting", 10, "deleted"),
    ("nat", "deleted", 3600, ""),
    ("subnet", "pending", 1, "available"),
    ("vpc", "pending", 1, "available"),
];

#[derive(Debug, Clone)]
pub struct OutscaleSite {
    /// By id. A load balancer's and a key pair's is made from its name.
    pub(super) items: BTreeMap<String, Value>,
    pub(super) guests: BTreeMap<String, Guest>,
    /// By subnet, and under the empty id those of the public cloud.
    pub(super) addresses: BTreeMap<String, Addresses>,
    public_addresses: Addresses,
    /// For each client token, a digest of its call and the id of what that made.
    pub(super) tokens: BTreeMap<String, (String, String)>,
    /// When each resource leaves which state.
    due: BTreeMap<(Duration, String), &'static str>,
    pub(super) now: Duration,
    serial: u32,
    pub(super) events: Vec<Event>,
}

pub(super) fn require(condition: bool, code: Code) -> Outcome<()> {
    condition.then_some(()).ok_or(code)
}

pub(super) fn prefix_of(noun: &str) -> &'static str {
    let kind = KINDS.iter().find(|kind| kind.0 == noun);
    kind.unwrap_or_else(|| panic!("the site has no {noun}")).1
}

fn kind_of(id: &str) -> &str {
    id.split_once('-').map_or("", |(prefix, _)| prefix)
}

pub(super) fn has_gone(item: &Value) -> bool {
    ["terminated", "deleted"].contains(&item.text("State"))
}

pub(super) fn array<'a>(item: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    item[key].as_array_mut().unwrap_or_else(|| panic!("{key} is no list"))
}

pub(super) fn unset(item: &mut Value, keys: &[&str]) {
    item.as_object_mut().expect("it is an object").retain(|key, _| !keys.contains(&key.as_str()));
}

pub(super) fn tag<'a>(item: &'a Value, key: &str) -> &'a str {
    item.list("Tags").iter().find(|own| own["Key"] == key).map_or("", |own| own.text("Value"))
}

impl OutscaleSite {
    pub(super) fn empty() -> Self {
        let (items, guests, tokens, due, now, serial, events) = Default::default();
        let addresses = [(String::new(), Addresses::new(PUBLIC_CLOUD, RESERVED))].into();
        let public_addresses = Addresses::new(PUBLIC_POOL, 1);
        Self { items, guests, addresses, public_addresses, tokens, due, now, serial, events }
    }

    /// They are in no order.
    pub(super) fn new_id(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}-{:08x}", self.serial.wrapping_mul(0x9e37_79b1))
    }

    pub(super) fn new_public_address(&mut self) -> Ipv4Addr {
        self.public_addresses.take().expect("the pool is large")
    }

    pub(super) fn add(&mut self, noun: &str, fields: Value) -> String {
        let id = self.new_id(prefix_of(noun));
        self.items.insert(id.clone(), merged(json!({format!("{noun}Id"): id, "Tags": []}), fields));
        id
    }

    pub(super) fn get(&self, id: &str) -> Outcome<&Value> {
        let kind = KINDS.iter().find(|kind| kind.1 == kind_of(id));
        self.items.get(id).ok_or(kind.map_or(4104, |kind| kind.2))
    }

    pub(super) fn get_in(&self, id: &str, states: &[&str]) -> Outcome<&Value> {
        let item = self.get(id)?;
        require(states.contains(&item.text("State")), WRONG_STATE).map(|()| item)
    }

    pub(super) fn edit(&mut self, id: &str) -> &mut Value {
        self.items.get_mut(id).expect("it has been looked up")
    }

    /// Those of the kind of this id that come after it.
    pub(super) fn after<'a>(
        &'a self,
        id: &str,
    ) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        let kind = kind_of(id).to_owned();
        let later = self.items.range::<str, _>((Excluded(id), Unbounded));
        later.take_while(move |(own, _)| kind_of(own) == kind)
    }

    pub(super) fn all<'a>(
        &'a self,
        noun: &str,
    ) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.after(&format!("{}-", prefix_of(noun)))
    }

    /// What takes room in subnets and groups. A load balancer does for as long as it is listed.
    pub(super) fn occupants(&self) -> impl Iterator<Item = (&String, &Value)> {
        let live = self.all("Vm").chain(self.all("NatService")).filter(|(_, own)| !has_gone(own));
        live.chain(self.all("LoadBalancer"))
    }

    pub(super) fn enter(&mut self, id: &str, state: &str) {
        self.edit(id)["State"] = state.into();
        if let Some((_, state, seconds, _)) =
            PASSAGES.iter().find(|own| (own.0, own.1) == (kind_of(id), state))
        {
            self.due.insert((self.now + Duration::from_secs(*seconds), id.to_owned()), state);
        }
    }

    pub(super) fn pass_time(&mut self, now: Duration) {
        while let Some(first) = self.due.first_entry().filter(|own| own.key().0 <= now) {
            let ((time, id), state) = first.remove_entry();
            self.now = time;
            if self.items.get(&id).is_some_and(|own| own["State"] == state) {
                self.leave(&id, state);
            }
        }
        self.now = now;
    }

    fn leave(&mut self, id: &str, state: &str) {
        let passage = PASSAGES.iter().find(|own| (own.0, own.1) == (kind_of(id), state));
        match (kind_of(id), passage.expect("the state passes").3) {
            (_, "") => drop(self.items.remove(id)),
            ("i", _) if state == "running" => self.boot(id),
            (kind, next) => {
                self.enter(id, next);
                match (kind, next) {
                    ("i", "stopped") => self.halt(id),
                    ("i", "running") => self.power_on(id),
                    ("i", "terminated") => self.terminate(id),
                    ("nat", "deleted") => self.close_nat(id),
                    _ => {}
                }
            }
        }
    }
}
