//! The small files that place a bundle in a package.

use crate::diagnostic::Diagnostic;
use crate::tree::{Entry, Files};
use crate::yaml::{self, Node};

pub(crate) const ANNOTATIONS_FILE: &str = "metadata/annotations.yaml";
const ANNOTATION_PREFIX: &str = "operators.operatorframework.io.bundle.";

/// From `metadata/annotations.yaml`, or from the old layout's package file.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Metadata {
    pub package: String,
    pub channels: Vec<String>,
    pub default_channel: String,
    /// The package file's channels, each with the name of its head.
    pub heads: Vec<(String, String)>,
}

impl Metadata {
    /// `bundle` is the folder that holds `manifests/`.
    pub(crate) fn of_bundle(files: &Files, bundle: &Entry) -> Result<Self, Diagnostic> {
        let metadata =
            read_first_document(files, &files.find_in(bundle, ANNOTATIONS_FILE), |root| {
                let value = |key| match root.get("annotations") {
                    Some(annotations) => word_at(annotations, &format!("{ANNOTATION_PREFIX}{key}")),
                    None => String::new(),
                };
                let channels = value("channels.v1");
                let channels = channels
                    .split(',')
                    .map(str::trim)
                    .filter(|channel| !channel.is_empty());
                Self {
                    package: value("package.v1"),
                    channels: channels.map(String::from).collect(),
                    default_channel: value("channel.default.v1"),
                    heads: Vec::new(),
                }
            });
        metadata.map(Option::unwrap_or_default)
    }

    /// `None` unless `file` is a package file of the old layout.
    pub(crate) fn of_package_file(files: &Files, file: &Entry) -> Result<Option<Self>, Diagnostic> {
        if !file
            .path
            .as_os_str()
            .as_encoded_bytes()
            .ends_with(b"package.yaml")
        {
            return Ok(None);
        }
        let head = |channel: &Node| (word_at(channel, "name"), word_at(channel, "currentCSV"));
        let metadata = read_first_document(files, file, |root| Self {
            package: word_at(root, "packageName"),
            channels: Vec::new(),
            default_channel: word_at(root, "defaultChannel"),
            heads: root.items_at("channels").iter().map(head).collect(),
        });
        Ok(metadata?.filter(|metadata| !metadata.package.is_empty()))
    }
}

/// Hands the first document of a small file to `read`, if there is such a file.
pub(crate) fn read_first_document<T>(
    files: &Files,
    file: &Entry,
    read: impl FnOnce(&Node) -> T,
) -> Result<Option<T>, Diagnostic> {
    if !file.is_file() && !file.is_blocked() {
        return Ok(None);
    }
    let bytes = files.require(file)?;
    let text = yaml::decode_text(&bytes);
    for chunk in yaml::split(&text) {
        let node = chunk
            .parse()
            .map_err(|error| error.at(&files.location(&file.path)))?;
        if !node.entries().is_empty() {
            return Ok(Some(read(&node)));
        }
    }
    Ok(None)
}

/// The text under `key`. A channel is often named like a number, and left unquoted.
pub(crate) fn word_at(node: &Node, key: &str) -> String {
    node.get(key)
        .and_then(Node::coerced_text)
        .unwrap_or_default()
        .trim()
        .into()
}
