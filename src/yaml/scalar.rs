//! The types that YAML 1.1 gives to scalars, as Kubernetes' Go library resolves them.

use std::borrow::Cow;

use base64::Engine;
use granit_parser::Tag;

use super::Value;

pub(crate) const CORE_TAGS: &str = "tag:yaml.org,2002:";

/// The value of a scalar, or why it has none.
pub(crate) fn resolve<'a>(
    text: Cow<'a, str>,
    plain: bool,
    tag: Option<&Tag>,
) -> Result<Value<'a>, &'static str> {
    let Some(tag) = tag else {
        return if plain {
            resolve_plain(text)
        } else {
            Ok(Value::Text(text))
        };
    };
    match tag.suffix_in_namespace(CORE_TAGS).as_deref() {
        Some("binary") => base64::engine::general_purpose::STANDARD
            .decode(text.replace(['\r', '\n'], ""))
            .map(|bytes| Value::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
            .map_err(|_| "a `!!binary` value is not base64"),
        Some(wanted @ ("null" | "bool" | "int" | "float" | "timestamp")) => {
            match (wanted, resolve_plain(text)?) {
                ("null", value @ Value::Null)
                | ("bool", value @ Value::Bool(_))
                | ("int", value @ Value::Int(_))
                | ("float", value @ (Value::Int(_) | Value::Float(_))) => Ok(value),
                _ => Err("a value does not have the type that its tag names"),
            }
        }
        _ => Ok(Value::Text(text)),
    }
}

fn resolve_plain(text: Cow<'_, str>) -> Result<Value<'_>, &'static str> {
    Ok(match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Value::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Value::Bool(false)
        }
        other
            if other.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) =>
        {
            let unsigned = other.strip_prefix(['+', '-']).unwrap_or(other);
            if matches!(unsigned, ".inf" | ".Inf" | ".INF")
                || matches!(other, ".nan" | ".NaN" | ".NAN")
            {
                return Err("infinity and not-a-number have no JSON form");
            }
            number(other).unwrap_or(Value::Text(text))
        }
        _ => Value::Text(text),
    })
}

fn number(text: &str) -> Option<Value<'static>> {
    // After a leading dot Go's own float syntax applies, where `_` must stand between digits.
    let stray = |part: &str| !part.starts_with(|c: char| c.is_ascii_digit());
    let stray_before = |part: &str| !part.ends_with(|c: char| c.is_ascii_digit());
    if text.starts_with('.')
        && (text.split('_').skip(1).any(stray) || text.rsplit('_').skip(1).any(stray_before))
    {
        return None;
    }
    let digits: Cow<str> = if text.contains('_') {
        text.replace('_', "").into()
    } else {
        text.into()
    };
    integer(&digits).or_else(|| {
        digits
            .parse()
            .ok()
            .filter(|float: &f64| float.is_finite())
            .map(Value::Float)
    })
}

fn integer(text: &str) -> Option<Value<'static>> {
    // Upstream tries this form apart from the rest, and so allows a sign after the prefix.
    if let Some(Ok(value)) = text
        .strip_prefix("0b")
        .map(|bits| i64::from_str_radix(bits, 2))
    {
        return Some(Value::Int(value));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    match i64::try_from(if text.starts_with('-') {
        -i128::from(size)
    } else {
        i128::from(size)
    }) {
        Ok(value) => Some(Value::Int(value)),
        Err(_) if text == unsigned => Some(Value::Float(size as f64)),
        Err(_) => None,
    }
}

/// The string that a key becomes in JSON: `y` turns into `true`, `0x10` into `16`.
pub(crate) fn key_text(key: Value<'_>) -> Option<Cow<'_, str>> {
    match key {
        Value::Text(text) => Some(text),
        Value::Bool(value) => Some(value.to_string().into()),
        Value::Int(value) => Some(value.to_string().into()),
        // Outside this range Go writes an exponent, in a form of its own.
        Value::Float(value) if value == 0.0 || (1e-4..1e6).contains(&(value as f32).abs()) => {
            Some((value as f32).to_string().into())
        }
        _ => None,
    }
}
