//! The roles that OpenShift GitOps and the Argo CD operator make. The expected values are from
//! their source, which `src/installers/argocd/` links to.

use serde_json::{Value, json};

use crate::openshift::{namespace, users};
use crate::pull_request::*;
use crate::support::*;

const GITOPS: &str = "openshift-gitops-operator";
const DEFAULT: &str = "openshift-gitops:openshift-gitops";
const CLUSTER_CONFIG: &str = "ARGOCD_CLUSTER_CONFIG_NAMESPACES";

fn operator(package: &str, variables: &[(&str, &str)]) -> Value {
    let env: Value = variables
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect();
    let source = if package == GITOPS {
        "redhat-operators"
    } else {
        "operatorhubio-catalog"
    };
    let spec = json!({"name": package, "source": source, "config": {"env": env}});
    object(
        "operators.coreos.com/v1alpha1",
        "Subscription",
        "operators/gitops",
        json!({"spec": spec}),
    )
}

fn instance(name: &str, spec: Value) -> Value {
    object("argoproj.io/v1beta1", "ArgoCD", name, json!({"spec": spec}))
}

fn managed(name: &str, by: &str) -> Value {
    namespace(name, json!({"argocd.argoproj.io/managed-by": by}))
}

/// `account` is `namespace:instance-component`. Each question starts with `+` for yes or `-` for no.
#[track_caller]
fn check(objects: &[Value], account: &str, questions: &[&str]) {
    for question in questions {
        let run = piped(
            &format!(
                "can-i {} --as system:serviceaccount:{account} -f -",
                &question[1..]
            ),
            stream(objects),
        );
        assert_eq!(
            run.code,
            i32::from(question.starts_with('-')),
            "{account} {question}\n{run:?}"
        );
    }
}

fn controller(instance: &str) -> String {
    format!("{instance}-argocd-application-controller")
}

fn unread_codes(objects: &[Value]) -> Vec<String> {
    let report = piped("audit - --format json", stream(objects)).json();
    let codes = list(&report["unread"])
        .iter()
        .map(|one| text(&one["code"]).to_owned());
    codes.filter(|code| code != "missing-package").collect()
}

#[test]
fn the_subscription_alone_makes_the_default_instance() {
    let given = [operator(GITOPS, &[])];
    check(
        &given,
        &controller(DEFAULT),
        &[
            "+list secrets",
            "+escalate clusterroles",
            "+create machineconfigs",
            "+create groups",
            "+get /metrics",
            "+impersonate serviceaccounts",
            "-create deployments",
            "-create secrets -n team",
            "+create deployments -n openshift-gitops",
            "+create routes -n openshift-gitops",
        ],
    );
    check(
        &given,
        &format!("{DEFAULT}-argocd-server"),
        &[
            "+patch secrets",
            "-list secrets",
            "+list secrets -n openshift-gitops",
            "-create pods/exec -n openshift-gitops",
        ],
    );
    check(
        &given,
        &format!("{DEFAULT}-applicationset-controller"),
        &["+list secrets", "-delete secrets"],
    );
    check(
        &given,
        &format!("{DEFAULT}-argocd-dex-server"),
        &["+get secrets -n openshift-gitops", "-get secrets"],
    );
    check(
        &given,
        "openshift-gitops:gitops-service-cluster",
        &["+list secrets"],
    );
    check(
        &[operator(
            GITOPS,
            &[("DISABLE_DEFAULT_ARGOCD_INSTANCE", "TRUE")],
        )],
        &controller(DEFAULT),
        &["-list secrets"],
    );
    check(
        &[operator("argocd-operator", &[])],
        &controller(DEFAULT),
        &["-list secrets"],
    );
}

#[test]
fn an_instance_is_cluster_wide_only_in_a_namespace_that_the_subscription_names() {
    let with = |package, list| {
        [
            operator(package, &[(CLUSTER_CONFIG, list)]),
            instance("team/cd", json!({})),
        ]
    };
    for (list, is_named) in [
        ("a, team", true),
        ("*", true),
        ("a,*", false),
        ("teams", false),
        ("", false),
    ] {
        let sign = if is_named { '+' } else { '-' };
        check(
            &with(GITOPS, list),
            &controller("team:cd"),
            &[
                &format!("{sign}list secrets"),
                "-delete pods",
                "+delete pods -n team",
            ],
        );
        check(
            &with("argocd-operator", list),
            &controller("team:cd"),
            &[&format!("{sign}* *"), "+* * -n team"],
        );
    }
    // The variable takes the place of the default.
    check(
        &with(GITOPS, "team"),
        &controller(DEFAULT),
        &["-list secrets", "+list secrets -n openshift-gitops"],
    );
    check(
        &[instance("team/cd", json!({}))],
        &controller("team:cd"),
        &["+* * -n team", "-list secrets"],
    );
}

