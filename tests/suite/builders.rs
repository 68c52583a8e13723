//! Following that needs the real kustomize or helm, and what a repository cannot make them do.

use serde_json::{Value, json};

use crate::deployers::{application, found, two_clusters};
use crate::pull_request::*;
use crate::support::*;

fn with_chart(tree: Tree, template: &str) -> Tree {
    tree.with(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: chart, version: 1.0.0}",
    )
    .with("chart/values.yaml", "who: nobody")
    .with("chart/templates/a.yaml", template)
}

fn admin_by(expression: &str) -> String {
    admin("WHO").replace("WHO", expression)
}

fn flux(kind: &str, mut spec: Value) -> String {
    let source = json!({"kind": "GitRepository", "name": "flux-system"});
    let group = if kind == "HelmRelease" {
        spec["chart"] = json!({"spec": {"chart": "./chart", "sourceRef": source}});
        "helm.toolkit.fluxcd.io/v2"
    } else {
        spec["sourceRef"] = source;
        "kustomize.toolkit.fluxcd.io/v1"
    };
    yaml(&object(
        group,
        kind,
        "flux-system/app",
        json!({"spec": spec}),
    ))
}

fn bootstrapped(deployer: String) -> Tree {
    Tree::new()
        .with("clusters/prod/flux-system/gotk-sync.yaml", "")
        .with("clusters/prod/app.yaml", deployer)
}

#[test]
fn without_helm_a_chart_is_unread_and_says_what_to_install() {
    hide_helm();
    let tree = with_chart(two_clusters(), &admin("a")).with(
        "apps/x.yaml",
        application("x", "prod", json!({"path": "chart"})),
    );
    tree.rolecast("audit --cluster prod")
        .exits(3)
        .prints("install Helm");
}

