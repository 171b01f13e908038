//! The cloud controller of Outscale, and the Secret that it shares with the CSI driver.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{SYSTEM, login_mark};
use crate::pins::{OUTSCALE_CONTROLLER_CHART, Pins};
use crate::{Facts, Recipe, placement, proxy};

pub(crate) const OUTSCALE_SECRET: &str = "outscale-key";

fn secret(login: (&str, &str)) -> Value {
    let (access_key, secret_key) = (STANDARD.encode(login.0), STANDARD.encode(login.1));
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": OUTSCALE_SECRET, "namespace": SYSTEM},
        "data": {"access_key": access_key, "secret_key": secret_key},
    })
}

pub(super) fn recipe(facts: &Facts<'_>) -> Recipe {
    let image = Pins::of(facts.spec).outscale_controller_image;
    let (url, except) = proxy::of(facts.spec).unwrap_or_default();
    let values = json!({
        "image": {"tag": image},
        // A VM gets the tag that would tell it only after its first boot.
        "customClusterID": facts.cluster,
        "oscSecretName": OUTSCALE_SECRET,
        "httpsProxy": url,
        "noProxy": except,
        "verbose": 3,
        "podLabels": login_mark(facts),
        "nodeSelector": placement::control_planes(),
        "tolerations": placement::any_taint(),
    });
    Recipe {
        release: "osc-cloud-controller-manager",
        namespace: SYSTEM,
        repository: None,
        chart: "oci://registry-1.docker.io/outscalehelm/osc-cloud-controller-manager",
        version: OUTSCALE_CONTROLLER_CHART,
        values,
        objects: facts.login.into_iter().map(secret).collect(),
    }
}
