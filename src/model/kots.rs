//! The KOTS Application.

use serde::Deserialize;

pub(crate) const API_VERSION: &str = "kots.io/v1beta1";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Application {
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    #[serde(rename = "requireMinimalRBACPrivileges")]
    pub require_minimal: bool,
    #[serde(rename = "supportMinimalRBACPrivileges")]
    pub support_minimal: bool,
    pub additional_namespaces: Vec<String>,
    pub min_kots_version: String,
    pub target_kots_version: String,
}

impl Spec {
    pub fn rbac_fields(&self) -> (bool, bool, &[String]) {
        (
            self.require_minimal,
            self.support_minimal,
            &self.additional_namespaces,
        )
    }
}
