//! The ClusterServiceVersion.
//!
//! Fields that start with `_` play no part in RBAC. They are here because OLM refuses a CSV in
//! which they have the wrong type, most often through a number that lacks its quotes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::core::Text;
use super::workload::Workload;
use crate::rbac::{Labels, Rules};
use crate::yaml::{Located, Node};

/// ACM policies and the like describe the CSV that they wait for: a status, and nothing to install.
pub(super) fn is_health_check(csv: &Node) -> bool {
    let has_install = |spec: &Node| {
        spec.entries()
            .iter()
            .any(|entry| entry.key.eq_ignore_ascii_case("install"))
    };
    let mut specs = csv
        .entries()
        .iter()
        .filter(|entry| entry.key.eq_ignore_ascii_case("spec"));
    csv.get("status").is_some() && !specs.any(|spec| has_install(&spec.node))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Csv {
    pub metadata: Metadata,
    pub spec: Spec,
    /// Of any shape, since OLM takes none from a bundle.
    status: serde_json::Value,
    #[serde(skip)]
    pub workloads: Vec<Arc<Workload>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub annotations: Labels,
    labels: std::collections::BTreeMap<String, Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub version: String,
    pub replaces: String,
    pub skips: Vec<String>,
    pub install: Located<NamedInstallStrategy>,
    pub install_modes: Vec<ListedMode>,
    #[serde(rename = "customresourcedefinitions")]
    pub crds: Apis,
    #[serde(rename = "apiservicedefinitions")]
    pub api_services: Apis,
    #[serde(rename = "webhookdefinitions")]
    pub webhooks: Vec<Located<Webhook>>,
    #[serde(rename = "displayName")]
    _display_name: Text,
    #[serde(rename = "description")]
    _description: Text,
    #[serde(rename = "maturity")]
    _maturity: Text,
    #[serde(rename = "minKubeVersion")]
    _min_kube_version: Text,
    #[serde(rename = "keywords")]
    _keywords: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename = "StrictInstall", default)]
pub struct NamedInstallStrategy {
    pub strategy: Option<String>,
    pub spec: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(rename = "StrictStrategy", rename_all = "camelCase", default)]
pub struct Strategy {
    pub permissions: Vec<Located<Permission>>,
    pub cluster_permissions: Vec<Located<Permission>>,
    pub deployments: Vec<Deployment>,
}

/// Serializes as Go's does, because OLM hashes that JSON.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename = "StrictPermission", rename_all = "camelCase", default)]
pub struct Permission {
    pub service_account_name: String,
    pub rules: Option<Rules>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Deployment {
    pub name: String,
    spec: DeploymentSpec,
}

impl Deployment {
    /// The older `serviceAccount` field is not consulted.
    pub fn account(&self) -> &str {
        or_default_account(&self.spec.template.spec.service_account_name)
    }
}

pub(crate) fn or_default_account(name: &str) -> &str {
    if name.is_empty() { "default" } else { name }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentSpec {
    template: PodTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PodSpec {
    service_account_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ListedMode {
    #[serde(rename = "type")]
    name: String,
    supported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstallMode {
    OwnNamespace,
    SingleNamespace,
    MultiNamespace,
    AllNamespaces,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Apis {
    pub owned: Vec<Located<ApiDescription>>,
    pub required: Vec<ApiDescription>,
}

/// A CRD, whose `name` is `resource.group`, or an APIService, which has a `group`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ApiDescription {
    pub name: String,
    pub group: String,
    pub version: String,
    pub kind: String,
    pub deployment_name: String,
}

impl ApiDescription {
    pub fn resource_and_group(&self, is_crd: bool) -> (&str, &str) {
        if is_crd {
            self.name.split_once('.').unwrap_or((&self.name, ""))
        } else {
            (&self.name, &self.group)
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Webhook {
    #[serde(rename = "type")]
    pub kind: String,
    pub generate_name: String,
    pub deployment_name: String,
    pub rules: Vec<WebhookRule>,
    #[serde(rename = "conversionCRDs")]
    pub conversion_crds: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WebhookRule {
    pub api_groups: Vec<String>,
    pub resources: Vec<String>,
}

impl Csv {
    /// operator-sdk keeps a CSV with an empty strategy as the base from which it generates the real
    /// one.
    pub fn is_sdk_base(&self) -> bool {
        self.spec.install.strategy.as_deref() == Some("")
    }

    /// OLM puts a copy into each target namespace, and installs nothing for one.
    /// These are the signs of `IsCopied` in operator-framework/api.
    pub fn is_copy(&self) -> bool {
        let (own, home) = (
            &self.metadata.namespace,
            self.annotation("olm.operatorNamespace"),
        );
        self.is_labelled_as_copy()
            || self.status["reason"] == "Copied"
            || (!own.is_empty() && !home.is_empty() && own != home)
    }

    /// The other signs need not last when the file is applied.
    pub fn is_labelled_as_copy(&self) -> bool {
        self.metadata.labels.contains_key("olm.copiedFrom")
    }

    pub fn strategy(&self) -> &Strategy {
        &self.spec.install.spec
    }

    pub fn supports(&self, mode: InstallMode) -> bool {
        let name = format!("{mode:?}");
        self.spec
            .install_modes
            .iter()
            .any(|listed| listed.supported && listed.name == name)
    }

    /// For messages, such as `OwnNamespace, AllNamespaces`.
    pub fn supported_modes(&self) -> String {
        let all = [
            InstallMode::OwnNamespace,
            InstallMode::SingleNamespace,
            InstallMode::MultiNamespace,
            InstallMode::AllNamespaces,
        ];
        let supported: Vec<String> = all
            .iter()
            .filter(|mode| self.supports(**mode))
            .map(|mode| format!("{mode:?}"))
            .collect();
        if supported.is_empty() {
            "no install mode".into()
        } else {
            supported.join(", ")
        }
    }

    /// Each API that the operator provides, and whether it is a CRD.
    pub fn owned_apis(&self) -> impl Iterator<Item = (&Located<ApiDescription>, bool)> {
        let crds = self.spec.crds.owned.iter().map(|api| (api, true));
        crds.chain(self.spec.api_services.owned.iter().map(|api| (api, false)))
    }

    pub fn annotation(&self, key: &str) -> &str {
        self.metadata.annotations.value(key)
    }
}

/// A CSV's name without its version: `etcdoperator` of `etcdoperator.v0.9.4`.
pub(crate) fn name_stem(name: &str) -> &str {
    let starts_version = |at: &usize| {
        let rest = &name[*at..];
        let digits = rest
            .strip_prefix(".v")
            .or(rest.strip_prefix('.'))
            .unwrap_or_default();
        let dashed = rest.strip_prefix("-v").filter(|version| {
            version
                .split('-')
                .next()
                .is_some_and(|part| part.matches('.').count() == 2)
        });
        [digits, dashed.unwrap_or_default()]
            .iter()
            .any(|version| version.starts_with(|c: char| c.is_ascii_digit()))
    };
    &name[..name
        .match_indices(['.', '-'])
        .map(|(at, _)| at)
        .find(starts_version)
        .unwrap_or(name.len())]
}
