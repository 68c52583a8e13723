//! Fills the index. A source is the input and some catalogs, joined by package and CSV name.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::bundle::{Bundle, BundleFolder, Layout};
use super::metadata::Metadata;
use super::package::BrokenBundle;
use super::reader::CatalogReader;
use super::{
    Basis, BundleInfo, BundleQuery, Index, Lack, Locked, Package, PackageQuery, ProviderQuery,
    Serves, file_based, from_bundles,
};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Form, message};
use crate::model::{Manifest, ManifestKind, Reader, given_twice};
use crate::settings::{Input, Patterns};
use crate::tree::{self, Entry, Files};
use crate::yaml::KeyCase;

/// The catalogs of one tree. Each is opened once, however many clusters use it.
pub(crate) struct Catalogs {
    files: Files,
    /// Serves a catalog that `files` lack. So one that is not committed serves a revision too.
    work_tree: Files,
    opened: RefCell<Vec<(PathBuf, Patterns, Rc<CatalogReader>)>>,
}

/// What the input itself has to pick from.
#[derive(Clone, Default)]
pub(crate) struct Offer {
    pub bundles: Vec<Bundle>,
    /// Its files that hold entries of a file-based catalog.
    pub catalog_files: Vec<Entry>,
}

/// The input and the catalogs of one cluster, each with the name of the source that it is tied to.
pub(crate) struct Sources<'a> {
    readers: Vec<(Option<String>, Rc<CatalogReader>)>,
    locked: &'a Locked<'a>,
}

impl Catalogs {
    pub(crate) fn new(files: &Files, work_tree: &Files) -> Self {
        Self {
            files: files.clone(),
            work_tree: work_tree.clone(),
            opened: RefCell::default(),
        }
    }

    pub(crate) fn sources<'a>(
        &self,
        input: &Input,
        offer: Offer,
        locked: &'a Locked<'a>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Sources<'a>, Diagnostic> {
        let of_input = CatalogReader::of_input(
            &input.view(&self.files)?,
            offer.bundles,
            offer.catalog_files,
        );
        let mut readers = vec![(None, Rc::new(of_input))];
        for catalog in &input.catalogs {
            let reader = self.open(&catalog.path, input)?;
            diagnostics.extend(reader.problems.clone());
            readers.push((catalog.source.clone(), reader));
        }
        Ok(Sources { readers, locked })
    }

    fn open(&self, path: &Path, input: &Input) -> Result<Rc<CatalogReader>, Diagnostic> {
        let mut opened = self.opened.borrow_mut();
        if let Some((.., reader)) = opened
            .iter()
            .find(|(other, exclude, _)| other == path && *exclude == input.exclude)
        {
            return Ok(reader.clone());
        }
        let files = if self.files.find(path).is_missing() {
            &self.work_tree
        } else {
            &self.files
        };
        let reader = Rc::new(CatalogReader::open(&input.view(files)?, path));
        opened.push((path.to_owned(), input.exclude.clone(), reader.clone()));
        Ok(reader)
    }
}

impl Sources<'_> {
    pub(crate) fn empty_index(&self) -> Index {
        let images = self
            .locked
            .sources
            .iter()
            .map(|(name, image)| (name.clone(), image.serves));
        let tied = self
            .readers
            .iter()
            .filter_map(|(name, _)| Some((name.clone()?, Serves::Both)));
        Index {
            sources: images.chain(tied).collect(),
            ..Index::default()
        }
    }

    pub(crate) fn supply(&self, lack: Lack, index: &mut Index) {
        match lack {
            Lack::Package(query) => {
                index
                    .packages
                    .entry(query)
                    .or_insert_with_key(|query| self.package(query));
            }
            Lack::Providers(query) => {
                index
                    .providers
                    .entry(query)
                    .or_insert_with_key(|query| self.providers(query));
            }
            Lack::Bundle(query, info) => {
                index.bundles.entry(query).or_insert_with_key(|query| {
                    let mut remarks = Diagnostics::default();
                    let bundle = self.bundle(query, &info, &mut remarks);
                    (remarks.ok(bundle), remarks.into_iter().collect())
                });
            }
        }
    }

    /// A `--catalog` comes before the lock, and the lock before the input: a bundle that a change
    /// adds must not take the place of the catalog's.
    fn package(&self, query: &PackageQuery) -> Result<Option<Package>, Diagnostic> {
        let (local, name) = (self.source(&query.source), &query.source);
        let given = local.given();
        if self.locked.source(name).is_some() && given.package(query)?.is_none() {
            let locked = self.locked.package(name, &query.name)?;
            return locked.map_or_else(|| local.package(query), |package| Ok(Some(package)));
        }
        let found = local.package(query)?;
        if found.is_some() || !given.0.is_empty() {
            return Ok(found);
        }
        // It says that the image is not known.
        self.locked.package(name, &query.name)
    }

    fn providers(&self, query: &ProviderQuery) -> Result<BTreeSet<String>, Diagnostic> {
        let local = self.source(&query.source);
        let mut packages = local.providers(query)?;
        if let Some(key) = self.locked.providers_key(&query.source, query.api.as_ref())
            && (self.locked.has(&key)
                || self.locked.is_asked(&query.source, None)
                || (packages.is_empty() && local.given().0.is_empty()))
        {
            packages.extend(self.locked.providers(key)?.iter().cloned());
        }
        Ok(packages)
    }

    /// Reads the whole bundle.
    fn bundle(
        &self,
        query: &BundleQuery,
        info: &BundleInfo,
        remarks: &mut Diagnostics,
    ) -> Result<Bundle, Diagnostic> {
        let (local, reader) = (self.source(&query.source), Reader::new(query.depth));
        let found = if self.locked.serves(&query.source, &info.package) {
            Err(missing_content(info))
        } else {
            local.find_content(info, reader, remarks)
        };
        let bundle = match found {
            Err(missing) if missing.code == Code::MissingBundle => self
                .locked
                .bundle(&query.source, info, reader)
                .unwrap_or(Err(missing)),
            other => other,
        };
        local.agreeing_with_input(bundle?)
    }

    fn source(&self, name: &str) -> CatalogSource<'_> {
        let serving = self
            .readers
            .iter()
            .filter(|(source, _)| source.as_ref().is_none_or(|source| source == name));
        CatalogSource(serving.map(|(_, reader)| &**reader).collect())
    }
}

