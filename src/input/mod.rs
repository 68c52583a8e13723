//! Paths, standard input, overlays and Git revisions, to documents.

mod document;
mod files;
mod generated;
pub mod git;
pub mod kustomization;
mod memo;
mod overlays;
mod read;
mod suspect;
mod walk;

use std::path::{Path, PathBuf};

pub use document::{Document, Documents, Kind, Manifest, distinct, given_twice};
pub use files::{Files, has_manifest_extension, is_manifests_folder, normalized, parent, read_stdin, too_large};
pub use generated::Generated;
pub use read::{File, Reader};

use self::kustomization::{Included, Kustomization};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location};
use crate::settings::Settings;
use crate::{parallel, yaml};

pub const STDIN: &str = "-";

/// Reads the inputs that `settings` name.
pub fn read(files: &Files, reader: &Reader, settings: &Settings, diagnostics: &mut Diagnostics) -> Vec<File> {
    let catalogs = settings.catalog.iter().filter_map(|catalog| files.canonical(&catalog.path).ok()).collect();
    let inputs = Inputs { files, reader, settings, catalogs };
    let (mut read, mut named_files) = (Vec::new(), Vec::new());
    for path in &settings.inputs {
        let is_kustomization = kustomization::is_file_name(path) && !settings.raw && files.is_file(path);
        if path == Path::new(STDIN) {
            let text = |bytes: Vec<u8>| reader.text(&yaml::decode_text(&bytes), &Location::whole("<stdin>"));
            read.extend(diagnostics.ok(read_stdin()).map(|bytes| File { is_named: true, ..text(bytes) }));
        } else if is_kustomization || files.is_folder(path) {
            let found = inputs.folder(&if is_kustomization { parent(path) } else { path.clone() }, diagnostics);
            read.extend(diagnostics.ok(found).into_iter().flatten());
        } else if !files.is_excluded(path, false) {
            named_files.push(path);
        }
    }
    files.progress.inc_length(named_files.len() as u64);
    read.extend(parallel::map(&named_files, |path| File { is_named: true, ..reader.file(files, path) }));
    read
}

struct Inputs<'a> {
    files: &'a Files,
    reader: &'a Reader<'a>,
    settings: &'a Settings,
    /// Canonical. A walk passes over them.
    catalogs: Vec<PathBuf>,
}

impl Inputs<'_> {
    fn folder(&self, root: &Path, diagnostics: &mut Diagnostics) -> Result<Vec<File>, Diagnostic> {
        let files = self.files;
        if self.catalogs.contains(&files.canonical(root)?) {
            return Err(Diagnostic::error(
                Code::CannotRead,
                "this is both an input and a catalog, whose bundles are never installed by themselves",
            )
            .at(&files.location(root))
            .help("name the catalog's own folder, or leave out --catalog: Subscriptions also pick from the input"));
        }
        let kustomization = Kustomization::in_folder(files, root);
        let is_output = matches!(&kustomization, Ok(Some(kustomization)) if kustomization.is_generated);
        if !self.settings.raw
            && !is_output
            && let Some(kustomization) = kustomization?
        {
            return self.build(&kustomization).map(|built| vec![built]);
        }

        let wanted = |path: &Path, is_folder| {
            is_folder
                || has_manifest_extension(path)
                || kustomization::is_file_name(path)
                || is_manifests_folder(&parent(path))
        };
        let paths = files.walk(root, &self.catalogs, wanted, diagnostics);
        files.progress.inc_length(paths.len() as u64);
        let read = parallel::map(&paths, |path| {
            let mut file = self.reader.file(files, path);
            file.is_named = is_output && path.parent() == Some(root);
            file.documents.retain(|document| !document.is_stub);
            file
        });
        if !self.settings.raw {
            let nested = paths.iter().filter(|path| kustomization::is_file_name(path));
            let nested: Vec<Kustomization> = nested.filter_map(|path| self.nested(path, diagnostics)).collect();
            if !nested.is_empty() {
                self.refuse_output_in(&Included::by(files, nested.iter().filter(|nested| nested.relocates()))?)?;
                overlays::check(files, self.reader, root, &nested, &read, diagnostics)?;
            }
        }
        Ok(read)
    }

    fn nested(&self, path: &Path, diagnostics: &mut Diagnostics) -> Option<Kustomization> {
        match Kustomization::load(self.files, path) {
            Ok(kustomization) => Some(kustomization).filter(|kustomization| !kustomization.is_generated),
            Err(error) => {
                let is_template = self.files.read(path).is_ok_and(|bytes| yaml::decode_text(&bytes).contains("{{"));
                diagnostics.push(if is_template {
                    Diagnostic::incomplete(Code::CannotRead, "this kustomization is a template, and was passed over")
                        .at_each(&error.places)
                } else {
                    error.help(
                        "correct it, since it may change the installers; or pass --raw to read the files as they are",
                    )
                });
                None
            }
        }
    }

    fn build(&self, kustomization: &Kustomization) -> Result<File, Diagnostic> {
        // Only two checks need to know what is included; otherwise that is kustomize's business.
        if self.files.is_fenced() || self.settings.out.is_some() {
            let included = Included::by(self.files, [kustomization])?;
            self.refuse_output_in(&included)?;
            if self.files.is_fenced() && !included.absent.is_empty() {
                return Err(Diagnostic::error(
                    Code::CannotRead,
                    "this kustomization includes something that is not in the repository",
                )
                .at(&kustomization.at)
                .help("keep every base inside the repository"));
            }
        }
        kustomization.build(self.reader)
    }

    fn refuse_output_in(&self, included: &Included) -> Result<(), Diagnostic> {
        let Some(out) = &self.settings.out else { return Ok(()) };
        let out = self.files.canonical(out)?;
        match included.paths.iter().find(|(path, _)| path.starts_with(&out)) {
            Some((_, kustomization)) => Err(Diagnostic::error(
                Code::CannotRead,
                "this kustomization includes the output folder, and would move or feed back its roles",
            )
            .at(kustomization)
            .help("deploy the output folder by itself, as its own Application or Flux Kustomization")),
            None => Ok(()),
        }
    }
}
