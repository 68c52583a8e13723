//! A document that has been decoded as the type that its kind calls for.

use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Unparsed;
use super::kinds::group_of;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, message, words};
use crate::fingerprint::Fingerprint;
use crate::yaml::{self, Decoded, KeyCase, Node, UnknownKey};

/// What every document has.
#[derive(Clone)]
pub struct Header {
    pub at: Location,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// It is the very first document of its file, and not an item of a list.
    pub leads_file: bool,
    /// Equal for equal content, whatever the layout.
    pub digest: Fingerprint,
    /// The whole object, if the reader was asked to keep it.
    pub written: Option<Arc<serde_json::Value>>,
}

impl Header {
    /// For what is not known to be an object.
    pub(super) fn blank(at: Location, digest: Fingerprint) -> Self {
        let empty = String::new;
        Self {
            at,
            api_version: empty(),
            kind: empty(),
            namespace: empty(),
            name: empty(),
            leads_file: false,
            digest,
            written: None,
        }
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

pub struct Document<T> {
    header: Header,
    exact: Result<Decoded<T>, Diagnostic>,
    /// Present if ignoring the case of keys makes a difference.
    folded: Option<Box<Decoded<T>>>,
}

impl<T> Deref for Document<T> {
    type Target = Header;

    fn deref(&self) -> &Header {
        &self.header
    }
}

impl<T: DeserializeOwned> Document<T> {
    pub(super) fn decode(header: Header, node: &Node) -> Arc<Self> {
        Self::decode_then(header, node, |_| {})
    }

    /// `finish` adds what is not decoded by its type.
    pub(super) fn decode_then(header: Header, node: &Node, finish: impl Fn(&mut T)) -> Arc<Self> {
        let decode = |case| {
            let mut decoded = yaml::decode::<T>(node, case);
            if let Ok(value) = &mut decoded.value {
                finish(value);
            }
            decoded
        };
        let exact = decode(KeyCase::Exact);
        let folded = exact.miscased.then(|| Box::new(decode(KeyCase::Folded)));
        Arc::new(Self {
            header,
            exact: Ok(exact),
            folded,
        })
    }
}

impl<T> Document<T> {
    /// Reads it as a `Written`, and converts that.
    pub(super) fn converted<Written: DeserializeOwned + Into<T>>(
        header: Header,
        node: &Node,
    ) -> Arc<Self> {
        let Decoded {
            value,
            unknown_keys,
            miscased,
        } = yaml::decode::<Written>(node, KeyCase::Exact);
        let exact = Decoded {
            value: value.map(Into::into),
            unknown_keys,
            miscased,
        };
        Arc::new(Self {
            header,
            exact: Ok(exact),
            folded: None,
        })
    }

    /// Stands in for a document that might be a `T`. Whoever reads it gets its error.
    pub fn unparsed(unparsed: &Unparsed) -> Arc<Self> {
        Arc::new(Self {
            header: unparsed.header.clone(),
            exact: Err(unparsed.error.clone()),
            folded: None,
        })
    }

    pub fn is_unparsed(&self) -> bool {
        self.exact.is_err()
    }

    pub fn read(&self, case: KeyCase) -> Result<Valid<'_, T>, Diagnostic> {
        let decoded = match (&self.folded, case) {
            (Some(folded), KeyCase::Folded) => folded,
            _ => self.exact.as_ref().map_err(Clone::clone)?,
        };
        let value = decoded.value.as_ref().map_err(|error| error.at(&self.at))?;
        Ok(Valid {
            document: self,
            value,
            unknown_keys: &decoded.unknown_keys,
        })
    }
}

/// A document whose fields all have the right types.
pub struct Valid<'a, T> {
    pub document: &'a Document<T>,
    pub value: &'a T,
    unknown_keys: &'a [UnknownKey],
}

impl<T> Clone for Valid<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Valid<'_, T> {}

impl<T> Deref for Valid<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<'a, T> Valid<'a, T> {
    pub fn at(&self) -> &'a Location {
        &self.document.at
    }

    pub fn name(&self) -> &'a str {
        &self.document.name
    }

    /// Warns of keys that `reader` drops, in the parts where that changes what is granted.
    pub fn warn_of_unknown_keys(&self, reader: &'static str, diagnostics: &mut Diagnostics) {
        for unknown in self.unknown_keys {
            let widens = unknown.probably_meant() == Some("resourceNames");
            let effect = if widens {
                ", so the rule covers every name"
            } else {
                ""
            };
            let cause = message!(
                "{} ignores the key {}{}",
                words(reader),
                unknown.key,
                words(effect)
            );
            diagnostics.push(
                Diagnostic::warning(Code::UnknownKey, cause)
                    .at(&self.at().on(unknown.line))
                    .help(unknown.advice()),
            );
        }
    }
}

/// Reads each document, dropping exact repeats, and sorts them by kind, namespace and name. One
/// that cannot be read is an error, and so is an object that is given twice with different content.
pub(crate) fn distinct<'a, T>(
    documents: impl IntoIterator<Item = &'a Arc<Document<T>>>,
    namespace: impl Fn(&'a Header) -> Option<&'a str>,
    diagnostics: &mut Diagnostics,
) -> Vec<Valid<'a, T>> {
    let mut keyed = Vec::new();
    for document in documents {
        if let Some(valid) = diagnostics.ok(document.read(KeyCase::Exact)) {
            keyed.push((
                (
                    &document.kind,
                    namespace(document),
                    &document.name,
                    document.group(),
                ),
                valid,
            ));
        }
    }
    keyed.sort_by(|(a, first), (b, second)| (a, first.at()).cmp(&(b, second.at())));
    keyed.dedup_by(|(key, repeat), (kept_key, kept)| {
        if key == kept_key && repeat.document.digest != kept.document.digest {
            diagnostics.push(given_twice(kept.document, repeat.document));
        }
        key == kept_key
    });
    keyed.into_iter().map(|(_, valid)| valid).collect()
}

pub(crate) fn given_twice(first: &Header, second: &Header) -> Diagnostic {
    let cause = message!(
        "{} {} is given twice, with different content",
        words(&first.kind),
        first.name
    );
    Diagnostic::error(Code::Duplicate, cause)
        .at(&first.at)
        .at(&second.at)
        .help("keep one; if they are alternatives, name one folder at a time or use --exclude")
}
