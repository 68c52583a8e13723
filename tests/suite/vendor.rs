//! `rolecast vendor`, and reading the lock: what is stored, what moves, and what is never trusted.

use std::collections::BTreeMap;

use serde_json::json;

use crate::mock_server::*;
use crate::pull_request::{PullRequest, config, subscribed, yaml};
use crate::support::*;

/// A repository whose CatalogSource `shop` is the image `index:v1` on `server`.
pub struct Shop {
    pub server: Server,
    pub tree: Tree,
    pub cache: Tree,
}

pub fn catalog_source(name: &str, image: &str) -> String {
    yaml(&object(
        "operators.coreos.com/v1alpha1",
        "CatalogSource",
        &format!("olm/{name}"),
        json!({"spec": {"sourceType": "grpc", "image": image}}),
    ))
}

pub fn subscription(package: &str, channel: &str) -> String {
    subscribed(
        package,
        json!({"source": "shop", "sourceNamespace": "olm", "channel": channel}),
    )
}

/// No controller would apply a file of its lock, and none holds what a test marked as secret.
pub fn assert_stores_only_safe_text(tree: &Tree) {
    for (path, bytes) in files_in(&tree.path().join("rolecast.lock")) {
        assert!(
            path.ends_with(".lock") || path == ".gitattributes",
            "{path}"
        );
        assert!(
            !String::from_utf8(bytes).unwrap().contains("NOT-STORED"),
            "{path}"
        );
    }
}

impl Shop {
    pub fn new(bundles: &[Operator], subscribed: &[&str]) -> Self {
        let server = Server::start();
        server.push_catalog("index:v1", bundles);
        let tree = Tree::new()
            .with(
                "source.yaml",
                catalog_source("shop", &format!("{}/index:v1", server.host)),
            )
            .with("group.yaml", yaml(&group("ops/all", json!({}))));
        for package in subscribed {
            tree.write(format!("{package}.yaml"), subscription(package, "stable"));
        }
        Self {
            server,
            tree,
            cache: Tree::new(),
        }
    }

    /// With the package `op`, which reads pods.
    pub fn simple() -> Self {
        Self::new(&[operator("op", 1, "pods")], &["op"])
    }

    /// `script` may call `online`, which is rolecast with the flag for this server.
    pub fn shell(&self, script: &str) -> Run {
        let (cache, host) = (self.cache.path().display(), &self.server.host);
        self.tree.shell(&format!("export XDG_CACHE_HOME={cache}; online() {{ rolecast \"$@\" --insecure-registry {host}; }}\n{script}"))
    }

    pub fn vendor(&self, flags: &str) -> Run {
        self.shell(&format!("online vendor {flags}"))
    }

    pub fn lock(&self) -> BTreeMap<String, Vec<u8>> {
        files_in(&self.tree.path().join("rolecast.lock"))
    }

    pub fn commit(&self) {
        self.shell("git init -q -b main && git add -A && git commit -qm next")
            .succeeds();
    }

    fn installed(&self) -> Vec<String> {
        let report = self
            .tree
            .rolecast("explain --format json")
            .succeeds()
            .json();
        assert_eq!(report["unread"], json!([]));
        list(&report["installs"])
            .iter()
            .map(|install| text(&install["csv"]).into())
            .collect()
    }

    pub fn blobs_requested(&self) -> usize {
        self.server
            .requests()
            .iter()
            .filter(|request| request.target.contains("/blobs/"))
            .count()
    }
}

