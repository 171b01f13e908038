//! The cloud controller of OpenStack. Its settings are files that the provider puts on the control
//! planes.

use serde_json::{Value, json};

use super::{SYSTEM, login_mark};
use crate::pins::Pins;
use crate::{Facts, Recipe, placement, proxy};

pub(super) const REPOSITORY: &str = "https://kubernetes.github.io/cloud-provider-openstack";
const SETTINGS: &str = "/etc/kubernetes/cloud.conf";
const AUTHORITY: &str = "/etc/kubernetes/cloud-ca.pem";

/// A file that a node lacks is made empty: the authority is optional, and workers have neither.
pub(super) fn volumes() -> Value {
    json!([
        {"name": "settings", "hostPath": {"path": SETTINGS, "type": "FileOrCreate"}},
        {"name": "authority", "hostPath": {"path": AUTHORITY, "type": "FileOrCreate"}},
    ])
}

pub(super) fn mounts() -> Value {
    json!([
        {"name": "settings", "mountPath": "/etc/config/cloud.conf", "readOnly": true},
        {"name": "authority", "mountPath": AUTHORITY, "readOnly": true},
    ])
}

pub(super) fn recipe(facts: &Facts<'_>) -> Recipe {
    let values = json!({
        "cluster": {"name": facts.cluster},
        "enabledControllers": ["cloud-node", "cloud-node-lifecycle", "service"],
        "secret": {"enabled": false, "create": false},
        // These replace the chart's own, which would mount the cluster's CA keys.
        "extraVolumes": volumes(),
        "extraVolumeMounts": mounts(),
        "extraEnv": proxy::environment(facts.spec),
        "podAnnotations": login_mark(facts),
        // Only root may read the settings.
        "podSecurityContext": {"runAsUser": 0},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        "dnsPolicy": "Default",
        "priorityClassName": "system-node-critical",
        "nodeSelector": placement::control_planes(),
        "tolerations": placement::any_taint(),
    });
    Recipe {
        release: "openstack-cloud-controller-manager",
        namespace: SYSTEM,
        repository: Some(REPOSITORY),
        chart: "openstack-cloud-controller-manager",
        version: Pins::of(facts.spec).openstack_controller_chart,
        values,
        objects: Vec::new(),
    }
}
