//! From a Subscription or ClusterExtension to a bundle.

use base64::Engine;
use serde_json::{Value, json};

use crate::pull_request::with_bundle;
use crate::support::*;

fn subscription(package: &str, mut spec: Value) -> Value {
    spec["name"] = package.into();
    object(
        "operators.coreos.com/v1alpha1",
        "Subscription",
        &format!("ns/{package}"),
        json!({"spec": spec}),
    )
}

pub fn extension(package: &str, mut filter: Value, mut spec: Value) -> Value {
    filter["packageName"] = package.into();
    spec["namespace"] = "ns".into();
    spec["source"] = json!({"sourceType": "Catalog", "catalog": filter});
    object(
        "olm.operatorframework.io/v1",
        "ClusterExtension",
        package,
        json!({"spec": spec}),
    )
}

/// A package with inline manifests. Each channel is `name: versions`, and each version replaces the
/// one before.
fn package(name: &str, channels: &[&str], properties: &[Value]) -> String {
    let channels: Vec<(&str, Vec<&str>)> = channels
        .iter()
        .map(|channel| channel.split_once(": ").unwrap())
        .map(|(name, versions)| (name, versions.split(' ').collect()))
        .collect();
    let mut documents =
        vec![json!({"schema": "olm.package", "name": name, "defaultChannel": channels[0].0})];
    for (channel, versions) in &channels {
        let mut entries = Vec::new();
        for (position, version) in versions.iter().enumerate() {
            let csv_name = format!("{name}.v{version}");
            entries.push(json!({"name": csv_name, "replaces": position.checked_sub(1).map(|earlier| format!("{name}.v{}", versions[earlier]))}));
            let data = base64::engine::general_purpose::STANDARD
                .encode(csv(&csv_name, &[rule("get", "", "pods")], &[]).to_string());
            let own = [
                json!({"type": "olm.package", "value": {"packageName": name, "version": version}}),
                json!({"type": "olm.bundle.object", "value": {"data": data}}),
            ];
            documents.push(json!({"schema": "olm.bundle", "package": name, "name": csv_name, "properties": ([&own, properties].concat())}));
        }
        documents.push(
            json!({"schema": "olm.channel", "package": name, "name": channel, "entries": entries}),
        );
    }
    stream(&documents)
}

fn lib() -> String {
    package(
        "lib",
        &["stable: 1.0.0 1.1.0 2.0.0", "edge: 4.0.0", "fast: 3.0.0"],
        &[api("olm.gvk")],
    )
}

fn api(kind: &str) -> Value {
    json!({"type": kind, "value": {"group": "example.com", "version": "v1", "kind": "Lib"}})
}

fn needs(package: &str, range: &str) -> Value {
    json!({"type": "olm.package.required", "value": {"packageName": package, "versionRange": range}})
}

fn with_catalog(catalog: &str, wanted: &[Value]) -> Tree {
    Tree::new()
        .with("catalog/index.json", catalog)
        .with("wanted.json", stream(wanted))
}

#[track_caller]
fn chosen(tree: &Tree, arguments: &str) -> Vec<String> {
    let explained = tree
        .rolecast(&format!("explain --format json {arguments}"))
        .succeeds()
        .json();
    let mut csvs: Vec<String> = list(&explained["installs"])
        .iter()
        .map(|install| text(&install["csv"]).into())
        .collect();
    csvs.sort();
    csvs
}

#[test]
fn a_subscription_gets_the_head_its_starting_csv_or_its_pin() {
    for (spec, pin, version) in [
        (json!({}), "", "2.0.0"),
        (json!({"channel": "fast"}), "", "3.0.0"),
        (
            json!({"channel": "stable", "startingCSV": "lib.v1.0.0", "installPlanApproval": "Manual"}),
            "",
            "1.0.0",
        ),
        (
            json!({"startingCSV": "lib.v4.0.0", "installPlanApproval": "Manual"}),
            "",
            "4.0.0",
        ),
        (
            json!({"channel": "stable"}),
            "--pin lib=lib.v1.1.0",
            "1.1.0",
        ),
    ] {
        assert_eq!(
            chosen(
                &with_catalog(&lib(), &[subscription("lib", spec)]),
                &format!("--catalog catalog {pin}")
            ),
            [format!("lib.v{version}")]
        );
    }
    let downgrade = with_catalog(
        &package("lib", &["stable: 2.0.0 1.5.0"], &[]),
        &[subscription("lib", json!({}))],
    );
    downgrade
        .rolecast("render --catalog catalog")
        .succeeds()
        .says("chose \"lib.v1.5.0\"")
        .says("head of the default channel");
}

