//! The objects in the files of `addons.manifests`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kubewright_node::addons::{Object, ObjectId};
use kubewright_spec::{KeyPath, read_manifests};

use super::Reader;

/// Editors, Git and macOS keep their own files under names with a dot.
fn is_manifest(name: &str, is_folder: bool) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    let is_known =
        ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    !name.starts_with('.') && (is_folder || is_known)
}

pub(super) fn read(reader: &mut Reader<'_>) -> Vec<Object> {
    let (mut objects, mut origins) = (Vec::new(), BTreeMap::new());
    for (index, named) in reader.file.spec.addons.manifests.iter().enumerate() {
        let key = KeyPath::from(["addons", "manifests"]).index(index);
        let files = reader.readable(&key, named, (reader.inputs.tree)(named, &is_manifest));
        for (name, bytes) in files.into_iter().flatten() {
            let path: PathBuf = named.iter().chain(&name).collect();
            for object in objects_in(reader, &key, &path, &bytes) {
                let namespace = Some(object.id.namespace_or_default().to_owned());
                match origins.insert(ObjectId { namespace, ..object.id.clone() }, path.clone()) {
                    Some(other) => {
                        let (id, both) = (&object.id, [other.display(), path.display()]);
                        let message =
                            format!("{id} is defined twice, in {} and {}", both[0], both[1]);
                        reader.refuse(&key, message, "keep one of them");
                    }
                    None => objects.push(object),
                }
            }
        }
    }
    objects
}

fn objects_in(reader: &mut Reader<'_>, key: &KeyPath, path: &Path, bytes: &[u8]) -> Vec<Object> {
    let Some(text) = reader.decode(key, path, bytes) else { return Vec::new() };
    // A failed export leaves one, and all that the file had would be deleted.
    if text.trim().is_empty() {
        let hint = "if that is meant, delete the file or write a comment in it";
        reader.refuse(key, format!("{} is empty", path.display()), hint);
    }
    let documents = read_manifests(&text).unwrap_or_else(|problem| {
        let message = format!("{}, line {}: {}", path.display(), problem.line, problem.message);
        reader.refuse(key, message, problem.hint);
        Vec::new()
    });
    let mut objects = Vec::new();
    for (document, number) in documents.iter().zip(1..) {
        match Object::all_in(document) {
            Ok(found) => objects.extend(found),
            Err(lacking) => reader.refuse(
                key,
                format!("document {number} of {} has no text at `{lacking}`", path.display()),
                "name only plain Kubernetes objects; render a kustomization first, and put a chart under `charts`",
            ),
        }
    }
    objects
}
