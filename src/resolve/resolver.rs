//! What choosing a bundle has in common between OLM v0 and v1.

use std::cmp::Reverse;

use super::{Request, default_priority};
use crate::catalog::{Bundle, BundleInfo, BundleQuery, Index, Lack, Package, PackageQuery, Serves};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, Message, message, values};
use crate::model::olm::{CatalogObject, Subscription};
use crate::model::{Depth, Valid};

/// Where OpenShift and OLM's own installs keep the catalogs that every namespace sees.
const GLOBAL_CATALOG_NAMESPACES: [&str; 2] = ["olm", "openshift-marketplace"];

/// Why a step has no result.
pub(crate) enum Stop {
    Error(Diagnostic),
    Lacks(Lack),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

/// `'a` is of the input, and `'r` of this one attempt.
pub(crate) struct Resolver<'r, 'a> {
    pub request: &'r Request<'a>,
    pub index: &'r Index,
    pub diagnostics: Diagnostics,
    pub lacks: Vec<Lack>,
}

pub(crate) fn stale_pin(csv: &str) -> Diagnostic {
    let cause = message!(
        "the pinned bundle {} is outside the channel or version that is asked for, so OLM would \
         not install it",
        csv
    );
    Diagnostic::warning(Code::Choice, cause).help("check --pin")
}

pub(crate) fn skipped(package: &str, at: &Location) -> Diagnostic {
    Diagnostic::unread(
        Code::SkippedPackage,
        message!("the package {} is left out by --skip-package", package),
    )
    .at(at)
    .about_package(package)
}

impl<'r, 'a> Resolver<'r, 'a> {
    pub(crate) fn new(request: &'r Request<'a>, index: &'r Index) -> Self {
        Self {
            request,
            index,
            diagnostics: Diagnostics::default(),
            lacks: Vec::new(),
        }
    }

