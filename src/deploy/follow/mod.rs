//! Follows deployers and wrappers from each hub's own units to all that they put on any cluster.
//!
//! A deployer may need what another deploys: a source, variables, the list of clusters. So all of
//! them are followed again, with what the last round found, until a round finds nothing else.
//! Builds are kept between rounds.

mod fleet;
mod held;
mod mentions;
mod step;
mod world;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use step::Outcome;

use super::repository::Repository;
use super::{Builds, Deployment, Gap, argocd, flux, wrappers};
use crate::diagnostic::{Diagnostic, message};
use crate::fingerprint::Fingerprint;
use crate::model::Reader;
use crate::settings::Settings;
use crate::{limits, parallel};

pub(super) use fleet::{IN_CLUSTER, Member, OWN_SERVER, Registry, Selector};
pub(super) use held::{Held, Kind, Part};
pub(super) use mentions::{Clue, Mentions};
pub(super) use step::{Step, unread};
pub(crate) use world::Trail;
pub(super) use world::{Target, World};

const MOST_ROUNDS: usize = 10;

/// A cluster that following starts at, or that the settings describe.
pub(super) struct Hub<'a> {
    pub name: String,
    pub settings: &'a Settings,
    /// The settings name it, so a deployer can too.
    pub is_stated: bool,
    /// What is applied to it by hand.
    pub seeds: Vec<Arc<Deployment>>,
}

/// What every run over one tree shares.
pub(super) struct Workshop<'a> {
    pub repository: Repository,
    pub builds: &'a Builds,
    pub reader: Reader,
    pub mentions: &'a Mentions,
    /// For a cluster that the settings do not name.
    pub common: &'a Settings,
    /// Each is kept with what it holds.
    pub deployments: RefCell<HashMap<Fingerprint, Arc<Deployment>>>,
}

pub(super) struct Follower<'a> {
    pub workshop: &'a Workshop<'a>,
    pub hubs: &'a [Hub<'a>],
    /// Otherwise only wrappers are.
    pub follows_deployers: bool,
}

type Wanted = BTreeMap<Target, BTreeSet<String>>;
type Wave = Vec<(Target, Arc<Deployment>)>;

