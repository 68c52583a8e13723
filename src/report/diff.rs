//! `diff`: permissions gained and lost, risky gains first.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Serialize;

use super::clusters::{self, Clusters};
use super::escalation::{self, Shared};
use super::fold::Document;
use super::json::{self, Allowed};
use super::markdown::{self, code};
use super::route::RouteJson;
use super::summary::Summary;
use super::terminal::{BOLD, GREEN, Look, PLAIN, Page, RED};
use super::{Preface, table};
use crate::diagnostic::Diagnostic;
use crate::rbac::subject::Subject;
use crate::review::InCluster;
use crate::review::change::Change;
use crate::review::permissions::{self, Permission};
use crate::severity::Severity;
use crate::text::counted;

pub(crate) struct Difference<'a> {
    preface: &'a Preface<'a>,
    change: Change<'a>,
    /// Only a long report has one.
    overview: Option<Summary<'a>>,
}

const ESCALATIONS: &str = "Can now become cluster-admin";

/// One for each who has it.
fn count(permission: &Permission) -> usize {
    1 + permission.peers().len()
}

/// What some clusters gain, or lose, alike.
struct Part<'a> {
    is_gain: bool,
    clusters: Clusters<'a>,
    sections: Vec<table::Section<'a>>,
}

impl Part<'_> {
    fn title(&self) -> &'static str {
        if self.is_gain { "Gained" } else { "Lost" }
    }
}

impl<'a> Difference<'a> {
    pub(crate) fn new(
        preface: &'a Preface,
        mut change: Change<'a>,
        overview: Option<Summary<'a>>,
    ) -> Self {
        change
            .gained
            .sort_by_key(|gain| Reverse(gain.item.1.map(|(severity, _)| severity)));
        Self {
            preface,
            change,
            overview,
        }
    }

    fn summary(&self) -> String {
        let [gained, lost] = [&self.change.gained, &self.change.lost]
            .map(|side| clusters::shared(side, |(permission, _)| permission.key()));
        let risky = gained
            .iter()
            .filter(|(_, (_, risk))| risk.is_some_and(|(severity, _)| severity >= Severity::High))
            .map(|(_, (permission, _))| count(permission))
            .sum::<usize>();
        let [gained, lost] = [gained, lost].map(|side| {
            side.iter()
                .map(|(_, (permission, _))| count(permission))
                .sum::<usize>()
        });
        let risky = if risky == 0 {
            String::new()
        } else {
            format!(" ({risky} of high or critical risk)")
        };
        let read = match (gained, lost) {
            (0, 0) if !(self.change.escalations.is_empty() && self.change.renames.is_empty()) => {
                "No permission gained or lost.".into()
            }
            (0, 0) if self.preface.has_unread() => {
                "Nothing that was read gains or loses access.".into()
            }
            (0, 0) => "No change in access.".into(),
            (gained, lost) => format!(
                "{} gained{risky}, {lost} lost.",
                counted(gained, "permission")
            ),
        };
        let escalating: BTreeSet<_> = self
            .change
            .escalations
            .iter()
            .map(|one| one.item.route.subject)
            .collect();
        let lead = match escalating.len() {
            0 => String::new(),
            count => format!(
                "{} can now become cluster-admin. ",
                counted(count, "subject")
            ),
        };
        let renamed = match self.renames().len() {
            0 => String::new(),
            count => format!(" {} renamed.", counted(count, "account")),
        };
        lead + &read + &renamed + &self.preface.unread_summary()
    }

    /// Each with the position of its new step.
    fn escalations(&self) -> Vec<(Shared<'_, 'a>, Option<usize>)> {
        let all = &self.change.escalations;
        let routes: Vec<_> = all
            .iter()
            .map(|one| InCluster {
                cluster: one.cluster,
                item: &one.item.route,
            })
            .collect();
        let steps: HashMap<_, usize> = all
            .iter()
            .map(|one| (std::ptr::from_ref(&one.item.route), one.item.new_step))
            .collect();

        let mut found = Vec::new();
        for shared in escalation::merged(&routes) {
            let step = steps.get(&std::ptr::from_ref(shared.route)).copied();
            found.push((shared, step));
        }
        found
    }

    /// The old name and the new one.
    fn renames(&self) -> Vec<([String; 2], Clusters<'a>)> {
        let all = clusters::shared(&self.change.renames, |rename| *rename).into_iter();
        all.map(|(clusters, one)| {
            (
                [&one.old, &one.new].map(|name| Subject::account(&one.namespace, name).to_string()),
                clusters,
            )
        })
        .collect()
    }

