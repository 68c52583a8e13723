//! Upstream's rules, as data. A new release is a new [`Generation`] and a change of `releases` in
//! the rows.

use std::ops::RangeInclusive;

use crate::model::kubermatic;

/// The minor versions of KKP 2 that a row holds for.
pub(crate) type Releases = RangeInclusive<u32>;

const BOTH: Releases = 14..=u32::MAX;
const OLD: Releases = 14..=14;
const CURRENT: Releases = 29..=u32::MAX;

pub(crate) struct Generation {
    pub minor: u32,
    pub api_group: &'static str,
    /// How many of [`PREFIXES`] exist.
    pub prefixes: usize,
    pub full: &'static str,
    pub edit: &'static str,
    pub role_label: Option<&'static str>,
    pub user_prefix: &'static str,
    pub secret_prefixes: &'static [&'static str],
    /// Namespaces other than [`HOME_NAMESPACE`] in which namespaced kinds count.
    pub namespace_prefixes: &'static [&'static str],
    /// Whether an object of this kind with this `worker-name` label is skipped.
    pub skips_worker: fn(kind: &str, worker: &str) -> bool,
    /// Whether other controllers turn a `spec` field into the owner reference.
    pub reads_spec: bool,
    pub has_etcd_launcher: bool,
}

pub(crate) const V2_14: Generation = Generation {
    minor: 14,
    api_group: kubermatic::OLD_GROUP,
    prefixes: 3,
    full: "get update delete",
    edit: "get update",
    role_label: None,
    user_prefix: "serviceaccount",
    secret_prefixes: &["sa-token", "credential"],
    namespace_prefixes: &[],
    skips_worker: |kind, _| kind != "Secret",
    reads_spec: false,
    has_etcd_launcher: false,
};

pub(crate) const LATEST: Generation = Generation {
    minor: 31,
    api_group: kubermatic::GROUP,
    prefixes: 4,
    full: "get update patch delete",
    edit: "get update patch",
    role_label: Some("authz.k8c.io/role"),
    user_prefix: "serviceaccount-",
    secret_prefixes: &[
        "sa-token",
        "credential",
        "kubeconfig-external-cluster",
        "manifest-kubeone",
        "ssh-kubeone",
    ],
    namespace_prefixes: &["kubeone"],
    skips_worker: |kind, worker| kind == "Project" && !worker.is_empty(),
    reads_spec: true,
    has_etcd_launcher: true,
};

pub(crate) const PREFIXES: [&str; 4] = ["owners", "editors", "viewers", "projectmanagers"];

/// Fixed, wherever KKP itself is installed.
pub(crate) const HOME_NAMESPACE: &str = "kubermatic";

/// In the tables, these stand for the generation's own API group and verb lists.
pub(crate) const OWN: &str = "OWN";
pub(crate) const FULL: &str = "FULL";
pub(crate) const EDIT: &str = "EDIT";

const NONE: &str = "";
const GET: &str = "get";
const READ: &str = "get list";
const GUD: &str = "get update delete";
const BACKUP: &str = "get list create patch update delete";
const CRUD: &str = "get list create update delete";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Home {
    Master,
    /// On the master, and namespaced.
    MasterNamespace,
    Seed,
}

