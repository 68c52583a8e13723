//! OLM v0: what the chosen bundles of a namespace depend on.
//!
//! OLM uses a SAT solver. This follows its preferences greedily, and reports what is unmet
//! where OLM would fall back to an older bundle: offline, that usually means a missing catalog.

use std::collections::BTreeSet;

use super::resolver::{Resolver, Stop};
use super::subscriptions::{Cause, Chosen};
use crate::catalog::{Basis, BundleInfo, Lack, Package, ProviderQuery, Requirement};
use crate::diagnostic::{Code, Diagnostic, Location, Message, message};

const SUPPLY_IT: &str =
    "add the catalog that has it with --catalog, or leave its package out with --skip-package";

impl<'r, 'a: 'r> Resolver<'r, 'a> {
    /// Transitively. It stops at the first thing that the index lacks.
    pub(super) fn add_dependencies(&mut self, chosen: &mut Vec<Chosen<'r, 'a>>) {
        let lacks_before = self.lacks.len();
        let mut next = 0;
        while let Some(dependent) = chosen.get(next).cloned() {
            let mut requirements: Vec<&Requirement> = dependent.bundle.requires.iter().collect();
            // A package that is required by name is the provider meant for the required APIs.
            requirements
                .sort_by_key(|requirement| !matches!(requirement, Requirement::Package { .. }));
            for requirement in requirements {
                let met = self.meet(requirement, &dependent, chosen);
                self.record(met, &dependent.bundle.package, dependent.subscription.at());
                if self.lacks.len() > lacks_before {
                    return;
                }
            }
            next += 1;
        }
    }

    /// Meets one requirement of `dependent`, adding to `chosen` if need be.
    fn meet(
        &mut self,
        requirement: &Requirement,
        dependent: &Chosen<'r, 'a>,
        chosen: &mut Vec<Chosen<'r, 'a>>,
    ) -> Result<(), Stop> {
        let unmet = |help: Message| {
            let cause = message!(
                "{} depends on {}, which is unmet",
                dependent.bundle.name,
                requirement
            );
            Err(Diagnostic::error(Code::Dependency, cause).help(help).into())
        };
        let at = dependent.subscription.at();
        if is_met(requirement, chosen) {
            return Ok(());
        }
        let parts = requirement.parts();
        if parts.contains(&&Requirement::Opaque) {
            return unmet("leave this package out with --skip-package, and render its bundle and dependencies directly".into());
        }
        if let Requirement::Package { name, .. } = requirement {
            if self.is_skipped(name, at) {
                return Ok(());
            }
            if let Some(other) = chosen.iter().find(|other| other.bundle.package == *name) {
                return unmet(message!(
                    "the namespace gets {} of that package; choose one that fits with --pin",
                    other.bundle.name
                ));
            }
        }
        let may_be_skipped = parts.iter().any(|part| match part {
            Requirement::Package { name, .. } => self.request.facts.skips(name),
            Requirement::Api(_) => !self.request.facts.skip_package.is_empty(),
            _ => false,
        });
        // A file-based catalog lists all that OLM can choose from; stray bundle folders are only
        // content.
        let is_listed = dependent.package.basis == Basis::Catalog;
        match self.provider(requirement, dependent, chosen, is_listed)? {
            Some(provider) if self.is_skipped(&provider.bundle.package, at) => {}
            Some(provider) => chosen.push(provider),
            // Nothing is known of a skipped package, so it may be the one that provides the API.
            None if may_be_skipped => {
                let assumed = message!("{} is taken to come from a skipped package", requirement);
                let unread = Diagnostic::unread(Code::SkippedPackage, assumed).at(at);
                self.diagnostics
                    .push(unread.about_package(&dependent.bundle.package));
            }
            None => {
                let unlisted = if is_listed {
                    self.provider(requirement, dependent, chosen, false)?
                } else {
                    None
                };
                let Some(unlisted) = unlisted else {
                    return unmet(SUPPLY_IT.into());
                };
                let pin = format!("{}={}", unlisted.bundle.package, unlisted.bundle.name);
                return unmet(message!(
                    "its catalog does not list one; to take the bundle folder at hand, pass --pin {}",
                    pin
                ));
            }
        }
        Ok(())
    }

    /// The dependent's own catalog first; in a catalog default channels, then by package and
    /// channel.
    fn provider(
        &mut self,
        requirement: &Requirement,
        dependent: &Chosen<'r, 'a>,
        chosen: &[Chosen],
        only_if_listed: bool,
    ) -> Result<Option<Chosen<'r, 'a>>, Stop> {
        let others = self
            .visible_sources(dependent.subscription)
            .into_iter()
            .filter(|other| *other != dependent.source);
        for source in [dependent.source].into_iter().chain(others) {
            let is_listed_only = source == dependent.source && only_if_listed;
            let mut best: Option<(bool, Chosen)> = None;
            for name in self.candidates(requirement, source, is_listed_only)? {
                // The names are in order, so no later one can win, and its faults do not matter.
                if best.as_ref().is_some_and(|(is_default, _)| *is_default) {
                    break;
                }
                if chosen.iter().any(|other| other.bundle.package == name) {
                    continue;
                }
                let Some(package) = self.package(source, &name, None, "")? else {
                    continue;
                };
                let is_offered = package.basis == Basis::Catalog
                    || package.is_in_input
                    || self.request.facts.pinned(&name).is_some();
                if is_listed_only && !is_offered {
                    continue;
                }
                let fit = self.first_fit(requirement, package, dependent.subscription.at())?;
                if self.request.facts.pinned(&name).is_none() {
                    package.check_unrivalled(
                        fit.map(|(bundle, _)| bundle),
                        "",
                        Some(requirement),
                    )?;
                }
                let Some((bundle, channel)) = fit else {
                    continue;
                };
                let is_default = channel == package.default_channel;
                if best
                    .as_ref()
                    .is_none_or(|(best_is_default, _)| is_default && !best_is_default)
                {
                    let why = message!(
                        "{} depends on {}, and it is the first fit in the channel {}",
                        dependent.bundle.name,
                        requirement,
                        channel
                    );
                    let (cause, subscription) = (Cause::Dependency, dependent.subscription);
                    best = Some((
                        is_default,
                        Chosen {
                            source,
                            package,
                            bundle,
                            channel,
                            cause,
                            why,
                            subscription,
                        },
                    ));
                }
            }
            if let Some((_, provider)) = best {
                return Ok(Some(provider));
            }
        }
        Ok(None)
    }

    /// The packages of `source` that might meet `requirement`.
    fn candidates(
        &self,
        requirement: &Requirement,
        source: &str,
        is_listed_only: bool,
    ) -> Result<BTreeSet<String>, Stop> {
        let providers = |api| {
            let query = ProviderQuery {
                source: source.into(),
                api,
                with_folders: !is_listed_only,
            };
            let found = self
                .index
                .providers
                .get(&query)
                .ok_or(Stop::Lacks(Lack::Providers(query)))?;
            Ok::<_, Stop>(found.clone()?)
        };
        let mut names = BTreeSet::new();
        if is_met_by_strangers(requirement) {
            names = providers(None)?;
        }
        for part in requirement.parts() {
            match part {
                Requirement::Package { name, .. } => _ = names.insert(name.clone()),
                Requirement::Api(api) => names.extend(providers(Some(api.clone()))?),
                _ => {}
            }
        }
        names.extend(self.request.facts.pin.iter().map(|pin| pin.package.clone()));
        Ok(names)
    }

    /// With its channel.
    fn first_fit(
        &mut self,
        requirement: &Requirement,
        package: &'r Package,
        at: &Location,
    ) -> Result<Option<(&'r BundleInfo, &'r str)>, Diagnostic> {
        let pin = self.request.facts.pinned(&package.name);
        let fits = |bundle: &&BundleInfo| {
            requirement.is_met_by(bundle)
                && pin.map_or(!bundle.is_prohibited, |pin| pin == bundle.name)
        };
        if pin.is_some() || package.basis == Basis::Unknown {
            let fitting: Vec<&BundleInfo> = package.by_version().into_iter().filter(fits).collect();
            return Ok(self
                .only_fit(package, &fitting, at)
                .map(|bundle| (bundle, package.default_channel.as_str())));
        }
        for channel in package.preferred_channels() {
            if let Some(bundle) = package.channel_order(channel)?.into_iter().find(fits) {
                return Ok(Some((bundle, channel)));
            }
        }
        Ok(None)
    }
}

/// Whether a bundle could meet it without being of any package or API that it names.
fn is_met_by_strangers(requirement: &Requirement) -> bool {
    requirement.is_met_by(&BundleInfo::new("", "", &Location::whole("")))
}

fn is_met(requirement: &Requirement, chosen: &[Chosen]) -> bool {
    chosen
        .iter()
        .any(|other| requirement.is_met_by(other.bundle))
}
