//! Trees that stand at a path of another, as a vendored chart or repository does.
//!
//! A mount is found by its path and shows in no listing, so no walk strays into one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use super::{EntryType, Obstacle, OpenFile, Tree};

#[derive(Clone)]
pub(crate) struct Mount {
    /// Its root is `/`.
    pub tree: Arc<dyn Tree>,
    /// The absolute path under which messages name what is in it.
    pub stored_at: PathBuf,
    /// Added to the name of each file there.
    pub suffix: &'static str,
}

/// A mount, at the real path of its root.
pub(super) struct Mounted {
    pub at: PathBuf,
    pub mount: Mount,
    /// Otherwise only the [`Files`](super::Files) that were made for it lead into it.
    pub is_shared: bool,
}

#[derive(Default)]
pub(super) struct Mounts(RwLock<BTreeMap<PathBuf, Arc<Mounted>>>);

impl Mounts {
    pub(super) fn add(&self, mounted: Arc<Mounted>) {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        all.insert(mounted.at.clone(), mounted);
    }

    /// The innermost that holds `real`.
    pub(super) fn holding(&self, real: &Path) -> Option<Arc<Mounted>> {
        let all = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if all.is_empty() {
            return None;
        }
        real.ancestors().find_map(|above| all.get(above)).cloned()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .is_empty()
    }

    /// Whether the way to one leads through `real`.
    pub(super) fn lie_under(&self, real: &Path) -> bool {
        let all = self.0.read().unwrap_or_else(PoisonError::into_inner);
        all.range(real.to_owned()..)
            .next()
            .is_some_and(|(at, _)| at != real && at.starts_with(real))
    }
}

impl Mounted {
    fn inner(&self, real: &Path) -> PathBuf {
        Path::new("/").join(real.strip_prefix(&self.at).unwrap_or(real))
    }

    pub(super) fn stored_name(&self, real: &Path) -> PathBuf {
        let inner = real.strip_prefix(&self.at).unwrap_or(real);
        let mut name = super::normalized(&self.mount.stored_at.join(inner)).into_os_string();
        if self.entry_type(real) == EntryType::File {
            name.push(self.mount.suffix);
        }
        name.into()
    }
}

impl Tree for Mounted {
    fn entry_type(&self, real: &Path) -> EntryType {
        self.mount.tree.entry_type(&self.inner(real))
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        self.mount.tree.link_target(&self.inner(real))
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        self.mount.tree.list(&self.inner(real))
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        self.mount.tree.open(&self.inner(real))
    }
}
