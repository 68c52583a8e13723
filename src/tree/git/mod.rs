//! A Git repository's revisions, index and work tree. Nothing here changes it or uses the network.

mod command;
mod stored;
mod work_tree;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use self::command::{Git, IndexEntry};
use self::stored::Stored;
use self::work_tree::WorkTree;
use super::{Files, Tree};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message};

pub(crate) use command::leave_repository;

pub(crate) struct Repository {
    git: Arc<Git>,
    index: Vec<IndexEntry>,
    disk: Files,
}

/// The top of the work tree that holds `folder`.
///
/// Git is not asked: in a hook of a linked work tree it sets `GIT_DIR`, and then takes whatever
/// folder it runs in for the top.
pub(crate) fn top_of(folder: &Path) -> Option<PathBuf> {
    match std::env::var_os("GIT_WORK_TREE") {
        Some(top) => folder.join(top).canonicalize().ok(),
        None => folder
            .ancestors()
            .find(|top| top.join(".git").exists())
            .map(Path::to_owned),
    }
}

/// Whether it looks like a commit's id, whole or shortened.
pub(crate) fn is_hash(name: &str) -> bool {
    name.len() >= 7 && name.bytes().all(|b| b.is_ascii_hexdigit())
}

/// The URLs of the remotes of the repository at `top`.
pub(crate) fn remotes(top: &Path) -> Vec<String> {
    let lines = Git::at_top(top.into())
        .line(["config", "--get-regexp", r"^remote\..*\.url$"])
        .unwrap_or_default();
    lines
        .lines()
        .filter_map(|line| Some(line.split_once(' ')?.1.into()))
        .collect()
}

/// Whether a `.gitignore` keeps any of these files from being added.
pub(crate) fn ignores_any(paths: impl Iterator<Item = PathBuf>) -> bool {
    // One of each name at each depth stands for the rest, to keep the command short.
    let paths: BTreeMap<_, PathBuf> = paths
        .map(|path| {
            (
                (
                    path.components().count(),
                    path.extension().map(ToOwned::to_owned),
                ),
                path,
            )
        })
        .collect();
    let mut git = Git::at_top(".".into()).command();
    let asked = git
        .env_remove("GIT_LITERAL_PATHSPECS")
        .args(["check-ignore", "--"])
        .args(paths.values())
        .output();
    !paths.is_empty() && asked.is_ok_and(|output| output.status.success())
}

/// A commit of the repository at `top`, which is somebody else's, with the paths of its files.
pub(crate) fn fetched_commit(
    top: &Path,
    commit: &str,
) -> Result<(Box<dyn Tree>, Vec<PathBuf>), Diagnostic> {
    let git = Arc::new(Git::other(top.into()));
    let mut items = git.tree(commit)?;
    // Git would refuse to check these out.
    let is_plain = |part: Component| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    items.retain(|item| item.path.components().all(is_plain));
    let paths = items.iter().map(|item| item.path.clone()).collect();
    Ok((Box::new(Stored::new(&git, items, &[])), paths))
}

/// The work tree, made whole if it is a sparse checkout. Git is run only then.
pub(crate) fn whole_work_tree(disk: &Files) -> Result<Files, Diagnostic> {
    let is_sparse = top_of(disk.working_directory()).is_some_and(|top| {
        // In a linked work tree or a submodule, `.git` is a file that names the folder.
        let pointer = std::fs::read_to_string(top.join(".git")).unwrap_or_default();
        let folder = pointer.strip_prefix("gitdir:").map_or(".git", str::trim);
        top.join(folder).join("info/sparse-checkout").exists()
    });
    if is_sparse {
        Ok(Repository::open(disk)?.work_tree())
    } else {
        Ok(disk.clone())
    }
}

impl Repository {
    /// The one that holds the working directory.
    pub(crate) fn open(disk: &Files) -> Result<Self, Diagnostic> {
        let here = disk.working_directory();
        Self::open_at(disk, top_of(here).unwrap_or_else(|| here.to_owned()))
    }

    pub(crate) fn open_at(disk: &Files, top: PathBuf) -> Result<Self, Diagnostic> {
        let git = Git::at_top(top);
        Ok(Self {
            index: git.index()?,
            git: Arc::new(git),
            disk: disk.clone(),
        })
    }

    pub(crate) fn holds(&self, real: &Path) -> bool {
        real.starts_with(&self.git.top)
    }

    /// What is on disk, with what a sparse checkout leaves out.
    pub(crate) fn work_tree(&self) -> Files {
        self.disk
            .in_tree(WorkTree::new(&self.git, &self.index), String::new())
    }

    /// The files as they would be committed.
    pub(crate) fn staged(&self) -> Files {
        let items = self.index.iter().map(|entry| entry.item.clone()).collect();
        self.disk
            .in_tree(Stored::new(&self.git, items, &self.index), String::new())
    }

    /// The commit at which HEAD branched from `revision`. What `revision` has gained or lost
    /// since is not this branch's doing.
    pub(crate) fn merge_base(
        &self,
        revision: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result<Files, Diagnostic> {
        // In two steps, because `:/text` takes everything after it for the text.
        let object = self
            .git
            .line(["rev-parse", "--verify", "--end-of-options", revision])
            .map_err(|error| {
                error.help(message!(
                    "check that {} is a revision of this repository; a shallow clone must fetch it",
                    revision
                ))
            })?;
        let base = self
            .git
            .line(["merge-base", "HEAD", &object])
            .unwrap_or_else(|_| {
                let cause = message!(
                    "HEAD has no history in common with {} here, so that revision itself is the \
                     base",
                    revision
                );
                diagnostics.push(
                    Diagnostic::note(Code::Git, cause)
                        .help("in a shallow clone, fetch more history"),
                );
                object.clone()
            });
        let label = if base == object {
            revision
        } else {
            base.get(..12).unwrap_or(&base)
        };
        let stored = Stored::new(&self.git, self.git.tree(&base)?, &self.index);
        Ok(self.disk.in_tree(stored, format!("{label}:")))
    }

    /// `None` for a branch, and for what this checkout lacks.
    pub(crate) fn tag_or_commit(&self, name: &str) -> Option<Files> {
        let name = name.trim_start_matches("refs/tags/");

        let commit = if is_hash(name) {
            self.git.line([
                "rev-parse",
                "--verify",
                "--end-of-options",
                &format!("{name}^{{commit}}"),
            ])
        } else {
            self.git.line([
                "show-ref",
                "--verify",
                "--hash",
                &format!("refs/tags/{name}"),
            ])
        };
        let stored = Stored::new(&self.git, self.git.tree(&commit.ok()?).ok()?, &self.index);
        Some(self.disk.in_tree(stored, format!("{name}:")))
    }

    /// The files under `folder` that are new, changed or deleted, and not staged.
    pub(crate) fn unstaged(&self, folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
        let real = self.disk.find(folder).real;
        let paths = self
            .git
            .unstaged(&real)?
            .into_iter()
            .map(|path| self.git.top.join(path));
        Ok(paths
            .map(|path| folder.join(path.strip_prefix(&real).unwrap_or(&path)))
            .collect())
    }
}
