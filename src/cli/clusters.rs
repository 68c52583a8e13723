//! `rolecast clusters`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::options::ReportOptions;
use super::{Outcome, Session};
use crate::diagnostic::Failed;
use crate::report::Preface;
use crate::report::fleet::Fleet;

#[derive(Args)]
#[command(after_help = "Examples:
  rolecast clusters
  rolecast clusters --cluster prod --format json")]
pub(crate) struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    options: ReportOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let judgement = arguments
        .options
        .judge_with_objects(&arguments.paths, session)?;
    let preface = Preface::take(&mut session.diagnostics, &judgement.unread);
    let fleet = Fleet {
        preface: &preface,
        judgement,
    };
    Ok(match arguments.format {
        Format::Text => fleet.text(session.look).into(),
        Format::Json => fleet.json().into(),
    })
}
