//! OpenShift's defaults, and dumps, against a real kube-apiserver that has been given them.

use fastrand::Rng;
use rolecast::internals::{
    Answer, Authorizer, DUMP_COMMAND, Layer, ON_OPENSHIFT, Question, WITH_OLM, What, judged_with,
};
use serde_json::{Value, json};

use crate::api_server::{Cluster, command_line};
use crate::openshift::{SECURITY, users};
use crate::support::*;

const NAMESPACES: [&str; 2] = ["east", "west"];
const VERBS: [&str; 10] = [
    "get",
    "list",
    "watch",
    "create",
    "update",
    "patch",
    "delete",
    "deletecollection",
    "use",
    "impersonate",
];

fn defaults() -> Vec<Value> {
    documents(
        &std::fs::read_to_string(reference().join("data/openshift-default-rbac.json")).unwrap(),
    )
}

/// Its objects are only stored.
fn crd(group: &str, version: &str, [kind, plural]: [&str; 2], scope: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [{"name": version, "served": true, "storage": true, "schema": schema}]});
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{plural}.{group}"),
        json!({"spec": spec}),
    )
}

/// With what OpenShift's controller would make in each of [`NAMESPACES`].
fn become_openshift(cluster: &Cluster) {
    cluster.apply(&stream(&[
        crd(
            SECURITY,
            "v1",
            ["SecurityContextConstraints", "securitycontextconstraints"],
            "Cluster",
        ),
        crd("user.openshift.io", "v1", ["Group", "groups"], "Cluster"),
        crd(
            "operators.coreos.com",
            "v1alpha1",
            ["Subscription", "subscriptions"],
            "Namespaced",
        ),
        crd(
            "operators.coreos.com",
            "v1",
            ["OperatorGroup", "operatorgroups"],
            "Namespaced",
        ),
    ]));
    cluster
        .kubectl("wait --for condition=established crd --all", "")
        .succeeds();
    let mut objects = defaults();
    for name in NAMESPACES {
        objects.extend([
            binding(
                &format!("{name}/system:image-pullers"),
                "ClusterRole system:image-puller",
                &format!("Group system:serviceaccounts:{name}"),
            ),
            binding(
                &format!("{name}/system:image-builders"),
                "ClusterRole system:image-builder",
                &format!("ServiceAccount {name}/builder"),
            ),
            binding(
                &format!("{name}/system:deployers"),
                "ClusterRole system:deployer",
                &format!("ServiceAccount {name}/deployer"),
            ),
        ]);
    }
    cluster.apply(&stream(&objects));
    cluster.settle();
}

/// Each of OpenShift's ClusterRoles, and `admin`, `edit` and `view`, gets a holder cluster-wide and
/// one in a namespace, who is a member of a Group.
fn holders() -> Vec<Value> {
    let defaults = defaults();
    let roles = of_kind(&defaults, "ClusterRole")
        .into_iter()
        .map(|role| text(&role["metadata"]["name"]));
    let mut objects = Vec::new();
    for role in roles.chain(["admin", "edit", "view"]) {
        let (name, role) = (role.replace(':', "-"), format!("ClusterRole {role}"));
        objects.extend([
            binding(
                &format!("holds-{name}"),
                &role,
                &format!("User holds-{name}"),
            ),
            binding(
                &format!("east/team-{name}"),
                &role,
                &format!("Group team-{name}"),
            ),
            users(&format!("team-{name}"), &[&format!("member-{name}")]),
        ]);
    }
    objects
}

fn dump(cluster: &Cluster, more: &str) -> String {
    let arguments = DUMP_COMMAND.strip_prefix("kubectl ").unwrap();
    cluster
        .kubectl(&format!("{arguments}{more}"), "")
        .succeeds()
        .stdout
}

/// All that questions are drawn from. It is read from the server, and not from rolecast.
struct Material {
    /// Each with the rules of a role that it holds, and the groups to give with `--as-group`.
    askers: Vec<(String, Vec<String>, Vec<Value>)>,
    resources: Vec<(String, String)>,
    constraints: Vec<Value>,
}

