//! KOTS, Kubermatic and Che: the fixtures, and each warning and refusal.

use serde_json::{Value, json};

use crate::support::*;

/// The arguments that render each fixture.
pub const FIXTURES: [&str; 10] = [
    "fixtures/olm",
    "fixtures/subscription --catalog fixtures/catalog",
    "fixtures/olm-v1 --catalog fixtures/catalog",
    "fixtures/kots/current",
    "fixtures/kots/v1.46 --kots-version 1.46.0",
    "fixtures/kubermatic/current",
    "fixtures/kubermatic/v2.14",
    "fixtures/che/current",
    "fixtures/che/v7.27 --che-version 7.27",
    "fixtures/all-systems",
];

#[test]
fn each_fixture_renders_what_its_installer_makes() {
    let expected = [
        "ClusterRole tides-metrics-reader",
        "ServiceAccount port/beacon",
        "ClusterRoleBinding beacon-installer",
        "RoleBinding logbook-jobs/kotsadm-rolebinding",
        "RoleBinding logbook-jobs/kotsadm-operator-rolebinding",
        "Role cluster-ferry/kubermatic:pod:sa-etcd-launcher",
        "ClusterRole kubermatic:usersshkeies:owners",
        "ClusterRole che-che-dashboard",
        "ClusterRole che-cheworkspaces-clusterrole",
        "ServiceAccount beacon/beacon,ServiceAccount logbook/kotsadm,ServiceAccount che/che,ClusterRole kubermatic:project-fleet:owners-fleet",
    ];
    for (arguments, expected) in FIXTURES.iter().zip(expected) {
        let names = rolecast(&format!("render {arguments}")).names();
        assert!(
            expected.split(',').all(|name| names.contains(&name.into())),
            "{arguments}: {names:#?}"
        );
    }
}

fn kots(name: &str, spec: Value) -> Value {
    object(
        "kots.io/v1beta1",
        "Application",
        name,
        json!({"spec": spec}),
    )
}

#[test]
fn kots_warns_of_cluster_scope_and_never_widens_silently() {
    let render = |flags: &str, spec: Value| {
        piped(
            &format!("render - {flags}"),
            kots("ns/app", spec).to_string(),
        )
    };
    render("", json!({}))
        .succeeds()
        .says("every permission, cluster-wide");
    render(
        "",
        json!({"requireMinimalRBACPrivileges": true, "additionalNamespaces": ["*"]}),
    )
    .succeeds()
    .says("cancels");
    render("", json!({"requireMinimalRbacPrivileges": true}))
        .succeeds()
        .says("wrong letter case")
        .prints("ClusterRole");
    render("--kots-minimal-rbac", json!({}))
        .succeeds()
        .says("has no effect");
    render(
        "--kots-minimal-rbac",
        json!({"supportMinimalRBACPrivileges": true, "additionalNamespaces": ["*"]}),
    )
    .refuses("takes it literally");
    render("--kots-minimal-rbac --kots-version 1.67.0", json!({})).refuses("only from 1.68.0");
    render("--kots-version 1.24.9", json!({})).refuses("before 1.25.0");
    render("--kots-version v1.46", json!({"minKotsVersion": "1.70.0"}))
        .succeeds()
        .says("outside");
    render(
        "--kots-version 1.80",
        json!({"targetKotsVersion": "1.70.0"}),
    )
    .succeeds()
    .says("outside");
    render("", json!({"requireMinimalRBACPrivileges": "true"})).refuses("expected a boolean");
    render("", json!({"additionalNamespaces": ["repl{{ x }}"]})).succeeds();
    render(
        "",
        json!({"requireMinimalRBACPrivileges": true, "additionalNamespaces": ["repl{{ x }}"]}),
    )
    .refuses("before it renders templates");
    piped("render -", kots("app", json!({})).to_string()).refuses("--install-namespace");
}

