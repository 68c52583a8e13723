//! `rolecast explain`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::configuration::Configuration;
use super::{Outcome, Session};
use crate::diagnostic::Failed;
use crate::review::permissions;
use crate::review::report::Preface;
use crate::review::report::explain::{self, Explanation};

#[derive(Args)]
pub struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,

    #[command(flatten)]
    configuration: Configuration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
    Mermaid,
}

pub fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let (computed, _) = arguments.configuration.judge(&arguments.paths, session)?;
    let policy = session.policy(&computed.objects)?;
    let permissions = session.diagnostics.require(permissions::all(&policy))?;
    let preface = Preface::take(&mut session.diagnostics);
    let explanation = Explanation { preface: &preface, installs: &computed.installs, permissions: &permissions };
    Ok(Outcome::from(match arguments.format {
        Format::Text => explanation.text(session.has_colour),
        Format::Markdown => explanation.markdown(),
        Format::Json => explanation.json(),
        Format::Mermaid => explain::mermaid(&preface, &policy),
    }))
}
