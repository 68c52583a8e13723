//! `rolecast vendor`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::diff::{self, Format};
use super::options::Options;
use super::render::unified_diff;
use super::{Outcome, Session, Status, until_exit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, message, words};
use crate::lock::Lock;
use crate::model::Depth;
use crate::output::folder::Change;
use crate::pipeline::{self, Side, Sides};
use crate::settings::Configuration;
use crate::text::counted;
use crate::tree::git::Repository;
use crate::tree::{self, Files};
use crate::vendor::{Access, Difference, Draft, Fetcher, Trusted};

#[derive(Args)]
#[command(after_help = "Examples:
  rolecast vendor --openshift-version 4.20
  rolecast vendor --update --only cert-manager")]
pub(crate) struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Move to what the cluster would get now, and print the permissions gained and lost
    #[arg(long)]
    update: bool,
    /// Update only this package, chart or repository; may be repeated
    #[arg(long, value_name = "NAME", requires = "update")]
    only: Vec<String>,
    /// The format of what --update prints
    #[arg(long, default_value = "text", ignore_case = true, requires = "update")]
    format: Format,
    /// Write nothing; fetch the recorded digests again, and exit 1 if the stored text differs
    #[arg(long, conflicts_with = "update")]
    verify: bool,
    /// Verify only what changed since this branch left REV, and that each new digest is current
    #[arg(long, value_name = "REV", requires = "verify")]
    base: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    access: Access,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let fetcher = session
        .diagnostics
        .require(Fetcher::new(&arguments.access, &session.disk.progress))?;
    let outcome = vendor(&arguments, &fetcher, session);
    session.diagnostics.extend(fetcher.finish());
    outcome
}

fn vendor(
    arguments: &Arguments,
    fetcher: &Fetcher,
    session: &mut Session,
) -> Result<Outcome, Failed> {
    let (files, options) = (session.work_tree()?, &arguments.options);
    let diagnostics = &mut session.diagnostics;
    let configuration = options.resolve(&files, &arguments.paths, diagnostics)?;
    // It is written where every other command would read it.
    let mut lock = Lock::new(&files, &configuration.common.input.lock_homes);
    lock.is_superseded = arguments.update;
    let lock = Arc::new(lock);
    let home = lock.folder().map_or(options.request(&[]).folder, |folder| {
        tree::parent(&folder.path)
    });
    let mut draft = diagnostics.require(Draft::new(fetcher, &lock, &files, home.clone()))?;
    if arguments.verify {
        let homes = &configuration.common.input.lock_homes;
        let base = arguments.base.as_ref().map(|revision| {
            let files = Repository::open(&session.disk)?.merge_base(revision, diagnostics)?;
            Ok(Lock::new(&files, homes))
        });
        let base = base.transpose();
        let base = diagnostics.require(base)?;
        if base.is_none() && !lock.exists() {
            let error = Diagnostic::error(Code::Lock, "there is no lock here to verify");
            return Err(diagnostics.fail(error.help("name the folder that holds it as PATH")));
        }
        let trusted = base.as_ref().map_or(Trusted::All, Trusted::Base);
        let differences = draft.verify(&lock, trusted, &configuration, diagnostics)?;
        return Ok(verified(differences, trusted.rest(&lock).len(), session));
    }
    if arguments.update {
        diagnostics.require(draft.update(&arguments.only))?;
    }
    let wider = if lock.exists() {
        whole_input(options, &home, &files).filter(|whole| *whole != configuration)
    } else {
        None
    };
    let complete = draft.complete(&configuration, wider.as_ref(), diagnostics)?;
    if !arguments.update {
        return complete.write(&home, diagnostics).map(Outcome::from);
    }

    let [old, new] = [lock, complete.lock(&files, &home)].map(|lock| {
        let mut side = Side::new(&files, &files, Depth::Embedded);
        (side.lock, side.loader.builds) = (Some(lock), draft.builds.clone());
        until_exit(side)
    });
    let sides = Sides {
        old,
        new,
        are_paths: false,
    };
    let comparison = until_exit(pipeline::compare(
        &sides,
        &[[configuration.clone(), configuration]],
        diagnostics,
    )?);
    let report = diff::report(comparison, Vec::new(), arguments.format, session)?;
    let written = complete.write(&home, &mut session.diagnostics)?;
    session
        .diagnostics
        .push(Diagnostic::note(Code::Lock, words(written.trim_end())));
    Ok(Outcome {
        status: Status::Done,
        ..report
    })
}

/// Vendoring one folder or one cluster must not drop what the others need.
fn whole_input(options: &Options, home: &Path, files: &Files) -> Option<Configuration> {
    let is_elsewhere = files.absolute(home) != files.absolute(&options.request(&[]).folder);
    let config = Some(home.join(crate::settings::FILE_NAME))
        .filter(|file| is_elsewhere && files.find(file).is_file());
    let paths = if is_elsewhere && config.is_none() {
        vec![home.to_owned()]
    } else {
        Vec::new()
    };
    let whole = Options {
        config: config.or(options.config.clone()),
        clusters: Vec::new(),
        flags: options.flags.clone(),
    };
    whole
        .resolve(files, &paths, &mut Diagnostics::default())
        .ok()
}

fn verified(differences: Vec<Difference>, entries: usize, session: &mut Session) -> Outcome {
    if differences.is_empty() {
        let entries = if entries == 1 {
            "1 entry".into()
        } else {
            format!("{entries} entries")
        };
        return format!("The lock is true to its sources: {entries} checked.\n").into();
    }
    let cause = message!(
        "the lock differs from its sources in {}",
        words(counted(differences.len(), "file"))
    );
    session.diagnostics.push(
        Diagnostic::warning(Code::Lock, cause)
            .help("delete the folders that differ, and run `rolecast vendor`"),
    );
    let change = |one: Difference| Change {
        name: one.path.to_string_lossy().into(),
        old: one.fetched,
        new: one.stored,
    };
    let changes: Vec<Change> = differences.into_iter().map(change).collect();
    Outcome::of(unified_diff(Path::new(""), &changes, session.look), true)
}
