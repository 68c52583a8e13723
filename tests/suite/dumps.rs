//! `--cluster-dump`, on small dumps. `real_openshift.rs` has those of a real server.

use rolecast::internals::DUMP_COMMAND;
use serde_json::{Value, json};

use crate::openshift::{namespace, scc, users};
use crate::pull_request::*;
use crate::support::*;

/// The least that is a whole dump.
fn platform() -> Vec<Value> {
    let mut objects = vec![
        rbac(
            "ClusterRole",
            "cluster-admin",
            json!({"rules": [rule("*", "*", "*")]}),
        ),
        binding(
            "cluster-admin",
            "ClusterRole cluster-admin",
            "Group system:masters",
        ),
        rbac(
            "Role",
            "kube-system/cleaner",
            json!({"rules": [rule("delete", "", "secrets")]}),
        ),
        binding(
            "kube-system/cleaner",
            "Role cleaner",
            "ServiceAccount kube-system/cleaner",
        ),
    ];
    for (day, object) in objects.iter_mut().enumerate() {
        object["metadata"]["creationTimestamp"] = format!("2026-03-0{}T00:00:00Z", 4 - day).into();
        object["metadata"]["uid"] = day.to_string().into();
    }
    objects
}

fn as_list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn dump(more: &[Value]) -> String {
    yaml(&as_list(&[&platform(), more].concat()))
}

/// With a dump that has `more`, and this input under `in`.
fn beside(more: &[Value], input: &[Value]) -> Tree {
    Tree::new()
        .with("dump.yaml", dump(more))
        .with("in/a.json", stream(input))
}

impl Tree {
    fn with_dump(&self, arguments: &str) -> Run {
        self.rolecast(&format!("{arguments} --cluster-dump dump.yaml"))
    }
}

fn reader(name: &str, resource: &str) -> Value {
    rbac(
        "ClusterRole",
        name,
        json!({"rules": [rule("get", "", resource)]}),
    )
}

fn subjects(report: Run) -> Vec<String> {
    let report = report.json();
    let found = list(&report["findings"]).iter();
    found
        .map(|one| format!("{} {}", text(&one["id"]), text(&one["subject"]["name"])))
        .collect()
}

#[test]
fn a_dump_takes_the_place_of_the_defaults_wholly() {
    let tree = beside(
        &[reader("edit", "nodes")],
        &[
            binding("b", "ClusterRole edit", "User u"),
            binding("c", "ClusterRole view", "User u"),
        ],
    );
    tree.with_dump("can-i get nodes --as u -f in")
        .succeeds()
        .says("of \"2026-03-04T00:00:00Z\"");
    tree.with_dump("can-i get pods --as u -f in")
        .exits(1)
        .says("nor in the cluster dump");
    tree.with_dump("can-i get /version --as u -f in").exits(1);
    tree.with_dump("explain in")
        .prints("the cluster is as in the dump")
        .hides("cleaner");
}

