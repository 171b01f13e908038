//! metrics-server.

use kubewright_spec::Spec;
use serde_json::json;

use super::SYSTEM;
use crate::pins::METRICS_SERVER_CHART;
use crate::{Recipe, placement};

pub(super) fn recipe(spec: &Spec) -> Recipe {
    let values = json!({
        // Kubelets serve with certificates that they have signed themselves.
        "args": ["--kubelet-insecure-tls"],
        "podAnnotations": placement::safe_to_evict(json!({})),
        "tolerations": placement::tolerations(spec, &[]),
    });
    Recipe {
        release: "metrics-server",
        namespace: SYSTEM,
        repository: Some("https://kubernetes-sigs.github.io/metrics-server"),
        chart: "metrics-server",
        version: METRICS_SERVER_CHART,
        values,
        objects: Vec::new(),
    }
}
