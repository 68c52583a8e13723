//! One deployer or wrapper on one cluster: what it may look up, and what it results in.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use super::Follower;
use super::held::{Held, Kind};
use super::world::{Store, Target, World};
use crate::deploy::apply::is_unknown;
use crate::deploy::checkout::Checkout;
use crate::deploy::repository::{Repository, Revision};
use crate::deploy::{Deployment, Gap, Recipe, UNKNOWN, helm};
use crate::diagnostic::{Code, Diagnostic, Level, Link, Message};
use crate::fingerprint::Fingerprint;
use crate::lock::Key;
use crate::model::Reader;
use crate::settings::Settings;
use crate::tree::Entry;

pub(in crate::deploy) struct Step<'a> {
    pub held: &'a Held,
    pub here: &'a Target,
    pub repository: &'a Repository,
    pub reader: Reader,
    pub(super) follower: &'a Follower<'a>,
    /// This round's, and the last one's.
    pub(super) worlds: [&'a World; 2],
    pub(super) outcome: RefCell<Outcome>,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub deployments: Vec<(Target, Deployment)>,
    pub gaps: Vec<(Target, Gap)>,
    pub remarks: Vec<Diagnostic>,
    pub assumed: Vec<(Diagnostic, Option<Fingerprint>)>,
    pub reached: Vec<PathBuf>,
    pub servers: Vec<(Target, String)>,
    pub assumed_clusters: Vec<(Target, std::collections::BTreeMap<String, String>)>,
    /// The keys of what was looked up by name, and of what was gone through.
    pub found: BTreeSet<Fingerprint>,
    pub listed: BTreeSet<Fingerprint>,
    /// Words by which to tell the files that may hold what was asked for.
    pub wanted: BTreeSet<(Target, String)>,
    /// What it asks of the lock.
    pub remote: BTreeSet<Key>,
}

/// A deployer that cannot be followed, for a reason that lies in it.
pub(in crate::deploy) fn unread(cause: impl Into<Message>) -> Diagnostic {
    Diagnostic::unread(Code::Deployer, cause).help("review it by hand, and `accept` its path")
}

