//! `audit`: findings that read like a compiler's messages.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Serialize;

use super::json::{self, Place, Reference};
use super::table::{self, Row};
use super::terminal::{BOLD, DIM, PLAIN, Page, severity_style};
use super::{Preface, sarif};
use crate::diagnostic::Location;
use crate::rbac::Rule;
use crate::rbac::authorizer::Holder;
use crate::review::audit::{Finding, Severity};
use crate::text::{counted, listed};

pub struct Audit<'a> {
    pub preface: &'a Preface,
    /// Gravest first.
    pub findings: &'a [Finding<'a>],
    pub accepted: &'a [(Finding<'a>, &'a str)],
}

impl Finding<'_> {
    pub(super) fn message(&self) -> String {
        format!("{} {}", self.lead.holder, self.headline())
    }

    /// What is said of the subject.
    fn headline(&self) -> String {
        let lead = &self.lead;
        let place = match (lead.underlying, lead.scope) {
            (Some(check), _) => format!(": it {}", check.title),
            (None, None) => " cluster-wide".into(),
            (None, Some(_)) => format!(" in {}", listed(&self.namespaces, 4)),
        };
        let limit = if lead.is_limited_by_name() { ", for some names" } else { "" };
        let role = lead
            .grant
            .is_none()
            .then(|| lead.cause.bound_role())
            .flatten()
            .map(|role| format!(": {} {}", role.kind.name(), role.name));
        format!("{}{place}{limit}{}", lead.check.title, role.unwrap_or_default())
    }
}

impl Audit<'_> {
    /// One entry for each cause: a rule that triggers several checks appears under the gravest.
    fn causes(&self) -> Vec<(&Finding<'_>, Vec<&Finding<'_>>)> {
        let (mut causes, mut positions): (Vec<(_, Vec<_>)>, HashMap<_, usize>) = Default::default();
        for finding in self.findings {
            let lead = &finding.lead;
            // Rules that an installer computes have no line of their own, and share that of their cause.
            let cause = (
                lead.holder,
                lead.at(),
                lead.grant.map(|grant| grant.rule).filter(|rule| rule.line() > 0).map(|rule| &**rule),
            );
            let position = *positions.entry(cause).or_insert(causes.len());
            match causes.get_mut(position) {
                Some((_, others)) => others.push(finding),
                None => causes.push((finding, Vec::new())),
            }
        }
        causes
    }

    pub fn text(&self, has_colour: bool) -> String {
        let mut page = Page::new(has_colour);
        page.preface(self.preface);
        let mut explained = BTreeSet::new();
        for (finding, others) in self.causes() {
            let lead = &finding.lead;
            page.gap();
            let label = format!("{}[{}]: ", lead.severity.name(), lead.check.id);
            page.hanging((severity_style(lead.severity), &label), BOLD, &finding.headline());
            page.place(2, &lead.at());
            let is_grave = lead.severity >= Severity::High;
            if let Some(grant) = lead.grant.filter(|_| is_grave) {
                Row::of_rule(grant.rule).for_each(|row| row.write(&mut page, (DIM, "   | ")));
            }
            let mut note =
                |label: &str, text: &str| page.hanging((DIM, &format!("   = {:7}", format!("{label}:"))), PLAIN, text);
            note("who", &lead.holder.to_string());
            if let Some(grant) = lead.grant.filter(|_| is_grave) {
                note("from", &table::step(&grant));
            }
            if !others.is_empty() {
                note(
                    "also",
                    &listed(
                        others.iter().map(|other| format!("{} ({})", other.lead.check.id, other.lead.severity.name())),
                        usize::MAX,
                    ),
                );
            }
            if !finding.also_at.is_empty() {
                let in_this_file = |at: &Location| at.source == lead.at().source;
                let places = finding
                    .also_at
                    .iter()
                    .map(|at| if in_this_file(at) { format!("line {}", at.line) } else { at.to_string() });
                note("again", &listed(places, 4));
            }
            // The reason and the remedy are the same each time.
            if explained.insert(lead.check.id) {
                note("why", lead.check.why);
                note("fix", lead.check.fix);
            }
        }
        page.gap();
        page.line(0, BOLD, &self.summary());
        page.finish()
    }

    fn summary(&self) -> String {
        let by_severity = self.findings.chunk_by(|a, b| a.lead.severity == b.lead.severity);
        let counts =
            listed(by_severity.map(|same| format!("{} {}", same.len(), same[0].lead.severity.name())), usize::MAX);
        let accepted =
            if self.accepted.is_empty() { String::new() } else { format!(" {} accepted.", self.accepted.len()) };
        match self.findings.len() {
            0 => format!("No findings.{accepted}"),
            count => format!("{}: {counts}.{accepted}", counted(count, "finding")),
        }
    }

    pub fn json(&self) -> String {
        #[derive(Serialize)]
        struct Body<'a> {
            findings: Vec<Entry<'a>>,
            accepted: Vec<Entry<'a>>,
        }
        let findings = self.findings.iter().map(|finding| Entry::of(finding, None)).collect();
        json::report(
            self.preface,
            Body {
                findings,
                accepted: self.accepted.iter().map(|(finding, reason)| Entry::of(finding, Some(reason))).collect(),
            },
        )
    }

    pub fn sarif(&self) -> String {
        sarif::log(self.preface, self.findings)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    id: &'static str,
    severity: Severity,
    subject: Holder<'a>,
    #[serde(flatten)]
    place: Place,
    message: String,
    /// `None` is cluster-wide.
    namespaces: Option<&'a BTreeSet<&'a str>>,
    object: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a Rule>,
    also_at: Vec<Place>,
    why: &'static str,
    fix: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

impl<'a> Entry<'a> {
    fn of(finding: &'a Finding<'a>, reason: Option<&'a str>) -> Self {
        let lead = &finding.lead;
        Self {
            id: lead.check.id,
            severity: lead.severity,
            subject: lead.holder,
            place: Place::of(&lead.at()),
            message: finding.message(),
            namespaces: lead.scope.map(|_| &finding.namespaces),
            object: Reference::to(&lead.cause.id),
            rule: lead.grant.map(|grant| &**grant.rule),
            also_at: finding.also_at.iter().map(Place::of).collect(),
            why: lead.check.why,
            fix: lead.check.fix,
            reason,
        }
    }
}
