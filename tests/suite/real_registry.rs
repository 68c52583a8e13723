//! Vendoring from a real registry on loopback, with images that skopeo has pushed.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::Path;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};

use crate::mock_server::files_in;
use crate::pull_request::{steps_of, yaml};
use crate::sample::table;
use crate::support::*;
use crate::vendor::catalog_source;

/// The next one is free too. They lie below those that the system hands out.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(21000);
    let is_free = |port: &u16| {
        [*port, port + 1]
            .iter()
            .all(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
    };
    std::iter::repeat_with(|| NEXT.fetch_add(2, Ordering::Relaxed))
        .find(is_free)
        .unwrap()
}

pub struct Registry {
    pub host: String,
    folder: Tree,
    has_tls: bool,
}

impl Registry {
    pub fn start(options: &str) -> Self {
        let (folder, port) = (Tree::new(), free_port());
        folder
            .shell(&format!(
                "unset REGISTRY_AUTH_FILE; {}/tests/test-registry . {port} {options}",
                root().display()
            ))
            .succeeds();
        Self {
            host: format!("127.0.0.1:{port}"),
            folder,
            has_tls: options.contains("--tls"),
        }
    }

    fn certificates(&self) -> String {
        format!("{}/certs.d/{}", self.folder.path().display(), self.host)
    }

    pub fn flags(&self) -> String {
        let trust = if self.has_tls {
            format!("--cert-dir {}", self.certificates())
        } else {
            format!("--insecure-registry {}", self.host)
        };
        format!(
            "{trust} --authfile {}/auth.json",
            self.folder.path().display()
        )
    }

    /// Returns the image's name by its digest.
    fn push(&self, folder: &Path, name: &str, options: &str) -> String {
        let trust = if self.has_tls {
            format!("--dest-cert-dir={}", self.certificates())
        } else {
            "--dest-tls-verify=false".into()
        };
        let script = format!(
            "{}/tests/push-image {} docker://{}/{name} --authfile=auth.json {trust} {options}",
            root().display(),
            folder.display(),
            self.host
        );
        format!(
            "{}/{}@{}",
            self.host,
            name.split(':').next().unwrap(),
            self.folder.shell(&script).succeeds().stdout.trim()
        )
    }

    /// The fixtures' catalog as `index:v1`, with its bundles.
    fn push_fixtures(&self, options: &str) {
        let catalog = Tree::new().with_fixture("", "catalog");
        let of_bundles: Vec<&str> = options
            .split(' ')
            .filter(|option| option.starts_with("--dest") || option.starts_with("--format"))
            .collect();
        for (package, version) in [
            ("beacon", "1.0.0"),
            ("beacon", "1.1.0"),
            ("harbour", "2.0.0"),
        ] {
            let image = self.push(
                &catalog.path().join(format!("bundles/{package}/{version}")),
                &format!("{package}:{version}"),
                &of_bundles.join(" "),
            );
            catalog.edit(
                &format!("index/{package}/catalog.yaml"),
                &format!("example.com/{package}-bundle:{version}"),
                &image,
            );
        }
        self.push(&catalog.path().join("index"), "index:v1", options);
    }

    /// The fixtures' Subscription, with a CatalogSource for this registry.
    fn subscriber(&self) -> Tree {
        let tree = Tree::new().with_fixture("", "subscription");
        let source =
            text(&documents(&tree.read("subscription.yaml"))[0]["spec"]["source"]).to_owned();
        tree.with(
            "source.yaml",
            catalog_source(&source, &format!("{}/index:v1", self.host))
                .replace("  namespace: olm\n", ""),
        )
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.folder.shell("kill $(cat pids)");
    }
}

/// With an empty cache.
fn vendor(tree: &Tree, flags: &str) -> Run {
    let cache = Tree::new();
    tree.shell(&format!(
        "XDG_CACHE_HOME={} rolecast vendor {flags}",
        cache.path().display()
    ))
}

fn assert_renders_as_the_fixtures(tree: &Tree) {
    let expected =
        rolecast("render --all fixtures/subscription --catalog fixtures/catalog").succeeds();
    assert_eq!(
        tree.rolecast("render --all").succeeds().stdout,
        expected.stdout
    );
}

