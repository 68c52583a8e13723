//! OpenShift: the inferred platform, its defaults, Groups, SCCs and the old API group.

use serde_json::{Value, json};

use crate::audit::findings;
use crate::pull_request::*;
use crate::support::*;

pub const SECURITY: &str = "security.openshift.io";
const OAUTH: &str = "system:authenticated:oauth";
const INFERRED: &str = "the platform is OpenShift";

pub fn users(name: &str, members: &[&str]) -> Value {
    object(
        "user.openshift.io/v1",
        "Group",
        name,
        json!({"users": members}),
    )
}

/// One that allows nothing but `fields`.
pub fn scc(name: &str, fields: Value) -> Value {
    let mut whole = json!({
        "allowHostDirVolumePlugin": false, "allowHostIPC": false, "allowHostNetwork": false,
        "allowHostPID": false, "allowHostPorts": false, "allowPrivilegedContainer": false,
        "runAsUser": {"type": "MustRunAsRange"}, "seLinuxContext": {"type": "MustRunAs"},
    });
    for (key, value) in fields.as_object().unwrap() {
        whole[key] = value.clone();
    }
    object(
        "security.openshift.io/v1",
        "SecurityContextConstraints",
        name,
        whole,
    )
}

pub fn namespace(name: &str, labels: Value) -> Value {
    object(
        "v1",
        "Namespace",
        name,
        json!({"metadata": {"labels": labels}}),
    )
}

fn route() -> Value {
    object("route.openshift.io/v1", "Route", "a/site", json!({}))
}

/// The exit status of `can-i`.
fn asks(question: &str, objects: &[Value]) -> i32 {
    piped(&format!("can-i {question} -f -"), stream(objects)).code
}

fn changed(old: &[Value], new: &[Value]) -> PullRequest {
    PullRequest::on(Tree::new().with("a.json", stream(old))).with("a.json", stream(new))
}

/// Each subject that gains, once, and the gravest risk among its gains.
fn gainers(change: &PullRequest) -> Vec<String> {
    let report = change.0.rolecast("diff --base HEAD --format json").json();
    let mut seen = std::collections::BTreeMap::new();
    for gain in list(&report["gained"]) {
        seen.entry(text(&gain["subject"]["name"]))
            .or_insert(text(&gain["risk"]["id"]));
    }
    seen.iter()
        .map(|(name, risk)| format!("{name} {risk}").trim().into())
        .collect()
}

#[test]
fn the_platform_is_inferred_only_from_proof() {
    let subscription =
        |source| serde_yaml::from_str(&subscribed("op", json!({"source": source}))).unwrap();
    let on = |role: &str| binding("b", &format!("ClusterRole {role}"), "User u");
    let is_inferred = |objects: &[Value]| {
        piped("explain -", stream(objects))
            .stdout
            .contains(INFERRED)
    };
    for proof in [
        route(),
        users("g", &[]),
        subscription("redhat-operators"),
        on("sudoer"),
        on("system:image-puller"),
        on("system:openshift:scc:mine"),
        binding("b", "ClusterRole view", &format!("Group {OAUTH}")),
        json!({"apiVersion": "v1", "kind": "List", "items": [route()]}),
    ] {
        assert!(is_inferred(std::slice::from_ref(&proof)), "{proof}");
    }
    let portable = csv(
        "op.v1",
        &[rule("get", "route.openshift.io", "routes")],
        &[rule("use", SECURITY, "securitycontextconstraints=anyuid")],
    );
    for no_proof in [
        vec![portable],
        vec![subscription("operatorhubio-catalog")],
        vec![on("prometheus-k8s")],
        vec![on("system:auth-delegator")],
        vec![on("sudoer"), rbac("ClusterRole", "sudoer", json!({}))],
        vec![object(
            "hive.openshift.io/v1",
            "ClusterImageSet",
            "a",
            json!({}),
        )],
    ] {
        assert!(!is_inferred(&no_proof), "{no_proof:?}");
    }
    piped(
        "explain - --platform kubernetes",
        stream(&[route(), on("sudoer")]),
    )
    .hides(INFERRED)
    .prints("nor Kubernetes'");
}

