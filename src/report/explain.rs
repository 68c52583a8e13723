//! `explain`: each install, and what each subject may do.

use serde::Serialize;

use super::clusters::{self, Clusters};
use super::fold::Document;
use super::json::{self, Allowed};
use super::markdown::{self, code};
use super::summary::Summary;
use super::terminal::{BOLD, CYAN, DIM, Look, PLAIN, Page};
use super::{Preface, table};
use crate::installers::Install;
use crate::rbac::subject::Subject;
use crate::review::InCluster;
use crate::review::permissions::Permission;

pub(crate) struct Explanation<'a> {
    pub preface: &'a Preface<'a>,
    pub installs: &'a [InCluster<'a, &'a Install>],
    pub permissions: &'a [InCluster<'a, Permission<'a>>],
    /// For a long report, or in place of one.
    pub summary: Option<Summary<'a>>,
}

impl Explanation<'_> {
    fn installs(&self) -> Vec<(Clusters<'_>, &&Install)> {
        clusters::shared(self.installs, |one| {
            (
                &one.kind,
                &one.name,
                &one.namespace,
                &one.csv,
                &one.mode,
                one.at.cited(),
            )
        })
    }

    fn parts(&self) -> impl Iterator<Item = (Clusters<'_>, Vec<table::Section<'_>>)> {
        let parts = clusters::by_clusters(self.permissions, Permission::key).into_iter();
        parts.map(|(clusters, own)| {
            (
                clusters,
                table::sections(
                    own.into_iter()
                        .map(|permission| (permission, None))
                        .collect(),
                ),
            )
        })
    }

    fn is_only_summary(&self) -> bool {
        self.summary
            .as_ref()
            .is_some_and(|summary| summary.is_whole)
            && !self.permissions.is_empty()
    }

    fn nothing(&self) -> &'static str {
        if self.preface.has_unread() {
            "Nothing that was read grants access."
        } else {
            "The input grants nothing."
        }
    }

    pub(crate) fn text(&self, look: Look) -> String {
        let mut page = Page::new(look);
        if let Some(summary) = &self.summary {
            summary.write(&mut page);
        }
        self.preface.write(&mut page);
        if self.is_only_summary() {
            return page.finish().trim_end().to_owned() + "\n";
        }
        if !self.installs.is_empty() {
            page.line(0, BOLD, "Installs");
        }
        for (clusters, install) in self.installs() {
            let on = clusters
                .label()
                .map(|names| format!("[{names}] "))
                .unwrap_or_default();
            let csv = install
                .csv
                .iter()
                .filter(|csv| **csv != install.name)
                .map(|csv| format!(" ({csv})"))
                .collect::<String>();
            let namespace = install
                .namespace
                .iter()
                .map(|namespace| format!(" in {namespace}"))
                .collect::<String>();
            page.hanging(
                (PLAIN, "  - "),
                PLAIN,
                &format!(
                    "{on}{} {}{csv}{namespace}: {}",
                    install.kind, install.name, install.mode
                ),
            );
            page.place(4, &install.at);
        }
        for (clusters, sections) in self.parts() {
            if let Some(names) = clusters.label() {
                page.gap();
                page.line(0, CYAN.bold(), &format!("In {names}"));
            }
            for section in sections {
                section.write(&mut page, (DIM, "|"));
            }
        }
        if self.permissions.is_empty() {
            page.gap();
            page.line(0, PLAIN, self.nothing());
        }
        page.finish()
    }

    pub(crate) fn markdown(&self) -> String {
        let mut out = String::from("## RBAC\n\n");
        if let Some(summary) = &self.summary {
            summary.write_markdown(&mut out);
        }
        self.preface.write_markdown(&mut out);
        if self.is_only_summary() {
            return Document::new(out).finish();
        }
        if !self.installs.is_empty() {
            out.push_str("### Installs\n\n");
            // The first column is only for named clusters.
            let skipped = usize::from(
                self.installs
                    .iter()
                    .all(|install| install.cluster.is_none()),
            );
            let rows = self.installs().into_iter().map(|(clusters, install)| {
                let optional =
                    |name: &Option<String>| name.as_deref().map(code).unwrap_or_default();
                let cells = [
                    optional(&clusters.label()),
                    markdown::text(&install.kind),
                    code(&install.name),
                    optional(&install.namespace),
                    optional(&install.csv),
                    markdown::text(&install.mode),
                ];
                cells[skipped..].to_vec()
            });
            markdown::table(
                &mut out,
                &["Clusters", "Kind", "Name", "Namespace", "CSV", "Mode"][skipped..],
                rows,
            );
        }
        if self.permissions.is_empty() {
            out.push_str(self.nothing());
        }
        let mut document = Document::new(out);
        for (clusters, sections) in self.parts() {
            let place = clusters.markdown_suffix();
            document.add_heading(&format!("Subjects{place}"));
            for section in sections {
                section.add_to(&mut document, false);
            }
        }
        document.finish()
    }

    pub(crate) fn json(&self) -> String {
        #[derive(Serialize)]
        struct Body<'a> {
            installs: Vec<Installed<'a>>,
            subjects: Vec<Allowances<'a>>,
        }
        #[derive(Serialize)]
        struct Installed<'a> {
            #[serde(flatten)]
            install: &'a Install,
            cluster: Option<&'a str>,
        }
        #[derive(Serialize)]
        struct Allowances<'a> {
            #[serde(flatten)]
            subject: Subject<'a>,
            cluster: Option<&'a str>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            members: Vec<&'a str>,
            permissions: Vec<Allowed<'a>>,
        }
        let installs = self
            .installs
            .iter()
            .map(|one| Installed {
                install: one.item,
                cluster: one.cluster,
            })
            .collect();
        let by_subject = self.permissions.chunk_by(|a, b| {
            (a.cluster, a.item.grant.subject) == (b.cluster, b.item.grant.subject)
        });
        let subjects = by_subject.map(|own| Allowances {
            subject: own[0].item.grant.subject,
            cluster: own[0].cluster,
            members: json::members(&own[0].item.grant),
            permissions: own
                .iter()
                .flat_map(|one| Allowed::all(one.cluster, &one.item, None))
                .map(Allowed::without_subject)
                .collect(),
        });
        json::report(
            self.preface,
            Body {
                installs,
                subjects: subjects.collect(),
            },
        )
    }
}
