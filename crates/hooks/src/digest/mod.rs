//! The digest of a playbook and of all files that it uses.
//!
//! Only Ansible could tell exactly which those are. In doubt a file counts: a needless run does
//! less harm than a missed one.

mod contents;
mod names;
mod project;
mod tasks;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use kubewright_node::Digest;
use serde_json::Value;

use self::contents::{Contents, name_of};
use self::names::{Variables, looked_up};
use self::project::{Project, Text};

/// Ansible looks for these beside a playbook, and in a role.
const PLUGINS: [&str; 7] = [
    "library",
    "module_utils",
    "action_plugins",
    "filter_plugins",
    "lookup_plugins",
    "test_plugins",
    "vars_plugins",
];
const NEIGHBOURS: [(&str, Kind); 4] = [
    ("group_vars", Kind::Variables),
    ("host_vars", Kind::Variables),
    ("files", Kind::Data),
    ("templates", Kind::Template),
];
const ROLE_PARTS: [(&str, Kind); 7] = [
    ("defaults", Kind::Variables),
    ("vars", Kind::Variables),
    ("meta", Kind::Tasks),
    ("tasks", Kind::Tasks),
    ("handlers", Kind::Tasks),
    ("files", Kind::Data),
    ("templates", Kind::Template),
];

/// Changes when a file that the playbook uses changes. It holds no absolute path, time or mode.
pub fn playbook_digest(playbook: &Path) -> io::Result<Digest> {
    if !fs_err::metadata(playbook)?.is_file() {
        return Err(io::Error::other(format!("{} is not a file", playbook.display())));
    }
    let mut walk = Walk {
        project: Project::around(playbook)?,
        contents: Contents::default(),
        variables: Variables::default(),
        used: BTreeMap::new(),
        visited: BTreeSet::new(),
    };
    let name = PathBuf::from(playbook.file_name().unwrap_or_default());
    // A name may hold a variable that only a later file sets.
    loop {
        let known = walk.variables.count();
        walk.add(Path::new("ansible.cfg"), Kind::Data, &Scope::default())?;
        walk.add(&name, Kind::Playbook, &Scope::default())?;
        if walk.variables.count() == known {
            return Ok(Digest::of(&walk.used));
        }
        walk.used.clear();
        walk.visited.clear();
    }
}

/// What a file is to Ansible, and so which other files it can name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Playbook,
    /// Also a role's `meta`.
    Tasks,
    Variables,
    Template,
    Data,
}

/// The folders from which a name is looked for.
#[derive(Clone, Default)]
struct Scope {
    play: PathBuf,
    role: Option<PathBuf>,
    file: PathBuf,
}

struct Walk {
    project: Project,
    contents: Contents,
    variables: Variables,
    used: BTreeMap<String, Digest>,
    visited: BTreeSet<(PathBuf, Kind)>,
}

impl Walk {
    /// Counts a file or a folder, and follows the names in it.
    fn add(&mut self, path: &Path, kind: Kind, scope: &Scope) -> io::Result<()> {
        if let Some(digest) = self.contents.digest(&self.project.locate(path))? {
            self.used.insert(path.to_string_lossy().into_owned(), digest);
            self.follow(path, kind, scope)?;
        }
        Ok(())
    }

    fn follow(&mut self, path: &Path, kind: Kind, scope: &Scope) -> io::Result<()> {
        let Some(real) = contents::resolve(&self.project.locate(path))? else { return Ok(()) };
        if kind == Kind::Data || !self.visited.insert((real, kind)) {
            return Ok(());
        }
        for entry in self.project.entries(path)? {
            self.follow(&entry, kind, scope)?;
        }
        let Some(text) = self.project.text(path)? else { return Ok(()) };
        let mut scope = Scope { file: path.parent().unwrap_or(path).to_owned(), ..scope.clone() };
        if kind == Kind::Template {
            return self.lookups(&text.0, &Variables::default(), &scope);
        }
        if kind == Kind::Playbook {
            scope.play.clone_from(&scope.file);
            self.add_parts(&scope.play, &NEIGHBOURS, &scope)?;
        }
        match text.yaml() {
            Some(yaml) if kind == Kind::Variables => self.data(&yaml, &scope),
            Some(yaml) => self.tasks(&yaml, &scope),
            None => self.guess(&text, &scope),
        }
    }