#[test]
fn nothing_is_guessed() {
    let render = |spec, flags: &str| {
        with_catalog(&lib(), &[subscription("lib", spec)])
            .rolecast(&format!("render --catalog catalog {flags}"))
    };
    render(json!({"channel": "patch-me"}), "")
        .refuses("has no channel \"patch-me\"")
        .says("overlay");
    render(json!({"channel": "fast", "startingCSV": "lib.v1.0.0"}), "")
        .refuses("is not in the channel");
    render(json!({}), "--pin lib=lib.v9.0.0").refuses("has no bundle");
    render(json!({"installPlanApproval": "Manual"}), "").refuses("startingCSV");
    render(
        json!({"installPlanApproval": "Manual"}),
        "--pin lib=lib.v1.0.0",
    )
    .succeeds();
    render(json!({"startingCSV": "lib.v1.0.0"}), "")
        .succeeds()
        .says("OLM goes on");
    rolecast("render fixtures/subscription")
        .refuses("has the package \"harbour\"")
        .says("--skip-package");
    rolecast("render fixtures/subscription --catalog fixtures/catalog/index")
        .refuses("run `rolecast vendor`");

    let two_heads = lib().replace("\"replaces\":\"lib.v1.1.0\"", "\"replaces\":null");
    with_catalog(&two_heads, &[subscription("lib", json!({}))])
        .rolecast("render --catalog catalog")
        .refuses("has 2 heads");
    let manual = [
        subscription("lib", json!({})),
        subscription(
            "app",
            json!({"installPlanApproval": "Manual", "startingCSV": "app.v1.0.0"}),
        ),
    ];
    with_catalog(&(lib() + &package("app", &["stable: 1.0.0"], &[])), &manual)
        .rolecast("render --catalog catalog")
        .refuses("which version of \"lib\"");
}

#[test]
fn dependencies_follow_olms_preferences_transitively() {
    let resolve = |requirement: Value| {
        let catalog = lib()
            + &package("mid", &["stable: 1.0.0"], &[requirement])
            + &package("app", &["stable: 1.0.0"], &[needs("mid", ">0.0.0")]);
        with_catalog(&catalog, &[subscription("app", json!({}))])
    };
    let either = json!({"type": "olm.constraint", "value": {"any": {"constraints": [
        {"package": {"packageName": "absent", "versionRange": ">=1.0.0"}}, {"package": {"packageName": "lib", "versionRange": "1.0.0"}}]}}});
    for (requirement, version) in [
        (needs("lib", "<2.0.0"), "1.1.0"),
        (needs("lib", ">=3.0.0"), "4.0.0"),
        (api("olm.gvk.required"), "2.0.0"),
        (either, "1.0.0"),
    ] {
        assert_eq!(
            chosen(&resolve(requirement), "--catalog catalog"),
            ["app.v1.0.0", &format!("lib.v{version}"), "mid.v1.0.0"]
        );
    }
    let unmet = resolve(needs("absent", ">=1.0.0"));
    unmet
        .rolecast("render --catalog catalog")
        .refuses("depends on the package \"absent\"");
    unmet
        .rolecast("render --catalog catalog --skip-package absent")
        .succeeds()
        .says("left out");
    let conflicting = resolve(needs("lib", "<2.0.0"))
        .with("lib.json", subscription("lib", json!({})).to_string());
    conflicting
        .rolecast("render --catalog catalog")
        .refuses("the namespace gets \"lib.v2.0.0\"");
}

