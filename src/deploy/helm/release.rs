//! A chart with all that it is rendered with.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::Chart;
use crate::deploy::Gap;
use crate::fingerprint::Fingerprint;
use crate::rbac::resources;
use crate::settings::Settings;
use crate::tree::{Entry, Files};

pub(crate) struct Release {
    pub chart: Arc<Chart>,
    pub name: String,
    pub namespace: String,
    /// Weakest first.
    pub values: Vec<Values>,
    pub parameters: Vec<Parameter>,
    pub capabilities: Capabilities,
    /// The chart's own `values.yaml` does not count.
    pub drops_defaults: bool,
    pub skips_crds: bool,
    /// Each is a list of kustomize patches.
    pub post_renderers: Vec<Value>,
    /// Helm's errors may quote a value, so they are not shown.
    pub has_secret_values: bool,
    /// Words by which a template may render otherwise on a real cluster.
    pub unknowns: &'static [&'static str],
    fingerprint: OnceLock<Fingerprint>,
}

pub(crate) enum Values {
    File(Box<Files>, Entry),
    Text(String),
}

pub(crate) enum Parameter {
    /// `KEY=VALUE`, as `--set` takes it.
    Typed(String),
    Text(String),
    File(String, Values),
}

/// What the cluster serves. Helm's own default moves with its version, and has no kinds.
#[derive(Clone, Default, Hash)]
pub(crate) struct Capabilities {
    pub kube_version: String,
    /// Beyond Kubernetes' own.
    pub api_versions: Vec<String>,
    pub is_openshift: bool,
}

impl Capabilities {
    pub(crate) fn of(settings: &Settings) -> Self {
        Self {
            kube_version: settings
                .deploy
                .kube_version
                .map(|release| release.to_string())
                .unwrap_or_default(),
            api_versions: settings.deploy.api_versions.clone(),
            is_openshift: settings.facts.is_openshift(),
        }
    }

    pub(super) fn kube_version(&self) -> &str {
        if self.kube_version.is_empty() {
            "1.34.0"
        } else {
            &self.kube_version
        }
    }

    pub(super) fn all_api_versions(&self) -> Vec<String> {
        let mut all: Vec<String> = include_str!("api-versions.txt")
            .lines()
            .map(String::from)
            .collect();
        if self.is_openshift {
            all.extend(OPENSHIFT_KINDS.map(String::from));
            let own = resources::OPENSHIFT
                .iter()
                .filter(|known| known.group.ends_with(".openshift.io"));
            all.extend(own.map(|known| format!("{}/v1", known.group)));
        }
        all.extend_from_slice(&self.api_versions);
        // With each kind comes its group and version.
        let kinds = all
            .iter()
            .filter_map(|one| one.rsplit_once('/'))
            .filter(|(_, kind)| kind.starts_with(char::is_uppercase));
        let versions: Vec<String> = kinds.map(|(version, _)| version.into()).collect();
        all.extend(versions);
        all.sort();
        all.dedup();
        all
    }
}

/// Those that charts ask for.
const OPENSHIFT_KINDS: [&str; 4] = [
    "monitoring.coreos.com/v1/ServiceMonitor",
    "project.openshift.io/v1/Project",
    "route.openshift.io/v1/Route",
    "security.openshift.io/v1/SecurityContextConstraints",
];

impl Values {
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        match self {
            Self::File(files, entry) => files.fingerprint(entry),
            Self::Text(text) => Fingerprint::of(text),
        }
    }

    fn identity(&self) -> Fingerprint {
        match self {
            Self::File(files, entry) => Fingerprint::of(files.location(&entry.path)),
            text => text.fingerprint(),
        }
    }
}