    fn parts(&self) -> Vec<Part<'_>> {
        let mut parts = Vec::new();
        for (is_gain, side) in [(true, &self.change.gained), (false, &self.change.lost)] {
            for (clusters, rated) in clusters::by_clusters(side, |(permission, _)| permission.key())
            {
                let sections = table::sections(
                    rated
                        .into_iter()
                        .map(|(permission, risk)| (permission, *risk))
                        .collect(),
                );
                parts.push(Part {
                    is_gain,
                    clusters,
                    sections,
                });
            }
        }
        parts
    }

    pub(crate) fn text(&self, look: Look) -> String {
        let mut page = Page::new(look);
        if !self.change.escalations.is_empty() {
            page.line(0, RED.bold(), ESCALATIONS);
        }
        for (shared, new_step) in self.escalations() {
            shared.write(&mut page, new_step);
        }
        page.gap();
        if let Some(overview) = &self.overview {
            overview.write(&mut page);
        }
        self.preface.write(&mut page);
        if !self.change.renames.is_empty() {
            page.line(0, BOLD, "Renamed, and compared under the new name");
        }
        for ([old, new], clusters) in self.renames() {
            page.put(PLAIN, &format!("  {old} -> {new}{}", clusters.suffix()))
                .end_line();
        }
        for part in self.parts() {
            let (style, mark) = if part.is_gain {
                (GREEN, "+")
            } else {
                (RED, "-")
            };
            page.gap();
            page.line(
                0,
                style.bold(),
                &format!("{}{}", part.title(), part.clusters.suffix()),
            );
            for section in &part.sections {
                section.write(&mut page, (style, mark));
            }
        }
        page.gap();
        page.line(0, BOLD, &self.summary());
        page.finish()
    }

    pub(crate) fn markdown(&self) -> String {
        let mut document = Document::new(format!("## RBAC changes\n\n{}\n\n", self.summary()));
        if let Some(overview) = &self.overview {
            overview.write_markdown(&mut document.head);
        }
        self.preface.write_markdown(&mut document.head);
        if !self.change.escalations.is_empty() {
            document.add_heading(ESCALATIONS);
        }
        for (shared, new_step) in self.escalations() {
            shared.add_to(&mut document, new_step);
        }
        if !self.change.renames.is_empty() {
            document.add_heading("Renamed, and compared under the new name");
        }
        for ([old, new], clusters) in self.renames() {
            let line = format!(
                "- {} is now {}{}\n",
                code(&old),
                code(&new),
                markdown::text(&clusters.suffix())
            );
            document.add(line.clone(), line);
        }
        for part in self.parts() {
            let place = part.clusters.markdown_suffix();
            document.add_heading(&format!("{}{place}", part.title()));
            for section in &part.sections {
                section.add_to(&mut document, part.is_gain);
            }
        }
        document.finish()
    }

    pub(crate) fn json(&self) -> Result<String, Diagnostic> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a> {
            changed_settings: &'a [String],
            escalations: Vec<RouteJson<'a>>,
            renamed: Vec<Renamed<'a>>,
            gained: Vec<Allowed<'a>>,
            lost: Vec<Allowed<'a>>,
        }
        #[derive(Serialize)]
        struct Renamed<'a> {
            from: Subject<'a>,
            to: Subject<'a>,
            cluster: Option<&'a str>,
        }
        for side in [&self.change.gained, &self.change.lost] {
            permissions::check_count(side.iter().map(|one| count(&one.item.0)).sum())?;
        }
        let [gained, lost] = [&self.change.gained, &self.change.lost].map(|side| {
            side.iter()
                .flat_map(|one| Allowed::all(one.cluster, &one.item.0, one.item.1))
                .collect()
        });
        let changed_settings = &self.preface.changed_settings;
        Ok(json::report(
            self.preface,
            Body {
                changed_settings,
                escalations: self
                    .change
                    .escalations
                    .iter()
                    .map(|one| RouteJson::of(one.cluster, &one.item.route))
                    .collect(),
                renamed: self
                    .change
                    .renames
                    .iter()
                    .map(|&InCluster { cluster, item }| Renamed {
                        from: Subject::account(&item.namespace, &item.old),
                        to: Subject::account(&item.namespace, &item.new),
                        cluster,
                    })
                    .collect(),
                gained,
                lost,
            },
        ))
    }
}
