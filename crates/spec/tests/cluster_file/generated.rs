//! The committed schema and the tables of the reference page follow the types.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use kubewright_spec::{
    MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_FILE_BYTES, MAX_NODES, MAX_YAML_NODES, json_schema,
};
use serde_json::Value;

const MARKER: &str = "<!-- The rest of this page is generated from crates/spec. -->\n";

fn repository_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

fn assert_current(name: &str, expected: &str) {
    let path = repository_file(name);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&path, expected).expect("the checkout is writable");
    }
    assert!(
        std::fs::read_to_string(path).is_ok_and(|actual| actual == expected),
        "{name} is stale: run `UPDATE_GENERATED=1 cargo test -p kubewright-spec`"
    );
}

#[test]
fn the_schema_is_current() {
    assert_current("schema/cluster.schema.json", &format!("{:#}\n", json_schema()));
}

#[test]
fn the_reference_is_current() {
    let name = "docs/cluster-file.md";
    let page = std::fs::read_to_string(repository_file(name)).unwrap();
    let (introduction, _) = page.split_once(MARKER).unwrap();
    assert_current(name, &format!("{introduction}{MARKER}{}{}", limits(), reference()));
}

fn limits() -> String {
    let (file, expanded) = (MAX_FILE_BYTES >> 20, MAX_EXPANDED_BYTES >> 20);
    format!(
        "
## Limits

| What | At most |
|---|---|
| The file | {file} MiB |
| Keys, values, lists and maps, with aliases expanded | {MAX_YAML_NODES} |
| Text, and the full paths of all keys, with aliases expanded | {expanded} MiB |
| Nesting of lists and maps | {MAX_DEPTH} levels |
| Nodes, with autoscaled pools at their `max` | {MAX_NODES} |
"
    )
}

fn reference() -> String {
    let schema = json_schema();
    let shared = &schema["properties"]["nodeDefaults"]["properties"];
    let mut table = Table { shared, described: Vec::new(), text: String::new() };
    table.heading("Keys", "");
    for (key, inner) in keys(&schema).filter(|(_, inner)| !is_section(inner)) {
        table.row(key, inner, &schema, key);
    }
    for (key, inner) in keys(&schema).filter(|(_, inner)| is_section(inner)) {
        let required = if is_required(&schema, key) { "Required. " } else { "" };
        let description = inner["description"].as_str().unwrap_or_default();
        table.heading(&format!("`{key}`"), &format!("{required}{description}\n\n"));
        table.described.clear();
        table.rows_under(key, inner);
    }
    table.text
}

struct Table<'a> {
    /// The keys of `nodeDefaults`, which are listed there alone.
    shared: &'a Value,
    /// The maps whose keys this section has listed already.
    described: Vec<(String, &'a Value)>,
    text: String,
}

impl<'a> Table<'a> {
    fn heading(&mut self, title: &str, introduction: &str) {
        let columns = "| Key | Value | Default | Meaning |\n|---|---|---|---|";
        writeln!(self.text, "\n## {title}\n\n{introduction}{columns}").expect("strings grow");
    }

    fn rows_under(&mut self, path: &str, schema: &'a Value) {
        let (suffix, map) = inner_map(schema);
        for (key, inner) in keys(map) {
            if path == "nodeDefaults" || self.shared[key] != *inner {
                self.row(&format!("{path}{suffix}.{key}"), inner, map, key);
            }
        }
    }

    fn row(&mut self, path: &str, schema: &'a Value, parent: &Value, key: &str) {
        let default = match &schema["default"] {
            _ if is_required(parent, key) => "required".to_owned(),
            Value::Null => String::new(),
            value => format!("`{}`", value.to_string().replace('"', "")),
        };
        let description =
            schema["description"].as_str().unwrap_or_else(|| panic!("{path} has no doc comment"));
        let inner = &inner_map(schema).1["properties"];
        let twin = self.described.iter().find(|(_, keys)| is_section(schema) && *keys == inner);
        let note = twin.map(|(twin, _)| format!(" It has the keys of `{twin}`."));
        let meaning = format!("{description}{}", note.as_deref().unwrap_or_default());
        writeln!(self.text, "| `{path}` | {} | {default} | {meaning} |", kind(schema))
            .expect("strings grow");
        if note.is_none() && is_section(schema) {
            self.described.push((path.to_owned(), inner));
            self.rows_under(path, schema);
        }
    }
}

fn keys(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let keys = schema["properties"].as_object().into_iter().flatten();
    keys.map(|(key, inner)| (key.as_str(), inner))
}

fn is_required(parent: &Value, key: &str) -> bool {
    parent["required"].as_array().is_some_and(|keys| keys.contains(&key.into()))
}

fn is_section(schema: &Value) -> bool {
    schema["title"] != "secret" && keys(inner_map(schema).1).next().is_some()
}

/// The map that holds a key's own keys, and what the way there adds to a path.
fn inner_map(schema: &Value) -> (&'static str, &Value) {
    if schema["items"].is_object() {
        ("[]", &schema["items"])
    } else if schema["additionalProperties"].is_object() {
        (".NAME", &schema["additionalProperties"])
    } else {
        let mut forms = schema["anyOf"].as_array().into_iter().flatten();
        ("", forms.find(|form| form["properties"].is_object()).unwrap_or(schema))
    }
}

fn kind(schema: &Value) -> String {
    if let Some(title) = schema["title"].as_str() {
        return title.to_owned();
    }
    if let Some(words) = schema["enum"].as_array() {
        let words = words.iter().filter_map(Value::as_str).map(|word| format!("`{word}`"));
        return words.collect::<Vec<_>>().join(", ");
    }
    if let Some(forms) = schema["anyOf"].as_array() {
        let forms = forms.iter().filter(|form| form["type"] != "null").map(kind);
        return forms.collect::<Vec<_>>().join(" or ");
    }
    match schema["type"][0].as_str() {
        Some("array") => format!("list of {}", kind(&schema["items"])),
        Some("object") if schema["additionalProperties"].is_object() => {
            let key = schema["propertyNames"]["title"].as_str().unwrap_or("name");
            format!("{key} to {}", kind(&schema["additionalProperties"]))
        }
        Some("object") => "map".to_owned(),
        Some("string") => "text".to_owned(),
        other => other.expect("every key has a type").to_owned(),
    }
}
