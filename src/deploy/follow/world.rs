//! What following has put on each cluster so far.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::held::{Held, Kind};
use crate::deploy::{Deployment, Gap};
use crate::diagnostic::Diagnostic;
use crate::fingerprint::Fingerprint;
use crate::lock::Key;

/// A cluster: a hub itself, or one that it deploys to and that the settings do not name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::deploy) struct Target {
    pub hub: usize,
    pub member: Option<String>,
}

/// What following adds to a cluster, beside its deployments.
#[derive(Clone, Default)]
pub(crate) struct Trail {
    pub gaps: Vec<Gap>,
    pub remarks: Vec<Diagnostic>,
    /// What the deployers ask of the lock.
    pub wants: BTreeSet<Key>,
    /// The keys of the objects that were followed, and so are not unread.
    pub followed: HashSet<Fingerprint>,
    /// It is about the whole repository, and the same in each cluster.
    pub is_common: bool,
    /// The cluster that deploys to this one, unless the settings name it.
    pub hub: Option<String>,
    /// Its URL in Argo CD.
    pub server: Option<String>,
    /// Those that it must have, if it is only assumed.
    pub assumed_labels: Option<BTreeMap<String, String>>,
}

#[derive(Default)]
pub(in crate::deploy) struct State {
    /// Without the seeds.
    pub deployments: Vec<Arc<Deployment>>,
    pub trail: Trail,
    pub(super) identities: HashSet<Fingerprint>,
    pub(super) store: Store,
}

#[derive(Default)]
pub(super) struct Store {
    keys: HashSet<Fingerprint>,
    by_kind: BTreeMap<Kind, Vec<Arc<Held>>>,
    by_name: HashMap<(Kind, String), Vec<Arc<Held>>>,
}

#[derive(Default)]
pub(in crate::deploy) struct World {
    pub clusters: BTreeMap<Target, State>,
    /// Each hub with the real path of each folder and file that its deployers name.
    pub reached: BTreeSet<(usize, std::path::PathBuf)>,
    /// What had to be assumed of URLs and revisions, whatever the cluster.
    pub assumed: Trail,
}

impl Store {
    /// Says whether it is new.
    pub(super) fn add(&mut self, held: &Arc<Held>) -> bool {
        let is_new = self.keys.insert(held.key);
        if is_new {
            self.by_kind
                .entry(held.kind)
                .or_default()
                .push(held.clone());
            self.by_name
                .entry((held.kind, held.name.clone()))
                .or_default()
                .push(held.clone());
        }
        is_new
    }

    pub(super) fn all(&self, kind: Kind) -> &[Arc<Held>] {
        self.by_kind.get(&kind).map_or(&[], Vec::as_slice)
    }

    pub(super) fn named(&self, kind: Kind, name: &str) -> &[Arc<Held>] {
        self.by_name
            .get(&(kind, name.into()))
            .map_or(&[], Vec::as_slice)
    }
}

impl World {
    pub(super) fn state(&mut self, target: &Target) -> &mut State {
        self.clusters.entry(target.clone()).or_default()
    }

    pub(super) fn holds_the_same_as(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|world| {
            world
                .clusters
                .iter()
                .map(|(target, state)| (target, &state.store.keys))
        });
        own.eq(others)
    }
}
