//! What a reviewer reads and asks: the summary, filters, size limits, questions and own rules.

use serde_json::{Value, json};

use crate::pull_request::config;
use crate::support::*;

/// Each reads Secrets, through a role of its own.
fn many_subjects(count: usize) -> String {
    let one = |number: usize| {
        let rules = json!({"rules": [rule("get", "", "secrets"), rule("get", "x.io", &format!("things-{number}"))]});
        let subject = format!(
            "ServiceAccount team-{number}/an-account-whose-name-is-far-too-long-for-any-column-{number}"
        );
        stream(&[
            rbac("ClusterRole", &format!("r{number}"), rules),
            binding(
                &format!("b{number}"),
                &format!("ClusterRole r{number}"),
                &subject,
            ),
        ])
    };
    (0..count).map(one).collect()
}

#[test]
fn a_long_report_opens_with_a_page_and_filters_lead_to_the_detail() {
    let manifests = many_subjects(60);
    let long = piped("audit - --fail-on high", &manifests)
        .exits(1)
        .prints("which explain --summary lists")
        .hides("= fix:");
    assert!(long.stdout.starts_with("60 findings: 60 high.\n\nWho "));
    assert!(
        long.stdout
            .lines()
            .position(|line| line.starts_with("Admin: "))
            .unwrap()
            < 45
    );
    assert_eq!(
        piped("explain - --summary", &manifests)
            .succeeds()
            .stdout
            .lines()
            .count(),
        62
    );

    let one = piped("audit - --fail-on high --subject team-7/", &manifests).exits(1);
    one.prints("ClusterRole r7, by ClusterRoleBinding b7")
        .prints("remove get on secrets")
        .prints("59 hidden")
        .hides("team-8");
    // A filter never opens the gate.
    piped("audit - --fail-on high --subject nobody", &manifests)
        .exits(1)
        .says("hide everything");
    piped("audit - --fail-on high --severity critical", &manifests).exits(1);
    rolecast("explain fixtures/olm fixtures/plain --operator tides")
        .succeeds()
        .prints("tides/tides")
        .hides("support");
}

#[test]
fn text_takes_the_width_and_breaks_no_name() {
    let manifests = many_subjects(1);
    for (columns, narrowest) in [(60, 40), (140, 81)] {
        let report = run(
            command(ROLECAST, root())
                .args(["audit", "-"])
                .env("COLUMNS", columns.to_string()),
            &manifests,
        );
        let report = report.prints(
            "ServiceAccount team-0/an-account-whose-name-is-far-too-long-for-any-column-0\n",
        );
        let widest = report
            .stdout
            .lines()
            .filter(|line| !line.contains("an-account"))
            .map(str::len)
            .max()
            .unwrap();
        assert!((narrowest..=columns).contains(&widest), "{}", report.stdout);
    }
}

