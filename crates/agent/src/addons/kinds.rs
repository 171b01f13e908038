//! Finds where the API keeps objects of any kind.

use std::collections::BTreeMap;

use anyhow::Result;
use kube::api::{ApiResource, DynamicObject};
use kube::discovery::{self, ApiCapabilities, Scope};
use kube::{Api, Client};
use kubewright_node::addons::ObjectId;
use tokio::sync::Mutex;

type Served = Vec<(ApiResource, ApiCapabilities)>;

pub(super) struct Kinds {
    pub(super) client: Client,
    /// By group, the newest stable version first.
    groups: Mutex<BTreeMap<String, Served>>,
}

pub(super) struct Place {
    /// With a namespace if, and only if, the kind has one.
    pub(super) id: ObjectId,
    pub(super) api: Api<DynamicObject>,
}

impl Kinds {
    pub(super) fn new(client: Client) -> Self {
        Self { client, groups: Mutex::default() }
    }

    /// Absent if the API does not serve the kind in this `apiVersion`, or without one, in any.
    pub(super) async fn place(
        &self,
        id: &ObjectId,
        version: Option<&str>,
    ) -> Result<Option<Place>> {
        let fits = |(resource, _): &&(ApiResource, _)| {
            resource.kind == id.kind
                && version.is_none_or(|version| resource.api_version == version)
        };
        let mut groups = self.groups.lock().await;
        // A kind that was not there may have been defined since.
        if !groups.get(&id.group).is_some_and(|served| served.iter().any(|kind| fits(&kind))) {
            groups.insert(id.group.clone(), self.discover(&id.group).await?);
        }
        Ok(groups[&id.group].iter().find(fits).map(|(resource, capabilities)| {
            let namespace = (capabilities.scope == Scope::Namespaced)
                .then(|| id.namespace_or_default().to_owned());
            let api = match &namespace {
                Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
                None => Api::all_with(self.client.clone(), resource),
            };
            Place { id: ObjectId { namespace, ..id.clone() }, api }
        }))
    }

    async fn discover(&self, group: &str) -> Result<Served> {
        match discovery::group(&self.client, group).await {
            Ok(group) => Ok(group.versions().flat_map(|v| group.versioned_resources(v)).collect()),
            Err(kube::Error::Discovery(_)) => Ok(Vec::new()),
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(Vec::new()),
            Err(error) => Err(error.into()),
        }
    }
}
