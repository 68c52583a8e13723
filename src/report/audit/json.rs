//! Findings for programs, and the entries of `accept` that they offer.

use std::collections::BTreeSet;

use serde::Serialize;

use super::super::json::{self, Place, Reference};
use super::super::route::RouteJson;
use super::Audit;
use crate::rbac::Rule;
use crate::rbac::subject::Subject;
use crate::review::audit::{Finding, Verdict};
use crate::settings::Acceptance;
use crate::severity::Severity;
use crate::yaml::{self, Node};

impl Audit<'_> {
    pub(crate) fn json(&self) -> String {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a> {
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            changed_settings: &'a [String],
            findings: Vec<FindingJson<'a>>,
            accepted: Vec<FindingJson<'a>>,
        }
        let Verdict {
            findings, accepted, ..
        } = self.verdict;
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
}

pub(super) fn offer(entry: &Acceptance) -> String {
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
    object: Option<Reference>,
    binding: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    route: Option<RouteJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a Rule>,
    also_at: Vec<Place>,
    why: &'static str,
    fix: String,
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
            object: lead.object().map(|object| Reference::to(&object.id)),
            binding: lead
                .grant
                .and_then(|grant| grant.binding)
                .map(|binding| Reference::to(&binding.id)),
            route: finding
                .route
                .as_deref()
                .map(|route| RouteJson::of(cluster, route)),
            rule: lead.grant.map(|grant| &**grant.rule),
            also_at: finding.also_at.iter().map(Place::of).collect(),
            why: lead.check.why,
            fix: finding.fix(),
            reason,
        }
    }
}
