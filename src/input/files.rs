//! The file system as one run sees it: the work tree or a Git snapshot, perhaps fenced in.
//!
//! Callers use paths as the user wrote them. Only this module turns them into real ones.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use indicatif::ProgressBar;

use super::git::Snapshot;
use super::memo::Memo;
use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::limits;
use crate::settings::Settings;

#[derive(Clone)]
pub struct Files {
    snapshot: Option<Arc<Snapshot>>,
    /// Catalogs that Git does not hold, and that a snapshot therefore takes from the work tree.
    untracked: Vec<PathBuf>,
    /// No path may lead out of this folder.
    fence: Option<PathBuf>,
    exclude: Gitignore,
    pub(super) memo: Option<Arc<Memo>>,
    pub progress: ProgressBar,
}

impl Default for Files {
    fn default() -> Self {
        let (exclude, progress) = (Gitignore::empty(), ProgressBar::hidden());
        Self { snapshot: None, untracked: Vec::new(), fence: None, exclude, memo: None, progress }
    }
}

impl Files {
    pub fn in_snapshot(&self, snapshot: Snapshot) -> Self {
        Self { snapshot: Some(Arc::new(snapshot)), ..self.clone() }
    }

    /// For a run that reads two versions of one tree.
    pub fn remember_parsed_files(&mut self) {
        self.memo = Some(Arc::default());
    }

    /// `fence` must be canonical.
    pub fn fenced_in(&self, fence: PathBuf) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    pub fn configured_by(&self, settings: &Settings) -> Result<Self, Diagnostic> {
        let invalid = |error: ignore::Error| {
            Diagnostic::error(Code::Config, message!("--exclude is not a valid pattern: {}", error.to_string()))
        };
        let mut exclude = GitignoreBuilder::new("");
        for pattern in &settings.exclude {
            let pattern = pattern.strip_prefix("./").map_or(pattern.clone(), |rest| format!("/{rest}"));
            exclude.add_line(None, &pattern).map_err(invalid)?;
        }
        let catalogs = settings.catalog.iter().map(|catalog| &catalog.path);
        let untracked = catalogs.filter(|path| self.snapshot.is_some() && !self.exists(path)).cloned().collect();
        Ok(Self { exclude: exclude.build().map_err(invalid)?, untracked, ..self.clone() })
    }

    pub fn is_fenced(&self) -> bool {
        self.fence.is_some()
    }

    pub fn is_excluded(&self, path: &Path, is_folder: bool) -> bool {
        !self.exclude.is_empty() && self.exclude.matched(path.strip_prefix("/").unwrap_or(path), is_folder).is_ignore()
    }

    /// The name of `path` in messages and reports.
    pub fn location(&self, path: &Path) -> Location {
        let tidy: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let name = if tidy.as_os_str().is_empty() { ".".into() } else { tidy.to_string_lossy() };
        Location::whole(format!("{}{name}", self.snapshot.as_ref().map_or("", |snapshot| &snapshot.label)))
    }

    /// Where `path` really is.
    pub fn locate(&self, path: &Path) -> Result<PathBuf, Diagnostic> {
        let real = match &self.snapshot {
            Some(snapshot) if !self.untracked.iter().any(|catalog| path.starts_with(catalog)) => snapshot.locate(path),
            _ => path.to_owned(),
        };
        if self.fence.as_ref().is_some_and(|fence| !resolved(&real).starts_with(fence)) {
            return Err(Diagnostic::error(Code::OutsideRepository, "this path leads out of the repository")
                .at(&self.location(path))
                .help("keep every input inside the repository"));
        }
        Ok(real)
    }

    /// One spelling for all paths to a file, whether or not it exists yet.
    pub fn canonical(&self, path: &Path) -> Result<PathBuf, Diagnostic> {
        self.locate(path).map(|real| resolved(&real))
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.locate(path).is_ok_and(|real| real.exists())
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.locate(path).is_ok_and(|real| real.is_file())
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.locate(path).is_ok_and(|real| real.is_dir())
    }

    /// What is directly in `folder`, in name order.
    pub fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
        let real = self.locate(folder)?.join(".");
        let paths = fs::read_dir(real).and_then(|entries| {
            entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect::<io::Result<Vec<_>>>()
        });
        let mut paths = paths.map_err(|error| self.unreadable(folder, &error))?;
        paths.retain(|path| !self.is_excluded(path, false));
        paths.sort();
        Ok(paths)
    }

    /// Excluded ones too.
    pub fn count_entries(&self, folder: &Path) -> usize {
        self.locate(folder).ok().and_then(|real| fs::read_dir(real.join(".")).ok()).map_or(0, Iterator::count)
    }

    pub fn open(&self, path: &Path) -> Result<fs::File, Diagnostic> {
        fs::File::open(self.locate(path)?).map_err(|error| self.unreadable(path, &error))
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>, Diagnostic> {
        let file = self.open(path)?;
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        read_limited(file, size).map_err(|error| self.unreadable(path, &error))
    }

    pub fn unreadable(&self, path: &Path, error: &io::Error) -> Diagnostic {
        let help = match error.kind() {
            io::ErrorKind::NotFound => "check the path",
            _ => "correct that, or leave it out with --exclude",
        };
        Diagnostic::error(Code::CannotRead, message!("cannot read this: {}", words(error)))
            .at(&self.location(path))
            .help(help)
    }
}

pub fn read_stdin() -> Result<Vec<u8>, Diagnostic> {
    read_limited(io::stdin().lock(), 0)
        .map_err(|error| Diagnostic::error(Code::CannotRead, message!("cannot read standard input: {}", words(error))))
}

pub fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB", limits::FILE_BYTES / limits::MIB))
}

fn read_limited(mut reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let limit = limits::FILE_BYTES as u64;
    if expected > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    reader.by_ref().take(limit).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == limit && reader.read(&mut [0])? > 0 { Err(too_large()) } else { Ok(bytes) }
}

/// Absolute, with links followed as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    let existing = absolute
        .ancestors()
        .find_map(|ancestor| Some(ancestor.canonicalize().ok()?.join(absolute.strip_prefix(ancestor).ok()?)));
    normalized(&existing.unwrap_or(absolute))
}

/// Resolves `.` and `..` by spelling alone.
pub fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

/// The folder that holds `path`, even if that is `.` or ends in `..`.
pub fn parent(path: &Path) -> PathBuf {
    match (path.file_name(), path.parent()) {
        (Some(_), Some(parent)) => parent.to_owned(),
        _ => path.join(".."),
    }
}

/// Whether `folder` is called `manifests`, as the one in a bundle is.
pub fn is_manifests_folder(folder: &Path) -> bool {
    match folder.file_name() {
        Some(name) => name == "manifests",
        None => resolved(folder).ends_with("manifests"),
    }
}

pub fn has_manifest_extension(path: &Path) -> bool {
    let extension = path.as_os_str().as_encoded_bytes().rsplit(|&b| b == b'.').next().unwrap_or_default();
    [&b"yaml"[..], b"yml", b"json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
