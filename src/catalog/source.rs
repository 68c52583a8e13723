//! A catalog source: the shelves that stand for one catalog, joined by package and CSV name.

use std::collections::BTreeSet;

use super::bundle::{self, Bundle, Layout, Metadata};
use super::file_based::{self, Content, Inline, Record};
use super::from_bundles;
use super::package::{Api, Basis, Entry, Package};
use super::shelf::Shelf;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message};
use crate::input::{self, Files, Reader, given_twice};
use crate::manifests::csv::Csv;
use crate::settings::{Choice, Settings};
use crate::yaml::KeyCase;

#[derive(Clone)]
pub struct Source<'a> {
    /// Empty for the catalogs that were given no name.
    pub name: &'a str,
    pub shelves: Vec<&'a Shelf<'a>>,
    pub files: &'a Files,
    pub settings: &'a Settings,
}

/// A package, with what is needed to fetch any of its bundles.
pub struct Listing<'a> {
    pub package: Package,
    pub source: Source<'a>,
    records: Vec<Record>,
}

impl<'a> Source<'a> {
    /// Looks a package up. `channel` allows a shortcut: see [`Shelf::records`].
    /// A bundle that states no package belongs to it if it is named after it, or is `named_csv`.
    pub fn find(&self, name: &str, channel: Option<&str>, named_csv: &str) -> Result<Option<Listing<'a>>, Diagnostic> {
        let mut records = Vec::new();
        for shelf in &self.shelves {
            records.extend(shelf.records(name, channel)?);
        }
        let package = match file_based::assemble(name, &records)? {
            Some(package) if !package.channels.is_empty() => Some(package),
            rendered => {
                let named = [named_csv, Choice::of(&self.settings.pin, name).unwrap_or_default()];
                let mut bundles = self.labelled(name).collect::<Result<Vec<_>, _>>()?;
                bundles
                    .extend(self.unlabelled(|bundle| bundle.operator() == name || named.contains(&&*bundle.csv.name))?);
                match (from_bundles::package(self.files, name, &bundles)?, rendered) {
                    (package, None) => package,
                    // Bundles rendered from their images are in no channel, so none can be trusted.
                    (package, Some(mut rendered)) => {
                        rendered.entries.extend(package.into_iter().flat_map(|package| package.entries));
                        Some(Package { basis: Basis::Unknown, ..rendered })
                    }
                }
            }
        };
        Ok(package.map(|package| Listing { package, source: self.clone(), records }))
    }

    pub fn providers(&self, api: &Api, with_folders: bool) -> Result<BTreeSet<String>, Diagnostic> {
        let packages = self.shelves.iter().map(|shelf| shelf.providers(api, with_folders));
        Ok(packages.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    pub fn has_in_input(&self, package: &str) -> bool {
        self.shelves.iter().any(|shelf| shelf.is_input && !shelf.bundles(package).is_empty())
    }

    fn labelled(&self, package: &str) -> impl Iterator<Item = Result<Bundle, Diagnostic>> {
        self.shelves.iter().flat_map(move |shelf| shelf.bundles(package))
    }

    fn unlabelled(&self, wanted: impl Fn(&Bundle) -> bool) -> Result<Vec<Bundle>, Diagnostic> {
        let mut bundles = Vec::new();
        for shelf in &self.shelves {
            bundles.extend(shelf.unlabelled_bundles()?.into_iter().filter(&wanted));
        }
        Ok(bundles)
    }
}

impl Listing<'_> {
    /// Reads the whole bundle of `entry`.
    pub fn fetch(&self, entry: &Entry, reader: &Reader, diagnostics: &mut Diagnostics) -> Result<Bundle, Diagnostic> {
        let bundle = self.find_content(entry, reader, diagnostics)?;
        // An overlay changes a lone copy's metadata, so only what it grants must be the same.
        let granted = |bundle: &Bundle| {
            let strategy = bundle.csv.read::<Csv>(KeyCase::Folded).ok()?.value.strategy();
            serde_json::to_string(&[&strategy.permissions, &strategy.cluster_permissions]).ok()
        };
        let in_input =
            self.source.shelves.iter().filter(|shelf| shelf.is_input).flat_map(|shelf| shelf.bundles("")).flatten();
        match in_input.into_iter().find(|copy| copy.csv.name == entry.name && granted(copy) != granted(&bundle)) {
            Some(copy) => Err(given_twice(&bundle.csv, &copy.csv)),
            None => Ok(bundle),
        }
    }

    fn find_content(
        &self,
        entry: &Entry,
        reader: &Reader,
        diagnostics: &mut Diagnostics,
    ) -> Result<Bundle, Diagnostic> {
        let files = self.source.files;
        let metadata = Metadata { package: entry.package.clone(), ..Metadata::default() };
        if let Some(inline) = self.inline(entry) {
            let documents = inline.load(files, reader)?;
            // Some catalogs inline a few objects and leave out the CSV.
            if documents.iter().any(|document| document.is::<Csv>()) {
                return Bundle::new(documents, Layout::Inline, metadata, &entry.at);
            }
        }
        let (readable, broken): (Vec<_>, Vec<_>) = self.source.labelled(&entry.package).partition(Result::is_ok);
        let mut copies: Vec<Bundle> =
            readable.into_iter().flatten().filter(|bundle| bundle.csv.name == entry.name).collect();
        if copies.is_empty() {
            copies = self.source.unlabelled(|bundle| bundle.csv.name == entry.name)?;
        }
        copies.sort_by_key(|copy| copy.layout == Layout::Lone);
        let Some(bundle) = copies.first() else {
            broken.into_iter().for_each(|bundle| drop(diagnostics.ok(bundle)));
            return Err(missing_content(entry));
        };
        if let Some(other) = copies.iter().find(|other| other.csv.digest != bundle.csv.digest) {
            return Err(given_twice(&bundle.csv, &other.csv));
        }
        let folders = copies.iter().filter(|copy| copy.layout != Layout::Lone);
        let mut whole = folders.map(|copy| Bundle::load(files, reader, &copy.layout, &metadata, false));
        if let Some(first) = whole.next().transpose()? {
            let shipped =
                |bundle: &Bundle| bundle.shipped.iter().map(|document| document.digest).collect::<BTreeSet<_>>();
            return match whole.collect::<Result<Vec<_>, _>>()?.iter().find(|other| shipped(other) != shipped(&first)) {
                Some(other) => Err(Diagnostic::error(
                    Code::Duplicate,
                    message!("the bundle {} is given twice, shipping different objects", entry.name),
                )
                .at(&first.csv.at)
                .at(&other.csv.at)
                .help("keep one")),
                None => Ok(first),
            };
        }
        warn_of_rbac_beside(files, reader, bundle, diagnostics);
        Ok(Bundle { metadata, ..bundle.clone() })
    }

    fn inline(&self, entry: &Entry) -> Option<&Inline> {
        self.records.iter().find_map(|record| match &record.content {
            Content::Bundle(_, inline) if record.name == entry.name => inline.as_ref(),
            _ => None,
        })
    }
}

