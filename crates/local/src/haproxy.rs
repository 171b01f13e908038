//! The load balancer's configuration.

use std::fmt::Write as _;

use kubewright_node::API_SERVER_PORT;

use crate::resources::BalancerSpec;

/// A server counts as up from the start and after one good check, and a connection that it
/// refuses goes to the next. So a client gets through whenever any API server listens.
pub(crate) fn config(spec: &BalancerSpec) -> String {
    let mut config = format!(
        "global
    maxconn 1000
    nbthread 1
listen api
    mode tcp
    bind :{API_SERVER_PORT}
    timeout connect 1s
    timeout check 5s
    timeout client 4h
    timeout server 4h
    retries {retries}
    option redispatch 1
    option httpchk GET /readyz
    default-server check check-ssl verify none inter 1s downinter 500ms rise 1 fall 2
",
        retries = spec.backends.len(),
    );
    for (name, address) in &spec.backends {
        let _ = writeln!(config, "    server {name} {address}:{API_SERVER_PORT}");
    }
    config
}
