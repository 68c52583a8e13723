//! Reads `rolecast.lock/`, offline. `vendor/` writes it, and `docs/lock.md` has its format.
//!
//! The lock is a set of *entries*, each a folder with a [`Pin`] that states the question which it
//! answers. A question without an entry is never answered from the others, since a part of a
//! catalog can give another answer than the whole.

pub(crate) mod git_tree;
mod pin;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use self::git_tree::GitTree;
use crate::catalog::Package;
use crate::diagnostic::{Code, Diagnostic, Level, ToMessage, message};
use crate::fingerprint::{Fingerprint, short_hash};
use crate::tree::{self, Blob, Entry, Files, Item, Listed, Mount, Tree};

pub(crate) use pin::{BundlePin, Key, PIN_FILE, Pin, Source, Want, repository_of, without_login};

pub(crate) const FOLDER: &str = "rolecast.lock";
/// Of each stored text. Argo CD and Flux apply only `.yaml`, `.yml` and `.json`.
pub(crate) const SUFFIX: &str = ".lock";
pub(crate) const CATALOG_FILE: &str = "catalog.lock";
pub(crate) const CHART_FILE: &str = "chart.tgz";
pub(crate) const CONTENT_FILE: &str = "content.lock";
pub(crate) const RUN_VENDOR: &str = "run `rolecast vendor`";

pub(crate) struct Lock {
    pub files: Files,
    /// The folders that may hold it, the likeliest first.
    homes: Vec<PathBuf>,
    folder: OnceLock<Option<Entry>>,
    contents: OnceLock<Contents>,
    /// They stand in for what the entries store, while `vendor` finds out which files are needed.
    pub commits: BTreeMap<Key, Arc<dyn Tree>>,
    /// Those of the entries that `vendor` is fetching afresh.
    pub former_sources: BTreeSet<Source>,
    /// An update is compared with it, so its catalogs count even if the input names newer ones.
    pub is_superseded: bool,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub entries: BTreeMap<Key, Stored>,
    /// Why some entries are left out.
    pub problems: Vec<Diagnostic>,
}

pub(crate) struct Stored {
    pub pin: Pin,
    pub folder: Entry,
    /// Read once, however many clusters and readings ask for it.
    pub package: OnceLock<Result<Option<Package>, Diagnostic>>,
    mount: OnceLock<Result<Mount, Diagnostic>>,
}

/// Whether a walk should pass over this file. Any other in the lock is read like the rest of the
/// repository, so that the folder hides nothing which a controller would apply.
pub(crate) fn is_stored_text(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.ends_with(SUFFIX.as_bytes())
        && tree::parent(path)
            .iter()
            .any(|name| name.as_encoded_bytes().starts_with(FOLDER.as_bytes()))
}

/// One part of a path, also where file systems ignore case. A name that had to change gets a hash
/// after an underscore, which no unchanged name has.
pub(crate) fn safe_name(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '.' || c == '-';
    let is_like_file = tree::has_manifest_extension(Path::new(name)) || name.ends_with(SUFFIX);
    let has_plain_ends = name.trim_matches(['.', '-']) == name && !name.is_empty();
    if name.chars().all(is_safe) && name.len() <= 80 && has_plain_ends && !is_like_file {
        return name.into();
    }
    let lower = name.to_ascii_lowercase();
    let start: String = lower
        .chars()
        .map(|c| if is_safe(c) { c } else { '-' })
        .take(60)
        .collect();
    format!("{}_{}", start.trim_matches(['.', '-']), short_hash(name, 3))
}

impl Lock {
    /// Nothing is read until something is asked of it.
    pub(crate) fn new(files: &Files, homes: &[PathBuf]) -> Self {
        Self {
            files: files.excluding(None),
            homes: homes.to_vec(),
            folder: OnceLock::new(),
            contents: OnceLock::new(),
            commits: BTreeMap::new(),
            former_sources: BTreeSet::new(),
            is_superseded: false,
        }
    }

    /// A host runs in an application's folder, so the search goes on up to the repository's top.
    pub(crate) fn folder(&self) -> Option<&Entry> {
        let find = || {
            let here = self.files.working_directory();
            let top = tree::git::top_of(here);
            let is_inside = |folder: &&Path| match &top {
                Some(top) => folder.starts_with(top),
                None => self.files.is_fenced(),
            };
            let above = here
                .ancestors()
                .take_while(is_inside)
                .map(|folder| tree::relative(folder, here));
            let homes = self.homes.iter().cloned().chain(above);
            homes
                .map(|home| self.files.find(&home.join(FOLDER)))
                .find(Entry::is_folder)
        };
        self.folder.get_or_init(find).as_ref()
    }

    pub(crate) fn exists(&self) -> bool {
        self.folder().is_some()
    }

