//! Every rule and binding that triggers a check.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::matching::{self, Surroundings};
use super::{Evidence, checks};
use crate::parallel;
use crate::rbac::access::Access;
use crate::rbac::authorizer::{Authorizer, ScopedGrants};
use crate::rbac::grant::Grant;
use crate::rbac::index::{RuleIndex, SubresourceWildcards};
use crate::rbac::subject::{ANONYMOUS, MASTERS, Subject, SubjectKind, UNAUTHENTICATED};
use crate::rbac::{Class, Kind, Object, Rule, constraints as scc, resources};
use crate::review::constraints;
use crate::review::permissions::is_own_condition;
use crate::severity::Severity;

/// How many rules are kept as evidence for one check, subject and scope.
const MOST_EVIDENCE: usize = 20;

pub(super) fn evidence<'a>(policy: &Authorizer<'a>, is_eks: bool) -> Vec<Evidence<'a>> {
    let cluster = Surroundings { policy, is_eks };
    let scopes: Vec<ScopedGrants> = policy
        .all_grants()
        .filter(|held| held.grants().any(|grant| grant.is_from_input()))
        .collect();
    let batches = parallel::map_batches(&scopes, 32, |batch| {
        batch
            .iter()
            .flat_map(|&held| of_scope(cluster, held))
            .collect::<Vec<_>>()
    });
    let (mut aggregated, mut all): (Vec<_>, Vec<_>) = batches
        .into_iter()
        .flatten()
        .chain(of_constraints(cluster))
        .partition(|found| found.subject.kind == SubjectKind::ClusterRole);
    aggregated.retain(|found| found.severity >= Severity::High);
    all.extend(of_bindings(policy, &all));
    // `view` flows into `edit`, and `edit` into `admin`: each rule is named once, for its widest
    // audience.
    let key = |subject, found: &Evidence<'a>| {
        found
            .grant
            .map(|grant| (subject, found.check.id, &grant.role.id, &grant.rule.1))
    };
    let held: HashSet<_> = aggregated
        .iter()
        .map(|found| key(found.subject, found))
        .collect();
    aggregated.retain(|found| {
        found
            .subject
            .inherits_from()
            .is_none_or(|source| !held.contains(&key(source, found)))
    });
    all.extend(aggregated.into_iter().map(|found| Evidence {
        check: &checks::AGGREGATED_RISK,
        underlying: Some(found.check),
        ..found
    }));
    all
}

/// The baseline may let subjects use an SCC that the input has made graver.
fn of_constraints<'a>(cluster: Surroundings<'_, 'a>) -> Vec<Evidence<'a>> {
    let policy = cluster.policy;
    let default = |name: &str| {
        policy
            .baseline
            .default_for(&scc::identity(name))?
            .scc_class()
    };
    let mut found = Vec::new();
    for (name, grant) in constraints::on_graver(policy, policy.objects.iter(), default) {
        let rule = Access::one("use", scc::GROUP, scc::RESOURCE, name).to_rule();
        let hit = matching::gravest(&rule, grant.scope, cluster)
            .filter(|_| grant.role.is_builtin() && grant.binding.is_none_or(Object::is_builtin));
        found.extend(hit.map(|hit| Evidence::of(hit.check, hit.severity, grant)));
    }
    found
}

fn of_scope<'a>(cluster: Surroundings<'_, 'a>, held: ScopedGrants<'_, 'a>) -> Vec<Evidence<'a>> {
    let policy = cluster.policy;
    let mut found = Vec::new();
    for part in held.parts() {
        found.extend(triggered(
            &part.grants().collect::<Vec<_>>(),
            part.index(),
            held,
            cluster,
        ));
    }
    found.sort_by_key(|found| Reverse(found.severity));
    // The other parts of a combination may come through the subject's groups.
    if found
        .iter()
        .any(|found| found.check.is(&checks::APPROVE_CSR) || found.check.is(&checks::WRITE_NODES))
    {
        let with_groups = policy.applying(held.subject, &policy.groups_of(held.subject), None);
        let grants: Vec<Grant> = with_groups
            .into_iter()
            .flat_map(ScopedGrants::grants)
            .collect();
        let index = RuleIndex::new(
            grants.iter().map(|grant| &**grant.rule),
            SubresourceWildcards::Match,
        );
        let mut combined = triggered(&grants, &index, held, cluster);
        combined.retain(|found| {
            found.check.is(&checks::ISSUE_CLIENT_CERT) || found.check.is(&checks::STEAL_PODS)
        });
        if combined
            .iter()
            .any(|found| found.check.is(&checks::ISSUE_CLIENT_CERT))
        {
            found.retain(|found| !found.check.is(&checks::APPROVE_CSR));
        }
        found.extend(combined);
    }
    found.extend(of_installers(held, &found));
    // The gravest come first, and a few of each check are all that a finding shows.
    let mut counts: HashMap<&str, usize> = HashMap::default();
    found.retain(|found| {
        *counts
            .entry(found.check.id)
            .and_modify(|count| *count += 1)
            .or_insert(1)
            <= MOST_EVIDENCE
    });
    found
}

