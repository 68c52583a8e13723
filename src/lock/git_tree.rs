//! The part of a Git commit that an entry stores: the files that were read, and the listing of
//! each folder that was looked into.
//!
//! Anything else is blocked and not missing, so the part never passes for the whole.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Pin, SUFFIX};
use crate::tree::{Entry, EntryType, Files, Obstacle, OpenFile, Tree};

/// The folder of an entry that holds the files, each with [`SUFFIX`] added to its name.
pub(crate) const FILES: &str = "files";

// What a pin's `tree` says of a path.
pub(crate) const FILE: &str = "file";
pub(crate) const FOLDER: &str = "folder";
/// A folder whose children are all in the tree.
pub(crate) const LISTED: &str = "listed";
pub(crate) const SUBMODULE: &str = "submodule";
/// Followed by the target.
pub(crate) const LINK: &str = "-> ";

pub(crate) struct GitTree {
    known: BTreeMap<PathBuf, String>,
    files: Files,
    folder: Entry,
}

/// Where the file at `real` is in its entry.
pub(crate) fn stored_path(real: &Path) -> PathBuf {
    let mut path = Path::new(FILES)
        .join(real.strip_prefix("/").unwrap_or(real))
        .into_os_string();
    path.push(SUFFIX);
    path.into()
}

impl GitTree {
    pub(crate) fn new(pin: &Pin, files: &Files, folder: &Entry) -> Self {
        Self {
            known: pin
                .tree
                .iter()
                .map(|(path, what)| (path.into(), what.clone()))
                .collect(),
            files: files.clone(),
            folder: folder.clone(),
        }
    }

    fn is_listed(&self, real: &Path) -> bool {
        self.known.get(real).is_some_and(|what| what == LISTED)
    }
}

impl Tree for GitTree {
    fn entry_type(&self, real: &Path) -> EntryType {
        match self.known.get(real).map(String::as_str) {
            Some(FILE) => EntryType::File,
            Some(FOLDER | LISTED) => EntryType::Folder,
            Some(SUBMODULE) => EntryType::Blocked(Obstacle::AbsentSubmodule(Some(String::new()))),
            Some(_) => EntryType::Link,
            None if real.parent().is_some_and(|folder| self.is_listed(folder)) => {
                EntryType::Missing
            }
            None => EntryType::Blocked(Obstacle::NotVendored),
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        let target = self
            .known
            .get(real)
            .and_then(|what| what.strip_prefix(LINK));
        target.map(PathBuf::from).ok_or(Obstacle::NotVendored)
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        if !self.is_listed(real) {
            return Err(Obstacle::NotVendored);
        }
        let from = self.known.range(real.to_owned()..).map(|(path, _)| path);
        let children = from
            .take_while(|path| path.starts_with(real))
            .filter(|path| path.parent() == Some(real));
        Ok(children
            .map(|path| {
                (
                    path.file_name().unwrap_or_default().into(),
                    self.entry_type(path),
                )
            })
            .collect())
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        let file = self.files.find_in(&self.folder, stored_path(real));
        if file.is_missing() {
            return Err(Obstacle::NotVendored);
        }
        self.files.open(&file)
    }
}
