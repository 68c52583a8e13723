//! `audit`: findings that read like a compiler's messages.

mod entries;
mod json;
mod markdown;
mod text;
mod wording;

use super::clusters::{self, Clusters};
use super::summary::Summary;
use super::{Preface, sarif};
use crate::review::audit::{Finding, Verdict};
use crate::severity::Severity;
use crate::text::{counted, listed};

pub(crate) struct Audit<'a> {
    pub preface: &'a Preface<'a>,
    pub verdict: &'a Verdict<'a>,
    /// The findings that fail the run start at this severity.
    pub fail_on: Severity,
    /// Only a long report has one.
    pub summary: Option<Summary<'a>>,
    /// Each finding is shown in full, however many there are.
    pub shows_detail: bool,
    /// How many findings the filters hide.
    pub hidden: usize,
}

impl Audit<'_> {
    /// Each finding once, with the clusters that have it.
    fn shared(&self) -> Vec<(Clusters<'_>, &Finding<'_>)> {
        clusters::shared(&self.verdict.findings, |finding| {
            (
                finding.lead.check.id,
                finding.lead.severity,
                finding.message(),
                finding.lead.at(),
            )
        })
    }

    fn count(&self) -> String {
        let severities: Vec<Severity> = self
            .shared()
            .iter()
            .map(|(_, finding)| finding.lead.severity)
            .collect();
        let by_severity = severities.chunk_by(|a, b| a == b);
        let counts = listed(
            by_severity.map(|same| format!("{} {}", same.len(), same[0].name())),
            usize::MAX,
        );
        let mut summary = match severities.len() {
            0 if self.hidden > 0 => "No finding is shown.".into(),
            0 if self.preface.has_unread() => "Nothing was found in what was read.".into(),
            0 => "No findings.".into(),
            count => format!("{}: {counts}.", counted(count, "finding")),
        };
        if self.hidden > 0 {
            summary += &format!(" {} hidden by the filters.", self.hidden);
        }
        if !self.verdict.accepted.is_empty() {
            summary += &format!(" {} accepted.", self.verdict.accepted.len());
        }
        summary + &self.preface.unread_summary()
    }

    pub(crate) fn sarif(&self, paths: sarif::Paths) -> String {
        sarif::log(self.preface, &self.shared(), paths)
    }
}