#[test]
fn catalogs_are_tied_to_sources() {
    let tree = Tree::new()
        .with(
            "in/wanted.json",
            stream(&[
                subscription("lib", json!({"source": "b"})),
                subscription("app", json!({"source": "a"})),
            ]),
        )
        .with("a/c.json", lib() + &package("app", &["stable: 1.0.0"], &[]))
        .with("b/c.json", package("lib", &["stable: 7.0.0"], &[]));
    assert_eq!(
        chosen(&tree, "in --catalog a=a --catalog b=b"),
        ["app.v1.0.0", "lib.v7.0.0"]
    );
    tree.rolecast("render in --catalog a --catalog b=b")
        .refuses("several sources");
    tree.rolecast("render in --catalog a=a")
        .refuses("for the source \"b\"");
    tree.rolecast("render in --catalog a --catalog b --skip-package app")
        .refuses("defined twice");
}

#[test]
fn bundle_folders_stand_in_for_a_catalog_unless_their_annotations_do_not_count() {
    let tree = Tree::new()
        .with_fixture("bundles", "catalog/bundles")
        .with_fixture("in", "subscription");
    assert_eq!(
        chosen(&tree, "in --catalog bundles"),
        ["beacon.v1.1.0", "harbour.v2.0.0"]
    );
    // In the input itself, the bundles of a package that is asked for are content, not installs.
    assert_eq!(chosen(&tree, "."), ["beacon.v1.1.0", "harbour.v2.0.0"]);
    tree.write("bundles/beacon/ci.yaml", "fbc: {enabled: true}");
    tree.rolecast("render in --catalog bundles")
        .refuses("several bundles of \"beacon\" fit");
    tree.rolecast("render in --catalog bundles --pin beacon=beacon.v1.0.0")
        .succeeds()
        .hides("secrets");
    tree.rolecast("explain in --catalog bundles")
        .succeeds()
        .prints("Assumed");
}

#[test]
fn the_old_layout_and_extracted_manifests_serve_as_content() {
    let old = Tree::new()
        .with(
            "old/lib/lib.package.yaml",
            "packageName: lib\nchannels: [{name: alpha, currentCSV: lib.v1.0.0}]",
        )
        .with(
            "old/lib/1/csv.yaml",
            csv("lib.v1.0.0", &[], &[]).to_string(),
        )
        .with(
            "old/lib/2/csv.yaml",
            csv("lib.v2.0.0", &[], &[]).to_string(),
        )
        .with("wanted.json", subscription("lib", json!({})).to_string());
    assert_eq!(chosen(&old, "--catalog old"), ["lib.v1.0.0"]);
    let extracted = Tree::new()
        .with_fixture("c/index", "catalog/index")
        .with_fixture("c/x/manifests", "catalog/bundles/beacon/1.1.0/manifests")
        .with("c/broken.yaml", "schema: olm.package\n name: [")
        .with("c/.indexignore", "broken.yaml")
        .with("wanted.json", subscription("beacon", json!({})).to_string());
    assert_eq!(chosen(&extracted, "--catalog c"), ["beacon.v1.1.0"]);
}

#[test]
fn a_catalog_larger_than_one_piece_is_read_whole() {
    let filler = format!(
        "{}\n",
        json!({"schema": "other", "text": "x".repeat(1 << 20)})
    )
    .repeat(9);
    let tree = with_catalog(
        &(filler.clone() + &lib() + &filler),
        &[subscription("lib", json!({}))],
    );
    tree.rolecast("explain --catalog catalog")
        .succeeds()
        .prints("lib.v2.0.0")
        .prints("catalog/index.json");
}

