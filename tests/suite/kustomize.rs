//! As a kustomize function and plugin, and as a source for Flux.

use serde_json::{Value, json};

use crate::support::*;

const FUNCTION: &str = "kustomize build --enable-alpha-plugins --enable-exec function";

fn operator() -> Value {
    csv("demo.v1", &[rule("get", "", "pods")], &[])
}

fn config() -> Value {
    object(
        "rolecast.dev/v1",
        "Rolecast",
        "rbac",
        json!({"spec": {"installNamespace": "a"}}),
    )
}

#[test]
fn foreign_items_pass_through_byte_for_byte() {
    let (header, config) = (
        "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\n",
        format!("functionConfig: {}\n", config()),
    );
    let odd = "{kind: ConfigMap, data: {'y':   0123}}  # kept";
    for (before, after) in [
        (
            format!(
                "{header}items:\n- {}\n- {odd}\n- kind: Note\n  text: |+\n    a\u{2028}    b\n\n",
                operator()
            ),
            config.clone(),
        ),
        (
            format!("{header}{config}items:\n  - {odd}\n  - {}\n", operator()),
            String::new(),
        ),
        (
            format!("---\n{header}items: [{odd}\n , {},\n ", operator()),
            format!("]\n{config}"),
        ),
        (
            format!("{{\"kind\": \"ResourceList\", \"items\": [{}", operator()),
            format!("], \"functionConfig\": {}}}", self::config()),
        ),
    ] {
        let output = piped("", format!("{before}{after}")).succeeds().stdout;
        assert!(
            output.starts_with(&before) && output.ends_with(&after),
            "{output}"
        );
        let kinds: Vec<String> = documents(&output)
            .iter()
            .map(|item| text(&item["kind"]).into())
            .collect();
        assert_eq!(
            kinds[kinds.len() - 3..],
            ["Role", "RoleBinding", "ServiceAccount"]
        );
    }
}

#[test]
fn the_bare_binary_acts_only_on_a_resource_list_with_resources() {
    let call = |items: &[Value]| {
        piped(
            "",
            json!({"kind": "ResourceList", "items": items, "functionConfig": config()}).to_string(),
        )
    };
    piped("", "").refuses("usage");
    piped("", operator().to_string()).refuses("usage");
    call(&[config()]).refuses("generators");
    call(&[json!({"kind": "ConfigMap"})]).refuses("found no installer");
    let account = object(
        "v1",
        "ServiceAccount",
        "a/op",
        json!({"imagePullSecrets": [{"name": "pull"}]}),
    );
    assert_eq!(
        of_kind(
            &call(&[operator(), account.clone()]).objects(),
            "ServiceAccount"
        ),
        [&account]
    );
}

fn overlays() -> Tree {
    Tree::new().with_fixture(".", "hosts/kustomize")
}

/// The line from the docs that installs the legacy plugin.
fn install_plugin() -> String {
    let page = std::fs::read_to_string(root().join("docs/kustomize.md")).unwrap();
    format!(
        "export HOME=$PWD/home; unset XDG_CONFIG_HOME KUSTOMIZE_PLUGIN_HOME; {}",
        page.lines().find(|line| line.contains("ln -s")).unwrap()
    )
}

