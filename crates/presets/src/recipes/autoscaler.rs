//! The cluster autoscaler, which finds the pools' groups at AWS by their tags.

use std::collections::BTreeMap;

use serde_json::json;

use super::SYSTEM;
use crate::pins::{AUTOSCALER_CHART, Pins};
use crate::{Facts, Recipe, placement, proxy};

pub(super) fn recipe(facts: &Facts<'_>, region: &str) -> Recipe {
    let spec = facts.spec;
    let image = Pins::of(spec).autoscaler_image;
    let variables: BTreeMap<_, _> = proxy::variables(spec).into_iter().collect();
    let values = json!({
        "fullnameOverride": "cluster-autoscaler",
        "image": {"tag": image},
        "cloudProvider": "aws",
        "awsRegion": region,
        "autoDiscovery": {"clusterName": facts.cluster},
        "extraEnv": variables,
        // Only there does it get the machine's role. A second pod would find its port taken.
        "hostNetwork": true,
        "dnsPolicy": "Default",
        "updateStrategy": {"type": "Recreate"},
        "nodeSelector": placement::control_planes(),
        "tolerations": placement::tolerations(spec, &[]),
    });
    Recipe {
        release: "cluster-autoscaler",
        namespace: SYSTEM,
        repository: Some("https://kubernetes.github.io/autoscaler"),
        chart: "cluster-autoscaler",
        version: AUTOSCALER_CHART,
        values,
        objects: Vec::new(),
    }
}
