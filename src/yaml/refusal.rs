//! The event parser's errors, in words that name the cause and quote nothing.

use granit_parser::{ErrorKind, ScanError};

use super::Error;
use crate::diagnostic::{message, words};
use crate::limits;

pub(super) fn syntax_error(error: &ScanError, text: &str, line: u32) -> Error {
    let cause = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(line),
        // The parser's own words would quote the character, which may be part of a secret.
        ErrorKind::UnexpectedCharacter { .. } => "unexpected character".into(),
        _ => error.info(),
    };
    let help = if text.contains("{{") {
        "render the template first, or leave the file out with --exclude"
    } else if text.contains(":\u{a0}") {
        "a colon is followed by a no-break space (U+00A0); use a plain space"
    } else if text.starts_with("```") {
        "remove the Markdown fence around it"
    } else if cause.contains("tab") {
        "indent with spaces"
    } else if cause.contains("escape") {
        "remove the backslash, or double it"
    } else {
        "correct the syntax; a value that starts with a symbol such as `*` needs quotes"
    };
    Error::new(line, message!("invalid YAML: {}", words(cause)), help)
}

pub(super) fn too_deep(line: u32) -> Error {
    Error::limit(
        line,
        message!(
            "nesting is deeper than the limit of {} levels",
            limits::NESTING
        ),
        "flatten the document",
    )
}
