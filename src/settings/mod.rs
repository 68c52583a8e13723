//! The settings.
//!
//! Flags, `rolecast.yaml`, each cluster in it and Argo CD's parameters each give a [`Layer`], in
//! which everything is optional. Layers are laid over each other, and then resolved once into
//! [`Settings`]: what to read, the cluster's facts, and what to write.

mod accept;
mod configuration;
mod deploy;
mod expect;
mod facts;
mod file;
mod layer;
mod values;

use std::path::{Path, PathBuf};

use crate::diagnostic::Diagnostic;
use crate::tree::{self, Exclude, Files};

pub(crate) use accept::{Acceptance, CLUSTER_WIDE};
pub(crate) use configuration::{Configuration, Request, unknown_cluster};
pub(crate) use deploy::{Deploy, lifts_load_restrictions};
pub(crate) use expect::Expectation;
pub(crate) use facts::{Facts, KubermaticCluster, Platform};
pub(crate) use file::{FILE_NAME, from_bytes, from_document, is_plain_name, read};
pub use layer::Layer;
pub(crate) use values::{CatalogPath, Release};

/// The PATH that stands for standard input.
pub(crate) const STDIN: &str = "-";

/// In `out` and `inputs`, it stands for each cluster's name.
const CLUSTER_PLACEHOLDER: &str = "{cluster}";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub input: Input,
    pub deploy: Deploy,
    pub facts: Facts,
    pub output: Output,
    pub accept: Vec<Acceptance>,
    pub expect: Vec<Expectation>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Input {
    pub paths: Vec<PathBuf>,
    pub catalogs: Vec<CatalogPath>,
    pub exclude: Patterns,
    pub raw: bool,
    /// A kustomization may name files outside its folder.
    pub loads_from_anywhere: bool,
    pub cluster_dump: Option<PathBuf>,
    /// The folders that may hold the lock. `vendor` writes it in the first.
    pub lock_homes: Vec<PathBuf>,
}

/// `.gitignore` patterns, and the folder that they are anchored at.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patterns {
    folder: PathBuf,
    patterns: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub folder: Option<PathBuf>,
    pub all: bool,
}

impl Input {
    /// The dump is no input, even where it is named as one.
    pub fn is_dump(&self, path: &Path, files: &Files) -> bool {
        self.cluster_dump
            .as_ref()
            .is_some_and(|dump| files.absolute(dump) == files.absolute(path))
    }

    /// `files`, less what is excluded.
    pub fn view(&self, files: &Files) -> Result<Files, Diagnostic> {
        let Patterns { folder, patterns } = &self.exclude;
        if patterns.is_empty() {
            return Ok(files.excluding(None));
        }
        Ok(files.excluding(Some(Exclude::new(files.absolute(folder), patterns)?)))
    }
}

impl Output {
    pub fn is_per_cluster(&self) -> bool {
        self.folder.as_deref().is_some_and(has_placeholder)
    }

    pub fn folder_for(&self, cluster: &str) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        if !self.is_per_cluster() {
            return Some(folder.clone());
        }
        Some(
            folder
                .to_string_lossy()
                .replace(CLUSTER_PLACEHOLDER, cluster)
                .into(),
        )
    }

    /// Whether `folder` is the one for some name of a cluster.
    pub fn could_be(&self, folder: &Path) -> bool {
        let pattern = tree::normalized(self.folder.as_deref().unwrap_or(Path::new("")));
        let (pattern, folder) = (pattern.to_string_lossy(), folder.to_string_lossy());
        let mut parts = pattern.split(CLUSTER_PLACEHOLDER);
        let (start, end) = (
            parts.next().unwrap_or_default(),
            parts.last().unwrap_or_default(),
        );
        folder.len() > start.len() + end.len() && folder.starts_with(start) && folder.ends_with(end)
    }

    /// The folder that holds every cluster's output.
    pub fn common_folder(&self) -> Option<&Path> {
        self.folder
            .as_ref()?
            .ancestors()
            .find(|folder| !has_placeholder(folder))
    }
}

fn has_placeholder(path: &Path) -> bool {
    path.to_string_lossy().contains(CLUSTER_PLACEHOLDER)
}