#[test]
fn each_cluster_has_its_own_platform() {
    let editor = binding("a/b", "ClusterRole edit", "User u");
    let tree = Tree::new()
        .with(
            "rolecast.yaml",
            config("clusters: {east: {inputs: [east]}, west: {inputs: [west]}}"),
        )
        .with("east/a.json", stream(&[editor.clone(), route()]))
        .with("west/a.json", stream(&[editor]));
    let question = "can-i create routes.route.openshift.io -n a --as u --cluster";
    tree.rolecast(&format!("{question} east"))
        .succeeds()
        .says("OpenShift in \"east\"");
    tree.rolecast(&format!("{question} west"))
        .exits(1)
        .hides(INFERRED);
}

#[test]
fn render_takes_nothing_from_an_inference() {
    let che = fixture("che/current/checluster.yaml");
    let tree = Tree::new().with("che.yaml", &che);
    let alone = tree.rolecast("render --all").succeeds().stdout;
    let tree = tree.with("route.json", route().to_string());
    assert_eq!(tree.rolecast("render --all").succeeds().stdout, alone);
    assert_ne!(
        tree.rolecast("render --all --platform openshift")
            .succeeds()
            .stdout,
        alone
    );
    tree.rolecast("explain")
        .prints(INFERRED)
        .hides("the platform is Kubernetes");
}

#[test]
fn an_inference_that_a_change_brings_hides_no_gain() {
    // On OpenShift, that group is cluster-admin already.
    let sneaked = binding(
        "b",
        "ClusterRole cluster-admin",
        "Group system:cluster-admins",
    );
    let viewer = binding("v", "ClusterRole edit", "User u");
    changed(
        std::slice::from_ref(&viewer),
        &[viewer.clone(), sneaked.clone()],
    )
    .exits(1);
    changed(&[route()], &[route(), sneaked]).diff().exits(0);
    changed(std::slice::from_ref(&viewer), &[viewer.clone(), route()]).exits(0);
}

#[test]
fn openshifts_roles_are_known() {
    let new = [
        binding("sudo", "ClusterRole sudoer", "Group ops"),
        binding(
            "priv",
            "ClusterRole system:openshift:scc:privileged",
            "ServiceAccount tools/agent",
        ),
    ];
    assert_eq!(
        findings(&stream(&new), ""),
        [
            "becomes-admin critical",
            "impersonate critical",
            "privileged-pods high"
        ]
    );
    assert_eq!(
        gainers(&changed(&[], &new)),
        ["agent privileged-pods", "ops impersonate"]
    );
    let reader = [
        binding("b", "ClusterRole cluster-reader", "User u"),
        route(),
    ];
    assert_eq!(
        [
            asks("list nodes --as u", &reader),
            asks("list secrets --as u", &reader)
        ],
        [0, 1]
    );
    piped("who-can get pods -f -", stream(&reader))
        .prints("By OpenShift's default policy")
        .prints("most accounts of OpenShift's own operators");
}

#[test]
fn a_question_takes_openshifts_words() {
    let given = [route(), binding("a/b", "ClusterRole edit", "User u")];
    for (question, status) in [
        ("create dc -n a", 0),
        ("create builds -n a", 0),
        ("create builds/docker -n b", 0),
        ("create builds/custom -n b", 1),
        ("get pods/docker -n a", 0),
        ("get imagestreams/layers -n a", 0),
        ("get users/~", 0),
        ("impersonate users", 1),
        ("create roles -n a", 1),
        ("get consoles", 2),
        ("create projectrequests", 0),
    ] {
        assert_eq!(
            asks(&format!("{question} --as u"), &given),
            status,
            "{question}"
        );
    }
    assert_eq!(
        asks(
            "create projectrequests --as system:serviceaccount:a:b",
            &given
        ),
        1
    );
    piped(
        "can-i use scc/restricted-v2 -n a --as u -f -",
        stream(&given),
    )
    .succeeds()
    .hides("warning");
}

