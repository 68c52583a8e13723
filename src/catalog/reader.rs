//! One `--catalog` path, or the input itself, read no further than a question needs.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::bundle::{Bundle, BundleFolder};
use super::extract_bundles;
use super::file_based::{self, Content, Record, Scan};
use super::from_bundles::provided_apis;
use super::metadata::{ANNOTATIONS_FILE, Metadata};
use super::package::BrokenBundle;
use super::requirement::Api;
use super::suspicion::Suspicion;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Level};
use crate::model::{Depth, Reader};
use crate::parallel;
use crate::tree::{self, Entry, EntryType, Files, Obstacle};
use crate::yaml::{self, KeyCase};

/// Prose and scripts, which may quote a catalog.
const NEVER_CATALOGS: [&str; 6] = ["bash", "go", "md", "mk", "py", "sh"];

/// What the files outside the known bundle folders hold.
#[derive(Default)]
struct Scanned {
    records: BTreeMap<String, Vec<Record>>,
    bundles: Vec<Bundle>,
    /// See [`Suspicion`].
    broken: Vec<Diagnostic>,
}

/// Of every bundle folder, each with its package.
#[derive(Default)]
struct FolderApis {
    provided: Vec<(String, Api)>,
    broken: Vec<(String, Entry)>,
}

pub(crate) struct CatalogReader {
    pub files: Files,
    root: PathBuf,
    pub is_input: bool,
    /// What was wrong on opening it.
    pub problems: Diagnostics,
    /// By package.
    folders: BTreeMap<String, Vec<BundleFolder>>,
    other_files: Vec<Entry>,
    /// Bundles whose annotations cannot be read, and package files.
    broken_folders: Vec<(Entry, Diagnostic)>,
    scanned: OnceCell<Scanned>,
    folder_apis: OnceCell<FolderApis>,
    input_bundles: Vec<Bundle>,
}

impl CatalogReader {
    fn new(files: &Files, other_files: Vec<Entry>) -> Self {
        Self {
            files: files.clone(),
            root: ".".into(),
            is_input: false,
            problems: Diagnostics::default(),
            folders: BTreeMap::new(),
            other_files,
            broken_folders: Vec::new(),
            scanned: OnceCell::new(),
            folder_apis: OnceCell::new(),
            input_bundles: Vec::new(),
        }
    }

    pub(crate) fn of_input(files: &Files, bundles: Vec<Bundle>, catalog_files: Vec<Entry>) -> Self {
        Self {
            is_input: true,
            input_bundles: bundles,
            ..Self::new(files, catalog_files)
        }
    }

    pub(crate) fn open(files: &Files, path: &Path) -> Self {
        let mut catalog = Self::new(files, Vec::new());
        catalog.root = path.to_owned();
        let root = files.find(path);
        let mut bundles = Vec::new();
        let mut is_bundle = |folder: &Entry| {
            let found = files.find_in(folder, ANNOTATIONS_FILE).is_file();
            if found {
                bundles.push(folder.clone());
            }
            found
        };
        if root.is_missing() {
            catalog.problems.push(Diagnostic {
                code: Code::Config,
                ..files.error(&root, &Obstacle::Missing)
            });
        } else if !root.is_folder() {
            catalog.other_files.push(root);
        } else if !is_bundle(&root) {
            let walk = files.walk(&root, |folder| !is_bundle(folder));
            catalog.problems.extend(
                walk.blocked
                    .iter()
                    .map(|(entry, obstacle)| files.error(entry, obstacle)),
            );
            catalog.add_files(walk.files);
        }
        let annotations = parallel::map(&bundles, |bundle| Metadata::of_bundle(files, bundle));
        for (bundle, metadata) in bundles.iter().zip(annotations) {
            match metadata {
                Ok(metadata) => catalog.add_folder(BundleFolder {
                    folder: files.find_in(bundle, "manifests"),
                    is_package_version: false,
                    metadata,
                }),
                Err(error) => catalog.broken_folders.push((bundle.clone(), error)),
            }
        }
        catalog
    }

    /// Those that may hold entries of a file-based catalog.
    pub(crate) fn catalog_files(&self) -> &[Entry] {
        &self.other_files
    }

    pub(crate) fn has_file(&self, file: &Entry) -> bool {
        self.other_files.iter().any(|own| own.path == file.path)
    }

    fn add_folder(&mut self, folder: BundleFolder) {
        self.folders
            .entry(folder.metadata.package.clone())
            .or_default()
            .push(folder);
    }

