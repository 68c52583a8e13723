//! Findings for a pull request: a table for each subject.

use super::super::fold::Document;
use super::super::markdown::{self, code};
use super::Audit;
use super::entries::Entry;
use crate::text::listed;

impl Audit<'_> {
    pub(crate) fn markdown(&self) -> String {
        let mut document = Document::new(format!("## RBAC audit\n\n{}\n\n", self.count()));
        if let Some(summary) = &self.summary {
            summary.write_markdown(&mut document.head);
        }
        self.preface.write_markdown(&mut document.head);
        for section in self.sections() {
            let place = section.clusters.markdown_suffix();
            let who = listed(
                section
                    .subjects
                    .iter()
                    .map(|subject| code(&subject.to_string())),
                10,
            ) + &place;
            let mut whole = format!("#### {who}\n\n");
            // In a long report, the mild findings are only named.
            let is_brief = self.summary.is_some() && !self.shows_detail;
            let rows: Vec<_> = if is_brief {
                section.grave().map(row).collect()
            } else {
                section.entries.iter().map(row).collect()
            };
            if !rows.is_empty() {
                markdown::table(&mut whole, &["Risk", "Finding", "Source", "Fix"], rows);
            }
            whole.extend(
                section
                    .mild()
                    .filter(|_| is_brief)
                    .map(|mild| format!("Also {mild}.\n\n")),
            );
            document.add(
                whole,
                format!(
                    "- {who}: {}\n",
                    listed(section.entries.iter().map(|entry| code(&entry.label())), 4)
                ),
            );
        }
        document.finish()
    }
}

fn row(entry: &Entry) -> Vec<String> {
    let mut finding = markdown::text(&entry.head.headline());
    for told in entry.head.route.iter().flat_map(|route| route.told()) {
        finding += &format!("<br>{}", code(&told.sentence()));
    }
    if !entry.others.is_empty() {
        finding += &format!("<br>Also: {}", markdown::text(&entry.others(8)));
    }
    let source = [Some(entry.head.lead.at().to_string()), entry.head.source()];
    vec![
        format!(
            "**{}** {}",
            entry.severity().name(),
            markdown::text(entry.head.lead.check.id)
        ),
        finding,
        source
            .iter()
            .flatten()
            .map(|text| code(text))
            .collect::<Vec<_>>()
            .join("<br>"),
        markdown::text(&entry.head.fix().replace('`', "")),
    ]
}
