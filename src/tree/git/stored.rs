//! A revision or the index, as a tree that stands where the work tree does.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::command::{Git, IndexEntry, Item, ItemType, path_of};
use crate::tree::disk::Disk;
use crate::tree::{EntryType, Obstacle, OpenFile, Tree};

/// Outside the repository, it is the disk.
pub(crate) struct Stored {
    top: PathBuf,
    /// By real path.
    objects: HashMap<PathBuf, Object>,
}

enum Object {
    Folder(Vec<OsString>),
    Blob {
        git: Arc<Git>,
        id: String,
        is_link: bool,
        /// The work tree has the same content. That is quicker to read, and has been through
        /// Git's filters, such as LFS.
        is_on_disk: bool,
    },
    Submodule(Obstacle),
}

impl Stored {
    pub(crate) fn new(git: &Arc<Git>, items: Vec<Item>, index: &[IndexEntry]) -> Self {
        let mut stored = Self::empty(git);
        stored.add_all(git, items, index);
        stored
    }

    pub(crate) fn empty(git: &Git) -> Self {
        let objects = [(git.top.clone(), Object::Folder(Vec::new()))]
            .into_iter()
            .collect();
        Self {
            top: git.top.clone(),
            objects,
        }
    }

    pub(crate) fn add_all(&mut self, git: &Arc<Git>, items: Vec<Item>, index: &[IndexEntry]) {
        let clean = index
            .iter()
            .filter(|entry| entry.is_clean && entry.item.item_type == ItemType::File);
        let clean: HashMap<&Path, &String> = clean
            .map(|entry| (entry.item.path.as_path(), &entry.item.id))
            .collect();
        for Item {
            path,
            item_type,
            id,
        } in items
        {
            let real = git.top.join(&path);
            if item_type != ItemType::Submodule {
                let is_on_disk = clean.get(path.as_path()) == Some(&&id);
                self.add(
                    real,
                    Object::Blob {
                        git: git.clone(),
                        id,
                        is_link: item_type == ItemType::Link,
                        is_on_disk,
                    },
                );
            } else if let Some(submodule) = git.submodule(&path)
                && let (Ok(items), Ok(index)) = (submodule.tree(&id), submodule.index())
            {
                self.add(real, Object::Folder(Vec::new()));
                self.add_all(&Arc::new(submodule), items, &index);
            } else {
                self.block(real, Obstacle::AbsentSubmodule(Some(id)));
            }
        }
    }

    /// Adds a submodule that cannot be read.
    pub(crate) fn block(&mut self, real: PathBuf, obstacle: Obstacle) {
        self.add(real, Object::Submodule(obstacle));
    }

    fn add(&mut self, real: PathBuf, object: Object) {
        let (Some(folder), Some(name)) = (real.parent(), real.file_name()) else {
            return;
        };
        if self.objects.contains_key(&real) {
            return;
        }
        if !self.objects.contains_key(folder) {
            self.add(folder.to_owned(), Object::Folder(Vec::new()));
        }
        if let Some(Object::Folder(names)) = self.objects.get_mut(folder) {
            names.push(name.to_owned());
        }
        self.objects.insert(real, object);
    }

    pub(crate) fn has(&self, real: &Path) -> bool {
        self.objects.contains_key(real)
    }
}

impl Tree for Stored {
    fn entry_type(&self, real: &Path) -> EntryType {
        match self.objects.get(real) {
            Some(Object::Folder(_)) => EntryType::Folder,
            Some(Object::Blob { is_link: true, .. }) => EntryType::Link,
            Some(Object::Blob { .. }) => EntryType::File,
            Some(Object::Submodule(obstacle)) => EntryType::Blocked(obstacle.clone()),
            None if real.starts_with(&self.top) => EntryType::Missing,
            None => Disk.entry_type(real),
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        match self.objects.get(real) {
            Some(Object::Blob { git, id, .. }) => Ok(path_of(&git.blob(id)?)),
            _ => Disk.link_target(real),
        }
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        match self.objects.get(real) {
            Some(Object::Folder(names)) => Ok(names
                .iter()
                .map(|name| (name.clone(), self.entry_type(&real.join(name))))
                .collect()),
            _ if real.starts_with(&self.top) => Err(Obstacle::Missing),
            _ => Disk.list(real),
        }
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        match self.objects.get(real) {
            Some(Object::Blob {
                is_on_disk: true, ..
            }) => Disk.open(real),
            Some(Object::Blob { git, id, .. }) => Ok(git.blob(id)?.into()),
            _ if real.starts_with(&self.top) => Err(Obstacle::Missing),
            _ => Disk.open(real),
        }
    }
}
