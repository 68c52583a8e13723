//! The checks on whom a binding names, whatever its role holds.

use foldhash::HashSet;

use super::{Cause, Evidence, checks};
use crate::rbac::authorizer::ScopedGrants;
use crate::rbac::subject::{
    ANONYMOUS, MASTERS, Subject, SubjectKind, UNAUTHENTICATED, is_platform_namespace,
};
use crate::rbac::{Class, Identity, Kind, Object};
use crate::review::Surroundings;
use crate::review::permissions::is_own_condition;

/// One subject of one binding.
pub(super) struct Bound<'a> {
    subject: Subject<'a>,
    binding: &'a Object,
    has_finding: bool,
    is_dangling: bool,
    /// It is only OLM's grant of an operator's own OperatorCondition.
    is_for_condition: bool,
    has_known_namespace: bool,
}

impl Bound<'_> {
    pub(super) fn is_anonymous(bound: &Bound) -> bool {
        [
            Subject::user(ANONYMOUS),
            Subject::group(ANONYMOUS),
            Subject::group(UNAUTHENTICATED),
        ]
        .contains(&bound.subject)
    }

    pub(super) fn is_risky_for_everyone(bound: &Bound) -> bool {
        bound.subject.is_everyone() && bound.has_finding
    }

    pub(super) fn is_masters(bound: &Bound) -> bool {
        bound.subject == Subject::group(MASTERS)
    }

    pub(super) fn is_default_account(bound: &Bound) -> bool {
        bound.subject == Subject::account(bound.subject.namespace, "default")
            && !bound.is_for_condition
    }

    pub(super) fn is_by_run_level(bound: &Bound) -> bool {
        bound.binding.id.kind == Kind::Namespace
    }

    pub(super) fn lacks_role(bound: &Bound) -> bool {
        bound.is_dangling
    }

    pub(super) fn lacks_account(bound: &Bound) -> bool {
        bound.subject.kind == SubjectKind::ServiceAccount
            && !bound.has_known_namespace
            && bound.binding.origin.class == Class::Plain
    }
}

/// `found` is the evidence from rules.
pub(super) fn evidence<'a>(
    cluster: Surroundings<'_, 'a>,
    found: &[Evidence<'a>],
) -> Vec<Evidence<'a>> {
    let Surroundings {
        policy,
        environment,
    } = cluster;
    let risky: HashSet<&Identity> = found
        .iter()
        .filter_map(|found| Some(&found.grant?.binding?.id))
        .collect();
    let dangling: HashSet<&Identity> = policy.dangling.iter().map(|binding| &binding.id).collect();
    let of_default = policy
        .all_grants()
        .filter(|held| held.subject.name == "default")
        .flat_map(ScopedGrants::grants);
    let conditions: HashSet<&Identity> = of_default
        .filter(|grant| is_own_condition(grant) && grant.role.rules().len() == 1)
        .filter_map(|grant| Some(&grant.binding?.id))
        .collect();
    let in_use: HashSet<&str> = policy.objects.iter().filter_map(Object::scope).collect();
    // An input without any Namespace says nothing of which there are.
    let lists_namespaces = environment
        .namespaces
        .values()
        .any(|one| one.enforces.is_some());
    let is_known = |name: &str| {
        !lists_namespaces
            || environment.namespaces.contains_key(name)
            || in_use.contains(name)
            || is_platform_namespace(name)
            || matches!(name, "default" | "kube-public" | "kube-node-lease")
    };

    let mut evidence = Vec::new();
    for binding in policy.objects {
        for subject in binding
            .subjects()
            .iter()
            .filter_map(|subject| Subject::of(subject, binding))
        {
            let bound = Bound {
                subject,
                binding,
                has_finding: risky.contains(&binding.id),
                is_dangling: dangling.contains(&binding.id),
                is_for_condition: conditions.contains(&binding.id),
                has_known_namespace: is_known(subject.namespace),
            };
            for check in checks::ON_BINDINGS
                .iter()
                .filter(|check| check.on_binding.is_some_and(|fires| fires(&bound)))
            {
                let scope = binding.scope();
                let found = |severity| {
                    Evidence::without_grant(check, severity, subject, scope, Cause::Object(binding))
                };
                evidence.extend(check.severity_in(scope).map(found));
            }
        }
    }
    evidence
}
