//! The work tree, with what only the index knows: the files outside a sparse checkout, and the
//! submodules that are not there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::{Git, IndexEntry, ItemType};
use super::stored::Stored;
use crate::tree::disk::Disk;
use crate::tree::{EntryType, Obstacle, OpenFile, Tree};

pub(crate) struct WorkTree {
    not_on_disk: Stored,
}

impl WorkTree {
    pub(crate) fn new(git: &Arc<Git>, index: &[IndexEntry]) -> Self {
        let mut not_on_disk = Stored::empty(git);
        add_what_disk_lacks(&mut not_on_disk, git, index);
        Self { not_on_disk }
    }

    /// The tree that answers for `real`. A file that is on disk after all wins.
    fn tree_for(&self, real: &Path) -> &dyn Tree {
        let is_stored = self.not_on_disk.has(real)
            && (Disk.entry_type(real) == EntryType::Missing
                || matches!(self.not_on_disk.entry_type(real), EntryType::Blocked(_)));
        if is_stored { &self.not_on_disk } else { &Disk }
    }
}

fn add_what_disk_lacks(stored: &mut Stored, git: &Arc<Git>, index: &[IndexEntry]) {
    let mut skipped = Vec::new();
    for IndexEntry {
        item, is_skipped, ..
    } in index
    {
        if item.item_type != ItemType::Submodule {
            if *is_skipped {
                skipped.push(item.clone());
            }
            continue;
        }
        let real = git.top.join(&item.path);
        let Some(submodule) = git.submodule(&item.path) else {
            stored.block(real, Obstacle::AbsentSubmodule(Some(item.id.clone())));
            continue;
        };
        // Left at an older commit, it would hide what the recorded one adds.
        match (submodule.line(["rev-parse", "HEAD"]), submodule.index()) {
            (Ok(head), Ok(index)) if head == item.id => {
                add_what_disk_lacks(stored, &Arc::new(submodule), &index)
            }
            _ => stored.block(real, Obstacle::MovedSubmodule),
        }
    }
    stored.add_all(git, skipped, &[]);
}

impl Tree for WorkTree {
    fn entry_type(&self, real: &Path) -> EntryType {
        self.tree_for(real).entry_type(real)
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        self.tree_for(real).link_target(real)
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        let listed = self.tree_for(real).list(real)?;
        if !self.not_on_disk.has(real) {
            return Ok(listed);
        }
        let mut children: BTreeMap<OsString, EntryType> = listed.into_iter().collect();
        for (name, _) in self.not_on_disk.list(real).unwrap_or_default() {
            let entry_type = self.entry_type(&real.join(&name));
            children.insert(name, entry_type);
        }
        Ok(children.into_iter().collect())
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        self.tree_for(real).open(real)
    }
}
