//! Git's index and revisions as folders to read. Nothing here changes the repository.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::files::normalized;
use crate::diagnostic::Diagnostic;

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
            error.help(format!(
                "check that {revision:?} is a revision of this repository; a shallow clone must fetch it"
            ))
        })?;
        Self::new(Some(String::from_utf8_lossy(&tree).trim()), format!("{revision}:"))
    }

    pub fn of_index() -> Result<Self, Diagnostic> {
        Self::new(None, String::new())
    }

    fn new(tree: Option<&str>, label: String) -> Result<Self, Diagnostic> {
        let failed = |error| Diagnostic::error(format!("cannot copy the repository to a temporary folder: {error}"));
        let working_directory = Path::new(".").canonicalize().map_err(failed)?;
        let way_up = run(git().args(["rev-parse", "--show-cdup"]))?;
        let repository = normalized(&working_directory.join(String::from_utf8_lossy(&way_up).trim()));
        let scratch = tempfile::Builder::new().prefix("rolecast-").tempdir().map_err(failed)?;
        let snapshot = Self { scratch, repository, working_directory, label };
        std::fs::create_dir_all(snapshot.locate(Path::new("."))).map_err(failed)?;
        snapshot.export(Path::new(""), tree)?;
        Ok(snapshot)
    }

    /// Copies the repository, or the submodule at `within`, as it is in `tree` or in the index.
    fn export(&self, within: &Path, tree: Option<&str>) -> Result<(), Diagnostic> {
        let git = || {
            let mut command = git();
            command.current_dir(self.repository.join(within)).args(["-c", "core.splitIndex=false"]);
            if tree.is_some() {
                command.env("GIT_INDEX_FILE", self.scratch.path().join("index"));
            }
            if !within.as_os_str().is_empty() {
                command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
            }
            command
        };
        if let Some(tree) = tree {
            run(git().args(["read-tree", "--no-sparse-checkout", tree]))?;
        }
        let prefix = self.scratch.path().join("tree").join(within).join("");
        run(git().args(["checkout-index", "--all", "--ignore-skip-worktree-bits", "--prefix"]).arg(prefix))?;
        for entry in listing(git().args(["ls-files", "--stage", "-z"]))? {
            let submodule = entry.strip_prefix("160000 ").and_then(|rest| rest.split_once(" 0\t"));
            if let Some((commit, path)) = submodule
                && self.repository.join(within).join(path).join(".git").exists()
            {
                self.export(&within.join(path), Some(commit))?;
            }
        }
        Ok(())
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

fn listing(command: &mut Command) -> Result<Vec<String>, Diagnostic> {
    Ok(String::from_utf8_lossy(&run(command)?).split_terminator('\0').map(String::from).collect())
}

fn run(command: &mut Command) -> Result<Vec<u8>, Diagnostic> {
    let output = command.output().map_err(|error| Diagnostic::error(format!("cannot run git: {error}")))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let is_subcommand = |argument: &&OsStr| {
        !argument.as_encoded_bytes().iter().any(|&b| b == b'=') && !argument.as_encoded_bytes().starts_with(b"-")
    };
    let subcommand = command.get_args().find(is_subcommand).unwrap_or_default().to_string_lossy();
    Err(Diagnostic::error(format!("git {subcommand} failed: {:?}", String::from_utf8_lossy(&output.stderr).trim())))
}
