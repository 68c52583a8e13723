//! Kustomizations as clusters: found or declared, built by the real kustomize, and judged apart.

use serde_json::json;

use crate::pull_request::*;
use crate::support::*;

const PROD: &str = "overlays/prod/kustomization.yaml";

fn with_test_admin() -> Tree {
    overlays()
        .with("overlays/test/eve.yaml", admin("eve"))
        .with(
            "overlays/test/kustomization.yaml",
            "resources: [../../base, eve.yaml]",
        )
}

/// KOTS, in a namespace named after each overlay.
fn installers() -> Tree {
    let tree = Tree::new()
        .with_fixture("base", "kots/v1.46")
        .with("base/kustomization.yaml", "resources: [application.yaml]");
    for name in ["prod", "test"] {
        tree.write(
            format!("overlays/{name}/kustomization.yaml"),
            format!("namespace: {name}\nresources: [../../base]"),
        );
    }
    tree
}

/// The cluster, file and line of each finding of one check.
fn findings(run: Run, id: &str) -> Vec<String> {
    let report = run.json();
    let own = list(&report["findings"])
        .iter()
        .filter(|finding| finding["id"] == id);
    own.map(|finding| {
        format!(
            "{} {}:{}",
            text(&finding["cluster"]),
            text(&finding["file"]),
            finding["line"]
        )
    })
    .collect()
}

#[test]
fn declared_clusters_have_their_own_settings_and_are_judged_apart() {
    let tree = Tree::new()
        .with("shared/csv.yaml", yaml(&csv("op.v1", &[rule("get", "", "pods")], &[])))
        .with("test/eve.yaml", admin("eve"))
        .with("elsewhere/eve.yaml", admin("nobody"))
        .with("rolecast.yaml", config("installNamespace: ops, clusters: {prod: {inputs: [shared]}, test: {inputs: [shared, test], installNamespace: lab}}"));
    assert_eq!(
        findings(tree.rolecast("audit --format json"), "cluster-admin"),
        ["test test/eve.yaml:1"]
    );
    tree.rolecast("audit --cluster prod").succeeds();
    tree.rolecast("can-i delete nodes --as eve")
        .refuses("\"prod\", \"test\"");
    tree.rolecast("can-i delete nodes --as eve --cluster test")
        .succeeds();
    tree.rolecast("can-i delete nodes --as eve --cluster prod")
        .exits(1);
    tree.rolecast("audit --cluster staging")
        .refuses("the clusters are \"prod\", \"test\"");

    tree.rolecast("render").refuses("several clusters");
    tree.rolecast("render --out rbac").refuses("{cluster}");
    tree.rolecast("render --cluster test")
        .succeeds()
        .prints("namespace: lab");
    tree.rolecast("render --cluster test -n flag")
        .succeeds()
        .prints("namespace: flag");
    tree.rolecast("render --out rbac/{cluster}").succeeds();
    assert!(
        tree.read("rbac/prod/kustomization.yaml").contains("_ops_")
            && tree.read("rbac/test/kustomization.yaml").contains("_lab_")
    );
    tree.rolecast("render --out rbac/{cluster} --check")
        .succeeds();
    run(
        command(ROLECAST, tree.path()).arg("argocd").env(
            "ARGOCD_APP_PARAMETERS",
            r#"[{"name": "cluster", "string": "test"}]"#,
        ),
        "",
    )
    .succeeds()
    .prints("namespace: lab");

    let promoted = config(
        "installNamespace: ops, clusters: {prod: {inputs: [shared, test]}, test: {inputs: [shared, test], installNamespace: lab}}",
    );
    PullRequest::on(tree)
        .with("rolecast.yaml", promoted)
        .exits(1)
        .prints("Gained in prod")
        .prints("clusters.prod.inputs");
}

#[test]
fn without_kustomize_an_overlay_is_unread() {
    let tree = overlays();
    run(
        command(ROLECAST, tree.path()).arg("audit").env("PATH", ""),
        "",
    )
    .exits(3)
    .prints("install one of them");
}

#[test]
fn a_file_that_its_kustomization_leaves_out_is_unread() {
    let base = || {
        Tree::new()
            .with("kustomization.yaml", "resources: [viewer.yaml]")
            .with("viewer.yaml", bound("viewer", "view"))
            .with("test/old.yaml", admin("old"))
    };
    PullRequest::on(base())
        .with("apps/eve.yaml", admin("eve"))
        .is_unjudged(&["not-deployed"]);
    PullRequest::on(base())
        .after("mkdir prod && cp test/old.yaml prod/")
        .exits(3);
    PullRequest::on(base())
        .after("git mv test/old.yaml .")
        .exits(0);
}

#[test]
#[ignore = "needs kustomize"]
fn a_binding_promoted_from_test_to_prod_is_a_gain() {
    let promoted = PullRequest::on(with_test_admin())
        .with("overlays/prod/eve.yaml", admin("eve"))
        .with(PROD, "resources: [../../base, eve.yaml]");
    promoted
        .exits(1)
        .prints("Gained in prod\n")
        .prints("did not change");
    promoted
        .0
        .rolecast("diff --base HEAD --cluster test")
        .succeeds();
    PullRequest::on(with_test_admin())
        .after("git rm -qr overlays/prod && git commit -qm a && git mv overlays/test overlays/prod")
        .exits(1);
}

