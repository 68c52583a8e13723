//! The ledger's unread entries, as a report lists them.

use crate::diagnostic::{Code, Diagnostic, Location, Message};
use crate::load::Unread;
use crate::settings::Acceptance;
use crate::tree::Files;

#[derive(Clone)]
pub(crate) struct UnreadEntry {
    pub cluster: Option<String>,
    pub code: Code,
    pub reason: Message,
    pub help: Option<Message>,
    /// As it is cited.
    pub at: Location,
    /// In a comparison: whether it is new to its cluster, or its inputs changed.
    pub changed: Option<bool>,
    /// The reason that the config gives for letting it be.
    pub accepted: Option<String>,
}

impl UnreadEntry {
    pub(super) fn new(
        unread: &Unread,
        cluster: &Option<String>,
        accept: &[Acceptance],
        files: &Files,
    ) -> Self {
        let Diagnostic {
            code,
            message,
            help,
            places,
            package,
            ..
        } = &unread.reason;
        // The last place of a problem with a package is the object that asks for it.
        let place = if package.is_some() {
            places.last()
        } else {
            places.first()
        };
        let at = place.map_or_else(|| Location::whole("."), Location::cited);
        let file = files.absolute(files.path_named(&at.source.name));
        let acceptance = accept
            .iter()
            .find(|entry| match (&entry.path, &entry.package) {
                (Some(path), _) => place.is_some() && file.starts_with(files.absolute(path)),
                (None, accepted) => accepted.is_some() && accepted == package,
            });
        Self {
            cluster: cluster.clone(),
            code: *code,
            reason: message.clone(),
            help: help.clone(),
            at,
            changed: None,
            accepted: acceptance.map(|entry| entry.reason.clone()),
        }
    }

    /// Whether it keeps a gate from passing.
    pub(crate) fn is_open(&self) -> bool {
        self.accepted.is_none() && self.changed != Some(false)
    }
}

/// Sorts them, the open ones first, and drops repeats.
pub(super) fn tidy(entries: &mut Vec<UnreadEntry>) {
    entries.sort_by(|a, b| {
        (&a.reason, &a.at, &a.cluster, !a.is_open()).cmp(&(
            &b.reason,
            &b.at,
            &b.cluster,
            !b.is_open(),
        ))
    });
    entries.dedup_by(|a, b| (&a.reason, &a.at, &a.cluster) == (&b.reason, &b.at, &b.cluster));
    entries
        .sort_by(|a, b| (!a.is_open(), &a.at, &a.cluster).cmp(&(!b.is_open(), &b.at, &b.cluster)));
}
