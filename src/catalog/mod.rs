//! Bundles and catalogs: an [`Index`] that is plain data, and a reader for each layout that fills it.
//!
//! A catalog can be gigabytes, so it is read no further than resolution asks.

mod bundle;
mod extract;
mod file_based;
mod from_bundles;
mod index;
mod metadata;
mod package;
pub mod range;
mod reader;
mod sources;

pub use bundle::{Bundle, Layout};
pub use extract::{Extracted, extract_bundles};
pub use index::{BundleQuery, Index, Lack, PackageQuery, ProviderQuery};
#[cfg(test)]
pub use package::{Api, Channel, ChannelEntry};
pub use package::{Basis, BundleInfo, Package, Requirement};
pub use sources::{Catalogs, Offer};
