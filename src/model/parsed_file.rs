//! One file's manifests, and what else was seen in it.

use std::sync::Arc;

use super::rbac::RoleOrBinding;
use super::{Generated, Header, Manifest, Unparsed, Valid, suspect};
use crate::diagnostic::{Diagnostic, Location};
use crate::fingerprint::Fingerprint;
use crate::tree::{Entry, Obstacle};
use crate::yaml::KeyCase;

/// What was found in a file, on standard input or in a kustomize build.
#[derive(Clone, Default)]
pub struct ParsedFile {
    pub entry: Option<Entry>,
    /// It was asked for by name, as opposed to being met in a walk.
    pub is_named: bool,
    pub manifests: Vec<Manifest>,
    /// It starts with rolecast's own header, which proves nothing.
    pub generated: Option<Generated>,
    /// It is laid out as `render --format json` writes.
    pub is_like_json_output: bool,
    /// It holds entries of a file-based catalog.
    pub holds_catalog: bool,
    /// The kind of its first document, if OLM v0 could not install that from a bundle.
    pub uninstallable: Option<(String, Location)>,
    /// Documents that do not parse, and cannot be of any kind that matters.
    pub passed_over: Vec<Location>,
}

impl ParsedFile {
    pub fn blocked(obstacle: &Obstacle, at: &Location) -> Self {
        Self::unreadable(obstacle.at(at), obstacle.fingerprint(), at)
    }

    /// A file that cannot be read could hold anything.
    pub(super) fn unreadable(error: Diagnostic, digest: Fingerprint, at: &Location) -> Self {
        let unparsed = Unparsed {
            header: Header::blank(at.clone(), digest),
            error,
            may_be: suspect::every_kind(),
        };
        Self {
            manifests: vec![Manifest::Unparsed(Arc::new(unparsed))],
            ..Self::default()
        }
    }

    /// Those that are valid.
    pub fn roles_and_bindings(&self) -> impl Iterator<Item = Valid<'_, RoleOrBinding>> {
        self.manifests.iter().filter_map(|manifest| match manifest {
            Manifest::Rbac(document) => document.read(KeyCase::Exact).ok(),
            _ => None,
        })
    }

    /// For a document that is not kept.
    pub(super) fn note_kind(&mut self, kind: &str, leads_file: bool, at: &Location) {
        if leads_file && !kind.is_empty() && !super::olm::V0_INSTALLABLE.contains(&kind) {
            self.uninstallable = Some((kind.into(), at.clone()));
        }
    }

    pub fn has_installer(&self) -> bool {
        self.manifests.iter().any(Manifest::is_installer)
    }
}