#[test]
fn an_extension_gets_the_highest_version_that_fits() {
    let deprecated = json!({"schema": "olm.deprecations", "package": "lib", "entries": [{"reference": {"schema": "olm.bundle", "name": "lib.v4.0.0"}}]});
    for (more, filter, flags, version) in [
        (String::new(), json!({}), "", "4.0.0"),
        (deprecated.to_string(), json!({}), "", "3.0.0"),
        (String::new(), json!({"channels": ["stable"]}), "", "2.0.0"),
        (String::new(), json!({"version": "1.x"}), "", "1.1.0"),
        (
            String::new(),
            json!({}),
            "--upgrade-from lib=lib.v1.0.0",
            "1.1.0",
        ),
        (
            String::new(),
            json!({"upgradeConstraintPolicy": "SelfCertified"}),
            "--upgrade-from lib=lib.v1.0.0",
            "4.0.0",
        ),
    ] {
        let tree = with_catalog(&(lib() + &more), &[extension("lib", filter, json!({}))]);
        assert_eq!(
            chosen(&tree, &format!("--catalog catalog {flags}")),
            [format!("lib.v{version}")]
        );
    }
    let render = |filter| {
        with_catalog(&lib(), &[extension("lib", filter, json!({}))])
            .with("b/c.json", lib())
            .rolecast("render wanted.json --catalog a=catalog --catalog b=b")
    };
    render(json!({})).refuses("same priority");
    render(json!({"selector": {"matchLabels": {"olm.operatorframework.io/metadata.name": "b"}}}))
        .succeeds();
    render(json!({"version": "9.x"})).refuses("no bundle of \"lib\" fits");
    render(json!({"version": "1.2 - 1.3"})).refuses("not a version range");
}

#[test]
fn olm_v1_names_depend_on_its_release() {
    let tree = with_catalog(
        &package("demo", &["stable: 1.0.0"], &[]),
        &[extension("demo", json!({}), json!({}))],
    );
    let role = |flags| {
        tree.rolecast(&format!("render --catalog catalog {flags}"))
            .objects()
            .remove(0)
    };
    assert_eq!(
        identity(&role("")),
        "ClusterRole demo.v1.0.0-op-28n751rod35l3i38px9ddojrfdjivpro9ikaezdl09m6"
    );
    assert_eq!(
        identity(&role("--olm-v1-version 1.2")),
        "ClusterRole demo.v1.0.0-op-r8nuk4q6rkyntbiqzooqpxzxup0t7fbuvh2vxi4j55e"
    );
    assert_eq!(
        role("")["metadata"]["annotations"],
        json!({"meta.helm.sh/release-name": "demo", "meta.helm.sh/release-namespace": "ns"})
    );
}

#[test]
fn olm_v1_refuses_what_upstream_refuses() {
    let tides = |spec| {
        Tree::new()
            .with_fixture("tides", "olm/tides")
            .with("e.json", extension("tides", json!({}), spec).to_string())
    };
    let inline =
        |config: Value| tides(json!({"config": {"configType": "Inline", "inline": config}}));
    inline(json!({"watchNamespace": ""}))
        .rolecast("render")
        .refuses("not a valid namespace");
    inline(json!({"watch": "a"}))
        .rolecast("render")
        .refuses("refuses the key");
    tides(json!({}))
        .rolecast("render --olm-v1-version 1.0")
        .refuses("has webhooks");
    tides(json!({}))
        .with(
            "tides/manifests/d.yaml",
            "apiVersion: apps/v1\nkind: Deployment",
        )
        .rolecast("render")
        .refuses("ships a \"Deployment\"");
    tides(json!({}))
        .with("tides/manifests/sub/x.txt", "")
        .rolecast("render")
        .refuses("a folder inside");
    tides(json!({}))
        .with("tides/manifests/forecasts.crd.yaml", "")
        .rolecast("render")
        .refuses("does not ship it");
    for (from, to, cause) in [
        (
            "AllNamespaces, supported: true",
            "AllNamespaces, supported: false",
            "watchNamespace",
        ),
        (
            "deploymentName: tides",
            "deploymentName: other",
            "unknown Deployment",
        ),
        (
            "{apiGroups: [example.com], apiVersions",
            "{apiGroups: ['*'], apiVersions",
            "on every group",
        ),
        (
            "ValidatingAdmissionWebhook",
            "ConversionWebhook",
            "converts, while",
        ),
        (
            "  webhookdefinitions:",
            "  apiservicedefinitions: {owned: [{name: a}]}\n  webhookdefinitions:",
            "owns APIServices",
        ),
    ] {
        let tree = tides(json!({}));
        tree.edit("tides/manifests/tides.csv.yaml", from, to);
        tree.rolecast("render").refuses(cause);
    }
    piped(
        "render - --catalog fixtures/catalog",
        extension("harbour", json!({}), json!({})).to_string(),
    )
    .refuses("with dependencies");
}