#[test]
fn kots_installs_share_the_cluster_binding_and_clash_over_a_role_binding() {
    let objects = piped(
        "render - --kots-all-installs",
        stream(&[kots("b/app", json!({})), kots("a/app", json!({}))]),
    )
    .objects();
    let subjects = list(&of_kind(&objects, "ClusterRoleBinding")[0]["subjects"]);
    assert_eq!(
        subjects
            .iter()
            .map(|subject| text(&subject["namespace"]))
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
    let minimal = json!({"requireMinimalRBACPrivileges": true, "additionalNamespaces": ["shared"]});
    piped(
        "render -",
        stream(&[
            kots("a/app", minimal.clone()),
            kots("b/app", minimal.clone()),
        ]),
    )
    .refuses("different subjects");
    piped(
        "render -",
        stream(&[kots("a/one", minimal), kots("a/two", json!({}))]),
    )
    .refuses("share a namespace");
}

#[test]
fn a_kots_release_may_hold_templates_but_its_application_must_parse() {
    let tree = Tree::new()
        .with_fixture(".", "kots/current")
        .with(
            "config.yaml",
            "apiVersion: kots.io/v1beta1\nkind: Config\n{{repl if x }}\ntitle: Application\n",
        )
        .with(
            "role.yaml",
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nrules: {{repl x }}\n",
        );
    tree.rolecast("render").succeeds();
    tree.rolecast("explain")
        .succeeds()
        .prints("[template]\n    --> role.yaml:3");
    tree.edit("application.yaml", "Logbook", "{{repl x }}");
    tree.rolecast("render").refuses("application.yaml:7");
}

fn kkp(kind: &str, name: &str, fields: Value) -> Value {
    object("kubermatic.k8c.io/v1", kind, name, fields)
}

#[test]
fn kubermatics_dangerous_objects_are_opt_in() {
    let has = |flags: &str, name: &str| {
        rolecast(&format!("render fixtures/kubermatic/current {flags}"))
            .names()
            .contains(&name.into())
    };
    let shared = "ClusterRoleBinding kubermatic:clusters:owners";
    assert_eq!(
        ["", "--all", "--kubermatic-all-projects"].map(|flags| has(flags, shared)),
        [false, true, true]
    );
    let everything = "ClusterRole system:kubermatic:owners";
    assert_eq!(
        ["--all", "--kubermatic-cluster user"].map(|flags| has(flags, everything)),
        [false, true]
    );
    rolecast("render fixtures/kubermatic").refuses("mixes");
}

#[test]
fn kubermatic_warns_of_what_will_not_settle_as_written() {
    let labelled = json!({"labels": {"project-id": "p"}});
    let without_uid = json!({"labels": {"project-id": "p"}, "ownerReferences": [{"apiVersion": "kubermatic.k8c.io/v1", "kind": "Project", "name": "q"}]});
    for (manifest, warning) in [
        (kkp("Cluster", "c", json!({})), "the label `project-id`"),
        (
            kkp("Cluster", "c", json!({"metadata": without_uid})),
            "without a `uid`",
        ),
        (
            kkp("UserSSHKey", "k", json!({"spec": {"project": "absent"}})),
            "is not in the input",
        ),
        (
            kkp(
                "UserSSHKey",
                "k",
                json!({"metadata": {"labels": {"project-id": "q"}}, "spec": {"project": "p"}}),
            ),
            "which wins",
        ),
        (
            kkp(
                "UserProjectBinding",
                "b",
                json!({"spec": {"projectId": "p"}}),
            ),
            "belongs to no project",
        ),
        (
            kkp(
                "ClusterTemplateInstance",
                "t",
                json!({"metadata": labelled, "spec": {"replicas": 2}}),
            ),
            "random name",
        ),
        (
            kkp(
                "User",
                "serviceaccount-a",
                json!({"metadata": {"labels": {"initialGroup": "editors"}}, "spec": {"project": "p"}}),
            ),
            "random name",
        ),
    ] {
        piped(
            "render -",
            stream(&[kkp("Project", "p", json!({})), manifest]),
        )
        .succeeds()
        .says(warning);
    }
    let old_project = |metadata: Value| {
        object(
            "kubermatic.k8s.io/v1",
            "Project",
            "p",
            json!({"metadata": metadata}),
        )
        .to_string()
    };
    piped("render -", old_project(json!({})))
        .succeeds()
        .says("until it has an owner");
    piped(
        "render -",
        old_project(json!({"ownerReferences": [{"kind": "User", "name": "u", "uid": "1"}]})),
    )
    .succeeds()
    .says("random name");
    rolecast("render fixtures/kubermatic/v2.14")
        .succeeds()
        .hides("warning");
}

#[test]
fn a_secrets_data_is_never_printed() {
    let header = "apiVersion: v1\nkind: Secret\nmetadata: {name: credential-a, namespace: kubermatic, labels: {project-id: fleet}}\n";
    for (data, code) in [
        ("{key: HUNTER2}", 0),
        ("{key: HUNTER2: x}", 2),
        ("{key: *HUNTER2}", 2),
        ("{key: [HUNTER2]}", 2),
        ("HUNTER2", 2),
        ("{key: !!int HUNTER2}", 2),
    ] {
        for (arguments, code) in [("render -", code), ("explain - --format json", 0)] {
            piped(
                arguments,
                format!(
                    "{}---\n{header}stringData: {data}\n",
                    fixture("kubermatic/current/fleet.yaml")
                ),
            )
            .exits(code)
            .hides("HUNTER2");
        }
    }
}

fn che(version: &str, spec: Value) -> String {
    object(
        &format!("org.eclipse.che/{version}"),
        "CheCluster",
        "che/che",
        json!({"spec": spec}),
    )
    .to_string()
}

#[test]
fn che_needs_its_platform_and_a_known_release() {
    piped("render -", che("v2", json!({}))).refuses("--platform");
    piped("render - --platform kubernetes", che("v2", json!({})))
        .succeeds()
        .says("spec.networking.domain");
    piped("render - --platform openshift", che("v1", json!({}))).refuses("--che-version 7.27");
    piped("render - --all --platform openshift", che("v1", json!({})))
        .succeeds()
        .says("--che-version")
        .says("OAuth is on");
    piped(
        "render - --platform openshift --che-version 7.60.0",
        che("v2", json!({})),
    )
    .refuses("does not know the rules");
    piped(
        "render - --platform openshift --che-version 7.27.2",
        che("v2", json!({})),
    )
    .refuses("does not know org.eclipse.che/v2");
    let two = che("v2", json!({}))
        + &che("v2", json!({})).replace("\"namespace\":\"che\"", "\"namespace\":\"other\"");
    piped("render - --platform openshift", two).refuses("one CheCluster");
}

#[test]
fn ches_extra_roles_never_overwrite_a_built_in_binding() {
    let render = |version, spec| piped("render - --all --platform openshift", che(version, spec));
    let extra = |role: &str| {
        render(
            "v2",
            json!({"components": {"cheServer": {"clusterRoles": [role]}}}),
        )
    };
    extra("cluster-admin").refuses("built-in");
    extra("system:image-puller").refuses("built-in");
    assert!(
        !extra(" spaced")
            .says("has spaces")
            .names()
            .iter()
            .any(|name| name.contains("spaced"))
    );
    render("v1", json!({"server": {"cheClusterRoles": "a,,b"}})).refuses("empty item");
    render(
        "v1",
        json!({"server": {"cheWorkspaceClusterRole": "custom"}}),
    )
    .succeeds()
    .says("never creates");
    render("v1", json!({"devWorkspace": {"enable": true}}))
        .succeeds()
        .says("is not computed");
}

#[test]
fn the_shared_binding_of_kots_is_written_only_on_request() {
    let render = |flags: &str| {
        piped(
            &format!("render - {flags}"),
            kots("a/app", json!({})).to_string(),
        )
    };
    render("")
        .succeeds()
        .says("--kots-all-installs")
        .hides("kind: ClusterRoleBinding");
    for flags in ["--kots-all-installs", "--all"] {
        render(flags).succeeds().prints("kind: ClusterRoleBinding");
    }
}

#[test]
fn a_group_project_binding_gives_its_group_the_roles_of_its_project() {
    let kkp = |kind, name, spec| object("kubermatic.k8c.io/v1", kind, name, json!({"spec": spec}));
    let group = kkp(
        "GroupProjectBinding",
        "devs",
        json!({"group": "devs", "projectID": "p1", "role": "editors"}),
    );
    let both = stream(&[kkp("Project", "p1", json!({})), group.clone()]);
    let ask = |verb: &str| {
        piped(
            &format!("can-i {verb} projects.kubermatic.k8c.io/p1 --as a --as-group devs-p1 -f -"),
            &both,
        )
    };
    ask("update").succeeds();
    ask("delete").exits(1);
    let names = piped("render -", &both).says("Enterprise Edition").names();
    assert!(
        names.contains(&"ClusterRole kubermatic:groupprojectbinding-devs:owners-p1".into()),
        "{names:?}"
    );
    piped("audit -", group.to_string()).exits(3);
}
