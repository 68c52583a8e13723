//! Routes to cluster-admin and to a Secret: each step with a near miss, and what reports make of them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io";
const CERTS: &str = "certificates.k8s.io";
const OLM: &str = "operators.coreos.com";

fn namespace(name: &str, level: &str) -> Value {
    let labels = json!({"pod-security.kubernetes.io/enforce": level});
    object(
        "v1",
        "Namespace",
        name,
        json!({"metadata": {"labels": labels}}),
    )
}

pub fn deployment(name: &str, pod: Value) -> Value {
    object(
        "apps/v1",
        "Deployment",
        name,
        json!({"spec": {"template": {"spec": pod}}}),
    )
}

/// A role of its own for `subject`, in `namespace` or cluster-wide.
fn give(subject: &str, namespace: Option<&str>, rules: &[Value]) -> String {
    let name = format!(
        "{}-{}",
        subject.replace([' ', '/', ':'], "-").to_lowercase(),
        namespace.unwrap_or("all")
    );
    let place = namespace.map_or(name.clone(), |namespace| format!("{namespace}/{name}"));
    stream(&[
        rbac("ClusterRole", &name, json!({"rules": rules})),
        binding(&place, &format!("ClusterRole {name}"), subject),
    ])
}

/// `ops/boss` is cluster-admin, and both namespaces refuse privileged pods.
fn world() -> String {
    let boss = binding(
        "boss",
        "ClusterRole cluster-admin",
        "ServiceAccount ops/boss",
    );
    stream(&[
        namespace("ops", "restricted"),
        namespace("team", "baseline"),
        boss,
    ])
}

/// The steps of `User u`. A conditional one ends in `?`.
fn route(manifests: &str, flags: &str) -> String {
    let report = piped(
        &format!("escalation - --from u --format json {flags}"),
        world() + manifests,
    )
    .json();
    let steps = list(&report["routes"][0]["steps"]).iter();
    let step = |one: &Value| {
        format!(
            "{}{}",
            text(&one["step"]),
            if list(&one["conditions"]).is_empty() {
                ""
            } else {
                "?"
            }
        )
    };
    steps.map(step).collect::<Vec<_>>().join(" ")
}

