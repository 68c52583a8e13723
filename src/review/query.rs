//! `can-i` and `who-can`: one question, in kubectl's words.

use super::vocabulary::Vocabulary;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::rbac::access::{Request, Target};
use crate::rbac::authorizer::Authorizer;
use crate::rbac::grant::Grant;
use crate::rbac::subject::{
    ANONYMOUS, AUTHENTICATED, MASTERS, Subject, SubjectKind, UNAUTHENTICATED,
};
use crate::rbac::{constraints, resources};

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
        // A request for a Namespace or a Project counts as being in it. `bind` is checked in the
        // binding's namespace, and `use` in the pod's.
        let is_namespace = resource.starts_with("namespaces") || resource == "projects";
        let counts_as_namespaced = (is_namespace
            && !matches!(&*self.verb, "create" | "list" | "watch"))
            || self.verb == "bind"
            || (self.verb == "use" && resource == constraints::RESOURCE);
        !counts_as_namespaced
            && resources::find(group, resource).is_some_and(|known| !known.namespaced)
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

    /// Answers as the API server would for `kubectl --as user --as-group group...`.
    pub fn can<'a>(&self, policy: &Authorizer<'a>, user: &str, groups: &[String]) -> Answer<'a> {
        let subject = Subject::user(user);
        let mut groups = if groups.is_empty() {
            policy.groups_of(subject)
        } else {
            [groups, &policy.login_groups(subject)].concat()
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
        sort_widest_first(&mut grants);
        grants
    }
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
