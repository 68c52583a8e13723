//! The paths that the setting `exclude` leaves out.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::diagnostic::{Code, Diagnostic, message};

/// Patterns that work as in a `.gitignore` file in `folder`.
#[derive(Clone)]
pub struct Exclude {
    /// Absolute.
    folder: PathBuf,
    patterns: Gitignore,
}

impl Exclude {
    pub fn new(folder: PathBuf, patterns: &[String]) -> Result<Self, Diagnostic> {
        let invalid = |error: ignore::Error| {
            Diagnostic::error(
                Code::Config,
                message!("--exclude is not a valid pattern: {}", error.to_string()),
            )
        };
        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            // To Git `./a` matches nothing, and nobody means that.
            let anchored = pattern.strip_prefix("./").map(|rest| format!("/{rest}"));
            builder
                .add_line(None, anchored.as_ref().unwrap_or(pattern))
                .map_err(invalid)?;
        }
        Ok(Self {
            folder,
            patterns: builder.build().map_err(invalid)?,
        })
    }

    /// A path outside the folder is matched as `../a/b`.
    pub(super) fn matches(&self, absolute: &Path, is_folder: bool) -> bool {
        self.patterns
            .matched(super::relative(absolute, &self.folder), is_folder)
            .is_ignore()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_with_a_slash_is_anchored_at_the_folder_and_any_other_matches_anywhere() {
        let patterns = [
            "/test",
            "./docs",
            "*.bak",
            "apps/*",
            "!apps/a",
            "../other/old",
        ]
        .map(String::from);
        let exclude = Exclude::new("/r/config".into(), &patterns).unwrap();
        for path in [
            "/r/config/test",
            "/r/config/docs",
            "/r/config/apps/b",
            "/elsewhere/a.bak",
            "/r/other/old",
        ] {
            assert!(exclude.matches(Path::new(path), true), "{path}");
        }
        for path in [
            "/r/config/operators/test",
            "/r/test",
            "/r/config/apps/a",
            "/r/config/x/apps/b",
        ] {
            assert!(!exclude.matches(Path::new(path), true), "{path}");
        }
    }
}
