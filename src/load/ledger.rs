//! The account of one cluster's input.
//!
//! Every document that may grant access is entered here when it is loaded. An installer strikes it
//! off by saying that it judged it. Whatever is still open at the end is unread, so a stage that
//! drops a document and says nothing cannot hide it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::deploy::Gap;
use crate::diagnostic::{Code, Diagnostic, Level, Location, message, words};
use crate::fingerprint::Fingerprint;
use crate::model::{Manifest, ManifestKind};

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    entries: Vec<Entered>,
    unread: Vec<Unread>,
    /// How often each content occurs, read or not.
    seen: HashMap<Fingerprint, usize>,
}

#[derive(Clone)]
struct Entered {
    manifest: Manifest,
    /// It is part of a bundle, and so grants nothing unless that is installed.
    is_bundled: bool,
}

/// Something that may grant access, and was not judged.
#[derive(Clone)]
pub(crate) struct Unread {
    /// Its level is what `render` makes of it: an error, a warning, or nothing if it is a note.
    pub reason: Diagnostic,
    /// It is worth naming only in a comparison, and only if it changed.
    pub only_if_changed: bool,
    /// It was found on loading, and not by an installer.
    pub is_from_loading: bool,
    /// It is a build that failed, so that nothing in it was judged.
    pub is_whole_build: bool,
    /// All that it depends on. It has changed if any of them is new.
    fingerprints: Vec<Arc<[Fingerprint]>>,
}

impl Unread {
    pub(crate) fn new(
        reason: Diagnostic,
        fingerprints: impl IntoIterator<Item = Fingerprint>,
    ) -> Self {
        Self {
            reason,
            only_if_changed: false,
            is_from_loading: true,
            is_whole_build: false,
            fingerprints: vec![fingerprints.into_iter().collect()],
        }
    }

    pub(crate) fn if_changed(self) -> Self {
        Self {
            only_if_changed: true,
            ..self
        }
    }

    /// `render` writes no plain RBAC, so it loses nothing by this.
    pub(crate) fn only_in_reports(mut self) -> Self {
        self.reason.level = Level::Note;
        self
    }
}

impl Ledger {
    /// Records that the input holds this content, whether or not it is read.
    pub(crate) fn note(&mut self, content: Fingerprint) {
        *self.seen.entry(content).or_default() += 1;
    }

    /// The same, for content whose repeats mean nothing.
    pub(crate) fn note_once(&mut self, content: Fingerprint) {
        self.seen.entry(content).or_insert(1);
    }

    pub(crate) fn enter(&mut self, manifest: &Manifest, is_bundled: bool) {
        self.note(manifest.header().digest);
        self.entries.push(Entered {
            manifest: manifest.clone(),
            is_bundled,
        });
    }

    /// For part of a chosen bundle, which may have come from the input or from a catalog.
    pub(crate) fn enter_once(&mut self, manifest: &Manifest) {
        if !self.seen.contains_key(&manifest.header().digest) {
            self.enter(manifest, true);
        }
    }

    pub(crate) fn add(&mut self, unread: Unread) {
        // Any later list is of entries, which are noted already.
        for &content in unread
            .fingerprints
            .iter()
            .take(1)
            .flat_map(|list| list.iter())
        {
            self.note_once(content);
        }
        self.unread.push(unread);
    }

    pub(crate) fn add_gaps(&mut self, gaps: &[Gap]) {
        for gap in gaps {
            let unread = Unread {
                is_whole_build: gap.is_whole_build,
                ..Unread::new(gap.reason.clone(), gap.contents.iter().copied())
            };
            self.add(if gap.only_if_changed {
                unread.if_changed().only_in_reports()
            } else {
                unread
            });
        }
    }

