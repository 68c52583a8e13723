//! What one deployer puts on a cluster: its recipes, and what it does to their objects.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::apply::Applying;
use super::flux::Variables;
use super::follow::Held;
use super::{Builds, Gap, Recipe};
use crate::diagnostic::{Diagnostic, Link, Location};
use crate::fingerprint::Fingerprint;
use crate::model::{Manifest, Reader};
use crate::yaml::Node;

/// Stands in text for a value that is not in Git. An object that matters and has it is unread.
pub(crate) const UNKNOWN: &str = "rolecast-unknown";

pub(crate) struct Deployment {
    pub recipes: Vec<Recipe>,
    pub(super) options: Options,
    /// The deployer, if there is one.
    pub via: Option<Arc<Link>>,
    built: OnceLock<Applied>,
    written: OnceLock<Applied>,
}

#[derive(Clone, Default, Hash)]
pub(super) struct Options {
    /// For the objects that have none.
    pub namespace: String,
    pub applier: Applier,
    pub variables: Option<Arc<Variables>>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// What applies the objects, and so what their annotations mean.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Applier {
    #[default]
    Plain,
    ArgoCd,
    Helm {
        runs_tests: bool,
    },
}

#[derive(Default)]
pub(crate) struct Applied {
    pub manifests: Vec<Manifest>,
    /// OperatorGroups that are made only in a namespace that has none.
    pub fallback_groups: Vec<Manifest>,
    pub gaps: Vec<Gap>,
    pub remarks: Vec<Diagnostic>,
    /// The deployers and wrappers among the objects, and what those may look up.
    pub(super) held: Vec<Arc<Held>>,
}

impl Deployment {
    pub(super) fn new(recipes: Vec<Recipe>, options: Options, via: Option<Arc<Link>>) -> Self {
        Self {
            recipes,
            options,
            via,
            built: OnceLock::new(),
            written: OnceLock::new(),
        }
    }

    /// As it stands, with no deployer.
    pub(crate) fn of(recipe: Recipe) -> Self {
        Self::new(vec![recipe], Options::default(), None)
    }

    /// Of objects that stand inside a wrapper, which is in the source of `at`.
    pub(super) fn of_objects(
        objects: &[Node],
        at: &Location,
        via: &Arc<Link>,
        reader: Reader,
    ) -> Self {
        let options = Options::default();
        let mut applying = Applying::new(&options, reader, Some(via.clone()));
        for object in objects {
            applying.add_object(object, &at.via(Some(via.clone())));
        }
        let applied = applying.finish();
        Self {
            built: applied.into(),
            ..Self::new(Vec::new(), options, Some(via.clone()))
        }
    }

    pub(super) fn with_fallback_groups(mut self, groups: Self) -> Self {
        if let (Some(own), Some(groups)) = (self.built.get_mut(), groups.built.into_inner()) {
            own.fallback_groups = groups.manifests;
        }
        self
    }

    pub(crate) fn built(&self, builds: &Builds, reader: Reader) -> &Applied {
        self.built.get_or_init(|| self.apply(Some(builds), reader))
    }

    /// What it holds, as far as that shows without building anything more.
    pub(crate) fn as_written(&self, reader: Reader) -> &Applied {
        self.built
            .get()
            .unwrap_or_else(|| self.written.get_or_init(|| self.apply(None, reader)))
    }

    /// Whether its files show just what a build would give.
    pub(super) fn is_as_written(&self) -> bool {
        self.recipes.iter().all(|recipe| match recipe {
            Recipe::Kustomization(overlay) => overlay.only_gathers(),
            other => !other.needs_building(),
        })
    }

    fn apply(&self, builds: Option<&Builds>, reader: Reader) -> Applied {
        let mut applying = Applying::new(&self.options, reader, self.via.clone());
        for recipe in &self.recipes {
            applying.add_recipe(recipe, builds);
        }
        applying.finish()
    }

    /// Equal for two that put the same on a cluster.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.hashed(Recipe::fingerprint)
    }

    /// See [`Recipe::identity`].
    pub(super) fn identity(&self) -> Fingerprint {
        self.hashed(Recipe::identity)
    }

    fn hashed(&self, of_recipe: fn(&Recipe) -> Fingerprint) -> Fingerprint {
        let mut parts: Vec<Fingerprint> = self.recipes.iter().map(of_recipe).collect();
        if let (true, Some(inner)) = (self.recipes.is_empty(), self.built.get()) {
            parts.extend(
                inner
                    .manifests
                    .iter()
                    .chain(&inner.fallback_groups)
                    .map(|one| one.header().digest),
            );
            parts.extend(inner.held.iter().map(|one| one.key));
            parts.extend(
                inner
                    .gaps
                    .iter()
                    .flat_map(|gap| gap.contents.iter().copied()),
            );
        }
        Fingerprint::of((parts, &self.options))
    }
}
