//! The `openstack` provider. The command makes each server, and reaches it by SSH.
//!
//! Each file under `resources` proposes the changes to one kind of resource, with no I/O. A change
//! that needs another's id is in a later stage, and so follows from a listing that has that id.

mod api;
mod blockers;
mod checks;
mod controller;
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

pub use api::Surroundings;
pub use infrastructure::Observation;
pub use listing::Listing;
pub use provider::Openstack;
pub use resources::Change;

pub const CAPABILITIES: Capabilities = Capabilities {
    blank_machines: true,
    joins_by_itself: false,
    outside_clouds: false,
    honoured: &[
        "tags",
        "network.cidr",
        "access.api.exposure",
        "access.api.port",
        "access.api.from",
        "access.ssh",
        "access.ingress",
        "access.nodePorts",
        "access.rules",
        "NODE.machine",
        "NODE.image",
        "NODE.disk.size",
        "NODE.disk.type",
        "NODE.zones",
        "NODE.publicAddress",
        "NODE.securityGroups",
        "NODE.tags",
        "NODE.cloudInit",
        "hooks",
        "addons.cloudController.credentials",
    ],
    meaningless: &[
        "access.api.endpoint",
        "controlPlane.subnet",
        "controlPlane.firstAddress",
        "pools.*.autoscale",
        "pools.*.spot",
        "NODE.disk.iops",
        "NODE.iam",
    ],
};
