//! OLM v0: the bundle for each Subscription of a namespace, and for what those depend on.
//!
//! OLM uses a SAT solver. This follows its preferences greedily, and reports what is unmet
//! where OLM would fall back to an older bundle: offline, that usually means a missing catalog.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::package::{Basis, Entry, Requirement};
use super::source::Listing;
use super::{Resolver, Route, Selection, stale_pin};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::input::Manifest;
use crate::manifests::olm::Subscription;
use crate::settings::Choice;

struct Chosen<'a> {
    listing: Rc<Listing<'a>>,
    entry: Entry,
    channel: String,
    why: String,
    /// The Subscription that asked for it, or for what depends on it.
    subscription: Manifest<'a, Subscription>,
    dependent: Option<String>,
}

impl<'a> Resolver<'a> {
    /// `subscriptions` share one namespace.
    pub(super) fn subscriptions(
        &'a self,
        subscriptions: &[Manifest<'a, Subscription>],
        diagnostics: &mut Diagnostics,
    ) -> Vec<Selection> {
        let mut chosen = Vec::new();
        for &subscription in subscriptions {
            subscription.warn_of_unknown_keys("OLM", diagnostics);
            if !self.is_skipped(&subscription.spec.package, subscription.at(), diagnostics) {
                let choice = self.subscribe(subscription, diagnostics);
                chosen.extend(diagnostics.ok(choice.map_err(|error| error.at(subscription.at()))));
            }
        }
        let mut next = 0;
        while let Some(dependent) = chosen.get(next) {
            let mut requirements = dependent.entry.requires.clone();
            // A package that is required by name is the provider meant for the required APIs.
            requirements.sort_by_key(|requirement| !matches!(requirement, Requirement::Package { .. }));
            for requirement in &requirements {
                let met = self.meet(requirement, next, &mut chosen, diagnostics);
                diagnostics.ok(met.map_err(|error| error.at(chosen[next].subscription.at())));
            }
            next += 1;
        }
        let is_manual = subscriptions
            .iter()
            .any(|subscription| subscription.spec.install_plan_approval.eq_ignore_ascii_case("Manual"));
        chosen.iter().filter_map(|chosen| self.select(chosen, is_manual, diagnostics)).collect()
    }

    fn subscribe(
        &'a self,
        subscription: Manifest<'a, Subscription>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Chosen<'a>, Diagnostic> {
        let spec = &subscription.value.spec;
        if spec.package.is_empty() {
            return Err(Diagnostic::error(format!("the Subscription {:?} has no `spec.name`", subscription.name()))
                .help("name its package; if it is a patch, name the overlay that applies it as PATH"));
        }
        let pin = Choice::of(&self.settings.pin, &spec.package);
        let only_channel =
            (pin.is_none() && (spec.starting_csv.is_empty() || !spec.channel.is_empty())).then_some(&*spec.channel);
        let listing = self.source(&spec.source).find(&spec.package, only_channel, &spec.starting_csv)?;
        let listing = Rc::new(listing.ok_or_else(|| self.unknown_package(&spec.package, &spec.source))?);
        let package = &listing.package;
        let channel = if spec.channel.is_empty() { &package.default_channel } else { &spec.channel };
        let (entry, why) = match (pin, &*spec.starting_csv) {
            (Some(pin), _) => {
                if package.basis != Basis::Unknown && !package.channel(channel).is_ok_and(|channel| channel.has(pin)) {
                    diagnostics.push(stale_pin(pin).at(subscription.at()));
                }
                (package.entry(pin)?, "it is pinned".into())
            }
            (None, "") => self.head(&listing, &spec.channel, subscription, diagnostics)?,
            (None, starting) => {
                if !spec.channel.is_empty()
                    && package.basis != Basis::Unknown
                    && !package.channel(channel)?.has(starting)
                {
                    return Err(Diagnostic::error(format!(
                        "the startingCSV {starting:?} is not in the channel {channel:?}"
                    ))
                    .help("correct `startingCSV` or `channel`, or add that bundle with --catalog"));
                }
                (package.entry(starting)?, "it is the startingCSV".into())
            }
        };
        Ok(Chosen {
            entry: entry.clone(),
            channel: channel.clone(),
            listing: listing.clone(),
            why,
            subscription,
            dependent: None,
        })
    }

    fn head<'l>(
        &self,
        listing: &'l Listing,
        asked: &str,
        subscription: Manifest<Subscription>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(&'l Entry, String), Diagnostic> {
        let package = &listing.package;
        let channel = if asked.is_empty() { &package.default_channel } else { asked };
        if package.basis == Basis::Unknown {
            // Annotations that do not count still tell a placeholder from a channel, and guide a report.
            let annotated =
                if asked.is_empty() || package.channels.is_empty() { None } else { Some(package.channel(asked)?) };
            let mut fitting = package.by_version();
            fitting.sort_by_key(|entry| annotated.is_some_and(|channel| !channel.has(&entry.name)));
            let entry = self.only_fit(package, &fitting, subscription.at(), diagnostics);
            return Ok((
                entry.ok_or_else(|| self.unknown_package(&package.name, ""))?,
                "no channel data is at hand".into(),
            ));
        }
        if channel.is_empty() {
            return Err(Diagnostic::error(format!("the package {:?} has no default channel", package.name))
                .help("set `spec.channel`"));
        }
        let head = package.channel_order(channel)?[0];
        if package.basis == Basis::Annotations {
            diagnostics.push(
                Diagnostic::assumption(format!(
                    "the channel {channel:?} ends in {:?}, the highest version at hand that is annotated with it",
                    head.name
                ))
                .at(subscription.at())
                .help("a file-based catalog in --catalog gives the real head"),
            );
        }
        Ok((
            head,
            format!("it is the head of the {}channel {channel:?}", if asked.is_empty() { "default " } else { "" }),
        ))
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
        let unmet =
            |help: String| Diagnostic::error(format!("{name:?} depends on {requirement}, which is unmet")).help(help);
        let supply =
            || "add the catalog that has it with --catalog, or leave its package out with --skip-package".to_owned();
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
                return Err(unmet(format!(
                    "the namespace gets {:?} of that package; choose one that fits with --pin",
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
                    Diagnostic::incomplete(format!("{requirement} is taken to come from a skipped package")).at(at),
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
                        why: format!(
                            "{:?} depends on {requirement}, and it is the first fit in the channel {channel:?}",
                            dependent.entry.name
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

    fn select(&self, chosen: &Chosen, is_manual: bool, diagnostics: &mut Diagnostics) -> Option<Selection> {
        let Chosen { listing, entry, channel, subscription, .. } = chosen;
        let (at, spec) = (subscription.at(), &subscription.spec);
        let is_pinned = Choice::of(&self.settings.pin, &entry.package).is_some();
        let is_starting = !is_pinned && chosen.dependent.is_none() && !spec.starting_csv.is_empty();
        if is_manual && !is_pinned && !is_starting {
            let refusal = Diagnostic::error(format!("approval is Manual in this namespace, and nothing says which version of {:?} is approved", entry.package))
                .at(at)
                .help(format!(
                    "set `startingCSV`, or pass --pin {:?}; otherwise a new head's roles would reach the running operator unapproved",
                    format!("{}={}", entry.package, entry.name)
                ));
            diagnostics.push(
                self.purpose.guess(refusal, format!("{:?} is approved, although approval is Manual", entry.name)),
            );
        }
        let head =
            listing.package.channel_order(channel).ok().filter(|_| is_starting && !is_manual).map(|order| order[0]);
        if let Some(head) = head.filter(|head| head.name != entry.name) {
            diagnostics.push(
                Diagnostic::warning(format!(
                    "approval is automatic, so OLM goes on from {:?} to {:?}, whose RBAC may differ",
                    entry.name, head.name
                ))
                .at(at)
                .help("set `installPlanApproval: Manual`, or remove `startingCSV`"),
            );
        }
        let bundle = self.fetch(listing, entry, &self.reader, &chosen.why, at, diagnostics)?;
        let name = match chosen.dependent {
            None => subscription.name().into(),
            Some(_) => {
                let source = if listing.source.name.is_empty() { &spec.source } else { listing.source.name };
                [&entry.package, channel, source, &spec.source_namespace].join("-")
            }
        };
        let namespace = subscription.document.namespace.clone();
        Some(Selection { bundle, route: Route::Subscription { name, namespace, at: at.clone() } })
    }
}
