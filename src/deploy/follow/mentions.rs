//! Tells from a unit's text whether following needs what is in it. The others are built only if
//! they are judged.

use std::cell::RefCell;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::held::{self, Part};
use crate::deploy::{Deployment, Recipe};
use crate::diagnostic::Location;
use crate::fingerprint::Fingerprint;
use crate::tree::{Entry, Files};
use crate::{parallel, yaml};

#[derive(Clone, Copy, Hash)]
pub(in crate::deploy) enum Clue<'a> {
    Deployer,
    Wrapper,
    /// Either of those, or what directs one.
    Any,
    Words(&'a BTreeSet<String>),
    /// kustomize and kubectl read YAML's merge key differently.
    MergeKey,
}

impl Clue<'_> {
    fn is_in(self, text: &str) -> bool {
        match self {
            Self::Deployer => held::may_be_in(text, &[Part::Deployer]),
            Self::Wrapper => held::may_be_in(text, &[Part::Wrapper]),
            Self::Any => held::may_be_in(text, &[Part::Deployer, Part::Wrapper, Part::Directs]),
            Self::Words(words) => words.iter().any(|word| text.contains(word.as_str())),
            Self::MergeKey => text.contains("<<"),
        }
    }
}

#[derive(Default)]
pub(in crate::deploy) struct Mentions(RefCell<HashMap<(Location, Fingerprint), bool>>);

impl Mentions {
    /// For each file, in order.
    pub(in crate::deploy) fn in_files(&self, files: &[(&Files, &Entry)], clue: Clue) -> Vec<bool> {
        let (mut known, of_clue) = (self.0.borrow_mut(), Fingerprint::of(clue));
        let keys: Vec<_> = files
            .iter()
            .map(|(files, entry)| (files.location(&entry.path), of_clue))
            .collect();
        let unknown: Vec<_> = files
            .iter()
            .zip(&keys)
            .filter(|(_, key)| !known.contains_key(key))
            .collect();
        known.extend(parallel::map(&unknown, |((files, entry), key)| {
            // What is in an archive does not show.
            let is_archive = entry.path.extension().is_some_and(|ending| ending == "tgz");
            (
                (*key).clone(),
                is_archive
                    || clue.is_in(&yaml::decode_text(&files.read(entry).unwrap_or_default())),
            )
        }));
        keys.iter()
            .map(|key| known.get(key) == Some(&true))
            .collect()
    }

    pub(in crate::deploy) fn in_deployment(&self, deployment: &Deployment, clue: Clue) -> bool {
        if matches!(clue, Clue::Words(words) if words.is_empty()) {
            return false;
        }
        let in_recipe = |recipe: &Recipe| {
            matches!(recipe, Recipe::Release(release) if clue.is_in(&release.inline_text()))
                || self.in_files(&recipe.inputs(), clue).contains(&true)
        };
        deployment.recipes.iter().any(in_recipe)
    }
}
