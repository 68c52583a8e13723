//! Argo CD's config management plugin.
//!
//! Any Application's author sets the parameters and the config file, nothing confines the process,
//! and other tenants' repositories are unpacked beside this one. So no path may leave the
//! repository, nothing is written, and messages quote nothing from files.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Level, message, words};
use crate::input::{Files, Generated, STDIN, normalized};
use crate::output::stream;
use crate::pipeline::{self, Loaded};
use crate::settings::{Overrides, Platform};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Text,
    Boolean,
    List,
}

/// The allow-list. `plugin.yaml` announces the same.
pub const PARAMETERS: [(&str, Shape); 23] = [
    ("inputs", Shape::List),
    ("config", Shape::Text),
    ("installNamespace", Shape::Text),
    ("targetNamespaces", Shape::List),
    ("catalog", Shape::List),
    ("pin", Shape::List),
    ("skipPackage", Shape::List),
    ("exclude", Shape::List),
    ("raw", Shape::Boolean),
    ("all", Shape::Boolean),
    ("platform", Shape::Text),
    ("olmVersion", Shape::Text),
    ("olmV1Version", Shape::Text),
    ("upgradeFrom", Shape::List),
    ("kotsVersion", Shape::Text),
    ("kotsMinimalRbac", Shape::Boolean),
    ("kubermaticCluster", Shape::Text),
    ("kubermaticAllProjects", Shape::Boolean),
    ("cheVersion", Shape::Text),
    ("cheFlavor", Shape::Text),
    ("cheServiceMonitors", Shape::Boolean),
    ("cheOperatorNamespace", Shape::Text),
    ("cheDevworkspaceNamespace", Shape::Text),
];

#[derive(Deserialize)]
struct Parameter {
    name: String,
    string: Option<String>,
    array: Option<Vec<String>>,
    map: Option<BTreeMap<String, String>>,
}

/// The manifests for the Application in the working directory.
pub fn generate(files: &Files, diagnostics: &mut Diagnostics) -> Result<String, Failed> {
    // What is wrong with a parameter comes from no file, and may be said in full.
    let overrides = diagnostics.require(parameters(&env::var("ARGOCD_APP_PARAMETERS").unwrap_or_default()))?;
    let files = files.fenced_in(diagnostics.require(repository_root())?);
    let manifests = render(&files, overrides, diagnostics);
    diagnostics.iter_mut().for_each(Diagnostic::redact);
    if diagnostics.iter().any(|diagnostic| diagnostic.level == Level::Error && diagnostic.message.has_values()) {
        diagnostics.push(Diagnostic::note(
            Code::Usage,
            "values from files are hidden here; `rolecast render` in a checkout shows them",
        ));
    }
    manifests
}

fn render(files: &Files, mut overrides: Overrides, diagnostics: &mut Diagnostics) -> Result<String, Failed> {
    let path = |value: &Value| value.as_str().map(PathBuf::from);
    let config = overrides.remove("config").as_ref().and_then(path);
    let inputs: Option<Vec<PathBuf>> =
        overrides.remove("inputs").and_then(|inputs| Some(inputs.as_array()?.iter().filter_map(path).collect()));
    diagnostics.require(refuse_unconfined(config.iter()))?;
    let from_file = pipeline::read_settings(files, config.as_deref(), diagnostics)?;
    let mut settings = diagnostics.require(from_file.overridden_by(overrides))?;
    settings.inputs = inputs.unwrap_or(settings.inputs);
    if settings.inputs.is_empty() {
        settings.inputs.push(".".into());
    }
    settings.out = None;
    let paths = settings.inputs.iter().chain(settings.catalog.iter().map(|catalog| &catalog.path));
    diagnostics.require(refuse_unconfined(paths.clone()))?;
    diagnostics.require(paths.into_iter().try_for_each(|path| files.locate(path).map(drop)))?;

    settings.destination_namespace = env::var("ARGOCD_APP_NAMESPACE").ok().filter(|namespace| !namespace.is_empty());
    let is_openshift_api = |api: &str| {
        matches!(api, "config.openshift.io/v1" | "config.openshift.io/v1/ClusterVersion" | "security.openshift.io/v1")
    };
    if env::var("KUBE_API_VERSIONS").is_ok_and(|apis| apis.split(',').any(is_openshift_api)) {
        settings.platform.get_or_insert(Platform::Openshift);
    }
    let header = Generated { all: settings.all };
    Ok(stream::yaml(&Loaded::new(files, settings, diagnostics)?.render(diagnostics)?.objects, header).concat())
}