    /// Sorts out the old package layout's version folders, and what is to be ignored.
    fn add_files(&mut self, found: Vec<Entry>) {
        let files = self.files.clone();
        let mut packages = BTreeMap::new();
        for file in &found {
            match Metadata::of_package_file(&files, file) {
                Ok(metadata) => {
                    packages.extend(metadata.map(|own| (tree::parent(&file.path), own)))
                }
                Err(error) => self.broken_folders.push((file.clone(), error)),
            }
        }
        let ignore_files = found
            .iter()
            .filter(|file| file.path.ends_with(".indexignore"));
        let ignored: Vec<Gitignore> = ignore_files
            .filter_map(|file| ignore_rules(&files, file))
            .collect();
        let mut versions: BTreeMap<PathBuf, &Metadata> = BTreeMap::new();
        for file in found {
            let folder = tree::parent(&file.path);
            let is_ignored = ignored.iter().any(|rules| {
                file.path.starts_with(rules.path())
                    && rules
                        .matched_path_or_any_parents(&file.path, false)
                        .is_ignore()
            });
            if let Some(metadata) = packages.get(&tree::parent(&folder)) {
                versions.insert(folder, metadata);
            } else if file.entry_type == EntryType::Special {
                self.problems.push(files.error(&file, &Obstacle::Special));
            } else if !is_ignored
                && !folder.ends_with("catalog-templates")
                && file.path.extension().is_none_or(|extension| {
                    !NEVER_CATALOGS.iter().any(|ending| extension == *ending)
                })
            {
                self.other_files.push(file);
            }
        }
        for (path, metadata) in versions {
            self.add_folder(BundleFolder {
                folder: files.find(&path),
                is_package_version: true,
                metadata: metadata.clone(),
            });
        }
    }

    /// The catalog records of `package`.
    ///
    /// With `channel` (empty for the default one), the folder named after the package is tried
    /// first. OLM refuses a catalog that defines a channel twice, so if it is there in full, no
    /// other file can change it.
    pub(crate) fn records(
        &self,
        package: &str,
        channel: Option<&str>,
    ) -> Result<Vec<Record>, Diagnostic> {
        if let Some(channel) = channel
            && self.scanned.get().is_none()
        {
            let own_files = self
                .other_files
                .iter()
                .filter(|file| file.path.iter().any(|part| part == package));
            let mut own = self.scan(&own_files.collect::<Vec<_>>());
            self.check(&own, package)?;
            let records = own.records.remove(package).unwrap_or_default();
            let is_complete = file_based::assemble(package, &records)?.is_some_and(|found| {
                let channel = found.channels.get(if channel.is_empty() {
                    found.default_channel.as_str()
                } else {
                    channel
                });
                channel.is_some_and(|channel| {
                    channel
                        .entries
                        .iter()
                        .all(|entry| found.bundles.contains_key(&entry.name))
                })
            });
            if is_complete {
                return Ok(records);
            }
        }
        self.check(self.scanned(), package)?;
        Ok(self
            .scanned()
            .records
            .get(package)
            .cloned()
            .unwrap_or_default())
    }

