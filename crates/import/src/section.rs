//! A map of another tool's file, from which keys are taken. It reports those that nobody took.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Map, Value};

/// The paths of the keys that were left.
pub(crate) type Leftovers = Rc<RefCell<BTreeSet<String>>>;

pub(crate) struct Section {
    path: String,
    map: Map<String, Value>,
    leftovers: Leftovers,
}

/// RKE's file, Terraform's state and Rancher spell one key as `kube-api`, `kube_api` and `kubeApi`.
fn fold(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

fn says_nothing(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(says_nothing),
        Value::Object(map) => map.values().all(says_nothing),
        Value::String(text) => text.is_empty(),
        // Only a state has these, and it writes them for all that was never set.
        Value::Bool(is_set) => !is_set,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::Null => true,
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// One value counts as a list of one.
fn scalars(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().map(scalar).collect(),
        one => Some(vec![scalar(one)?]),
    }
}

impl Section {
    pub(crate) fn new(map: Map<String, Value>, leftovers: &Leftovers) -> Self {
        Self { path: String::new(), map, leftovers: Rc::clone(leftovers) }
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.map.iter().any(|(own, value)| fold(own) == fold(key) && !says_nothing(value))
    }

    /// A value that `read` cannot use stays, and so is reported.
    fn take<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<(String, T)> {
        let (own, value) = self.map.iter().find(|(own, _)| fold(own) == fold(key))?;
        let (own, read) = (own.clone(), read(value)?);
        self.map.remove(&own);
        Some((own, read))
    }

    /// For keys that say nothing about the cluster.
    pub(crate) fn ignore(&mut self, keys: &[&str]) {
        self.map.retain(|own, _| !keys.iter().any(|key| fold(key) == fold(own)));
    }

    /// Reports these now, so that nobody can take them.
    pub(crate) fn refuse(&mut self, is_refused: impl Fn(&str, &Value) -> bool) {
        let (map, kept) = std::mem::take(&mut self.map)
            .into_iter()
            .partition(|(key, value)| is_refused(key, value));
        self.map = kept;
        drop(Self { path: self.path.clone(), map, leftovers: Rc::clone(&self.leftovers) });
    }

    /// Absent if it is empty.
    pub(crate) fn text(&mut self, key: &str) -> Option<String> {
        let read = |value: &Value| scalar(value).filter(|_| !says_nothing(value));
        Some(self.take(key, read)?.1.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// The first of these keys that is set. All are taken.
    pub(crate) fn any_text(&mut self, keys: &[&str]) -> Option<String> {
        keys.iter().fold(None, |first, key| first.or(self.text(key)))
    }

    pub(crate) fn flag(&mut self, key: &str) -> Option<bool> {
        let read = |value: &Value| match scalar(value)?.to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        };
        Some(self.take(key, read)?.1)
    }

    pub(crate) fn texts(&mut self, key: &str) -> Vec<String> {
        let mut texts = self.take(key, scalars).map(|own| own.1).unwrap_or_default();
        texts.retain(|text| !text.is_empty());
        texts
    }

    /// Each key with its values, of which there may be several.
    pub(crate) fn lists(&mut self, key: &str) -> BTreeMap<String, Vec<String>> {
        let values = |value: &Value| match value {
            Value::Null => Some(vec![String::new()]),
            other => scalars(other),
        };
        let read = |value: &Value| {
            value
                .as_object()?
                .iter()
                .map(|(key, value)| Some((key.clone(), values(value)?)))
                .collect()
        };
        self.take(key, read).map(|own| own.1).unwrap_or_default()
    }

    pub(crate) fn pairs(&mut self, key: &str) -> BTreeMap<String, String> {
        self.lists(key).into_iter().map(|(key, values)| (key, values.join(","))).collect()
    }

    /// One map counts as a list of one.
    pub(crate) fn sections(&mut self, key: &str) -> Vec<Self> {
        let read = |value: &Value| match value {
            Value::Array(items) => items.iter().map(|item| item.as_object().cloned()).collect(),
            one => Some(vec![one.as_object()?.clone()]),
        };
        let Some((own, maps)): Option<(_, Vec<_>)> = self.take(key, read) else {
            return Vec::new();
        };
        let path = format!("{}{own}.", self.path);
        maps.into_iter()
            .map(|map| Self { path: path.clone(), map, leftovers: Rc::clone(&self.leftovers) })
            .collect()
    }

    /// Empty if there is none. Terraform writes a block as a list of one.
    pub(crate) fn section(&mut self, key: &str) -> Self {
        self.sections(key)
            .into_iter()
            .next()
            .unwrap_or_else(|| Self::new(Map::new(), &self.leftovers))
    }
}

impl Drop for Section {
    fn drop(&mut self) {
        let left = self.map.iter().filter(|(_, value)| !says_nothing(value));
        self.leftovers.borrow_mut().extend(left.map(|(key, _)| format!("{}{key}", self.path)));
    }
}
