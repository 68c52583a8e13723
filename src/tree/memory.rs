//! Files in memory, for tests and fuzzing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{EntryType, Files, Obstacle, OpenFile, Tree};

struct Memory(BTreeMap<PathBuf, String>);

impl Files {
    /// Paths are relative to the working directory, `/repository`. A text `-> TARGET` is a link.
    pub fn in_memory(files: &[(&str, &str)]) -> Self {
        let here = Path::new("/repository");
        let files = files
            .iter()
            .map(|(path, text)| (here.join(path), text.to_string()));
        Self::new(Arc::new(Memory(files.collect())), here.to_owned())
    }
}

impl Tree for Memory {
    fn entry_type(&self, real: &Path) -> EntryType {
        match self.0.get(real) {
            Some(text) if text.starts_with("-> ") => EntryType::Link,
            Some(_) => EntryType::File,
            None if self.0.keys().any(|path| path.starts_with(real)) => EntryType::Folder,
            None => EntryType::Missing,
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        Ok(self.0[real].trim_start_matches("-> ").into())
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        let mut names: Vec<_> = self
            .0
            .keys()
            .filter_map(|path| path.strip_prefix(real).ok()?.iter().next())
            .collect();
        names.dedup();
        Ok(names
            .into_iter()
            .map(|name| (name.to_owned(), self.entry_type(&real.join(name))))
            .collect())
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        Ok(self
            .0
            .get(real)
            .ok_or(Obstacle::Missing)?
            .clone()
            .into_bytes()
            .into())
    }
}
