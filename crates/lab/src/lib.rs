//! Real clusters for tests and benchmarks, driven through the built `kubewright` as a user would.
//!
//! Each is isolated, has a home of its own, and is removed when it is dropped.

pub mod aws;
mod checks;
pub mod cloud;
mod cluster;
pub mod docker;
pub mod hosts;
pub mod openstack;
pub mod outscale;
mod process;
pub mod rancher;
mod relay;
pub mod s3;
pub mod secrets;
mod writer;

pub use checks::{assert_contains, text};
pub use cluster::Cluster;
pub use process::{Ended, Running, eventually};
pub use relay::Relay;
pub use writer::Writer;

/// The busybox image that every node has.
pub const BUSYBOX: &str = "kubewright.local/busybox:1";

/// Three control planes and two workers.
pub const HIGHLY_AVAILABLE: &str = "\
kubernetes: {version: 1.34.3}
controlPlane: {count: 3}
pools: {workers: {count: 2}}
";
