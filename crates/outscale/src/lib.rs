//! The `outscale` provider. The command makes each VM, and reaches it by SSH.
//!
//! Each file under `resources` proposes the changes to one kind of resource, with no I/O.

mod api;
mod blockers;
mod checks;
mod creations;
mod host_keys;
mod infrastructure;
mod layout;
mod listing;
mod lookups;
mod network_map;
mod part;
mod proposal;
mod provider;
mod quota;
mod removal;
mod resources;

use kubewright_plan::Capabilities;

pub use infrastructure::Observation;
pub use listing::Listing;
pub use provider::Outscale;
pub use resources::Change;

pub const CAPABILITIES: Capabilities = Capabilities {
    blank_machines: true,
    joins_by_itself: false,
    outside_clouds: false,
    honoured: &[
        "tags",
        "network.cidr",
        "network.routeServices",
        "access.api.exposure",
        "access.api.port",
        "access.api.from",
        "access.ssh",
        "access.ingress",
        "access.nodePorts",
        "access.rules",
        "controlPlane.subnet",
        "controlPlane.firstAddress",
        "NODE.machine",
        "NODE.image",
        "NODE.bakeImage",
        "NODE.disk",
        "NODE.zones",
        "NODE.publicAddress",
        "NODE.securityGroups",
        "NODE.tags",
        "NODE.cloudInit",
        "hooks",
        "addons.cloudController.credentials",
    ],
    meaningless: &["access.api.endpoint", "pools.*.autoscale", "pools.*.spot", "NODE.iam"],
};
