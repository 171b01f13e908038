//! The `hosts` provider, on blank machines behind a bastion.

mod access;
mod imported;
mod lifecycle;
mod operations;
mod secrets;
mod team;
mod upstream;

use std::net::{Ipv4Addr, TcpListener};

use kubewright_lab::hosts::{Rack, System};
use kubewright_lab::{Cluster, Running, docker, eventually};
use serde_json::Value;

const FIRST_APPLY: &str = "apply --yes --waive host-key";

/// A rack, and a user who has its keys and an age key.
struct Site {
    user: Cluster,
    rack: Rack,
}

impl Site {
    fn start(name: &str, hosts: &[(&str, System)]) -> Self {
        let user = Cluster::without_file(name);
        let rack = Rack::start(&user.path(""), hosts);
        user.kubewright("key generate").output();
        Self { user, rack }
    }

    fn hosts(&self, names: &[&str]) -> String {
        let entry = |name: &&str| format!("{{name: {name}, address: {}}}", self.rack.address(name));
        format!("hosts: [{}]", names.iter().map(entry).collect::<Vec<_>>().join(", "))
    }

    /// `keys` are all but the name, the provider and the access.
    fn file(&self, keys: &str) -> String {
        let (name, (address, port)) = (&self.user.name, self.rack.bastion());
        format!(
            "version: 1\nname: {name}\nprovider: {{hosts: {{}}}}\naccess:\n  ssh:\n    user: admin\n    \
             key: host.key\n    bastion:\n      address: {address}\n      port: {port}\n      user: ops\n      \
             key: bastion.key\n{keys}"
        )
    }

    fn set_keys(&self, keys: &str) {
        self.user.write("cluster.yaml", &self.file(keys));
    }

    /// Gives `user` a kubectl that reaches this control plane by its own context, through OpenSSH.
    fn tunnel(&self, user: &Cluster, node: &str) -> Running {
        user.write("ssh_config", &user.kubewright("ssh-config").output());
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|port| port.local_addr());
        let near = free.expect("a port is free").to_string();
        let forward = format!("-L{near}:127.0.0.1:6443");
        let tunnel = Running::start(
            user.command("ssh").args(["-F", "ssh_config", "-N", &forward, node]),
            "",
        );

        let far = format!("{}:6443", self.rack.address(node));
        user.write("kubeconfig", &user.kubewright("kubeconfig").output().replace(&far, &near));
        let source = format!("{}:/usr/local/bin/kubectl", self.rack.container(node));
        docker::run(&["cp", &source, &user.path("kubectl").to_string_lossy()]).output();
        let context = format!("kubewright-admin@{}.{node}", user.name);
        user.kubectl(&["config", "use-context", &context]).output();
        eventually(|| user.kubectl(&["get", "--raw=/readyz"]).result());
        tunnel
    }
}

#[track_caller]
fn json(user: &Cluster, arguments: &str, code: i32) -> Value {
    let text = user.kubewright(&format!("{arguments} -o json")).with_code(code).stdout;
    serde_json::from_str(&text).expect("it prints JSON")
}
