//! What is left of a repository once its deployers have been followed.

use std::sync::Arc;

use super::Paths;
use crate::deploy::kustomize::Overlay;
use crate::deploy::repository::Repository;
use crate::deploy::{Cluster, Found, Recipe, Survey, Unit, opaque};

/// It is on no cluster, unless something outside the repository applies it.
#[derive(Clone)]
pub(crate) struct Unreached {
    /// Every manifest file of the repository, by which a copy can be told from a move.
    pub all: Vec<Found>,
    /// Every top and lone Component, likewise.
    pub tops: Vec<Arc<Overlay>>,
    /// The real paths of the files that are deployed.
    pub used: Paths,
}

/// The clusters, beside those that were `followed`, of all that is not in them.
pub(super) fn rest(
    survey: &Survey,
    written: Vec<Cluster>,
    followed: &[Cluster],
    repository: &Repository,
) -> Vec<Cluster> {
    let recipes: Vec<Recipe> = followed.iter().flat_map(Cluster::recipes).collect();
    let mut used: Paths = recipes.iter().flat_map(Recipe::real_inputs).collect();
    used.extend(
        followed
            .iter()
            .flat_map(Cluster::files)
            .map(|file| file.entry.real.clone())
            .chain(repository.read_files()),
    );

    // What was asked for by name is judged, deployed or not. So is rolecast's own output.
    let is_wanted = |overlay: &Arc<Overlay>| {
        let is_named = survey
            .tops
            .iter()
            .any(|top| top.is_named && Arc::ptr_eq(&top.overlay, overlay));
        is_named
            && overlay
                .inputs
                .iter()
                .any(|input| !used.contains(&input.entry.real))
    };
    let mut clusters = Vec::new();
    for mut cluster in written {
        cluster.units.retain_mut(|unit| match unit {
            Unit::Files(files) => {
                files.retain(|file| {
                    (file.is_named || cluster.is_rendered) && !used.contains(&file.entry.real)
                });
                !files.is_empty()
            }
            Unit::Kustomization(overlay) => is_wanted(overlay),
            Unit::Opaque(one) => !one.is_followed(&used),
            Unit::Undeployed { .. } => false,
            _ => true,
        });
        if cluster.overlays().next().is_none() && !cluster.is_rendered {
            cluster.places.clear();
        }
        if !cluster.units.is_empty() || cluster.name.is_none() {
            clusters.push(cluster);
        }
    }
    let kept: Vec<Recipe> = clusters.iter().flat_map(Cluster::recipes).collect();
    used.extend(kept.iter().flat_map(Recipe::real_inputs));
    used.extend(
        clusters
            .iter()
            .flat_map(Cluster::files)
            .map(|file| file.entry.real.clone()),
    );

    let (_, in_charts) = opaque::find(&survey.walked);
    let all = survey
        .manifest_files()
        .filter(|file| !in_charts.contains(file.place.as_path()))
        .cloned()
        .collect();
    let tops = survey
        .tops
        .iter()
        .chain(&survey.components)
        .map(|top| top.overlay.clone())
        .collect();
    clusters.push(Cluster {
        units: vec![Unit::Unreached(Unreached { all, tops, used }.into())],
        ..Cluster::default()
    });
    clusters
}
