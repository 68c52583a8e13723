//! The answers of `can-i` and `who-can`, each with the binding and rule behind it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::json::{self, Granted};
use super::table::{self, Row};
use super::terminal::{BOLD, DIM, GREEN, Look, PLAIN, Page, RED};
use super::{Preface, clusters, scope_text};
use crate::rbac::baseline::Baseline;
use crate::rbac::grant::Grant;
use crate::rbac::subject::{MASTERS, Subject, SubjectKind};
use crate::review::InCluster;
use crate::review::permissions::Permission;
use crate::review::query::{self, Answer};
use crate::text::{counted, listed};

/// A subject can hold one permission many times over. JSON lists them all.
const MOST_GRANTS: usize = 5;

pub(crate) fn can_i(answer: &Answer, look: Look) -> String {
    let mut page = Page::new(look);
    match answer {
        Answer::No => page.line(0, RED.bold(), "no"),
        Answer::Unchecked => {
            page.line(0, GREEN.bold(), "yes");
            page.line(
                2,
                PLAIN,
                &format!("the group {MASTERS} is allowed everything"),
            );
        }
        Answer::Yes(grants) => {
            page.line(0, GREEN.bold(), "yes");
            write_grants(&mut page, grants, true);
        }
    }
    page.finish()
}

pub(crate) fn who_can(
    preface: &Preface,
    grants: &[InCluster<Grant>],
    baseline: &Baseline,
    look: Look,
) -> String {
    let mut page = Page::new(look);
    preface.write(&mut page);
    let from_input: BTreeSet<Subject> = grants
        .iter()
        .filter(|one| one.item.is_from_input())
        .map(|one| one.item.subject)
        .collect();
    let key = |grant: &Grant| {
        (
            grant.subject.to_string(),
            grant.scope.map(String::from),
            grant.at(),
            grant.binding.map(|binding| binding.id.clone()),
            grant.rule.1.clone(),
        )
    };
    let mut by_default = BTreeMap::new();
    for (clusters, shared) in clusters::by_clusters(grants, key) {
        for own in shared.chunk_by(|a, b| a.subject == b.subject) {
            if !from_input.contains(&own[0].subject) {
                by_default.entry(own[0].subject).or_insert(own[0]);
                continue;
            }
            page.gap();
            let on = clusters
                .label()
                .map(|names| format!(", in {names}"))
                .unwrap_or_default();
            page.put(BOLD, &format!("{}{on}", own[0].subject))
                .end_line();
            write_members(&mut page, 2, own[0]);
            write_grants(
                &mut page,
                &own.iter().map(|grant| **grant).collect::<Vec<_>>(),
                false,
            );
        }
    }
    let (heading, how) = match (baseline.is_dump(), baseline.is_openshift()) {
        (true, _) => ("Otherwise on the cluster", "otherwise"),
        (false, true) => ("By OpenShift's default policy", "by default"),
        (false, false) => ("By Kubernetes' default policy", "by default"),
    };
    if !by_default.is_empty() {
        page.gap();
        page.line(0, BOLD, heading);
    }
    for grant in by_default.values() {
        let names = &grant.rule.resource_names;
        let only = if names.is_empty() {
            String::new()
        } else {
            format!(", only {}", listed(names, 3))
        };
        page.hanging(
            (PLAIN, "  - "),
            PLAIN,
            &format!("{}, {}{only}", grant.subject, scope_text(grant.scope)),
        );
        write_members(&mut page, 4, grant);
    }
    page.gap();
    let counts = format!(
        "{} from the input, {} {how}.",
        counted(from_input.len(), "subject"),
        by_default.len()
    );
    page.line(0, BOLD, &(counts + &preface.unread_summary()));
    page.finish()
}

pub(crate) fn who_can_json(preface: &Preface, grants: &[InCluster<Grant>]) -> String {
    #[derive(Serialize)]
    struct Body<'a> {
        subjects: Vec<Allowed<'a>>,
    }
    #[derive(Serialize)]
    struct Allowed<'a> {
        #[serde(flatten)]
        subject: Subject<'a>,
        cluster: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        members: Vec<&'a str>,
        #[serde(flatten)]
        widest: Granted<'a>,
        grants: Vec<Granted<'a>>,
    }
    let grants = with_members(grants);
    let by_subject =
        grants.chunk_by(|a, b| (a.cluster, a.item.subject) == (b.cluster, b.item.subject));
    let subjects = by_subject.map(|own| Allowed {
        subject: own[0].item.subject,
        cluster: own[0].cluster,
        members: json::members(&own[0].item),
        widest: Granted::of(&own[0].item),
        grants: own.iter().map(|one| Granted::of(&one.item)).collect(),
    });
    json::report(
        preface,
        Body {
            subjects: subjects.collect(),
        },
    )
}

/// Each member of a Group is a subject too, with the widest grant of that Group.
fn with_members<'a>(grants: &[InCluster<'a, Grant<'a>>]) -> Vec<InCluster<'a, Grant<'a>>> {
    let mut all = Vec::new();
    for of_cluster in grants.chunk_by(|a, b| a.cluster == b.cluster) {
        let mut own: Vec<Grant> = of_cluster.iter().map(|one| one.item).collect();
        for of_subject in of_cluster.chunk_by(|a, b| a.item.subject == b.item.subject) {
            let widest = of_subject[0].item;
            own.extend(widest.members().map(|member| widest.for_member(member)));
        }
        query::sort_widest_first(&mut own);
        all.extend(InCluster::all(of_cluster[0].cluster, own));
    }
    all
}

fn write_members(page: &mut Page, indent: usize, grant: &Grant) {
    let members = json::members(grant);
    if !members.is_empty() {
        page.line(
            indent,
            PLAIN,
            &format!("members: {}", listed(members, usize::MAX)),
        );
    }
}

fn write_grants(page: &mut Page, grants: &[Grant], names_group: bool) {
    for grant in grants.iter().take(MOST_GRANTS) {
        let group = if names_group && grant.subject.kind == SubjectKind::Group {
            format!(", as a member of {}", grant.subject.name)
        } else {
            String::new()
        };
        page.line(
            2,
            PLAIN,
            &format!(
                "{}{group}: {}",
                scope_text(grant.scope),
                grant.cause().origin.step
            ),
        );
        let bound = grant
            .binding
            .and_then(|binding| binding.bound_role())
            .filter(|role| *role != grant.role.id);
        for id in grant
            .binding
            .map(|binding| &binding.id)
            .into_iter()
            .chain(&bound)
            .filter(|id| **id != grant.role.id)
            .chain([&grant.role.id])
        {
            page.line(4, DIM, &format!("{} {}", id.kind.name(), id.name));
        }
        if grant.is_from_input() {
            page.place(4, &grant.at());
        }
        for row in Row::of_rule(grant.rule) {
            row.write(page, (DIM, "     | "));
        }
    }
    if grants.len() > MOST_GRANTS {
        page.line(
            2,
            PLAIN,
            &format!(
                "and by {}",
                counted(grants.len() - MOST_GRANTS, "more rule")
            ),
        );
    }
}

/// `can-i --list`.
pub(crate) fn all_allowed(permissions: &[Permission], look: Look) -> String {
    let mut page = Page::new(look);
    for section in table::sections(permissions.iter().map(|one| (one, None)).collect()) {
        section.write(&mut page, (DIM, "|"));
    }
    page.finish()
}
