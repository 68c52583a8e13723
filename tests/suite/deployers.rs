//! Following Argo CD and Flux, where that needs no builder.

use serde_json::{Value, json};

use crate::pull_request::*;
use crate::support::*;

pub const URL: &str = "https://git.example.com/platform.git";

fn application_spec(cluster: &str, source: Value) -> Value {
    let mut spec =
        json!({"destination": {"name": cluster, "namespace": "shop"}, "source": {"repoURL": URL}});
    spec["source"]
        .as_object_mut()
        .unwrap()
        .extend(source.as_object().unwrap().clone());
    spec
}

pub fn application(name: &str, cluster: &str, source: Value) -> String {
    yaml(&object(
        "argoproj.io/v1alpha1",
        "Application",
        name,
        json!({"spec": application_spec(cluster, source)}),
    ))
}

fn set(generators: Value, cluster: &str, path: &str, is_go: bool) -> String {
    let template = json!({"metadata": {"name": format!("{cluster}-{path}")}, "spec": application_spec(cluster, json!({"path": path}))});
    let spec = json!({"goTemplate": is_go, "generators": generators, "template": template});
    yaml(&object(
        "argoproj.io/v1alpha1",
        "ApplicationSet",
        "set",
        json!({"spec": spec}),
    ))
}

/// `test` has an administrator, and `prod` a viewer.
pub fn two_clusters() -> Tree {
    Tree::new()
        .with(
            "apps/test.yaml",
            application("test", "test", json!({"path": "admins"})),
        )
        .with(
            "apps/prod.yaml",
            application("prod", "prod", json!({"path": "viewers"})),
        )
        .with("admins/a.yaml", admin("eve"))
        .with("viewers/v.yaml", bound("eve", "view"))
}