#[test]
fn a_labelled_namespace_gets_the_roles_of_the_controller_and_the_server() {
    let more = json!({"metadata": {"labels": {"rbac.authorization.k8s.io/aggregate-to-admin": "true"}}, "rules": [rule("create", "x.io", "things")]});
    let given = [
        managed("team", "openshift-gitops"),
        rbac("ClusterRole", "more", more),
    ];
    check(
        &given,
        &controller(DEFAULT),
        &[
            "+create rolebindings -n team",
            "+create things -n team",
            "+create prometheusrules -n team",
            "-create resourcequotas -n team",
            "-create pods -n other",
        ],
    );
    check(
        &given,
        &format!("{DEFAULT}-argocd-server"),
        &["+create secrets -n team", "-create pods -n team"],
    );
    check(
        &given,
        &format!("{DEFAULT}-argocd-redis"),
        &["-get secrets -n team"],
    );
    assert_eq!(unread_codes(&given), [""; 0]);
    let base = Tree::new().with(
        "a.json",
        stream(&[instance("cd/own", json!({})), namespace("team", json!({}))]),
    );
    let labelled = PullRequest::on(base).with(
        "a.json",
        stream(&[instance("cd/own", json!({})), managed("team", "cd")]),
    );
    labelled
        .exits(1)
        .prints("ServiceAccount cd/own-argocd-application-controller\n  in team");
}

#[test]
fn the_settings_that_change_roles_are_followed() {
    let with = |spec| {
        [
            operator(GITOPS, &[]),
            instance("openshift-gitops/openshift-gitops", spec),
        ]
    };
    let server = format!("{DEFAULT}-argocd-server");
    check(
        &with(json!({"defaultClusterScopedRoleDisabled": true})),
        &controller(DEFAULT),
        &["-list secrets", "+list secrets -n openshift-gitops"],
    );
    check(
        &with(json!({"webTerminalEnabled": true})),
        &server,
        &["+create pods/exec -n openshift-gitops"],
    );
    check(
        &with(json!({"server": {"enabled": false}})),
        &server,
        &["-list secrets -n openshift-gitops"],
    );
    check(
        &with(json!({})),
        &format!("{DEFAULT}-applicationset-controller"),
        &["-list secrets"],
    );
    check(
        &with(json!({"notifications": {"enabled": true}})),
        &format!("{DEFAULT}-argocd-notifications-controller"),
        &["+list secrets", "-get secrets"],
    );
    let labels = json!({"argocd/aggregate-to-admin": "true", "app.kubernetes.io/managed-by": "openshift-gitops"});
    let mut aggregated = with(json!({"aggregatedClusterRoles": true})).to_vec();
    aggregated.push(rbac(
        "ClusterRole",
        "more",
        json!({"metadata": {"labels": labels}, "rules": [rule("create", "", "pods")]}),
    ));
    check(
        &aggregated,
        &controller(DEFAULT),
        &["+list secrets", "+create pods", "-create clusterroles"],
    );
    let custom = [
        operator(GITOPS, &[("CONTROLLER_CLUSTER_ROLE", "view")]),
        managed("team", "openshift-gitops"),
    ];
    check(
        &custom,
        &controller(DEFAULT),
        &["-create pods -n team", "+create clusterroles"],
    );
}