struct CatalogSource<'a>(Vec<&'a CatalogReader>);

/// A bundle, with the tree that it is in.
type BundleCopy<'a> = (&'a Files, Bundle);

impl<'a> CatalogSource<'a> {
    /// Without the input.
    fn given(&self) -> Self {
        Self(
            self.0
                .iter()
                .copied()
                .filter(|reader| !reader.is_input)
                .collect(),
        )
    }

    fn package(&self, query: &PackageQuery) -> Result<Option<Package>, Diagnostic> {
        let name = query.name.as_str();
        let mut records = Vec::new();
        for reader in &self.0 {
            records.extend(reader.records(name, query.channel.as_deref())?);
        }
        let mut package = file_based::assemble(name, &records)?;
        if package
            .as_ref()
            .is_none_or(|package| package.channels.is_empty())
        {
            let (mut copies, mut broken) = (Vec::new(), Vec::new());
            for copy in self.labelled(name) {
                match copy {
                    Ok(copy) => copies.push(copy),
                    Err(one) => broken.push(one),
                }
            }
            copies.extend(self.unlabelled(name, |bundle| {
                bundle.operator() == name || query.named_csvs.contains(&bundle.csv.name)
            })?);
            let of_bundles = from_bundles::package(name, &copies, broken)?;
            match &mut package {
                None => package = of_bundles,
                // Bundles rendered from their images are in no channel, so none can be trusted.
                Some(rendered) => {
                    for (name, info) in of_bundles.into_iter().flat_map(|package| package.bundles) {
                        let inline = rendered
                            .bundles
                            .remove(&name)
                            .and_then(|earlier| earlier.inline);
                        rendered.bundles.insert(name, BundleInfo { inline, ..info });
                    }
                    rendered.basis = Basis::Unknown;
                }
            }
        }
        let is_in_input = self
            .0
            .iter()
            .any(|reader| reader.is_input && !reader.bundles(name).is_empty());
        Ok(package.map(|package| Package {
            is_in_input,
            ..package
        }))
    }

    fn providers(&self, query: &ProviderQuery) -> Result<BTreeSet<String>, Diagnostic> {
        let mut packages = BTreeSet::new();
        for reader in &self.0 {
            packages.extend(reader.providers(query.api.as_ref(), query.with_folders)?);
        }
        Ok(packages)
    }

