//! OLM v1: the bundle for a ClusterExtension.
//!
//! <https://github.com/operator-framework/operator-controller/blob/df2c201/internal/operator-controller/resolve/catalog.go>

use std::cmp::Reverse;

use foldhash::HashSet;

use super::resolver::{Resolver, Stop, stale_pin};
use super::{Route, Selection};
use crate::catalog::range::{Range, Syntax};
use crate::catalog::{Basis, BundleInfo, Layout, Package};
use crate::diagnostic::{Code, Diagnostic, message, values};
use crate::model::olm::{CatalogFilter, ClusterExtension};
use crate::model::{Depth, Valid};
use crate::rbac::selector;

/// The label that OLM gives each ClusterCatalog.
pub(super) const NAME_LABEL: &str = "olm.operatorframework.io/metadata.name";

struct Candidate<'r> {
    source: &'r str,
    package: &'r Package,
    bundle: &'r BundleInfo,
}

impl<'r, 'a: 'r> Resolver<'r, 'a> {
    pub(super) fn extension(
        &mut self,
        extension: Valid<'a, ClusterExtension>,
    ) -> Result<Option<Selection<'a>>, Stop> {
        let (at, name) = (
            extension.at(),
            &extension.value.spec.source.catalog.package_name,
        );
        extension.warn_of_unknown_keys("OLM", &mut self.diagnostics);
        if name.is_empty() {
            let cause = "this ClusterExtension has no `spec.source.catalog.packageName`";
            return Err(Diagnostic::error(Code::InvalidObject, cause)
                .help("name its package")
                .into());
        }
        if self.is_skipped(name, at) {
            return Ok(None);
        }
        let Candidate {
            source,
            package,
            bundle,
        } = self.best_candidate(extension)?;
        if self.request.facts.pinned(name).is_none() {
            package.check_unrivalled(Some(bundle), "", None)?;
        }
        if let Some(requirement) = bundle.requires.first() {
            let cause = message!(
                "OLM v1 refuses a bundle with dependencies, and {} depends on {}",
                bundle.name,
                requirement
            );
            let help = "install it with a Subscription, or choose a version without dependencies";
            return Err(Diagnostic::error(Code::OlmV1, cause).help(help).into());
        }

        // The installer account needs the name of every object, not only of the RBAC.
        let mut previous = None;
        if let Some(installed) = self
            .request
            .facts
            .installed(name)
            .filter(|installed| *installed != bundle.name)
        {
            let Some(content) =
                self.content(source, package.bundle(installed)?, Depth::Headers, at)
            else {
                return Ok(None);
            };
            previous = Some(Box::new(content));
        }
        let why = match self.request.facts.pinned(name) {
            Some(_) => "it is pinned",
            None => "it is the highest version that the ClusterExtension allows",
        };
        self.note_choice(bundle, &why.into(), at);
        let Some(bundle) = self.content(source, bundle, Depth::Headers, at) else {
            return Ok(None);
        };
        if let (Layout::Manifests(_), Some(subfolder)) = (&bundle.layout, &bundle.subfolder) {
            let cause = "OLM v1 refuses a bundle with a folder inside `manifests/`";
            return Err(Diagnostic::error(Code::OlmV1, cause)
                .at(subfolder)
                .help("remove it")
                .into());
        }
        Ok(Some(Selection {
            bundle,
            route: Route::Extension {
                extension,
                previous,
            },
        }))
    }

    /// Among the catalogs: a bundle that is not deprecated, and then the highest priority.
    fn best_candidate(
        &mut self,
        extension: Valid<ClusterExtension>,
    ) -> Result<Candidate<'r>, Stop> {
        let filter = &extension.spec.source.catalog;
        let (mut candidates, mut first_error) = (Vec::new(), None);
        for source in self.selected_sources(filter) {
            let Some(package) = self.package(source, &filter.package_name, None, "")? else {
                continue;
            };
            match self.best_fit(package, extension) {
                Ok(bundle) => candidates.push(Candidate {
                    source,
                    package,
                    bundle,
                }),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        let rank = |candidate: &Candidate| {
            (
                candidate.bundle.is_deprecated,
                Reverse(self.priority(candidate.source)),
            )
        };
        candidates.sort_by_key(rank);
        // Every source includes the input, and that is not a tie.
        if let [first, second, ..] = &candidates[..]
            && rank(first) == rank(second)
            && first.bundle.at != second.bundle.at
        {
            let cause = message!(
                "the package {} is in the catalogs {} and {}, which have the same priority",
                filter.package_name,
                first.source,
                second.source
            );
            let help = "OLM refuses this too; set `spec.source.catalog.selector`, or a \
                        ClusterCatalog's `priority`";
            return Err(Diagnostic::error(Code::OlmV1, cause).help(help).into());
        }
        let no_fit = || {
            first_error
                .unwrap_or_else(|| self.unknown_package(&filter.package_name, ""))
                .into()
        };
        candidates.into_iter().next().ok_or_else(no_fit)
    }

    fn selected_sources(&self, filter: &CatalogFilter) -> Vec<&'r str> {
        let mut sources = self.named_sources();
        sources.retain(|&source| {
            let catalog = self.catalog_object(source);
            let mut labels = catalog
                .map(|catalog| catalog.metadata.labels.clone())
                .unwrap_or_default();
            labels.insert(NAME_LABEL.into(), source.into());
            catalog.is_none_or(|catalog| catalog.spec.availability_mode != "Unavailable")
                && selector::matches(&filter.selector, &labels)
        });
        if sources.is_empty() {
            vec![""]
        } else {
            sources
        }
    }

    /// The default channel and the upgrade edges play no part in a first install.
    fn best_fit(
        &mut self,
        package: &'r Package,
        extension: Valid<ClusterExtension>,
    ) -> Result<&'r BundleInfo, Diagnostic> {
        let filter = &extension.spec.source.catalog;
        if let Some(pin) = self.request.facts.pinned(&package.name) {
            let bundle = package.bundle(pin)?;
            if !filter.version.is_empty() && !bundle.is_in(&filter.version, Syntax::Extension) {
                self.diagnostics.push(stale_pin(pin).at(extension.at()));
            }
            return Ok(bundle);
        }
        let mut fitting = package.by_version();
        if !filter.version.is_empty() {
            let range = Range::parse(&filter.version, Syntax::Extension).ok_or_else(|| {
                Diagnostic::error(
                    Code::InvalidObject,
                    message!("{} is not a version range", filter.version),
                )
                .help("write it like 1.2.3, 1.2.x, ~1.2 or >=1.2, <2")
            })?;
            fitting.retain(|bundle| {
                bundle
                    .version
                    .as_ref()
                    .is_some_and(|version| range.contains(version))
            });
        }
        fitting.sort_by_key(|bundle| bundle.is_deprecated);
        let best = if package.basis == Basis::Unknown {
            self.only_fit(package, &fitting, extension.at())
        } else {
            let reachable = self.reachable(package, filter)?;
            fitting
                .into_iter()
                .find(|bundle| reachable.contains(bundle.name.as_str()))
        };
        best.ok_or_else(|| {
            let versions = package
                .by_version()
                .into_iter()
                .filter_map(|bundle| bundle.version.as_ref());
            let cause = message!(
                "no bundle of {} fits this ClusterExtension's `version`, `channels` and upgrade \
                 path",
                package.name
            );
            Diagnostic::error(Code::MissingBundle, cause).help(message!(
                "add the bundle with --catalog; at hand are the versions {} in the channels {}",
                values(versions),
                values(package.channels.keys())
            ))
        })
    }

    /// The bundles in the wanted channels that the installed one, if any, may be upgraded to.
    fn reachable(
        &self,
        package: &'r Package,
        filter: &CatalogFilter,
    ) -> Result<HashSet<&'r str>, Diagnostic> {
        let mut installed = None;
        if let Some(name) = self.request.facts.installed(&package.name)
            && filter.upgrade_constraint_policy != "SelfCertified"
        {
            installed = Some(package.bundle(name)?);
        }
        let channels = package
            .channels
            .iter()
            .filter(|(name, _)| filter.channels.is_empty() || filter.channels.contains(name));
        let entries = channels.flat_map(|(_, channel)| &channel.entries);
        let reachable = entries.filter(|entry| {
            installed.is_none_or(|from| entry.name == from.name || entry.succeeds(from))
        });
        Ok(reachable.map(|entry| entry.name.as_str()).collect())
    }
}
