//! One `--catalog` path, or the input itself, indexed no further than a question needs.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::bundle::{self, Bundle, Layout, Metadata};
use super::file_based::{self, Content, Record};
use super::from_bundles::provided_apis;
use super::package::Api;
use crate::diagnostic::{Diagnostic, Diagnostics, Level};
use crate::input::{self, Files, Reader};
use crate::manifests::csv::Csv;
use crate::parallel;
use crate::settings::CatalogPath;
use crate::yaml::{self, KeyCase};

/// What the files outside the known bundle folders hold.
#[derive(Default)]
struct Loose {
    records: BTreeMap<String, Vec<Record>>,
    bundles: Vec<Bundle>,
}

pub struct Shelf<'a> {
    files: &'a Files,
    reader: Reader<'a>,
    /// The `spec.source` that it serves, if it was given one.
    pub source: Option<String>,
    pub is_input: bool,
    /// Bundle folders by package. Only their metadata has been read.
    folders: BTreeMap<String, Vec<(Layout, Metadata)>>,
    loose_paths: Vec<PathBuf>,
    loose: OnceCell<Result<Loose, Diagnostic>>,
    /// The APIs of every bundle folder, by package.
    folder_apis: OnceCell<Vec<(String, Api)>>,
    input_bundles: Vec<Bundle>,
}

impl<'a> Shelf<'a> {
    fn new(files: &'a Files, reader: Reader<'a>, loose_paths: Vec<PathBuf>) -> Self {
        Self {
            files,
            reader,
            source: None,
            is_input: false,
            folders: BTreeMap::new(),
            loose_paths,
            loose: OnceCell::new(),
            folder_apis: OnceCell::new(),
            input_bundles: Vec::new(),
        }
    }

    pub fn of_input(files: &'a Files, reader: Reader<'a>, bundles: Vec<Bundle>, catalog_files: Vec<PathBuf>) -> Self {
        Self { is_input: true, input_bundles: bundles, ..Self::new(files, reader, catalog_files) }
    }

    pub fn open(files: &'a Files, reader: Reader<'a>, catalog: &CatalogPath, diagnostics: &mut Diagnostics) -> Self {
        let root = &catalog.path;
        let mut manifests = Vec::new();
        let mut is_bundle = |folder: &Path| {
            let folder = folder.join("manifests");
            let found = files.is_file(&bundle::annotations_path(&folder));
            manifests.extend(found.then_some(folder));
            found
        };
        let mut paths = match () {
            _ if !files.is_folder(root) => diagnostics.ok(files.open(root)).map(|_| root.clone()).into_iter().collect(),
            _ if is_bundle(root) => Vec::new(),
            _ => files.walk(root, &[], |path, is_folder| !is_folder || !is_bundle(path), diagnostics),
        };

        let mut folders: BTreeMap<String, Vec<(Layout, Metadata)>> = BTreeMap::new();
        let mut shelve =
            |layout, metadata: Metadata| folders.entry(metadata.package.clone()).or_default().push((layout, metadata));
        let annotations = parallel::map(&manifests, |folder| Metadata::beside_manifests(files, folder));
        for (folder, metadata) in manifests.into_iter().zip(annotations) {
            // It may well be the bundle that a channel ends in, so it cannot be passed over.
            shelve(Layout::Manifests(folder), diagnostics.ok(metadata).unwrap_or_default());
        }
        let package_file =
            |path: &PathBuf| Some((input::parent(path), diagnostics.ok(Metadata::of_package_file(files, path))??));
        let packages: BTreeMap<PathBuf, Metadata> = paths.iter().filter_map(package_file).collect();
        let mut versions = BTreeMap::new();
        let ignored: Vec<Gitignore> = paths
            .iter()
            .filter(|path| path.ends_with(".indexignore"))
            .filter_map(|path| ignore_file(files, path))
            .collect();
        paths.retain(|path| {
            let folder = input::parent(path);
            let package = packages.get(&input::parent(&folder));
            versions.extend(package.map(|metadata| (folder, metadata)));
            let is_ignored = |rules: &Gitignore| {
                path.starts_with(rules.path()) && rules.matched_path_or_any_parents(path, false).is_ignore()
            };
            package.is_none()
                && path.extension().is_none_or(|extension| extension != "md")
                && !ignored.iter().any(is_ignored)
        });
        versions.into_iter().for_each(|(folder, metadata)| shelve(Layout::PackageVersion(folder), metadata.clone()));
        Self { source: catalog.source.clone(), folders, ..Self::new(files, reader, paths) }
    }

