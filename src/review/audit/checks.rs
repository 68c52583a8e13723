//! Every check of the audit, as data. `docs/audit.md` lists them, and a test keeps it complete.

use super::bindings::Bound;
use super::check::Also::{AnyOf, Verb};
use super::check::{Check, Hides, Names, Place, Trigger, anywhere, check, cluster, use_of_scc};
use crate::rbac::Rule;
use crate::rbac::constraints::{self, SccClass};
use crate::severity::Severity::{Critical, High, Low, Medium};

const SEE: &str = "get list watch patch delete deletecollection";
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

const OLM: &str = "operators.coreos.com";
const REQUESTS: &str = "certificatesigningrequests";
const APPROVAL: &str = "certificatesigningrequests/approval";
/// The fix is worked out from the rule.
const FITTED: &str = "";

const WRITES_NODES: [Trigger; 2] = [
    cluster(MODIFY_OR_DELETE, "", "nodes"),
    cluster(MODIFY, "", "nodes/status"),
];
#[rustfmt::skip]
const EVICTS: &[Trigger] = &[anywhere("delete deletecollection", "", "pods"), anywhere("create", "", "pods/eviction"), anywhere(MODIFY, "", "pods/status"), anywhere(CHANGE, "policy", "poddisruptionbudgets")];
const WRITES_BINDINGS: &[Trigger] = &[
    anywhere(WRITE, RBAC, "rolebindings"),
    cluster(WRITE, RBAC, "clusterrolebindings"),
];
const POSES: &[Trigger] = &[
    cluster("impersonate", "", "users"),
    anywhere("impersonate", "", "serviceaccounts"),
];
const CLIENT_SIGNERS: &[&str] = &["kubernetes.io/*", "kubernetes.io/kube-apiserver-client"];
const OWN_SIGNERS: &[&str] = &[
    "kubernetes.io/*",
    "kubernetes.io/kube-apiserver-client",
    "kubernetes.io/kube-apiserver-client-kubelet",
    "kubernetes.io/kubelet-serving",
    "kubernetes.io/legacy-unknown",
];

fn has(values: &[String], wanted: &str) -> bool {
    values.iter().any(|value| value == wanted)
}

fn has_every_resource(rule: &Rule) -> bool {
    has(&rule.resources, "*")
        && rule
            .api_groups
            .iter()
            .any(|group| group.is_empty() || group == "*")
}

fn has_other_wildcard(rule: &Rule) -> bool {
    let has_one = [&rule.verbs, &rule.api_groups, &rule.resources]
        .iter()
        .any(|values| has(values, "*"))
        || rule
            .resources
            .iter()
            .any(|resource| resource.starts_with("*/"));
    has_one && !has_every_resource(rule)
}

const ANYTHING: [&str; 3] = [
    "can do anything",
    "whoever takes over this identity owns the cluster",
    "replace the wildcards with the resources and verbs that it uses",
];

