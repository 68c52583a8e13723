//! Every command in every format, byte for byte, so that a change of wording or layout is seen
//! and meant. The other tests say whether an answer is right. `INSTA_UPDATE=always` rewrites these.

use crate::support::*;

const UPGRADE: &str = "fixtures/catalog/bundles/beacon/1.0.0 fixtures/catalog/bundles/beacon/1.1.0";
const SUBSCRIPTION: &str = "fixtures/subscription --catalog fixtures/catalog";

fn transcript(run: &Run) -> String {
    format!(
        "exit {}\n--- stderr\n{}--- stdout\n{}",
        run.code, run.stderr, run.stdout
    )
}

fn snapshot(name: &str, arguments: &str) {
    let transcript = format!(
        "$ rolecast {arguments}\n{}",
        transcript(&rolecast(arguments))
    );
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!(name, transcript);
    });
}

fn snapshot_formats(name: &str, arguments: &str, formats: &[&str]) {
    for format in formats {
        snapshot(
            &format!("{name}-{format}"),
            &format!("{arguments} --format {format}"),
        );
    }
}

#[test]
fn render() {
    snapshot_formats(
        "render",
        &format!("render {SUBSCRIPTION}"),
        &["yaml", "json"],
    );
    snapshot("render-all-systems", "render --all fixtures/all-systems");
    snapshot(
        "render-olm-v1",
        "render fixtures/olm-v1 --catalog fixtures/catalog",
    );
    snapshot(
        "render-check",
        "render fixtures/kots/v1.46 --out absent --check",
    );
}

#[test]
fn explain() {
    snapshot_formats(
        "explain",
        "explain fixtures/olm fixtures/plain",
        &["text", "markdown", "json", "mermaid"],
    );
}

#[test]
fn diff() {
    snapshot_formats(
        "diff",
        &format!("diff {UPGRADE}"),
        &["text", "markdown", "json"],
    );
    snapshot("diff-loss", "diff fixtures/plain fixtures/kots/current");
}

#[test]
fn audit() {
    snapshot_formats(
        "audit",
        &format!("audit {SUBSCRIPTION}"),
        &["text", "markdown", "json", "sarif"],
    );
    snapshot("audit-all-systems", "audit fixtures/all-systems");
}

#[test]
fn escalation() {
    snapshot_formats(
        "escalation",
        "escalation fixtures/escalation --conditional",
        &["text", "markdown", "json", "mermaid"],
    );
    snapshot_formats(
        "diff-escalation",
        "diff fixtures/kots/current fixtures/escalation",
        &["text", "markdown"],
    );
}

#[test]
fn summaries() {
    snapshot_formats(
        "summary",
        "explain --summary fixtures/all-systems",
        &["text", "markdown"],
    );
}

#[test]
fn questions() {
    snapshot(
        "can-i-list",
        "can-i --list -n coast --as someone --as-group support fixtures/plain",
    );
    snapshot(
        "can-i-yes",
        "can-i get pods/log -n coast --as someone --as-group support -f fixtures/plain",
    );
    snapshot(
        "can-i-no",
        "can-i list nodes -n coast --as someone -f fixtures/plain",
    );
    snapshot_formats(
        "who-can",
        "who-can get secrets -n coast -f fixtures/plain",
        &["text", "json"],
    );
}

#[test]
fn errors() {
    snapshot("error-no-package", "render fixtures/subscription");
    snapshot(
        "error-no-content",
        "render fixtures/subscription --catalog fixtures/catalog/index",
    );
    snapshot("error-no-installer", "render fixtures/plain");
    snapshot("error-no-path", "audit absent");
    snapshot("error-two-versions", &format!("render {UPGRADE} -n beacon"));
}

#[test]
fn hosts() {
    let list = serde_json::json!({
        "kind": "ResourceList",
        "items": documents(&fixture("kots/v1.46/application.yaml")),
    });
    let function = piped("", list.to_string());
    let tree = Tree::new().with_fixture(".", "kots/v1.46");
    let argocd = tree.rolecast("argocd");
    let hook = tree.shell("git init -q && git add . && rolecast pre-commit --out rbac");
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!("host-function", transcript(&function));
        insta::assert_snapshot!("host-argocd", transcript(&argocd));
        insta::assert_snapshot!("host-pre-commit", transcript(&hook));
    });
}
