//! A tree from which no path leads out of one folder, and that tells nothing of what is outside.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{EntryType, Obstacle, OpenFile, Tree};

pub(crate) struct Fence {
    pub tree: Arc<dyn Tree>,
    /// A real path.
    pub inside: PathBuf,
}

impl Fence {
    fn check(&self, real: &Path) -> Result<(), Obstacle> {
        if real.starts_with(&self.inside) {
            Ok(())
        } else {
            Err(Obstacle::OutsideFence)
        }
    }
}

impl Tree for Fence {
    fn entry_type(&self, real: &Path) -> EntryType {
        match self.check(real) {
            Ok(()) => self.tree.entry_type(real),
            // A path may pass through the folders above, but not list them.
            Err(_) if self.inside.starts_with(real) => EntryType::Folder,
            Err(obstacle) => EntryType::Blocked(obstacle),
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        self.check(real)?;
        self.tree.link_target(real)
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        self.check(real)?;
        self.tree.list(real)
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        self.check(real)?;
        self.tree.open(real)
    }
}
