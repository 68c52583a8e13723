//! `rolecast who-can`.

use std::collections::BTreeSet;

use clap::{Args, ValueEnum};
use foldhash::HashSet;

use super::question::{self, QuestionArguments};
use super::{Outcome, Session};
use crate::diagnostic::{Code, Diagnostic, Failed, message, values};
use crate::pipeline;
use crate::report::{self, Preface};
use crate::review::InCluster;
use crate::review::query::Question;

#[derive(Args)]
#[command(after_help = "Examples:
  rolecast who-can read secrets -n payments
  rolecast who-can create,patch deployments clusters/prod")]
pub(crate) struct Arguments {
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,

    #[command(flatten)]
    question: QuestionArguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let judgement = arguments.question.judge(pipeline::judge, session)?;
    let question = arguments.question.question(judgement, session)?;
    let (mut grants, mut only_listing) = (Vec::new(), BTreeSet::new());
    for judged in &judgement.clusters {
        let policy = question::policy(&judged.evaluation, question.namespace.as_deref(), session)?;
        if question.verb == "get" {
            let getting: HashSet<_> = question
                .who(&policy)
                .iter()
                .map(|grant| grant.subject)
                .collect();
            let listing = Question {
                verb: "list,watch".into(),
                ..question.clone()
            }
            .who(&policy);
            only_listing.extend(
                listing
                    .iter()
                    .filter(|one| one.is_from_input() && !getting.contains(&one.subject))
                    .map(|one| one.subject),
            );
        }
        grants.extend(InCluster::all(
            judged.name.as_deref(),
            question.who(&policy),
        ));
        if policy.baseline.is_openshift() && !policy.baseline.is_dump() {
            let lack = "most accounts of OpenShift's own operators, of which at least ten are cluster-admin (a --cluster-dump has them)";
            session
                .diagnostics
                .push(Diagnostic::incomplete(Code::Platform, lack));
        }
    }
    if !only_listing.is_empty() {
        let note = message!(
            "`list` and `watch` show the same as `get`, and are held by {}",
            values(only_listing)
        );
        session
            .diagnostics
            .push(Diagnostic::note(Code::Usage, note).help("ask about `read`"));
    }
    let preface = Preface::take(&mut session.diagnostics, &judgement.unread);
    Ok(Outcome::from(match arguments.format {
        Format::Text => report::query::who_can(
            &preface,
            &grants,
            &judgement.widest_baseline(),
            session.look,
        ),
        Format::Json => report::query::who_can_json(&preface, &grants),
    }))
}