#[test]
#[ignore = "needs docker-registry and skopeo"]
fn each_way_to_log_in_works_with_tls_and_redirects() {
    for options in [
        "",
        "--auth basic",
        "--auth token",
        "--tls",
        "--auth basic --tls --redirect",
        "--auth token --tls --redirect",
        "--auth token --redirect",
    ] {
        let registry = Registry::start(options);
        registry.push_fixtures("");
        let (tree, flags) = (registry.subscriber(), registry.flags());
        if options.contains("--auth") {
            vendor(&tree, flags.split(" --authfile").next().unwrap())
                .refuses("without a login")
                .says(&registry.host);
        }
        vendor(&tree, "").refuses(if registry.has_tls {
            "--cert-dir"
        } else {
            "--insecure-registry"
        });
        vendor(&tree, &flags).succeeds();
        vendor(&tree, &format!("--verify {flags}")).succeeds();
        drop(registry);
        assert_renders_as_the_fixtures(&tree);
    }
}

#[test]
#[ignore = "needs docker-registry and skopeo"]
fn each_shape_format_and_compression_gives_the_same_rbac() {
    let zstd = "--dest-force-compress-format --dest-compress-format=zstd";
    let shapes =
        ["opm", "split", "redhat", "mirror", "opaque"].map(|shape| format!("--shape={shape}"));
    let others = [
        "--arch=arm64,amd64",
        "--arch=arm64,s390x --format=v2s2",
        "--format=v2s2",
        zstd,
        &format!("{zstd}:chunked"),
    ];
    for options in shapes.iter().map(String::as_str).chain(others) {
        let registry = Registry::start("");
        registry.push_fixtures(options);
        let stored = files_in(&registry.folder.path().join("storage"));
        assert_eq!(
            stored
                .values()
                .any(|bytes| bytes.starts_with(&[0x28, 0xb5, 0x2f, 0xfd])),
            options.contains("zstd")
        );
        let tree = registry.subscriber();
        vendor(&tree, &registry.flags()).succeeds();
        assert_renders_as_the_fixtures(&tree);
        // The shapes with a whiteout have this package below it.
        tree.edit("subscription.yaml", "name: harbour", "name: stale");
        vendor(&tree, &registry.flags()).refuses("has the package \"stale\"");
    }
}

#[test]
#[ignore = "needs docker-registry, skopeo and tinyproxy"]
fn a_self_signed_certificate_a_proxy_and_copies_on_disk_work() {
    let registry = Registry::start("--tls");
    registry.push_fixtures("");
    let (tree, host, flags) = (registry.subscriber(), &registry.host, registry.flags());
    let work = Tree::new();
    let through_proxy = |no_proxy: &str| {
        let port = free_port();
        work.write(
            "proxy.conf",
            format!("Port {port}\nListen 127.0.0.1\nLogLevel Connect\nBasicAuth me secret\n"),
        );
        let start = format!(
            "tinyproxy -d -c {0}/proxy.conf >{0}/log 2>&1 & trap \"kill $! && wait\" EXIT; sleep 1",
            work.path().display()
        );
        let run = format!(
            "rm -rf rolecast.lock; HTTPS_PROXY=http://me:secret@127.0.0.1:{port} NO_PROXY={no_proxy} rolecast vendor {flags}"
        );
        tree.shell(&format!("{start}; {run}")).succeeds();
        work.read("log").contains(&format!("CONNECT {host}"))
    };
    assert!(through_proxy("example.com"));
    assert!(!through_proxy("127.0.0.0/8"));
    let expected = files_in(&tree.path().join("rolecast.lock"));

    let copy = |name: &str, to: &str| {
        format!(
            "skopeo --insecure-policy copy -q --preserve-digests --src-tls-verify=false docker://{host}/{name} {to};"
        )
    };
    let names = ["index:v1", "beacon:1.1.0", "harbour:2.0.0"];
    let layout: String = names
        .iter()
        .map(|name| copy(name, &format!("oci:layout:{host}/{name}")))
        .collect();
    work.shell(&format!(
        "{layout} tar cf layout.tar -C layout .; {} cp -r {}/storage .",
        copy(names[2], "dir:one"),
        registry.folder.path().display()
    ))
    .succeeds();

    // The same storage, under a certificate that signs itself.
    let own = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt";
    let restart = format!(
        "unset REGISTRY_AUTH_FILE; kill $(cat pids); {own}; sleep 0.5; docker-registry serve config.yml >log 2>&1 & echo $! >pids; sleep 1"
    );
    registry.folder.shell(&restart).succeeds();
    vendor(&tree, &format!("--verify {flags}")).refuses("--cert-dir");
    registry
        .folder
        .shell(&format!(
            "cp server.crt {}/own.crt",
            registry.certificates()
        ))
        .succeeds();
    vendor(&tree, &format!("--verify {flags}")).succeeds();
    drop(registry);

    for copies in ["layout", "layout.tar", "storage", "one layout"] {
        let flags: String = copies
            .split(' ')
            .map(|name| format!(" --mirror-dir {}/{name}", work.path().display()))
            .collect();
        tree.shell("rm -r rolecast.lock").succeeds();
        vendor(&tree, &flags).succeeds();
        assert_eq!(
            files_in(&tree.path().join("rolecast.lock")),
            expected,
            "{copies}"
        );
    }
}

