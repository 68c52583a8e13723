//! The registry client against a mock: layers, hostile images, logins, and a network that fails.

use base64::Engine;
use serde_json::json;

use crate::mock_server::*;
use crate::pull_request::yaml;
use crate::support::*;
use crate::vendor::{Shop, catalog_source, subscription};

fn basic(login: &str) -> String {
    base64::engine::general_purpose::STANDARD.encode(login)
}

#[test]
fn the_base_is_read_only_if_something_is_missing() {
    let shop = Shop::simple();
    let package = |name, major| {
        (
            format!("configs/{name}/catalog.json"),
            shop.server.package(&[&operator(name, major, "pods")]),
        )
    };
    let (low, high) = (
        layer(&[package("low", 1), package("op", 1)]),
        layer(&[package("op", 2)]),
    );
    shop.server.push_layers(
        "index:v1",
        &[low.clone(), high],
        &["RUN make", "ADD x /configs"],
    );
    let has_read_base = || {
        shop.server
            .requests()
            .iter()
            .any(|request| request.target.ends_with(&digest(&low)))
    };
    shop.vendor("").succeeds();
    assert!(!has_read_base());
    shop.tree.write("low.yaml", subscription("low", "stable"));
    shop.vendor("").succeeds();
    assert!(has_read_base());
    shop.tree
        .rolecast("render")
        .succeeds()
        .prints("low.v1.0.0")
        .prints("op.v2.0.0");

    shop.shell("rm -r low.yaml rolecast.lock $XDG_CACHE_HOME/*; online vendor --all-layers")
        .succeeds();
    assert!(has_read_base());
}

#[test]
fn a_whiteout_hides_what_is_below_it_and_nothing_in_its_own_layer() {
    for whiteout in [
        ".wh.configs",
        "configs/.wh..wh..opq",
        "./configs/.wh.stale",
        "/configs/stale/.wh.catalog.json",
    ] {
        let shop = Shop::new(&[], &["op"]);
        let package = |name| {
            (
                format!("configs/{name}/catalog.json"),
                shop.server.package(&[&operator(name, 1, "pods")]),
            )
        };
        let layers = [
            layer(&[package("stale")]),
            tar(&[package("op"), (whiteout.into(), String::new())]),
        ];
        shop.server.push_layers("index:v1", &layers, &[]);
        shop.vendor("").succeeds();
        shop.tree
            .write("stale.yaml", subscription("stale", "stable"));
        shop.vendor("").refuses("has the package \"stale\"");
    }
}

#[test]
fn a_cache_that_is_damaged_or_unwritable_changes_no_answer() {
    let shop = Shop::simple();
    shop.vendor("").succeeds();
    let expected = shop.lock();
    for damage in [
        "sed -i s/stable/stablE/ $XDG_CACHE_HOME/rolecast/*",
        "truncate -s 3 $XDG_CACHE_HOME/rolecast/*",
        "export XDG_CACHE_HOME=/dev/null/x",
    ] {
        shop.shell(&format!("rm -r rolecast.lock; {damage}; online vendor"))
            .succeeds();
        assert_eq!(shop.lock(), expected, "{damage}");
    }
}

#[test]
fn a_hostile_or_broken_bundle_is_refused() {
    let op = || operator("op", 1, "pods");
    let edited = |edit: fn(&mut serde_json::Value)| {
        let mut csv = op().csv();
        edit(&mut csv);
        op().with_file("manifests/op.csv.yaml", yaml(&csv))
    };
    for (bundle, cause) in [
        (
            op().with_file("manifests/../../escaped", "x"),
            "leads upwards",
        ),
        (
            op().with_file("manifests/role.yaml", "-> /etc/passwd"),
            "leads to nothing",
        ),
        (
            op().with_file("manifests/role.yaml", "-> role.yaml"),
            "leads to nothing",
        ),
        (
            op().with_file("manifests/role.yaml", "=> etc/passwd"),
            "hard link",
        ),
        (
            op().with_file("manifests/more/role.yaml", "{}"),
            "a folder inside",
        ),
        (
            op().with_file("other/annotations.yaml", "{}"),
            "more than one annotations.yaml",
        ),
        (
            op().with_file(
                "metadata/annotations.yaml",
                "annotations: {operators.operatorframework.io.bundle.manifests.v1: other/}",
            ),
            "keeps its manifests in",
        ),
        (
            op().with_file("bomb", "\0".repeat(65 << 20)),
            "limit of 64 MiB",
        ),
        (
            op().with_file("manifests/role.yaml", "kind: ClusterRole\nrules: ["),
            "is refused",
        ),
        (
            edited(|csv| csv["metadata"]["name"] = "other.v1.0.0".into()),
            "but it holds \"other.v1.0.0\"",
        ),
        (edited(|csv| csv["spec"]["maturity"] = 1.into()), "maturity"),
    ] {
        let shop = Shop::new(&[bundle], &["op"]);
        shop.vendor("").refuses(cause);
        assert_eq!(files_in(shop.tree.path()).len(), 3, "{cause}");
    }
}