    pub(crate) fn unread(&self) -> &[Unread] {
        &self.unread
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Unread) -> bool) {
        self.unread.retain(keep);
    }

    /// Whether `unread`, which is of this ledger, depends on anything that `other` has less of.
    pub(crate) fn is_new(&self, unread: &Unread, other: &Self) -> bool {
        let count = |ledger: &Self, content| ledger.seen.get(content).copied().unwrap_or_default();
        unread
            .fingerprints
            .iter()
            .flat_map(|list| list.iter())
            .any(|content| count(self, content) > count(other, content))
    }

    /// Ends the account. `judged` are the digests of what the installers took into their result,
    /// and `problems` what they had to say of the rest.
    pub(crate) fn close(
        &mut self,
        judged: &HashSet<Fingerprint>,
        problems: impl IntoIterator<Item = Diagnostic>,
    ) {
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_by(|a, b| a.manifest.header().at.cmp(&b.manifest.header().at));
        let installers: Arc<[Fingerprint]> = digests(&entries, |entry| {
            entry.is_bundled || !is_plain(&entry.manifest)
        });
        let targeting = Targeting::new(&entries);
        let mut explained = HashSet::default();
        for problem in problems {
            let about: Vec<&Manifest> = problem
                .places
                .iter()
                .flat_map(|at| entries_at(&entries, at))
                .collect();
            explained.extend(about.iter().map(|manifest| manifest.header().digest));
            let own = about.iter().map(|manifest| manifest.header().digest);
            let cause = Fingerprint::of((problem.code, &problem.message));
            let is_about_package = problem.package.is_some();
            let is_about_argocd = problem.code == Code::ArgoCd;
            let mut unread = Unread::new(problem, own.chain([cause]));
            if is_about_argocd {
                // Nothing else goes unjudged for it.
            } else if is_about_package && !about.is_empty() {
                unread.fingerprints.extend(
                    about
                        .iter()
                        .flat_map(|manifest| targeting.of(&manifest.header().namespace)),
                );
            } else if about.is_empty() || !about.iter().all(|manifest| is_plain(manifest)) {
                // There is no telling what it keeps from being judged.
                unread.fingerprints.push(installers.clone());
            }
            self.add(Unread {
                is_from_loading: false,
                ..unread
            });
        }
        for Entered {
            manifest,
            is_bundled,
        } in entries
        {
            let header = manifest.header();
            if !manifest.may_grant()
                || judged.contains(&header.digest)
                || explained.contains(&header.digest)
            {
                continue;
            }
            let reason = manifest.parse_error().cloned().unwrap_or_else(|| {
                let cause = message!(
                    "this {} is not installed, unless its file is applied as it stands",
                    words(&header.kind)
                );
                Diagnostic::unread(Code::NotDeployed, cause)
                    .at(&header.at)
                    .help("check that nothing applies it")
            });
            self.add(Unread {
                only_if_changed: is_bundled,
                is_from_loading: false,
                ..Unread::new(reason, [header.digest])
            });
        }
    }
}

/// It grants by itself, and no installer consults it.
fn is_plain(manifest: &Manifest) -> bool {
    [ManifestKind::Rbac, ManifestKind::Group, ManifestKind::Scc]
        .into_iter()
        .any(|kind| manifest.may_be(kind))
}

fn digests(entries: &[Entered], wanted: impl Fn(&Entered) -> bool) -> Arc<[Fingerprint]> {
    entries
        .iter()
        .filter(|entry| wanted(entry))
        .map(|entry| entry.manifest.header().digest)
        .collect()
}

/// The documents that `at` is a line of. There are several where they share one line.
fn entries_at<'a>(sorted: &'a [Entered], at: &Location) -> impl Iterator<Item = &'a Manifest> {
    let before = &sorted[..sorted.partition_point(|entry| entry.manifest.header().at <= *at)];
    let start = before
        .last()
        .map(|entry| &entry.manifest.header().at)
        .filter(|start| start.source == at.source);
    before
        .iter()
        .rev()
        .map(|entry| &entry.manifest)
        .take_while(move |manifest| Some(&manifest.header().at) == start)
}

/// What decides how far the permissions of a package reach: OperatorGroups, and the Namespaces that
/// they select.
struct Targeting {
    by_namespace: HashMap<String, Arc<[Fingerprint]>>,
    all: Arc<[Fingerprint]>,
}

impl Targeting {
    fn new(entries: &[Entered]) -> Self {
        let namespaces = digests(entries, |entry| {
            entry.manifest.may_be(ManifestKind::Namespace)
        });
        let mut by_namespace: HashMap<String, Vec<Fingerprint>> = HashMap::default();
        for entry in entries {
            let Manifest::OperatorGroup(group) = &entry.manifest else {
                continue;
            };
            let own = by_namespace.entry(group.namespace.clone()).or_default();
            own.push(group.digest);
            if group.selector().is_some() {
                own.extend(namespaces.iter());
            }
        }
        let all = by_namespace.values().flatten().copied().collect();
        Self {
            by_namespace: by_namespace
                .into_iter()
                .map(|(namespace, own)| (namespace, own.into()))
                .collect(),
            all,
        }
    }

    /// An object without a namespace may land in any.
    fn of(&self, namespace: &str) -> Vec<Arc<[Fingerprint]>> {
        if namespace.is_empty() {
            return vec![self.all.clone()];
        }
        [namespace, ""]
            .iter()
            .filter_map(|namespace| self.by_namespace.get(*namespace).cloned())
            .collect()
    }
}
