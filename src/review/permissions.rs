//! What the input lets each subject do, and the part of that which another policy does not.

use std::cell::LazyCell;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

use super::constraints;
use super::members::{self, Joining};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::fingerprint::Fingerprint;
use crate::limits;
use crate::model::olm::V0_GROUP;
use crate::rbac::access::{Access, Axis};
use crate::rbac::authorizer::{Authorizer, ScopedGrants};
use crate::rbac::grant::{Grant, Membership};
use crate::rbac::index::{Budget, TooIntricate};
use crate::rbac::subject::{MASTERS, Subject};
use crate::rbac::{Class, constraints as scc, resources};

/// A rule is split into one permission for each group and resource, unless that would take more
/// values than this.
const MOST_VALUES: usize = 20_000;

/// Some verbs on one resource or URL; for a huge rule, on all of its resources.
pub struct Permission<'a> {
    pub grant: Grant<'a>,
    pub access: Access<'a>,
    /// If the subject has it as a new member of a Group: the others who gain just the same.
    peers: Option<Arc<[Membership<'a>]>>,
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
            Fingerprint::of(
                self.peers()
                    .iter()
                    .map(|peer| &peer.user.1)
                    .collect::<Vec<_>>(),
            ),
        )
    }

    /// A RoleBinding has it, on what is cluster-scoped.
    pub(crate) fn is_inert(&self) -> bool {
        let [verbs, groups, resources] =
            [Axis::Verb, Axis::Group, Axis::Resource].map(|axis| self.access.values(axis));
        let ([group], [resource], Some(_)) = (groups, resources, self.grant.scope) else {
            return false;
        };
        verbs
            .iter()
            .all(|verb| resources::is_cluster_scoped(verb, group, resource))
    }

    pub fn peers(&self) -> &[Membership<'a>] {
        self.peers.as_deref().unwrap_or_default()
    }

    /// As its subject has it, and then as each of the peers does.
    pub fn grants(&self) -> impl Iterator<Item = Grant<'a>> {
        let of_peers = self.peers().iter().map(|&peer| self.grant.for_member(peer));
        [self.grant].into_iter().chain(of_peers)
    }
}

/// Everything that the input grants. What a subject has cluster-wide is not repeated for a
/// namespace.
pub(crate) fn all<'a>(policy: &Authorizer<'a>) -> Result<Vec<Permission<'a>>, Diagnostic> {
    let mut search = Search::default();
    search.add_bound(policy, None)?;
    Ok(search.permissions)
}

/// What some sets of grants allow, the defaults included.
pub(crate) fn of_grants<'a>(
    all: &[ScopedGrants<'_, 'a>],
) -> Result<Vec<Permission<'a>>, Diagnostic> {
    let mut search = Search::default();
    for grant in all.iter().flat_map(|held| held.grants()) {
        search.add(grant, &[], None)?;
    }
    Ok(search.permissions)
}

