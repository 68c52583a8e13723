//! A tree that is a plain list of paths, each with where its bytes are.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{EntryType, Files, Obstacle, OpenFile, Tree};

/// By real path. The folders above an item need not be listed.
#[derive(Clone, Default)]
pub(crate) struct Listed(pub BTreeMap<PathBuf, Item>);

#[derive(Clone)]
pub(crate) enum Item {
    File(Blob),
    Folder,
    Link(PathBuf),
}

/// A stretch of bytes.
#[derive(Clone)]
pub(crate) struct Blob {
    pub store: Store,
    pub start: u64,
    pub size: u64,
}

#[derive(Clone)]
pub(crate) enum Store {
    Memory(Arc<[u8]>),
    Disk(Arc<Path>),
}

impl Blob {
    pub(crate) fn of(bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        Self {
            size: bytes.len() as u64,
            store: Store::Memory(bytes),
            start: 0,
        }
    }

    pub(crate) fn open(&self) -> std::io::Result<Box<dyn Read>> {
        fn stretch(
            mut all: impl Read + Seek + 'static,
            blob: &Blob,
        ) -> std::io::Result<Box<dyn Read>> {
            all.seek(SeekFrom::Start(blob.start))?;
            Ok(Box::new(all.take(blob.size)))
        }
        match &self.store {
            Store::Memory(bytes) => stretch(Cursor::new(bytes.clone()), self),
            Store::Disk(path) => stretch(File::open(path)?, self),
        }
    }
}

impl Listed {
    /// `real` itself, and all that is below it.
    pub(crate) fn under<'a>(&'a self, real: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let paths = self.0.range(real.to_owned()..).map(|(path, _)| path);
        paths.take_while(move |path| path.starts_with(real))
    }
}

impl Files {
    /// A tree by itself, whose root is the working directory.
    pub(crate) fn of_tree(tree: Arc<dyn Tree>) -> Self {
        Self::new(tree, "/".into())
    }

    /// Paths are relative to the working directory, `/repository`. A text `-> TARGET` is a link.
    pub fn in_memory(files: &[(&str, &str)]) -> Self {
        let here = Path::new("/repository");
        let item = |text: &str| match text.strip_prefix("-> ") {
            Some(target) => Item::Link(target.into()),
            None => Item::File(Blob::of(text.as_bytes())),
        };
        let items = files
            .iter()
            .map(|(path, text)| (here.join(path), item(text)));
        Self::new(Arc::new(Listed(items.collect())), here.to_owned())
    }
}

impl Tree for Listed {
    fn entry_type(&self, real: &Path) -> EntryType {
        match self.0.get(real) {
            Some(Item::File(_)) => EntryType::File,
            Some(Item::Link(_)) => EntryType::Link,
            _ if self.under(real).next().is_some() => EntryType::Folder,
            _ => EntryType::Missing,
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        match self.0.get(real) {
            Some(Item::Link(target)) => Ok(target.clone()),
            _ => Err(Obstacle::Missing),
        }
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        let inner = self
            .under(real)
            .filter_map(|path| path.strip_prefix(real).ok());
        let mut names: Vec<_> = inner.filter_map(|path| path.iter().next()).collect();
        names.dedup();
        Ok(names
            .into_iter()
            .map(|name| (name.to_owned(), self.entry_type(&real.join(name))))
            .collect())
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        match self.0.get(real) {
            Some(Item::File(blob)) => Ok(OpenFile {
                reader: blob.open()?,
                size: blob.size,
            }),
            _ => Err(Obstacle::Missing),
        }
    }
}
