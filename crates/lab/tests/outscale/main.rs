//! The `outscale` provider against the lab's emulator, where VMs never boot. `real/outscale` boots them.

mod adoption;
#[path = "../common/mod.rs"]
mod common;
mod drift;
mod emulator;
mod errors;
mod exposure;
mod faults;
mod lifecycle;
mod removal;
mod secrets;

use std::ops::Deref;

use kubewright_lab::outscale::Account;
use kubewright_lab::{assert_contains, text};
use serde_json::{Value, json};

use self::common::{APPLY, Operator, list};

const PUBLIC: &str = include_str!("../../../../examples/outscale-public.yaml");
const PUBLIC_CLOUD: &str = "\
version: 1
name: open
provider:
  outscale: {region: eu-west-2, mode: public-cloud}
kubernetes: {version: 1.34.3}
access:
  api: {from: [198.51.100.0/24]}
  ssh: {from: [198.51.100.0/24]}
  ingress: {from: [0.0.0.0/0], loadBalancer: true}
nodeDefaults: {image: ami-12345678, machine: tinav6.c2r4p1}
controlPlane: {count: 1}
pools: {web: {count: 1}}
";
/// The least that has every kind of resource of a Net.
const SMALL: &str = "\
version: 1
name: small
provider:
  outscale: {region: eu-west-2, zones: [eu-west-2a]}
kubernetes: {version: 1.34.3}
access:
  api: {from: [198.51.100.0/24]}
  ssh: {from: [198.51.100.0/24]}
nodeDefaults: {image: ami-12345678, machine: tinav6.c2r4p1}
controlPlane: {count: 1}
";

/// Baking needs a machine that boots.
fn private() -> String {
    include_str!("../../../../examples/outscale-private.yaml").replace("  bakeImage: true\n", "")
}

/// An account, and a user who has a file.
struct Site {
    user: Operator,
    account: Account,
    before: Vec<String>,
}

impl Deref for Site {
    type Target = Operator;

    fn deref(&self) -> &Operator {
        &self.user
    }
}

fn operator(account: &Account, file: &str) -> Operator {
    let mut user = Operator(account.user("outscale"));
    user.0.variables.push(("KUBEWRIGHT_OUTSCALE_RATE", "1000".to_owned()));
    user.kubewright("key generate").output();
    user.write("cluster.yaml", file);
    std::fs::create_dir(user.path("playbooks")).expect("the folder is new");
    user.write("playbooks/harden.yaml", include_str!("../../../../examples/playbooks/harden.yaml"));
    user
}

impl Site {
    /// The account has somebody else's untagged resources, just like those that we make first.
    fn new(file: &str) -> Self {
        let account = Account::start();
        plant_strangers(&account);
        Self { user: operator(&account, file), before: account.census(), account }
    }

    fn applied(file: &str) -> Self {
        let site = Self::new(file);
        site.apply();
        site
    }

    fn add(&self, keys: &str) {
        self.write("cluster.yaml", &format!("{}{keys}\n", self.file()));
    }

    /// Gives the id.
    #[track_caller]
    fn create(&self, noun: &str, body: &Value) -> String {
        text(&self.account.call(&format!("Create{noun}"), body)[noun][format!("{noun}Id")])
    }

    #[track_caller]
    fn create_vm(&self, subnet: &str) -> String {
        text(
            &self
                .account
                .call("CreateVms", &json!({"ImageId": Account::IMAGE, "SubnetId": subnet}))["Vms"]
                [0]["VmId"],
        )
    }

    fn all(&self, noun: &str) -> Vec<Value> {
        let found = self.account.call(&format!("Read{noun}s"), &json!({}));
        let is_live = |own: &&Value| own["State"] != "terminated" && own["State"] != "deleted";
        list(&found[format!("{noun}s")]).iter().filter(is_live).cloned().collect()
    }

    /// The cluster's resource that has this part.
    #[track_caller]
    fn part(&self, noun: &str, name: &str) -> Value {
        let is_it = |own: &Value| {
            tag(own, "kubewright.owner").is_some_and(|mark| mark.ends_with(&format!(" {name}")))
        };
        self.all(noun)
            .into_iter()
            .find(is_it)
            .unwrap_or_else(|| panic!("there is no {noun} {name}"))
    }

    #[track_caller]
    fn id_of(&self, noun: &str, name: &str) -> String {
        text(&self.part(noun, name)[format!("{noun}Id")])
    }

    fn gained(&self) -> Vec<String> {
        let now = self.account.census();
        let lost: Vec<_> = self.before.iter().filter(|line| !now.contains(line)).collect();
        assert_eq!(lost, [""; 0]);
        now.into_iter().filter(|line| !self.before.contains(line)).collect()
    }

    fn count(&self, kind: &str) -> usize {
        self.gained().iter().filter(|line| line.split(' ').next() == Some(kind)).count()
    }

    #[track_caller]
    fn assert_destroyed(&self) {
        self.kubewright("destroy --yes").output();
        assert_eq!(self.gained(), [""; 0]);
    }
}

fn plant_strangers(account: &Account) {
    account.call("CreateNet", &json!({"IpRange": "10.0.0.0/16"}));
    account.call("CreateInternetService", &json!({}));
    account.call("CreatePublicIp", &json!({}));
}

fn tag(resource: &Value, key: &str) -> Option<String> {
    resource["Tags"].as_array()?.iter().find(|own| own["Key"] == key).map(|own| text(&own["Value"]))
}