/// The checks on what a subject holds, gravest first.
#[rustfmt::skip]
pub(super) const ON_PERMISSIONS: &[Check] = &[
    check("cluster-admin", (Critical, None), ANYTHING, &[cluster("*", "*", "*")]).hiding(Hides::AllPermissions),
    check("namespace-admin", (Critical, Some(High)), [ANYTHING[0], "it controls each Secret and service account in the namespace", ANYTHING[2]],
        &[anywhere("*", "*", "*").only(Place::OneNamespace)]).hiding(Hides::AllPermissions),
    check("impersonate", (Critical, Some(High)),
        ["can impersonate others", "it has the rights of anyone that it may pose as", FITTED],
        &[anywhere("impersonate", "", "serviceaccounts"),
          cluster("impersonate", "", "users").worst_named(&["system:admin"]),
          cluster("impersonate", "", "groups").worst_named(&["system:masters", "system:cluster-admins"]).low_without(&[AnyOf(POSES)]),
          anywhere("impersonate:user-info impersonate:serviceaccount", "authentication.k8s.io", "users groups serviceaccounts").rated(High).low_without(&[Verb("impersonate-on:")]),
          cluster("impersonate", "authentication.k8s.io", "userextras userextras/scopes uids").rated(Low),
          anywhere("assign", "template.openshift.io", "templateinstances")]),
    check("escalate", (Critical, Some(High)),
        ["can escalate roles", "when it writes a role, it may put in permissions that it lacks", "list the verbs without `escalate`, and grant it what it hands on"],
        &[anywhere("escalate", RBAC, "roles").low_without(&[AnyOf(&[anywhere(WRITE, RBAC, "roles")])]), cluster("escalate", RBAC, "clusterroles").worst_named(&["cluster-admin", "admin", "edit", "view"]).low_without(&[AnyOf(&[cluster(WRITE, RBAC, "clusterroles")])])]),
    check("bind", (Critical, Some(High)),
        ["can bind roles that it does not hold", "when it writes a binding, it may give anyone such a role", "limit `bind` with resourceNames to the roles that it hands out"],
        &[anywhere("bind", RBAC, "roles clusterroles").named(Names::Roles).low_without(&[AnyOf(WRITES_BINDINGS)])]),
    check("token-request", (Critical, Some(High)),
        ["can request service account tokens", "it can log in as each account within reach", "limit it with resourceNames to its own accounts"],
        &[anywhere("create", "", "serviceaccounts/token"),
          cluster("create", OAUTH, "oauthaccesstokens oauthauthorizetokens")]),
    check("node-proxy", (Critical, None),
        ["can reach the kubelet API", "even `get` lets it run commands in any pod, past admission control and the audit log", "for monitoring, use nodes/metrics or nodes/stats"],
        &[cluster("get create update patch", "", "nodes/proxy")]),
    check("issue-client-cert", (Critical, None),
        ["can issue itself a client certificate", "it can request and approve a certificate, and so log in under a name that it picks", "limit `approve` to its own signer"],
        &[cluster("approve", CERTIFICATES, "signers").only_named(CLIENT_SIGNERS).with(&[AnyOf(&[cluster("create", CERTIFICATES, REQUESTS)]), AnyOf(&[cluster(MODIFY, CERTIFICATES, APPROVAL)])])])
        .hiding(Hides::These(&["approve-csr"])),
    check("admission-webhooks", (Critical, None),
        ["can change admission webhooks", "a webhook can read or rewrite every object that is stored, and removing one lifts its checks", "limit it with resourceNames to its own configurations"],
        &[cluster(CHANGE, ADMISSION, "mutatingwebhookconfigurations"), cluster(CHANGE, ADMISSION, "validatingwebhookconfigurations").rated(High)]),
    // Most operators may write ConfigMaps, which matters only on EKS; naming this one gives it away.
    check("eks-aws-auth", (Critical, Some(Critical)),
        ["can edit the aws-auth ConfigMap", "on EKS, that file can make any AWS identity a cluster administrator", "name the ConfigMaps that it needs, without aws-auth"],
        &[anywhere(MODIFY, "", "configmaps").only_named(&["aws-auth"]).only(Place::KubeSystemOfEks)]),
    check("install-operators", (Critical, Some(High)),
        ["can install operators", "OLM will create whatever RBAC the bundle that it picks asks for, in any namespace that has an OperatorGroup", FITTED],
        &[anywhere(WRITE, OLM, "subscriptions installplans clusterserviceversions catalogsources").confined_by_group(),
          anywhere(MODIFY, OLM, "operatorgroups"),
          // With all three, it picks both the bundle and the rights that install it.
          anywhere(WRITE, OLM, "operatorgroups").rated(Critical).with(&[AnyOf(&[anywhere("create", OLM, "subscriptions")]), AnyOf(&[anywhere("create", OLM, "catalogsources")])]),
          cluster(WRITE, "olm.operatorframework.io", "clusterextensions clustercatalogs")]),
    check("write-scc", (Critical, None),
        ["can change SCCs", "it can list itself in a privileged one", "ship the SCC that it needs, and grant only `use`"],
        &[cluster(WRITE, constraints::GROUP, constraints::RESOURCE)]),
    check("node-config", (Critical, None),
        ["can configure nodes", "privileged daemons apply what it writes to every node", FITTED],
        &[cluster(WRITE, "machineconfiguration.openshift.io", "machineconfigs machineconfigpools kubeletconfigs containerruntimeconfigs"),
          cluster(WRITE, "tuned.openshift.io", "tuneds")]),
    check("write-groups", (Critical, None),
        ["can change Groups or identities", "it can join any Group, or log in as another user", FITTED],
        &[cluster(WRITE, "user.openshift.io", "groups identities useridentitymappings")]),
    check("platform-config", (Critical, None),
        ["can change the platform's configuration", "it can add a login provider, or replace the platform's images", FITTED],
        &[cluster(WRITE, "config.openshift.io", "oauths authentications apiservers clusterversions images proxies"),
          cluster(WRITE, "config.openshift.io", "imagedigestmirrorsets imagetagmirrorsets imagecontentpolicies"),
          cluster(WRITE, "operator.openshift.io", "kubeapiservers authentications etcds imagecontentsourcepolicies")]),
    check("wildcard-resources", (High, Some(Medium)),
        ["has access to every resource", "that takes in Secrets, and whatever is added later", "list the resources that it uses"], &[]).when_rule(has_every_resource),
    check("read-secrets", (High, Some(Medium)),
        ["can read Secrets", "they hold passwords and tokens, and the replies to `list`, `watch`, `patch` and `delete` show them as `get` does", FITTED],
        &[anywhere(SEE, "", "secrets"), anywhere("get", "image.openshift.io", "imagestreams/secrets")]),
    check("write-secrets", (High, Some(Medium)),
        ["can change Secrets", "it can replace credentials, and if it can read them too, have a token made for any account", FITTED],
        &[anywhere(CHANGE, "", "secrets")]),
    Check { runs_pods: true, ..check("write-workloads", (High, Some(Medium)),
        ["can run pods", "a pod may mount any Secret and run as any account of its namespace", FITTED],
        &[anywhere("create", "", "pods"), anywhere(WRITE, "", "replicationcontrollers"),
          anywhere(WRITE, "apps", "deployments daemonsets statefulsets replicasets"),
          anywhere("create", "batch", "jobs"), anywhere(WRITE, "batch", "cronjobs"),
          anywhere(WRITE, "apps.openshift.io", "deploymentconfigs"),
          anywhere(WRITE, BUILD, "builds buildconfigs")]) },
    check("exec-pods", (High, Some(Medium)),
        ["can run commands in pods", "it gets the container's files and its account's token", FITTED],
        &[anywhere("create get", "", "pods/exec pods/attach"), anywhere(MODIFY, "", "pods pods/ephemeralcontainers")]),
    check("write-rbac", (High, Some(Medium)),
        ["can change RBAC", "it can pass on its own access, and take away that of others", FITTED],
        &[anywhere(CHANGE, RBAC, "roles rolebindings"), cluster(CHANGE, RBAC, "clusterroles clusterrolebindings")]),
    check("write-volumes", (High, None),
        ["can create PersistentVolumes", "a hostPath volume opens a node's file system to a pod", "let it use PersistentVolumeClaims instead"],
        &[cluster(WRITE, "", "persistentvolumes")]),
    check("write-nodes", (High, None), ["can change Nodes", "labels and taints decide which node gets the sensitive pods", FITTED], &WRITES_NODES),
    check("steal-pods", (High, None),
        ["can move pods to a node of its choice", "by changing Nodes and evicting pods, it can bring a powerful pod's token to a node that it holds", "remove one of the two permissions"],
        &[WRITES_NODES[0].with(&[AnyOf(EVICTS)]), WRITES_NODES[1].with(&[AnyOf(EVICTS)])]),
    check("api-services", (High, None),
        ["can change APIServices", "it can send all requests for an API group to a server of its own", FITTED],
        &[cluster(CHANGE, "apiregistration.k8s.io", "apiservices")]),
    check("policy-engines", (High, Some(Medium)),
        ["can change admission policies", "it can turn off the policies that restrain it and others", FITTED],
        &[cluster(CHANGE, ADMISSION, "validatingadmissionpolicies validatingadmissionpolicybindings mutatingadmissionpolicies mutatingadmissionpolicybindings"),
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
        ["can direct a powerful add-on", "the add-on acts for it, with far wider rights", FITTED],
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
        ["can change console plugins or OAuth clients", "it can run script in an administrator's browser, or redirect it", FITTED],
        &[cluster(WRITE, "console.openshift.io", "consoleplugins"), cluster(WRITE, OAUTH, "oauthclients")]),
    check("approve-csr", (Medium, None), ["can approve certificate requests", "if it could also make one, it could forge an identity", FITTED],
        &[cluster(MODIFY, CERTIFICATES, APPROVAL).with(&[AnyOf(&[cluster("approve", CERTIFICATES, "signers").only_named(OWN_SIGNERS)])])]),
    check("write-namespaces", (Medium, Some(Medium)),
        ["can change Namespaces", "Pod Security and network policies go by a namespace's labels", FITTED],
        &[anywhere(MODIFY_OR_DELETE, "", "namespaces").worst_named(&["kube-system"]), anywhere(MODIFY, "", "namespaces/status namespaces/finalize").worst_named(&["kube-system"])]),
    check("redirect-traffic", (Medium, Some(Low)),
        ["can redirect traffic", "it can point a Service or a host name at a pod of its own", FITTED],
        &[anywhere(CHANGE, "", "services endpoints"),
          anywhere(CHANGE, "discovery.k8s.io", "endpointslices"),
          anywhere(CHANGE, NETWORKING, "ingresses"),
          cluster(CHANGE, NETWORKING, "ingressclasses"),
          anywhere(CHANGE, "route.openshift.io", "routes"),
          anywhere(CHANGE, "gateway.networking.k8s.io", "gateways httproutes grpcroutes tcproutes tlsroutes udproutes")]),
    check("service-status", (Medium, Some(Medium)),
        ["can set a Service's status", "it can capture traffic that is bound for an outside address (CVE-2020-8554)", FITTED],
        &[anywhere(MODIFY, "", "services/status")]),
    check("network-policies", (Medium, Some(Low)),
        ["can change network policies", "it can open paths between pods that were kept apart", FITTED],
        &[anywhere(CHANGE, NETWORKING, "networkpolicies"), cluster(CHANGE, "cilium.io", "ciliumclusterwidenetworkpolicies")]),
    check("port-forward", (Medium, Some(Low)),
        ["can forward ports", "it can connect to ports that a pod keeps to itself", FITTED],
        &[anywhere("create get", "", "pods/portforward")]),
    check("write-crds", (Medium, None),
        ["can change CRDs", "when a CRD is removed, every object of its kind goes with it", FITTED],
        &[cluster(CHANGE, "apiextensions.k8s.io", "customresourcedefinitions")]),
    check("write-storage", (Medium, Some(Low)),
        ["can change storage", "it can delete data, or decide where new data goes", FITTED],
        &[anywhere(CHANGE, "", "persistentvolumeclaims"),
          anywhere(CHANGE, "storage.k8s.io", "csistoragecapacities"),
          cluster(CHANGE, "storage.k8s.io", "storageclasses csidrivers csinodes volumeattachments volumeattributesclasses")]),
    check("cluster-tuning", (Medium, None),
        ["can change runtime classes or API priority", "it can loosen a sandbox, or crowd other clients out of the API server", FITTED],
        &[cluster(CHANGE, "node.k8s.io", "runtimeclasses"),
          cluster(CHANGE, "flowcontrol.apiserver.k8s.io", "flowschemas prioritylevelconfigurations")]),
    check("write-configmaps", (Medium, Some(Low)),
        ["can change ConfigMaps", "other programs take their settings and scripts from them", FITTED],
        &[anywhere(CHANGE, "", "configmaps")]),
    check("write-accounts", (Medium, Some(Low)),
        ["can change service accounts", "it can bring back a deleted account, whose bindings then work again", FITTED],
        &[anywhere(CHANGE, "", "serviceaccounts")]),
    check("read-logs", (Medium, Some(Low)),
        ["can read pod logs", "passwords and tokens often end up in logs", FITTED],
        &[anywhere("get", "", "pods/log")]),
    check("evict-pods", (Low, Some(Low)), ["can evict pods", "it can interrupt other workloads, and force them to be scheduled again", FITTED], EVICTS),
    check("wildcard", (Low, Some(Low)),
        ["has a wildcard rule", "the grant widens unnoticed whenever the API gains a resource or a verb", "list the values that it uses"], &[]).when_rule(has_other_wildcard),
];

/// A certain route, for a subject that is not cluster-admin already.
#[rustfmt::skip]
pub(super) const BECOMES_ADMIN: Check = check("becomes-admin", (Critical, None), ["can become cluster-admin", "whoever takes over this identity can take over the cluster", FITTED], &[]);

#[rustfmt::skip]
pub(super) const ON_BINDINGS: &[Check] = &[
    check("anonymous-subject", (Critical, Some(High)),
        ["is bound to a role", "anyone who can reach the API server has that access, without logging in", "bind a named subject instead"], &[]).when_bound(Bound::is_anonymous),
    check("everyone-subject", (High, Some(Medium)),
        ["is bound to a risky role", "all users, or all pods, are in this group", "bind only the subjects that need it"], &[]).when_bound(Bound::is_risky_for_everyone),
    check("masters-group", (High, Some(High)),
        ["is bound to a role", "its members bypass RBAC and cannot be restricted, so nobody should be in it", "use a group of your own"], &[]).when_bound(Bound::is_masters),
    check("default-account", (Medium, Some(Medium)),
        ["is bound to a role", "any pod in its namespace that sets no serviceAccountName runs with that access", "give the workload an account of its own"], &[]).when_bound(Bound::is_default_account),
    check("run-level", (High, Some(High)),
        ["is exempt from SCC admission", "with that label on a Namespace, whoever may create a pod there may make it privileged", "remove the label, and grant `use` on the SCC that its pods need"], &[]).when_bound(Bound::is_by_run_level),
    check("missing-role", (Low, Some(Low)),
        ["is bound to an unknown role", "this report cannot see what it grants, and that is up to whoever makes the role", "add the role to the input, or remove the binding"], &[]).when_bound(Bound::lacks_role),
    check("missing-account", (Low, Some(Low)),
        ["is in no known namespace, and is bound to a role", "whoever makes that namespace and that account gets the access", "add the account to the input, or remove it from the binding"], &[]).when_bound(Bound::lacks_account),
];

#[rustfmt::skip]
pub(super) const PROMOTED_SCOPE: Check = check("promoted-scope", (Medium, None),
    ["has its namespaced permissions", "the CSV lists them under `permissions`, but an all-namespaces install applies them everywhere", "target only the namespaces that the operator serves"], &[]);

#[rustfmt::skip]
pub(super) const WIDER_THAN_TARGET: Check = check("wider-than-target", (Medium, None),
    ["has access to namespaced resources", "`clusterPermissions` reach every namespace, however few the install targets", "ask the operator's authors to move the rule to `permissions`"], &[]);

/// It takes the severity of the check that the rule triggers.
#[rustfmt::skip]
pub(super) const AGGREGATED_RISK: Check = check("aggregated-risk", (High, None),
    ["gains a risky rule by aggregation", "everyone who already has this role gets it, and no binding shows the change", "remove the aggregate-to label, and bind the role on its own"], &[]);

/// In the order of a report, among findings of one severity.
pub fn all() -> impl Iterator<Item = &'static Check> {
    let (first, rest) = ON_PERMISSIONS.split_at(1);
    let last = [&PROMOTED_SCOPE, &WIDER_THAN_TARGET, &AGGREGATED_RISK];
    first
        .iter()
        .chain([&BECOMES_ADMIN])
        .chain(rest)
        .chain(ON_BINDINGS)
        .chain(last)
}
