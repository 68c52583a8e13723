//! Syntax that the event parser (YAML 1.2) and Kubernetes (libyaml's 1.1) read differently.
//!
//! Each check refuses a form that Kubernetes would refuse too, or would read another way.

use std::ops::Range;

use granit_parser::ScalarStyle;
use memchr::{memchr_iter, memmem};

/// A refusal, at an offset in the document.
pub(crate) struct Difference {
    pub offset: usize,
    pub cause: &'static str,
    pub help: &'static str,
}

fn differs(offset: usize, cause: &'static str, help: &'static str) -> Result<(), Difference> {
    Err(Difference {
        offset,
        cause,
        help,
    })
}

/// Checks what needs no parsing: the characters, and lines that look like separators.
pub(crate) fn check_text(text: &str) -> Result<(), Difference> {
    // Without a branch per byte this compiles to vector code; most blocks are plain ASCII.
    const BLOCK: usize = 256;
    let unusual = |block: &[u8]| {
        block.iter().fold(false, |any, &b| {
            any | ((b < b' ') & (b != b'\n')) | (b > b'~')
        })
    };
    for (index, _) in text
        .as_bytes()
        .chunks(BLOCK)
        .enumerate()
        .filter(|(_, block)| unusual(block))
    {
        let block = index * BLOCK..text.len().min((index + 1) * BLOCK);
        for offset in block {
            if let Some(c) = text.get(offset..).and_then(|rest| rest.chars().next()) {
                check_character(offset, c)?;
            }
        }
    }
    let dashes = if text.starts_with("---") {
        Some(0)
    } else {
        memmem::find(text.as_bytes(), b"\n---").map(|at| at + 1)
    };
    match dashes {
        Some(offset) => differs(
            offset,
            "a line that starts with `---` has more after it, which Kubernetes refuses",
            "keep `---` alone on its line",
        ),
        None => Ok(()),
    }
}

fn check_character(offset: usize, c: char) -> Result<(), Difference> {
    match c {
        '\t' | '\n' | '\r' => Ok(()),
        '\u{85}' | '\u{2028}' | '\u{2029}' => differs(
            offset,
            "a raw U+0085, U+2028 or U+2029 ends the line for Kubernetes, but not in most editors",
            "remove it, or write it as an escape inside double quotes",
        ),
        '\0' => differs(
            offset,
            "the text holds a NUL character",
            "save the file as UTF-8",
        ),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => differs(
            offset,
            "the text holds a control character, which Kubernetes refuses",
            "remove it, or write it as an escape inside double quotes",
        ),
        _ => Ok(()),
    }
}

pub(crate) fn check_anchor(offset: usize, name: &str) -> Result<(), Difference> {
    if name
        .bytes()
        .all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
    {
        return Ok(());
    }
    differs(
        offset,
        "Kubernetes would end this anchor's name earlier",
        "use only letters, digits, `_` and `-`",
    )
}

/// Checks the scalar `value`, written at `span` of `text`.
pub(crate) fn check_scalar(
    text: &str,
    span: Range<usize>,
    value: &str,
    style: ScalarStyle,
    in_flow: bool,
) -> Result<(), Difference> {
    let written = text.get(span.clone()).unwrap_or_default();
    match style {
        ScalarStyle::Plain { .. } if in_flow && !written.is_empty() => {
            let glued_colon = matches!(text.as_bytes().get(span.end..span.end + 2),
                Some([b':', next]) if !next.is_ascii_whitespace());
            if glued_colon || value.contains('?') || value.starts_with(':') {
                return differs(
                    span.start,
                    "inside brackets, Kubernetes reads this `?` or `:` in another way",
                    "put the value in quotes, and a space after a key's colon",
                );
            }
        }
        ScalarStyle::DoubleQuoted { .. } => {
            let mut escaped_at = None;
            for at in memchr_iter(b'\\', written.as_bytes()) {
                if escaped_at == Some(at) {
                    continue;
                }
                escaped_at = Some(at + 1);
                if matches!(written.as_bytes()[at + 1..],
                    [b'/', ..] | [b'u', b'd' | b'D', b'8'..=b'9' | b'a'..=b'f' | b'A'..=b'F', ..])
                {
                    return differs(
                        span.start + at,
                        "Kubernetes accepts an escaped slash or surrogate only in a JSON file",
                        "write the character itself",
                    );
                }
            }
        }
        ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }
            if value.trim_start_matches('\n').starts_with('\t') =>
        {
            let before = text.get(..span.start).unwrap_or_default().trim_end();
            if !before
                .trim_end_matches(['+', '-'])
                .ends_with(|c: char| c.is_ascii_digit())
            {
                return differs(
                    span.start,
                    "Kubernetes refuses a block of text that starts with a tab",
                    "use spaces",
                );
            }
        }
        _ => {}
    }
    Ok(())
}

/// Checks `gap`, a stretch of block structure between two tokens, for tabs that indent.
pub(crate) fn check_gap(text: &str, gap: Range<usize>) -> Result<(), Difference> {
    let bytes = text.as_bytes();
    for tab in
        memchr_iter(b'\t', bytes.get(gap.clone()).unwrap_or_default()).map(|at| gap.start + at)
    {
        let starts_line = |before: &[u8]| matches!(before.last(), None | Some(b'\n' | b'\r'));
        let before = &bytes[..tab];
        let lead = before
            .iter()
            .rev()
            .take_while(|b| matches!(b, b' ' | b'-' | b'?'))
            .count();
        let (earlier, lead) = before.split_at(tab - lead);
        if starts_line(earlier) && (lead.is_empty() || !lead.trim_ascii().is_empty()) {
            return differs(tab, "Kubernetes refuses a tab as indentation", "use spaces");
        }
    }
    Ok(())
}
