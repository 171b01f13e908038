//! What to say when the file's shape differs from the schema's.

use std::cmp::Reverse;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::is_choice;
use crate::schema::{TYPES, forms, properties, words};
use crate::suggest::{closest, either, fold};
use crate::tree::{Content, Node};
use crate::{Invalid, KeyPath, Segment};

/// Stands for a key of the user's in [`PLACES`].
const ANY_NAME: &str = "NAME";

/// Every key of the schema, folded, with its path.
static PLACES: LazyLock<Vec<(String, KeyPath)>> = LazyLock::new(|| {
    let mut places = Vec::new();
    collect_places(&TYPES, &KeyPath::default(), &mut places);
    places
});

fn collect_places(schema: &Value, path: &KeyPath, places: &mut Vec<(String, KeyPath)>) {
    for form in forms(schema).iter().filter(|form| form.is_object()) {
        for (key, inner) in properties(form) {
            places.push((fold(key), path.key(key)));
            collect_places(inner, &path.key(key), places);
        }
        collect_places(&form["additionalProperties"], &path.key(ANY_NAME), places);
        collect_places(&form["items"], &path.index(0), places);
    }
}

/// Also gives the key that was probably meant.
pub(super) fn unknown_key(
    key: &str,
    known: &[&str],
    parent: &KeyPath,
) -> (Invalid, Option<KeyPath>) {
    let message = match parent.segments() {
        [] => format!("unknown key `{key}`"),
        _ => format!("unknown key `{key}` in `{parent}`"),
    };
    let mut known = known.to_vec();
    known.sort_unstable();
    let (hint, meant) = match (closest(key, &known), nearest_place(key, parent)) {
        (Some(meant), place) if place.is_none() || fold(meant) == fold(key) => {
            (format!("did you mean `{meant}`?"), Some(parent.key(meant)))
        }
        (Some(meant), Some(place)) => {
            (format!("did you mean `{meant}`, or `{place}`?"), Some(parent.key(meant)))
        }
        (_, Some(place)) if place.segments().len() == 1 => {
            (format!("`{place}` belongs at the top level; check the indentation"), Some(place))
        }
        (_, Some(place)) => {
            (format!("this key belongs at `{place}`; check the indentation"), Some(place))
        }
        _ if known.is_empty() => (format!("remove it: `{parent}` has no keys"), None),
        _ if key.starts_with("x-") => ("only top-level keys may start with `x-`".into(), None),
        _ => (format!("remove it, or use {}", either(&known)), None),
    };
    (Invalid::new(message, hint), meant)
}

/// Among the places where the schema has this key, the one fewest steps from `parent`.
fn nearest_place(key: &str, parent: &KeyPath) -> Option<KeyPath> {
    let shared = |place: &KeyPath| {
        let pairs = place.segments().iter().zip(parent.segments());
        let alike = pairs.take_while(|pair| match pair {
            (Segment::Key(ours), Segment::Key(theirs)) => ours == theirs || ours == ANY_NAME,
            (Segment::Index(_), Segment::Index(_)) => true,
            _ => false,
        });
        alike.count().min(place.segments().len() - 1)
    };
    let key = fold(key);
    let places = PLACES.iter().filter(|(name, _)| *name == key).map(|(_, place)| place);
    let place = places.min_by_key(|place| {
        let general = place.starts_with(&KeyPath::from(["nodeDefaults"]));
        (Reverse(shared(place)), place.segments().len(), !general, *place)
    })?;
    // Name the user's own pool or list item, where the two paths run together.
    let (own, rest) = (&parent.segments()[..shared(place)], &place.segments()[shared(place)..]);
    Some(own.iter().chain(rest).cloned().collect())
}

pub(super) fn missing_key(key: &str, schema: &Value, path: &KeyPath) -> Invalid {
    let description = schema["description"].as_str().unwrap_or_default();
    let hint = match example(schema) {
        Some(example) => format!("add it, for example `{key}: {example}`"),
        None => format!("add `{key}`. {description}"),
    };
    Invalid::new(format!("the required key `{path}` is missing"), hint)
}

pub(super) fn not_exactly_one(map: &Map<String, Value>, schema: &Value, path: &KeyPath) -> Invalid {
    let mut choices: Vec<_> = properties(schema).map(|(key, _)| key).collect();
    choices.sort_unstable();
    if map.is_empty() {
        let hint = format!("give it exactly one of {}", either(&choices));
        return Invalid::new(format!("`{path}` is empty"), hint);
    }
    choices.retain(|choice| map.contains_key(*choice));
    let hint = format!("keep exactly one: {}", either(&choices));
    Invalid::new(format!("`{path}` has {} entries, but takes one", map.len()), hint)
}

pub(super) fn wrong_shape(node: &Node, schema: &Value, path: &KeyPath) -> Invalid {
    let shapes: Vec<_> = forms(schema).iter().map(shape).collect();
    let wanted = shapes.join(" or ");
    let message = match node.content {
        Content::Null => format!("`{path}` has no value"),
        Content::Scalar { .. } => format!("`{path}` must be {wanted}, not a single value"),
        Content::List(_) => format!("`{path}` must be {wanted}, not a list"),
        Content::Map(_) => format!("`{path}` must be {wanted}, not a map"),
    };
    let form = &forms(schema)[0];
    let mut keys: Vec<_> = properties(form).map(|(key, _)| key).collect();
    keys.sort_unstable();
    let chosen = node.text().and_then(|text| closest(text, &keys)).filter(|_| is_choice(form));
    let hint = match (form["type"].as_str(), &node.content, chosen) {
        (_, _, Some(key)) => format!("write it as a key: `{{{key}: {{}}}}`"),
        (Some("string"), Content::Null, _) => "give it a value, or `\"\"` for an empty one".into(),
        (Some("string"), Content::Map(_), _) if example(form).is_none() => {
            "put quotes around text that holds `: ` or starts with `{`".into()
        }
        (Some("object"), ..) if keys.is_empty() => {
            "write one `name: value` on each line below it, with no dashes".into()
        }
        (Some("object"), ..) => format!("write keys below it, such as {}", either(&keys)),
        (Some("array"), ..) => "put the items in brackets, or each on a line after `- `".into(),
        _ => match example(form) {
            Some(example) => format!("write {wanted}, such as `{example}`"),
            None => format!("write {wanted}"),
        },
    };
    Invalid::new(message, hint)
}

fn shape(schema: &Value) -> &'static str {
    match schema["type"].as_str() {
        Some("object") => "a map",
        Some("array") => "a list",
        Some("integer") => "a whole number",
        Some("boolean") => "true or false",
        _ => "a single value",
    }
}

/// A value that fits the schema, as YAML on one line.
fn example(schema: &Value) -> Option<String> {
    match schema["type"].as_str()? {
        "object" if is_choice(schema) => {
            Some(schema["examples"][0].to_string().replace('"', "").replace(':', ": "))
        }
        "object" => {
            let entries = words(&schema["required"]).into_iter().map(|key| {
                example(&schema["properties"][key]).map(|value| format!("{key}: {value}"))
            });
            Some(format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(", ")))
        }
        "array" => example(&schema["items"]).map(|item| format!("[{item}]")),
        "integer" => Some(schema["minimum"].as_u64()?.max(1).to_string()),
        _ => schema["examples"][0].as_str().or(schema["enum"][0].as_str()).map(str::to_owned),
    }
}