#[test]
fn links_aliases_and_odd_names_in_a_bundle_keep_their_meaning() {
    let role = |name: &str| {
        yaml(&rbac(
            "ClusterRole",
            name,
            json!({"rules": [rule("list", "", name)]}),
        ))
    };
    let csv = "apiVersion: operators.coreos.com/v1alpha1\nkind: ClusterServiceVersion\nmetadata: {name: op.v1.0.0}\nspec:\n  dropped: &rules [{apiGroups: [''], resources: [secrets], verbs: [get]}]\n  installModes: [{type: AllNamespaces, supported: true}]\n  INSTALL: {strategy: deployment, spec: {ClusterPermissions: [{serviceAccountName: op, rules: *rules}], typo: x}}\n";
    let bundle = operator("op", 1, "pods")
        .with_file("manifests/op.csv.yaml", csv)
        .with_file("elsewhere", role("linked"))
        .with_file("manifests/link.yaml", "-> /elsewhere")
        .with_file("manifests/B\n.yaml", role("upper"))
        .with_file("manifests/csv.yaml", role("lower"))
        .with_file(
            "manifests/second.yaml",
            format!("---\n---\n{}", role("ignored")),
        );
    let shop = Shop::new(&[bundle], &["op"]);
    shop.vendor("").succeeds();
    let run = shop
        .tree
        .rolecast("render --all")
        .succeeds()
        .says("ignores the key \"typo\"");
    run.prints("- secrets")
        .prints("name: linked")
        .prints("name: upper")
        .prints("name: lower");
}

