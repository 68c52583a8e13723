//! OLM v0: the bundle for each Subscription of a namespace.
//!
//! <https://github.com/operator-framework/operator-lifecycle-manager/blob/992bb09/pkg/controller/registry/resolver/resolver.go>

use super::resolver::{Resolver, Stop, stale_pin};
use super::{Route, Selection};
use crate::catalog::{Basis, BundleInfo, Package};
use crate::diagnostic::{Code, Diagnostic, Level, Message, message, words};
use crate::mode::Breadth;
use crate::model::olm::Subscription;
use crate::model::{Depth, Valid};

#[derive(Clone)]
pub(crate) struct Chosen<'r, 'a> {
    pub source: &'r str,
    pub package: &'r Package,
    pub bundle: &'r BundleInfo,
    pub channel: &'r str,
    pub cause: Cause,
    pub why: Message,
    /// The Subscription that asked for it, or for what depends on it.
    pub subscription: Valid<'a, Subscription>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Pin,
    /// Approval is Manual, and a cluster dump says what runs.
    Running,
    Head,
    StartingCsv,
    /// The head, to which OLM goes on from the startingCSV.
    Upgrade,
    Dependency,
}

impl<'r, 'a: 'r> Resolver<'r, 'a> {
    /// `subscriptions` share one namespace.
    pub(super) fn subscriptions(
        &mut self,
        subscriptions: &[Valid<'a, Subscription>],
    ) -> Vec<Selection<'a>> {
        // One Subscription's Manual holds up the InstallPlan of the whole namespace.
        let is_manual = subscriptions.iter().any(|one| one.spec.is_manual());
        let lacks_before = self.lacks.len();
        let mut chosen = Vec::new();
        for &subscription in subscriptions {
            subscription.warn_of_unknown_keys("OLM", &mut self.diagnostics);
            let (package, at) = (&subscription.value.spec.package, subscription.at());
            if self.is_skipped(package, at) {
                continue;
            }
            let choice = self.subscribe(subscription, is_manual);
            if let Some(choice) = self.record(choice, package, at) {
                let upgrade = if is_manual {
                    None
                } else {
                    self.upgrade(&choice)
                };
                chosen.push(choice);
                chosen.extend(upgrade);
            }
        }
        // Going on from half a picture would ask for packages that turn out not to be needed.
        if self.lacks.len() == lacks_before {
            self.add_dependencies(&mut chosen);
        }
        if self.lacks.len() > lacks_before {
            return Vec::new();
        }
        chosen
            .iter()
            .filter_map(|chosen| self.select(chosen, is_manual))
            .collect()
    }

    fn subscribe(
        &mut self,
        subscription: Valid<'a, Subscription>,
        is_manual: bool,
    ) -> Result<Chosen<'r, 'a>, Stop> {
        let spec = &subscription.value.spec;
        if spec.package.is_empty() {
            let cause = message!(
                "the Subscription {} has no `spec.name`",
                subscription.name()
            );
            let help =
                "name its package; if it is a patch, name the overlay that applies it as PATH";
            return Err(Diagnostic::error(Code::InvalidObject, cause)
                .help(help)
                .into());
        }
        let pin = self.request.facts.pinned(&spec.package);
        let namespace = self
            .request
            .namespaces
            .of(&subscription.document.namespace, None);
        let running = match (self.request.dump, namespace) {
            (Some(dump), Some(namespace)) if is_manual => {
                dump.installed_csv(namespace, &spec.package)
            }
            _ => None,
        };
        let needs_one_channel =
            pin.or(running).is_none() && (spec.starting_csv.is_empty() || !spec.channel.is_empty());
        let only_channel = if needs_one_channel {
            Some(spec.channel.as_str())
        } else {
            None
        };
        let package = self.package(
            &spec.source,
            &spec.package,
            only_channel,
            &spec.starting_csv,
        )?;
        let package = package.ok_or_else(|| self.unknown_package(&spec.package, &spec.source))?;
        let channel = if spec.channel.is_empty() {
            &package.default_channel
        } else {
            &spec.channel
        };
        let has_channels = package.basis != Basis::Unknown;
        let (bundle, cause, why) = match (pin, &*spec.starting_csv) {
            (Some(pin), _) => {
                if has_channels
                    && !package
                        .channel(channel)
                        .is_ok_and(|channel| channel.has(pin))
                {
                    self.diagnostics.push(stale_pin(pin).at(subscription.at()));
                }
                (package.bundle(pin)?, Cause::Pin, "it is pinned".into())
            }
            (None, _) if running.is_some() => {
                let bundle = package.bundle(running.unwrap_or_default())?;
                let assumed = message!(
                    "{} is approved, since the cluster dump has it installed",
                    bundle.name
                );
                self.diagnostics
                    .push(Diagnostic::assumption(Code::ClusterDump, assumed).at(subscription.at()));
                (
                    bundle,
                    Cause::Running,
                    "the cluster dump has it installed".into(),
                )
            }
            (None, "") => {
                let (head, why) = self.head(package, &spec.channel, subscription)?;
                package.check_unrivalled(Some(head), &spec.channel, None)?;
                (head, Cause::Head, why)
            }
            (None, starting) => {
                if !spec.channel.is_empty()
                    && has_channels
                    && !package.channel(channel)?.has(starting)
                {
                    let cause = message!(
                        "the startingCSV {} is not in the channel {}",
                        starting,
                        channel
                    );
                    let help =
                        "correct `startingCSV` or `channel`, or add that bundle with --catalog";
                    return Err(Diagnostic::error(Code::Channel, cause).help(help).into());
                }
                if package.bundle(starting)?.is_prohibited {
                    return Err(prohibited(message!("the startingCSV {}", starting)).into());
                }
                (
                    package.bundle(starting)?,
                    Cause::StartingCsv,
                    "it is the startingCSV".into(),
                )
            }
        };
        Ok(Chosen {
            source: &spec.source,
            package,
            bundle,
            channel,
            cause,
            why,
            subscription,
        })
    }

    fn head(
        &mut self,
        package: &'r Package,
        asked: &str,
        subscription: Valid<Subscription>,
    ) -> Result<(&'r BundleInfo, Message), Diagnostic> {
        let channel = if asked.is_empty() {
            &package.default_channel
        } else {
            asked
        };
        if package.basis == Basis::Unknown {
            let mut fitting = package.by_version();
            fitting.retain(|bundle| !bundle.is_prohibited);
            // Annotations that do not count still tell a placeholder from a channel, and guide a
            // report.
            if !asked.is_empty() && !package.channels.is_empty() {
                let annotated = package.channel(asked)?;
                fitting.sort_by_key(|bundle| !annotated.has(&bundle.name));
            }
            let bundle = self.only_fit(package, &fitting, subscription.at());
            let bundle = bundle.ok_or_else(|| self.unknown_package(&package.name, ""))?;
            return Ok((bundle, "no channel data is at hand".into()));
        }
        if channel.is_empty() {
            let cause = message!("the package {} has no default channel", package.name);
            return Err(Diagnostic::error(Code::Channel, cause).help("set `spec.channel`"));
        }
        let head = package.channel_order(channel)?[0];
        if head.is_prohibited {
            return first_permitted(package, asked);
        }
        if package.basis == Basis::Annotations {
            let assumed = message!(
                "the channel {} ends in {}, the highest version at hand that is annotated with it",
                channel,
                head.name
            );
            let help = "a file-based catalog in --catalog gives the real head";
            self.diagnostics.push(
                Diagnostic::assumption(Code::Channel, assumed)
                    .at(subscription.at())
                    .help(help),
            );
        }
        let which = words(if asked.is_empty() {
            "default channel"
        } else {
            "channel"
        });
        Ok((
            head,
            message!("it is the head of the {} {}", which, channel),
        ))
    }

    /// Under automatic approval, OLM does not stay at the startingCSV.
    fn upgrade(&mut self, starting: &Chosen<'r, 'a>) -> Option<Chosen<'r, 'a>> {
        if starting.cause != Cause::StartingCsv {
            return None;
        }
        let head = match starting.package.channel_order(starting.channel) {
            Ok(order) => order.into_iter().find(|bundle| !bundle.is_prohibited)?,
            // Without channels, any later version at hand may be where it goes.
            Err(_) if starting.package.basis == Basis::Unknown => *starting
                .package
                .by_version()
                .first()
                .filter(|latest| latest.version > starting.bundle.version)?,
            Err(_) => return None,
        };
        if let Err(error) = starting
            .package
            .check_unrivalled(Some(head), starting.channel, None)
        {
            let unread = Diagnostic {
                level: Level::Unread,
                ..error
            };
            self.diagnostics.push(
                unread
                    .at(starting.subscription.at())
                    .about_package(&head.package),
            );
        }
        if head.name == starting.bundle.name {
            return None;
        }
        let (from, at) = (&starting.bundle.name, starting.subscription.at());
        let fact = message!(
            "approval is automatic, so OLM goes on from {} to {}",
            from,
            head.name
        );
        if self.request.mode.breadth == Breadth::Narrowest {
            let warning =
                Diagnostic::warning(Code::Approval, message!("{}, whose RBAC may differ", fact));
            self.diagnostics.push(
                warning
                    .at(at)
                    .help("set `installPlanApproval: Manual`, or remove `startingCSV`"),
            );
            return None;
        }
        self.diagnostics.push(
            Diagnostic::assumption(Code::Approval, message!("{}, and both count", fact)).at(at),
        );
        let why = message!("it is the head of the channel {}", starting.channel);
        Some(Chosen {
            bundle: head,
            cause: Cause::Upgrade,
            why,
            ..starting.clone()
        })
    }

    fn select(&mut self, chosen: &Chosen<'r, 'a>, is_manual: bool) -> Option<Selection<'a>> {
        let Chosen {
            source,
            bundle,
            channel,
            cause,
            subscription,
            ..
        } = *chosen;
        let (at, spec) = (subscription.at(), &subscription.value.spec);
        if is_manual
            && !matches!(cause, Cause::StartingCsv | Cause::Running)
            && self.request.facts.pinned(&bundle.package).is_none()
        {
            let cause = message!(
                "approval is Manual in this namespace, and nothing says which version of {} is \
                 approved",
                bundle.package
            );
            let help = message!(
                "set `startingCSV`, or pass --pin {}; otherwise a new head's roles would reach \
                 the running operator unapproved",
                format!("{}={}", bundle.package, bundle.name)
            );
            let refusal = Diagnostic::error(Code::Approval, cause).at(at).help(help);
            let assumed = message!("{} is approved, although approval is Manual", bundle.name);
            self.diagnostics
                .push(self.request.mode.guess(refusal, assumed));
        }
        self.note_choice(bundle, &chosen.why, at);
        let content = self.content(source, bundle, Depth::KnownKinds, at)?;
        // OLM makes a Subscription of its own for each dependency.
        let name = match cause {
            Cause::Dependency => {
                [&bundle.package, channel, source, &spec.source_namespace].join("-")
            }
            _ => subscription.name().into(),
        };
        let route = Route::Subscription {
            name,
            subscription,
            is_upgrade: cause == Cause::Upgrade,
        };
        Some(Selection {
            bundle: content,
            route,
        })
    }
}

/// Past a prohibited head, OLM goes down the channel, and on to the others unless one is `asked` for.
fn first_permitted<'r>(
    package: &'r Package,
    asked: &str,
) -> Result<(&'r BundleInfo, Message), Diagnostic> {
    for channel in package
        .preferred_channels()
        .filter(|channel| asked.is_empty() || *channel == asked)
    {
        let mut order = package.channel_order(channel)?.into_iter();
        if let Some(bundle) = order.find(|bundle| !bundle.is_prohibited) {
            let why = message!(
                "it is the first in the channel {} without the property `olm.deprecated`",
                channel
            );
            return Ok((bundle, why));
        }
    }
    Err(prohibited(message!(
        "every fitting bundle of {}",
        package.name
    )))
}

fn prohibited(what: Message) -> Diagnostic {
    let cause = message!(
        "{} has the property `olm.deprecated`, so OLM does not install it",
        what
    );
    Diagnostic::error(Code::Channel, cause)
        .help("choose another channel or version, or --pin the one that is running")
}
