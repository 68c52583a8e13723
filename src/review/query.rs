//! `can-i` and `who-can`: one question, in kubectl's words.

use std::collections::BTreeSet;

use crate::diagnostic::{Code, Diagnostic, message, values};
use crate::rbac::Rule;
use crate::rbac::access::{Request, Target};
use crate::rbac::authorizer::{
    ANONYMOUS, AUTHENTICATED, Authorizer, Grant, MASTERS, Subject, SubjectKind, UNAUTHENTICATED,
};
use crate::rbac::resources::{self, SUBRESOURCES};

#[derive(Debug, PartialEq)]
pub enum What {
    /// `resource` includes the subresource. `name` is empty if none was given.
    Resource {
        group: String,
        resource: String,
        name: String,
    },
    Url(String),
}

pub struct Question {
    pub verb: String,
    pub what: What,
    pub namespace: Option<String>,
}

pub enum Answer<'a> {
    No,
    Yes(Vec<Grant<'a>>),
    /// The asker is in `system:masters`.
    Unchecked,
}

impl What {
    /// Reads `resource[.group][/name]` or a `/url`. `rules` tell which other resources there are.
    pub fn parse(
        text: &str,
        subresource: Option<&str>,
        rules: &[&Rule],
    ) -> Result<Self, Diagnostic> {
        if text.starts_with('/') {
            return match subresource {
                None => Ok(Self::Url(text.into())),
                Some(_) => Err(Diagnostic::error(Code::Usage, "a URL has no subresource")
                    .help("remove --subresource")),
            };
        }
        let (kind, after) = text.split_once('/').unwrap_or((text, ""));
        let (name, subresource) = match subresource {
            None if SUBRESOURCES.contains(&after) => ("", after),
            given => (after, given.unwrap_or_default()),
        };
        let (group, mut resource) = look_up(kind, rules)?;
        if !subresource.is_empty() {
            resource = format!("{resource}/{subresource}");
        }
        Ok(Self::Resource {
            group,
            resource,
            name: name.into(),
        })
    }
}

/// Kubernetes' own resources come first, as they do for kubectl.
fn look_up(kind: &str, rules: &[&Rule]) -> Result<(String, String), Diagnostic> {
    let (word, group) = kind.split_once('.').map_or((kind, None), |(word, group)| {
        (word, Some(without_version(group)))
    });
    let lower = word.to_lowercase();
    let is_named = |known: &&resources::Resource| {
        known.name == lower || known.aliases.contains(&lower.as_str())
    };
    let own = resources::all()
        .iter()
        .filter(is_named)
        .find(|known| group.is_none_or(|group| group == known.group));
    match (own, group) {
        (Some(own), _) => return Ok((own.group.into(), own.name.into())),
        (None, Some(group)) if !word.is_empty() => return Ok((group.into(), word.into())),
        (None, None) if word == "*" => return Ok(("*".into(), "*".into())),
        _ => {}
    }
    let mentioning = rules.iter().filter(|rule| {
        rule.resources
            .iter()
            .any(|resource| resource.split('/').next() == Some(word))
    });
    let groups: BTreeSet<&String> = mentioning
        .flat_map(|rule| &rule.api_groups)
        .filter(|group| *group != "*")
        .collect();
    match groups.first() {
        Some(group) if groups.len() == 1 => Ok((group.to_string(), word.into())),
        Some(_) => Err(Diagnostic::error(
            Code::Usage,
            message!(
                "the resource {} is in several API groups: {}",
                word,
                values(groups)
            ),
        )
        .help("write it as resource.group")),
        None => Err(Diagnostic::error(
            Code::Usage,
            message!(
                "{} is not one of Kubernetes' resources, and the input names no API group for it",
                word
            ),
        )
        .help("check its plural spelling, or write it as resource.group")),
    }
}

