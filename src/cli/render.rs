//! `rolecast render`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::configuration::Configuration;
use super::{Outcome, Session, until_exit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, message, words};
use crate::input::{Files, Generated};
use crate::output::folder::{self, Change};
use crate::output::stream;
use crate::pipeline::{Computed, Loaded};
use crate::review::report::terminal::{BOLD, CYAN, GREEN, PLAIN, Page, RED};
use crate::settings::Settings;
use crate::text::counted;

#[derive(Args)]
pub struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The format on standard output, which overrides the config's `out` [default: yaml]
    #[arg(long, conflicts_with_all = ["out", "check"], ignore_case = true)]
    format: Option<Format>,

    /// Write one file an object, and a kustomization.yaml, into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Write nothing; show how the folder differs, and exit 1 if it does
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    configuration: Configuration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let Session { files, diagnostics, has_colour } = session;
    let mut settings = arguments.configuration.resolve(files, &arguments.paths, diagnostics)?;
    settings.out = arguments.out.or(settings.out).filter(|_| arguments.format.is_none());
    if arguments.check && settings.out.is_none() {
        return Err(diagnostics
            .fail(Diagnostic::error(Code::Usage, "--check needs a folder to compare with").help("pass --out DIR")));
    }
    let (out, header) = (settings.out.clone(), Generated { all: settings.all });
    let objects = &until_exit(compute(files, settings, diagnostics)?).objects;
    Ok(match out {
        None if arguments.format == Some(Format::Json) => stream::json(objects).into(),
        None => Outcome { stdout: stream::yaml(objects, header), is_negative: false },
        Some(out) if arguments.check => {
            let changes = folder::drift(&out, objects, header, diagnostics)?;
            if !changes.is_empty() {
                let stale =
                    Diagnostic::note(Code::Usage, message!("{} out of date", words(counted(changes.len(), "file"))))
                        .at(&files.location(&out));
                diagnostics.push(stale.help("run the same command without --check"));
            }
            Outcome::of(unified_diff(&out, &changes, *has_colour), !changes.is_empty())
        }
        Some(out) => {
            note_changes(&out, &folder::update(&out, objects, header, diagnostics)?, diagnostics);
            Outcome::default()
        }
    })
}

/// Renders, after making sure that the output folder's kustomization would not take over the input.
pub fn compute(files: &Files, settings: Settings, diagnostics: &mut Diagnostics) -> Result<Computed, Failed> {
    let loaded = Loaded::new(files, settings, diagnostics)?;
    if let Some(out) = &loaded.settings.out {
        let real_out = diagnostics.require(files.canonical(out))?;
        let installers =
            loaded.read.iter().filter(|file| file.documents.iter().any(|document| document.drives_install));
        let mut inputs = loaded.settings.inputs.iter().chain(installers.filter_map(|file| file.path.as_ref()));
        if inputs
            .any(|input| files.exists(input) && files.canonical(input).is_ok_and(|input| input.starts_with(&real_out)))
        {
            let error = Diagnostic::error(
                Code::Usage,
                "the output folder holds input, which its kustomization.yaml would stop from being deployed",
            );
            diagnostics.push(error.at(&files.location(out)).help("give --out a folder of its own"));
        }
    }
    loaded.render(diagnostics)
}

pub fn note_changes(out: &Path, changes: &[Change], diagnostics: &mut Diagnostics) {
    let removed = changes.iter().filter(|change| change.new.is_none()).count();
    if !changes.is_empty() {
        let note = Diagnostic::note(
            Code::Usage,
            message!("wrote {} and removed {}", words(counted(changes.len() - removed, "file")), removed),
        );
        diagnostics.push(note.at(&Files::default().location(out)));
    }
}

fn unified_diff(out: &Path, changes: &[Change], has_colour: bool) -> String {
    let mut page = Page::new(has_colour);
    for Change { name, old, new } in changes {
        let path = out.join(name).to_string_lossy().into_owned();
        for (mark, text) in [("---", old), ("+++", new)] {
            page.put(BOLD, &format!("{mark} {}", if text.is_some() { &path } else { "/dev/null" })).end_line();
        }
        let (old, new) = (old.as_deref().unwrap_or_default(), new.as_deref().unwrap_or_default());
        let diff = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
        for line in diff.unified_diff().to_string().lines() {
            let style = [('+', GREEN), ('-', RED), ('@', CYAN)].into_iter().find(|(mark, _)| line.starts_with(*mark));
            page.put(style.map_or(PLAIN, |(_, style)| style), line).end_line();
        }
    }
    page.finish()
}