#[test]
fn a_hostile_or_unusable_catalog_is_refused() {
    let shop = Shop::simple();
    shop.server
        .push_layers("index:v1", &[layer(&[("configs", "-> /etc")])], &[]);
    shop.vendor("").refuses("leads to nothing");
    let mut header = tar::Header::new_gnu();
    header.set_path("other").unwrap();
    header.set_size(4 << 30);
    header.set_cksum();
    let bomb = [gzip(header.as_bytes()), gzip(&vec![0; 1 << 20]).repeat(200)].concat();
    shop.server.push_layers("index:v1", &[bomb], &[]);
    shop.vendor("").refuses("unpacks to more than the limit");
    shop.server.push(
        "index:v1",
        &[base()],
        json!({"config": {"Labels": {"operators.operatorframework.io.index.database.v1": "/db"}}}),
    );
    shop.vendor("").refuses("opm render");
    shop.server
        .put("/v2/index/manifests/v1", r#"{"schemaVersion": 1}"#);
    shop.vendor("").refuses("schema 1");
    shop.server.put(
        "/v2/index/manifests/v1",
        r#"{"schemaVersion": 2, "layers": [{"digest": "sha256:../x"}]}"#,
    );
    shop.vendor("").refuses("other than a SHA-256 digest");
    shop.server
        .put("/v2/index/manifests/v1", vec![b' '; 5 << 20]);
    shop.vendor("").refuses("limit of 4 MiB");
    shop.tree
        .write("source.yaml", catalog_source("shop", "shop/index:v1"));
    shop.vendor("").refuses("names no registry");
}

#[test]
fn whatever_is_altered_on_the_way_is_refused() {
    for part in [
        "/index/blobs/",
        "/op-bundle/blobs/",
        "/op-bundle/manifests/",
    ] {
        for alter in [
            |body: &mut Vec<u8>| body.push(b' '),
            |body: &mut Vec<u8>| body[4] ^= 1,
        ] {
            let shop = Shop::simple();
            shop.server.intercept(move |request, mut reply| {
                if request.target.contains(part)
                    && (reply.body.starts_with(&[0x1f]) || part.contains("manifests"))
                {
                    alter(&mut reply.body);
                }
                reply
            });
            shop.vendor("").refuses("does not match the digest");
            assert!(shop.lock().is_empty());
        }
    }
}

#[test]
fn a_busy_registry_is_asked_again_but_not_for_ever() {
    let shop = Shop::simple();
    let mut count = 0;
    shop.server.intercept(move |_, reply| {
        count += 1;
        match count % 3 {
            1 => Reply::of(429, "retry-after", "0"),
            2 => Reply::of(503, "retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"),
            _ => reply,
        }
    });
    shop.vendor("").succeeds();
    shop.server
        .intercept(|_, _| Reply::of(429, "retry-after", "0"));
    shop.server.requests();
    shop.vendor("--update").refuses("still answers 429");
    assert_eq!(shop.server.requests().len(), 5);
}

#[test]
fn a_dropped_download_goes_on_whether_or_not_ranges_are_served() {
    for serves_ranges in [true, false] {
        let shop = Shop::simple();
        shop.server.intercept(move |request, mut reply| {
            let from: Option<usize> = request
                .header("range")
                .trim_start_matches("bytes=")
                .trim_end_matches('-')
                .parse()
                .ok();
            match from {
                None if request.target.contains("/blobs/") => {
                    reply.cut_at = Some(reply.body.len() / 2)
                }
                Some(from) if serves_ranges => {
                    reply.headers.push((
                        "content-range",
                        format!("bytes {from}-{}/{}", reply.body.len() - 1, reply.body.len()),
                    ));
                    (reply.status, reply.body) = (206, reply.body.split_off(from));
                }
                _ => {}
            }
            reply
        });
        shop.vendor("").succeeds();
        assert!(
            shop.server
                .requests()
                .iter()
                .any(|request| !request.header("range").is_empty())
        );
        shop.tree.rolecast("render").succeeds().prints("- pods");
    }
}

/// The registry wants a token, which it gives for the login `me:PASSWORD` or for the identity token
/// `REFRESH`.
fn with_tokens(shop: &Shop) {
    let challenge = format!(
        "Other x=1, Bearer realm=\"http://{}/token\",service=\"mock\"",
        shop.server.host
    );
    shop.server.intercept(move |request, reply| {
        let is_known = request.header("authorization") == format!("Basic {}", basic("me:PASSWORD"))
            || request.body.contains("refresh_token=REFRESH");
        match (
            request.target.starts_with("/token"),
            request.header("authorization"),
        ) {
            (true, _) if is_known => Reply::ok(r#"{"access_token": "TOKEN"}"#),
            (false, "Bearer TOKEN") => reply,
            _ => Reply::of(401, "www-authenticate", &challenge),
        }
    });
}

#[test]
fn logins_are_found_where_podman_and_docker_keep_them() {
    let shop = Shop::simple();
    with_tokens(&shop);
    let (host, good, bad) = (
        &shop.server.host,
        json!({"auth": basic("me:PASSWORD")}),
        json!({"auth": basic("me:WRONG")}),
    );
    shop.cache.write(
        "bin/docker-credential-own",
        "#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"PASSWORD\"}'",
    );
    let with = |file: &str, config: serde_json::Value| {
        shop.cache.shell("rm -rf home; chmod +x bin/*").succeeds();
        shop.cache
            .write(format!("home/{file}"), format!("\u{feff}{config}"));
        let script = "unset REGISTRY_AUTH_FILE XDG_CONFIG_HOME DOCKER_CONFIG; export HOME=$XDG_CACHE_HOME/home; export XDG_RUNTIME_DIR=$HOME/run PATH=$XDG_CACHE_HOME/bin:$PATH; rm -rf rolecast.lock; online vendor";
        shop.shell(script)
            .hides("PASSWORD")
            .hides("WRONG")
            .hides("TOKEN")
            .hides("REFRESH")
    };
    with("run/containers/auth.json", json!({"auths": {host: good}})).succeeds();
    with(".config/containers/auth.json", json!({"auths": {host: bad, format!("{host}/index"): good, format!("{host}/op-bundle"): good}})).succeeds();
    with(".dockercfg", json!({format!("https://{host}/v1/"): good})).succeeds();
    for config in [
        json!({"auths": {host: {"username": "me", "password": "PASSWORD"}}}),
        json!({"auths": {host: {"auth": basic("<token>:"), "identitytoken": "REFRESH"}}}),
        json!({"auths": {host: bad}, "credHelpers": {host: "own"}}),
        json!({"auths": {host: {}}, "credsStore": "own"}),
    ] {
        with(".docker/config.json", config).succeeds();
    }
    assert!(
        shop.lock()
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains("PASSWORD"))
    );

    with(".docker/config.json", json!({"auths": {host: bad}}))
        .refuses(&format!("with the login \"{host}\" in"))
        .says(".docker/config.json")
        .says("podman login");
    with(
        ".docker/config.json",
        json!({"auths": {format!("{host}/other"): good}}),
    )
    .refuses("without a login");
    with(".docker/config.json", json!({"credsStore": "absent"}))
        .refuses("docker-credential-absent");
}

#[test]
fn a_redirect_gets_no_login_and_its_signature_is_not_shown() {
    let (shop, cdn) = (Shop::simple(), Server::start());
    let (blobs, elsewhere) = (shop.server.files(), cdn.host.clone());
    shop.server.intercept(
        move |request, reply| match request.header("authorization") {
            "" => Reply::of(401, "www-authenticate", "Basic realm=\"x\""),
            _ if request.target.contains("/blobs/") => Reply::of(
                307,
                "location",
                &format!("http://{elsewhere}{}?SIGNATURE", request.target),
            ),
            _ => reply,
        },
    );
    shop.cache.write(
        "auth.json",
        json!({"auths": {&shop.server.host: {"auth": basic("me:PASSWORD")}}}).to_string(),
    );
    let vendor = || shop.vendor("--authfile $XDG_CACHE_HOME/auth.json");
    vendor().refuses(&cdn.host).hides("SIGNATURE");
    for (path, bytes) in blobs {
        cdn.put(&format!("{path}?SIGNATURE"), bytes);
    }
    vendor().succeeds();
    assert!(
        cdn.requests()
            .iter()
            .all(|request| request.header("authorization").is_empty())
    );
}

#[test]
fn the_inputs_mirror_sets_are_followed_and_not_stored() {
    let (shop, mirror) = (Shop::simple(), Server::start());
    for (path, bytes) in shop.server.files() {
        mirror.put(&path.replace("/v2/", "/v2/copy/"), bytes);
    }
    let rules = json!([{"source": shop.server.host, "mirrors": [format!("{}/copy", mirror.host)], "mirrorSourcePolicy": "NeverContactSource"}]);
    let set = |kind, key: &str| {
        yaml(&object(
            "config.openshift.io/v1",
            kind,
            "all",
            json!({"spec": {key: rules}}),
        ))
    };
    shop.tree.write(
        "digests.yaml",
        set("ImageDigestMirrorSet", "imageDigestMirrors"),
    );
    let vendor = || shop.vendor(&format!("--insecure-registry {}", mirror.host));
    vendor().refuses("is blocked, and has no mirror");
    shop.tree
        .write("tags.yaml", set("ImageTagMirrorSet", "imageTagMirrors"));
    vendor().succeeds();
    assert_eq!(shop.server.requests().len(), 0);
    assert!(
        !shop
            .tree
            .read("rolecast.lock/shop/op/pin.lock")
            .contains(&mirror.host)
    );
}

#[test]
fn oc_mirrors_archives_are_read_together_and_its_filtered_catalog_wins() {
    let shop = Shop::new(
        &[operator("op", 1, "pods"), operator("op", 2, "secrets")],
        &["op"],
    );
    let mut storage = Vec::new();
    for (path, bytes) in shop.server.files() {
        let (sum, parts) = (digest(&bytes), path.split('/').collect::<Vec<_>>());
        storage.push((
            format!(
                "docker/registry/v2/blobs/sha256/{}/{}/data",
                &sum[7..9],
                &sum[7..]
            ),
            bytes,
        ));
        if !parts[4].starts_with("sha256") {
            storage.push((
                format!(
                    "docker/registry/v2/repositories/{}/_manifests/tags/{}/current/link",
                    parts[2], parts[4]
                ),
                sum.into(),
            ));
        }
    }
    let (first, second) = storage.split_at(storage.len() / 2);
    shop.cache.write("out/mirror_000001.tar", tar(first));
    shop.cache.write("out/mirror_000002.tar", tar(second));
    let vendor = || {
        shop.shell(
            "rm -rf rolecast.lock; online vendor --mirror-dir $XDG_CACHE_HOME/out; rolecast render",
        )
    };
    vendor().succeeds().prints("op.v2.0.0");

    let original = digest(&shop.server.files()["/v2/index/manifests/v1"]);
    let path = format!(
        "working-dir/operator-catalogs/index/{}/filtered-catalogs/abc/catalog-config/op/catalog.json",
        &original[7..]
    );
    shop.cache.write(
        "out/mirror_000003.tar",
        tar(&[(path, shop.server.package(&[&operator("op", 1, "pods")]))]),
    );
    vendor().succeeds().prints("op.v1.0.0").hides("op.v2.0.0");
    assert_eq!(shop.server.requests().len(), 0);
}
