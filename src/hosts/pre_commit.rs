//! pre-commit. It stashes unstaged edits, but it leaves untracked files in place and does not
//! notice new ones. So the hook asks Git itself, both for its input and about its output.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Location};
use crate::output::folder;
use crate::text::printable;
use crate::tree::git::Repository;
use crate::tree::normalized;

/// What to tell the user, if any of rolecast's files in `folders` is not staged. Staging is their
/// decision.
pub(crate) fn reminder_to_stage(
    repository: &Repository,
    folders: &[&Path],
) -> Result<String, Diagnostic> {
    let (mut list, mut arguments) = (String::new(), String::new());
    for out in folders {
        let mut unstaged = repository.unstaged(out)?;
        unstaged.retain(|path| {
            path.file_name()
                .is_some_and(|name| folder::is_own_name(&name.to_string_lossy()))
        });
        for path in &unstaged {
            list += &format!("  {}\n", Location::of_path("", path));
        }
        if !unstaged.is_empty() {
            arguments += &format!(
                " {}",
                shlex::try_quote(&printable(&normalized(out).to_string_lossy()))
                    .unwrap_or_default()
            );
        }
    }
    if list.is_empty() {
        return Ok(list);
    }
    Ok(format!(
        "The rendered RBAC is not staged:\n{list}Review it, then run: git add --{arguments}\n"
    ))
}