    pub(crate) fn contents(&self) -> &Contents {
        self.contents.get_or_init(|| {
            let folders = |parent: &Entry| {
                let children = self.files.list(parent).unwrap_or_default();
                children
                    .into_iter()
                    .filter(Entry::is_folder)
                    .collect::<Vec<_>>()
            };
            let (mut contents, mut repeated) = (Contents::default(), Vec::new());
            for folder in self
                .folder()
                .into_iter()
                .flat_map(folders)
                .flat_map(|group| folders(&group))
            {
                let file = self.files.find_in(&folder, PIN_FILE);
                let at = self.files.location(&file.path);
                match self
                    .files
                    .require(&file)
                    .and_then(|bytes| Pin::parse(&bytes, &at))
                {
                    Ok(pin) if contents.entries.contains_key(&pin.key) => {
                        let cause = message!("the lock has {} twice", pin.key);
                        contents.problems.push(
                            Diagnostic::error(Code::Lock, cause)
                                .at(&at)
                                .help(RUN_VENDOR),
                        );
                        repeated.push(pin.key);
                    }
                    Ok(pin) => {
                        _ = contents.entries.insert(
                            pin.key.clone(),
                            Stored {
                                pin,
                                folder,
                                package: OnceLock::new(),
                                mount: OnceLock::new(),
                            },
                        )
                    }
                    Err(_) if file.is_missing() => {}
                    Err(problem) => contents.problems.push(problem),
                }
            }
            contents.entries.retain(|key, _| !repeated.contains(key));
            contents
        })
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&Stored> {
        self.contents().entries.get(key)
    }

    /// The catalogs that it has answers from.
    pub(crate) fn sources(&self) -> BTreeSet<&Source> {
        let all = self
            .contents()
            .entries
            .keys()
            .filter_map(Key::source)
            .chain(&self.former_sources);
        all.filter(|source| !source.image.is_empty()).collect()
    }

    /// Of all that it stores from catalogs and bundles.
    pub(crate) fn fingerprint_of_packages(&self) -> Fingerprint {
        let entries = self
            .contents()
            .entries
            .iter()
            .filter(|(key, _)| key.source().is_some());
        let files = entries.flat_map(|(_, stored)| self.files.walk(&stored.folder, |_| true).files);
        Fingerprint::of(
            files
                .map(|file| self.files.fingerprint(&file))
                .collect::<Vec<_>>(),
        )
    }

    /// Why `want` has no answer. `unvendored` says so where there is no lock at all, and has the
    /// places. With one, `render` stops: its owner expects the output to be whole.
    pub(crate) fn lacks(&self, want: &dyn ToMessage, unvendored: Diagnostic) -> Diagnostic {
        if !self.exists() {
            return unvendored;
        }
        let mut message = message!("rolecast.lock does not have {}", want.to_message());
        let mut help = Some(RUN_VENDOR.into());
        if let Some(problem) = self.contents().problems.first() {
            let file = problem
                .places
                .first()
                .map(ToString::to_string)
                .unwrap_or_default();
            message = message!("{}, unless it is in {}: {}", message, file, problem.message);
            help.clone_from(&problem.help);
        }
        Diagnostic {
            level: Level::Error,
            code: Code::Lock,
            message,
            help,
            ..unvendored
        }
    }

    /// A chart, a commit or a file as a tree. A file is `/` in it.
    pub(crate) fn mount(&self, key: &Key) -> Option<Result<Mount, Diagnostic>> {
        let stored = self.get(key)?;
        Some(stored.mount.get_or_init(|| self.open(stored)).clone())
    }

    /// A real path for the mount of `key`, at which there is nothing else.
    pub(crate) fn mount_point(&self, key: &Key, name: &str) -> PathBuf {
        self.get(key)
            .map(|stored| stored.folder.real.join(name))
            .unwrap_or_default()
    }

    fn open(&self, Stored { pin, folder, .. }: &Stored) -> Result<Mount, Diagnostic> {
        let read = |name| self.files.require(&self.files.find_in(folder, name));
        let (tree, name, suffix): (Arc<dyn Tree>, _, _) = match &pin.key {
            Key::Chart { .. } => {
                let chart = tree::archive::chart(&read(CHART_FILE)?).map_err(|error| {
                    Diagnostic::error(
                        Code::Lock,
                        message!("this chart cannot be read: {}", error.to_string()),
                    )
                    .at(&self.files.location(&folder.path.join(CHART_FILE)))
                    .help("delete its folder, and run `rolecast vendor`")
                })?;
                (Arc::new(chart), CHART_FILE, "")
            }
            Key::Git { .. } => {
                let stored = || Arc::new(GitTree::new(pin, &self.files, folder)) as _;
                (
                    self.commits.get(&pin.key).cloned().unwrap_or_else(stored),
                    git_tree::FILES,
                    SUFFIX,
                )
            }
            _ => {
                let file = Item::File(Blob::of(read(CONTENT_FILE)?));
                (
                    Arc::new(Listed([("/".into(), file)].into())),
                    CONTENT_FILE,
                    "",
                )
            }
        };
        Ok(Mount {
            tree,
            stored_at: self.files.absolute(&folder.path.join(name)),
            suffix,
        })
    }
}