#[test]
fn markdown_and_mermaid_fit_their_limits_and_say_so() {
    let admin = binding("admin", "ClusterRole cluster-admin", "User root").to_string();
    let tree = Tree::new()
        .with(
            "new.json",
            many_subjects(1500).replace(r#"["get"]"#, r#"["get","create"]"#),
        )
        .with("old.json", admin);
    for arguments in [
        "explain new.json",
        "audit new.json",
        "escalation new.json",
        "diff old.json new.json",
    ] {
        let report = tree
            .rolecast(&format!("{arguments} --format markdown"))
            .prints("To fit a pull-request comment")
            .prints("#### ");
        assert!(
            (50_000..=65_536).contains(&report.stdout.len()),
            "{arguments}: {}",
            report.stdout.len()
        );
    }
    for command in ["explain", "escalation"] {
        let graph = tree
            .rolecast(&format!("{command} new.json --format mermaid"))
            .prints("left out, to fit")
            .stdout;
        assert!(
            graph.len() <= 50_000 && graph.matches("-->").count() <= 500,
            "{command}"
        );
    }
}

#[test]
fn a_wildcard_heads_its_consequences() {
    let report = piped("audit -", granted("User u", None, &[rule("get", "", "*")])).exits(1);
    report
        .prints("critical[node-proxy]: has access to every resource cluster-wide")
        .prints("list the resources that it uses");
}

#[test]
fn only_an_account_that_goes_and_comes_is_renamed() {
    let side = |name: &str, resources, is_made: bool| {
        let account = object("v1", "ServiceAccount", &format!("a/{name}"), json!({}));
        granted(
            &format!("ServiceAccount a/{name}"),
            None,
            &[rule("get", "", resources)],
        ) + &stream(&Vec::from_iter(is_made.then_some(account)))
    };
    let compare = |new: String| {
        let tree = Tree::new()
            .with("old.json", side("old", "secrets", true))
            .with("new.json", new);
        let report = tree
            .rolecast("diff old.json new.json --format json")
            .exits(1)
            .json();
        let gained: Vec<&str> = list(&report["gained"])
            .iter()
            .map(|one| text(&one["resource"]))
            .collect();
        (gained.join(" "), list(&report["renamed"]).len())
    };
    assert_eq!(
        compare(side("new", "secrets nodes", true)),
        ("nodes".into(), 1)
    );
    assert_eq!(compare(side("new", "secrets", true)), (String::new(), 1));
    assert_eq!(
        compare(side("new", "secrets", false)),
        ("secrets".into(), 0)
    );
    assert_eq!(
        compare(side("default", "secrets", true)),
        ("secrets".into(), 0)
    );
}

#[test]
fn a_question_takes_lists_of_verbs() {
    let manifests = granted(
        "User u",
        Some("team"),
        &[rule("list delete", "", "secrets")],
    );
    let answer = |verbs: &str| {
        piped(
            &format!("can-i {verbs} secrets - -n team --as u"),
            &manifests,
        )
        .code
    };
    assert_eq!(
        ["read", "write", "list,delete", "get,list", "get"].map(answer),
        [0, 0, 0, 1, 1]
    );
    piped("who-can get,list secrets -", &manifests)
        .succeeds()
        .prints("User u");
    piped("who-can get secrets -", &manifests).says("ask about `read`");
    piped("who-can gte secrets -", &manifests).says("is not a verb");
    piped("can-i --list - -n team --as u", &manifests)
        .succeeds()
        .prints("secrets")
        .prints("selfsubjectaccessreviews");
    piped("can-i --list - --as u", &manifests)
        .succeeds()
        .hides("secrets");
}

#[test]
fn a_question_knows_the_inputs_crds() {
    let names = json!({"plural": "tides", "kind": "Tide", "shortNames": ["td"]});
    let crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "tides.example.com",
        json!({"spec": {"group": "example.com", "names": names}}),
    );
    let tree = Tree::new()
        .with("crd.yaml", crate::pull_request::yaml(&crd))
        .with(
            "rbac.json",
            granted("User u", None, &[rule("get", "example.com", "*")]),
        );
    for word in ["tides", "td", "Tide", "td.example.com"] {
        tree.rolecast(&format!("can-i get {word} --as u"))
            .succeeds();
    }
}

fn broken(tree: &Tree, flags: &str) -> Vec<String> {
    let report = tree
        .rolecast(&format!("audit --format json {flags}"))
        .json();
    let own = list(&report["findings"])
        .iter()
        .filter(|one| text(&one["id"]).starts_with("own-"));
    own.map(|one: &Value| {
        format!(
            "{} {} {}",
            text(&one["severity"]),
            text(&one["id"]),
            text(&one["subject"]["name"])
        )
    })
    .collect()
}

