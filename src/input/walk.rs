//! Finds the files under a folder.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Files;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};

impl Files {
    /// The files under `root` that `wanted` accepts, sorted. Links are followed, each folder once.
    ///
    /// Hidden folders, excluded paths and the canonical paths in `skipped` are passed over, and
    /// so is a folder for which `wanted`, told that it is one, says no.
    pub fn walk(
        &self,
        root: &Path,
        skipped: &[PathBuf],
        mut wanted: impl FnMut(&Path, bool) -> bool,
        diagnostics: &mut Diagnostics,
    ) -> Vec<PathBuf> {
        let Some(real_root) = diagnostics.ok(self.canonical(root)) else { return Vec::new() };
        let (mut found, mut linked) = (Vec::new(), BTreeSet::new());
        let mut entries = WalkDir::new(&real_root).follow_links(true).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let real = entry.as_ref().map_or_else(|error| error.path().unwrap_or(&real_root), |entry| entry.path());
            let relative = real.strip_prefix(&real_root).unwrap_or(real);
            let path = root.join(relative);
            let is_folder = entry.as_ref().map_or_else(|_| real.is_dir(), |entry| entry.file_type().is_dir());
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            // `.#name` is an editor's lock, a link to nowhere.
            let is_hidden = name.starts_with(if is_folder { b"." } else { b".#" });
            let mut keep = !is_hidden
                && !self.is_excluded(&path, is_folder)
                && !self.is_excluded(relative, is_folder)
                && !skipped.iter().any(|skipped| skipped == real);
            let target_matters = is_folder || self.is_fenced() || !skipped.is_empty();
            if keep && target_matters && entry.as_ref().is_ok_and(|entry| entry.path_is_symlink()) {
                keep = diagnostics.ok(self.canonical(&path)).is_some_and(|target| {
                    !skipped.iter().any(|skipped| target.starts_with(skipped)) && (!is_folder || linked.insert(target))
                });
            }
            keep = keep && wanted(&path, is_folder);
            match entry {
                Ok(_) if is_folder && !keep => entries.skip_current_dir(),
                _ if !keep => {}
                Ok(entry) if entry.file_type().is_file() => found.push(path),
                Ok(_) if is_folder => {}
                // Opening a pipe would wait for ever, and passing over it might leave a grant out.
                Ok(_) => diagnostics.push(
                    Diagnostic::error(Code::CannotRead, "this is not a regular file")
                        .at(&self.location(&path))
                        .help("name it as an argument to read it, or leave it out with --exclude"),
                ),
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => {
                    let cause = error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into());
                    diagnostics.push(self.unreadable(&path, &cause));
                }
            }
        }
        found
    }
}