impl Step<'_> {
    pub(in crate::deploy) fn settings(&self, target: &Target) -> &Settings {
        self.follower.settings(target)
    }

    pub(in crate::deploy) fn is_library(&self) -> bool {
        !self.follower.follows_deployers
    }

    /// For what it deploys.
    pub(in crate::deploy) fn link(&self) -> Arc<Link> {
        Arc::new(Link {
            kind: self.held.kind.name().into(),
            name: self.held.name.clone(),
            at: self.held.at.clone(),
        })
    }

    fn stores(&self, target: &Target) -> impl Iterator<Item = &Store> {
        self.worlds
            .into_iter()
            .filter_map(|world| Some(&world.clusters.get(target)?.store))
    }

    /// Has the next round open each unit of `target` that holds `word`.
    pub(in crate::deploy) fn want(&self, target: &Target, word: &str) {
        self.outcome
            .borrow_mut()
            .wanted
            .insert((target.clone(), word.into()));
    }

    /// An object of this cluster. Two that differ are an error, since either may win.
    pub(in crate::deploy) fn find(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<Held>>, Diagnostic> {
        if matches!(kind, Kind::ConfigMap | Kind::Secret) {
            self.want(self.here, name);
        }
        let in_store = |store: &Store| {
            let mut all = store.named(kind, name).to_vec();
            let has_exact = all.iter().any(|held| held.namespace == namespace);
            all.retain(|held| {
                if has_exact {
                    held.namespace == namespace
                } else {
                    held.may_be_in(namespace)
                }
            });
            all
        };
        let [now, before] = self.worlds.map(|world| {
            world
                .clusters
                .get(self.here)
                .map(|state| in_store(&state.store))
                .unwrap_or_default()
        });
        // The last round is complete, and this one is not yet.
        let all = if before.is_empty() { now } else { before };
        self.outcome
            .borrow_mut()
            .found
            .extend(all.iter().map(|held| held.key));
        if all
            .windows(2)
            .any(|pair| pair[0].spec() != pair[1].spec() || pair[0].data() != pair[1].data())
        {
            let cause = crate::diagnostic::message!(
                "it refers to the {} {}, which is given twice with different content",
                crate::diagnostic::words(kind.name()),
                name
            );
            return Err(unread(cause).help("keep one of them"));
        }
        Ok(all.into_iter().next())
    }

    /// Those that are `wanted` among the objects of `kind` on a cluster.
    pub(in crate::deploy) fn all_on(
        &self,
        target: &Target,
        kind: Kind,
        wanted: impl Fn(&Held) -> bool,
    ) -> Vec<Arc<Held>> {
        let mut seen = BTreeSet::new();
        let all = self.stores(target).flat_map(|store| store.all(kind));
        let all = all
            .filter(|held| wanted(held) && seen.insert(held.key))
            .cloned()
            .collect();
        self.outcome.borrow_mut().listed.extend(seen);
        all
    }

    pub(in crate::deploy) fn all(
        &self,
        kind: Kind,
        wanted: impl Fn(&Held) -> bool,
    ) -> Vec<Arc<Held>> {
        self.all_on(self.here, kind, wanted)
    }

    pub(in crate::deploy) fn checkout(
        &self,
        url: &str,
        revision: Revision,
    ) -> Result<Rc<Checkout>, Diagnostic> {
        let source =
            self.repository
                .source(url, revision, &mut self.outcome.borrow_mut().remote)?;
        self.outcome.borrow_mut().assumed.extend(
            source
                .assumed
                .into_iter()
                .map(|(assumed, content)| (assumed.at(&self.held.at), content)),
        );
        Ok(source.checkout)
    }

    /// A chart from a chart repository, as the one thing in a tree.
    pub(in crate::deploy) fn remote_chart(&self, key: Key) -> Result<Rc<Checkout>, Diagnostic> {
        if is_unknown(&format!("{key:?}")) {
            return Err(Diagnostic {
                code: Code::Chart,
                ..unread("its chart depends on a value that is not in the repository")
            });
        }
        self.outcome.borrow_mut().remote.insert(key.clone());
        let (lock, here) = (&self.repository.lock, &self.repository.work_tree);
        let Some(folder) = helm::mounted(&key, &here.files, lock) else {
            let reason = helm::not_vendored(&key, lock);
            let level = if lock.exists() {
                reason.level
            } else {
                Level::Unread
            };
            return Err(Diagnostic { level, ..reason });
        };
        self.repository.derived(Fingerprint::of(&key), || {
            Ok(here.derived(here.files.excluding(None), &folder?.real))
        })
    }

    /// The folder at `path`, which is then no root. `None` if the settings exclude it.
    pub(in crate::deploy) fn reach(
        &self,
        checkout: &Checkout,
        path: &str,
    ) -> Result<Option<Entry>, Diagnostic> {
        let folder = checkout.folder(path)?;
        if let Some(folder) = &folder {
            self.repository.note_found(&folder.real);
            self.outcome.borrow_mut().reached.push(folder.real.clone());
        }
        Ok(folder)
    }

    /// The real paths of all that it has deployed so far.
    pub(in crate::deploy) fn files_deployed(&self) -> BTreeSet<PathBuf> {
        let outcome = self.outcome.borrow();
        let recipes = outcome
            .deployments
            .iter()
            .flat_map(|(_, deployment)| &deployment.recipes);
        recipes.flat_map(Recipe::real_inputs).collect()
    }

    /// A comparison tells a cluster by this, where it is known.
    pub(in crate::deploy) fn note_server(&self, target: &Target, server: &str) {
        if !server.is_empty() && !server.contains(UNKNOWN) {
            self.outcome
                .borrow_mut()
                .servers
                .push((target.clone(), server.into()));
        }
    }

    pub(in crate::deploy) fn deploy(&self, target: &Target, deployment: Deployment) {
        self.outcome
            .borrow_mut()
            .deployments
            .push((target.clone(), deployment));
    }

    /// `content` stands for all that could change what is left out, beside what was found by name.
    pub(in crate::deploy) fn gap(
        &self,
        target: &Target,
        reason: Diagnostic,
        content: impl std::hash::Hash,
    ) {
        self.add_gap(target, Gap::new(reason, Fingerprint::of(content)));
    }

    pub(in crate::deploy) fn add_gap(&self, target: &Target, mut gap: Gap) {
        let mut outcome = self.outcome.borrow_mut();
        if gap.reason.places.is_empty() {
            gap.reason.places.push(self.held.at.clone());
        }
        gap.contents = vec![Fingerprint::of((
            &gap.contents,
            &gap.reason.message,
            &outcome.found,
        ))];
        outcome.gaps.push((target.clone(), gap));
    }

    pub(in crate::deploy) fn remark(&self, remark: Diagnostic) {
        self.outcome
            .borrow_mut()
            .remarks
            .push(remark.at(&self.held.at));
    }
}
