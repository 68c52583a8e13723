//! Checkouts as CI makes them: each gives the right answer, or says what it could not read.

use crate::pull_request::*;
use crate::support::*;

const COMMIT: &str = "git add -A && git commit -qm next";

/// In `origin`, a base commit and then one that makes eve an admin in `b/`.
fn origin() -> Tree {
    let tree = Tree::new()
        .with(
            "origin/a/csv.yaml",
            yaml(&csv("op.v1", &[rule("get", "", "pods")], &[])),
        )
        .with("origin/b/viewer.yaml", bound("viewer", "view"));
    tree.shell(&format!("cd origin && git init -q -b main && {COMMIT}"))
        .succeeds();
    tree.write("origin/b/eve.yaml", admin("eve"));
    tree.shell(&format!("cd origin && {COMMIT}")).succeeds();
    tree
}

/// `top` has `origin` as the submodule `vendor`, and its last commit moves that on to eve's.
fn with_submodule() -> Tree {
    let tree = origin().with("top/kots.yaml", fixture("kots/v1.46/application.yaml"));
    let script = format!(
        "cd top && git init -q -b main && git -c protocol.file.allow=always submodule -q add ../origin vendor
         git -C vendor checkout -q HEAD~ && rolecast render -n ops --out rbac && {COMMIT}
         git -C vendor checkout -q main && {COMMIT} && cd .. && git clone -q top bare"
    );
    tree.shell(&script).succeeds();
    tree
}

#[test]
fn the_base_is_where_the_branch_left_it() {
    let script = format!(
        "cd origin && git checkout -qb pr && echo x > README && {COMMIT} && git checkout -q main && git rm -q b/eve.yaml && {COMMIT} && git checkout -q pr"
    );
    let tree = origin();
    tree.shell(&script).succeeds();
    tree.shell("cd origin && rolecast diff --base main")
        .succeeds()
        .prints("No change in access.");
    tree.shell("cd origin && rolecast diff --base absent")
        .refuses("is a revision of this repository");
}

#[test]
fn a_sparse_checkout_is_judged_and_rendered_whole() {
    let tree = origin();
    tree.shell("cd origin && git sparse-checkout set a && rolecast diff --base HEAD~")
        .exits(1)
        .prints("User eve")
        .hides("Lost");
    tree.shell("cd origin && git sparse-checkout set b && rolecast render -n ops")
        .succeeds()
        .prints("op.v1");
}

#[test]
fn a_partial_clone_fetches_nothing_and_says_what_it_lacks() {
    let tree = origin();
    let clone = "git -C origin config uploadpack.allowFilter true && git clone -q --filter=blob:none --sparse \"file://$PWD/origin\" ci";
    tree.shell(&format!("{clone} && cd ci && git sparse-checkout set a"))
        .succeeds();
    let packs = || tree.shell("ls ci/.git/objects/pack").stdout;
    let before = packs();
    tree.shell("cd ci && rolecast diff --base HEAD~ a")
        .succeeds()
        .prints("No change in access.");
    tree.shell("cd ci && rolecast diff --base HEAD~")
        .exits(3)
        .prints("changed: this partial clone has not fetched this file [git]\n    --> b/eve.yaml");
    assert_eq!(packs(), before);
}

#[test]
fn a_submodule_is_compared_or_else_unread() {
    let tree = with_submodule();
    tree.shell("cd top && rolecast diff --base HEAD~")
        .exits(1)
        .prints("vendor/b/eve.yaml");
    tree.shell("cd bare && rolecast diff --base HEAD~")
        .exits(3)
        .prints("not checked out");
    tree.shell("cd bare && rolecast audit --base HEAD")
        .succeeds()
        .prints("unchanged: this submodule");
    tree.shell("cd bare && rolecast audit")
        .exits(3)
        .prints("not checked out");
    tree.shell("cd top && git -C vendor checkout -q HEAD~ && rolecast diff --base HEAD~")
        .exits(3)
        .prints("not at the commit");
}

#[test]
fn nothing_is_rendered_without_a_submodule_so_its_roles_stay() {
    let tree = with_submodule();
    let before = tree.snapshot("bare/rbac");
    for command in ["pre-commit", "render"] {
        tree.shell(&format!("cd bare && rolecast {command} -n ops --out rbac"))
            .refuses("not checked out");
    }
    assert_eq!(tree.snapshot("bare/rbac"), before);
}

#[test]
fn an_lfs_pointer_is_unread_and_stops_render() {
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 240\n",
        "a".repeat(64)
    );
    let added = PullRequest::on(Tree::new().with_fixture(".", "olm")).with("big.yaml", pointer);
    added.is_unjudged(&["lfs-pointer"]);
    added.0.rolecast("render").refuses("git lfs pull");
    added.after(COMMIT).exits(0);
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_within_the_revision_that_holds_it() {
    let base = || {
        Tree::new()
            .with("spare/eve.txt", admin("eve"))
            .with("spare/viewer.txt", bound("viewer", "view"))
    };
    for target in ["spare/viewer.txt", "$PWD/spare/viewer.txt"] {
        let tree = base();
        tree.shell(&format!("ln -s \"{target}\" live.yaml"))
            .succeeds();
        PullRequest::on(tree)
            .with("spare/viewer.txt", admin("viewer"))
            .exits(1);
    }
    PullRequest::on(base())
        .after("ln -s spare/eve.txt live.yaml")
        .exits(1);
}

#[cfg(unix)]
#[test]
fn a_hook_in_a_subfolder_gives_the_same_in_a_linked_work_tree() {
    let tree = origin().with("origin/kots.yaml", fixture("kots/v1.46/application.yaml"));
    let script = format!(
        "cd origin && (cd a && rolecast render -n ops --out rbac) && {COMMIT}
         printf '#!/bin/sh\\ncd a && rolecast pre-commit -n ops --out rbac\\n' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit
         git worktree add -q ../linked && cd ../linked && echo x > README && {COMMIT} && git status --porcelain"
    );
    assert_eq!(tree.shell(&script).succeeds().stdout, "");
}

#[cfg(unix)]
#[test]
fn a_scratch_copy_is_private_and_is_removed_on_an_interrupt() {
    // In place of kustomize, a program that looks at the copy and then interrupts its parent.
    let tree = overlays().with(
        "bin/kustomize",
        "#!/bin/sh\nls -ld \"$TMPDIR\"/* > \"$TMPDIR/../seen\"\nkill -INT $PPID\nexec sleep 2 >&- 2>&-\n",
    );
    tree.shell("chmod +x bin/kustomize && mkdir tmp").succeeds();
    tree.shell("TMPDIR=$PWD/tmp PATH=$PWD/bin:$PATH rolecast audit overlays/prod")
        .exits(130);
    assert!(
        tree.read("seen").starts_with("drwx------"),
        "{}",
        tree.read("seen")
    );
    assert_eq!(tree.shell("ls -A tmp").stdout, "");
}
