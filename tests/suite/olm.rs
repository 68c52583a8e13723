//! OLM v0: placement, shipped objects, and the mistakes that it warns of or refuses.

use serde_json::{Value, json};

use crate::support::*;

fn pods() -> Value {
    csv("demo.v1.0.0", &[rule("get", "", "pods")], &[])
}

fn changed(mut object: Value, pointer: &str, key: &str, value: Value) -> Value {
    object.pointer_mut(pointer).unwrap()[key] = value;
    object
}

fn role_namespaces(run: Run) -> Vec<String> {
    of_kind(&run.objects(), "Role")
        .iter()
        .map(|role| text(&role["metadata"]["namespace"]).into())
        .collect()
}

fn bundle_with(name: &str, content: impl AsRef<[u8]>) -> Tree {
    Tree::new()
        .with("b/manifests/csv.yaml", pods().to_string())
        .with(&format!("b/manifests/{name}"), content)
}

#[test]
fn names_and_labels_are_upstreams() {
    let mut edge = csv(
        "edge-operator.v1.0.0",
        &[rule("get list", "", "configmaps")],
        &[],
    );
    edge["spec"]["install"]["spec"]["permissions"][0]["serviceAccountName"] = "edge".into();
    let objects = piped("render -n edge -", edge.to_string()).objects();
    let name = "edge/edge-operator.v1.0.0-edge-1QbldZQs4c79BmKgBBEU1eUhDk6fqiCMGOI8O4";
    let identities: Vec<String> = objects.iter().map(identity).collect();
    assert_eq!(
        identities,
        [
            format!("Role {name}"),
            format!("RoleBinding {name}"),
            "ServiceAccount edge/edge".into()
        ]
    );
    let hashes = [0, 1]
        .map(|position| text(&objects[position]["metadata"]["labels"]["olm.permissions.hash"]));
    assert_eq!(
        hashes,
        [
            "aRYtmKjCPKNolyqCFcfHdqJ8jzJ9uT0JLbmulQ",
            "9s7k1rHVHYGNEJ9MSMVuVDnvu9pkDMqzaudyiA"
        ]
    );
}

#[test]
fn the_install_namespace_follows_its_order_of_precedence() {
    let own = changed(pods(), "/metadata", "namespace", "own".into());
    let placeholder = changed(pods(), "/metadata", "namespace", "PlaceHolder".into());
    let only_group = group("grouped/g", json!({"targetNamespaces": ["grouped"]}));
    assert_eq!(
        role_namespaces(piped("render -n flag -", own.to_string())),
        ["flag"]
    );
    assert_eq!(
        role_namespaces(piped(
            "render -",
            stream(&[own.clone(), only_group.clone()])
        )),
        ["own"]
    );
    assert_eq!(
        role_namespaces(piped(
            "render -",
            stream(&[placeholder.clone(), only_group])
        )),
        ["grouped"]
    );
    piped("render -", placeholder.to_string()).refuses("--install-namespace \"demo\"");
    piped("explain -", placeholder.to_string())
        .succeeds()
        .prints("ServiceAccount demo/op");
    // OLM ignores the namespace of a bundle's CSV.
    Tree::new()
        .with("b/manifests/csv.yaml", own.to_string())
        .rolecast("render")
        .refuses("which namespace");
}

#[test]
fn render_assumes_the_narrowest_targets_and_reports_the_widest() {
    let promoted = |arguments| {
        of_kind(
            &piped(arguments, pods().to_string()).objects(),
            "ClusterRole",
        )
        .len()
    };
    assert_eq!(
        [
            "render -n own -",
            "render -n operators -",
            "render -n openshift-operators -"
        ]
        .map(promoted),
        [0, 1, 1]
    );
    piped("explain -n own -", pods().to_string()).prints("promoted to cluster scope");
    assert_eq!(
        role_namespaces(piped(
            "render -n own --target-namespaces a,b -",
            pods().to_string()
        )),
        ["a", "b", "own"]
    );
}

#[test]
fn an_unsupported_mode_is_refused() {
    let own_only = changed(
        pods(),
        "/spec",
        "installModes",
        json!([{"type": "OwnNamespace", "supported": true}]),
    );
    for arguments in [
        "render -n operators -",
        "render -n a --target-namespaces b -",
    ] {
        piped(arguments, own_only.to_string()).refuses("--target-namespaces");
    }
    piped("audit -n a --target-namespaces * -", own_only.to_string())
        .exits(3)
        .prints("[operator-group]");
    piped("render -", stream(&[own_only, group("a/g", json!({}))])).refuses("needs AllNamespaces");
    piped(
        "render -n a -",
        stream(&[pods(), group("a/g", json!({})), group("a/h", json!({}))]),
    )
    .refuses("several OperatorGroups");
    let selecting = group("a/g", json!({"selector": {"matchLabels": {"team": "x"}}}));
    piped("render -", stream(&[pods(), selecting])).refuses("no Namespace in the input matches");
}

