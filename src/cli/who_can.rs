//! `rolecast who-can`.

use clap::{Args, ValueEnum};

use super::question::{self, QuestionArguments};
use super::{Outcome, Session};
use crate::diagnostic::{Code, Diagnostic, Failed};
use crate::report::{self, Preface};
use crate::review::InCluster;

#[derive(Args)]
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
    let judgement = arguments
        .question
        .options
        .judge(&arguments.question.paths, session)?;
    let question = arguments.question.question(judgement, session)?;
    let mut grants = Vec::new();
    for judged in &judgement.clusters {
        let policy = question::policy(&judged.evaluation, &question, session)?;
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
    let preface = Preface::take(&mut session.diagnostics, &judgement.unread);
    Ok(Outcome::from(match arguments.format {
        Format::Text => report::query::who_can(
            &preface,
            &grants,
            &judgement.widest_baseline(),
            session.has_colour,
        ),
        Format::Json => report::query::who_can_json(&preface, &grants),
    }))
}
