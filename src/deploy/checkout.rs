//! One tree that deployers take their sources from. No path leads out of it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use globset::{GlobBuilder, GlobMatcher};

use super::helm::Chart;
use super::kustomize::{Edits, Kustomizations, Overlay};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::fingerprint::Fingerprint;
use crate::lock::Lock;
use crate::tree::{self, Entry, EntryType, Files, Obstacle};

pub(crate) struct Checkout {
    pub files: Files,
    pub root: Entry,
    /// See [`Found::place`](super::Found::place).
    anchor: PathBuf,
    lock: Arc<Lock>,
    kustomizations: RefCell<Kustomizations>,
    overlays: RefCell<HashMap<Fingerprint, Arc<Overlay>>>,
    charts: RefCell<HashMap<PathBuf, Result<Arc<Chart>, Diagnostic>>>,
}

/// Whether `*` matches a `/` too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Star {
    CrossesFolders,
    StaysInFolder,
}

pub(super) fn glob(pattern: &str, star: Star) -> Result<GlobMatcher, Diagnostic> {
    // Where one star crosses folders, two mean no more than one.
    let plain = if star == Star::CrossesFolders {
        pattern.replace("**", "*")
    } else {
        pattern.into()
    };
    let built = GlobBuilder::new(&plain)
        .literal_separator(star == Star::StaysInFolder)
        .empty_alternates(true)
        .build();
    built.map(|glob| glob.compile_matcher()).map_err(|_| {
        Diagnostic::error(
            Code::Deployer,
            message!("{} is not a valid pattern", pattern),
        )
    })
}

impl Checkout {
    /// `files` are fenced in already.
    pub(super) fn new(files: Files, root: &Path, anchor: &Path, lock: &Arc<Lock>) -> Self {
        Self {
            root: files.find(&tree::relative(root, files.working_directory())),
            anchor: anchor.to_owned(),
            lock: lock.clone(),
            kustomizations: Kustomizations::new(&files, lock).into(),
            overlays: RefCell::default(),
            charts: RefCell::default(),
            files,
        }
    }

    /// The same root, or another, in a tree that is made from this one.
    pub(super) fn derived(&self, files: Files, root: &Path) -> Self {
        Self::new(files, root, &self.anchor, &self.lock)
    }

    /// `path` starts at `folder`, or with a slash at the root.
    pub(super) fn find_in(&self, folder: &Entry, path: &str) -> Entry {
        let from = if path.starts_with('/') {
            &self.root
        } else {
            folder
        };
        let spelled = tree::normalized(&from.path.join(path.trim_start_matches('/')));
        let mut entry = self.files.find(&spelled);
        if !self
            .files
            .absolute(&spelled)
            .starts_with(self.files.absolute(&self.root.path))
        {
            entry.entry_type = EntryType::Blocked(Obstacle::OutsideFence);
        }
        entry
    }

    pub(super) fn find(&self, path: &str) -> Entry {
        self.find_in(&self.root, path)
    }

    /// `None` if the settings exclude it.
    pub(super) fn folder(&self, path: &str) -> Result<Option<Entry>, Diagnostic> {
        let folder = self.find(path);
        let inside = folder
            .path
            .ancestors()
            .take_while(|above| above.starts_with(&self.root.path) && *above != self.root.path);
        if inside.into_iter().any(|above| {
            self.files.is_excluded(&Entry {
                path: above.into(),
                ..folder.clone()
            })
        }) {
            return Ok(None);
        }
        match &folder.entry_type {
            EntryType::Folder => Ok(Some(folder)),
            EntryType::Blocked(obstacle) => Err(self.files.error(&folder, obstacle)),
            _ => Err(Diagnostic::error(
                Code::Deployer,
                message!("the repository has no folder {}", path),
            )
            .help("correct the path")),
        }
    }

    /// Every file under `folder`, with its path from there. One that cannot be read is among them.
    pub(super) fn files_under(&self, folder: &Entry) -> Vec<(String, Entry)> {
        let walk = self.files.walk(folder, |_| true);
        let blocked = walk
            .blocked
            .into_iter()
            .filter(|(_, obstacle)| *obstacle != Obstacle::Missing);
        let blocked = blocked.map(|(entry, obstacle)| Entry {
            entry_type: EntryType::Blocked(obstacle),
            ..entry
        });
        let named = walk.files.into_iter().chain(blocked).map(|entry| {
            let inner = entry.path.strip_prefix(&folder.path).unwrap_or(&entry.path);
            (
                inner
                    .to_string_lossy()
                    .replace(std::path::MAIN_SEPARATOR, "/"),
                entry,
            )
        });
        named.collect()
    }

    /// The same, without those of its subfolders.
    pub(super) fn files_in(&self, folder: &Entry) -> Result<Vec<(String, Entry)>, Diagnostic> {
        let entries = self
            .files
            .list(folder)
            .map_err(|obstacle| self.files.error(folder, &obstacle))?;
        let files = entries.into_iter().filter(|entry| !entry.is_folder());
        Ok(files
            .map(|file| {
                (
                    file.path
                        .file_name()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into(),
                    file,
                )
            })
            .collect())
    }

    /// The files that a pattern could match, with their paths from the root.
    pub(super) fn candidates_for(&self, pattern: &str) -> Vec<(String, Entry)> {
        let literal = &pattern[..pattern
            .find(['*', '?', '[', '{', '\\'])
            .unwrap_or(pattern.len())];
        let start = &literal[..literal.rfind('/').map_or(0, |slash| slash + 1)];
        let folder = self.find(start);
        let all = if folder.is_folder() {
            self.files_under(&folder)
        } else {
            Vec::new()
        };
        all.into_iter()
            .map(|(inner, entry)| (format!("{start}{inner}"), entry))
            .collect()
    }

    fn place(&self, folder: &Entry) -> PathBuf {
        tree::normalized(&tree::relative(
            &self.files.absolute(&folder.path),
            &self.anchor,
        ))
    }

    pub(super) fn has_kustomization(&self, folder: &Entry) -> bool {
        self.kustomizations.borrow_mut().has_one(folder)
    }

    pub(super) fn overlay(&self, folder: &Entry, edits: &Edits) -> Arc<Overlay> {
        let make = || {
            Arc::new(self.kustomizations.borrow_mut().edited_overlay(
                folder,
                &self.place(folder),
                edits,
            ))
        };
        let key = Fingerprint::of((&folder.path, edits.fingerprint(), &edits.capabilities));
        self.overlays
            .borrow_mut()
            .entry(key)
            .or_insert_with(make)
            .clone()
    }

    /// `chart` is its folder, or its archive.
    pub(super) fn chart(&self, chart: &Entry) -> Result<Arc<Chart>, Diagnostic> {
        let load = || Chart::load(&self.files, chart, self.place(chart), &self.lock).map(Arc::new);
        self.charts
            .borrow_mut()
            .entry(chart.path.clone())
            .or_insert_with(load)
            .clone()
    }
}
