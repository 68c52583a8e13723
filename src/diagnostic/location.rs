//! Places in the input.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::text::printable;

/// A file, standard input, or what was built.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub form: Form,
    /// What deploys it.
    pub via: Option<Arc<Link>>,
}

/// A deployer or a wrapper, as one step on the way from a cluster to a file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    pub kind: String,
    pub name: String,
    pub at: Location,
}

#[derive(Clone, Debug)]
pub enum Form {
    Written,
    /// A file whose object an overlay has changed, in a way that no line of it shows.
    Patched,
    /// The output of the kustomization `name`, or an object that is encoded in that file. Each entry maps a line of that output, and those
    /// after it, to the place where it was written.
    Built(Arc<BTreeMap<u32, Location>>),
}

impl Source {
    /// A file is the same whatever deploys it, but two builds of one folder have different lines.
    fn key(&self) -> (&str, u8, Option<&Link>) {
        let form = match self.form {
            Form::Written => 0,
            Form::Patched => 1,
            Form::Built(_) => 2,
        };
        (&self.name, form, self.via.as_deref().filter(|_| form == 2))
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Source {}

impl Ord for Source {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Source {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub source: Arc<Source>,
    /// From 1; 0 stands for the whole source.
    pub line: u32,
}

impl Location {
    pub fn whole(name: impl Into<String>) -> Self {
        Self {
            source: Arc::new(Source {
                name: name.into(),
                form: Form::Written,
                via: None,
            }),
            line: 0,
        }
    }

    /// `label` names the tree, such as `main:`.
    pub fn of_path(label: &str, path: &Path) -> Self {
        let tidy: PathBuf = path
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let name = if tidy.as_os_str().is_empty() {
            ".".into()
        } else {
            tidy.to_string_lossy()
        };
        Self::whole(format!("{label}{name}"))
    }

    /// The same name and line, in another form.
    pub fn in_form(&self, form: Form) -> Self {
        Self {
            source: Arc::new(Source {
                name: self.source.name.clone(),
                form,
                via: self.source.via.clone(),
            }),
            line: self.line,
        }
    }

    /// Another line of the same source. Line 0, which computed values have, keeps this one.
    pub fn on(&self, line: u32) -> Self {
        Self {
            source: self.source.clone(),
            line: if line == 0 { self.line } else { line },
        }
    }

    /// The place to show to a person. For a line of a build, that is where it was written.
    pub fn cited(&self) -> Self {
        let Form::Built(origins) = &self.source.form else {
            return self.clone();
        };
        let cited = match origins.range(..=self.line).next_back() {
            Some((_, origin)) => origin.cited(),
            None => Self::whole(&self.source.name),
        };
        cited.via(self.source.via.clone())
    }

    /// The same place, as `link` deploys it.
    pub fn via(&self, link: Option<Arc<Link>>) -> Self {
        if link.is_none() {
            return self.clone();
        }
        let source = Source {
            name: self.source.name.clone(),
            form: self.source.form.clone(),
            via: link,
        };
        Self {
            source: Arc::new(source),
            line: self.line,
        }
    }

    /// What leads to this place, the nearest first.
    pub fn chain(&self) -> impl Iterator<Item = &Link> {
        std::iter::successors(self.source.via.as_deref(), |link| {
            link.at.source.via.as_deref()
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, line } = self.cited();
        f.write_str(&printable(&source.name))?;
        if line > 0 {
            write!(f, ":{line}")?;
        }
        if matches!(source.form, Form::Patched) {
            f.write_str(" (patched)")?;
        }
        Ok(())
    }
}
