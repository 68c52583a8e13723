//! The shapes that the JSON reports share.

use serde::Serialize;

use super::Preface;
use super::preface::with_places;
use crate::diagnostic::{Link, Location};
use crate::rbac::access::{Access, Axis};
use crate::rbac::grant::Grant;
use crate::rbac::subject::Subject;
use crate::rbac::{Identity, Rule};
use crate::review::permissions::Permission;
use crate::severity::Severity;

pub(crate) fn report(preface: &Preface, body: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Report<'a, T> {
        assumptions: Vec<String>,
        incomplete: Vec<String>,
        unread: Vec<Unread<'a>>,
        #[serde(flatten)]
        body: T,
    }
    let unread = preface.unread.iter().map(|entry| Unread {
        place: Place::of(&entry.at),
        reason: entry.reason.to_string(),
        cluster: entry.cluster.as_deref(),
        changed: entry.changed,
        code: entry.code.name(),
        help: entry.help.as_ref().map(ToString::to_string),
        accepted: entry.accepted.as_deref(),
    });
    let unread_texts = preface
        .unread
        .iter()
        .map(|entry| format!("{} ({})", entry.reason, entry.at));
    let mut incomplete: Vec<String> = preface
        .left_out
        .iter()
        .map(with_places)
        .chain(unread_texts)
        .collect();
    incomplete.dedup();
    let assumptions = preface.assumptions.iter().map(with_places).collect();
    pretty(&Report {
        assumptions,
        incomplete,
        unread: unread.collect(),
        body,
    })
}

#[derive(Serialize)]
struct Unread<'a> {
    #[serde(flatten)]
    place: Place,
    reason: String,
    cluster: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<bool>,
    code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<&'a str>,
}

pub(crate) fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

#[derive(Serialize)]
pub(crate) struct Place {
    file: String,
    line: u32,
    /// The deployers and wrappers that lead to it, the outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    chain: Vec<Deployer>,
}

#[derive(Serialize)]
struct Deployer {
    kind: String,
    name: String,
    file: String,
    line: u32,
}

impl Place {
    pub(crate) fn of(at: &Location) -> Self {
        let deployer = |link: &Link| {
            let at = link.at.cited();
            Deployer {
                kind: link.kind.clone(),
                name: link.name.clone(),
                file: at.source.name.clone(),
                line: at.line.max(1),
            }
        };
        let mut chain: Vec<Deployer> = at.chain().map(deployer).collect();
        chain.reverse();
        let at = at.cited();
        Self {
            chain,
            file: at.source.name.clone(),
            line: at.line.max(1),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Reference {
    kind: &'static str,
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
}

impl Reference {
    pub(crate) fn to(id: &Identity) -> Self {
        Self {
            kind: id.kind.name(),
            name: id.name.clone(),
            namespace: id.namespace.clone(),
        }
    }
}

/// Where a rule is written, and the installer's step that grants it.
#[derive(Serialize)]
pub(crate) struct Provenance<'a> {
    #[serde(flatten)]
    place: Place,
    step: &'a str,
}

impl<'a> Provenance<'a> {
    pub(crate) fn of(grant: &Grant<'a>) -> Self {
        Self {
            place: Place::of(&grant.at()),
            step: &grant.cause().origin.step,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Granted<'a> {
    /// `None` is cluster-wide.
    scope: Option<&'a str>,
    resource_names: &'a [String],
    binding: Option<Reference>,
    role: Reference,
    rule: &'a Rule,
    source: Provenance<'a>,
}

impl<'a> Granted<'a> {
    pub(crate) fn of(grant: &Grant<'a>) -> Self {
        Self {
            scope: grant.scope,
            resource_names: &grant.rule.resource_names,
            binding: grant.binding.map(|binding| Reference::to(&binding.id)),
            role: Reference::to(
                &grant
                    .binding
                    .and_then(|binding| binding.bound_role())
                    .unwrap_or_else(|| grant.role.id.clone()),
            ),
            rule: grant.rule,
            source: Provenance::of(grant),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Allowed<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<Subject<'a>>,
    namespace: Option<&'a str>,
    verbs: &'a [&'a str],
    #[serde(skip_serializing_if = "Option::is_none")]
    api_group: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    resource_names: &'a [&'a str],
    #[serde(rename = "nonResourceURL", skip_serializing_if = "Option::is_none")]
    url: Option<&'a str>,
    /// These three appear for a rule that is too large to split. The singular keys then hold the
    /// first value.
    #[serde(skip_serializing_if = "is_single")]
    api_groups: &'a [&'a str],
    #[serde(skip_serializing_if = "is_single")]
    resources: &'a [&'a str],
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "is_single")]
    urls: &'a [&'a str],
    #[serde(skip_serializing_if = "Option::is_none")]
    risk: Option<Risk>,
    /// A RoleBinding has it, on what is cluster-scoped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inert: bool,
    source: Provenance<'a>,
    cluster: Option<&'a str>,
}

#[derive(Serialize)]
struct Risk {
    id: &'static str,
    severity: Severity,
}

fn is_single(values: &[&str]) -> bool {
    values.len() < 2
}

impl<'a> Allowed<'a> {
    pub(crate) fn without_subject(self) -> Self {
        Self {
            subject: None,
            ..self
        }
    }

    /// One for its subject, and one for each who is alike.
    pub(crate) fn all(
        cluster: Option<&'a str>,
        permission: &'a Permission<'a>,
        risk: Option<(Severity, &'static str)>,
    ) -> impl Iterator<Item = Self> {
        permission.grants().map(move |grant| Self {
            inert: permission.is_inert(),
            ..Self::of(cluster, &grant, &permission.access, risk)
        })
    }

    fn of(
        cluster: Option<&'a str>,
        grant: &Grant<'a>,
        access: &'a Access<'a>,
        risk: Option<(Severity, &'static str)>,
    ) -> Self {
        let [api_groups, resources, urls] =
            [Axis::Group, Axis::Resource, Axis::Url].map(|axis| access.values(axis));
        Self {
            subject: Some(grant.subject),
            namespace: grant.scope,
            verbs: access.values(Axis::Verb),
            api_group: api_groups.first().copied(),
            resource: resources.first().copied(),
            resource_names: access.values(Axis::Name),
            url: urls.first().copied(),
            api_groups,
            resources,
            urls,
            cluster,
            inert: false,
            risk: risk.map(|(severity, id)| Risk { id, severity }),
            source: Provenance::of(grant),
        }
    }
}

/// The users that the subject of `grant` lists, if it is a Group.
pub(crate) fn members<'a>(grant: &Grant<'a>) -> Vec<&'a str> {
    grant.members().map(|member| member.user.as_str()).collect()
}
