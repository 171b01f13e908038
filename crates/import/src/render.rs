//! Writes the cluster file, less whatever `validate` would refuse.

use std::path::Path;

use kubewright_node::Failure;
use kubewright_spec::versions::{PACKAGED_RELEASES, SUPPORTED_MINORS};
use kubewright_spec::{MAX_NAME_LENGTH, Problem, Segment, Version};
use serde_json::{Value, json};

use crate::Import;
use crate::definition::Definition;
use crate::nodes::slug;

const ORDER: [&str; 10] = [
    "version",
    "name",
    "provider",
    "kubernetes",
    "network",
    "access",
    "nodeDefaults",
    "controlPlane",
    "pools",
    "backup",
];
const KEYS_IN_A_NOTE: usize = 6;

fn name(definition: &mut Definition) -> String {
    let Some(old) = definition.name.clone() else { return "imported".to_owned() };
    let plain = slug(&old, "");
    let start: String = plain
        .trim_start_matches(|c: char| !c.is_ascii_lowercase())
        .chars()
        .take(MAX_NAME_LENGTH)
        .collect();
    let new = Some(slug(&start, "")).filter(|own| !own.is_empty()).unwrap_or("imported".to_owned());
    if new != old {
        definition.note(format!("The cluster {old} is named {new}."));
    }
    new
}

fn version(definition: &mut Definition) -> String {
    let mut tried: Vec<_> = PACKAGED_RELEASES.iter().map(|own| own.kubernetes).collect();
    tried.sort_unstable();
    let (oldest, newest) = (tried[0], tried[tried.len() - 1]);
    let Some(old) = definition.version.clone() else {
        definition.note(format!("It named no version of Kubernetes, and gets {newest}."));
        return newest.to_owned();
    };
    let new = match old.split(['-', '+']).next().unwrap_or_default().parse::<Version>() {
        Ok(own) if own.major == 1 && SUPPORTED_MINORS.contains(&own.minor) => {
            return own.to_string();
        }
        Ok(own) if own.minor < *SUPPORTED_MINORS.start() => oldest,
        _ => newest,
    };
    definition.note(format!("Kubernetes {old} is not supported, and becomes {new}. Check your workloads for APIs that have been removed."));
    new.to_owned()
}

fn yaml(file: &Value) -> String {
    let sections = ORDER.iter().filter_map(|key| Some(json!({*key: file.get(key)?})));
    sections.map(|section| serde_saphyr::to_string(&section).expect("its keys are text")).collect()
}

/// False for what the file cannot do without.
fn leave_out(file: &mut Value, problem: &Problem) -> bool {
    let Some((last, way)) = problem.key.segments().split_last() else { return false };
    let is_in_hosts = way.contains(&Segment::Key("hosts".to_owned()));
    let is_pool = matches!(way, [Segment::Key(section)] if section == "pools");
    let place = way.iter().try_fold(file, |place, segment| match segment {
        Segment::Key(key) => place.get_mut(key),
        Segment::Index(index) => place.get_mut(index),
    });
    match (place, last) {
        (_, Segment::Key(key)) if is_pool || key == "hosts" => false,
        (_, Segment::Key(key)) if key == "address" || (is_in_hosts && key != "privateAddress") => {
            false
        }
        (Some(Value::Object(map)), Segment::Key(key)) => map.remove(key).is_some(),
        (Some(Value::Array(items)), Segment::Index(index))
            if !is_in_hosts && *index < items.len() =>
        {
            items.remove(*index);
            true
        }
        _ => false,
    }
}

pub(crate) fn finish(mut definition: Definition, path: &Path) -> Result<Import, Failure> {
    let (name, version) = (name(&mut definition), version(&mut definition));
    definition.set(&["version"], 1);
    definition.set(&["name"], name);
    definition.set(&["provider"], json!({"hosts": {}}));
    definition.set(&["kubernetes", "version"], version);
    while let Err(mut problems) = kubewright_spec::parse(yaml(&definition.file).as_bytes()) {
        // From the end, so that the places of the others in their lists stay right.
        problems.sort_by(|one, other| other.key.cmp(&one.key));
        problems.dedup_by(|one, other| one.key == other.key);
        for problem in problems {
            let Problem { key, message, hint, .. } = &problem;
            if !leave_out(&mut definition.file, &problem) {
                let cause = format!("{} gives no valid `{key}`: {message}", path.display());
                return Err(Failure::permanent(cause).with_hint(hint));
            }
            definition.note(format!("`{key}` is left out: {message}."));
        }
    }
    let left: Vec<_> = definition.leftovers.take().into_iter().collect();
    for keys in left.chunks(KEYS_IN_A_NOTE) {
        definition.note(format!("Not carried over: {}.", keys.join(", ")));
    }
    // A note may quote the other file, whose text must not leave its comment.
    let ends_a_line = |c: char| c.is_control() || ['\u{2028}', '\u{2029}'].contains(&c);
    let notes: Vec<_> =
        definition.notes.iter().map(|note| note.replace(ends_a_line, " ")).collect();
    let comments: Vec<_> = notes.iter().map(|note| format!("# {note}\n")).collect();
    Ok(Import { text: comments.concat() + &yaml(&definition.file), notes })
}