impl Follower<'_> {
    pub(super) fn run(&self) -> World {
        let (mut world, mut wanted) = (World::default(), Wanted::new());
        let progress = |wanted: &Wanted| {
            (
                wanted.values().map(BTreeSet::len).sum::<usize>(),
                self.workshop.repository.claim_count(),
            )
        };
        for _ in 0..MOST_ROUNDS {
            let before = progress(&wanted);
            let next = self.round(&world, &mut wanted);
            if next.holds_the_same_as(&world) && progress(&wanted) == before {
                return next;
            }
            world = next;
        }
        let cause = message!(
            "the deployers still change each other after {} rounds",
            MOST_ROUNDS
        );
        world
            .assumed
            .gaps
            .push(Gap::new(unread(cause), Fingerprint::unique()));
        world
    }

    fn settings(&self, target: &Target) -> &Settings {
        if target.member.is_some() {
            self.workshop.common
        } else {
            self.hubs[target.hub].settings
        }
    }

    fn round(&self, last: &World, wanted: &mut Wanted) -> World {
        let (mut world, mut wave) = (World::default(), Wave::new());
        for (position, hub) in self.hubs.iter().enumerate() {
            let target = Target {
                hub: position,
                member: None,
            };
            wave.extend(hub.seeds.iter().map(|seed| (target.clone(), seed.clone())));
        }
        let (mut deployments, mut builds) = (0, 0);
        while !wave.is_empty() {
            for (here, held) in
                self.open(std::mem::take(&mut wave), wanted, &mut builds, &mut world)
            {
                let mut outcome = self.expand(&held, &here, [&world, last], deployments);
                for (target, word) in std::mem::take(&mut outcome.wanted) {
                    wanted.entry(target).or_default().insert(word);
                }
                deployments += outcome.deployments.len() + outcome.gaps.len();
                self.record(outcome, &held, &here, &mut world, &mut wave);
            }
        }
        world
    }

    /// Stores what the units hold, and returns the deployers and wrappers that are new.
    fn open(
        &self,
        mut wave: Wave,
        wanted: &Wanted,
        built: &mut usize,
        world: &mut World,
    ) -> Vec<(Target, Arc<Held>)> {
        let Workshop {
            builds,
            reader,
            mentions,
            ..
        } = *self.workshop;
        wave.retain(|(target, deployment)| {
            deployment.recipes.is_empty()
                || mentions.in_deployment(deployment, Clue::Any)
                || wanted
                    .get(target)
                    .is_some_and(|words| mentions.in_deployment(deployment, Clue::Words(words)))
        });
        let mut units = Vec::new();
        for (target, deployment) in wave {
            let needs_build =
                !deployment.is_as_written() || mentions.in_deployment(&deployment, Clue::MergeKey);
            *built += usize::from(needs_build);
            // Whatever is left unopened here shows as unread once it is judged.
            if !needs_build || *built <= limits::BUILDS_TO_FOLLOW {
                units.push((target, deployment, needs_build));
            }
        }
        let to_build = units.iter().filter(|(.., needs_build)| *needs_build);
        builds.prepare(to_build.flat_map(|(_, deployment, _)| deployment.recipes.clone()));
        let contents = parallel::map(&units, |(_, deployment, needs_build)| {
            if *needs_build {
                deployment.built(builds, reader)
            } else {
                deployment.as_written(reader)
            }
        });

        let mut new = Vec::new();
        for ((target, ..), applied) in units.iter().zip(contents) {
            for held in &applied.held {
                let is_followed = match held.kind.part() {
                    Part::Deployer => self.follows_deployers,
                    // One that is applied is only stored.
                    Part::Wrapper => held.kind != Kind::Template || held.at.source.via.is_none(),
                    Part::Directs | Part::Data => false,
                };
                if world.state(target).store.add(held) && is_followed {
                    new.push((target.clone(), held.clone()));
                }
            }
        }
        new
    }

    /// `count` is how many units there are so far.
    fn expand(&self, held: &Held, here: &Target, worlds: [&World; 2], count: usize) -> Outcome {
        let Workshop {
            repository, reader, ..
        } = self.workshop;
        let step = Step {
            held,
            here,
            repository,
            reader: *reader,
            follower: self,
            worlds,
            outcome: RefCell::default(),
        };
        let result = check_limits(held, count).and_then(|()| match held.kind {
            Kind::Application => argocd::application(&step),
            Kind::ApplicationSet => argocd::application_set(&step),
            Kind::Kustomization => flux::kustomization(&step),
            Kind::HelmRelease => flux::helm_release(&step),
            _ => wrappers::open(&step),
        });
        if let Err(reason) = result {
            let listed = step.outcome.borrow().listed.clone();
            step.gap(here, reason, (held.key, listed));
        }
        step.outcome.into_inner()
    }

    fn record(
        &self,
        outcome: Outcome,
        held: &Held,
        here: &Target,
        world: &mut World,
        wave: &mut Wave,
    ) {
        let trail = &mut world.state(here).trail;
        trail.followed.extend(
            outcome
                .found
                .into_iter()
                .chain(outcome.listed)
                .chain([held.key]),
        );
        trail.remarks.extend(outcome.remarks);
        trail.wants.extend(outcome.remote);
        world
            .reached
            .extend(outcome.reached.into_iter().map(|path| (here.hub, path)));
        for (assumed, content) in outcome.assumed {
            let reason = unread(message!("it is new to assume that {}", assumed.message))
                .at_each(&assumed.places);
            world
                .assumed
                .gaps
                .extend(content.map(|content| Gap::new(reason, content).if_changed()));
            world.assumed.remarks.push(assumed);
        }
        for (target, labels) in outcome.assumed_clusters {
            world.state(&target).trail.assumed_labels = Some(labels);
        }
        for (target, server) in outcome
            .servers
            .into_iter()
            .filter(|(target, _)| target.member.is_some())
        {
            world.state(&target).trail.server = Some(server);
        }
        for (target, gap) in outcome.gaps {
            world.state(&target).trail.gaps.push(gap);
        }
        for (target, deployment) in outcome.deployments {
            let identity = deployment.identity();
            if world.state(&target).identities.insert(identity) {
                let mut known = self.workshop.deployments.borrow_mut();
                let deployment = known
                    .entry(Fingerprint::of((
                        identity,
                        &deployment.via,
                        deployment
                            .via
                            .iter()
                            .flat_map(|link| link.at.chain())
                            .collect::<Vec<_>>(),
                    )))
                    .or_insert_with(|| deployment.into());
                world.state(&target).deployments.push(deployment.clone());
                wave.push((target, deployment.clone()));
            }
        }
    }
}

/// A deployer that makes a new one each time would never come to one that was seen.
fn check_limits(held: &Held, count: usize) -> Result<(), Diagnostic> {
    let own = held.at.cited();
    let repeats = held
        .at
        .chain()
        .filter(|link| link.kind == held.kind.name() && link.at.cited() == own)
        .count();
    if held.at.chain().count() > limits::CHAIN || repeats > 1 {
        Err(unread(message!(
            "it is deployed by itself, or through more than the limit of {} deployers",
            limits::CHAIN
        )))
    } else if count > limits::DEPLOYMENTS {
        Err(unread(message!(
            "the repository deploys more than the limit of {} units",
            limits::DEPLOYMENTS
        )))
    } else {
        Ok(())
    }
}
