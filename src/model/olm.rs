//! The objects that ask OLM for a package, say where it works, and describe its catalogs.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Document;
use super::core::Metadata;
use crate::rbac::selector;
use crate::yaml::KeyCase;

pub(crate) const V0_GROUP: &str = "operators.coreos.com";
pub(crate) const V1_GROUP: &str = "olm.operatorframework.io";

/// The kinds beside RBAC that OLM v0 can install from a bundle. Any other fails the InstallPlan.
///
/// <https://github.com/operator-framework/operator-lifecycle-manager/blob/992bb09/pkg/controller/operators/catalog/supportedresources.go>
pub(crate) const V0_INSTALLABLE: [&str; 15] = [
    "ConfigMap",
    "ConsoleCLIDownload",
    "ConsoleLink",
    "ConsolePlugin",
    "ConsoleQuickStart",
    "ConsoleYAMLSample",
    "CustomResourceDefinition",
    "NetworkPolicy",
    "PodDisruptionBudget",
    "PriorityClass",
    "PrometheusRule",
    "Secret",
    "Service",
    "ServiceMonitor",
    "VerticalPodAutoscaler",
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Subscription {
    pub metadata: Metadata,
    pub spec: SubscriptionSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename = "StrictSubscription", rename_all = "camelCase", default)]
pub struct SubscriptionSpec {
    #[serde(rename = "name")]
    pub package: String,
    pub channel: String,
    pub source: String,
    pub source_namespace: String,
    #[serde(rename = "startingCSV")]
    pub starting_csv: String,
    pub install_plan_approval: String,
    /// Of any shape, since only one operator's matters.
    pub config: serde_json::Value,
}

impl SubscriptionSpec {
    pub fn is_manual(&self) -> bool {
        self.install_plan_approval.eq_ignore_ascii_case("Manual")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClusterExtension {
    pub metadata: Metadata,
    pub spec: ExtensionSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ExtensionSpec {
    pub namespace: String,
    pub service_account: AccountReference,
    pub source: ExtensionSource,
    pub config: ExtensionConfig,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AccountReference {
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ExtensionSource {
    pub catalog: CatalogFilter,
}

#[derive(Default, Deserialize)]
#[serde(rename = "StrictCatalogFilter", rename_all = "camelCase", default)]
pub struct CatalogFilter {
    pub package_name: String,
    pub version: String,
    pub channels: Vec<String>,
    pub selector: LabelSelector,
    pub upgrade_constraint_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ExtensionConfig {
    pub inline: BTreeMap<String, serde_json::Value>,
}

/// A CatalogSource or a ClusterCatalog.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CatalogObject {
    pub metadata: Metadata,
    pub spec: CatalogSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CatalogSpec {
    pub priority: i64,
    pub availability_mode: String,
    /// A CatalogSource's.
    source_type: String,
    image: String,
    grpc_pod_config: PodConfig,
    /// A ClusterCatalog's.
    source: CatalogOrigin,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PodConfig {
    extract_content: ExtractContent,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ExtractContent {
    catalog_dir: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CatalogOrigin {
    image: ImageOrigin,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ImageOrigin {
    r#ref: String,
}

impl CatalogObject {
    /// Empty for a server or a ConfigMap. A template is filled in on the cluster, and wins.
    pub fn image(&self) -> &str {
        if matches!(&*self.spec.source_type, "configmap" | "internal") {
            return "";
        }
        let candidates = [
            self.metadata.annotations.value("olm.catalogImageTemplate"),
            &self.spec.image,
            &self.spec.source.image.r#ref,
        ];
        candidates
            .into_iter()
            .find(|image| !image.is_empty())
            .unwrap_or_default()
    }

    /// Empty if the image's label decides.
    pub fn folder(&self) -> &str {
        &self.spec.grpc_pod_config.extract_content.catalog_dir
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OperatorGroup {
    pub metadata: Metadata,
    pub spec: GroupSpec,
}

impl OperatorGroup {
    /// For messages. The API server completes a `generateName`.
    pub(crate) fn label(&self) -> String {
        match (&*self.metadata.name, &self.metadata.generate_name) {
            ("", prefix) => format!("{prefix}*"),
            (name, _) => name.into(),
        }
    }
}

impl Document<OperatorGroup> {
    /// Its selector, if it has one that can tell Namespaces apart.
    pub(crate) fn selector(&self) -> Option<&LabelSelector> {
        let chosen = &self.read(KeyCase::Exact).ok()?.value.spec.selector;
        if selector::is_empty(chosen) {
            None
        } else {
            Some(chosen)
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename = "StrictGroup", rename_all = "camelCase", default)]
pub struct GroupSpec {
    pub target_namespaces: Vec<String>,
    pub selector: LabelSelector,
    #[serde(rename = "staticProvidedAPIs")]
    pub static_provided_apis: bool,
    pub service_account_name: String,
    #[serde(rename = "upgradeStrategy")]
    _upgrade_strategy: IgnoredAny,
}
