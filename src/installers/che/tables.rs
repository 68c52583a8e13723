//! Upstream's rules, as data. The operator compares rules in order and rewrites a role that
//! differs, so rows and values are in upstream's order and must never be sorted or merged.

use self::On::{Any, OpenShift};

#[derive(PartialEq, Eq)]
pub(crate) enum On {
    Any,
    OpenShift,
}

/// The platform, API group, resources and verbs of a rule.
pub(crate) type Row = (On, &'static str, &'static str, &'static str);

/// A ClusterRole and its binding, both named `<namespace>-<suffix>`.
pub(crate) struct ClusterGrant {
    pub suffix: &'static str,
    pub account: &'static str,
    pub rules: &'static [Row],
}

pub(crate) struct Generation {
    /// The label `app.kubernetes.io/part-of`, by which the operator finds its objects.
    pub part_of: Option<&'static str>,
    pub annotates_cluster_roles: bool,
    pub tls_job_verbs: &'static str,
    pub cluster_grants: &'static [ClusterGrant],
}

const RBAC: &str = "rbac.authorization.k8s.io";

pub(crate) const GATEWAY: &[Row] = &[(Any, "", "configmaps", "watch get list")];
pub(crate) const METRICS: &[Row] = &[(Any, "", "services endpoints pods", "get list watch")];
pub(crate) const WORKSPACE_EXEC: &[Row] = &[(Any, "", "pods/exec", "*")];
pub(crate) const WORKSPACE_VIEW: &[Row] = &[
    (Any, "", "pods", "list get"),
    (Any, "metrics.k8s.io", "pods", "list get watch"),
];

#[rustfmt::skip]
pub(crate) const V7_27: Generation = Generation {
    part_of: None,
    annotates_cluster_roles: false,
    tls_job_verbs: "create",
    cluster_grants: &[
        ClusterGrant { suffix: "cheworkspaces-namespaces-clusterrole", account: "che", rules: &[
            (Any,       "",                           "namespaces",                        "get create update"),
            (OpenShift, "project.openshift.io",       "projectrequests",                   "create update"),
            (OpenShift, "project.openshift.io",       "projects",                          "get"),
        ] },
        ClusterGrant { suffix: "cheworkspaces-clusterrole", account: "che", rules: &[
            (Any,       "",                           "serviceaccounts",                   "get create watch"),
            (Any,       "",                           "pods/exec",                         "create"),
            (Any,       "",                           "persistentvolumeclaims configmaps", "list"),
            (Any,       "",                           "secrets",                           "list create delete"),
            (Any,       "",                           "persistentvolumeclaims",            "get create watch"),
            (Any,       "",                           "pods",                              "get create list watch delete"),
            (Any,       "",                           "services",                          "create list delete"),
            (Any,       "",                           "configmaps",                        "get create delete"),
            (Any,       "",                           "events",                            "watch"),
            // The group is upstream's slip.
            (Any,       "apps",                       "secrets",                           "list"),
            (Any,       "apps",                       "deployments",                       "get create list watch patch delete"),
            (Any,       "apps",                       "replicasets",                       "list get patch delete"),
            (Any,       "extensions",                 "ingresses",                         "list create watch get delete"),
            (Any,       RBAC,                         "roles",                             "get create"),
            (Any,       RBAC,                         "rolebindings",                      "get update create"),
            (OpenShift, "route.openshift.io",         "routes",                            "list create delete"),
            (OpenShift, "authorization.openshift.io", "roles",                             "get create"),
            (OpenShift, "authorization.openshift.io", "rolebindings",                      "get update create"),
        ] },
    ],
};

#[rustfmt::skip]
pub(crate) const CURRENT: Generation = Generation {
    part_of: Some("che.eclipse.org"),
    annotates_cluster_roles: true,
    tls_job_verbs: "create get patch",
    cluster_grants: &[
        ClusterGrant { suffix: "che-gateway", account: "che-gateway", rules: &[
            (Any,       "authentication.k8s.io",      "tokenreviews",                "create"),
            (Any,       "authorization.k8s.io",       "subjectaccessreviews",        "create"),
        ] },
        ClusterGrant { suffix: "che-dashboard", account: "che-dashboard", rules: &[
            (Any,       "workspace.devfile.io",       "devworkspaces",               "create update patch get watch list delete"),
            (Any,       "workspace.devfile.io",       "devworkspacetemplates",       "create get list update patch delete"),
            (Any,       "",                           "namespaces",                  "get create update list"),
            (Any,       "org.eclipse.che",            "checlusters",                 "get list watch"),
            (Any,       "",                           "configmaps",                  "get list"),
            (Any,       "controller.devfile.io",      "devworkspaceoperatorconfigs", "get"),
        ] },
        ClusterGrant { suffix: "cheworkspaces-namespaces-clusterrole", account: "che", rules: &[
            (Any,       "",                           "namespaces",                  "get create update list"),
            (Any,       "",                           "serviceaccounts",             "get watch create"),
            (Any,       RBAC,                         "roles",                       "get create update"),
            (Any,       RBAC,                         "rolebindings",                "get create update delete"),
            (OpenShift, "project.openshift.io",       "projectrequests",             "create update"),
            (OpenShift, "project.openshift.io",       "projects",                    "get list"),
            (OpenShift, "user.openshift.io",          "groups",                      "get"),
            (OpenShift, "authorization.openshift.io", "roles",                       "get create update"),
            (OpenShift, "authorization.openshift.io", "rolebindings",                "get create update delete"),
        ] },
        ClusterGrant { suffix: "cheworkspaces-clusterrole", account: "che", rules: &[
            (Any,       "",                           "pods/exec",                   "get create"),
            (Any,       "",                           "pods/log",                    "get list watch"),
            (Any,       "",                           "pods/portforward",            "get list create"),
            (Any,       "",                           "secrets",                     "get list create update patch delete"),
            (Any,       "",                           "persistentvolumeclaims",      "get list watch create delete update patch"),
            (Any,       "",                           "pods",                        "get list watch create delete update patch"),
            (Any,       "",                           "services",                    "get list create delete update patch"),
            (Any,       "",                           "configmaps",                  "get list create update patch delete"),
            (Any,       "apps",                       "deployments",                 "get list watch create patch delete"),
            (Any,       "apps",                       "replicasets",                 "get list patch delete"),
            (Any,       "networking.k8s.io",          "ingresses",                   "get list watch create delete"),
            (Any,       "metrics.k8s.io",             "pods nodes",                  "get list watch"),
            (Any,       "",                           "namespaces",                  "get list"),
            (Any,       "",                           "events",                      "watch list"),
            (OpenShift, "route.openshift.io",         "routes",                      "get list create delete"),
            (OpenShift, "project.openshift.io",       "projects",                    "get"),
            (OpenShift, "image.openshift.io",         "imagestreams",                "get list"),
        ] },
        ClusterGrant { suffix: "cheworkspaces-devworkspace-clusterrole", account: "che", rules: &[
            (Any,       "workspace.devfile.io",       "devworkspaces devworkspacetemplates", "get create delete list update patch watch"),
        ] },
    ],
};
