//! A bundle: a CSV, and the objects shipped beside it.

use std::sync::Arc;

use super::metadata::Metadata;
use crate::diagnostic::{Code, Diagnostic, Location};
use crate::fingerprint::Fingerprint;
use crate::model::csv::{Csv, name_stem};
use crate::model::{Document, Manifest, ManifestKind, Reader, given_twice, openshift};
use crate::parallel;
use crate::tree::{Entry, Files};

#[derive(Clone, Debug)]
pub(crate) enum Layout {
    /// A CSV and nothing else.
    Lone,
    /// A `manifests/` folder.
    Manifests(Entry),
    /// A version's folder in the old package layout.
    PackageVersion(Entry),
    /// Inside a file-based catalog.
    Inline,
}

impl Layout {
    pub(crate) fn folder(&self) -> Option<&Entry> {
        match self {
            Layout::Manifests(folder) | Layout::PackageVersion(folder) => Some(folder),
            Layout::Lone | Layout::Inline => None,
        }
    }

    pub(crate) fn is_lone(&self) -> bool {
        matches!(self, Layout::Lone)
    }
}

/// Whether `folder` is called `manifests`, as the one in a bundle is.
pub(crate) fn is_manifests_folder(folder: &Entry) -> bool {
    folder
        .path
        .file_name()
        .or(folder.real.file_name())
        .is_some_and(|name| name == "manifests")
}

#[derive(Clone)]
pub(crate) struct Bundle {
    pub csv: Arc<Document<Csv>>,
    /// The other documents, in order of file name.
    pub shipped: Vec<Manifest>,
    pub layout: Layout,
    pub metadata: Metadata,
    /// A folder among its files, if they were all listed and there is one.
    pub subfolder: Option<Location>,
    /// The kinds that it ships and OLM v0 cannot install, as far as its files were read.
    pub uninstallable: Vec<(String, Location)>,
}

impl Bundle {
    pub(crate) fn lone(csv: Arc<Document<Csv>>) -> Self {
        Self {
            csv,
            shipped: Vec::new(),
            layout: Layout::Lone,
            metadata: Metadata::default(),
            subfolder: None,
            uninstallable: Vec::new(),
        }
    }

    /// The package, or where none is stated the CSV's name without its version.
    pub(crate) fn operator(&self) -> &str {
        if self.metadata.package.is_empty() {
            name_stem(&self.csv.name)
        } else {
            &self.metadata.package
        }
    }

    /// Of its manifests, and of the metadata that places it in a package.
    pub(crate) fn fingerprint(&self, files: &Files) -> Fingerprint {
        let mut parts: Vec<Fingerprint> = self
            .shipped
            .iter()
            .map(|manifest| manifest.header().digest)
            .collect();
        if let Some(folder) = self.layout.folder() {
            let above = files.parent_of(folder);
            let metadata = files
                .list(&files.find_in(&above, "metadata"))
                .unwrap_or_default();
            let publishing = files.find_in(&files.parent_of(&above), "ci.yaml");
            parts.extend(
                metadata
                    .iter()
                    .chain([&publishing])
                    .filter(|file| file.is_file())
                    .map(|file| files.fingerprint(file)),
            );
        }
        Fingerprint::of((self.csv.digest, &self.metadata, Fingerprint::of_all(parts)))
    }

