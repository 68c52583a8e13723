//! The CheCluster, in both of its API versions. Their fields do not overlap.

use serde::Deserialize;

use crate::rbac::Labels;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CheCluster {
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    // org.eclipse.che/v1
    pub server: Server,
    pub auth: Auth,
    pub k8s: K8s,
    pub metrics: Switch,
    pub dev_workspace: Switch,
    // org.eclipse.che/v2
    pub components: Components,
    pub networking: Networking,
    pub dev_environments: DevEnvironments,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Server {
    pub che_flavor: String,
    pub che_cluster_roles: String,
    pub che_workspace_cluster_role: String,
    #[serde(rename = "cheHostTLSSecret")]
    pub che_host_tls_secret: String,
    pub custom_che_properties: Labels,
    pub server_exposure_strategy: String,
    pub tls_support: bool,
    pub workspace_namespace_default: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Auth {
    #[serde(rename = "openShiftoAuth")]
    pub openshift_oauth: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct K8s {
    pub ingress_domain: String,
    pub single_host_exposure_type: String,
    pub tls_secret_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Switch {
    pub enable: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Components {
    pub che_server: CheServer,
    pub metrics: Switch,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CheServer {
    pub cluster_roles: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Networking {
    pub domain: String,
    pub tls_secret_name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DevEnvironments {
    pub disable_container_build_capabilities: Option<bool>,
    pub disable_container_run_capabilities: Option<bool>,
    pub container_build_configuration: Capability,
    pub container_run_configuration: Capability,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Capability {
    #[serde(rename = "openShiftSecurityContextConstraint")]
    pub constraint: String,
}
