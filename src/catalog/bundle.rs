//! Bundles: a CSV, the objects shipped beside it, and the metadata that places it in a package.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location};
use crate::input::{self, Document, File, Files, Reader, given_twice};
use crate::manifests::csv::{Csv, name_stem};
use crate::manifests::rbac::{Lookalike, RoleOrBinding, ServiceAccount};
use crate::parallel;
use crate::yaml::{self, Node};

const ANNOTATION_PREFIX: &str = "operators.operatorframework.io.bundle.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A CSV and nothing else.
    Lone,
    /// The path of a `manifests/` folder.
    Manifests(PathBuf),
    /// The path of a version's folder in the old package layout.
    PackageVersion(PathBuf),
    /// Inside a file-based catalog.
    Inline,
}

impl Layout {
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Layout::Manifests(folder) | Layout::PackageVersion(folder) => Some(folder),
            Layout::Lone | Layout::Inline => None,
        }
    }
}

/// From `metadata/annotations.yaml`, or from the old layout's package file.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub package: String,
    pub channels: Vec<String>,
    pub default_channel: String,
    /// The package file's channels, each with the name of its head.
    pub heads: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Bundle {
    pub csv: Arc<Document>,
    /// The other documents, in order of file name.
    pub shipped: Vec<Arc<Document>>,
    pub layout: Layout,
    pub metadata: Metadata,
}

impl Bundle {
    fn lone(csv: Arc<Document>) -> Self {
        Self { csv, shipped: Vec::new(), layout: Layout::Lone, metadata: Metadata::default() }
    }

    /// The package, or where none is stated the CSV's name without its version.
    pub fn operator(&self) -> &str {
        if self.metadata.package.is_empty() { name_stem(&self.csv.name) } else { &self.metadata.package }
    }

    /// The bundle that `documents` make up. It must have exactly one CSV.
    pub fn new(
        documents: Vec<Arc<Document>>,
        layout: Layout,
        metadata: Metadata,
        at: &Location,
    ) -> Result<Self, Diagnostic> {
        let (csvs, shipped): (Vec<_>, Vec<_>) = documents.into_iter().partition(|document| document.is::<Csv>());
        if let Some(error) = csvs.iter().find_map(|csv| csv.parse_error()) {
            return Err(error.clone());
        }
        let Some(csv) = csvs.first().cloned() else {
            return Err(without_csv(at));
        };
        match csvs.iter().find(|other| other.digest != csv.digest) {
            Some(other) if other.name == csv.name => Err(given_twice(&csv, other)),
            Some(other) => Err(Diagnostic::error(Code::Bundle, "one bundle holds two ClusterServiceVersions")
                .at(&csv.at)
                .at(&other.at)
                .help("give each its own folder, or leave one out with --exclude")),
            None => Ok(Self { csv, shipped, layout, metadata }),
        }
    }

    /// Reads the files of a bundle's folder. With `only_csv` it stops at the file that has the CSV.
    pub fn load(
        files: &Files,
        reader: &Reader,
        layout: &Layout,
        metadata: &Metadata,
        only_csv: bool,
    ) -> Result<Self, Diagnostic> {
        let folder = layout.folder().unwrap_or(Path::new(""));
        let mut paths = files.list(folder)?;
        let read = |path: &PathBuf| if files.is_file(path) { reader.file(files, path).documents } else { Vec::new() };
        let documents = if only_csv {
            let hints = ["clusterserviceversion", "csv"];
            paths.sort_by_cached_key(|path| {
                let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
                hints.map(|hint| !name.contains(hint))
            });
            paths
                .iter()
                .map(read)
                .find(|documents| documents.iter().any(|document| document.is::<Csv>()))
                .unwrap_or_default()
        } else {
            paths.iter().try_for_each(|path| files.locate(path).map(drop))?;
            parallel::map(&paths, read).concat()
        };
        Self::new(documents, layout.clone(), metadata.clone(), &files.location(folder))
    }
}

/// Hands the first document of a small file to `read`, if there is such a file.
pub fn read_metadata_file<T>(
    files: &Files,
    path: &Path,
    read: impl FnOnce(&Node) -> T,
) -> Result<Option<T>, Diagnostic> {
    if !files.locate(path)?.is_file() {
        return Ok(None);
    }
    let bytes = files.read(path)?;
    let text = yaml::decode_text(&bytes);
    for chunk in yaml::split(&text) {
        let node = chunk.parse().map_err(|error| error.at(&files.location(path)))?;
        if !node.entries().is_empty() {
            return Ok(Some(read(&node)));
        }
    }
    Ok(None)
}

/// The text under `key`. A channel is often named like a number, and left unquoted.
pub fn word_at(node: &Node, key: &str) -> String {
    node.get(key).and_then(Node::coerced_text).unwrap_or_default().trim().into()
}

pub fn annotations_path(manifests: &Path) -> PathBuf {
    input::parent(manifests).join("metadata").join("annotations.yaml")
}

impl Metadata {
    pub fn beside_manifests(files: &Files, manifests: &Path) -> Result<Self, Diagnostic> {
        let metadata = read_metadata_file(files, &annotations_path(manifests), |root| {
            let value = |key| {
                root.get("annotations")
                    .map(|all| word_at(all, &format!("{ANNOTATION_PREFIX}{key}")))
                    .unwrap_or_default()
            };
            let channels = value("channels.v1");
            let channels = channels.split(',').map(str::trim).filter(|channel| !channel.is_empty());
            Self {
                package: value("package.v1"),
                channels: channels.map(String::from).collect(),
                default_channel: value("channel.default.v1"),
                heads: Vec::new(),
            }
        });
        metadata.map(Option::unwrap_or_default)
    }

