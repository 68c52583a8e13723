//! `rolecast.yaml`, which is also the kustomize function config.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Layer;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Location, message};
use crate::tree::Files;
use crate::yaml::{self, KeyCase, Node, Value};

pub(crate) const FILE_NAME: &str = "rolecast.yaml";

#[derive(Default, Deserialize)]
#[serde(rename = "StrictConfig", rename_all = "camelCase", default)]
struct Config {
    api_version: String,
    kind: String,
    /// kustomize needs it.
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,
    spec: Layer,
}

/// The layer in `config`, or else in the working directory's `rolecast.yaml`, if there is one.
pub(crate) fn read(
    files: &Files,
    config: Option<&Path>,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Layer>, Failed> {
    let path = config.unwrap_or(Path::new(FILE_NAME));
    let file = files.find(path);
    if config.is_none() && file.is_missing() {
        let misnamed = path.with_extension("yml");
        if !files.find(&misnamed).is_file() {
            return Ok(None);
        }
        let error = Diagnostic::error(
            Code::Config,
            "rolecast does not look for its config under this name",
        )
        .at(&files.location(&misnamed))
        .help("rename it to rolecast.yaml, or pass it with --config");
        return Err(diagnostics.fail(error));
    }
    let bytes = diagnostics.require(files.require(&file))?;
    let mut layer = from_bytes(&bytes, &files.location(path), diagnostics)?;
    layer.anchor_at(path.parent().unwrap_or(Path::new("")));
    Ok(Some(layer))
}

pub(crate) fn from_bytes(
    bytes: &[u8],
    at: &Location,
    diagnostics: &mut Diagnostics,
) -> Result<Layer, Failed> {
    let text = yaml::decode_text(bytes);
    let parsed: Result<Vec<Node>, _> = yaml::split(&text)
        .iter()
        .map(|chunk| chunk.parse())
        .collect();
    let mut documents = diagnostics.require(parsed.map_err(|error| error.at(at)))?;
    documents.retain(|document| !matches!(document.value, Value::Null));
    let [document] = &documents[..] else {
        let error =
            Diagnostic::error(Code::Config, "a config file holds exactly one document").at(at);
        return Err(diagnostics
            .fail(error.help("start it with `apiVersion: rolecast.dev/v1` and `kind: Rolecast`")));
    };
    from_document(document, at, diagnostics)
}

pub(crate) fn from_document(
    document: &Node,
    at: &Location,
    diagnostics: &mut Diagnostics,
) -> Result<Layer, Failed> {
    let at = at.on(document.line);
    let decoded = yaml::decode::<Config>(document, KeyCase::Exact);
    let config = decoded.value.map_err(|error| Diagnostic {
        code: Code::Config,
        ..error.at(&at)
    });
    let mut config = diagnostics.require(config)?;
    locate_expectations(&mut config.spec, document.get("spec"), &at);
    if (config.api_version.as_str(), config.kind.as_str()) != ("rolecast.dev/v1", "Rolecast") {
        let error = Diagnostic::error(
            Code::Config,
            "this is not a config that this release of rolecast reads",
        )
        .at(&at);
        return Err(diagnostics
            .fail(error.help("it needs `apiVersion: rolecast.dev/v1` and `kind: Rolecast`")));
    }
    for unknown in &decoded.unknown_keys {
        let error = Diagnostic::error(Code::Config, message!("unknown key {}", unknown.key));
        diagnostics.push(error.at(&at.on(unknown.line)).help(unknown.advice()));
    }
    diagnostics.ok(check(&config.spec).map_err(|error| error.at(&at)));
    diagnostics.check().map(|()| config.spec)
}

fn locate_expectations(layer: &mut Layer, written: Option<&Node>, at: &Location) {
    let nodes = written.map_or(&[][..], |node| node.items_at("expect"));
    for (rule, node) in layer.expect.iter_mut().zip(nodes) {
        rule.at = Some(at.on(node.line));
    }
    for (name, cluster) in &mut layer.clusters {
        locate_expectations(
            cluster,
            written.and_then(|node| node.at(&["clusters", name])),
            at,
        );
    }
}

/// Here, so that an error can name the file.
fn check(layer: &Layer) -> Result<(), Diagnostic> {
    layer.clone().resolve()?;
    for (name, cluster) in &layer.clusters {
        if !is_plain_name(name) {
            return Err(Diagnostic::error(
                Code::Config,
                message!("{} is not a valid name for a cluster", name),
            )
            .help("start with a letter or a digit, and go on with those, `.`, `_` or `-`"));
        }
        if !cluster.clusters.is_empty() {
            let cause = message!("the cluster {} has `clusters` of its own", name);
            return Err(Diagnostic::error(Code::Config, cause)
                .help("list every cluster directly under `spec.clusters`"));
        }
        cluster.clone().resolve()?;
    }
    Ok(())
}

/// A cluster's name becomes part of a path.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.split('/').all(|part| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    })
}
