//! Errors, warnings and notes, each with its place, cause and way out.
//!
//! Text from the input goes into a message only through `{:?}`. That keeps it inert on a
//! terminal, and lets [`Diagnostic::redact`] find it where file contents must not be shown.

use std::fmt;
use std::sync::Arc;

use crate::text::printable;

/// Where documents came from.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source {
    pub name: String,
    /// `name` is a kustomization, and lines count in what kustomize built from it.
    pub built: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub source: Arc<Source>,
    /// From 1; 0 stands for the whole source.
    pub line: u32,
}

impl Location {
    pub fn whole(name: impl Into<String>) -> Self {
        Self { source: Arc::new(Source { name: name.into(), built: false }), line: 0 }
    }

    /// Another line of the same source. Line 0, which computed values have, keeps this one.
    pub fn on(&self, line: u32) -> Self {
        Self { source: self.source.clone(), line: if line == 0 { self.line } else { line } }
    }

    /// The line to open in the named file.
    pub fn line_in_file(&self) -> u32 {
        if self.source.built { 1 } else { self.line.max(1) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = printable(&self.source.name);
        match (self.line, self.source.built) {
            (0, _) => write!(f, "{name}"),
            (line, false) => write!(f, "{name}:{line}"),
            (line, true) => write!(f, "{name} (line {line} of its build)"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// How rolecast chose among things that the input does state.
    Note,
    /// A fact that the input does not state, and the value taken for it.
    Assumption,
    /// Something that the result leaves out.
    Incomplete,
    Warning,
    /// A clash or an invalid object: it stops `render`, while reports warn and count every side.
    Fault,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub level: Level,
    pub message: String,
    pub help: Option<String>,
    pub places: Vec<Location>,
}

impl Diagnostic {
    pub fn new(level: Level, message: impl Into<String>) -> Self {
        Self { level, message: message.into(), help: None, places: Vec::new() }
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Level::Error, message)
    }

    pub fn fault(message: impl Into<String>) -> Self {
        Self::new(Level::Fault, message)
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Level::Warning, message)
    }

    pub fn incomplete(message: impl Into<String>) -> Self {
        Self::new(Level::Incomplete, message)
    }

    pub fn assumption(message: impl Into<String>) -> Self {
        Self::new(Level::Assumption, message)
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self::new(Level::Note, message)
    }

    pub fn at(mut self, place: &Location) -> Self {
        self.places.push(place.clone());
        self
    }

    pub fn at_each<'a>(mut self, places: impl IntoIterator<Item = &'a Location>) -> Self {
        self.places.extend(places.into_iter().cloned());
        self
    }

    pub fn help(mut self, way_out: impl Into<String>) -> Self {
        self.help = Some(way_out.into());
        self
    }

    /// Blanks every value that was quoted from the input.
    pub fn redact(&mut self) {
        for text in [&mut self.message].into_iter().chain(&mut self.help) {
            let mut kept = String::new();
            let mut chars = text.chars();
            while let Some(c) = chars.next() {
                kept.push(c);
                if c == '"' {
                    kept.push_str("...\"");
                    while let Some(hidden) = chars.next().filter(|&hidden| hidden != '"') {
                        if hidden == '\\' {
                            chars.next();
                        }
                    }
                }
            }
            *text = kept;
        }
    }
}

/// Everything that a run has to say, gathered so that all errors are reported together.
#[derive(Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

/// The run cannot go on. The reasons are in its [`Diagnostics`].
#[derive(Debug)]
pub struct Failed;

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn append(&mut self, mut others: Diagnostics) {
        self.0.append(&mut others.0);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Diagnostic> {
        self.0.iter_mut()
    }

    /// Records the error, if there is one, for work that can go on without the value.
    pub fn ok<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        self.need(result).ok()
    }

    /// Records the error, if there is one, for work that cannot.
    pub fn need<T>(&mut self, result: Result<T, Diagnostic>) -> Result<T, Failed> {
        result.map_err(|diagnostic| self.fail(diagnostic))
    }

    pub fn fail(&mut self, diagnostic: Diagnostic) -> Failed {
        self.push(diagnostic);
        Failed
    }

    /// Fails if any error has been recorded.
    pub fn check(&self) -> Result<(), Failed> {
        if self.iter().any(|diagnostic| diagnostic.level == Level::Error) { Err(Failed) } else { Ok(()) }
    }

    /// Removes and returns the diagnostics of one level, merged.
    pub fn take(&mut self, level: Level) -> Vec<Diagnostic> {
        Self(self.0.extract_if(.., |diagnostic| diagnostic.level == level).collect()).merged()
    }

    /// Each distinct message once with all of its places, by level and then by place.
    pub fn merged(mut self) -> Vec<Diagnostic> {
        self.0.sort();
        self.0.dedup_by(|next, first| {
            let same = (next.level, &next.message, &next.help) == (first.level, &first.message, &first.help);
            if same {
                first.places.append(&mut next.places);
            }
            same
        });
        for diagnostic in &mut self.0 {
            diagnostic.places.sort();
            diagnostic.places.dedup();
        }
        self.0.sort_by(|a, b| (a.level, a.places.first()).cmp(&(b.level, b.places.first())));
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redaction_hides_quoted_input_whatever_it_holds() {
        let mut diagnostic = Diagnostic::error(format!("key {:?} and {:?} differ", "a\"secret\\", "b"));
        diagnostic.redact();
        assert_eq!(diagnostic.message, r#"key "..." and "..." differ"#);
    }
}
