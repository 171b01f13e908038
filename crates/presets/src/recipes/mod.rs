//! A file for each chart.

mod autoscaler;
mod aws_controller;
mod aws_storage;
mod calico;
mod cilium;
mod metrics_server;
mod openstack_controller;
mod openstack_storage;
mod outscale_controller;
mod outscale_storage;
mod traefik;

use kubewright_spec::{NetworkPlugin, Provider};
use serde_json::{Value, json};

pub(crate) use self::outscale_controller::OUTSCALE_SECRET;
pub(crate) use self::traefik::ingress_ports;
use crate::{Facts, Kind, Recipe};

const SYSTEM: &str = "kube-system";
const STORAGE_CLASS: &str = "standard";
const IS_DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

/// Only for a preset that [is on](Kind::is_on).
pub fn recipe(kind: Kind, facts: &Facts<'_>) -> Recipe {
    let spec = facts.spec;
    match (kind, &spec.provider) {
        (Kind::PodNetwork, _) if spec.network.plugin == NetworkPlugin::Calico => {
            calico::recipe(spec)
        }
        (Kind::PodNetwork, _) => cilium::recipe(spec),
        (Kind::CloudController, Provider::Aws(own)) => aws_controller::recipe(facts, &own.region),
        (Kind::CloudController, Provider::Openstack(_)) => openstack_controller::recipe(facts),
        (Kind::CloudController, Provider::Outscale(_)) => outscale_controller::recipe(facts),
        (Kind::Storage, Provider::Aws(own)) => aws_storage::recipe(facts, &own.region),
        (Kind::Storage, Provider::Openstack(_)) => openstack_storage::recipe(facts),
        (Kind::Storage, Provider::Outscale(own)) => outscale_storage::recipe(facts, &own.region),
        (Kind::Autoscaler, Provider::Aws(own)) => autoscaler::recipe(facts, &own.region),
        (Kind::MetricsServer, _) => metrics_server::recipe(spec),
        (Kind::Traefik, _) => traefik::recipe(spec),
        (Kind::CloudController | Kind::Storage | Kind::Autoscaler, _) => {
            unreachable!("`{}` is never on with this provider", kind.key())
        }
    }
}

/// A volume is made only once its pod has a node, and so a zone.
fn default_class(provisioner: &str) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": STORAGE_CLASS, "annotations": {IS_DEFAULT_CLASS: "true"}},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": true,
    })
}

/// A label or an annotation that restarts pods when their login changes.
fn login_mark(facts: &Facts<'_>) -> Value {
    // A label's value is short, and a chart might print one of digits alone as a number.
    let mark = format!("digest-{:0<16.16}", facts.login_digest);
    json!({"kubewright/login": mark})
}
