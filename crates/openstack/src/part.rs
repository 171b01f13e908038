//! A cluster's resources, and the marks by which they are known as its own.

use std::fmt;

use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::{Mark, OWNER_KEY};
use kubewright_plan::{Summary, Verb};
use serde_json::Value;

use crate::api::Service;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Network,
    Subnet,
    Router,
    Firewall,
    Port,
    Address,
    Balancer,
    Server,
    ServerGroup,
    KeyPair,
    Credential,
    Volume,
}

/// How plans and the API speak of a kind.
pub(crate) struct Terms {
    pub(crate) label: &'static str,
    pub(crate) service: Service,
    pub(crate) path: &'static str,
    /// The key around one in a body. With an `s`, around a list.
    pub(crate) key: &'static str,
}

impl Kind {
    pub(crate) fn terms(self) -> Terms {
        use Service::{Balancer, Compute, Identity, Network, Volume};
        let (label, service, path, key) = match self {
            Self::Network => ("network", Network, "networks", "network"),
            Self::Subnet => ("subnet", Network, "subnets", "subnet"),
            Self::Router => ("router", Network, "routers", "router"),
            Self::Firewall => ("security-group", Network, "security-groups", "security_group"),
            Self::Port => ("port", Network, "ports", "port"),
            Self::Address => ("floating-ip", Network, "floatingips", "floatingip"),
            Self::Balancer => ("load-balancer", Balancer, "lbaas/loadbalancers", "loadbalancer"),
            Self::Server => ("machine", Compute, "servers", "server"),
            Self::ServerGroup => ("server-group", Compute, "os-server-groups", "server_group"),
            Self::KeyPair => ("key-pair", Compute, "os-keypairs", "keypair"),
            Self::Credential => (
                "application-credential",
                Identity,
                "application_credentials",
                "application_credential",
            ),
            Self::Volume => ("volume", Volume, "volumes", "volume"),
        };
        Terms { label, service, path, key }
    }

    pub(crate) fn named(self, name: impl Into<String>) -> Part {
        Part { kind: self, name: name.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub(crate) kind: Kind,
    pub(crate) name: String,
}

impl Part {
    pub(crate) fn summary(&self, verb: Verb, detail: impl Into<String>) -> Summary {
        Summary::new(verb, self.kind.terms().label, &self.name).with_detail(detail)
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.terms().label, self.name)
    }
}

/// One that exists.
#[derive(Debug, Clone)]
pub struct Resource {
    pub(crate) part: Part,
    pub(crate) id: String,
    pub(crate) fields: Value,
}

impl Resource {
    pub(crate) fn new(part: Part, fields: Value) -> Self {
        let key = if part.kind == Kind::KeyPair { "name" } else { "id" };
        Self { part, id: fields.text(key).to_owned(), fields }
    }

    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.part.kind.terms().path, self.id)
    }
}

/// As the user can look it up.
pub(crate) fn title(fields: &Value) -> String {
    match fields.text("name") {
        "" => fields.text("id").to_owned(),
        name => format!("{name} ({})", fields.text("id")),
    }
}

pub(crate) fn mark_on(fields: &Value) -> Option<Mark<'_>> {
    Mark::read(fields.text("description"))
        .or_else(|| Mark::read(fields["metadata"].text(OWNER_KEY)))
}
