//! What a catalog's file that cannot be read might have said.
//!
//! A catalog is many people's work, so one's mistake must stop only the packages that it could
//! change.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Location};
use crate::text::word_starts;
use crate::tree::{self, Entry, Files};
use crate::yaml;

#[derive(Clone, Copy)]
pub(super) struct Suspicion<'a> {
    pub files: &'a Files,
    /// The catalog's path.
    pub root: &'a Path,
}

impl Suspicion<'_> {
    /// Whether the file that `error` is about lies under the package's folder, or names it.
    pub(super) fn concerns(self, error: &Diagnostic, package: &str) -> bool {
        error.places.iter().any(|at| {
            let file = self.file_at(at);
            let is_its_package_file = file.path.ends_with(format!("{package}.package.yaml"));
            is_its_package_file
                || self.inner(&file).iter().any(|part| part == package)
                || self.says(&file, package)
        })
    }

    /// The package that the file of `error` is of, if it is in a folder of the catalog.
    pub(super) fn package_by_folder(self, error: &Diagnostic) -> Option<String> {
        let folder = tree::parent(&self.inner(&self.file_at(error.places.first()?)));
        folder.parent().filter(|above| *above != Path::new(""))?;
        Some(folder.file_name()?.to_string_lossy().into())
    }

    /// Whether any file in a bundle's `manifests` names `kind`.
    pub(super) fn mentions(self, manifests: &Entry, kind: &str) -> bool {
        let files = self.files.list(manifests).unwrap_or_default();
        files.iter().any(|file| self.says(file, kind))
    }

    fn file_at(self, at: &Location) -> Entry {
        self.files.find(self.files.path_named(&at.source.name))
    }

    /// From the catalog's own folder on. The folders above it say nothing of a package.
    fn inner(self, file: &Entry) -> PathBuf {
        let above = tree::parent(&self.files.absolute(self.root));
        tree::relative(&self.files.absolute(&file.path), &above)
    }

    /// What cannot be read at all may say anything.
    fn says(self, file: &Entry, name: &str) -> bool {
        let Ok(bytes) = self.files.read(file) else {
            return !file.is_folder();
        };
        let text = yaml::decode_text(&bytes);
        // To depend on a package is not to define it.
        let is_dependency = |start: usize| {
            let before = text[..start].trim_end_matches([' ', ':', '"', '\'']);
            before.ends_with("packageName")
        };
        word_starts(&text, name).any(|start| !is_dependency(start))
    }
}
