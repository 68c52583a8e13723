//! `rolecast who-can`.

use clap::{Args, ValueEnum};

use super::question::QuestionArguments;
use super::{Outcome, Session};
use crate::diagnostic::Failed;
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
    let policies = session.policies(judgement)?;
    let grants: Vec<_> = policies
        .iter()
        .flat_map(|policy| InCluster::all(policy.cluster, question.who(&policy.item)))
        .collect();
    let preface = Preface::take(&mut session.diagnostics, &judgement.unread);
    Ok(Outcome::from(match arguments.format {
        Format::Text => report::query::who_can(&preface, &grants, session.has_colour),
        Format::Json => report::query::who_can_json(&preface, &grants),
    }))
}
