//! Output as a CI system takes it: SARIF, and the log.

use std::collections::BTreeSet;

use base64::Engine;
use serde_json::{Value, json};

use crate::support::*;

fn secret_readers(namespace: Option<&str>) -> String {
    let second = binding("team/second", "ClusterRole role", "User two");
    granted("User one", namespace, &[rule("get", "", "secrets")]) + &stream(&[second])
}

fn place(result: &Value) -> (&str, &Value) {
    let physical = &result["locations"][0]["physicalLocation"];
    (
        text(&physical["artifactLocation"]["uri"]),
        &physical["region"]["startLine"],
    )
}

#[test]
fn sarif_has_paths_from_the_root_and_a_score_and_a_fingerprint_for_each_finding() {
    let tree = Tree::new().with("k8s/rbac.json", secret_readers(None));
    let log = tree
        .shell("git init -q && cd k8s && rolecast audit --format sarif")
        .json();
    let (run, mut hashes) = (&log["runs"][0], BTreeSet::new());
    let mut scores = Vec::new();
    for result in list(&run["results"]) {
        assert_eq!(place(result), ("k8s/rbac.json", &json!(1)));
        hashes.insert(text(
            &result["partialFingerprints"]["primaryLocationLineHash"],
        ));
        let mut rules = list(&run["tool"]["driver"]["rules"]).iter();
        let rule = rules.find(|rule| rule["id"] == result["ruleId"]).unwrap();
        scores.push(text(&rule["properties"]["security-severity"]));
    }
    // GitHub shows 7.0 to 8.9 as high, and 4.0 to 6.9 as medium.
    assert_eq!((scores, hashes.len()), (vec!["8.0", "5.0"], 2));
}

#[test]
fn an_inline_bundle_is_cited_at_a_line_that_exists() {
    let pretty =
        serde_json::to_string_pretty(&csv("op.v1", &[], &[rule("get", "", "secrets")])).unwrap();
    let data = base64::engine::general_purpose::STANDARD.encode(pretty);
    let catalog = [
        json!({"schema": "olm.package", "name": "op", "defaultChannel": "a"}),
        json!({"schema": "olm.channel", "package": "op", "name": "a", "entries": [{"name": "op.v1"}]}),
        json!({"schema": "olm.bundle", "package": "op", "name": "op.v1", "properties": [{"type": "olm.bundle.object", "value": {"data": data}}]}),
    ];
    let tree = Tree::new().with("catalog.json", stream(&catalog)).with(
        "in/op.yaml",
        crate::pull_request::subscribed("op", json!({})),
    );
    let log = tree
        .rolecast("audit in --catalog catalog.json --format sarif")
        .json();
    assert_eq!(
        place(&log["runs"][0]["results"][0]),
        ("catalog.json", &json!(3))
    );
}

#[test]
fn no_text_of_the_input_becomes_a_workflow_command() {
    for padding in (0..80).step_by(8) {
        let name = format!(
            "{} ::error::a ##[error]b ##vso[task.complete]c",
            "x".repeat(padding)
        );
        let rules = [
            json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": [name], "::a ##[b]": 1}),
        ];
        let tree = Tree::new()
            .with(
                "new/::error::a.json",
                granted(&format!("User {name}"), None, &rules),
            )
            .with("new/csv.json", csv("op.v1", &rules, &[]).to_string())
            .with("old/README.md", "");
        for command in [
            "audit new",
            "audit new --format sarif",
            "explain new --format mermaid",
            "explain new --format json",
            "diff old new --format markdown",
            "who-can get secrets -f new",
            "render new -n ops",
        ] {
            let Run { stdout, stderr, .. } = tree.rolecast(command);
            assert!(!stdout.is_empty(), "{command}: {stderr}");
            for line in stdout.lines().chain(stderr.lines()) {
                let is_command = line.trim_start().starts_with("::")
                    || line.contains("##[")
                    || line.contains("##vso[");
                assert!(!is_command, "{command}: {line}");
            }
        }
        let rendered = tree.rolecast("render new -n ops").objects();
        assert_eq!(
            of_kind(&rendered, "Role")[0]["rules"][0]["resourceNames"],
            json!([name])
        );
    }
}
