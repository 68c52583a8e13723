//! Bundles and catalogs: an [`Index`] that is plain data, and a reader for each layout that fills
//! it.
//!
//! A catalog can be gigabytes, so it is read no further than resolution asks.

mod bundle;
mod extract;
mod file_based;
mod from_bundles;
mod index;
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
pub(crate) use package::{Basis, BundleInfo, Package};
pub(crate) use requirement::Requirement;
pub(crate) use sources::{Catalogs, Offer};
#[cfg(test)]
pub(crate) use {
    package::{Channel, ChannelEntry},
    requirement::Api,
};
