//! Charts and manifests: what the command sends, and what the agent finds of them.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Cpu, Digest, File, Form, Secret};

/// Not on the path, so that it never displaces a Helm of the user's.
pub const TOOLS: &str = "/var/lib/kubewright/tools";
pub const DEFAULT_NAMESPACE: &str = "default";

/// Where upstream's archive puts it.
pub fn helm_path(cpu: Cpu) -> String {
    format!("{TOOLS}/linux-{cpu}/helm")
}

impl Form {
    /// Only a control plane that installs a chart gets it.
    pub fn is_helm(&self) -> bool {
        matches!(self, Self::Program { path } | Self::Archive { folder: path } if path.starts_with(TOOLS))
    }
}

/// Without its version, so that an object stays itself when that changes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    /// Only the API knows which kinds have one, so an id from a file has what was written.
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectId {
    pub fn namespace_or_default(&self) -> &str {
        self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    /// For an id from the API: whether an id from a file means this object.
    pub fn is_meant_by(&self, written: &Self) -> bool {
        (&self.name, &self.kind, &self.group) == (&written.name, &written.kind, &written.group)
            && self.namespace.as_deref().is_none_or(|own| own == written.namespace_or_default())
    }

    /// Other objects need it, and go with it.
    pub fn is_container(&self) -> bool {
        self.is_namespace() || self.kind == "CustomResourceDefinition"
    }

    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// A Kubernetes object from a manifest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Object {
    pub id: ObjectId,
    json: Secret,
}

impl Object {
    /// Unpacks lists. Fails with the key that an object lacks.
    pub fn all_in(document: &Value) -> Result<Vec<Self>, &'static str> {
        if document.is_null() {
            return Ok(Vec::new());
        }
        let text =
            |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let kind = text(&document["kind"]).ok_or("kind")?;
        if let Some(items) = document["items"].as_array().filter(|_| kind.ends_with("List")) {
            return Ok(items.iter().map(Self::all_in).collect::<Result<Vec<_>, _>>()?.concat());
        }
        let version = text(&document["apiVersion"]).ok_or("apiVersion")?;
        let id = ObjectId {
            group: version.split_once('/').map_or("", |(group, _)| group).to_owned(),
            kind,
            namespace: text(&document["metadata"]["namespace"]),
            name: text(&document["metadata"]["name"]).ok_or("metadata.name")?,
        };
        let mut body = document.clone();
        // What `kubectl get` adds would tie the manifest to one moment of one cluster.
        if let Some(metadata) = body["metadata"].as_object_mut() {
            for key in
                ["resourceVersion", "uid", "managedFields", "creationTimestamp", "generation"]
            {
                metadata.remove(key);
            }
        }
        if let Some(fields) = body.as_object_mut() {
            fields.remove("status");
        }
        if id.group.is_empty() && id.kind == "Secret" {
            encode_string_data(&mut body);
        }
        Ok(vec![Self { id, json: Secret::new(body.to_string()) }])
    }

    pub fn body(&self) -> Value {
        serde_json::from_str(self.json.expose()).unwrap_or_default()
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.json)
    }
}

/// Server-side apply would never remove a key that came as `stringData`.
fn encode_string_data(secret: &mut Value) {
    let Some(texts) = secret["stringData"].as_object() else { return };
    let encode = |(key, text): (&String, &Value)| {
        Some((key.clone(), BASE64_STANDARD.encode(text.as_str()?).into()))
    };
    // What is not text is left for the API to refuse.
    let Some(mut encoded) = texts.iter().map(encode).collect::<Option<Map<_, _>>>() else { return };
    let mut data = secret["data"].as_object().cloned().unwrap_or_default();
    data.append(&mut encoded);
    secret["data"] = data.into();
    secret.as_object_mut().map(|fields| fields.remove("stringData"));
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Chart {
    pub id: ReleaseId,
    /// The key below `addons` that asks for it.
    pub key: String,
    pub source: ChartSource,
    /// As JSON.
    pub values: Secret,
}

impl Chart {
    pub fn digest(&self) -> Digest {
        Digest::of(self)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ChartSource {
    /// With paths within the chart's folder. A packed chart is one file with an empty path.
    Files(Vec<File>),
    /// Without a repository, `chart` is a URL.
    Remote { repository: Option<String>, chart: String, version: Option<String> },
}

/// The add-ons as the API shows them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    pub releases: Vec<InstalledRelease>,
    /// Releases that somebody else has installed.
    pub foreign: Vec<ReleaseId>,
    pub objects: Vec<InstalledObject>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstalledRelease {
    pub id: ReleaseId,
    pub key: String,
    /// Absent if its last revision is unfinished, or was made by hand.
    pub digest: Option<Digest>,
    pub objects: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstalledObject {
    pub finding: Finding,
    /// Absent while it is being applied.
    pub digest: Option<Digest>,
    /// It was there before a manifest named it, and is never deleted.
    pub is_borrowed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub id: ObjectId,
    pub drift: Option<Drift>,
    /// Volumes or custom resources would go with it.
    pub holds_data: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Drift {
    Missing,
    Edited,
    Unknown(String),
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn only(document: &Value) -> Object {
        Object::all_in(document).unwrap().remove(0)
    }

    #[test]
    fn an_exported_object_is_the_one_that_was_typed() {
        let typed = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"k": "hunter2"}});
        let mut exported = typed.clone();
        exported["metadata"]["resourceVersion"] = json!("7");
        exported["status"] = json!({});
        let list = json!({"kind": "List", "items": [exported]});
        assert_eq!(only(&list).digest(), only(&typed).digest());
        assert!(!format!("{:?}", only(&typed)).contains("hunter2"));
    }

    #[test]
    fn a_namespace_counts_only_where_the_kind_has_one() {
        let id = |namespace: Option<&str>| ObjectId {
            group: String::new(),
            kind: "K".into(),
            namespace: namespace.map(str::to_owned),
            name: "n".into(),
        };
        assert!(id(None).is_meant_by(&id(Some("shop"))));
        assert!(id(Some("default")).is_meant_by(&id(None)));
        assert!(!id(Some("shop")).is_meant_by(&id(None)));
    }
}
