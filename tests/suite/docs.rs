//! The examples in the docs are run, and the setups that they show are the ones in `fixtures/`.

use std::path::PathBuf;

use rolecast::internals::checks;

use crate::pull_request::{config, gate_steps};
use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.chain([root().join("README.md")])
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// Each fenced block, with the text before it and its language.
fn blocks(page: &str) -> Vec<(&str, &str, &str)> {
    let parts: Vec<&str> = page.split("```").collect();
    parts
        .chunks_exact(2)
        .map(|pair| (pair[0], pair[1].split_once('\n').unwrap()))
        .map(|(before, (language, body))| (before, language, body))
        .collect()
}

#[test]
fn each_console_example_prints_what_it_shows() {
    let mut examples = 0;
    for (path, page) in pages() {
        for (_, _, body) in blocks(&page)
            .into_iter()
            .filter(|(_, language, _)| *language == "console")
        {
            // Its commands run one after the other, in one shell.
            let lines = || body.split_inclusive('\n');
            let command: String = lines().filter_map(|line| line.strip_prefix("$ ")).collect();
            let shown: String = lines().filter(|line| !line.starts_with("$ ")).collect();
            let printed = Tree::new()
                .with_fixture("fixtures", "")
                .shell(&format!("exec 2>&1; {command}"))
                .stdout;
            // A line of three dots stands for any lines.
            let mut rest = printed.as_str();
            for (position, part) in shown.split("...\n").enumerate() {
                let found = rest.find(part).filter(|&at| at == 0 || position > 0);
                rest = &rest[found.unwrap_or_else(|| {
                    panic!("{}: `{command}` printed:\n{printed}", path.display())
                }) + part.len()..];
            }
            assert!(
                rest.is_empty() || shown.ends_with("...\n"),
                "{}: `{command}` printed more:\n{rest}",
                path.display()
            );
            examples += 1;
        }
    }
    assert!(examples >= 10, "{examples}");
}

#[test]
fn links_lead_somewhere_and_a_block_after_a_link_is_that_file() {
    for (path, page) in pages() {
        let target = |link: &str| {
            path.parent()
                .unwrap()
                .join(link.split([')', '#']).next().unwrap())
        };
        for link in page
            .split("](")
            .skip(1)
            .filter(|link| !link.starts_with("http"))
        {
            assert!(
                target(link).exists(),
                "{}: {}",
                path.display(),
                target(link).display()
            );
        }
        for (before, _, body) in blocks(&page)
            .into_iter()
            .filter(|(before, language, _)| *language == "yaml" && before.ends_with("):\n\n"))
        {
            assert_eq!(
                body,
                std::fs::read_to_string(target(before.rsplit("](").next().unwrap())).unwrap(),
                "{}",
                path.display()
            );
        }
    }
}

#[test]
fn every_check_code_and_setting_is_documented() {
    let severity = |severity: Option<rolecast::internals::Severity>| {
        severity.map_or("-", |severity| severity.name())
    };
    for check in
        checks().filter(|check| !["namespace-admin", "aggregated-risk"].contains(&check.id))
    {
        let row = format!(
            "| `{}` | {} | {} |",
            check.id,
            severity(check.cluster_wide),
            severity(check.namespaced)
        );
        assert!(include_str!("../../docs/audit.md").contains(&row), "{row}");
    }
    for code in rolecast::internals::Code::ALL {
        assert!(
            include_str!("../../docs/codes.md").contains(&format!("| `{}` |", code.name())),
            "{code:?}"
        );
    }
    for key in serde_json::to_value(rolecast::internals::Layer::default())
        .unwrap()
        .as_object()
        .unwrap()
        .keys()
    {
        assert!(
            include_str!("../../docs/settings.md").contains(&format!("| `{key}` |")),
            "{key}"
        );
    }
}

#[test]
fn the_pull_request_gate_fails_only_on_a_gain_or_a_stale_folder() {
    let steps = gate_steps("rolecast");
    let tree = Tree::new()
        .with_fixture("repo", "olm")
        .with("repo/rolecast.yaml", config("out: rbac"));
    tree.shell("cd repo && rolecast render && git init -q && git add . && git commit -qm base")
        .succeeds();
    let statuses = || {
        steps
            .iter()
            .map(|step| {
                tree.shell(&format!(
                    "BASE=HEAD GITHUB_STEP_SUMMARY=../summary; cd repo; {step}"
                ))
                .code
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(statuses(), [0, 0, 0]);
    tree.edit(
        "repo/tides/manifests/tides.csv.yaml",
        "[authentication.k8s.io]\n          resources: [tokenreviews]",
        "['']\n          resources: [secrets]",
    );
    assert_eq!(statuses(), [1, 1, 1]);
    tree.shell("cd repo && rolecast render").succeeds();
    assert_eq!(statuses(), [1, 1, 0]);
    assert!(tree.read("summary").contains("**high** write-secrets"));
}
