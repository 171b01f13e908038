//! A provider, nodes and a store in memory, under the real planner and engine.
//!
//! Time is simulated, and every run follows from its seed. The simulator panics on anything that
//! would harm a real cluster, so a test needs only to drive it and look at the end.

mod addons;
mod agent;
mod api;
mod cloud;
mod command;
mod faults;
mod fleet;
mod operations;
mod software;
mod store;
mod world;

pub use command::{Backup, Outcome, Sim};
pub use faults::Fault;
pub use fleet::Groups;
pub use world::{Cloud, Machine};
