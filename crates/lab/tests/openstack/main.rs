//! The `openstack` provider against the real services, where servers never boot. `real/openstack`
//! boots them.

#[path = "../common/mod.rs"]
mod common;
mod drift;
mod errors;
mod exposure;
mod faults;
mod lifecycle;
mod logins;
mod removal;
mod secrets;

use std::ops::Deref;

use kubewright_lab::openstack::Project;
use kubewright_lab::{assert_contains, eventually, text};
use serde_json::{Value, json};

use self::common::{APPLY, Operator, list};

/// The least that has every kind of resource.
const SMALL: &str = "\
version: 1
name: small
provider:
  openstack: {externalNetwork: public}
kubernetes: {version: 1.34.3}
access:
  api: {from: [198.51.100.0/24]}
  ssh: {via: control-plane, from: [198.51.100.0/24]}
nodeDefaults: {image: lab-image, machine: m1.small}
controlPlane: {count: 1}
";

/// A project, and a user who has a file.
struct Site {
    user: Operator,
    project: Project,
    /// Before the cluster.
    before: Vec<String>,
}

impl Deref for Site {
    type Target = Operator;

    fn deref(&self) -> &Operator {
        &self.user
    }
}

fn operator(project: &Project, file: &str) -> Operator {
    let user = Operator(project.user("openstack"));
    user.kubewright("key generate").output();
    user.write("cluster.yaml", file);
    user
}

impl Site {
    fn new(file: &str) -> Self {
        let project = Project::new();
        Self { user: operator(&project, file), before: project.inventory(), project }
    }

    fn applied(file: &str) -> Self {
        let site = Self::new(file);
        site.apply();
        site
    }

    fn add(&self, keys: &str) {
        self.write("cluster.yaml", &format!("{}{keys}\n", self.file()));
    }

    /// The path starts with a word for the service and its version.
    #[track_caller]
    fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let (word, rest) = path.split_once('/').expect("it has a service");
        let (service, root) = match word {
            "nova" => ("compute", "/v2.1".to_owned()),
            "neutron" => ("network", "/v2.0".to_owned()),
            "octavia" => ("load-balancer", "/v2/lbaas".to_owned()),
            "glance" => ("image", "/v2".to_owned()),
            "cinder" => ("volumev3", format!("/v3/{}", self.project.id())),
            _ => ("identity", format!("/v3/users/{}", self.project.user_id())),
        };
        self.project.call(method, service, &format!("{root}/{rest}"), body)
    }

    #[track_caller]
    fn all(&self, path: &str) -> Vec<Value> {
        let answer = self.call("GET", path, &Value::Null);
        let mut lists = answer.as_object().into_iter().flatten();
        let found = lists.find(|(key, value)| value.is_array() && !key.ends_with("links"));
        list(found.expect("it has a list").1).to_vec()
    }

    /// The one in a listing whose name or description ends so.
    #[track_caller]
    fn named(&self, path: &str, end: &str) -> Value {
        let all = self.all(path);
        let ends_so = |own: &Value, key| own[key].as_str().is_some_and(|text| text.ends_with(end));
        let found = all.iter().find(|own| ends_so(own, "name") || ends_so(own, "description"));
        found.unwrap_or_else(|| panic!("{path} has no {end}: {all:?}")).clone()
    }

    #[track_caller]
    fn id_of(&self, path: &str, end: &str) -> String {
        text(&self.named(path, end)["id"])
    }

    /// Gives its id.
    #[track_caller]
    fn create(&self, path: &str, key: &str, fields: &Value) -> String {
        text(&self.call("POST", path, &json!({key: fields}))[key]["id"])
    }

    #[track_caller]
    fn delete(&self, path: &str) {
        self.call("DELETE", path, &Value::Null);
    }

    /// Until all that is listed there has this status, or under none, has gone.
    #[track_caller]
    fn await_all(&self, path: &str, statuses: &[&str]) {
        eventually(|| {
            let all = self.all(path);
            let status =
                |own: &Value| text(own.get("provisioning_status").unwrap_or(&own["status"]));
            let is_done = all.iter().all(|own| statuses.contains(&status(own).as_str()));
            is_done.then_some(()).ok_or(format!("{all:?}"))
        });
    }

    /// The names in the pool of this listener.
    fn members(&self, listener: &str) -> Vec<String> {
        let pool = text(&self.named("octavia/listeners", listener)["default_pool_id"]);
        let all = self.all(&format!("octavia/pools/{pool}/members"));
        let mut names: Vec<_> = all.iter().map(|own| text(&own["name"])).collect();
        names.sort();
        names
    }

    /// What the project has gained since the start. It has lost nothing.
    #[track_caller]
    fn gained(&self) -> Vec<String> {
        let mut now = self.project.inventory();
        let lost: Vec<_> = self.before.iter().filter(|line| !now.contains(line)).collect();
        assert!(lost.is_empty(), "{lost:#?}");
        now.retain(|line| !self.before.contains(line));
        now
    }

    #[track_caller]
    fn assert_destroyed(&self) {
        self.kubewright("destroy --yes").output();
        assert_eq!(self.gained(), [""; 0]);
    }

    #[track_caller]
    fn assert_plans(&self, parts: &[&str]) {
        let plan = self.plan("").join("\n");
        for part in parts {
            assert_contains(&plan, part);
        }
    }
}