impl Release {
    /// Under Argo CD, `lookup` finds nothing either.
    pub(crate) const UNKNOWN_TO_ARGO_CD: &[&str] = &["APIVersions.Has"];
    pub(crate) const UNKNOWN_TO_HELM: &[&str] = &[
        "APIVersions.Has",
        "lookup ",
        ".IsUpgrade",
        ".IsInstall",
        ".Release.Revision",
    ];
    /// Nothing says which values it is installed with.
    pub(crate) const UNKNOWN_VALUES: &[&str] =
        &["if ", "range ", "with ", "include ", "template ", "toYaml"];

    pub(crate) fn new(
        chart: Arc<Chart>,
        name: &str,
        namespace: &str,
        capabilities: Capabilities,
    ) -> Self {
        Self {
            chart,
            name: name.into(),
            namespace: if namespace.is_empty() {
                "default"
            } else {
                namespace
            }
            .into(),
            values: Vec::new(),
            parameters: Vec::new(),
            capabilities,
            drops_defaults: false,
            skips_crds: false,
            post_renderers: Vec::new(),
            has_secret_values: false,
            unknowns: Self::UNKNOWN_TO_HELM,
            fingerprint: OnceLock::new(),
        }
    }

    pub(crate) fn inputs(&self) -> Vec<(&Files, &Entry)> {
        let of_parameters = self
            .parameters
            .iter()
            .filter_map(|parameter| match parameter {
                Parameter::File(_, values) => Some(values),
                _ => None,
            });
        let of_values = self
            .values
            .iter()
            .chain(of_parameters)
            .filter_map(|values| match values {
                Values::File(files, entry) => Some((&**files, entry)),
                Values::Text(_) => None,
            });
        self.chart
            .contents
            .iter()
            .map(|(_, file)| (&self.chart.files, file))
            .chain(of_values)
            .collect()
    }

    /// Its values that are in no file.
    pub(crate) fn inline_text(&self) -> String {
        let values = self.values.iter().filter_map(|values| match values {
            Values::Text(text) => Some(text.as_str()),
            Values::File(..) => None,
        });
        let parameters = self
            .parameters
            .iter()
            .filter_map(|parameter| match parameter {
                Parameter::Typed(text) | Parameter::Text(text) => Some(text.as_str()),
                Parameter::File(..) => None,
            });
        values.chain(parameters).collect()
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        *self.fingerprint.get_or_init(|| {
            let contents = self.chart.contents.iter();
            let chart: Vec<_> = contents
                .map(|(path, file)| (path, self.chart.files.fingerprint(file)))
                .collect();
            self.hashed(chart, Values::fingerprint)
        })
    }

    pub(crate) fn identity(&self) -> Fingerprint {
        self.hashed(&self.chart.at, Values::identity)
    }

    fn hashed(&self, chart: impl Hash, of_values: fn(&Values) -> Fingerprint) -> Fingerprint {
        let parameter = |parameter: &Parameter| match parameter {
            Parameter::Typed(text) => Fingerprint::of((0, text)),
            Parameter::Text(text) => Fingerprint::of((1, text)),
            Parameter::File(key, values) => Fingerprint::of((key, of_values(values))),
        };
        let values: Vec<_> = self
            .values
            .iter()
            .map(of_values)
            .chain(self.parameters.iter().map(parameter))
            .collect();
        let flags = (self.drops_defaults, self.skips_crds, self.has_secret_values);
        Fingerprint::of((
            chart,
            &self.name,
            &self.namespace,
            values,
            &self.capabilities,
            flags,
            &self.post_renderers,
        ))
    }

    pub(crate) fn gaps(&self) -> Vec<Gap> {
        let (chart, mut gaps) = (&self.chart, Vec::new());
        for (dependency, reason) in &chart.remote {
            let defaults = chart
                .contents
                .iter()
                .filter(|(path, _)| path.ends_with("values.yaml"));
            let defaults: Vec<_> = defaults
                .map(|(_, file)| chart.files.fingerprint(file))
                .collect();
            let content = self.hashed((dependency, defaults), Values::fingerprint);
            gaps.push(Gap::new(reason.clone(), content));
        }
        gaps.extend(self.other_renderings());
        gaps
    }
}
