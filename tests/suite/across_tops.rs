//! Changes in one part of a repository whose effect lies in another.

use serde_json::json;

use crate::pull_request::*;
use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const REMOTE: &str = "'https://example.invalid/base.git'";

fn team(resources: &str) -> String {
    let rules = json!({"rules": [rule("get", "", resources)]});
    yaml(&object(RBAC, "ClusterRole", "team", rules))
}

/// With a kustomization in `folder` whose one resource is `content`.
fn with_top(tree: Tree, folder: &str, content: impl AsRef<[u8]>) -> Tree {
    tree.with(&format!("{folder}/a.yaml"), content).with(
        &format!("{folder}/kustomization.yaml"),
        "resources: [a.yaml]\n",
    )
}

fn patch(name: &str, path: &str, value: &str) -> String {
    let operations = json!([{"op": "replace", "path": path, "value": value}]).to_string();
    yaml(&json!({"patches": [{"target": {"name": name}, "patch": operations}]}))
}

fn namespace(name: &str, tier: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}, labels: {{tier: {tier}}}}}}}\n"
    )
}

fn chart(template: &str) -> Tree {
    Tree::new()
        .with("charts/a/Chart.yaml", "name: a")
        .with("charts/a/templates/a.yaml", template)
}

fn two_rendered_clusters() -> Tree {
    let tree = with_bundle(Tree::new(), 1, "secrets")
        .with("test/op.yaml", subscribed("op", json!({})))
        .with_fixture("prod", "olm")
        .with("rolecast.yaml", config(
            "catalog: catalog, out: 'rbac/{cluster}', clusters: {prod: {inputs: prod}, test: {inputs: [prod, test]}}",
        ));
    tree.rolecast("render").succeeds();
    tree
}

#[test]
fn one_clusters_rendered_folder_does_not_pass_as_anothers() {
    let copied = PullRequest::on(two_rendered_clusters()).after("cp rbac/test/* rbac/prod/");
    copied.exits(1).prints("secrets");
}

#[test]
fn a_rendered_folder_without_a_cluster_is_an_error() {
    let tree = two_rendered_clusters();
    tree.edit("rolecast.yaml", "test: {", "staging: {");
    tree.rolecast("render --check").exits(2).says("rbac/test");
    tree.shell("mv rbac/test rbac/staging").succeeds();
    tree.rolecast("render --check").succeeds();
}

#[test]
fn render_stops_where_a_nested_kustomization_lacks_part_of_its_input() {
    for (resource, code) in [("gone.yaml", "[build-failed]"), (REMOTE, "[remote-base]")] {
        let tree = Tree::new()
            .with_fixture("a", "olm")
            .with("b/kustomization.yaml", format!("resources: [{resource}]"));
        tree.rolecast("render").exits(2).says(code);
        tree.rolecast("render --exclude /b").succeeds();
    }
}

#[test]
fn a_role_that_a_chart_binds_is_unread_when_it_grows() {
    hide_helm();
    let base = || {
        chart(&bound("eve", "team"))
            .with("team.yaml", team("pods"))
            .with("charts/a/values.yaml", "file: unused.yaml")
    };
    let grown = PullRequest::on(base()).with("team.yaml", team("secrets"));
    grown.is_unjudged(&["clusters"]);
    let other = team("secrets").replace("team", "unused");
    PullRequest::on(base()).with("other.yaml", other).exits(0);
}

#[test]
fn a_chart_changes_with_values_in_any_of_its_folders_and_not_with_its_readme() {
    hide_helm();
    let base = || {
        chart("a: {{ .Files.Get .Values.file }}")
            .with("charts/a/envs/prod.yaml", "role: view")
            .with("charts/a/README.md", "Old")
    };
    let edited = PullRequest::on(base()).with("charts/a/envs/prod.yaml", "role: admin");
    edited.is_unjudged(&["chart"]);
    PullRequest::on(base())
        .with("charts/a/README.md", "New")
        .exits(0);
}

#[test]
fn a_helmfile_changes_with_the_values_that_it_names() {
    let base = Tree::new()
        .with(
            "helmfile.yaml",
            "releases: [{name: a, values: [envs/prod.yaml]}]",
        )
        .with("envs/prod.yaml", "role: view");
    let edited = PullRequest::on(base).with("envs/prod.yaml", "role: admin");
    edited.is_unjudged(&["deployer"]);
}

#[test]
fn a_lone_component_is_unread_if_its_patch_or_remote_base_may_grant() {
    let component = "kind: Component\n";
    for addition in [
        patch("eve", "/roleRef/name", "admin"),
        format!("resources: [{REMOTE}]"),
    ] {
        let base = Tree::new().with("c/kustomization.yaml", component);
        let edited =
            PullRequest::on(base).with("c/kustomization.yaml", format!("{component}{addition}"));
        edited.is_unjudged(&["not-deployed"]);
    }
}