/// Extracting `/manifests/` from an image can drop the files straight into a folder of another name.
fn warn_of_rbac_beside(files: &Files, reader: &Reader, lone: &Bundle, diagnostics: &mut Diagnostics) {
    let path = std::path::Path::new(&lone.csv.at.source.name);
    if matches!(lone.csv.at.source.form, crate::diagnostic::Form::Built(_)) || !files.is_file(path) {
        return;
    }
    let siblings = files.list(&input::parent(path)).unwrap_or_default();
    let siblings = siblings.iter().filter(|sibling| input::has_manifest_extension(sibling) && files.is_file(sibling));
    if siblings.flat_map(|sibling| reader.file(files, sibling).documents).any(|document| bundle::is_rbac(&document)) {
        diagnostics.push(
            Diagnostic::incomplete(Code::Bundle, "the RBAC files beside this CSV are not counted as shipped with it")
                .at(&lone.csv.at)
                .help("if they are one bundle, move them into a folder named `manifests`"),
        );
    }
}

fn missing_content(entry: &Entry) -> Diagnostic {
    let is_reference = |image: &str| {
        image.starts_with(|c: char| c.is_ascii_alphanumeric())
            && image.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-/:@".contains(&b))
    };
    // The command is for pasting into a shell, so it takes nothing but a plain image reference.
    let image = if is_reference(&entry.image) { message!("{}", entry.image) } else { "IMAGE".into() };
    Diagnostic::error(
        Code::MissingBundle,
        message!(
            "the catalog lists the bundle {} without its permissions, which are in the image {}",
            entry.name,
            entry.image
        ),
    )
    .at(&entry.at)
    .help(message!(
        "extract it, and add `--catalog bundle`: mkdir bundle && oc image extract {} --path /:bundle",
        image
    ))
}
