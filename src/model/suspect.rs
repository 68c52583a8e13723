//! What a document that does not parse might be.
//!
//! Templates are common and mostly irrelevant, but the cluster reads some documents that
//! rolecast refuses. So this errs towards suspicion, and sees through escapes.

use super::argocd::MANAGED_BY;
use super::embedded;
use super::kinds::{MODELLED, ManifestKind, Signature};
use super::openshift::OLD_RBAC_GROUP;
use super::unmodelled::TABLE;
use crate::limits;
use crate::rbac::constraints::RUN_LEVEL;

pub(crate) fn every_kind() -> Vec<ManifestKind> {
    MODELLED
        .iter()
        .map(|(kind, _)| *kind)
        .chain([ManifestKind::Unmodelled])
        .collect()
}

pub(crate) fn possible_kinds(text: &str) -> Vec<ManifestKind> {
    // No template is this large. It is past a limit, and should be refused without delay.
    if text.len() > 8 * limits::MIB {
        return every_kind();
    }
    let text = plain_lower_case(text);
    // A tag such as `!!binary` can spell any word.
    let mut after_tags = ["!!", "!<"]
        .iter()
        .flat_map(|mark| text.split(mark).skip(1));
    if after_tags.any(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '%')) {
        return every_kind();
    }
    let stated = stated_kinds(&text);
    let is_named = |name: &&str| {
        let name = name.to_ascii_lowercase();
        match &stated {
            // The items of a typed list need not state their kind.
            Some(stated) => stated
                .iter()
                .any(|kind| *kind == name || kind.strip_suffix("list") == Some(&name)),
            None => text.contains(&name),
        }
    };
    let has_templated_group = has_templated_api_version(&text);
    let is_possible = |known: &Signature| {
        let group = known.group.unwrap_or_default();
        let in_group = group.is_empty() || text.contains(&format!("{group}/"));
        let has_clue = known.clues.is_empty() || known.clues.iter().any(|clue| text.contains(clue));
        let is_named = known.names.iter().any(is_named);
        // A templated kind could be any kind of the group, and a templated apiVersion any group.
        let may_be_named = is_named || (stated.is_none() && !group.is_empty());
        (may_be_named && in_group && has_clue)
            || (is_named && has_templated_group && !group.is_empty())
    };
    let mut kinds: Vec<ManifestKind> = MODELLED
        .iter()
        .filter(|(_, known)| is_possible(known))
        .map(|(kind, _)| *kind)
        .collect();
    let is_old_rbac = kinds.contains(&ManifestKind::RbacLookalike) && text.contains(OLD_RBAC_GROUP);
    let is_labelled = kinds.contains(&ManifestKind::Namespace)
        && (text.contains(MANAGED_BY) || text.contains(RUN_LEVEL));
    if is_old_rbac
        || is_labelled
        || TABLE.iter().any(|row| is_possible(&row.signature))
        || embedded::is_in_text(&text)
    {
        kinds.push(ManifestKind::Unmodelled);
    }
    kinds
}

pub(crate) fn plain_lower_case(text: &str) -> String {
    unescaped(text).to_ascii_lowercase()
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
    text.lines()
        .any(|line| line.starts_with("apiversion:") && line.contains("{{"))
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
        let escaped = part
            .get(1..=digits)
            .and_then(|hex| u32::from_str_radix(hex, 16).ok())
            .and_then(char::from_u32);
        plain.extend(escaped);
        plain.push_str(if escaped.is_some() {
            &part[digits + 1..]
        } else {
            part
        });
    }
    plain
}
