//! The permissions that steps are made of, and which rules hold them.

use std::sync::LazyLock;

use Power::*;
use foldhash::{HashMap, HashSet};

use crate::rbac::access::{Request, Target};
use crate::rbac::authorizer::Authorizer;
use crate::rbac::constraints::{self, SccClass};
use crate::rbac::index::{self, RuleIndex, SubresourceWildcards};
use crate::rbac::{API_GROUP as RBAC, Object, Rule, resources};

/// To *make* is to create, and to *change* is to update or patch. To *write* is either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Power {
    Everything,
    ImpersonateUser,
    ImpersonateAccount,
    ImpersonateGroup,
    PoseAsUser,
    PoseAsAccount,
    /// The other half of constrained impersonation: `impersonate-on:MODE:VERB`.
    PoseOnRequests,
    RequestToken,
    MakeAccount,
    SeeSecret,
    MakeSecret,
    ChangeSecret,
    DeleteSecret,
    MakeWorkload,
    ChangeWorkload,
    EnterPod,
    ExecByGet,
    Attach,
    DebugPod,
    BindClusterRole,
    BindRole,
    MakeClusterBinding,
    ChangeClusterBinding,
    MakeBinding,
    ChangeBinding,
    EscalateClusterRole,
    MakeClusterRole,
    ChangeClusterRole,
    DeleteClusterRole,
    EscalateRole,
    MakeRole,
    ChangeRole,
    DeleteRole,
    MakeRequest,
    ApproveRequest,
    ApproveSigner,
    ChangeNamespace,
    MakeVolume,
    MakeClaim,
    ProxyNode,
    WriteMutatingHook,
    WriteValidatingHook,
    MakeSubscription,
    MakeCatalog,
    ChangeCatalog,
    MakeOperatorGroup,
    ChangeOperatorGroup,
    WriteCsv,
    MakeExtension,
    MakeClusterCatalog,
    WriteKustomization,
    WriteHelmRelease,
    MakeFluxSource,
    WriteApplication,
    MakeTektonRun,
    WriteProvider,
    WriteGroup,
    UseNodeScc,
    WriteScc,
    WriteMachineConfig,
    /// A request that creates an object and carries its name, as server-side apply does.
    Apply,
    // These come from bindings, and not from rules. Their name is that of the role.
    BoundToClusterRole,
    BoundToRole,
    BoundToAggregate,
    BoundToMissingClusterRole,
    BoundToMissingRole,
}

impl Power {
    pub(super) const fn bit(self) -> u128 {
        1 << self as u8
    }
}

const MAKE: &str = "create";
const CHANGE: &str = "update patch";
const WRITE: &str = "update patch create";
const CERTIFICATES: &str = "certificates.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";
const OLM: &str = "operators.coreos.com";
const TEMPLATED: &str = "deployments daemonsets statefulsets replicasets";