#[test]
fn every_namespace_has_three_bindings_unless_the_input_has_that_name() {
    let deployer = "create pods -n a --as system:serviceaccount:a:deployer";
    let puller = "get imagestreams/layers --as system:serviceaccount:a:any -n";
    assert_eq!(
        [deployer, &format!("{puller} a"), &format!("{puller} b")].map(|one| asks(one, &[route()])),
        [0, 0, 1]
    );
    let mut own = binding(
        "a/system:deployers",
        "ClusterRole system:deployer",
        "ServiceAccount a/deployer",
    );
    changed(&[route()], &[route(), own.clone()]).exits(0);
    own["subjects"] = json!([]);
    assert_eq!(asks(deployer, std::slice::from_ref(&own)), 1);
    changed(&[route(), own], &[route()])
        .diff()
        .exits(1)
        .prints("ServiceAccount a/deployer");
}

#[test]
fn a_default_is_replaced_only_with_autoupdate_off() {
    let emptied = |autoupdate: &str| {
        let mut one = binding(
            "self-provisioners",
            "ClusterRole self-provisioner",
            "User u",
        );
        one["subjects"] = json!([]);
        one["metadata"]["annotations"] =
            json!({"rbac.authorization.kubernetes.io/autoupdate": autoupdate});
        [one, route()]
    };
    let question = "can-i create projectrequests --as u -f -";
    piped(question, stream(&emptied("false")))
        .exits(1)
        .hides("warning");
    piped(question, stream(&emptied("true")))
        .succeeds()
        .says("would overwrite");
    let protected = json!({"metadata": {"annotations": {"openshift.io/reconcile-protect": "true"}}, "roleRef": {"name": "self-provisioner"}});
    piped(
        question,
        old("ClusterRoleBinding", "self-provisioners", protected).to_string(),
    )
    .exits(1);
    changed(&[route()], &emptied("false"))
        .exits(0)
        .prints("Lost");
    for restored in [&[route()][..], &emptied("true")] {
        assert_eq!(gainers(&changed(&emptied("false"), restored)), [OAUTH]);
    }
}

#[test]
fn what_aggregates_into_openshifts_roles_is_named_once() {
    let labelled = |label: &str| {
        let fields =
            json!({"metadata": {"labels": {label: "true"}}, "rules": [rule("get", "", "secrets")]});
        [rbac("ClusterRole", "more", fields), route()]
    };
    let subjects = |label| {
        let report = piped("audit - --format json", stream(&labelled(label))).json();
        let found = list(&report["findings"]).iter();
        found
            .map(|one| format!("{} {}", text(&one["id"]), text(&one["subject"]["name"])))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        subjects("rbac.authorization.k8s.io/aggregate-to-view"),
        ["aggregated-risk view"]
    );
    assert_eq!(
        subjects("rbac.authorization.k8s.io/aggregate-to-cluster-reader"),
        ["aggregated-risk cluster-reader"]
    );
    assert_eq!(
        subjects("storage.openshift.io/aggregate-to-storage-admin"),
        ["aggregated-risk storage-admin"]
    );
    let to_everyone = "authorization.openshift.io/aggregate-to-basic-user";
    assert_eq!(
        subjects(to_everyone),
        [
            "read-secrets system:authenticated",
            "aggregated-risk basic-user"
        ]
    );
    assert_eq!(asks("get secrets --as anybody", &labelled(to_everyone)), 0);
}

