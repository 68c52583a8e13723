//! `rolecast pre-commit`.

use std::path::PathBuf;

use clap::Args;

use super::configuration::Configuration;
use super::{Outcome, Session, render};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed};
use crate::hosts::pre_commit;
use crate::input::Generated;
use crate::output::folder;

#[derive(Args)]
pub struct Arguments {
    /// Folders, overlays or files in the repository [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The rendered folder; without one, only check that the input renders
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    configuration: Configuration,
}

pub fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let Session { files, diagnostics, .. } = session;
    let resolve = |files, diagnostics: &mut Diagnostics| {
        let mut settings = arguments.configuration.resolve(files, &arguments.paths, diagnostics)?;
        settings.out = arguments.out.clone().or(settings.out);
        Ok(settings)
    };
    // The config that counts is the staged one. This look only tells which folder may differ from the index.
    let probable_out = resolve(files, &mut Diagnostics::default()).ok().and_then(|settings| settings.out);
    let staged = diagnostics.require(pre_commit::staged_files(files, probable_out.as_deref()))?;
    let settings = resolve(&staged, diagnostics)?;
    let (out, header) = (settings.out.clone(), Generated { all: settings.all });
    let objects = render::compute(&staged, settings, diagnostics)?.objects;
    let Some(out) = out else {
        diagnostics.push(
            Diagnostic::note(Code::Usage, "the input renders, and nothing was written")
                .help("to keep a rendered folder, pass --out DIR"),
        );
        return Ok(Outcome::default());
    };
    // Asked first as well, so that a folder which Git cannot see is refused before it is written.
    diagnostics.require(pre_commit::reminder_to_stage(&out))?;
    let changes = folder::update(&out, &objects, header, diagnostics)?;
    render::note_changes(&out, &changes, diagnostics);
    let reminder = diagnostics.require(pre_commit::reminder_to_stage(&out))?;
    let is_negative = reminder.is_some() || !changes.is_empty();
    Ok(Outcome::of(reminder.unwrap_or_default(), is_negative))
}
