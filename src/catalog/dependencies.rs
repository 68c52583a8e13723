//! OLM v0: what the chosen bundles of a namespace depend on.
//!
//! OLM uses a SAT solver. This follows its preferences greedily, and reports what is unmet
//! where OLM would fall back to an older bundle: offline, that usually means a missing catalog.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::package::{Basis, Entry, Requirement};
use super::resolver::Resolver;
use super::subscriptions::Chosen;
use crate::diagnostic::Message;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message};
use crate::settings::Choice;

impl<'a> Resolver<'a> {
    /// Transitively.
    pub(super) fn add_dependencies(&'a self, chosen: &mut Vec<Chosen<'a>>, diagnostics: &mut Diagnostics) {
        let mut next = 0;
        while let Some(dependent) = chosen.get(next) {
            let mut requirements = dependent.entry.requires.clone();
            // A package that is required by name is the provider meant for the required APIs.
            requirements.sort_by_key(|requirement| !matches!(requirement, Requirement::Package { .. }));
            for requirement in &requirements {
                let met = self.meet(requirement, next, chosen, diagnostics);
                diagnostics.ok(met.map_err(|error| error.at(chosen[next].subscription.at())));
            }
            next += 1;
        }
    }

    /// Meets one requirement of `chosen[dependent]`, adding to `chosen` if need be.
    fn meet(
        &'a self,
        requirement: &Requirement,
        dependent: usize,
        chosen: &mut Vec<Chosen<'a>>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let name = chosen[dependent].entry.name.clone();
        let unmet = |help: Message| {
            Diagnostic::error(Code::Dependency, message!("{} depends on {}, which is unmet", name, requirement))
                .help(help)
        };
        let supply =
            || "add the catalog that has it with --catalog, or leave its package out with --skip-package".into();
        let is_met = |requirement: &Requirement, chosen: &[Chosen]| {
            chosen.iter().any(|other| requirement.is_met_by(&other.entry))
        };
        match requirement {
            Requirement::All(parts) => {
                return parts.iter().try_for_each(|part| self.meet(part, dependent, chosen, diagnostics));
            }
            Requirement::Any(parts) => {
                let met = parts.iter().any(|part| is_met(part, chosen))
                    || parts.iter().any(|part| self.meet(part, dependent, chosen, diagnostics).is_ok());
                return if met { Ok(()) } else { Err(unmet(supply())) };
            }
            Requirement::Opaque => {
                return Err(unmet(
                    "leave this package out with --skip-package, and render its bundle and dependencies directly"
                        .into(),
                ));
            }
            _ if is_met(requirement, chosen) => return Ok(()),
            _ => {}
        }
        let at = chosen[dependent].subscription.at();
        if let Requirement::Package { name: package, .. } = requirement {
            if self.is_skipped(package, at, diagnostics) {
                return Ok(());
            }
            if let Some(other) = chosen.iter().find(|other| other.entry.package == *package) {
                return Err(unmet(message!(
                    "the namespace gets {} of that package; choose one that fits with --pin",
                    other.entry.name
                )));
            }
        }
        match self.provider(requirement, &chosen[dependent], chosen, diagnostics)? {
            Some(provider) if self.is_skipped(&provider.entry.package, at, diagnostics) => {}
            Some(provider) => chosen.push(provider),
            // Nothing is known of a skipped package, so it may be the one that provides the API.
            None if matches!(requirement, Requirement::Api(_)) && !self.settings.skip_package.is_empty() => {
                diagnostics.push(
                    Diagnostic::incomplete(
                        Code::SkippedPackage,
                        message!("{} is taken to come from a skipped package", requirement),
                    )
                    .at(at),
                );
            }
            None => return Err(unmet(supply())),
        }
        Ok(())
    }

    /// The dependent's own catalog first; in a catalog default channels, then by package and channel.
    fn provider(
        &'a self,
        requirement: &Requirement,
        dependent: &Chosen<'a>,
        chosen: &[Chosen],
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Chosen<'a>>, Diagnostic> {
        let own = &dependent.listing.source;
        let others = self.named_sources().into_iter().filter(|other| other.name != own.name);
        for source in [own.clone()].into_iter().chain(others) {
            // A file-based catalog lists all that OLM can choose from; stray bundle folders are only content.
            let is_listed_only = source.name == own.name && dependent.listing.package.basis == Basis::Catalog;
            let mut names = match requirement {
                Requirement::Package { name, .. } => BTreeSet::from([name.clone()]),
                Requirement::Api(api) => source.providers(api, !is_listed_only)?,
                _ => BTreeSet::new(),
            };
            names.extend(self.settings.pin.iter().map(|pin| pin.package.clone()));
            let mut best: Option<(bool, Chosen)> = None;
            for name in names.iter().filter(|name| chosen.iter().all(|other| other.entry.package != **name)) {
                let Some(listing) = source.find(name, None, "")?.map(Rc::new) else { continue };
                let (package, pin) = (&listing.package, Choice::of(&self.settings.pin, name));
                if is_listed_only && package.basis != Basis::Catalog && pin.is_none() && !source.has_in_input(name) {
                    continue;
                }
                let fits = |entry: &&Entry| requirement.is_met_by(entry) && pin.is_none_or(|pin| pin == entry.name);
                let mut found = None;
                if pin.is_some() || package.basis == Basis::Unknown {
                    let fitting: Vec<&Entry> = package.by_version().into_iter().filter(fits).collect();
                    found = self
                        .only_fit(package, &fitting, dependent.subscription.at(), diagnostics)
                        .map(|entry| (entry, &package.default_channel));
                } else {
                    for channel in package.preferred_channels() {
                        if found.is_none() {
                            found =
                                package.channel_order(channel)?.into_iter().find(fits).map(|entry| (entry, channel));
                        }
                    }
                }
                let Some((entry, channel)) = found else { continue };
                let is_default = *channel == package.default_channel;
                if best.as_ref().is_none_or(|(best_is_default, _)| is_default && !best_is_default) {
                    let provider = Chosen {
                        listing: listing.clone(),
                        entry: entry.clone(),
                        channel: channel.clone(),
                        why: message!(
                            "{} depends on {}, and it is the first fit in the channel {}",
                            dependent.entry.name,
                            requirement,
                            channel
                        ),
                        subscription: dependent.subscription,
                        dependent: Some(dependent.entry.name.clone()),
                    };
                    best = Some((is_default, provider));
                }
            }
            if let Some((_, provider)) = best {
                return Ok(Some(provider));
            }
        }
        Ok(None)
    }
}
