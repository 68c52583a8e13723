//! What OLM v0 does beyond a CSV's `permissions`, and what stops it.

use serde_json::{Value, json};

use crate::pull_request::PullRequest;
use crate::support::*;

fn bundle(shipped: &[Value]) -> Tree {
    let own = csv("op.v1", &[rule("get", "", "pods")], &[]);
    let tree = Tree::new()
        .with("b/manifests/csv.json", own.to_string())
        .with(
            "b/metadata/annotations.yaml",
            "annotations: {operators.operatorframework.io.bundle.package.v1: op}",
        );
    for (position, object) in shipped.iter().enumerate() {
        tree.write(format!("b/manifests/{position}.json"), object.to_string());
    }
    tree
}

fn owned(mut object: Value) -> Value {
    object["metadata"]["labels"] = json!({"olm.owner": "op.v1", "olm.owner.kind": "ClusterServiceVersion", "olm.owner.namespace": "ops"});
    object
}

fn secret_reader() -> [Value; 2] {
    let role = rbac(
        "Role",
        "ops/extra",
        json!({"rules": [rule("get", "", "secrets")]}),
    );
    [role, binding("ops/extra", "Role extra", "User eve")].map(owned)
}

fn ask(tree: &Tree, question: &str, targets: &str) -> Run {
    tree.rolecast(&format!(
        "can-i {question} --as eve --install-namespace ops --target-namespaces {targets}"
    ))
}

#[test]
fn whatever_has_the_owner_labels_is_promoted() {
    let shipped = bundle(&secret_reader());
    ask(&shipped, "get secrets -n kube-system", "*").succeeds();
    let names = shipped
        .rolecast("render -n ops --target-namespaces *")
        .names();
    assert!(
        names.contains(&"ClusterRoleBinding extra".into()),
        "{names:?}"
    );
    let elsewhere = shipped
        .rolecast("render -n other --target-namespaces *")
        .names();
    assert!(!elsewhere.contains(&"ClusterRoleBinding extra".into()));

    let plain = bundle(&[]).with("plain.json", stream(&secret_reader()));
    ask(&plain, "get secrets -n kube-system", "*").succeeds();
}

#[test]
fn a_promoted_binding_means_the_cluster_role_of_that_name() {
    let role = rbac(
        "Role",
        "ops/cluster-admin",
        json!({"rules": [rule("get", "", "pods")]}),
    );
    let tree = bundle(&[role, binding("ops/extra", "Role cluster-admin", "User eve")].map(owned));
    ask(&tree, "delete nodes", "*").succeeds();
    let names = tree.rolecast("render -n ops --target-namespaces *").names();
    assert!(!names.contains(&"ClusterRole cluster-admin".into()));
}

#[test]
fn render_copies_a_labelled_role_only_with_an_owner_reference() {
    let is_copied = |tree: &Tree| {
        let names = tree
            .rolecast("render -n ops --target-namespaces east")
            .names();
        names.contains(&"RoleBinding east/extra".into())
    };
    let labelled = bundle(&secret_reader());
    ask(&labelled, "get secrets -n east", "east").succeeds();
    assert!(!is_copied(&labelled));
    assert!(is_copied(&bundle(&secret_reader().map(|mut object| {
        object["metadata"]["ownerReferences"] =
            json!([{"kind": "ClusterServiceVersion", "name": "op.v1"}]);
        object
    }))));
}

#[test]
fn render_stays_under_the_cap_of_a_groups_account() {
    let scoped = group(
        "ops/g",
        json!({"serviceAccountName": "installer", "targetNamespaces": ["ops"]}),
    );
    let on_rbac = |verbs| rule(verbs, "rbac.authorization.k8s.io", "roles rolebindings");
    let pods = rule("get", "", "pods");
    for (rules, is_allowed) in [
        (vec![on_rbac("create"), pods.clone()], true),
        (vec![on_rbac("create escalate bind")], true),
        (vec![on_rbac("create escalate")], false),
        (vec![on_rbac("create"), rule("get", "", "pods=one")], false),
        (vec![pods], false),
    ] {
        let tree = bundle(&[]).with("group.json", scoped.to_string()).with(
            "installer.json",
            granted("ServiceAccount ops/installer", Some("ops"), &rules),
        );
        let rendered = tree.rolecast("render");
        if is_allowed {
            rendered.succeeds().prints("kind: RoleBinding");
        } else {
            rendered.refuses("bypass that cap");
        }
        let report = tree.rolecast("explain --format json").succeeds().json();
        assert!(report["assumptions"].to_string().contains("as the account"));
    }
}

#[test]
fn a_shipped_kind_that_olm_cannot_install_gets_a_warning() {
    let render = |kind: &str| {
        let shipped = format!("apiVersion: v1\nkind: {kind}\nmetadata:\n  name: a\n");
        bundle(&[])
            .with("b/manifests/a.yaml", shipped)
            .rolecast("render -n ops")
            .succeeds()
            .stderr
    };
    assert!(render("Pod").contains("cannot install a \"Pod\""));
    assert!(!render("Service").contains("cannot install"));
}

#[test]
fn removing_a_versions_roles_from_a_folder_says_when_to_prune() {
    let tree = bundle(&[]);
    tree.rolecast("render -n ops --out rbac").succeeds();
    tree.edit("b/manifests/csv.json", "op.v1", "op.v2");
    tree.rolecast("render -n ops --out rbac")
        .succeeds()
        .says("the roles of \"op.v1\" are gone");
}

#[test]
fn owner_labels_count_for_any_namespace_where_that_is_assumed() {
    let binding = binding("ops/extra", "ClusterRole admin", "User eve");
    PullRequest::on(bundle(std::slice::from_ref(&binding)))
        .with("b/manifests/0.json", owned(binding).to_string())
        .exits(1);
}

#[test]
fn lifting_the_cap_of_a_groups_account_does_not_pass_the_gate() {
    let scoped = |account: &str| group("ops/g", json!({"serviceAccountName": account})).to_string();
    let base = |account| PullRequest::on(bundle(&[]).with("group.json", scoped(account)));
    base("installer")
        .with("group.json", scoped(""))
        .is_unjudged(&["operator-group"]);
    base("").with("group.json", scoped("installer")).exits(0);
}
