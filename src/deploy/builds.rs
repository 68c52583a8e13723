//! What kustomize and helm made. One run serves every cluster and side that has the same inputs.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::{Gap, Recipe};
use crate::diagnostic::{Diagnostic, Location};
use crate::fingerprint::Fingerprint;
use crate::parallel;

/// A stream of documents.
pub(crate) struct Output {
    pub text: String,
    pub at: Location,
    /// What it turned out to leave open.
    pub gaps: Vec<Gap>,
}

/// With its place, since an output cites the files that it was made from.
type Key = (Fingerprint, PathBuf);
type Slot = Arc<OnceLock<Result<Arc<Output>, Diagnostic>>>;

#[derive(Default)]
pub(crate) struct Builds(Mutex<HashMap<Key, Slot>>);

impl Builds {
    /// Builds, in parallel, those that have not been built yet. Of equal ones, the first is.
    pub(crate) fn prepare(&self, recipes: impl IntoIterator<Item = Recipe>) {
        let recipes: Vec<Recipe> = recipes.into_iter().filter(Recipe::needs_building).collect();
        let slots = parallel::map(&recipes, |recipe| self.slot(recipe));
        let mut seen = foldhash::HashSet::default();
        let mut wanted: Vec<_> = recipes.iter().zip(&slots).collect();
        wanted.retain(|(_, slot)| slot.get().is_none() && seen.insert(Arc::as_ptr(slot)));
        parallel::map_slow(&wanted, |(recipe, slot)| {
            _ = slot.get_or_init(|| recipe.build().map(Arc::new))
        });
    }

    pub(crate) fn of(&self, recipe: &Recipe) -> Result<Arc<Output>, Diagnostic> {
        self.slot(recipe)
            .get_or_init(|| recipe.build().map(Arc::new))
            .clone()
    }

    fn slot(&self, recipe: &Recipe) -> Slot {
        let key = (recipe.fingerprint(), recipe.place().to_owned());
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone()
    }
}
