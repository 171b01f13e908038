//! Traefik, on the ingress ports of each node, where the load balancer sends its connections.

use std::collections::BTreeSet;

use kubewright_spec::Spec;
use serde_json::{Map, Value, json};

use crate::Recipe;
use crate::pins::TRAEFIK_CHART;

/// The chart's entry points, each with the ports that it may get. It gets the first that is there.
const ENTRY_POINTS: [(&str, [u16; 2]); 2] = [("web", [80, 8080]), ("websecure", [443, 8443])];
/// In the pod, where Traefik is not root and the chart's own ports are lower.
const FIRST_FREE_PORT: u16 = 10000;

pub(crate) fn ingress_ports(spec: &Spec) -> BTreeSet<u16> {
    let ports = &spec.access.ingress.ports;
    if ports.is_empty() { BTreeSet::from([80, 443]) } else { ports.iter().copied().collect() }
}

fn entry_points(spec: &Spec) -> Map<String, Value> {
    let (mut left, mut points) = (ingress_ports(spec), Map::new());
    for (name, usual) in ENTRY_POINTS {
        if let Some(port) = usual.iter().find_map(|port| left.take(port)) {
            points.insert(name.to_owned(), json!({"hostPort": port}));
        }
    }
    for (port, inside) in left.into_iter().zip(FIRST_FREE_PORT..=u16::MAX) {
        let point = json!({"port": inside, "hostPort": port, "protocol": "TCP"});
        points.insert(format!("tcp-{port}"), point);
    }
    points
}

pub(super) fn recipe(spec: &Spec) -> Recipe {
    let values = json!({
        "deployment": {"kind": "DaemonSet"},
        "ports": entry_points(spec),
        // A second pod on a node would find its ports taken.
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}},
        // The cloud controller would make a second load balancer.
        "service": {"spec": {"type": "ClusterIP"}},
        "providers": {"kubernetesIngress": {"publishedService": {"enabled": false}}},
        "global": {"checkNewVersion": false},
    });
    Recipe {
        release: "traefik",
        namespace: "traefik",
        repository: Some("https://traefik.github.io/charts"),
        chart: "traefik",
        version: TRAEFIK_CHART,
        values,
        objects: Vec::new(),
    }
}
