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
        match requirement {
            Requirement::All(parts) => {
                return parts
                    .iter()
                    .try_for_each(|part| self.meet(part, dependent, chosen));
            }
            Requirement::Any(parts) if parts.iter().any(|part| is_met(part, chosen)) => {
                return Ok(());
            }
            Requirement::Any(parts) => {
                for part in parts {
                    match self.meet(part, dependent, chosen) {
                        Err(Stop::Error(_)) => {}
                        met_or_unknown => return met_or_unknown,
                    }
                }
                return unmet(SUPPLY_IT.into());
            }
            Requirement::Opaque => {
                return unmet(
                    "leave this package out with --skip-package, and render its bundle and \
                     dependencies directly"
                        .into(),
                );
            }
            _ if is_met(requirement, chosen) => return Ok(()),
            Requirement::Package { name, .. } => {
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
            Requirement::Api(_) => {}
        }
        match self.provider(requirement, dependent, chosen)? {
            Some(provider) if self.is_skipped(&provider.bundle.package, at) => {}
            Some(provider) => chosen.push(provider),
            // Nothing is known of a skipped package, so it may be the one that provides the API.
            None if matches!(requirement, Requirement::Api(_))
                && !self.request.facts.skip_package.is_empty() =>
            {
                let assumed = message!("{} is taken to come from a skipped package", requirement);
                let unread = Diagnostic::unread(Code::SkippedPackage, assumed).at(at);
                self.diagnostics
                    .push(unread.about_package(&dependent.bundle.package));
            }
            None => return unmet(SUPPLY_IT.into()),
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
    ) -> Result<Option<Chosen<'r, 'a>>, Stop> {
        let others = self
            .named_sources()
            .into_iter()
            .filter(|other| *other != dependent.source);
        for source in [dependent.source].into_iter().chain(others) {
            // A file-based catalog lists all that OLM can choose from; stray bundle folders are
            // only content.
            let is_listed_only =
                source == dependent.source && dependent.package.basis == Basis::Catalog;
            let mut best: Option<(bool, Chosen)> = None;
            for name in self.candidates(requirement, source, is_listed_only)? {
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
                let Some((bundle, channel)) =
                    self.first_fit(requirement, package, dependent.subscription.at())?
                else {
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
        let mut names = match requirement {
            Requirement::Package { name, .. } => BTreeSet::from([name.clone()]),
            Requirement::Api(api) => {
                let query = ProviderQuery {
                    source: source.into(),
                    api: api.clone(),
                    with_folders: !is_listed_only,
                };
                self.index
                    .providers
                    .get(&query)
                    .ok_or(Stop::Lacks(Lack::Providers(query)))?
                    .clone()?
            }
            _ => BTreeSet::new(),
        };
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
            requirement.is_met_by(bundle) && pin.is_none_or(|pin| pin == bundle.name)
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

fn is_met(requirement: &Requirement, chosen: &[Chosen]) -> bool {
    chosen
        .iter()
        .any(|other| requirement.is_met_by(other.bundle))
}