/// Any of the verbs on any of the resources gives the power.
#[rustfmt::skip]
const TABLE: &[(Power, &str, &str, &str)] = &[
    (Everything, "*", "*", "*"),
    (ImpersonateUser, "impersonate", "", "users"),
    (ImpersonateAccount, "impersonate", "", "serviceaccounts"),
    (ImpersonateGroup, "impersonate", "", "groups"),
    (PoseAsUser, "impersonate:user-info", "authentication.k8s.io", "users"),
    (PoseAsAccount, "impersonate:serviceaccount", "authentication.k8s.io", "serviceaccounts"),
    (RequestToken, "create", "", "serviceaccounts/token"),
    (MakeAccount, MAKE, "", "serviceaccounts"),
    // The reply to each of these holds the data.
    (SeeSecret, "get list watch patch delete deletecollection", "", "secrets"),
    (MakeSecret, MAKE, "", "secrets"),
    (ChangeSecret, CHANGE, "", "secrets"),
    (DeleteSecret, "delete", "", "secrets"),
    (MakeWorkload, MAKE, "", "pods"),
    (MakeWorkload, MAKE, "apps", TEMPLATED),
    (MakeWorkload, MAKE, "batch", "jobs cronjobs"),
    (MakeWorkload, MAKE, "", "replicationcontrollers"),
    (MakeWorkload, MAKE, "apps.openshift.io", "deploymentconfigs"),
    // A Job's template and a Pod's account are fixed.
    (ChangeWorkload, CHANGE, "apps", TEMPLATED),
    (ChangeWorkload, CHANGE, "batch", "cronjobs"),
    (ChangeWorkload, CHANGE, "", "replicationcontrollers"),
    (ChangeWorkload, CHANGE, "apps.openshift.io", "deploymentconfigs"),
    (EnterPod, "create", "", "pods/exec"),
    (EnterPod, CHANGE, "", "pods"),
    (ExecByGet, "get", "", "pods/exec"),
    (Attach, "create get", "", "pods/attach"),
    (DebugPod, CHANGE, "", "pods/ephemeralcontainers"),
    (BindClusterRole, "bind", RBAC, "clusterroles"),
    (BindRole, "bind", RBAC, "roles"),
    (MakeClusterBinding, MAKE, RBAC, "clusterrolebindings"),
    (ChangeClusterBinding, CHANGE, RBAC, "clusterrolebindings"),
    (MakeBinding, MAKE, RBAC, "rolebindings"),
    (ChangeBinding, CHANGE, RBAC, "rolebindings"),
    (EscalateClusterRole, "escalate", RBAC, "clusterroles"),
    (MakeClusterRole, MAKE, RBAC, "clusterroles"),
    (ChangeClusterRole, CHANGE, RBAC, "clusterroles"),
    (DeleteClusterRole, "delete", RBAC, "clusterroles"),
    (EscalateRole, "escalate", RBAC, "roles"),
    (MakeRole, MAKE, RBAC, "roles"),
    (ChangeRole, CHANGE, RBAC, "roles"),
    (DeleteRole, "delete", RBAC, "roles"),
    (MakeRequest, MAKE, CERTIFICATES, "certificatesigningrequests"),
    (ApproveRequest, CHANGE, CERTIFICATES, "certificatesigningrequests/approval"),
    (ApproveSigner, "approve", CERTIFICATES, "signers"),
    (ChangeNamespace, CHANGE, "", "namespaces namespaces/status namespaces/finalize"),
    (MakeVolume, MAKE, "", "persistentvolumes"),
    (MakeClaim, MAKE, "", "persistentvolumeclaims"),
    (ProxyNode, "get create", "", "nodes/proxy"),
    (WriteMutatingHook, WRITE, ADMISSION, "mutatingwebhookconfigurations"),
    (WriteValidatingHook, WRITE, ADMISSION, "validatingwebhookconfigurations"),
    (MakeSubscription, MAKE, OLM, "subscriptions"),
    (MakeCatalog, MAKE, OLM, "catalogsources"),
    (ChangeCatalog, CHANGE, OLM, "catalogsources"),
    (MakeOperatorGroup, MAKE, OLM, "operatorgroups"),
    (ChangeOperatorGroup, CHANGE, OLM, "operatorgroups"),
    (WriteCsv, WRITE, OLM, "clusterserviceversions"),
    (MakeExtension, MAKE, "olm.operatorframework.io", "clusterextensions"),
    (MakeClusterCatalog, MAKE, "olm.operatorframework.io", "clustercatalogs"),
    (WriteKustomization, WRITE, "kustomize.toolkit.fluxcd.io", "kustomizations"),
    (WriteHelmRelease, WRITE, "helm.toolkit.fluxcd.io", "helmreleases"),
    (MakeFluxSource, MAKE, "source.toolkit.fluxcd.io", "gitrepositories ocirepositories helmrepositories buckets"),
    (WriteApplication, WRITE, "argoproj.io", "applications"),
    (MakeTektonRun, MAKE, "tekton.dev", "taskruns pipelineruns"),
    (WriteProvider, WRITE, "pkg.crossplane.io", "providers"),
    (WriteGroup, WRITE, "user.openshift.io", "groups"),
    (UseNodeScc, "use", constraints::GROUP, constraints::RESOURCE),
    (WriteScc, WRITE, constraints::GROUP, constraints::RESOURCE),
    (WriteMachineConfig, WRITE, "machineconfiguration.openshift.io", "machineconfigs"),
];

/// One verb on one resource, and the power that it gives.
pub(super) struct Action {
    pub power: Power,
    pub verb: &'static str,
    group: &'static str,
    pub resource: &'static str,
    /// No RoleBinding can allow it.
    pub is_cluster_scoped: bool,
}

impl Action {
    pub(super) const fn of_binding(power: Power) -> Self {
        Self {
            power,
            verb: "",
            group: "",
            resource: "",
            is_cluster_scoped: false,
        }
    }

    /// A plain create has no name, so a rule with names allows it only as an [`Apply`].
    pub(super) fn is_plain_create(&self) -> bool {
        self.verb == "create" && !self.resource.contains('/')
    }
}

