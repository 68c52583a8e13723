//! The folder that deployers' paths start at. Nothing outside it is read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Planner;
use crate::deploy::follow::{Clue, Mentions};
use crate::tree::{Entry, Files, git};
use crate::yaml::{self, Node};

/// The top of the Git repository, or the working directory; unless more of the deployers' paths
/// are found in a folder between that and the input, as in a copy of a repository.
pub(super) fn find(planner: &Planner, mentions: &Mentions) -> PathBuf {
    let surveys = || planner.surveys.iter().map(|(_, survey)| survey);
    let Some(first) = surveys().next() else {
        return PathBuf::new();
    };
    let (files, here) = (&first.files, first.files.working_directory());
    let paths = planner
        .configuration
        .all_settings()
        .flat_map(|settings| &settings.input.paths)
        .map(|path| files.find(path));
    let folders: Vec<PathBuf> = paths
        .map(|entry| {
            if entry.is_folder() {
                entry.real
            } else {
                files.parent_of(&entry).real
            }
        })
        .collect();
    let holds_all = |above: &&Path| folders.iter().all(|folder| folder.starts_with(above));
    let inner = folders
        .first()
        .and_then(|folder| folder.ancestors().find(holds_all))
        .unwrap_or(here);
    let outer = git::top_of(inner).filter(|top| inner.starts_with(top));
    let outer = outer
        .as_deref()
        .unwrap_or(if inner.starts_with(here) { here } else { inner });
    if inner == outer {
        return outer.into();
    }

    let of_tops = surveys()
        .flat_map(|survey| &survey.tops)
        .flat_map(|top| top.overlay.resources().map(|input| &input.entry));
    let loose = surveys()
        .flat_map(|survey| survey.manifest_files().chain(&survey.named_files))
        .map(|file| &file.entry);
    let all: Vec<(&Files, &Entry)> = loose.chain(of_tops).map(|entry| (files, entry)).collect();
    let deployers: Vec<&Entry> = all
        .iter()
        .zip(mentions.in_files(&all, Clue::Any))
        .filter(|(_, is_one)| *is_one)
        .map(|((_, entry), _)| *entry)
        .collect();
    let mut named = BTreeSet::new();
    for file in &deployers {
        let bytes = files.read(file).unwrap_or_default();
        for document in yaml::split(&yaml::decode_text(&bytes))
            .iter()
            .filter_map(|chunk| chunk.parse().ok())
        {
            add_paths(&document, &mut named);
        }
    }
    let is_copy = |folder: &Path| {
        let is_also_outside = |file: &&Entry| {
            file.real
                .strip_prefix(folder)
                .is_ok_and(|inner| files.find(&outer.join(inner)).is_file())
        };
        folder != outer && (first.anchor != here || deployers.iter().any(is_also_outside))
    };
    let score = |folder: &&Path| {
        let found = named
            .iter()
            .filter(|path| !files.find(&folder.join(path)).is_missing())
            .count();
        (found, found > 0 && is_copy(folder))
    };
    // Of equals the last wins, which is the outermost.
    inner
        .ancestors()
        .take_while(|folder| folder.starts_with(outer))
        .max_by_key(score)
        .unwrap_or(outer)
        .into()
}

/// Each as far as it is literal.
fn add_paths(node: &Node, paths: &mut BTreeSet<PathBuf>) {
    // Its path starts in the artifact, which an ArtifactGenerator's `from` leads to.
    if node.text_at(&["sourceRef", "kind"]) == "ExternalArtifact" {
        return;
    }
    for key in ["path", "chart", "from"] {
        let literal = node
            .text_at(&[key])
            .split('/')
            .take_while(|name| !name.contains(['*', '{', '$']));
        let path: PathBuf = literal
            .filter(|name| !matches!(*name, "" | "." | "..") && !name.starts_with('@'))
            .collect();
        if !path.as_os_str().is_empty() {
            paths.insert(path);
        }
    }
    for child in node.children() {
        add_paths(child, paths);
    }
}
