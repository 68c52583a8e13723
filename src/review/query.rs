//! `can-i` and `who-can`: one question, in kubectl's words.

use super::vocabulary::Vocabulary;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::rbac::access::{Request, Target};
use crate::rbac::authorizer::Authorizer;
use crate::rbac::grant::Grant;
use crate::rbac::index::{RuleIndex, SubresourceWildcards};
use crate::rbac::resources;
use crate::rbac::subject::{
    ANONYMOUS, AUTHENTICATED, MASTERS, Subject, SubjectKind, UNAUTHENTICATED,
};

#[derive(Clone, Debug, PartialEq)]
pub enum What {
    /// `resource` includes the subresource. `name` is empty if none was given.
    Resource {
        group: String,
        resource: String,
        name: String,
    },
    Url(String),
}

#[derive(Clone)]
pub struct Question {
    /// Or several, with commas between them. `read` and `write` each stand for a few.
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

impl Question {
    /// Each item of the list, with the verbs of which any one answers it.
    fn items(&self) -> impl Iterator<Item = Vec<&str>> {
        self.verb.split(',').map(|item| match item.trim() {
            "read" => vec!["get", "list", "watch"],
            "write" => vec!["create", "update", "patch", "delete", "deletecollection"],
            verb => vec![verb],
        })
    }

    /// With `any_name`, a question that names no object also finds the rules that are limited to
    /// some.
    fn request<'q>(&'q self, verb: &'q str, any_name: bool) -> Request<'q> {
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
        Request { verb, target }
    }

    fn is_cluster_scoped(&self, verb: &str) -> bool {
        match &self.what {
            What::Resource {
                group, resource, ..
            } => resources::is_cluster_scoped(verb, group, resource),
            What::Url(_) => true,
        }
    }

    /// A real request for a Namespace counts as being in it.
    pub(crate) fn in_own_namespace(mut self) -> Self {
        if let What::Resource {
            group,
            resource,
            name,
        } = &self.what
            && group.is_empty()
            && resource.split('/').next() == Some("namespaces")
            && !name.is_empty()
            && !self
                .items()
                .flatten()
                .all(|verb| self.is_cluster_scoped(verb))
        {
            self.namespace.get_or_insert(name.clone());
        }
        self
    }

    pub(crate) fn unknown_verb(&self, vocabulary: &Vocabulary) -> Option<&str> {
        let is_on_url = matches!(self.what, What::Url(_));
        self.items()
            .flatten()
            .find(|verb| !is_on_url && !vocabulary.knows_verb(verb))
    }

    /// Why the literal answer may not be the one that the asker is after.
    pub fn caveat(&self, vocabulary: &Vocabulary) -> Option<Diagnostic> {
        let What::Resource {
            group,
            resource,
            name,
        } = &self.what
        else {
            return None;
        };

        let (cause, help) = if let Some(verb) = self.unknown_verb(vocabulary) {
            (
                message!("{} is not a verb that Kubernetes or the input knows", verb),
                "check its spelling",
            )
        } else if self.namespace.is_some()
            && self
                .items()
                .flatten()
                .all(|verb| self.is_cluster_scoped(verb))
        {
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
            && self.namespace.as_ref().is_some_and(|own| own != name)
        {
            (
                message!(
                    "a real request for the Namespace {} counts as being in that namespace",
                    name
                ),
                "ask without --namespace",
            )
        } else if !vocabulary.knows_group(group) {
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

    /// Answers as the API server would for `kubectl --as user --as-group group...`. Each item of a
    /// list must be allowed.
    pub fn can<'a>(&self, policy: &Authorizer<'a>, user: &str, groups: &[String]) -> Answer<'a> {
        let subject = Subject::user(user);
        self.can_as(policy, subject, &groups_in_request(policy, subject, groups))
    }

    pub(crate) fn can_as<'a>(
        &self,
        policy: &Authorizer<'a>,
        subject: Subject,
        groups: &[String],
    ) -> Answer<'a> {
        if groups.iter().any(|group| group == MASTERS) {
            return Answer::Unchecked;
        }
        let scopes = policy.applying(subject, groups, self.namespace.as_deref());
        let mut grants = Vec::new();
        for verbs in self.items() {
            let known = grants.len();
            for verb in verbs {
                grants.extend(
                    scopes
                        .iter()
                        .flat_map(|held| held.allowing(self.request(verb, false))),
                );
            }
            if grants.len() == known {
                return Answer::No;
            }
        }
        Answer::Yes(distinct(grants))
    }

