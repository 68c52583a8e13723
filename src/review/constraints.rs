//! Who may use an SCC that has come to allow more.

use std::collections::BTreeSet;

use crate::rbac::authorizer::Authorizer;
use crate::rbac::constraints::{self, SccClass};
use crate::rbac::grant::Grant;
use crate::rbac::{Object, Rule};

/// The grants of `use` on each SCC among `candidates` that is graver in `policy` than `earlier`
/// says, with its name. Whoever may use every SCC has `privileged` already, and is left out.
pub(crate) fn on_graver<'a>(
    policy: &Authorizer<'a>,
    candidates: impl Iterator<Item = &'a Object>,
    earlier: impl Fn(&str) -> Option<SccClass>,
) -> Vec<(&'a str, Grant<'a>)> {
    let constraints = candidates.filter(|object| object.scc_class().is_some());
    let names: BTreeSet<&str> = constraints.map(|scc| scc.id.name.as_str()).collect();
    let mut grants = Vec::new();
    for name in names {
        let Some((class, scc)) = policy.scc(name) else {
            continue;
        };
        if class <= earlier(name).unwrap_or_default() {
            continue;
        }
        let allowing = policy
            .all_grants()
            .flat_map(|held| held.allowing(constraints::use_of(Some(name))));
        let by_name = allowing.filter(|grant| !grant.rule.resource_names.is_empty());
        grants.extend(by_name.map(|grant| (name, grant.because_of(scc))));
    }
    grants
}

/// The names in the input's grants of `use` that no known SCC has.
pub(crate) fn unknown<'a>(policy: &Authorizer<'a>) -> Vec<(&'a str, Grant<'a>)> {
    let names_some = |rule: &Rule| {
        !rule.resource_names.is_empty()
            && rule
                .resources
                .iter()
                .any(|one| one == constraints::RESOURCE)
    };
    let mut unknown = Vec::new();
    if !policy
        .objects
        .iter()
        .flat_map(Object::rules)
        .any(|rule| names_some(rule))
    {
        return unknown;
    }
    let allowing = policy
        .all_grants()
        .flat_map(|held| held.allowing(constraints::use_of(None)));
    for grant in allowing.filter(|grant| !grant.role.is_builtin() && names_some(grant.rule)) {
        let names = grant
            .rule
            .resource_names
            .iter()
            .filter(|name| policy.scc(name).is_none());
        unknown.extend(names.map(|name| (name.as_str(), grant)));
    }
    unknown
}
