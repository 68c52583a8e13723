//! Which URLs and revisions mean this repository, and the tree for each.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::apply::is_unknown;
use super::checkout::Checkout;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::fingerprint::Fingerprint;
use crate::lock::{Key, Lock, without_login};
use crate::settings::Deploy;
use crate::tree::{Entry, Files, Obstacle, git};

pub(crate) struct Repository {
    /// Not fenced in.
    pub(super) files: Files,
    root: PathBuf,
    pub(super) lock: Arc<Lock>,
    pub(super) work_tree: Rc<Checkout>,
    /// What the settings say, by normalized URL. `None` is this repository.
    stated: BTreeMap<String, Option<PathBuf>>,
    git: OnceCell<Option<git::Repository>>,
    /// Normalized.
    remotes: OnceCell<Vec<String>>,
    /// For each other URL, the paths that are asked for under it, and whether each is here.
    claims: RefCell<BTreeMap<String, BTreeMap<String, bool>>>,
    derived: RefCell<HashMap<Fingerprint, Result<Rc<Checkout>, Diagnostic>>>,
    /// The real paths of the folders of the work tree that a deployer names.
    found: RefCell<BTreeSet<PathBuf>>,
    /// The same of the files that tell a deployer what to do.
    read: RefCell<BTreeSet<PathBuf>>,
    guessed: RefCell<BTreeSet<String>>,
}