#[test]
#[ignore = "needs kustomize"]
fn a_patch_in_a_nested_overlay_is_a_gain_and_is_cited() {
    let patch = "resources: [../../base]\npatches:\n- target: {name: viewer}\n  patch: |\n    - op: replace\n      path: /roleRef/name\n      value: cluster-admin\n";
    PullRequest::on(overlays())
        .with(PROD, patch)
        .exits(1)
        .prints(&format!("--> {PROD}\n      7 +"));
    PullRequest::on(overlays())
        .with(
            PROD,
            format!("# Generated by rolecast. Do not edit.\n{patch}"),
        )
        .exits(1);
}

#[test]
#[ignore = "needs kustomize"]
fn a_build_is_judged_wherever_its_files_are_and_whatever_they_are_called() {
    let added = PullRequest::on(overlays())
        .with("base/eve.txt", admin("eve"))
        .with(
            "base/kustomization.yaml",
            "resources: [viewer.yaml, eve.txt]",
        );
    added.exits(1).prints("Gained in prod, test\n");
    let outside = findings(
        added.0.rolecast("audit overlays --format json"),
        "cluster-admin",
    );
    assert_eq!(outside, ["prod base/eve.txt:1", "test base/eve.txt:1"]);
    let text = added
        .0
        .rolecast("audit")
        .prints("= in:    prod, test")
        .prints(": 1 critical")
        .stdout;
    assert_eq!(text.matches("critical[").count(), 1);
}

#[test]
#[ignore = "needs kustomize"]
fn a_rule_is_cited_in_its_file_or_its_patch_and_otherwise_as_patched() {
    let role = "# Who reads\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: reader}\nrules:\n- {apiGroups: [''], resources: [pods], verbs: [get]}\n- {apiGroups: [''], resources: [secrets], verbs: [get]}\n";
    let added = "- op: add\n  path: /rules/-\n  value: {apiGroups: [''], resources: [nodes/proxy], verbs: [get]}\n- {op: add, path: /rules/0/verbs/-, value: create}\n";
    let tree = overlays()
        .with("base/viewer.yaml", format!("{}---\n{role}", bound("viewer", "reader")))
        .with("overlays/prod/more.yaml", added)
        .with(
            PROD,
            "namePrefix: prod-\nresources: [../../base]\npatches: [{path: more.yaml, target: {kind: ClusterRole}}]",
        );
    let first = bound("viewer", "reader").lines().count() + 1;
    let audit = || tree.rolecast("audit --cluster prod --format json");
    assert_eq!(
        findings(audit(), "read-secrets"),
        [format!("prod base/viewer.yaml:{}", first + 7)]
    );
    assert_eq!(
        findings(audit(), "node-proxy"),
        ["prod overlays/prod/more.yaml:3"]
    );
    tree.rolecast("audit --cluster prod")
        .prints(&format!("base/viewer.yaml:{} (patched)", first + 2));
}