#[test]
fn a_new_member_gains_what_the_group_holds() {
    let with = |members| {
        [
            binding("b", "ClusterRole cluster-admin", "Group ops"),
            users("ops", members),
        ]
    };
    let joined = changed(&with(&["a"]), &with(&["a", "b", "c"]));
    joined
        .exits(1)
        .prints("User b\n  and likewise the users: c\n")
        .prints("as a member of Group ops");
    joined
        .audit()
        .prints("a new member, by joining Group ops")
        .hides("User a");
    assert_eq!(gainers(&joined), ["b cluster-admin", "c cluster-admin"]);
    changed(&with(&["a", "b"]), &with(&["b", "a"]))
        .exits(0)
        .prints("No change");
    changed(&with(&["a", "b"]), &with(&["a"]))
        .exits(0)
        .prints("Lost\n\nUser b");
    assert_eq!(
        ["b", "B", "c"].map(|user| asks(&format!("get secrets --as {user}"), &with(&["b"]))),
        [0, 1, 1]
    );
}

#[test]
fn a_member_gains_only_what_it_lacked() {
    let with = |members: &[&str]| {
        [
            binding("b", "ClusterRole edit", "Group ops"),
            users("ops", members),
            binding("c", "ClusterRole admin", "Group leads"),
            users("leads", &["lead"]),
            binding("d", "ClusterRole admin", "User own"),
        ]
    };
    changed(&with(&[]), &with(&["lead", "own"])).exits(0);
    assert_eq!(
        gainers(&changed(&with(&[]), &with(&["lead", "new", "own"]))).len(),
        1
    );
}

#[test]
fn every_report_names_the_members() {
    let given = stream(&[
        binding("b", "ClusterRole cluster-admin", "Group ops"),
        users("ops", &["a", "b"]),
    ]);
    for command in ["explain -", "who-can get secrets -f -"] {
        piped(command, &given).prints("Group ops\n  members: a, b\n");
    }
    piped("audit -", &given).prints("users: a, b");
    piped("explain - --format markdown", &given).prints("members: `a`, `b`");
    piped("explain - --format mermaid", &given).prints("-. member .->");
    let report = piped("who-can get secrets --format json -f -", &given).json();
    let named = |name: &str| {
        list(&report["subjects"])
            .iter()
            .find(|one| one["name"] == name)
            .unwrap()
    };
    assert_eq!(named("ops")["members"], json!(["a", "b"]));
    assert_eq!(
        [&named("b")["kind"], &named("b")["source"]["step"]],
        ["User", "as a member of Group ops"]
    );
}

#[test]
fn groups_do_not_nest_and_hold_no_accounts() {
    let account = "system:serviceaccount:a:b";
    let given = [
        binding("b", "ClusterRole cluster-admin", "Group ops"),
        users("ops", &["inner", account]),
        users("inner", &["u"]),
        users("system:masters", &["eve"]),
    ];
    assert_eq!(
        ["u", account, "eve"].map(|user| asks(&format!("get secrets --as {user}"), &given)),
        [1, 1, 1]
    );
    changed(&[], &given[3..]).is_unjudged(&["invalid-object"]);
    let null = object(
        "user.openshift.io/v1",
        "Group",
        "empty",
        json!({"users": null}),
    );
    changed(&[], &[null]).exits(0);
}

#[test]
fn a_new_member_is_unread_where_the_groups_rights_are_not_all_known() {
    let unbound = |members| [users("ops", members)];
    changed(&unbound(&["a"]), &unbound(&["a", "b"])).is_unjudged(&["unbound-group"]);
    changed(&unbound(&["a", "b"]), &unbound(&["a"])).exits(0);
    let unknown = |members| {
        [
            users("ops", members),
            binding("b", "ClusterRole elsewhere", "Group ops"),
        ]
    };
    changed(&unknown(&["a"]), &unknown(&["a", "b"])).is_unjudged(&["unknown-role"]);
}