/// Without the places, which are in other files.
fn findings(run: Run) -> Value {
    let mut report = run.json();
    for finding in report["findings"].as_array_mut().unwrap() {
        finding.as_object_mut().unwrap().retain(|key, _| {
            ["id", "severity", "subject", "namespaces", "cluster"].contains(&&**key)
        });
    }
    json!([run.code, report["findings"], list(&report["unread"]).len()])
}

#[test]
#[ignore = "needs docker-registry, skopeo and the reference material"]
fn the_samples_subscriptions_give_the_same_from_images_as_from_whole_bundles() {
    let rows: Vec<_> = table("subscriptions.tsv")
        .into_iter()
        .filter(|row| row[4] == "yes")
        .collect();
    let mut folders = BTreeMap::new();
    for bundle in crate::sample::bundles() {
        // A folder's name can be short for that of its package.
        let folder = bundle.split('/').nth(1).unwrap();
        let is_wanted = rows
            .iter()
            .any(|row| row[0].starts_with(folder) || row[3].contains(folder));
        if is_wanted {
            let report = rolecast_in(sample(), &format!("explain --format json {bundle}")).json();
            folders.insert(
                text(&report["installs"][0]["csv"]).to_owned(),
                sample().join(bundle),
            );
        }
    }
    // No entry may go on naming a real host.
    let (registry, catalog) = (Registry::start("--auth token --tls"), Tree::new());
    for (path, bytes) in files_in(&sample().join("catalogs/v4.20")) {
        let mut entries = documents(&String::from_utf8(bytes).unwrap());
        for entry in entries
            .iter_mut()
            .filter(|entry| entry["schema"] == "olm.bundle")
        {
            let name = format!("{}:any", text(&entry["package"]));
            let pushed = folders
                .get(text(&entry["name"]))
                .map(|folder| registry.push(folder, &name, ""));
            entry["image"] = pushed
                .unwrap_or(format!("{}/absent:any", registry.host))
                .into();
        }
        catalog.write(
            path,
            entries
                .iter()
                .map(|entry| format!("---\n{}", yaml(entry)))
                .collect::<String>(),
        );
    }
    registry.push(catalog.path(), "index:v1", "--shape=redhat");

    let mut trees = Vec::new();
    for row in &rows {
        let spec = json!({"name": row[0], "channel": row[1], "source": "community"});
        let subscription = object(
            "operators.coreos.com/v1alpha1",
            "Subscription",
            "ns/wanted",
            json!({"spec": spec}),
        );
        trees.push(Tree::new().with("input.json", subscription.to_string()));
        // Without channels, OLM v1 takes the highest version, which may not be in the sample.
        let version = row[2]
            .split_once(".v")
            .filter(|_| row[1].is_empty() && row[3].is_empty());
        trees.extend(version.map(|(_, version)| {
            let spec = json!({"namespace": "ns", "serviceAccount": {"name": "installer"}, "source": {"catalog": {"packageName": row[0], "version": version}}});
            Tree::new().with("input.json", object("olm.operatorframework.io/v1", "ClusterExtension", "wanted", json!({"spec": spec})).to_string())
        }));
    }
    let cache = Tree::new();
    for tree in &trees {
        tree.shell(&format!(
            "cat input.json; XDG_CACHE_HOME={} rolecast vendor --image community={}/index:v1 {}",
            cache.path().display(),
            registry.host,
            registry.flags()
        ))
        .succeeds();
    }
    drop(registry);

    let whole = format!(
        "input.json --catalog {0}/operators --catalog {0}/catalogs/v4.20",
        sample().display()
    );
    let mut rendered = [0, 0];
    for tree in &trees {
        let input = tree.read("input.json");
        let [locked, expected] = ["", &whole]
            .map(|from| tree.rolecast(&format!("render --all --platform openshift {from}")));
        assert_eq!(
            (locked.code, &locked.stdout),
            (expected.code, &expected.stdout),
            "{input}\n{}",
            locked.stderr
        );
        rendered[usize::from(input.contains("ClusterExtension"))] += usize::from(locked.code == 0);
        let [locked, expected] = ["", &whole]
            .map(|from| findings(tree.rolecast(&format!("audit --format json {from}"))));
        assert_eq!(locked, expected, "{input}");
    }
    assert!(
        rendered[0] == rows.len() && rendered[1] >= 15,
        "{rendered:?} of {}",
        rows.len()
    );
}

