//! Documents, decoded into the types that later stages ask for.
//!
//! Each is decoded as it is read and its tree dropped. So memory follows what matters in the
//! input and not its size, and the data of a Secret is never kept.

use std::any::{Any, TypeId};
use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, message, words};
use crate::yaml::{self, Decoded, KeyCase, Node, UnknownKey};

type Content = Decoded<Box<dyn Any + Send + Sync>>;

/// Kinds of object that some stage reads, and the type that it reads them as.
#[derive(Clone, Copy)]
pub struct Kind {
    /// `None` is any group.
    pub(super) group: Option<&'static str>,
    /// Empty is any kind.
    pub(super) names: &'static [&'static str],
    /// A document that does not parse can be of this kind only if it has one of these texts.
    pub(super) clues: &'static [&'static str],
    pub(super) drives_install: bool,
    pub(super) is_stub: fn(&Node) -> bool,
    type_id: fn() -> TypeId,
    decode: fn(&Node, KeyCase) -> Content,
}

impl Kind {
    /// Every other object, of which only the header is kept.
    pub const ANY: Kind = Kind::new::<serde::de::IgnoredAny>("", &[]).in_any_group();

    pub const fn new<T>(group: &'static str, names: &'static [&'static str]) -> Self
    where
        T: DeserializeOwned + Send + Sync + 'static,
    {
        let decode = |node: &Node, case| {
            let Decoded { value, unknown_keys, miscased } = yaml::decode::<T>(node, case);
            Content { value: value.map(|value| Box::new(value) as _), unknown_keys, miscased }
        };
        let type_id = TypeId::of::<T>;
        Self { group: Some(group), names, clues: &[], drives_install: false, is_stub: |_| false, type_id, decode }
    }

    /// An installer acts on such an object, as opposed to merely consulting it.
    pub const fn driving_install(self) -> Self {
        Self { drives_install: true, ..self }
    }

    pub const fn in_any_group(self) -> Self {
        Self { group: None, ..self }
    }

    pub const fn with_clues(self, clues: &'static [&'static str]) -> Self {
        Self { clues, ..self }
    }

    /// A walk passes over the documents that `is_stub` picks out.
    pub const fn with_stubs(self, is_stub: fn(&Node) -> bool) -> Self {
        Self { is_stub, ..self }
    }

    /// Ignores letter case, so that a misspelt kind can be reported and not lost.
    pub(super) fn is_named_like(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|known| known.eq_ignore_ascii_case(name))
    }
}

#[derive(Clone)]
pub struct Document {
    pub at: Location,
    /// These four are empty if the document did not parse.
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// It is the very first document of its file, and not an item of a list.
    pub leads_file: bool,
    /// It cannot be read, and has `{{` in it.
    pub is_template: bool,
    pub drives_install: bool,
    pub(super) is_stub: bool,
    pub digest: u64,
    /// More than one only if it did not parse.
    types: Vec<TypeId>,
    exact: Result<Arc<Content>, Diagnostic>,
    /// Present if ignoring the case of keys makes a difference.
    folded: Option<Arc<Content>>,
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Document {
    pub(super) fn decoded(node: &Node, (api_version, kind_name): (&str, &str), kind: &Kind, at: Location) -> Self {
        let exact = (kind.decode)(node, KeyCase::Exact);
        Self {
            api_version: api_version.into(),
            kind: kind_name.into(),
            namespace: node.text_at(&["metadata", "namespace"]).into(),
            name: node.text_at(&["metadata", "name"]).into(),
            leads_file: false,
            is_template: false,
            drives_install: kind.drives_install,
            is_stub: (kind.is_stub)(node),
            digest: node.digest(),
            types: vec![(kind.type_id)()],
            folded: exact.miscased.then(|| Arc::new((kind.decode)(node, KeyCase::Folded))),
            exact: Ok(Arc::new(exact)),
            at,
        }
    }

    /// A document that may be of any of `kinds`. Whoever asks for one of them gets `error`.
    pub(super) fn unreadable<'k>(error: Diagnostic, kinds: impl Iterator<Item = &'k Kind>, at: Location) -> Self {
        Self {
            api_version: String::new(),
            kind: String::new(),
            namespace: String::new(),
            name: String::new(),
            leads_file: false,
            is_template: false,
            drives_install: false,
            is_stub: false,
            digest: 0,
            types: kinds.map(|kind| (kind.type_id)()).collect(),
            exact: Err(error),
            folded: None,
            at,
        }
    }