#[test]
fn an_scc_is_rated_by_its_fields() {
    let rating = |fields: Value| {
        let mut given = scc("mine", fields);
        given["users"] = json!(["u"]);
        findings(&given.to_string(), "").join(", ")
    };
    for fields in [
        json!({"allowPrivilegedContainer": true}),
        json!({"allowHostDirVolumePlugin": true}),
        json!({"allowHostPID": true}),
        json!({"allowedCapabilities": ["*"]}),
        json!({"defaultAddCapabilities": ["cap_sys_admin"]}),
        json!({"allowHostNetwork": true}),
        json!({"allowHostPorts": true}),
        json!({"allowHostIPC": true}),
        json!({"seLinuxContext": {"type": "RunAsAny"}}),
        json!({"allowedUnsafeSysctls": ["net.*"]}),
        json!({"allowedCapabilities": ["BPF"]}),
    ] {
        assert_eq!(rating(fields.clone()), "privileged-pods high", "{fields}");
    }
    for user in [
        json!({"type": "RunAsAny"}),
        json!({"type": "MustRunAs", "uid": 0}),
        json!({"type": "MustRunAsRange", "uidRangeMin": 0, "uidRangeMax": 9}),
    ] {
        assert_eq!(rating(json!({"runAsUser": user})), "root-pods medium");
        assert_eq!(
            rating(json!({"runAsUser": user, "userNamespaceLevel": "RequirePodLevel"})),
            ""
        );
    }
    assert_eq!(
        rating(
            json!({"volumes": ["*"], "allowedCapabilities": ["NET_BIND_SERVICE"], "defaultAddCapabilities": null})
        ),
        ""
    );
}

#[test]
fn an_scc_is_had_by_its_lists_or_by_use() {
    let given = [
        scc(
            "mine",
            json!({"allowHostPID": true, "users": ["system:serviceaccount:a:listed"], "groups": ["ops"]}),
        ),
        users("ops", &["member"]),
        rbac(
            "Role",
            "a/r",
            json!({"rules": [rule("use", SECURITY, "securitycontextconstraints=mine,absent")]}),
        ),
        binding("a/b", "Role r", "User bound"),
    ];
    let may =
        |user: &str, namespace| asks(&format!("use scc/mine --as {user} -n {namespace}"), &given);
    assert_eq!(
        [
            may("system:serviceaccount:a:listed", "z"),
            may("member", "z"),
            may("bound", "a"),
            may("bound", "z"),
            may("other", "a")
        ],
        [0, 0, 0, 1, 1]
    );
    assert_eq!(findings(&stream(&given), ""), ["privileged-pods high"; 3]);
    piped("audit -", stream(&given)).prints("the SCC \"absent\" may be used");
    let to_all = scc("mine", json!({"allowHostPID": true, "groups": [OAUTH]}));
    assert_eq!(
        findings(&to_all.to_string(), ""),
        ["privileged-pods high", "everyone-subject high"]
    );
}

#[test]
fn an_edit_into_a_graver_class_is_a_gain_for_all_who_may_use_it() {
    let with = |mut fields: Value| {
        fields["users"] = json!(["listed"]);
        let role = rbac(
            "Role",
            "a/r",
            json!({"rules": [rule("use", SECURITY, "securitycontextconstraints=mine")]}),
        );
        [
            scc("mine", fields),
            role,
            binding("a/b", "Role r", "User bound"),
            binding("c", "ClusterRole cluster-admin", "User admin"),
        ]
    };
    let [harmless, root, host, node] = [
        json!({}),
        json!({"runAsUser": {"type": "RunAsAny"}}),
        json!({"allowHostPorts": true}),
        json!({"allowHostPID": true}),
    ]
    .map(with);
    assert_eq!(
        gainers(&changed(&harmless, &root)),
        ["bound root-pods", "listed root-pods"]
    );
    changed(&root, &host)
        .exits(1)
        .prints("the SCC mine, which gives pods parts of the host");
    assert_eq!(
        gainers(&changed(&host, &node)),
        ["bound privileged-pods", "listed privileged-pods"]
    );
    changed(&host, &node).exits(1);
    changed(&node, &host).exits(0);
    changed(&node, &root).diff().exits(0).prints("Lost");
    changed(&node, &with(json!({"allowHostPID": true, "priority": 9}))).exits(0);
}