#[test]
fn the_installer_account_names_the_previous_bundles_objects_too() {
    let named = |flags: &str| {
        let objects = rolecast(&format!(
            "render fixtures/olm-v1 --catalog fixtures/catalog {flags}"
        ))
        .objects();
        let installer = objects
            .iter()
            .find(|object| identity(object) == "ClusterRole beacon-installer")
            .unwrap();
        let by_name = list(&installer["rules"])
            .iter()
            .filter(|rule| rule["resources"] == json!(["clusterroles"]));
        by_name
            .flat_map(|rule| {
                list(&rule["resourceNames"])
                    .iter()
                    .map(|name| text(name)[..13].to_owned())
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(named(""), ["beacon.v1.1.0", "beacon.v1.1.0"]);
    assert_eq!(
        named("--upgrade-from beacon=beacon.v1.0.0"),
        ["beacon.v1.0.0", "beacon.v1.1.0", "beacon.v1.1.0"]
    );
    rolecast("render fixtures/olm-v1 --catalog fixtures/catalog --olm-v1-version 1.11")
        .succeeds()
        .hides("beacon-installer");
}

#[test]
fn a_subscription_without_a_namespace_shares_the_one_that_it_ends_up_in() {
    let mut unplaced = subscription("lib", json!({}));
    unplaced["metadata"]["namespace"] = Value::Null;
    let manual = subscription(
        "app",
        json!({"installPlanApproval": "Manual", "startingCSV": "app.v1.0.0"}),
    );
    let tree = with_catalog(
        &(lib() + &package("app", &["stable: 1.0.0"], &[])),
        &[unplaced, manual, group("ns/g", json!({}))],
    );
    tree.rolecast("render --catalog catalog")
        .refuses("approval is Manual");
}

#[test]
fn a_dependency_does_not_displace_an_install_in_another_namespace() {
    let mut direct = csv("beacon.v0.9.0", &[rule("get", "", "pods")], &[]);
    direct["metadata"]["namespace"] = "elsewhere".into();
    let names = piped(
        "render - fixtures/subscription --catalog fixtures/catalog",
        direct.to_string(),
    )
    .names();
    assert!(
        names.contains(&"ServiceAccount elsewhere/op".into())
            && names.contains(&"ServiceAccount port/beacon".into())
    );
}

#[test]
fn copies_of_a_bundle_must_agree_and_install_once() {
    let tree = Tree::new()
        .with_fixture("a", "catalog")
        .with_fixture("b", "catalog/bundles")
        .with("in/s.json", subscription("beacon", json!({})).to_string());
    tree.rolecast("render in --catalog a --catalog b")
        .succeeds();
    tree.write(
        "b/beacon/1.1.0/manifests/more.json",
        rbac("ClusterRole", "more", json!({})).to_string(),
    );
    tree.rolecast("render in --catalog a --catalog b")
        .refuses("shipping different objects");
    tree.write("in/other.json", csv("beacon.v1.1.0", &[], &[]).to_string());
    tree.rolecast("render in --catalog a")
        .refuses("given twice");
    tree.write(
        "in/other.json",
        extension("beacon", json!({"version": "1.0.0"}), json!({})).to_string(),
    );
    tree.rolecast("render in --catalog a")
        .refuses("install twice");
    tree.rolecast("render in/other.json --catalog a --pin beacon=beacon.v1.1.0")
        .succeeds()
        .says("would not install it");
}

#[test]
fn skipping_allows_an_empty_output_only_if_something_was_skipped() {
    assert_eq!(
        rolecast("render fixtures/subscription --skip-package harbour").names(),
        [""; 0]
    );
    rolecast("render fixtures/subscription/operatorgroup.yaml --skip-package harbour")
        .refuses("found no installer");
}

fn constraint(kind: &str, parts: &[Value]) -> Value {
    json!({kind: {"constraints": parts}})
}

#[test]
fn a_compound_constraint_is_met_by_one_bundle() {
    let named = |name: &str| json!({"package": {"packageName": name, "versionRange": ">=1.0.0"}});
    let gvk = json!({"gvk": api("")["value"]});
    let but_alpha = constraint("not", &[named("alpha")]);
    let impossible = constraint("all", &[named("alpha"), named("absent")]);
    for (value, provider) in [
        (
            constraint("all", &[gvk.clone(), named("zeta")]),
            Some("zeta"),
        ),
        (
            constraint("all", &[gvk.clone(), but_alpha.clone()]),
            Some("zeta"),
        ),
        // By OLM's order of packages, and not by the order of the parts.
        (
            constraint("any", &[named("zeta"), named("alpha")]),
            Some("alpha"),
        ),
        (
            constraint("any", &[impossible, named("zeta")]),
            Some("zeta"),
        ),
        (
            constraint("not", &[named("app"), named("alpha")]),
            Some("zeta"),
        ),
        (constraint("all", &[named("alpha"), named("zeta")]), None),
        (constraint("not", &[json!({"cel": {"rule": "true"}})]), None),
    ] {
        let property = json!({"type": "olm.constraint", "value": value});
        let catalog = [
            package("app", &["stable: 1.0.0"], &[property]),
            package("alpha", &["stable: 1.0.0"], &[api("olm.gvk")]),
            package("zeta", &["stable: 1.0.0"], &[api("olm.gvk")]),
        ];
        let tree = with_catalog(&catalog.concat(), &[subscription("app", json!({}))]);
        let Some(provider) = provider else {
            tree.rolecast("render wanted.json --catalog catalog")
                .refuses("unmet");
            continue;
        };
        let mut expected = ["app.v1.0.0".to_owned(), format!("{provider}.v1.0.0")];
        expected.sort();
        assert_eq!(
            chosen(&tree, "wanted.json --catalog catalog"),
            expected,
            "{value}"
        );
    }
}

#[test]
fn a_bundle_with_the_deprecated_property_is_never_chosen() {
    let own =
        "{\"type\":\"olm.package\",\"value\":{\"packageName\":\"lib\",\"version\":\"2.0.0\"}}";
    let catalog = lib().replace(
        own,
        &format!("{own},{{\"type\":\"olm.deprecated\",\"value\":{{}}}}"),
    ) + &package("app", &["stable: 1.0.0"], &[needs("lib", "<3.0.0")]);
    for wanted in ["lib", "app"] {
        let tree = with_catalog(&catalog, &[subscription(wanted, json!({}))]);
        assert_eq!(
            chosen(&tree, "wanted.json --catalog catalog")
                .last()
                .unwrap(),
            "lib.v1.1.0"
        );
    }
    with_catalog(
        &catalog,
        &[subscription("lib", json!({"startingCSV": "lib.v2.0.0"}))],
    )
    .rolecast("render wanted.json --catalog catalog")
    .refuses("olm.deprecated");
}

#[test]
fn a_dependency_comes_from_the_best_catalog_that_its_namespace_can_see() {
    let source = |name: &str| {
        let spec = json!({"spec": {"priority": 10}});
        object("operators.coreos.com/v1alpha1", "CatalogSource", name, spec)
    };
    for (first, sources, version) in [
        ("community-operators", vec![], "2.0.0"),
        ("private", vec![source("team-b/private")], "2.0.0"),
        ("private", vec![source("ns/private")], "1.0.0"),
        (
            "private",
            vec![source("openshift-marketplace/private")],
            "1.0.0",
        ),
    ] {
        let wanted = [vec![subscription("app", json!({"source": "own"}))], sources].concat();
        let tree = with_catalog(
            &package("app", &["stable: 1.0.0"], &[needs("dep", ">=1.0.0")]),
            &wanted,
        )
        .with("a/index.json", package("dep", &["stable: 1.0.0"], &[]))
        .with("b/index.json", package("dep", &["stable: 2.0.0"], &[]));
        let arguments = format!(
            "wanted.json --catalog own=catalog --catalog {first}=a --catalog redhat-operators=b"
        );
        assert_eq!(
            chosen(&tree, &arguments)[1],
            format!("dep.v{version}"),
            "{wanted:?}"
        );
    }
}

fn bundle_folders() -> Tree {
    let tree = Tree::new().with("wanted.json", subscription("op", json!({})).to_string());
    with_bundle(with_bundle(tree, 1, "pods"), 2, "nodes")
}

#[test]
fn a_stray_or_broken_file_stops_only_a_package_that_it_could_change() {
    let template = "schema: olm.channel\npackage: op\nname: stable\nentries: [{name: op.v9.0.0}]\n---\nschema: olm.bundle\nimage: example.com/op:9\n";
    for (path, content) in [
        (
            "op/Makefile",
            "all:\n\tyq 'select(.schema == \"olm.channel\")' op.yaml",
        ),
        ("op/template.yaml", template),
        ("other/catalog.yaml", "schema: olm.package\nname: [other"),
        ("other/1/metadata/annotations.yaml", "annotations: [other"),
        ("other/other.package.yaml", "packageName: [other"),
        (
            "1/manifests/csv.yaml",
            "kind: ClusterServiceVersion\nspec: [",
        ),
        ("1/metadata/dependencies.yaml", "dependencies: ["),
    ] {
        let tree = bundle_folders().with(&format!("catalog/{path}"), content);
        tree.rolecast("render wanted.json --catalog catalog")
            .succeeds()
            .prints("op.v2.0.0");
    }
    for (path, content) in [
        ("index.yaml", "schema: olm.channel\npackage: op\nentries: ["),
        (
            "2/manifests/csv.yaml",
            "kind: ClusterServiceVersion\nspec: [",
        ),
        ("2/metadata/annotations.yaml", "annotations: {package: op"),
    ] {
        let tree = bundle_folders().with(&format!("catalog/{path}"), content);
        tree.rolecast("render wanted.json --catalog catalog")
            .refuses(path);
    }
    let broken_head = bundle_folders().with("catalog/2/metadata/dependencies.yaml", "a: [");
    broken_head
        .rolecast("render wanted.json --catalog catalog --pin op=op.v1.0.0")
        .succeeds();
}

#[test]
fn an_error_names_the_guilty_file_before_all_that_it_stops() {
    let many: Vec<Value> = (0..60)
        .map(|number| {
            let mut one = subscription("op", json!({}));
            one["metadata"]["namespace"] = format!("ns{number}").into();
            one
        })
        .collect();
    let tree = bundle_folders()
        .with("a.json", stream(&many))
        .with("catalog/2/metadata/dependencies.yaml", "a: [");
    tree.rolecast("render a.json --catalog catalog")
        .refuses("[syntax]\n  --> catalog/2/metadata/dependencies.yaml");
}

#[test]
fn a_dependency_that_is_only_a_folder_is_offered_as_a_pin() {
    let app = package("app", &["stable: 1.0.0"], &[needs("op", ">=1.0.0")]);
    let tree = bundle_folders()
        .with("index/app.json", app)
        .with("wanted.json", subscription("app", json!({})).to_string());
    let arguments = "render wanted.json --catalog catalog --catalog index";
    tree.rolecast(arguments).refuses("--pin \"op=op.v2.0.0\"");
    tree.rolecast(&format!("{arguments} --pin op=op.v2.0.0"))
        .succeeds();
}

#[test]
fn a_report_says_which_default_source_a_catalog_is_taken_for() {
    let mut wanted = subscription("lib", json!({"source": "redhat-operators"}));
    wanted["metadata"]["namespace"] = "openshift-operators".into();
    let tree = with_catalog(&lib(), &[wanted]);
    let assumed = |catalog: &str| {
        tree.rolecast(&format!(
            "explain wanted.json --catalog {catalog} --platform openshift --format json"
        ))
        .json()["assumptions"]
            .take()
    };
    assert!(
        assumed("catalog")
            .to_string()
            .contains("is the source \\\"redhat-operators\\\"")
    );
    assert_eq!(assumed("redhat-operators=catalog"), json!([]));
}

#[test]
fn a_bundle_that_clashes_with_itself_names_both_subscriptions() {
    let wanted = ["a", "b"].map(|namespace| {
        let mut one = subscription("lib", json!({}));
        one["metadata"]["namespace"] = namespace.into();
        one
    });
    with_catalog(&lib(), &wanted)
        .rolecast("render wanted.json --catalog catalog --target-namespaces *")
        .refuses("the namespaces \"a\", \"b\"")
        .says("wanted.json:2");
}

#[test]
fn a_report_drops_a_watch_namespace_unless_the_feature_is_on() {
    let config = json!({"config": {"configType": "Inline", "inline": {"watchNamespace": "ns"}}});
    let tree = with_catalog(&lib(), &[extension("lib", json!({}), config)]);
    let ask = |flags: &str| {
        tree.rolecast(&format!("can-i get pods -n other --as system:serviceaccount:ns:op -f wanted.json --catalog catalog {flags}"))
    };
    ask("").succeeds().says("feature gate");
    ask("--olm-v1-watch-namespaces").exits(1);
    ask("--olm-v1-version 1.8.0").exits(1);
    tree.rolecast("render wanted.json --catalog catalog")
        .succeeds()
        .hides("ClusterRole");
}

#[test]
fn a_broken_package_stops_a_dependency_only_if_it_could_be_the_provider() {
    let provider = |name| package(name, &["stable: 1.0.0"], &[api("olm.gvk")]);
    let truncated = |name| {
        format!("{{\"schema\": \"olm.package\", \"name\": \"{name}\", \"packageName\": \"mid\"")
    };
    for (requirement, broken, is_stopped) in [
        (api("olm.gvk.required"), "first", true),
        (api("olm.gvk.required"), "other", false),
        (needs("mid", ">=1.0.0"), "first", false),
    ] {
        let tree = Tree::new()
            .with("wanted.json", subscription("app", json!({})).to_string())
            .with(
                "app/index/app/a.json",
                package("app", &["stable: 1.0.0"], &[requirement]),
            )
            .with("app/index/mid/a.json", provider("mid"))
            .with(&format!("app/index/{broken}/a.json"), truncated(broken));
        let rendered = tree.rolecast("render wanted.json --catalog app/index");
        if is_stopped {
            rendered.refuses("first/a.json");
        } else {
            rendered.succeeds().prints("mid.v1.0.0");
        }
    }
}

#[test]
fn a_broken_bundle_folder_counts_if_it_could_provide_an_api_or_change_the_default_channel() {
    let needing = |dependency: Value| {
        let annotations = "annotations: {operators.operatorframework.io.bundle.package.v1: app, operators.operatorframework.io.bundle.channels.v1: a}";
        bundle_folders()
            .with("wanted.json", subscription("app", json!({})).to_string())
            .with(
                "catalog/app/1/manifests/csv.json",
                csv("app.v1.0.0", &[rule("get", "", "pods")], &[]).to_string(),
            )
            .with("catalog/app/1/metadata/annotations.yaml", annotations)
            .with(
                "catalog/app/1/metadata/dependencies.yaml",
                json!({"dependencies": [dependency]}).to_string(),
            )
            .with(
                "catalog/2/manifests/csv.yaml",
                "kind: ClusterServiceVersion\nspec: [{kind: Lib}",
            )
    };
    let render = |tree: Tree| tree.rolecast("render wanted.json --catalog catalog");
    render(needing(api("olm.gvk"))).refuses("catalog/2/manifests/csv.yaml");
    render(needing(needs("op", "<2.0.0")))
        .succeeds()
        .prints("op.v1.0.0");

    let moved_on = bundle_folders().with(
        "catalog/2/manifests/csv.yaml",
        "kind: ClusterServiceVersion\nspec: [",
    );
    moved_on.edit("catalog/2/metadata/annotations.yaml", "stable", "fast");
    render(moved_on).refuses("catalog/2/manifests/csv.yaml");
}
