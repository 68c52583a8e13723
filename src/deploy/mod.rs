//! Finds what is deployed where.
//!
//! A *cluster* is a set of *units* that are applied together: loose files, kustomizations, and
//! what deployers put there. A
//! *top* is a kustomization that no other includes. Every file that a walk meets, and that could
//! be a manifest, ends up in some unit. What cannot be followed is a unit too, to be listed as
//! unread.

mod apply;
mod argocd;
mod builds;
mod checkout;
mod clusters;
mod deployment;
mod flux;
mod follow;
mod helm;
mod json;
pub(crate) mod kustomize;
mod merge;
mod opaque;
mod pairing;
mod plan;
mod recipe;
mod repository;
mod sandbox;
mod survey;
mod wrappers;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use self::kustomize::Overlay;
use crate::lock::Key;
use crate::tree::{Entry, Obstacle};

pub(crate) use builds::Builds;
pub(crate) use clusters::{Grouping, environment};
pub(crate) use deployment::{Applied, Deployment, UNKNOWN};
pub(crate) use follow::Trail;
pub(crate) use opaque::{Opaque, OpaqueKind};
pub(crate) use pairing::{Pairing, pair};
pub(crate) use plan::{Plan, Planner, Unreached};
pub(crate) use recipe::{Gap, Recipe};
pub(crate) use survey::{Scope, Survey, Top};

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
    Deployed(Arc<Deployment>),
    Trail(Arc<Trail>),
    Unreached(Arc<Unreached>),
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

impl Unit {
    /// None for loose files.
    pub(crate) fn recipes(&self) -> Vec<Recipe> {
        match self {
            Self::Kustomization(overlay) => vec![Recipe::Kustomization(overlay.clone())],
            Self::Deployed(deployment) => deployment.recipes.clone(),
            _ => Vec::new(),
        }
    }
}

impl Cluster {
    pub(crate) fn recipes(&self) -> impl Iterator<Item = Recipe> {
        self.units.iter().flat_map(Unit::recipes)
    }

    pub(crate) fn deployments(&self) -> impl Iterator<Item = &Arc<Deployment>> {
        self.units.iter().filter_map(|unit| match unit {
            Unit::Deployed(deployment) => Some(deployment),
            _ => None,
        })
    }

    pub(crate) fn trails(&self) -> impl Iterator<Item = &Trail> {
        self.units.iter().filter_map(|unit| match unit {
            Unit::Trail(trail) => Some(&**trail),
            _ => None,
        })
    }

    /// Those that no deployer builds.
    pub(crate) fn overlays(&self) -> impl Iterator<Item = &Arc<Overlay>> {
        self.units.iter().filter_map(|unit| match unit {
            Unit::Kustomization(overlay) => Some(overlay),
            _ => None,
        })
    }

    /// The charts, repositories and files that it asks of the lock.
    pub(crate) fn wants(&self) -> BTreeSet<Key> {
        let mut wants: BTreeSet<Key> = self
            .trails()
            .flat_map(|trail| trail.wants.clone())
            .collect();
        for recipe in self.recipes() {
            match recipe {
                Recipe::Kustomization(overlay) => wants.extend(overlay.wants.clone()),
                Recipe::Release(release) => wants.extend(release.chart.wants.clone()),
                Recipe::Files(..) => {}
            }
        }
        wants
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
