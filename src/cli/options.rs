//! The flags that every command shares, resolved with `rolecast.yaml` once, before any work starts.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use clap::Args;

use super::fetch::Fetch;
use super::{Session, until_exit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed};
use crate::model::{Depth, Reader};
use crate::pipeline::{self, Judgement, Side};
use crate::settings::{self, Configuration, FILE_NAME, Layer, Request};
use crate::tree::{self, Files, git};

#[derive(Args)]
pub(crate) struct Options {
    /// The config file [default: rolecast.yaml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Only this cluster; may be repeated
    #[arg(long = "cluster", value_name = "NAME")]
    pub clusters: Vec<String>,

    #[command(flatten)]
    pub flags: Layer,
}

impl Options {
    pub(crate) fn request(&self, paths: &[PathBuf]) -> Request {
        let folder = self.config.as_deref().map(tree::parent).unwrap_or_default();
        Request {
            flags: self.flags.clone(),
            paths: paths.to_vec(),
            clusters: self.clusters.clone(),
            folder,
        }
    }

    pub(crate) fn resolve(
        &self,
        files: &Files,
        paths: &[PathBuf],
        diagnostics: &mut Diagnostics,
    ) -> Result<Configuration, Failed> {
        let file = settings::read(files, self.config.as_deref(), diagnostics)?.unwrap_or_default();
        let configuration =
            diagnostics.require(Configuration::resolve(&self.request(paths), file, files))?;
        self.note_unused_configs(&configuration, files, diagnostics);
        Ok(configuration)
    }

    pub(crate) fn note_unused_configs(
        &self,
        configuration: &Configuration,
        files: &Files,
        diagnostics: &mut Diagnostics,
    ) {
        if self.config.is_some() {
            return;
        }
        let used = files.find(Path::new(FILE_NAME)).real;
        for path in configuration
            .all_settings()
            .flat_map(|settings| &settings.input.paths)
        {
            let config = files.find(&path.join(FILE_NAME));
            if config.is_file() && config.real != used {
                let note = Diagnostic::note(
                    Code::Config,
                    "this config is not in the working directory, so it is not used",
                );
                diagnostics.push(
                    note.at(&files.location(&config.path))
                        .help("pass it with --config"),
                );
            }
        }
    }
}

/// Those of a command that reports, and so may fetch.
#[derive(Args)]
pub(crate) struct ReportOptions {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    pub fetch: Fetch,
}

impl Deref for ReportOptions {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.options
    }
}

impl ReportOptions {
    /// Every cluster in `paths`, as a report judges it.
    pub(crate) fn judge(
        &self,
        paths: &[PathBuf],
        session: &mut Session,
    ) -> Result<&'static Judgement, Failed> {
        self.judge_by(
            pipeline::judge,
            Reader::new(Depth::Embedded),
            paths,
            session,
        )
    }

    /// The same, with the objects that reach each.
    pub(crate) fn judge_with_objects(
        &self,
        paths: &[PathBuf],
        session: &mut Session,
    ) -> Result<&'static Judgement, Failed> {
        self.judge_by(
            pipeline::judge,
            Reader {
                keeps_objects: true,
                ..Reader::new(Depth::Embedded)
            },
            paths,
            session,
        )
    }

    /// Elsewhere, the working directory is no input beside a dump: it is just where that was saved.
    fn is_in_project(&self, files: &Files) -> bool {
        self.config.is_some()
            || files.find(Path::new(FILE_NAME)).is_file()
            || git::top_of(files.working_directory()).is_some()
    }

    pub(super) fn judge_by(
        &self,
        judge: fn(&Side, &Configuration, &mut Diagnostics) -> Result<Judgement, Failed>,
        reader: Reader,
        paths: &[PathBuf],
        session: &mut Session,
    ) -> Result<&'static Judgement, Failed> {
        let files = session.work_tree()?;
        let only_dump = self.flags.cluster_dump.as_slice();
        let paths = if paths.is_empty() && !self.is_in_project(&files) {
            only_dump
        } else {
            paths
        };
        let configuration = self.resolve(&files, paths, &mut session.diagnostics)?;
        let mut side = Side::new(&files, &files, Depth::Embedded);
        side.loader.reader = reader;
        self.fetch
            .complete(vec![(&mut side, vec![&configuration])], &files, session)?;
        Ok(until_exit(judge(
            until_exit(side),
            &configuration,
            &mut session.diagnostics,
        )?))
    }
}