    /// `None` unless `path` is a package file of the old layout.
    pub fn of_package_file(files: &Files, path: &Path) -> Result<Option<Self>, Diagnostic> {
        if !path.as_os_str().as_encoded_bytes().ends_with(b"package.yaml") {
            return Ok(None);
        }
        let metadata = read_metadata_file(files, path, |root| Self {
            package: word_at(root, "packageName"),
            channels: Vec::new(),
            default_channel: word_at(root, "defaultChannel"),
            heads: root
                .items_at("channels")
                .iter()
                .map(|channel| (word_at(channel, "name"), word_at(channel, "currentCSV")))
                .collect(),
        });
        Ok(metadata?.filter(|metadata| !metadata.package.is_empty()))
    }
}

/// Takes the bundles and lone CSVs out of `read`, and leaves the other documents.
pub fn extract(files: &Files, read: &mut [File], diagnostics: &mut Diagnostics) -> Vec<Bundle> {
    let is_csv = |document: &Arc<Document>| document.is::<Csv>() && document.parse_error().is_none();
    let mut folders: BTreeMap<Option<PathBuf>, Vec<&mut File>> = BTreeMap::new();
    for file in read {
        folders.entry(file.path.as_deref().map(|path| input::normalized(&input::parent(path)))).or_default().push(file);
    }
    let (mut bundles, mut package_files) = (Vec::new(), BTreeMap::new());
    for (folder, mut members) in folders {
        members.sort_by(|a, b| a.path.cmp(&b.path));
        let documents = || members.iter().flat_map(|file| &file.documents);
        let csvs = documents().filter(|document| is_csv(document)).count();
        let ships = documents().any(|document| is_rbac(document));
        if let Some(manifests) = folder.as_deref().filter(|folder| input::is_manifests_folder(folder)) {
            check_whole(files, manifests, &members, diagnostics);
        }
        let placed =
            folder.filter(|_| csvs > 0).and_then(|folder| diagnostics.ok(place(files, folder, &mut package_files))?);
        // Several CSVs with nothing that could belong to one of them are only a collection.
        match placed.filter(|(_, metadata)| csvs == 1 || ships || !metadata.package.is_empty()) {
            Some((layout, metadata)) => {
                // With metadata it is somebody's bundle, and OLM would not act on an installer in it.
                let belongs = |document: &mut Arc<Document>| {
                    document.is::<Csv>()
                        || is_rbac(document)
                        || document.is::<Lookalike>()
                        || (document.drives_install && !metadata.package.is_empty())
                };
                let documents: Vec<_> = members
                    .iter_mut()
                    .flat_map(|file| file.documents.extract_if(.., belongs).collect::<Vec<_>>())
                    .collect();
                let at = files.location(layout.folder().unwrap_or(Path::new("")));
                bundles.extend(diagnostics.ok(Bundle::new(documents, layout, metadata, &at)));
            }
            None => {
                for file in members {
                    if !file.is_named && file.path.as_ref().is_some_and(|path| !input::has_manifest_extension(path)) {
                        file.documents.clear();
                    }
                    bundles.extend(file.documents.extract_if(.., |document| is_csv(document)).map(Bundle::lone));
                }
            }
        }
    }
    bundles
}

/// A part of a bundle must not pass for the whole.
fn check_whole(files: &Files, manifests: &Path, members: &[&mut File], diagnostics: &mut Diagnostics) {
    let csv = members.iter().flat_map(|file| &file.documents).find(|document| document.is::<Csv>());
    let is_partial = || files.count_entries(manifests) > members.len();
    match csv {
        Some(csv) if members.iter().all(|file| file.is_named) && is_partial() => diagnostics.push(
            Diagnostic::incomplete(
                Code::Bundle,
                "only the named files of this bundle are read, and it may ship RBAC in others",
            )
            .at(&csv.at)
            .help("name the bundle's folder"),
        ),
        None if Metadata::beside_manifests(files, manifests).is_ok_and(|metadata| !metadata.package.is_empty())
            && !is_partial() =>
        {
            diagnostics.push(without_csv(&files.location(manifests)));
        }
        _ => {}
    }
}

fn without_csv(at: &Location) -> Diagnostic {
    Diagnostic::error(Code::Bundle, "this bundle has no ClusterServiceVersion")
        .at(at)
        .help("restore its file, or leave the bundle out with --exclude")
}

pub fn is_rbac(document: &Document) -> bool {
    document.is::<RoleOrBinding>() || document.is::<ServiceAccount>()
}

/// The layout and metadata of `folder`, if a CSV in it makes it a bundle.
fn place(
    files: &Files,
    folder: PathBuf,
    package_files: &mut BTreeMap<PathBuf, Option<Metadata>>,
) -> Result<Option<(Layout, Metadata)>, Diagnostic> {
    let above = input::parent(&folder);
    // Above the top of a fenced-in repository there is nothing to find.
    let can_look_above = files.is_folder(&above.join("."));
    if input::is_manifests_folder(&folder) {
        let metadata = if can_look_above { Metadata::beside_manifests(files, &folder)? } else { Metadata::default() };
        return Ok(Some((Layout::Manifests(folder), metadata)));
    }
    if can_look_above && !package_files.contains_key(&above) {
        let paths = files.list(&above).unwrap_or_default();
        let found = paths.iter().find_map(|path| Metadata::of_package_file(files, path).transpose());
        package_files.insert(above.clone(), found.transpose()?);
    }
    Ok(package_files.get(&above).cloned().flatten().map(|metadata| (Layout::PackageVersion(folder), metadata)))
}
