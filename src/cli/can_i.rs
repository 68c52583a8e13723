//! `rolecast can-i`.

use clap::Args;

use super::question::{self, QuestionArguments};
use super::{Outcome, Session};
use crate::diagnostic::{Diagnostic, Failed};
use crate::evaluate::Evaluation;
use crate::report;
use crate::review::query::Answer;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The user; an account is system:serviceaccount:NAMESPACE:NAME
    #[arg(long = "as", value_name = "USER")]
    user: String,

    /// A group of the user; giving any replaces an account's own groups, as in kubectl
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,

    #[command(flatten)]
    question: QuestionArguments,
}

/// Assumptions and what is unread stay on standard error, so that the first line of the output is
/// `yes` or `no`.
pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let judgement = arguments
        .question
        .options
        .judge_one(&arguments.question.paths, session)?;
    let question = arguments.question.question(judgement, session)?;
    let empty = Evaluation::default();
    let evaluation = judgement
        .clusters
        .first()
        .map_or(&empty, |judged| &judged.evaluation);
    let policy = question::policy(evaluation, &question, session)?;
    for entry in &judgement.unread {
        let unread = Diagnostic::unread(entry.code, entry.reason.clone()).at(&entry.at);
        session.diagnostics.push(Diagnostic {
            help: entry.help.clone(),
            ..unread
        });
    }
    let answer = question.can(&policy, &arguments.user, &arguments.groups);
    Ok(Outcome::of(
        report::query::can_i(&answer, session.has_colour),
        matches!(answer, Answer::No),
    ))
}
