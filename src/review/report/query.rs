//! The answers of `can-i` and `who-can`, each with the binding and rule behind it.

use serde::Serialize;

use super::json::{self, Granted};
use super::table::Row;
use super::terminal::{BOLD, DIM, GREEN, PLAIN, Page, RED};
use super::{Preface, scope_text};
use crate::rbac::authorizer::{Grant, Holder, HolderKind, MASTERS};
use crate::review::query::Answer;
use crate::text::{counted, listed};

/// A subject can hold one permission many times over. JSON lists them all.
const MOST_GRANTS: usize = 5;

pub fn can_i(answer: &Answer, has_colour: bool) -> String {
    let mut page = Page::new(has_colour);
    match answer {
        Answer::No => page.line(0, RED.bold(), "no"),
        Answer::Unchecked => {
            page.line(0, GREEN.bold(), "yes");
            page.line(2, PLAIN, &format!("the group {MASTERS} is allowed everything"));
        }
        Answer::Yes(grants) => {
            page.line(0, GREEN.bold(), "yes");
            write_grants(&mut page, grants, true);
        }
    }
    page.finish()
}

pub fn who_can(preface: &Preface, grants: &[Grant], has_colour: bool) -> String {
    let mut page = Page::new(has_colour);
    page.preface(preface);
    let (from_input, by_default): (Vec<_>, Vec<_>) =
        by_holder(grants).partition(|own| own.iter().any(Grant::is_from_input));
    for own in &from_input {
        page.gap();
        page.line(0, BOLD, &own[0].holder.to_string());
        write_grants(&mut page, own, false);
    }
    if !by_default.is_empty() {
        page.gap();
        page.line(0, BOLD, "By Kubernetes' default policy");
    }
    for grant in by_default.iter().map(|own| &own[0]) {
        let names = &grant.rule.resource_names;
        let only = if names.is_empty() { String::new() } else { format!(", only {}", listed(names, 3)) };
        page.hanging((PLAIN, "  - "), PLAIN, &format!("{}, {}{only}", grant.holder, scope_text(grant.scope)));
    }
    page.gap();
    page.line(
        0,
        BOLD,
        &format!("{} from the input, {} by default.", counted(from_input.len(), "subject"), by_default.len()),
    );
    page.finish()
}

pub fn who_can_json(preface: &Preface, grants: &[Grant]) -> String {
    #[derive(Serialize)]
    struct Body<'a> {
        subjects: Vec<Subject<'a>>,
    }
    #[derive(Serialize)]
    struct Subject<'a> {
        #[serde(flatten)]
        holder: Holder<'a>,
        #[serde(flatten)]
        widest: Granted<'a>,
        grants: Vec<Granted<'a>>,
    }
    let subjects = by_holder(grants).map(|own| Subject {
        holder: own[0].holder,
        widest: Granted::of(&own[0]),
        grants: own.iter().map(Granted::of).collect(),
    });
    json::report(preface, Body { subjects: subjects.collect() })
}

fn by_holder<'g, 'a>(grants: &'g [Grant<'a>]) -> impl Iterator<Item = &'g [Grant<'a>]> {
    grants.chunk_by(|a, b| a.holder == b.holder)
}

fn write_grants(page: &mut Page, grants: &[Grant], names_group: bool) {
    for grant in grants.iter().take(MOST_GRANTS) {
        let group = if names_group && grant.holder.kind == HolderKind::Group {
            format!(", as a member of {}", grant.holder.name)
        } else {
            String::new()
        };
        page.line(2, PLAIN, &format!("{}{group}: {}", scope_text(grant.scope), grant.cause().origin.step));
        let bound = grant.binding.and_then(|binding| binding.bound_role()).filter(|role| *role != grant.role.id);
        for id in grant.binding.map(|binding| &binding.id).into_iter().chain(&bound).chain([&grant.role.id]) {
            page.line(4, DIM, &format!("{} {}", id.kind.name(), id.name));
        }
        if grant.is_from_input() {
            page.place(4, &grant.at());
        }
        Row::of_rule(grant.rule).for_each(|row| row.write(page, (DIM, "     | ")));
    }
    if grants.len() > MOST_GRANTS {
        page.line(2, PLAIN, &format!("and by {}", counted(grants.len() - MOST_GRANTS, "more rule")));
    }
}
