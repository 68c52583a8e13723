//! A tree that outlives its text, and can pass between threads.

use std::borrow::Cow;

use super::{Field, Node, Value};

pub(crate) struct OwnedNode {
    line: u32,
    value: OwnedValue,
}

enum OwnedValue {
    Scalar(serde_json::Value),
    List(Vec<OwnedNode>),
    Map(Vec<(String, u32, OwnedNode)>),
}

impl OwnedNode {
    pub(crate) fn of(node: &Node) -> Self {
        let entry = |field: &Field| (field.key.to_string(), field.line, Self::of(&field.node));
        let value = match &node.value {
            Value::List(items) => OwnedValue::List(items.iter().map(Self::of).collect()),
            Value::Map(entries) => OwnedValue::Map(entries.iter().map(entry).collect()),
            _ => OwnedValue::Scalar(node.to_json()),
        };
        Self {
            line: node.line,
            value,
        }
    }

    pub(crate) fn node(&self) -> Node<'_> {
        let value = match &self.value {
            OwnedValue::Scalar(value) => Node::of_json(value, 0).value,
            OwnedValue::List(items) => Value::List(items.iter().map(Self::node).collect()),
            OwnedValue::Map(entries) => {
                let fields = entries.iter().map(|(key, line, value)| Field {
                    key: key.into(),
                    line: *line,
                    node: value.node(),
                });
                Value::Map(fields.collect())
            }
        };
        Node {
            line: self.line,
            end: 0,
            value,
        }
    }
}

impl<'a> Node<'a> {
    pub(crate) fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// All of it counts as being on `line`.
    pub(crate) fn of_json(json: &'a serde_json::Value, line: u32) -> Self {
        use serde_json::Value as Json;
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::Number(number) => number.as_i64().map_or(
                Value::Float(number.as_f64().unwrap_or_default()),
                Value::Int,
            ),
            Json::String(text) => Value::Text(text.into()),
            Json::Array(items) => {
                Value::List(items.iter().map(|item| Self::of_json(item, line)).collect())
            }
            Json::Object(entries) => {
                let fields = entries.iter().map(|(key, value)| Field {
                    key: key.into(),
                    line,
                    node: Self::of_json(value, line),
                });
                Value::Map(fields.collect())
            }
        };
        Self {
            line,
            end: 0,
            value,
        }
    }

    /// A copy that borrows nothing.
    pub(crate) fn detached(&self) -> Node<'static> {
        self.map_texts(&mut |text| Value::Text(text.to_owned().into()))
    }

    /// A copy in which each text, and each key, is what `replace` makes of it.
    pub(crate) fn map_texts(
        &self,
        replace: &mut dyn FnMut(&str) -> Value<'static>,
    ) -> Node<'static> {
        let value = match &self.value {
            Value::Null => Value::Null,
            Value::Bool(value) => Value::Bool(*value),
            Value::Int(value) => Value::Int(*value),
            Value::Float(value) => Value::Float(*value),
            Value::Text(text) => replace(text),
            Value::List(items) => {
                Value::List(items.iter().map(|item| item.map_texts(replace)).collect())
            }
            Value::Map(entries) => {
                let mut fields: Vec<Field> = Vec::new();
                for field in entries.iter() {
                    let key = Node::new(replace(&field.key))
                        .coerced_text()
                        .unwrap_or_default();
                    // Two keys may have become one, and then the last wins.
                    if key != field.key || fields.len() < 64 {
                        fields.retain(|earlier| earlier.key != key);
                    }
                    fields.push(Field {
                        key,
                        line: field.line,
                        node: field.node.map_texts(replace),
                    });
                }
                Value::Map(fields.into())
            }
        };
        Node {
            line: self.line,
            end: 0,
            value,
        }
    }

    /// Whether some text or key in it is `wanted`.
    pub(crate) fn has_text(&self, wanted: &dyn Fn(&str) -> bool) -> bool {
        self.as_str().is_some_and(wanted)
            || self.entries().iter().any(|entry| wanted(&entry.key))
            || self.children().any(|child| child.has_text(wanted))
    }

    /// A copy with `value` under a path of keys, or with nothing there.
    pub(crate) fn with(&self, path: &[&str], value: Option<Node<'a>>) -> Self {
        let Some((key, rest)) = path.split_first() else {
            return value.unwrap_or(Node::new(Value::Null));
        };
        let mut entries: Vec<Field> = self.entries().to_vec();
        let earlier = entries
            .iter()
            .position(|entry| entry.key == *key)
            .map(|at| entries.remove(at).node);
        if !rest.is_empty() || value.is_some() {
            let node = earlier.unwrap_or(Node::new(Value::Null)).with(rest, value);
            entries.push(Field {
                key: Cow::Owned((*key).into()),
                line: self.line,
                node,
            });
        }
        Self {
            value: Value::Map(entries.into()),
            ..*self
        }
    }

    pub(crate) fn with_text(&self, path: &[&str], text: &str) -> Self {
        self.with(path, Some(Node::new(Value::Text(text.to_owned().into()))))
    }
}
