//! `rolecast can-i`.

use clap::Args;

use super::question::{self, QuestionArguments};
use super::{Outcome, Session};
use crate::diagnostic::{Diagnostic, Failed};
use crate::evaluate::Evaluation;
use crate::rbac::subject::Subject;
use crate::review::permissions;
use crate::review::query::{self, Answer};
use crate::{pipeline, report};

#[derive(Args)]
#[command(after_help = "Examples:
  rolecast can-i read secrets -n payments --as system:serviceaccount:ci:builder
  rolecast can-i --list -n payments --as ann --as-group support")]
pub(crate) struct Arguments {
    /// The user; an account is system:serviceaccount:NAMESPACE:NAME
    #[arg(long = "as", value_name = "USER")]
    user: String,

    /// A group of the user; giving any replaces an account's own groups, as in kubectl
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,

    /// Show all that the user may do, in place of answering a question
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    question: QuestionArguments,
}

/// Assumptions and what is unread stay on standard error, so that the first line of the output is
/// `yes` or `no`.
pub(crate) fn run(mut arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    if arguments.list {
        arguments.question.take_words_as_paths();
    }
    let judgement = arguments.question.judge(pipeline::judge_one, session)?;
    let empty = Evaluation::default();
    let evaluation = judgement
        .clusters
        .first()
        .map_or(&empty, |judged| &judged.evaluation);

    for entry in &judgement.unread {
        let unread = Diagnostic::unread(entry.code, entry.reason.clone()).at(&entry.at);
        session.diagnostics.push(Diagnostic {
            help: entry.help.clone(),
            ..unread
        });
    }
    if arguments.list {
        let (subject, namespace) = (
            Subject::user(&arguments.user),
            arguments.question.namespace(),
        );
        let policy = question::policy(evaluation, namespace, session)?;
        let held = policy.applying(
            subject,
            &query::groups_in_request(&policy, subject, &arguments.groups),
            namespace,
        );
        let permissions = session.diagnostics.require(permissions::of_grants(&held))?;
        return Ok(report::query::all_allowed(&permissions, session.look).into());
    }
    let question = arguments.question.question(judgement, session)?;
    let policy = question::policy(evaluation, question.namespace.as_deref(), session)?;
    let answer = question.can(&policy, &arguments.user, &arguments.groups);
    Ok(Outcome::of(
        report::query::can_i(&answer, session.look),
        matches!(answer, Answer::No),
    ))
}
