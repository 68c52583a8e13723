//! A document's top-level keys, found without parsing it. CRDs are most of a real tree's
//! bytes, and this is what lets a reader prove that it need not parse them.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{Chunk, Format};

/// A top-level key, and its value if that is one word on the key's line.
pub(crate) type Heading<'a> = (&'a str, Option<&'a str>);

impl<'a> Chunk<'a> {
    /// A list that is certain to include every top-level key, or `None` if only parsing can tell.
    ///
    /// It may hold more: a line inside a long string can look like a key. A value that goes on
    /// over further lines starts with the word given here, followed by white space.
    pub fn outline(&self) -> Option<Vec<Heading<'a>>> {
        match self.format {
            Format::Json => {
                // Borrowing fails for a key with an escape in it, which is just what is wanted.
                let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(self.text).ok()?;
                Some(
                    fields
                        .into_iter()
                        .map(|(key, value)| (key, word(value.get())))
                        .collect(),
                )
            }
            Format::Yaml => block_map_outline(self.text),
        }
    }
}

/// The proof: if the first content is a plain key in column 0, the root is a block map whose
/// keys all start in column 0. So it is enough that every such line is a plain key, a comment
/// or a list item. An escaped, aliased, tagged, explicit or merge key is none of these.
fn block_map_outline(text: &str) -> Option<Vec<Heading<'_>>> {
    let is_content =
        |line: &&str| !matches!(line.trim_ascii_start().bytes().next(), None | Some(b'#'));
    heading(text.lines().find(is_content)?)?;
    let mut headings = Vec::new();
    for start in unindented_lines(text.as_bytes())? {
        let line = text.get(start..)?.lines().next().unwrap_or_default();
        if is_content(&line) && !line.starts_with("- ") {
            headings.push(heading(line)?);
        }
    }
    Some(headings)
}

fn heading(line: &str) -> Option<Heading<'_>> {
    let (key, rest) = line.split_at(line.find(|c: char| !c.is_ascii_alphanumeric())?);
    let value = rest
        .strip_prefix(':')
        .filter(|value| value.is_empty() || value.starts_with(' '))?;
    (!key.is_empty()).then(|| (key, word(value.trim_matches(' '))))
}

fn word(value: &str) -> Option<&str> {
    let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    let word = unquoted('"').or_else(|| unquoted('\'')).unwrap_or(value);
    let is_word = !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'.');
    if is_word { Some(word) } else { None }
}

/// Where the lines start that do not begin with a space, or `None` if the text has a line break
/// other than LF and CRLF, behind which a key could hide.
fn unindented_lines(bytes: &[u8]) -> Option<Vec<usize>> {
    const BLOCK: usize = 128;
    // No object has so many, and a file that is past the limits should not be scanned to its end.
    const MOST_LINES: usize = 10_000;
    // No branch per byte, so that this compiles to vector code.
    let notable = |(&b, &next): (&u8, &u8)| {
        ((b == b'\n') & (next != b' '))
            | ((b == b'\r') & (next != b'\n'))
            | (b == 0xc2)
            | (b == 0xe2)
    };
    let mut starts = vec![0; usize::from(!bytes.starts_with(b" "))];
    for (index, (block, following)) in bytes
        .chunks(BLOCK)
        .zip(bytes.get(1..)?.chunks(BLOCK))
        .enumerate()
    {
        if !block
            .iter()
            .zip(following)
            .fold(false, |any, pair| any | notable(pair))
        {
            continue;
        }
        for (within, _) in block
            .iter()
            .zip(following)
            .enumerate()
            .filter(|(_, pair)| notable(*pair))
        {
            let at = index * BLOCK + within;
            match bytes[at..] {
                [b'\n', ..] if starts.len() < MOST_LINES => starts.push(at + 1),
                [b'\n', ..] => return None,
                [b'\r', ..] | [0xc2, 0x85, ..] | [0xe2, 0x80, 0xa8 | 0xa9, ..] => return None,
                _ => {}
            }
        }
    }
    Some(starts)
}
