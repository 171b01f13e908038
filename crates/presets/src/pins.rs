//! The one table of the presets' versions. A chart brings its own images, but for those named here.

use kubewright_spec::Spec;

pub(crate) const AWS_CONTROLLER_CHART: &str = "0.0.11";
pub(crate) const AWS_STORAGE_CHART: &str = "2.64.0";
pub(crate) const AUTOSCALER_CHART: &str = "9.59.0";
pub(crate) const OUTSCALE_CONTROLLER_CHART: &str = "0.7.0";
pub(crate) const OUTSCALE_STORAGE_CHART: &str = "2.1.0";
pub(crate) const METRICS_SERVER_CHART: &str = "3.13.1";
pub(crate) const TRAEFIK_CHART: &str = "41.3.0";
/// From 3.32, its CRDs are a chart of their own that has to come first.
pub(crate) const CALICO_CHART: &str = "v3.31.7";

/// What follows the minor of Kubernetes.
pub(crate) struct Pins {
    minor: u32,
    pub(crate) aws_controller_image: &'static str,
    pub(crate) autoscaler_image: &'static str,
    pub(crate) openstack_controller_chart: &'static str,
    pub(crate) openstack_storage_chart: &'static str,
    pub(crate) outscale_controller_image: &'static str,
    pub(crate) cilium_chart: &'static str,
}

const NEWEST: Pins = Pins {
    minor: 36,
    aws_controller_image: "v1.36.1",
    autoscaler_image: "v1.36.1",
    openstack_controller_chart: "2.36.0",
    openstack_storage_chart: "2.36.0",
    outscale_controller_image: "v1.36.7",
    cilium_chart: "1.20.0",
};

const PINS: &[Pins] = &[
    Pins {
        minor: 33,
        aws_controller_image: "v1.33.4",
        autoscaler_image: "v1.33.6",
        openstack_controller_chart: "2.33.1",
        openstack_storage_chart: "2.33.1",
        outscale_controller_image: "v1.33.7",
        cilium_chart: "1.19.6",
    },
    Pins {
        minor: 34,
        aws_controller_image: "v1.34.3",
        autoscaler_image: "v1.34.5",
        openstack_controller_chart: "2.34.2",
        openstack_storage_chart: "2.34.3",
        outscale_controller_image: "v1.34.7",
        cilium_chart: "1.19.6",
    },
    Pins {
        minor: 35,
        aws_controller_image: "v1.35.2",
        autoscaler_image: "v1.35.2",
        openstack_controller_chart: "2.35.0",
        openstack_storage_chart: "2.35.0",
        outscale_controller_image: "v1.35.7",
        cilium_chart: "1.19.6",
    },
    NEWEST,
    // None of them is known to have a release for it.
    Pins { minor: 37, ..NEWEST },
];

impl Pins {
    pub(crate) fn of(spec: &Spec) -> &'static Self {
        let minor = spec.kubernetes.version.minor;
        PINS.iter().find(|pins| pins.minor == minor).expect("every supported minor has pins")
    }
}
