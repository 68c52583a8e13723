//! Lets serde read a tree the way Go fills a structure: null is the zero value, unknown keys
//! are dropped, and a value of the wrong type is an error and is never converted.

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use serde::de::value::{StrDeserializer, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::keys::{KeyCase, UnknownKey, folds_to, winning_spelling};
use super::{Error, Field, Node, Value};
use crate::diagnostic::{message, words};

pub(crate) struct Decoded<T> {
    pub value: Result<T, Error>,
    pub unknown_keys: Vec<UnknownKey>,
    /// Some key differs from a field only in case, so the other [`KeyCase`] reads another value.
    pub miscased: bool,
}

pub(crate) fn decode<T: DeserializeOwned>(node: &Node, case: KeyCase) -> Decoded<T> {
    let state = State {
        case,
        unknown_keys: RefCell::default(),
        miscased: Cell::new(false),
    };
    let value = NodeDeserializer {
        node,
        state: &state,
    }
    .read(std::marker::PhantomData);
    Decoded {
        value,
        unknown_keys: state.unknown_keys.take(),
        miscased: state.miscased.get(),
    }
}

struct State {
    case: KeyCase,
    unknown_keys: RefCell<Vec<UnknownKey>>,
    miscased: Cell<bool>,
}

#[derive(Clone, Copy)]
struct NodeDeserializer<'a> {
    node: &'a Node<'a>,
    state: &'a State,
}

/// A map's entry, with the field that it fills if the map is read as a structure.
type Matched<'a> = (Option<&'static str>, &'a Field<'a>);

impl<'a> NodeDeserializer<'a> {
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
            .map_err(|error| on_line(error, self.node.line))
    }

    fn mismatch<T>(self, expected: &str) -> Result<T, Error> {
        let found = match self.node.value {
            Value::Null => "nothing",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Float(_) => "a number",
            Value::Text(_) => "text",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        };
        let help = match (expected, found) {
            ("text", "a boolean" | "a number") => {
                "put it in quotes: unquoted, yes, no, on, off and 1.0 are not text"
            }
            ("a boolean", _) => "write true or false, without quotes",
            ("a list", _) => "write it as a list, such as [value]",
            _ => "correct the value",
        };
        Err(Error::invalid(
            self.node.line,
            message!("expected {}, found {}", words(expected), words(found)),
            help,
        ))
    }

    fn entries(self) -> Result<&'a [Field<'a>], Error> {
        match self.node.value {
            Value::Map(_) | Value::Null => Ok(self.node.entries()),
            _ => self.mismatch("a map"),
        }
    }

    fn match_fields(
        self,
        name: &str,
        fields: &'static [&'static str],
    ) -> Result<Vec<Matched<'a>>, Error> {
        let mut matched: Vec<Matched> = Vec::with_capacity(fields.len());
        for entry in self.entries()? {
            let field = fields
                .iter()
                .find(|field| **field == entry.key)
                .or_else(|| {
                    let folded = fields.iter().find(|field| folds_to(&entry.key, field))?;
                    self.state.miscased.set(true);
                    if self.state.case == KeyCase::Folded {
                        Some(folded)
                    } else {
                        None
                    }
                });
            let Some(&field) = field else {
                if name.starts_with("Strict") {
                    let unknown = UnknownKey {
                        key: entry.key.to_string(),
                        line: entry.line,
                        fields,
                    };
                    self.state.unknown_keys.borrow_mut().push(unknown);
                }
                continue;
            };
            match matched.iter_mut().find(|(taken, _)| *taken == Some(field)) {
                Some((_, earlier)) => *earlier = winning_spelling(earlier, entry, field)?,
                None => matched.push((Some(field), entry)),
            }
        }
        Ok(matched)
    }
}

fn on_line(mut error: Error, line: u32) -> Error {
    if error.line == 0 {
        error.line = line;
    }
    error
}

impl<'de> de::Deserializer<'de> for NodeDeserializer<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Int(value) => visitor.visit_i64(*value),
            Value::Float(value) => visitor.visit_f64(*value),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.value {
            Value::Null => visitor.visit_bool(false),
            Value::Bool(value) => visitor.visit_bool(value),
            _ => self.mismatch("a boolean"),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.value {
            Value::Null => visitor.visit_str(""),
            Value::Text(text) => visitor.visit_str(text),
            _ => self.mismatch("text"),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self.node.value, Value::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match &self.node.value {
            Value::Null => &[][..],
            Value::List(items) => items,
            _ => return self.mismatch("a list"),
        };
        visitor.visit_seq(Items {
            line: None,
            items: items.iter(),
            state: self.state,
        })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name != "$Located" {
            return self.deserialize_seq(visitor);
        }
        let items = std::slice::from_ref(self.node).iter();
        visitor.visit_seq(Items {
            line: Some(self.node.line),
            items,
            state: self.state,
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let fields = self.entries()?.iter().map(|entry| (None, entry));
        visitor.visit_map(Fields {
            fields,
            current: None,
            state: self.state,
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let fields = self.match_fields(name, fields)?.into_iter();
        visitor.visit_map(Fields {
            fields,
            current: None,
            state: self.state,
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.node.as_str() {
            Some(variant) => visitor.visit_enum(variant.into_deserializer()),
            None => self.mismatch("text"),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple identifier
    }
}

struct Items<'a> {
    /// Given out before the items, for [`Located`].
    line: Option<u32>,
    items: std::slice::Iter<'a, Node<'a>>,
    state: &'a State,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if let Some(line) = self.line.take() {
            return seed.deserialize(U32Deserializer::new(line)).map(Some);
        }
        self.items
            .next()
            .map(|node| {
                NodeDeserializer {
                    node,
                    state: self.state,
                }
                .read(seed)
            })
            .transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

struct Fields<'a, I> {
    fields: I,
    current: Option<Matched<'a>>,
    state: &'a State,
}

impl<'de, 'a, I: Iterator<Item = Matched<'a>>> de::MapAccess<'de> for Fields<'a, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.current = self.fields.next();
        let key = |(field, entry): Matched| {
            seed.deserialize(StrDeserializer::new(field.unwrap_or(&entry.key)))
        };
        self.current.map(key).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (field, entry) = self
            .current
            .ok_or_else(|| <Error as de::Error>::custom("a value has no key"))?;
        NodeDeserializer {
            node: &entry.node,
            state: self.state,
        }
        .read(seed)
        .map_err(|mut error| {
            error.fields.extend(field);
            on_line(error, entry.line)
        })
    }
}

/// serde's own wording would quote the offending value.
impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self {
            help: None,
            ..Self::invalid(0, words(message), "")
        }
    }

    fn invalid_type(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::invalid(
            0,
            message!("expected {}", words(expected)),
            "correct the value",
        )
    }

    fn invalid_value(found: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::invalid(
            0,
            message!("expected one of {}", words(expected.join(", "))),
            "correct the value",
        )
    }
}
