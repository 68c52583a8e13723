//! From the clusters as they are written to the clusters as they are deployed.
//!
//! Following starts at *hubs*. They are the clusters that the config declares; or else the *roots*
//! that are found; or, where no deployer points at this repository, each cluster as it is written,
//! and then, without a lock, only wrappers are opened.

mod charts;
mod repository_root;
mod roots;
mod unreached;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::follow::{Clue, Follower, Hub, Mentions, Target, Trail, Workshop, World};
use super::repository::Repository;
use super::{Builds, Cluster, Deployment, Recipe, Survey, Unit};
use crate::model::Reader;
use crate::settings::Configuration;

pub(crate) use unreached::Unreached;

pub(crate) struct Planner<'a> {
    pub configuration: &'a Configuration,
    /// One for each declared cluster, or else one without a name.
    pub surveys: &'a [(Option<&'a str>, Survey)],
    pub builds: &'a Builds,
    pub reader: Reader,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// By name.
    pub clusters: Vec<Cluster>,
    /// The clusters come from deployers, and not from the layout of the folders.
    pub is_from_roots: bool,
    /// Those that are taken for this repository's only because their paths are here.
    pub guessed_urls: BTreeSet<String>,
}

/// Real paths.
type Paths = BTreeSet<PathBuf>;

fn inputs_of<'a>(deployments: impl IntoIterator<Item = &'a Arc<Deployment>>) -> Paths {
    let recipes = deployments
        .into_iter()
        .flat_map(|deployment| &deployment.recipes);
    recipes.flat_map(Recipe::real_inputs).collect()
}

