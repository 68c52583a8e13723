//! Trees, files as people save them, settings, and input past the limits.

use std::fs;

use rolecast::internals::{Depth, Location, Reader};
use serde_json::json;

use crate::support::*;

fn all_documents() -> Vec<String> {
    let files = ["olm", "kots", "kubermatic", "che"]
        .map(|system| fixture(&format!("all-systems/{system}.yaml")));
    files
        .iter()
        .flat_map(|file| file.split("---\n"))
        .map(String::from)
        .collect()
}

#[test]
fn the_layout_of_the_input_changes_no_byte() {
    let expected = rolecast("render --all fixtures/all-systems")
        .succeeds()
        .stdout;
    for seed in 0..25 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut documents, tree) = (all_documents(), Tree::new());
        documents.push(documents[random.usize(..documents.len())].clone());
        random.shuffle(&mut documents);
        for (position, together) in documents.chunks(random.usize(1..5)).enumerate() {
            let name = format!(
                "{}{}{position}.{}",
                pick(&mut random, &["", "a/", "z/y/"]),
                random.lowercase(),
                pick(&mut random, &["yaml", "YML", "json"])
            );
            let parsed: Vec<_> = together
                .iter()
                .flat_map(|document| crate::support::documents(document))
                .collect();
            let as_list = json!({"apiVersion": "v1", "kind": "List", "items": parsed});
            let forms = [
                together.join("---\n"),
                stream(&parsed),
                format!("{as_list:#}"),
                serde_yaml::to_string(&as_list).unwrap(),
            ];
            tree.write(name, &forms[random.usize(..forms.len())]);
        }
        let threads = random.usize(1..4).to_string();
        let rendered = run(
            command(ROLECAST, tree.path())
                .args(["render", "--all"])
                .env("RAYON_NUM_THREADS", threads),
            "",
        );
        assert_eq!(rendered.succeeds().stdout, expected, "seed {seed}");
    }
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let saves: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
        |text| [b"# caf\xe9\n", text.trim_end().as_bytes()].concat(),
        |text| format!("---\n{}\n...\n", text.replace('\n', " \t\n")).into(),
    ];
    let expected = rolecast("render --all fixtures/subscription --catalog fixtures/catalog")
        .succeeds()
        .stdout;
    for save in saves {
        let tree = Tree::new().with_fixture("in", "subscription").with_fixture("catalog", "catalog").with(
            "rolecast.yaml",
            "apiVersion: rolecast.dev/v1\nkind: Rolecast\nspec:\n  all: yes\n  catalog: catalog\n",
        );
        for file in walkdir::WalkDir::new(tree.path())
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            fs::write(file.path(), save(&fs::read_to_string(file.path()).unwrap())).unwrap();
        }
        assert_eq!(tree.rolecast("render").succeeds().stdout, expected);
    }
}

/// Lines that try to make a wanted object look like a CRD, or the reverse.
const DISGUISES: [&str; 34] = [
    "kind: CustomResourceDefinition",
    "kind: CustomResourceDefinition",
    "kind: Subscription",
    "kind: \"Subscription\" ",
    "Kind: Subscription",
    "\"kind\": Subscription",
    "\"k\\x69nd\": Subscription",
    "kind: \"Sub\\x73cription\"",
    "kind:\n  Subscription",
    "kind: >-\n  Subscription",
    "kind: !!binary U3Vic2NyaXB0aW9u",
    "? kind\n: Subscription",
    "a: &s Subscription",
    "kind: *s",
    "b: &k kind",
    "*k : Subscription",
    "<<: {kind: Subscription}",
    "!!merge <<: {kind: Subscription}",
    "!!str kind: Subscription",
    "kind : Subscription",
    "c: \"text\nkind: Other\n\"",
    "d: [x,\nkind: Other\n]",
    "e: |\n  kind: Other",
    "# note\rkind: Subscription",
    "f: 1\rkind: Subscription",
    "items:\n- {apiVersion: operators.coreos.com/v1, kind: Subscription}",
    "g:\n- kind: Subscription",
    "  kind: Subscription",
    "",
    "{kind: Subscription}",
    "kind: \"Sub\\\n  scription\"",
    "schema: olm.package",
    "\u{feff}kind: Subscription",
    "kind: Subscription # note",
];

