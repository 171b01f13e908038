//! The add-ons that kubewright knows: for each, a pinned chart and the values that follow from the
//! cluster. Nothing here does I/O.

mod checks;
mod kind;
mod pins;
mod placement;
mod proxy;
mod recipes;

use kubewright_spec::Spec;
use serde_json::Value;

pub use checks::{cautions, objections};
pub use kind::Kind;
pub use recipes::recipe;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub spec: &'a Spec,
    /// What [`for_controllers`] gives.
    pub cluster: &'a str,
    /// The access key and the secret key of `addons.cloudController.credentials`.
    pub login: Option<(&'a str, &'a str)>,
    /// In hex, of `login` and of the provider's files for the controller. The controllers read
    /// those only as they start, so their pods carry it.
    pub login_digest: &'a str,
}

/// `values` can hold a proxy's password, and `objects` a Secret.
#[derive(Debug, Clone, PartialEq)]
pub struct Recipe {
    pub release: &'static str,
    pub namespace: &'static str,
    /// Absent when `chart` is an `oci://` reference.
    pub repository: Option<&'static str>,
    pub chart: &'static str,
    pub version: &'static str,
    pub values: Value,
    /// What the chart cannot make itself.
    pub objects: Vec<Value>,
}

/// The name under which the cloud's controllers know a cluster, and by which `destroy` finds what
/// they have made.
pub fn for_controllers(name: &str, id: &str) -> String {
    format!("{name}-{id}")
}
