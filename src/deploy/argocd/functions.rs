//! The functions that ApplicationSets use: a part of sprig, and Argo CD's own.
//!
//! <https://masterminds.github.io/sprig/>

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gotmpl::{FuncMap, TemplateError, Value, ValueFunc};

use crate::yaml::{self, Node};

/// How many more bytes may be made or gone through.
#[derive(Clone)]
pub(super) struct Budget {
    spent: Arc<AtomicUsize>,
    most: usize,
}

impl Budget {
    pub(super) fn new(most: usize) -> Self {
        Self {
            spent: Arc::default(),
            most,
        }
    }

    pub(super) fn spend(&self, bytes: usize) -> Result<(), TemplateError> {
        let bytes = bytes.min(self.most + 1);
        let spent = self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if spent > self.most {
            Err(TemplateError::Write)
        } else {
            Ok(())
        }
    }

    /// Values are shared, so one can be far larger than the memory that it takes.
    fn spend_on(&self, value: &Value, depth: usize) -> Result<(), TemplateError> {
        self.spend(if depth > crate::limits::NESTING {
            usize::MAX
        } else {
            value.as_str().map_or(8, str::len) + 1
        })?;
        match value {
            Value::List(items) => items
                .iter()
                .try_for_each(|item| self.spend_on(item, depth + 1)),
            Value::Map(entries) => entries
                .values()
                .try_for_each(|value| self.spend_on(value, depth + 1)),
            _ => Ok(()),
        }
    }
}

/// Go prints a million as `1e+06`, which the library does not. So such a number is kept as text.
fn large_number(number: f64) -> Option<String> {
    let text = format!("{number:e}");
    let (digits, exponent) = text.split_once('e')?;
    (number.abs() >= 1e6).then(|| format!("{digits}e+{exponent:0>2}"))
}

/// Go reads each JSON number as a float.
pub(super) fn from_json(json: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(number) => {
            let number = number.as_f64().unwrap_or_default();
            large_number(number).map_or(Value::Float(number), string)
        }
        Json::String(text) => string(text),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect()),
        Json::Object(entries) => Value::Map(Arc::new(
            entries
                .iter()
                .map(|(key, value)| (key.as_str().into(), from_json(value)))
                .collect(),
        )),
    }
}

fn to_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => (*value).into(),
        Value::Uint(value) => (*value).into(),
        Value::Float(value) if value.fract() == 0.0 && value.abs() < 1e15 => (*value as i64).into(),
        Value::Float(value) => (*value).into(),
        Value::String(text) => match text.parse() {
            Ok(number) if large_number(number).as_deref() == Some(text) => {
                to_json(&Value::Float(number))
            }
            _ => (**text).into(),
        },
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries
            .iter()
            .map(|(key, value)| (&**key, to_json(value)))
            .collect(),
        _ => serde_json::Value::Null,
    }
}

/// As a DNS name.
pub(super) fn normalized(name: &str) -> String {
    let plain = name.to_lowercase().replace(
        |c: char| !matches!(c, 'a'..='z' | '0'..='9' | '.' | '-'),
        "-",
    );
    plain[..plain.len().min(253)]
        .trim_matches(['-', '.'])
        .into()
}

fn string(text: impl AsRef<str>) -> Value {
    Value::String(text.as_ref().into())
}

fn indented(width: i64, text: &str) -> String {
    let padding = " ".repeat(width.max(0) as usize);
    format!("{padding}{}", text.replace('\n', &format!("\n{padding}")))
}

fn quoted(values: &[Value], quote: impl Fn(String) -> String) -> Value {
    let given = values.iter().filter(|value| !matches!(value, Value::Nil));
    string(
        given
            .map(|value| quote(value.to_string()))
            .collect::<Vec<_>>()
            .join(" "),
    )
}

const NAMES: &str = "base coalesce contains default dig dir empty first hasKey hasPrefix hasSuffix indent join last list lower nindent normalize quote replace splitList squote ternary toJson toString toYaml trim trimAll trimPrefix trimSuffix trunc upper";

/// Go's own that make text. They are wrapped only to be counted.
const BUILT_IN: [&str; 6] = ["html", "js", "print", "printf", "println", "urlquery"];

