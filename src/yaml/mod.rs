//! YAML and JSON as Kubernetes reads them, and YAML that every consumer reads back unchanged.
//!
//! A document is read as the cluster reads it, or refused: any other difference would let a
//! bundle hide a permission from its reviewer. The syntax comes from an event parser; this
//! module adds what is Kubernetes' own.

mod de;
mod dialect;
mod node;
mod outline;
mod parse;
mod scalar;
mod stream;
mod write;

pub use de::{Decoded, KeyCase, Located, UnknownKey, decode};
pub use node::{Entry, Node, Value};
pub use stream::{Chunk, Format, decode_text, split};
pub use write::{write_document, write_flow};

use crate::diagnostic::{Diagnostic, Location};

/// Why a document was refused. The message never quotes a value, which might be a secret.
#[derive(Clone, Debug)]
pub struct Error {
    pub line: u32,
    pub message: String,
    pub help: Option<&'static str>,
    /// The fields that lead to the value, innermost first.
    fields: Vec<&'static str>,
}

impl Error {
    fn new(line: u32, message: impl Into<String>, help: &'static str) -> Self {
        Self { line, message: message.into(), help: Some(help), fields: Vec::new() }
    }

    /// This error as found in the source of `place`.
    pub fn at(&self, place: &Location) -> Diagnostic {
        let mut diagnostic = Diagnostic::error(self.to_string()).at(&place.on(self.line));
        diagnostic.help = self.help.map(String::from);
        diagnostic
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.fields.is_empty() {
            let path: Vec<&str> = self.fields.iter().rev().copied().collect();
            write!(f, "`{}`: ", path.join("."))?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