#[test]
#[ignore = "needs kustomize and kubectl"]
fn both_kinds_of_plugin_see_the_overlays_namespace_and_patches() {
    let expected = rolecast(
        "render fixtures/catalog/bundles/beacon/1.1.0 -n prod --target-namespaces east,west",
    )
    .objects();
    assert_eq!(
        of_kind(&expected, "Role")
            .iter()
            .map(|role| text(&role["metadata"]["namespace"]))
            .collect::<Vec<_>>(),
        ["east", "prod", "west"]
    );
    let legacy = |program| {
        format!(
            "{}; {program} --enable-alpha-plugins legacy",
            install_plugin()
        )
    };
    for script in [
        FUNCTION.into(),
        legacy("kubectl kustomize"),
        legacy("kustomize build"),
    ] {
        let mut built = overlays().shell(&script).objects();
        assert_eq!(
            built
                .extract_if(.., |object| text(&object["apiVersion"])
                    .starts_with("operators."))
                .count(),
            2
        );
        built.sort_by_key(identity);
        assert_eq!(built, expected, "{script}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_wiring_that_would_give_wrong_rbac_is_refused() {
    let fails = |tree: &Tree, script: &str, cause| {
        assert_eq!(tree.shell(script).exits(1).says(cause).stdout, "")
    };
    for (from, to, cause) in [
        ("transformers:", "generators:", "under `generators:`"),
        (
            "namespace: prod",
            "namespace: prod\nnamePrefix: p-",
            "renames this CSV",
        ),
    ] {
        let tree = overlays();
        tree.edit("function/kustomization.yaml", from, to);
        fails(&tree, FUNCTION, cause);
    }
    let outer = FUNCTION.replace(" function", " outer");
    let tree = overlays().with(
        "outer/kustomization.yaml",
        "resources: [../base]\ncomponents: [../function]",
    );
    tree.write(
        "function/kustomization.yaml",
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ntransformers: [rolecast.yaml]",
    );
    fails(&tree, &outer, "in a Component");

    let tree = overlays().with(
        "outer/rolecast.yaml",
        fixture("hosts/kustomize/function/rolecast.yaml"),
    );
    tree.write(
        "outer/kustomization.yaml",
        "resources: [../function]\ntransformers: [rolecast.yaml]",
    );
    assert_eq!(tree.shell(&outer).objects(), tree.shell(FUNCTION).objects());
    tree.edit("function/kustomization.yaml", "[\"east\", \"west\"]", "[]");
    tree.write(
        "outer/kustomization.yaml",
        "resources: [../function]\nnamespace: moved\ntransformers: [rolecast.yaml]",
    );
    fails(&tree, &outer, "rendered before this overlay");

    let tree = overlays().with(
        "function/account.yaml",
        "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: beacon}",
    );
    tree.edit(
        "function/kustomization.yaml",
        "[../base]",
        "[../base, account.yaml]",
    );
    tree.shell(FUNCTION).succeeds();
    tree.edit("function/kustomization.yaml", "patches:", "patches:\n- {target: {kind: ServiceAccount}, options: {allowNameChange: true}, patch: '{kind: ServiceAccount, metadata: {name: other}}'}");
    fails(&tree, FUNCTION, "renames the ServiceAccount");
}

#[test]
#[ignore = "needs kustomize"]
fn as_a_generator_it_reads_the_configs_inputs() {
    let tree = overlays()
        .with_fixture("olm", "olm")
        .with("function/kustomization.yaml", "generators: [rolecast.yaml]");
    tree.edit(
        "function/rolecast.yaml",
        "metadata:",
        "spec: {inputs: [../olm]}\nmetadata:",
    );
    let mut built = tree.shell(FUNCTION).objects();
    built.sort_by_key(identity);
    assert_eq!(built, rolecast("render fixtures/olm").objects());
    tree.write(
        "function/kustomization.yaml",
        "namespace: moved\ngenerators: [rolecast.yaml]",
    );
    tree.shell(FUNCTION).exits(1).says("would move and rename");
}

#[test]
#[ignore = "needs kustomize and kubectl"]
fn an_overlay_as_input_is_built_by_kustomize_or_kubectl() {
    let tree = overlays().with_fixture("catalog", "catalog");
    tree.rolecast("render function").refuses("| rolecast");
    tree.edit(
        "legacy/kustomization.yaml",
        "transformers: [rolecast.yaml]",
        "",
    );
    let expected = rolecast(
        "render fixtures/catalog/bundles/beacon/1.1.0 -n prod --target-namespaces east,west",
    )
    .stdout;
    assert_eq!(
        tree.rolecast("render legacy --catalog catalog")
            .succeeds()
            .stdout,
        expected
    );
    let only_kubectl = format!(
        "mkdir bin; ln -s \"$(command -v kubectl)\" bin; PATH=$PWD/bin '{ROLECAST}' render legacy --catalog catalog"
    );
    assert_eq!(tree.shell(&only_kubectl).succeeds().stdout, expected);
    tree.edit("legacy/kustomization.yaml", "../base", "../absent");
    tree.rolecast("render legacy")
        .refuses("kustomize cannot build");
}

#[test]
#[ignore = "needs flux"]
fn flux_reads_a_rendered_folder_and_sees_a_grant_go() {
    let tree = Tree::new()
        .with_fixture("catalog", "catalog")
        .with_fixture("hosts/flux", "hosts/flux");
    let build = "cd hosts/flux && rolecast render && flux build kustomization rbac --path ./rbac --kustomization-file flux-kustomization.yaml --dry-run";
    tree.edit("hosts/flux/operators/beacon.yaml", "long-term", "stable");
    assert_eq!(tree.shell(build).prints("- secrets").objects().len(), 5);
    tree.edit("hosts/flux/operators/beacon.yaml", "stable", "long-term");
    assert_eq!(
        tree.shell(build)
            .hides("- secrets")
            .hides("nodes")
            .objects()
            .len(),
        3
    );
}

#[test]
#[ignore = "needs flux"]
fn flux_passes_over_the_documented_config_and_does_not_prune_olms_roles() {
    let tree = Tree::new()
        .with_fixture("", "hosts/flux")
        .with("scanned/rolecast.yaml", fixture("hosts/flux/rolecast.yaml"))
        .with(
            "scanned/map.yaml",
            crate::pull_request::config_map("a", "1"),
        );
    let build = |path: &str| {
        tree.shell(&format!("flux build kustomization rbac --path {path} --kustomization-file flux-kustomization.yaml --dry-run")).objects()
    };
    assert_eq!(
        build("scanned").iter().map(identity).collect::<Vec<_>>(),
        ["ConfigMap a"]
    );
    let roles = build("rbac");
    assert_eq!(
        of_kind(&roles, "Role")[0]["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"],
        "disabled"
    );
}
