//! The labels on our containers, volumes and networks.

/// The cluster's name.
pub(crate) const CLUSTER: &str = "kubewright.cluster";
/// The cluster's id. We own what carries it, and nothing else.
pub(crate) const ID: &str = "kubewright.id";
/// On a node's container and its volume.
pub(crate) const NODE: &str = "kubewright.node";
/// On a worker.
pub(crate) const POOL: &str = "kubewright.pool";
/// On a node, since Docker does not list the address of a stopped container.
pub(crate) const ADDRESS: &str = "kubewright.address";
/// On the load balancer: the digest of how it was made.
pub(crate) const BALANCER: &str = "kubewright.balancer";
/// The port on the host's loopback. The nodes' network holds the default, so that it outlives a
/// load balancer; the load balancer holds the one in use.
pub(crate) const API_PORT: &str = "kubewright.api-port";