/// Each cluster that gets objects, with their names.
pub fn found(tree: &Tree) -> Vec<String> {
    let clusters =
        crate::repositories::deployed(&tree.rolecast("clusters --format json").succeeds().json());
    let names = |objects: &[Value]| {
        objects
            .iter()
            .map(|one| text(&one["metadata"]["name"]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    clusters
        .iter()
        .map(|(cluster, objects)| format!("{cluster}: {}", names(objects)))
        .collect()
}

/// It is unread for `cause`, and the other Applications are judged all the same.
#[track_caller]
fn is_unread(deployer: String, cause: &str) {
    let tree = two_clusters()
        .with("apps/x.yaml", &deployer)
        .with("other/role.jsonnet", "{}");
    let report = tree.rolecast("clusters --format json").succeeds().json();
    assert!(
        list(&report["unread"])
            .iter()
            .any(|entry| text(&entry["reason"]).contains(cause)),
        "{:#}",
        report["unread"]
    );
    assert_eq!(found(&tree).len(), 2);
    PullRequest::on(two_clusters().with("other/role.jsonnet", "{}"))
        .with("apps/x.yaml", deployer)
        .exits(3);
}

#[test]
fn a_grant_is_cited_with_the_deployers_that_lead_to_it() {
    let tree = two_clusters().with(
        "root.yaml",
        application("root", "in-cluster", json!({"path": "apps"})),
    );
    let run = tree
        .rolecast("audit")
        .exits(1)
        .prints("in:    test")
        .prints("--> admins/a.yaml:1");
    run.prints("by Application test, apps/test.yaml:1")
        .prints("by Application root, root.yaml:1");
    let report = tree.rolecast("audit --format json").json();
    let chain = list(&report["findings"][0]["chain"])
        .iter()
        .map(|link| text(&link["file"]));
    assert_eq!(chain.collect::<Vec<_>>(), ["root.yaml", "apps/test.yaml"]);
}

#[test]
fn pointing_a_cluster_at_another_folder_is_a_gain_there() {
    let promoted = application("prod", "prod", json!({"path": "admins"}));
    PullRequest::on(two_clusters())
        .with("apps/prod.yaml", promoted)
        .exits(1)
        .prints("in prod");
    for harmless in [
        "git rm -q apps/test.yaml",
        "git mv apps/test.yaml apps/lab.yaml",
        "git mv viewers view && sed -i s/viewers/view/ apps/prod.yaml",
    ] {
        PullRequest::on(two_clusters()).after(harmless).exits(0);
    }
}

#[test]
fn what_nothing_deploys_is_unread_and_counts_when_it_grows() {
    let base = || two_clusters().with("drafts/a.yaml", admin("mallory"));
    base().rolecast("audit --cluster prod").succeeds();
    base()
        .rolecast("audit")
        .prints("nothing in the repository deploys it")
        .hides("mallory");
    PullRequest::on(base()).with("README.md", "Words").exits(0);
    PullRequest::on(base())
        .with("drafts/b.yaml", admin("eve"))
        .is_unjudged(&["not-deployed"]);
}

#[test]
fn a_source_that_cannot_be_followed_is_unread() {
    for (source, cause) in [
        (
            json!({"repoURL": "https://git.example.com/other.git", "path": "elsewhere"}),
            "another repository",
        ),
        (json!({"chart": "logs"}), "is not vendored"),
        (json!({"path": "absent"}), "has no folder"),
        (json!({"path": "../outside"}), "repository"),
        (json!({"path": "viewers", "plugin": {}}), "plugin"),
        (
            json!({"path": "viewers", "targetRevision": "v1.2.3"}),
            "does not have",
        ),
        (
            json!({"path": "viewers", "kustomize": {"namePrefix": "a-"}}),
            "no kustomization",
        ),
        (json!({"path": "other"}), "Jsonnet"),
    ] {
        is_unread(application("x", "prod", source), cause);
    }
}

#[test]
fn a_set_that_cannot_be_expanded_is_unread() {
    let one = json!([{"list": {"elements": [{"a": "viewers"}]}}]);
    let many = json!({"list": {"elements": (0..200).map(|n| json!({"n": n.to_string()})).collect::<Value>()}});
    let doubling = format!("{{{{ $a := .a }}}}{}", "{{ $a = print $a $a }}".repeat(60));
    for (generators, path, cause) in [
        (
            json!([{"pullRequest": {}}]),
            "viewers",
            "cannot be evaluated offline",
        ),
        (
            json!([{"matrix": {"generators": [many, many]}}]),
            "viewers",
            "limit of 10000",
        ),
        (one.clone(), "{{ env \"HOME\" }}", "env"),
        (
            one.clone(),
            "{{ range 1000000000 }}{{ end }}",
            "cannot be filled in",
        ),
        (
            one.clone(),
            "{{ indent 100000000000 .a }}",
            "limit of 64 MiB",
        ),
        (one.clone(), &doubling, "limit of 64 MiB"),
        (
            one.clone(),
            "{{ define \"a\" }}{{ template \"a\" }}{{ end }}",
            "template",
        ),
    ] {
        is_unread(set(generators, "prod", path, true), cause);
    }
}

#[test]
fn a_fork_with_the_same_paths_does_not_pass_as_this_repository() {
    let moved = |key: &str, value: &str| {
        PullRequest::on(two_clusters()).with(
            "apps/prod.yaml",
            application("prod", "prod", json!({"path": "viewers", key: value})),
        )
    };
    moved("repoURL", "https://git.example.com/fork.git")
        .exits(3)
        .prints("fork.git");
    moved("targetRevision", "experiment")
        .exits(3)
        .prints("experiment");
    moved("repoURL", "git@git.example.com:Platform").exits(0);
}

#[test]
fn a_tag_is_read_from_git_and_moving_it_on_is_judged() {
    let at = |revision| {
        application(
            "prod",
            "prod",
            json!({"path": "viewers", "targetRevision": revision}),
        )
    };
    let request = PullRequest::on(two_clusters().with("apps/prod.yaml", at("first")))
        .with("viewers/a.yaml", admin("mallory"))
        .after("git tag first && git add -A && git commit -qm more && git tag second");
    request
        .0
        .rolecast("can-i delete nodes --as mallory --cluster prod")
        .exits(1);
    request
        .with("apps/prod.yaml", at("second"))
        .exits(1)
        .prints("second:viewers/a.yaml");
}

#[test]
fn an_unread_chart_changes_with_its_version_and_values_but_not_its_sync_policy() {
    let sources = json!([{"repoURL": "https://charts.example.com", "chart": "logs", "targetRevision": "1.0.0", "helm": {"valueFiles": ["$own/values/logs.yaml"]}}, {"repoURL": URL, "ref": "own"}]);
    let spec = json!({"destination": {"name": "prod"}, "sources": sources, "project": "first"});
    let base = || {
        let logs = yaml(&object(
            "argoproj.io/v1alpha1",
            "Application",
            "logs",
            json!({"spec": spec}),
        ));
        PullRequest::on(
            two_clusters()
                .with("apps/logs.yaml", logs)
                .with("values/logs.yaml", "a: 1"),
        )
    };
    base()
        .with("values/logs.yaml", "a: 2")
        .is_unjudged(&["chart"]);
    base()
        .after("sed -i s/1.0.0/2.0.0/ apps/logs.yaml")
        .is_unjudged(&["chart"]);
    base()
        .after("sed -i s/first/second/ apps/logs.yaml")
        .exits(0);
}

#[test]
fn a_selector_stands_for_a_cluster_until_the_config_lists_them() {
    let by_tier = json!([{"clusters": {"selector": {"matchLabels": {"tier": "prod"}}}}]);
    let tree = Tree::new()
        .with(
            "apps/set.yaml",
            set(by_tier.clone(), "{{name}}", "viewers", false),
        )
        .with(
            "apps/own.yaml",
            set(by_tier, "{{name}}", "sites/{{name}}", false).replace("name: set", "name: own"),
        )
        .with("viewers/v.yaml", bound("viewer", "view"))
        .with("sites/east/a.yaml", admin("east"));
    assert_eq!(found(&tree), ["assumed-tier.prod: viewer"]);
    tree.rolecast("clusters")
        .prints("a cluster that is not listed")
        .prints("tier: prod")
        .prints("repoURLs:");
    tree.write(
        "rolecast.yaml",
        config("clusters: {east: {labels: {tier: prod}}, lab: {labels: {tier: test}}}"),
    );
    assert_eq!(found(&tree), ["east: east viewer"]);
    let unmatched = set(
        json!([{"clusters": {"selector": {"matchLabels": {"tier": "none"}}}}]),
        "{{name}}",
        "viewers",
        false,
    );
    tree.write(
        "apps/unmatched.yaml",
        unmatched.replace("name: set", "name: unmatched"),
    );
    tree.rolecast("clusters")
        .prints("selects none of the clusters");
    PullRequest::on(tree)
        .after("sed -i s/test/prod/ rolecast.yaml")
        .diff()
        .exits(1)
        .prints("in lab")
        .hides("new to assume");
}

#[test]
fn roots_that_define_the_same_deployer_are_separate_hubs() {
    let tree = Tree::new()
        .with(
            "hubs/one/app.yaml",
            application("all", "in-cluster", json!({"path": "admins"}))
                + "---\n"
                + &application("edge", "edge", json!({"path": "admins"})),
        )
        .with(
            "hubs/two/app.yaml",
            application("all", "edge", json!({"path": "viewers"})),
        )
        .with("admins/a.yaml", admin("eve"))
        .with("viewers/v.yaml", bound("viewer", "view"));
    assert_eq!(
        found(&tree),
        ["one: eve", "one/edge: eve", "two/edge: viewer"]
    );
    tree.rolecast("can-i get pods --as eve")
        .refuses("several clusters");
    tree.write(
        "rolecast.yaml",
        config("clusters: {two: {inputs: 'h*/{cluster}'}}"),
    );
    assert_eq!(found(&tree), ["edge: viewer"]);
    tree.rolecast("can-i get pods --as viewer --cluster edge")
        .succeeds();
}

#[test]
fn a_cycle_ends() {
    let tree = Tree::new()
        .with(
            "a/app.yaml",
            application("a", "in-cluster", json!({"path": "b"})),
        )
        .with(
            "b/app.yaml",
            application("b", "in-cluster", json!({"path": "a"})),
        )
        .with("b/admin.yaml", admin("eve"));
    assert_eq!(found(&tree), ["in-cluster: eve"]);
}

#[test]
fn another_repository_is_read_from_its_checkout() {
    let other = Tree::new().with("elsewhere/a.yaml", admin("far"));
    let tree = two_clusters().with(
        "apps/x.yaml",
        application(
            "x",
            "edge",
            json!({"repoURL": "https://git.example.com/other", "path": "elsewhere"}),
        ),
    );
    tree.write(
        "rolecast.yaml",
        config(&format!(
            "checkouts: {{'https://git.example.com/other.git': {}}}",
            other.path().display()
        )),
    );
    assert_eq!(found(&tree)[0], "edge: far");

    // A comparison trusts only OLD's, and reads it for both sides.
    let stated = tree.read("rolecast.yaml");
    let request = PullRequest::on(tree);
    request.exits(0);
    let request = request
        .after("git rm -q rolecast.yaml && git commit -qm less")
        .with("rolecast.yaml", stated);
    request.diff().hides("far").prints("another repository");
    let link = format!("ln -s {} copy", other.path().display());
    let request = request.after(&link).with(
        "rolecast.yaml",
        config("checkouts: {'https://git.example.com/other': copy}"),
    );
    request
        .0
        .rolecast("audit --cluster edge")
        .exits(3)
        .hides("far");
}

#[test]
fn a_link_in_a_deployed_folder_does_not_lead_out_of_the_repository() {
    let outside = Tree::new().with("a.yaml", admin("outsider"));
    let tree = two_clusters();
    tree.shell(&format!(
        "ln -s {}/a.yaml viewers/link.yaml",
        outside.path().display()
    ))
    .succeeds();
    tree.rolecast("audit --cluster prod")
        .exits(3)
        .prints("outside-repository")
        .hides("outsider");
}

#[test]
fn render_and_the_hook_write_a_folder_for_each_cluster() {
    let tree = with_bundle(two_clusters(), 1, "pods")
        .with(
            "viewers/group.yaml",
            yaml(&group("group", json!({"targetNamespaces": ["shop"]})))
                .replace("namespace: ops", ""),
        )
        .with(
            "viewers/subscription.yaml",
            subscribed("op", json!({})).replace("namespace: ops", ""),
        )
        .with(
            "rolecast.yaml",
            config("catalog: catalog, out: 'rbac/{cluster}'"),
        );
    let request = PullRequest::on(tree);
    request.0.rolecast("pre-commit").exits(1);
    assert_eq!(request.0.shell("ls rbac").stdout, "prod\n");
    let written = request.0.snapshot("rbac");
    assert!(
        written
            .values()
            .any(|text| text.contains("namespace: shop"))
    );
    request.0.rolecast("render --check").succeeds();
    request.0.edit(
        "apps/prod.yaml",
        "name: prod\n    namespace",
        "name: ../escape\n    namespace",
    );
    request
        .0
        .rolecast("render")
        .refuses("cannot be part of a path");
}

fn registered(name: &str, server: &str) -> String {
    let fields = json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster", "tier": name}}, "stringData": {"name": name, "server": server}});
    yaml(&object("v1", "Secret", name, fields))
}

#[test]
fn a_cluster_is_told_by_its_server() {
    let base = two_clusters().with(
        "apps/secret.yaml",
        registered("test", "https://test.example.com"),
    );
    PullRequest::on(base)
        .after("sed -i s/test.example/prod.example/ apps/secret.yaml")
        .exits(1);
    let base = two_clusters();
    base.edit(
        "apps/test.yaml",
        "name: test\n    namespace",
        "server: https://test.example.com\n    namespace",
    );
    PullRequest::on(base)
        .with(
            "apps/secret.yaml",
            registered("lab", "https://test.example.com"),
        )
        .exits(0);
}

#[test]
fn what_may_reach_a_cluster_outside_git_is_unread_when_it_changes() {
    let tiers = |values: Value| {
        set(
            json!([{"clusters": {"selector": {"matchExpressions": [{"key": "tier", "operator": "In", "values": values}]}}}]),
            "{{name}}",
            "admins",
            false,
        )
    };
    let base = two_clusters()
        .with(
            "apps/secret.yaml",
            registered("test", "https://test.example.com"),
        )
        .with("apps/set.yaml", tiers(json!(["test"])));
    PullRequest::on(base)
        .with("apps/set.yaml", tiers(json!(["test", "prod"])))
        .is_unjudged(&["deployer"]);

    for generator in ["clusters", "scmProvider"] {
        let mut by_name =
            documents(&set(json!([{generator: {}}]), "{{name}}", "chart", false)).remove(0);
        by_name["spec"]["template"]["spec"]["source"]["helm"] =
            json!({"valueFiles": ["../values/{{name}}.yaml"], "ignoreMissingValueFiles": true});
        let base = two_clusters()
            .with("apps/set.yaml", yaml(&by_name))
            .with(
                "chart/Chart.yaml",
                "{apiVersion: v2, name: a, version: 1.0.0}",
            )
            .with("values/prod.yaml", "admin: false");
        PullRequest::on(base)
            .with("values/prod.yaml", "admin: true")
            .is_unjudged(&["deployer"]);
    }
}

#[test]
fn a_plugins_named_file_and_an_operation_are_inputs() {
    let plugin = json!({"path": "viewers", "plugin": {"env": [{"name": "FLAGS", "value": "-f ../values.yaml"}]}});
    let base = two_clusters()
        .with("apps/x.yaml", application("x", "prod", plugin))
        .with("values.yaml", "a: 1");
    PullRequest::on(base)
        .with("values.yaml", "a: 2")
        .is_unjudged(&["deployer"]);
    PullRequest::on(two_clusters())
        .after("echo 'operation: {sync: {revision: other}}' >> apps/prod.yaml")
        .is_unjudged(&["deployer"]);
}

#[test]
fn raw_follows_nothing() {
    two_clusters()
        .rolecast("audit --raw")
        .exits(1)
        .prints("is not followed")
        .hides("in:");
}
