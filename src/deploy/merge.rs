//! Laying one JSON value over another.

use serde_json::Value;

/// A JSON merge patch (RFC 7386): maps merge, null deletes, and anything else replaces.
///
/// That is also what a strategic merge does to RBAC and to custom resources, given its `$patch`.
pub(super) fn patch(target: &mut Value, change: &Value) {
    let Value::Object(entries) = change else {
        *target = change.clone();
        return;
    };
    if !target.is_object() || change["$patch"] == "replace" {
        *target = Value::Object(Default::default());
    }
    let Value::Object(own) = target else { return };
    for (key, value) in entries.iter().filter(|(key, _)| *key != "$patch") {
        if value.is_null() || value["$patch"] == "delete" {
            own.remove(key);
        } else {
            patch(own.entry(key).or_insert(Value::Null), value);
        }
    }
}

/// As Go's mergo does: what is empty in `above` changes nothing.
pub(super) fn overlay(target: &mut Value, above: &Value) {
    match (target, above) {
        (Value::Object(own), Value::Object(entries)) => {
            for (key, value) in entries {
                overlay(own.entry(key).or_insert_with(|| value.clone()), value);
            }
        }
        (_, Value::Null) => {}
        (_, Value::String(text)) if text.is_empty() => {}
        (_, Value::Array(items)) if items.is_empty() => {}
        (target, _) => *target = above.clone(),
    }
}
