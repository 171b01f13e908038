//! Registers a cluster with a Rancher server, as an imported cluster.
//!
//! No error holds the API token, or the manifest's address, which needs no login.

mod api;
mod entry;
mod fault;
mod manifest;
mod server;
mod wait;

pub use server::Server;
