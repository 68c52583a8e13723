//! `explain`: each install, and what each subject may do.

use serde::Serialize;

use super::json::{self, Allowed};
use super::markdown::{self, code};
use super::terminal::{BOLD, DIM, PLAIN, Page};
use super::{Preface, table};
use crate::installers::Install;
use crate::rbac::authorizer::Holder;
use crate::review::permissions::Permission;

pub use super::mermaid::graph as mermaid;

const NOTHING: &str = "The input grants nothing.";

pub struct Explanation<'a> {
    pub preface: &'a Preface,
    pub installs: &'a [Install],
    pub permissions: &'a [Permission<'a>],
}

impl Explanation<'_> {
    fn sections(&self) -> Vec<table::Section<'_>> {
        table::sections(self.permissions.iter().map(|permission| (permission, None)).collect())
    }

    pub fn text(&self, has_colour: bool) -> String {
        let mut page = Page::new(has_colour);
        page.preface(self.preface);
        if !self.installs.is_empty() {
            page.line(0, BOLD, "Installs");
        }
        for install in self.installs {
            let csv = install
                .csv
                .iter()
                .filter(|csv| **csv != install.name)
                .map(|csv| format!(" ({csv})"))
                .collect::<String>();
            let namespace = install.namespace.iter().map(|namespace| format!(" in {namespace}")).collect::<String>();
            page.hanging(
                (PLAIN, "  - "),
                PLAIN,
                &format!("{} {}{csv}{namespace}: {}", install.kind, install.name, install.mode),
            );
            page.place(4, &install.at);
        }
        self.sections().iter().for_each(|section| section.write(&mut page, (DIM, "|")));
        if self.permissions.is_empty() {
            page.gap();
            page.line(0, PLAIN, NOTHING);
        }
        page.finish()
    }

    pub fn markdown(&self) -> String {
        let mut out = String::from("## RBAC\n\n");
        markdown::preface(&mut out, self.preface);
        if !self.installs.is_empty() {
            out.push_str("### Installs\n\n");
            let rows = self.installs.iter().map(|install| {
                let optional = |name: &Option<String>| name.as_deref().map(code).unwrap_or_default();
                vec![
                    markdown::text(&install.kind),
                    code(&install.name),
                    optional(&install.namespace),
                    optional(&install.csv),
                    markdown::text(&install.mode),
                ]
            });
            markdown::table(&mut out, &["Kind", "Name", "Namespace", "CSV", "Mode"], rows);
        }
        out.push_str(if self.permissions.is_empty() { NOTHING } else { "### Subjects\n\n" });
        self.sections().iter().for_each(|section| section.write_markdown(&mut out, false));
        out.trim_end().to_owned() + "\n"
    }

    pub fn json(&self) -> String {
        #[derive(Serialize)]
        struct Body<'a> {
            installs: &'a [Install],
            subjects: Vec<Subject<'a>>,
        }
        #[derive(Serialize)]
        struct Subject<'a> {
            #[serde(flatten)]
            holder: Holder<'a>,
            permissions: Vec<Allowed<'a>>,
        }
        let subjects = self.permissions.chunk_by(|a, b| a.grant.holder == b.grant.holder).map(|own| Subject {
            holder: own[0].grant.holder,
            permissions: own.iter().map(|permission| Allowed::of(permission, None).without_subject()).collect(),
        });
        json::report(self.preface, Body { installs: self.installs, subjects: subjects.collect() })
    }
}
