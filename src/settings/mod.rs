//! The settings. One structure serves flags, `rolecast.yaml` and Argo CD's parameters.

mod file;
mod values;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

pub use file::{FILE_NAME, from_document, from_file};
pub use values::{CatalogPath, Choice, Release};

use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::rbac::validate::is_dns_label;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Kubernetes,
    Openshift,
    /// Kubernetes, with the audit's check for Amazon's aws-auth ConfigMap
    Eks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KubermaticCluster {
    Master,
    Seed,
    User,
}

/// An audit finding that has been looked at and may stay.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename = "StrictAcceptance", default)]
pub struct Acceptance {
    pub id: String,
    /// As reports print it, such as `ServiceAccount ns/name`.
    pub subject: String,
    pub reason: String,
}

/// Each field is a flag, and a camelCase key under `spec` in `rolecast.yaml`.
#[derive(Clone, Debug, Default, Args, Deserialize, Serialize)]
#[serde(rename = "StrictSettings", rename_all = "camelCase", default)]
#[command(next_help_heading = "Settings (also keys of rolecast.yaml)")]
pub struct Settings {
    /// Where CSVs install, and the namespace of other objects that have none
    #[arg(long, value_name = "NS")]
    #[serde(alias = "namespace")]
    pub install_namespace: Option<String>,

    /// Stands in for an OperatorGroup that is not in the input; '*' is all namespaces
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    #[serde(deserialize_with = "values::comma_separated")]
    pub target_namespaces: Vec<String>,

    /// Bundles or a file-based catalog to pick from; SOURCE is a Subscription's spec.source
    #[arg(long, value_name = "[SOURCE=]PATH")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub catalog: Vec<CatalogPath>,

    /// Use this bundle for the package
    #[arg(long, value_name = "PACKAGE=CSV")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub pin: Vec<Choice>,

    /// Leave out a package whose bundle is not at hand
    #[arg(long, value_name = "NAME")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub skip_package: Vec<String>,

    /// Leave out the files that match, in .gitignore's syntax
    #[arg(long, value_name = "GLOB")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub exclude: Vec<String>,

    /// Read files as they are, even under a kustomization
    #[arg(long)]
    pub raw: bool,

    /// Also write the objects that are not safe to apply beside the running installer
    #[arg(long)]
    pub all: bool,

    /// The kind of cluster
    #[arg(long, ignore_case = true)]
    pub platform: Option<Platform>,

    /// OLM's release; up to 0.26 (OpenShift 4.14) its labels are dropped [default: the latest]
    #[arg(long, value_name = "VERSION")]
    pub olm_version: Option<Release>,

    /// OLM v1's release; up to 1.2 (OpenShift 4.18) its names differ [default: the latest]
    #[arg(long, value_name = "VERSION")]
    pub olm_v1_version: Option<Release>,

    /// The bundle that a ClusterExtension has installed now, and will upgrade from
    #[arg(long, value_name = "PACKAGE=CSV")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub upgrade_from: Vec<Choice>,

    /// KOTS' release [default: the latest]
    #[arg(long, value_name = "VERSION")]
    pub kots_version: Option<Release>,

    /// KOTS is installed with --use-minimal-rbac
    #[arg(long)]
    pub kots_minimal_rbac: bool,

    /// Which of Kubermatic's clusters the RBAC is for [default: master and seed in one]
    #[arg(long, value_name = "CLUSTER", ignore_case = true)]
    pub kubermatic_cluster: Option<KubermaticCluster>,

    /// The input holds every Kubermatic Project, so the shared bindings are safe to write
    #[arg(long)]
    pub kubermatic_all_projects: bool,

    /// The Che operator's release [default: by the CheCluster's apiVersion]
    #[arg(long, value_name = "VERSION")]
    pub che_version: Option<Release>,

    /// The current Che operator's CHE_FLAVOR [default: che]
    #[arg(long, value_name = "FLAVOR")]
    pub che_flavor: Option<String>,

    /// Whether the cluster serves ServiceMonitors [default: on OpenShift]
    #[arg(long, value_name = "BOOL")]
    pub che_service_monitors: Option<bool>,

    /// The Che operator's namespace [default: openshift-operators, on Kubernetes Che's own]
    #[arg(long, value_name = "NS")]
    pub che_operator_namespace: Option<String>,