    fn add_parts(
        &mut self,
        folder: &Path,
        parts: &[(&str, Kind)],
        scope: &Scope,
    ) -> io::Result<()> {
        let plugins = PLUGINS.map(|name| (name, Kind::Data));
        let mut parts = parts.iter().chain(&plugins);
        parts.try_for_each(|(name, kind)| self.add(&folder.join(name), *kind, scope))
    }

    /// Ansible may read YAML that we cannot. Then any word may name a file or a role.
    fn guess(&mut self, text: &Text, scope: &Scope) -> io::Result<()> {
        let none = Variables::default();
        let words = text.0.split(|c: char| c.is_whitespace() || "'\"=,[]{}".contains(c));
        for word in words.filter(|word| !word.starts_with('/')).collect::<BTreeSet<_>>() {
            self.role(word, &none, scope)?;
            self.named_files(word, Kind::Tasks, &none, scope)?;
        }
        Ok(())
    }

    /// Variables, which may look files up.
    fn data(&mut self, value: &Value, scope: &Scope) -> io::Result<()> {
        self.variables.learn("", value);
        let none = Variables::default();
        texts(value).into_iter().try_for_each(|text| self.lookups(text, &none, scope))
    }

    fn lookups(&mut self, text: &str, own: &Variables, scope: &Scope) -> io::Result<()> {
        let names = looked_up(text);
        names.iter().try_for_each(|name| self.named_files(name, Kind::Template, own, scope))
    }

    /// Every file or folder that the name may stand for.
    fn find(&self, name: &str, own: &Variables, scope: &Scope) -> io::Result<Vec<PathBuf>> {
        let roots = [Some(&scope.file), scope.role.as_ref(), Some(&scope.play)];
        let within =
            |root: &PathBuf| ["", "files", "templates", "vars", "tasks"].map(|f| root.join(f));
        let folders: BTreeSet<_> = roots.into_iter().flatten().flat_map(within).collect();
        self.project.find(&self.variables.expand(name, own), &folders)
    }

    fn named(&mut self, name: &str, kind: Kind, own: &Variables, scope: &Scope) -> io::Result<()> {
        let mut paths = self.find(name, own, scope)?;
        // A wrong guess at a variable must not bring in this machine's /etc, or all of the project.
        if name.replace("{{ playbook_dir }}", "").contains("{{") {
            let is_inner = |path: &Path| path.is_relative() && path.file_name().is_some();
            paths.retain(|path| is_inner(path) || self.project.locate(path).is_file());
        }
        paths.iter().try_for_each(|path| self.add(path, kind, scope))
    }

    fn named_files(
        &mut self,
        name: &str,
        kind: Kind,
        own: &Variables,
        scope: &Scope,
    ) -> io::Result<()> {
        let mut paths = self.find(name, own, scope)?;
        paths.retain(|path| self.project.locate(path).is_file());
        paths.iter().try_for_each(|path| self.add(path, kind, scope))
    }

    fn role(&mut self, name: &str, own: &Variables, scope: &Scope) -> io::Result<()> {
        self.collection(name, scope)?;
        let siblings = scope.role.as_deref().and_then(Path::parent).map(Path::to_owned);
        let folders = [scope.play.join("roles"), scope.play.clone()].into_iter().chain(siblings);
        let folders = folders.chain(self.project.roles_path.iter().cloned()).collect();
        for role in self.project.find(&self.variables.expand(name, own), &folders)? {
            // A role may depend on itself, by a name that grows on the way.
            let real = contents::resolve(&self.project.locate(&role))?.unwrap_or_default();
            if !name_of(&role).is_empty() && self.visited.insert((real, Kind::Data)) {
                let scope = Scope { role: Some(role.clone()), ..scope.clone() };
                self.add_parts(&role, &ROLE_PARTS, &scope)?;
            }
        }
        Ok(())
    }

    /// The collection beside the playbook, if any, that `namespace.collection` begins a name with.
    fn collection(&mut self, name: &str, scope: &Scope) -> io::Result<()> {
        let is_word = |word: &&str| word.starts_with(char::is_alphabetic) && !word.contains('/');
        let mut words = name.split('.').take_while(is_word);
        let (Some(namespace), Some(collection)) = (words.next(), words.next()) else {
            return Ok(());
        };
        let folder = scope.play.join("collections/ansible_collections");
        self.add(&folder.join(namespace).join(collection), Kind::Data, scope)
    }
}

/// All text in a value, at any depth.
fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(map) => map.values().flat_map(texts).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
