//! The `outscale` provider, on the lab's emulator, with VMs that boot behind their security groups
//! and route tables.

mod operations;
mod private;
mod public;

use std::collections::BTreeSet;

use kubewright_lab::outscale::Account;
use kubewright_lab::{Cluster, eventually};
use serde_json::{Value, json};

use crate::{set_keys_with_bundle, text};

struct Site {
    user: Cluster,
    account: Account,
    census: Vec<String>,
}

/// An example file's keys, with one control plane.
fn example(file: &str) -> String {
    file[file.find("provider:").expect("it has one")..].replace("count: 3", "count: 1")
}

impl Site {
    fn start(name: &str, keys: &str) -> Self {
        let account = Account::with_machines();
        let mut user = account.user(name);
        user.variables.push(("KUBEWRIGHT_OUTSCALE_RATE", "100".to_owned()));
        user.kubewright("key generate").output();
        set_keys_with_bundle(&user, keys);
        Self { census: account.census(), user, account }
    }

    fn all(&self, noun: &str, filters: &Value) -> Vec<Value> {
        let found = self.account.call(&format!("Read{noun}s"), &json!({"Filters": filters}));
        found[format!("{noun}s")].as_array().expect("it is a list").clone()
    }

    #[track_caller]
    fn vm(&self, name: &str) -> Value {
        let all = self.all("Vm", &json!({"VmStateNames": ["running", "stopped"]}));
        all.into_iter()
            .find(|own| own["Tags"].to_string().contains(&format!(" {name}\"")))
            .expect("it exists")
    }

    #[track_caller]
    fn id(&self, name: &str) -> String {
        text(&self.vm(name)["VmId"])
    }

    fn images(&self) -> Vec<String> {
        self.all("Image", &json!({"AccountIds": [Account::ID]}))
            .iter()
            .map(|own| text(&own["ImageId"]))
            .collect()
    }

    fn connect(&self) {
        self.user.connect_with_kubectl_of(&self.account.container(&self.id("control-plane-1")));
        eventually(|| self.user.kubectl(&["get", "--raw=/readyz"]).result());
    }

    fn pod_range(&self, node: &str) -> String {
        self.user.kubectl(&["get", "node", node, "-ojsonpath={.spec.podCIDR}"]).output()
    }

    /// Each of the cluster's tables has just one route for each node, with the range that it has.
    #[track_caller]
    fn assert_routes(&self, nodes: &[&str]) {
        let wanted: BTreeSet<_> =
            nodes.iter().map(|node| (self.pod_range(node), self.id(node))).collect();
        let tables = self.all("RouteTable", &json!({"TagKeys": ["kubewright.owner"]}));
        assert_eq!(tables.len(), 2);
        for table in tables {
            let routes = table["Routes"].as_array().into_iter().flatten();
            let routes = routes.map(|own| {
                (
                    text(&own["DestinationIpRange"]),
                    own["VmId"].as_str().unwrap_or_default().to_owned(),
                )
            });
            assert_eq!(
                routes.filter(|(range, _)| range.ends_with("/24")).collect::<BTreeSet<_>>(),
                wanted
            );
        }
    }

    fn assert_destroyed(&self) {
        self.user.kubewright("destroy --yes").output();
        assert_eq!(self.account.census(), self.census);
    }
}
