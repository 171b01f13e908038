//! What the engine needs of a Rancher server. Each call can be made again after any failure.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use kubewright_node::rancher::Listing;
use kubewright_node::{ClusterId, Failure, Secret};

pub type Pending<'a, T> = LocalBoxFuture<'a, Result<T, Failure>>;

pub trait Rancher {
    fn find<'a>(&'a self, id: &'a ClusterId, name: &'a str) -> Pending<'a, Listing>;

    /// Gives the YAML of Rancher's agent.
    fn register<'a>(&'a self, id: &'a ClusterId, name: &'a str) -> Pending<'a, Secret>;

    fn await_active<'a>(&'a self, id: &'a ClusterId, patience: Duration) -> Pending<'a, ()>;

    fn remove<'a>(&'a self, id: &'a ClusterId) -> Pending<'a, ()>;
}
