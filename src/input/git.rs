//! Git's index and revisions as folders to read. Nothing here changes the repository.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use foldhash::HashSet;
use tempfile::TempDir;

use super::files::normalized;
use super::kustomization;
use crate::diagnostic::{Code, Diagnostic, message, words};

/// Lists an index as `tag mode object stage<TAB>path`.
const STAGED: [&str; 4] = ["ls-files", "-z", "-v", "--stage"];

/// A copy of the whole repository, removed when dropped. It is whole because overlays reach anywhere.
pub struct Snapshot {
    scratch: TempDir,
    repository: PathBuf,
    working_directory: PathBuf,
    /// Put before the names of its files.
    pub label: String,
}

impl Snapshot {
    pub fn of_revision(revision: &str) -> Result<Self, Diagnostic> {
        let tree = format!("{revision}^{{tree}}");
        let tree = run(git().args(["rev-parse", "--verify", "--end-of-options", &tree])).map_err(|error| {
            error.help(message!(
                "check that {} is a revision of this repository; a shallow clone must fetch it",
                revision
            ))
        })?;
        Self::new(Some(String::from_utf8_lossy(&tree).trim()), format!("{revision}:"))
    }

    pub fn of_index() -> Result<Self, Diagnostic> {
        Self::new(None, String::new())
    }

    fn new(tree: Option<&str>, label: String) -> Result<Self, Diagnostic> {
        let working_directory = Path::new(".").canonicalize().map_err(cannot_copy)?;
        let way_up = run(git().args(["rev-parse", "--show-cdup"]))?;
        let repository = normalized(&working_directory.join(String::from_utf8_lossy(&way_up).trim()));
        let scratch = tempfile::Builder::new().prefix("rolecast-").tempdir().map_err(cannot_copy)?;
        let snapshot = Self { scratch, repository, working_directory, label };
        fs::create_dir_all(snapshot.locate(Path::new("."))).map_err(cannot_copy)?;
        snapshot.export(Path::new(""), tree)?;
        Ok(snapshot)
    }

    /// Copies the repository, or the submodule at `within`, as it is in `tree` or in the index.
    fn export(&self, within: &Path, tree: Option<&str>) -> Result<(), Diagnostic> {
        let (from, to) = (self.repository.join(within), self.scratch.path().join("tree").join(within));
        let git_with = |own_index: bool| {
            let mut command = git();
            command.current_dir(&from).args(["-c", "core.splitIndex=false"]);
            if !within.as_os_str().is_empty() {
                command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
            }
            if own_index {
                command.env("GIT_INDEX_FILE", self.scratch.path().join("index"));
            }
            command
        };
        if let Some(tree) = tree {
            run(git_with(true).args(["read-tree", "--no-sparse-checkout", tree]))?;
        }
        let (wanted, mut to_unpack) = (run(git_with(tree.is_some()).args(STAGED))?, Vec::new());
        let linkable =
            if within.as_os_str().is_empty() { linkable(&wanted, || git_with(false))? } else { HashSet::default() };
        let mut submodules = Vec::new();
        for entry in entries(&wanted) {
            let (description, path) = entry.split_at(memchr::memchr(b'\t', entry).map_or(0, |tab| tab + 1));
            let name = String::from_utf8_lossy(path);
            if let ["160000", commit, ..] =
                String::from_utf8_lossy(description).split(' ').skip(1).collect::<Vec<_>>()[..]
            {
                submodules.push((within.join(&*name), commit.to_owned()));
            }
            if !(linkable.contains(entry) && link(&from.join(&*name), &to.join(&*name))) {
                to_unpack.extend([path, b"\0"].concat());
            }
        }
        let list = self.scratch.path().join("list");
        let list = fs::write(&list, to_unpack).and_then(|()| fs::File::open(&list)).map_err(cannot_copy)?;
        let unpack = ["checkout-index", "-z", "--stdin", "--ignore-skip-worktree-bits", "--prefix"];
        run(git_with(tree.is_some()).args(unpack).arg(to.join("")).stdin(list))?;
        submodules.retain(|(path, _)| self.repository.join(path).join(".git").exists());
        submodules.iter().try_for_each(|(path, commit)| self.export(path, Some(commit)))
    }

