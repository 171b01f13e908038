//! The INI form of an inventory, which is Ansible's own and which no INI library reads.

use serde_json::Value;

use super::{Inventory, Variables};

fn header(line: &str) -> Option<&str> {
    let (name, rest) = line.strip_prefix('[')?.split_once(']')?;
    (rest.trim().is_empty() || rest.trim().starts_with(['#', ';'])).then_some(name.trim())
}

pub(super) fn is_ini(text: &str) -> bool {
    text.lines().any(|line| header(line).is_some_and(|name| !name.contains([',', '"', ' '])))
}

/// Lists and maps are Python's, which YAML reads too.
fn value(text: &str) -> Value {
    let is_nested = text.starts_with(['[', '{']) && !text.starts_with("{{");
    let parsed = is_nested.then(|| kubewright_spec::read_as_typed(text).ok()?.pop()).flatten();
    parsed.unwrap_or_else(|| text.into())
}

/// Of a line under `:vars`, less its quotes and any comment.
fn unquoted(text: &str) -> &str {
    let quoted = ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.split_once(*quote));
    match quoted {
        Some((within, rest)) if rest.is_empty() || rest.trim_start().starts_with(['#', ';']) => {
            within
        }
        _ => text.split(" #").next().unwrap_or_default().trim_end(),
    }
}

pub(super) fn read(text: &str, inventory: &mut Inventory) -> Result<(), String> {
    let (mut group, mut part) = ("ungrouped", "");
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        let flaw = |cause: &str| format!("line {number} {cause}");
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(name) = header(line) {
            (group, part) = name.split_once(':').unwrap_or((name, ""));
            inventory.group(group);
        } else if part == "vars" {
            let (key, text) = line.split_once('=').ok_or_else(|| flaw("is not NAME=VALUE"))?;
            inventory
                .group(group)
                .variables
                .insert(key.trim().to_owned(), value(unquoted(text.trim())));
        } else if part == "children" {
            inventory.add_child(group, line.split(['#', ';']).next().unwrap_or_default().trim());
        } else {
            let words = shlex::split(line).ok_or_else(|| flaw("has a quote that is not closed"))?;
            let Some((pattern, rest)) = words.split_first() else { continue };
            let pairs = rest
                .iter()
                .map(|word| word.split_once('=').map(|(key, text)| (key.to_owned(), value(text))));
            let variables: Variables = pairs
                .collect::<Option<_>>()
                .ok_or_else(|| flaw("is not a host with NAME=VALUE after it"))?;
            inventory
                .add_hosts(group, pattern, &variables)
                .map_err(|cause| flaw(&format!("is refused: {cause}")))?;
        }
    }
    Ok(())
}
