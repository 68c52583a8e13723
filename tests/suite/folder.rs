//! `render --out` and `--check`.

use std::fs;

use serde_json::json;

use crate::support::*;

fn rendered() -> Tree {
    let tree = Tree::new().with_fixture("in", "olm");
    tree.rolecast("render --out rbac").succeeds();
    tree
}

#[test]
fn the_folder_holds_the_stream_and_lists_it() {
    let tree = rendered();
    let mut files = tree.snapshot("rbac");
    let index = documents(&files.remove("kustomization.yaml").unwrap());
    assert_eq!(
        index[0]["resources"],
        json!(files.keys().collect::<Vec<_>>())
    );
    let mut objects: Vec<_> = files.values().flat_map(|text| documents(text)).collect();
    objects.sort_by_key(identity);
    assert_eq!(objects, tree.rolecast("render").objects());
}

/// Users keep such folders and configs, so every later release must take them as they are.
#[test]
fn a_stored_folder_and_config_are_still_up_to_date() {
    for config in ["fixtures/hosts/flux", "fixtures/stored/v1"] {
        rolecast_in(&root().join(config), "render --check").succeeds();
    }
}

#[test]
fn only_its_own_stale_files_are_removed_and_unchanged_ones_are_not_touched() {
    let tree = rendered()
        .with("rbac/README.md", "ours")
        .with("rbac/role_mine.yaml", "kind: Other");
    let account = "rbac/serviceaccount_tides_tides.yaml";
    tree.write("rbac/serviceaccount_tides_copy.yaml", tree.read(account));
    let modified = || {
        fs::metadata(tree.path().join(account))
            .unwrap()
            .modified()
            .unwrap()
    };
    let before = modified();
    tree.edit("in/operatorgroup.yaml", "tides, coast", "tides");
    tree.rolecast("render --out rbac")
        .succeeds()
        .says("removed 2");
    let files = tree.snapshot("rbac");
    assert!(
        [
            "README.md",
            "role_mine.yaml",
            "serviceaccount_tides_copy.yaml"
        ]
        .iter()
        .all(|name| files.contains_key(*name))
    );
    assert!(
        !files.keys().any(|name| name.contains("coast"))
            && !files["kustomization.yaml"].contains("coast")
    );
    assert_eq!(modified(), before);
}

#[test]
fn check_shows_the_drift_and_writes_nothing() {
    let tree = rendered();
    tree.write(
        "rbac/kustomization.yaml",
        tree.read("rbac/kustomization.yaml").replace('\n', "\r\n"),
    );
    assert_eq!(
        tree.rolecast("render --out rbac --check").succeeds().stdout,
        ""
    );
    let before = tree.snapshot("rbac");
    tree.edit("in/tides/manifests/metrics-reader.yaml", "[get]", "[post]");
    tree.rolecast("render --out rbac --check")
        .exits(1)
        .prints("-  - get\n+  - post");
    assert_eq!(tree.snapshot("rbac"), before);
    tree.rolecast("render --out absent --check").exits(1);
    assert!(!tree.path().join("absent").exists());
}

#[test]
fn an_error_changes_nothing() {
    let tree = rendered();
    let before = tree.snapshot("rbac");
    tree.edit(
        "in/tides/manifests/tides.csv.yaml",
        "verbs: [create]",
        "verbs: []",
    );
    tree.rolecast("render --out rbac")
        .refuses("without `verbs`");
    assert_eq!(tree.snapshot("rbac"), before);

    let tree = rendered().with("theirs/kustomization.yaml", "resources: []");
    tree.rolecast("render in --out theirs")
        .refuses("is not rolecast's");
    tree.rolecast("render in --out in").refuses("holds input");
    tree.rolecast("render in --out .").refuses("holds input");
    tree.write("app/kustomization.yaml", "resources: [../rbac]");
    tree.rolecast("render app --out rbac")
        .refuses("includes the output folder");
    assert_eq!(tree.snapshot("theirs").len(), 1);
}

#[test]
fn other_paths_are_not_rendered_into_the_configs_folder() {
    let tree = rendered().with_fixture("other", "che/current").with(
        "rolecast.yaml",
        "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {inputs: [in], out: rbac}}",
    );
    tree.rolecast("render other")
        .succeeds()
        .prints("che-gateway");
    tree.rolecast("render ./in --check").succeeds();

    // Without `inputs`, the folder belongs to the config's own folder, from wherever it is used.
    tree.write(
        "in/rolecast.yaml",
        "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {out: ../rbac}}",
    );
    tree.rolecast("render --config in/rolecast.yaml --check")
        .succeeds();
    tree.rolecast("render --config in/rolecast.yaml other")
        .succeeds()
        .prints("che-gateway");
}

