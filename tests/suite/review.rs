//! `explain`, `diff`, `can-i` and `who-can`.

use rolecast::internals::{Answer, Authorizer, Baseline, Question, What};
use serde_json::{Value, json};

use crate::policies::{self, GROUPS, NAMES, RESOURCES, URLS, VERBS};
use crate::support::*;

/// Every request that the vocabulary can tell apart: its own values, and one that no rule names.
fn every_question(id: &str) -> Vec<Question> {
    let with_other = |values: &[&str]| {
        values
            .iter()
            .chain(&["other"])
            .map(|value| value.to_string())
            .collect::<Vec<_>>()
    };
    let mut questions = Vec::new();
    for verb in with_other(&VERBS) {
        questions.extend(with_other(&URLS).into_iter().map(|url| Question {
            verb: verb.clone(),
            what: What::Url(url),
            namespace: None,
        }));
        for namespace in [None, Some(format!("{id}-east")), Some(format!("{id}-west"))] {
            for group in with_other(&GROUPS) {
                for resource in with_other(&RESOURCES) {
                    let what = |name| What::Resource {
                        group: group.clone(),
                        resource: resource.clone(),
                        name,
                    };
                    questions.extend(with_other(&NAMES).into_iter().map(|name| Question {
                        verb: verb.clone(),
                        what: what(name),
                        namespace: namespace.clone(),
                    }));
                }
            }
        }
    }
    questions
}

#[test]
fn diff_reports_a_gain_exactly_when_some_request_is_newly_allowed() {
    let (questions, mut gains) = (every_question("p"), 0);
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let old = policies::policy(&mut random, "p");
        let (mut new, replaced) = (old.clone(), random.usize(..old.len()));
        let replacement = policies::policy(&mut random, "p").swap_remove(replaced);
        new[replaced] = replacement;
        let (old, new) = (
            policies::judged(&stream(&old)),
            policies::judged(&stream(&new)),
        );
        let baseline = Baseline::default();
        let (before, after) = (
            Authorizer::new(&old, &baseline).unwrap(),
            Authorizer::new(&new, &baseline).unwrap(),
        );
        // Another account of the namespace stands for a gain of the namespace's group.
        let askers = policies::askers("p")
            .into_iter()
            .chain([("system:serviceaccount:p-east:other".into(), vec![])]);
        let is_newly_allowed = askers.into_iter().any(|(user, groups)| {
            questions.iter().any(|question| {
                matches!(question.can(&after, &user, &groups), Answer::Yes(_))
                    && matches!(question.can(&before, &user, &groups), Answer::No)
            })
        });
        assert_eq!(
            !rolecast::internals::gained(&before, &after)
                .unwrap()
                .is_empty(),
            is_newly_allowed,
            "seed {seed}"
        );
        gains += usize::from(is_newly_allowed);
    }
    assert!((12..=48).contains(&gains), "{gains}");
}

fn diff(old: &str, new: &str, flags: &str) -> Run {
    Tree::new()
        .with("old.json", old)
        .with("new.json", new)
        .rolecast(&format!("diff old.json new.json {flags}"))
}

