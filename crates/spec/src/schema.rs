//! The JSON Schema of the types, and the looser one that editors get.

use std::sync::LazyLock;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

use crate::Spec;

/// The title that marks a reference to a secret.
pub(crate) const SECRET_TITLE: &str = "secret";

/// The types as they are, with no references, one type for each value and no nulls. Files are
/// checked against this, so the types are the only list of keys.
pub(crate) static TYPES: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(simplify));
    settings.into_generator().into_root_schema_for::<Spec>().to_value()
});

/// The JSON Schema of the cluster file, for editors.
pub fn json_schema() -> Value {
    let mut schema = TYPES.clone();
    loosen(&mut schema);
    schema["title"] = json!("kubewright cluster file");
    schema["patternProperties"] = json!({"^x-": true});
    // The order must not depend on whether another crate turns on serde_json's `preserve_order`.
    schema.sort_all_objects();
    schema
}

/// Turns the schema of an enum into that of a map with exactly one key, for which editors and our
/// own checks give better messages than for a list of alternatives.
pub(crate) fn exactly_one_key(schema: &mut Schema) {
    let variants = schema.remove("oneOf").unwrap_or_default();
    let mut keys = Map::new();
    for variant in list(&variants) {
        for (key, value) in properties(variant) {
            keys.entry(key).or_insert(value.clone())["description"] =
                variant["description"].clone();
        }
    }
    schema.insert("type".into(), json!("object"));
    schema.insert("properties".into(), keys.into());
    schema.insert("minProperties".into(), json!(1));
    schema.insert("maxProperties".into(), json!(1));
}

/// Takes out what `Option`, `Default` and Rust's number types add to a schema.
fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(forms)) = schema.get("anyOf")
        && let [Value::Object(inner), null] = forms.as_slice()
        && null["type"] == "null"
    {
        let inner = inner.clone();
        schema.remove("anyOf");
        for (keyword, value) in inner {
            schema.entry(keyword).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        schema.insert("type".into(), types[0].clone());
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if schema.get("type").is_some_and(|kind| kind == "object")
        && !schema.contains_key("additionalProperties")
    {
        schema.insert("additionalProperties".into(), json!(false));
    }
    schema.retain(|keyword, value| match keyword.as_str() {
        "default" => !(value.is_null() || value.is_object() || *value == json!([])),
        "format" => false,
        _ => true,
    });
}

/// Admits the other spellings that `parse` reads: a number for text, a quoted number, and a key
/// with no value.
fn loosen(schema: &mut Value) {
    let required = schema["required"].clone();
    let Some(schema) = schema.as_object_mut() else { return };
    let kind = schema.get("type").and_then(Value::as_str).unwrap_or_default();
    let spellings = match kind {
        "string" if !schema.contains_key("enum") => {
            json!({"type": ["string", "number", "boolean"]})
        }
        "integer" => json!({"type": ["integer", "string"], "pattern": "^[0-9]+$"}),
        "boolean" => json!({
            "type": ["boolean", "string"],
            "pattern": "^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$",
        }),
        "" => json!({}),
        kind => json!({"type": [kind]}),
    };
    schema.extend(spellings.as_object().cloned().unwrap_or_default());
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("items" | "additionalProperties", inner) => loosen(inner),
            ("anyOf", Value::Array(forms)) => forms.iter_mut().for_each(loosen),
            ("properties", Value::Object(keys)) => {
                for (key, inner) in keys {
                    loosen(inner);
                    if !list(&required).contains(&json!(key)) {
                        allow_null(inner);
                    }
                }
            }
            _ => {}
        }
    }
}

fn allow_null(schema: &mut Value) {
    let nulls =
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))];
    for (keyword, null) in nulls {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.push(null);
        }
    }
}

/// The items of a keyword that holds a list, or none if it is absent.
pub(crate) fn list(keyword: &Value) -> &[Value] {
    keyword.as_array().map_or(&[], Vec::as_slice)
}

/// The words of a keyword such as `enum` or `required`.
pub(crate) fn words(keyword: &Value) -> Vec<&str> {
    list(keyword).iter().filter_map(Value::as_str).collect()
}

/// The fixed keys of a map, each with its schema.
pub(crate) fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let keys = schema["properties"].as_object().into_iter().flatten();
    keys.map(|(key, inner)| (key.as_str(), inner))
}

/// The forms that a value may take: the schema's alternatives, or the schema alone.
pub(crate) fn forms(schema: &Value) -> &[Value] {
    schema["anyOf"].as_array().map_or(std::slice::from_ref(schema), Vec::as_slice)
}
