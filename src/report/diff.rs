//! `diff`: permissions gained and lost, risky gains first.

use std::cmp::Reverse;

use serde::Serialize;

use super::clusters::{self, Clusters};
use super::json::{self, Allowed};
use super::markdown::code;
use super::terminal::{BOLD, GREEN, Page, RED};
use super::{Preface, table};
use crate::diagnostic::Diagnostic;
use crate::review::change::Change;
use crate::review::permissions::{self, Permission};
use crate::severity::Severity;
use crate::text::counted;

pub(crate) struct Difference<'a> {
    preface: &'a Preface<'a>,
    change: Change<'a>,
}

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
    pub(crate) fn new(preface: &'a Preface, mut change: Change<'a>) -> Self {
        change
            .gained
            .sort_by_key(|gain| Reverse(gain.item.1.map(|(severity, _)| severity)));
        Self { preface, change }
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
            (0, 0) if self.preface.has_unread() => {
                "Nothing that was read gains or loses access.".into()
            }
            (0, 0) => "No change in access.".into(),
            (gained, lost) => format!(
                "{} gained{risky}, {lost} lost.",
                counted(gained, "permission")
            ),
        };
        read + &self.preface.unread_summary()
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

    pub(crate) fn text(&self, has_colour: bool) -> String {
        let mut page = Page::new(has_colour);
        self.preface.write(&mut page);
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
        let mut out = String::from("## RBAC changes\n\n");
        self.preface.write_markdown(&mut out);
        out.push_str(&format!("{}\n\n", self.summary()));
        for part in self.parts() {
            let place = part
                .clusters
                .label()
                .map(|names| format!(" in {}", code(&names)))
                .unwrap_or_default();
            out.push_str(&format!("### {}{place}\n\n", part.title()));
            for section in &part.sections {
                section.write_markdown(&mut out, part.is_gain);
            }
        }
        out.trim_end().to_owned() + "\n"
    }

    pub(crate) fn json(&self) -> Result<String, Diagnostic> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a> {
            changed_settings: &'a [String],
            gained: Vec<Allowed<'a>>,
            lost: Vec<Allowed<'a>>,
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
                gained,
                lost,
            },
        ))
    }
}