fn refuse_unconfined<'a>(mut paths: impl Iterator<Item = &'a PathBuf>) -> Result<(), Diagnostic> {
    if paths.any(|path| path.has_root() || path == Path::new(STDIN)) {
        return Err(Diagnostic::error(Code::Usage, "an absolute path or `-` is not allowed under Argo CD")
            .help("give paths relative to the Application's path, inside the repository"));
    }
    Ok(())
}

/// The working directory less the Application's path. If they do not fit, the working directory itself.
fn repository_root() -> Result<PathBuf, Diagnostic> {
    let here = Path::new(".").canonicalize().map_err(|error| {
        Diagnostic::error(Code::Usage, message!("cannot find the working directory: {}", words(error)))
    })?;
    let source_path = normalized(Path::new(&env::var_os("ARGOCD_APP_SOURCE_PATH").unwrap_or_default()));
    let levels =
        if source_path.is_relative() && here.ends_with(&source_path) { source_path.components().count() } else { 0 };
    Ok(here.ancestors().nth(levels).unwrap_or(&here).to_owned())
}

fn parameters(json: &str) -> Result<Overrides, Diagnostic> {
    // With no parameters Argo CD passes the text `null`, and with no plugin block nothing.
    let given: Option<Vec<Parameter>> = serde_json::from_str(if json.trim().is_empty() { "null" } else { json })
        .map_err(|_| Diagnostic::error(Code::Usage, "ARGOCD_APP_PARAMETERS is not a JSON list of parameters"))?;
    let mut overrides = Overrides::new();
    for Parameter { name, string, array, map } in given.into_iter().flatten() {
        let key = if name == "namespace" { "installNamespace" } else { &name };
        let Some(&(_, shape)) = PARAMETERS.iter().find(|(allowed, _)| *allowed == key) else {
            let allowed = PARAMETERS.map(|(allowed, _)| allowed).join(", ");
            return Err(Diagnostic::error(Code::Usage, message!("{} is not a parameter of this plugin", name))
                .help(message!("the parameters are {}", words(allowed))));
        };
        let pairs = map.into_iter().flatten().map(|(key, value)| format!("{key}={value}"));
        // The UI sends a parameter that was opened and left empty.
        let values: Vec<String> = string
            .into_iter()
            .chain(array.into_iter().flatten())
            .chain(pairs)
            .filter(|value| !value.is_empty())
            .collect();
        let value = match (shape, &values[..]) {
            (_, []) => continue,
            (Shape::List, _) => Value::from(values),
            (Shape::Text, [text]) => Value::from(text.as_str()),
            (Shape::Boolean, [word]) if word.eq_ignore_ascii_case("true") => Value::from(true),
            (Shape::Boolean, [word]) if word.eq_ignore_ascii_case("false") => Value::from(false),
            (Shape::Boolean, _) => {
                return Err(Diagnostic::error(
                    Code::Usage,
                    message!("the parameter {} takes true or false", words(key)),
                ));
            }
            (Shape::Text, _) => {
                return Err(Diagnostic::error(Code::Usage, message!("the parameter {} takes one string", words(key))));
            }
        };
        overrides.insert(key.into(), value);
    }
    Ok(overrides)
}
