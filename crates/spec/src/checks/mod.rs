//! Checks that involve more than one key, or more than a value's form.

mod machines;
mod ranges;
mod references;
mod release;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

pub use self::machines::MAX_CONTROL_PLANES;
use crate::tree::Node;
use crate::{Host, Invalid, KeyPath, NodeSettings, Pool, Problem, Spec};

/// The most nodes that a cluster may have, which is also the most that Kubernetes supports.
pub const MAX_NODES: u64 = 5_000;

pub(crate) fn run(spec: &Spec, root: &Node, unsound: &BTreeSet<KeyPath>) -> Vec<Problem> {
    let mut checker = Checker { spec, root, unsound, problems: Vec::new() };
    release::check(&mut checker);
    machines::check(&mut checker);
    ranges::check(&mut checker);
    settings::check(&mut checker);
    references::check(&mut checker);
    checker.problems
}

struct Checker<'a> {
    spec: &'a Spec,
    root: &'a Node,
    /// Keys whose values in `spec` are stand-ins. A check that reads one stays silent.
    unsound: &'a BTreeSet<KeyPath>,
    problems: Vec<Problem>,
}

impl Checker<'_> {
    fn is_sound(&self, path: &KeyPath) -> bool {
        (1..=path.segments().len()).all(|length| {
            !self.unsound.contains(&path.segments()[..length].iter().cloned().collect())
        })
    }

    /// Whether these keys of the map at `path` are all sound.
    fn are_sound(&self, path: &KeyPath, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.is_sound(&path.key(key)))
    }

    /// Reports a problem at `path`, unless that key is unsound.
    fn report(&mut self, path: &KeyPath, message: impl Into<String>, hint: impl Into<String>) {
        if self.is_sound(path) {
            let invalid = Invalid::new(message, hint);
            self.problems.push(Problem::new(self.root.locate(path), path.clone(), invalid));
        }
    }

    /// Reports each item that has the same description as an earlier one.
    fn report_repeats(&mut self, items: impl Iterator<Item = (KeyPath, String)>, hint: &str) {
        let mut seen = BTreeMap::new();
        for (path, description) in items {
            if !self.is_sound(&path) {
                continue;
            }
            if let Some(earlier) = seen.insert(description.clone(), path.clone()) {
                let mut both = [earlier, path];
                both.sort_by_key(|path| self.root.locate(path));
                let [first, second] = both;
                let line = self.root.locate(&first).line;
                let hint = format!("it is also on line {line}; {hint}");
                self.report(&second, format!("{description} is listed twice"), hint);
            }
        }
    }
}

fn pools(spec: &Spec) -> impl Iterator<Item = (KeyPath, &Pool)> {
    spec.pools.iter().map(|(name, pool)| (KeyPath::from(["pools", name.as_str()]), pool))
}

fn largest_pool(spec: &Spec) -> Option<KeyPath> {
    pools(spec).max_by_key(|(_, pool)| pool.max_count()).map(|(path, _)| path)
}

fn hosts(spec: &Spec) -> impl Iterator<Item = (KeyPath, &Host)> {
    let control_planes = (KeyPath::from(["controlPlane"]), &spec.control_plane.hosts);
    let workers = pools(spec).map(|(path, pool)| (path, &pool.hosts));
    std::iter::once(control_planes)
        .chain(workers)
        .flat_map(|(path, hosts)| items(path.key("hosts"), hosts.as_deref().unwrap_or_default()))
}

fn all_settings(spec: &Spec) -> impl Iterator<Item = (KeyPath, &NodeSettings)> {
    let shared = [
        (KeyPath::from(["nodeDefaults"]), &spec.node_defaults),
        (KeyPath::from(["controlPlane"]), &spec.control_plane.settings),
    ];
    shared.into_iter().chain(pools(spec).map(|(path, pool)| (path, &pool.settings)))
}

/// The items of the list at `path`, each with its own path.
fn items<T>(path: KeyPath, list: &[T]) -> impl Iterator<Item = (KeyPath, &T)> {
    list.iter().enumerate().map(move |(index, item)| (path.index(index), item))
}

/// How many nodes the cluster may grow to. Stand-ins are small, so this is never too high.
fn most_nodes(spec: &Spec) -> u64 {
    let workers: u64 = spec.pools.values().map(|pool| u64::from(pool.max_count())).sum();
    workers + u64::from(spec.control_plane_count())
}
