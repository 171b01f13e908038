//! What the agent on a control plane does through the Kubernetes API, on the command's behalf.

pub(crate) mod drain;
pub(crate) mod essentials;
pub(crate) mod nodes;
pub(crate) mod setup;
pub(crate) mod survey;

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures::StreamExt as _;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::watcher::watch_object;
use kube::{Api, Client, Config, Resource, ResourceExt as _};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{paths, wait};

pub(crate) const SYSTEM: &str = "kube-system";
/// Our name in server-side apply.
pub(crate) const MANAGER: &str = "kubewright";

/// The pause after a failed watch.
const REWATCH: Duration = Duration::from_millis(300);

pub(crate) async fn client(kubeconfig: &str) -> Result<Client> {
    let file = Kubeconfig::read_from(kubeconfig)?;
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    // The server is on loopback, whatever the environment says about proxies.
    config.proxy_url = None;
    Ok(Client::try_from(config)?)
}

pub(crate) async fn admin() -> Result<Client> {
    client(paths::ADMIN_KUBECONFIG).await
}

/// Server-side apply.
pub(crate) async fn apply(client: &Client, manifest: Value) -> Result<()> {
    let object: DynamicObject = serde_json::from_value(manifest)?;
    let kind =
        GroupVersionKind::try_from(object.types.as_ref().context("a manifest has no kind")?)?;
    let resource = ApiResource::from_gvk(&kind);
    let api: Api<DynamicObject> = match object.namespace() {
        Some(namespace) => Api::namespaced_with(client.clone(), &namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    api.patch(&object.name_any(), &PatchParams::apply(MANAGER).force(), &Patch::Apply(&object))
        .await?;
    Ok(())
}

/// Watches an object until it exists and meets the condition, across restarts of API servers.
async fn await_object<K>(
    what: &str,
    api: Api<K>,
    name: &str,
    condition: impl Fn(&K) -> bool,
) -> Result<K>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    wait::within(what, wait::START, async {
        let mut changes = Box::pin(watch_object(api, name));
        loop {
            match changes.next().await.context("the watch ended")? {
                Ok(Some(object)) if condition(&object) => return Ok(object),
                Ok(_) => {}
                Err(_) => tokio::time::sleep(REWATCH).await,
            }
        }
    })
    .await
}
