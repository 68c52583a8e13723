//! Vendoring charts, remote bases and Git sources, with the real helm, kustomize and Git.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::mock_server::*;
use crate::pull_request::{bound, config, yaml};
use crate::real_registry::{Registry, free_port};
use crate::support::*;
use crate::vendor::Shop;

/// The chart `app` in two versions, packaged and indexed by helm. The second also reads Secrets.
fn packaged_charts() -> Tree {
    let charts = Tree::new().with("app/values.yaml", "user: nobody\n");
    for (version, resources) in [
        ("1.0.0", "pods"),
        ("1.1.0", "pods"),
        ("2.0.0", "pods secrets"),
    ] {
        charts.write(
            "app/Chart.yaml",
            format!("apiVersion: v2\nname: app\nversion: {version}\n"),
        );
        let role = rbac(
            "ClusterRole",
            "app",
            json!({"rules": [rule("get", "", resources)]}),
        );
        charts.write(
            "app/templates/rbac.yaml",
            format!(
                "{}---\n{}",
                yaml(&role),
                bound("USER", "app").replace("USER", "{{ .Values.user }}")
            ),
        );
        charts
            .shell("helm package app -d repository && helm repo index repository")
            .succeeds();
    }
    charts
}

fn application(source: Value) -> String {
    let spec =
        json!({"source": source, "destination": {"name": "in-cluster", "namespace": "apps"}});
    yaml(&object(
        "argoproj.io/v1alpha1",
        "Application",
        "argocd/app",
        json!({"spec": spec}),
    ))
}

fn flux(api: &str, kind: &str, spec: Value) -> String {
    format!(
        "---\n{}",
        yaml(&object(
            &format!("{api}.toolkit.fluxcd.io/v1"),
            kind,
            "apps/app",
            json!({"spec": spec})
        ))
    )
}

