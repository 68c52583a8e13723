//! Every step, as data: what it needs and what it gives. `docs/escalation.md` lists them, and a
//! test keeps it complete. Of two steps that lead equally far, the earlier is reported.

use super::powers::Power::{self, *};
use crate::rbac::Kind;

pub(super) struct Step {
    /// Stable. Several rows are ways to take one step.
    pub id: &'static str,
    /// What must be so beyond the manifests. Without it, the step is certain.
    pub(super) condition: Option<&'static str>,
    pub(super) needs: &'static [Need],
    pub(super) gives: Gives,
    /// All of its needs must be held cluster-wide.
    pub(super) is_cluster_wide: bool,
    /// Impersonation does not nest, so a borrowed identity cannot meet its first need.
    pub(super) needs_login: bool,
    /// Its needs may come from groups, and from other identities within reach.
    pub(super) may_be_shared: bool,
    /// The role of this kind that it changes must exist.
    pub(super) changes: Option<Kind>,
}

#[derive(Clone, Copy)]
pub(super) struct Need {
    pub power: Power,
    pub names: Names,
    /// The identity that meets the previous need must meet this one too.
    pub is_together: bool,
}

/// What a rule's `resourceNames` mean for a need.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Names {
    /// They must include the one name that the step is about.
    Same,
    /// The same, and an earlier need with a name is met only by a request that carries it.
    SameByApply,
    /// Any one will do.
    Any,
    /// There must be none.
    Every,
    /// They are of another object, and each matters to the result.
    Own,
    OneOf(&'static [&'static str]),
}

/// Each is limited to the step's scope, and to its name if it has one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gives {
    Admin,
    /// The Secret, if it is the target.
    Secret,
    /// One of the cluster's nodes.
    Machine,
    /// The same, where Pod Security alone stood in the way.
    MachineByRelabelling,
    BorrowedUser,
    BorrowedGroup,
    BorrowedAccount,
    /// A login of an account that exists.
    Token,
    /// The same for one that need not.
    TokenOfNewAccount,
    /// Of every account, by way of a Secret whose name is free.
    TokensByNewSecret,
    /// Of every account, whatever the step's name.
    Tokens,
    /// Of the accounts that have a token Secret; or with `true`, of all beside those.
    TokenSecret(bool),
    /// A login under any name, and in any group but `system:masters`.
    Certificate,
    BootstrapToken,
    /// Any pod that its author cares to write.
    Pods,
    ChangedWorkload,
    EnteredPod,
    DebuggedPod,
    /// A role of this kind, by a new binding of that kind.
    Role(Kind, Kind),
    /// The same, by joining a binding that exists.
    BoundRole(Kind, Kind),
    /// Every permission, in the scope of the binding that one has.
    Everything,
    /// The same by a RoleBinding, so never cluster-wide.
    EverythingInNamespaces,
    /// What OLM installs with, under the namespace's OperatorGroup.
    Olm,
    /// The same, under an OperatorGroup that one has made or changed.
    OlmUnscoped,
    /// The Deployments of a CSV, which OLM makes where there is an OperatorGroup.
    OlmPods,
    OlmV1,
    /// The account of the Flux controller of this name.
    Flux(&'static str),
    ArgoCd,
    Tekton,
    Crossplane,
    /// One of OpenShift's Groups.
    Membership,
}

const fn same(power: Power) -> Need {
    Need {
        power,
        names: Names::Same,
        is_together: false,
    }
}

const fn applied(power: Power) -> Need {
    Need {
        names: Names::SameByApply,
        ..same(power)
    }
}

const fn any(power: Power) -> Need {
    Need {
        names: Names::Any,
        ..same(power)
    }
}

const fn own(power: Power) -> Need {
    Need {
        names: Names::Own,
        ..same(power)
    }
}

const fn also(power: Power) -> Need {
    Need {
        is_together: true,
        ..any(power)
    }
}

const fn also_on_all(power: Power) -> Need {
    Need {
        names: Names::Every,
        ..also(power)
    }
}

const fn signer(names: &'static [&'static str]) -> Need {
    Need {
        names: Names::OneOf(names),
        ..also(ApproveSigner)
    }
}

