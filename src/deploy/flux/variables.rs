//! A Kustomization's `postBuild`.
//!
//! Flux replaces variables in each object's text. Here it is done on each string, so that every
//! line keeps its place; a value that would break out of its string is unknown.
//!
//! <https://github.com/fluxcd/pkg/tree/e2cfd1a2/envsubst>

use std::collections::BTreeMap;

use crate::deploy::deployment::UNKNOWN;
use crate::deploy::follow::{Kind, Step};
use crate::deploy::json::{items, pairs, text};
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::limits;
use crate::yaml::{self, Node, Value};

const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// Defaults inside defaults.
const MOST_NESTED: usize = 8;
const MOST_GROWTH: usize = 4 * limits::MIB;

#[derive(Default, Hash)]
pub(in crate::deploy) struct Variables {
    values: BTreeMap<String, String>,
    /// Something that is not in Git may set any other.
    are_partial: bool,
}

impl Variables {
    /// `None` if nothing is replaced.
    pub(super) fn of(step: &Step) -> Result<Option<Self>, Diagnostic> {
        let (post_build, mut variables) = (&step.held.spec()["postBuild"], Self::default());
        for reference in items(&post_build["substituteFrom"]) {
            let (kind, name) = (kind_of(reference), text(&reference["name"]));
            let stated = &step.settings(step.here).deploy.variables;
            match step.find(kind, &step.held.namespace, name)? {
                Some(source) => {
                    let known = |(key, value): (String, String)| {
                        (
                            key.clone(),
                            stated
                                .get(&key)
                                .filter(|_| value.contains(UNKNOWN))
                                .cloned()
                                .unwrap_or(value),
                        )
                    };
                    variables
                        .values
                        .extend(source.data().into_iter().map(known));
                    continue;
                }
                None if reference["optional"] == true => step.remark(absent(kind, name)),
                None => {
                    variables = Self {
                        are_partial: true,
                        ..Self::default()
                    }
                }
            }
            variables.values.extend(stated.clone());
        }
        variables.values.extend(pairs(&post_build["substitute"]));
        for value in variables.values.values_mut() {
            value.retain(|c| c != '\n');
        }
        Ok((variables.are_partial
            || !variables.values.is_empty()
            || post_build["substituteStrategy"] == "Always")
            .then_some(variables))
    }