    /// The DevWorkspace Operator's namespace [default: openshift-operators]
    #[arg(long, value_name = "NS")]
    pub che_devworkspace_namespace: Option<String>,

    #[arg(skip)]
    #[serde(deserialize_with = "values::one_or_many", skip_serializing)]
    pub inputs: Vec<PathBuf>,

    #[arg(skip)]
    #[serde(skip_serializing)]
    pub out: Option<PathBuf>,

    #[arg(skip)]
    pub accept: Vec<Acceptance>,

    /// Argo CD's destination, the last resort for a namespace.
    #[arg(skip)]
    #[serde(skip)]
    pub destination_namespace: Option<String>,
}

/// Settings by their keys.
pub type Overrides = serde_json::Map<String, serde_json::Value>;

impl Settings {
    /// The settings that have a value, for laying over others.
    pub fn given(&self) -> Overrides {
        let mut given = self.by_key();
        given.retain(|_, value| !(value.is_null() || value == false || value.as_array().is_some_and(Vec::is_empty)));
        given
    }

    pub fn overridden_by(self, overrides: Overrides) -> Result<Self, Diagnostic> {
        let mut values = self.by_key();
        values.extend(overrides);
        let merged: Self = serde_json::from_value(values.into()).map_err(|error| {
            Diagnostic::error(Code::Config, message!("a setting has an invalid value: {}", words(error)))
        })?;
        merged.check()?;
        Ok(Self { inputs: self.inputs, out: self.out, destination_namespace: self.destination_namespace, ..merged })
    }

    fn by_key(&self) -> Overrides {
        match serde_json::to_value(self) {
            Ok(serde_json::Value::Object(values)) => values,
            _ => Overrides::new(),
        }
    }

    fn check(&self) -> Result<(), Diagnostic> {
        let targets = self.target_namespaces.iter().filter(|_| self.target_namespaces != ["*"]);
        let others = [&self.install_namespace, &self.che_operator_namespace, &self.che_devworkspace_namespace];
        if let Some(invalid) = others.into_iter().flatten().chain(targets).find(|name| !is_dns_label(name)) {
            return Err(Diagnostic::error(Code::Config, message!("{} is not a valid namespace", invalid))
                .help("use 1 to 63 lower-case letters, digits and inner dashes; as a target, '*' must stand alone"));
        }
        if self.olm_version.is_some_and(|release| release.0 != 0)
            || self.olm_v1_version.is_some_and(|release| release.0 != 1)
        {
            return Err(Diagnostic::error(
                Code::Config,
                "--olm-version takes a release 0.x, and --olm-v1-version a release 1.x",
            )
            .help(
                "give OLM's own release, not OpenShift's: --olm-version 0.26 for 4.14, --olm-v1-version 1.1 for 4.18",
            ));
        }
        for choices in [&self.pin, &self.upgrade_from] {
            if let Some(choice) =
                choices.iter().find(|choice| Choice::of(choices, &choice.package) != Some(&choice.csv))
            {
                return Err(Diagnostic::error(
                    Code::Config,
                    message!("two bundles are named for the package {}", choice.package),
                )
                .help("keep one"));
            }
        }
        Ok(())
    }

    /// The namespace of an object that may state its own.
    pub fn namespace_for<'a>(&'a self, own: &'a str) -> Option<&'a str> {
        Some(own)
            .filter(|own| !own.is_empty())
            .or(self.install_namespace.as_deref())
            .or(self.destination_namespace.as_deref())
    }

    pub fn skips(&self, package: &str) -> bool {
        self.skip_package.iter().any(|skipped| skipped == package)
    }

    pub fn is_openshift(&self) -> bool {
        self.platform == Some(Platform::Openshift)
    }
}

/// What a run is for, which decides the side to err on where the input does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Never grant more than the installer would.
    Render,
    /// Never show less than it would.
    Report,
}

impl Purpose {
    /// `render` refuses to guess. A report goes on, and says what it `assumed`.
    pub fn guess(self, refusal: Diagnostic, assumed: crate::diagnostic::Message) -> Diagnostic {
        match self {
            Purpose::Render => refusal,
            Purpose::Report => Diagnostic { places: refusal.places, ..Diagnostic::assumption(refusal.code, assumed) },
        }
    }
}
