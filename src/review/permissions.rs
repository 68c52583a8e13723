//! What the input lets each subject do, and the part of that which another policy does not.

use std::cell::LazyCell;
use std::hash::Hash;

use foldhash::HashSet;

use crate::diagnostic::{Code, Diagnostic, message};
use crate::limits;
use crate::model::olm::V0_GROUP;
use crate::rbac::Class;
use crate::rbac::access::{Access, Axis};
use crate::rbac::authorizer::{Authorizer, Grant, MASTERS, ScopedGrants, Subject};
use crate::rbac::index::{Budget, TooIntricate};

/// A rule is split into one permission for each group and resource, unless that would take more
/// values than this.
const MOST_VALUES: usize = 20_000;

/// Some verbs on one resource or URL; for a huge rule, on all of its resources.
pub struct Permission<'a> {
    pub grant: Grant<'a>,
    pub access: Access<'a>,
}

impl<'a> Permission<'a> {
    /// Equal for a permission that two clusters have for the same reason.
    pub fn key(&self) -> impl Hash + Eq + use<'a> {
        let grant = &self.grant;
        (
            grant.subject,
            grant.scope,
            self.access.clone(),
            grant.at(),
            &grant.cause().origin.step,
        )
    }
}

/// Everything that the input grants. What a subject has cluster-wide is not repeated for a
/// namespace.
pub(crate) fn all<'a>(policy: &Authorizer<'a>) -> Result<Vec<Permission<'a>>, Diagnostic> {
    beyond(policy, None)
}

/// What `new` allows and `old` denies, each `*` being asked literally.
pub fn gained<'a>(
    old: &Authorizer<'a>,
    new: &Authorizer<'a>,
) -> Result<Vec<Permission<'a>>, Diagnostic> {
    let mut seen = HashSet::default();
    let mut gained = beyond(new, Some(old))?;
    // Two rules can grant the same thing, which is still one gain.
    gained.retain_mut(|Permission { grant, access }| {
        let target = access.with(Axis::Verb, &[]);
        if access.value_count() > MOST_VALUES / 20 {
            return true;
        }
        let verbs = access.values(Axis::Verb).iter().copied();
        let verbs: Vec<&str> = verbs
            .filter(|verb| seen.insert((grant.subject, grant.scope, target.clone(), *verb)))
            .collect();
        *access = access.with(Axis::Verb, &verbs);
        !verbs.is_empty()
    });
    Ok(gained)
}

fn beyond<'a>(
    policy: &Authorizer<'a>,
    old: Option<&Authorizer<'a>>,
) -> Result<Vec<Permission<'a>>, Diagnostic> {
    let (mut permissions, mut budget) = (Vec::new(), Budget::default());
    for held in policy
        .all_grants()
        .filter(|held| old.is_none() || held.subject != Subject::group(MASTERS))
    {
        let (subject, scope) = (held.subject, held.scope);
        let counterpart = old.and_then(|old| old.grants_of(subject, scope));
        // Most rules stand where they stood before, and need no lookup.
        let mut in_same_place = counterpart.into_iter().flat_map(ScopedGrants::grants);
        let changed = held.grants().filter(|grant| {
            in_same_place
                .next()
                .is_none_or(|before| before.rule != grant.rule)
        });
        let covering = LazyCell::new(|| {
            let of_old = old
                .into_iter()
                .flat_map(|old| old.applying(subject, &subject.implied_groups(), scope));
            of_old
                .chain(scope.and_then(|_| policy.grants_of(subject, None)))
                .collect::<Vec<_>>()
        });
        for grant in changed.filter(Grant::is_from_input) {
            if (old.is_some() && is_own_condition(&grant))
                || covering.iter().any(|other| other.has_rule(grant.rule))
            {
                continue;
            }
            let mut pieces: Vec<Access> = Access::of(grant.rule, scope.is_none()).collect();
            for other in covering.iter() {
                let remaining = pieces
                    .into_iter()
                    .map(|piece| other.index().uncovered(piece, &mut budget));
                pieces = remaining
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(|TooIntricate| too_intricate(&grant))?
                    .concat();
            }
            permissions.extend(
                pieces
                    .iter()
                    .flat_map(by_resource)
                    .map(|access| Permission { grant, access }),
            );
            if permissions.len() > limits::PERMISSIONS {
                let cause = message!(
                    "the report would list more than the limit of {} permissions",
                    limits::PERMISSIONS
                );
                return Err(Diagnostic::error(Code::Limit, cause)
                    .at(&grant.at())
                    .help("report on a part of the input at a time"));
            }
        }
    }
    Ok(permissions)
}

/// OLM lets each operator report on itself, through an object whose name changes with every
/// version.
pub(crate) fn is_own_condition(grant: &Grant) -> bool {
    let rule = grant.rule;
    grant.scope == Some(grant.subject.namespace)
        && (grant.role.origin.class != Class::Plain
            || grant.role.labels.contains_key("olm.managed"))
        && rule.resources == ["operatorconditions"]
        && rule.api_groups == [V0_GROUP]
        && rule.verbs == ["get", "update", "patch"]
        && rule.resource_names == [grant.role.id.name.as_str()]
}

fn by_resource<'a>(access: &Access<'a>) -> Vec<Access<'a>> {
    let count = |axis| access.values(axis).len();
    let targets = count(Axis::Group).saturating_mul(count(Axis::Resource)) + count(Axis::Url);
    // A long list of resources alone does not multiply, so it may always be split.
    let allowance = MOST_VALUES.max(access.value_count() * 16);
    if targets.saturating_mul(count(Axis::Verb) + count(Axis::Name) + 2) > allowance {
        return vec![access.clone()];
    }
    let split = |access: &Access<'a>, axis| {
        access
            .values(axis)
            .iter()
            .map(|value| access.with(axis, &[value]))
            .collect::<Vec<_>>()
    };
    if access.is_on_urls() {
        return split(access, Axis::Url);
    }
    split(access, Axis::Group)
        .iter()
        .flat_map(|group| split(group, Axis::Resource))
        .collect()
}

fn too_intricate(grant: &Grant) -> Diagnostic {
    Diagnostic::error(
        Code::Limit,
        "this rule overlaps with others in more ways than the limit for comparing rules allows",
    )
    .at(&grant.at())
    .help("split the rule, or leave its file out with --exclude")
}