/// `index` must be of `grants`, which count as held by the subject of `held`.
fn triggered<'a>(
    grants: &[Grant<'a>],
    index: &RuleIndex,
    held: ScopedGrants<'_, 'a>,
    cluster: Surroundings,
) -> Vec<Evidence<'a>> {
    let rules: Vec<&Rule> = grants.iter().map(|grant| &**grant.rule).collect();
    let hits = matching::hits(&rules, index, held.scope, cluster)
        .into_iter()
        .filter(|hit| grants[hit.rule].is_from_input());
    hits.map(|hit| Evidence {
        subject: held.subject,
        ..Evidence::of(hit.check, hit.severity, grants[hit.rule])
    })
    .collect()
}

/// Scope that OLM adds, and scope that it fails to take away.
fn of_installers<'a>(held: ScopedGrants<'_, 'a>, found: &[Evidence<'a>]) -> Vec<Evidence<'a>> {
    let is_promoted = |found: &Evidence| found.cause.origin.class == Class::Promoted;
    let anyway: HashSet<&str> = found
        .iter()
        .filter(|found| !is_promoted(found) && found.severity >= Severity::High)
        .map(|found| found.check.id)
        .collect();
    let promoted = found.iter().find(|found| {
        is_promoted(found) && found.severity >= Severity::High && !anyway.contains(found.check.id)
    });
    let is_namespaced = |rule: &Rule| {
        let has = |values: &[String], wanted: &str| {
            values
                .iter()
                .any(|value| value == "*" || value.split('/').next() == Some(wanted))
        };
        resources::KUBERNETES.iter().any(|known| {
            known.namespaced
                && has(&rule.api_groups, known.group)
                && has(&rule.resources, known.name)
        })
    };
    let wider = held.grants().filter(|grant| {
        grant.role.origin.class == Class::WiderThanTarget && is_namespaced(grant.rule)
    });
    let promoted = promoted
        .and_then(|found| found.grant)
        .map(|grant| (&checks::PROMOTED_SCOPE, grant));
    let grants = promoted
        .into_iter()
        .chain(wider.map(|grant| (&checks::WIDER_THAN_TARGET, grant)));
    grants
        .filter_map(|(check, grant)| {
            Some(Evidence::of(check, check.severity_in(grant.scope)?, grant))
        })
        .collect()
}

fn of_bindings<'a>(policy: &Authorizer<'a>, found: &[Evidence<'a>]) -> Vec<Evidence<'a>> {
    let risky: HashSet<_> = found
        .iter()
        .filter_map(|found| Some(&found.grant?.binding?.id))
        .collect();
    let dangling: HashSet<_> = policy.dangling.iter().map(|binding| &binding.id).collect();
    let conditions = policy
        .all_grants()
        .filter(|held| held.subject.name == "default")
        .flat_map(ScopedGrants::grants);
    let conditions: HashSet<_> = conditions
        .filter(|grant| is_own_condition(grant) && grant.role.rules().len() == 1)
        .filter_map(|grant| Some(&grant.binding?.id))
        .collect();
    let mut evidence = Vec::new();
    for binding in policy.objects {
        for subject in binding
            .subjects()
            .iter()
            .filter_map(|subject| Subject::of(subject, binding))
        {
            let of_subject = match (subject.kind, subject.name) {
                (SubjectKind::User, ANONYMOUS)
                | (SubjectKind::Group, UNAUTHENTICATED | ANONYMOUS) => {
                    Some(&checks::ANONYMOUS_SUBJECT)
                }
                _ if binding.id.kind == Kind::Namespace => Some(&checks::RUN_LEVEL),
                _ if subject.is_everyone() && risky.contains(&binding.id) => {
                    Some(&checks::EVERYONE_SUBJECT)
                }
                (SubjectKind::Group, MASTERS) => Some(&checks::MASTERS_GROUP),
                (SubjectKind::ServiceAccount, "default") if !conditions.contains(&binding.id) => {
                    Some(&checks::DEFAULT_ACCOUNT)
                }
                _ => None,
            };
            let of_role = if dangling.contains(&binding.id) {
                Some(&checks::MISSING_ROLE)
            } else {
                None
            };
            for check in of_subject.into_iter().chain(of_role) {
                let scope = binding.scope();
                let found = |severity| Evidence {
                    check,
                    severity,
                    subject,
                    scope,
                    cause: binding,
                    grant: None,
                    joined: None,
                    underlying: None,
                };
                evidence.extend(check.severity_in(scope).map(found));
            }
        }
    }
    evidence
}
