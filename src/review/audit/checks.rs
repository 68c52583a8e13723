//! Every check of the audit, as data. `docs/audit.md` lists them, and a test keeps it complete.

use crate::rbac::constraints::{self, SccClass};
use crate::severity::Severity::{self, Critical, High, Low, Medium};

pub struct Check {
    /// Stable: users accept findings by it.
    pub id: &'static str,
    /// `None` where a grant of that scope cannot trigger it.
    pub cluster_wide: Option<Severity>,
    pub namespaced: Option<Severity>,
    /// Follows the subject's name.
    pub title: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
    /// It is as grave as cluster-wide wherever OpenShift skips SCC admission, too.
    pub runs_pods: bool,
    /// Any one is enough. A check without any is decided in code.
    pub triggers: &'static [Trigger],
}

/// Any of the verbs on any of the resources. Spaces separate them.
#[derive(Clone, Copy)]
pub struct Trigger {
    pub verbs: &'static str,
    pub group: &'static str,
    pub resources: &'static str,
    pub needs_cluster_scope: bool,
    pub names: Names,
}

/// What a rule's `resourceNames` do to a finding.
#[derive(Clone, Copy)]
pub enum Names {
    /// They lower it by one level, unless one of these is among them.
    Soften(&'static [&'static str]),
    /// They cancel it, unless one of these is among them.
    MustInclude(&'static [&'static str]),
    /// They cancel it, unless one is that of an SCC of these classes.
    Constraints(&'static [SccClass]),
}

const fn anywhere(verbs: &'static str, group: &'static str, resources: &'static str) -> Trigger {
    Trigger {
        verbs,
        group,
        resources,
        needs_cluster_scope: false,
        names: Names::Soften(&[]),
    }
}

const fn cluster(verbs: &'static str, group: &'static str, resources: &'static str) -> Trigger {
    Trigger {
        needs_cluster_scope: true,
        ..anywhere(verbs, group, resources)
    }
}

const fn use_of_scc(classes: &'static [SccClass]) -> Trigger {
    Trigger {
        names: Names::Constraints(classes),
        ..anywhere("use", constraints::GROUP, constraints::RESOURCE)
    }
}

impl Trigger {
    const fn worst_named(self, names: &'static [&'static str]) -> Self {
        Self {
            names: Names::Soften(names),
            ..self
        }
    }

    const fn only_named(self, names: &'static [&'static str]) -> Self {
        Self {
            names: Names::MustInclude(names),
            ..self
        }
    }
}

const READ: &str = "get list watch";
const WRITE: &str = "create update patch";
const MODIFY: &str = "update patch";
const MODIFY_OR_DELETE: &str = "update patch delete deletecollection";
const CHANGE: &str = "create update patch delete deletecollection";

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";
const CERTIFICATES: &str = "certificates.k8s.io";
const NETWORKING: &str = "networking.k8s.io";

const BUILD: &str = "build.openshift.io";
const OAUTH: &str = "oauth.openshift.io";

const DROP: &str = "remove the rule, or limit it with resourceNames";
const NARROW: &str = "limit it with resourceNames, or to the namespaces that need it";
const READ_ONLY: &str = "keep only get, list and watch, or limit it with resourceNames";

pub(crate) const CLUSTER_ADMIN: Check = Check {
    id: "cluster-admin",
    cluster_wide: Some(Critical),
    namespaced: None,
    title: "can do anything",
    why: "whoever takes over this identity owns the cluster",
    fix: "replace the wildcards with the resources and verbs that it uses",
    runs_pods: false,
    triggers: &[cluster("*", "*", "*")],
};

/// Applies only where [`CLUSTER_ADMIN`] cannot. Its cluster-wide severity is for privileged
/// namespaces.
pub(crate) const NAMESPACE_ADMIN: Check = Check {
    id: "namespace-admin",
    namespaced: Some(High),
    title: "can do anything",
    why: "it controls each Secret and service account in the namespace",
    triggers: &[anywhere("*", "*", "*")],
    ..CLUSTER_ADMIN
};

