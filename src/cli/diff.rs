//! `rolecast diff`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::options::ReportOptions;
use super::{Outcome, Session, overview, sides};
use crate::diagnostic::{Code, Diagnostic, Failed};
use crate::pipeline::Comparison;
use crate::report::Preface;
use crate::report::diff::Difference;
use crate::review::change;

#[derive(Args)]
#[command(
    override_usage = "rolecast diff [OPTIONS] OLD NEW\n       rolecast diff [OPTIONS] --base REV \
                      [PATH]..."
)]
#[command(after_help = "Examples:
  rolecast diff --base main --format markdown
  rolecast diff bundles/1.0.0 bundles/1.1.0")]
pub(crate) struct Arguments {
    /// OLD and NEW: folders, overlays, files or -. With --base, the paths to compare [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Compare the work tree with the commit at which this branch left REV
    #[arg(long, value_name = "REV")]
    base: Option<String>,

    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,

    #[command(flatten)]
    options: ReportOptions,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Text,
    Markdown,
    Json,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let (comparison, changed_settings) = match (&arguments.base, &arguments.paths[..]) {
        (Some(revision), paths) => {
            sides::of_revision(&arguments.options, revision, paths, session)?
        }
        (None, [old, new]) => sides::of_paths(&arguments.options, [old, new], session)?,
        (None, _) => {
            let error = Diagnostic::error(Code::Usage, "diff needs two sides")
                .help("give OLD and NEW, or --base REV");
            return Err(session.diagnostics.fail(error));
        }
    };
    report(comparison, changed_settings, arguments.format, session)
}

pub(super) fn report(
    comparison: &Comparison,
    changed_settings: Vec<String>,
    format: Format,
    session: &mut Session,
) -> Result<Outcome, Failed> {
    let change = session
        .diagnostics
        .require(change::permissions(comparison))?;
    // The new name of an account gains all that the old one had.
    let has_gains =
        !(change.gained.is_empty() && change.escalations.is_empty() && change.renames.is_empty());
    let subjects = change
        .gained
        .iter()
        .map(|one| one.item.0.grant.subject)
        .collect();
    let mut preface = Preface::take(&mut session.diagnostics, &comparison.unread);
    preface.changed_settings = changed_settings;
    let mut overview = None;
    if overview::is_long(&subjects) && !matches!(format, Format::Json) {
        let summary = overview::summary(
            &overview::of_comparison(comparison),
            &[],
            &change.standings,
            &subjects,
        );
        overview = Some(session.diagnostics.require(summary)?);
    }
    let difference = Difference::new(&preface, change, overview);
    let stdout = match format {
        Format::Text => difference.text(session.look),
        Format::Markdown => difference.markdown(),
        Format::Json => session.diagnostics.require(difference.json())?,
    };
    Ok(Outcome::of_gate(stdout, has_gains, &comparison.unread))
}
