//! plugin.yaml's own command, with Argo CD's environment and working directory.

use rolecast::internals::{Layer, PARAMETERS, Shape};
use serde_json::{Value, json};

use crate::support::*;

fn plugin() -> Value {
    documents(include_str!("../../plugin.yaml")).remove(0)
}

/// This tenant's repository, beside another's.
fn repositories() -> Tree {
    Tree::new()
        .with_fixture("ours/fixtures/subscription", "subscription")
        .with_fixture("ours/fixtures/catalog", "catalog")
        .with(
            "ours/app/csv.json",
            csv("demo.v1", &[rule("get", "", "pods")], &[]).to_string(),
        )
        .with(
            "theirs/csv.json",
            csv("THEIRS.v1", &[rule("get", "", "pods")], &[]).to_string(),
        )
        .with("theirs/rolecast.yaml", "THEIRS: 1")
        .with("theirs/kustomization.yaml", "resources: [csv.json]")
}

fn generate(tree: &Tree, path: &str, parameters: Value, environment: &[(&str, &str)]) -> Run {
    let plugin = plugin();
    let words: Vec<&str> = list(&plugin["spec"]["generate"]["command"])
        .iter()
        .map(text)
        .collect();
    let mut generate = command(words[0], &tree.path().join("ours").join(path));
    generate
        .args(&words[1..])
        .env("ARGOCD_APP_NAMESPACE", "destination")
        .env("ARGOCD_APP_SOURCE_PATH", path);
    let before = tree.snapshot(".");
    let generated = run(
        generate
            .env("ARGOCD_APP_PARAMETERS", parameters.to_string())
            .envs(environment.iter().copied()),
        "",
    );
    assert_eq!(tree.snapshot("."), before, "nothing may be written");
    generated
}

#[test]
fn plugin_yaml_announces_the_allow_list_which_covers_the_settings() {
    let spec = &plugin()["spec"];
    assert!(spec.get("discover").is_none() && spec.get("version").is_none());
    let shape = |announced: &Value| match (
        text(&announced["collectionType"]),
        text(&announced["itemType"]),
    ) {
        ("array", _) => Shape::List,
        (_, "boolean") => Shape::Boolean,
        _ => Shape::Text,
    };
    assert_eq!(
        list(&spec["parameters"]["static"])
            .iter()
            .map(|announced| (text(&announced["name"]), shape(announced)))
            .collect::<Vec<_>>(),
        PARAMETERS
    );
    let settings = serde_json::to_value(Layer::default()).unwrap();
    let left_out: Vec<&String> = settings
        .as_object()
        .unwrap()
        .keys()
        .filter(|key| PARAMETERS.iter().all(|(name, _)| name != key))
        .collect();
    assert_eq!(
        left_out,
        [
            "accept",
            "annotations",
            "apiVersions",
            "charts",
            "checkouts",
            "clusterDump",
            "clusters",
            "expect",
            "hub",
            "kubeVersion",
            "kustomizeBuildOptions",
            "labels",
            "namespaces",
            "out",
            "parameters",
            "repoURLs",
            "server",
            "variables"
        ]
    );
}

#[test]
fn the_example_application_renders() {
    let source = &documents(&fixture("hosts/argocd/application.yaml"))[0]["spec"]["source"];
    let generated = generate(
        &repositories(),
        text(&source["path"]),
        source["plugin"]["parameters"].clone(),
        &[],
    );
    assert_eq!(
        generated.objects(),
        rolecast("render fixtures/subscription --catalog fixtures/catalog").objects()
    );
}

#[test]
fn parameters_win_over_the_config_and_the_destination_is_the_last_resort() {
    let tree = repositories();
    generate(&tree, "app", Value::Null, &[])
        .succeeds()
        .prints("namespace: destination");
    tree.write(
        "ours/app/rolecast.yaml",
        "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {installNamespace: file, all: true, out: rbac}}",
    );
    generate(
        &tree,
        "app",
        json!([{"name": "platform", "string": ""}]),
        &[],
    )
    .succeeds()
    .prints("namespace: file")
    .prints("operatorconditions");
    let parameters = json!([{"name": "installNamespace", "string": "given"}, {"name": "all", "string": "false"}, {"name": "targetNamespaces", "string": "x,z"}]);
    generate(&tree, "app", parameters, &[])
        .succeeds()
        .prints("namespace: given")
        .prints("namespace: z")
        .hides("operatorconditions");

    tree.write("ours/che/che.yaml", fixture("che/current/checluster.yaml"));
    let openshift = [("KUBE_API_VERSIONS", "apps/v1,security.openshift.io/v1")];
    generate(&tree, "che", Value::Null, &openshift)
        .succeeds()
        .prints("route.openshift.io");
    generate(
        &tree,
        "che",
        json!([{"name": "platform", "string": "kubernetes"}]),
        &openshift,
    )
    .succeeds()
    .hides("route.openshift.io");
}

