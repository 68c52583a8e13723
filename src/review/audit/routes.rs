//! The findings that no one rule causes: routes to cluster-admin, and the rules of the config.

use std::sync::Arc;

use foldhash::HashMap;

use super::check::{Check, check};
use super::{Cause, Evidence, checks};
use crate::diagnostic::Diagnostic;
use crate::rbac::subject::Subject;
use crate::review::Surroundings;
use crate::review::escalation::{self, Route, Target};
use crate::review::expect::{self, Breach};
use crate::review::summary::{self, Standings};
use crate::review::vocabulary::Vocabulary;
use crate::settings::Expectation;
use crate::severity::Severity::Critical;

/// By the subject and the check of the finding.
pub(super) type Routes<'a> = HashMap<(Subject<'a>, &'static str), Arc<Route<'a>>>;

/// They are few, and like the built-in ones are needed until the process ends.
pub(super) fn checks_for(expected: &[Expectation]) -> Vec<(&Expectation, &'static Check)> {
    let keep = |text: String| &*text.leak();
    let of_rule = |rule: &Expectation| {
        let (title, fix) = match (&rule.deny, &rule.allow) {
            (Some(denied), _) => (
                format!("can {denied}"),
                "remove the access, or list the subject under `except`",
            ),
            (_, allowed) => (
                format!("cannot {}", allowed.as_deref().unwrap_or_default()),
                "grant the access, or remove the rule",
            ),
        };
        let texts = [
            keep(title),
            "that breaks a rule under `expect` in the config",
            fix,
        ];
        &*Box::leak(Box::new(check(
            keep(rule.id.clone()),
            (Critical, Some(Critical)),
            texts,
            &[],
        )))
    };
    expected.iter().map(|rule| (rule, of_rule(rule))).collect()
}

/// The resources that a rule may name are those of `newest`, so that it means the same on both
/// sides of a comparison. There, a subject of a dump counts too, since the change may give it a route.
pub(super) fn judge<'a>(
    cluster: Surroundings<'_, 'a>,
    newest: Surroundings<'_, 'a>,
    expected: &[(&'a Expectation, &'static Check)],
    base: Option<Surroundings>,
) -> Result<(Vec<Evidence<'a>>, Routes<'a>, Standings<'a>), Diagnostic> {
    let mut routes = escalation::routes(cluster, Target::ClusterAdmin, None)?;
    let standings = summary::standings(&routes);
    routes.retain(|route| {
        let is_wanted = route
            .first_ground()
            .is_some_and(|ground| ground.is_from_input())
            || (base.is_some() && route.is_notable(cluster));
        is_wanted && route.is_certain() && !route.is_of_group()
    });
    // Each with the position of its route.
    let mut by_route: Vec<(&'static Check, usize)> = Vec::new();
    by_route.extend(
        (0..routes.len())
            .filter(|&at| !routes[at].hops.is_empty())
            .map(|at| (&checks::BECOMES_ADMIN, at)),
    );
    let mut evidence = Vec::new();
    let vocabulary = std::cell::LazyCell::new(|| {
        Vocabulary::new(
            newest.policy.objects.iter(),
            [newest.environment].into_iter(),
            newest.policy.baseline,
        )
    });
    for &(rule, check) in expected {
        for breach in expect::breaches(rule, cluster, base, &vocabulary, &routes)? {
            match breach {
                Breach::Grant(grant) => evidence.push(Evidence::of(check, Critical, grant)),
                Breach::Route(at) => by_route.push((check, at)),
                Breach::Lack(subject) => {
                    let (scope, cause) = (rule.namespace.as_deref(), Cause::Expectation(rule));
                    evidence.push(Evidence::without_grant(
                        check, Critical, subject, scope, cause,
                    ));
                }
            }
        }
    }
    let routes: Vec<Arc<Route>> = routes.into_iter().map(Arc::new).collect();
    let mut found = Routes::default();
    for (check, route) in by_route.into_iter().map(|(check, at)| (check, &routes[at])) {
        if let Some(grant) = route.first_ground().and_then(|ground| ground.grant) {
            // Wherever its first step is, what it gains is cluster-wide.
            evidence.push(Evidence {
                subject: route.subject,
                scope: None,
                ..Evidence::of(check, Critical, grant)
            });
            found.insert((route.subject, check.id), route.clone());
        }
    }
    Ok((evidence, found, standings))
}
