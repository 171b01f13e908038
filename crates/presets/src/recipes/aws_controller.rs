//! The cloud controller of AWS.

use serde_json::json;

use super::SYSTEM;
use crate::pins::{AWS_CONTROLLER_CHART, Pins};
use crate::{Facts, Recipe, placement, proxy};

pub(super) fn recipe(facts: &Facts<'_>, region: &str) -> Recipe {
    let image = Pins::of(facts.spec).aws_controller_image;
    let cluster_name = format!("--cluster-name={}", facts.cluster);
    let mut environment = proxy::environment(facts.spec);
    environment.push(json!({"name": "AWS_REGION", "value": region}));
    let values = json!({
        "image": {"tag": image},
        "args": [
            "--v=2",
            "--cloud-provider=aws",
            "--configure-cloud-routes=false",
            "--bind-address=127.0.0.1",
            cluster_name,
        ],
        "env": environment,
        // Only there does it get the machine's role.
        "hostNetworking": true,
        "nodeSelector": placement::control_planes(),
        "tolerations": placement::any_taint(),
    });
    Recipe {
        release: "aws-cloud-controller-manager",
        namespace: SYSTEM,
        repository: Some("https://kubernetes.github.io/cloud-provider-aws"),
        chart: "aws-cloud-controller-manager",
        version: AWS_CONTROLLER_CHART,
        values,
        objects: Vec::new(),
    }
}