/// What `new` allows and `old` denies, each `*` being asked literally.
pub fn gained<'a>(
    old: &Authorizer<'a>,
    new: &Authorizer<'a>,
) -> Result<Vec<Permission<'a>>, Diagnostic> {
    let mut seen = HashSet::default();
    let mut search = Search::default();
    search.add_bound(new, Some(old))?;
    search.add_members(new, old)?;
    search.add_constraints(new, old);
    let mut gained = search.permissions;
    // Two rules can grant the same thing, which is still one gain.
    gained.retain_mut(|Permission { grant, access, .. }| {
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

/// What is found so far, within the limits.
#[derive(Default)]
struct Search<'a> {
    permissions: Vec<Permission<'a>>,
    budget: Budget,
}

impl<'a> Search<'a> {
    /// What is bound to each subject in `policy`, less what `old` lets it do.
    fn add_bound(
        &mut self,
        policy: &Authorizer<'a>,
        old: Option<&Authorizer<'a>>,
    ) -> Result<(), Diagnostic> {
        // A default comes back when the object that took its place goes.
        let has_restored = old.is_some_and(|old| policy.baseline.restores_from(old.baseline));
        for held in policy.all_grants() {
            let (subject, scope) = (held.subject, held.scope);
            if old.is_some() && subject == Subject::group(MASTERS) {
                continue;
            }
            let counterpart = old.and_then(|old| old.grants_of(subject, scope));
            // Most rules stand where they stood before, and need no lookup.
            let mut in_same_place = counterpart.into_iter().flat_map(ScopedGrants::grants);
            let changed = held.grants().filter(|grant| {
                in_same_place
                    .next()
                    .is_none_or(|before| before.rule != grant.rule)
            });
            let covering = LazyCell::new(|| covering(subject, held, policy, old));
            for grant in changed.filter(|grant| has_restored || grant.is_from_input()) {
                if old.is_none() || !is_own_condition(&grant) {
                    self.add(grant, &covering, None)?;
                }
            }
        }
        Ok(())
    }

    /// What each new member of a Group gets from it.
    fn add_members(
        &mut self,
        new: &Authorizer<'a>,
        old: &Authorizer<'a>,
    ) -> Result<(), Diagnostic> {
        for Joining { first, peers } in members::joinings(old, new) {
            for held in new.all_grants_of(first.group_subject()) {
                let covering = covering(first.subject(), held, new, Some(old));
                for grant in held.grants() {
                    self.add(grant.for_member(first), &covering, Some(&peers))?;
                }
            }
        }
        Ok(())
    }

    /// The same `use` allows more if the SCC does.
    fn add_constraints(&mut self, new: &Authorizer<'a>, old: &Authorizer<'a>) {
        let candidates = new.objects.iter().chain(old.objects);
        for (name, grant) in constraints::on_graver(new, candidates, |name| Some(old.scc(name)?.0))
        {
            let access = Access::one("use", scc::GROUP, scc::RESOURCE, name);
            self.permissions.push(Permission {
                grant,
                access,
                peers: None,
            });
        }
    }

    fn add(
        &mut self,
        grant: Grant<'a>,
        covering: &[ScopedGrants<'_, 'a>],
        peers: Option<&Arc<[Membership<'a>]>>,
    ) -> Result<(), Diagnostic> {
        if covering.iter().any(|other| other.has_rule(grant.rule)) {
            return Ok(());
        }
        let mut pieces: Vec<Access> = Access::of(grant.rule, grant.scope.is_none()).collect();
        for other in covering {
            let remaining = pieces
                .into_iter()
                .map(|piece| other.index().uncovered(piece, &mut self.budget));
            pieces = remaining
                .collect::<Result<Vec<_>, _>>()
                .map_err(|TooIntricate| too_intricate(&grant))?
                .concat();
        }
        let accesses = pieces.iter().flat_map(by_resource);
        self.permissions.extend(accesses.map(|access| Permission {
            grant,
            access,
            peers: peers.cloned(),
        }));
        check_count(self.permissions.len()).map_err(|error| error.at(&grant.at()))
    }
}

/// What makes a rule of `held` nothing new to `subject`.
fn covering<'p, 'a>(
    subject: Subject,
    held: ScopedGrants<'p, 'a>,
    policy: &'p Authorizer<'a>,
    old: Option<&'p Authorizer<'a>>,
) -> Vec<ScopedGrants<'p, 'a>> {
    let of_old = old
        .into_iter()
        .flat_map(|old| old.applying(subject, &old.groups_of(subject), held.scope));
    let cluster_wide = held
        .scope
        .and_then(|_| policy.grants_of(held.subject, None));
    of_old
        .chain(cluster_wide)
        .flat_map(ScopedGrants::parts)
        .collect()
}

pub(crate) fn check_count(permissions: usize) -> Result<(), Diagnostic> {
    if permissions <= limits::PERMISSIONS {
        return Ok(());
    }
    let cause = message!(
        "the report would list more than the limit of {} permissions",
        limits::PERMISSIONS
    );
    Err(Diagnostic::error(Code::Limit, cause).help("report on a part of the input at a time"))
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