#[test]
fn skipping_a_document_unparsed_never_changes_what_is_read() {
    let skipping = Reader::new(Depth::KnownKinds);
    let parsing = Reader {
        skips_on_proof: false,
        ..skipping
    };
    let (mut random, mut found) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..30_000 {
        let mut lines: Vec<&str> = (0..random.usize(1..5))
            .map(|_| pick(&mut random, &DISGUISES))
            .collect();
        lines.insert(
            random.usize(..=lines.len()),
            "apiVersion: operators.coreos.com/v1",
        );
        let text = lines.join(pick(&mut random, &["\n", "\r\n"]));
        let [skipped, parsed] = [skipping, parsing].map(|reader| {
            let file = reader.text(&text, &Location::whole("test"));
            (
                file.manifests
                    .iter()
                    .map(|document| (document.header().digest, document.parse_error().cloned()))
                    .collect::<Vec<_>>(),
                file.holds_catalog,
            )
        });
        found += usize::from(!parsed.0.is_empty());
        assert_eq!(skipped, parsed, "{text:?}");
    }
    assert!(found > 5000, "{found}");
}

#[test]
fn a_file_that_does_not_parse_is_an_error_only_if_it_might_matter() {
    let beside = |content: &str, arguments| {
        Tree::new()
            .with_fixture(".", "olm")
            .with("other.yaml", content)
            .rolecast(arguments)
    };
    let role = "{{- if .Values.rbac }}\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\n{{- end }}";
    beside(
        "{{- if x }}\napiVersion: apps/v1\nkind: Deployment",
        "audit",
    )
    .succeeds();
    beside(role, "render").succeeds();
    beside(role, "audit").exits(3).prints("other.yaml:");
    beside(role, "audit --exclude other.*").succeeds();
    for hidden in [
        "apiVersion: operators.coreos.com/v1\nkind: OperatorGroup\n<<<<<<< HEAD\n",
        "apiVersion: operators.coreos.com/v1\nkind: {{ .Values.kind }}",
        "apiVersion: v1\nkind: \"Cluster\\x53erviceVersion\"\nx: [a:]",
        "apiVersion: v1\nkind: ConfigMap # \u{2028}kind: ClusterServiceVersion",
        "apiVersion: operators.coreos.com/v1\nkind: operatorgroup",
        "kind: Subscription\nmetadata: {name: a}",
    ] {
        beside(hidden, "render").refuses("other.yaml:");
    }
}

#[test]
fn a_walk_skips_only_git_and_matches_by_group() {
    let tree = Tree::new()
        .with_fixture(".", "olm")
        .with(".git/csv.yaml", csv("tides.v0.1.0", &[], &[]).to_string())
        .with(
            "knative.yaml",
            "apiVersion: messaging.knative.dev/v1\nkind: Subscription\nmetadata: {name: a}",
        );
    assert_eq!(
        tree.rolecast("render").succeeds().stdout,
        rolecast("render fixtures/olm").stdout
    );
    tree.rolecast("render --out rbac").succeeds();
    tree.rolecast("explain")
        .succeeds()
        .hides("written in the input");
    tree.write(".old/csv.yaml", csv("tides.v0.1.0", &[], &[]).to_string());
    tree.rolecast("render").refuses(".old/csv.yaml");
    tree.rolecast("explain rbac").succeeds().prints("--> rbac/");
    Tree::new().rolecast("render").refuses("found no installer");
    piped("render -", group("a/g", json!({})).to_string()).refuses("found no installer");
    tree.rolecast("render . absent").refuses("absent");
}

