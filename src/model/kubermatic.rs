//! The objects of the Kubermatic Kubernetes Platform (KKP).

use serde::Deserialize;

use super::core::Metadata;

pub(crate) const GROUP: &str = "kubermatic.k8c.io";
pub(crate) const OLD_GROUP: &str = "kubermatic.k8s.io";

/// The owned kinds, and then others whose presence tells the generation.
pub(crate) const KINDS: &[&str] = &[
    "Project",
    "Cluster",
    "UserSSHKey",
    "UserProjectBinding",
    "User",
    "ExternalCluster",
    "ClusterTemplateInstance",
    "ResourceQuota",
    "GroupProjectBinding",
    "ClusterBackupStorageLocation",
    "Addon",
    "ClusterTemplate",
    "Preset",
    "Seed",
];

/// Any KKP object. No two kinds give one of these fields different types.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KkpObject {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    #[serde(rename = "projectID")]
    pub project_id: String,
    #[serde(rename = "projectId")]
    pub old_project_id: String,
    pub project: String,
    pub email: String,
    pub user_email: String,
    pub group: String,
    pub role: String,
    pub replicas: i64,
    pub mla: Mla,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mla {
    pub monitoring_enabled: bool,
    pub logging_enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub namespace_name: String,
}
