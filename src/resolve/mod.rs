//! Picks a bundle for each Subscription and ClusterExtension, as OLM would.
//!
//! Everything here is a pure function of the request and the index. Where the index does not say
//! enough yet, the answer is a list of what it lacks: the caller supplies that, and asks again.

mod dependencies;
mod direct;
mod extensions;
mod images;
mod namespaces;
mod resolver;
mod subscriptions;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::resolver::Resolver;
use crate::catalog::{Bundle, Index, Lack};
use crate::diagnostic::Diagnostics;
use crate::dump::Dump;
use crate::mode::Mode;
use crate::model::Valid;
use crate::model::olm::{CatalogObject, ClusterExtension, Subscription};
use crate::model::registries::Registries;
use crate::settings::Facts;

pub(crate) use direct::installed_directly;
pub(crate) use images::{Images, default_priority};
pub(crate) use namespaces::Namespaces;

/// A bundle that will be installed.
pub(crate) struct Selection<'a> {
    pub bundle: Bundle,
    pub route: Route<'a>,
}

pub(crate) enum Route<'a> {
    /// It stands in the input, and nothing subscribes to its package.
    Direct,
    /// For a dependency, `subscription` is the one that led to it, and `name` that of the one which
    /// OLM makes.
    Subscription {
        name: String,
        subscription: Valid<'a, Subscription>,
        /// OLM goes on to this bundle from the startingCSV, which is selected too.
        is_upgrade: bool,
    },
    /// `previous` is the bundle that it upgrades from.
    Extension {
        extension: Valid<'a, ClusterExtension>,
        previous: Option<Box<Bundle>>,
    },
}

pub(crate) struct Request<'a> {
    pub subscriptions: Vec<Valid<'a, Subscription>>,
    pub extensions: Vec<Valid<'a, ClusterExtension>>,
    /// CatalogSources and ClusterCatalogs.
    pub catalog_objects: Vec<Valid<'a, CatalogObject>>,
    /// Among them is OpenShift's OperatorHub.
    pub registries: Vec<Valid<'a, Registries>>,
    pub has_lock: bool,
    pub namespaces: Namespaces<'a>,
    pub facts: &'a Facts,
    pub dump: Option<&'a Dump>,
    pub mode: Mode,
}

pub(crate) struct Resolution<'a> {
    pub selections: Vec<Selection<'a>>,
    pub diagnostics: Diagnostics,
}

impl Request<'_> {
    /// The packages that are asked for by name.
    pub(crate) fn packages(&self) -> BTreeSet<&str> {
        let subscribed = self
            .subscriptions
            .iter()
            .map(|subscription| &subscription.value.spec.package);
        let extended = self
            .extensions
            .iter()
            .map(|extension| &extension.value.spec.source.catalog.package_name);
        subscribed.chain(extended).map(String::as_str).collect()
    }
}

/// The resolution, or else what `index` must hold before there can be one.
pub(crate) fn resolve<'a>(
    request: &Request<'a>,
    index: &Index,
) -> Result<Resolution<'a>, Vec<Lack>> {
    let mut resolver = Resolver::new(request, index);
    let mut by_namespace: BTreeMap<Option<&str>, Vec<Valid<Subscription>>> = BTreeMap::new();
    for subscription in &request.subscriptions {
        let namespace = request
            .namespaces
            .of(&subscription.document.namespace, None);
        by_namespace
            .entry(namespace)
            .or_default()
            .push(*subscription);
    }
    let mut selections = Vec::new();
    for together in by_namespace.values() {
        selections.extend(resolver.subscriptions(together));
    }
    for &extension in &request.extensions {
        let selected = resolver.extension(extension);
        let package = &extension.spec.source.catalog.package_name;
        selections.extend(resolver.record(selected, package, extension.at()).flatten());
    }
    if resolver.lacks.is_empty() {
        Ok(Resolution {
            selections,
            diagnostics: resolver.diagnostics,
        })
    } else {
        Err(resolver.lacks)
    }
}