/// kubectl also takes `deployments.v1.apps`.
fn without_version(group: &str) -> &str {
    let is_version = |part: &str| {
        part.strip_prefix('v')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let is_own = |group: &str| resources::all().iter().any(|known| known.group == group);
    let (version, rest) = group.split_once('.').unwrap_or((group, ""));
    if is_version(version) && is_own(rest) {
        rest
    } else {
        group
    }
}

impl Question {
    /// With `any_name`, a question that names no object also finds the rules that are limited to
    /// some.
    fn request(&self, any_name: bool) -> Request<'_> {
        let target = match &self.what {
            What::Url(url) => Target::Url(url),
            What::Resource {
                group,
                resource,
                name,
            } => Target::Resource {
                group,
                resource,
                name: Some(name.as_str()).filter(|name| !(any_name && name.is_empty())),
            },
        };
        Request {
            verb: &self.verb,
            target,
        }
    }

    /// Whether a real request of this kind never has a namespace, so that no RoleBinding can allow
    /// it.
    fn is_cluster_scoped(&self) -> bool {
        let What::Resource {
            group, resource, ..
        } = &self.what
        else {
            return true;
        };
        // A request for a Namespace counts as being in it, and `bind` is checked in the binding's
        // namespace.
        let counts_as_namespaced = (resource.starts_with("namespaces")
            && !matches!(&*self.verb, "create" | "list" | "watch"))
            || self.verb == "bind";
        resources::is_namespaced(group, resource) == Some(false) && !counts_as_namespaced
    }

    /// Why the literal answer may not be the one that the asker is after.
    pub fn caveat(&self, rules: &[&Rule]) -> Option<Diagnostic> {
        let What::Resource {
            group,
            resource,
            name,
        } = &self.what
        else {
            return None;
        };
        let mut mentioned = rules.iter().flat_map(|rule| &rule.api_groups);
        let (cause, help) = if self.namespace.is_some() && self.is_cluster_scoped() {
            (
                message!(
                    "{} is cluster-scoped, so a real request has no namespace and no RoleBinding \
                     can allow it",
                    resource
                ),
                "ask without --namespace",
            )
        } else if group.is_empty()
            && resource == "namespaces"
            && !name.is_empty()
            && self.namespace.as_ref() != Some(name)
        {
            (
                message!(
                    "a real request for the Namespace {} counts as being in that namespace",
                    name
                ),
                "give it as --namespace too",
            )
        } else if resources::all().iter().all(|known| known.group != group)
            && mentioned.all(|other| other != group)
        {
            (
                message!(
                    "the API group {} is neither Kubernetes' own nor in the input",
                    group
                ),
                "check its spelling",
            )
        } else {
            return None;
        };
        Some(Diagnostic::warning(Code::Usage, cause).help(help))
    }

    /// Answers as the API server would for `kubectl --as user --as-group group...`.
    pub fn can<'a>(&self, policy: &Authorizer<'a>, user: &str, groups: &[String]) -> Answer<'a> {
        let subject = Subject::user(user);
        let mut groups = if groups.is_empty() {
            subject.implied_groups()
        } else {
            groups.to_vec()
        };
        let is_anonymous = user == ANONYMOUS;
        if is_anonymous || !groups.iter().any(|group| group == UNAUTHENTICATED) {
            groups.push(
                if is_anonymous {
                    UNAUTHENTICATED
                } else {
                    AUTHENTICATED
                }
                .into(),
            );
        }
        groups.sort();
        groups.dedup();
        if groups.iter().any(|group| group == MASTERS) {
            return Answer::Unchecked;
        }
        let scopes = policy.applying(subject, &groups, self.namespace.as_deref());
        let grants: Vec<Grant> = scopes
            .into_iter()
            .flat_map(|held| held.allowing(self.request(false)))
            .collect();
        if grants.is_empty() {
            Answer::No
        } else {
            Answer::Yes(grants)
        }
    }

    /// Every grant that allows it, by subject and widest first. Without a namespace, in any
    /// namespace.
    pub fn who<'a>(&self, policy: &Authorizer<'a>) -> Vec<Grant<'a>> {
        let applies = |scope: Option<&str>| match &self.namespace {
            Some(namespace) => scope.is_none_or(|scope| scope == namespace),
            None => scope.is_none() || !self.is_cluster_scoped(),
        };
        let scopes = policy
            .all_grants()
            .filter(|held| held.subject.kind != SubjectKind::ClusterRole && applies(held.scope));
        let mut grants: Vec<Grant> = scopes
            .flat_map(|held| held.allowing(self.request(true)))
            .collect();
        grants.sort_by_key(|grant| {
            (
                grant.subject,
                !grant.rule.resource_names.is_empty(),
                grant.scope,
            )
        });
        grants
    }
}
