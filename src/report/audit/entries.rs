//! Gathers findings for people: by the rule that causes them, and by the subjects that share them.

use std::collections::BTreeSet;

use super::super::clusters::{Clusters, grouped};
use super::Audit;
use crate::rbac::Class;
use crate::rbac::subject::Subject;
use crate::review::audit::{Check, Finding};
use crate::severity::Severity;
use crate::text::listed;

/// The findings that one rule causes, for the subjects that have just these.
pub(super) struct Entry<'a> {
    pub clusters: Clusters<'a>,
    pub subjects: Vec<Subject<'a>>,
    /// The broadest: a route, or else a rule on every resource, or else the gravest.
    pub head: &'a Finding<'a>,
    pub others: Vec<&'a Finding<'a>>,
}

/// All entries of the subjects that have just these.
pub(super) struct Section<'a> {
    pub clusters: Clusters<'a>,
    pub subjects: Vec<Subject<'a>>,
    pub entries: Vec<Entry<'a>>,
}

impl<'a> Entry<'a> {
    /// `findings` are of one subject, gravest first.
    fn of(findings: Vec<(Clusters<'a>, &'a Finding<'a>)>) -> Option<Self> {
        let (clusters, gravest) = findings.first()?.clone();
        let mut others: Vec<&Finding> = findings.into_iter().map(|(_, finding)| finding).collect();
        let is_broad = |finding: &&Finding| {
            finding.lead.check.on_rule.is_some() && finding.lead.severity >= Severity::Medium
        };
        let broadest = others
            .iter()
            .position(|finding| finding.route.is_some())
            .or(others.iter().position(is_broad));
        let head = others.remove(if gravest.lead.check.hides_all() {
            0
        } else {
            broadest.unwrap_or(0)
        });
        Some(Self {
            clusters,
            subjects: vec![head.lead.subject],
            head,
            others,
        })
    }

    /// Equal for entries that read the same.
    fn key(&self) -> impl std::hash::Hash + Eq + use<'a> {
        let route = self
            .head
            .route
            .iter()
            .flat_map(|route| &route.hops)
            .map(|hop| hop.gain)
            .collect::<Vec<_>>();
        let lead = &self.head.lead;
        (
            self.clusters.0.clone(),
            lead.at(),
            self.label(),
            self.head.headline(),
            self.head.source(),
            self.others(usize::MAX),
            route,
        )
    }

    pub(super) fn severity(&self) -> Severity {
        self.others
            .iter()
            .map(|other| other.lead.severity)
            .fold(self.head.lead.severity, Severity::max)
    }

    /// The severity and the id are of one finding, as `accept` needs them.
    pub(super) fn label(&self) -> String {
        let gravest = [self.head]
            .into_iter()
            .chain(self.others.iter().copied())
            .find(|one| one.lead.severity == self.severity());
        format!(
            "{}[{}]",
            self.severity().name(),
            gravest.unwrap_or(self.head).lead.check.id
        )
    }

    pub(super) fn others(&self, most: usize) -> String {
        let is_milder = self.head.lead.severity < self.severity();
        let all = is_milder
            .then_some(&self.head)
            .into_iter()
            .chain(&self.others);
        listed(
            all.map(|one| format!("{} ({})", one.lead.check.id, one.lead.severity.name())),
            most,
        )
    }

    /// The headline, and the ids of its grave findings.
    pub(super) fn brief(&self) -> String {
        let grave = self
            .others
            .iter()
            .filter(|other| other.lead.severity >= Severity::High);
        let ids = [&self.head]
            .into_iter()
            .chain(grave)
            .map(|one| one.lead.check.id);
        format!("{} [{}]", self.head.headline(), listed(ids, 3))
    }

    /// The name of a role that an installer makes is a hash, which tells a reader nothing.
    pub(super) fn is_written_as_rbac(&self) -> bool {
        self.head
            .lead
            .object()
            .is_some_and(|object| object.origin.class == Class::Plain)
    }
}

impl<'a> Section<'a> {
    pub(super) fn grave(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.entries
            .iter()
            .filter(|entry| entry.severity() >= Severity::High)
    }

    /// The ids of the other findings, by severity.
    pub(super) fn mild(&self) -> Option<String> {
        let all = || {
            self.entries
                .iter()
                .flat_map(|entry| entry.others.iter().chain([&entry.head]))
        };
        let of_severity = |severity: Severity| {
            let ids: BTreeSet<&str> = all()
                .filter(|one| one.lead.severity == severity)
                .map(|one| one.lead.check.id)
                .collect();
            (!ids.is_empty()).then(|| format!("{}: {}", severity.name(), listed(ids, usize::MAX)))
        };
        let parts: Vec<String> = [Severity::Medium, Severity::Low]
            .into_iter()
            .filter_map(of_severity)
            .collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

impl Audit<'_> {
    /// One for each subject and cause.
    pub(super) fn causes(&self) -> Vec<Entry<'_>> {
        let by_cause = grouped(self.shared(), |(clusters, finding)| {
            let lead = &finding.lead;
            // Rules that an installer computes have no line of their own, and share that of their cause.
            let rule = lead
                .grant
                .map(|grant| grant.rule)
                .filter(|rule| rule.line() > 0 && lead.joined.is_none());
            (
                clusters.0.clone(),
                lead.subject,
                lead.at(),
                rule.map(|rule| &**rule),
                lead.grant.is_some(),
            )
        });
        by_cause.into_iter().filter_map(Entry::of).collect()
    }

    pub(super) fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        for mut alike in grouped(self.causes(), Entry::key) {
            let subjects = alike.iter().map(|entry| entry.head.lead.subject).collect();
            entries.push(Entry {
                subjects,
                ..alike.swap_remove(0)
            });
        }
        entries
    }

    pub(super) fn sections(&self) -> Vec<Section<'_>> {
        let by_subject = grouped(self.causes(), |entry| {
            (entry.clusters.0.clone(), entry.head.lead.subject)
        });
        let mut sections = Vec::new();
        for mut alike in grouped(by_subject, |entries| {
            entries.iter().map(Entry::key).collect::<Vec<_>>()
        }) {
            let subjects = alike
                .iter()
                .map(|entries| entries[0].head.lead.subject)
                .collect();
            let entries = alike.swap_remove(0);
            sections.push(Section {
                clusters: entries[0].clusters.clone(),
                subjects,
                entries,
            });
        }
        sections
    }

    /// Each check that heads a high or critical entry, once.
    pub(super) fn grave_checks(&self) -> Vec<&'static Check> {
        let grave = self
            .causes()
            .into_iter()
            .filter(|entry| entry.severity() >= Severity::High);
        let checks = grouped(grave.map(|entry| entry.head.lead.check), |check| check.id);
        checks.into_iter().map(|same| same[0]).collect()
    }
}
