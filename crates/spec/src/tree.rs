//! The file as a tree that remembers where each key is and how each value was typed.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

use crate::problem::Position;
use crate::{KeyPath, Segment};

#[derive(Debug, Clone)]
pub(crate) struct Node {
    /// Where the node's key is, or the node itself if it has no key.
    pub(crate) at: Position,
    pub(crate) content: Content,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Null,
    /// `text` is what was typed, such as `1.10`; `meaning` is what YAML makes of it, such as 1.1.
    Scalar {
        text: String,
        meaning: Value,
    },
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn new(parsed: Spanned<Parsed>, source: &str) -> Self {
        let content = match parsed.value {
            Parsed::Null => Content::Null,
            Parsed::Scalar(meaning) => {
                let text = meaning.as_str().or_else(|| typed_text(parsed.defined, source));
                let text = text.map_or_else(|| meaning.to_string(), str::to_owned);
                // JSON has no room for some numbers, such as the commit id `12e4567`.
                let meaning = if meaning.is_null() { text.as_str().into() } else { meaning };
                Content::Scalar { text, meaning }
            }
            Parsed::List(items) => {
                Content::List(items.into_iter().map(|item| Self::new(item, source)).collect())
            }
            Parsed::Map(mut entries) => {
                // Merged keys arrive last; this puts them where their `<<` is.
                entries.sort_by_key(|(_, value)| Position::from(value.referenced));
                let entries = entries.into_iter().map(|(key, value)| {
                    (key.value, Self { at: key.defined.into(), ..Self::new(value, source) })
                });
                Content::Map(entries.collect())
            }
        };
        Self { at: parsed.defined.into(), content }
    }

    pub(crate) fn as_typed(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Scalar { text, .. } => text.as_str().into(),
            Content::List(items) => items.iter().map(Self::as_typed).collect(),
            Content::Map(entries) => {
                entries.iter().map(|(key, node)| (key, node.as_typed())).collect()
            }
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub(crate) fn entries(&self) -> &[(String, Node)] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// Whether the file gives `path` a value.
    pub(crate) fn sets(&self, path: &KeyPath) -> bool {
        let (node, exact) = self.nearest(path);
        exact && !node.is_null()
    }

    /// Where `path` is, or else its nearest ancestor.
    pub(crate) fn locate(&self, path: &KeyPath) -> Position {
        self.nearest(path).0.at
    }

    fn nearest(&self, path: &KeyPath) -> (&Self, bool) {
        let mut node = self;
        for segment in path.segments() {
            let child = match (segment, &node.content) {
                (Segment::Key(key), _) => node.get(key),
                (Segment::Index(index), Content::List(items)) => items.get(*index),
                (Segment::Index(_), _) => None,
            };
            let Some(child) = child else { return (node, false) };
            node = child;
        }
        (node, true)
    }
}

fn typed_text(location: Location, source: &str) -> Option<&str> {
    let start = usize::try_from(location.span().byte_offset()?).ok()?;
    let length = usize::try_from(location.span().byte_len()?).ok()?;
    source.get(start..start + length)
}

impl From<Location> for Position {
    fn from(location: Location) -> Self {
        let count = |number: u64| usize::try_from(number).unwrap_or(usize::MAX).max(1);
        Self { line: count(location.line()), column: count(location.column()) }
    }
}

/// Any YAML value, as the library hands it over with aliases and merge keys resolved.
pub(crate) enum Parsed {
    Null,
    Scalar(Value),
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<String>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! visit_scalars {
    ($($method:ident($kind:ty)),+) => {$(
        fn $method<E: de::Error>(self, value: $kind) -> Result<Parsed, E> {
            Ok(Parsed::Scalar(serde_json::to_value(value).unwrap_or_default()))
        }
    )+};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a map")
    }

    visit_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_unit<E: de::Error>(self) -> Result<Parsed, E> {
        Ok(Parsed::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Parsed, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Parsed::Map)
    }
}