#[test]
fn a_loose_binding_copied_to_another_environment_is_unread() {
    let base = || Tree::new().with("clusters/test/eve.yaml", admin("eve"));
    let copied = PullRequest::on(base()).with("clusters/prod/eve.yaml", admin("eve"));
    copied.is_unjudged(&["clusters"]);
    PullRequest::on(base())
        .after("cd clusters/test && mv eve.yaml admins.yaml")
        .exits(0);
}

#[test]
fn a_new_dependency_of_a_bundle_that_nothing_subscribes_to_is_unread() {
    let file = "catalog/1/metadata/dependencies.yaml";
    let needs = |range: &str| {
        format!(
            "dependencies: [{{type: olm.package, value: {{packageName: big, version: '{range}'}}}}]"
        )
    };
    let base = || with_bundle(Tree::new(), 1, "pods");
    PullRequest::on(base())
        .with(file, needs(">=1.0.0"))
        .is_unjudged(&["dependency"]);
    PullRequest::on(base().with(file, needs(">=1.0.0")))
        .with(file, needs(">=2.0.0"))
        .exits(0);
}

#[test]
fn moving_a_catalog_or_editing_prose_among_manifests_is_quiet() {
    let base = with_bundle(Tree::new(), 1, "pods")
        .with("manifests/op.yaml", subscribed("op", json!({})))
        .with(
            "manifests/README.md",
            "Each is of this kind, from rbac.authorization.k8s.io/v1: a Role.\nNote: a: b",
        )
        .with(
            "rolecast.yaml",
            config("catalog: catalog, inputs: manifests"),
        );
    PullRequest::on(base)
        .after("mv catalog bundles && echo more >> manifests/README.md")
        .with(
            "rolecast.yaml",
            config("catalog: bundles, inputs: manifests"),
        )
        .exits(0);
}

#[test]
fn a_missing_resource_is_listed_although_nothing_is_built() {
    let base = Tree::new().with("prod/kustomization.yaml", "resources: [gone.yaml]");
    let report = PullRequest::on(base).with("README.md", "Hello").exits(0);
    report.hides("No change").prints("gone.yaml");
}

