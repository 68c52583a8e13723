//! Judges a team's own rules, on effective access.

use super::Surroundings;
use super::escalation::Route;
use super::query::{self, Answer, Question, What};
use super::vocabulary::{self, Vocabulary};
use crate::diagnostic::{Code, Diagnostic, Message, message};
use crate::rbac::grant::Grant;
use crate::rbac::subject::{Subject, SubjectKind};
use crate::settings::Expectation;
use crate::text::matches_pattern;

pub(super) enum Breach<'a> {
    /// It allows what is denied.
    Grant(Grant<'a>),
    /// The subject of the route at this position is, or can become, cluster-admin.
    Route(usize),
    /// This subject lacks what it must be allowed.
    Lack(Subject<'a>),
}

/// `routes` are the certain ones to cluster-admin. What every cluster has breaks no rule, and
/// neither does a grant that adds nothing to `base`.
pub(super) fn breaches<'a>(
    rule: &'a Expectation,
    cluster: Surroundings<'_, 'a>,
    base: Option<Surroundings>,
    vocabulary: &Vocabulary,
    routes: &[Route<'a>],
) -> Result<Vec<Breach<'a>>, Diagnostic> {
    let invalid = |error: Diagnostic| {
        let cause = message!(
            "the rule {} under `expect` cannot be judged: {}",
            rule.id,
            error.message.clone()
        );
        Diagnostic {
            code: Code::Config,
            message: cause,
            ..error
        }
        .at_each(&rule.at)
    };
    let (policy, (verb, what)) = (cluster.policy, rule.question().unwrap_or_default());
    let is_excepted = |subject: Subject| {
        let mut patterns = rule.except.iter().flatten();
        patterns.any(|pattern| {
            matches_pattern(&Subject::parse(pattern).to_string(), &subject.to_string())
        })
    };
    if (&*verb, what, &rule.allow) == ("become", "cluster-admin", &None) {
        let broken = routes
            .iter()
            .enumerate()
            .filter(|(_, route)| !is_excepted(route.subject));
        return Ok(broken
            .map(|(position, _)| Breach::Route(position))
            .collect());
    }
    let refuse =
        |cause: Message, help| Err(invalid(Diagnostic::error(Code::Config, cause).help(help)));
    // A misspelt rule would hold for ever, and so would one that means "any" by a `*`.
    if (verb == "*") != (what == "*") {
        return refuse(
            "a `*` is asked literally".into(),
            "name the verbs and the resource",
        );
    }
    let is_own_resource = vocabulary::is_built_in(what.split('.').next().unwrap_or(what));
    let what = vocabulary.parse(&verb, what, None).map_err(invalid)?;
    if let What::Resource { group, .. } = &what
        && is_own_resource
        && group != "*"
        && !vocabulary.knows_group(group)
    {
        return refuse(
            message!("{} is not a known API group", group),
            "check its spelling",
        );
    }
    let question = Question {
        verb,
        what,
        namespace: rule.namespace.clone(),
    }
    .in_own_namespace();
    if let Some(verb) = question.unknown_verb(vocabulary) {
        return refuse(
            message!("{} is not a known verb", verb),
            "check its spelling",
        );
    }
    let Some(subject) = rule.subject.as_deref().map(Subject::parse) else {
        let mut grants = question.who(policy);
        grants.retain(|grant| {
            grant.is_from_input()
                && (question.namespace.is_some() || grant.scope.is_none())
                && !is_excepted(grant.subject)
                && base.is_none_or(|base| question.goes_beyond(grant, base.policy))
        });
        return Ok(grants.into_iter().map(Breach::Grant).collect());
    };
    let mut groups = query::groups_in_request(policy, subject, &[]);
    if subject.kind == SubjectKind::Group {
        groups.push(subject.name.into());
    }
    Ok(match question.can_as(policy, subject, &groups) {
        Answer::No => vec![Breach::Lack(subject)],
        _ => Vec::new(),
    })
}
