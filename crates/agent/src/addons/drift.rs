//! Whether a live object still has what its manifest says. Others may add to it.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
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
    let place = kinds.place(&finding.id, body["apiVersion"].as_str()).await?;
    let mut live = None;
    if let Some(place) = &place {
        finding.id = place.id.clone();
        live = place.api.get_opt(&place.id.name).await?;
    }
    let Some((place, live)) = place.zip(live) else {
        (finding.holds_data, finding.drift) =
            (false, (!is_ignored(body)).then_some(Drift::Missing));
        return Ok(());
    };
    let is_of_helm = live.annotations().contains_key("meta.helm.sh/release-name");
    let is_kept =
        live.annotations().get("helm.sh/resource-policy").is_some_and(|own| own == "keep");
    finding.holds_data = !(is_of_helm && is_kept) && holds_data(kinds, &place.id).await?;
    if !is_ignored(body) && !is_ignored(&json!(live)) {
        finding.drift =
            is_edited(&place, fitted(body, &place.id), live).await?.then_some(Drift::Edited);
    }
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
    Ok(may_hold_data(id))
}

pub(super) fn may_hold_data(id: &ObjectId) -> bool {
    ["Namespace", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition"]
        .contains(&id.kind.as_str())
}

/// The object as it would be after `body` is applied. Absent if the API would refuse that.
async fn trial(Place { id, api }: &Place, body: &Value) -> Result<Option<DynamicObject>> {
    let manner = PatchParams::apply(TRIAL_MANAGER).force().dry_run();
    match api.patch(&id.name, &manner, &Patch::Apply(body)).await {
        Err(kube::Error::Api(status)) if status.code == INVALID => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

async fn is_edited(place: &Place, mut body: Value, mut live: DynamicObject) -> Result<bool> {
    // A controller fills in the rules of such a role.
    if body.get("aggregationRule").is_some() {
        json_patch::merge(&mut body, &json!({"rules": null}));
    }
    for _ in 0..TRIES {
        if is_within(&body, &json!(live)) {
            return Ok(false);
        }
        // The API may only have spelt it differently, as with `0.5` and `500m`. It knows.
        let Some(mut mended) = trial(place, &body).await? else { return Ok(true) };
        if mended.resource_version() == live.resource_version() {
            (mended.metadata.managed_fields, mended.metadata.generation) = (None, None);
            let mended = json!(mended);
            return Ok(!is_within(&mended, &json!(live)) || is_within(&body, &mended));
        }
        live = place.api.get(&place.id.name).await?;
    }
    bail!("it changes too often to be compared")
}

/// An apply keeps a list's item whose key was edited, such as a Service's port, and the API then
/// refuses ours beside it. A merge replaces the list. If this fails, the apply will say why.
pub(super) async fn unjam(kinds: &Kinds, object: &Object) {
    let body = object.body();
    let Ok(Some(place)) = kinds.place(&object.id, body["apiVersion"].as_str()).await else {
        return;
    };
    let Ok(live) = place.api.get(&place.id.name).await else { return };
    let body = fitted(&body, &place.id);
    if !is_within(&body, &json!(live)) && matches!(trial(&place, &body).await, Ok(None)) {
        let _ =
            place.api.patch(&place.id.name, &PatchParams::default(), &Patch::Merge(&body)).await;
    }
}

fn is_within(wanted: &Value, live: &Value) -> bool {
    match wanted {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(key, field)| is_within(field, &live[key])),
        Value::Array(items) => {
            let found = live.as_array().map_or(&[][..], Vec::as_slice);
            found.len() == items.len() && items.iter().zip(found).all(|(a, b)| is_within(a, b))
        }
        scalar => scalar == live,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_fields_are_no_drift_but_changed_ones_and_added_items_are() {
        let wanted = json!({"rules": [{"verb": "get"}], "none": [], "unset": null});
        let has = |live| is_within(&wanted, &live);
        assert!(has(json!({"rules": [{"verb": "get", "default": 1}], "more": 1})));
        assert!(!has(json!({"rules": [{"verb": "put"}]})));
        assert!(!has(json!({"rules": [{"verb": "get"}, {"verb": "put"}]})));
        assert!(!has(json!({"rules": [{"verb": "get"}], "none": [{}]})));
        assert!(!has(json!({})));
    }
}
