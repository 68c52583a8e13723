//! `rolecast render`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::options::Options;
use super::{Outcome, Session, until_exit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Location, message, values, words};
use crate::model::Depth;
use crate::output::folder::{self, Change};
use crate::output::stream;
use crate::pipeline::{self, Destination, Rendered, Side};
use crate::report::terminal::{BOLD, CYAN, GREEN, Look, PLAIN, Page, RED};
use crate::settings::Configuration;
use crate::text::counted;

#[derive(Args)]
#[command(after_help = "Examples:
  rolecast render operators --out rbac
  rolecast render --check")]
pub(crate) struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The format on standard output, which overrides the config's `out` [default: yaml]
    #[arg(long, conflicts_with_all = ["out", "check"], ignore_case = true)]
    format: Option<Format>,

    /// Write one file an object, and a kustomization.yaml, into this folder; {cluster} in it
    /// stands for each cluster's name
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Write nothing; show how the folder differs, and exit 1 if it does
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub(crate) fn run(mut arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let files = session.work_tree()?;
    let diagnostics = &mut session.diagnostics;
    arguments.options.flags.out = arguments.out;
    let mut configuration = arguments
        .options
        .resolve(&files, &arguments.paths, diagnostics)?;
    let destination = destination(&configuration);
    if arguments.format.is_some() {
        for settings in configuration.all_settings_mut() {
            settings.output.folder = None;
        }
    }
    let side = until_exit(Side::new(&files, &files, Depth::KnownKinds));
    if arguments.check
        && configuration
            .all_settings()
            .all(|settings| settings.output.folder.is_none())
    {
        let error = Diagnostic::error(Code::Usage, "--check needs a folder to compare with")
            .help("pass --out DIR");
        return Err(diagnostics.fail(error));
    }
    let rendered = until_exit(pipeline::render(
        side,
        &configuration,
        destination,
        diagnostics,
    )?);
    if let [
        Rendered {
            folder: None,
            objects,
            header,
            ..
        },
    ] = &rendered[..]
    {
        return Ok(match arguments.format {
            Some(Format::Json) => stream::json(objects).into(),
            _ => Outcome {
                stdout: stream::yaml(objects, *header),
                ..Outcome::default()
            },
        });
    }
    if arguments.check {
        return check(rendered, session);
    }
    write(rendered, diagnostics).map(|_| Outcome::default())
}

/// Inputs that are rendered into one folder are for one cluster.
pub(crate) fn destination(configuration: &Configuration) -> Destination {
    Destination {
        is_one_cluster: configuration.common.output.folder.is_some(),
        follows_deployers: true,
        ..Destination::default()
    }
}

pub(crate) fn folders(rendered: &[Rendered]) -> impl Iterator<Item = (&Path, &Rendered)> {
    rendered
        .iter()
        .filter_map(|one| Some((one.folder.as_deref()?, one)))
}

fn check(rendered: &[Rendered], session: &mut Session) -> Result<Outcome, Failed> {
    let mut diff = String::new();
    for (out, one) in folders(rendered) {
        let changes = folder::drift(out, &one.objects, one.header, &mut session.diagnostics)?;
        if !changes.is_empty() {
            let stale = message!("{} out of date", words(counted(changes.len(), "file")));
            let note = Diagnostic::note(Code::OutputFolder, stale).at(&session.disk.location(out));
            session
                .diagnostics
                .push(note.help("run the same command without --check"));
            diff += &unified_diff(out, &changes, session.look);
        }
    }
    let is_stale = !diff.is_empty();
    Ok(Outcome::of(diff, is_stale))
}

/// Says whether any file changed.
pub(crate) fn write(rendered: &[Rendered], diagnostics: &mut Diagnostics) -> Result<bool, Failed> {
    // Something in the way of one folder must be found before another is written.
    for (out, one) in folders(rendered).skip(1) {
        folder::drift(out, &one.objects, one.header, diagnostics)?;
    }
    let mut has_changed = false;
    for (out, one) in folders(rendered) {
        let updated = folder::update(out, &one.objects, one.header, diagnostics);
        if updated.is_err() && has_changed {
            let cause = "the output is left part-way: the folders of earlier clusters are written";
            diagnostics
                .push(Diagnostic::error(Code::CannotWrite, cause).help("run again to finish it"));
        }
        let changes = updated?;
        diagnostics.extend(pruning_note(&changes, one));
        let removed = changes.iter().filter(|change| change.new.is_none()).count();
        if !changes.is_empty() {
            has_changed = true;
            let done = message!(
                "wrote {} and removed {}",
                words(counted(changes.len() - removed, "file")),
                removed
            );
            diagnostics
                .push(Diagnostic::note(Code::OutputFolder, done).at(&Location::of_path("", out)));
        }
    }
    Ok(has_changed)
}

/// The names are OLM's own, and it makes them again only for a new InstallPlan.
fn pruning_note(changes: &[Change], rendered: &Rendered) -> Option<Diagnostic> {
    let removed = changes.iter().filter(|change| change.new.is_none());
    let lines = removed.flat_map(|change| change.old.iter().flat_map(|old| old.lines()));
    let mut gone: BTreeSet<&str> = lines
        .filter_map(|line| line.strip_prefix("    olm.owner: "))
        .collect();
    gone.retain(|csv| {
        rendered
            .installs
            .iter()
            .all(|install| install.csv.as_deref() != Some(csv))
    });
    if gone.is_empty() {
        return None;
    }
    let cause = message!(
        "the roles of {} are gone from the folder; pruning them while the cluster runs that version stops the operator",
        values(gone)
    );
    Some(
        Diagnostic::note(Code::Olm, cause)
            .help("prune only once the cluster has left that version"),
    )
}

pub(super) fn unified_diff(out: &Path, changes: &[Change], look: Look) -> String {
    let mut page = Page::new(look);
    for Change { name, old, new } in changes {
        let path = out.join(name).to_string_lossy().into_owned();
        for (mark, text) in [("---", old), ("+++", new)] {
            page.put(
                BOLD,
                &format!(
                    "{mark} {}",
                    if text.is_some() { &path } else { "/dev/null" }
                ),
            )
            .end_line();
        }
        let (old, new) = (
            old.as_deref().unwrap_or_default(),
            new.as_deref().unwrap_or_default(),
        );
        let diff = similar::TextDiff::configure()
            .timeout(Duration::from_secs(1))
            .diff_lines(old, new);
        for line in diff.unified_diff().to_string().lines() {
            let style = [('+', GREEN), ('-', RED), ('@', CYAN)]
                .into_iter()
                .find(|(mark, _)| line.starts_with(*mark));
            page.put(style.map_or(PLAIN, |(_, style)| style), line)
                .end_line();
        }
    }
    page.finish()
}
