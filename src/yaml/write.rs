//! Writes a tree as block YAML that kubectl, kustomize and YAML 1.1 and 1.2 readers agree on.

use std::fmt::Write;

use super::{Field, Node, Value};
use crate::text::is_deceptive;

/// Appends `node` in block style, each line indented by `indent` spaces.
pub fn write_document(out: &mut String, node: &Node, indent: usize) {
    pad(out, indent);
    write_block(out, node, indent);
}

/// Appends `node` on one line, in a form that is both JSON and YAML.
pub fn write_flow(out: &mut String, node: &Node) {
    match &node.value {
        Value::Null => out.push_str("null"),
        Value::Bool(value) => out.push_str(&value.to_string()),
        Value::Int(value) => out.push_str(&value.to_string()),
        Value::Float(value) => out.push_str(&value.to_string()),
        Value::Text(text) => write_quoted(out, text),
        Value::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                write_flow(out, item);
            }
            out.push(']');
        }
        Value::Map(entries) => {
            out.push('{');
            for (index, entry) in entries.iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                write_quoted(out, &entry.key);
                out.push_str(": ");
                write_flow(out, &entry.node);
            }
            out.push('}');
        }
    }
}

/// Writes from the current column, which is `indent`, to the end of the node's last line.
fn write_block(out: &mut String, node: &Node, indent: usize) {
    match &node.value {
        Value::List(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index > 0 { indent } else { 0 });
                out.push_str("- ");
                write_block(out, item, indent + 2);
            }
        }
        Value::Map(entries) if !entries.is_empty() => {
            for (index, entry) in entries.iter().enumerate() {
                pad(out, if index > 0 { indent } else { 0 });
                write_entry(out, entry, indent);
            }
        }
        Value::Text(text) => {
            write_text(out, text);
            out.push('\n');
        }
        _ => {
            write_flow(out, node);
            out.push('\n');
        }
    }
}

fn write_entry(out: &mut String, entry: &Field, indent: usize) {
    write_text(out, &entry.key);
    let below = match &entry.node.value {
        Value::List(items) if !items.is_empty() => Some(indent),
        Value::Map(entries) if !entries.is_empty() => Some(indent + 2),
        _ => None,
    };
    out.push_str(if below.is_some() { ":\n" } else { ": " });
    write_document(out, &entry.node, below.unwrap_or(0));
}

fn pad(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

fn write_text(out: &mut String, text: &str) {
    const RETYPED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let stays_text = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || matches!(b, b'.' | b'_' | b'/' | b':' | b'-'))
        && !text.ends_with(':')
        && !RETYPED.iter().any(|word| text.eq_ignore_ascii_case(word));
    if stays_text {
        out.push_str(text)
    } else {
        write_quoted(out, text)
    }
}

fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if is_deceptive(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out.push('"');
}