#[test]
fn what_is_not_modelled_is_unread() {
    let mut from_secret = operator(GITOPS, &[(CLUSTER_CONFIG, "")]);
    from_secret["spec"]["config"]["env"][0]["valueFrom"] =
        json!({"secretKeyRef": {"name": "a", "key": "b"}});
    for given in [
        instance("a/cd", json!({"sourceNamespaces": ["*"]})),
        instance(
            "a/cd",
            json!({"applicationSet": {"sourceNamespaces": ["b"]}}),
        ),
        instance("a/cd", json!({"imageUpdater": {"enabled": true}})),
        instance(
            "a/cd",
            json!({"argoCDAgent": {"principal": {"enabled": true}}}),
        ),
        instance(&format!("a/{}", "x".repeat(40)), json!({})),
        managed("team", "elsewhere"),
        operator(GITOPS, &[(CLUSTER_CONFIG, "openshift-gitops,elsewhere")]),
        from_secret,
    ] {
        assert_eq!(
            unread_codes(std::slice::from_ref(&given)),
            ["argocd"],
            "{given}"
        );
    }
    assert_eq!(
        unread_codes(&[instance(
            "a/cd",
            json!({"sourceNamespaces": [], "imageUpdater": {"enabled": false}, "rbac": {"policy": "g, a, role:admin"}})
        )]),
        [""; 0]
    );
}

#[test]
fn a_change_to_who_directs_the_controller_is_unread_and_one_to_its_resources_is_not() {
    let with = |policy: &str, memory: &str, members: &[&str]| {
        let spec = json!({"rbac": {"policy": policy}, "controller": {"resources": {"limits": {"memory": memory}}}});
        stream(&[
            instance("a/cd", spec),
            users("ops", members),
            binding("b", "ClusterRole system:discovery", "Group ops"),
        ])
    };
    let base =
        || PullRequest::on(Tree::new().with("a.json", with("g, ops, role:admin", "1Gi", &["a"])));
    base()
        .with("a.json", with("g, ops, role:admin", "2Gi", &["a"]))
        .exits(0);
    base()
        .with("a.json", with("g, all, role:admin", "1Gi", &["a"]))
        .is_unjudged(&["argocd"]);
    base()
        .with("a.json", with("g, ops, role:admin", "1Gi", &["a", "b"]))
        .is_unjudged(&["argocd"]);
}

#[test]
fn render_writes_none_of_it() {
    let given = [
        csv("op.v1", &[rule("get", "", "pods")], &[]),
        instance("a/cd", json!({})),
        managed("team", "a"),
    ];
    piped("render - -n a --all", stream(&given))
        .succeeds()
        .hides("argocd");
}

#[test]
#[ignore = "needs kustomize"]
fn a_subscription_and_an_instance_in_different_tops_are_unread_when_either_changes() {
    let subscription = |variables| yaml(&operator("argocd-operator", variables));
    let tops = || {
        PullRequest::on(
            Tree::new()
                .with("operator/kustomization.yaml", "resources: [a.yaml]\n")
                .with(
                    "operator/a.yaml",
                    subscription(&[("CONTROLLER_CLUSTER_ROLE", "view")]),
                )
                .with("instance/kustomization.yaml", "resources: [a.yaml]\n")
                .with("instance/a.yaml", yaml(&instance("a/cd", json!({})))),
        )
    };
    tops()
        .with("operator/a.yaml", subscription(&[]))
        .diff()
        .exits(3)
        .prints("sets the roles of an Argo CD");
    tops()
        .with("instance/a.yaml", yaml(&instance("b/cd", json!({}))))
        .diff()
        .exits(1)
        .prints("may give this Argo CD wider");
}

#[test]
fn each_other_way_to_direct_the_controller_is_unread_when_it_opens() {
    let base =
        || PullRequest::on(Tree::new().with("a.json", instance("a/cd", json!({})).to_string()));
    for spec in [
        json!({"server": {"env": [{"name": "ARGOCD_SERVER_DISABLE_AUTH", "value": "true"}]}}),
        json!({"disableAdmin": false}),
        json!({"repo": {"mountsatoken": true}}),
        json!({"extraConfig": {"accounts.eve": "login"}}),
    ] {
        base()
            .with("a.json", instance("a/cd", spec).to_string())
            .is_unjudged(&["argocd"]);
    }
    let project = |spec| {
        object(
            "argoproj.io/v1alpha1",
            "AppProject",
            "a/p",
            json!({"spec": spec}),
        )
        .to_string()
    };
    base()
        .with(
            "b.json",
            project(json!({"roles": [{"name": "all", "groups": ["everybody"]}]})),
        )
        .is_unjudged(&["argocd"]);
    base()
        .with("b.json", project(json!({"description": "none"})))
        .exits(0);
}
