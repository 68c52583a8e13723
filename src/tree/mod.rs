//! Reading files, wherever they are: on disk, in Git, or in memory.
//!
//! A [`Tree`] answers for *real* paths: absolute, and with no link in them. [`Files`] takes paths
//! as users write them, and follows links itself, so that a link means the same in every tree.

pub(crate) mod archive;
mod disk;
mod exclude;
mod fence;
mod files;
pub(crate) mod git;
mod layers;
mod listed;
mod mounts;
mod obstacle;
mod paths;
mod scratch;
mod walk;

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

pub(crate) use exclude::Exclude;
pub(crate) use files::{Entry, Files, Links, check_not_pointer, kept_stdin, read_stdin};
pub(crate) use layers::IgnoreRules;
pub(crate) use listed::{Blob, Item, Listed, Store};
pub(crate) use mounts::Mount;
pub(crate) use obstacle::Obstacle;
pub(crate) use paths::{has_manifest_extension, normalized, parent, relative};
pub(crate) use scratch::{Running, Scratch};

pub(crate) trait Tree: Send + Sync {
    /// What is at `real`. A link is not followed.
    fn entry_type(&self, real: &Path) -> EntryType;

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle>;

    /// What is directly in a folder, in any order.
    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle>;

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryType {
    File,
    Folder,
    Link,
    /// A pipe or a device.
    Special,
    Missing,
    Blocked(Obstacle),
}

pub struct OpenFile {
    pub reader: Box<dyn Read>,
    /// 0 if it is not known.
    pub size: u64,
}

impl From<Vec<u8>> for OpenFile {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            size: bytes.len() as u64,
            reader: Box::new(std::io::Cursor::new(bytes)),
        }
    }
}