#[test]
fn an_edit_of_a_default_scc_reaches_those_whom_the_platform_gives_it() {
    let opened = changed(
        &[route()],
        &[
            route(),
            scc("restricted-v2", json!({"allowPrivilegedContainer": true})),
        ],
    );
    opened.exits(1);
    assert_eq!(
        gainers(&opened),
        [
            "olm-operator-serviceaccount privileged-pods",
            "system:authenticated privileged-pods"
        ]
    );
    changed(
        &[route()],
        &[route(), scc("restricted", json!({"allowHostPID": true}))],
    )
    .is_unjudged(&["clusters"]);
    // Only a list of users, which leaves the fields of the existing one as they are.
    let patch = object(
        "security.openshift.io/v1",
        "SecurityContextConstraints",
        "privileged",
        json!({"users": ["eve"]}),
    );
    assert_eq!(
        gainers(&changed(&[route()], &[route(), patch])),
        ["eve privileged-pods"]
    );
}

#[test]
fn pods_are_graver_where_scc_admission_is_off() {
    let runs_pods = |namespace| granted("User u", Some(namespace), &[rule("create", "", "pods")]);
    let labelled = |level: &str| namespace("low", json!({"openshift.io/run-level": level}));
    for (given, flags, expected) in [
        (
            runs_pods("default"),
            "--platform openshift",
            "write-workloads high",
        ),
        (
            runs_pods("kube-public"),
            "--platform openshift",
            "write-workloads high",
        ),
        (runs_pods("default"), "", "write-workloads medium"),
        (
            runs_pods("low") + &stream(&[labelled("1")]),
            "",
            "write-workloads high, privileged-pods high, run-level high",
        ),
        (
            runs_pods("low") + &stream(&[labelled("2")]),
            "",
            "write-workloads medium",
        ),
        (
            runs_pods("low") + &stream(&[labelled("0")]),
            "--platform kubernetes",
            "write-workloads medium",
        ),
    ] {
        assert_eq!(
            findings(&given, flags).join(", "),
            expected,
            "{given} {flags}"
        );
    }
    changed(&[labelled("")], &[labelled("0")]).exits(1);
}

fn old(kind: &str, name: &str, fields: Value) -> Value {
    object("authorization.openshift.io/v1", kind, name, fields)
}

#[test]
fn a_binding_of_the_old_group_is_converted() {
    let local = rbac(
        "Role",
        "a/view",
        json!({"rules": [rule("get", "", "secrets")]}),
    );
    let may = |fields: Value, question: &str| {
        asks(
            &format!("{question} -n a"),
            &[local.clone(), old("RoleBinding", "a/b", fields)],
        ) == 0
    };
    let subjects = json!([{"kind": "SystemUser", "name": "u"}, {"kind": "SystemGroup", "name": "g"}, {"kind": "ServiceAccount", "name": "s"}]);
    let by_kind = json!({"roleRef": {"kind": "Role", "name": "view"}, "subjects": subjects, "userNames": null});
    for who in [
        "--as u",
        "--as x --as-group g",
        "--as system:serviceaccount:a:s",
    ] {
        assert!(
            may(by_kind.clone(), &format!("get pods {who}"))
                && !may(by_kind.clone(), &format!("get secrets {who}")),
            "{who}"
        );
    }
    let in_namespace = |namespace| json!({"roleRef": {"name": "view", "namespace": namespace}, "subjects": subjects});
    assert!(
        may(in_namespace("a"), "get secrets --as u")
            && !may(in_namespace("other"), "get secrets --as u")
    );
    let by_names =
        |names| json!({"roleRef": {"name": "view"}, "subjects": subjects, "userNames": names});
    assert!(may(
        by_names(json!(["system:serviceaccount:b:n"])),
        "get pods --as system:serviceaccount:b:n"
    ));
    assert!(!may(by_names(json!([])), "get pods --as u"));
    for api_version in ["authorization.openshift.io/v1", "v1"] {
        let fields = json!({"roleRef": {"name": "cluster-admin"}, "groupNames": ["ops"]});
        let added = changed(
            &[],
            &[object(api_version, "ClusterRoleBinding", "x", fields)],
        );
        assert_eq!(gainers(&added), ["ops cluster-admin"]);
    }
}

