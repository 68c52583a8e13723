//! The generator plugins that a build can do without. No plugin is ever run.

use super::kustomization::{INFLATOR, Reference, Role};
use crate::tree::{Entry, Files};
use crate::yaml::{self, Node};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Generator {
    /// The long form of `helmCharts`. It is left out, and unread.
    Chart,
    /// ksops, with files that hold only Secrets. It is left out.
    Secrets,
    /// ACM's PolicyGenerator. What it would make is put among the resources.
    Policies,
}

/// The text of a plugin's configuration, which is in a file or inline.
pub(super) fn configuration(reference: &Reference, files: &Files, folder: &Entry) -> String {
    let file = files.find_in(folder, &reference.text);
    if file.is_file() {
        yaml::decode_text(&files.read(&file).unwrap_or_default()).into_owned()
    } else {
        reference.text.clone()
    }
}

/// `None` unless its whole configuration is for one such generator.
pub(super) fn of(reference: &Reference, files: &Files, folder: &Entry) -> Option<Generator> {
    if reference.role != Role::Plugin {
        return None;
    }
    let text = configuration(reference, files, folder);
    let mut found = Vec::new();
    for node in documents(&text)? {
        found.push(match node.text_at(&["kind"]) {
            INFLATOR => Generator::Chart,
            "PolicyGenerator" => Generator::Policies,
            "ksops" if makes_only_secrets(&node, files, folder) => Generator::Secrets,
            _ => return None,
        });
    }
    found
        .first()
        .copied()
        .filter(|first| found.iter().all(|one| one == first))
}

fn documents(text: &str) -> Option<Vec<Node<'_>>> {
    let parsed: Result<Vec<Node>, _> = yaml::split(text)
        .iter()
        .map(|chunk| chunk.parse())
        .collect();
    Some(
        parsed
            .ok()?
            .into_iter()
            .filter(|node| !node.entries().is_empty())
            .collect(),
    )
}

/// It decrypts objects of any kind. The keys stay readable, even where the kind does not.
fn makes_only_secrets(ksops: &Node, files: &Files, folder: &Entry) -> bool {
    let keys = [
        "apiVersion",
        "data",
        "immutable",
        "kind",
        "metadata",
        "sops",
        "stringData",
        "type",
    ];
    let is_secret = |object: &Node| {
        let kind = object.text_at(&["kind"]);
        let has_data = object.get("data").or(object.get("stringData")).is_some();
        (kind == "Secret" || (kind.starts_with("ENC[") && has_data))
            && object
                .entries()
                .iter()
                .all(|entry| keys.contains(&&*entry.key))
    };
    ksops.items_at("files").iter().all(|path| {
        let bytes = files.read(&files.find_in(folder, path.as_str().unwrap_or_default()));
        bytes.is_ok_and(|bytes| {
            documents(&yaml::decode_text(&bytes)).is_some_and(|all| all.iter().all(is_secret))
        })
    })
}
