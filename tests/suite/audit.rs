//! Each check, with a case that fires it and a near miss that does not.

use std::collections::BTreeSet;

use rolecast::internals::checks;
use serde_json::{Value, json};

use crate::openshift::{SECURITY, namespace};
use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io";
const CERTS: &str = "certificates.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Each finding as `id severity`.
pub fn findings(manifests: &str, flags: &str) -> Vec<String> {
    let report = piped(&format!("audit - --format json {flags}"), manifests).json();
    list(&report["findings"])
        .iter()
        .map(|finding| format!("{} {}", text(&finding["id"]), text(&finding["severity"])))
        .collect()
}

fn severity(id: &str, manifests: &str) -> String {
    findings(manifests, "")
        .iter()
        .find_map(|finding| finding.strip_prefix(&format!("{id} ")).map(String::from))
        .unwrap_or("-".into())
}

fn issuing(signer: &str) -> Vec<Value> {
    vec![
        rule("create", CERTS, "certificatesigningrequests"),
        rule("update", CERTS, "certificatesigningrequests/approval"),
        rule("approve", CERTS, signer),
    ]
}

/// The id, its severities cluster-wide and in a namespace, the rules that fire it, and a near miss.
type Case = (&'static str, [&'static str; 2], Vec<Value>, Vec<Value>);