#[test]
fn every_shape_gives_the_same_answer() {
    let all = [
        platform(),
        vec![
            binding("b", "ClusterRole cluster-admin", "User u"),
            object("v1", "Secret", "a/s", json!({"data": {"k": "c2VjcmV0"}})),
        ],
    ]
    .concat();
    let typed = |kind: &str| {
        let mut items: Vec<Value> = of_kind(&all, kind).into_iter().cloned().collect();
        for item in &mut items {
            item.as_object_mut()
                .unwrap()
                .retain(|key, _| !matches!(&**key, "kind" | "apiVersion"));
        }
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": format!("{kind}List"), "items": items})
    };
    let lists = ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"].map(typed);
    let utf16: Vec<u8> = format!("\u{feff}{}", yaml(&as_list(&all)).replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let tree = Tree::new()
        .with("list.json", as_list(&all).to_string())
        .with("raw.json", stream(&lists))
        .with(
            "array.json",
            json!([as_list(&all[..2]), lists[2], as_list(&all[3..]), lists[1]]).to_string(),
        )
        .with("utf16.yaml", utf16)
        .with("inspect/timestamp", "not: [yaml");
    for (number, one) in all.iter().enumerate() {
        tree.write(format!("inspect/namespaces/{number}/a.yaml"), yaml(one));
    }
    for path in [
        "list.json",
        "raw.json",
        "array.json",
        "utf16.yaml",
        "inspect",
    ] {
        let report = tree
            .rolecast(&format!("audit --format json --cluster-dump {path}"))
            .exits(1)
            .hides("c2VjcmV0");
        assert_eq!(subjects(report), ["cluster-admin u"], "{path}");
    }
    tree.shell("rolecast can-i get pods --as u --cluster-dump - < list.json")
        .succeeds();
}

#[test]
fn a_partial_dump_is_an_error_that_gives_the_command() {
    for missing in 0..4 {
        let mut objects = platform();
        objects.remove(missing);
        let tree = Tree::new().with("dump.yaml", stream(&objects));
        tree.with_dump("audit")
            .refuses("partial")
            .says(DUMP_COMMAND);
    }
    Tree::new().with_dump("audit").refuses("no such file");
    Tree::new()
        .with("dump.yaml", dump(&[]) + "- [")
        .with_dump("audit")
        .refuses("[syntax]");
    assert!(
        include_str!("../../docs/cluster-dump.md")
            .replace("\\\n", "")
            .contains(DUMP_COMMAND)
    );
}

#[test]
fn of_two_versions_the_later_counts_and_the_old_group_is_dropped() {
    let version = |number: &str, user| {
        let mut one = binding("b", "ClusterRole cluster-admin", user);
        one["metadata"]["resourceVersion"] = number.into();
        one
    };
    let old = object(
        "authorization.openshift.io/v1",
        "ClusterRoleBinding",
        "c",
        json!({"roleRef": {"name": "cluster-admin"}, "userNames": ["old"]}),
    );
    let tree = beside(
        &[
            version("10", "User later"),
            version("9", "User earlier"),
            old,
        ],
        &[],
    );
    assert_eq!(
        subjects(tree.with_dump("audit --format json")),
        ["cluster-admin later"]
    );
}

#[test]
fn alone_it_is_judged_less_the_platforms_own_objects() {
    let marked = |mut object: Value| {
        object["metadata"]["annotations"] =
            json!({"include.release.openshift.io/self-managed": "true"});
        object
    };
    let admin = |name: &str, subject: &str| binding(name, "ClusterRole cluster-admin", subject);
    let mut extended = platform().swap_remove(1);
    extended["subjects"]
        .as_array_mut()
        .unwrap()
        .push(json!({"kind": "User", "name": "added"}));
    extended["metadata"]["resourceVersion"] = "2".into();
    let tree = beside(
        &[
            extended,
            marked(namespace(
                "openshift-etcd",
                json!({"openshift.io/run-level": "0"}),
            )),
            admin("a", "ServiceAccount openshift-etcd/operator"),
            marked(admin("b", "User forged")),
            admin("c", "ServiceAccount openshift-gitops/controller"),
            marked(namespace("openshift-operators", json!({}))),
            admin("d", "ServiceAccount openshift-operators/installed"),
            admin("e", "ServiceAccount kube-system/default"),
            scc("restricted-v2", json!({})),
            scc("mine", json!({"allowHostPID": true, "users": ["listed"]})),
            reader("system:image-puller", "secrets"),
            binding(
                "team/system:image-pullers",
                "ClusterRole system:image-puller",
                "Group system:serviceaccounts:team",
            ),
        ],
        &[],
    );
    let expected = [
        "cluster-admin default",
        "cluster-admin controller",
        "cluster-admin installed",
        "cluster-admin added",
        "cluster-admin forged",
        "privileged-pods listed",
        "default-account default",
    ];
    assert_eq!(subjects(tree.with_dump("audit --format json")), expected);
    tree.with_dump("audit")
        .prints("the dump is the only input")
        .hides("warning");
    tree.with_dump("can-i delete nodes --as system:serviceaccount:openshift-etcd:operator")
        .succeeds();
    tree.with_dump("can-i delete nodes --as added").succeeds();
}

#[test]
fn in_a_repository_the_working_directory_is_input_and_the_dump_is_not() {
    let tree = beside(
        &[binding("b", "ClusterRole cluster-admin", "User there")],
        &[binding("c", "ClusterRole cluster-admin", "User git")],
    );
    assert_eq!(
        subjects(tree.with_dump("audit --format json")),
        ["cluster-admin there"]
    );
    let tree = PullRequest::on(tree).0;
    assert_eq!(
        subjects(tree.with_dump("audit --format json")),
        ["cluster-admin git"]
    );
    assert_eq!(
        subjects(tree.with_dump("audit dump.yaml --format json")),
        ["cluster-admin there"]
    );
    tree.write("in/a.json", config_map("a", "b"));
    tree.with_dump("audit in").succeeds().prints("No findings");
}

#[test]
fn the_input_replaces_what_has_the_same_identity() {
    let there = [
        reader("r", "secrets"),
        binding("b", "ClusterRole r", "Group ldap"),
        users("ldap", &["u"]),
    ];
    beside(&there, &[])
        .with_dump("who-can get secrets")
        .prints("members: u");
    let tree = beside(&there, &[reader("r", "pods")]);
    tree.with_dump("can-i get secrets --as u -f in")
        .exits(1)
        .hides("overwrite");
    tree.with_dump("can-i get pods --as u -f in").succeeds();
    let joined = beside(&there, &[users("ldap", &["v"])]);
    assert_eq!(
        subjects(joined.with_dump("audit in --format json")),
        ["read-secrets ldap"]
    );
}

#[test]
fn a_comparison_shows_what_is_already_applied_and_what_is_removed() {
    let mut gathering = reader("all", "secrets");
    gathering["aggregationRule"] =
        json!({"clusterRoleSelectors": [{"matchLabels": {"part": "of-all"}}]});
    let mut part = reader("part", "secrets");
    part["metadata"]["labels"] = json!({"part": "of-all"});
    let applied = binding("b", "ClusterRole cluster-admin", "User u");
    let there = [
        applied.clone(),
        part.clone(),
        gathering,
        binding("c", "ClusterRole all", "User holder"),
    ];
    for (object, subject) in [(applied, "User u"), (part, "User holder")] {
        let tree = beside(&there, &[object]).with("empty/README", "");
        tree.with_dump("diff empty in")
            .exits(1)
            .prints(&format!("Gained\n\n{subject}"));
        tree.with_dump("diff in empty")
            .succeeds()
            .prints(&format!("Lost\n\n{subject}"));
    }
}

#[test]
fn a_change_cannot_hide_a_gain_by_editing_or_naming_the_dump() {
    let doctored = dump(&[binding("other", "ClusterRole cluster-admin", "User eve")]);
    for base in [config("clusterDump: dump.yaml"), config("")] {
        PullRequest::on(beside(&[], &[]).with("rolecast.yaml", base))
            .with("rolecast.yaml", config("clusterDump: dump.yaml"))
            .with("dump.yaml", &doctored)
            .with("in/b.yaml", admin("eve"))
            .diff()
            .exits(1)
            .prints("in/b.yaml");
    }
}

/// Version 1 of `op` runs in `ops`, may get nodes, and targets `far`.
fn with_operator(spec: Value) -> Tree {
    let owned = |mut object: Value| {
        object["metadata"]["labels"] =
            json!({"olm.owner": "op.v1.0.0", "olm.owner.namespace": "ops"});
        object
    };
    let mut running: Value = serde_yaml::from_str(&subscribed("op", json!({}))).unwrap();
    running["status"] = json!({"installedCSV": "op.v1.0.0", "currentCSV": "op.v2.0.0"});
    let there = [
        running,
        owned(reader("hashed", "nodes")),
        owned(binding(
            "hashed",
            "ClusterRole hashed",
            "ServiceAccount ops/op",
        )),
        group("ops/g", json!({"targetNamespaces": ["far"]})),
    ];
    with_bundle(with_bundle(beside(&there, &[]), 1, "nodes"), 2, "pods")
        .with("in/a.yaml", subscribed("op", spec))
}

#[test]
fn an_install_takes_the_place_of_the_one_that_runs() {
    let may = |tree: &Tree, more: &str| {
        ["nodes", "pods"].map(|resource| {
            tree.with_dump(&format!(
                "can-i get {resource} --as system:serviceaccount:ops:op -f in {more}"
            ))
            .code
                == 0
        })
    };
    let (automatic, manual) = (
        with_operator(json!({"channel": "stable"})),
        with_operator(json!({"channel": "stable", "installPlanApproval": "Manual"})),
    );
    assert_eq!(may(&automatic, "--catalog catalog"), [false, true]);
    assert_eq!(may(&automatic, ""), [true, false]);
    assert_eq!(may(&manual, "--catalog catalog"), [true, false]);
    assert_eq!(
        may(&manual, "--catalog catalog --pin op=op.v2.0.0"),
        [false, true]
    );
    manual
        .with_dump("explain in --catalog catalog")
        .prints("the cluster dump has it")
        .prints("targets far");
}

#[test]
fn under_manual_approval_a_change_of_version_is_unread() {
    let spec = |starting| json!({"channel": "stable", "installPlanApproval": "Manual", "startingCSV": starting});
    let base = with_operator(spec("op.v1.0.0")).with(
        "rolecast.yaml",
        config("clusterDump: dump.yaml, catalog: catalog"),
    );
    PullRequest::on(base)
        .with("in/a.yaml", subscribed("op", spec("op.v2.0.0")))
        .is_unjudged(&["approval"]);
}

#[test]
fn render_stays_a_function_of_git() {
    let tree = with_operator(json!({"channel": "stable"}));
    let alone = tree
        .rolecast("render in --catalog catalog")
        .succeeds()
        .stdout;
    assert_eq!(
        tree.with_dump("render --catalog catalog").succeeds().stdout,
        alone
    );
}

#[test]
fn a_dump_as_ordinary_input_gets_one_note_in_place_of_the_warnings() {
    piped("audit -", dump(&[]))
        .says("pass it with --cluster-dump")
        .hides("overwrite");
}

#[test]
fn a_copied_csv_installs_nothing() {
    let copy = |namespace: &str, sign: &str, value: Value| {
        let mut one = csv("op.v1", &[rule("get", "", "pods")], &[]);
        one["metadata"]["namespace"] = namespace.into();
        let place = if sign == "status" {
            &mut one
        } else {
            &mut one["metadata"]
        };
        place[sign] = value;
        one
    };
    let original = copy(
        "home",
        "annotations",
        json!({"olm.operatorNamespace": "home"}),
    );
    let copies = [
        copy("a", "labels", json!({"olm.copiedFrom": "home"})),
        copy("b", "annotations", json!({"olm.operatorNamespace": "home"})),
        copy("c", "status", json!({"reason": "Copied"})),
    ];
    let all = stream(&copies) + &original.to_string();
    assert_eq!(
        piped("render -", &all).names(),
        piped("render -", original.to_string()).names()
    );
    let report = piped("audit - --format json", &all).succeeds().json();
    assert_eq!(report["unread"], json!([]));
    // A status is dropped when the file is applied, and then it is no copy.
    PullRequest::on(Tree::new())
        .with("a.json", copies[0].to_string())
        .exits(0);
    PullRequest::on(Tree::new())
        .with("a.json", copies[2].to_string())
        .is_unjudged(&["not-deployed"]);
    // OLM installs a bundle whatever its CSV carries.
    let bundle = with_bundle(Tree::new(), 1, "pods");
    bundle.edit(
        "catalog/1/manifests/csv.yaml",
        "metadata:\n",
        "metadata:\n  labels: {olm.copiedFrom: x}\n",
    );
    assert!(!bundle.rolecast("render -n a").names().is_empty());
}

#[test]
fn the_limit_on_keys_and_values_is_for_each_item_of_a_list() {
    let item = |values: usize| format!("- {{kind: Other, x: [{}]}}\n", "1,".repeat(values));
    let last = format!(
        "- {}\n",
        binding("b", "ClusterRole cluster-admin", "User u")
    );
    let list = format!(
        "apiVersion: v1\nitems:\n{}{last}kind: List\n",
        item(800_000).repeat(2)
    );
    piped("can-i get pods --as u -f -", &list).succeeds();
    piped("audit -", format!("{list}items: []\n"))
        .exits(3)
        .prints("`items` twice");
    Tree::new()
        .with("dump.yaml", format!("items:\n{}", item(1_500_000)))
        .with_dump("audit")
        .refuses("more than 1500000 keys and values");
}

#[test]
fn many_holders_of_a_large_role_and_a_small_one_are_judged_as_few_are() {
    let rules: Vec<Value> = (0..2000)
        .map(|number| rule("get", "x.io", &number.to_string()))
        .collect();
    let mut there = vec![rbac("ClusterRole", "large", json!({"rules": rules}))];
    for number in 0..2600 {
        let resource = if number == 7 { "secrets" } else { "pods" };
        there.extend([
            rbac(
                "Role",
                &format!("n{number}/small"),
                json!({"rules": [rule("get", "", resource)]}),
            ),
            binding(&format!("n{number}/a"), "ClusterRole large", "User u"),
            binding(&format!("n{number}/b"), "Role small", "User u"),
        ]);
    }
    let held = [rule("get", "x.io", "1"), rule("get", "", "secrets pods")];
    let tree = Tree::new()
        .with(
            "dump.yaml",
            as_list(&[platform(), there].concat()).to_string(),
        )
        .with("in/a.json", granted("User u", Some("n7"), &held))
        .with("empty/README", "");
    tree.with_dump("audit")
        .prints("can read Secrets in n7")
        .prints("1 finding");
    tree.with_dump("diff empty in")
        .prints("1 permission gained")
        .hides("secrets");
}

#[test]
fn a_copied_mark_hides_no_sweeping_role_and_a_default_scc_shows_only_its_added_users() {
    let metadata = json!({"labels": {"authorization.openshift.io/aggregate-to-basic-user": "true", "kubernetes.io/bootstrapping": "rbac-defaults"}});
    let gathering = json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"authorization.openshift.io/aggregate-to-basic-user": "true"}}]}});
    let tree = beside(
        &[
            rbac(
                "ClusterRole",
                "z",
                json!({"metadata": metadata, "rules": [rule("get", "", "secrets")]}),
            ),
            rbac("ClusterRole", "basic-user", gathering),
            scc(
                "privileged",
                json!({"allowHostPID": true, "users": ["system:admin", "eve"], "groups": ["system:nodes"]}),
            ),
        ],
        &[],
    );
    assert_eq!(
        subjects(tree.with_dump("audit --format json")),
        ["privileged-pods eve", "aggregated-risk basic-user"]
    );
}

#[test]
fn the_gitops_operator_has_the_settings_that_the_dump_shows() {
    let config = json!({"env": [{"name": "ARGOCD_CLUSTER_CONFIG_NAMESPACES", "value": "other,t"}]});
    let running = serde_yaml::from_str(&subscribed(
        "openshift-gitops-operator",
        json!({"config": config}),
    ))
    .unwrap();
    let tree = beside(
        &[running],
        &[object("argoproj.io/v1beta1", "ArgoCD", "t/a", json!({}))],
    );
    tree.with_dump("can-i create clusterrolebindings --as system:serviceaccount:t:a-argocd-application-controller -f in").succeeds().hides("default settings").hides("other");
}