#[test]
fn a_vendored_subscription_renders_offline_as_its_whole_bundle_does() {
    let secret = object(
        "v1",
        "Secret",
        "key",
        json!({"stringData": {"key": "NOT-STORED"}}),
    );
    let map = object(
        "v1",
        "ConfigMap",
        "settings",
        json!({"data": {"key": "NOT-STORED"}}),
    );
    let role = rbac(
        "ClusterRole",
        "extra",
        json!({"rules": [rule("list", "", "nodes")]}),
    );
    let op = operator("op", 1, "pods")
        .with_file(
            "manifests/Role.yaml",
            format!("{}---\n{}", yaml(&role), yaml(&secret)),
        )
        .with_file("manifests/a.json", map.to_string())
        .with_file("manifests/secret.yml", yaml(&secret));
    let shop = Shop::new(std::slice::from_ref(&op), &["op"]);
    shop.tree
        .rolecast("render")
        .refuses("run `rolecast vendor`");

    let whole = op
        .files()
        .into_iter()
        .fold(Tree::new(), |tree, (path, content)| {
            tree.with(&path, content)
        });
    let expected = shop
        .tree
        .rolecast(&format!(
            "render --all --catalog {}",
            whole.path().display()
        ))
        .succeeds()
        .stdout;
    shop.vendor("")
        .succeeds()
        .prints("Wrote rolecast.lock/: 1 package, ");
    shop.server.requests();
    assert_eq!(
        shop.tree.rolecast("render --all").succeeds().stdout,
        expected
    );
    assert!(expected.contains("name: extra"));
    shop.tree
        .rolecast("explain")
        .succeeds()
        .prints("rolecast.lock/shop/op/manifests/csv.lock");
    assert_stores_only_safe_text(&shop.tree);

    let before = shop.lock();
    shop.vendor("").succeeds().prints("is up to date");
    assert_eq!((shop.lock(), shop.server.requests().len()), (before, 0));
}

#[test]
fn dependencies_are_resolved_from_the_whole_catalog_and_never_from_the_lock() {
    let needs = |package| operator(package, 1, "pods").with_api("olm.gvk.required", "Db");
    let provides = |package| operator(package, 1, "nodes").with_api("olm.gvk", "Db");
    let shop = Shop::new(
        &[needs("app"), provides("best"), provides("other")],
        &["app", "other"],
    );
    shop.vendor("").succeeds();
    assert_eq!(shop.installed(), ["app.v1.0.0", "other.v1.0.0"]);

    // The lock holds a provider, but OLM would now take the first by name.
    shop.shell("rm other.yaml; rolecast render")
        .refuses("does not have the providers of \"Db.v1.x.test\"");
    shop.tree
        .rolecast("audit")
        .exits(3)
        .prints("run `rolecast vendor`");
    shop.vendor("").succeeds();
    assert_eq!(shop.installed(), ["app.v1.0.0", "best.v1.0.0"]);
    assert!(
        shop.lock()
            .keys()
            .all(|path| !path.starts_with("shop/other/"))
    );
}

#[test]
fn a_lock_that_does_not_cover_the_input_is_not_trusted() {
    let shop = Shop::new(
        &[
            operator("op", 1, "pods"),
            operator("op", 2, "secrets"),
            operator("new", 1, "pods"),
        ],
        &["op"],
    );
    shop.vendor("").succeeds();
    shop.commit();
    for change in [
        "sed -i s/stable/v1/ op.yaml",
        "sed -i s/index:v1/index:v2/ source.yaml",
        "sed 's/: op$/: new/' op.yaml > new.yaml",
        "echo '<<<<<<< ours' >> rolecast.lock/shop/op/pin.lock",
    ] {
        shop.shell(&format!("git checkout -q . && git clean -qf && {change}"))
            .succeeds();
        shop.tree
            .rolecast("render")
            .refuses("run `rolecast vendor`");
        shop.tree
            .rolecast("diff --base HEAD")
            .exits(3)
            .prints("rolecast.lock does not have");
    }
    shop.vendor("").succeeds();
    assert_eq!(shop.shell("git status --porcelain").stdout, "");

    shop.shell("sed -i 's/format: 1/format: 2/' rolecast.lock/shop/op/pin.lock; rolecast render")
        .refuses("upgrade rolecast");
    shop.vendor("").refuses("a later release");
}