/// Each gain as `namespace verbs group resource names`.
fn gains(old: &str, new: &str) -> Vec<String> {
    let run = diff(old, new, "--format json");
    let describe = |gain: &Value| {
        let words = |key| {
            list(&gain[key])
                .iter()
                .map(text)
                .collect::<Vec<_>>()
                .join(",")
        };
        let fields = [
            text(&gain["namespace"]),
            &words("verbs"),
            text(&gain["apiGroup"]),
            text(&gain["resource"]),
            &words("resourceNames"),
        ]
        .join(" ");
        fields.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let gains: Vec<String> = list(&run.json()["gained"]).iter().map(describe).collect();
    assert_eq!(run.code, i32::from(!gains.is_empty()));
    gains
}

#[test]
fn diff_knows_wildcards_names_scope_and_groups() {
    let user = |namespace, rules: &[Value]| granted("User u", namespace, rules);
    let pods = [rule("get", "", "pods")];
    assert_eq!(
        gains(
            &user(None, &pods),
            &user(None, &[rule("get list", "", "pods secrets")])
        ),
        ["get,list secrets", "list pods"]
    );
    assert_eq!(
        gains(
            &user(
                None,
                &[rule(
                    "get list watch create update patch delete",
                    "",
                    "pods"
                )]
            ),
            &user(None, &[rule("*", "", "pods")])
        ),
        ["* pods"]
    );
    assert_eq!(
        gains(
            &user(None, &[rule("get", "", "pods=a")]),
            &user(None, &[rule("get", "", "pods=a,b")])
        ),
        ["get pods b"]
    );
    assert_eq!(
        gains(&user(Some("a"), &pods), &user(None, &pods)),
        ["get pods"]
    );
    assert_eq!(
        gains(&user(Some("a"), &pods), &user(Some("b"), &pods)),
        ["b get pods"]
    );
    assert_eq!(
        gains("", &user(None, &[pods[0].clone(), rule("get", "", "pods")])),
        ["get pods"]
    );
    for old in [
        user(None, &[rule("*", "*", "*")]),
        granted("Group system:authenticated", None, &pods),
    ] {
        assert_eq!(gains(&old, &user(Some("a"), &pods)), [""; 0]);
    }
    let aggregated = rbac(
        "ClusterRole",
        "more",
        json!({"metadata": {"labels": {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}}, "rules": [rule("get", "x.io", "things")]}),
    );
    let gained = diff("", &aggregated.to_string(), "--format json")
        .exits(1)
        .json();
    assert_eq!(
        list(&gained["gained"])
            .iter()
            .map(|gain| text(&gain["subject"]["name"]))
            .collect::<Vec<_>>(),
        ["admin", "edit"]
    );
}

#[test]
fn a_version_bump_and_a_rendered_folder_are_no_change() {
    let version = |name| {
        csv(
            name,
            &[rule("get", "", "pods")],
            &[rule("get", "", "nodes")],
        )
    };
    let mut bumped = version("demo.v2.0.0");
    bumped["metadata"]["annotations"] =
        json!({"operatorframework.io/suggested-namespace": "elsewhere"});
    diff(&version("demo.v1.0.0").to_string(), &bumped.to_string(), "")
        .succeeds()
        .prints("No change");
    for flags in ["", "--all"] {
        let tree = Tree::new()
            .with_fixture("in", "all-systems")
            .with_fixture("in/plain", "plain");
        tree.shell(&format!(
            "rolecast render in --out rbac {flags} && rolecast render in {flags} > rbac.yaml"
        ))
        .succeeds();
        for sides in ["rbac in", "in rbac", "rbac.yaml in", "rbac rbac.yaml"] {
            tree.rolecast(&format!("diff {sides}"))
                .succeeds()
                .prints("No change");
        }
    }
}

#[test]
fn a_huge_rule_is_never_multiplied_out() {
    let many = |prefix: &str, count: usize| {
        (0..count)
            .map(|number| format!("{prefix}{number}"))
            .collect::<Vec<_>>()
    };
    let huge = |count| {
        granted(
            "User u",
            None,
            &[
                json!({"apiGroups": many("g", count), "resources": many("r", count), "verbs": many("v", count)}),
            ],
        )
    };
    let run = diff(&huge(3000), &huge(3001), "--format json").exits(1);
    assert!(
        run.stdout.len() < 2_000_000
            && run.stdout.contains("\"g3000\"")
            && run.stdout.contains("\"v3000\"")
    );
    diff(&huge(3001), &huge(3000), "").succeeds();
    piped("audit -", huge(3000)).succeeds();
    piped("explain -", huge(3000))
        .succeeds()
        .prints("and 2940 more");

    let mut random = fastrand::Rng::with_seed(3);
    let mut half = |prefix| {
        many(prefix, 400)
            .into_iter()
            .filter(|_| random.bool())
            .collect::<Vec<_>>()
    };
    let tangle: Vec<Value> = (0..24)
        .map(|_| json!({"apiGroups": half("g"), "resources": half("r"), "verbs": half("v")}))
        .collect();
    diff(&granted("User u", None, &tangle), &huge(400), "").refuses("limit for comparing rules");
}

#[test]
fn base_uses_that_revisions_whole_tree_and_config() {
    let tree = Tree::new()
        .with_fixture("catalog", "catalog")
        .with_fixture("hosts/team", "hosts/flux");
    tree.shell("git init -q && git add . && git commit -qm one")
        .succeeds();
    let in_team = |arguments| rolecast_in(&tree.path().join("hosts/team"), arguments);
    in_team("diff --base HEAD").succeeds().prints("No change");
    in_team("audit --base HEAD --fail-on low")
        .succeeds()
        .prints("No findings");
    tree.edit(
        "hosts/team/rolecast.yaml",
        "  out:",
        "  pin: {beacon: beacon.v1.1.0}\n  out:",
    );
    in_team("diff --base HEAD").exits(1).prints("secrets");
    in_team("audit --base HEAD --fail-on medium")
        .exits(1)
        .prints("read-secrets");
    tree.write("hosts/team/new/rbac.yaml", fixture("plain/rbac.yaml"));
    in_team("diff --base HEAD new")
        .exits(1)
        .prints("Group support");
    tree.shell("git add . && git commit -qm two && rm -r hosts/team/new")
        .succeeds();
    in_team("diff --base HEAD new")
        .succeeds()
        .prints("HEAD:new/rbac.yaml");
    in_team("diff --base HEAD never").refuses("never");
    in_team("diff --base=--output=x").refuses("is a revision");
}

#[test]
fn can_i_speaks_kubectls_words() {
    let ask = |question: &str| {
        rolecast(&format!(
            "can-i {question} -f fixtures/plain -f fixtures/olm --as pat --as-group support"
        ))
    };
    ask("get pods -n coast")
        .succeeds()
        .prints("yes\n")
        .prints("RoleBinding support")
        .prints("fixtures/plain/rbac.yaml:8");
    for allowed in [
        "get po/web -n coast",
        "get pods/log -n coast",
        "get Pod/web --subresource log -n coast",
        "get secrets/status-page -n coast",
        "get /healthz",
    ] {
        ask(allowed).succeeds();
    }
    for denied in [
        "get pods",
        "get pods/exec -n coast",
        "get secrets -n coast",
        "* pods -n coast",
        "get forecasts -n coast",
        "get deployments.v1.apps",
        "get /metrics",
    ] {
        assert_eq!(ask(denied).exits(1).stdout, "no\n");
    }
    ask("get podz").refuses("resource.group");
    ask("list nodes -n coast").says("cluster-scoped");
    rolecast(
        "can-i create cronjobs -n coast --as system:serviceaccount:tides:tides -f fixtures/olm",
    )
    .succeeds()
    .prints("copied to a target");
    rolecast("can-i delete nodes --as a --as-group system:masters -f fixtures/plain").succeeds();
    let twice = granted(
        "User u",
        None,
        &[rule("get", "a.io", "things"), rule("get", "b.io", "things")],
    );
    piped("can-i get things --as u -f -", &twice).refuses("several API groups");
    piped("can-i get things.b.io --as u -f -", &twice).succeeds();
}

#[test]
fn who_can_gives_each_subject_its_scope_and_name_limits() {
    let subjects = |question: &str| {
        list(
            &rolecast(&format!(
                "who-can {question} -f fixtures/plain --format json"
            ))
            .succeeds()
            .json()["subjects"],
        )
        .to_vec()
    };
    let support = |question| {
        subjects(question)
            .into_iter()
            .find(|subject| subject["name"] == "support")
    };
    let limited = support("get secrets").unwrap();
    assert_eq!(
        (
            text(&limited["scope"]),
            &limited["resourceNames"],
            &limited["source"]["line"]
        ),
        ("coast", &json!(["status-page"]), &json!(11))
    );
    assert_eq!(
        [
            support("get secrets/other"),
            support("get pods -n elsewhere")
        ],
        [None, None]
    );
    assert!(
        subjects("get secrets")
            .iter()
            .any(|subject| subject["name"] == "system:masters")
    );
}

#[test]
fn explain_names_the_file_line_and_step_behind_each_permission() {
    let explained =
        rolecast("explain fixtures/subscription --catalog fixtures/catalog --format json")
            .succeeds()
            .json();
    let installs: Vec<_> = list(&explained["installs"])
        .iter()
        .map(|install| [&install["kind"], &install["name"], &install["csv"]].map(text))
        .collect();
    assert_eq!(
        installs,
        [
            ["Subscription", "beacon-stable-example-olm", "beacon.v1.1.0"],
            ["Subscription", "harbour", "harbour.v2.0.0"]
        ]
    );
    let secrets = list(&explained["subjects"][0]["permissions"])
        .iter()
        .find(|permission| permission["resource"] == "secrets")
        .unwrap();
    let source = &secrets["source"];
    let file = std::fs::read_to_string(root().join(text(&source["file"]))).unwrap();
    assert!(
        file.lines()
            .nth(source["line"].as_u64().unwrap() as usize)
            .unwrap()
            .contains("secrets")
    );
    assert_eq!(
        source["step"],
        "permissions of beacon.v1.1.0, promoted to cluster scope by OperatorGroup port"
    );
    assert!(
        !explained
            .to_string()
            .contains("system:kube-controller-manager")
    );
}

#[test]
fn reports_fit_80_columns_and_have_no_colour_in_a_pipe() {
    for arguments in [
        "explain fixtures/all-systems",
        "audit fixtures/all-systems",
        "diff fixtures/olm fixtures/all-systems",
        "who-can get secrets -f fixtures/all-systems",
    ] {
        let output = rolecast(arguments).hides("\x1b").stdout;
        assert!(
            output.lines().count() > 10
                && output.lines().all(|line| line.len() <= 80
                    || line.contains("--> ")
                    || line.contains("- {id: ")),
            "{output}"
        );
    }
    let forced = |no_colour| {
        run(
            command(ROLECAST, root())
                .args(["audit", "fixtures/olm"])
                .env("CLICOLOR_FORCE", "1")
                .env("NO_COLOR", no_colour),
            "",
        )
    };
    forced("").prints("\x1b[");
    forced("1").hides("\x1b[");
}

#[test]
fn the_inputs_text_stays_text_in_every_format() {
    let hostile = "x|`<img src=a>\"]\n# @all [l](u) {0}\x1b[2J\u{202e}";
    let manifests = granted(
        &format!("User {hostile}"),
        None,
        &[
            json!({"apiGroups": [hostile, ""], "resources": [hostile, "secrets"], "verbs": [hostile, "get"]}),
        ],
    );
    for arguments in [
        "explain -",
        "audit -",
        "who-can get secrets -f -",
        "explain - --format markdown",
        "explain - --format mermaid",
    ] {
        piped(arguments, &manifests)
            .succeeds()
            .hides("\x1b")
            .hides("\u{202e}")
            .hides("\n# @");
    }
    for format in ["markdown", "mermaid"] {
        piped(&format!("explain - --format {format}"), &manifests)
            .hides("<img")
            .hides("x|")
            .hides("@all")
            .hides("[l]")
            .hides(">\"]");
    }
    let sarif = piped("audit - --format sarif", &manifests).json();
    assert!(text(&sarif["runs"][0]["results"][0]["message"]["text"]).contains("\\[l\\](u) {{0}}"));
}

#[test]
fn built_in_rules_that_the_input_aggregates_are_gains() {
    let into_view = json!({"labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    let selecting = json!({"clusterRoleSelectors": [{"matchLabels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}]});
    for role in [
        rbac(
            "ClusterRole",
            "middle",
            json!({"metadata": into_view, "aggregationRule": selecting}),
        ),
        rbac(
            "ClusterRole",
            "cluster-admin",
            json!({"metadata": into_view}),
        ),
    ] {
        assert!(gains("", &role.to_string()).contains(&"* * *".into()));
        piped("audit -", role.to_string())
            .exits(1)
            .prints("critical[aggregated-risk]")
            .prints("<stdin>:1");
    }
}

