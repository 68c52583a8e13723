//! What a document that does not parse might be.
//!
//! Templates are common and mostly irrelevant, but the cluster reads some documents that
//! rolecast refuses. So this errs towards suspicion, and sees through escapes.

use super::Kind;
use crate::limits;

pub fn possible_kinds<'k>(text: &str, kinds: &'k [Kind]) -> Vec<&'k Kind> {
    // No template is this large. It is past a limit, and should be refused without delay.
    if text.len() > 8 * limits::MIB {
        return kinds.iter().collect();
    }
    let text = unescaped(text).to_ascii_lowercase();
    let has_tag = ["!!", "!<"]
        .iter()
        .flat_map(|mark| text.split(mark).skip(1))
        .any(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '%'));
    let stated = stated_kinds(&text);
    let is_named = |name: &&str| {
        let name = name.to_ascii_lowercase();
        stated.as_ref().map_or_else(|| text.contains(&name), |stated| stated.contains(&name.as_str()))
    };
    let is_possible = |kind: &&Kind| {
        let group = format!("{}/", kind.group.unwrap_or_default());
        let in_group = group == "/" || text.contains(&group);
        // A templated kind could be any kind of the group, and a templated apiVersion any group.
        let named = kind.names.is_empty() || kind.names.iter().any(is_named) || (stated.is_none() && group != "/");
        let has_clue = kind.clues.is_empty() || kind.clues.iter().any(|clue| text.contains(clue));
        let templated_group = kind.names.iter().any(is_named) && has_templated_api_version(&text);
        has_tag || (named && in_group && has_clue) || templated_group
    };
    kinds.iter().filter(is_possible).collect()
}

/// The word after each `kind:`, or `None` if some `kind` is followed by anything less clear.
fn stated_kinds(text: &str) -> Option<Vec<&str>> {
    let is_padding = |c: char| matches!(c, ' ' | '\t' | '"' | '\'');
    let is_word = |c: char| c.is_ascii_alphanumeric();
    let mut stated = Vec::new();
    for (start, key) in text.match_indices("kind") {
        let rest = text[start + key.len()..].trim_start_matches(is_padding);
        if text[..start].ends_with(is_word)
            || rest.starts_with(|c: char| is_word(c) || matches!(c, '.' | '-' | '/' | '_'))
        {
            continue;
        }
        let value = rest.strip_prefix(':')?.trim_start_matches(is_padding);
        let (word, after) = value.split_at(value.find(|c| !is_word(c)).unwrap_or(value.len()));
        if word.is_empty() || after.starts_with('{') {
            return None;
        }
        stated.push(word);
    }
    Some(stated)
}

fn has_templated_api_version(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("apiversion:") && line.contains("{{"))
}

/// Undoes what can disguise a word: numeric escapes, escaped line ends, and UTF-16's NULs.
fn unescaped(text: &str) -> String {
    let text = text.replace('\0', "");
    let mut parts = text.split('\\');
    let mut plain = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let digits = match part.chars().next() {
            Some('x') => 2,
            Some('u') => 4,
            Some('U') => 8,
            Some('\r' | '\n' | '\u{85}' | '\u{2028}' | '\u{2029}') => {
                plain.push_str(part.trim_start());
                continue;
            }
            _ => 0,
        };
        let escaped = part.get(1..=digits).and_then(|hex| u32::from_str_radix(hex, 16).ok()).and_then(char::from_u32);
        plain.extend(escaped);
        plain.push_str(if escaped.is_some() { &part[digits + 1..] } else { part });
    }
    plain
}
