//! Bundles and catalogs: an [`Index`] that is plain data, and a reader for each layout that fills
//! it.
//!
//! A catalog can be gigabytes, so it is read no further than resolution asks.

mod bundle;
mod extract;
pub(crate) mod file_based;
mod from_bundles;
mod index;
mod locked;
mod metadata;
mod package;
pub(crate) mod range;
mod reader;
mod requirement;
mod sources;
mod suspicion;

pub(crate) use bundle::{Bundle, Layout};
pub(crate) use extract::{Extracted, extract_bundles};
pub(crate) use index::{BundleQuery, Index, Lack, PackageQuery, ProviderQuery};
pub(crate) use locked::{ImageSource, Locked, Serves};
pub(crate) use metadata::{read_first_document, word_at};
pub(crate) use package::{Basis, BundleInfo, Package};
#[cfg(test)]
pub(crate) use package::{Channel, ChannelEntry};
pub(crate) use reader::CatalogReader;
pub(crate) use requirement::{Api, Requirement};
pub(crate) use sources::{Catalogs, Offer};
