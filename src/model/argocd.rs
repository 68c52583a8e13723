//! The `ArgoCD` object, of the Argo CD operator and of OpenShift GitOps.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::yaml::Node;

/// On a Namespace, it names the namespace of the instance that gets roles there.
pub(crate) const MANAGED_BY: &str = "argocd.argoproj.io/managed-by";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ArgoCd {
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub controller: Component,
    pub server: Component,
    pub redis: Component,
    pub application_set: Option<Component>,
    pub notifications: Component,
    pub sso: Sso,
    pub rbac: OwnRbac,
    /// Where `v1alpha1` had what is now under `sso`.
    pub dex: Option<IgnoredAny>,
    pub default_cluster_scoped_role_disabled: bool,
    pub aggregated_cluster_roles: bool,
    pub web_terminal_enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Component {
    pub enabled: Option<bool>,
}

/// Argo CD's own access control, which names OpenShift's Groups.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OwnRbac {
    pub policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Sso {
    pub provider: String,
}

/// The settings that make the operator create roles which are not computed.
pub(super) fn further_roles(instance: &Node) -> Option<Vec<u64>> {
    let lists: [&[&str]; 4] = [
        &["spec", "sourceNamespaces"],
        &["spec", "applicationSet", "sourceNamespaces"],
        &["spec", "notifications", "sourceNamespaces"],
        &["spec", "namespaceManagement"],
    ];
    let switches: [&[&str]; 3] = [
        &["spec", "imageUpdater", "enabled"],
        &["spec", "argoCDAgent", "agent", "enabled"],
        &["spec", "argoCDAgent", "principal", "enabled"],
    ];
    let mut pieces = Vec::new();
    for path in lists {
        let items = instance.at(path).into_iter().flat_map(Node::children);
        pieces.extend(items.map(|item| piece(path, item)));
    }
    for path in switches {
        let on = instance.at(path).filter(|value| value.is_true());
        pieces.extend(on.map(|value| piece(path, value)));
    }
    if pieces.is_empty() {
        None
    } else {
        Some(pieces)
    }
}

/// The settings that say who may log in to the instance, and direct its controller.
pub(super) fn own_access_control(instance: &Node) -> Option<Vec<u64>> {
    let paths: [&[&str]; 13] = [
        &["spec", "rbac"],
        &["spec", "localUsers"],
        &["spec", "oidcConfig"],
        &["spec", "usersAnonymousEnabled"],
        &["spec", "sso", "provider"],
        &["spec", "sso", "dex", "config"],
        &["spec", "sso", "dex", "groups"],
        &["spec", "sso", "dex", "openShiftOAuth"],
        &["spec", "disableAdmin"],
        &["spec", "server", "extraCommandArgs"],
        &["spec", "server", "env"],
        &["spec", "repo", "mountsatoken"],
        &["spec", "repo", "serviceaccount"],
    ];
    let stated = paths
        .iter()
        .filter_map(|path| Some(piece(path, instance.at(path)?)));
    let extra = instance
        .at(&["spec", "extraConfig"])
        .into_iter()
        .flat_map(Node::entries);
    let extra = extra.filter(|entry| {
        let sections = ["accounts.", "admin.", "dex.", "oidc.", "users."];
        sections
            .iter()
            .any(|section| entry.key.starts_with(section))
    });
    Some(
        stated
            .chain(extra.map(|entry| piece(&[&entry.key], &entry.node)))
            .collect(),
    )
}

/// The roles of an AppProject let others direct the controller too.
pub(super) fn project_roles(project: &Node) -> Option<Vec<u64>> {
    let roles = project.at(&["spec", "roles"])?.children();
    Some(roles.map(Node::digest).collect())
}

fn piece(path: &[&str], value: &Node) -> u64 {
    Node::list(
        path.iter()
            .map(|key| Node::text(key))
            .chain([value.clone()]),
    )
    .digest()
}
