//! Under the real Argo CD. Its servers cannot all be bound to loopback, so they run in a network
//! namespace of their own, which each command enters.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

struct ArgoCd {
    /// Holds `repository/`, and the servers' files under `s/`.
    tree: Tree,
    /// The first process of the namespaces. The servers end with it.
    holder: Child,
}

impl ArgoCd {
    fn start(tree: Tree) -> Self {
        let script = "ip link set lo up && bash \"$0/tests/test-argocd\" s 20000 \"$0/plugin.yaml\" >&2 && echo ready && cat";
        let mut holder = command("unshare", tree.path())
            .args([
                "--map-root-user",
                "--net",
                "--pid",
                "--kill-child",
                "bash",
                "-c",
                script,
            ])
            .arg(root())
            .env(
                "ARGOCD_REPO_SERVER_PLUGIN_USE_MANIFEST_GENERATE_PATHS",
                "true",
            )
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(holder.stdout.as_mut().unwrap()).lines();
        let is_ready = lines.any(|line| line.unwrap() == "ready");
        let argo = Self { tree, holder };
        assert!(is_ready, "Argo CD did not start");
        argo
    }

    fn kubectl(&self, arguments: &str, stdin: &str) -> Run {
        let mut kubectl = command("nsenter", self.tree.path());
        kubectl
            .args(["--user", "--net", "--preserve-credentials", "--target"])
            .arg(self.holder.id().to_string())
            .args(["kubectl", "--kubeconfig", "s/kubeconfig"])
            .args(arguments.split(' '));
        run(&mut kubectl, stdin).succeeds()
    }

    /// The documented Application, on the test's repository.
    fn create(&self, name: &str, edit: impl Fn(&mut Value)) {
        let mut application = documents(&fixture("hosts/argocd/application.yaml")).remove(0);
        let url = format!("file://{}/repository", self.tree.path().display());
        application["metadata"]["name"] = name.into();
        application["spec"]["source"]["repoURL"] = url.into();
        edit(&mut application);
        self.kubectl("apply -f -", &application.to_string());
    }

    fn patch(&self, name: &str, patch: Value) {
        let arguments =
            format!("-n argocd patch application {name} --type merge --patch-file /dev/stdin");
        self.kubectl(&arguments, &patch.to_string());
    }

