//! The document tree.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::LazyLock;

use serde::{Serialize, Serializer};

#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub line: u32,
    /// For a parsed list or map, the offset in its document of the token that ends it.
    pub end: u32,
    pub value: Value<'a>,
}

/// Collections are shared, so that an alias costs no copy.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    /// Keys are distinct: merges and repeats are already resolved.
    Map(Rc<[Field<'a>]>),
}

#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub key: Cow<'a, str>,
    /// The key's line.
    pub line: u32,
    pub node: Node<'a>,
}

impl<'a> Node<'a> {
    pub fn new(value: Value<'a>) -> Self {
        Self {
            line: 0,
            end: 0,
            value,
        }
    }

    pub fn text(text: &'a str) -> Self {
        Self::new(Value::Text(text.into()))
    }

    pub fn list(items: impl IntoIterator<Item = Node<'a>>) -> Self {
        Self::new(Value::List(items.into_iter().collect()))
    }

    pub fn map(entries: impl IntoIterator<Item = (&'a str, Node<'a>)>) -> Self {
        let entries = entries.into_iter().map(|(key, node)| Field {
            key: key.into(),
            line: 0,
            node,
        });
        Self::new(Value::Map(entries.collect()))
    }

    pub fn is_true(&self) -> bool {
        matches!(self.value, Value::Bool(true))
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.value {
            Value::Bool(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Text, or a number or boolean as Go's YAML library converts it for a text field.
    pub fn coerced_text(&self) -> Option<Cow<'a, str>> {
        super::scalar::key_text(self.value.clone())
    }

    /// The items of the list under `key`; none if it is anything else.
    pub fn items_at(&self, key: &str) -> &[Node<'a>] {
        self.get(key).and_then(Node::as_list).unwrap_or_default()
    }

    pub fn as_list(&self) -> Option<&[Node<'a>]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    /// The entries of a map; none for anything else.
    pub fn entries(&self) -> &[Field<'a>] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The items of a list, or the values of a map.
    pub fn children(&self) -> impl Iterator<Item = &Node<'a>> {
        self.as_list()
            .unwrap_or_default()
            .iter()
            .chain(self.entries().iter().map(|entry| &entry.node))
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries()
            .iter()
            .find(|entry| entry.key == key)
            .map(|entry| &entry.node)
    }

    pub fn at(&self, path: &[&str]) -> Option<&Node<'a>> {
        path.iter().try_fold(self, |node, key| node.get(key))
    }

    /// The text under a path of keys, or `""`.
    pub fn text_at(&self, path: &[&str]) -> &str {
        self.at(path).and_then(Node::as_str).unwrap_or_default()
    }

    /// Equal for equal content, whatever the layout and key order. It is keyed at random for
    /// each run, so that nobody can prepare two documents that pass as one.
    pub fn digest(&self) -> u64 {
        static KEY: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
        self.digest_with(&KEY)
    }

    fn digest_with(&self, key: &foldhash::quality::RandomState) -> u64 {
        match &self.value {
            Value::Null => 0,
            Value::Bool(value) => key.hash_one((1, value)),
            Value::Int(value) => key.hash_one((2, value)),
            Value::Float(value) => key.hash_one((3, value.to_bits())),
            Value::Text(text) => key.hash_one(text),
            Value::List(items) => items
                .iter()
                .fold(4, |sum, item| key.hash_one((sum, item.digest_with(key)))),
            Value::Map(entries) => entries
                .iter()
                .map(|entry| key.hash_one((&entry.key, entry.node.digest_with(key))))
                .fold(5, u64::wrapping_add),
        }
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(value) => serializer.serialize_bool(*value),
            Value::Int(value) => serializer.serialize_i64(*value),
            Value::Float(value) => serializer.serialize_f64(*value),
            Value::Text(text) => serializer.serialize_str(text),
            Value::List(items) => serializer.collect_seq(items.iter()),
            Value::Map(entries) => {
                serializer.collect_map(entries.iter().map(|entry| (&entry.key, &entry.node)))
            }
        }
    }
}