#[test]
fn only_an_operators_own_condition_is_no_change() {
    let role = rbac(
        "Role",
        "a/victim.v1",
        json!({"rules": [rule("get update patch", "operators.coreos.com", "operatorconditions=victim.v1")]}),
    );
    assert_eq!(
        gains(
            "",
            &stream(&[
                role,
                binding("a/b", "Role victim.v1", "ServiceAccount a/other")
            ])
        )
        .len(),
        1
    );
}

#[test]
fn a_report_past_its_limits_is_refused() {
    let numbers = || (0..2500).map(|number| number.to_string());
    let mut fan = binding("b", "ClusterRole role", "User u");
    fan["subjects"] = numbers()
        .map(|name| json!({"kind": "User", "name": name}))
        .collect();
    let role = rbac(
        "ClusterRole",
        "role",
        json!({"rules": numbers().map(|name| rule("get", "", &name)).collect::<Value>()}),
    );
    let mut many = vec![role];
    many.extend((0..9).map(|namespace| {
        let mut fan = fan.clone();
        fan["kind"] = "RoleBinding".into();
        fan["metadata"]["namespace"] = format!("n{namespace}").into();
        fan
    }));
    piped("audit -", stream(&many)).refuses("limit of 50000000 rules");
    piped("can-i get 7. -n n0 --as 7 -f -", stream(&many)).succeeds();
    let selecting_all = numbers().map(|name| {
        rbac(
            "ClusterRole",
            &name,
            json!({"aggregationRule": {"clusterRoleSelectors": [{}]}}),
        )
    });
    piped("explain -", stream(&selecting_all.collect::<Vec<_>>()))
        .refuses("aggregation rules select");
}

#[test]
fn a_question_that_may_mislead_gets_a_warning() {
    for (question, warning) in [
        ("delete namespaces/b -n a", "counts as being in"),
        ("get deployment.app", "check its spelling"),
    ] {
        rolecast(&format!("can-i {question} --as u -f fixtures/plain"))
            .exits(1)
            .says(warning);
    }
}