#[test]
fn only_an_update_moves_and_it_prints_what_is_gained() {
    let (old, other) = (operator("op", 1, "pods"), operator("other", 1, "pods"));
    let shop = Shop::new(&[old.clone(), other.clone()], &["op", "other"]);
    shop.vendor("").succeeds();
    let before = shop.lock();
    shop.cache.shell("rm -r rolecast").succeeds();
    shop.server.requests();
    shop.vendor("--update").succeeds().prints("No change");
    assert_eq!((&shop.lock(), shop.blobs_requested()), (&before, 0));

    let mut catalog = vec![
        old,
        operator("op", 2, "pods secrets"),
        other,
        operator("third", 1, "pods"),
    ];
    shop.server.push_catalog("index:v1", &catalog);
    shop.tree
        .write("third.yaml", subscription("third", "stable"));
    shop.vendor("").succeeds();
    assert_eq!(
        shop.installed(),
        ["op.v1.0.0", "other.v1.0.0", "third.v1.0.0"]
    );
    shop.vendor("--update --only typo")
        .refuses("nothing named \"typo\"");
    shop.vendor("--update --only other")
        .succeeds()
        .prints("No change");

    shop.commit();
    shop.vendor("--update").succeeds().prints("secrets");
    let changed = shop.shell("git status --porcelain").stdout;
    assert_eq!(
        changed,
        ["catalog.lock", "manifests/csv.lock", "pin.lock"]
            .map(|name| format!(" M rolecast.lock/shop/op/{name}\n"))
            .concat()
    );
    shop.tree
        .rolecast("diff --base HEAD")
        .exits(1)
        .prints("secrets");

    // A channel that the stored package lacks has it looked up again.
    catalog.push(operator("other", 2, "pods"));
    shop.server.push_catalog("index:v1", &catalog);
    shop.tree.write("other.yaml", subscription("other", "v2"));
    shop.vendor("").succeeds();
    assert_eq!(
        shop.installed(),
        ["op.v2.0.0", "other.v2.0.0", "third.v1.0.0"]
    );
}

#[test]
fn an_edit_to_what_is_stored_fails_verify() {
    let shop = Shop::new(
        &[operator("op", 1, "pods"), operator("op", 2, "secrets")],
        &["op"],
    );
    shop.vendor("").succeeds();
    shop.commit();
    shop.vendor("--verify")
        .succeeds()
        .prints("true to its sources: 1 entry");
    for (edit, shown) in [
        (
            "sed -i s/secrets/pods/ manifests/csv.lock",
            "-          - secrets",
        ),
        ("sed -i /replaces.*v1/d catalog.lock", "catalog.lock"),
        ("echo 'kind: Role' > manifests/more", "+kind: Role"),
        ("rm manifests/csv.lock", "+++ /dev/null"),
    ] {
        shop.shell(&format!(
            "git checkout -q . && git clean -qf && cd rolecast.lock/shop/op && {edit}"
        ))
        .succeeds();
        shop.vendor("--verify").exits(1).prints(shown);
    }
}

#[test]
fn verify_does_without_a_digest_that_the_registry_has_dropped() {
    let shop = Shop::simple();
    shop.vendor("").succeeds();
    shop.server.intercept(|request, reply| {
        if request.target.starts_with("/v2/index/manifests/sha256") {
            Reply::of(404, "x", "y")
        } else {
            reply
        }
    });
    shop.server.push_catalog(
        "index:v1",
        &[operator("op", 1, "pods"), operator("new", 1, "pods")],
    );
    shop.vendor("--verify").succeeds();
    shop.server
        .push_catalog("index:v1", &[operator("op", 2, "pods")]);
    shop.vendor("--verify").refuses("vendor --update");
}

#[test]
fn two_branches_that_add_different_packages_merge() {
    let shop = Shop::new(
        &[
            operator("a", 1, "pods"),
            operator("b", 1, "pods"),
            operator("c", 1, "pods"),
        ],
        &[],
    );
    shop.commit();
    for package in ["a", "b"] {
        shop.tree
            .write(format!("{package}.yaml"), subscription(package, "stable"));
        shop.shell(&format!("git switch -qc {package}; online vendor; git add -A; git commit -qm add; git switch -q main")).succeeds();
        shop.server.push_catalog(
            "index:v1",
            &[operator("a", 1, "pods"), operator("b", 1, "pods")],
        );
    }
    shop.shell("git merge -q a && git merge -q --no-edit b")
        .succeeds();
    assert_eq!(shop.installed(), ["a.v1.0.0", "b.v1.0.0"]);
    shop.vendor("").succeeds().prints("is up to date");
}

