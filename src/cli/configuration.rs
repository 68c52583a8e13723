//! Flags and `rolecast.yaml`, resolved into settings once, before any work starts.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{Session, until_exit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed};
use crate::input::git::Snapshot;
use crate::input::{self, Files, STDIN};
use crate::pipeline::{self, Computed, Loaded};
use crate::settings::{FILE_NAME, Purpose, Settings};

#[derive(Args)]
pub struct Configuration {
    /// The config file [default: rolecast.yaml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    flags: Settings,
}

impl Configuration {
    /// Flags win over the file, and `paths` over its inputs.
    pub fn resolve(&self, files: &Files, paths: &[PathBuf], diagnostics: &mut Diagnostics) -> Result<Settings, Failed> {
        let config = self.config.as_deref();
        if paths.iter().filter(|path| *path == Path::new(STDIN)).count() > 1 {
            return Err(diagnostics
                .fail(Diagnostic::error(Code::Usage, "standard input can be read only once").help("give `-` once")));
        }
        self.resolve_with(config, files, paths, diagnostics)
    }

    fn resolve_with(
        &self,
        config: Option<&Path>,
        files: &Files,
        paths: &[PathBuf],
        diagnostics: &mut Diagnostics,
    ) -> Result<Settings, Failed> {
        let from_file = pipeline::read_settings(files, config, diagnostics)?;
        let mut settings = diagnostics.require(from_file.overridden_by(self.flags.given()))?;
        let tidy = |paths: &[PathBuf]| paths.iter().map(|path| files.canonical(path).ok()).collect::<Vec<_>>();
        // What a config's folder holds must not depend on where rolecast is run from.
        if settings.out.is_some() && settings.inputs.is_empty() {
            settings.inputs.push(config.map(input::parent).unwrap_or_default().join("."));
        }
        if !paths.is_empty() {
            // The folder belongs to the file's inputs. Rendering others into it would remove their roles.
            if settings.out.is_some() && tidy(&settings.inputs) != tidy(paths) {
                settings.out = None;
            }
            settings.inputs = paths.to_vec();
        } else if settings.inputs.is_empty() {
            settings.inputs = vec![".".into()];
        }
        let unused = settings.inputs.iter().filter(|_| config.is_none()).map(|input| input.join(FILE_NAME));
        for path in unused.filter(|path| {
            files.is_file(path) && files.canonical(path).ok() != files.canonical(Path::new(FILE_NAME)).ok()
        }) {
            diagnostics.push(
                Diagnostic::note(Code::Usage, "this config is not in the working directory, so it is not used")
                    .at(&files.location(&path))
                    .help("pass it with --config"),
            );
        }
        Ok(settings)
    }

    /// Everything in `paths`, as a report judges it.
    pub fn judge(&self, paths: &[PathBuf], session: &mut Session) -> Result<(&'static Computed, Settings), Failed> {
        let Session { files, diagnostics, .. } = session;
        let settings = Settings { out: None, ..self.resolve(files, paths, diagnostics)? };
        let computed = Loaded::new(files, settings.clone(), diagnostics)?.compute(Purpose::Report, &[], diagnostics)?;
        if computed.objects.is_empty() && computed.installs.is_empty() {
            diagnostics.push(
                Diagnostic::warning(Code::Usage, "the input holds no installer and no RBAC").help("check the path"),
            );
        }
        Ok((until_exit(computed), settings))
    }

    /// `paths` as they were in `revision`, under that revision's own config. What it lacks is empty.
    pub fn load_revision(
        &self,
        revision: &str,
        paths: &[PathBuf],
        files: &Files,
        diagnostics: &mut Diagnostics,
    ) -> Result<Loaded, Failed> {
        if paths.iter().any(|path| path == Path::new(STDIN)) {
            return Err(diagnostics.fail(
                Diagnostic::error(Code::Usage, "standard input has no earlier revision")
                    .help("name paths in the repository with --base"),
            ));
        }
        let files = files.in_snapshot(diagnostics.require(Snapshot::of_revision(revision))?);
        let config = self.config.as_deref().filter(|config| files.exists(config));
        let mut settings = Settings { out: None, ..self.resolve_with(config, &files, paths, diagnostics)? };
        settings.inputs.retain(|input| files.exists(input));
        // Otherwise both sides would be the same files, and every change would pass.
        if let Some(outside) =
            settings.inputs.iter().find(|input| files.locate(input).is_ok_and(|real| real == **input))
        {
            let error = Diagnostic::error(Code::Usage, "this is outside the repository, so it has no earlier revision")
                .at(&Files::default().location(outside));
            return Err(diagnostics.fail(error.help("run rolecast inside the repository that holds it")));
        }
        Loaded::new(&files, settings, diagnostics)
    }
}