    fn labelled(
        &self,
        package: &str,
    ) -> impl Iterator<Item = Result<BundleCopy<'a>, BrokenBundle>> {
        self.0.iter().flat_map(move |reader| {
            reader
                .bundles(package)
                .into_iter()
                .map(|bundle| Ok((&reader.files, bundle?)))
        })
    }

    fn unlabelled(
        &self,
        package: &str,
        wanted: impl Fn(&Bundle) -> bool,
    ) -> Result<Vec<BundleCopy<'a>>, Diagnostic> {
        let mut copies = Vec::new();
        for reader in &self.0 {
            let bundles = reader
                .unlabelled_bundles(package)?
                .into_iter()
                .filter(&wanted);
            copies.extend(bundles.map(|bundle| (&reader.files, bundle)));
        }
        Ok(copies)
    }

    fn agreeing_with_input(&self, bundle: Bundle) -> Result<Bundle, Diagnostic> {
        // An overlay changes a lone copy's metadata, so only what it grants must be the same.
        let granted = |bundle: &Bundle| {
            let strategy = bundle.csv.read(KeyCase::Folded).ok()?.value.strategy();
            serde_json::to_string(&[&strategy.permissions, &strategy.cluster_permissions]).ok()
        };
        let mut in_input = self
            .0
            .iter()
            .filter(|reader| reader.is_input)
            .flat_map(|reader| reader.bundles(""))
            .flatten();
        match in_input
            .find(|copy| copy.csv.name == bundle.csv.name && granted(copy) != granted(&bundle))
        {
            Some(copy) => Err(given_twice(&bundle.csv, &copy.csv)),
            None => Ok(bundle),
        }
    }

    fn find_content(
        &self,
        info: &BundleInfo,
        reader: Reader,
        remarks: &mut Diagnostics,
    ) -> Result<Bundle, Diagnostic> {
        let metadata = Metadata {
            package: info.package.clone(),
            ..Metadata::default()
        };
        if let Some(inline) = &info.inline
            && let Some(catalog) = self.0.iter().find(|catalog| catalog.has_file(&inline.file))
        {
            let objects = inline.load(&catalog.files, reader)?;
            let uninstallable = objects
                .iter()
                .filter_map(|one| one.uninstallable.clone())
                .collect();
            let manifests: Vec<Manifest> =
                objects.into_iter().flat_map(|one| one.manifests).collect();
            // Some catalogs inline a few objects and leave out the CSV.
            if manifests
                .iter()
                .any(|manifest| manifest.may_be(ManifestKind::Csv))
            {
                let bundle = Bundle::new(manifests, Layout::Inline, metadata, &info.at)?;
                return Ok(Bundle {
                    uninstallable,
                    ..bundle
                });
            }
        }
        let (mut copies, mut broken) = (Vec::new(), Diagnostics::default());
        for copy in self.labelled(&info.package) {
            copies.extend(
                broken
                    .ok(copy.map_err(|one| *one.error))
                    .filter(|(_, bundle)| bundle.csv.name == info.name),
            );
        }
        if copies.is_empty() {
            copies = self.unlabelled(&info.package, |bundle| bundle.csv.name == info.name)?;
        }
        copies.sort_by_key(|(_, copy)| copy.layout.is_lone());
        let Some((files, bundle)) = copies.first() else {
            remarks.extend(broken);
            return Err(missing_content(info));
        };
        if let Some((_, other)) = copies
            .iter()
            .find(|(_, other)| other.csv.digest != bundle.csv.digest)
        {
            return Err(given_twice(&bundle.csv, &other.csv));
        }
        let mut whole = Vec::new();
        for (files, copy) in &copies {
            if let Some(folder) = BundleFolder::of(copy, metadata.clone()) {
                whole.push(folder.read_whole(files, reader)?);
            }
        }
        let Some(first) = whole.first() else {
            remarks.extend(rbac_beside(files, reader, bundle));
            return Ok(Bundle {
                metadata,
                ..bundle.clone()
            });
        };
        let shipped = |bundle: &Bundle| {
            bundle
                .shipped
                .iter()
                .map(|manifest| manifest.header().digest)
                .collect::<BTreeSet<_>>()
        };
        if let Some(other) = whole.iter().find(|other| shipped(other) != shipped(first)) {
            let cause = message!(
                "the bundle {} is given twice, shipping different objects",
                info.name
            );
            return Err(Diagnostic::error(Code::Duplicate, cause)
                .at(&first.csv.at)
                .at(&other.csv.at)
                .help("keep one"));
        }
        Ok(first.clone())
    }
}

/// Extracting `/manifests/` from an image can drop the files straight into a folder of another
/// name.
fn rbac_beside(files: &Files, reader: Reader, lone: &Bundle) -> Option<Diagnostic> {
    let source = &lone.csv.at.source;
    let file = files.find(files.path_named(&source.name));
    if !matches!(source.form, Form::Written) || !file.is_file() {
        return None;
    }
    let siblings = files.list(&files.parent_of(&file)).ok()?;
    let siblings = siblings
        .iter()
        .filter(|sibling| tree::has_manifest_extension(&sibling.path) && sibling.is_file());
    siblings
        .flat_map(|sibling| reader.file(files, sibling).manifests)
        .find(Manifest::may_be_rbac)?;
    let cause = "the RBAC files beside this CSV are not counted as shipped with it";
    let help = "if they are one bundle, move them into a folder named `manifests`";
    Some(
        Diagnostic::incomplete(Code::Bundle, cause)
            .at(&lone.csv.at)
            .help(help),
    )
}

fn missing_content(info: &BundleInfo) -> Diagnostic {
    let cause = message!(
        "the catalog lists the bundle {} without its permissions, which are in the image {}",
        info.name,
        info.image
    );
    Diagnostic::error(Code::MissingBundle, cause)
        .at(&info.at)
        .help("run `rolecast vendor`, or add the bundle with --catalog")
}
