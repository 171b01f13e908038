//! Holds the file's tree against the schema of the types.
//!
//! The walk reports every unknown key and bad value, and puts a stand-in where a value is bad or
//! missing. So it always ends with a `Spec`, on which the checks across keys can still run.

mod hints;
mod scalars;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::problem::{Position, may_hold_secret};
use crate::schema::{SECRET_TITLE, TYPES, forms, properties, words};
use crate::tree::{Content, Node};
use crate::values::formats;
use crate::{Invalid, KeyPath, Problem, Spec, suggest};

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) problems: Vec<Problem>,
    /// The keys that the file sets.
    pub(crate) keys: Vec<KeyPath>,
    /// Where the `Spec` does not hold what the user meant.
    pub(crate) unsound: BTreeSet<KeyPath>,
    /// Lines on which a secret may have been typed.
    pub(crate) secret_lines: BTreeSet<usize>,
}

pub(crate) fn conform(root: &Node) -> (Spec, Findings) {
    let mut findings = Findings::default();
    let value = findings.value(root, &TYPES, &KeyPath::default());
    let spec = serde_json::from_value(value).expect("what fits the types' schema fits the types");
    (spec, findings)
}

impl Findings {
    fn report(&mut self, at: Position, path: &KeyPath, invalid: Invalid) {
        self.unsound.insert(path.clone());
        self.problems.push(Problem::new(at, path.clone(), invalid));
    }

    /// The node as JSON that fits the schema.
    fn value(&mut self, node: &Node, schema: &Value, path: &KeyPath) -> Value {
        let read = match schema {
            Value::Bool(true) => Ok(self.free_form(node, path)),
            _ if schema["title"] == SECRET_TITLE => self.secret(node, schema, path),
            _ => self.any_form(node, schema, path),
        };
        read.unwrap_or_else(|invalid| {
            self.report(node.at, path, invalid);
            stand_in(schema)
        })
    }

    fn any_form(&mut self, node: &Node, schema: &Value, path: &KeyPath) -> Result<Value, Invalid> {
        for form in forms(schema) {
            match (form["type"].as_str(), &node.content) {
                (Some("object"), Content::Map(_) | Content::Null) => {
                    return self.map(node, form, path).map(Value::Object);
                }
                (Some("array"), Content::List(items)) => {
                    return Ok(self.list(items, &form["items"], path));
                }
                (Some("string" | "integer" | "boolean"), Content::Scalar { text, meaning }) => {
                    return scalars::read(text, meaning, form);
                }
                _ => {}
            }
        }
        Err(hints::wrong_shape(node, schema, path))
    }

    fn list(&mut self, items: &[Node], schema: &Value, path: &KeyPath) -> Value {
        let items = items.iter().enumerate();
        items.map(|(index, item)| self.value(item, schema, &path.index(index))).collect()
    }

    /// Helm values and component configuration, whose keys are not ours to judge.
    fn free_form(&mut self, node: &Node, path: &KeyPath) -> Value {
        match &node.content {
            Content::Null => Value::Null,
            Content::Scalar { meaning, .. } => meaning.clone(),
            Content::List(items) => self.list(items, &Value::Bool(true), path),
            Content::Map(_) => {
                self.named_entries(node, &json!({"additionalProperties": true}), path).into()
            }
        }
    }

    /// Whatever is wrong inside a reference gets one fixed message, since any part of it, even a
    /// key, may be the secret itself.
    fn secret(&mut self, node: &Node, schema: &Value, path: &KeyPath) -> Result<Value, Invalid> {
        let mut inner = Self::default();
        match inner.any_form(node, schema, path) {
            Ok(reference) if inner.problems.is_empty() => {
                self.keys.extend(inner.keys);
                Ok(reference)
            }
            _ => {
                self.secret_lines.insert(node.at.line);
                Err(Invalid::new(
                    format!("`{path}` must refer to a secret, not hold one"),
                    "write `{env: NAME}` or `{file: PATH}`; if the secret itself was ever \
                     committed or shared with this file, change it",
                ))
            }
        }
    }