    /// The catalog records of `package`.
    ///
    /// With `channel` (empty for the default one), the folder named after the package is tried
    /// first. OLM refuses a catalog that defines a channel twice, so if it is there in full, no
    /// other file can change it.
    pub fn records(&self, package: &str, channel: Option<&str>) -> Result<Vec<Record>, Diagnostic> {
        if let Some(channel) = channel.filter(|_| self.loose.get().is_none()) {
            let own_paths = self.loose_paths.iter().filter(|path| path.iter().any(|part| part == package));
            let records = self.index(&own_paths.collect::<Vec<_>>())?.records.remove(package).unwrap_or_default();
            let is_complete = file_based::assemble(package, &records)?.is_some_and(|found| {
                let channel =
                    found.channels.get(if channel.is_empty() { found.default_channel.as_str() } else { channel });
                channel.is_some_and(|channel| {
                    channel.members.iter().all(|member| found.entries.contains_key(&member.name))
                })
            });
            if is_complete {
                return Ok(records);
            }
        }
        Ok(self.loose()?.records.get(package).cloned().unwrap_or_default())
    }

    /// The bundles that state `package` as theirs, perhaps with only their CSV read.
    pub fn bundles(&self, package: &str) -> Vec<Result<Bundle, Diagnostic>> {
        let (files, reader) = (self.files, &self.reader);
        let folders = self.folders.get(package).map_or(&[][..], Vec::as_slice);
        let mut bundles =
            parallel::map(folders, |(layout, metadata)| Bundle::load(files, reader, layout, metadata, true));
        bundles.extend(self.input_bundles.iter().filter(|bundle| bundle.metadata.package == package).cloned().map(Ok));
        bundles
    }

    /// The bundles that state no package, or whose metadata lies outside the catalog's path.
    pub fn unlabelled_bundles(&self) -> Result<Vec<Bundle>, Diagnostic> {
        self.bundles("").into_iter().chain(self.loose()?.bundles.iter().cloned().map(Ok)).collect()
    }

    /// The packages in which some bundle provides `api`. Bundle folders count only if `with_folders`.
    pub fn providers(&self, api: &Api, with_folders: bool) -> Result<BTreeSet<String>, Diagnostic> {
        let loose = self.loose()?;
        let provides =
            |record: &&Record| matches!(&record.content, Content::Bundle(entry, _) if entry.provides.contains(api));
        let mut packages: BTreeSet<String> =
            loose.records.values().flatten().filter(provides).map(|record| record.package.clone()).collect();
        let mut apis: Vec<(String, Api)> = self.input_bundles.iter().flat_map(apis_of).collect();
        if with_folders {
            apis.extend(loose.bundles.iter().flat_map(apis_of));
            let of_folders = self.folder_apis.get_or_init(|| {
                let bundles = self.folders.keys().flat_map(|package| self.bundles(package)).flatten();
                bundles.flat_map(|bundle| apis_of(&bundle)).collect()
            });
            apis.extend(of_folders.iter().filter(|(_, provided)| provided == api).cloned());
        }
        packages.extend(apis.into_iter().filter(|(_, provided)| provided == api).map(|(package, _)| package));
        Ok(packages)
    }

    fn loose(&self) -> Result<&Loose, Diagnostic> {
        self.loose
            .get_or_init(|| self.index(&self.loose_paths.iter().collect::<Vec<_>>()))
            .as_ref()
            .map_err(Clone::clone)
    }

    fn index(&self, paths: &[&PathBuf]) -> Result<Loose, Diagnostic> {
        let (files, reader) = (self.files, &self.reader);
        files.progress.inc_length(paths.len() as u64);
        let scans = parallel::map(paths, |path| file_based::scan(files, path).inspect(|_| files.progress.inc(1)));
        let (mut loose, mut with_csv) = (Loose::default(), Vec::<&PathBuf>::new());
        for (path, scan) in paths.iter().zip(scans) {
            let scan = scan?;
            scan.records
                .into_iter()
                .for_each(|record| loose.records.entry(record.package.clone()).or_default().push(record));
            with_csv.extend((scan.has_objects && !self.is_input).then_some(*path));
        }
        let mut diagnostics = Diagnostics::default();
        loose.bundles =
            bundle::extract(files, &mut parallel::map(&with_csv, |path| reader.file(files, path)), &mut diagnostics);
        diagnostics.take(|found| found.level == Level::Error).into_iter().next().map_or(Ok(loose), Err)
    }
}

fn apis_of(bundle: &Bundle) -> Vec<(String, Api)> {
    let Ok(csv) = bundle.csv.read::<Csv>(KeyCase::Folded) else { return Vec::new() };
    provided_apis(&csv).map(|api| (bundle.operator().to_owned(), api)).collect()
}

fn ignore_file(files: &Files, path: &Path) -> Option<Gitignore> {
    let mut rules = GitignoreBuilder::new(input::parent(path));
    for line in yaml::decode_text(&files.read(path).ok()?).lines() {
        rules.add_line(None, line).ok()?;
    }
    rules.build().ok()
}
