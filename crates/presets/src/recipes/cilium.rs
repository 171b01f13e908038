//! Cilium, with VXLAN, beside kube-proxy.

use kubewright_spec::Spec;
use serde_json::json;

use super::SYSTEM;
use crate::pins::Pins;
use crate::{Recipe, placement};

/// Its operator has to run before any node is Ready.
const FIRST_TAINTS: [&str; 2] =
    ["node.kubernetes.io/not-ready", "node.cloudprovider.kubernetes.io/uninitialized"];

pub(super) fn recipe(spec: &Spec) -> Recipe {
    let tolerations = placement::tolerations(spec, &FIRST_TAINTS);
    let values = json!({
        "ipam": {"mode": "kubernetes"},
        "routingMode": "tunnel",
        "tunnelProtocol": "vxlan",
        "kubeProxyReplacement": "false",
        // It serves host ports by itself only in kube-proxy's place.
        "cni": {"chainingMode": "portmap"},
        // These probes need ICMP, which no cloud's firewall admits, and only feed a report.
        "healthChecking": false,
        "endpointHealthChecking": {"enabled": false},
        // The chart would make new certificates for it each time.
        "hubble": {"enabled": false},
        "operator": {"replicas": placement::replicas(spec), "tolerations": tolerations},
    });
    Recipe {
        release: "cilium",
        namespace: SYSTEM,
        repository: Some("https://helm.cilium.io"),
        chart: "cilium",
        version: Pins::of(spec).cilium_chart,
        values,
        objects: Vec::new(),
    }
}
