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
use crate::model::Depth;
use crate::output::stream;
use crate::pipeline::{self, Destination, Side};
use crate::settings::{self, Configuration, Layer, Platform, Request, STDIN};
use crate::tree::{self, EntryType, Files, normalized};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Text,
    Boolean,
    List,
}

/// The allow-list. `plugin.yaml` announces the same.
pub const PARAMETERS: [(&str, Shape); 28] = [
    ("inputs", Shape::List),
    ("config", Shape::Text),
    ("cluster", Shape::Text),
    ("installNamespace", Shape::Text),
    ("targetNamespaces", Shape::List),
    ("catalog", Shape::List),
    ("openshiftVersion", Shape::Text),
    ("image", Shape::List),
    ("pin", Shape::List),
    ("skipPackage", Shape::List),
    ("exclude", Shape::List),
    ("raw", Shape::Boolean),
    ("all", Shape::Boolean),
    ("platform", Shape::Text),
    ("olmVersion", Shape::Text),
    ("olmV1Version", Shape::Text),
    ("olmV1WatchNamespaces", Shape::Boolean),
    ("upgradeFrom", Shape::List),
    ("kotsVersion", Shape::Text),
    ("kotsMinimalRbac", Shape::Boolean),
    ("kotsAllInstalls", Shape::Boolean),
    ("kubermaticCluster", Shape::Text),
    ("kubermaticAllProjects", Shape::Boolean),
    ("cheVersion", Shape::Text),
    ("cheFlavor", Shape::Text),
    ("cheServiceMonitors", Shape::Boolean),
    ("cheOperatorNamespace", Shape::Text),
    ("cheDevworkspaceNamespace", Shape::Text),
];

/// Parameters by their keys.
type Overrides = serde_json::Map<String, Value>;

#[derive(Deserialize)]
struct Parameter {
    name: String,
    string: Option<String>,
    array: Option<Vec<String>>,
    map: Option<BTreeMap<String, String>>,
}

/// The manifests for the Application in the working directory.
pub(crate) fn generate(files: &Files, diagnostics: &mut Diagnostics) -> Result<String, Failed> {
    // What is wrong with a parameter comes from no file, and may be said in full.
    let overrides = diagnostics.require(parameters(
        &env::var("ARGOCD_APP_PARAMETERS").unwrap_or_default(),
    ))?;
    diagnostics.require(refuse_environment())?;
    let root = repository_root(files);
    let application =
        application_path(files, &root).filter(|path| path != files.working_directory());
    let manifests = render(
        &files.fenced_in(root),
        application.as_deref(),
        overrides,
        diagnostics,
    );
    for diagnostic in diagnostics.iter_mut() {
        diagnostic.redact();
    }
    if diagnostics
        .iter()
        .any(|diagnostic| diagnostic.level == Level::Error && diagnostic.message.has_values())
    {
        diagnostics.push(Diagnostic::note(
            Code::Usage,
            "values from files are hidden here; `rolecast render` in a checkout shows them",
        ));
    }
    manifests
}

/// `linked` is the Application's path, if that is a link.
fn render(
    files: &Files,
    linked: Option<&Path>,
    mut overrides: Overrides,
    diagnostics: &mut Diagnostics,
) -> Result<String, Failed> {
    let mut take = |key| {
        overrides
            .remove(key)
            .and_then(|value| value.as_str().map(String::from))
    };
    let (mut config, cluster) = (take("config").map(PathBuf::from), take("cluster"));
    let flags = serde_json::from_value::<Layer>(overrides.into()).map_err(|error| {
        Diagnostic::error(
            Code::Config,
            message!("a setting has an invalid value: {}", error.to_string()),
        )
    });
    let mut flags = diagnostics.require(flags)?;
    if let Some(application) = linked {
        let catalogs = flags
            .catalog
            .iter_mut()
            .flatten()
            .map(|catalog| &mut catalog.path);
        for path in catalogs
            .chain(flags.inputs.iter_mut().flatten())
            .chain(&mut config)
        {
            as_author_meant(path, application, files);
        }
    }
    diagnostics.require(refuse_unconfined(config.iter()))?;
    let file = settings::read(files, config.as_deref(), diagnostics)?
        .unwrap_or_default()
        .without_output();
    let request = Request {
        flags,
        clusters: cluster.into_iter().collect(),
        ..Request::default()
    };
    let mut configuration = diagnostics.require(Configuration::resolve(&request, file, files))?;

    let destination_namespace = env::var("ARGOCD_APP_NAMESPACE")
        .ok()
        .filter(|namespace| !namespace.is_empty());
    let is_openshift_api = |api: &str| {
        matches!(
            api,
            "config.openshift.io/v1"
                | "config.openshift.io/v1/ClusterVersion"
                | "security.openshift.io/v1"
        )
    };
    let is_openshift =
        env::var("KUBE_API_VERSIONS").is_ok_and(|apis| apis.split(',').any(is_openshift_api));
    for settings in configuration.all_settings_mut() {
        let paths = settings
            .input
            .paths
            .iter()
            .chain(settings.input.catalogs.iter().map(|catalog| &catalog.path));
        diagnostics.require(refuse_unconfined(paths.clone()))?;
        for entry in paths.map(|path| files.find(path)) {
            if let EntryType::Blocked(obstacle) = &entry.entry_type {
                return Err(diagnostics.fail(files.error(&entry, obstacle)));
            }
        }
        settings
            .facts
            .destination_namespace
            .clone_from(&destination_namespace);
        if is_openshift {
            settings.facts.platform.get_or_insert(Platform::Openshift);
        }
    }
    let side = Side::new(files, files, Depth::KnownKinds);
    let destination = Destination {
        follows_deployers: false,
        is_one_cluster: true,
        may_be_partial: true,
        build: None,
    };
    let rendered = pipeline::render(&side, &configuration, destination, diagnostics)?;
    Ok(rendered
        .iter()
        .flat_map(|one| stream::yaml(&one.objects, one.header))
        .collect())
}