    /// Keeps the reason, if a step for `package` stopped. The others can go on.
    pub(crate) fn record<T>(
        &mut self,
        result: Result<T, Stop>,
        package: &str,
        at: &Location,
    ) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(Stop::Error(error)) => self.diagnostics.push(error.at(at).about_package(package)),
            Err(Stop::Lacks(lack)) => self.lacks.push(lack),
        }
        None
    }

    /// [`PackageQuery`] explains `channel` and `named_csv`.
    pub(crate) fn package(
        &self,
        source: &str,
        name: &str,
        channel: Option<&str>,
        named_csv: &str,
    ) -> Result<Option<&'r Package>, Stop> {
        let named = [
            named_csv,
            self.request.facts.pinned(name).unwrap_or_default(),
        ];
        let query = PackageQuery {
            // Every source without a catalog of its own is the same one.
            source: if self.index.sources.contains_key(source) {
                source.into()
            } else {
                String::new()
            },
            name: name.into(),
            channel: channel.map(Into::into),
            named_csvs: named
                .into_iter()
                .filter(|csv| !csv.is_empty())
                .map(Into::into)
                .collect(),
        };
        match self.index.packages.get(&query) {
            Some(Ok(package)) => Ok(package.as_ref()),
            Some(Err(error)) => Err(error.clone().into()),
            None => Err(Stop::Lacks(Lack::Package(query))),
        }
    }

    fn sources_without(&self, other: Serves) -> Vec<&'r str> {
        let sources = self
            .index
            .sources
            .iter()
            .filter(|(_, serves)| **serves != other);
        sources.map(|(name, _)| name.as_str()).collect()
    }

    /// Those that OLM v1 can see, by priority and then by name.
    pub(crate) fn named_sources(&self) -> Vec<&'r str> {
        let mut names = self.sources_without(Serves::V0);
        names.sort_by_key(|name| Reverse(self.priority(name)));
        names
    }

    /// Those that OLM v0 can see from the namespace of `subscription`, in its order of preference.
    ///
    /// <https://github.com/operator-framework/operator-lifecycle-manager/blob/992bb09/pkg/controller/registry/resolver/cache/cache.go>
    pub(crate) fn visible_sources(&self, subscription: Valid<Subscription>) -> Vec<&'r str> {
        let own = self
            .request
            .namespaces
            .of(&subscription.document.namespace, None);
        let mut ranked = Vec::new();
        for name in self.sources_without(Serves::V1) {
            let objects = self.request.catalog_objects.iter();
            let objects: Vec<_> = objects
                .filter(|one| one.name() == name && one.document.kind == "CatalogSource")
                .collect();
            if objects.is_empty() {
                ranked.push((Reverse(default_priority(name)), true, name));
            }
            for object in objects {
                let namespace = object.document.namespace.as_str();
                let is_local = namespace.is_empty() || Some(namespace) == own;
                // A source outside the Subscription's namespace works only in the global one.
                let is_global = GLOBAL_CATALOG_NAMESPACES.contains(&namespace)
                    || namespace == subscription.spec.source_namespace;
                if is_local || is_global {
                    ranked.push((Reverse(object.spec.priority), !is_local, name));
                }
            }
        }
        ranked.sort();
        ranked.into_iter().map(|(.., name)| name).collect()
    }

    pub(crate) fn catalog_object(&self, name: &str) -> Option<&'a CatalogObject> {
        self.request
            .catalog_objects
            .iter()
            .find(|catalog| catalog.name() == name)
            .map(|catalog| catalog.value)
    }

    pub(crate) fn priority(&self, source: &str) -> i64 {
        self.catalog_object(source)
            .map_or(default_priority(source), |catalog| catalog.spec.priority)
    }

    pub(crate) fn is_skipped(&mut self, package: &str, at: &Location) -> bool {
        let is_skipped = self.request.facts.skips(package);
        if is_skipped {
            self.diagnostics.push(skipped(package, at));
        }
        is_skipped
    }

    pub(crate) fn unknown_package(&self, package: &str, source: &str) -> Diagnostic {
        let for_source = if source.is_empty() || self.index.sources.is_empty() {
            Message::default()
        } else {
            message!(" for the source {}", source)
        };
        let cause = message!(
            "no bundle or catalog at hand{} has the package {}",
            for_source,
            package
        );
        let is_locked = self.index.sources.contains_key(source) && self.request.has_lock;
        let help = if is_locked {
            "check its name; if the catalog has gained it, run `rolecast vendor --update`; or leave it out with --skip-package"
        } else {
            "run `rolecast vendor`; or add its catalog and bundle with --catalog, or leave it out with --skip-package"
        };
        Diagnostic::error(Code::MissingPackage, cause).help(help)
    }

    /// Without channels, a choice is certain only if there is no other. `fitting` has the likeliest
    /// first.
    pub(crate) fn only_fit(
        &mut self,
        package: &Package,
        fitting: &[&'r BundleInfo],
        at: &Location,
    ) -> Option<&'r BundleInfo> {
        let likeliest = *fitting.first()?;
        if fitting.len() > 1 {
            let cause = message!(
                "several bundles of {} fit, and their annotations do not say which one the \
                 catalog offers: {}",
                package.name,
                values(fitting.iter().map(|bundle| &bundle.name))
            );
            let refusal = Diagnostic::error(Code::Choice, cause).at(at).help(
                "add the package's file-based catalog with --catalog, or choose with --pin \
                 PACKAGE=CSV",
            );
            let assumed = message!("{} is the bundle that the catalog offers", likeliest.name);
            self.diagnostics
                .push(self.request.mode.guess(refusal, assumed));
        } else if self.request.facts.pinned(&package.name).is_none() {
            let assumed = message!(
                "{}, the only fitting bundle at hand, is the one that the catalog offers",
                likeliest.name
            );
            self.diagnostics
                .push(Diagnostic::assumption(Code::Choice, assumed).at(at));
        }
        Some(likeliest)
    }

    pub(crate) fn note_choice(&mut self, bundle: &BundleInfo, why: &Message, at: &Location) {
        let choice = message!(
            "chose {} for the package {}: {}",
            bundle.name,
            bundle.package,
            why
        );
        self.diagnostics
            .push(Diagnostic::note(Code::Choice, choice).at(at));
        if bundle.is_deprecated || bundle.is_prohibited {
            let cause = message!("the catalog marks {} as deprecated", bundle.name);
            self.diagnostics
                .push(Diagnostic::warning(Code::Choice, cause).at(at));
        }
    }

    /// The manifests of `bundle`, which the object at `at` asks for.
    pub(crate) fn content(
        &mut self,
        source: &str,
        bundle: &BundleInfo,
        depth: Depth,
        at: &Location,
    ) -> Option<Bundle> {
        let query = BundleQuery {
            source: source.into(),
            package: bundle.package.clone(),
            csv: bundle.name.clone(),
            depth,
        };
        let Some((content, remarks)) = self.index.bundles.get(&query) else {
            self.lacks
                .push(Lack::Bundle(query, Box::new(bundle.clone())));
            return None;
        };
        for remark in remarks.iter().cloned() {
            let remark = if content.is_none() {
                remark.at(at)
            } else {
                remark
            };
            self.diagnostics.push(remark.about_package(&bundle.package));
        }
        content.clone()
    }
}
