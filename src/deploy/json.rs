//! Reading a deployer's fields, of which any may be absent.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::diagnostic::{Diagnostic, Location};
use crate::yaml::{self, Node};

/// `""` for anything but a string.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A number or a boolean too, as YAML writes it.
pub(super) fn coerced_text(value: &Value) -> String {
    match value {
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => text(value).into(),
    }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn pairs(value: &Value) -> BTreeMap<String, String> {
    let entries = value.as_object().into_iter().flatten();
    entries
        .map(|(key, value)| (key.clone(), coerced_text(value)))
        .collect()
}

/// Those of a YAML or JSON stream that are not empty.
pub(super) fn documents(text: &str, at: &Location) -> Result<Vec<Value>, Diagnostic> {
    let parsed: Result<Vec<Node>, _> = yaml::split(text)
        .iter()
        .map(|chunk| chunk.parse())
        .collect();
    let all = parsed.map_err(|error| error.at(at))?;
    Ok(all
        .iter()
        .map(Node::to_json)
        .filter(|value| !value.is_null())
        .collect())
}

/// The first of them.
pub(super) fn document(text: &str, at: &Location) -> Result<Value, Diagnostic> {
    Ok(documents(text, at)?.into_iter().next().unwrap_or_default())
}
