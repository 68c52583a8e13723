//! `rolecast who-can`.

use clap::{Args, ValueEnum};

use super::question::QuestionArguments;
use super::{Outcome, Session};
use crate::diagnostic::Failed;
use crate::review::report::{self, Preface};

#[derive(Args)]
pub struct Arguments {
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

pub fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let (question, objects) = arguments.question.read(session)?;
    let policy = session.policy(objects)?;
    let (preface, grants) = (Preface::take(&mut session.diagnostics), question.who(&policy));
    Ok(Outcome::from(match arguments.format {
        Format::Text => report::query::who_can(&preface, &grants, session.has_colour),
        Format::Json => report::query::who_can_json(&preface, &grants),
    }))
}