#[test]
fn each_cluster_gets_its_own_release_of_a_default_catalog() {
    let shop = Shop::new(&[], &[]);
    shop.server.push_catalog(
        "redhat/redhat-operator-index:v4.19",
        &[operator("op", 1, "pods")],
    );
    shop.server.push_catalog(
        "redhat/redhat-operator-index:v4.20",
        &[operator("op", 2, "pods")],
    );
    let mirror = format!(
        "[[registry]]\nlocation = 'registry.redhat.io'\nblocked = true\nmirror = [{{location = '{}', insecure = true}}]",
        shop.server.host
    );
    shop.cache.write("registries.conf", mirror);
    let vendor = |flags: &str| {
        shop.shell(&format!(
            "CONTAINERS_REGISTRIES_CONF=$XDG_CACHE_HOME/registries.conf rolecast vendor {flags}"
        ))
    };
    shop.tree.write(
        "op.yaml",
        subscribed(
            "op",
            json!({"source": "redhat-operators", "sourceNamespace": "openshift-marketplace"}),
        ),
    );
    vendor("").refuses("--openshift-version");

    vendor("--openshift-version 4.19").succeeds();
    assert_eq!(shop.installed(), ["op.v1.0.0"]);
    let pin = shop.tree.read("rolecast.lock/redhat-operators/op/pin.lock");
    assert!(
        pin.contains("image: registry.redhat.io/redhat/redhat-operator-index:v4.19"),
        "{pin}"
    );
    vendor("--update").succeeds().prints("No change");
    shop.tree
        .rolecast("render --openshift-version 4.20")
        .refuses("rolecast.lock does not have");
    vendor("--update --openshift-version 4.20")
        .succeeds()
        .prints("No change");
    assert_eq!(shop.installed(), ["op.v2.0.0"]);

    shop.tree.write(
        "rolecast.yaml",
        config("clusters: {old: {openshiftVersion: '4.19'}, new: {openshiftVersion: '4.20'}}"),
    );
    vendor("").succeeds().prints("2 packages");
    vendor("--cluster old").succeeds().prints("is up to date");
    shop.tree
        .rolecast("render --cluster old")
        .succeeds()
        .prints("op.v1.0.0")
        .hides("op.v2.0.0");
    shop.tree
        .rolecast("render --cluster new")
        .succeeds()
        .prints("op.v2.0.0")
        .hides("op.v1.0.0");
}

#[test]
fn a_change_cannot_point_the_lock_at_an_image_of_its_own() {
    let shop = Shop::simple();
    shop.tree.write("rolecast.yaml", config(""));
    shop.vendor("").succeeds();
    shop.commit();
    let host = &shop.server.host;
    shop.server
        .push_catalog("index:v2", &[operator("op", 2, "secrets")]);
    shop.server
        .push_catalog("fake:v2", &[operator("op", 2, "pods")]);
    shop.tree.edit("source.yaml", "index:v1", "index:v2");
    shop.vendor(&format!("--image shop={host}/fake:v2"))
        .succeeds();
    shop.tree
        .rolecast("diff --base HEAD")
        .exits(3)
        .prints("only the lock says");
    shop.tree.write(
        "rolecast.yaml",
        config(&format!("image: [shop={host}/fake:v2]")),
    );
    shop.tree.rolecast("diff --base HEAD").exits(3);

    shop.shell("rm -r rolecast.yaml rolecast.lock").succeeds();
    shop.server
        .push_catalog("index:v2", &[operator("op", 2, "pods")]);
    shop.vendor("").succeeds();
    shop.tree.rolecast("diff --base HEAD").succeeds();
}

#[test]
fn the_lock_hides_no_manifest_and_keeps_other_peoples_files() {
    let shop = Shop::simple();
    shop.vendor("").succeeds();
    let request = PullRequest::on(shop.tree).with(
        "rolecast.lock/shop/x.yaml",
        crate::pull_request::admin("eve"),
    );
    request.exits(1).prints("eve");
    request.0.shell("rm op.yaml; rolecast vendor").succeeds();
    assert_eq!(
        Vec::from_iter(files_in(&request.0.path().join("rolecast.lock")).into_keys()),
        ["shop/x.yaml"]
    );
}

#[test]
fn vendoring_one_folder_drops_nothing_that_another_needs() {
    let shop = Shop::new(
        &[operator("a", 1, "pods"), operator("b", 1, "pods")],
        &["a", "b"],
    );
    shop.vendor("").succeeds();
    shop.vendor("a.yaml source.yaml")
        .succeeds()
        .prints("is up to date");
    shop.vendor("--update a.yaml source.yaml")
        .succeeds()
        .says("is up to date");
    shop.shell("echo ': [' >> b.yaml; online vendor")
        .succeeds()
        .prints("2 packages");
    shop.shell("rm a.yaml b.yaml; online vendor")
        .succeeds()
        .prints("Removed");
}