#[test]
fn hostile_parameters_and_files_reach_nothing_outside_the_repository() {
    let tree = repositories();
    let absolute = tree.path().join("theirs").display().to_string();
    for (name, value, cause) in [
        ("inputs", "../../theirs", "out of the repository"),
        ("inputs", "../../absent", "out of the repository"),
        ("inputs", &absolute, "absolute path"),
        ("inputs", "-", "not allowed"),
        ("catalog", "source=../../theirs", "out of the repository"),
        (
            "config",
            "../../theirs/rolecast.yaml",
            "out of the repository",
        ),
        ("out", "rbac", "not a parameter"),
        ("all", "$(reboot)", "true or false"),
        ("installNamespace", "--out=x", "not a valid namespace"),
    ] {
        generate(&tree, "app", json!([{"name": name, "string": value}]), &[])
            .refuses(cause)
            .hides("THEIRS");
    }
    generate(
        &tree,
        "app",
        json!([{"name": "inputs", "string": "../../theirs"}]),
        &[("ARGOCD_APP_SOURCE_PATH", "a/b/c")],
    )
    .refuses("out of the repository");
    for (file, content) in [
        (
            "rolecast.yaml",
            "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {inputs: [../../theirs]}}",
        ),
        ("kustomization.yaml", "resources: [../../theirs]"),
        ("kustomization.yaml", "Components: [../../theirs]"),
        ("nested/kustomization.yaml", "resources: [../../../theirs]"),
    ] {
        generate(
            &repositories().with(&format!("ours/app/{file}"), content),
            "app",
            Value::Null,
            &[],
        )
        .refuses("out of the repository")
        .hides("THEIRS");
    }
    let remote = repositories().with(
        "ours/app/kustomization.yaml",
        "resources: ['file:///absent.git']",
    );
    generate(&remote, "app", Value::Null, &[]).refuses("is not fetched");
}

#[cfg(unix)]
#[test]
fn links_out_of_the_repository_are_refused() {
    for link in [
        "../../theirs link",
        "../../theirs/csv.json link.json",
        "../../theirs/rolecast.yaml rolecast.yaml",
        "../../theirs/kustomization.yaml .",
    ] {
        let tree = repositories();
        tree.shell(&format!("cd ours/app && ln -s {link}"))
            .succeeds();
        generate(&tree, "app", Value::Null, &[])
            .refuses("out of the repository")
            .hides("THEIRS");
    }
}

#[test]
fn errors_quote_no_file_contents() {
    for (file, content) in [
        (
            "rolecast.yaml",
            "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {PRIVATE: 1}}".into(),
        ),
        (
            "rolecast.yaml",
            "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {platform: PRIVATE}}".into(),
        ),
        (
            "more.yaml",
            "kind: ClusterServiceVersion\nx: PRIVATE: [".into(),
        ),
        (
            "more.json",
            csv("PRIVATE+.v1", &[rule("get", "", "pods=${PRIVATE}")], &[]).to_string(),
        ),
        (
            "more.json",
            object(
                "operators.coreos.com/v1alpha1",
                "Subscription",
                "s",
                json!({"spec": {"name": "PRIVATE"}}),
            )
            .to_string(),
        ),
    ] {
        generate(
            &repositories().with(&format!("ours/app/{file}"), content),
            "app",
            Value::Null,
            &[],
        )
        .refuses(file)
        .hides("PRIVATE");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn the_sidecar_patch_applies_and_an_overlay_inside_the_repository_is_built() {
    let server =
        json!({"spec": {"template": {"spec": {"containers": [{"name": "argocd-repo-server"}]}}}});
    let tree = repositories()
        .with_fixture("install", "hosts/argocd")
        .with(
            "install/server.json",
            object("apps/v1", "Deployment", "argocd-repo-server", server).to_string(),
        )
        .with(
            "install/kustomization.yaml",
            "resources: [server.json]\npatches: [{path: repo-server-patch.yaml}]",
        )
        .with("ours/app/kustomization.yaml", "resources: [csv.json]")
        .with(
            "ours/prod/kustomization.yaml",
            "resources: [../app]\nnamespace: prod",
        );
    assert_eq!(
        list(&tree.shell("kustomize build install").objects()[0]["spec"]["template"]["spec"]["containers"]).len(),
        2
    );
    generate(&tree, "prod", Value::Null, &[])
        .succeeds()
        .prints("namespace: prod");
}

#[test]
fn the_destination_comes_before_the_namespace_of_the_only_group() {
    let tree = repositories().with(
        "ours/app/group.json",
        group("other/g", json!({})).to_string(),
    );
    let names = generate(&tree, "app", Value::Null, &[]).names();
    assert!(
        names.contains(&"ServiceAccount destination/op".into()),
        "{names:?}"
    );
}

#[test]
fn a_variable_of_plugin_env_is_refused() {
    let variable = [("ARGOCD_ENV_installNamespace", "port")];
    generate(&repositories(), "app", Value::Null, &variable).refuses("plugin.parameters");
}

#[cfg(unix)]
#[test]
fn a_link_to_a_folder_that_was_not_sent_is_an_error() {
    let tree = repositories();
    let link = "cd ours/app && ln -s ../absent more && ARGOCD_APP_SOURCE_PATH=app ARGOCD_APP_NAMESPACE=a rolecast argocd";
    tree.shell(link).refuses("no such file or folder");
}
