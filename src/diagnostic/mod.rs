//! Errors, warnings and notes, each with its code, cause, places and way out.

mod code;
mod location;
mod message;

pub use code::Code;
pub use location::Location;
pub(crate) use location::{Form, Link};
pub(crate) use message::{Message, Part, ToMessage, message, values, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// How rolecast chose among things that the input does state.
    Note,
    /// A fact that the input does not state, and the value taken for it.
    Assumption,
    /// Something that the result leaves out, because it is not known to grant anything.
    Incomplete,
    /// Something that the result leaves out, although it may grant access.
    Unread,
    Warning,
    /// A clash or an invalid object: it stops `render`, while reports warn and count every side.
    Fault,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub level: Level,
    pub message: Message,
    pub code: Code,
    pub help: Option<Message>,
    pub places: Vec<Location>,
    /// The OLM package that it is about, by which the config can accept it as unread.
    pub package: Option<String>,
}

impl Diagnostic {
    pub fn new(level: Level, code: Code, message: impl Into<Message>) -> Self {
        Self {
            level,
            code,
            message: message.into(),
            help: None,
            places: Vec::new(),
            package: None,
        }
    }

    pub fn error(code: Code, message: impl Into<Message>) -> Self {
        Self::new(Level::Error, code, message)
    }

    pub fn fault(code: Code, message: impl Into<Message>) -> Self {
        Self::new(Level::Fault, code, message)
    }

    pub fn warning(code: Code, message: impl Into<Message>) -> Self {
        Self::new(Level::Warning, code, message)
    }

    pub fn incomplete(code: Code, message: impl Into<Message>) -> Self {
        Self::new(Level::Incomplete, code, message)
    }

    pub fn unread(code: Code, message: impl Into<Message>) -> Self {
        Self::new(Level::Unread, code, message)
    }

    pub fn assumption(code: Code, message: impl Into<Message>) -> Self {
        Self::new(Level::Assumption, code, message)
    }

    pub fn note(code: Code, message: impl Into<Message>) -> Self {
        Self::new(Level::Note, code, message)
    }

    pub fn at(mut self, place: &Location) -> Self {
        self.places.push(place.clone());
        self
    }

    pub fn at_each<'a>(mut self, places: impl IntoIterator<Item = &'a Location>) -> Self {
        self.places.extend(places.into_iter().cloned());
        self
    }

    pub fn help(mut self, way_out: impl Into<Message>) -> Self {
        self.help = Some(way_out.into());
        self
    }

    /// Unless it is already about another.
    pub fn about_package(mut self, package: &str) -> Self {
        self.package.get_or_insert_with(|| package.into());
        self
    }

    /// Blanks every value from the input.
    pub fn redact(&mut self) {
        self.message.redact();
        if let Some(help) = &mut self.help {
            help.redact();
        }
    }
}

/// Everything that a run has to say, gathered so that all errors are reported together.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

/// The run cannot go on. The reasons are in its [`Diagnostics`].
#[derive(Debug)]
pub struct Failed;

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn extend(&mut self, others: impl IntoIterator<Item = Diagnostic>) {
        self.0.extend(others);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Diagnostic> {
        self.0.iter_mut()
    }

    /// Records the error, if there is one, for work that can go on without the value.
    pub fn ok<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        self.require(result).ok()
    }

    /// Records the error, if there is one, for work that cannot.
    pub fn require<T>(&mut self, result: Result<T, Diagnostic>) -> Result<T, Failed> {
        result.map_err(|diagnostic| self.fail(diagnostic))
    }

    pub fn fail(&mut self, diagnostic: Diagnostic) -> Failed {
        self.push(diagnostic);
        Failed
    }

    /// Fails if any error has been recorded.
    pub fn check(&self) -> Result<(), Failed> {
        if self
            .iter()
            .any(|diagnostic| diagnostic.level == Level::Error)
        {
            Err(Failed)
        } else {
            Ok(())
        }
    }

    /// Removes and returns the diagnostics that `wanted` accepts.
    pub fn take(&mut self, wanted: impl Fn(&Diagnostic) -> bool) -> Diagnostics {
        Self(
            self.0
                .extract_if(.., |diagnostic| wanted(diagnostic))
                .collect(),
        )
    }

    /// Each distinct message once with all of its places as they are cited, by level and then by
    /// place.
    pub fn merged(mut self) -> Vec<Diagnostic> {
        self.0.sort();
        self.0.dedup_by(|next, first| {
            let same = (next.level, &next.message, &next.help)
                == (first.level, &first.message, &first.help);
            if same {
                first.places.append(&mut next.places);
            }
            same
        });
        for diagnostic in &mut self.0 {
            diagnostic.places = diagnostic.places.iter().map(Location::cited).collect();
            let guilty = diagnostic.places.first().cloned();
            diagnostic.places.sort();
            diagnostic.places.dedup();
            // What asked for a package comes after the file that is at fault, however many did.
            if diagnostic.package.is_some() {
                diagnostic
                    .places
                    .sort_by_key(|at| Some(at) != guilty.as_ref());
            }
        }
        self.0
            .sort_by(|a, b| (a.level, a.places.first()).cmp(&(b.level, b.places.first())));
        self.0
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