    /// Where the copy of `path` is. A path outside the repository stays as it is.
    pub(super) fn locate(&self, path: &Path) -> PathBuf {
        let absolute = normalized(&self.working_directory.join(path));
        match absolute.strip_prefix(&self.repository) {
            Ok(relative) if !absolute.starts_with(self.scratch.path()) => {
                self.scratch.path().join("tree").join(relative)
            }
            _ => path.to_owned(),
        }
    }
}

/// The entries of `wanted` that the work tree has as they are. Linking to those is many times
/// faster than unpacking them. kustomize refuses a link, so nothing under a kustomization is one.
fn linkable(wanted: &[u8], git: impl Fn() -> Command) -> Result<HashSet<&[u8]>, Diagnostic> {
    let path = |entry| Some(Path::new(std::str::from_utf8(entry).ok()?.split_once('\t')?.1));
    let staged = run(git().args(STAGED))?;
    let staged: HashSet<&[u8]> = entries(&staged).collect();
    let modified = listing(git().args(["ls-files", "-z", "--modified"]))?;
    let modified: HashSet<&Path> = modified.iter().map(Path::new).collect();
    let kustomizations = entries(wanted).filter_map(path).filter(|path| kustomization::is_file_name(path));
    let kustomized: HashSet<&Path> = kustomizations.filter_map(Path::parent).collect();
    let is_safe = |path: &Path| !modified.contains(path) && !path.ancestors().any(|folder| kustomized.contains(folder));
    // `H 100` is a regular file that Git keeps an eye on.
    Ok(entries(wanted)
        .filter(|entry| entry.starts_with(b"H 100") && staged.contains(entry) && path(entry).is_some_and(is_safe))
        .collect())
}

#[cfg(unix)]
fn link(target: &Path, path: &Path) -> bool {
    let link = || std::os::unix::fs::symlink(target, path).is_ok();
    link() || (path.parent().is_some_and(|folder| fs::create_dir_all(folder).is_ok()) && link())
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> bool {
    false
}

fn cannot_copy(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::Git, message!("cannot copy the repository to a temporary folder: {}", words(error)))
}

/// Whether the work tree, apart from `except`, holds exactly what the index does.
pub fn matches_index(except: Option<&Path>) -> Result<bool, Diagnostic> {
    let unlike = listing(git().args(["ls-files", "-z", "--others", "--directory", "--modified", "--", ":/"]))?;
    let except = except.map(normalized);
    let all_excepted =
        unlike.iter().all(|path| except.as_ref().is_some_and(|except| Path::new(path).starts_with(except)));
    // Git does not look at a file that is outside a sparse checkout or assumed unchanged.
    Ok(all_excepted
        && listing(git().args(["ls-files", "-z", "-v", "--", ":/"]))?.iter().all(|entry| entry.starts_with('H')))
}

/// The paths under `folder` that are new, changed or deleted, and not staged.
pub fn unstaged(folder: &Path) -> Result<Vec<String>, Diagnostic> {
    listing(git().args(["--literal-pathspecs", "ls-files", "-z", "--others", "--modified", "--"]).arg(folder))
}

/// The environment is inherited: under `git commit -a` it names a temporary index.
fn git() -> Command {
    let mut command = Command::new("git");
    command.stdin(Stdio::null());
    command
}

fn entries(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&b| b == 0).filter(|entry| !entry.is_empty())
}

fn listing(command: &mut Command) -> Result<Vec<String>, Diagnostic> {
    Ok(entries(&run(command)?).map(|entry| String::from_utf8_lossy(entry).into_owned()).collect())
}

fn run(command: &mut Command) -> Result<Vec<u8>, Diagnostic> {
    let output =
        command.output().map_err(|error| Diagnostic::error(Code::Git, message!("cannot run git: {}", words(error))))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let is_subcommand = |argument: &&OsStr| {
        !argument.as_encoded_bytes().contains(&b'=') && !argument.as_encoded_bytes().starts_with(b"-")
    };
    let subcommand = command.get_args().find(is_subcommand).unwrap_or_default().to_string_lossy();
    Err(Diagnostic::error(
        Code::Git,
        message!("git {} failed: {}", words(subcommand), String::from_utf8_lossy(&output.stderr).trim()),
    ))
}