#[rustfmt::skip]
fn on_permissions() -> Vec<Case> {
    let one = |id, severities, (verb, group, resource), (near_verb, near_resource)| {
        (id, severities, vec![rule(verb, group, resource)], vec![rule(near_verb, group, near_resource)])
    };
    vec![
        one("cluster-admin", ["critical", "-"], ("*", "*", "*"), ("get", "*")),
        one("namespace-admin", ["-", "high"], ("*", "*", "*"), ("*", "pods")),
        one("impersonate", ["critical", "high"], ("impersonate", "", "serviceaccounts"), ("get", "users")),
        one("escalate", ["critical", "high"], ("*", RBAC, "roles"), ("escalate", "rolebindings")),
        one("bind", ["critical", "high"], ("bind create", RBAC, "clusterroles rolebindings"), ("bind create", "clusterrolebindings")),
        one("bind", ["low", "low"], ("bind", RBAC, "clusterroles"), ("bind", "rolebindings")),
        one("escalate", ["low", "low"], ("escalate", RBAC, "roles"), ("create", "roles")),
        one("impersonate", ["low", "-"], ("impersonate", "", "groups"), ("get", "groups")),
        ("impersonate", ["high", "high"], vec![rule("impersonate:serviceaccount", "authentication.k8s.io", "serviceaccounts"), rule("impersonate-on:serviceaccount:get", "", "pods")], vec![rule("impersonate-on:serviceaccount:get", "", "pods")]),
        one("becomes-admin", ["critical", "-"], ("create", "", "pods"), ("get", "pods")),
        one("admission-webhooks", ["high", "-"], ("create", ADMISSION, "validatingwebhookconfigurations"), ("get", "validatingwebhookconfigurations")),
        one("read-secrets", ["high", "medium"], ("delete", "", "secrets"), ("update", "secrets")),
        one("exec-pods", ["high", "medium"], ("patch", "", "pods"), ("create", "pods")),
        one("write-workloads", ["high", "medium"], ("create", "batch", "jobs"), ("patch", "jobs")),
        one("write-namespaces", ["medium", "medium"], ("update", "", "namespaces/finalize"), ("get", "namespaces/status")),
        one("token-request", ["critical", "high"], ("create", "", "*/token"), ("create", "serviceaccounts")),
        one("node-proxy", ["critical", "-"], ("get", "", "nodes/proxy"), ("get", "nodes/*")),
        ("issue-client-cert", ["critical", "-"], issuing("signers=kubernetes.io/*"), issuing("signers=example.com/own")),
        one("admission-webhooks", ["critical", "-"], ("delete", ADMISSION, "mutatingwebhookconfigurations"), ("get", "validatingwebhookconfigurations")),
        one("eks-aws-auth", ["critical", "-"], ("patch", "", "configmaps=aws-auth"), ("patch", "configmaps=other")),
        one("install-operators", ["critical", "high"], ("create", "operators.coreos.com", "subscriptions"), ("delete", "subscriptions")),
        one("read-secrets", ["high", "medium"], ("list", "", "secrets"), ("create", "secrets")),
        one("write-secrets", ["high", "medium"], ("deletecollection", "", "secrets"), ("create", "secrets=one")),
        one("write-workloads", ["high", "medium"], ("patch", "apps", "deployments"), ("patch", "deployments/scale")),
        one("exec-pods", ["high", "medium"], ("get", "", "pods/exec"), ("get", "pods")),
        one("write-rbac", ["high", "medium"], ("create", RBAC, "rolebindings"), ("get", "rolebindings")),
        ("wildcard-resources", ["high", "medium"], vec![rule("get", "", "*")], vec![rule("get", "apps", "*")]),
        one("write-volumes", ["high", "-"], ("create", "", "persistentvolumes"), ("delete", "persistentvolumes")),
        one("write-nodes", ["high", "-"], ("patch", "", "nodes/status"), ("create", "nodes")),
        ("steal-pods", ["high", "-"], vec![rule("patch", "", "nodes"), rule("delete", "", "pods")], vec![rule("patch", "", "nodes")]),
        one("api-services", ["high", "-"], ("update", "apiregistration.k8s.io", "apiservices"), ("list", "apiservices")),
        one("policy-engines", ["high", "medium"], ("delete", "kyverno.io", "policies"), ("get", "policies")),
        one("privileged-pods", ["high", "high"], ("use", "security.openshift.io", "securitycontextconstraints=privileged"), ("use", "securitycontextconstraints=restricted")),
        ("approve-csr", ["medium", "-"], issuing("signers=kubernetes.io/kubelet-serving"), issuing("signers=example.com/own")),
        one("write-namespaces", ["medium", "medium"], ("patch", "", "namespaces"), ("create", "namespaces")),
        one("redirect-traffic", ["medium", "low"], ("update", "", "endpoints"), ("watch", "endpoints")),
        one("service-status", ["medium", "medium"], ("patch", "", "services/status"), ("patch", "services")),
        one("network-policies", ["medium", "low"], ("delete", "networking.k8s.io", "networkpolicies"), ("get", "networkpolicies")),
        one("port-forward", ["medium", "low"], ("create", "", "pods/portforward"), ("list", "pods/portforward")),
        one("write-crds", ["medium", "-"], ("delete", "apiextensions.k8s.io", "customresourcedefinitions"), ("get", "customresourcedefinitions")),
        one("write-storage", ["medium", "low"], ("delete", "", "persistentvolumeclaims"), ("list", "persistentvolumeclaims")),
        one("cluster-tuning", ["medium", "-"], ("update", "node.k8s.io", "runtimeclasses"), ("get", "runtimeclasses")),
        one("powerful-addons", ["high", "high"], ("create", "argoproj.io", "applications"), ("create", "rollouts")),
        one("write-scc", ["critical", "-"], ("patch", SECURITY, "securitycontextconstraints"), ("delete", "securitycontextconstraints")),
        one("node-config", ["critical", "-"], ("create", "machineconfiguration.openshift.io", "machineconfigs"), ("list", "machineconfigs")),
        one("write-groups", ["critical", "-"], ("update", "user.openshift.io", "groups"), ("update", "users")),
        one("platform-config", ["critical", "-"], ("update", "config.openshift.io", "oauths"), ("update", "clusteroperators")),
        one("console-plugins", ["medium", "-"], ("create", "console.openshift.io", "consoleplugins"), ("create", "consolelinks")),
        one("root-pods", ["medium", "medium"], ("use", SECURITY, "securitycontextconstraints=anyuid"), ("use", "securitycontextconstraints=nonroot-v2")),
        one("token-request", ["critical", "-"], ("create", "oauth.openshift.io", "oauthaccesstokens"), ("list delete", "oauthaccesstokens")),
        one("impersonate", ["critical", "high"], ("assign", "template.openshift.io", "templateinstances"), ("create", "templateinstances")),
        one("install-operators", ["critical", "high"], ("create", "operators.coreos.com", "catalogsources"), ("delete", "catalogsources")),
        one("privileged-pods", ["high", "high"], ("create", "build.openshift.io", "builds/custom"), ("create", "builds/docker builds/source")),
        one("write-workloads", ["high", "medium"], ("patch", "apps.openshift.io", "deploymentconfigs"), ("patch", "deploymentconfigs/scale")),
        one("write-workloads", ["high", "medium"], ("create", "build.openshift.io", "buildconfigs"), ("delete", "builds")),
        one("redirect-traffic", ["medium", "low"], ("delete", "route.openshift.io", "routes"), ("get", "routes")),
        one("read-secrets", ["high", "medium"], ("get", "image.openshift.io", "imagestreams/secrets"), ("get", "imagestreams/layers")),
        one("write-configmaps", ["medium", "low"], ("update", "", "configmaps"), ("get", "configmaps")),
        one("write-accounts", ["medium", "low"], ("create", "", "serviceaccounts"), ("get", "serviceaccounts")),
        one("read-logs", ["medium", "low"], ("get", "", "pods/log"), ("get", "pods")),
        one("evict-pods", ["low", "low"], ("create", "", "pods/eviction"), ("create", "pods")),
        one("wildcard", ["low", "low"], ("*", "x.io", "things"), ("get", "things=*")),
    ]
}

