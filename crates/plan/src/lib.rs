//! The planner: from intent and inventory to steps. It does no I/O and reads no clock.

mod apply;
mod destroy;
mod fleet;
pub mod flows;
mod health;
mod intent;
mod inventory;
mod lint;
mod rancher;
mod record;
mod refusal;
mod roster;
mod step;

pub use apply::{Extent, plan_apply};
pub use destroy::plan_destroy;
pub use fleet::{Fleet, Group};
pub use health::{EtcdHealth, Health, NodeHealth, assess, certificates};
pub use intent::{
    AgentBuild, Capabilities, Hook, HookBody, Inputs, Intent, Mission, Recipe, Supply, Topology,
    backup_location, takes_argument,
};
pub use inventory::{
    ApiEndpoint, HookDrift, Infrastructure, Inventory, Machine, Platform, PodRoutes,
};
pub use lint::lint;
pub use record::{Creation, Formation, KnownHost, Memo, PinnedImage, Record, Retirement};
pub use refusal::Refusal;
pub use roster::{Roster, Seat};
pub use step::{
    Action, AddonAction, ClusterAction, Draft, Impact, NodeAction, Oven, Plan, RancherAction, Step,
    StepId, Summary, Verb,
};

/// What `plan` and `status` say of the built-in pod networks.
fn no_network_policy(spec: &kubewright_spec::Spec) -> String {
    format!("the {} pod network enforces no NetworkPolicy", spec.network.plugin)
}
