//! What is known so far of the catalogs, as plain data.
//!
//! A *source* is what a Subscription's `spec.source` names. The empty name stands for the input
//! and the catalogs that were given no name, which are also part of every other source.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::requirement::Api;
use super::{Bundle, BundleInfo, Package, Serves};
use crate::diagnostic::Diagnostic;
use crate::model::Depth;

/// A query that is absent has not been looked up yet.
#[derive(Default)]
pub(crate) struct Index {
    /// Those that have a name.
    pub sources: BTreeMap<String, Serves>,
    /// `None` if the source has no such package.
    pub packages: HashMap<PackageQuery, Result<Option<Package>, Diagnostic>>,
    pub providers: HashMap<ProviderQuery, Result<BTreeSet<String>, Diagnostic>>,
    /// Each with what there is to say about reading it.
    pub bundles: HashMap<BundleQuery, (Option<Bundle>, Vec<Diagnostic>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PackageQuery {
    pub source: String,
    pub name: String,
    /// If only one channel matters, its name, or `""` for the default one. That allows a shortcut.
    pub channel: Option<String>,
    /// A bundle that states no package also belongs to it if it has one of these names.
    pub named_csvs: Vec<String>,
}

/// The packages in which some bundle provides an API, or without one all packages.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProviderQuery {
    pub source: String,
    pub api: Option<Api>,
    /// Whether bundle folders count, beside a file-based catalog's entries and the input.
    pub with_folders: bool,
}

/// The manifests of one bundle.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BundleQuery {
    pub source: String,
    pub package: String,
    pub csv: String,
    pub depth: Depth,
}

/// What resolution needs, and the index does not hold yet.
#[derive(Clone, Debug)]
pub(crate) enum Lack {
    Package(PackageQuery),
    Providers(ProviderQuery),
    /// With the entry that says where it is.
    Bundle(BundleQuery, Box<BundleInfo>),
}
