//! The keys by which plays and tasks name other files.

use std::io;

use serde_json::{Map, Value};

use super::names::{ANY, Variables};
use super::{Kind, Scope, Walk, texts};

/// Modules that read this machine's files: the parameters that name them, and what they are.
/// A bare argument stands for the first.
const READERS: [(&str, &[&str], Kind); 14] = [
    ("import_playbook", &["file"], Kind::Playbook),
    ("import_tasks", &["file"], Kind::Tasks),
    ("include_tasks", &["file"], Kind::Tasks),
    ("include", &["file"], Kind::Tasks),
    ("include_vars", &["file", "dir"], Kind::Variables),
    ("template", &["src"], Kind::Template),
    ("copy", &["src"], Kind::Data),
    ("unarchive", &["src"], Kind::Data),
    ("assemble", &["src"], Kind::Data),
    ("synchronize", &["src"], Kind::Data),
    ("patch", &["src"], Kind::Data),
    ("uri", &["src"], Kind::Data),
    ("k8s", &["src", "template"], Kind::Template),
    ("script", &["cmd"], Kind::Data),
];

const TASK_LISTS: [&str; 7] =
    ["pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always"];
const FILE_LOOPS: [&str; 5] =
    ["with_file", "with_fileglob", "with_filetree", "with_first_found", "with_template"];

impl Walk {
    /// Plays, blocks, tasks or a role's `meta`: their keys do not clash.
    pub(super) fn tasks(&mut self, value: &Value, scope: &Scope) -> io::Result<()> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.tasks(item, scope)),
            Value::Object(task) => {
                let (name, items) = loop_of(task);
                let mut own = Variables::default();
                own.learn(name, items);
                // The files that a loop includes see its items too.
                self.variables.learn(name, items);
                task.iter().try_for_each(|(key, value)| self.key(key, value, task, &own, scope))
            }
            _ => Ok(()),
        }
    }

    fn key(
        &mut self,
        key: &str,
        value: &Value,
        task: &Map<String, Value>,
        own: &Variables,
        scope: &Scope,
    ) -> io::Result<()> {
        if TASK_LISTS.contains(&key) {
            return self.tasks(value, scope);
        }
        texts(value).into_iter().try_for_each(|text| self.lookups(text, own, scope))?;
        let (key, value) = action(key, value);
        self.collection(key, scope)?;
        let module = key.rsplit('.').next().unwrap_or(key);
        let given =
            |name: &str| parameter(&value, name).or_else(|| parameter(task.get("args")?, name));
        match module {
            "vars" | "set_fact" => self.variables.learn("", &value),
            "vars_files" => {
                for name in texts(&value) {
                    self.named(name, Kind::Variables, own, scope)?;
                }
            }
            "collections" => {
                texts(&value).into_iter().try_for_each(|name| self.collection(name, scope))?;
            }
            "roles" | "dependencies" => {
                for entry in value.as_array().into_iter().flatten() {
                    self.variables.learn("", entry);
                    let name = entry.get("role").or(entry.get("name")).unwrap_or(entry);
                    self.role(name.as_str().unwrap_or_default(), own, scope)?;
                }
            }
            "import_role" | "include_role" => {
                self.role(&given("name").unwrap_or_default(), own, scope)?;
            }
            _ if FILE_LOOPS.contains(&module) => {
                for name in texts(&value) {
                    self.named(&name.replace('*', &ANY.to_string()), Kind::Template, own, scope)?;
                }
            }
            _ => {}
        }
        let Some((_, parameters, kind)) = READERS.iter().find(|(name, ..)| *name == module) else {
            return Ok(());
        };
        let is_remote = given("remote_src").map_or(module == "assemble", |value| {
            ["true", "yes", "on", "1"].contains(&value.to_lowercase().as_str())
        });
        if is_remote || given("mode").as_deref() == Some("pull") {
            return Ok(());
        }
        let mut names: Vec<_> = parameters.iter().filter_map(|name| given(name)).collect();
        if names.is_empty() {
            names.extend(value.as_str().map(str::to_owned));
        }
        // A script's arguments follow its name.
        let first_words: Vec<_> = names.iter().filter_map(|name| words(name).next()).collect();
        names.iter().chain(&first_words).try_for_each(|name| self.named(name, *kind, own, scope))
    }
}

/// `action: copy src=a` and `local_action: {module: copy}` are other ways to write `copy`.
fn action<'a>(key: &'a str, value: &'a Value) -> (&'a str, Value) {
    match (key, value.as_str().and_then(|line| line.split_once(' ')), value["module"].as_str()) {
        ("action" | "local_action", Some((module, rest)), _) => (module, rest.into()),
        ("action" | "local_action", _, Some(module)) => (module, value.clone()),
        _ => (key, value.clone()),
    }
}

/// The name of the loop's variable, and its items.
fn loop_of(task: &Map<String, Value>) -> (&str, &Value) {
    let name = task.get("loop_control").and_then(|control| control["loop_var"].as_str());
    let items = task.iter().find(|(key, _)| *key == "loop" || key.starts_with("with_"));
    (name.unwrap_or("item"), items.map_or(&Value::Null, |(_, items)| items))
}

/// From a map, or from a line such as `src=a dest=b`.
fn parameter(arguments: &Value, name: &str) -> Option<String> {
    if let Value::String(line) = arguments {
        return words(line)
            .find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.into()));
    }
    let value = arguments.get(name)?;
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// Splits at spaces outside quotes and Jinja.
fn words(line: &str) -> impl Iterator<Item = String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let (mut braces, mut quote) = (0_usize, None);
    for c in line.chars().chain([' ']) {
        match c {
            '{' => braces += 1,
            '}' => braces = braces.saturating_sub(1),
            _ => {}
        }
        if braces == 0 && quote.map_or(c == '"' || c == '\'', |open| open == c) {
            quote = quote.xor(Some(c));
        } else if braces == 0 && quote.is_none() && c.is_whitespace() {
            words.push(std::mem::take(&mut word));
        } else {
            word.push(c);
        }
    }
    words.into_iter().filter(|word| !word.is_empty())
}