const fn step(id: &'static str, needs: &'static [Need], gives: Gives) -> Step {
    let may_be_shared = needs.len() > 1;
    Step {
        id,
        condition: None,
        needs,
        gives,
        is_cluster_wide: false,
        needs_login: false,
        may_be_shared,
        changes: None,
    }
}

impl Step {
    const fn when(self, condition: &'static str) -> Self {
        Self {
            condition: Some(condition),
            ..self
        }
    }

    const fn cluster_wide(self) -> Self {
        Self {
            is_cluster_wide: true,
            ..self
        }
    }

    const fn by_login(self) -> Self {
        Self {
            needs_login: true,
            ..self
        }
    }

    const fn unshared(self) -> Self {
        Self {
            may_be_shared: false,
            ..self
        }
    }

    const fn of_existing(self, role: Kind) -> Self {
        Self {
            changes: Some(role),
            ..self
        }
    }

    pub(super) fn powers(&self) -> u128 {
        self.needs
            .iter()
            .fold(0, |all, need| all | need.power.bit())
    }

    /// Holding the target outright is no step of a route.
    pub(super) fn is_arrival(&self) -> bool {
        self.id.is_empty()
    }
}

const CR: Kind = Kind::ClusterRole;
const CRB: Kind = Kind::ClusterRoleBinding;
const ROLE: Kind = Kind::Role;
const RB: Kind = Kind::RoleBinding;

const STRICTER: &str = "the cluster has no stricter default for Pod Security";
const MISSING: &str = "the role is absent from the cluster too";
const CONSTRAINED: &str = "the cluster is 1.36 or later, and `impersonate-on` covers the requests";
const WRITTEN: &str = "somebody else writes a Secret or a pod";
const OFFERED: &str = "a catalog offers an operator that serves";
const SOURCE: &str = "a source that it can write to exists";

/// These two need no permission, and are taken from where another step has led.
pub(super) static HOST_POD: Step = step("host-pod", &[], Gives::Machine).when(STRICTER);
pub(super) static NODE: Step = step("node", &[], Gives::Admin)
    .when("a strong pod runs on that node, or it is of the control plane");