    /// The same document in another file.
    pub(super) fn moved_to(&self, file: &Location) -> Self {
        Self { at: file.on(self.at.line), ..self.clone() }
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// Whether it is a `T` or, if it did not parse, might be.
    pub fn is<T: 'static>(&self) -> bool {
        self.types.contains(&TypeId::of::<T>())
    }

    /// Why the document did not parse, if it did not.
    pub fn parse_error(&self) -> Option<&Diagnostic> {
        self.exact.as_ref().err()
    }

    pub(super) fn is_readable(&self) -> bool {
        self.exact.as_ref().is_ok_and(|content| content.value.is_ok())
    }

    pub fn read<T: 'static>(&self, case: KeyCase) -> Result<Manifest<'_, T>, Diagnostic> {
        let exact = self.exact.as_ref().map_err(Clone::clone)?;
        let content = self.folded.as_ref().filter(|_| case == KeyCase::Folded).unwrap_or(exact);
        let value = content.value.as_ref().map_err(|error| error.at(&self.at))?;
        let value = value
            .downcast_ref()
            .ok_or_else(|| Diagnostic::error(Code::CannotRead, "this is another kind of object").at(&self.at))?;
        Ok(Manifest { document: self, value, unknown_keys: &content.unknown_keys })
    }
}

/// A document read as a `T`.
pub struct Manifest<'a, T> {
    pub document: &'a Document,
    pub value: &'a T,
    unknown_keys: &'a [UnknownKey],
}

impl<T> Clone for Manifest<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Manifest<'_, T> {}

impl<T> Deref for Manifest<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<'a, T> Manifest<'a, T> {
    pub fn at(&self) -> &'a Location {
        &self.document.at
    }

    pub fn name(&self) -> &'a str {
        &self.document.name
    }

    /// Warns of keys that `reader` drops, in the parts where that changes what is granted.
    pub fn warn_of_unknown_keys(&self, reader: &str, diagnostics: &mut Diagnostics) {
        for unknown in self.unknown_keys {
            let widens = unknown.probably_meant() == Some("resourceNames");
            let effect = if widens { ", so the rule covers every name" } else { "" };
            diagnostics.push(
                Diagnostic::warning(
                    Code::UnknownKey,
                    message!("{} ignores the key {}{}", words(reader), unknown.key, words(effect)),
                )
                .at(&self.at().on(unknown.line))
                .help(unknown.advice()),
            );
        }
    }
}

#[derive(Default)]
pub struct Documents(pub Vec<Arc<Document>>);

impl Documents {
    /// Those that are a `T`, or might be.
    pub fn of<T: 'static>(&self) -> impl Iterator<Item = &Document> {
        self.0.iter().map(Arc::as_ref).filter(|document| document.is::<T>())
    }

    /// Every `T` once, sorted by kind, namespace and name. See [`distinct`].
    pub fn read<T: 'static>(
        &self,
        default_namespace: Option<&str>,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Manifest<'_, T>> {
        let namespace = |document: &Document| match &*document.namespace {
            "" => default_namespace.unwrap_or_default().to_owned(),
            own => own.to_owned(),
        };
        distinct(self.of::<T>(), namespace, diagnostics)
    }
}

/// Reads each document, dropping exact repeats. One that cannot be read is an error, and so is
/// an object that is given twice with different content.
pub fn distinct<'a, T: 'static>(
    documents: impl Iterator<Item = &'a Document>,
    namespace: impl Fn(&Document) -> String,
    diagnostics: &mut Diagnostics,
) -> Vec<Manifest<'a, T>> {
    let readable = documents.filter_map(|document| diagnostics.ok(document.read::<T>(KeyCase::Exact)));
    let key = |document: &'a Document| (&document.kind, namespace(document), &document.name, document.group());
    let mut keyed: Vec<_> = readable.map(|manifest| (key(manifest.document), manifest)).collect();
    keyed.sort_by(|(a, first), (b, second)| (a, first.at()).cmp(&(b, second.at())));
    keyed.dedup_by(|(key, repeat), (kept_key, kept)| {
        if key == kept_key && repeat.document.digest != kept.document.digest {
            diagnostics.push(given_twice(kept.document, repeat.document));
        }
        key == kept_key
    });
    keyed.into_iter().map(|(_, manifest)| manifest).collect()
}

pub fn given_twice(first: &Document, second: &Document) -> Diagnostic {
    Diagnostic::error(
        Code::Duplicate,
        message!("{} {} is given twice, with different content", words(&first.kind), first.name),
    )
    .at(&first.at)
    .at(&second.at)
    .help("keep one; if they are alternatives, name one folder at a time or use --exclude")
}
