//! Every resource of the account, and which uses which.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::time::Duration;

use kubewright_cloud::fields::Fields as _;
use serde_json::{Value, json};

use super::wire::{Fault, fault, refuse};

pub(super) type Tags = BTreeMap<String, String>;

const MAX_TAGS: usize = 50;

pub(super) struct Kind {
    /// How its keys begin.
    pub(super) prefix: &'static str,
    /// The code for one that does not exist.
    pub(super) missing: &'static str,
}

impl Kind {
    /// For a kind that is known by its name.
    pub(super) fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Thing {
    /// As a listing shows it, less the tags.
    pub(super) body: Value,
    pub(super) tags: Tags,
    /// What no listing of its kind shows.
    pub(super) notes: Value,
    /// Until then, calls do not know of it.
    pub(super) shows_at: Duration,
    /// It has been deleted, and is still listed.
    pub(super) is_gone: bool,
    uses: BTreeSet<String>,
}

impl Thing {
    pub(super) fn new(body: Value, tags: Tags) -> Self {
        Self { body, tags, ..Self::default() }
    }

    pub(super) fn text(&self, field: &str) -> &str {
        self.body.text(field)
    }

    pub(super) fn list(&mut self, field: &str) -> &mut Vec<Value> {
        self.body[field].as_array_mut().expect("it is a list")
    }

    pub(super) fn tag(&mut self, tags: Tags) -> Result<Value, Fault> {
        if self.tags.len() + tags.keys().filter(|key| !self.tags.contains_key(*key)).count()
            > MAX_TAGS
        {
            return refuse("TagLimitExceeded", "The maximum number of tags has been reached");
        }
        self.tags.extend(tags);
        Ok(json!({}))
    }

    pub(super) fn untag(&mut self, keys: &[&str]) -> Value {
        self.tags.retain(|key, _| !keys.contains(&key.as_str()));
        json!({})
    }

    /// As all services but EC2 show it.
    pub(super) fn with_tags(&self) -> Value {
        let mut body = self.body.clone();
        body["Tags"] = pairs(&self.tags);
        body
    }
}

pub(super) fn pairs(all: &Tags) -> Value {
    all.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

/// Takes what `json!` has made of tags.
pub(super) fn tags_in(value: &Value) -> Tags {
    serde_json::from_value::<Option<Tags>>(value.clone())
        .expect("they are tags")
        .unwrap_or_default()
}

#[derive(Debug, Clone, Default)]
pub(super) struct Table {
    pub(super) now: Duration,
    things: BTreeMap<String, Thing>,
    /// Also of what is no resource, such as an address.
    users: BTreeMap<String, BTreeSet<String>>,
    serial: u32,
}

impl Table {
    pub(super) fn next_number(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    /// Ids are in no order of age.
    pub(super) fn new_id(&mut self, prefix: &str) -> String {
        let digits = u64::from(self.next_number()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        format!("{prefix}{digits:017x}")
    }

    pub(super) fn add(&mut self, key: &str, thing: Thing, uses: &[&str]) {
        assert!(self.things.insert(key.to_owned(), thing).is_none(), "{key} exists");
        self.set_uses(key, uses);
    }

    pub(super) fn set_uses(&mut self, key: &str, uses: &[&str]) {
        let new = uses.iter().filter(|used| **used != key).map(|used| (*used).to_owned()).collect();
        for used in std::mem::replace(&mut self.known(key).uses, new) {
            self.users.entry(used).or_default().remove(key);
        }
        for used in &self.things[key].uses {
            self.users.entry(used.clone()).or_default().insert(key.to_owned());
        }
    }

    pub(super) fn users(&self, key: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.users.get(key).into_iter().flatten()
    }

    pub(super) fn peek(&self, key: &str) -> Option<&Thing> {
        self.things.get(key)
    }

    pub(super) fn known(&mut self, key: &str) -> &mut Thing {
        self.things.get_mut(key).unwrap_or_else(|| panic!("there is no {key}"))
    }

    /// As far as a call can tell.
    pub(super) fn shown(&self, key: &str) -> Option<&Thing> {
        self.peek(key).filter(|thing| thing.shows_at <= self.now)
    }

    pub(super) fn find(&mut self, kind: &Kind, key: &str) -> Result<&mut Thing, Fault> {
        let now = self.now;
        let found = self.things.get_mut(key);
        found
            .filter(|thing| key.starts_with(kind.prefix) && thing.shows_at <= now)
            .ok_or_else(|| fault(kind.missing, format!("'{key}' does not exist")))
    }

    /// Those that are shown, in the order of their keys.
    pub(super) fn all_after(
        &self,
        prefix: &'static str,
        last: Option<&str>,
    ) -> impl Iterator<Item = (&String, &Thing)> + use<'_> {
        let start = last.map_or(Bound::Included(prefix), Bound::Excluded);
        let all = self.things.range::<str, _>((start, Bound::Unbounded));
        all.take_while(move |(key, _)| key.starts_with(prefix))
            .filter(|(_, thing)| thing.shows_at <= self.now)
    }

    pub(super) fn all(&self, kind: &Kind) -> impl Iterator<Item = (&String, &Thing)> + use<'_> {
        self.all_after(kind.prefix, None)
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.set_uses(key, &[]);
        self.things.remove(key);
    }

    pub(super) fn check_unused(&self, key: &str, code: &'static str) -> Result<(), Fault> {
        match self.users(key).next() {
            Some(_) => refuse(code, format!("'{key}' has dependencies and cannot be deleted")),
            None => Ok(()),
        }
    }

    pub(super) fn delete(
        &mut self,
        kind: &Kind,
        key: &str,
        code: &'static str,
    ) -> Result<Value, Fault> {
        self.find(kind, key)?;
        self.check_unused(key, code)?;
        self.remove(key);
        Ok(json!({}))
    }

    pub(super) fn census(&self) -> BTreeMap<String, String> {
        let standing = self.things.iter().filter(|(_, thing)| !thing.is_gone);
        let describe = |Thing { body, tags, notes, uses, .. }: &Thing| {
            format!("{body} {tags:?} {notes} {uses:?}")
        };
        standing.map(|(key, thing)| (key.clone(), describe(thing))).collect()
    }
}
