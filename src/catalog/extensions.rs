//! OLM v1: the bundle for a ClusterExtension.

use std::sync::Arc;

use super::package::{Basis, Entry};
use super::range::{Range, Syntax};
use super::resolver::{Resolver, stale_pin};
use super::source::{Listing, Source};
use super::{Layout, Route, Selection};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message, values};
use crate::input::{Document, Kind, Manifest, Reader};
use crate::manifests::olm::{CatalogFilter, ClusterExtension};
use crate::rbac::selector;
use crate::settings::Choice;

/// The label that OLM gives each ClusterCatalog.
const NAME_LABEL: &str = "olm.operatorframework.io/metadata.name";

impl<'a> Resolver<'a> {
    pub(super) fn extension(
        &'a self,
        extension: Manifest<ClusterExtension>,
        document: Arc<Document>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Selection>, Diagnostic> {
        let (at, filter) = (extension.at(), &extension.spec.source.catalog);
        extension.warn_of_unknown_keys("OLM", diagnostics);
        if filter.package_name.is_empty() {
            return Err(Diagnostic::error(
                Code::InvalidObject,
                "this ClusterExtension has no `spec.source.catalog.packageName`",
            )
            .help("name its package"));
        }
        if self.is_skipped(&filter.package_name, at, diagnostics) {
            return Ok(None);
        }
        let mut listings = Vec::new();
        for source in self.selected_sources(filter) {
            listings.extend(source.find(&filter.package_name, None, "")?);
        }
        let (mut candidates, mut first_error) = (Vec::new(), None);
        for listing in &listings {
            match self.best_fit(listing, extension, diagnostics) {
                Ok(entry) => {
                    candidates.push(((entry.is_deprecated, -self.priority(listing.source.name)), listing, entry))
                }
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        candidates.sort_by_key(|(rank, ..)| *rank);
        let (listing, entry) = match &candidates[..] {
            [] => return Err(first_error.unwrap_or_else(|| self.unknown_package(&filter.package_name, ""))),
            // Every source includes the input, and that is not a tie.
            [(rank, first, entry), (next_rank, second, other), ..] if rank == next_rank && entry.at != other.at => {
                return Err(Diagnostic::error(
                    Code::OlmV1,
                    message!(
                        "the package {} is in the catalogs {} and {}, which have the same priority",
                        filter.package_name,
                        first.source.name,
                        second.source.name
                    ),
                )
                .help("OLM refuses this too; set `spec.source.catalog.selector`, or a ClusterCatalog's `priority`"));
            }
            [(_, listing, entry), ..] => (listing, entry),
        };
        if let Some(requirement) = entry.requires.first() {
            return Err(Diagnostic::error(
                Code::OlmV1,
                message!("OLM v1 refuses a bundle with dependencies, and {} depends on {}", entry.name, requirement),
            )
            .help("install it with a Subscription, or choose a version without dependencies"));
        }

        // The installer account needs the name of every object, not only of the RBAC.
        let kinds = [self.reader.kinds, &[Kind::ANY]].concat();
        let reader = Reader::new(&kinds);
        let mut previous = None;
        if let Some(installed) =
            Choice::of(&self.settings.upgrade_from, &filter.package_name).filter(|installed| *installed != entry.name)
        {
            previous = Some(Box::new(listing.fetch(listing.package.entry(installed)?, &reader, diagnostics)?));
        }
        let why = match Choice::of(&self.settings.pin, &filter.package_name) {
            Some(_) => "it is pinned",
            None => "it is the highest version that the ClusterExtension allows",
        };
        let bundle = self.fetch(listing, entry, &reader, &why.into(), at, diagnostics);
        if let Some(Layout::Manifests(folder)) = bundle.as_ref().map(|bundle| &bundle.layout)
            && let Some(nested) = self.files.list(folder)?.iter().find(|path| self.files.is_folder(path))
        {
            return Err(Diagnostic::error(Code::OlmV1, "OLM v1 refuses a bundle with a folder inside `manifests/`")
                .at(&self.files.location(nested))
                .help("remove it"));
        }
        Ok(bundle.map(|bundle| Selection { bundle, route: Route::Extension { document, previous } }))
    }

    fn selected_sources(&'a self, filter: &CatalogFilter) -> Vec<Source<'a>> {
        let mut sources = self.named_sources();
        sources.retain(|source| {
            let catalog = self.catalog_object(source.name);
            let mut labels = catalog.map(|catalog| catalog.metadata.labels.clone()).unwrap_or_default();
            labels.insert(NAME_LABEL.into(), source.name.into());
            catalog.is_none_or(|catalog| catalog.spec.availability_mode != "Unavailable")
                && selector::matches(&filter.selector, &labels)
        });
        if sources.is_empty() { vec![self.source("")] } else { sources }
    }

    /// The default channel and the upgrade edges play no part in a first install.
    fn best_fit<'l>(
        &self,
        listing: &'l Listing,
        extension: Manifest<ClusterExtension>,
        diagnostics: &mut Diagnostics,
    ) -> Result<&'l Entry, Diagnostic> {
        let (package, filter) = (&listing.package, &extension.spec.source.catalog);
        if let Some(pin) = Choice::of(&self.settings.pin, &package.name) {
            let entry = package.entry(pin)?;
            if !filter.version.is_empty() && !entry.is_in(&filter.version, Syntax::Extension) {
                diagnostics.push(stale_pin(pin).at(extension.at()));
            }
            return Ok(entry);
        }
        let mut fitting = package.by_version();
        if !filter.version.is_empty() {
            let range = Range::parse(&filter.version, Syntax::Extension).ok_or_else(|| {
                Diagnostic::error(Code::OlmV1, message!("{} is not a version range", filter.version))
                    .help("write it like 1.2.3, 1.2.x, ~1.2 or >=1.2, <2")
            })?;
            fitting.retain(|entry| entry.version.as_ref().is_some_and(|version| range.contains(version)));
        }
        if package.basis != Basis::Unknown {
            let channels = package
                .channels
                .iter()
                .filter(|(name, _)| filter.channels.is_empty() || filter.channels.contains(name));
            let members: Vec<_> = channels.flat_map(|(_, channel)| &channel.members).collect();
            let installed = Choice::of(&self.settings.upgrade_from, &package.name)
                .filter(|_| filter.upgrade_constraint_policy != "SelfCertified");
            let installed = installed.map(|installed| package.entry(installed)).transpose()?;
            let reachable = members.iter().filter(|member| {
                installed.is_none_or(|installed| member.name == installed.name || member.succeeds(installed))
            });
            let reachable: foldhash::HashSet<&str> = reachable.map(|member| member.name.as_str()).collect();
            fitting.retain(|entry| reachable.contains(entry.name.as_str()));
        }
        fitting.sort_by_key(|entry| entry.is_deprecated);
        let best = if package.basis == Basis::Unknown {
            self.only_fit(package, &fitting, extension.at(), diagnostics)
        } else {
            fitting.first().copied()
        };
        best.ok_or_else(|| {
            let versions =
                package.by_version().into_iter().filter_map(|entry| Some(entry.version.as_ref()?.to_string()));
            Diagnostic::error(
                Code::MissingBundle,
                message!(
                    "no bundle of {} fits this ClusterExtension's `version`, `channels` and upgrade path",
                    package.name
                ),
            )
            .help(message!(
                "add the bundle with --catalog; at hand are the versions {} in the channels {}",
                values(versions),
                values(package.channels.keys())
            ))
        })
    }
}
