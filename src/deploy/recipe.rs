//! One way to come by manifests: reading files, or building a kustomization or a chart.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builds::Output;
use super::helm::Release;
use super::kustomize::Overlay;
use crate::diagnostic::{Code, Diagnostic, Location};
use crate::fingerprint::Fingerprint;
use crate::tree::{Entry, Files};

#[derive(Clone)]
pub(crate) enum Recipe {
    /// As they are written.
    Files(Box<Files>, Vec<Entry>),

    Kustomization(Arc<Overlay>),
    Release(Arc<Release>),
}

/// Something that may grant access, and that could not be followed or built.
#[derive(Clone)]
pub(crate) struct Gap {
    pub reason: Diagnostic,
    /// All that it depends on. It has changed if any of them is new.
    pub contents: Vec<Fingerprint>,
    /// It is worth naming only in a comparison.
    pub only_if_changed: bool,
    pub is_whole_build: bool,
}

impl Gap {
    pub(crate) fn new(reason: Diagnostic, content: Fingerprint) -> Self {
        Self {
            reason,
            contents: vec![content],
            only_if_changed: false,
            is_whole_build: false,
        }
    }

    pub(crate) fn if_changed(self) -> Self {
        Self {
            only_if_changed: true,
            ..self
        }
    }

    pub(crate) fn of_failed_build(reason: Diagnostic, content: Fingerprint) -> Self {
        Self {
            is_whole_build: true,
            ..Self::new(reason, content)
        }
    }
}

impl Recipe {
    pub(crate) fn needs_building(&self) -> bool {
        matches!(self, Self::Kustomization(_) | Self::Release(_))
    }

    pub(super) fn build(&self) -> Result<Output, Diagnostic> {
        match self {
            Self::Kustomization(overlay) => overlay.build(),
            Self::Release(release) => release.render(),
            _ => Err(Diagnostic::error(
                Code::BuildFailed,
                "this needs no building",
            )),
        }
    }

    /// Every file that goes into it, with the tree that holds it.
    pub(crate) fn inputs(&self) -> Vec<(&Files, &Entry)> {
        match self {
            Self::Files(files, entries) => entries.iter().map(|entry| (&**files, entry)).collect(),

            Self::Kustomization(overlay) => overlay
                .inputs
                .iter()
                .map(|input| (&overlay.files, &input.entry))
                .collect(),
            Self::Release(release) => release.inputs(),
        }
    }

    pub(super) fn real_inputs(&self) -> Vec<PathBuf> {
        self.inputs()
            .into_iter()
            .map(|(_, entry)| entry.real.clone())
            .collect()
    }

    /// Equal for two that come to the same, wherever they are.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        match self {
            Self::Files(files, entries) => Fingerprint::of(
                entries
                    .iter()
                    .map(|entry| files.fingerprint(entry))
                    .collect::<Vec<_>>(),
            ),

            Self::Kustomization(overlay) => overlay.fingerprint(),
            Self::Release(release) => release.fingerprint(),
        }
    }

    /// Equal for two that are the same in one tree. It takes no reading.
    pub(super) fn identity(&self) -> Fingerprint {
        match self {
            Self::Files(files, entries) => Fingerprint::of(
                entries
                    .iter()
                    .map(|entry| files.location(&entry.path))
                    .collect::<Vec<Location>>(),
            ),

            Self::Kustomization(overlay) => overlay.identity(),
            Self::Release(release) => release.identity(),
        }
    }

    /// See [`Found::place`](super::Found::place).
    pub(crate) fn place(&self) -> &Path {
        match self {
            Self::Kustomization(overlay) => &overlay.place,
            Self::Release(release) => &release.chart.place,
            _ => Path::new(""),
        }
    }

    /// What a build is known to leave out.
    pub(crate) fn gaps(&self) -> Vec<Gap> {
        match self {
            Self::Kustomization(overlay) => {
                let left_out = overlay
                    .left_out()
                    .into_iter()
                    .map(|(reason, content)| Gap::new(reason, content));
                let of_charts = overlay.charts.iter().flat_map(|chart| {
                    Release::new(chart.clone(), "", "", Default::default()).other_renderings()
                });
                // Their values may be anywhere in it.
                left_out
                    .chain(of_charts.map(|gap| Gap {
                        contents: vec![overlay.fingerprint()],
                        ..gap
                    }))
                    .collect()
            }
            Self::Release(release) => release.gaps(),
            _ => Vec::new(),
        }
    }
}
