//! The rules of each component, as (API group, resources, verbs).
//!
//! <https://github.com/argoproj-labs/argocd-operator/blob/cf5d1c0236/controllers/argocd/policyrule.go>
//! <https://github.com/redhat-developer/gitops-operator/blob/5a448d94d1/controllers/argocd/openshift/openshift.go>

use crate::rbac::Rule;

/// A resource may end in `=name`. The group [`URLS`] makes it a URL.
pub(super) type Table = &'static [(&'static str, &'static str, &'static str)];

const URLS: &str = "URLs";
const ARGO: &str = "argoproj.io";
const LEASES: &str = "coordination.k8s.io";
const READ: &str = "get list watch";
const MANAGE: &str = "create delete get list patch update watch";

pub(super) fn rules(table: Table) -> impl Iterator<Item = Rule> {
    table.iter().map(
        |&(group, resources, verbs)| match resources.split_once('=') {
            _ if group == URLS => Rule {
                non_resource_urls: vec![resources.into()],
                verbs: Rule::new("", "", verbs).verbs,
                ..Rule::default()
            },
            Some((resource, name)) => Rule::new(group, resource, verbs).named(name),
            None => Rule::new(group, resources, verbs),
        },
    )
}

/// The community operator's, in a namespace and cluster-wide.
pub(super) const CONTROLLER: Table = &[("*", "*", "*"), ("", "serviceaccounts", "impersonate")];

/// OpenShift GitOps adds the rules of `admin` to these.
pub(super) const GITOPS_CONTROLLER: Table = &[
    ("*", "*", READ),
    ("monitoring.coreos.com", "*", "*"),
    (
        ARGO,
        "applications applicationsets appprojects argocds",
        "*",
    ),
];

pub(super) const GITOPS_CONTROLLER_CLUSTER: Table = &[
    ("*", "*", READ),
    (URLS, "*", "get list"),
    ("operators.coreos.com", "*", "*"),
    ("operator.openshift.io", "*", "*"),
    ("user.openshift.io", "*", "*"),
    ("config.openshift.io", "*", "*"),
    ("console.openshift.io", "*", "*"),
    (
        "",
        "namespaces persistentvolumeclaims persistentvolumes configmaps",
        "*",
    ),
    ("rbac.authorization.k8s.io", "*", "*"),
    ("storage.k8s.io", "*", "*"),
    ("machine.openshift.io", "*", "*"),
    ("machineconfiguration.openshift.io", "*", "*"),
    ("compliance.openshift.io", "scansettingbindings", "*"),
    ("", "serviceaccounts", "impersonate"),
];

/// With `aggregatedClusterRoles`, all that the controller has until somebody labels more.
pub(super) const CONTROLLER_VIEW: Table = &[("*", "*", READ), (URLS, "*", "get list")];

pub(super) const SERVER: Table = &[
    ("*", "*", "get patch delete"),
    ("", "secrets configmaps", MANAGE),
    (ARGO, "applications applicationsets appprojects", MANAGE),
    ("", "events", "create list"),
    (
        "batch",
        "jobs cronjobs cronjobs/finalizers",
        "create update",
    ),
];

pub(super) const WEB_TERMINAL: Table = &[("", "pods/exec", "create")];

pub(super) const SERVER_CLUSTER: Table = &[
    ("*", "*", "get delete patch"),
    (ARGO, "applications applicationsets", "list watch"),
    ("", "events", "list"),
    (
        "batch",
        "jobs cronjobs cronjobs/finalizers",
        "create update",
    ),
];

pub(super) const DEX: Table = &[("", "secrets configmaps", READ)];
pub(super) const REDIS: Table = &[("", "secrets", READ)];
pub(super) const REDIS_HA: Table = &[("", "endpoints", "get"), ("", "secrets", READ)];

/// Both of Redis' roles get this on OpenShift.
pub(super) const RESTRICTED_SCC: Table = &[(
    "security.openshift.io",
    "securitycontextconstraints=restricted-v2",
    "use",
)];

pub(super) const APPLICATION_SET: Table = &[
    (
        ARGO,
        "applications applicationsets applicationsets/finalizers",
        MANAGE,
    ),
    (ARGO, "applicationsets/status", "get patch update"),
    (ARGO, "appprojects", READ),
    ("", "events", "create get list patch watch"),
    ("", "configmaps", MANAGE),
    ("", "secrets", READ),
    ("apps", "deployments", READ),
    ("extensions", "deployments", READ),
    (LEASES, "leases", MANAGE),
];

pub(super) const APPLICATION_SET_CLUSTER: Table = &[
    (
        ARGO,
        "applications applicationsets applicationsets/finalizers",
        MANAGE,
    ),
    (ARGO, "appprojects", READ),
    (ARGO, "applicationsets/status", "get patch update"),
    ("", "events", "create get list patch watch"),
    ("", "secrets configmaps", READ),
    (LEASES, "leases", "create"),
    (
        LEASES,
        "leases=58ac56fa.applicationsets.argoproj.io",
        "get update create",
    ),
];

pub(super) const NOTIFICATIONS: Table = &[
    (
        ARGO,
        "applications appprojects",
        "get list patch update watch",
    ),
    ("", "configmaps secrets", "list watch"),
    ("", "configmaps=argocd-notifications-cm", "get"),
    ("", "secrets=argocd-notifications-secret", "get"),
];

pub(super) const NOTIFICATIONS_CLUSTER: Table = &[
    (ARGO, "applications", "list watch"),
    ("", "configmaps secrets", "list watch"),
];

/// What OpenShift GitOps gives the platform's Prometheus, beside each instance.
pub(super) const METRICS: Table = &[("", "endpoints services pods", READ)];

/// OpenShift GitOps' own service for the console.
pub(super) const BACKEND: Table = &[(ARGO, "applications", READ), ("", "secrets", READ)];