#[test]
fn nothing_is_promoted_when_olms_own_test_finds_it_covered() {
    let promotes = |needed: Value, held: Value| {
        let objects = piped(
            "render -n operators -",
            csv("demo.v1", &[needed], &[held]).to_string(),
        )
        .objects();
        of_kind(&objects, "ClusterRole").len() == 2
    };
    assert!(!promotes(rule("get", "", "pods"), rule("*", "*", "*")));
    assert!(!promotes(
        rule("get", "", "pods=a"),
        rule("get", "", "pods=a,b")
    ));
    assert!(promotes(
        rule("get", "", "pods/log"),
        rule("get", "", "*/log")
    ));
    assert!(promotes(
        rule("*", "", "pods"),
        rule("get list", "", "pods")
    ));
    assert!(promotes(rule("get", "", "pods"), rule("get", "", "pods=a")));
}

#[test]
fn old_olm_gets_no_labels() {
    let objects = rolecast("render --olm-version 0.26 fixtures/olm")
        .says("under other names")
        .objects();
    assert!(
        objects.len() > 5
            && objects
                .iter()
                .all(|object| object["metadata"].get("labels").is_none())
    );
}

#[test]
fn a_mistyped_key_widens_the_rule_with_a_warning() {
    let mistyped = changed(
        rule("get", "", "secrets"),
        "",
        "resourceName",
        json!(["one"]),
    );
    let run = piped(
        "render -n a -",
        csv("demo.v1", &[mistyped], &[]).to_string(),
    )
    .says("covers every name")
    .says("`resourceNames`");
    assert_eq!(
        run.objects()[0]["rules"],
        json!([rule("get", "", "secrets")])
    );
}

#[test]
fn keys_match_in_any_case_as_in_go() {
    let rules = |extra: &str, value: Value| {
        let doubled = changed(rule("get", "apps", "pods"), "", extra, value);
        piped("render -n a -", csv("demo.v1", &[doubled], &[]).to_string())
    };
    assert_eq!(
        rules("apigroups", json!(["batch"])).objects()[0]["rules"][0]["apiGroups"],
        json!(["batch"])
    );
    assert_eq!(
        rules("Verbs", json!(["*"])).objects()[0]["rules"][0]["verbs"],
        json!(["get"])
    );
    assert_eq!(
        rules("verb\u{17f}", json!(["*"])).objects()[0]["rules"][0]["verbs"],
        json!(["*"])
    );
    let twice = changed(
        pods(),
        "/spec/install/spec",
        "Permissions",
        json!([{"rules": []}]),
    );
    piped("render -n a -", twice.to_string()).refuses("given twice, in different letter case");
}

#[test]
fn what_would_fail_an_install_is_refused_all_together() {
    let broken = [
        json!({"apiGroups": [""], "resources": ["pods"]}),
        json!({"nonResourceURLs": ["/x"], "verbs": ["get"]}),
    ];
    piped(
        "render -n a -",
        csv(&"x".repeat(64), &broken, &[]).to_string(),
    )
    .refuses("a rule without `verbs`")
    .says("in a namespaced role")
    .says("the label \"olm.owner\"")
    .says("<stdin>:1");
    let entry = |entry: Value| {
        piped(
            "render -n a -",
            changed(pods(), "/spec/install/spec", "permissions", json!([entry])).to_string(),
        )
    };
    entry(json!({"serviceAccountName": "op"})).refuses("has no `rules`");
    entry(json!({"rules": []})).refuses("DNS subdomain");
    entry(json!({"serviceAccountName": "op", "rules": [rule("get", "", "secrets=${NAME}")]}))
        .refuses("holds a variable");
    piped(
        "render -n a -",
        changed(pods(), "/spec", "version", json!(1.5)).to_string(),
    )
    .refuses("`spec.version`: expected text");
}

#[test]
fn two_versions_are_an_error_for_render_and_both_count_in_a_report() {
    let both = stream(&[
        pods(),
        csv("demo.v2.0.0", &[rule("get", "", "secrets")], &[]),
    ]);
    piped("render -n a -", &both).refuses("several versions of \"demo\"");
    piped("explain -n a -", &both)
        .succeeds()
        .says("warning: several versions")
        .prints("secrets")
        .prints("pods");
    piped("render -n a --pin demo=demo.v2.0.0 -", &both)
        .succeeds()
        .hides("pods");
    piped("render -n a -", stream(&[pods(), pods()])).succeeds();
    piped(
        "render -n a -",
        stream(&[pods(), csv("demo.v1.0.0", &[], &[])]),
    )
    .refuses("given twice");
}