impl Material {
    fn new(cluster: &Cluster) -> Self {
        let all = documents(&dump(cluster, ON_OPENSHIFT));
        let mut askers = Vec::new();
        for one in all.iter().filter(|one| !one["roleRef"].is_null()) {
            let is_role = |role: &&Value| {
                role["kind"] == one["roleRef"]["kind"]
                    && role["metadata"]["name"] == one["roleRef"]["name"]
            };
            let rules = all
                .iter()
                .find(is_role)
                .map_or(&[][..], |role| list(&role["rules"]));
            // The roles that people are bound to, and the groups that everybody is in, matter most.
            let is_common = matches!(
                text(&one["roleRef"]["name"]),
                "admin" | "edit" | "view" | "cluster-reader" | "basic-user"
            );
            for subject in list(&one["subjects"]).iter().filter(|_| !rules.is_empty()) {
                let name = text(&subject["name"]);
                let (user, groups) = match (text(&subject["kind"]), name.strip_prefix("team-")) {
                    ("ServiceAccount", _) => (
                        format!(
                            "system:serviceaccount:{}:{name}",
                            text(&subject["namespace"])
                        ),
                        vec![],
                    ),
                    ("Group", Some(role)) => (format!("member-{role}"), vec![]),
                    ("Group", _) if name.starts_with("system:authenticated") => {
                        ("somebody".into(), vec![])
                    }
                    ("Group", _) if name == "system:unauthenticated" => continue,
                    ("Group", _) => ("system:other".into(), vec![name.into()]),
                    _ => (name.into(), vec![]),
                };
                askers.extend(std::iter::repeat_n(
                    (user, groups, rules.to_vec()),
                    if is_common { 20 } else { 1 },
                ));
            }
        }
        let table =
            std::fs::read_to_string(reference().join("data/openshift-resources.tsv")).unwrap();
        let resources = table.lines().skip(1).map(|line| {
            let mut columns = line.split('\t').map(String::from);
            (columns.next().unwrap(), columns.next().unwrap())
        });
        let constraints = of_kind(&all, "SecurityContextConstraints")
            .into_iter()
            .cloned()
            .collect();
        Self {
            askers,
            resources: resources.collect(),
            constraints,
        }
    }

    /// One of the asker's own rules, often changed in one respect.
    fn question(&self, random: &mut Rng, rules: &[Value]) -> Question {
        let (rule, changed) = (&rules[random.usize(..rules.len())], random.u8(..5));
        let mut any = |key: &str| {
            random
                .choice(list(&rule[key]))
                .map(text)
                .unwrap_or_default()
                .to_owned()
        };
        let [mut verb, mut group, mut resource, mut name, url] = [
            "verbs",
            "apiGroups",
            "resources",
            "resourceNames",
            "nonResourceURLs",
        ]
        .map(&mut any);
        match changed {
            0 => verb = pick(random, &VERBS).into(),
            1 | 2 => {
                (group, resource) = self.resources[random.usize(..self.resources.len())].clone()
            }
            3 => {
                name = text(
                    &self.constraints[random.usize(..self.constraints.len())]["metadata"]["name"],
                )
                .into()
            }
            _ => {}
        }
        if resource.is_empty() {
            return Question {
                verb,
                what: What::Url(url),
                namespace: None,
            };
        }
        let namespace = [
            None,
            Some("east"),
            Some("east"),
            Some("west"),
            Some("openshift"),
        ][random.usize(..5)];
        Question {
            verb,
            what: What::Resource {
                group,
                resource,
                name,
            },
            namespace: namespace.map(String::from),
        }
    }

    /// SCC admission reads these lists itself, so a review does not know of them.
    fn is_listed(&self, user: &str, groups: &[String], question: &Question) -> bool {
        let What::Resource {
            group,
            resource,
            name,
        } = &question.what
        else {
            return false;
        };
        let mut named = self
            .constraints
            .iter()
            .filter(|scc| scc["metadata"]["name"] == **name);
        (&*question.verb, &**group, &**resource) == ("use", SECURITY, "securitycontextconstraints")
            && named.any(|scc| {
                list(&scc["users"]).iter().any(|one| one == user)
                    || list(&scc["groups"])
                        .iter()
                        .any(|one| groups.contains(&text(one).into()))
            })
    }
}