#[test]
fn render_needs_no_kustomize_for_installers_that_no_kustomization_changes() {
    let render = |tree: &Tree, arguments: &str| {
        run(
            command(ROLECAST, tree.path())
                .args(arguments.split(' '))
                .env("PATH", ""),
            "",
        )
    };
    let expected = rolecast("render fixtures/kots/v1.46").succeeds().stdout;
    let tree = Tree::new()
        .with_fixture("apps/base", "kots/v1.46")
        .with(
            "apps/base/kustomization.yaml",
            "resources: [application.yaml]",
        )
        .with(
            "prod/app/kustomization.yaml",
            "resources: [../../apps/base]",
        );
    assert_eq!(render(&tree, "render").succeeds().stdout, expected);
    assert_eq!(render(&tree, "render prod").succeeds().stdout, expected);
    tree.write(
        "prod/app/kustomization.yaml",
        "Namespace: prod\nresources: [../../apps/base]",
    );
    render(&tree, "render")
        .refuses("neither kustomize nor kubectl")
        .says("prod/app");
    render(&tree, "render --raw").succeeds();

    let beside_kots = |kustomization| {
        let tree = Tree::new()
            .with_fixture("kots", "kots/v1.46")
            .with("app/che.txt", fixture("che/current/checluster.yaml"))
            .with("app/kustomization.yaml", kustomization);
        render(&tree, "render")
    };
    beside_kots("resources: [che.txt]")
        .succeeds()
        .prints("che-gateway")
        .prints("kotsadm");
    beside_kots("resources: [che.txt\n").refuses("app/kustomization.yaml");
    beside_kots("helmCharts: [{name: a}]")
        .succeeds()
        .says("includes a chart");
    tree.write("apps/base/che.yaml", fixture("che/current/checluster.yaml"));
    render(&tree, "render")
        .refuses("does not include it")
        .says("apps/base/che.yaml");
}

#[test]
fn flags_win_over_the_config_whose_paths_are_relative_to_it() {
    let config =
        |spec: &str| format!("apiVersion: rolecast.dev/v1\nkind: Rolecast\nspec:\n{spec}\n");
    let tree = Tree::new()
        .with("team/in/csv.yaml", csv("demo.v1", &[rule("get", "", "pods")], &[]).to_string())
        .with("team/in/old/csv.yaml", csv("demo.v0", &[], &[]).to_string())
        .with(
            "team/rolecast.yaml",
            config("  inputs: in\n  exclude: [in/old]\n  installNamespace: file\n  targetNamespaces: a, b"),
        );
    tree.rolecast("render --config team/rolecast.yaml")
        .succeeds()
        .prints("namespace: file")
        .prints("namespace: b");
    tree.rolecast("render --config team/rolecast.yaml -n flag")
        .succeeds()
        .prints("namespace: flag")
        .hides("namespace: file");
    for (spec, cause) in [
        ("  install-namespace: a", "did you mean `installNamespace`"),
        ("  kotsVersion: 1.50", "put it in quotes"),
        ("  installNamespace: no", "put it in quotes"),
        ("  installNamespace: Prod", "not a valid namespace"),
        ("  platform: gke", "expected one of"),
        ("  accept: [{id: bind, subject: User a}]", "a `reason`"),
    ] {
        tree.write("rolecast.yaml", config(spec));
        tree.rolecast("render")
            .refuses(cause)
            .says("rolecast.yaml:");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let header = "apiVersion: v1\nkind: ClusterServiceVersion\n";
    let laughs: String = (1..12)
        .map(|level| {
            format!(
                "a{level}: &a{level} [{}]\n",
                format!("*a{},", level - 1).repeat(9)
            )
        })
        .collect();
    piped("render -", format!("{header}a0: &a0 x\n{laughs}"))
        .refuses("aliases expand past the limit");
    piped("render -", format!("{header}a: {}", "[".repeat(100_000))).refuses("nesting is deeper");
    piped("render -", format!("{header}a:\n{}x", "- ".repeat(100_000)))
        .refuses("nesting is deeper");
    let chain: String = (1..300)
        .map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1))
        .collect();
    piped("render -", format!("{header}a0: &a0 x\n{chain}")).refuses("nesting is deeper");

    let tree = Tree::new().with("huge.yaml", "");
    fs::File::options()
        .write(true)
        .open(tree.path().join("huge.yaml"))
        .unwrap()
        .set_len(300 << 20)
        .unwrap();
    tree.rolecast("render")
        .refuses("larger than the limit of 256 MiB");

    let cluster = |number| {
        object(
            "kubermatic.k8c.io/v1",
            "Cluster",
            &format!("c{number}"),
            json!({"metadata": {"labels": {"project-id": "p"}}}),
        )
    };
    piped(
        "render -",
        stream(&(0..25_000).map(cluster).collect::<Vec<_>>()),
    )
    .refuses("would pass the limit");
    piped("render -", "{}".repeat(1_000_002)).refuses("limit of 1000000 documents");

    let names: Vec<String> = (0..5000).map(|number| format!("n{number}")).collect();
    let wide = csv("demo.v1", &vec![rule("get", "", &names.join(" ")); 10], &[]);
    piped(
        "render -",
        stream(&[wide, group("a/g", json!({"targetNamespaces": names}))]),
    )
    .refuses("would pass the limit");
}

