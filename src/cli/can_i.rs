//! `rolecast can-i`.

use clap::Args;

use super::question::QuestionArguments;
use super::{Outcome, Session};
use crate::diagnostic::Failed;
use crate::review::query::Answer;
use crate::review::report;

#[derive(Args)]
pub struct Arguments {
    /// The user; an account is system:serviceaccount:NAMESPACE:NAME
    #[arg(long = "as", value_name = "USER")]
    user: String,

    /// A group of the user; giving any replaces an account's own groups, as in kubectl
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,

    #[command(flatten)]
    question: QuestionArguments,
}

/// Assumptions stay on standard error, so that the first line of the output is `yes` or `no`.
pub fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let (question, objects) = arguments.question.read(session)?;
    let policy = session.policy(objects)?;
    let answer = question.can(&policy, &arguments.user, &arguments.groups);
    Ok(Outcome::of(report::query::can_i(&answer, session.has_colour), matches!(answer, Answer::No)))
}
