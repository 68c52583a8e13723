//! YAML and JSON as Kubernetes reads them, and YAML that every consumer reads back unchanged.
//!
//! A document is read as the cluster reads it, or refused: any other difference would let a
//! bundle hide a permission from its reviewer. The syntax comes from an event parser; this
//! module adds what is Kubernetes' own.

mod de;
mod dialect;
mod keys;
mod located;
mod node;
mod outline;
mod owned;
mod parse;
mod refusal;
mod scalar;
mod stream;
mod write;

pub(crate) use de::{Decoded, decode};
pub(crate) use keys::{KeyCase, UnknownKey, folds_to};
pub(crate) use located::Located;
pub use node::Node;
pub(crate) use node::{Field, Value};
pub(crate) use owned::OwnedNode;
pub(crate) use stream::{Chunk, Format};
pub use stream::{decode_text, split};
pub use write::{write_document, write_flow};

use crate::diagnostic::{Code, Diagnostic, Location, Message, message, words};

/// Why a document was refused. The message never quotes a value, which might be a secret.
#[derive(Clone, Debug)]
pub struct Error {
    pub line: u32,
    code: Code,
    message: Message,
    help: Option<&'static str>,
    /// The fields that lead to the value, innermost first.
    fields: Vec<&'static str>,
}

impl Error {
    fn new(line: u32, message: impl Into<Message>, help: &'static str) -> Self {
        Self {
            line,
            code: Code::Syntax,
            message: message.into(),
            help: Some(help),
            fields: Vec::new(),
        }
    }

    fn invalid(line: u32, message: Message, help: &'static str) -> Self {
        Self {
            code: Code::InvalidObject,
            ..Self::new(line, message, help)
        }
    }

    fn limit(line: u32, message: Message, help: &'static str) -> Self {
        Self {
            code: Code::Limit,
            ..Self::new(line, message, help)
        }
    }

    pub fn is_past_limit(&self) -> bool {
        self.code == Code::Limit
    }

    /// This error as found in the source of `place`.
    pub fn at(&self, place: &Location) -> Diagnostic {
        let mut diagnostic =
            Diagnostic::error(self.code, self.full_message()).at(&place.on(self.line));
        diagnostic.help = self.help.map(Message::from);
        diagnostic
    }

    fn full_message(&self) -> Message {
        if self.fields.is_empty() {
            return self.message.clone();
        }
        let path: Vec<&str> = self.fields.iter().rev().copied().collect();
        message!("`{}`: {}", words(path.join(".")), self.message)
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.full_message().fmt(f)
    }
}

impl std::error::Error for Error {}
