//! How pods are put on the control planes, which alone have the cloud's rights.

use std::collections::BTreeSet;

use kubewright_spec::Spec;
use serde_json::{Value, json};

pub(crate) const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

pub(crate) fn control_planes() -> Value {
    json!({CONTROL_PLANE: ""})
}

/// For a controller's DaemonSet, which has to start before any node is Ready.
pub(crate) fn any_taint() -> Value {
    json!([{"operator": "Exists"}])
}

/// Those of the control planes, and `more`. A Deployment that bore every taint would come back to a
/// node that is being drained.
pub(crate) fn tolerations(spec: &Spec, more: &[&str]) -> Value {
    let settings = spec.control_plane_settings();
    let mut keys = BTreeSet::from([CONTROL_PLANE]);
    keys.extend(settings.taints().iter().map(|taint| taint.key.as_str()));
    keys.extend(more.iter().copied());
    keys.into_iter().map(|key| json!({"key": key, "operator": "Exists"})).collect()
}

/// Of a controller that elects a leader: a standby, where there is a node for it.
pub(crate) fn replicas(spec: &Spec) -> u32 {
    spec.control_plane_count().min(2)
}

/// For a pod whose `emptyDir` holds only a socket or the like, and would stop a drain.
pub(crate) fn safe_to_evict(mut annotations: Value) -> Value {
    annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = json!("true");
    annotations
}
