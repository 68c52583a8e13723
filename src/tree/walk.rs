//! Finds the files under a folder.

use std::collections::BTreeSet;

use super::{Entry, EntryType, Files, Obstacle};

#[derive(Default)]
pub struct Walk {
    /// Everything that is not a folder: also pipes, and links that lead nowhere.
    pub files: Vec<Entry>,
    /// What is or may be a folder, and cannot be listed.
    pub blocked: Vec<(Entry, Obstacle)>,
}

impl Files {
    /// Sorted by path. Links are followed, to each folder once. Only `.git`, excluded paths and
    /// the folders for which `enters` says no are passed over.
    pub fn walk(&self, root: &Entry, mut enters: impl FnMut(&Entry) -> bool) -> Walk {
        let (mut walk, mut linked) = (Walk::default(), BTreeSet::from([root.real.clone()]));
        let mut pending = vec![root.clone()];
        while let Some(entry) = pending.pop() {
            match &entry.entry_type {
                EntryType::Folder => {}
                EntryType::Blocked(obstacle) if *obstacle != Obstacle::LinkLoop => {
                    walk.blocked.push((entry.clone(), obstacle.clone()));
                    continue;
                }
                _ => {
                    walk.files.push(entry);
                    continue;
                }
            }
            let children = self.list(&entry).unwrap_or_else(|obstacle| {
                walk.blocked.push((entry.clone(), obstacle));
                Vec::new()
            });
            let first = pending.len();
            for child in children {
                let name = child.path.file_name().unwrap_or_default();
                let is_editors_lock =
                    child.is_missing() && name.as_encoded_bytes().starts_with(b".#");
                if name == ".git" || is_editors_lock {
                    continue;
                }
                if child.is_folder() {
                    let is_link = child.real != entry.real.join(name);
                    let is_repeat = is_link
                        && (entry.real.starts_with(&child.real)
                            || !linked.insert(child.real.clone()));
                    if is_repeat || !enters(&child) {
                        continue;
                    }
                }
                pending.push(child);
            }
            pending[first..].reverse();
        }
        walk
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_walk_enters_hidden_folders_but_not_git_and_ends_in_a_circle_of_links() {
        let files = Files::in_memory(&[
            ("in/.git/config", ""),
            ("in/.hidden/a", ""),
            ("in/b", ""),
            ("in/up", "-> .."),
            ("in/x", "-> ../other"),
            ("other/back", "-> ../in"),
            ("other/c", ""),
        ]);
        let walk = files.walk(&files.find(Path::new("in")), |_| true);
        let paths: Vec<_> = walk
            .files
            .iter()
            .map(|file| file.path.to_str().unwrap())
            .collect();
        assert_eq!(paths, ["in/.hidden/a", "in/b", "in/x/c"]);
    }
}