#[test]
#[ignore = "needs kustomize"]
fn a_role_that_another_top_binds_is_unread_however_it_grows() {
    let gathering = |tier: &str| {
        let rule =
            json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"tier": tier}}]}});
        yaml(&object(RBAC, "ClusterRole", "team", rule))
    };
    let part = |resources| team(resources).replace("name: team", "name: part\n  labels: {tier: a}");
    let with_admin = |role: String| {
        format!(
            "{role}---\n{}---\n{}",
            admin("root"),
            bound("root", "team").replacen("name: root", "name: too", 1)
        )
    };
    let changes = [
        (gathering("a"), gathering("b")),
        (
            gathering("a") + "---\n" + &part("pods"),
            gathering("a") + "---\n" + &part("secrets"),
        ),
        (with_admin(team("pods")), with_admin(team("secrets"))),
    ];
    for (before, after) in changes {
        let base = with_top(
            with_top(Tree::new(), "roles", before),
            "users",
            bound("eve", "team"),
        );
        PullRequest::on(base)
            .with("roles/a.yaml", after)
            .is_unjudged(&["clusters"]);
    }
    let patched = with_top(
        with_top(Tree::new(), "roles", team("pods")),
        "users",
        bound("eve", "view"),
    )
    .with(
        "users/kustomization.yaml",
        format!(
            "resources: [a.yaml]\n{}",
            patch("eve", "/roleRef/name", "team")
        ),
    );
    PullRequest::on(patched)
        .with("roles/a.yaml", team("secrets"))
        .is_unjudged(&["clusters"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_remote_base_may_bind_a_role_beside_it_and_changes_with_its_patches() {
    let base = with_top(Tree::new(), "app", team("pods")).with(
        "app/kustomization.yaml",
        format!("resources: [a.yaml, {REMOTE}]"),
    );
    PullRequest::on(base)
        .with("app/a.yaml", team("secrets"))
        .is_unjudged(&["clusters"]);

    let narrowing = patch("eve", "/roleRef/name", "view");
    let base = with_top(Tree::new(), "base", config_map("a", "1"))
        .with(
            "base/kustomization.yaml",
            format!("resources: [a.yaml, {REMOTE}]\n{narrowing}"),
        )
        .with("prod/kustomization.yaml", "resources: [../base]");
    PullRequest::on(base)
        .with(
            "base/kustomization.yaml",
            format!("resources: [a.yaml]\n{narrowing}"),
        )
        .with(
            "prod/kustomization.yaml",
            format!("resources: [../base, {REMOTE}]"),
        )
        .is_unjudged(&["remote-base"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_kustomizations_chart_changes_with_a_template_of_any_name() {
    hide_helm();
    let base = chart("a: b")
        .with(
            "prod/kustomization.yaml",
            "helmGlobals: {chartHome: ../charts}\nhelmCharts: [{name: a}]",
        )
        .with("rolecast.yaml", config("clusters: {prod: {inputs: prod}}"));
    PullRequest::on(base)
        .with("charts/a/templates/eve.txt", admin("eve"))
        .is_unjudged(&["chart"]);
}

#[test]
#[ignore = "needs kustomize"]
fn accepting_a_remote_base_does_not_accept_a_build_that_newly_fails() {
    let base = with_top(Tree::new(), "prod", admin("eve"))
        .with(
            "prod/kustomization.yaml",
            format!("resources: [a.yaml, {REMOTE}]"),
        )
        .with(
            "rolecast.yaml",
            config("accept: [{path: prod, reason: Reviewed.}]"),
        );
    let broken = format!("resources: [a.yaml, gone.yaml, {REMOTE}]");
    PullRequest::on(base)
        .with("prod/kustomization.yaml", broken)
        .exits(3);
}

#[test]
#[ignore = "needs kustomize"]
fn a_namespace_or_values_in_another_top_count() {
    let selecting = yaml(&group(
        "ops/g",
        json!({"selector": {"matchLabels": {"tier": "a"}}}),
    ));
    let operator = [
        subscribed("op", json!({})),
        selecting,
        namespace("one", "a"),
    ]
    .join("---\n");
    let base = |tier| {
        with_top(
            with_top(with_bundle(Tree::new(), 1, "pods"), "ops", &operator),
            "spaces",
            namespace("two", tier),
        )
    };
    PullRequest::on(base("b"))
        .with("spaces/a.yaml", namespace("two", "a"))
        .is_unjudged(&["clusters"]);
    for (written, built, is_target) in [("a", "b", false), ("b", "a", true)] {
        let relabelled = patch("two", "/metadata/labels/tier", built);
        let tree = base(written)
            .with(
                "spaces/kustomization.yaml",
                format!(
                    "resources: [a.yaml]
{relabelled}"
                ),
            )
            .with(
                "catalog/1/manifests/csv.yaml",
                yaml(&csv("op.v1.0.0", &[rule("get", "", "pods")], &[])),
            );
        let rendered = tree.rolecast("render").succeeds().stdout;
        assert_eq!(rendered.contains("namespace: two"), is_target);
    }

    let values = json!({"spec": {"valuesFrom": [{"kind": "ConfigMap", "name": "values"}]}});
    let release = yaml(&object(
        "helm.toolkit.fluxcd.io/v2",
        "HelmRelease",
        "a",
        values,
    ));
    let base = with_top(
        with_top(Tree::new(), "apps", release),
        "settings",
        config_map("values", "view"),
    );
    PullRequest::on(base)
        .with("settings/a.yaml", config_map("values", "admin"))
        .is_unjudged(&["deployer"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_promotion_is_seen_at_any_depth_and_under_a_top_that_includes_both() {
    let base = || {
        with_top(
            with_top(Tree::new(), "clusters/test/rbac", admin("eve")),
            "clusters/prod/apps",
            config_map("a", "1"),
        )
    };
    PullRequest::on(base())
        .after("mv clusters/test/rbac clusters/prod")
        .exits(1);

    let both = with_top(
        with_top(Tree::new(), "overlays/test", admin("eve")),
        "overlays/prod",
        config_map("a", "1"),
    )
    .with(
        "kustomization.yaml",
        "resources: [overlays/prod, overlays/test]",
    );
    PullRequest::on(both)
        .with("overlays/prod/a.yaml", admin("eve"))
        .with("overlays/test/a.yaml", config_map("a", "1"))
        .exits(1);

    let standby = with_top(Tree::new(), "clusters/prod", bound("eve", "view")).with(
        "clusters/standby/kustomization.yaml",
        format!(
            "resources: [../prod]\n{}",
            patch("eve", "/roleRef/name", "view")
        ),
    );
    PullRequest::on(standby)
        .with("clusters/prod/a.yaml", admin("eve"))
        .exits(1);
}

#[test]
#[ignore = "needs kustomize"]
fn renaming_gathering_or_dissolving_tops_is_quiet() {
    for script in [
        "mv a renamed",
        "mv b c && cd c && mv a.yaml z.yaml && echo 'resources: [z.yaml]' > kustomization.yaml",
        "rm b/kustomization.yaml",
        "echo 'resources: [a/overlays/prod, b]' > kustomization.yaml",
    ] {
        let base = with_top(
            with_top(Tree::new(), "a/overlays/prod", admin("ann")),
            "b",
            admin("bob"),
        );
        PullRequest::on(base).after(script).exits(0);
    }
}
