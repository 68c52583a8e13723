//! A repository with a base commit, and the two steps of the documented gate.

use serde_json::{Value, json};

use crate::support::*;

pub struct PullRequest(pub Tree);

impl PullRequest {
    pub fn on(base: Tree) -> Self {
        base.shell("git init -q -b main && git add -A && git commit -qm base --allow-empty")
            .succeeds();
        Self(base)
    }

    pub fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        Self(self.0.with(path, content))
    }

    pub fn after(self, script: &str) -> Self {
        self.0.shell(script).succeeds();
        self
    }

    pub fn diff(&self) -> Run {
        self.0.rolecast("diff --base HEAD")
    }

    pub fn audit(&self) -> Run {
        self.0.rolecast("audit --base HEAD --fail-on high")
    }

    /// Both steps exit with `code`. Returns that of `diff`.
    #[track_caller]
    pub fn exits(&self, code: i32) -> Run {
        self.audit().exits(code);
        self.diff().exits(code)
    }

    /// Both steps exit 3, for just these codes.
    #[track_caller]
    pub fn is_unjudged(&self, codes: &[&str]) {
        self.exits(3).hides("No change");
        let report = self.0.rolecast("diff --base HEAD --format json").json();
        let changed = list(&report["unread"])
            .iter()
            .filter(|entry| entry["changed"] == true);
        assert_eq!(
            changed
                .map(|entry| text(&entry["code"]))
                .collect::<Vec<_>>(),
            codes
        );
    }
}

pub fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap()
}

/// Binds `user` to a ClusterRole, cluster-wide.
pub fn bound(user: &str, role: &str) -> String {
    yaml(&binding(
        user,
        &format!("ClusterRole {role}"),
        &format!("User {user}"),
    ))
}

pub fn admin(user: &str) -> String {
    bound(user, "cluster-admin")
}

pub fn config(spec: &str) -> String {
    format!("apiVersion: rolecast.dev/v1\nkind: Rolecast\nspec: {{{spec}}}\n")
}

pub fn config_map(name: &str, value: &str) -> String {
    yaml(&object(
        "v1",
        "ConfigMap",
        name,
        json!({"data": {"key": value}}),
    ))
}

/// In the namespace `ops`.
pub fn subscribed(package: &str, mut spec: Value) -> String {
    spec["name"] = package.into();
    yaml(&object(
        "operators.coreos.com/v1alpha1",
        "Subscription",
        &format!("ops/{package}"),
        json!({"spec": spec}),
    ))
}

/// With a bundle of `op` under `catalog/`, in the channel `stable`. It reads `resources`
/// cluster-wide.
pub fn with_bundle(tree: Tree, major: u8, resources: &str) -> Tree {
    let mut csv = csv(
        &format!("op.v{major}.0.0"),
        &[],
        &[rule("get", "", resources)],
    );
    csv["spec"]["replaces"] = format!("op.v{}.0.0", major - 1).into();
    let prefix = "operators.operatorframework.io.bundle";
    let annotations =
        format!("annotations:\n  {prefix}.package.v1: op\n  {prefix}.channels.v1: stable\n");
    tree.with(&format!("catalog/{major}/manifests/csv.yaml"), yaml(&csv))
        .with(
            &format!("catalog/{major}/metadata/annotations.yaml"),
            annotations,
        )
}

/// A base with a viewer, under the overlays `prod` and `test`.
pub fn overlays() -> Tree {
    Tree::new()
        .with("base/viewer.yaml", bound("viewer", "view"))
        .with("base/kustomization.yaml", "resources:\n- viewer.yaml\n")
        .with(
            "overlays/prod/kustomization.yaml",
            "resources:\n- ../../base\n",
        )
        .with(
            "overlays/test/kustomization.yaml",
            "resources:\n- ../../base\n",
        )
}

/// The scripts of one of the documented workflows.
pub fn steps_of(workflow: &str) -> Vec<String> {
    let workflow = documents(&fixture(&format!("hosts/github/{workflow}"))).remove(0);
    let jobs = workflow["jobs"].as_object().unwrap().values();
    jobs.flat_map(|job| list(&job["steps"]))
        .filter_map(|step| step["run"].as_str())
        .map(String::from)
        .collect()
}

/// The commands of the documented gate that start with `program`.
pub fn gate_steps(program: &str) -> Vec<String> {
    let mut steps = steps_of("rbac-gate.yaml");
    steps.retain(|run| run.starts_with(program));
    steps
}