#[test]
fn file_names_are_safe_and_distinct_on_any_system() {
    let names = [
        "Reader",
        "reader",
        "a:b",
        "a*b",
        "a_b",
        "a-b",
        "con",
        "nul.",
        "x ",
        "é",
        "..a",
        "a\nb",
        &"l".repeat(300),
        &"l".repeat(301),
    ];
    let tree = Tree::new().with("b/manifests/csv.yaml", csv("demo.v1", &[], &[]).to_string());
    for (position, name) in names.iter().enumerate() {
        tree.write(
            format!("b/manifests/{position}.json"),
            rbac("ClusterRole", name, json!({})).to_string(),
        );
    }
    tree.rolecast("render -n a --out rbac").succeeds();
    let files = tree.snapshot("rbac");
    assert_eq!(files.len(), names.len() + 1);
    let is_safe = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c);
    assert!(
        files
            .keys()
            .all(|name| name.len() <= 101 && name.chars().all(is_safe)),
        "{:?}",
        files.keys()
    );
}

#[test]
fn a_damaged_folder_is_repaired() {
    let tree = rendered();
    let whole = tree.snapshot("rbac");
    tree.write("rbac/serviceaccount_tides_tides.yaml", "");
    tree.write("rbac/.role_x.yaml.rolecast-tmp", "half");
    fs::remove_file(
        tree.path()
            .join("rbac/clusterrole_tides-metrics-reader.yaml"),
    )
    .unwrap();
    tree.rolecast("render --out rbac").succeeds();
    assert_eq!(tree.snapshot("rbac"), whole);
}

#[cfg(unix)]
fn with_many_targets(prefix: &str) -> String {
    let targets: Vec<String> = (0..300).map(|number| format!("{prefix}{number}")).collect();
    stream(&[
        csv("demo.v1", &[rule("get", "", "pods")], &[]),
        group("a/g", json!({"targetNamespaces": targets})),
    ])
}

#[cfg(unix)]
#[test]
fn concurrent_killed_and_failed_runs_leave_whole_files() {
    let tree = Tree::new()
        .with("one.json", with_many_targets("x"))
        .with("two.json", with_many_targets("y"));
    tree.shell("rolecast render one.json --out one && rolecast render two.json --out two")
        .succeeds();
    let (one, two) = (tree.snapshot("one"), tree.snapshot("two"));
    tree.shell("rolecast render one.json --out rbac & first=$!; rolecast render two.json --out rbac; wait $first")
        .succeeds();
    assert!([&one, &two].contains(&&tree.snapshot("rbac")));

    for _ in 0..3 {
        tree.rolecast("render one.json --out rbac").succeeds();
        assert_eq!(tree.snapshot("rbac"), one);
        let mut child = command(ROLECAST, tree.path())
            .args(["render", "two.json", "--out", "rbac"])
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let is_writing = || fs::read_dir(tree.path().join("rbac")).unwrap().count() != one.len();
        while !is_writing() && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        for (name, content) in tree
            .snapshot("rbac")
            .iter()
            .filter(|(name, _)| name.ends_with(".yaml"))
        {
            assert!(
                [one.get(name), two.get(name)].contains(&Some(content)),
                "{name}"
            );
        }
    }

    // A limit on file size stands in for a full disk: the kustomization is too long for it.
    tree.rolecast("render one.json --out rbac").succeeds();
    tree.shell("trap '' XFSZ; ulimit -f 8; rolecast render two.json --out rbac")
        .refuses("cannot write");
    assert_eq!(tree.snapshot("rbac"), one);
}

#[test]
#[ignore = "needs strace"]
fn a_rename_that_fails_midway_is_reported_and_the_next_run_finishes() {
    let tree = Tree::new().with_fixture("in", "olm");
    let renames = "rename,renameat,renameat2";
    let failing = format!(
        "strace -f -o /dev/null -e trace={renames} -e inject={renames}:error=ENOSPC:when=3"
    );
    tree.shell(&format!("{failing} rolecast render in --out rbac"))
        .refuses("part-way, with 2 of");
    tree.rolecast("render in --out rbac").succeeds();
    tree.rolecast("render in --out rbac --check").succeeds();
}