#[test]
fn a_rule_of_the_old_group_is_converted() {
    let may = |rule: Value, question: &str| {
        let given = [
            old("ClusterRole", "r", json!({"rules": [rule]})),
            binding("b", "ClusterRole r", "User u"),
        ];
        asks(&format!("{question} --as u"), &given) == 0
    };
    assert!(may(
        json!({"verbs": ["*"], "resources": ["*"]}),
        "delete deployments"
    ));
    for core in [
        json!({"verbs": ["*"], "resources": ["*"], "apiGroups": []}),
        json!({"verbs": ["delete"], "resources": ["*"]}),
    ] {
        assert!(may(core.clone(), "delete pods") && !may(core, "delete deployments"));
    }
    let mixed = json!({"verbs": ["get"], "resources": ["pods"], "nonResourceURLs": ["/x"], "attributeRestrictions": null});
    assert!(may(mixed.clone(), "get pods") && may(mixed, "get /x"));
    assert!(!may(
        json!({"verbs": ["get"], "resources": ["pods"], "attributeRestrictions": {}}),
        "get pods"
    ));
}

#[test]
#[ignore = "needs kustomize"]
fn a_group_or_an_scc_that_another_top_uses_is_unread_when_it_grows() {
    let tops = || {
        let rights = [
            binding("c", "ClusterRole cluster-admin", "Group ops"),
            binding("d", "ClusterRole system:openshift:scc:mine", "User u"),
        ];
        PullRequest::on(
            Tree::new()
                .with(
                    "people/kustomization.yaml",
                    "resources: [group.yaml, b.yaml, scc.yaml]\n",
                )
                .with("people/group.yaml", yaml(&users("ops", &["a"])))
                .with("people/scc.yaml", yaml(&scc("mine", json!({}))))
                .with(
                    "people/b.yaml",
                    yaml(&binding("b", "ClusterRole system:discovery", "Group ops")),
                )
                .with("rights/kustomization.yaml", "resources: [a.yaml]\n")
                .with("rights/a.yaml", rights.map(|one| yaml(&one)).join("---\n")),
        )
    };
    tops()
        .with("people/group.yaml", yaml(&users("ops", &["a", "b"])))
        .is_unjudged(&["clusters"]);
    tops()
        .with(
            "people/scc.yaml",
            yaml(&scc("mine", json!({"allowHostPID": true}))),
        )
        .is_unjudged(&["clusters"]);
}

#[test]
fn an_override_of_a_default_role_does_not_pass_for_want_of_other_proof() {
    let role = |name: &str, autoupdate: &str| {
        let annotations = json!({"rbac.authorization.kubernetes.io/autoupdate": autoupdate});
        [rbac(
            "ClusterRole",
            name,
            json!({"metadata": {"annotations": annotations}, "rules": [rule("*", "*", "*")]}),
        )]
    };
    changed(&[], &role("system:openshift:scc:restricted-v2", "true")).exits(1);
    changed(&[], &role("self-provisioner", "false")).exits(1);
    changed(&[], &role("cluster-status", "true")).is_unjudged(&["platform"]);
    changed(&[], &role("own", "false")).exits(0);
}

#[test]
fn a_project_and_the_plain_v1_forms_count() {
    let project = object(
        "project.openshift.io/v1",
        "Project",
        "a",
        json!({"metadata": {"labels": {"openshift.io/run-level": "0"}}}),
    );
    changed(&[], &[project]).exits(1);
    let bound = binding("b", "ClusterRole cluster-admin", "Group ops");
    for mut given in [
        users("ops", &["eve"]),
        scc("mine", json!({"allowHostPID": true, "users": ["eve"]})),
    ] {
        given["apiVersion"] = "v1".into();
        changed(std::slice::from_ref(&bound), &[bound.clone(), given])
            .exits(1)
            .prints("User eve");
    }
}