    fn map(
        &mut self,
        node: &Node,
        schema: &Value,
        path: &KeyPath,
    ) -> Result<Map<String, Value>, Invalid> {
        if schema["additionalProperties"] != false {
            return Ok(self.named_entries(node, schema, path));
        }
        let mut map = self.fixed_entries(node, schema, path);
        if is_choice(schema) && map.len() != 1 {
            // An unknown key has been reported already, with the choices.
            if map.is_empty() && !node.entries().is_empty() {
                self.unsound.insert(path.clone());
                return Ok(stand_in_map(schema));
            }
            return Err(hints::not_exactly_one(&map, schema, path));
        }
        for key in words(&schema["required"]) {
            if !map.contains_key(key) {
                let (path, schema) = (path.key(key), &schema["properties"][key]);
                if !self.unsound.contains(&path) {
                    let at = node.get(key).unwrap_or(node).at;
                    self.report(at, &path, hints::missing_key(key, schema, &path));
                }
                map.insert(key.to_owned(), stand_in(schema));
            }
        }
        Ok(map)
    }

    /// The entries of a map whose keys are ours, such as `network`.
    fn fixed_entries(&mut self, node: &Node, schema: &Value, path: &KeyPath) -> Map<String, Value> {
        let mut map = Map::new();
        for (key, child) in node.entries() {
            let Some(inner) = schema["properties"].get(key) else {
                self.unknown_key(key, child, schema, path);
                continue;
            };
            // A key with no value is as good as absent, unless its name is the point: `local:`.
            if !child.is_null() || is_choice(schema) {
                self.keys.push(path.key(key));
                map.insert(key.clone(), self.value(child, inner, &path.key(key)));
            }
        }
        map
    }

    /// The entries of a map whose keys are the user's, such as `pools`.
    fn named_entries(&mut self, node: &Node, schema: &Value, path: &KeyPath) -> Map<String, Value> {
        let mut map = Map::new();
        for (key, child) in node.entries() {
            let entry = path.key(key);
            if !child.is_null() {
                self.keys.push(entry.clone());
            }
            let value = self.value(child, &schema["additionalProperties"], &entry);
            let format = schema["propertyNames"]["title"].as_str();
            match format.map_or(Ok(()), |format| formats::check(format, key)) {
                Ok(()) => drop(map.insert(key.clone(), value)),
                Err(invalid) => self.report(child.at, &entry, invalid),
            }
        }
        map
    }

    fn unknown_key(&mut self, key: &str, node: &Node, schema: &Value, parent: &KeyPath) {
        let known: Vec<_> = properties(schema).map(|(key, _)| key).collect();
        let (invalid, meant) = hints::unknown_key(key, &known, parent);
        self.report(node.at, &parent.key(key), invalid);
        // One slip gets one message: the key that was meant is not also called missing.
        self.unsound.extend(meant);
        if suggest::closest(key, &known).is_some_and(may_hold_secret) {
            self.secret_lines.insert(node.at.line);
        }
    }
}

/// Whether the map takes exactly one of its keys.
fn is_choice(schema: &Value) -> bool {
    schema["maxProperties"] == 1
}

/// Some value that fits the schema.
fn stand_in(schema: &Value) -> Value {
    let schema = &forms(schema)[0];
    match schema["type"].as_str() {
        Some("object") => stand_in_map(schema).into(),
        Some("array") => json!([]),
        Some("boolean") => json!(false),
        Some("integer") => schema["minimum"].clone(),
        _ => schema["examples"][0].as_str().or(schema["enum"][0].as_str()).unwrap_or("").into(),
    }
}

fn stand_in_map(schema: &Value) -> Map<String, Value> {
    let mut keys = words(&schema["required"]);
    if is_choice(schema) {
        keys.extend(properties(schema).map(|(key, _)| key).next());
    }
    keys.into_iter().map(|key| (key.to_owned(), stand_in(&schema["properties"][key]))).collect()
}
