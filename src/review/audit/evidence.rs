//! Every rule and binding that triggers a check.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::matching::Matcher;
use super::{Evidence, bindings, checks};
use crate::parallel;
use crate::rbac::access::Access;
use crate::rbac::authorizer::ScopedGrants;
use crate::rbac::grant::Grant;
use crate::rbac::subject::SubjectKind;
use crate::rbac::{Class, Object, Rule, constraints as scc, resources};
use crate::review::{Surroundings, constraints};
use crate::severity::Severity;

/// How many rules are kept as evidence for one check, subject and scope.
const MOST_EVIDENCE: usize = 20;

pub(super) fn evidence<'a>(cluster: Surroundings<'_, 'a>) -> Vec<Evidence<'a>> {
    let policy = cluster.policy;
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
    all.extend(bindings::evidence(cluster, &all));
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
        let hit = Matcher {
            cluster,
            subject: Some(grant.subject),
            scope: grant.scope,
        }
        .gravest(&rule)
        .filter(|_| grant.role.is_builtin() && grant.binding.is_none_or(Object::is_builtin));
        found.extend(hit.map(|hit| Evidence::of(hit.check, hit.severity, grant)));
    }
    found
}

fn of_scope<'a>(cluster: Surroundings<'_, 'a>, held: ScopedGrants<'_, 'a>) -> Vec<Evidence<'a>> {
    let matcher = Matcher {
        cluster,
        subject: Some(held.subject),
        scope: held.scope,
    };
    let mut found = Vec::new();
    for part in held.parts() {
        let grants: Vec<Grant> = part.grants().collect();
        let rules: Vec<&Rule> = grants.iter().map(|grant| &**grant.rule).collect();
        let hits = matcher
            .hits(&rules, part.index())
            .into_iter()
            .filter(|hit| grants[hit.rule].is_from_input());
        found.extend(hits.map(|hit| Evidence::of(hit.check, hit.severity, grants[hit.rule])));
    }
    found.sort_by_key(|found| Reverse(found.severity));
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

/// Scope that OLM adds, and scope that it fails to take away.
fn of_installers<'a>(held: ScopedGrants<'_, 'a>, found: &[Evidence<'a>]) -> Vec<Evidence<'a>> {
    let is_promoted = |found: &Evidence| {
        found
            .grant
            .is_some_and(|grant| grant.cause().origin.class == Class::Promoted)
    };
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