    /// Whether `grant` allows a part of it that `earlier` denies to the same subject.
    pub(crate) fn goes_beyond(&self, grant: &Grant, earlier: &Authorizer) -> bool {
        let scope = self.namespace.as_deref().or(grant.scope);
        let held = earlier.applying(grant.subject, &earlier.groups_of(grant.subject), scope);
        let own = RuleIndex::new([&**grant.rule], SubresourceWildcards::Match);
        let mut requests = Vec::new();
        for verb in self.items().flatten() {
            let asked = self.request(verb, false);
            requests.push(asked);
            if let Target::Resource {
                group,
                resource,
                name: Some(""),
            } = asked.target
            {
                let names = grant.rule.resource_names.iter();
                requests.extend(names.map(|name| Request {
                    verb,
                    target: Target::Resource {
                        group,
                        resource,
                        name: Some(name),
                    },
                }));
            }
        }
        let was_allowed = |request: Request| {
            held.iter()
                .any(|one| one.allowing(request).next().is_some())
        };
        requests
            .into_iter()
            .any(|request| !own.allowing(request).is_empty() && !was_allowed(request))
    }

    /// Every grant that allows any of its verbs, by subject and widest first. Without a namespace,
    /// in any namespace.
    pub fn who<'a>(&self, policy: &Authorizer<'a>) -> Vec<Grant<'a>> {
        let mut grants = Vec::new();
        for verb in self.items().flatten() {
            let is_cluster_scoped = self.is_cluster_scoped(verb);
            let applies = |scope: Option<&str>| match &self.namespace {
                Some(namespace) => scope.is_none_or(|scope| scope == namespace),
                None => scope.is_none() || !is_cluster_scoped,
            };
            let scopes = policy.all_grants().filter(|held| {
                held.subject.kind != SubjectKind::ClusterRole && applies(held.scope)
            });
            let allowing = scopes.flat_map(|held| held.allowing(self.request(verb, true)));
            // Such a request has no name, so a list of several verbs must not count it for a rule with names.
            let is_moot = |grant: &Grant| {
                verb == "deletecollection"
                    && verb != self.verb
                    && !grant.rule.resource_names.is_empty()
            };
            grants.extend(allowing.filter(|grant| !is_moot(grant)));
        }
        let mut grants = distinct(grants);
        sort_widest_first(&mut grants);
        grants
    }
}

/// One rule may allow several of the verbs.
fn distinct(mut grants: Vec<Grant>) -> Vec<Grant> {
    let mut seen = foldhash::HashSet::default();
    grants.retain(|grant| {
        seen.insert((
            grant.subject,
            grant.binding.map(std::ptr::from_ref),
            std::ptr::from_ref(grant.rule),
        ))
    });
    grants
}

/// Those that impersonation gives to a request. Stating any replaces an account's own.
pub(crate) fn groups_in_request(
    policy: &Authorizer,
    subject: Subject,
    stated: &[String],
) -> Vec<String> {
    let mut groups = if stated.is_empty() {
        policy.groups_of(subject)
    } else {
        [stated, &policy.login_groups(subject)].concat()
    };
    if subject == Subject::user(ANONYMOUS) {
        groups.push(UNAUTHENTICATED.into());
    } else if !groups.iter().any(|group| group == UNAUTHENTICATED) {
        groups.push(AUTHENTICATED.into());
    }
    groups.sort();
    groups.dedup();
    groups
}

pub(crate) fn sort_widest_first(grants: &mut [Grant]) {
    grants.sort_by_key(|grant| {
        (
            grant.subject,
            !grant.rule.resource_names.is_empty(),
            grant.scope,
        )
    });
}