#[derive(Clone, Copy)]
pub(super) enum Revision<'a> {
    /// It may be a branch, a tag or a commit.
    Any(&'a str),
    Branch(&'a str),
    Pinned(&'a str),
}

/// A tree, and what had to be assumed to take it for the one that was asked for.
pub(super) struct Source {
    pub checkout: Rc<Checkout>,
    /// Each with what makes it a new assumption. One that is beyond doubt has none.
    pub assumed: Vec<(Diagnostic, Option<Fingerprint>)>,
}

/// As Argo CD compares them, and also without the scheme, the user and the port.
pub(super) fn normalized_url(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let (rest, has_scheme) = url
        .split_once("://")
        .map_or((&*url, false), |(_, rest)| (rest, true));
    let (authority, path) = rest
        .split_once(if has_scheme || !rest.contains(':') {
            '/'
        } else {
            ':'
        })
        .unwrap_or((rest, ""));
    let host = authority
        .rsplit('@')
        .next()
        .unwrap_or_default()
        .split(':')
        .next()
        .unwrap_or_default();
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git"))
}

/// A URL may hold a password, and its query a token.
pub(super) fn shown_url(url: &str) -> String {
    let bare = without_login(url);
    match bare.split_once('?') {
        Some((address, query)) if !query.starts_with("ref=") && !query.starts_with("version=") => {
            address.into()
        }
        _ => bare,
    }
}

impl Repository {
    /// `root` is a real path.
    pub(super) fn new(
        files: &Files,
        root: &Path,
        anchor: &Path,
        settings: &Deploy,
        lock: &Arc<Lock>,
    ) -> Self {
        let own = settings
            .repo_urls
            .iter()
            .map(|url| (normalized_url(url), None));

        let others = settings
            .checkouts
            .iter()
            .map(|(url, path)| (normalized_url(url), Some(path.clone())));
        Self {
            work_tree: Checkout::new(files.fenced_in(root.into()), root, anchor, lock).into(),
            files: files.clone(),
            root: root.into(),
            lock: lock.clone(),
            stated: own.chain(others).collect(),
            git: OnceCell::new(),
            remotes: OnceCell::new(),
            claims: RefCell::default(),
            derived: RefCell::default(),
            found: RefCell::default(),
            read: RefCell::default(),
            guessed: RefCell::default(),
        }
    }

    fn is_top_of_git(&self) -> bool {
        git::top_of(&self.root).is_some_and(|top| top == self.root)
    }

    fn git(&self) -> Option<&git::Repository> {
        self.git
            .get_or_init(|| {
                self.is_top_of_git()
                    .then(|| git::Repository::open_at(&self.files, self.root.clone()).ok())?
            })
            .as_ref()
    }

    fn remotes(&self) -> &[String] {
        self.remotes.get_or_init(|| {
            if self.is_top_of_git() {
                git::remotes(&self.root)
                    .iter()
                    .map(|url| normalized_url(url))
                    .collect()
            } else {
                Vec::new()
            }
        })
    }

    /// Records that `path` is asked for under `url`. Every repository has the path `.`.
    pub(super) fn claim(&self, url: &str, path: &str) {
        let entry = self.work_tree.find(path);
        if entry.real != self.work_tree.root.real {
            self.claim_as(url, path, entry.is_folder() || entry.is_file());
        }
    }

    pub(super) fn claim_as(&self, url: &str, path: &str, is_here: bool) {
        self.claims
            .borrow_mut()
            .entry(normalized_url(url))
            .or_default()
            .insert(path.into(), is_here);
    }

    pub(super) fn claim_count(&self) -> usize {
        self.claims.borrow().values().map(BTreeMap::len).sum()
    }

    pub(super) fn note_found(&self, real: &Path) {
        self.found.borrow_mut().insert(real.into());
    }

    pub(super) fn note_read(&self, file: &Entry) {
        self.read.borrow_mut().insert(file.real.clone());
    }

    pub(super) fn read_files(&self) -> BTreeSet<PathBuf> {
        self.read.borrow().clone()
    }

    pub(super) fn guessed_urls(&self) -> BTreeSet<String> {
        self.guessed.borrow().clone()
    }

    /// How many of the folders that deployers name are here.
    pub(super) fn found_count(&self) -> usize {
        self.found.borrow().len()
    }

    /// What it asks of the lock is added to `wants`.
    pub(super) fn source(
        &self,
        url: &str,
        revision: Revision,
        wants: &mut BTreeSet<Key>,
    ) -> Result<Source, Diagnostic> {
        let (key, mut assumed) = (normalized_url(url), Vec::new());
        let has_most_paths = || {
            let claims = self.claims.borrow();
            claims.get(&key).is_some_and(|paths| {
                2 * paths.values().filter(|is_here| **is_here).count() >= paths.len()
            })
        };
        match self.stated.get(&key) {
            Some(Some(path)) => {
                let make = || {
                    // A revision of this repository has no copy of another.
                    let files = if self.files.find(path).is_folder() {
                        self.files.clone()
                    } else {
                        Files::on_disk()?
                    };
                    let root = files.find(path).real;
                    // A link in this repository must not stand in for one.
                    if self.files.absolute(path).starts_with(&self.root)
                        && !root.starts_with(&self.root)
                    {
                        return Err(files.error(&files.find(path), &Obstacle::OutsideFence));
                    }
                    Ok(self.work_tree.derived(files.fenced_in(root.clone()), &root))
                };
                assumed.extend(self.branch(revision.name()));
                return Ok(Source {
                    checkout: self.derived(Fingerprint::of(path), make)?,
                    assumed,
                });
            }
            Some(None) => {}
            None if self.remotes().contains(&key) => {}
            None if has_most_paths() => {
                self.guessed.borrow_mut().insert(shown_url(url));
                let guess = message!(
                    "{} is this repository, since its paths are here (say so under `repoURLs`)",
                    shown_url(url)
                );
                assumed.push((
                    Diagnostic::assumption(Code::Deployer, guess),
                    Some(Fingerprint::of(("url", key))),
                ));
            }
            None => {
                return Ok(Source {
                    checkout: self.vendored(url, revision, wants)?,
                    assumed,
                });
            }
        }
        let checkout = match revision {
            Revision::Any(name) if self.is_pinned(name) => self.commit(name)?,
            Revision::Pinned(name) => self.commit(name)?,
            Revision::Any(name) | Revision::Branch(name) => {
                assumed.extend(self.branch(name));
                self.work_tree.clone()
            }
        };
        Ok(Source { checkout, assumed })
    }

    fn vendored(
        &self,
        url: &str,
        revision: Revision,
        wants: &mut BTreeSet<Key>,
    ) -> Result<Rc<Checkout>, Diagnostic> {
        let cause = message!("it deploys from another repository, {}", shown_url(url));
        let help = "run `rolecast vendor`, or name a copy of it under `checkouts`; if it is this one, name it under `repoURLs`";
        let unread = Diagnostic::unread(Code::Deployer, cause).help(help);
        if url.starts_with("oci://")
            || !url.contains(':')
            || [url, revision.name()].into_iter().any(is_unknown)
        {
            return Err(unread.help("name a copy of it under `checkouts`, or if it is this one, name it under `repoURLs`"));
        }
        let key = Key::git(url, revision.name());
        wants.insert(key.clone());
        let mount = self
            .lock
            .mount(&key)
            .unwrap_or_else(|| Err(self.lock.lacks(&key, unread)))?;
        self.derived(Fingerprint::of(&key), || {
            let root = self.lock.mount_point(&key, "@source");
            Ok(self.work_tree.derived(self.files.only(&root, mount), &root))
        })
    }

    fn branch(&self, name: &str) -> Option<(Diagnostic, Option<Fingerprint>)> {
        if matches!(name, "" | "HEAD") {
            return None;
        }
        let assumed = Diagnostic::assumption(
            Code::Deployer,
            message!("the revision {} is what is checked out", name),
        );
        let is_usual = matches!(name.trim_start_matches("refs/heads/"), "main" | "master");
        Some((
            assumed,
            (!is_usual).then(|| Fingerprint::of(("branch", name))),
        ))
    }

    /// A tag that the checkout lacks can be told from a branch only by its looks.
    fn is_pinned(&self, name: &str) -> bool {
        let version = name.trim_start_matches(['v', '^', '~', '>', '<', '=', ' ']);
        let is_version = name == "*"
            || (version.starts_with(|c: char| c.is_ascii_digit()) && version.contains('.'));
        let is_usual = matches!(name, "" | "HEAD" | "main" | "master");
        git::is_hash(name)
            || is_version
            || name.starts_with("refs/tags/")
            || (!is_usual && self.commit(name).is_ok())
    }

    fn commit(&self, name: &str) -> Result<Rc<Checkout>, Diagnostic> {
        self.derived(Fingerprint::of(("commit", name)), || {
            let files = self
                .git()
                .and_then(|repository| repository.tag_or_commit(name))
                .ok_or_else(|| {
                    let cause = message!(
                        "it deploys the revision {}, which this checkout does not have",
                        name
                    );
                    Diagnostic::unread(Code::Git, cause)
                        .help("fetch it, for example with `git fetch --tags --unshallow`")
                })?;
            Ok(self
                .work_tree
                .derived(files.fenced_in(self.root.clone()), &self.root))
        })
    }

    /// Each is made once, and so are the overlays and charts in it.
    pub(super) fn derived(
        &self,
        key: Fingerprint,
        make: impl FnOnce() -> Result<Checkout, Diagnostic>,
    ) -> Result<Rc<Checkout>, Diagnostic> {
        if let Some(known) = self.derived.borrow().get(&key) {
            return known.clone();
        }
        let made = make().map(Rc::new);
        self.derived.borrow_mut().insert(key, made.clone());
        made
    }
}

impl<'a> Revision<'a> {
    fn name(self) -> &'a str {
        let (Self::Any(name) | Self::Branch(name) | Self::Pinned(name)) = self;
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_of_one_url_are_alike() {
        for url in [
            "https://Example.com/org/platform.git",
            "git@example.com:org/platform",
            "ssh://git@example.com:22/org/platform.git/",
            "https://user:secret@example.com/org/platform/",
            "example.com/org/platform",
        ] {
            assert_eq!(normalized_url(url), "example.com/org/platform", "{url}");
        }
        assert_eq!(
            shown_url("https://user:secret@example.com/a"),
            "https://example.com/a"
        );
    }
}
