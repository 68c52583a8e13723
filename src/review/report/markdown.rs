//! Markdown in which the input's text stays text.

use super::Preface;
use crate::text::printable;

/// Anything that could start markup, a link, a mention or a new table cell becomes an entity.
pub fn text(text: &str) -> String {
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
pub fn code(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " .,:/*_-@+=()\"'".contains(c);
    if !name.trim().is_empty() && name.chars().all(is_plain) {
        format!("`{name}`")
    } else {
        format!("<code>{}</code>", text(name))
    }
}

/// A diagnostic's message, with what it quotes from the input as code.
fn message(message: &str) -> String {
    let parts = message.split(['"', '`']).enumerate();
    parts.map(|(index, part)| if index % 2 == 1 { code(part) } else { text(part) }).collect()
}

pub fn preface(out: &mut String, preface: &Preface) {
    for (title, entries) in preface.sections() {
        out.push_str(&format!("**{title}**\n\n"));
        for entry in entries {
            let place = entry.places.first().map(|at| format!(" ({})", code(&at.to_string()))).unwrap_or_default();
            out.push_str(&format!("- {}{place}\n", message(&entry.message)));
        }
        out.push('\n');
    }
}

/// The cells must already be Markdown.
pub fn table(out: &mut String, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    out.push_str(&format!("| {} |\n|{}\n", headings.join(" | "), "---|".repeat(headings.len())));
    rows.into_iter().for_each(|cells| out.push_str(&format!("| {} |\n", cells.join(" | "))));
    out.push('\n');
}