#[rustfmt::skip]
pub(super) static STEPS: &[Step] = &[
    step("", &[same(Everything)], Gives::Admin).cluster_wide(),
    step("", &[same(SeeSecret)], Gives::Secret),

    step("bind", &[same(BindClusterRole), any(MakeClusterBinding)], Gives::Role(CR, CRB)).cluster_wide(),
    step("bind", &[same(BindClusterRole), own(ChangeClusterBinding)], Gives::BoundRole(CR, CRB)).cluster_wide(),
    step("bind", &[same(BindClusterRole), any(MakeBinding)], Gives::Role(CR, RB)),
    step("bind", &[same(BindClusterRole), own(ChangeBinding)], Gives::BoundRole(CR, RB)),
    step("bind", &[same(BindRole), any(MakeBinding)], Gives::Role(ROLE, RB)),
    step("bind", &[same(BindRole), own(ChangeBinding)], Gives::BoundRole(ROLE, RB)),

    // Widen a role that one is bound to.
    step("escalate", &[same(EscalateClusterRole), same(ChangeClusterRole), same(BoundToClusterRole)], Gives::Everything),
    step("escalate", &[same(EscalateClusterRole), applied(MakeClusterRole), same(DeleteClusterRole), same(BoundToClusterRole)], Gives::Everything),
    step("escalate", &[same(EscalateRole), same(ChangeRole), same(BoundToRole)], Gives::Everything),
    step("escalate", &[same(EscalateRole), applied(MakeRole), same(DeleteRole), same(BoundToRole)], Gives::Everything),
    // Label a role into an aggregated one that one is bound to.
    step("escalate", &[same(EscalateClusterRole), applied(MakeClusterRole), any(BoundToAggregate)], Gives::Everything),
    step("escalate", &[same(EscalateClusterRole), same(ChangeClusterRole), any(BoundToAggregate)], Gives::Everything).of_existing(CR),
    // Bind a role while it is harmless, and widen it afterwards.
    step("escalate", &[same(EscalateClusterRole), applied(MakeClusterRole), any(MakeClusterBinding)], Gives::Everything).cluster_wide(),
    step("escalate", &[same(EscalateClusterRole), same(ChangeClusterRole), any(MakeClusterBinding)], Gives::Everything).cluster_wide().of_existing(CR),
    step("escalate", &[same(EscalateClusterRole), applied(MakeClusterRole), any(MakeBinding)], Gives::EverythingInNamespaces),
    step("escalate", &[same(EscalateClusterRole), same(ChangeClusterRole), any(MakeBinding)], Gives::EverythingInNamespaces).of_existing(CR),
    step("escalate", &[same(EscalateRole), applied(MakeRole), same(ChangeRole), any(MakeBinding)], Gives::EverythingInNamespaces),
    step("escalate", &[same(EscalateRole), applied(MakeRole), same(DeleteRole), any(MakeBinding)], Gives::EverythingInNamespaces),
    step("escalate", &[same(EscalateRole), same(ChangeRole), any(MakeBinding)], Gives::EverythingInNamespaces).of_existing(ROLE),

    step("new-workload", &[any(MakeWorkload)], Gives::Pods),
    step("token-request", &[same(RequestToken)], Gives::Token),
    step("token-request", &[same(RequestToken), same(MakeAccount)], Gives::TokenOfNewAccount).unshared(),
    step("new-token-secret", &[same(SeeSecret), same(MakeSecret)], Gives::TokensByNewSecret),
    step("new-token-secret", &[same(DeleteSecret), same(MakeSecret)], Gives::Tokens),
    step("token-secret", &[same(SeeSecret)], Gives::TokenSecret(false)),
    step("token-secret", &[same(SeeSecret), same(ChangeSecret)], Gives::TokenSecret(true)),
    step("change-workload", &[same(ChangeWorkload)], Gives::ChangedWorkload),
    step("enter-pod", &[same(EnterPod)], Gives::EnteredPod),
    step("debug-pod", &[same(DebugPod)], Gives::DebuggedPod),

    step("impersonate-user", &[same(ImpersonateUser)], Gives::BorrowedUser).by_login().cluster_wide(),
    step("impersonate-account", &[same(ImpersonateAccount)], Gives::BorrowedAccount).by_login(),
    step("impersonate-group", &[same(ImpersonateGroup), also(ImpersonateUser)], Gives::BorrowedGroup).by_login(),
    step("impersonate-group", &[same(ImpersonateGroup), also(ImpersonateAccount)], Gives::BorrowedGroup).by_login(),
    // Whoever may write a binding can bind any role within reach to the real caller, once it has
    // handed that right to the role's holder. So a borrowed identity regains those three.
    step("impersonate-user", &[same(ImpersonateUser), any(MakeClusterBinding)], Gives::BorrowedUser).cluster_wide(),
    step("impersonate-account", &[same(ImpersonateAccount), any(MakeBinding)], Gives::BorrowedAccount),
    step("impersonate-account", &[same(ImpersonateAccount), any(MakeClusterBinding)], Gives::BorrowedAccount).cluster_wide(),
    step("impersonate-group", &[same(ImpersonateGroup), any(ImpersonateUser), any(MakeClusterBinding)], Gives::BorrowedGroup).cluster_wide(),
    step("impersonate-group", &[same(ImpersonateGroup), any(ImpersonateAccount), any(MakeClusterBinding)], Gives::BorrowedGroup).cluster_wide(),
    step("impersonate-group", &[same(ImpersonateGroup), any(ImpersonateAccount), any(MakeBinding)], Gives::BorrowedGroup).by_login(),
    step("impersonate-group", &[any(ImpersonateAccount), same(ImpersonateGroup), any(MakeClusterBinding)], Gives::BorrowedGroup).by_login(),
    step("impersonate-group", &[same(ImpersonateGroup), any(ImpersonateAccount), any(MakeBinding), any(MakeClusterBinding)], Gives::BorrowedGroup),
    // Or it adds its rule to a role that everybody has.
    step("impersonate-user", &[same(ImpersonateUser), also_on_all(ChangeClusterRole)], Gives::BorrowedUser).cluster_wide(),
    step("impersonate-account", &[same(ImpersonateAccount), also_on_all(ChangeClusterRole)], Gives::BorrowedAccount).cluster_wide(),
    step("impersonate-group", &[same(ImpersonateGroup), also(ImpersonateUser), also_on_all(ChangeClusterRole)], Gives::BorrowedGroup).cluster_wide(),

    step("client-certificate", &[any(ApproveRequest), signer(&["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"]), any(MakeRequest)], Gives::Certificate).cluster_wide(),

    // Controllers that act for others. Each is conditional unless the input shows that it runs.
    step("olm", &[any(MakeSubscription), any(MakeCatalog)], Gives::Olm),
    step("olm", &[any(MakeSubscription), any(MakeCatalog), any(MakeOperatorGroup)], Gives::OlmUnscoped),
    step("olm", &[any(MakeSubscription), any(MakeCatalog), any(ChangeOperatorGroup)], Gives::OlmUnscoped),
    step("olm", &[any(WriteCsv)], Gives::OlmPods),
    step("olm-v1", &[any(MakeExtension), any(MakeClusterCatalog)], Gives::OlmV1).cluster_wide(),
    step("flux", &[any(WriteKustomization), any(MakeFluxSource)], Gives::Flux("kustomize-controller")),
    step("flux", &[any(WriteHelmRelease), any(MakeFluxSource)], Gives::Flux("helm-controller")),
    step("argo-cd", &[any(WriteApplication)], Gives::ArgoCd),
    step("tekton", &[any(MakeTektonRun)], Gives::Tekton),
    step("crossplane", &[any(WriteProvider)], Gives::Crossplane).cluster_wide(),
    step("join-group", &[same(WriteGroup)], Gives::Membership).by_login().cluster_wide(),

    step("enter-pod", &[same(ExecByGet)], Gives::EnteredPod).when("the cluster is 1.34 or earlier, where `get` is enough"),
    step("attach", &[same(Attach)], Gives::EnteredPod).when("the pod's main process takes commands"),
    step("missing-role", &[same(EscalateClusterRole), applied(MakeClusterRole), same(BoundToMissingClusterRole)], Gives::Everything).when(MISSING),
    step("missing-role", &[same(EscalateRole), applied(MakeRole), same(BoundToMissingRole)], Gives::Everything).when(MISSING),
    step("node-proxy", &[any(ProxyNode)], Gives::Machine).cluster_wide().when("the kubelet can be reached"),
    step("webhook", &[any(WriteMutatingHook)], Gives::Tokens).cluster_wide().when(WRITTEN),
    step("webhook", &[any(WriteValidatingHook)], Gives::Secret).cluster_wide().when(WRITTEN),
    step("host-pod", &[any(MakeWorkload), any(UseNodeScc)], Gives::Machine).when(STRICTER),
    step("host-pod", &[any(MakeWorkload), any(WriteScc)], Gives::Machine).when(STRICTER),
    step("relabel", &[same(ChangeNamespace), any(MakeWorkload)], Gives::MachineByRelabelling).when(STRICTER),
    step("host-volume", &[any(MakeVolume), any(MakeClaim), any(MakeWorkload)], Gives::Machine).when("the pod is given the node that it wants"),
    step("node-certificate", &[any(ApproveRequest), signer(&["kubernetes.io/kube-apiserver-client-kubelet"]), any(MakeRequest)], Gives::Machine).cluster_wide().when("the name of a node is known"),
    step("bootstrap-token", &[any(MakeSecret)], Gives::BootstrapToken).when("bootstrap tokens are on, and may become nodes"),
    step("machine-config", &[any(WriteMachineConfig)], Gives::Admin).cluster_wide().when("the control plane runs in the cluster"),
    step("impersonate-user", &[same(PoseAsUser), also(PoseOnRequests)], Gives::BorrowedUser).by_login().unshared().when(CONSTRAINED),
    step("impersonate-account", &[same(PoseAsAccount), also(PoseOnRequests)], Gives::BorrowedAccount).by_login().unshared().when(CONSTRAINED),
    step("olm", &[any(MakeSubscription)], Gives::Olm).when(OFFERED),
    step("olm", &[any(ChangeCatalog)], Gives::Olm).when("an operator upgrades from that catalog automatically"),
    step("flux", &[any(WriteKustomization)], Gives::Flux("kustomize-controller")).when(SOURCE),
    step("flux", &[any(WriteHelmRelease)], Gives::Flux("helm-controller")).when(SOURCE),
];

/// The id of each step.
pub fn ids() -> impl Iterator<Item = &'static str> {
    let steps = STEPS
        .iter()
        .chain([&NODE])
        .filter(|step| !step.is_arrival());
    steps.map(|step| step.id)
}
