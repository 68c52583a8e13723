//! Trees that are laid over another: one with a folder of links added, and one with files hidden.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{EntryType, Obstacle, OpenFile, Tree};

/// Holds a folder that is put together from files of the tree below.
pub(super) struct Linked {
    pub below: Arc<dyn Tree>,
    pub folder: PathBuf,
    /// From real paths in that folder to those of the files.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl Linked {
    fn under<'a>(&'a self, real: &'a Path) -> impl Iterator<Item = &'a Path> {
        let from = self.links.range(real.to_owned()..);
        from.map_while(move |(link, _)| link.strip_prefix(real).ok())
    }
}

impl Tree for Linked {
    fn entry_type(&self, real: &Path) -> EntryType {
        if !real.starts_with(&self.folder) {
            self.below.entry_type(real)
        } else if self.links.contains_key(real) {
            EntryType::Link
        } else if real == self.folder || self.under(real).next().is_some() {
            EntryType::Folder
        } else {
            EntryType::Missing
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        self.links
            .get(real)
            .cloned()
            .map_or_else(|| self.below.link_target(real), Ok)
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        if !real.starts_with(&self.folder) {
            return self.below.list(real);
        }
        let mut names: Vec<_> = self
            .under(real)
            .filter_map(|rest| rest.iter().next())
            .collect();
        names.dedup();
        Ok(names
            .into_iter()
            .map(|name| (name.into(), self.entry_type(&real.join(name))))
            .collect())
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        self.below.open(real)
    }
}

/// What to hide under a folder, in the syntax of `.gitignore`.
pub(crate) struct IgnoreRules {
    /// A real path.
    pub root: PathBuf,
    /// Files of this name, at any depth, hold patterns.
    pub file_name: &'static str,
    /// They come after those of the files.
    pub extra: String,
    /// For a path that no other pattern is in force for.
    pub defaults: &'static str,
}

pub(super) struct Ignoring {
    below: Arc<dyn Tree>,
    rules: IgnoreRules,
    extra: Gitignore,
    defaults: Gitignore,
    /// By folder.
    loaded: Mutex<BTreeMap<PathBuf, Arc<Gitignore>>>,
}

fn patterns(folder: &Path, text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in text.lines() {
        // As in Git, a pattern that is not valid matches nothing.
        builder.add_line(None, line).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl Ignoring {
    pub(super) fn new(below: Arc<dyn Tree>, rules: IgnoreRules) -> Self {
        let [extra, defaults] =
            [&rules.extra, rules.defaults].map(|text| patterns(&rules.root, text));
        Self {
            below,
            rules,
            extra,
            defaults,
            loaded: Mutex::default(),
        }
    }

    fn patterns_in(&self, folder: &Path) -> Arc<Gitignore> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let load = || {
            let (file, mut text) = (folder.join(self.rules.file_name), String::new());
            if self.below.entry_type(&file) == EntryType::File
                && let Ok(mut open) = self.below.open(&file)
            {
                open.reader.read_to_string(&mut text).ok();
            }
            Arc::new(patterns(folder, &text))
        };
        loaded.entry(folder.to_owned()).or_insert_with(load).clone()
    }

    /// A pattern may bring back a file from a folder that another hides, so only files are hidden.
    fn hides(&self, real: &Path, entry_type: &EntryType) -> bool {
        let root = &self.rules.root;
        if *entry_type == EntryType::Folder || !real.starts_with(root) {
            return false;
        }
        let folders = real
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(root));
        let of_files: Vec<_> = folders.map(|folder| self.patterns_in(folder)).collect();
        let mut in_force: Vec<&Gitignore> = [&self.extra]
            .into_iter()
            .chain(of_files.iter().map(|one| &**one))
            .collect();
        in_force.retain(|patterns| !patterns.is_empty());
        if in_force.is_empty() {
            in_force.push(&self.defaults);
        }
        let mut verdicts = in_force
            .iter()
            .map(|patterns| patterns.matched_path_or_any_parents(real, false));
        verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Tree for Ignoring {
    fn entry_type(&self, real: &Path) -> EntryType {
        let entry_type = self.below.entry_type(real);
        if self.hides(real, &entry_type) {
            EntryType::Missing
        } else {
            entry_type
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        self.below.link_target(real)
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        let mut children = self.below.list(real)?;
        children.retain(|(name, entry_type)| !self.hides(&real.join(name), entry_type));
        Ok(children)
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        self.below.open(real)
    }
}
