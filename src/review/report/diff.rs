//! `diff`: permissions gained and lost, risky gains first.

use std::cmp::Reverse;

use serde::Serialize;

use super::json::{self, Allowed};
use super::table::{self, Risk};
use super::terminal::{BOLD, GREEN, Page, RED};
use super::{Preface, markdown};
use crate::review::audit::{self, Severity};
use crate::review::permissions::Permission;
use crate::text::counted;

pub struct Difference<'a> {
    preface: &'a Preface,
    gained: Vec<(&'a Permission<'a>, Risk)>,
    lost: Vec<(&'a Permission<'a>, Risk)>,
}

impl<'a> Difference<'a> {
    pub fn new(preface: &'a Preface, gained: &'a [Permission<'a>], lost: &'a [Permission<'a>], is_eks: bool) -> Self {
        let mut gained: Vec<_> =
            gained.iter().map(|permission| (permission, audit::risk(permission, is_eks))).collect();
        gained.sort_by_key(|(_, risk)| Reverse(risk.map(|(severity, _)| severity)));
        Self { preface, gained, lost: lost.iter().map(|permission| (permission, None)).collect() }
    }

    fn summary(&self) -> String {
        let risky =
            self.gained.iter().filter(|(_, risk)| risk.is_some_and(|(severity, _)| severity >= Severity::High)).count();
        let risky = if risky == 0 { String::new() } else { format!(" ({risky} of high or critical risk)") };
        match (self.gained.len(), self.lost.len()) {
            (0, 0) => "No change in access.".into(),
            (gained, lost) => format!("{} gained{risky}, {lost} lost.", counted(gained, "permission")),
        }
    }

    fn sides(&self) -> impl Iterator<Item = (&'static str, Vec<table::Section<'a>>)> {
        let sides = [("Gained", &self.gained), ("Lost", &self.lost)].into_iter().filter(|(_, side)| !side.is_empty());
        sides.map(|(title, side)| (title, table::sections(side.clone())))
    }

    pub fn text(&self, has_colour: bool) -> String {
        let mut page = Page::new(has_colour);
        page.preface(self.preface);
        for (title, sections) in self.sides() {
            let (style, mark) = if title == "Gained" { (GREEN, "+") } else { (RED, "-") };
            page.gap();
            page.line(0, style.bold(), title);
            sections.iter().for_each(|section| section.write(&mut page, (style, mark)));
        }
        page.gap();
        page.line(0, BOLD, &self.summary());
        page.finish()
    }

    pub fn markdown(&self) -> String {
        let mut out = String::from("## RBAC changes\n\n");
        markdown::preface(&mut out, self.preface);
        out.push_str(&format!("{}\n\n", self.summary()));
        for (title, sections) in self.sides() {
            out.push_str(&format!("### {title}\n\n"));
            sections.iter().for_each(|section| section.write_markdown(&mut out, title == "Gained"));
        }
        out.trim_end().to_owned() + "\n"
    }

    pub fn json(&self) -> String {
        #[derive(Serialize)]
        struct Body<'a> {
            gained: Vec<Allowed<'a>>,
            lost: Vec<Allowed<'a>>,
        }
        let [gained, lost] = [&self.gained, &self.lost]
            .map(|side| side.iter().map(|&(permission, risk)| Allowed::of(permission, risk)).collect());
        json::report(self.preface, Body { gained, lost })
    }
}