    fn suspicion(&self) -> Suspicion<'_> {
        Suspicion {
            files: &self.files,
            root: &self.root,
        }
    }

    /// The packages of which something that is broken may provide `api`.
    fn suspected_providers(
        &self,
        api: &Api,
        with_folders: bool,
    ) -> Result<Vec<String>, Diagnostic> {
        let (suspicion, mut packages) = (self.suspicion(), Vec::new());
        for error in &self.scanned().broken {
            match suspicion.package_by_folder(error) {
                Some(package) => packages.push(package),
                None if suspicion.concerns(error, &api.kind) => return Err(error.clone()),
                None => {}
            }
        }
        if !with_folders {
            return Ok(packages);
        }
        for (package, folder) in &self.folder_apis().broken {
            if suspicion.mentions(folder, &api.kind) {
                packages.push(package.clone());
            }
        }
        for (bundle, _) in &self.broken_folders {
            if suspicion.mentions(&self.files.find_in(bundle, "manifests"), &api.kind) {
                let package = tree::parent(&bundle.path);
                packages.extend(
                    package
                        .file_name()
                        .map(|name| name.to_string_lossy().into()),
                );
            }
        }
        Ok(packages)
    }

    fn folder_apis(&self) -> &FolderApis {
        self.folder_apis.get_or_init(|| {
            let folders: Vec<&BundleFolder> = self.folders.values().flatten().collect();
            let files = &self.files;
            let each = parallel::map(&folders, |folder| {
                apis_of(
                    &folder
                        .read_csv(files, Reader::new(Depth::KnownKinds))
                        .ok()?,
                )
            });
            let mut all = FolderApis::default();
            for (folder, apis) in folders.into_iter().zip(each) {
                match apis {
                    Some(apis) => all.provided.extend(apis),
                    None => all
                        .broken
                        .push((folder.metadata.package.clone(), folder.folder.clone())),
                }
            }
            all
        })
    }

    fn check(&self, scanned: &Scanned, name: &str) -> Result<(), Diagnostic> {
        let guilty = scanned
            .broken
            .iter()
            .find(|error| self.suspicion().concerns(error, name));
        guilty.map_or(Ok(()), |error| Err(error.clone()))
    }

    /// The bundles that state `package` as theirs, perhaps with only their CSV read.
    pub(crate) fn bundles(&self, package: &str) -> Vec<Result<Bundle, BrokenBundle>> {
        let files = &self.files;
        let folders = self.folders.get(package).map_or(&[][..], Vec::as_slice);
        let mut bundles = parallel::map(folders, |folder| {
            let bundle = folder.read_csv(files, Reader::new(Depth::KnownKinds));
            bundle.map_err(|error| BrokenBundle::in_folder(&folder.folder, &folder.metadata, error))
        });
        for (folder, error) in &self.broken_folders {
            if !package.is_empty() && self.suspicion().concerns(error, package) {
                bundles.push(Err(BrokenBundle::in_folder(
                    folder,
                    &Metadata::default(),
                    error.clone(),
                )));
            }
        }
        bundles.extend(
            self.input_bundles
                .iter()
                .filter(|bundle| bundle.metadata.package == package)
                .cloned()
                .map(Ok),
        );
        bundles
    }

    /// The bundles that state no package, or whose metadata lies outside the catalog's path.
    /// It fails only for a broken one that may be of `package`.
    pub(crate) fn unlabelled_bundles(&self, package: &str) -> Result<Vec<Bundle>, Diagnostic> {
        self.check(self.scanned(), package)?;
        let mut bundles = Vec::new();
        for bundle in self.bundles("") {
            match bundle {
                Ok(bundle) => bundles.push(bundle),
                Err(broken) if self.suspicion().concerns(&broken.error, package) => {
                    return Err(*broken.error);
                }
                Err(_) => {}
            }
        }
        bundles.extend_from_slice(&self.scanned().bundles);
        Ok(bundles)
    }

    /// The packages in which some bundle provides `api`. Bundle folders count only if
    /// `with_folders`.
    pub(crate) fn providers(
        &self,
        api: Option<&Api>,
        with_folders: bool,
    ) -> Result<BTreeSet<String>, Diagnostic> {
        let scanned = self.scanned();
        let mut packages = BTreeSet::new();
        let Some(api) = api else {
            packages.extend(scanned.records.keys().cloned());
            packages.extend(
                self.input_bundles
                    .iter()
                    .map(|bundle| bundle.operator().into()),
            );
            if with_folders {
                packages.extend(self.folders.keys().cloned());
            }
            packages.remove("");
            return Ok(packages);
        };
        packages.extend(self.suspected_providers(api, with_folders)?);
        for record in scanned.records.values().flatten() {
            if matches!(&record.content, Content::Bundle(bundle) if bundle.provides.contains(api)) {
                packages.insert(record.package.clone());
            }
        }
        let mut apis: Vec<(String, Api)> = self
            .input_bundles
            .iter()
            .filter_map(apis_of)
            .flatten()
            .collect();
        if with_folders {
            apis.extend(scanned.bundles.iter().filter_map(apis_of).flatten());
            let of_folders = &self.folder_apis().provided;
            apis.extend(
                of_folders
                    .iter()
                    .filter(|(_, provided)| provided == api)
                    .cloned(),
            );
        }
        packages.extend(
            apis.into_iter()
                .filter(|(_, provided)| provided == api)
                .map(|(package, _)| package),
        );
        Ok(packages)
    }

    fn scanned(&self) -> &Scanned {
        self.scanned
            .get_or_init(|| self.scan(&self.other_files.iter().collect::<Vec<_>>()))
    }

    fn scan(&self, entries: &[&Entry]) -> Scanned {
        let files = &self.files;
        files.progress.inc_length(entries.len() as u64);
        let scans = parallel::map(entries, |file| {
            file_based::scan(files, file).inspect(|_| files.progress.inc(1))
        });
        let (mut scanned, mut with_csv) = (Scanned::default(), Vec::<&Entry>::new());
        for (file, scan) in entries.iter().zip(scans) {
            let scan = scan.unwrap_or_else(|error| {
                scanned.broken.push(error);
                Scan::default()
            });
            for record in scan.records {
                scanned
                    .records
                    .entry(record.package.clone())
                    .or_default()
                    .push(record);
            }
            if scan.has_objects && !self.is_input {
                with_csv.push(file);
            }
        }
        let mut parsed = parallel::map(&with_csv, |file| {
            Reader::new(Depth::KnownKinds).file(files, file)
        });
        let mut diagnostics = Diagnostics::default();
        scanned.bundles = extract_bundles(files, &mut parsed, &mut diagnostics).bundles;
        scanned
            .broken
            .extend(diagnostics.take(|found| found.level == Level::Error));
        scanned
    }
}

fn apis_of(bundle: &Bundle) -> Option<Vec<(String, Api)>> {
    let csv = bundle.csv.read(KeyCase::Folded).ok()?;
    Some(
        provided_apis(&csv)
            .map(|api| (bundle.operator().to_owned(), api))
            .collect(),
    )
}

fn ignore_rules(files: &Files, file: &Entry) -> Option<Gitignore> {
    let mut rules = GitignoreBuilder::new(tree::parent(&file.path));
    for line in yaml::decode_text(&files.read(file).ok()?).lines() {
        rules.add_line(None, line).ok()?;
    }
    rules.build().ok()
}
