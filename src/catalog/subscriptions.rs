//! OLM v0: the bundle for each Subscription of a namespace.

use std::rc::Rc;

use super::package::{Basis, Entry};
use super::resolver::{Resolver, stale_pin};
use super::source::Listing;
use super::{Route, Selection};
use crate::diagnostic::Message;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message, words};
use crate::input::Manifest;
use crate::manifests::olm::Subscription;
use crate::settings::Choice;

pub struct Chosen<'a> {
    pub listing: Rc<Listing<'a>>,
    pub entry: Entry,
    pub channel: String,
    pub why: Message,
    /// The Subscription that asked for it, or for what depends on it.
    pub subscription: Manifest<'a, Subscription>,
    pub dependent: Option<String>,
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
        self.add_dependencies(&mut chosen, diagnostics);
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
            return Err(Diagnostic::error(
                Code::InvalidObject,
                message!("the Subscription {} has no `spec.name`", subscription.name()),
            )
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
                    return Err(Diagnostic::error(
                        Code::Channel,
                        message!("the startingCSV {} is not in the channel {}", starting, channel),
                    )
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
    ) -> Result<(&'l Entry, Message), Diagnostic> {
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
            return Err(Diagnostic::error(
                Code::Channel,
                message!("the package {} has no default channel", package.name),
            )
            .help("set `spec.channel`"));
        }
        let head = package.channel_order(channel)?[0];
        if package.basis == Basis::Annotations {
            diagnostics.push(
                Diagnostic::assumption(
                    Code::Channel,
                    message!(
                        "the channel {} ends in {}, the highest version at hand that is annotated with it",
                        channel,
                        head.name
                    ),
                )
                .at(subscription.at())
                .help("a file-based catalog in --catalog gives the real head"),
            );
        }
        Ok((
            head,
            message!(
                "it is the head of the {}channel {}",
                words(if asked.is_empty() { "default " } else { "" }),
                channel
            ),
        ))
    }

    fn select(&self, chosen: &Chosen, is_manual: bool, diagnostics: &mut Diagnostics) -> Option<Selection> {
        let Chosen { listing, entry, channel, subscription, .. } = chosen;
        let (at, spec) = (subscription.at(), &subscription.spec);
        let is_pinned = Choice::of(&self.settings.pin, &entry.package).is_some();
        let is_starting = !is_pinned && chosen.dependent.is_none() && !spec.starting_csv.is_empty();
        if is_manual && !is_pinned && !is_starting {
            let refusal = Diagnostic::error(Code::Approval, message!("approval is Manual in this namespace, and nothing says which version of {} is approved", entry.package))
                .at(at)
                .help(message!("set `startingCSV`, or pass --pin {}; otherwise a new head's roles would reach the running operator unapproved", format!("{}={}", entry.package, entry.name)));
            diagnostics
                .push(self.purpose.guess(refusal, message!("{} is approved, although approval is Manual", entry.name)));
        }
        let head =
            listing.package.channel_order(channel).ok().filter(|_| is_starting && !is_manual).map(|order| order[0]);
        if let Some(head) = head.filter(|head| head.name != entry.name) {
            diagnostics.push(
                Diagnostic::warning(
                    Code::Approval,
                    message!(
                        "approval is automatic, so OLM goes on from {} to {}, whose RBAC may differ",
                        entry.name,
                        head.name
                    ),
                )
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