#[test]
fn shipped_objects_keep_their_subjects_and_lose_their_namespace() {
    let shipped = binding(
        "elsewhere/reader",
        "ClusterRole view",
        "ServiceAccount system/op",
    );
    let objects = bundle_with("no-extension", shipped.to_string())
        .rolecast("render -n a")
        .says("an account in \"system\"")
        .objects();
    let reader = objects
        .iter()
        .find(|object| identity(object) == "RoleBinding a/reader")
        .unwrap();
    assert_eq!(
        (
            text(&reader["subjects"][0]["namespace"]),
            text(&reader["roleRef"]["apiGroup"])
        ),
        ("system", "rbac.authorization.k8s.io")
    );
}

#[test]
fn a_bundle_cannot_hide_a_role() {
    let mut role = rbac(
        "ClusterRole",
        "hidden",
        json!({"rules": [rule("*", "*", "*")]}),
    );
    let forged = format!("# Generated by rolecast. Do not edit.\n{role}");
    assert!(
        bundle_with("r.yaml", forged)
            .rolecast("render -n a")
            .names()
            .contains(&"ClusterRole hidden".into())
    );
    role.as_object_mut().unwrap().remove("apiVersion");
    assert!(
        bundle_with("r.yaml", role.to_string())
            .rolecast("render -n a")
            .names()
            .contains(&"ClusterRole hidden".into())
    );

    let foreign = changed(
        binding("hidden", "ClusterRole cluster-admin", "User x"),
        "",
        "apiVersion",
        "example.com/v1".into(),
    );
    let tree = bundle_with("r.yaml", foreign.to_string());
    assert!(
        !tree
            .rolecast("render -n a")
            .says("OLM may create")
            .names()
            .contains(&"ClusterRoleBinding hidden".into())
    );
    tree.rolecast("audit").exits(1).prints("cluster-admin");
}

#[test]
fn only_the_first_document_of_a_shipped_file_counts() {
    let two = stream(&[
        rbac("Role", "first", json!({})),
        rbac("Role", "second", json!({})),
    ]);
    let names = bundle_with("two.json", two)
        .rolecast("render -n a")
        .says("only the first document")
        .names();
    assert!(names.contains(&"Role a/first".into()) && !names.contains(&"Role a/second".into()));
}

#[test]
fn built_in_objects_are_never_overwritten_and_clashes_are_refused() {
    bundle_with("r.yaml", rbac("ClusterRole", "view", json!({})).to_string())
        .rolecast("render -n a")
        .refuses("built-in");
    let tree = bundle_with(
        "r.yaml",
        rbac("ClusterRole", "shared", json!({})).to_string(),
    )
    .with(
        "c/manifests/csv.yaml",
        csv("other.v1", &[], &[]).to_string(),
    )
    .with(
        "c/manifests/r.yaml",
        rbac(
            "ClusterRole",
            "shared",
            json!({"metadata": {"labels": {"from": "c"}}}),
        )
        .to_string(),
    );
    assert_eq!(
        tree.rolecast("render -n a").objects()[0]["metadata"]["labels"],
        json!({"from": "c", "olm.managed": "true"})
    );
    tree.write(
        "c/manifests/r.yaml",
        rbac(
            "ClusterRole",
            "shared",
            json!({"rules": [rule("get", "", "pods")]}),
        )
        .to_string(),
    );
    tree.rolecast("render -n a")
        .refuses("different rules")
        .says("b/manifests/r.yaml")
        .says("c/manifests/r.yaml");
}

#[test]
fn the_old_package_layout_is_a_bundle_and_the_sdk_stub_is_passed_over() {
    let tree = Tree::new()
        .with(
            "demo/demo.package.yaml",
            "packageName: demo\nchannels: [{name: alpha, currentCSV: demo.v1.0.0}]",
        )
        .with("demo/1.0.0/csv.yaml", pods().to_string())
        .with(
            "demo/1.0.0/role.yaml",
            rbac("Role", "shipped", json!({})).to_string(),
        )
        .with(
            "config/base.yaml",
            changed(
                csv("demo.v0.0.0", &[], &[]),
                "/spec/install",
                "strategy",
                "".into(),
            )
            .to_string(),
        );
    assert!(
        tree.rolecast("render -n a")
            .names()
            .contains(&"Role a/shipped".into())
    );
    tree.rolecast("render -n a config/base.yaml")
        .refuses("strategy");
}

#[test]
fn a_part_of_a_bundle_does_not_pass_for_the_whole() {
    let tree = Tree::new()
        .with_fixture("olm", "olm")
        .with_fixture("che", "che/current");
    tree.rolecast("render -n a olm/tides/manifests/tides.csv.yaml")
        .succeeds()
        .says("only the named files");
    tree.write("olm/tides/manifests/tides.csv.yaml", "");
    tree.rolecast("render")
        .refuses("has no ClusterServiceVersion");
    tree.rolecast("render --exclude tides").succeeds();
}

#[test]
fn an_openshift_release_is_not_taken_for_olms() {
    rolecast("render fixtures/olm --olm-version 4.14").refuses("not OpenShift's");
    rolecast("render fixtures/olm --olm-v1-version 4.18").refuses("not OpenShift's");
}
