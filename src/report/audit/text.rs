//! Findings for a terminal: each in full, or a few lines for each subject if there are many.

use std::collections::BTreeSet;

use super::super::table::{self, Row};
use super::super::terminal::{BOLD, DIM, Look, PLAIN, Page, severity_style};
use super::entries::{Entry, Section};
use super::{Audit, json};
use crate::diagnostic::Location;
use crate::severity::Severity;
use crate::text::listed;

/// How many entries for `accept` are offered. JSON has one with each finding.
const MOST_OFFERS: usize = 10;
/// The same for the members of a Group, and the subjects of one entry.
const MOST_NAMES: usize = 20;

impl Audit<'_> {
    pub(crate) fn text(&self, look: Look) -> String {
        let mut page = Page::new(look);
        if let Some(summary) = &self.summary {
            page.line(0, BOLD, &self.count());
            page.gap();
            summary.write(&mut page);
        }
        self.preface.write(&mut page);
        if self.summary.is_some() && !self.shows_detail {
            self.write_digest(&mut page);
        } else {
            let mut explained = BTreeSet::new();
            for entry in self.entries() {
                entry.write(&mut page, explained.insert(entry.head.lead.check.id));
            }
            self.write_offers(&mut page);
        }
        page.gap();
        page.line(0, BOLD, &self.count());
        page.finish()
    }

    fn write_digest(&self, page: &mut Page) {
        for section in self.sections() {
            section.write(page);
        }
        page.gap();
        for check in self.grave_checks() {
            page.hanging((PLAIN, "  "), DIM, &format!("{}: {}", check.id, check.why));
        }
        page.gap();
        let hint = "For rules, routes, fixes and entries to accept, narrow this with --operator, --subject or \
                    --severity; or add --verbose.";
        page.line(0, PLAIN, hint);
    }

    /// Lines to copy. They are not wrapped, so that they can be pasted.
    fn write_offers(&self, page: &mut Page) {
        let failing = self
            .verdict
            .findings
            .iter()
            .filter(|found| found.item.lead.severity >= self.fail_on);
        let mut seen = BTreeSet::new();
        let offers: Vec<String> = failing
            .map(|found| json::offer(&found.item.acceptance()))
            .filter(|offer| seen.insert(offer.clone()))
            .collect();
        if offers.is_empty() {
            return;
        }
        page.gap();
        page.line(
            0,
            PLAIN,
            "To let a finding stay, add its entry under `accept` in rolecast.yaml:",
        );
        for offer in offers.iter().take(MOST_OFFERS) {
            page.put(DIM, offer).end_line();
        }
        if offers.len() > MOST_OFFERS {
            page.line(
                2,
                DIM,
                &format!(
                    "and {} more, which --format json lists",
                    offers.len() - MOST_OFFERS
                ),
            );
        }
    }
}

impl Entry<'_> {
    /// The reason is the same each time, so it `is_explained` only once.
    fn write(&self, page: &mut Page, is_explained: bool) {
        let (finding, lead) = (self.head, &self.head.lead);
        let gutter = |label: &str| format!("   = {:7}", format!("{label}:"));
        let note = |page: &mut Page, label: &str, text: &str| {
            page.hanging((DIM, &gutter(label)), PLAIN, text)
        };
        page.gap();
        page.hanging(
            (
                severity_style(self.severity()),
                &format!("{}: ", self.label()),
            ),
            BOLD,
            &finding.headline(),
        );
        page.place(2, &lead.at());
        let grave_grant = lead.grant.filter(|_| self.severity() >= Severity::High);
        for row in grave_grant
            .iter()
            .flat_map(|grant| Row::of_rule(grant.rule))
        {
            row.write(page, (DIM, "   | "));
        }
        page.names(PLAIN, &gutter("who"), &self.subjects, MOST_NAMES);
        if let Some(member) = lead.joined {
            note(
                page,
                "as",
                &format!("a new member, by joining {}", member.group_subject()),
            );
        }
        if !finding.members().is_empty() {
            note(page, "users", &listed(finding.members(), MOST_NAMES));
        }
        if let Some(names) = self.clusters.label() {
            note(page, "in", &names);
        }
        if let Some(source) = finding.source() {
            note(page, "by", &source);
        }
        if let Some(grant) =
            grave_grant.filter(|grant| grant.cause().origin.class != crate::rbac::Class::Plain)
        {
            note(page, "from", &table::step(&grant));
        }
        if !self.others.is_empty() {
            let others = self.others(page.most(8));
            note(page, "also", &others);
        }
        if !finding.also_at.is_empty() {
            let place = |at: &Location| {
                if at.source == lead.at().source {
                    format!("line {}", at.line)
                } else {
                    at.to_string()
                }
            };
            note(page, "again", &listed(finding.also_at.iter().map(place), 4));
        }
        for (position, told) in finding
            .route
            .iter()
            .flat_map(|route| route.told())
            .enumerate()
        {
            let label = if position == 0 {
                gutter("route")
            } else {
                " ".repeat(gutter("").len())
            };
            page.hanging(
                (DIM, &format!("{label}{}. ", position + 1)),
                PLAIN,
                &told.sentence(),
            );
        }
        if is_explained {
            note(page, "why", lead.check.why);
        }
        if is_explained || self.severity() >= Severity::High {
            note(page, "fix", &finding.fix());
        }
    }
}

impl Section<'_> {
    fn write(&self, page: &mut Page) {
        page.gap();
        page.names(BOLD, "", &self.subjects, MOST_NAMES);
        if let Some(names) = self.clusters.label() {
            page.line(2, PLAIN, &format!("in {names}"));
        }
        let mut last = None;
        for entry in self.grave() {
            let at = entry.head.lead.at();
            if last.replace(at.source.clone()) != Some(at.source.clone()) {
                page.put(DIM, "  --> ")
                    .put(
                        PLAIN,
                        &Location {
                            line: 0,
                            ..at.clone()
                        }
                        .to_string(),
                    )
                    .end_line();
                if let Some(source) = entry.head.source().filter(|_| entry.is_written_as_rbac()) {
                    page.line(6, DIM, &source);
                }
            }
            let lead = format!("  {:>6} {:<9}", at.line.max(1), entry.severity().name());
            page.hanging(
                (severity_style(entry.severity()), &lead),
                PLAIN,
                &entry.brief(),
            );
        }
        if let Some(mild) = self.mild() {
            page.hanging((DIM, &format!("  {:>6} ", "")), DIM, &mild);
        }
    }
}