/// What authentication adds, which a review must list.
fn groups_of(user: &str, given: &[String]) -> Vec<String> {
    let mut groups = [given, &["system:authenticated".into()]].concat();
    if let Some(account) = user.strip_prefix("system:serviceaccount:") {
        groups.extend([
            "system:serviceaccounts".into(),
            format!(
                "system:serviceaccounts:{}",
                account.split(':').next().unwrap()
            ),
        ]);
    } else if !user.starts_with("system:") {
        groups.push("system:authenticated:oauth".into());
    }
    groups.extend(
        user.strip_prefix("member-")
            .map(|role| format!("team-{role}")),
    );
    groups
}

/// Asks 5,000 questions of the library, and some of them of the command too.
fn assert_agreement(
    cluster: &Cluster,
    material: &Material,
    files: &[(&str, &str)],
    (key, value): (&str, &str),
    flags: &str,
) {
    let settings: Layer = serde_json::from_value(json!({key: value})).unwrap();
    let (objects, mut baseline) = judged_with(files, settings).unwrap();
    baseline.add_namespaces(NAMESPACES);
    let policy = Authorizer::new(&objects, &baseline).unwrap();
    let tree = files.iter().fold(Tree::new(), |tree, (path, content)| {
        tree.with(path, content)
    });
    let (mut random, mut allowed) = (Rng::with_seed(12), 0);
    for number in 0..5000 {
        let (user, given, rules) = &material.askers[random.usize(..material.askers.len())];
        let (question, groups) = (
            material.question(&mut random, rules),
            groups_of(user, given),
        );
        let expected = cluster.allows(user, &groups, &question)
            || material.is_listed(user, &groups, &question);
        let line = command_line(user, given, &question);
        assert_eq!(
            !matches!(question.can(&policy, user, given), Answer::No),
            expected,
            "{line}"
        );
        if number % 49 == 0 {
            assert_eq!(
                tree.rolecast(&format!("{line} {flags}")).code,
                i32::from(!expected),
                "{line}"
            );
        }
        allowed += usize::from(expected);
    }
    assert!((1500..=3500).contains(&allowed), "{allowed}");
}

#[track_caller]
fn assert_clean(dump: &str) {
    let audit = Tree::new()
        .with("dump.yaml", dump)
        .rolecast("audit --fail-on low --cluster-dump dump.yaml");
    assert_eq!(
        audit
            .succeeds()
            .prints("No findings.")
            .hides("Left out")
            .stderr,
        ""
    );
}

#[test]
#[ignore = "needs kube-apiserver, etcd, kubectl and the reference material"]
fn can_i_agrees_with_a_server_that_has_openshifts_defaults_and_with_its_dump() {
    let (cluster, whole) = (Cluster::start(), format!("{WITH_OLM}{ON_OPENSHIFT}"));
    assert_clean(&dump(&cluster, ""));
    become_openshift(&cluster);
    assert_clean(&dump(&cluster, &whole));

    let holders = stream(&holders());
    cluster.apply(&holders);
    let material = Material::new(&cluster);
    assert_agreement(
        &cluster,
        &material,
        &[("holders.json", &holders)],
        ("platform", "openshift"),
        "--platform openshift",
    );

    for change in [
        "delete clusterrolebinding basic-users self-provisioners system:discovery system:build-strategy-docker-binding",
        "delete clusterrole system:openshift:aggregate-to-view sudoer system:aggregate-to-edit",
        "delete rolebinding -n east system:deployers",
        r#"patch clusterrole cluster-status --type json -p [{"op":"add","path":"/rules/-","value":{"apiGroups":["route.openshift.io"],"resources":["*"],"verbs":["*"]}}]"#,
        r#"patch clusterrolebinding cluster-readers --type json -p [{"op":"add","path":"/subjects/-","value":{"kind":"User","name":"somebody"}}]"#,
        "label clusterrole registry-admin rbac.authorization.k8s.io/aggregate-to-view=true",
    ] {
        cluster.kubectl(change, "").succeeds();
    }
    cluster.settle();
    // The questions are still about the rules that there were, so that each deletion is noticed.
    assert_agreement(
        &cluster,
        &material,
        &[("dump.yaml", &dump(&cluster, &whole))],
        ("clusterDump", "dump.yaml"),
        "--cluster-dump dump.yaml",
    );
}
