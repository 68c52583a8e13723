//! Finds where deployment starts, and which roots are the same cluster.
//!
//! A *root* is a top, a chart or a folder of loose files that holds a deployer, and that no other
//! deploys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Paths, Planner, charts, inputs_of, seeds};
use crate::deploy::clusters::shortest_names;
use crate::deploy::flux::{self, OWN_SOURCE};
use crate::deploy::follow::{Clue, Follower, IN_CLUSTER, Kind, Part, Workshop};
use crate::deploy::json::text;
use crate::deploy::{Cluster, Deployment, Found, OpaqueKind, Recipe, Survey, Unit, opaque};
use crate::tree::{self, Entry};

struct Candidate {
    folder: Entry,
    /// Its one place, and its units.
    cluster: Cluster,
    /// It holds `flux-system/`, and so is a cluster by itself.
    is_flux: bool,
    /// `flux bootstrap` has been there.
    is_certain: bool,
}

impl Candidate {
    fn new(survey: &Survey, folder: Entry, unit: Unit) -> Self {
        let cluster = Cluster {
            places: [survey.place_of(&folder.path)].into(),
            units: vec![unit],
            ..Cluster::default()
        };
        Self {
            folder,
            cluster,
            is_flux: false,
            is_certain: false,
        }
    }

    fn place(&self) -> &Path {
        self.cluster
            .places
            .first()
            .map_or(Path::new(""), PathBuf::as_path)
    }
}

/// The hubs, with their roots as their units. `None` if no deployer points at this repository.
pub(super) fn find(
    planner: &Planner,
    survey: &Survey,
    workshop: &Workshop,
) -> Option<Vec<Cluster>> {
    let mut candidates = candidates(planner, survey, workshop);
    candidates.retain(|one| {
        one.is_certain
            || seeds(&one.cluster, workshop)
                .iter()
                .any(|seed| workshop.mentions.in_deployment(seed, Clue::Deployer))
    });
    if candidates.is_empty() {
        return None;
    }

    // Each by itself, to see which of the others it reaches.
    let alone: Vec<Cluster> = candidates.iter().map(|one| one.cluster.clone()).collect();
    let hubs = planner.hubs(&alone, workshop);
    let world = Follower {
        workshop,
        hubs: &hubs,
        follows_deployers: true,
    }
    .run();
    if workshop.repository.found_count() == 0 && !candidates.iter().any(|one| one.is_certain) {
        return None;
    }
    let mut reached = vec![Paths::new(); candidates.len()];
    let of_deployments = world.clusters.iter().flat_map(|(target, state)| {
        inputs_of(&state.deployments)
            .into_iter()
            .map(|path| (target.hub, path))
    });
    for (hub, path) in world.reached.iter().cloned().chain(of_deployments) {
        if let Some(paths) = reached.get_mut(hub) {
            paths.insert(path);
        }
    }
    let own_inputs: Vec<Paths> = hubs.iter().map(|hub| inputs_of(&hub.seeds)).collect();
    // A top deploys only what it includes, and not all that lies below it.
    let is_top = |folder: &Path| {
        survey
            .tops
            .iter()
            .any(|top| top.overlay.folder.real == folder)
    };
    let reaches = |one: usize, other: usize| {
        let folder = &candidates[other].folder.real;
        folder
            .ancestors()
            .any(|above| reached[one].contains(above) && (above == folder || !is_top(above)))
            || is_part_of(&candidates[other], &candidates[one])
            || own_inputs[other].is_subset(&reached[one])
    };

    let mut roots = Vec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let held = hubs[position]
            .seeds
            .iter()
            .flat_map(|seed| &seed.as_written(workshop.reader).held);
        let deployers: BTreeSet<(Kind, &str)> = held
            .filter(|held| held.kind.part() == Part::Deployer)
            .map(|held| (held.kind, &*held.name))
            .collect();
        // Of a cycle, all are kept.
        let is_deployed = (0..candidates.len()).any(|other| {
            other != position
                && reaches(other, position)
                && (!reaches(position, other) || is_part_of(candidate, &candidates[other]))
        });
        if candidate.is_certain || (!is_deployed && !deployers.is_empty()) {
            roots.push((candidate, deployers));
        }
    }
    Some(hubs_of(&roots))
}

fn is_part_of(candidate: &Candidate, other: &Candidate) -> bool {
    other.is_flux
        && !candidate.is_certain
        && (!candidate.is_flux || candidate.folder.real != other.folder.real)
        && candidate.folder.real.starts_with(&other.folder.real)
}

