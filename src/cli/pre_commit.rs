//! `rolecast pre-commit`.

use std::path::PathBuf;

use clap::Args;

use super::options::Options;
use super::{Outcome, Session, render, until_exit};
use crate::diagnostic::{Code, Diagnostic, Failed};
use crate::hosts::pre_commit;
use crate::model::Depth;
use crate::pipeline::{self, Side};
use crate::tree::git::Repository;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Folders, overlays or files in the repository [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The rendered folder; without one, only check that the input renders
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    options: Options,
}

pub(crate) fn run(mut arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let diagnostics = &mut session.diagnostics;
    let repository = diagnostics.require(Repository::open(&session.disk))?;
    let staged = repository.staged();
    arguments.options.flags.out = arguments.out;
    let configuration = arguments
        .options
        .resolve(&staged, &arguments.paths, diagnostics)?;
    let side = until_exit(Side::new(&staged, &session.disk, Depth::KnownKinds));
    let rendered = until_exit(pipeline::render(
        side,
        &configuration,
        render::destination(&configuration),
        diagnostics,
    )?);
    let folders: Vec<_> = render::folders(rendered)
        .map(|(folder, _)| folder)
        .collect();
    if folders.is_empty() {
        let note = Diagnostic::note(
            Code::OutputFolder,
            "the input renders, and nothing was written",
        );
        diagnostics.push(note.help("to keep a rendered folder, pass --out DIR"));
        return Ok(Outcome::default());
    }
    // Asked first as well, so that a folder which Git cannot see is refused before it is written.
    let mut reminder = diagnostics.require(pre_commit::reminder_to_stage(&repository, &folders))?;
    let has_changed = render::write(rendered, diagnostics)?;
    if has_changed {
        reminder = diagnostics.require(pre_commit::reminder_to_stage(&repository, &folders))?;
    }
    let is_negative = has_changed || !reminder.is_empty();
    Ok(Outcome::of(reminder, is_negative))
}
