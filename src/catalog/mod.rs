//! Finds the bundles in the input, picks one for each Subscription and ClusterExtension, and
//! reads only those.

pub mod bundle;
mod extensions;
mod file_based;
mod from_bundles;
mod namespaces;
mod package;
pub mod range;
mod shelf;
mod source;
mod subscriptions;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use bundle::{Bundle, Layout};
pub use namespaces::Namespaces;

use self::package::{Entry, Package};
use self::shelf::Shelf;
use self::source::{Listing, Source};
use crate::diagnostic::{Diagnostic, Diagnostics, Location};
use crate::input::{self, Document, Documents, Files, Manifest, Reader};
use crate::manifests::csv::{Csv, name_stem};
use crate::manifests::olm::{CatalogObject, ClusterExtension, Subscription};
use crate::settings::{Choice, Purpose, Settings};
use crate::text::quoted;

/// A bundle that will be installed.
pub struct Selection {
    pub bundle: Bundle,
    pub route: Route,
}

pub enum Route {
    /// It stands in the input, and nothing subscribes to its package.
    Direct,
    /// `namespace` is empty if the Subscription has none.
    Subscription { name: String, namespace: String, at: Location },
    /// `previous` is the bundle that it upgrades from.
    Extension { document: Arc<Document>, previous: Option<Box<Bundle>> },
}

/// What the input holds for OLM.
pub struct Offered<'a> {
    pub documents: &'a Documents,
    pub bundles: Vec<Bundle>,
    /// The input's files that hold entries of a file-based catalog.
    pub catalog_files: Vec<PathBuf>,
}

pub fn select(
    files: &Files,
    reader: Reader,
    offered: Offered,
    settings: &Settings,
    purpose: Purpose,
    diagnostics: &mut Diagnostics,
) -> Vec<Selection> {
    let Offered { documents, bundles, catalog_files } = offered;
    // Any document that might be a CSV and is still here did not parse.
    documents.of::<Csv>().filter_map(Document::parse_error).for_each(|error| diagnostics.push(error.clone()));
    let subscriptions = documents.read::<Subscription>(settings.namespace_for(""), diagnostics);
    let extensions =
        input::distinct::<ClusterExtension>(documents.of::<ClusterExtension>(), |_| String::new(), diagnostics);
    let requested = subscriptions.iter().map(|subscription| &subscription.spec.package);
    let mut requested: BTreeSet<String> = requested
        .chain(extensions.iter().map(|extension| &extension.spec.source.catalog.package_name))
        .cloned()
        .collect();

    let mut resolver = Resolver { files, reader, settings, purpose, shelves: Vec::new(), catalog_objects: Vec::new() };
    if !requested.is_empty() {
        resolver.shelves.push(Shelf::of_input(files, reader, bundles.clone(), catalog_files));
        resolver
            .shelves
            .extend(settings.catalog.iter().map(|catalog| Shelf::open(files, reader, catalog, diagnostics)));
    }
    if settings.catalog.iter().any(|catalog| catalog.source.is_some()) {
        resolver.catalog_objects = documents.read::<CatalogObject>(None, diagnostics);
    }
    let (mut selections, namespaces) = (Vec::new(), Namespaces::new(documents, settings));
    if diagnostics.ok(check_sources(&subscriptions, settings)).is_some() {
        let mut by_namespace: BTreeMap<Option<&str>, Vec<Manifest<Subscription>>> = BTreeMap::new();
        for subscription in &subscriptions {
            by_namespace.entry(namespaces.of(&subscription.document.namespace, None)).or_default().push(*subscription);
        }
        selections.extend(by_namespace.values().flat_map(|together| resolver.subscriptions(together, diagnostics)));
    }
    for document in documents.0.iter().filter(|document| document.is::<ClusterExtension>()) {
        if let Some(&extension) = extensions.iter().find(|extension| std::ptr::eq(extension.document, &**document)) {
            let selected = resolver.extension(extension, document.clone(), diagnostics);
            selections.extend(diagnostics.ok(selected.map_err(|error| error.at(extension.at()))).flatten());
        }
    }

    // The other versions of whatever was picked, by package or by the name of its CSV, are only content.
    // A mere dependency does not displace an install of its own in another namespace.
    let mut picked = BTreeSet::new();
    for Selection { bundle, route } in &selections {
        let namespace =
            if let Route::Subscription { namespace, .. } = route { namespaces.of(namespace, None) } else { None };
        for operator in [bundle.operator(), name_stem(&bundle.csv.name)] {
            picked.extend([None, namespace].map(|namespace| (operator, namespace)));
        }
    }
    let stems: BTreeSet<&str> = selections
        .iter()
        .filter(|selection| requested.contains(selection.bundle.operator()))
        .map(|selection| name_stem(&selection.bundle.csv.name))
        .collect();
    let is_content = |bundle: &Bundle| {
        requested.contains(bundle.operator())
            || (bundle.metadata.package.is_empty() && stems.contains(bundle.operator()))
            || picked.contains(&(bundle.operator(), namespaces.of("", Some(bundle))))
    };
    let direct: Vec<Bundle> = bundles.into_iter().filter(|bundle| !is_content(bundle)).collect();
    requested.extend(selections.iter().map(|selection| selection.bundle.operator().to_owned()));
    for pin in settings.pin.iter().filter(|pin| !requested.contains(&pin.package)) {
        let mut versions = direct.iter().filter(|bundle| bundle.operator() == pin.package).peekable();
        if versions.peek().is_none() {
            diagnostics.push(
                Diagnostic::warning(format!("nothing installs the pinned package {:?}", pin.package))
                    .help("check its spelling"),
            );
        } else if versions.all(|bundle| bundle.csv.name != pin.csv) {
            diagnostics.push(Diagnostic::error(format!("the input has no bundle {:?}", pin.csv)).help("correct --pin"));
        }
    }
    for bundle in direct {
        let is_other_version = Choice::of(&settings.pin, bundle.operator()).is_some_and(|pin| pin != bundle.csv.name);
        if !is_other_version && !resolver.is_skipped(bundle.operator(), &bundle.csv.at, diagnostics) {
            selections.push(Selection { bundle, route: Route::Direct });
        }
    }
    selections
}

