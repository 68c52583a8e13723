//! `rolecast diff`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::configuration::Configuration;
use super::{Outcome, Session, until_exit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed};
use crate::input::{Generated, STDIN};
use crate::installers::Install;
use crate::parallel;
use crate::pipeline::{Computed, Loaded};
use crate::rbac::authorizer::Authorizer;
use crate::review::permissions;
use crate::review::report::diff::Difference;
use crate::review::report::{self, Preface};
use crate::settings::{Platform, Purpose, Settings};

#[derive(Args)]
#[command(override_usage = "rolecast diff [OPTIONS] OLD NEW\n       rolecast diff [OPTIONS] --base REV [PATH]...")]
pub struct Arguments {
    /// OLD and NEW: folders, overlays, files or -. With --base, the paths to compare [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Compare the work tree with this Git revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,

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
}

pub fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    session.files.remember_parsed_files();
    let (old, new) = load(&arguments, session)?;
    let diagnostics = &mut session.diagnostics;
    let is_eks = new.settings.platform == Some(Platform::Eks);
    let (old_output, new_output) = (old.as_own_output(), new.as_own_output());
    let new = compute(new, old_output, &[], diagnostics);
    let old = compute(old, new_output, new.as_ref().map_or(&[], |new| &new.installs), diagnostics);
    let (old, new) = (until_exit(old?), until_exit(new?));

    let (before, after) = parallel::join(|| Authorizer::new(&old.objects), || Authorizer::new(&new.objects));
    let (before, after) = (diagnostics.require(before)?, diagnostics.require(after)?);
    report::note_unknown_roles(&after, diagnostics);
    let (gained, lost) =
        parallel::join(|| permissions::gained(&before, &after), || permissions::gained(&after, &before));
    let (gained, lost) = (diagnostics.require(gained)?, diagnostics.require(lost)?);
    let preface = Preface::take(diagnostics);
    let difference = Difference::new(&preface, &gained, &lost, is_eks);
    let stdout = match arguments.format {
        Format::Text => difference.text(session.has_colour),
        Format::Markdown => difference.markdown(),
        Format::Json => difference.json(),
    };
    Ok(Outcome::of(stdout, !gained.is_empty()))
}

fn load(arguments: &Arguments, session: &mut Session) -> Result<(Loaded, Loaded), Failed> {
    let (Arguments { paths, base, configuration, .. }, Session { files, diagnostics, .. }) = (arguments, session);
    let mut settings = Settings { out: None, ..configuration.resolve(files, paths, diagnostics)? };
    let old = match (base, &paths[..]) {
        (Some(revision), _) => {
            let old = configuration.load_revision(revision, paths, files, diagnostics)?;
            // A path that has been deleted since is an empty side.
            settings.inputs.retain(|input| {
                input == Path::new(STDIN) || files.exists(input) || !old.settings.inputs.contains(input)
            });
            old
        }
        (None, [old, new]) => {
            settings.inputs = vec![old.clone()];
            let old = Loaded::new(files, settings.clone(), diagnostics)?;
            settings.inputs = vec![new.clone()];
            old
        }
        (None, _) => {
            return Err(diagnostics
                .fail(Diagnostic::error(Code::Usage, "diff needs two sides").help("give OLD and NEW, or --base REV")));
        }
    };
    Ok((old, Loaded::new(files, settings, diagnostics)?))
}

/// Opposite rolecast's own output, a side is judged as `render` would write it.
fn compute(
    mut side: Loaded,
    opposite: Option<Generated>,
    counterparts: &[Install],
    diagnostics: &mut Diagnostics,
) -> Result<Computed, Failed> {
    let Some(output) = opposite.filter(|_| side.has_installer()) else {
        return side.compute(Purpose::Report, counterparts, diagnostics);
    };
    side.settings.all = output.all;
    side.compute(Purpose::Render, counterparts, diagnostics)
}
