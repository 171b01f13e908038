//! Whether a live object still has what its manifest says. Others may add to it.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt as _};
use kubewright_node::addons::{Drift, Finding, Object, ObjectId};
use serde_json::{Value, json};

use super::kinds::{Kinds, Place};

/// With the value `ignore`.
const ANNOTATION: &str = "kubewright/drift";
/// A manager that owns nothing, so that its trial would remove nothing.
const TRIAL_MANAGER: &str = "kubewright-trial";
const TRIES: usize = 3;
const INVALID: u16 = 422;

pub(super) async fn examine(kinds: &Kinds, object: &Object) -> Finding {
    let mut finding = Finding { id: object.id.clone(), drift: None, holds_data: true };
    if let Err(error) = fill_in(kinds, &object.body(), &mut finding).await {
        finding.drift = Some(Drift::Unknown(format!("{error:#}")));
    }
    finding
}

async fn fill_in(kinds: &Kinds, body: &Value, finding: &mut Finding) -> Result<()> {
    finding.drift = match kinds.place(&finding.id, body["apiVersion"].as_str()).await? {
        Some(place) => {
            finding.id = place.id.clone();
            finding.holds_data = holds_data(kinds, &place.id).await?;
            compare(&place, fitted(body, &place.id)).await?
        }
        None => Some(Drift::Missing),
    };
    finding.drift.take_if(|_| is_ignored(body));
    Ok(())
}

/// The API refuses a namespace on a kind that has none.
pub(super) fn fitted(body: &Value, id: &ObjectId) -> Value {
    let mut body = body.clone();
    json_patch::merge(&mut body, &json!({"metadata": {"namespace": id.namespace}}));
    body
}

fn is_ignored(object: &Value) -> bool {
    object["metadata"]["annotations"][ANNOTATION] == "ignore"
}

async fn holds_data(kinds: &Kinds, id: &ObjectId) -> Result<bool> {
    if id.is_namespace() {
        let claims = Api::<PersistentVolumeClaim>::namespaced(kinds.client.clone(), &id.name);
        return Ok(!claims.list_metadata(&ListParams::default().limit(1)).await?.items.is_empty());
    }
    let keepers = ["PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition"];
    Ok(keepers.contains(&id.kind.as_str()))
}

async fn compare(Place { id, api }: &Place, body: Value) -> Result<Option<Drift>> {
    for _ in 0..TRIES {
        let Some(live) = api.get_opt(&id.name).await? else { return Ok(Some(Drift::Missing)) };
        let fields = json!(live);
        if is_within(&body, &fields) || is_ignored(&fields) {
            return Ok(None);
        }
        // The API may only have spelt it differently, as with `0.5` and `500m`. It knows.
        let trial = PatchParams::apply(TRIAL_MANAGER).force().dry_run();
        let mut mended = match api.patch(&id.name, &trial, &Patch::Apply(&body)).await {
            Err(kube::Error::Api(status)) if status.code == INVALID => {
                return Ok(Some(Drift::Edited));
            }
            outcome => outcome?,
        };
        if mended.resource_version() == live.resource_version() {
            (mended.metadata.managed_fields, mended.metadata.generation) = (None, None);
            return Ok((!is_within(&json!(mended), &fields)).then_some(Drift::Edited));
        }
    }
    bail!("it changes too often to be compared")
}

fn is_within(wanted: &Value, live: &Value) -> bool {
    match wanted {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(key, field)| is_within(field, &live[key])),
        // An empty list is left for a controller to fill, as with an aggregated role's rules.
        Value::Array(items) => {
            items.is_empty()
                || live.as_array().is_some_and(|found| {
                    found.len() == items.len()
                        && items.iter().zip(found).all(|(a, b)| is_within(a, b))
                })
        }
        scalar => scalar == live,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_fields_are_no_drift_but_changed_ones_and_added_items_are() {
        let wanted = json!({"rules": [{"verb": "get"}], "filled": [], "unset": null});
        let has = |live| is_within(&wanted, &live);
        assert!(has(json!({"rules": [{"verb": "get", "default": 1}], "filled": [1], "more": 1})));
        assert!(!has(json!({"rules": [{"verb": "put"}]})));
        assert!(!has(json!({"rules": [{"verb": "get"}, {"verb": "put"}]})));
        assert!(!has(json!({})));
    }
}