    /// `None` if the object stays as it is.
    pub(in crate::deploy) fn substitute(&self, object: &Node) -> Option<Node<'static>> {
        let opts_out = ["labels", "annotations"]
            .iter()
            .any(|section| object.text_at(&["metadata", section, OPT_OUT]) == "disabled");
        let has_variable = |text: &str| text.contains("${") || text.contains("$$");
        if opts_out || !object.has_text(&has_variable) {
            return None;
        }
        let (mut room, mut breaks_out) = (MOST_GROWTH, false);
        let filled = object.map_texts(&mut |written| {
            let Some(filled) = has_variable(written).then(|| self.fill(written, 0, &mut room))
            else {
                return Value::Text(written.to_owned().into());
            };
            let filled = filled.unwrap_or(UNKNOWN.into());
            // YAML takes each of these for a line break, after which any key may follow.
            breaks_out |= filled
                .chars()
                .any(|c| "\r\u{85}\u{2028}\u{2029}".contains(c) && !written.contains(c));
            retyped(written, filled)
        });
        Some(if breaks_out || room == 0 {
            filled.with_text(&["kind"], UNKNOWN)
        } else {
            filled
        })
    }

    /// `None` for a form that is not known here.
    fn fill(&self, written: &str, depth: usize, room: &mut usize) -> Option<String> {
        let (mut filled, mut rest) = (String::new(), written);
        while let Some((before, after)) = rest.split_once('$') {
            filled.push_str(before);
            if let Some(inner) = after.strip_prefix('{') {
                let mut open = 1;
                let end = inner.match_indices(['{', '}']).find_map(|(at, brace)| {
                    open += if brace == "}" {
                        -1
                    } else {
                        i32::from(inner[..at].ends_with('$'))
                    };
                    (open == 0).then_some(at)
                })?;
                let value = self.evaluate(&inner[..end], depth, room)?;
                *room = room.saturating_sub(value.len());
                if *room == 0 {
                    return None;
                }
                filled.push_str(&value);
                rest = &inner[end + 1..];
            } else {
                filled.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        Some(filled + rest)
    }

    fn evaluate(&self, expression: &str, depth: usize, room: &mut usize) -> Option<String> {
        let end = expression
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(expression.len());
        let (name, operation) = expression.split_at(end);
        let value = self
            .values
            .get(name)
            .map_or(if self.are_partial { UNKNOWN } else { "" }, String::as_str);
        if name.is_empty() || depth > MOST_NESTED {
            return None;
        }
        if operation.is_empty() || value.contains(UNKNOWN) {
            return Some(value.into());
        }
        if let Some(default) = [":=", ":-", "="]
            .iter()
            .find_map(|start| operation.strip_prefix(start))
        {
            return if value.is_empty() {
                self.fill(default, depth + 1, room)
            } else {
                Some(value.into())
            };
        }
        if operation.contains(['$', '*', '?', '[', '\\']) {
            return None;
        }
        let (operator, argument) = operation.split_at(
            operation
                .find(|c| !":/#%^,".contains(c))
                .unwrap_or(operation.len()),
        );
        let (first, rest) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
        Some(
            match (
                operator,
                argument.split_once(if operator == ":" { ':' } else { '/' }),
            ) {
                (":", range) => {
                    let (start, length) =
                        range.map_or((argument, None), |(start, length)| (start, Some(length)));
                    let tail = value.get(start.parse::<usize>().ok()?.min(value.len())..)?;
                    tail.get(
                        ..length
                            .map_or(Some(tail.len()), |length| length.parse().ok())?
                            .min(tail.len()),
                    )?
                    .into()
                }
                ("/", Some((old, new))) => value.replacen(old, new, 1),
                ("//", Some((old, new))) if value.len().saturating_mul(new.len()) < *room => {
                    value.replace(old, new)
                }
                ("#" | "##", _) => value.strip_prefix(argument).unwrap_or(value).into(),
                ("%" | "%%", _) => value.strip_suffix(argument).unwrap_or(value).into(),
                ("^^", _) => value.to_uppercase(),
                (",,", _) => value.to_lowercase(),
                ("^", _) => first.to_uppercase() + rest,
                (",", _) => first.to_lowercase() + rest,
                _ => return None,
            },
        )
    }
}

/// Of an entry of `substituteFrom` or `valuesFrom`.
pub(super) fn kind_of(reference: &serde_json::Value) -> Kind {
    if reference["kind"] == "Secret" {
        Kind::Secret
    } else {
        Kind::ConfigMap
    }
}

pub(super) fn absent(kind: Kind, name: &str) -> Diagnostic {
    Diagnostic::assumption(
        Code::Deployer,
        message!(
            "the optional {} {} does not exist, since it is not in the repository",
            words(kind.name()),
            name
        ),
    )
}

/// A string that YAML writes without quotes is read afresh, and may become a number or a list.
fn retyped(written: &str, filled: String) -> Value<'static> {
    let is_block = written.contains('\n');
    let is_quoted = written.starts_with(|c| "{}[]&*!|>'\"%@`#, ".contains(c))
        || written.ends_with([':', ' '])
        || ["- ", ": ", " #"].iter().any(|mark| written.contains(mark));
    let quotes = |text: &str| text.matches(['\'', '"']).count();
    if is_block || (is_quoted && quotes(&filled) <= quotes(written)) {
        return Value::Text(filled.into());
    }
    let document = format!("value: {filled}");
    let parsed = yaml::split(&document)
        .first()
        .and_then(|chunk| chunk.parse().ok())
        .filter(|_| !is_quoted);
    parsed
        .and_then(|root| Some(root.get("value")?.detached().value))
        .unwrap_or(Value::Text(UNKNOWN.into()))
}
