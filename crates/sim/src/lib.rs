//! Providers, nodes and a store in memory, under the real planner and engine.
//!
//! Time is simulated, and every run follows from its seed. The simulator panics on anything that
//! would harm a real cluster, so a test needs only to drive it and look at the end.

mod account;
mod addons;
mod agent;
mod api;
pub mod catalogue;
mod cloud;
mod command;
mod durations;
mod faults;
mod fleet;
mod history;
mod operations;
pub mod scale;
mod scene;
pub mod sites;
mod software;
mod store;
mod world;

pub use account::Account;
pub use cloud::MadeUp;
pub use command::{Backup, Outcome, Sim};
pub use faults::{Fault, Weather};
pub use fleet::Groups;
pub use history::{asks_for_the_running_version, assert_settled};
pub use scene::{Ground, Scene, Tally};
pub use world::{Cloud, Machine};