    /// The bundle that `manifests` make up. It must have exactly one CSV.
    pub(super) fn new(
        manifests: Vec<Manifest>,
        layout: Layout,
        metadata: Metadata,
        at: &Location,
    ) -> Result<Self, Diagnostic> {
        let (mut csvs, mut shipped) = (Vec::new(), Vec::new());
        for manifest in manifests {
            match manifest {
                Manifest::Csv(csv) => csvs.push(csv),
                Manifest::Unparsed(unparsed) if unparsed.may_be.contains(&ManifestKind::Csv) => {
                    return Err(unparsed.error.clone());
                }
                // OLM does not convert it, and goes by the lookalike that comes with it.
                Manifest::Rbac(converted) if openshift::is_old_rbac(&converted) => {}
                other => shipped.push(other),
            }
        }
        let csv = csvs.first().cloned().ok_or_else(|| without_csv(at))?;
        match csvs.iter().find(|other| other.digest != csv.digest) {
            Some(other) if other.name == csv.name => Err(given_twice(&csv, other)),
            Some(other) => Err(Diagnostic::error(
                Code::Bundle,
                "one bundle holds two ClusterServiceVersions",
            )
            .at(&csv.at)
            .at(&other.at)
            .help("give each its own folder, or leave one out with --exclude")),
            None => Ok(Self {
                csv,
                shipped,
                layout,
                metadata,
                subfolder: None,
                uninstallable: Vec::new(),
            }),
        }
    }
}

/// A bundle's folder, of which only the metadata has been read.
#[derive(Clone)]
pub(super) struct BundleFolder {
    pub folder: Entry,
    pub is_package_version: bool,
    pub metadata: Metadata,
}

impl BundleFolder {
    pub(crate) fn of(bundle: &Bundle, metadata: Metadata) -> Option<Self> {
        let is_package_version = matches!(bundle.layout, Layout::PackageVersion(_));
        Some(Self {
            folder: bundle.layout.folder()?.clone(),
            is_package_version,
            metadata,
        })
    }

    /// Stops at the file that has the CSV.
    pub(crate) fn read_csv(&self, files: &Files, reader: Reader) -> Result<Bundle, Diagnostic> {
        let mut children = self.list(files)?;
        children.retain(Entry::is_file);
        children.sort_by_cached_key(|child| {
            let name = child
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            ["clusterserviceversion", "csv"].map(|hint| !name.contains(hint))
        });
        let mut contents = children
            .iter()
            .map(|child| reader.file(files, child).manifests);
        let with_csv = contents.find(|manifests| {
            manifests
                .iter()
                .any(|manifest| manifest.may_be(ManifestKind::Csv))
        });
        self.bundle(files, with_csv.unwrap_or_default())
    }

    pub(crate) fn read_whole(&self, files: &Files, reader: Reader) -> Result<Bundle, Diagnostic> {
        let mut children = self.list(files)?;
        let subfolder = children
            .iter()
            .find(|child| child.is_folder())
            .map(|child| files.location(&child.path));
        // What cannot be reached is read all the same, to become an error.
        children.retain(|child| child.is_file() || child.is_blocked());
        let parsed = parallel::map(&children, |child| reader.file(files, child));
        let uninstallable = parsed
            .iter()
            .filter_map(|file| file.uninstallable.clone())
            .collect();
        let manifests = parsed.into_iter().flat_map(|file| file.manifests).collect();
        Ok(Bundle {
            subfolder,
            uninstallable,
            ..self.bundle(files, manifests)?
        })
    }

    fn list(&self, files: &Files) -> Result<Vec<Entry>, Diagnostic> {
        files
            .list(&self.folder)
            .map_err(|obstacle| files.error(&self.folder, &obstacle))
    }

    pub(crate) fn bundle(
        &self,
        files: &Files,
        manifests: Vec<Manifest>,
    ) -> Result<Bundle, Diagnostic> {
        let folder = self.folder.clone();
        let layout = if self.is_package_version {
            Layout::PackageVersion(folder)
        } else {
            Layout::Manifests(folder)
        };
        Bundle::new(
            manifests,
            layout,
            self.metadata.clone(),
            &files.location(&self.folder.path),
        )
    }
}

pub(super) fn without_csv(at: &Location) -> Diagnostic {
    Diagnostic::error(Code::Bundle, "this bundle has no ClusterServiceVersion")
        .at(at)
        .help("restore its file, or leave the bundle out with --exclude")
}
