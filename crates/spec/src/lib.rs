//! The cluster file of kubewright: its keys, its checks and its schema. Nothing here does I/O.
//!
//! [`parse`] works in three stages. `yaml` reads the text into a tree with positions. `conform`
//! holds that tree against the schema of the types, and gives a [`Spec`] even when keys are wrong.
//! `checks` then looks at how the sound keys fit together. So one run reports every mistake.

mod checks;
mod conform;
mod file;
mod key_path;
mod manifests;
mod model;
mod problem;
mod schema;
mod starter;
mod suggest;
mod tree;
mod values;
pub mod versions;
mod yaml;

pub use checks::{MAX_CONTROL_PLANES, MAX_NODES};
pub use file::{ClusterFile, parse};
pub use key_path::{KeyPath, Segment};
pub use manifests::{read_manifests, read_rendered};
pub use model::*;
pub use problem::Problem;
pub use schema::json_schema;
pub use starter::starter;
pub use values::{
    AbsolutePath, ClusterName, Duration, FileMode, FilePath, HostName, Invalid, MAX_NAME_LENGTH,
    MaxUnavailable, PoolName, PortRange, Size, Source, Taint, TaintEffect, Version,
};
pub use yaml::{MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_FILE_BYTES, MAX_YAML_NODES, read_as_typed};
