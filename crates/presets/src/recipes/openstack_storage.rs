//! The CSI driver for Cinder. Its nodes' part needs no credential.

use serde_json::json;

use super::openstack_controller::{REPOSITORY, mounts, volumes};
use super::{SYSTEM, default_class, login_mark};
use crate::pins::Pins;
use crate::{Facts, Recipe, placement, proxy};

pub(super) fn recipe(facts: &Facts<'_>) -> Recipe {
    let spec = facts.spec;
    let controller = json!({
        "podAnnotations": placement::safe_to_evict(login_mark(facts)),
        "nodeSelector": placement::control_planes(),
        "tolerations": placement::tolerations(spec, &[]),
    });
    let plugin = json!({
        "volumes": volumes(),
        "volumeMounts": mounts(),
        "extraEnv": proxy::environment(spec),
        "controllerPlugin": controller,
    });
    // The chart's own classes do not wait for the pod's zone.
    let class = default_class("cinder.csi.openstack.org").to_string();
    let values = json!({
        "clusterID": facts.cluster,
        "secret": {"enabled": false, "hostMount": false},
        "csi": {"plugin": plugin},
        "storageClass": {"enabled": false, "custom": class},
        "priorityClassName": "system-node-critical",
    });
    Recipe {
        release: "openstack-cinder-csi",
        namespace: SYSTEM,
        repository: Some(REPOSITORY),
        chart: "openstack-cinder-csi",
        version: Pins::of(spec).openstack_storage_chart,
        values,
        objects: Vec::new(),
    }
}