impl Planner<'_> {
    pub(crate) fn plan(&self, written: Vec<Cluster>) -> Plan {
        let Some((name, survey)) = self.surveys.first() else {
            return Plan::default();
        };
        let (common, mentions) = (&self.configuration.common, Mentions::default());
        let root = repository_root::find(self, &mentions);
        let files = if name.is_none() {
            survey.files.clone()
        } else {
            common
                .input
                .view(&survey.files)
                .unwrap_or_else(|_| survey.files.clone())
        };
        let workshop = Workshop {
            repository: Repository::new(
                &files,
                &root,
                &survey.anchor,
                &common.deploy,
                &survey.lock,
            ),
            builds: self.builds,
            reader: self.reader,
            mentions: &mentions,
            common,
            deployments: Default::default(),
        };
        let found = if name.is_none() {
            roots::find(self, survey, &workshop)
        } else {
            None
        };
        let is_from_roots = found.is_some();
        let clusters = match found {
            Some(hubs) => {
                let mut clusters = self.follow(hubs, &workshop, true);
                let rest = unreached::rest(survey, written, &clusters, &workshop.repository);
                clusters.extend(rest);
                clusters
            }
            None => self.follow_written(written, &workshop, name.is_some()),
        };
        let mut by_name: BTreeMap<Option<String>, Cluster> = BTreeMap::new();
        for cluster in clusters {
            let own = by_name.entry(cluster.name.clone()).or_insert(Cluster {
                units: Vec::new(),
                ..cluster.clone()
            });
            own.units.extend(cluster.units);
            own.places.extend(cluster.places);
        }
        Plan {
            clusters: by_name.into_values().collect(),
            is_from_roots,
            guessed_urls: workshop.repository.guessed_urls(),
        }
    }

    fn follow_written(
        &self,
        mut written: Vec<Cluster>,
        workshop: &Workshop,
        are_declared: bool,
    ) -> Vec<Cluster> {
        if are_declared {
            charts::add_stated(self.configuration, &mut written, workshop);
        }
        // With a lock, a deployer has somewhere to lead although it is not this repository.
        let has_lock = self.surveys.iter().any(|(_, survey)| survey.lock.exists());
        let mut clusters = self.follow(written, workshop, are_declared || has_lock);
        charts::render_the_rest(self, &mut clusters, workshop, are_declared);
        clusters
    }

    /// With the clusters that the config describes.
    fn hubs<'h>(&'h self, clusters: &[Cluster], workshop: &Workshop) -> Vec<Hub<'h>> {
        let Configuration {
            declared,
            described,
            ..
        } = self.configuration;
        let hub = |name: &str, seeds| Hub {
            name: name.into(),
            settings: self.configuration.settings_of(Some(name)),
            is_stated: declared.contains_key(name) || described.contains_key(name),
            seeds,
        };
        let mut hubs: Vec<Hub> = clusters
            .iter()
            .map(|cluster| {
                hub(
                    cluster.name.as_deref().unwrap_or_default(),
                    seeds(cluster, workshop),
                )
            })
            .collect();
        let others = described.keys().filter(|name| {
            clusters
                .iter()
                .all(|cluster| cluster.name.as_ref() != Some(name))
        });
        hubs.extend(others.map(|name| hub(name, Vec::new())));
        hubs
    }

    /// `clusters` with what is deployed to them, and then the other clusters that they deploy to.
    fn follow(
        &self,
        mut clusters: Vec<Cluster>,
        workshop: &Workshop,
        follows_deployers: bool,
    ) -> Vec<Cluster> {
        let mut hubs = self.hubs(&clusters, workshop);
        let clue = if follows_deployers {
            Clue::Any
        } else {
            Clue::Wrapper
        };
        for hub in &mut hubs {
            if !hub
                .seeds
                .iter()
                .any(|seed| workshop.mentions.in_deployment(seed, clue))
                && !hub.is_stated
            {
                hub.seeds.clear();
            }
        }
        let World {
            clusters: states,
            assumed,
            ..
        } = Follower {
            workshop,
            hubs: &hubs,
            follows_deployers,
        }
        .run();
        let mut users: BTreeMap<&String, usize> = BTreeMap::new();
        for name in states
            .keys()
            .filter_map(|target| target.member.as_ref())
            .chain(hubs.iter().map(|hub| &hub.name))
        {
            *users.entry(name).or_default() += 1;
        }
        let (assumed, given) = (
            Arc::new(Trail {
                is_common: true,
                ..assumed
            }),
            clusters.len(),
        );
        for (Target { hub, member }, state) in &states {
            let hub_name = &hubs[*hub].name;
            let position = if member.is_none() && *hub < given {
                *hub
            } else {
                let name = match member {
                    Some(name) if users[name] > 1 && !hub_name.is_empty() => {
                        format!("{hub_name}/{name}")
                    }
                    name => name.as_ref().unwrap_or(hub_name).clone(),
                };
                clusters.push(Cluster {
                    name: Some(name),
                    ..Cluster::default()
                });
                clusters.len() - 1
            };
            let cluster = &mut clusters[position];
            drop_what_is_deployed(cluster, &inputs_of(&state.deployments));
            cluster
                .units
                .extend(state.deployments.iter().cloned().map(Unit::Deployed));
            let trail = Trail {
                hub: member.as_ref().map(|_| hub_name.clone()),
                ..state.trail.clone()
            };
            cluster
                .units
                .extend([Unit::Trail(trail.into()), Unit::Trail(assumed.clone())]);
        }
        clusters
    }
}

/// Each loose file is one, so that only those which matter are opened.
fn seeds(cluster: &Cluster, workshop: &Workshop) -> Vec<Arc<Deployment>> {
    let mut seeds = Vec::new();
    for unit in cluster.units.iter().filter(|_| !cluster.is_rendered) {
        match unit {
            Unit::Files(found) => seeds.extend(found.iter().map(|file| {
                Deployment::of(Recipe::Files(
                    workshop.repository.files.clone().into(),
                    vec![file.entry.clone()],
                ))
                .into()
            })),
            Unit::Kustomization(overlay) => {
                seeds.push(Deployment::of(Recipe::Kustomization(overlay.clone())).into())
            }
            Unit::Deployed(deployment) => seeds.push(deployment.clone()),
            _ => {}
        }
    }
    seeds
}

/// A root that deploys itself counts only as the deployer applies it, with namespaces and
/// variables filled in.
fn drop_what_is_deployed(cluster: &mut Cluster, deployed: &Paths) {
    cluster.units.retain_mut(|unit| {
        if let Unit::Files(found) = unit {
            found.retain(|file| !deployed.contains(&file.entry.real));
        }
        let recipes = unit.recipes();
        recipes.is_empty()
            || recipes
                .iter()
                .flat_map(Recipe::inputs)
                .any(|(_, entry)| !deployed.contains(&entry.real))
    });
}
