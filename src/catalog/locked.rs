//! Catalogs that are images. What the lock stores of them answers for the whole.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::bundle::BundleFolder;
use super::metadata::Metadata;
use super::requirement::Api;
use super::{Bundle, BundleInfo, Package, file_based};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::lock::{CATALOG_FILE, Key, Lock, RUN_VENDOR, Source, Stored, Want};
use crate::model::Reader;

#[derive(Clone)]
pub(crate) struct ImageSource {
    pub serves: Serves,
    /// An error if its image is not known.
    pub source: Result<Source, Diagnostic>,
    /// Neither the input nor the settings name the image.
    pub is_only_in_lock: bool,
}

/// Subscriptions and ClusterExtensions each see only catalogs of their own kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Serves {
    V0,
    V1,
    Both,
}

pub(crate) struct Locked<'a> {
    lock: &'a Lock,
    /// By name. There are none without a lock.
    pub sources: BTreeMap<String, ImageSource>,
    /// All that has been asked of the lock, whether or not it had an answer.
    pub wants: RefCell<BTreeSet<Want>>,
}

impl<'a> Locked<'a> {
    pub(crate) fn new(lock: &'a Lock, sources: BTreeMap<String, ImageSource>) -> Self {
        Self {
            lock,
            sources,
            wants: RefCell::default(),
        }
    }

    pub(super) fn source(&self, name: &str) -> Option<&Source> {
        self.sources.get(name)?.source.as_ref().ok()
    }

    fn package_key(&self, source: &str, name: &str) -> Option<Key> {
        Some(Key::Package {
            source: self.source(source)?.clone(),
            name: name.into(),
        })
    }

    fn ask(&self, want: Want, find: impl Fn(&Stored) -> bool) -> Result<&'a Stored, Diagnostic> {
        let stored = self.lock.get(want.key()).filter(|stored| find(stored));
        let found = stored.ok_or_else(|| {
            self.lock
                .lacks(&want, Diagnostic::error(Code::Lock, "").help(RUN_VENDOR))
        });
        self.wants.borrow_mut().insert(want);
        found
    }

    /// Whether the package came from the lock.
    pub(super) fn serves(&self, source: &str, name: &str) -> bool {
        let stored = self
            .package_key(source, name)
            .and_then(|key| self.lock.get(&key));
        stored.is_some_and(|stored| !stored.pin.absent) && self.is_asked(source, Some(name))
    }

    /// Whether it has been asked for this package, or without a name for any of this source.
    pub(super) fn is_asked(&self, source: &str, package: Option<&str>) -> bool {
        self.wants.borrow().iter().any(|want| {
            matches!(want, Want::Entry(Key::Package { source: own, name })
                if own.name == source && package.is_none_or(|package| package == name))
        })
    }

    pub(super) fn package(&self, source: &str, name: &str) -> Result<Option<Package>, Diagnostic> {
        let Some(image) = self.sources.get(source) else {
            return Ok(None);
        };
        let key = Key::Package {
            source: image.source.clone()?,
            name: name.into(),
        };
        let as_missing = |lack| Diagnostic {
            code: Code::MissingPackage,
            ..lack
        };
        let stored = self.ask(Want::Entry(key), |_| true).map_err(as_missing)?;
        if stored.pin.absent {
            return Ok(None);
        }
        let files = &self.lock.files;
        let read = || {
            let mut records =
                file_based::scan(files, &files.find_in(&stored.folder, CATALOG_FILE))?.records;
            records.retain(|record| record.package == name);
            file_based::assemble(name, &records)
        };
        stored.package.get_or_init(read).clone()
    }

    pub(super) fn providers_key(&self, source: &str, api: Option<&Api>) -> Option<Key> {
        let api = api.map(Api::to_string).unwrap_or_default();
        Some(Key::Providers {
            source: self.source(source)?.clone(),
            api,
        })
    }

    pub(super) fn has(&self, key: &Key) -> bool {
        self.lock.get(key).is_some()
    }

    pub(super) fn providers(&self, key: Key) -> Result<&'a [String], Diagnostic> {
        Ok(&self.ask(Want::Entry(key), |_| true)?.pin.packages)
    }

    /// `None` without a lock. A catalog that is in files has its bundles stored too.
    pub(super) fn bundle(
        &self,
        source: &str,
        info: &BundleInfo,
        reader: Reader,
    ) -> Option<Result<Bundle, Diagnostic>> {
        let package = match self.package_key(source, &info.package) {
            Some(key) if self.serves(source, &info.package) => key,
            _ if info.image.is_empty() || !self.lock.exists() => return None,
            _ => Key::Package {
                source: Source {
                    name: source.into(),
                    ..Source::default()
                },
                name: info.package.clone(),
            },
        };
        Some(self.read_bundle(package, info, reader))
    }

    fn read_bundle(
        &self,
        package: Key,
        info: &BundleInfo,
        reader: Reader,
    ) -> Result<Bundle, Diagnostic> {
        let want = Want::Bundle {
            package,
            csv: info.name.clone(),
            image: info.image.clone(),
        };
        let has_it = |stored: &Stored| {
            stored
                .pin
                .bundles
                .get(&info.name)
                .is_some_and(|own| own.image == info.image)
        };
        let (Stored { pin, folder, .. }, files) = (self.ask(want, has_it)?, &self.lock.files);
        let bundle = BundleFolder {
            folder: files.find_in(folder, pin.manifests_of(&info.name)),
            is_package_version: false,
            metadata: Metadata {
                package: info.package.clone(),
                ..Metadata::default()
            },
        };
        let bundle = bundle.read_whole(files, reader)?;
        if bundle.csv.name != info.name {
            let cause = message!("the lock has this in place of the bundle {}", info.name);
            return Err(Diagnostic::error(Code::Lock, cause)
                .at(&bundle.csv.at)
                .help("delete its package's folder, and run `rolecast vendor`"));
        }
        Ok(bundle)
    }
}
