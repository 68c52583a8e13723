//! RBAC as it is written in a bundle or in the input.

use k8s_openapi::api::core::v1::{LocalObjectReference, ObjectReference};
use k8s_openapi::api::rbac::v1::{AggregationRule, RoleRef, Subject};
use serde::Deserialize;

use super::core::Metadata;
use crate::rbac::{API_GROUP, AccountFields, Body, Identity, Kind, Object, Origin, Rules};

/// Annotations that steer the tool which delivered the input, and would misdirect it on the output.
const HOST_ANNOTATIONS: [&str; 5] = [
    "argocd.argoproj.io/",
    "config.k8s.io/",
    "config.kubernetes.io/",
    "internal.config.kubernetes.io/",
    "kustomize.config.k8s.io/",
];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RoleOrBinding {
    pub metadata: Metadata,
    pub rules: Rules,
    pub aggregation_rule: Option<AggregationRule>,
    pub role_ref: RoleRef,
    pub subjects: Vec<Subject>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ServiceAccount {
    pub metadata: Metadata,
    pub automount_service_account_token: Option<bool>,
    image_pull_secrets: Vec<LocalObjectReference>,
    secrets: Vec<ObjectReference>,
}

impl RoleOrBinding {
    /// The object as the API server would store it in `namespace`.
    pub fn to_object(&self, kind: &str, namespace: &str, origin: Origin) -> Object {
        let kind = Kind::from_name(kind).unwrap_or_default();
        let body = match kind {
            Kind::RoleBinding | Kind::ClusterRoleBinding => {
                let mut role = self.role_ref.clone();
                if role.api_group.is_empty() {
                    role.api_group = API_GROUP.into();
                }
                Body::Binding {
                    role,
                    subjects: self.subjects.iter().map(with_defaults).collect(),
                }
            }
            _ => {
                let aggregation = if kind == Kind::ClusterRole {
                    self.aggregation_rule.clone()
                } else {
                    None
                };
                Body::Role {
                    rules: self.rules.clone(),
                    aggregation,
                }
            }
        };
        object(kind, namespace, &self.metadata, body, origin)
    }
}

impl ServiceAccount {
    pub fn to_object(&self, namespace: &str, origin: Origin) -> Object {
        let fields = AccountFields {
            automount_token: self.automount_service_account_token,
            image_pull_secrets: self.image_pull_secrets.clone(),
            secrets: self.secrets.clone(),
        };
        object(
            Kind::ServiceAccount,
            namespace,
            &self.metadata,
            Body::Account(fields),
            origin,
        )
    }
}

fn object(kind: Kind, namespace: &str, metadata: &Metadata, body: Body, origin: Origin) -> Object {
    let mut annotations = metadata.annotations.clone();
    annotations.retain(|key, _| {
        !HOST_ANNOTATIONS
            .iter()
            .any(|prefix| key.starts_with(prefix))
    });
    let id = Identity::new(kind, namespace, &metadata.name);
    Object {
        id,
        labels: metadata.labels.clone(),
        annotations,
        body,
        origin,
    }
}

fn with_defaults(subject: &Subject) -> Subject {
    let filled = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let default_group = (subject.kind != "ServiceAccount").then(|| API_GROUP.into());
    Subject {
        api_group: filled(&subject.api_group).or(default_group),
        namespace: filled(&subject.namespace),
        ..subject.clone()
    }
}
