//! Real bundles, catalogs and overlays.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

pub fn table(name: &str) -> Vec<Vec<String>> {
    let content = std::fs::read_to_string(sample().join(name)).unwrap();
    content
        .lines()
        .skip(1)
        .map(|row| row.split('\t').map(String::from).collect())
        .collect()
}

/// Relative to the sample.
pub fn bundles() -> Vec<String> {
    let folders = folders_in(&sample().join("operators"))
        .into_iter()
        .flat_map(|package| folders_in(&package));
    let bundles: Vec<String> = folders
        .map(|folder| {
            folder
                .strip_prefix(sample())
                .unwrap()
                .to_str()
                .unwrap()
                .into()
        })
        .collect();
    assert_eq!(bundles.len(), 371);
    bundles
}

#[test]
#[ignore = "needs the reference material"]
fn every_bundle_gets_olms_names_and_hashes() {
    let mut expected: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for row in table("olm-names.tsv") {
        expected
            .entry(row[0].split("/manifests/").next().unwrap().into())
            .or_default()
            .insert(row[1..].join(" "));
    }
    let mut refused = BTreeMap::new();
    for bundle in bundles() {
        let in_mode = |targets| {
            rolecast_in(
                sample(),
                &format!(
                    "render -n operators --format json --target-namespaces {targets} {bundle}"
                ),
            )
        };
        let mut runs = ["operators", "*", "other"].into_iter().map(in_mode);
        let run = runs
            .find(|run| !run.stderr.contains("choose targets"))
            .unwrap_or_else(|| in_mode("*"));
        if run.code != 0 {
            refused.insert(bundle, run.stderr);
            continue;
        }
        let output = run.json();
        let hashed = list(&output["items"])
            .iter()
            .filter(|object| object["metadata"]["labels"]["olm.permissions.hash"].is_string());
        let row = |object: &serde_json::Value| {
            let metadata = &object["metadata"];
            [
                &object["kind"],
                &metadata["name"],
                &metadata["labels"]["olm.permissions.hash"],
            ]
            .map(text)
            .join(" ")
        };
        let (actual, expected): (BTreeSet<String>, _) = (
            hashed.map(row).collect(),
            expected.remove(&bundle).unwrap_or_default(),
        );
        // A promoted object repeats a namespaced one's name and hash.
        let is_promoted = |row: &&String| {
            row.strip_prefix("Cluster")
                .is_some_and(|original| expected.contains(original))
        };
        assert_eq!(
            actual
                .iter()
                .filter(|row| !is_promoted(row))
                .cloned()
                .collect::<BTreeSet<_>>(),
            expected,
            "{bundle}"
        );
    }
    assert_eq!(refused, BTreeMap::new());
}

#[test]
#[ignore = "needs the reference material"]
fn subscriptions_resolve_as_olm_resolves_them() {
    let rows = table("subscriptions.tsv");
    assert_eq!(rows.len(), 122);
    for row in rows {
        let spec =
            serde_json::json!({"spec": {"name": row[0], "channel": row[1], "source": "community"}});
        let subscription = object(
            "operators.coreos.com/v1alpha1",
            "Subscription",
            "ns/wanted",
            spec,
        );
        let arguments = [
            "explain",
            "-",
            "--format",
            "json",
            "--catalog",
            "operators",
            "--catalog",
            "catalogs/v4.20",
        ];
        let explained = run(
            command(ROLECAST, sample()).args(arguments),
            subscription.to_string(),
        );
        if row[2] == "ERROR" {
            let reason = explained.succeeds().json()["unread"][0]["reason"].clone();
            assert!(
                text(&reason).contains("depends on the API \"Certificate.v1.cert-manager.io\""),
                "{reason}"
            );
            continue;
        }
        let output = explained.succeeds().json();
        let chosen: BTreeSet<&str> = list(&output["installs"])
            .iter()
            .map(|install| text(&install["csv"]))
            .collect();
        let dependencies = row[3]
            .split([',', ' '])
            .filter_map(|dependency| dependency.splitn(3, '/').nth(2));
        assert_eq!(
            chosen,
            dependencies.chain([row[2].as_str()]).collect(),
            "{row:?}"
        );
    }
}

