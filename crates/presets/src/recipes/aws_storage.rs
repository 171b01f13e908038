//! The CSI driver for EBS.

use serde_json::{Value, json};

use super::{IS_DEFAULT_CLASS, STORAGE_CLASS, SYSTEM};
use crate::pins::AWS_STORAGE_CHART;
use crate::placement::CONTROL_PLANE;
use crate::{Facts, Kind, Recipe, placement, proxy};

/// The controller gets the machine's role only on the host's network, for which the chart has no
/// value. It prints the priority class unquoted, among the pod's own keys.
const PRIORITY_AND_HOST_NETWORK: &str = "system-cluster-critical\n      hostNetwork: true";

pub(super) fn recipe(facts: &Facts<'_>, region: &str) -> Recipe {
    let spec = facts.spec;
    let controller = json!({
        "region": region,
        "k8sTagClusterId": facts.cluster,
        "env": proxy::environment(spec),
        "priorityClassName": PRIORITY_AND_HOST_NETWORK,
        "podAnnotations": placement::safe_to_evict(json!({})),
        "replicaCount": placement::replicas(spec),
        "nodeSelector": placement::control_planes(),
        "tolerations": placement::tolerations(spec, &[]),
    });
    let class = json!({
        "name": STORAGE_CLASS,
        "annotations": {IS_DEFAULT_CLASS: "true"},
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": true,
        "parameters": {"type": "gp3", "encrypted": "true"},
    });
    let node = if Kind::CloudController.is_on(spec) { by_labels() } else { by_metadata() };
    let values = json!({
        "controller": controller,
        "node": node,
        "storageClasses": [class],
        "helmTester": {"enabled": false},
    });
    Recipe {
        release: "aws-ebs-csi-driver",
        namespace: SYSTEM,
        repository: Some("https://kubernetes-sigs.github.io/aws-ebs-csi-driver"),
        chart: "aws-ebs-csi-driver",
        version: AWS_STORAGE_CHART,
        values,
        objects: Vec::new(),
    }
}

/// The nodes' part learns its zone and type from what the cloud controller puts on its Node.
fn by_labels() -> Value {
    json!({"enableWindows": false, "metadataSources": "kubernetes"})
}

/// On the host's network it wants the controller's port, so it stays off the control planes.
fn by_metadata() -> Value {
    let workers = json!({"matchExpressions": [{"key": CONTROL_PLANE, "operator": "DoesNotExist"}]});
    let required = json!({"nodeSelectorTerms": [workers]});
    json!({
        "enableWindows": false,
        "metadataSources": "imds",
        "hostNetwork": true,
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
    })
}
