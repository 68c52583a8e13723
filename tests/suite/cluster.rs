//! Against a real kube-apiserver on loopback.

use std::time::Duration;

use fastrand::Rng;
use rolecast::internals::{Answer, Authorizer, Baseline, Question, Subject, What};
use serde_json::{Value, json};

use crate::api_server::{Cluster, command_line, documents_of};
use crate::catalogs::extension;
use crate::installers::FIXTURES;
use crate::support::*;
use crate::{conformance, policies};

#[test]
#[ignore = "needs kube-apiserver, etcd, kubectl and the reference material"]
fn the_api_server_takes_every_output_and_applying_it_again_changes_nothing() {
    let cluster = Cluster::start();
    let fixtures = FIXTURES
        .iter()
        .map(|arguments| rolecast(&format!("render --all {arguments}")));
    let cases = conformance::SYSTEMS
        .iter()
        .flat_map(|(system, _)| conformance::cases(system))
        .map(|case| conformance::render(&case));
    let retyped = ["no", "y", "1e3"]
        .map(|namespace| rolecast(&format!("render -n {namespace} fixtures/olm/tides")));
    for output in fixtures
        .chain(cases)
        .chain(retyped)
        .map(|run| run.succeeds().stdout)
    {
        cluster.apply(&output);
        assert_eq!(cluster.kubectl("diff -f -", &output).succeeds().stdout, "");
        // Cases share names, and a binding's role cannot be changed.
        cluster
            .kubectl("delete --wait=false -f -", &output)
            .succeeds();
    }
    cluster.kubectl("get namespaces no y 1e3", "").succeeds();
}

fn generated_question(random: &mut Rng, id: &str) -> Question {
    let namespace = random
        .bool()
        .then(|| format!("{id}-{}", pick(random, &policies::NAMESPACES)));
    let verb = pick(random, &policies::VERBS).into();
    if random.u8(..8) == 0 {
        return Question {
            verb,
            what: What::Url(pick(random, &policies::URLS[..6]).into()),
            namespace: None,
        };
    }
    let [group, resource, name] = [
        &policies::GROUPS[..],
        &policies::RESOURCES,
        &policies::NAMES,
    ]
    .map(|choices| pick(random, choices).into());
    Question {
        verb,
        what: What::Resource {
            group,
            resource,
            name,
        },
        namespace,
    }
}

/// A question about one of the fixtures' own rules, often changed in one respect.
fn fixture_question(random: &mut Rng, policy: &Authorizer) -> (String, Vec<String>, Question) {
    let grants: Vec<_> = policy
        .all_grants()
        .flat_map(|holding| holding.grants())
        .filter(|grant| {
            grant.is_from_input() && grant.binding.is_some() && !grant.rule.resources.is_empty()
        })
        .collect();
    let [own, other] = [(); 2].map(|()| grants[random.usize(..grants.len())]);
    let changed = random.u8(..7);
    let [who, place, verb, resource] =
        [0, 1, 2, 3].map(|part| if part == changed { other } else { own });
    let mut any = |values: &[String]| random.choice(values).cloned().unwrap_or_default();
    let what = What::Resource {
        group: any(&resource.rule.api_groups),
        resource: any(&resource.rule.resources),
        name: any(&resource.rule.resource_names),
    };
    let question = Question {
        verb: any(&verb.rule.verbs),
        what,
        namespace: place.scope.map(String::from),
    };
    match who.subject {
        Subject {
            namespace: "",
            name,
            ..
        } => ("somebody".into(), vec![name.into()], question),
        Subject {
            namespace, name, ..
        } => (
            format!("system:serviceaccount:{namespace}:{name}"),
            vec![],
            question,
        ),
    }
}

