//! Findings that the config accepts.

use foldhash::HashMap;

use super::{Audited, Finding, checks};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message, values, words};
use crate::rbac::subject::Subject;
use crate::review::InCluster;
use crate::review::summary::Standings;
use crate::settings::{Acceptance, CLUSTER_WIDE, Settings};

/// The findings of every cluster.
#[derive(Default)]
pub(crate) struct Verdict<'a> {
    /// Gravest first.
    pub findings: Vec<InCluster<'a, Finding<'a>>>,
    pub accepted: Vec<InCluster<'a, (Finding<'a>, &'a Acceptance)>>,
    pub standings: HashMap<Option<&'a str>, Standings<'a>>,
}

impl<'a> Verdict<'a> {
    pub(crate) fn add(
        &mut self,
        cluster: Option<&'a str>,
        Audited {
            findings,
            standings,
        }: Audited<'a>,
        accept: &'a [Acceptance],
    ) {
        self.standings.entry(cluster).or_insert(standings);
        for finding in findings {
            match accept.iter().find(|entry| covers(entry, &finding)) {
                Some(entry) => self.accepted.push(InCluster {
                    cluster,
                    item: (finding, entry),
                }),
                None => self.findings.push(InCluster {
                    cluster,
                    item: finding,
                }),
            }
        }
    }

    pub(crate) fn sort(&mut self) {
        self.findings.sort_by_cached_key(|found| found.item.rank());
    }

    /// An entry without a ceiling goes on accepting a finding however much it grows.
    pub(crate) fn note_missing_ceilings(&self, diagnostics: &mut Diagnostics) {
        for InCluster {
            item: (finding, entry),
            ..
        } in &self.accepted
        {
            if entry.scope.is_none() && entry.severity.is_none() {
                let cause = message!(
                    "the accepted finding {} of {} has no ceiling, so it stays accepted if it \
                     widens",
                    entry.id,
                    entry.subject
                );
                let scope = finding.acceptance().scope.unwrap_or_default();
                let help = message!(
                    "to accept only what it is now, add scope: [{}] and severity: {}",
                    values(scope),
                    words(finding.lead.severity.name())
                );
                diagnostics.push(Diagnostic::note(Code::Config, cause).help(help));
            }
        }
    }

    /// An entry that no longer matches would silently accept the finding if it came back.
    pub(crate) fn warn_of_unused<'e>(
        &self,
        accept: impl Iterator<Item = &'e Acceptance>,
        diagnostics: &mut Diagnostics,
    ) {
        let all = || {
            self.accepted
                .iter()
                .map(|accepted| &accepted.item.0)
                .chain(self.findings.iter().map(|found| &found.item))
        };
        for entry in accept
            .filter(|entry| entry.is_for_finding() && !all().any(|finding| names(entry, finding)))
        {
            let cause = message!(
                "the accepted finding {} of {} does not occur",
                entry.id,
                entry.subject
            );
            diagnostics
                .push(Diagnostic::warning(Code::Config, cause).help("remove it from `accept`"));
        }
    }
}

fn names(entry: &Acceptance, finding: &Finding) -> bool {
    let subject = finding.lead.subject;
    entry.id == finding.lead.check.id
        && (entry.subject == subject.to_string() || Subject::user(&entry.subject) == subject)
}

fn covers(entry: &Acceptance, finding: &Finding) -> bool {
    let is_within = |scope: &Vec<String>| {
        let has = |name: &str| scope.iter().any(|allowed| allowed == name);
        has(CLUSTER_WIDE) || has("*") || finding.scopes.iter().all(|own| own.is_some_and(has))
    };
    names(entry, finding)
        && !finding.has_widened
        && entry
            .severity
            .is_none_or(|ceiling| finding.lead.severity <= ceiling)
        && entry.scope.as_ref().is_none_or(is_within)
}

impl Finding<'_> {
    /// The entry that accepts just this much. Its reason is for the user to give.
    pub fn acceptance(&self) -> Acceptance {
        let namespaces: Option<Vec<String>> = self
            .scopes
            .iter()
            .map(|scope| scope.map(String::from))
            .collect();
        Acceptance {
            id: self.lead.check.id.into(),
            subject: self.lead.subject.to_string(),
            scope: Some(namespaces.unwrap_or_else(|| vec![CLUSTER_WIDE.into()])),
            severity: Some(self.lead.severity),
            ..Acceptance::default()
        }
    }
}

pub(crate) fn check_ids<'e>(
    settings: impl Iterator<Item = &'e Settings> + Clone,
    diagnostics: &mut Diagnostics,
) {
    let expected: Vec<&str> = settings
        .clone()
        .flat_map(|one| &one.expect)
        .map(|rule| &*rule.id)
        .collect();
    let is_built_in = |id: &str| checks::all().any(|check| check.id == id);
    if let Some(id) = expected.iter().find(|id| is_built_in(id)) {
        let cause = message!(
            "a rule under `expect` has the id of the built-in check {}",
            id
        );
        diagnostics.push(Diagnostic::error(Code::Config, cause).help("rename it"));
    }
    let accept = settings.flat_map(|one| &one.accept);
    for entry in accept.filter(|entry| {
        entry.is_for_finding() && !is_built_in(&entry.id) && !expected.contains(&&*entry.id)
    }) {
        let cause = message!("`accept` names the unknown check {}", entry.id);
        diagnostics
            .push(Diagnostic::error(Code::Config, cause).help("copy the id from the finding"));
    }
}
