//! Each way of installing, outside the checkout.

use crate::pull_request::gate_steps;
use crate::support::*;

#[test]
fn completions_cover_the_commands_and_settings() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        rolecast(&format!("completions {shell}"))
            .succeeds()
            .prints("who-can")
            .prints("kots-version");
    }
}

#[test]
#[ignore = "needs git, maturin, pip, pre-commit and the crates registry"]
fn every_way_of_installing_gives_a_binary_that_renders() {
    let tree = Tree::new().with_fixture("user", "olm");
    // The builds share their dependencies and skip optimizing, which is not what is being tested.
    let prelude = format!(
        "export CARGO_TARGET_DIR='{}/packaging' CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=false \
         CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 PRE_COMMIT_HOME=$PWD/cache; checkout='{}'",
        env!("CARGO_TARGET_TMPDIR"),
        root().display()
    );
    let shell = |script: &str| tree.shell(&format!("{prelude}; {script}"));
    shell(
        "mkdir source && (cd \"$checkout\" && git ls-files -z --cached --others --exclude-standard | tar c --null -T -) | tar x -C source
         cd source && git init -q && git add . && git commit -qm source",
    )
    .succeeds();
    let expected = rolecast("render fixtures/olm").stdout;
    let of_workflow = format!(
        "export CARGO_INSTALL_ROOT=$PWD/installed ROLECAST_URL=file://$PWD/source ROLECAST_REV=$(git -C source rev-parse HEAD); {}",
        gate_steps("cargo")[0]
    );
    for install in [
        "cargo install --locked --root installed --path source",
        &of_workflow,
        "(cd source && cargo package --no-verify) && tar xf \"$CARGO_TARGET_DIR\"/package/rolecast-*.crate && cargo install --locked --root installed --path rolecast-*",
        "(cd source && maturin build --release --out ../wheels) && python3 -m venv installed && installed/bin/pip install --no-index wheels/*.whl",
    ] {
        let script =
            format!("rm -rf installed; ({install}) >&2; cd user; ../installed/bin/rolecast render");
        assert_eq!(shell(&script).succeeds().stdout, expected, "{install}");
    }

    tree.write(
        "user/rolecast.yaml",
        "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {out: rbac}}",
    );
    shell("pre-commit validate-manifest source/.pre-commit-hooks.yaml").succeeds();
    shell(
        "cd user && git init -q && git add . && pre-commit try-repo ../source rolecast --all-files",
    )
    .exits(1)
    .prints("git add -- rbac");
    tree.rolecast("render user --out user/rbac --check")
        .succeeds();

    let wheel = shell("ls \"$PWD\"/wheels/*.whl").stdout;
    let from_wheel = format!(
        "language: python\n    additional_dependencies: [{}]",
        wheel.trim()
    );
    tree.write(
        "user/.pre-commit-config.yaml",
        fixture("hosts/pre-commit/pre-commit-config.yaml").replace("language: system", &from_wheel),
    );
    shell(
        "cd user && git add . && pre-commit run --all-files && ls ../cache/*/py_env-*/bin/rolecast",
    )
    .succeeds();
}