#[test]
fn a_teams_own_rules_are_judged_on_effective_access() {
    let rules = "expect: [{id: own-secrets, deny: read secrets, except: [ServiceAccount vault/*]},
        {id: own-team, deny: write configmaps, in: team},
        {id: own-deploys, allow: patch deployments, as: ServiceAccount ci/deployer, in: team},
        {id: own-admins, deny: become cluster-admin, except: [Group platform]}]";
    let tree = Tree::new().with("rolecast.yaml", config(rules)).with(
        "a.json",
        stream(&[
            rbac(
                "ClusterRole",
                "reader",
                json!({"rules": [rule("watch", "", "secrets")]}),
            ),
            binding("vault", "ClusterRole reader", "ServiceAccount vault/agent"),
            binding("other/local", "ClusterRole reader", "User local"),
        ]),
    );
    tree.rolecast("audit")
        .exits(1)
        .prints("cannot patch deployments in team")
        .prints("rolecast.yaml:");
    assert_eq!(broken(&tree, ""), ["critical own-deploys deployer"]);

    tree.write(
        "b.json",
        binding(
            "team/ci",
            "ClusterRole edit",
            "Group system:serviceaccounts:ci",
        )
        .to_string(),
    );
    assert_eq!(
        broken(&tree, ""),
        ["critical own-team system:serviceaccounts:ci"]
    );
    tree.shell("git init -q -b main && git add -A && git commit -qm base")
        .succeeds();

    // A change cannot drop the rule that it breaks.
    tree.write("rolecast.yaml", config("expect: []"));
    tree.write(
        "c.json",
        stream(&[
            binding("spy", "ClusterRole reader", "User spy"),
            binding("kube-system/e", "ClusterRole edit", "User tenant"),
        ]),
    );
    assert_eq!(
        broken(&tree, "--base main"),
        ["critical own-secrets spy", "critical own-admins tenant"]
    );

    // A breach that widens is new.
    tree.write("rolecast.yaml", config(rules));
    tree.shell("git add -A && git commit -qm breach").succeeds();
    assert_eq!(broken(&tree, "--base main"), [""; 0]);
    tree.edit("a.json", r#"["watch"]"#, r#"["watch","get"]"#);
    assert_eq!(broken(&tree, "--base main"), ["critical own-secrets spy"]);

    for (rule, cause) in [
        ("{id: a, deny: raed secrets}", "not a known verb"),
        ("{id: a, deny: read secretz}", "cannot be judged"),
        ("{id: a, allow: read secrets}", "is not valid"),
        ("{id: a, deny: read secrets, in: prod-*}", "is not valid"),
        (
            "{id: a, deny: patch deployments.app}",
            "not a known API group",
        ),
        ("{id: a, deny: delete *}", "literally"),
        (
            "{id: a, deny: get pods}, {id: a, deny: get nodes}",
            "two rules",
        ),
        ("{id: a, deny: read secrets, exept: [x]}", "unknown key"),
        ("{id: bind, deny: read secrets}", "built-in check"),
    ] {
        tree.write("rolecast.yaml", config(&format!("expect: [{rule}]")));
        tree.rolecast("audit").refuses(cause);
    }
}

