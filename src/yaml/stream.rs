//! Bytes to text, and text to the documents that Kubernetes would cut it into.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memmem};
use serde::de::IgnoredAny;

use crate::limits::FILE_DOCUMENTS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Yaml,
    Json,
}

/// The text of one document, not yet parsed.
#[derive(Clone, Copy, Debug)]
pub struct Chunk<'a> {
    pub text: &'a str,
    pub first_line: u32,
    pub format: Format,
}

/// Honours a byte-order mark and replaces bytes that are not UTF-8, as kubectl does.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    // kubectl drops one CR from each line before it parses, so a doubled CR is one line break.
    if memmem::find(text.as_bytes(), b"\r\r\n").is_some() {
        text.replace("\r\n", "\n").into()
    } else {
        text
    }
}

/// Cuts a stream into documents: JSON values, or else YAML between `---` lines.
/// Past [`FILE_DOCUMENTS`], the rest is one last chunk, which does not parse.
pub fn split(text: &str) -> Vec<Chunk<'_>> {
    let (format, ranges) = match json_ranges(text) {
        Some(ranges) => (Format::Json, ranges),
        None => (Format::Yaml, yaml_ranges(text)),
    };
    let (mut first_line, mut counted) = (1, 0);
    let chunks = ranges.into_iter().map(|(start, end)| {
        first_line += memchr_iter(b'\n', &text.as_bytes()[counted..start]).count() as u32;
        counted = start;
        Chunk {
            text: &text[start..end],
            first_line,
            format,
        }
    });
    chunks.collect()
}

fn json_ranges(text: &str) -> Option<Vec<(usize, usize)>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut ranges, mut start) = (Vec::new(), 0);
    while let Some(value) = values.next() {
        if ranges.len() == FILE_DOCUMENTS {
            ranges.push((start, text.len()));
            break;
        }
        value.ok()?;
        let end = values.byte_offset();
        ranges.push((end - text[start..end].trim_start().len(), end));
        start = end;
    }
    Some(ranges)
}

fn yaml_ranges(text: &str) -> Vec<(usize, usize)> {
    let later_lines = memmem::find_iter(text.as_bytes(), b"\n---").map(|newline| newline + 1);
    let (mut ranges, mut start) = (Vec::new(), 0);
    let first_line = if text.starts_with("---") {
        Some(0)
    } else {
        None
    };
    for line in first_line.into_iter().chain(later_lines) {
        let next_line =
            memchr(b'\n', &text.as_bytes()[line..]).map_or(text.len(), |end| line + end + 1);
        // Any other line that starts with three dashes stays in its document, which is then
        // refused.
        if ranges.len() == FILE_DOCUMENTS {
            break;
        } else if is_separator(&text[line..next_line]) {
            if line > start {
                ranges.push((start, line));
            }
            start = next_line;
        }
    }
    if start < text.len() {
        ranges.push((start, text.len()));
    }
    ranges
}

fn is_separator(line: &str) -> bool {
    let rest = line[3..].trim_matches([' ', '\t', '\r', '\n']);
    rest.is_empty()
        || (rest.starts_with('#') && !rest.contains(['\r', '\u{85}', '\u{2028}', '\u{2029}']))
}