/// The route, the namespace of the grant, its rules, and what else the input holds.
type Case = (&'static str, Option<&'static str>, Vec<Value>, Vec<Value>);

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    let (ops, team) = (Some("ops"), Some("team"));
    let as_boss = |name: &str| deployment(name, json!({"serviceAccountName": "boss"}));
    let sealed = deployment("ops/web", json!({"serviceAccountName": "boss", "automountServiceAccountToken": false}));
    let stateful = |replicas: u8| object("apps/v1", "StatefulSet", "ops/db", json!({"spec": {"replicas": replicas, "template": {"spec": {"serviceAccountName": "boss"}}}}));
    let token = |account: &str| object("v1", "Secret", "ops/token", json!({"type": "kubernetes.io/service-account-token", "metadata": {"annotations": {"kubernetes.io/service-account.name": account}}}));
    let signing = |signer: &str| vec![rule("create", CERTS, "certificatesigningrequests"), rule("patch", CERTS, "certificatesigningrequests/approval"), rule("approve", CERTS, signer)];
    let flux = || vec![rule("create", "kustomize.toolkit.fluxcd.io", "kustomizations"), rule("create", "source.toolkit.fluxcd.io", "gitrepositories")];
    let locked_down = deployment("ops/kustomize-controller", json!({"serviceAccountName": "boss", "containers": [{"args": ["--default-service-account=default"]}]}));
    let by_image = deployment("ops/sync", json!({"serviceAccountName": "boss", "containers": [{"image": "example.com/flux/kustomize-controller:v1"}]}));
    let subscribing = || vec![rule("create", OLM, "subscriptions catalogsources")];
    let scoped = || group("team/g", json!({"serviceAccountName": "installer"}));
    vec![
        ("new-workload", ops, vec![rule("create", "batch", "jobs")], vec![]),
        ("new-workload", ops, vec![rule("create patch", "batch", "jobs=mine")], vec![]),
        ("", ops, vec![rule("create", "batch", "jobs=mine"), rule("patch", "batch", "jobs=other")], vec![]),
        ("", team, vec![rule("create", "", "pods")], vec![]),
        ("new-workload escalate", Some("kube-system"), vec![rule("create", "", "pods")], vec![]),
        ("new-workload host-pod? node?", Some("open"), vec![rule("create", "", "pods")], vec![namespace("open", "privileged")]),
        ("relabel? node?", team, vec![rule("create", "", "pods"), rule("patch", "", "namespaces/status")], vec![]),
        ("token-request", ops, vec![rule("create", "", "serviceaccounts/token=boss")], vec![]),
        ("", Some("kube-system"), vec![rule("create", "", "serviceaccounts/token=default")], vec![]),
        ("new-token-secret", ops, vec![rule("create", "", "secrets"), rule("get", "", "secrets=free")], vec![]),
        ("", ops, vec![rule("create", "", "secrets"), rule("get", "", "secrets=token")], vec![token("other")]),
        ("new-token-secret", ops, vec![rule("create", "", "secrets"), rule("delete", "", "secrets=token")], vec![token("other")]),
        ("new-token-secret?", ops, vec![rule("create", "", "secrets"), rule("get", "", "secrets=used")], vec![deployment("ops/web", json!({"volumes": [{"secret": {"secretName": "used"}}]}))]),
        ("token-secret", ops, vec![rule("watch", "", "secrets=token")], vec![token("boss")]),
        ("token-secret", ops, vec![rule("patch", "", "secrets=token")], vec![token("other")]),
        ("token-secret?", ops, vec![rule("list", "", "secrets")], vec![]),
        ("change-workload", ops, vec![rule("update", "apps", "deployments=web")], vec![deployment("ops/web", json!({}))]),
        ("change-workload?", ops, vec![rule("update", "apps", "daemonsets")], vec![deployment("ops/web", json!({}))]),
        ("enter-pod", ops, vec![rule("create", "", "pods/exec")], vec![as_boss("ops/web")]),
        ("enter-pod?", ops, vec![rule("create", "", "pods/exec")], vec![sealed]),
        ("enter-pod?", ops, vec![rule("get", "", "pods/exec")], vec![as_boss("ops/web")]),
        ("enter-pod", ops, vec![rule("create", "", "pods/exec")], vec![token("boss"), deployment("ops/web", json!({"volumes": [{"secret": {"secretName": "token"}}]}))]),
        ("enter-pod", ops, vec![rule("create", "", "pods/exec=db-1")], vec![stateful(2)]),
        ("enter-pod?", ops, vec![rule("create", "", "pods/exec=db-1")], vec![stateful(1)]),
        ("enter-pod?", ops, vec![rule("create", "", "pods/exec")], vec![stateful(0)]),
        ("olm", ops, vec![rule("patch", OLM, "clusterserviceversions")], vec![group("ops/g", json!({}))]),
        ("attach?", ops, vec![rule("create", "", "pods/attach")], vec![as_boss("ops/web")]),
        ("debug-pod", ops, vec![rule("patch", "", "pods/ephemeralcontainers")], vec![as_boss("ops/web")]),
        ("impersonate-account", ops, vec![rule("impersonate", "", "serviceaccounts")], vec![]),
        ("impersonate-user token-request", None, vec![rule("impersonate", "", "users=system:kube-controller-manager")], vec![]),
        ("impersonate-group", None, vec![rule("impersonate", "", "users=u"), rule("impersonate", "", "groups=system:masters")], vec![]),
        ("", None, vec![rule("impersonate", "", "groups")], vec![]),
        ("impersonate-account?", None, vec![rule("impersonate:serviceaccount", "authentication.k8s.io", "serviceaccounts"), rule("impersonate-on:serviceaccount:create", "", "pods")], vec![]),
        ("bind", None, vec![rule("bind", RBAC, "clusterroles"), rule("create", RBAC, "clusterrolebindings")], vec![]),
        ("bind", None, vec![rule("bind", RBAC, "clusterroles"), rule("patch", RBAC, "clusterrolebindings=boss")], vec![]),
        ("", None, vec![rule("bind", RBAC, "clusterroles"), rule("patch", RBAC, "clusterrolebindings=system:discovery")], vec![]),
        ("bind new-workload", None, vec![rule("bind", RBAC, "clusterroles"), rule("create", RBAC, "rolebindings")], vec![]),
        ("escalate", None, vec![rule("escalate update", RBAC, "clusterroles=system:basic-user")], vec![]),
        ("", None, vec![rule("escalate update", RBAC, "clusterroles=view")], vec![]),
        ("escalate new-workload", ops, vec![rule("escalate create patch", RBAC, "roles"), rule("create", RBAC, "rolebindings")], vec![]),
        ("", ops, vec![rule("escalate create", RBAC, "roles"), rule("create", RBAC, "rolebindings")], vec![]),
        ("missing-role?", None, vec![rule("escalate create", RBAC, "clusterroles")], vec![binding("ghost", "ClusterRole absent", "User u")]),
        ("client-certificate", None, signing("signers=kubernetes.io/kube-apiserver-client"), vec![]),
        ("node-certificate? node?", None, signing("signers=kubernetes.io/kube-apiserver-client-kubelet"), vec![]),
        ("node-proxy? node?", None, vec![rule("get", "", "nodes/proxy")], vec![]),
        ("webhook?", None, vec![rule("create", "admissionregistration.k8s.io", "mutatingwebhookconfigurations")], vec![]),
        ("bootstrap-token? node?", Some("kube-system"), vec![rule("create", "", "secrets")], vec![]),
        ("flux", team, flux(), vec![by_image]),
        ("flux?", team, flux(), vec![]),
        ("", team, flux(), vec![locked_down]),
        ("argo-cd", ops, vec![rule("create", "argoproj.io", "applications")], vec![as_boss("ops/argocd-application-controller")]),
        ("", team, vec![rule("create", "argoproj.io", "applications")], vec![as_boss("ops/argocd-application-controller")]),
        ("tekton", ops, vec![rule("create", "tekton.dev", "taskruns")], vec![deployment("team/tekton-pipelines-controller", json!({}))]),
        ("crossplane?", None, vec![rule("create", "pkg.crossplane.io", "providers")], vec![]),
        ("olm", team, subscribing(), vec![group("team/g", json!({}))]),
        ("", team, subscribing(), vec![scoped()]),
        ("olm", team, [subscribing(), vec![rule("patch", OLM, "operatorgroups")]].concat(), vec![scoped()]),
        ("olm-v1?", None, vec![rule("create", "olm.operatorframework.io", "clusterextensions clustercatalogs")], vec![]),
    ]
}