/// `None` if the arguments do not fit.
fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Bool, Int, List, Map, Nil, String as Text};
    Some(match (name, arguments) {
        ("default", [default, given @ ..]) => given
            .first()
            .filter(|value| value.is_truthy())
            .unwrap_or(default)
            .clone(),
        ("coalesce", _) => arguments
            .iter()
            .find(|value| value.is_truthy())
            .cloned()
            .unwrap_or(Nil),
        ("empty", [value]) => Bool(!value.is_truthy()),
        ("ternary", [yes, no, Bool(condition)]) => if *condition { yes } else { no }.clone(),
        ("hasKey", [Map(entries), Text(key)]) => Bool(entries.contains_key(key)),
        ("dig", [keys @ .., default, map @ Map(_)]) => keys
            .iter()
            .try_fold(map, |inner, key| inner.field(key.as_str()?))
            .unwrap_or(default)
            .clone(),
        ("list", _) => List(arguments.into()),
        ("first", [List(items)]) => items.first().cloned().unwrap_or(Nil),
        ("last", [List(items)]) => items.last().cloned().unwrap_or(Nil),
        ("join", [Text(separator), List(items)]) => string(
            items
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join(separator),
        ),
        ("splitList", [Text(separator), Text(text)]) => {
            List(text.split(&**separator).map(string).collect())
        }
        ("normalize", [Text(text)]) => string(normalized(text)),
        ("lower", [Text(text)]) => string(text.to_lowercase()),
        ("upper", [Text(text)]) => string(text.to_uppercase()),
        ("trim", [Text(text)]) => string(text.trim()),
        ("trimAll", [Text(cut), Text(text)]) => string(text.trim_matches(|c| cut.contains(c))),
        ("trimPrefix", [Text(start), Text(text)]) => {
            string(text.strip_prefix(&**start).unwrap_or(text))
        }
        ("trimSuffix", [Text(end), Text(text)]) => {
            string(text.strip_suffix(&**end).unwrap_or(text))
        }
        ("trunc", [Int(count @ 0..), Text(text)]) => {
            string(text.get(..text.len().min(*count as usize))?)
        }
        ("trunc", [Int(count), Text(text)]) => {
            string(text.get(text.len().saturating_sub(count.unsigned_abs() as usize)..)?)
        }
        ("replace", [Text(old), Text(new), Text(text)]) => string(text.replace(&**old, new)),
        ("contains", [Text(part), Text(text)]) => Bool(text.contains(&**part)),
        ("hasPrefix", [Text(start), Text(text)]) => Bool(text.starts_with(&**start)),
        ("hasSuffix", [Text(end), Text(text)]) => Bool(text.ends_with(&**end)),
        ("base", [Text(path)]) => string(
            path.trim_end_matches('/')
                .rsplit('/')
                .next()
                .filter(|name| !name.is_empty())
                .unwrap_or("."),
        ),
        ("dir", [Text(path)]) => {
            string(path.rsplit_once('/').map_or(
                ".",
                |(folder, _)| if folder.is_empty() { "/" } else { folder },
            ))
        }
        ("indent", [Int(width), Text(text)]) => string(indented(*width, text)),
        ("nindent", [Int(width), Text(text)]) => string(format!("\n{}", indented(*width, text))),
        ("quote", _) => quoted(arguments, |text| serde_json::Value::from(text).to_string()),
        ("squote", _) => quoted(arguments, |text| format!("'{text}'")),
        ("toString", [value]) => string(value.to_string()),
        ("toJson", [value]) => string(to_json(value).to_string()),
        ("toYaml", [value]) => {
            let (json, mut text) = (to_json(value), String::new());
            match value {
                List(_) | Map(_) if value.is_truthy() => {
                    yaml::write_document(&mut text, &Node::of_json(&json, 0), 0)
                }
                _ => yaml::write_flow(&mut text, &Node::of_json(&json, 0)),
            }
            string(text.trim_end_matches('\n'))
        }
        _ => return None,
    })
}

/// At most how much longer than its arguments the result is.
fn growth(name: &str, arguments: &[Value]) -> usize {
    use Value::{Int, List, String as Text};
    match (name, arguments) {
        ("replace", [Text(old), Text(new), Text(text)]) => {
            text.matches(&**old).count().saturating_mul(new.len())
        }
        ("join", [Text(separator), List(items)]) => separator.len().saturating_mul(items.len()),
        ("indent" | "nindent", [Int(width), Text(text)]) => {
            (text.matches('\n').count() + 1).saturating_mul(width.unsigned_abs() as usize)
        }
        // Each verb may repeat an argument, or pad it to any width.
        ("printf", [Text(format), rest @ ..]) => {
            let widths = format
                .split('%')
                .skip(1)
                .map(|verb| verb.split(char::is_alphabetic).next().unwrap_or_default());
            let widths = widths.map(|flags| match flags.contains(['*', '[']) {
                true => usize::MAX,
                false => flags
                    .split(|c: char| !c.is_ascii_digit())
                    .filter_map(|digits| digits.parse().ok())
                    .max()
                    .unwrap_or(0),
            });
            widths.fold(rest.len(), usize::saturating_add)
        }
        _ => 0,
    }
}

pub(super) fn all(budget: &Budget) -> FuncMap {
    let function = |name: &'static str| {
        let budget = budget.clone();
        let counted: ValueFunc = Arc::new(move |arguments| {
            arguments
                .iter()
                .try_for_each(|value| budget.spend_on(value, 0))?;
            budget.spend(growth(name, arguments))?;
            if BUILT_IN.contains(&name) {
                let each: String = (0..arguments.len())
                    .map(|position| format!(" (index . {position})"))
                    .collect();
                return gotmpl::execute(
                    &format!("{{{{{name}{each}}}}}"),
                    &Value::List(arguments.into()),
                )
                .map(string);
            }
            call(name, arguments)
                .ok_or_else(|| TemplateError::Exec(format!("wrong arguments for {name}")))
        });
        (name.to_owned(), counted)
    };
    NAMES.split(' ').chain(BUILT_IN).map(function).collect()
}