/// Each way to install version 1.0.0 of the chart for the user `ann`.
fn ways_to_install(repository: &str) -> Vec<Vec<(&'static str, String)>> {
    let values = json!({"user": "ann"});
    let chart = json!({"spec": {"chart": "app", "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "app"}}});
    let dependency =
        json!({"name": "app", "version": "1.0.0", "repository": repository, "alias": "inner"});
    let mut ways = vec![
        vec![(
            "app.yaml",
            application(
                json!({"repoURL": repository.trim_start_matches("oci://"), "chart": "app", "targetRevision": "1.0.0", "helm": {"valuesObject": values}}),
            ),
        )],
        vec![(
            "app.yaml",
            flux("source", "HelmRepository", json!({"url": repository}))
                + &flux(
                    "helm",
                    "HelmRelease",
                    json!({"chart": chart, "values": values}),
                ),
        )],
        vec![(
            "kustomization.yaml",
            yaml(
                &json!({"helmCharts": [{"name": "app", "repo": repository, "version": "1.0.0", "releaseName": "app", "valuesInline": values}]}),
            ),
        )],
        vec![
            (
                "outer/Chart.yaml",
                yaml(
                    &json!({"apiVersion": "v2", "name": "outer", "version": "0.1.0", "dependencies": [dependency]}),
                ),
            ),
            ("outer/values.yaml", "inner: {user: ann}".into()),
        ],
    ];
    if repository.starts_with("oci://") {
        let source = flux(
            "source",
            "OCIRepository",
            json!({"url": format!("{repository}/app"), "ref": {"semver": "^1.0.0"}}),
        );
        ways.push(vec![(
            "app.yaml",
            source
                + &flux(
                    "helm",
                    "HelmRelease",
                    json!({"chartRef": {"kind": "OCIRepository", "name": "app"}, "values": values}),
                ),
        )]);
    }
    ways
}

fn a_bump_that_adds_a_permission_fails_the_gate(repository: &str, flags: &str) {
    for files in ways_to_install(repository) {
        let tree = Tree::new().with("rolecast.yaml", config("clusters: {prod: {inputs: [.]}}"));
        let (bumped, tree) = (
            files[0].0,
            files
                .iter()
                .fold(tree, |tree, (path, content)| tree.with(path, content)),
        );
        tree.shell("git init -q -b main && git add -A && git commit -qm base")
            .succeeds();
        tree.edit(bumped, "1.0.0", "2.0.0");
        tree.rolecast("diff --base HEAD")
            .exits(3)
            .prints("rolecast vendor");
        tree.rolecast(&format!("diff --base HEAD --fetch {flags}"))
            .exits(1)
            .prints("User ann")
            .prints("secrets")
            .hides("pods");

        tree.shell(&format!(
            "git checkout -q . && rolecast vendor {flags} && git add -A && git commit -qm lock"
        ))
        .succeeds()
        .prints("1 chart");
        tree.rolecast("audit").succeeds();
        tree.rolecast("who-can get pods")
            .succeeds()
            .prints("User ann")
            .prints(if bumped == "kustomization.yaml" {
                bumped
            } else {
                "rolecast.lock/_charts/app/chart.tgz/templates/rbac.yaml"
            });
        tree.rolecast("vendor").succeeds().prints("is up to date");
        tree.edit(bumped, "1.0.0", "2.0.0");
        tree.rolecast("diff --base HEAD")
            .exits(3)
            .prints("rolecast.lock does not have the chart");
        tree.rolecast(&format!("vendor {flags}")).succeeds();
        tree.rolecast("diff --base HEAD")
            .exits(1)
            .prints("secrets")
            .hides("pods");
        tree.rolecast(&format!("vendor --verify {flags}"))
            .succeeds();

        tree.shell("git checkout -q rolecast.lock/_charts/app/chart.tgz")
            .succeeds();
        tree.rolecast(&format!("vendor --verify {flags}"))
            .exits(1)
            .prints("chart.tgz");
    }
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_chart_from_a_chart_repository_is_vendored() {
    let server = Server::start();
    server.put_folder("/charts", &packaged_charts().path().join("repository"));
    a_bump_that_adds_a_permission_fails_the_gate(&format!("http://{}/charts", server.host), "");
}

#[test]
#[ignore = "needs helm, kustomize and docker-registry"]
fn a_chart_from_a_registry_is_vendored() {
    let registry = Registry::start("");
    let push = format!(
        "for chart in repository/*.tgz; do helm push --plain-http $chart oci://{}/charts; done",
        registry.host
    );
    packaged_charts().shell(&push).succeeds();
    a_bump_that_adds_a_permission_fails_the_gate(
        &format!("oci://{}/charts", registry.host),
        &registry.flags(),
    );
}

#[test]
#[ignore = "needs helm"]
fn a_range_takes_the_highest_version_and_a_wrong_digest_is_refused() {
    let (Shop { server, .. }, charts) = (Shop::simple(), packaged_charts());
    server.put_folder("", &charts.path().join("repository"));
    let source = json!({"repoURL": format!("http://me:PASSWORD@{}", server.host), "chart": "app", "targetRevision": "1.x"});
    let tree = Tree::new()
        .with("app.yaml", application(source))
        .with("rolecast.yaml", config("clusters: {prod: {inputs: [.]}}"));
    tree.rolecast("audit").exits(3).hides("PASSWORD");
    tree.rolecast("vendor").succeeds();
    let pin = tree.read("rolecast.lock/_charts/app/pin.lock");
    assert!(
        pin.contains("version: \"1.1.0\"") && !pin.contains("PASSWORD"),
        "{pin}"
    );

    server.put("/app-2.0.0.tgz", server.files()["/app-1.0.0.tgz"].clone());
    tree.edit("app.yaml", "1.x", "2.x");
    tree.rolecast("vendor")
        .refuses("does not match the digest in the index");
    tree.rolecast("render --cluster prod --out rbac")
        .refuses("run `rolecast vendor`");
    tree.edit("app.yaml", "2.x", "3.x");
    tree.rolecast("vendor").refuses("it has the versions");
}

/// `git daemon` on loopback, with one repository.
struct GitServer {
    tree: Tree,
    url: String,
    process: Child,
}

impl GitServer {
    fn start(tree: Tree) -> Self {
        tree.shell("cd org/lib && git init -q -b main && git add -A && git commit -qm one && git tag -am one v1.0.0").succeeds();
        let port = free_port();
        let daemon = tree.shell("git --exec-path").stdout.trim().to_owned() + "/git-daemon";
        let arguments = [
            "--export-all",
            "--listen=127.0.0.1",
            &format!("--port={port}"),
            &format!("--base-path={}", tree.path().display()),
        ];
        let process = Command::new(daemon)
            .args(arguments)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url = format!("git://127.0.0.1:{port}/org/lib");
        tree.shell(&format!(
            "for _ in $(seq 200); do git ls-remote {url} && exit; sleep 0.05; done; exit 1"
        ))
        .succeeds();
        Self { tree, url, process }
    }

    fn release(&self, script: &str, tag: &str) {
        self.tree
            .shell(&format!(
                "cd org/lib && {script} && git add -A && git commit -qm next && git tag -f {tag}"
            ))
            .succeeds();
    }
}

impl Drop for GitServer {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn library() -> Tree {
    let secret = yaml(&object(
        "v1",
        "Secret",
        "key",
        json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "NOT-STORED"}}, "stringData": {"key": "NOT-STORED"}}),
    ));
    let generator = json!([{"name": "made", "literals": ["a=NOT-STORED"], "files": ["b=key.txt"], "envs": ["key.env"]}]);
    let patch = json!([{"patch": secret}, {"target": {"kind": "Secret", "name": "key"}, "patch": "- {op: add, path: /stringData/b, value: NOT-STORED}"}, {"target": {"kind": "Secret", "name": "key"}, "path": "patch.yaml"}]);
    Tree::new()
        .with("org/lib/base/kustomization.yaml", yaml(&json!({"resources": ["rbac.yaml", "../common"], "secretGenerator": generator, "patches": patch})))
        .with("org/lib/base/rbac.yaml", format!("{}---\n{secret}", bound("ann", "view")))
        .with("org/lib/base/patch.yaml", "- {op: add, path: /stringData/d, value: NOT-STORED}")
.with("org/lib/base/key.txt", "NOT-STORED")
        .with("org/lib/base/key.env", "c=NOT-STORED\n")
        .with("org/lib/common/kustomization.yaml", "resources: [bob.yaml]")
        .with("org/lib/common/bob.yaml", bound("bob", "view"))
        .with("org/lib/plain/deep/cat.yaml", bound("cat", "view"))
        .with("org/lib/docs/unused.yaml", "NOT-STORED: true")
}

#[test]
#[ignore = "needs kustomize"]
fn a_remote_base_is_vendored_with_what_it_needs_in_turn() {
    let (server, web) = (GitServer::start(library()), Server::start());
    web.put("/dan.yaml", bound("dan", "view"));
    web.put("/board.json", "{}");
    server.release(
        &format!(
            "echo 'resources: [bob.yaml, \"http://{}/dan.yaml\"]' > common/kustomization.yaml",
            web.host
        ),
        "v1.1.0",
    );
    let generator =
        json!([{"name": "board", "files": [format!("http://{}/board.json", web.host)]}]);
    let overlay = json!({"namePrefix": "my-", "resources": [format!("{}/base?ref=v1.1.0", server.url)], "configMapGenerator": generator});
    let tree = Tree::new().with("prod/kustomization.yaml", yaml(&overlay));
    tree.rolecast("audit")
        .exits(3)
        .prints("run `rolecast vendor`");
    tree.shell("rolecast vendor && git init -q -b main && git add -A && git commit -qm base")
        .succeeds()
        .prints("1 Git source, 2 files");
    tree.rolecast("audit").succeeds();
    let run = tree
        .rolecast("who-can get pods -n x")
        .succeeds()
        .prints("my-ann")
        .prints("User bob")
        .prints("User dan");
    run.prints("rolecast.lock/_git/lib/files/common/bob.yaml.lock:");
    crate::vendor::assert_stores_only_safe_text(&tree);
    tree.rolecast("vendor --verify").succeeds();

    server.release("sed -i s/view/edit/ common/bob.yaml", "v2.0.0");
    tree.edit("prod/kustomization.yaml", "v1.1.0", "v2.0.0");
    tree.rolecast("diff --base HEAD").exits(3);
    tree.rolecast("diff --base HEAD --fetch")
        .exits(1)
        .prints("User bob");
    // The old commit under the new tag's name.
    tree.edit("rolecast.lock/_git/lib/pin.lock", "v1.1.0", "v2.0.0");
    tree.rolecast("vendor --verify")
        .exits(1)
        .prints("-  name: edit");
    tree.shell("git checkout -q rolecast.lock && rolecast vendor")
        .succeeds();
    tree.rolecast("diff --base HEAD")
        .exits(1)
        .prints("User bob");
    drop(server);
    tree.rolecast("vendor").succeeds().prints("is up to date");
}

#[test]
#[ignore = "needs kustomize"]
fn a_git_source_is_stored_in_part_and_the_part_never_passes_for_the_whole() {
    let server = GitServer::start(library());
    let source = json!({"repoURL": server.url, "path": "plain", "targetRevision": "main"});
    let tree = Tree::new().with("apps/app.yaml", application(source)).with(
        "rolecast.yaml",
        config("clusters: {prod: {inputs: [apps]}}"),
    );
    tree.rolecast("vendor").succeeds();
    tree.rolecast("who-can get pods -n x")
        .succeeds()
        .hides("User cat")
        .hides("Unread");

    server.release("sed -i s/cat/dog/ plain/deep/cat.yaml", "v1.1.0");
    tree.edit(
        "apps/app.yaml",
        "path: plain",
        "path: plain\n    directory: {recurse: true}",
    );
    tree.rolecast("audit")
        .exits(3)
        .prints("not this part of it");
    tree.rolecast("vendor").succeeds();
    tree.rolecast("who-can get pods -n x")
        .succeeds()
        .prints("User cat");
    tree.rolecast("vendor --verify").succeeds();
    tree.rolecast("vendor --update")
        .succeeds()
        .prints("User dog");

    let by_flux = flux(
        "source",
        "GitRepository",
        json!({"url": server.url, "ref": {"semver": "1.0.x"}}),
    ) + &flux(
        "kustomize",
        "Kustomization",
        json!({"path": "./plain", "sourceRef": {"kind": "GitRepository", "name": "app"}}),
    );
    tree.write("apps/app.yaml", by_flux);
    tree.rolecast("vendor").succeeds();
    tree.rolecast("who-can get pods -n x")
        .succeeds()
        .prints("User cat")
        .hides("Unread");
}

#[test]
#[ignore = "needs kustomize"]
fn a_remote_base_reaches_nothing_on_this_machine() {
    let server = GitServer::start(library().with(
        "org/lib/out/kustomization.yaml",
        "resources: [../../../../../own.yaml]",
    ));
    let base = |url: &str| {
        Tree::new()
            .with("own.yaml", bound("own", "view"))
            .with("kustomization.yaml", format!("resources: ['{url}']"))
    };
    let tree = base(&format!("{}/out", server.url));
    tree.shell("rolecast vendor; rolecast audit")
        .exits(3)
        .prints("[outside-repository]");
    base(&format!(
        "file://{}/org/lib//base",
        server.tree.path().display()
    ))
    .rolecast("vendor")
    .refuses("transport 'file' not allowed");
}