#[test]
fn each_step_is_taken_and_has_a_near_miss() {
    let mut taken = BTreeSet::new();
    let mut check = |expected: &'static str, manifests: String, flags| {
        assert_eq!(route(&manifests, flags), expected, "{manifests}");
        taken.extend(
            expected
                .split_whitespace()
                .map(|step| step.trim_end_matches('?')),
        );
    };
    for (expected, namespace, rules, objects) in cases() {
        check(
            expected,
            give("User u", namespace, &rules) + &stream(&objects),
            "",
        );
    }
    let in_team = give(
        "User u",
        Some("team"),
        &[rule("create", "", "pods persistentvolumeclaims")],
    );
    check(
        "host-volume? node?",
        in_team.clone() + &give("User u", None, &[rule("create", "", "persistentvolumes")]),
        "",
    );

    let openshift = "--platform openshift";
    let scc = |name: &str| {
        give(
            "ServiceAccount team/web",
            Some("team"),
            &[rule("use", "security.openshift.io", name)],
        )
    };
    check(
        "new-workload host-pod? node?",
        in_team.clone() + &scc("securitycontextconstraints=privileged"),
        openshift,
    );
    check(
        "",
        in_team + &scc("securitycontextconstraints=anyuid"),
        openshift,
    );
    let admins = binding("admins", "ClusterRole cluster-admin", "Group admins").to_string();
    check(
        "join-group",
        give(
            "User u",
            None,
            &[rule("update", "user.openshift.io", "groups")],
        ) + &admins,
        openshift,
    );
    check(
        "machine-config?",
        give(
            "User u",
            None,
            &[rule(
                "create",
                "machineconfiguration.openshift.io",
                "machineconfigs",
            )],
        ),
        openshift,
    );

    assert_eq!(taken, rolecast::internals::steps().collect());
    let documented = std::fs::read_to_string(root().join("docs/escalation.md")).unwrap();
    for step in taken {
        assert!(documented.contains(&format!("| `{step}` |")), "{step}");
    }
}

#[test]
fn two_identities_may_share_a_step_unless_one_must_hold_it_all() {
    let helper = |rules: &[Value]| {
        give(
            "User u",
            Some("team"),
            &[rule("create", "", "serviceaccounts/token=helper")],
        ) + &give("ServiceAccount team/helper", None, rules)
    };
    let own = |rules: &[Value]| give("User u", None, rules);
    let writer = helper(&[rule("create", RBAC, "clusterrolebindings")]);
    assert_eq!(
        route(&(writer + &own(&[rule("bind", RBAC, "clusterroles")])), ""),
        "token-request bind"
    );

    let poser = helper(&[rule("impersonate", "", "users=nobody")]);
    let groups = [rule("impersonate", "", "groups=system:masters")];
    assert_eq!(route(&(poser + &own(&groups)), ""), "");
    // A group's rights are one's own.
    let of_all = give(
        "Group system:authenticated",
        None,
        &[rule("impersonate", "", "users=nobody")],
    );
    assert_eq!(route(&(of_all + &own(&groups)), ""), "impersonate-group");
}

