//! `audit`: findings that read like a compiler's messages.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Serialize;

use super::clusters::{self, Clusters};
use super::json::{self, Place, Reference};
use super::table::{self, Row};
use super::terminal::{BOLD, DIM, PLAIN, Page, severity_style};
use super::{Preface, sarif};
use crate::diagnostic::Location;
use crate::rbac::subject::Subject;
use crate::rbac::{Kind, Rule};
use crate::review::audit::{Finding, Verdict};
use crate::settings::Acceptance;
use crate::severity::Severity;
use crate::text::{counted, listed};
use crate::yaml::{self, Node};

/// How many entries for `accept` the text offers. JSON has one with each finding.
const MOST_OFFERS: usize = 10;

/// The same for the members of a Group.
const MOST_MEMBERS: usize = 20;

pub(crate) struct Audit<'a> {
    pub preface: &'a Preface<'a>,
    pub verdict: &'a Verdict<'a>,
    /// The findings that fail the run start at this severity.
    pub fail_on: Severity,
}

impl Finding<'_> {
    pub(super) fn message(&self) -> String {
        format!("{} {}", self.lead.subject, self.headline())
    }

    fn members(&self) -> Vec<&str> {
        self.lead.grant.iter().flat_map(json::members).collect()
    }

    /// What is said of the subject.
    fn headline(&self) -> String {
        let lead = &self.lead;
        let place = match (lead.underlying, lead.scope) {
            (Some(check), _) => format!(": it {}", check.title),
            (None, None) => " cluster-wide".into(),
            (None, Some(_)) => format!(" in {}", listed(&self.namespaces, 4)),
        };
        let limit = if lead.is_limited_by_name() {
            ", for some names"
        } else {
            ""
        };
        let role = lead
            .grant
            .is_none()
            .then(|| lead.cause.bound_role())
            .flatten()
            .filter(|role| role.kind != Kind::Namespace)
            .map(|role| format!(": {} {}", role.kind.name(), role.name));
        format!(
            "{}{place}{limit}{}",
            lead.check.title,
            role.unwrap_or_default()
        )
    }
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

    /// One entry for each cause: a rule that triggers several checks appears under the gravest.
    fn causes(&self) -> Vec<((Clusters<'_>, &Finding<'_>), Vec<&Finding<'_>>)> {
        let (mut causes, mut positions): (Vec<(_, Vec<_>)>, HashMap<_, usize>) = Default::default();
        for (clusters, finding) in self.shared() {
            let lead = &finding.lead;
            // Rules that an installer computes have no line of their own, and share that of their
            // cause.
            let cause = (
                clusters.0.clone(),
                lead.subject,
                lead.at(),
                lead.grant
                    .map(|grant| grant.rule)
                    .filter(|rule| rule.line() > 0 && lead.joined.is_none())
                    .map(|rule| &**rule),
            );
            let position = *positions.entry(cause).or_insert(causes.len());
            match causes.get_mut(position) {
                Some((_, others)) => others.push(finding),
                None => causes.push(((clusters, finding), Vec::new())),
            }
        }
        causes
    }

    pub(crate) fn text(&self, has_colour: bool) -> String {
        let mut page = Page::new(has_colour);
        self.preface.write(&mut page);
        let mut explained = BTreeSet::new();
        for ((clusters, finding), others) in self.causes() {
            let lead = &finding.lead;
            page.gap();
            let label = format!("{}[{}]: ", lead.severity.name(), lead.check.id);
            page.hanging(
                (severity_style(lead.severity), &label),
                BOLD,
                &finding.headline(),
            );
            page.place(2, &lead.at());
            let is_grave = lead.severity >= Severity::High;
            if is_grave && let Some(grant) = lead.grant {
                for row in Row::of_rule(grant.rule) {
                    row.write(&mut page, (DIM, "   | "));
                }
            }
            let mut note = |label: &str, text: &str| {
                page.hanging(
                    (DIM, &format!("   = {:7}", format!("{label}:"))),
                    PLAIN,
                    text,
                )
            };
            let group = lead
                .joined
                .map(|member| format!(", by joining {}", member.group_subject()));
            note(
                "who",
                &format!("{}{}", lead.subject, group.unwrap_or_default()),
            );
            if !finding.members().is_empty() {
                note("users", &listed(finding.members(), MOST_MEMBERS));
            }
            if let Some(names) = clusters.label() {
                note("in", &names);
            }
            if is_grave && let Some(grant) = lead.grant {
                note("from", &table::step(&grant));
            }
            if !others.is_empty() {
                note(
                    "also",
                    &listed(
                        others.iter().map(|other| {
                            format!("{} ({})", other.lead.check.id, other.lead.severity.name())
                        }),
                        usize::MAX,
                    ),
                );
            }
            if !finding.also_at.is_empty() {
                let in_this_file = |at: &Location| at.source == lead.at().source;
                let places = finding.also_at.iter().map(|at| {
                    if in_this_file(at) {
                        format!("line {}", at.line)
                    } else {
                        at.to_string()
                    }
                });
                note("again", &listed(places, 4));
            }
            // The reason and the remedy are the same each time.
            if explained.insert(lead.check.id) {
                note("why", lead.check.why);
                note("fix", lead.check.fix);
            }
        }
        self.write_offers(&mut page);
        page.gap();
        page.line(0, BOLD, &self.summary());
        page.finish()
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
            .map(|found| offer(&found.item.acceptance()))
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

    fn summary(&self) -> String {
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
            0 if self.preface.has_unread() => "Nothing was found in what was read.".into(),
            0 => "No findings.".into(),
            count => format!("{}: {counts}.", counted(count, "finding")),
        };
        if !self.verdict.accepted.is_empty() {
            summary += &format!(" {} accepted.", self.verdict.accepted.len());
        }
        summary + &self.preface.unread_summary()
    }

    pub(crate) fn json(&self) -> String {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a> {
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            changed_settings: &'a [String],
            findings: Vec<FindingJson<'a>>,
            accepted: Vec<FindingJson<'a>>,
        }
        let Verdict { findings, accepted } = self.verdict;
        let body = Body {
            changed_settings: &self.preface.changed_settings,
            findings: findings
                .iter()
                .map(|found| FindingJson::of(found.cluster, &found.item, None))
                .collect(),
            accepted: accepted
                .iter()
                .map(|found| {
                    FindingJson::of(found.cluster, &found.item.0, Some(&found.item.1.reason))
                })
                .collect(),
        };
        json::report(self.preface, body)
    }

    pub(crate) fn sarif(&self, paths: sarif::Paths) -> String {
        sarif::log(self.preface, &self.shared(), paths)
    }
}