#[cfg(unix)]
#[test]
fn links_and_special_files_neither_hang_nor_get_lost() {
    let expected = rolecast("render fixtures/olm").stdout;
    let tree = Tree::new().with_fixture("real", "olm");
    tree.shell("mkdir in && ln -s ../real in/link && ln -s ../real in/again && ln -s . in/loop && ln -s nowhere 'in/.#lock.yaml' && mkfifo in/pipe").succeeds();
    assert_eq!(tree.rolecast("render in").succeeds().stdout, expected);
    tree.shell(
        "mkfifo in/pipe.yaml && ln -s nowhere in/dangling.yaml && ln -s self.yaml in/self.yaml",
    )
    .succeeds();
    tree.rolecast("render in")
        .refuses("not a regular file")
        .says("in/dangling.yaml")
        .says("in/self.yaml");
}

#[cfg(target_os = "linux")]
#[test]
fn odd_file_names_are_read_and_printed_safely() {
    let tree = Tree::new().with_fixture(".", "olm");
    tree.shell("mv tides \"$(printf 'caf\\351\\033[31m')\"")
        .succeeds();
    assert_eq!(
        tree.rolecast("render").succeeds().stdout,
        rolecast("render fixtures/olm").stdout
    );
    tree.rolecast("explain")
        .succeeds()
        .prints("caf\u{fffd}\\u{1b}[31m")
        .hides("\x1b");
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let targets: Vec<String> = (0..500).map(|number| format!("n{number}")).collect();
    let tree = Tree::new().with(
        "all.json",
        stream(&[
            csv("demo.v1", &[rule("get", "", "pods")], &[]),
            group("a/g", json!({"targetNamespaces": targets})),
        ]),
    );
    assert_eq!(
        tree.shell("{ rolecast render; echo $? >&2; } | head -c 1")
            .stderr,
        "0\n"
    );
    tree.shell("rolecast render > /dev/full")
        .refuses("cannot write");
}

#[test]
fn a_configs_exclude_patterns_keep_their_anchors_and_negations() {
    let tree = ["old", "team/old", "apps/a", "apps/b"]
        .iter()
        .fold(Tree::new(), |tree, folder| {
            tree.with(
                &format!("c/{folder}/csv.json"),
                csv(&folder.replace('/', "-"), &[rule("get", "", "pods")], &[]).to_string(),
            )
        });
    tree.write(
        "c/rolecast.yaml",
        "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {exclude: [/old, apps/*, '!apps/a']}}",
    );
    for run in [
        tree.rolecast("render -n a --config c/rolecast.yaml"),
        rolecast_in(&tree.path().join("c"), "render -n a"),
    ] {
        let objects = run.objects();
        assert_eq!(
            of_kind(&objects, "Role")
                .iter()
                .map(|role| text(&role["metadata"]["labels"]["olm.owner"]))
                .collect::<Vec<_>>(),
            ["apps-a", "team-old"]
        );
    }
}

#[test]
fn a_pasted_file_gets_a_message_that_names_the_cause() {
    let clean = fixture("che/current/checluster.yaml");
    piped("render -", clean.replace("kind: ", "kind:\u{a0}")).refuses("no-break space");
    piped("render -", format!("```yaml\n{clean}```\n")).refuses("Markdown fence");
    piped("render -", clean.replace("  ", "\t")).refuses("spaces");
}
