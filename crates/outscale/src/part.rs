//! A cluster's resources.

use std::fmt;

use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::tags::Tags;
use kubewright_plan::{Summary, Verb};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Net,
    Subnet,
    Gateway,
    Nat,
    RouteTable,
    Firewall,
    Address,
    Balancer,
    Vm,
    KeyPair,
    Image,
    Snapshot,
    Volume,
}

impl Kind {
    pub(crate) const ALL: [Self; 13] = [
        Self::Vm,
        Self::Net,
        Self::Subnet,
        Self::Gateway,
        Self::Nat,
        Self::RouteTable,
        Self::Firewall,
        Self::Address,
        Self::Balancer,
        Self::KeyPair,
        Self::Image,
        Self::Snapshot,
        Self::Volume,
    ];

    /// As plans speak of it, and as the API does.
    fn terms(self) -> (&'static str, &'static str) {
        match self {
            Self::Net => ("net", "Net"),
            Self::Subnet => ("subnet", "Subnet"),
            Self::Gateway => ("internet-service", "InternetService"),
            Self::Nat => ("nat-service", "NatService"),
            Self::RouteTable => ("route-table", "RouteTable"),
            Self::Firewall => ("security-group", "SecurityGroup"),
            Self::Address => ("public-ip", "PublicIp"),
            Self::Balancer => ("load-balancer", "LoadBalancer"),
            Self::Vm => ("machine", "Vm"),
            Self::KeyPair => ("key-pair", "Keypair"),
            Self::Image => ("image", "Image"),
            Self::Snapshot => ("snapshot", "Snapshot"),
            Self::Volume => ("volume", "Volume"),
        }
    }

    pub(crate) fn label(self) -> &'static str {
        self.terms().0
    }

    pub(crate) fn noun(self) -> &'static str {
        self.terms().1
    }

    /// The field by which calls name one.
    pub(crate) fn key(self) -> String {
        let end = if matches!(self, Self::Balancer | Self::KeyPair) { "Name" } else { "Id" };
        format!("{}{end}", self.noun())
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
        Summary::new(verb, self.kind.label(), &self.name).with_detail(detail)
    }

    /// From its text.
    pub(crate) fn read(text: &str) -> Option<Self> {
        let (label, name) = text.split_once(' ')?;
        Kind::ALL.into_iter().find(|kind| kind.label() == label).map(|kind| kind.named(name))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.label(), self.name)
    }
}

/// One that exists. Unless it is the cluster's, its part is named by its id.
#[derive(Debug, Clone)]
pub struct Resource {
    pub(crate) part: Part,
    pub(crate) id: String,
    pub(crate) tags: Tags,
    pub(crate) fields: Value,
}

impl Resource {
    pub(crate) fn new(kind: Kind, mut fields: Value) -> Self {
        let id = fields.text(&kind.key()).to_owned();
        let tags = fields
            .list("Tags")
            .iter()
            .map(|tag| (tag.text("Key").into(), tag.text("Value").into()));
        let tags = tags.collect();
        // Most of a VM's bulk. Its user data also holds its first host key.
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|key, _| !["Tags", "UserData", "Nics"].contains(&key.as_str()));
        }
        Self { part: kind.named(&id), id, tags, fields }
    }

    pub(crate) fn text(&self, key: &str) -> &str {
        self.fields.text(key)
    }

    pub(crate) fn tag(&self, key: &str) -> &str {
        self.tags.get(key).map_or("", String::as_str)
    }

    pub(crate) fn state(&self) -> &str {
        self.text("State")
    }

    /// The API lists those for a while.
    pub(crate) fn has_gone(&self) -> bool {
        ["terminated", "deleted"].contains(&self.state())
    }

    pub(crate) fn is_going(&self) -> bool {
        ["shutting-down", "deleting"].contains(&self.state())
    }

    /// Whether it is the route table of the subnets that are linked to none.
    pub(crate) fn is_main_table(&self) -> bool {
        self.fields.list("LinkRouteTables").iter().any(|link| link["Main"] == true)
    }

    /// The ids of its security groups.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &str> {
        let groups = self.fields.list("SecurityGroups").iter();
        groups.map(|own| own.as_str().unwrap_or(own.text("SecurityGroupId")))
    }

    /// As the user can look it up.
    pub(crate) fn title(&self) -> String {
        let known = [
            self.tag("Name"),
            self.text("SecurityGroupName"),
            self.text("PublicIp"),
            self.text("IpRange"),
        ];
        let known = known.into_iter().find(|text| !text.is_empty());
        let more = known.map(|text| format!(" ({text})")).unwrap_or_default();
        format!("{} {}{more}", self.part.kind.label(), self.id)
    }
}