#[test]
#[ignore = "needs the reference material"]
fn every_known_fault_is_fixed() {
    let faults = reference().join("faults/review");
    assert_eq!(folders_in(&faults).len(), 15);
    let fault = |name: &str, arguments: &str| rolecast_in(&faults.join(name), arguments);
    let findings = |name: &str| {
        let report = fault(name, "audit in.yaml --format json").json();
        let one = |one: &Value| {
            format!(
                "{} {} {}",
                text(&one["severity"]),
                text(&one["id"]),
                text(&one["subject"]["name"])
            )
        };
        list(&report["findings"])
            .iter()
            .map(one)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        findings("bind-alone-critical"),
        ["low escalate esconly", "low bind bindonly"]
    );
    assert_eq!(findings("csr-status-false-positive"), [""; 0]);
    for (name, expected) in [
        (
            "catalogsource-write",
            "critical install-operators tenant, critical install-operators catwide, high install-operators catonly",
        ),
        (
            "escalation-chain",
            "critical becomes-admin intern, critical becomes-admin tokener, critical becomes-admin deployer",
        ),
        (
            "flux-tenant-admin",
            "high powerful-addons tenant, high aggregated-risk edit",
        ),
        ("ghost-account", "low missing-account ghost"),
        ("pods-cluster-wide-passes", "critical becomes-admin a"),
    ] {
        let found = findings(name);
        assert!(
            expected
                .split(", ")
                .all(|one| found.iter().any(|own| own == one)),
            "{name}: {found:?}"
        );
    }
    fault(
        "crd-name-lookup",
        "who-can create kustomizations -f in.yaml",
    )
    .succeeds()
    .prints("User tenant");
    fault("diff-account-rename", "diff old.yaml new.yaml")
        .exits(1)
        .prints("Renamed")
        .prints("nodes")
        .hides("secrets");
    fault("inert-cluster-scoped", "explain in.yaml").prints("no effect");
    fault(
        "nodes-metrics",
        "can-i get nodes/metrics --as prometheus -f rbac.yaml",
    )
    .succeeds();
    fault(
        "nodes-metrics",
        "can-i get nodes/metrics --as viewer -f rbac.yaml",
    )
    .exits(1);
    fault("small-messages", "who-can get secrets og.yaml")
        .succeeds()
        .prints("og-*");
    fault("small-messages", "audit long.yaml").prints("ServiceAccount tools/a-rather-long-operator-name-operator-controller-manager-service-account\n");
    fault("who-can-verbs", "who-can get,list,watch secrets -f in.yaml").prints("n1/lister");
    fault("who-can-verbs", "who-can get secrets -f in.yaml").says("n1/lister");
    fault("who-can-verbs", "who-can gte secrets -f in.yaml").says("is not a verb");

    // The last two make their input in a script.
    let newer = [
        rule(
            "create update",
            "admissionregistration.k8s.io",
            "mutatingadmissionpolicies mutatingadmissionpolicybindings",
        ),
        rule(
            "impersonate:user-info impersonate:serviceaccount",
            "authentication.k8s.io",
            "users groups serviceaccounts",
        ),
    ];
    let newer = granted("User x", None, &newer);
    assert_eq!(
        crate::audit::findings(&newer, ""),
        ["policy-engines high", "impersonate low"]
    );
    piped("can-i create mutatingadmissionpolicies --as x -f -", newer).succeeds();
    let local = granted(
        "User u",
        Some("coast"),
        &[rule("patch get", "", "namespaces")],
    );
    piped("can-i patch namespaces/coast --as u -f -", &local).succeeds();
    piped("can-i patch namespaces/other --as u -f -", &local).exits(1);
    piped("who-can patch namespaces/coast -f -", &local).prints("User u");
}

#[test]
#[ignore = "needs the reference material"]
fn thirty_real_operators_fit_a_page_and_a_short_digest() {
    let packages = folders_in(&sample().join("operators"));
    let packages = packages
        .iter()
        .filter(|path| !path.to_string_lossy().contains("/ack-"))
        .skip(4)
        .step_by(5)
        .take(30);
    let bundles: Vec<String> = packages
        .map(|package| folders_in(package).pop().unwrap().display().to_string())
        .collect();
    let report = rolecast(&format!("audit {}", bundles.join(" ")))
        .exits(1)
        .stdout;
    assert!(
        report
            .lines()
            .position(|line| line.starts_with("Admin: "))
            .unwrap()
            < 45
    );
    // One entry for each rule took about 60 lines an operator.
    assert!(
        report.lines().count() < 20 * 30,
        "{}",
        report.lines().count()
    );

    let newest = |package: &str| {
        folders_in(&sample().join("operators").join(package))
            .pop()
            .unwrap()
    };
    rolecast_in(&newest("cert-manager"), "audit --format json")
        .prints("read-secrets")
        .hides("approve-csr");
    let routes = rolecast_in(&newest("flux"), "escalation --format json").json();
    let of_edit = list(&routes["routes"])
        .iter()
        .find(|route| route["subject"] == json!({"kind": "ClusterRole", "name": "edit"}))
        .unwrap();
    assert_eq!(
        (
            &of_edit["certain"],
            &of_edit["steps"][0]["identity"]["name"]
        ),
        (&json!(true), &json!("kustomize-controller"))
    );
}