#[test]
fn one_request_may_borrow_a_user_and_a_group() {
    let posing = [
        rule("impersonate", "", "users=v"),
        rule("impersonate", "", "groups=signers"),
        rule("create", CERTS, "certificatesigningrequests"),
    ];
    let manifests = give("User u", None, &posing)
        + &give(
            "User v",
            None,
            &[rule("update", CERTS, "certificatesigningrequests/approval")],
        )
        + &give("Group signers", None, &[rule("approve", CERTS, "signers")]);
    assert!(route(&manifests, "").ends_with(" client-certificate"));
}

#[test]
fn a_rename_hides_no_route_to_the_new_name() {
    let side = |name: &str| {
        let admin = binding(
            "admin",
            "ClusterRole cluster-admin",
            &format!("ServiceAccount team/{name}"),
        );
        stream(&[
            admin,
            object("v1", "ServiceAccount", &format!("team/{name}"), json!({})),
        ]) + &give(
            "User u",
            Some("team"),
            &[rule("create", "", "serviceaccounts/token=second")],
        )
    };
    let tree = Tree::new().with("rbac.json", side("first"));
    tree.shell("git init -q -b main && git add -A && git commit -qm base")
        .succeeds();
    tree.write("rbac.json", side("second"));
    tree.rolecast("diff --base main")
        .exits(1)
        .prints("1 subject can now become cluster-admin")
        .prints("User u");
    tree.rolecast("audit --base main")
        .exits(1)
        .prints("becomes-admin");
}

#[test]
fn a_pod_gives_away_the_secrets_that_it_uses() {
    let pod = json!({"containers": [{"envFrom": [{"secretRef": {"name": "used"}}]}]});
    let manifests = give("User u", Some("team"), &[rule("create", "", "pods/exec")])
        + &deployment("team/web", pod).to_string();
    assert_eq!(route(&manifests, "--to secret/team/used"), "enter-pod");
    assert_eq!(route(&manifests, "--to secret/team/other"), "");
    piped("escalation - --to secret/used", "").refuses("is no target");
}

#[test]
fn a_change_that_opens_a_route_fails_although_nobody_gains_a_permission() {
    let before = world() + &give("User u", Some("ops"), &[rule("create", "", "pods/exec")]);
    let tree = Tree::new().with("rbac.json", before);
    tree.shell("git init -q -b main && git add -A && git commit -qm base")
        .succeeds();
    tree.write(
        "web.json",
        deployment("ops/web", json!({"serviceAccountName": "boss"})).to_string(),
    );
    let run = tree
        .rolecast("diff --base main")
        .exits(1)
        .prints("through Deployment web");
    assert!(
        run.stdout
            .starts_with("Can now become cluster-admin\n\nUser u\n")
    );
    let report = tree.rolecast("diff --base main --format json").json();
    assert_eq!(
        (
            &report["gained"],
            &report["escalations"][0]["subject"]["name"]
        ),
        (&json!([]), &json!("u"))
    );
    tree.rolecast("audit --base main")
        .exits(1)
        .prints("becomes-admin");

    // Another way to the same end is no news.
    tree.shell("git add -A && git commit -qm web && sed -i s/web/site/ web.json")
        .succeeds();
    tree.rolecast("diff --base main").succeeds();
    tree.rolecast("audit --base main").succeeds();
}

#[test]
fn a_subject_is_named_when_somebody_elses_permission_opens_its_route() {
    let before = give("User u", Some("team"), &[rule("create", "", "pods")])
        + &namespace("team", "restricted").to_string();
    let more = binding(
        "b",
        "ClusterRole cluster-admin",
        "ServiceAccount team/robot",
    );
    let tree = Tree::new()
        .with("old.json", &before)
        .with("new.json", format!("{before}\n{more}"));
    let run = tree
        .rolecast("diff old.json new.json")
        .exits(1)
        .prints("2 subjects can now become cluster-admin");
    run.prints("User u").prints("is cluster-admin (new)");
}

#[test]
#[ignore = "needs the reference material"]
fn every_conformance_case_holds() {
    let cases = crate::conformance::cases("escalation");
    assert_eq!(cases.len(), 15);
    for case in cases {
        let expected: Value =
            serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        let report = rolecast_in(
            &case,
            &format!(
                "escalation input --format json --to {}",
                text(&expected["to"])
            ),
        )
        .succeeds()
        .json();
        let certainty = |subject: &Value| {
            list(&report["routes"])
                .iter()
                .find(|route| route["subject"] == *subject)
                .map(|route| route["certain"] == true)
        };
        for (key, wanted) in [("reach", Some(true)), ("cannot", None)] {
            for subject in list(&expected[key]) {
                assert_eq!(certainty(subject), wanted, "{}: {subject}", case.display());
            }
        }
    }
}
