//! pre-commit. It stashes unstaged edits, but it leaves untracked files in place and does not
//! notice new ones. So the hook asks Git itself, both for its input and about its output.

use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::input::Files;
use crate::input::git::{self, Snapshot};
use crate::output::folder;
use crate::text::printable;

/// The files as they would be committed. The work tree serves if it differs only in `out`.
pub fn staged_files(work_tree: &Files, out: Option<&Path>) -> Result<Files, Diagnostic> {
    Ok(if git::matches_index(out)? { work_tree.clone() } else { work_tree.in_snapshot(Snapshot::of_index()?) })
}

/// What to tell the user, if any of rolecast's files in `out` is not staged. Staging is their decision.
pub fn reminder_to_stage(out: &Path) -> Result<Option<String>, Diagnostic> {
    let mut unstaged = git::unstaged(out)?;
    unstaged.retain(|path| path.rsplit('/').next().is_some_and(folder::is_own_name));
    let list: String = unstaged.iter().map(|path| format!("  {}\n", printable(path))).collect();
    let folder = shlex::try_quote(&printable(&out.to_string_lossy())).unwrap_or_default().into_owned();
    Ok((!unstaged.is_empty())
        .then(|| format!("The rendered RBAC is not staged:\n{list}Review it, then run: git add -- {folder}\n")))
}