/// Roots that define the same deployer are alternatives, and each is a hub. The rest share one.
fn hubs_of(roots: &[(&Candidate, BTreeSet<(Kind, &str)>)]) -> Vec<Cluster> {
    let mut counts: BTreeMap<&(Kind, &str), usize> = BTreeMap::new();
    for deployer in roots.iter().flat_map(|(_, deployers)| deployers) {
        *counts.entry(deployer).or_default() += 1;
    }
    let (apart, together): (Vec<_>, Vec<_>) = roots.iter().partition(|(root, deployers)| {
        !root.place().as_os_str().is_empty()
            && (root.is_flux || deployers.iter().any(|deployer| counts[deployer] > 1))
    });
    let mut hubs: BTreeMap<String, Cluster> = BTreeMap::new();
    let mut add = |name: String, root: &Candidate| {
        let hub = hubs.entry(name.clone()).or_insert(Cluster {
            name: Some(name),
            ..Cluster::default()
        });
        hub.units.extend_from_slice(&root.cluster.units);
        hub.places.insert(root.place().into());
    };
    let places: Vec<&Path> = apart.iter().map(|(root, _)| root.place()).collect();
    let taken = [(IN_CLUSTER.to_owned(), Cluster::default())].into();
    for ((root, _), name) in apart.iter().zip(shortest_names(&places, &taken)) {
        add(name, root);
    }
    for (root, _) in together {
        add(IN_CLUSTER.into(), root);
    }
    hubs.into_values().collect()
}

fn candidates(planner: &Planner, survey: &Survey, workshop: &Workshop) -> Vec<Candidate> {
    let mut all = flux_folders(survey, workshop);
    let tops = survey.tops.iter().filter(|top| !top.overlay.is_rendered());
    all.extend(tops.map(|top| {
        Candidate::new(
            survey,
            top.overlay.folder.clone(),
            Unit::Kustomization(top.overlay.clone()),
        )
    }));

    let (opaque, in_charts) = opaque::find(&survey.walked);
    for chart in opaque.iter().filter(|one| one.kind == OpaqueKind::Chart) {
        let deployment = charts::with_defaults(chart, &planner.configuration.common, workshop);
        all.extend(deployment.map(|one| {
            Candidate::new(
                survey,
                survey.files.parent_of(&chart.file),
                Unit::Deployed(one.into()),
            )
        }));
    }

    let mut folders: BTreeMap<PathBuf, Vec<Found>> = BTreeMap::new();
    let loose = survey
        .manifest_files()
        .filter(|file| !survey.is_kustomized(file) && !in_charts.contains(file.place.as_path()));
    for file in loose.chain(&survey.named_files) {
        folders
            .entry(tree::parent(&file.entry.path))
            .or_default()
            .push(file.clone());
    }
    all.extend(folders.into_iter().map(|(folder, files)| {
        Candidate::new(survey, survey.files.find(&folder), Unit::Files(files))
    }));
    all
}

fn flux_folders(survey: &Survey, workshop: &Workshop) -> Vec<Candidate> {
    let mut folders: BTreeMap<PathBuf, bool> = BTreeMap::new();
    for file in survey
        .walked
        .iter()
        .filter(|file| tree::parent(&file.place).ends_with(OWN_SOURCE))
    {
        let is_bootstrapped =
            file.place.ends_with("gotk-sync.yaml") || file.place.ends_with("gotk-components.yaml");
        *folders
            .entry(tree::parent(&tree::parent(&file.entry.path)))
            .or_default() |= is_bootstrapped;
    }
    let Ok(checkout) = flux::with_ignored(&workshop.repository, &workshop.repository.work_tree, "")
    else {
        return Vec::new();
    };
    let candidate = |(folder, is_certain): (PathBuf, bool)| {
        let folder = checkout.files.find(&folder);
        let sync = Deployment::of(Recipe::Files(
            checkout.files.clone().into(),
            vec![checkout.find_in(&folder, "flux-system/gotk-sync.yaml")],
        ));
        let mut held = sync.as_written(workshop.reader).held.iter();
        let deploys_folder = held.any(|held| {
            held.kind == Kind::Kustomization
                && checkout.find(text(&held.spec()["path"])).real == folder.real
        });
        let seed = if deploys_folder {
            sync
        } else {
            Deployment::of(Recipe::Kustomization(
                checkout.overlay(&folder, &flux::edits_for(&checkout, &folder)),
            ))
        };
        Candidate {
            is_flux: true,
            is_certain,
            ..Candidate::new(survey, folder, Unit::Deployed(seed.into()))
        }
    };
    folders.into_iter().map(candidate).collect()
}
