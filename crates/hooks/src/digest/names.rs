//! Which files a name with Jinja in it may stand for, without evaluating it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Stands for any text within one part of a path. No file's name holds it.
pub(super) const ANY: char = '\0';

/// These are among the folders that are searched anyway.
const FOLDERS: [&str; 2] = ["playbook_dir", "role_path"];
const FILE_LOOKUPS: [&str; 7] =
    ["file", "template", "fileglob", "first_found", "ini", "csvfile", "unvault"];
const JINJA_IMPORTS: [&str; 4] = ["include ", "import ", "extends ", "from "];

const MAX_DEPTH: usize = 6;
const MAX_CANDIDATES: usize = 1000;

/// Every text that some file gives to a key, wherever the key is.
#[derive(Default)]
pub(super) struct Variables(BTreeMap<String, BTreeSet<String>>);

impl Variables {
    pub(super) fn count(&self) -> usize {
        self.0.values().map(BTreeSet::len).sum()
    }

    pub(super) fn learn(&mut self, key: &str, value: &Value) {
        let text = match value {
            Value::Array(items) => return items.iter().for_each(|item| self.learn(key, item)),
            Value::Object(map) => return map.iter().for_each(|(key, item)| self.learn(key, item)),
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Null | Value::Bool(_) => return,
        };
        self.0.entry(key.to_owned()).or_default().insert(text);
    }

    /// Puts in each known value of each variable, or else [`ANY`]. `own` is the task's loop.
    pub(super) fn expand(&self, name: &str, own: &Self) -> BTreeSet<String> {
        self.expand_within(name, own, MAX_DEPTH)
    }

    fn expand_within(&self, name: &str, own: &Self, depth: usize) -> BTreeSet<String> {
        let parts = name.split_once("{{").and_then(|(head, rest)| {
            rest.split_once("}}").map(|(expression, tail)| (head, expression, tail))
        });
        let Some((head, expression, tail)) = parts else { return [name.to_owned()].into() };
        let values = self.values(expression, own, depth);
        let tails = self.expand_within(tail, own, depth);
        let joined = values.iter().flat_map(|value| tails.iter().map(move |tail| (value, tail)));
        joined.take(MAX_CANDIDATES).map(|(value, tail)| format!("{head}{value}{tail}")).collect()
    }

    fn values(&self, expression: &str, own: &Self, depth: usize) -> BTreeSet<String> {
        let plain = expression.trim();
        if FOLDERS.contains(&plain) {
            return [".".to_owned()].into();
        }
        let texts = if plain.chars().all(is_in_variable) {
            let key = plain.rsplit('.').next().unwrap_or(plain);
            own.0.get(key).or(self.0.get(key)).into_iter().flatten().cloned().collect()
        } else {
            arguments(plain)
        };
        if texts.is_empty() || depth == 0 {
            return [ANY.to_string()].into();
        }
        let expanded = texts.iter().flat_map(|text| self.expand_within(text, own, depth - 1));
        expanded.take(MAX_CANDIDATES).collect()
    }
}

fn is_in_variable(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

/// The names in a text's lookups of files, and in its Jinja imports.
pub(super) fn looked_up(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for call in ["lookup(", "query(", "q("].iter().flat_map(|start| text.split(start).skip(1)) {
        let mut arguments = arguments(call).into_iter();
        let plugin = arguments.next().unwrap_or_default();
        let plugin = plugin.trim_start_matches("ansible.builtin.");
        if FILE_LOOKUPS.contains(&plugin) {
            names.extend(arguments.map(|name| name.replace('*', &ANY.to_string())));
        }
    }
    for statement in text.split("{%").skip(1) {
        let statement = statement.trim_start_matches(['-', '+']).trim_start();
        if let Some(rest) = JINJA_IMPORTS.iter().find_map(|word| statement.strip_prefix(word)) {
            names.extend(arguments(rest));
        }
    }
    names
}

/// Reads `'a/' ~ b, c | default('d'))` as `a/{{b}}`, `{{c}}` and `d`.
fn arguments(text: &str) -> Vec<String> {
    let mut names = vec![String::new()];
    let (mut rest, mut open, mut is_joined) = (text, 0, false);
    while let Some(next) = rest.chars().next() {
        let (mut length, mut piece) = (next.len_utf8(), None);
        match next {
            '\'' | '"' => {
                let literal = rest[1..].split(next).next().unwrap_or_default();
                (length, piece) = (rest.len().min(literal.len() + 2), Some(literal.to_owned()));
            }
            _ if is_in_variable(next) => {
                length = rest.find(|c| !is_in_variable(c)).unwrap_or(rest.len());
                let (word, after) = rest.split_at(length);
                let is_filter = text[..text.len() - rest.len()].trim_end().ends_with('|');
                piece = (!is_filter && !after.starts_with('(')).then(|| format!("{{{{{word}}}}}"));
            }
            '+' | '~' => is_joined = true,
            '(' => open += 1,
            ')' if open > 0 => open -= 1,
            ')' | '}' | '%' => break,
            _ => {}
        }
        if let Some(piece) = piece {
            match names.last_mut() {
                Some(last) if std::mem::take(&mut is_joined) => last.push_str(&piece),
                _ => names.push(piece),
            }
        }
        rest = &rest[length..];
    }
    names.retain(|name| !name.is_empty());
    names
}

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split(ANY);
    let first = pieces.next().unwrap_or_default();
    let Some(last) = pieces.next_back() else { return name == first };
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}