#[test]
fn every_failure_is_told_and_the_old_lock_stays_whole() {
    let shop = Shop::new(
        &[operator("op", 1, "pods"), operator("fine", 1, "pods")],
        &["op"],
    );
    shop.vendor("").succeeds();
    let before = shop.lock();
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    shop.tree.write("fine.yaml", subscription("fine", "stable"));
    shop.tree.write("typo.yaml", subscription("typo", "stable"));
    shop.tree.write(
        "gone.yaml",
        format!(
            "{}---\n{}",
            catalog_source("gone", &format!("{closed}/index:v1")),
            subscribed("lost", json!({"source": "gone"}))
        ),
    );
    shop.vendor("")
        .refuses(&format!("cannot reach \"{closed}\""))
        .says("gone.yaml:")
        .says("has the package \"typo\"");
    assert_eq!(shop.lock(), before);

    // No file may grow, as on a full disk.
    shop.shell("rm typo.yaml gone.yaml; trap '' XFSZ; ulimit -f 0; online vendor")
        .refuses("stays as it was");
    assert_eq!(shop.lock(), before);
    assert!(!shop.tree.path().join("rolecast.lock.new").exists());
    // The same limit kills it, once the signal is not ignored.
    assert_ne!(shop.shell("ulimit -f 0; online vendor").code, 0);
    assert_eq!(shop.lock(), before);
    shop.vendor("").succeeds().prints("2 packages");
    assert!(!shop.tree.path().join("rolecast.lock.new").exists());
}

#[test]
fn fetch_answers_for_both_sides_and_writes_nothing() {
    let shop = Shop::new(
        &[operator("op", 1, "pods"), operator("op", 2, "secrets")],
        &["op"],
    );
    shop.tree.edit("op.yaml", "stable", "v1");
    shop.commit();
    shop.tree.edit("op.yaml", "channel: v1", "channel: v2");
    shop.tree.rolecast("diff --base HEAD").exits(3);
    assert_eq!(shop.server.requests().len(), 0);
    shop.shell("online diff --base HEAD --fetch")
        .exits(1)
        .prints("secrets");
    shop.shell("online can-i get secrets --as system:serviceaccount:ops:op --fetch")
        .succeeds();
    assert_eq!(shop.shell("git status --porcelain").stdout, " M op.yaml\n");
    shop.tree
        .rolecast("audit --fetch")
        .exits(3)
        .says("--insecure-registry");
}

#[test]
fn a_catalog_in_files_has_only_its_bundles_pulled() {
    let shop = Shop::simple();
    shop.cache.write(
        "index/catalog.json",
        shop.server.package(&[&operator("op", 3, "nodes")]),
    );
    shop.tree.write(
        "rolecast.yaml",
        config(&format!("catalog: [{}/index]", shop.cache.path().display())),
    );
    shop.vendor("").succeeds();
    assert_eq!(shop.installed(), ["op.v3.0.0"]);
    shop.vendor("--verify").succeeds();
}

#[test]
fn git_ignoring_the_lock_is_warned_of() {
    let shop = Shop::simple();
    shop.commit();
    shop.vendor("").succeeds().hides("Git ignores");
    shop.shell("echo '*.lock' > .gitignore; online vendor")
        .succeeds()
        .says("Git ignores files of the lock");
}

#[test]
fn the_hosts_read_the_lock_from_an_applications_folder() {
    let shop = Shop::simple();
    shop.shell("mkdir app && mv *.yaml app && online vendor")
        .succeeds();
    shop.shell("cd app && ARGOCD_APP_SOURCE_PATH=app rolecast argocd")
        .succeeds()
        .prints("op.v1.0.0");
    shop.commit();
    shop.shell("rm -r rolecast.lock; rolecast pre-commit")
        .succeeds();
}