    /// Returns the commit.
    fn push(&self, name: &str) -> String {
        let script = "cd repository && git add -A && git commit -qm change && git rev-parse HEAD";
        let commit = self.tree.shell(script).succeeds().stdout;
        self.patch(
            name,
            json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}}),
        );
        commit.trim().into()
    }

    #[track_caller]
    fn await_status(&self, name: &str, is_reached: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        for _ in 0..240 {
            let application =
                self.kubectl(&format!("-n argocd get application {name} -o json"), "");
            status = application.json()["status"].take();
            if is_reached(&status) {
                return status;
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        panic!("{name}: {status:#}");
    }

    /// The CSVs that own a ClusterRole.
    fn owners(&self) -> Vec<String> {
        let roles = self
            .kubectl("get clusterroles -l olm.owner -o json", "")
            .json();
        let labels = list(&roles["items"])
            .iter()
            .map(|role| &role["metadata"]["labels"]);
        let mut owners: Vec<String> = labels
            .map(|labels| text(&labels["olm.owner"]).into())
            .collect();
        owners.dedup();
        owners
    }
}

impl Drop for ArgoCd {
    fn drop(&mut self) {
        // At the end of its input the first process exits, and the kernel ends the others.
        drop(self.holder.stdin.take());
        self.holder.wait().ok();
    }
}

/// In the background, since this cluster has no garbage collector to finish a foreground deletion.
fn sync_and_prune() -> Value {
    json!({"operation": {"sync": {"prune": true, "syncOptions": ["PrunePropagationPolicy=background"]}}})
}

fn is_synced(status: &Value) -> bool {
    status["sync"]["status"] == "Synced"
}

fn has_failed(status: &Value) -> bool {
    status["conditions"][0]["type"] == "ComparisonError"
}

#[test]
#[ignore = "needs argocd, redis-server, kube-apiserver, etcd and user namespaces"]
fn the_documented_application_syncs_upgrades_and_survives_an_error() {
    const NAME: &str = "harbour-rbac";
    const SUBSCRIPTION: &str = "repository/fixtures/subscription/subscription.yaml";
    let tree = Tree::new()
        .with_fixture("repository/fixtures/subscription", "subscription")
        .with_fixture("repository/fixtures/catalog", "catalog")
        .with(
            "repository/plain/rolecast.yaml",
            fixture("hosts/flux/rolecast.yaml"),
        )
        .with(
            "repository/plain/map.yaml",
            crate::pull_request::config_map("beside", "1"),
        );
    tree.edit(
        SUBSCRIPTION,
        "name: harbour\n  channel: stable",
        "name: beacon\n  channel: long-term",
    );
    tree.shell("cd repository && ln -s fixtures/subscription link && git init -q && git add -A && git commit -qm first").succeeds();
    let argo = ArgoCd::start(tree);
    argo.kubectl("create namespace port", "");

    argo.create(NAME, |_| {});
    argo.await_status(NAME, is_synced);
    assert_eq!(argo.owners(), ["beacon.v1.0.0"]);

    // The old version's roles stay until somebody prunes them.
    argo.tree.edit(SUBSCRIPTION, "long-term", "stable");
    let upgrade = argo.push(NAME);
    argo.await_status(NAME, |status| {
        let operation = &status["operationState"];
        operation["phase"] == "Succeeded" && operation["syncResult"]["revision"] == upgrade
    });
    assert_eq!(argo.owners(), ["beacon.v1.0.0", "beacon.v1.1.0"]);
    argo.patch(NAME, sync_and_prune());
    argo.await_status(NAME, is_synced);
    assert_eq!(argo.owners(), ["beacon.v1.1.0"]);

    // These only compare, and find the same roles.
    let compares = |name: &str, path: &str, catalog: &str, edit: &dyn Fn(&mut Value)| {
        argo.create(name, |application| {
            let spec = &mut application["spec"];
            spec["syncPolicy"] = json!({});
            spec["source"]["path"] = path.into();
            spec["source"]["plugin"]["parameters"][0]["array"] = json!([catalog]);
            edit(application);
        });
        argo.await_status(name, |status| {
            status["resources"].is_array() || has_failed(status)
        })
        .to_string()
    };
    let role = "beacon.v1.1.0-";
    assert!(compares("linked", "link", "../fixtures/catalog", &|_| {}).contains(role));
    let narrowed = compares(
        "narrowed",
        "fixtures/subscription",
        "../catalog",
        &|application| {
            application["metadata"]["annotations"] =
                json!({"argocd.argoproj.io/manifest-generate-paths": ".;../catalog"});
        },
    );
    assert!(narrowed.contains(role), "{narrowed}");
    let outside = compares("outside", "fixtures/subscription", "../../..", &|_| {});
    assert!(outside.contains("[outside-repository]"), "{outside}");
    let with_variable = compares(
        "variable",
        "fixtures/subscription",
        "../catalog",
        &|application| {
            application["spec"]["source"]["plugin"]["env"] =
                json!([{"name": "all", "value": "true"}]);
        },
    );
    assert!(
        with_variable.contains("reads no `plugin.env`"),
        "{with_variable}"
    );
    let beside_config = compares("plain", "plain", "", &|application| {
        application["spec"]["source"]
            .as_object_mut()
            .unwrap()
            .remove("plugin");
    });
    assert!(
        beside_config.contains("\"beside\"") && !beside_config.contains("Rolecast"),
        "{beside_config}"
    );

    argo.tree.edit(SUBSCRIPTION, "name: beacon", "name: absent");
    argo.push(NAME);
    argo.await_status(NAME, has_failed);
    argo.patch(NAME, sync_and_prune());
    argo.await_status(NAME, |status| status["operationState"]["phase"] == "Error");
    assert_eq!(argo.owners(), ["beacon.v1.1.0"]);
}

#[test]
#[ignore = "needs argocd, helm, kustomize, redis-server, kube-apiserver, etcd and user namespaces"]
fn a_whole_repository_gets_on_the_cluster_what_rolecast_says() {
    let tree = Tree::new().with_fixture("repository", "repository");
    let script = "cd repository && git init -q && git remote add origin file://$PWD \
        && sed -i s,https://git.example.com/platform.git,file://$PWD, */*.yaml && git add -A && git commit -qm first";
    tree.shell(script).succeeds();
    let report = rolecast_in(&tree.path().join("repository"), "clusters --format json")
        .succeeds()
        .json();
    assert_eq!(report["unread"], json!([]));
    let said = crate::repositories::deployed(&report);

    let argo = ArgoCd::start(tree);
    for namespace in ["monitoring", "shop", "yard"] {
        argo.kubectl(&format!("create namespace {namespace}"), "");
    }
    argo.kubectl("apply -f repository/bootstrap", "");
    argo.await_status("root", is_synced);
    for name in ["access", "monitoring", "team-dock-hands", "team-tills"] {
        argo.kubectl(
            &format!("-n argocd wait --for=create --timeout=120s application/{name}"),
            "",
        );
        argo.await_status(name, is_synced);
    }
    let kinds = "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings";
    let mut objects =
        list(&argo.kubectl(&format!("get {kinds} -A -o json"), "").json()["items"]).to_vec();
    objects.retain_mut(|object| {
        let metadata = object["metadata"].as_object_mut().unwrap();
        let annotations = metadata.remove("annotations").unwrap_or_default();
        metadata.retain(|key, _| ["labels", "name", "namespace"].contains(&key.as_str()));
        annotations.get("argocd.argoproj.io/tracking-id").is_some()
    });
    assert_eq!(objects.len(), 9);
    assert_eq!(
        crate::repositories::comparable([("in-cluster", &objects.into())].into_iter()),
        said
    );
}