/// A kind that projects own.
pub(crate) struct OwnedKind {
    pub releases: Releases,
    pub kind: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
    pub home: Home,
    /// For each of [`PREFIXES`], its verbs on an object of its project.
    pub verbs: [&'static str; 4],
    /// The initials of the prefixes that may create one.
    pub creators: &'static str,
}

const fn owned(
    releases: Releases,
    kind: &'static str,
    group: &'static str,
    resource: &'static str,
    home: Home,
    verbs: [&'static str; 4],
    creators: &'static str,
) -> OwnedKind {
    OwnedKind {
        releases,
        kind,
        group,
        resource,
        home,
        verbs,
        creators,
    }
}

#[rustfmt::skip]
pub(crate) const OWNED_KINDS: [OwnedKind; 12] = [
    owned(BOTH,    "Project",                      OWN, "projects",                      Home::Master,          [FULL, EDIT, GET, FULL],        ""),
    owned(BOTH,    "Cluster",                      OWN, "clusters",                      Home::Seed,            [FULL, FULL, GET, NONE],        "oe"),
    // The misspelling is upstream's.
    owned(OLD,     "UserSSHKey",                   OWN, "usersshkeies",                  Home::Master,          [FULL, FULL, GET, FULL],        "oe"),
    owned(CURRENT, "UserSSHKey",                   OWN, "usersshkeys",                   Home::Master,          [FULL, FULL, GET, FULL],        "oe"),
    owned(BOTH,    "UserProjectBinding",           OWN, "userprojectbindings",           Home::Master,          [FULL, NONE, NONE, FULL],       "op"),
    owned(BOTH,    "User",                         OWN, "users",                         Home::Master,          [FULL, NONE, NONE, FULL],       "op"),
    owned(BOTH,    "Secret",                       "",  "secrets",                       Home::MasterNamespace, [GUD, NONE, NONE, GUD],         "op"),
    owned(CURRENT, "ExternalCluster",              OWN, "externalclusters",              Home::Master,          [FULL, FULL, GET, NONE],        "oe"),
    owned(CURRENT, "ClusterTemplateInstance",      OWN, "clustertemplateinstances",      Home::Seed,            [FULL, FULL, GET, NONE],        "oe"),
    owned(CURRENT, "ResourceQuota",                OWN, "resourcequotas",                Home::Master,          [GET, GET, GET, GET],           "oe"),
    owned(CURRENT, "GroupProjectBinding",          OWN, "groupprojectbindings",          Home::Master,          [FULL, NONE, NONE, FULL],       "oe"),
    owned(CURRENT, "ClusterBackupStorageLocation", OWN, "clusterbackupstoragelocations", Home::MasterNamespace, [BACKUP, BACKUP, READ, BACKUP], "oep"),
];

/// A role in each Cluster's namespace.
pub(crate) struct NamespaceRole {
    pub releases: Releases,
    pub stem: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
    pub name: Option<&'static str>,
    pub needs_mla: bool,
    pub verbs: [&'static str; 4],
}

const fn for_all(
    releases: Releases,
    stem: &'static str,
    resource: &'static str,
    needs_mla: bool,
) -> NamespaceRole {
    NamespaceRole {
        releases,
        stem,
        group: OWN,
        resource,
        name: None,
        needs_mla,
        verbs: [CRUD, CRUD, READ, NONE],
    }
}

const fn for_alertmanager(
    stem: &'static str,
    group: &'static str,
    resource: &'static str,
    write: &'static str,
) -> NamespaceRole {
    NamespaceRole {
        releases: CURRENT,
        stem,
        group,
        resource,
        name: Some("alertmanager"),
        needs_mla: true,
        verbs: [write, write, GET, NONE],
    }
}

pub(crate) const NAMESPACE_ROLES: [NamespaceRole; 7] = [
    for_all(BOTH, "addon", "addons", false),
    for_all(CURRENT, "constraint", "constraints", false),
    for_all(CURRENT, "etcdbackupconfig", "etcdbackupconfigs", false),
    for_all(CURRENT, "etcdrestore", "etcdrestores", false),
    for_all(CURRENT, "rulegroup", "rulegroups", true),
    for_alertmanager(
        "alertmanager-alertmanager",
        OWN,
        "alertmanagers",
        "get update",
    ),
    for_alertmanager("secret-alertmanager", "", "secrets", GUD),
];

/// What the etcd launcher may get and list: stem, API group and resource.
pub(crate) const ETCD_LAUNCHER_ROLES: [(&str, &str, &str); 4] = [
    ("etcdrestore", OWN, "etcdrestores"),
    ("secret", "", "secrets"),
    ("pod", "", "pods"),
    ("statefulset", "apps", "statefulsets"),
];

/// What viewers may read inside a user cluster.
#[rustfmt::skip]
pub(crate) const USER_CLUSTER_VIEWERS: [(Releases, &str, &str); 13] = [
    (BOTH,    "cluster.k8s.io",            "machinedeployments machinesets machines"),
    (CURRENT, "apps.kubermatic.k8c.io",    "applicationinstallations"),
    (BOTH,    "",                          "configmaps endpoints persistentvolumeclaims pods replicationcontrollers replicationcontrollers/scale serviceaccounts services nodes namespaces"),
    (BOTH,    "",                          "bindings events limitranges namespaces/status pods/log pods/status replicationcontrollers/status resourcequotas resourcequotas/status"),
    (BOTH,    "apps",                      "controllerrevisions daemonsets deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale"),
    (BOTH,    "autoscaling",               "horizontalpodautoscalers"),
    (BOTH,    "batch",                     "cronjobs jobs"),
    (OLD,     "extensions",                "daemonsets deployments deployments/scale ingresses networkpolicies replicasets replicasets/scale replicationcontrollers/scale"),
    (BOTH,    "networking.k8s.io",         "ingresses networkpolicies"),
    (CURRENT, "templates.gatekeeper.sh",   "constrainttemplates"),
    (CURRENT, "constraints.gatekeeper.sh", "*"),
    (CURRENT, "config.gatekeeper.sh",      "configs"),
    (CURRENT, "velero.io",                 "backups restores schedules"),
];
