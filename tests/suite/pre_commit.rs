//! Real commits under pre-commit.

use crate::support::*;

fn repository() -> Tree {
    let tree = Tree::new()
        .with(
            "repo/.pre-commit-config.yaml",
            fixture("hosts/pre-commit/pre-commit-config.yaml"),
        )
        .with_fixture("repo/che", "che/current");
    git(&tree, "git init -q && pre-commit install && git add .").succeeds();
    tree
}

fn git(tree: &Tree, script: &str) -> Run {
    tree.shell(&format!(
        "export PRE_COMMIT_HOME=$PWD/cache; cd repo; {script}"
    ))
}

/// The commit fails, and goes on failing, until the output is staged. Returns what was committed.
fn commit(tree: &Tree, flags: &str) -> String {
    for _ in 0..2 {
        git(tree, &format!("git commit {flags} -m change"))
            .exits(1)
            .says("git add -- rbac");
    }
    git(
        tree,
        &format!("git add rbac && git commit {flags} -m change >&2 && git grep -h '' HEAD -- rbac"),
    )
    .succeeds()
    .stdout
}

#[test]
#[ignore = "needs git and pre-commit"]
fn added_changed_and_deleted_inputs_reach_the_commit() {
    let tree = repository().with(
        "repo/untracked/kots.yaml",
        fixture("kots/current/application.yaml"),
    );
    let first = commit(&tree, "");
    assert!(first.contains("che-gateway") && !first.contains("kotsadm"));

    git(&tree, "git add untracked").succeeds();
    assert!(commit(&tree, "").contains("logbook-jobs"));

    // `git commit -a` stages into a temporary index.
    tree.edit("repo/untracked/kots.yaml", "logbook-jobs", "logbook-tasks");
    tree.write("repo/notes.txt", "");
    let changed = commit(&tree, "-a");
    assert!(changed.contains("logbook-tasks") && !changed.contains("logbook-jobs"));

    git(
        &tree,
        "git rm -rq untracked notes.txt --ignore-unmatch && rm notes.txt",
    )
    .succeeds();
    assert_eq!(commit(&tree, ""), first);
}

#[test]
fn the_hook_renders_the_index_with_its_submodules() {
    let tree = Tree::new()
        .with_fixture("vendor", "kots/current")
        .with_fixture("repo/che", "che/current");
    let script = "cd vendor && git init -q && git add . && git commit -qm one && cd ../repo && git init -q \
                  && git -c protocol.file.allow=always submodule -q add ../vendor && git add .";
    tree.shell(script).succeeds();
    tree.edit(
        "repo/che/checluster.yaml",
        "namespace: che",
        "namespace: unstaged",
    );
    git(&tree, "rolecast pre-commit")
        .succeeds()
        .says("nothing was written");
    git(&tree, "rolecast pre-commit --out rbac")
        .exits(1)
        .prints("serviceaccount_che_che.yaml")
        .prints("kotsadm")
        .hides("unstaged_");
    git(&tree, "git add rbac && rolecast pre-commit --out rbac").succeeds();
}