fn refuse_unconfined<'a>(mut paths: impl Iterator<Item = &'a PathBuf>) -> Result<(), Diagnostic> {
    if paths.any(|path| path.has_root() || path == Path::new(STDIN)) {
        return Err(Diagnostic::error(
            Code::Usage,
            "an absolute path or `-` is not allowed under Argo CD",
        )
        .help("give paths relative to the Application's path, inside the repository"));
    }
    Ok(())
}

/// Where the repository, or the part of it that `manifest-generate-paths` names, is unpacked.
///
/// That is `_cmp_server/UUID`. A folder of that form inside the repository only narrows the fence.
/// Outside Argo CD's own server it is the folder from which the Application's path leads here.
///
/// <https://github.com/argoproj/argo-cd/blob/37ee0097cf/cmpserver/plugin/plugin.go>
fn repository_root(files: &Files) -> PathBuf {
    let here = files.working_directory();
    let is_unpacked = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        folder
            .parent()
            .is_some_and(|parent| parent.ends_with("_cmp_server"))
            && name.split('-').map(str::len).eq([8, 4, 4, 4, 12])
    };
    let leads_here = |folder: &&Path| application_path(files, folder).is_some();
    let root = here.ancestors().find(is_unpacked);
    root.or_else(|| here.ancestors().find(leads_here))
        .unwrap_or(here)
        .to_owned()
}

/// The Application's path under `root` as it is spelled, if it leads to the working directory.
fn application_path(files: &Files, root: &Path) -> Option<PathBuf> {
    let source = normalized(Path::new(&env::var_os("ARGOCD_APP_SOURCE_PATH")?));
    let path = root.join(&source);
    let is_inside = source.is_relative() && !source.starts_with("..");
    (is_inside && files.find(&path).real == files.working_directory()).then_some(path)
}

/// If the Application's path is a link, its author counts `..` from the link, and the system from
/// its target.
fn as_author_meant(path: &mut PathBuf, application: &Path, files: &Files) {
    let meant = tree::relative(
        &normalized(&application.join(&path)),
        files.working_directory(),
    );
    if path.starts_with("..") && !files.find(&meant).is_missing() {
        *path = meant;
    }
}

/// Argo CD passes `plugin.env` on with this prefix. Ignoring it would render with other settings
/// than the author meant.
fn refuse_environment() -> Result<(), Diagnostic> {
    for (key, _) in env::vars_os() {
        if let Some(name) = key.to_string_lossy().strip_prefix("ARGOCD_ENV_") {
            let cause = message!("this plugin reads no `plugin.env`, which sets {}", name);
            let help =
                "give settings under `plugin.parameters`, each as {name: NAME, string: VALUE}";
            return Err(Diagnostic::error(Code::Usage, cause).help(help));
        }
    }
    Ok(())
}

fn parameters(json: &str) -> Result<Overrides, Diagnostic> {
    // With no parameters Argo CD passes the text `null`, and with no plugin block nothing.
    let given: Option<Vec<Parameter>> =
        serde_json::from_str(if json.trim().is_empty() { "null" } else { json }).map_err(|_| {
            Diagnostic::error(
                Code::Usage,
                "ARGOCD_APP_PARAMETERS is not a JSON list of parameters",
            )
        })?;
    let mut overrides = Overrides::new();
    for Parameter {
        name,
        string,
        array,
        map,
    } in given.into_iter().flatten()
    {
        let key = if name == "namespace" {
            "installNamespace"
        } else {
            &name
        };
        let Some(&(_, shape)) = PARAMETERS.iter().find(|(allowed, _)| *allowed == key) else {
            let allowed = PARAMETERS.map(|(allowed, _)| allowed).join(", ");
            return Err(Diagnostic::error(
                Code::Usage,
                message!("{} is not a parameter of this plugin", name),
            )
            .help(message!("the parameters are {}", words(allowed))));
        };
        let pairs = map
            .into_iter()
            .flatten()
            .map(|(key, value)| format!("{key}={value}"));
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
                return Err(Diagnostic::error(
                    Code::Usage,
                    message!("the parameter {} takes one string", words(key)),
                ));
            }
        };
        overrides.insert(key.into(), value);
    }
    Ok(overrides)
}
