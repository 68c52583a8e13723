//! The audit: ranked findings about what the input grants, one for each check and subject.

mod accept;
mod bindings;
mod check;
pub(crate) mod checks;
mod evidence;
mod joining;
mod matching;
mod routes;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use self::check::Names;
use self::evidence::evidence;
use self::matching::Matcher;
use super::Surroundings;
use super::escalation::Route;
use super::permissions::Permission;
use super::summary::Standings;
use crate::diagnostic::{Diagnostic, Location};
use crate::rbac::Object;
use crate::rbac::authorizer::Authorizer;
use crate::rbac::constraints::SccClass;
use crate::rbac::grant::{Grant, Membership};
use crate::rbac::subject::Subject;
use crate::settings::Expectation;
use crate::severity::Severity;

pub(crate) use self::check::Check;

pub(crate) use accept::{Verdict, check_ids};

/// What to point at.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// A role or a binding.
    Object(&'a Object),
    /// A rule of the config that nothing meets.
    Expectation(&'a Expectation),
}

/// One rule or binding that triggers a check.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub check: &'static Check,
    pub severity: Severity,
    pub subject: Subject<'a>,
    pub scope: Option<&'a str>,
    pub cause: Cause<'a>,
    /// Absent when the binding itself is the cause.
    pub grant: Option<Grant<'a>>,
    /// In a comparison, how the subject comes by it, if by joining a Group.
    pub joined: Option<Membership<'a>>,
    /// For `aggregated-risk`, the check that the rule triggers.
    pub underlying: Option<&'static Check>,
}

impl<'a> Evidence<'a> {
    fn of(check: &'static Check, severity: Severity, grant: Grant<'a>) -> Self {
        Self {
            check,
            severity,
            subject: grant.subject,
            scope: grant.scope,
            cause: Cause::Object(grant.cause()),
            grant: Some(grant),
            joined: None,
            underlying: None,
        }
    }

    fn without_grant(
        check: &'static Check,
        severity: Severity,
        subject: Subject<'a>,
        scope: Option<&'a str>,
        cause: Cause<'a>,
    ) -> Self {
        Self {
            check,
            severity,
            subject,
            scope,
            cause,
            grant: None,
            joined: None,
            underlying: None,
        }
    }

    pub(crate) fn object(&self) -> Option<&'a Object> {
        match self.cause {
            Cause::Object(object) => Some(object),
            Cause::Expectation(_) => None,
        }
    }

    pub fn at(&self) -> Location {
        match (self.joined, self.grant) {
            (Some(member), _) => member.group.origin.at.on(member.user.line()).cited(),
            (None, Some(grant)) => grant.at(),
            (None, None) => match self.cause {
                Cause::Object(object) => object.origin.at.cited(),
                Cause::Expectation(rule) => rule
                    .at
                    .clone()
                    .unwrap_or(Location::whole(crate::settings::FILE_NAME)),
            },
        }
    }

    pub fn is_limited_by_name(&self) -> bool {
        self.grant
            .is_some_and(|grant| !grant.rule.resource_names.is_empty())
    }

    /// Two classes of SCC share one check, and a step from one to the other is news all the same.
    fn scc_class(&self, policy: &Authorizer) -> SccClass {
        let names = self
            .grant
            .iter()
            .flat_map(|grant| &grant.rule.resource_names);
        let mut triggers = self.underlying.unwrap_or(self.check).triggers.iter();
        if !triggers.any(|trigger| matches!(trigger.names, Names::Constraints(_))) {
            return SccClass::Node;
        }
        names
            .filter_map(|name| Some(policy.scc(name)?.0))
            .max()
            .unwrap_or(SccClass::Node)
    }

    /// What makes it a finding of its own, and stays the same when roles are renamed.
    fn key(&self) -> (Subject<'a>, &'static str, Option<&'static str>) {
        (
            self.subject,
            self.check.id,
            self.underlying.map(|check| check.id),
        )
    }
}

pub struct Finding<'a> {
    /// The gravest and widest evidence.
    pub lead: Evidence<'a>,
    /// Where it holds, if not cluster-wide.
    pub namespaces: BTreeSet<&'a str>,
    /// The other rules that have the same effect, and must go too.
    pub also_at: BTreeSet<Location>,
    /// For a finding about becoming cluster-admin.
    pub route: Option<Arc<Route<'a>>>,
    /// Every scope of all its evidence, however mild.
    scopes: BTreeSet<Option<&'a str>>,
    /// In a comparison: OLD had it too, but milder or in fewer places.
    has_widened: bool,
}

impl<'a> Finding<'a> {
    /// Gravest first.
    fn rank(&self) -> (Reverse<Severity>, usize, Subject<'a>) {
        (
            Reverse(self.lead.severity),
            rank(self.lead.check),
            self.lead.subject,
        )
    }
}