#[test]
#[ignore = "needs docker-registry and skopeo"]
fn the_scheduled_update_opens_a_pull_request_that_the_gate_verifies() {
    let registry = Registry::start("--auth basic --tls");
    registry.push_fixtures("");
    let (tree, runner) = (registry.subscriber(), Tree::new());
    runner.write("bin/gh", "#!/bin/sh\ncase $2 in create) cp \"$RUNNER_TEMP/diff.md\" \"$RUNNER_TEMP/opened.md\";; *) exit 1;; esac\n");
    let prepare = format!(
        "export RUNNER_TEMP={0} GITHUB_STEP_SUMMARY={0}/summary PATH={0}/bin:$PATH SSL_CERT_FILE={1}/ca.crt BASE=main PULL_SECRET=\"$(cat {2}/auth.json)\"; chmod +x {0}/bin/gh",
        runner.path().display(),
        registry.certificates(),
        registry.folder.path().display()
    );
    let steps = |workflow: &str, wanted: &str| {
        let own = steps_of(workflow)
            .into_iter()
            .filter(|step| !step.starts_with("cargo") && step.contains(wanted));
        tree.shell(&format!(
            "{prepare}\n{}",
            own.map(|step| format!("(\n{step}\n)\n"))
                .collect::<String>()
        ))
    };
    vendor(
        &tree,
        &format!("--pin beacon=beacon.v1.0.0 {}", registry.flags()),
    )
    .succeeds();
    tree.write("rolecast.yaml", crate::pull_request::config(""));
    let origin = runner.path().join("origin");
    tree.shell(&format!("git init -q -b main && git add -A && git commit -qm base && git init -q --bare {0} && git remote add origin {0}", origin.display())).succeeds();
    steps("rbac-gate.yaml", "--verify")
        .succeeds()
        .prints("0 entries checked");

    steps("rbac-update.yaml", "").succeeds();
    assert!(runner.read("opened.md").contains("secrets"));
    assert!(
        runner
            .shell("git -C origin show rolecast-update --stat")
            .succeeds()
            .stdout
            .contains("csv.lock")
    );
    steps("rbac-gate.yaml", "--verify")
        .succeeds()
        .prints("true to its sources");
    tree.shell("sed -i s/secrets/pods/ rolecast.lock/*/beacon/manifests/csv.lock")
        .succeeds();
    steps("rbac-gate.yaml", "--verify").exits(1);

    runner.shell("rm opened.md").succeeds();
    tree.shell("git checkout -q .").succeeds();
    steps("rbac-update.yaml", "").succeeds();
    assert!(!runner.path().join("opened.md").exists());
}
