//! Finds what is deployed where.
//!
//! A *cluster* is a set of *units* that are applied together: loose files, or kustomizations. A
//! *top* is a kustomization that no other includes. Every file that a walk meets, and that could
//! be a manifest, ends up in some unit. What cannot be followed is a unit too, to be listed as
//! unread.

mod clusters;
pub(crate) mod kustomize;
mod opaque;
mod pairing;
mod sandbox;
mod survey;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use clusters::{Grouping, environment};
pub(crate) use opaque::{Opaque, OpaqueKind};
pub(crate) use pairing::pair;
pub(crate) use survey::{Scope, Survey, Top};

use self::kustomize::Overlay;
use crate::tree::{Entry, Obstacle};

#[derive(Clone, Default)]
pub(crate) struct Cluster {
    /// `None` for the one that takes the loose files.
    pub name: Option<String>,
    pub units: Vec<Unit>,
    /// The places of its tops. See [`Found::place`].
    pub places: BTreeSet<PathBuf>,
    /// It is a folder that looks like the output of `render --out`.
    pub is_rendered: bool,
}

#[derive(Clone)]
pub(crate) enum Unit {
    /// Applied as they are written.
    Files(Vec<Found>),
    Stdin,
    Kustomization(Arc<Overlay>),
    Opaque(Opaque),
    Blocked(Entry, Obstacle),
    /// `strays` lie under a kustomization that does not include them. `all` are the manifest
    /// files of every cluster, by which a stray that was moved can be told from a copy.
    Undeployed {
        strays: Vec<Entry>,
        all: Vec<Entry>,
    },
}

/// A file under a PATH.
#[derive(Clone)]
pub(crate) struct Found {
    pub entry: Entry,
    /// Its path in a form that is the same on both sides of a comparison.
    pub place: PathBuf,
    /// It was asked for by name, as opposed to being met in a walk.
    pub is_named: bool,
}

impl Cluster {
    pub(crate) fn overlays(&self) -> impl Iterator<Item = &Arc<Overlay>> {
        self.units.iter().filter_map(|unit| match unit {
            Unit::Kustomization(overlay) => Some(overlay),
            _ => None,
        })
    }

    pub(crate) fn has_stdin(&self) -> bool {
        self.units.iter().any(|unit| matches!(unit, Unit::Stdin))
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Found> {
        self.units.iter().flat_map(|unit| match unit {
            Unit::Files(files) => &files[..],
            _ => &[],
        })
    }
}
