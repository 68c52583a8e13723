//! No build reaches the network, Git or anything outside the repository.

use std::net::TcpListener;

use crate::support::*;

fn app(kustomization: &str) -> Tree {
    Tree::new()
        .with(
            "repository/app/csv.json",
            csv("op.v1", &[], &[rule("get", "", "pods")]).to_string(),
        )
        .with(
            "repository/app/kustomization.yaml",
            format!("resources: [csv.json]\n{kustomization}"),
        )
}

/// Both as the plugin and as a report.
fn is_refused(tree: &Tree) {
    let prefix = "cd repository/app && PATH=$PWD/../../bin:$PATH ARGOCD_APP_SOURCE_PATH=app ARGOCD_APP_NAMESPACE=ops";
    assert_eq!(
        tree.shell(&format!("{prefix} rolecast argocd"))
            .exits(2)
            .stdout,
        ""
    );
    tree.shell(&format!("{prefix} rolecast audit")).exits(3);
}

#[test]
#[ignore = "needs kustomize"]
fn no_field_of_a_kustomization_reaches_a_server() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/a", server.local_addr().unwrap());
    let transformer = |path: &str| {
        format!(
            "{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: a}}, path: '{path}'}}"
        )
    };
    for field in [
        "bases: [URL]",
        "components: [URL]",
        "patches: [{path: URL}]",
        "patchesStrategicMerge: [URL]",
        "patchesJson6902: [{path: URL, target: {name: a, kind: A, version: v1}}]",
        "configMapGenerator: [{name: a, files: [URL]}]",
        "secretGenerator: [{name: a, envs: [URL]}]",
        "crds: [URL]",
        "openapi: {path: URL}",
        "configurations: [URL]",
        "replacements: [{path: URL}]",
        "generators: [URL]",
        "validators: [URL]",
        "transformers: [fetching.yaml]",
        // No file names the URL as a path: a patch writes it into the configuration.
        "transformers: [built]",
    ] {
        let patch = format!("[{{op: replace, path: /path, value: '{url}'}}]");
        let tree = app(&field.replace("URL", &format!("'{url}'")))
            .with("repository/app/fetching.yaml", transformer(&url))
            .with("repository/app/built/a.yaml", transformer("csv.json"))
            .with("repository/app/built/patch.yaml", patch)
            .with(
                "repository/app/built/kustomization.yaml",
                "resources: [a.yaml]\npatches: [{target: {name: a}, path: patch.yaml}]",
            );
        is_refused(&tree);
        assert!(server.accept().is_err(), "{field}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_folder_named_like_a_repository_runs_no_git() {
    let tree = app("components: [me@localhost/org/repo]")
        .with(
            "repository/app/me@localhost/org/repo/kustomization.yaml",
            "kind: Component",
        )
        .with("bin/git", "#!/bin/sh\ntouch \"$0.ran\"");
    tree.shell("chmod +x bin/git").succeeds();
    is_refused(&tree);
    assert!(!tree.path().join("bin/git.ran").exists());
}

#[test]
fn an_entry_with_a_line_break_stays_in_the_repository() {
    let tree = app("bases: [\"kind\\n/../../../outside\"]")
        .with("outside/kustomization.yaml", "resources: []");
    tree.shell("cd repository/app && ARGOCD_APP_SOURCE_PATH=app rolecast argocd")
        .refuses("out of the repository");
}
