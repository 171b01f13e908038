//! The `aws` provider. Every machine is launched by an autoscaling group, and joins from the
//! cluster's bucket.
//!
//! Each file under `resources` lists one kind of resource, proposes its changes with no I/O, and
//! makes them.

mod api;
mod blockers;
mod depot;
mod infrastructure;
mod layout;
mod listing;
mod lookups;
mod map;
mod names;
mod part;
mod policy;
mod proposal;
mod provider;
mod reach;
mod removal;
mod resources;
mod tags;
mod user_data;

use kubewright_plan::Capabilities;

pub use api::log_in;
pub use infrastructure::Observation;
pub use listing::Listing;
pub use provider::Aws;
pub use resources::Change;

pub const CAPABILITIES: Capabilities = Capabilities {
    blank_machines: true,
    joins_by_itself: true,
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
        "pools.*.autoscale",
        "pools.*.spot",
        "NODE.machine",
        "NODE.image",
        "NODE.disk",
        "NODE.zones",
        "NODE.publicAddress",
        "NODE.securityGroups",
        "NODE.iam",
        "NODE.tags",
        "NODE.cloudInit",
        "hooks",
    ],
    meaningless: &["access.api.endpoint", "controlPlane.subnet", "controlPlane.firstAddress"],
};