static POSING: Action = Action {
    verb: "impersonate-on",
    resource: "requests",
    ..Action::of_binding(PoseOnRequests)
};

static ACTIONS: LazyLock<Vec<Action>> = LazyLock::new(|| {
    let mut actions = Vec::new();
    for &(power, verbs, group, list) in TABLE {
        for resource in list.split(' ') {
            let mut add = |power, verb| {
                let is_cluster_scoped = resources::is_cluster_scoped(verb, group, resource);
                actions.push(Action {
                    power,
                    verb,
                    group,
                    resource,
                    is_cluster_scoped,
                });
            };
            for verb in verbs.split(' ') {
                add(power, verb);
            }
            if verbs == MAKE {
                add(Apply, "patch");
            }
            // Roles and bindings are also created by an update.
            if verbs == MAKE && group == RBAC {
                add(Apply, "update");
            }
        }
    }
    actions
});

/// The verbs and the resources by which `rule` gives `power`.
pub(super) fn allowed_by(power: Power, rule: &Rule) -> [Vec<&'static str>; 2] {
    let actions = ACTIONS.iter().filter(|action| action.power == power);
    index::allowed_of(
        rule,
        actions.map(|action| (action.verb, action.group, action.resource)),
    )
}

/// An action that a rule allows.
#[derive(Clone, Copy)]
pub(super) struct Hit<'a> {
    pub action: &'static Action,
    /// Empty for every name.
    pub names: &'a [String],
}

/// The hits of each rule, found with one index over them all.
pub(super) struct Classified<'a>(HashMap<*const Rule, Vec<Hit<'a>>>);

impl<'a> Classified<'a> {
    pub(super) fn new(policy: &Authorizer<'a>) -> Self {
        let mut indexed: Vec<&Rule> = policy
            .everything()
            .flat_map(Object::rules)
            .map(|rule| &**rule)
            .collect();
        // The copies of a role in many namespaces share their rules.
        let mut seen = HashSet::default();
        indexed.retain(|&rule| seen.insert(std::ptr::from_ref(rule)));
        let mut hits: Vec<Vec<Hit>> = vec![Vec::new(); indexed.len()];
        let index = RuleIndex::new(indexed.iter().copied(), SubresourceWildcards::Match);
        for action in ACTIONS.iter() {
            let Action {
                verb,
                group,
                resource,
                ..
            } = *action;
            if group.ends_with(".openshift.io") && !policy.baseline.is_openshift() {
                continue;
            }
            for position in index.allowing(Request {
                verb,
                target: Target::Resource {
                    group,
                    resource,
                    name: None,
                },
            }) {
                let own = &mut hits[position as usize];
                let Some(names) = names_for(action, indexed[position as usize], policy) else {
                    continue;
                };
                let is_repeat = |last: &Hit| {
                    (last.action.power, last.action.resource, last.names.len())
                        == (action.power, resource, names.len())
                };
                if !own.last().is_some_and(is_repeat) {
                    own.push(Hit { action, names });
                }
            }
        }
        for (rule, own) in indexed.iter().zip(&mut hits) {
            if rule
                .verbs
                .iter()
                .any(|verb| verb == "*" || verb.starts_with("impersonate-on:"))
            {
                own.push(Hit {
                    action: &POSING,
                    names: &[],
                });
            }
        }
        let with_hits = indexed.into_iter().map(std::ptr::from_ref).zip(hits);
        Self(with_hits.filter(|(_, hits)| !hits.is_empty()).collect())
    }

    pub(super) fn hits(&self, rule: &Rule) -> &[Hit<'a>] {
        self.0
            .get(&std::ptr::from_ref(rule))
            .map_or(&[], Vec::as_slice)
    }
}

/// `None` if the rule's names keep it from giving the power.
fn names_for<'a>(action: &Action, rule: &'a Rule, policy: &Authorizer) -> Option<&'a [String]> {
    let names = &rule.resource_names[..];
    let may_be_nameless =
        action.is_plain_create() || matches!(action.verb, "list" | "watch" | "deletecollection");
    if names.is_empty() || (may_be_nameless && names.iter().any(String::is_empty)) {
        return Some(&[]);
    }
    let is_node = |name: &String| {
        policy
            .scc(name)
            .is_some_and(|(class, _)| class == SccClass::Node)
    };
    let counts = match action.power {
        Everything => false,
        UseNodeScc => names.iter().any(is_node),
        _ => action.verb != "deletecollection",
    };
    if counts { Some(names) } else { None }
}