#[test]
#[ignore = "needs kustomize"]
fn a_variable_that_is_not_in_git_is_unknown_even_with_a_default() {
    let from = json!({"substituteFrom": [{"kind": "Secret", "name": "local"}]});
    let tree = bootstrapped(flux(
        "Kustomization",
        json!({"path": "./app", "postBuild": from}),
    ))
    .with("app/a.yaml", admin_by("${WHO:=nobody}"));
    tree.rolecast("audit")
        .exits(3)
        .prints("[template]")
        .hides("nobody");
    let secret = |value: &str| {
        yaml(&object(
            "v1",
            "Secret",
            "flux-system/local",
            json!({"stringData": {"WHO": value}}),
        ))
    };
    for unknown in ["ENC[AES256_GCM,data:AA==,type:str]", "a\rkind: Other"] {
        tree.write("clusters/prod/secret.yaml", secret(unknown));
        tree.rolecast("audit").exits(3).prints("[template]");
    }
    tree.shell("rm clusters/prod/secret.yaml").succeeds();
    tree.write(
        "rolecast.yaml",
        config("clusters: {prod: {variables: {WHO: eve}}}"),
    );
    assert_eq!(found(&tree), ["prod: eve"]);
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_release_changes_with_its_config_map_and_is_unread_without_it() {
    let release = flux(
        "HelmRelease",
        json!({"valuesFrom": [{"kind": "ConfigMap", "name": "values"}]}),
    );
    let tree = with_chart(bootstrapped(release), &admin_by("{{ .Values.who }}"));
    tree.rolecast("audit")
        .exits(3)
        .prints("are not in the repository")
        .hides("nobody");
    tree.write(
        "clusters/prod/values.yaml",
        yaml(&object(
            "v1",
            "ConfigMap",
            "flux-system/values",
            json!({"data": {"values.yaml": "who: ann"}}),
        )),
    );
    PullRequest::on(tree)
        .after("sed -i s/ann/eve/ clusters/prod/values.yaml")
        .exits(1)
        .prints("User eve");
}

#[test]
#[ignore = "needs helm"]
fn a_chart_that_nothing_installs_is_judged_with_its_defaults_or_the_stated_values() {
    let tree =
        with_chart(Tree::new(), &admin_by("{{ .Values.who }}")).with("prod.yaml", "who: eve");
    assert_eq!(found(&tree), ["chart: nobody"]);
    tree.write(
        "rolecast.yaml",
        config("clusters: {prod: {charts: [{path: chart, valueFiles: prod.yaml}]}}"),
    );
    assert_eq!(found(&tree), ["prod: eve"]);

    let hidden = format!("{{{{ if .Values.on }}}}\n{}{{{{ end }}}}", admin("eve"));
    PullRequest::on(with_chart(Tree::new(), ""))
        .with("chart/templates/b.yaml", hidden)
        .is_unjudged(&["chart"]);
    let binding = with_chart(Tree::new(), &bound("eve", "team")).with(
        "team.yaml",
        yaml(&rbac(
            "ClusterRole",
            "team",
            json!({"rules": [rule("get", "", "pods")]}),
        )),
    );
    PullRequest::on(binding)
        .after("sed -i s/pods/secrets/ team.yaml")
        .is_unjudged(&["clusters"]);
}

#[test]
#[ignore = "needs helm"]
fn the_chart_of_a_kots_release_is_rendered_with_its_values() {
    let spec =
        json!({"chart": {"name": "chart", "chartVersion": "1.0.0"}, "values": {"who": "eve"}});
    let tree = with_chart(Tree::new(), &admin_by("{{ .Values.who }}")).with(
        "release/chart.yaml",
        yaml(&object(
            "kots.io/v1beta2",
            "HelmChart",
            "chart",
            json!({"spec": spec}),
        )),
    );
    assert_eq!(found(&tree), [": eve"]);
    tree.shell("helm package chart -d release && rm -r chart")
        .succeeds();
    assert_eq!(found(&tree), [": eve"]);
    tree.edit(
        "release/chart.yaml",
        "who: eve",
        "who: repl{{ ConfigOption }}",
    );
    tree.rolecast("audit")
        .exits(3)
        .prints("what the customer enters");
}

#[test]
#[ignore = "needs helm"]
fn a_random_name_and_a_delete_hook_are_no_gain_but_are_named() {
    with_chart(Tree::new(), &admin_by("a{{ randAlpha 9 | lower }}"))
        .rolecast("audit")
        .exits(3)
        .prints("each time it is rendered");
    let mut hook = binding("eve", "ClusterRole cluster-admin", "User eve");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-delete"});
    with_chart(Tree::new(), &yaml(&hook))
        .rolecast("audit")
        .succeeds()
        .prints("Left out");
    PullRequest::on(with_chart(Tree::new(), ""))
        .with("chart/templates/b.yaml", yaml(&hook))
        .is_unjudged(&["hook"]);
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_repository_cannot_make_a_build_run_its_code_or_read_outside() {
    let outside = Tree::new()
        .with("values.yaml", "who: outsider")
        .with("base/kustomization.yaml", "resources: [a.yaml]")
        .with("base/a.yaml", admin("outsider"));
    let far = format!(
        "../../{}",
        outside.path().file_name().unwrap().to_string_lossy()
    );
    let options = json!({"data": {"kustomize.buildOptions": "--enable-exec --enable-alpha-plugins --helm-command ./run.sh --load-restrictor LoadRestrictionsNone"}});
    let function = json!({"metadata": {"annotations": {"config.kubernetes.io/function": "exec: {path: ./run.sh}"}}});
    let charts = |chart: Value| json!({"helmGlobals": {"chartHome": ".."}, "helmCharts": [chart]});
    for (kustomization, source) in [
        (
            json!({"generators": [yaml(&object("example.com/v1", "Run", "run", function))]}),
            json!({"path": "app"}),
        ),
        (
            charts(json!({"name": "chart", "releaseName": "--post-renderer=./run.sh"})),
            json!({"path": "app"}),
        ),
        (
            charts(json!({"name": "chart", "valuesFile": format!("{far}/values.yaml")})),
            json!({"path": "app"}),
        ),
        (
            json!({"resources": [format!("{far}/base")]}),
            json!({"path": "app"}),
        ),
        (
            json!({}),
            json!({"path": "chart", "helm": {"releaseName": "--post-renderer=./run.sh"}}),
        ),
        (
            json!({}),
            json!({"path": "chart", "helm": {"valueFiles": [format!("{far}/values.yaml")]}}),
        ),
    ] {
        let tree = with_chart(two_clusters(), &admin_by("{{ .Values.who }}"))
            .with("apps/x.yaml", application("x", "prod", source))
            .with(
                "apps/options.yaml",
                yaml(&object("v1", "ConfigMap", "argocd-cm", options.clone())),
            )
            .with("app/kustomization.yaml", kustomization.to_string())
            .with(
                "app/run.sh",
                format!("#!/bin/sh\ntouch {}/ran\n", outside.path().display()),
            );
        tree.shell("chmod +x app/run.sh && cp app/run.sh . && git init -q")
            .succeeds();
        tree.rolecast("audit --cluster prod")
            .exits(3)
            .hides("outsider");
        tree.rolecast("audit app").hides("outsider");
        assert!(!outside.path().join("ran").exists());
    }
}

#[test]
#[ignore = "needs kustomize"]
fn ksops_is_left_out_only_if_it_makes_just_secrets() {
    let generator = object(
        "viaduct.ai/v1",
        "ksops",
        "secrets",
        json!({"files": ["secret.enc.yaml"]}),
    );
    let tree = Tree::new()
        .with(
            "kustomization.yaml",
            "{resources: [a.yaml], generators: [ksops.yaml]}",
        )
        .with("a.yaml", bound("eve", "view"))
        .with("ksops.yaml", yaml(&generator))
        .with(
            "secret.enc.yaml",
            yaml(&object(
                "v1",
                "Secret",
                "a",
                json!({"data": {"a": "ENC[AES256_GCM,data:AA==]"}, "sops": {}}),
            )),
        );
    tree.rolecast("audit").succeeds().prints("User eve");
    tree.write("secret.enc.yaml", admin("eve"));
    tree.rolecast("audit").exits(3).prints("[build-failed]");
}

#[test]
#[ignore = "needs helm"]
fn an_application_that_makes_a_new_one_each_time_ends() {
    let next = application(
        "a{{ .Values.who }}",
        "in-cluster",
        json!({"path": "chart", "helm": {"values": "who: a{{ .Values.who }}"}}),
    );
    let tree = with_chart(Tree::new(), &next).with(
        "root.yaml",
        application("root", "in-cluster", json!({"path": "chart"})),
    );
    tree.rolecast("audit").exits(3).prints("deployed by itself");
}

#[test]
#[ignore = "needs kustomize"]
fn each_distinct_unit_is_built_once_and_an_unchanged_cluster_not_at_all() {
    let tree = two_clusters()
        .with(
            "apps/also.yaml",
            application("also", "lab", json!({"path": "admins"})),
        )
        .with(
            "apps/more.yaml",
            application("more", "prod", json!({"path": "more"})),
        )
        .with("more/kustomization.yaml", "namePrefix: c-\nresources: []")
        .with(
            "admins/kustomization.yaml",
            "{resources: [a.yaml], namePrefix: a-}",
        )
        .with(
            "viewers/kustomization.yaml",
            "{resources: [v.yaml], namePrefix: b-}",
        );
    let spy = Tree::new().with(
        "kustomize",
        "#!/bin/sh\nbasename $2 >>${0%/*}/log\nPATH=${PATH#*${0%/*}:} exec kustomize \"$@\"\n",
    );
    let request = PullRequest::on(tree).with("viewers/v.yaml", bound("eve", "edit"));
    let built = |command: &str| {
        let folder = spy.path().display();
        request.0.shell(&format!("chmod +x {folder}/kustomize; rm -f {folder}/log; PATH={folder}:$PATH rolecast {command} >/dev/null || true; sort {folder}/log")).stdout
    };
    assert_eq!(built("audit"), "admins\nmore\nviewers\n");
    assert_eq!(built("diff --base HEAD"), "more\nviewers\nviewers\n");
}

#[test]
#[ignore = "needs kustomize and helm"]
fn rbac_that_only_a_real_cluster_renders_changes_with_the_values_that_it_names() {
    let template = format!(
        "{{{{ if .Release.IsUpgrade }}}}\n{}{{{{ end }}}}",
        admin_by("{{ .Values.who }}")
    );
    let base = || {
        PullRequest::on(with_chart(
            bootstrapped(flux("HelmRelease", json!({}))),
            &template,
        ))
    };
    base()
        .with("chart/values.yaml", "who: eve")
        .is_unjudged(&["chart"]);
    base()
        .with("chart/values.yaml", "{who: nobody, image: new}")
        .exits(0);
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_kustomizations_chart_is_told_what_the_cluster_serves() {
    let guard = r#"and (.Capabilities.APIVersions.Has "apps/v1/Deployment") (.Capabilities.APIVersions.Has "example.com/v1")"#;
    let tree = with_chart(
        Tree::new(),
        &format!("{{{{ if {guard} }}}}\n{}{{{{ end }}}}", admin("eve")),
    )
    .with(
        "kustomization.yaml",
        "{helmGlobals: {chartHome: .}, helmCharts: [{name: chart}]}",
    );
    tree.shell("mkdir app && mv chart kustomization.yaml app")
        .succeeds();
    tree.write(
        "root.yaml",
        application(
            "x",
            "prod",
            json!({"path": "app", "kustomize": {"apiVersions": ["example.com/v1"]}}),
        ),
    );
    assert_eq!(found(&tree), ["prod: eve"]);
}

#[test]
#[ignore = "needs kustomize"]
fn an_unread_binding_changes_with_its_encrypted_variable_and_with_its_role() {
    let from = json!({"substituteFrom": [{"kind": "Secret", "name": "local"}]});
    let base = || {
        let secret = object(
            "v1",
            "Secret",
            "flux-system/local",
            json!({"data": {"WHO": "ENC[AES256_GCM,data:first]"}}),
        );
        PullRequest::on(
            bootstrapped(flux(
                "Kustomization",
                json!({"path": "./app", "postBuild": from}),
            ))
            .with("clusters/prod/secret.yaml", yaml(&secret))
            .with("app/a.yaml", bound("WHO", "team").replace("WHO", "${WHO}"))
            .with(
                "app/role.yaml",
                yaml(&rbac(
                    "ClusterRole",
                    "team",
                    json!({"rules": [rule("get", "", "pods")]}),
                )),
            ),
        )
    };
    base()
        .after("sed -i s/first/second/ clusters/prod/secret.yaml")
        .is_unjudged(&["template"]);
    base()
        .after("sed -i s/pods/secrets/ app/role.yaml")
        .is_unjudged(&["clusters"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_failed_build_quotes_no_secret() {
    let tree = Tree::new().with(
        "kustomization.yaml",
        "secretGenerator: [{name: a, literals: [password=swordfish, broken]}]",
    );
    tree.rolecast("audit")
        .exits(3)
        .prints("[build-failed]")
        .hides("swordfish");
}

#[test]
#[ignore = "needs kustomize"]
fn the_suggested_config_gives_the_same_clusters() {
    let artifacts =
        json!([{"name": "apps", "copy": [{"from": "@own/apps/**", "to": "@artifact/"}]}]);
    let spec = json!({"sources": [{"alias": "own", "kind": "GitRepository", "name": "flux-system"}], "artifacts": artifacts});
    let generator = yaml(&object(
        "source.extensions.fluxcd.io/v1beta1",
        "ArtifactGenerator",
        "flux-system/apps",
        json!({"spec": spec}),
    ));
    let mut tree = Tree::new();
    for name in ["prod", "test"] {
        let deployer = flux("Kustomization", json!({"path": name}))
            .replace("GitRepository", "ExternalArtifact")
            .replace("name: flux-system", "name: apps");
        tree = tree
            .with(
                &format!("clusters/{name}/app.yaml"),
                format!("{deployer}---\n{generator}"),
            )
            .with(&format!("apps/{name}/a.yaml"), admin(name));
    }
    assert_eq!(found(&tree), ["prod: prod", "test: test"]);
    let suggested = tree
        .shell("rolecast clusters | sed -n 's/^  //; /^apiVersion/,/^$/p'")
        .succeeds()
        .stdout;
    tree.write("rolecast.yaml", suggested);
    assert!(tree.read("rolecast.yaml").contains("- clusters/prod"));
    assert_eq!(found(&tree), ["prod: prod", "test: test"]);
}
