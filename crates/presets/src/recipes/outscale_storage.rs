//! The CSI driver for Outscale's volumes.

use serde_json::json;

use super::{OUTSCALE_SECRET, SYSTEM, default_class, login_mark};
use crate::pins::OUTSCALE_STORAGE_CHART;
use crate::{Facts, Recipe, placement, proxy};

pub(super) fn recipe(facts: &Facts<'_>, region: &str) -> Recipe {
    let spec = facts.spec;
    let (url, except) = proxy::of(spec).unwrap_or_default();
    // The driver does not mark a volume as the cluster's by itself.
    let tag = format!("OscK8sClusterID/{}", facts.cluster);
    let cloud = json!({
        "region": region,
        "credentials": {"secretName": OUTSCALE_SECRET},
        "httpsProxy": url,
        "noProxy": except,
    });
    let controller = json!({
        "replicas": placement::replicas(spec),
        "podAnnotations": placement::safe_to_evict(login_mark(facts)),
        "nodeSelector": placement::control_planes(),
        "tolerateAllTaints": false,
        "tolerations": placement::tolerations(spec, &[]),
    });
    let values = json!({
        "driver": {"extraVolumeTags": {tag: "owned"}},
        "cloud": cloud,
        "controller": controller,
    });
    let mut class = default_class("bsu.csi.outscale.com");
    class["parameters"] = json!({"type": "gp2"});
    Recipe {
        release: "osc-bsu-csi-driver",
        namespace: SYSTEM,
        repository: None,
        chart: "oci://registry-1.docker.io/outscalehelm/osc-bsu-csi-driver",
        version: OUTSCALE_STORAGE_CHART,
        values,
        objects: vec![class],
    }
}
