//! The `openstack` provider, on the real services, with servers that boot behind their security
//! groups.

mod lifecycle;
mod operations;

use kubewright_lab::openstack::Project;
use kubewright_lab::{Cluster, eventually};
use serde_json::Value;

use crate::{set_keys_with_bundle, text};

struct Site {
    user: Cluster,
    project: Project,
    census: Vec<String>,
}

impl Site {
    fn start(name: &str) -> Self {
        let project = Project::with_machines();
        let user = project.user(name);
        user.kubewright("key generate").output();
        Self { census: project.census(), user, project }
    }

    /// `keys` are all but the name, the provider and the artifacts.
    fn set_keys(&self, keys: &str) {
        let head = "provider: {openstack: {externalNetwork: public}}";
        set_keys_with_bundle(&self.user, &format!("{head}\n{keys}"));
    }

    fn all(&self, service: &str, path: &str, key: &str) -> Vec<Value> {
        let answer = self.project.call("GET", service, path, &Value::Null);
        answer[key].as_array().expect("it is a list").clone()
    }

    #[track_caller]
    fn server(&self, name: &str) -> Value {
        let all = self.all("compute", "/v2.1/servers/detail", "servers");
        all.into_iter().find(|own| text(&own["name"]).ends_with(name)).expect("it exists")
    }

    #[track_caller]
    fn id(&self, server: &str) -> String {
        text(&self.server(server)["id"])
    }

    fn address(&self, server: &str) -> String {
        text(&self.server(server)["metadata"]["kubewright.address"])
    }

    /// Of a server or a load balancer.
    #[track_caller]
    fn floating_ip(&self, name: &str) -> String {
        let all = self.all("network", "/v2.0/floatingips", "floatingips");
        let own = all.iter().find(|own| text(&own["description"]).ends_with(name));
        text(&own.expect("it has one")["floating_ip_address"])
    }

    /// The pool holds the addresses of just these servers.
    #[track_caller]
    fn assert_members(&self, pool: &str, servers: &[&str]) {
        let pools = self.all("load-balancer", "/v2/lbaas/pools", "pools");
        let pool = pools.iter().find(|own| text(&own["name"]).ends_with(pool)).expect("it exists");
        let path = format!("/v2/lbaas/pools/{}/members", text(&pool["id"]));
        let members = self.all("load-balancer", &path, "members");
        let mut found: Vec<_> = members.iter().map(|own| text(&own["address"])).collect();
        let mut wanted: Vec<_> = servers.iter().map(|name| self.address(name)).collect();
        found.sort();
        wanted.sort();
        assert_eq!(found, wanted);
    }

    fn connect(&self) {
        self.user.connect_with_kubectl_of(&self.project.container(&self.id("control-plane-1")));
        eventually(|| self.user.kubectl(&["get", "--raw=/readyz"]).result());
    }

    fn assert_destroyed(&self) {
        self.user.kubewright("destroy --yes").output();
        assert_eq!(self.project.census(), self.census);
    }
}
