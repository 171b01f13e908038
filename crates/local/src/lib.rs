//! The `local` provider: nodes are systemd containers in Docker, and HAProxy fronts the API.

mod addresses;
mod change;
mod converge;
mod docker;
mod exec;
mod haproxy;
mod labels;
mod listing;
mod resources;

use kubewright_plan::Capabilities;

pub use docker::{Local, docker};
pub use resources::{Change, Resources};

pub const CAPABILITIES: Capabilities = Capabilities {
    blank_machines: false,
    honoured: &["network.cidr", "access.api.port"],
    meaningless: &[
        "tags",
        "network.routeServices",
        "access.api.exposure",
        "access.api.from",
        "access.api.endpoint",
        "access.ssh",
        "access.ingress",
        "access.nodePorts",
        "access.rules",
        "controlPlane.subnet",
        "controlPlane.firstAddress",
        "pools.*.autoscale",
        "pools.*.spot",
        "NODE.machine",
        "NODE.image",
        "NODE.bakeImage",
        "NODE.disk",
        "NODE.zones",
        "NODE.publicAddress",
        "NODE.securityGroups",
        "NODE.iam",
        "NODE.tags",
        "NODE.cloudInit",
        "hooks.*.ansible",
    ],
};
