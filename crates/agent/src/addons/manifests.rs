//! Applies and prunes manifests. A Secret lists what has been applied.

use std::io::{Read as _, Write as _};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::{read::GzDecoder, write::GzEncoder};
use futures::{StreamExt as _, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Api, Client};
use kubewright_node::addons::{InstalledObject, Object, ObjectId};
use kubewright_node::{Digest, Failure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::kinds::{Kinds, Place};
use super::{AT_ONCE, drift, patiently};
use crate::cluster::{self, MANAGER, SYSTEM, admin};
use crate::wait;

const LIST: &str = "kubewright-manifests";
const LIST_KEY: &str = "objects.json.gz";
/// A Secret holds 1 MiB.
const LIST_LIMIT: usize = 1_000_000;
/// How long a kind that was just defined may take to be served.
const KIND_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// With the id that the API knows it by.
    object: Object,
    digest: Option<Digest>,
    is_borrowed: bool,
}

async fn read(client: &Client) -> Result<Vec<Entry>> {
    let secret = Api::<Secret>::namespaced(client.clone(), SYSTEM).get_opt(LIST).await?;
    let Some(packed) = secret.and_then(|secret| secret.data?.remove(LIST_KEY)) else {
        return Ok(Vec::new());
    };
    let mut json = Vec::new();
    GzDecoder::new(&packed.0[..]).read_to_end(&mut json)?;
    serde_json::from_slice(&json).ok().with_context(|| format!("the Secret {LIST} is damaged"))
}

async fn write(client: &Client, entries: &[Entry]) -> Result<()> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&serde_json::to_vec(entries)?)?;
    let packed = encoder.finish()?;
    ensure!(
        packed.len() <= LIST_LIMIT,
        Failure::permanent("packed with gzip, the manifests are larger than 1 MB")
            .with_hint("install the largest as a chart")
    );
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": LIST, "namespace": SYSTEM},
        "data": {LIST_KEY: BASE64_STANDARD.encode(packed)},
    });
    cluster::apply(client, secret).await
}

pub(super) async fn survey(kinds: &Kinds) -> Result<Vec<InstalledObject>> {
    let examine = async |Entry { object, digest, is_borrowed }| InstalledObject {
        finding: drift::examine(kinds, &object).await,
        digest,
        is_borrowed,
    };
    Ok(stream::iter(read(&kinds.client).await?).map(examine).buffered(AT_ONCE).collect().await)
}

fn in_two_waves(objects: Vec<Object>) -> [Vec<Object>; 2] {
    <[_; 2]>::from(objects.into_iter().partition(|object| object.id.is_container()))
}

async fn await_place(kinds: &Kinds, object: &Object) -> Result<Place> {
    let body = object.body();
    let version = body["apiVersion"].as_str().unwrap_or_default();
    let mut found = None;
    let served = async || {
        found = kinds.place(&object.id, Some(version)).await?;
        Ok(found.is_some())
    };
    let what = format!("the API to know the kind of {} in {version}", object.id);
    wait::until(&what, KIND_PATIENCE, served).await?;
    found.context("the kind has gone")
}

async fn put(Place { id, api }: &Place, object: &Object) -> Result<()> {
    let patch = Patch::Apply(drift::fitted(&object.body(), id));
    let manner = PatchParams::apply(MANAGER).force().validation_strict();
    patiently(async || {
        let outcome = api.patch(&id.name, &manner, &patch).await;
        outcome.map(drop).map_err(|error| refusal(id, error))
    })
    .await
}

fn refusal(id: &ObjectId, error: kube::Error) -> anyhow::Error {
    let kube::Error::Api(status) = error else { return error.into() };
    let cause = format!("the API refuses {id}: {}", status.message);
    // It answers an unknown field with 500.
    let is_passing = matches!(status.code, 409 | 429 | 502..);
    if is_passing { Failure::transient(cause) } else { Failure::permanent(cause) }.into()
}

/// An object is listed before it is applied, so that none is lost track of.
pub(crate) async fn apply(objects: Vec<Object>) -> Result<()> {
    let kinds = Kinds::new(admin().await?);
    let mut entries = read(&kinds.client).await?;
    for wave in in_two_waves(objects).into_iter().filter(|wave| !wave.is_empty()) {
        let mut work = Vec::new();
        for mut object in wave {
            let place = await_place(&kinds, &object).await?;
            object.id = place.id.clone();
            let listed = entries.iter().position(|entry| entry.object.id == place.id);
            let is_borrowed = match listed {
                Some(index) => entries.remove(index).is_borrowed,
                None => place.api.get_metadata_opt(&place.id.name).await?.is_some(),
            };
            entries.push(Entry { object, digest: None, is_borrowed });
            work.push(place);
        }
        write(&kinds.client, &entries).await?;
        let mut outcome = Ok(());
        for place in &work {
            let entry = entries.iter_mut().find(|entry| entry.object.id == place.id);
            let entry = entry.context("it was just listed")?;
            drift::unjam(&kinds, &entry.object).await;
            outcome = put(place, &entry.object).await;
            if outcome.is_err() {
                break;
            }
            entry.digest = Some(entry.object.digest());
        }
        write(&kinds.client, &entries).await?;
        outcome?;
    }
    Ok(())
}

/// For objects that somebody else looks after from then on.
pub(crate) async fn hand_over(objects: Vec<Object>) -> Result<()> {
    let kinds = Kinds::new(admin().await?);
    for object in in_two_waves(objects).concat() {
        put(&await_place(&kinds, &object).await?, &object).await?;
    }
    Ok(())
}

pub(crate) async fn prune(mut delete: Vec<ObjectId>, forget: &[ObjectId]) -> Result<()> {
    let kinds = Kinds::new(admin().await?);
    let mut entries = read(&kinds.client).await?;
    delete.retain(|id| entries.iter().any(|entry| entry.object.id == *id && !entry.is_borrowed));
    let mut going = Vec::new();
    for id in &delete {
        let Some(place) = kinds.place(id, None).await? else { continue };
        match place.api.delete(&id.name, &DeleteParams::background()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(error) => return Err(refusal(id, error)),
            Ok(_) => going.push(place),
        }
    }
    // A finalizer may need a controller whose chart goes next.
    for Place { id, api } in going {
        let is_gone = async || Ok(api.get_metadata_opt(&id.name).await?.is_none());
        wait::until(&format!("{id} to go"), wait::START, is_gone).await?;
    }
    entries.retain(|Entry { object, .. }| {
        !delete.contains(&object.id) && !forget.contains(&object.id)
    });
    write(&kinds.client, &entries).await
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clusters and their backups hold this text, so it never changes.
    #[test]
    fn the_first_format_opens() {
        let text = r#"{"digest": "1a", "isBorrowed": true, "object": {"json": "{\"a\":1}",
            "id": {"group": "apps", "kind": "Deployment", "namespace": "shop", "name": "web"}}}"#;
        let entry: Entry = serde_json::from_str(text).unwrap();
        assert_eq!(entry.object.id.to_string(), "Deployment shop/web");
        assert_eq!(entry.object.body(), json!({"a": 1}));
        assert_eq!((entry.digest, entry.is_borrowed), (Some(Digest::new("1a")), true));
    }
}
