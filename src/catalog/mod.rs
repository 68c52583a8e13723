//! Finds the bundles in the input, picks one for each Subscription and ClusterExtension, and
//! reads only those.

pub mod bundle;
mod dependencies;
mod direct;
mod extensions;
mod file_based;
mod from_bundles;
mod namespaces;
mod package;
pub mod range;
mod resolver;
mod shelf;
mod source;
mod subscriptions;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use bundle::{Bundle, Layout};
pub use namespaces::Namespaces;

use self::resolver::Resolver;
use self::shelf::Shelf;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, message, values};
use crate::input::{self, Document, Documents, Files, Manifest, Reader};
use crate::manifests::csv::Csv;
use crate::manifests::olm::{CatalogObject, ClusterExtension, Subscription};
use crate::settings::{Purpose, Settings};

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
    let requested: BTreeSet<String> = requested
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

    let direct = direct::bundles(bundles, &requested, &selections, &namespaces, settings, diagnostics);
    let kept = direct.into_iter().filter(|bundle| !resolver.is_skipped(bundle.operator(), &bundle.csv.at, diagnostics));
    selections.extend(kept.map(|bundle| Selection { bundle, route: Route::Direct }));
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
        return Err(Diagnostic::error(
            Code::Catalog,
            message!(
                "the Subscriptions name several sources ({}), and a catalog is tied to none",
                values(sources.keys())
            ),
        )
        .at_each(sources.into_values())
        .help("say which is which: --catalog SOURCE=PATH"));
    }
    Ok(())
}
