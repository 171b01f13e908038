//! Reads the Secrets in which Helm keeps each revision of a release.

use std::collections::BTreeMap;
use std::io::Read as _;

use anyhow::{Context as _, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::GzDecoder;
use futures::{StreamExt as _, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt as _};
use kubewright_node::Digest;
use kubewright_node::addons::{InstalledRelease, Object, ReleaseId};
use serde::Deserialize;

use super::kinds::Kinds;
use super::{AT_ONCE, drift};

/// Marks a release as ours. Helm carries it over to later revisions, whoever makes them.
pub(super) const KEY_LABEL: &str = "kubewright/addon";
/// A revision of ours is described by this and its digest. One by hand is not.
pub(super) const DESCRIPTION: &str = "kubewright ";

/// Whoever may write a Secret in any namespace can forge a revision, and 1 MiB can unpack to 1 GiB.
const UNPACKED_MIB: u64 = 64;

pub(super) struct Revision {
    pub(super) secret: String,
    pub(super) status: String,
    pub(super) key: Option<String>,
    /// It or an earlier one has been installed whole.
    pub(super) was_deployed: bool,
}

/// What we need of a revision. The rest, its values among it, is passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Contents {
    manifest: String,
    info: Info,
    pub(super) chart: StoredChart,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    description: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredChart {
    pub(super) metadata: Metadata,
}

#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    pub(super) name: Option<String>,
    pub(super) version: Option<String>,
}

/// The last of each release.
pub(super) async fn list(client: &Client) -> Result<BTreeMap<ReleaseId, Revision>> {
    let of_helm = ListParams::default().labels("owner=helm");
    let mut secrets = Api::<Secret>::all(client.clone()).list_metadata(&of_helm).await?.items;
    secrets.sort_by_key(|secret| secret.labels().get("version")?.parse::<u64>().ok());
    let mut last: BTreeMap<_, Revision> = BTreeMap::new();
    for secret in &secrets {
        let label = |name: &str| secret.labels().get(name).cloned();
        let (Some(namespace), Some(name), Some(status)) =
            (secret.namespace(), label("name"), label("status"))
        else {
            continue;
        };
        let id = ReleaseId { namespace, name };
        let was_deployed = ["deployed", "superseded"].contains(&status.as_str())
            || last.get(&id).is_some_and(|earlier| earlier.was_deployed);
        last.insert(
            id,
            Revision { secret: secret.name_any(), status, key: label(KEY_LABEL), was_deployed },
        );
    }
    Ok(last)
}

pub(super) async fn contents(
    client: &Client,
    id: &ReleaseId,
    revision: &Revision,
) -> Result<Contents> {
    let secret =
        Api::<Secret>::namespaced(client.clone(), &id.namespace).get(&revision.secret).await?;
    let encoded = secret.data.and_then(|mut data| data.remove("release"));
    let packed = BASE64_STANDARD.decode(encoded.with_context(|| format!("{id} is empty"))?.0)?;
    unpack(&packed, UNPACKED_MIB)
        .with_context(|| format!("cannot read the Secret {}/{}", id.namespace, revision.secret))
}

fn unpack(packed: &[u8], most_mib: u64) -> Result<Contents> {
    let (mut unpacker, mut json) = (GzDecoder::new(packed).take((most_mib << 20) + 1), Vec::new());
    unpacker.read_to_end(&mut json)?;
    ensure!(unpacker.limit() > 0, "it unpacks to more than {most_mib} MiB");
    Ok(serde_json::from_slice(&json)?)
}

/// Gives ours, and those of others.
pub(super) async fn survey(kinds: &Kinds) -> Result<(Vec<InstalledRelease>, Vec<ReleaseId>)> {
    let (mut ours, mut foreign) = (Vec::new(), Vec::new());
    for (id, revision) in list(&kinds.client).await? {
        let Some(key) = revision.key.clone() else {
            foreign.push(id);
            continue;
        };
        let release = contents(&kinds.client, &id, &revision).await?;
        let description = &release.info.description;
        let digest =
            description.strip_prefix(DESCRIPTION).filter(|_| revision.status == "deployed");
        let examine = async |object: Object| drift::examine(kinds, &object).await;
        let objects = stream::iter(objects_of(&id, &release)).map(examine).buffered(AT_ONCE);
        let (digest, objects) = (digest.map(Digest::new), objects.collect().await);
        ours.push(InstalledRelease { id, key, digest, objects });
    }
    Ok((ours, foreign))
}

/// Helm has split the documents, so one that only Helm can read costs no other its check.
pub(super) fn objects_of(id: &ReleaseId, release: &Contents) -> Vec<Object> {
    let texts = release.manifest.split("\n---\n");
    let documents = texts.filter_map(|text| kubewright_spec::read_rendered(text).ok()).flatten();
    let mut objects: Vec<_> =
        documents.filter_map(|document| Object::all_in(&document).ok()).flatten().collect();
    for object in &mut objects {
        object.id.namespace.get_or_insert_with(|| id.namespace.clone());
    }
    objects
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn a_revision_is_unpacked_only_up_to_the_limit() {
        let json = r#"{"manifest": "a", "chart": {"metadata": {"version": "1"}}, "hooks": null}"#;
        let (padded, mut packed) = (json.to_owned() + &" ".repeat(1 << 20), Vec::new());
        GzEncoder::new(padded.as_bytes(), Compression::fast()).read_to_end(&mut packed).unwrap();
        assert_eq!(unpack(&packed, 2).unwrap().chart.metadata.version.unwrap(), "1");
        assert_eq!(unpack(&packed, 1).err().unwrap().to_string(), "it unpacks to more than 1 MiB");
    }
}