/// The same package can hold different bundles in two catalogs, so they must not be confused.
fn check_sources(subscriptions: &[Manifest<Subscription>], settings: &Settings) -> Result<(), Diagnostic> {
    let wanted = subscriptions
        .iter()
        .filter(|subscription| !settings.skips(&subscription.spec.package) && !subscription.spec.source.is_empty());
    let sources: BTreeMap<&String, &Location> =
        wanted.map(|subscription| (&subscription.spec.source, subscription.at())).collect();
    if sources.len() > 1 && settings.catalog.iter().any(|catalog| catalog.source.is_none()) {
        return Err(Diagnostic::error(format!(
            "the Subscriptions name several sources ({}), and a catalog is tied to none",
            quoted(sources.keys())
        ))
        .at_each(sources.into_values())
        .help("say which is which: --catalog SOURCE=PATH"));
    }
    Ok(())
}

fn stale_pin(csv: &str) -> Diagnostic {
    Diagnostic::warning(format!(
        "the pinned bundle {csv:?} is outside the channel or version that is asked for, so OLM would not install it"
    ))
    .help("check --pin")
}

struct Resolver<'a> {
    files: &'a Files,
    reader: Reader<'a>,
    settings: &'a Settings,
    purpose: Purpose,
    shelves: Vec<Shelf<'a>>,
    catalog_objects: Vec<Manifest<'a, CatalogObject>>,
}

impl<'a> Resolver<'a> {
    /// The shelves given this name, with those that have none.
    fn source(&'a self, name: &'a str) -> Source<'a> {
        let shelves = self.shelves.iter().filter(|shelf| shelf.source.as_ref().is_none_or(|source| source == name));
        Source { name, shelves: shelves.collect(), files: self.files, settings: self.settings }
    }

    /// By priority, then by name.
    fn named_sources(&'a self) -> Vec<Source<'a>> {
        let names = self.shelves.iter().filter_map(|shelf| shelf.source.as_deref());
        let ranked: BTreeSet<(i128, &str)> = names.map(|name| (-self.priority(name), name)).collect();
        ranked.into_iter().map(|(_, name)| self.source(name)).collect()
    }

    fn catalog_object(&self, name: &str) -> Option<&CatalogObject> {
        self.catalog_objects.iter().find(|catalog| catalog.name() == name).map(|catalog| catalog.value)
    }

    fn priority(&self, source: &str) -> i128 {
        self.catalog_object(source).map_or(0, |catalog| catalog.spec.priority.into())
    }

    fn is_skipped(&self, package: &str, at: &Location, diagnostics: &mut Diagnostics) -> bool {
        let skipped = self.settings.skips(package);
        if skipped {
            diagnostics
                .push(Diagnostic::incomplete(format!("the package {package:?} is left out by --skip-package")).at(at));
        }
        skipped
    }

    fn unknown_package(&self, package: &str, source: &str) -> Diagnostic {
        let is_named = |shelf: &Shelf| shelf.source.is_some();
        let for_source = if source.is_empty() || !self.shelves.iter().any(is_named) {
            String::new()
        } else {
            format!(" for the source {source:?}")
        };
        Diagnostic::error(format!("no bundle or catalog at hand{for_source} has the package {package:?}")).help(
            "add its catalog and bundle with --catalog (`oc image extract INDEX --path /configs/PACKAGE/:DIR` \
             fetches the catalog), or leave it out with --skip-package",
        )
    }

    /// Without channels, a choice is certain only if there is no other. `fitting` has the likeliest first.
    fn only_fit<'e>(
        &self,
        package: &Package,
        fitting: &[&'e Entry],
        at: &Location,
        diagnostics: &mut Diagnostics,
    ) -> Option<&'e Entry> {
        let likeliest = *fitting.first()?;
        if fitting.len() > 1 {
            let refusal = Diagnostic::error(format!(
                "several bundles of {:?} fit, and their annotations do not say which one the catalog offers: {}",
                package.name,
                quoted(fitting.iter().map(|entry| &entry.name))
            ))
            .at(at)
            .help("add the package's file-based catalog with --catalog, or choose with --pin PACKAGE=CSV");
            diagnostics.push(
                self.purpose.guess(refusal, format!("{:?} is the bundle that the catalog offers", likeliest.name)),
            );
        } else if Choice::of(&self.settings.pin, &package.name).is_none() {
            diagnostics.push(
                Diagnostic::assumption(format!(
                    "{:?}, the only fitting bundle at hand, is the one that the catalog offers",
                    likeliest.name
                ))
                .at(at),
            );
        }
        Some(likeliest)
    }

    fn fetch(
        &self,
        listing: &Listing,
        entry: &Entry,
        reader: &Reader,
        why: &str,
        at: &Location,
        diagnostics: &mut Diagnostics,
    ) -> Option<Bundle> {
        diagnostics.push(
            Diagnostic::note(format!("chose {:?} for the package {:?}: {why}", entry.name, entry.package)).at(at),
        );
        if entry.is_deprecated {
            diagnostics.push(Diagnostic::warning(format!("the catalog marks {:?} as deprecated", entry.name)).at(at));
        }
        let bundle = listing.fetch(entry, reader, diagnostics);
        diagnostics.ok(bundle.map_err(|error| error.at(at)))
    }
}
