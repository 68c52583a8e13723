//! Matching a map's keys to a structure's fields.

use super::{Error, Field, Node, Value};
use crate::diagnostic::{Message, message, words};

/// How keys are matched to fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyCase {
    /// As the API server and OLM v1 do.
    Exact,
    /// In any letter case, as Go's `encoding/json`, and so OLM v0 and kustomize, do.
    Folded,
}

/// A key that matched no field of a structure whose serde name starts with `Strict`.
#[derive(Clone, Debug)]
pub(crate) struct UnknownKey {
    pub key: String,
    pub line: u32,
    pub fields: &'static [&'static str],
}

impl UnknownKey {
    pub(crate) fn probably_meant(&self) -> Option<&'static str> {
        let key = self.key.to_lowercase().replace(['-', '_'], "");
        let likeness =
            |field: &str| strsim::normalized_damerau_levenshtein(&key, &field.to_lowercase());
        let nearest = self
            .fields
            .iter()
            .copied()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        nearest.filter(|field| likeness(field) >= 0.7)
    }

    pub(crate) fn advice(&self) -> Message {
        match self.probably_meant() {
            Some(field) => message!("did you mean `{}`?", words(field)),
            None => message!("the keys here are {}", words(self.fields.join(", "))),
        }
    }
}

/// Go folds by Unicode's rules, under which the long s and the Kelvin sign are ASCII letters.
pub(crate) fn folds_to(key: &str, field: &str) -> bool {
    key.eq_ignore_ascii_case(field)
        || (!key.is_ascii()
            && key
                .replace('\u{17f}', "s")
                .replace('\u{212a}', "k")
                .eq_ignore_ascii_case(field))
}

/// Go meets the keys in byte order, so the greater one wins. But it reads the second value over
/// the first, which blends the two unless they are text or lists of text.
pub(super) fn winning_spelling<'a>(
    a: &'a Field<'a>,
    b: &'a Field<'a>,
    field: &str,
) -> Result<&'a Field<'a>, Error> {
    let is_word_list = |node: &Node| match &node.value {
        Value::List(items) => items.iter().all(|item| item.as_str().is_some()),
        other => matches!(other, Value::Null),
    };
    let both = [&a.node, &b.node];
    if both.into_iter().all(is_word_list) || both.iter().all(|node| node.as_str().is_some()) {
        return Ok(if a.key > b.key { a } else { b });
    }
    Err(Error::invalid(
        b.line,
        message!(
            "`{}` is given twice, in different letter case",
            words(field)
        ),
        "keep one of them",
    ))
}