pub(crate) const EKS_AWS_AUTH: Check = Check {
    id: "eks-aws-auth",
    cluster_wide: Some(Critical),
    namespaced: Some(Critical),
    title: "can edit the aws-auth ConfigMap",
    why: "on EKS, that file can make any AWS identity a cluster administrator",
    fix: "name the ConfigMaps that it needs, without aws-auth",
    runs_pods: false,
    triggers: &[anywhere(MODIFY, "", "configmaps").only_named(&["aws-auth"])],
};

/// Needs every one of its triggers.
pub(crate) const ISSUE_CLIENT_CERT: Check = Check {
    id: "issue-client-cert",
    cluster_wide: Some(Critical),
    namespaced: None,
    title: "can issue itself a client certificate",
    why: "it can request and approve a certificate, and so log in under a name that it picks",
    fix: "limit `approve` to its own signer",
    runs_pods: false,
    triggers: &[
        cluster("create", CERTIFICATES, "certificatesigningrequests"),
        cluster(MODIFY, CERTIFICATES, "certificatesigningrequests/approval"),
        cluster("approve", CERTIFICATES, "signers")
            .only_named(&["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"]),
    ],
};

const fn check(
    id: &'static str,
    (cluster_wide, namespaced): (Severity, Option<Severity>),
    [title, why, fix]: [&'static str; 3],
    triggers: &'static [Trigger],
) -> Check {
    Check {
        id,
        cluster_wide: Some(cluster_wide),
        namespaced,
        title,
        why,
        fix,
        runs_pods: false,
        triggers,
    }
}

pub(crate) const APPROVE_CSR: Check = check(
    "approve-csr",
    (Medium, None),
    [
        "can approve certificate requests",
        "with two more permissions, it could forge an identity",
        DROP,
    ],
    &[cluster(
        MODIFY,
        CERTIFICATES,
        "certificatesigningrequests/approval certificatesigningrequests/status",
    )],
);

pub(crate) const WRITE_NODES: Check = check(
    "write-nodes",
    (High, None),
    [
        "can change Nodes",
        "labels and taints decide which node gets the sensitive pods",
        READ_ONLY,
    ],
    &[
        cluster(MODIFY_OR_DELETE, "", "nodes"),
        cluster(MODIFY, "", "nodes/status"),
    ],
);

pub(crate) const EVICT_PODS: Check = check(
    "evict-pods",
    (Low, Some(Low)),
    [
        "can evict pods",
        "it can interrupt other workloads, and force them to be scheduled again",
        NARROW,
    ],
    &[
        anywhere("delete deletecollection", "", "pods"),
        anywhere("create", "", "pods/eviction"),
        anywhere(MODIFY, "", "pods/status"),
        anywhere(CHANGE, "policy", "poddisruptionbudgets"),
    ],
);

pub(crate) const STEAL_PODS: Check = check(
    "steal-pods",
    (High, None),
    [
        "can move pods to a node of its choice",
        "by changing Nodes and evicting pods, it can bring a powerful pod's token to a node that \
         it holds",
        "remove one of the two permissions",
    ],
    &[],
);

pub(crate) const WILDCARD_RESOURCES: Check = check(
    "wildcard-resources",
    (High, Some(Medium)),
    [
        "has access to every resource",
        "that takes in Secrets, and whatever is added later",
        "list the resources that it uses",
    ],
    &[],
);

pub(crate) const WILDCARD: Check = check(
    "wildcard",
    (Low, Some(Low)),
    [
        "has a wildcard rule",
        "the grant widens unnoticed whenever the API gains a resource or a verb",
        "list the values that it uses",
    ],
    &[],
);

/// The checks on what a subject holds, gravest first.
#[rustfmt::skip]
pub(crate) const ON_PERMISSIONS: &[Check] = &[
    CLUSTER_ADMIN,
    NAMESPACE_ADMIN,
    check("impersonate", (Critical, Some(High)),
        ["can impersonate others", "it has the rights of anyone that it may pose as", DROP],
        &[anywhere("impersonate", "", "serviceaccounts"),
          cluster("impersonate", "", "users groups").worst_named(&["system:masters", "system:admin", "system:cluster-admins"]),
          cluster("impersonate", "authentication.k8s.io", "userextras userextras/scopes uids"),
          anywhere("assign", "template.openshift.io", "templateinstances")]),
    check("escalate", (Critical, Some(High)),
        ["can escalate roles", "when it writes a role, it may put in permissions that it lacks", "list the verbs without `escalate`, and grant it what it hands on"],
        &[anywhere("escalate", RBAC, "roles"), cluster("escalate", RBAC, "clusterroles").worst_named(&["cluster-admin", "admin", "edit", "view"])]),
    check("bind", (Critical, Some(High)),
        ["can bind roles that it does not hold", "when it writes a binding, it may give anyone such a role", "limit `bind` with resourceNames to the roles that it hands out"],
        &[anywhere("bind", RBAC, "roles clusterroles").worst_named(&["cluster-admin", "admin", "edit"])]),
    check("token-request", (Critical, Some(High)),
        ["can request service account tokens", "it can log in as each account within reach", "limit it with resourceNames to its own accounts"],
        &[anywhere("create", "", "serviceaccounts/token"),
          cluster("create", OAUTH, "oauthaccesstokens oauthauthorizetokens")]),
    check("node-proxy", (Critical, None),
        ["can reach the kubelet API", "even `get` lets it run commands in any pod, past admission control and the audit log", "for monitoring, use nodes/metrics or nodes/stats"],
        &[cluster("get create update patch", "", "nodes/proxy")]),
    ISSUE_CLIENT_CERT,
    check("admission-webhooks", (Critical, None),
        ["can change admission webhooks", "a webhook can read or rewrite every object that is stored, and removing one lifts its checks", "limit it with resourceNames to its own configurations"],
        &[cluster(CHANGE, ADMISSION, "mutatingwebhookconfigurations validatingwebhookconfigurations")]),
    EKS_AWS_AUTH,
    check("install-operators", (Critical, Some(High)),
        ["can install operators", "OLM will create whatever RBAC the bundle that it picks asks for, in any namespace that has an OperatorGroup", READ_ONLY],
        &[anywhere(WRITE, "operators.coreos.com", "subscriptions installplans clusterserviceversions catalogsources"),
          cluster(WRITE, "olm.operatorframework.io", "clusterextensions")]),
    check("write-scc", (Critical, None),
        ["can change SCCs", "it can list itself in a privileged one", "ship the SCC that it needs, and grant only `use`"],
        &[cluster(WRITE, constraints::GROUP, constraints::RESOURCE)]),
    check("node-config", (Critical, None),
        ["can configure nodes", "privileged daemons apply what it writes to every node", READ_ONLY],
        &[cluster(WRITE, "machineconfiguration.openshift.io", "machineconfigs machineconfigpools kubeletconfigs containerruntimeconfigs"),
          cluster(WRITE, "tuned.openshift.io", "tuneds")]),
    check("write-groups", (Critical, None),
        ["can change Groups or identities", "it can join any Group, or log in as another user", READ_ONLY],
        &[cluster(WRITE, "user.openshift.io", "groups identities useridentitymappings")]),
    check("platform-config", (Critical, None),
        ["can change the platform's configuration", "it can add a login provider, or replace the platform's images", READ_ONLY],
        &[cluster(WRITE, "config.openshift.io", "oauths authentications apiservers clusterversions images proxies"),
          cluster(WRITE, "config.openshift.io", "imagedigestmirrorsets imagetagmirrorsets imagecontentpolicies"),
          cluster(WRITE, "operator.openshift.io", "kubeapiservers authentications etcds imagecontentsourcepolicies")]),
    WILDCARD_RESOURCES,
    check("read-secrets", (High, Some(Medium)),
        ["can read Secrets", "they hold passwords and tokens, and `list` and `watch` reveal them just as `get` does", NARROW],
        &[anywhere(READ, "", "secrets"), anywhere("get", "image.openshift.io", "imagestreams/secrets")]),
    check("write-secrets", (High, Some(Medium)),
        ["can change Secrets", "it can replace credentials, or have a token made for a service account", NARROW],
        &[anywhere(CHANGE, "", "secrets")]),
    Check { runs_pods: true, ..check("write-workloads", (High, Some(Medium)),
        ["can run pods", "a pod may mount any Secret and run as any account of its namespace", "limit it to the namespaces that need it, and enforce Pod Security there"],
        &[anywhere(WRITE, "", "pods replicationcontrollers"),
          anywhere(WRITE, "apps", "deployments daemonsets statefulsets replicasets"),
          anywhere(WRITE, "batch", "jobs cronjobs"),
          anywhere(WRITE, "apps.openshift.io", "deploymentconfigs"),
          anywhere(WRITE, BUILD, "builds buildconfigs")]) },
    check("exec-pods", (High, Some(Medium)),
        ["can run commands in pods", "it gets the container's files and its account's token", NARROW],
        &[anywhere("create get", "", "pods/exec pods/attach"), anywhere(MODIFY, "", "pods/ephemeralcontainers")]),
    check("write-rbac", (High, Some(Medium)),
        ["can change RBAC", "it can pass on its own access, and take away that of others", NARROW],
        &[anywhere(CHANGE, RBAC, "roles rolebindings"), cluster(CHANGE, RBAC, "clusterroles clusterrolebindings")]),
    check("write-volumes", (High, None),
        ["can create PersistentVolumes", "a hostPath volume opens a node's file system to a pod", "let it use PersistentVolumeClaims instead"],
        &[cluster(WRITE, "", "persistentvolumes")]),
    WRITE_NODES,
    STEAL_PODS,
    check("api-services", (High, None),
        ["can change APIServices", "it can send all requests for an API group to a server of its own", READ_ONLY],
        &[cluster(CHANGE, "apiregistration.k8s.io", "apiservices")]),
    check("policy-engines", (High, Some(Medium)),
        ["can change admission policies", "it can turn off the policies that restrain it and others", READ_ONLY],
        &[cluster(CHANGE, ADMISSION, "validatingadmissionpolicies validatingadmissionpolicybindings"),
          cluster(CHANGE, "templates.gatekeeper.sh", "constrainttemplates"),
          cluster(CHANGE, "mutations.gatekeeper.sh", "assign assignimage assignmetadata modifyset"),
          anywhere(CHANGE, "config.gatekeeper.sh", "configs").worst_named(&["config"]),
          cluster(CHANGE, "kyverno.io", "clusterpolicies"),
          anywhere(CHANGE, "kyverno.io", "policies policyexceptions")]),
    check("privileged-pods", (High, Some(High)),
        ["can run privileged pods", "such a pod can break out to its node", "name a restricted policy or constraint in resourceNames"],
        &[anywhere("use", "policy", "podsecuritypolicies").worst_named(&["privileged"]),
          anywhere("use", "extensions", "podsecuritypolicies").worst_named(&["privileged"]),
          use_of_scc(&[SccClass::Host, SccClass::Node]),
          anywhere("create", BUILD, "builds/custom")]),
    check("powerful-addons", (High, Some(High)),
        ["can direct a powerful add-on", "the add-on acts for it, with far wider rights", READ_ONLY],
        &[anywhere(WRITE, "argoproj.io", "applications argocds workflows cronworkflows"),
          anywhere(WRITE, "kustomize.toolkit.fluxcd.io", "kustomizations"),
          anywhere(WRITE, "helm.toolkit.fluxcd.io", "helmreleases"),
          anywhere("create", "tekton.dev", "taskruns pipelineruns"),
          cluster(WRITE, "pkg.crossplane.io", "providers"),
          anywhere("create", "velero.io", "restores"),
          cluster(WRITE, "external-secrets.io", "clustersecretstores"),
          cluster(WRITE, "cert-manager.io", "clusterissuers"),
          anywhere(WRITE, "policy.open-cluster-management.io", "policies configurationpolicies operatorpolicies"),
          anywhere(WRITE, "work.open-cluster-management.io", "manifestworks"),
          anywhere(WRITE, "cloudcredential.openshift.io", "credentialsrequests"),
          anywhere(WRITE, "machine.openshift.io", "machines machinesets"),
          anywhere("get list watch create update patch delete deletecollection", "k3s.cattle.io", "etcdsnapshotfiles")]),
    check("root-pods", (Medium, Some(Medium)),
        ["can run pods as root", "root in a container is one flaw in the kernel away from root on the node",
         "run as any other user, under nonroot-v2"],
        &[use_of_scc(&[SccClass::Root])]),
    check("console-plugins", (Medium, None),
        ["can change console plugins or OAuth clients", "it can run script in an administrator's browser, or redirect it", DROP],
        &[cluster(WRITE, "console.openshift.io", "consoleplugins"), cluster(WRITE, OAUTH, "oauthclients")]),
    APPROVE_CSR,
    check("write-namespaces", (Medium, Some(Medium)),
        ["can change Namespaces", "Pod Security and network policies go by a namespace's labels", READ_ONLY],
        &[anywhere(MODIFY_OR_DELETE, "", "namespaces").worst_named(&["kube-system"])]),
    check("redirect-traffic", (Medium, Some(Low)),
        ["can redirect traffic", "it can point a Service or a host name at a pod of its own", NARROW],
        &[anywhere(CHANGE, "", "services endpoints"),
          anywhere(CHANGE, "discovery.k8s.io", "endpointslices"),
          anywhere(CHANGE, NETWORKING, "ingresses"),
          cluster(CHANGE, NETWORKING, "ingressclasses"),
          anywhere(CHANGE, "route.openshift.io", "routes"),
          anywhere(CHANGE, "gateway.networking.k8s.io", "gateways httproutes grpcroutes tcproutes tlsroutes udproutes")]),
    check("service-status", (Medium, Some(Medium)),
        ["can set a Service's status", "it can capture traffic that is bound for an outside address (CVE-2020-8554)", DROP],
        &[anywhere(MODIFY, "", "services/status")]),
    check("network-policies", (Medium, Some(Low)),
        ["can change network policies", "it can open paths between pods that were kept apart", NARROW],
        &[anywhere(CHANGE, NETWORKING, "networkpolicies"), cluster(CHANGE, "cilium.io", "ciliumclusterwidenetworkpolicies")]),
    check("port-forward", (Medium, Some(Low)),
        ["can forward ports", "it can connect to ports that a pod keeps to itself", NARROW],
        &[anywhere("create get", "", "pods/portforward")]),
    check("write-crds", (Medium, None),
        ["can change CRDs", "when a CRD is removed, every object of its kind goes with it", READ_ONLY],
        &[cluster(CHANGE, "apiextensions.k8s.io", "customresourcedefinitions")]),
    check("write-storage", (Medium, Some(Low)),
        ["can change storage", "it can delete data, or decide where new data goes", NARROW],
        &[anywhere(CHANGE, "", "persistentvolumeclaims"),
          anywhere(CHANGE, "storage.k8s.io", "csistoragecapacities"),
          cluster(CHANGE, "storage.k8s.io", "storageclasses csidrivers csinodes volumeattachments volumeattributesclasses")]),
    check("cluster-tuning", (Medium, None),
        ["can change runtime classes or API priority", "it can loosen a sandbox, or crowd other clients out of the API server", READ_ONLY],
        &[cluster(CHANGE, "node.k8s.io", "runtimeclasses"),
          cluster(CHANGE, "flowcontrol.apiserver.k8s.io", "flowschemas prioritylevelconfigurations")]),
    check("write-configmaps", (Medium, Some(Low)),
        ["can change ConfigMaps", "other programs take their settings and scripts from them", NARROW],
        &[anywhere(CHANGE, "", "configmaps")]),
    check("write-accounts", (Medium, Some(Low)),
        ["can change service accounts", "it can bring back a deleted account, whose bindings then work again", NARROW],
        &[anywhere(CHANGE, "", "serviceaccounts")]),
    check("read-logs", (Medium, Some(Low)),
        ["can read pod logs", "passwords and tokens often end up in logs", NARROW],
        &[anywhere("get", "", "pods/log")]),
    EVICT_PODS,
    WILDCARD,
];

pub(crate) const ANONYMOUS_SUBJECT: Check = check(
    "anonymous-subject",
    (Critical, Some(High)),
    [
        "is bound to a role",
        "anyone who can reach the API server has that access, without logging in",
        "bind a named subject instead",
    ],
    &[],
);

pub(crate) const EVERYONE_SUBJECT: Check = check(
    "everyone-subject",
    (High, Some(Medium)),
    [
        "is bound to a risky role",
        "all users, or all pods, are in this group",
        "bind only the subjects that need it",
    ],
    &[],
);

pub(crate) const MASTERS_GROUP: Check = check(
    "masters-group",
    (High, Some(High)),
    [
        "is bound to a role",
        "its members bypass RBAC and cannot be restricted, so nobody should be in it",
        "use a group of your own",
    ],
    &[],
);

pub(crate) const DEFAULT_ACCOUNT: Check = check(
    "default-account",
    (Medium, Some(Medium)),
    [
        "is bound to a role",
        "any pod in its namespace that sets no serviceAccountName runs with that access",
        "give the workload an account of its own",
    ],
    &[],
);

pub(crate) const RUN_LEVEL: Check = check(
    "run-level",
    (High, Some(High)),
    [
        "is exempt from SCC admission",
        "with that label on a Namespace, whoever may create a pod there may make it privileged",
        "remove the label, and grant `use` on the SCC that its pods need",
    ],
    &[],
);

pub(crate) const MISSING_ROLE: Check = check(
    "missing-role",
    (Low, Some(Low)),
    [
        "is bound to an unknown role",
        "this report cannot see what it grants, and that is up to whoever makes the role",
        "add the role to the input, or remove the binding",
    ],
    &[],
);

pub(crate) const PROMOTED_SCOPE: Check = check(
    "promoted-scope",
    (Medium, None),
    [
        "has its namespaced permissions",
        "the CSV lists them under `permissions`, but an all-namespaces install applies them \
         everywhere",
        "target only the namespaces that the operator serves",
    ],
    &[],
);

pub(crate) const WIDER_THAN_TARGET: Check = check(
    "wider-than-target",
    (Medium, None),
    [
        "has access to namespaced resources",
        "`clusterPermissions` reach every namespace, however few the install targets",
        "ask the operator's authors to move the rule to `permissions`",
    ],
    &[],
);

/// It takes the severity of the check that the rule triggers.
pub(crate) const AGGREGATED_RISK: Check = check(
    "aggregated-risk",
    (High, None),
    [
        "gains a risky rule by aggregation",
        "everyone who already has this role gets it, and no binding shows the change",
        "remove the aggregate-to label, and bind the role on its own",
    ],
    &[],
);

/// The checks on bindings, and on what installers do.
pub(crate) const ON_BINDINGS: &[Check] = &[
    ANONYMOUS_SUBJECT,
    EVERYONE_SUBJECT,
    MASTERS_GROUP,
    DEFAULT_ACCOUNT,
    RUN_LEVEL,
    MISSING_ROLE,
    PROMOTED_SCOPE,
    WIDER_THAN_TARGET,
    AGGREGATED_RISK,
];

pub fn all() -> impl Iterator<Item = &'static Check> {
    ON_PERMISSIONS.iter().chain(ON_BINDINGS)
}