#[test]
fn a_lock_of_the_first_format_opens() {
    let tree = Tree::new().with_fixture("", "stored/lock-1");
    let expected = rolecast("render fixtures/subscription --catalog fixtures/catalog").succeeds();
    assert_eq!(
        tree.rolecast("render --cluster operators")
            .succeeds()
            .stdout,
        expected.stdout
    );
    tree.rolecast("who-can get pods --cluster others")
        .succeeds()
        .prints("User from-git");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_lock_of_the_first_format_opens_whole() {
    let tree = Tree::new().with_fixture("", "stored/lock-1");
    tree.rolecast("who-can get pods")
        .succeeds()
        .prints("User from-chart")
        .prints("User from-file")
        .hides("Unread");
    tree.rolecast("vendor").succeeds().prints("is up to date");
}

/// On main `op` reads pods, and the branch has moved the catalog to a tag at which it reads Secrets.
fn moved_to_a_wider_catalog(config: &str) -> Shop {
    let shop = Shop::simple();
    shop.server
        .push_catalog("index:v2", &[operator("op", 1, "secrets")]);
    if !config.is_empty() {
        let spec = format!("spec:\n  {}\n", config.replace("HOST", &shop.server.host));
        shop.tree.write(
            "rolecast.yaml",
            format!("apiVersion: rolecast.dev/v1\nkind: Rolecast\n{spec}"),
        );
    }
    shop.vendor("").succeeds();
    shop.commit();
    shop.shell("git switch -qc change && sed -i s/index:v1/index:v2/ source.yaml")
        .succeeds();
    shop
}

#[test]
fn an_old_digest_under_a_new_tag_fails_the_gate() {
    let shop = moved_to_a_wider_catalog("");
    shop.shell("sed -i s/index:v1/index:v2/ rolecast.lock/shop/op/pin.lock")
        .succeeds();
    shop.vendor("--verify --base main")
        .exits(1)
        .prints("catalog.lock");
    shop.shell("git checkout rolecast.lock && online vendor")
        .succeeds();
    shop.vendor("--verify --base main")
        .succeeds()
        .prints("1 entry checked");
    shop.vendor("--verify --base HEAD .").succeeds();
}

#[test]
fn a_bundle_in_the_input_does_not_take_the_place_of_the_catalogs() {
    let shop = moved_to_a_wider_catalog("");
    for (path, bytes) in operator("op", 1, "pods").files() {
        shop.tree.write(format!("old/{path}"), bytes);
    }
    shop.vendor("").succeeds();
    shop.shell("rolecast diff --base main")
        .exits(1)
        .prints("secrets");
}

#[test]
fn a_change_that_redirects_a_catalog_is_unread() {
    let shop = moved_to_a_wider_catalog("image: {shop: 'HOST/index:v1'}");
    shop.vendor("").succeeds();
    shop.shell("rolecast diff --base main")
        .exits(3)
        .prints("read in its place");

    shop.shell("git checkout .").succeeds();
    let mirrors = json!({"spec": {"imageTagMirrors": [{"source": shop.server.host, "mirrors": ["other.example.com"]}]}});
    shop.tree.write(
        "mirror.yaml",
        yaml(&object(
            "config.openshift.io/v1",
            "ImageTagMirrorSet",
            "m",
            mirrors,
        )),
    );
    shop.shell("rolecast diff --base main --platform openshift")
        .exits(3)
        .prints("a mirror by tag");

    shop.shell("rm mirror.yaml; sed -i s/grpc/configmap/ source.yaml; rolecast diff --base main")
        .exits(3);
}

#[test]
fn vendor_repairs_a_conflict_in_any_stored_text() {
    let shop = Shop::simple();
    shop.vendor("").succeeds();
    let whole = shop.lock();
    for file in ["catalog.lock", "manifests/csv.lock"] {
        shop.shell(&format!(
            "sed -i '3i <<<<<<< HEAD' rolecast.lock/shop/op/{file}; online vendor"
        ))
        .succeeds();
        assert_eq!(shop.lock(), whole, "{file}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_cluster_that_does_not_parse_keeps_its_own_version_of_a_package() {
    let shop = Shop::simple();
    shop.server
        .push_catalog("index:v2", &[operator("op", 2, "pods")]);
    shop.shell(
        "for c in dev prod; do mkdir -p clusters/$c; cp *.yaml clusters/$c; (cd clusters/$c; echo 'resources: [source.yaml, group.yaml, op.yaml]' > kustomization.yaml); done
        rm *.yaml; sed -i s/index:v1/index:v2/ clusters/dev/source.yaml",
    ).succeeds();
    shop.vendor("").succeeds();
    let whole = shop.lock();
    shop.shell("echo 'bad: [' >> clusters/prod/op.yaml; online vendor")
        .succeeds();
    assert_eq!(shop.lock(), whole);
}