/// The position of a check in the table. A rule of the config comes first.
fn rank(check: &Check) -> usize {
    checks::all()
        .position(|other| other.id == check.id)
        .unwrap_or_default()
}

pub struct Audited<'a> {
    pub findings: Vec<Finding<'a>>,
    pub(crate) standings: Standings<'a>,
}

/// The findings of `cluster` that `base` did not already have, gravest first.
pub fn findings<'a>(
    cluster: Surroundings<'_, 'a>,
    base: Option<Surroundings<'_, 'a>>,
    expected: &'a [Expectation],
) -> Result<Audited<'a>, Diagnostic> {
    let own_checks = routes::checks_for(expected);
    let judge = |side| {
        let (on_rules, beyond) = crate::parallel::join(
            || evidence(side),
            || routes::judge(side, cluster, &own_checks, base),
        );
        beyond.map(|(more, routes, standings)| ([on_rules, more].concat(), routes, standings))
    };
    let (mut evidence, routes, standings) = judge(cluster)?;
    let mut earlier = base
        .map(judge)
        .transpose()?
        .map_or(Vec::new(), |(earlier, ..)| earlier);
    let (policy, base) = (cluster.policy, base.map(|base| base.policy));
    if let Some(base) = base {
        joining::add(&mut earlier, &mut evidence, base, policy);
    }
    let mut known: HashMap<_, Vec<(Severity, SccClass)>> = HashMap::default();
    for (old, base) in base
        .into_iter()
        .flat_map(|base| earlier.iter().map(move |old| (old, base)))
    {
        known
            .entry((old.key(), old.scope))
            .or_default()
            .push((old.severity, old.scc_class(base)));
    }
    let is_admin = |found: &Evidence| found.check.hides_all();

    let admins: HashSet<_> = evidence
        .iter()
        .filter(|found| is_admin(found) && !found.is_limited_by_name())
        .map(|found| (found.subject, found.scope))
        .collect();
    evidence.retain(|found| {
        let is_about_permissions =
            !found.check.triggers.is_empty() || found.check.on_rule.is_some();
        let is_implied_in = |scope| {
            is_about_permissions
                && admins.contains(&(found.subject, scope))
                && !(is_admin(found) && scope == found.scope)
        };
        let was_known_in = |scope| {
            known
                .get(&(found.key(), scope))
                .into_iter()
                .flatten()
                .any(|&(severity, class)| {
                    severity >= found.severity && class >= found.scc_class(policy)
                })
        };
        ![None, found.scope]
            .into_iter()
            .any(|scope| is_implied_in(scope) || was_known_in(scope))
    });

    let mut grouped: BTreeMap<_, Vec<Evidence>> = BTreeMap::new();
    for found in evidence {
        grouped.entry(found.key()).or_default().push(found);
    }
    let had: HashSet<_> = known.keys().map(|(key, _)| key).collect();
    let mut findings: Vec<Finding> = grouped
        .into_iter()
        .filter_map(|(key, evidence)| finding(evidence, had.contains(&key)))
        .collect();
    for finding in &mut findings {
        finding.route = routes
            .get(&(finding.lead.subject, finding.lead.check.id))
            .cloned();
    }
    findings.sort_by_cached_key(Finding::rank);
    Ok(Audited {
        findings,
        standings,
    })
}

fn finding(evidence: Vec<Evidence>, has_widened: bool) -> Option<Finding> {
    let lead = *evidence.iter().min_by_key(|found| {
        (
            Reverse(found.severity),
            found.is_limited_by_name(),
            found.scope,
            found.at(),
        )
    })?;
    let equals = || {
        evidence
            .iter()
            .filter(|found| found.severity == lead.severity)
    };
    let namespaces = if lead.scope.is_some() {
        equals().filter_map(|found| found.scope).collect()
    } else {
        BTreeSet::new()
    };
    let scopes = evidence.iter().map(|found| found.scope).collect();
    Some(Finding {
        lead,
        route: None,
        namespaces,
        scopes,
        has_widened,
        also_at: equals()
            .map(Evidence::at)
            .filter(|at| *at != lead.at())
            .collect(),
    })
}

/// The gravest check that one permission triggers.
pub(crate) fn risk<'a>(
    permission: &Permission<'a>,
    cluster: Surroundings<'_, 'a>,
) -> Option<(Severity, &'static str)> {
    let Grant { subject, scope, .. } = permission.grant;
    let hit = Matcher {
        cluster,
        subject: Some(subject),
        scope,
    }
    .gravest(&permission.access.to_rule())?;
    Some((hit.severity, hit.check.id))
}