#[test]
#[ignore = "needs kustomize"]
fn a_failed_build_gives_its_cause_first_and_stops_no_other() {
    let tree = with_test_admin()
        .with("broken/kustomization.yaml", "resources: [absent.yaml]")
        .with(PROD, "resources: [../../broken]");
    let report = tree.rolecast("audit --format json").exits(1).json();
    assert_eq!(report["unread"][0]["cluster"], "prod");
    let reason = text(&report["unread"][0]["reason"]);
    assert!(
        reason.contains("absent.yaml: no such file")
            && !reason.contains("accumulat")
            && !reason.contains("rolecast-"),
        "{reason}"
    );
    PullRequest::on(tree)
        .with("broken/kustomization.yaml", "resources: [other.yaml]")
        .is_unjudged(&["build-failed"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_remote_base_or_a_chart_is_unread_and_the_rest_is_built() {
    let inflator = "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: a}, name: a, version: 1.0.0}";
    for (part, code) in [
        (
            "resources:\n- https://example.invalid/a.git?ref=1.0.0\n".to_owned(),
            "remote-base",
        ),
        (
            "helmCharts: [{name: a, version: 1.0.0}]\nresources:\n".into(),
            "chart",
        ),
        (format!("generators: ['{inflator}']\nresources:\n"), "chart"),
    ] {
        let base = || overlays().with(PROD, format!("{part}- ../../base\n"));
        let beside = |content| {
            PullRequest::on(base())
                .with("overlays/prod/a.yaml", content)
                .with(PROD, format!("{part}- ../../base\n- a.yaml\n"))
        };
        beside(config_map("a", "1"))
            .exits(0)
            .prints("1 unread and unchanged");
        beside(admin("eve")).exits(1);
        PullRequest::on(base())
            .after(&format!("sed -i s/1.0.0/2.0.0/ {PROD}"))
            .is_unjudged(&[code]);
        PullRequest::on(base())
            .after(&format!("echo 'namespace: kube-system' >> {PROD}"))
            .is_unjudged(&[code]);
        base()
            .rolecast("render overlays/prod")
            .refuses(&format!("[{code}]"));
    }
}

#[test]
#[ignore = "needs kustomize"]
fn what_one_top_gives_another_is_unread() {
    let role = |resources| {
        yaml(&rbac(
            "ClusterRole",
            "shared",
            json!({"rules": [rule("get", "", resources)]}),
        ))
    };
    let base = || {
        let tree = Tree::new()
            .with("roles/a.yaml", role("pods"))
            .with("teams/a.yaml", bound("a", "shared"))
            .with(
                "groups/a.yaml",
                yaml(&group("ops/g", json!({"targetNamespaces": ["ops"]}))),
            );
        ["roles", "teams", "groups"].iter().fold(tree, |tree, top| {
            tree.with(&format!("{top}/kustomization.yaml"), "resources: [a.yaml]")
        })
    };
    PullRequest::on(base())
        .with("roles/a.yaml", role("pods secrets"))
        .is_unjudged(&["clusters"]);
    PullRequest::on(base())
        .with("groups/a.yaml", yaml(&group("ops/g", json!({}))))
        .is_unjudged(&["clusters"]);
}

#[test]
#[ignore = "needs kustomize"]
fn rearranging_overlays_is_no_gain() {
    for script in [
        "git rm -qr overlays/test",
        "git rm -qr overlays",
        "git mv base common && sed -i s/base/common/ overlays/*/kustomization.yaml",
        "mkdir app && git mv base overlays app/",
        "cd overlays/test && git mv eve.yaml admins.yaml && sed -i s/eve/admins/ kustomization.yaml",
        "echo 'resources: [../../base]' > overlays/test/kustomization.yaml",
        "git mv tool gadget",
        "echo 'resources: [a.yaml]' > loose/kustomization.yaml",
    ] {
        let base = with_test_admin()
            .with("loose/a.yaml", admin("ops"))
            .with("tool/a.yaml", admin("tool"))
            .with("tool/kustomization.yaml", "resources: [a.yaml]");
        let rearranged = PullRequest::on(base).after(script);
        assert_eq!(
            [rearranged.diff().code, rearranged.audit().code],
            [0, 0],
            "{script}: {}",
            rearranged.diff().stdout
        );
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs kustomize"]
fn a_comparison_builds_nothing_for_a_cluster_that_did_not_change() {
    let changed = PullRequest::on(with_test_admin()).with("overlays/test/eve.yaml", admin("adam"));
    let script = "mkdir .git/bin && printf '#!/bin/sh\\necho \"$2\" >> %s/.git/builds\\nexec %s \"$@\"\\n' \"$PWD\" \"$(command -v kustomize)\" > .git/bin/kustomize
                  chmod +x .git/bin/kustomize && PATH=$PWD/.git/bin:$PATH rolecast diff --base HEAD";
    changed.0.shell(script).exits(1);
    let builds = changed.0.read(".git/builds");
    assert_eq!(
        builds
            .lines()
            .map(|folder| folder.ends_with("overlays/test"))
            .collect::<Vec<_>>(),
        [true, true]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn render_takes_one_found_cluster_or_a_folder_for_each() {
    let tree = installers();
    tree.rolecast("render")
        .refuses("several clusters: \"prod\", \"test\"");
    let prod = tree
        .rolecast("render overlays/prod")
        .succeeds()
        .prints("namespace: prod")
        .stdout;
    assert_eq!(
        tree.rolecast("render --cluster prod").succeeds().stdout,
        prod
    );
    tree.shell("git init -q && git add . && rolecast pre-commit --out 'rbac/{cluster}'")
        .exits(1)
        .prints("git add -- rbac/prod rbac/test");
    tree.rolecast("render overlays/test --out rbac/test --check")
        .succeeds();
    tree.rolecast("render --out rbac/{cluster} --check")
        .succeeds();
    tree.rolecast("explain")
        .succeeds()
        .hides("written in the input");
    tree.shell(
        "cp rbac/test/rolebinding_test_* rbac/prod/rolebinding_prod_kotsadm-rolebinding.yaml && rolecast explain",
    )
    .succeeds()
    .prints("In rbac/prod/");
}

#[test]
#[ignore = "needs kustomize"]
fn loose_bundles_serve_the_subscriptions_of_overlays() {
    let tree = with_bundle(overlays(), 1, "pods")
        .with("overlays/prod/op.yaml", subscribed("op", json!({})))
        .with(PROD, "resources: [../../base, op.yaml]");
    let report = tree.rolecast("explain --format json").json();
    assert_eq!(
        list(&report["installs"])
            .iter()
            .map(|install| text(&install["cluster"]))
            .collect::<Vec<_>>(),
        ["prod"]
    );
    let PullRequest(tree) = PullRequest::on(tree);
    PullRequest(with_bundle(tree, 2, "secrets"))
        .exits(1)
        .prints("Gained in prod\n");
}
