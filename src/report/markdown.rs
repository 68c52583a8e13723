//! Markdown in which the input's text stays text.

use crate::diagnostic::{Message, Part};
use crate::text::printable;

/// Anything that could start markup, a link, a mention or a new table cell becomes an entity.
pub(crate) fn text(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let ends_word = chars.peek().is_none_or(|next| *next == ' ');
        match c {
            ',' | '-' | '/' | '"' | '\'' | '(' | ')' | ';' => escaped.push(c),
            '.' | ':' if ends_word => escaped.push(c),
            _ if c.is_ascii_punctuation() => escaped.push_str(&format!("&#{};", u32::from(c))),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Code is never scanned for mentions or links, so names go in it.
pub(crate) fn code(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " .,:/*_-@+=()\"'".contains(c);
    if !name.trim().is_empty() && name.chars().all(is_plain) {
        format!("`{name}`")
    } else {
        format!("<code>{}</code>", text(name))
    }
}

/// Values from the input are set as code, and so is what rolecast's own words have in backticks.
pub(crate) fn message(message: &Message) -> String {
    let mut out = String::new();
    for part in message.parts() {
        match part {
            Part::Value(value) => out.push_str(&code(value)),
            Part::Words(words) => out.push_str(&with_code(words)),
        }
    }
    out
}

/// The cells must already be Markdown.
pub(crate) fn table(
    out: &mut String,
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) {
    out.push_str(&format!(
        "| {} |\n|{}\n",
        headings.join(" | "),
        "---|".repeat(headings.len())
    ));
    for cells in rows {
        out.push_str(&format!("| {} |\n", cells.join(" | ")));
    }
    out.push('\n');
}

/// rolecast's own words, in which backticks set code.
pub(crate) fn with_code(words: &str) -> String {
    let piece = |(index, piece)| {
        if index % 2 == 1 {
            code(piece)
        } else {
            text(piece)
        }
    };
    words.split('`').enumerate().map(piece).collect()
}