#[test]
#[ignore = "needs the reference material"]
fn inline_manifests_give_the_same_rbac_as_the_bundles_folder() {
    let subscription = object(
        "operators.coreos.com/v1alpha1",
        "Subscription",
        "operators/green",
        serde_json::json!({"spec": {"name": "kube-green"}}),
    );
    let inline = run(
        command(ROLECAST, sample()).args(["render", "--all", "-", "--catalog", "catalogs/v4.16"]),
        subscription.to_string(),
    );
    let from_folder = rolecast_in(
        sample(),
        "render --all -n operators operators/kube-green/0.7.1",
    );
    assert_eq!(inline.objects(), from_folder.objects());
}

#[test]
#[ignore = "needs the reference material and kustomize"]
fn every_overlay_renders_or_says_what_is_missing() {
    let render = |path: &str| {
        rolecast_in(
            sample(),
            &format!("render --catalog operators --catalog catalogs/v4.20 {path}"),
        )
    };
    let direct = rolecast_in(
        sample(),
        "render -n strimzi-kafka-operator --target-namespaces * operators/strimzi-kafka-operator/0.51.0",
    );
    assert_eq!(
        render("gitops/strimzi-kafka-operator/operator/overlays/stable").objects(),
        direct.objects()
    );
    render("gitops").refuses("gitops/strimzi-kafka-operator/operator/overlays/stable");

    let files = walkdir::WalkDir::new(sample().join("gitops"))
        .into_iter()
        .flatten();
    let overlays: Vec<_> = files
        .filter(|file| {
            file.file_name() == "kustomization.yaml"
                && file.path().to_str().unwrap().contains("/overlays/")
        })
        .collect();
    assert!(overlays.len() > 20);
    for overlay in overlays {
        let run = render(overlay.path().parent().unwrap().to_str().unwrap());
        let missing = [
            "has no channel",
            "has the package",
            "found no installer",
            "--platform",
            "which namespace",
            "has no namespace",
            "do not say which",
            "kustomize cannot build",
        ];
        assert!(
            run.code == 0
                || (run.stdout.is_empty()
                    && missing.iter().any(|cause| run.stderr.contains(cause))),
            "{overlay:?}: {}",
            run.stderr
        );
    }
}

#[test]
#[ignore = "needs the reference material"]
fn real_upgrades_show_what_they_gain() {
    let diff = |package, old, new| {
        rolecast_in(
            sample(),
            &format!("diff --format json operators/{package}/{old} operators/{package}/{new}"),
        )
    };
    let strimzi = diff("strimzi-kafka-operator", "0.46.0", "0.46.1")
        .exits(1)
        .json();
    let [gain] = list(&strimzi["gained"]) else {
        panic!("{strimzi:#}")
    };
    assert_eq!(
        (
            &gain["verbs"],
            text(&gain["apiGroup"]),
            text(&gain["resource"])
        ),
        (&serde_json::json!(["get"]), "", "nodes")
    );
    let redis = diff("redis-operator", "0.8.0", "0.13.0").json();
    assert!(
        list(&redis["gained"])
            .iter()
            .all(|gain| gain["subject"]["kind"] == "ClusterRole"),
        "{redis:#}"
    );
}

#[test]
#[ignore = "needs the reference material"]
fn every_bundle_can_be_audited() {
    let mut with_secrets = 0;
    for bundle in bundles() {
        let run = rolecast_in(sample(), &format!("audit --format json {bundle}"));
        assert!(run.code == 0 || run.code == 1, "{bundle}: {}", run.stderr);
        let reads_secrets = |finding: &serde_json::Value| {
            ["read-secrets", "cluster-admin"].contains(&text(&finding["id"]))
                && finding["namespaces"].is_null()
        };
        with_secrets += usize::from(list(&run.json()["findings"]).iter().any(reads_secrets));
    }
    // About four operators in five can read every Secret.
    assert!((260..=335).contains(&with_secrets), "{with_secrets}");
}