/// The id, its severity, the manifests that fire it, and a near miss.
fn on_bindings() -> Vec<(&'static str, &'static str, String, String)> {
    let (harmless, secrets) = (
        [rule("get", "x.io", "things")],
        [rule("get", "", "secrets")],
    );
    let to = |subject| granted(subject, None, &harmless);
    let operator = |rules: &[Value], cluster_rules: &[Value], targets: Value| {
        stream(&[
            csv("demo.v1", rules, cluster_rules),
            group("a/g", json!({"targetNamespaces": targets})),
        ])
    };
    let aggregating = |rules: &[Value]| {
        rbac(
            "ClusterRole",
            "more",
            json!({"metadata": {"labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}, "rules": rules}),
        )
        .to_string()
    };
    let level =
        |level: &str| namespace("low", json!({"openshift.io/run-level": level})).to_string();
    let bound = |role| binding("b", role, "User u").to_string();
    vec![
        (
            "anonymous-subject",
            "critical",
            to("Group system:unauthenticated"),
            to("Group system:authenticated"),
        ),
        (
            "everyone-subject",
            "high",
            granted("Group system:serviceaccounts", None, &secrets),
            to("Group system:serviceaccounts"),
        ),
        (
            "masters-group",
            "high",
            to("Group system:masters"),
            to("User system:masters"),
        ),
        (
            "default-account",
            "medium",
            to("ServiceAccount a/default"),
            to("ServiceAccount default/a"),
        ),
        ("run-level", "high", level("0"), level("2")),
        (
            "missing-account",
            "low",
            level("2") + &to("ServiceAccount gone/a"),
            level("2") + &to("ServiceAccount low/a"),
        ),
        (
            "missing-role",
            "low",
            bound("ClusterRole absent"),
            bound("ClusterRole view"),
        ),
        (
            "promoted-scope",
            "medium",
            operator(&secrets, &[], json!([])),
            operator(&harmless, &secrets, json!([])),
        ),
        (
            "wider-than-target",
            "medium",
            operator(&[], &secrets, json!(["a"])),
            operator(&[], &[rule("get", "", "nodes")], json!(["a"])),
        ),
        (
            "aggregated-risk",
            "high",
            aggregating(&secrets),
            aggregating(&harmless),
        ),
    ]
}

#[test]
fn each_check_fires_and_has_a_near_miss() {
    let mut tested = BTreeSet::new();
    for (id, severities, firing, near_miss) in on_permissions() {
        let in_both_scopes = |rules: &[Value]| {
            [None, Some("team")].map(|namespace| severity(id, &granted("User u", namespace, rules)))
        };
        assert_eq!(in_both_scopes(&firing), severities, "{id}");
        assert_eq!(in_both_scopes(&near_miss), ["-", "-"], "{id}");
        tested.insert(id);
    }
    for (id, expected, firing, near_miss) in on_bindings() {
        assert_eq!(
            [severity(id, &firing), severity(id, &near_miss)],
            [expected, "-"],
            "{id}"
        );
        tested.insert(id);
    }
    assert_eq!(tested, checks().map(|check| check.id).collect());
}

#[test]
fn severity_follows_names_and_namespaces() {
    let of = |namespace, rules: &[Value]| findings(&granted("User u", namespace, rules), "");
    let named = rule("get", "", "secrets=one");
    assert_eq!(
        of(None, std::slice::from_ref(&named)),
        ["read-secrets medium"]
    );
    assert_eq!(
        of(None, &[named, rule("list", "", "secrets")]),
        ["read-secrets high"]
    );
    assert_eq!(
        of(None, &[rule("list", "", "secrets=")]),
        ["read-secrets high"]
    );
    let binding_of = |role: &str| {
        let rules = [
            rule("bind", RBAC, &format!("clusterroles={role}")),
            rule("create", RBAC, "rolebindings"),
        ];
        severity("bind", &granted("User u", None, &rules))
    };
    assert_eq!(
        ["cluster-admin", "view", "system:discovery", "absent"].map(binding_of),
        ["critical", "medium", "low", "high"]
    );
    assert_eq!(
        of(
            Some("kube-system"),
            &[rule("get", "", "secrets nodes/proxy")]
        ),
        ["read-secrets high"]
    );
    assert_eq!(
        of(Some("team"), &[rule("impersonate", "", "users")]),
        [""; 0]
    );
    assert_eq!(
        of(
            None,
            &[rule("get", "apps", "secrets"), rule("get", "", "pods")]
        ),
        [""; 0]
    );
    let configmaps = granted(
        "User u",
        Some("kube-system"),
        &[rule("patch", "", "configmaps")],
    );
    assert_eq!(findings(&configmaps, ""), ["write-configmaps medium"]);
    assert_eq!(
        findings(&configmaps, "--platform eks"),
        ["eks-aws-auth critical", "write-configmaps medium"]
    );
}

#[test]
fn one_cause_is_one_finding() {
    assert_eq!(
        findings(
            &binding("b", "ClusterRole cluster-admin", "User u").to_string(),
            ""
        ),
        ["cluster-admin critical"]
    );
    assert_eq!(
        findings(&fixture("kots/current/application.yaml"), ""),
        ["namespace-admin high"]
    );
    assert_eq!(
        findings(
            &rbac(
                "ClusterRole",
                "unbound",
                json!({"rules": [rule("*", "*", "*")]})
            )
            .to_string(),
            ""
        ),
        [""; 0]
    );
    let report = piped(
        "audit -",
        granted("User u", None, &[rule("*", "", "secrets")]),
    )
    .prints("read-secrets (high), write-secrets (high), wildcard (low)")
    .stdout;
    assert_eq!(report.matches("-->").count(), 1);
}

#[test]
fn the_exit_status_follows_fail_on_and_accepted_findings() {
    let tree = Tree::new().with(
        "my rbac.json",
        granted("ServiceAccount a/b", None, &[rule("get", "", "secrets")]),
    );
    tree.rolecast("audit").succeeds();
    let sarif = tree
        .rolecast("audit --fail-on high --format sarif")
        .exits(1)
        .json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        [
            &result["ruleId"],
            &result["level"],
            &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        ]
        .map(text),
        ["read-secrets", "error", "my%20rbac.json"]
    );

    let accepting = |id: &str, subject: &str| {
        let accept = json!([{"id": id, "subject": subject, "reason": "it syncs them"}]);
        tree.write(
            "rolecast.yaml",
            object(
                "rolecast.dev/v1",
                "Rolecast",
                "c",
                json!({"spec": {"accept": accept}}),
            )
            .to_string(),
        );
        tree.rolecast("audit --fail-on high")
    };
    accepting("read-secrets", "ServiceAccount a/b")
        .succeeds()
        .prints("1 accepted");
    accepting("read-secrets", "system:serviceaccount:a:b").succeeds();
    accepting("read-secrets", "ServiceAccount a/other")
        .exits(1)
        .says("does not occur");
    accepting("read-secret", "ServiceAccount a/b").refuses("unknown check");
}

#[test]
fn a_rule_that_aggregates_is_reported_for_each_of_its_risks() {
    let labels = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    let role = rbac(
        "ClusterRole",
        "more",
        json!({"metadata": {"labels": labels}, "rules": [rule("get", "", "secrets pods/exec")]}),
    );
    assert_eq!(findings(&role.to_string(), ""), ["aggregated-risk high"; 2]);
}

#[test]
fn a_combination_may_come_partly_through_a_group() {
    let rules = issuing("signers");
    let manifests = granted("User u", None, &rules[1..])
        + &stream(&[
            rbac("ClusterRole", "all", json!({"rules": rules[..1]})),
            binding("all", "ClusterRole all", "Group system:authenticated"),
        ]);
    assert_eq!(
        findings(&manifests, ""),
        ["becomes-admin critical", "issue-client-cert critical"]
    );
}

#[test]
fn each_add_on_that_acts_with_wide_rights_is_a_finding() {
    for (group, resource) in [
        ("kustomize.toolkit.fluxcd.io", "kustomizations"),
        ("helm.toolkit.fluxcd.io", "helmreleases"),
        ("tekton.dev", "taskruns"),
        ("argoproj.io", "workflows"),
        ("argoproj.io", "argocds"),
        ("pkg.crossplane.io", "providers"),
        ("velero.io", "restores"),
        ("external-secrets.io", "clustersecretstores"),
        ("policy.open-cluster-management.io", "policies"),
        ("work.open-cluster-management.io", "manifestworks"),
        ("cloudcredential.openshift.io", "credentialsrequests"),
        ("machine.openshift.io", "machinesets"),
    ] {
        let with = |verb| {
            findings(&granted("User u", None, &[rule(verb, group, resource)]), "").join(", ")
        };
        assert_eq!(
            [with("create"), with("list")],
            ["powerful-addons high", ""],
            "{resource}"
        );
    }
}

#[test]
fn a_wildcard_reaches_openshifts_resources_only_there() {
    let given = granted("User u", None, &[rule("patch", "*", "*")]);
    let has = |flags| findings(&given, flags).contains(&"write-scc critical".into());
    assert_eq!([has(""), has("--platform openshift")], [false, true]);
}