fn offer(entry: &Acceptance) -> String {
    // The subject and the namespaces come from the input, so they are quoted as YAML needs.
    let quoted = |node: Node| {
        let mut text = String::new();
        yaml::write_flow(&mut text, &node);
        text
    };
    let scope = quoted(Node::list(
        entry.scope.iter().flatten().map(|name| Node::text(name)),
    ));
    let severity = entry.severity.map_or("", Severity::name);
    format!(
        "  - {{id: {}, subject: {}, scope: {scope}, severity: {severity}, reason: \"\"}}",
        entry.id,
        quoted(Node::text(&entry.subject))
    )
}

/// An entry for `accept`, less its reason.
#[derive(Serialize)]
struct Offer {
    id: String,
    subject: String,
    scope: Option<Vec<String>>,
    severity: Option<Severity>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingJson<'a> {
    id: &'static str,
    severity: Severity,
    subject: Subject<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    members: Vec<&'a str>,
    cluster: Option<&'a str>,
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
    accept: Offer,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

impl<'a> FindingJson<'a> {
    fn of(cluster: Option<&'a str>, finding: &'a Finding<'a>, reason: Option<&'a str>) -> Self {
        let lead = &finding.lead;
        let Acceptance {
            id,
            subject,
            scope,
            severity,
            ..
        } = finding.acceptance();
        Self {
            cluster,
            accept: Offer {
                id,
                subject,
                scope,
                severity,
            },
            id: lead.check.id,
            severity: lead.severity,
            subject: lead.subject,
            members: finding.members(),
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
