//! `rolecast.yaml`, which is also the kustomize function config.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Settings;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Location, message};
use crate::yaml::{self, KeyCase, Node, Value};

pub const FILE_NAME: &str = "rolecast.yaml";

#[derive(Default, Deserialize)]
#[serde(rename = "StrictConfig", rename_all = "camelCase", default)]
struct Config {
    api_version: String,
    kind: String,
    /// kustomize needs it.
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,
    spec: Settings,
}

/// The settings in the bytes of the file at `path`, with its paths made relative to its folder.
pub fn from_file(path: &Path, bytes: &[u8], diagnostics: &mut Diagnostics) -> Result<Settings, Failed> {
    let at = Location::whole(path.to_string_lossy());
    let text = yaml::decode_text(bytes);
    let parsed: Result<Vec<Node>, _> = yaml::split(&text).iter().map(|chunk| chunk.parse()).collect();
    let mut documents = diagnostics.require(parsed.map_err(|error| error.at(&at)))?;
    documents.retain(|document| !matches!(document.value, Value::Null));
    let [document] = &documents[..] else {
        let error = Diagnostic::error(Code::Config, "a config file holds exactly one document").at(&at);
        return Err(diagnostics.fail(error.help("start it with `apiVersion: rolecast.dev/v1` and `kind: Rolecast`")));
    };
    let mut settings = from_document(document, &at, diagnostics)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let catalogs = settings.catalog.iter_mut().map(|catalog| &mut catalog.path);
    for path in settings.inputs.iter_mut().chain(&mut settings.out).chain(catalogs) {
        *path = folder.join(&path);
    }
    // A pattern with an inner slash is anchored, and so is a path too.
    let rebased = |pattern: &String| {
        let (negation, path) = pattern.strip_prefix('!').map_or(("", pattern.as_str()), |path| ("!", path));
        let joined = folder.join(path.trim_start_matches('/')).to_string_lossy().into_owned();
        let from_root = joined.trim_start_matches("./").trim_start_matches('/');
        path.trim_end_matches('/').contains('/').then(|| format!("{negation}/{from_root}"))
    };
    settings.exclude =
        settings.exclude.iter().flat_map(|pattern| [Some(pattern.clone()), rebased(pattern)]).flatten().collect();
    Ok(settings)
}

pub fn from_document(document: &Node, at: &Location, diagnostics: &mut Diagnostics) -> Result<Settings, Failed> {
    let at = at.on(document.line);
    let decoded = yaml::decode::<Config>(document, KeyCase::Exact);
    let config = diagnostics.require(decoded.value.map_err(|error| error.at(&at)))?;
    if (config.api_version.as_str(), config.kind.as_str()) != ("rolecast.dev/v1", "Rolecast") {
        let error = Diagnostic::error(Code::Config, "this is not a config that this release of rolecast reads").at(&at);
        return Err(diagnostics.fail(error.help("it needs `apiVersion: rolecast.dev/v1` and `kind: Rolecast`")));
    }
    for unknown in &decoded.unknown_keys {
        diagnostics.push(
            Diagnostic::error(Code::Config, message!("unknown key {}", unknown.key))
                .at(&at.on(unknown.line))
                .help(unknown.advice()),
        );
    }
    if config
        .spec
        .accept
        .iter()
        .any(|entry| [&entry.id, &entry.subject, &entry.reason].iter().any(|text| text.trim().is_empty()))
    {
        diagnostics.push(
            Diagnostic::error(Code::Config, "each entry of `accept` needs an `id`, a `subject` and a `reason`")
                .at(&at)
                .help("copy the id and the subject from the finding, and say why it may stay"),
        );
    }
    diagnostics.ok(config.spec.check().map_err(|error| error.at(&at)));
    diagnostics.check().map(|()| config.spec)
}