#[test]
#[ignore = "needs kube-apiserver, etcd and kubectl"]
fn can_i_agrees_with_subject_access_review() {
    let (cluster, mut random) = (Cluster::start(), Rng::with_seed(11));
    let ids: Vec<String> = (0..25).map(|number| format!("p{number}")).collect();
    let generated: Vec<Value> = ids
        .iter()
        .flat_map(|id| policies::policy(&mut random, id))
        .collect();
    let rendered = ["all-systems", "olm"]
        .map(|name| rolecast(&format!("render --all fixtures/{name}")).objects())
        .concat();
    let manifests = stream(
        &[
            generated,
            rendered.clone(),
            documents(&fixture("plain/rbac.yaml")),
        ]
        .concat(),
    );
    cluster.apply(&manifests);
    cluster.settle();
    let (objects, of_fixtures) = (
        policies::judged(&manifests),
        policies::judged(&stream(&rendered)),
    );
    let baseline = Baseline::default();
    let (policy, of_fixtures, tree) = (
        Authorizer::new(&objects, &baseline).unwrap(),
        Authorizer::new(&of_fixtures, &baseline).unwrap(),
        Tree::new().with("all.json", &manifests),
    );

    let mut allowed = 0;
    for number in 0..10_000 {
        let (user, groups, question) = if number % 4 == 0 {
            fixture_question(&mut random, &of_fixtures)
        } else {
            let id = &ids[random.usize(..ids.len())];
            let (user, groups) = policies::askers(id)[random.usize(..4)].clone();
            // Most random questions are denied, so some are drawn again. The server judges the one
            // that is asked.
            let wants_allowed = random.bool();
            let mut candidates = std::iter::repeat_with(|| generated_question(&mut random, id))
                .take(20)
                .enumerate();
            let is_wanted = |question: &Question| {
                matches!(question.can(&policy, &user, &groups), Answer::No) != wants_allowed
            };
            let (_, question) = candidates
                .find(|(attempt, question)| *attempt == 19 || is_wanted(question))
                .unwrap();
            (user, groups, question)
        };
        // Authentication adds these groups, so a review must list them.
        let mut all_groups = [groups.clone(), vec!["system:authenticated".into()]].concat();
        if let Some(account) = user.strip_prefix("system:serviceaccount:") {
            all_groups.extend([
                "system:serviceaccounts".into(),
                format!(
                    "system:serviceaccounts:{}",
                    account.split(':').next().unwrap()
                ),
            ]);
        }
        let expected = cluster.allows(&user, &all_groups, &question);
        let context = format!(
            "{user} {groups:?} {} {:?} {:?}",
            question.verb, question.what, question.namespace
        );
        assert_eq!(
            !matches!(question.can(&policy, &user, &groups), Answer::No),
            expected,
            "{context}"
        );
        if number % 49 == 0 {
            assert_eq!(
                tree.rolecast(&command_line(&user, &groups, &question)).code,
                i32::from(!expected),
                "{context}"
            );
        }
        allowed += usize::from(expected);
    }
    assert!((4000..=6000).contains(&allowed), "{allowed}");
}

#[test]
#[ignore = "needs kube-apiserver, etcd, kubectl and the reference material"]
fn an_installer_account_can_install_its_bundle_and_nothing_else() {
    let cluster = Cluster::start();
    let bundles = [
        (
            "beacon",
            root().join("fixtures/catalog/bundles/beacon/1.1.0"),
        ),
        ("tides", root().join("fixtures/olm/tides")),
        ("kube-green", sample().join("operators/kube-green/0.7.1")),
        (
            "redis-operator",
            sample().join("operators/redis-operator/0.15.1"),
        ),
        (
            "nfs-provisioner-operator",
            sample().join("operators/nfs-provisioner-operator/0.0.9"),
        ),
    ];
    for (package, folder) in bundles {
        let account = format!("{package}-installer");
        let wanted = extension(
            package,
            json!({}),
            json!({"serviceAccount": {"name": account}}),
        );
        let rendered = run(
            command(ROLECAST, root())
                .args(["render", "-", "--catalog"])
                .arg(&folder),
            wanted.to_string(),
        )
        .objects();
        let (installer, mut objects): (Vec<Value>, Vec<Value>) = rendered
            .into_iter()
            .partition(|object| object["metadata"]["name"] == account);
        cluster.apply(&stream(&installer));
        // Without `bind`, a role must exist before its binding does; the output's order sees to
        // that.
        for file in std::fs::read_dir(folder.join("manifests")).unwrap() {
            for mut shipped in documents_of(&std::fs::read_to_string(file.unwrap().path()).unwrap())
            {
                match text(&shipped["kind"]) {
                    "ClusterServiceVersion" => {
                        let deployment = |spec: &Value| {
                            object(
                                "apps/v1",
                                "Deployment",
                                &format!("ns/{}", text(&spec["name"])),
                                json!({"spec": spec["spec"]}),
                            )
                        };
                        objects.extend(
                            list(&shipped["spec"]["install"]["spec"]["deployments"])
                                .iter()
                                .map(deployment),
                        );
                    }
                    "CustomResourceDefinition" | "Service" | "ConfigMap" => {
                        shipped["metadata"]["namespace"] = "ns".into();
                        objects.push(shipped);
                    }
                    _ => {}
                }
            }
        }
        std::thread::sleep(Duration::from_millis(500));
        let as_installer = |arguments: &str, stdin: &str| {
            cluster.kubectl(
                &format!("--as system:serviceaccount:ns:{account} {arguments}"),
                stdin,
            )
        };
        as_installer("create --validate=false -f -", &stream(&objects)).succeeds();
        as_installer("label -f - updated=yes", &stream(&objects)).succeeds();
        as_installer("delete --wait=false -f -", &stream(&objects)).succeeds();

        let unrelated = rbac(
            "ClusterRole",
            "unrelated",
            json!({"rules": [rule("*", "*", "*")]}),
        );
        as_installer("create -f -", &unrelated.to_string())
            .exits(1)
            .says("forbidden");
        as_installer("label clusterrole view updated=yes", "")
            .exits(1)
            .says("forbidden");
        // An operator that may use Secrets passes that on to its installer; the others must not.
        let uses_secrets = objects
            .iter()
            .flat_map(|object| list(&object["rules"]))
            .any(|rule| list(&rule["resources"]).contains(&json!("secrets")));
        as_installer("get secret unrelated -n ns", "")
            .exits(1)
            .says(if uses_secrets {
                "not found"
            } else {
                "forbidden"
            });
        as_installer("create secret generic unrelated -n ns --dry-run=server", "").exits(
            i32::from(!["kube-green", "redis-operator"].contains(&package)),
        );
    }
}
