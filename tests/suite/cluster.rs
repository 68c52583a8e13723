//! Against a real kube-apiserver on loopback.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use rolecast::internals::{Answer, Authorizer, Question, Subject, What};
use serde_json::{Value, json};

use crate::catalogs::extension;
use crate::installers::FIXTURES;
use crate::support::*;
use crate::{conformance, policies};

struct Cluster {
    folder: Tree,
    /// `kubectl proxy`, which spares each request a process and kubectl's rate limit.
    proxy: Child,
    address: String,
    _turn: MutexGuard<'static, ()>,
}

impl Cluster {
    fn start() -> Self {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let turn = ONE_AT_A_TIME
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        let is_free = |port: &u16| {
            (0..3).all(|offset| TcpListener::bind(("127.0.0.1", port + offset)).is_ok())
        };
        let port = (0..500)
            .map(|_| fastrand::u16(20_000..30_000))
            .find(is_free)
            .unwrap();
        let folder = Tree::new();
        run(
            command("bash", folder.path())
                .arg(root().join("tests/test-cluster"))
                .args([".", &port.to_string()]),
            "",
        )
        .succeeds();
        let arguments = [
            "--kubeconfig",
            "kubeconfig",
            "proxy",
            "--address",
            "127.0.0.1",
            "--port",
            "0",
        ];
        let mut proxy = command("kubectl", folder.path())
            .args(arguments)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut greeting = String::new();
        BufReader::new(proxy.stdout.as_mut().unwrap())
            .read_line(&mut greeting)
            .unwrap();
        Self {
            folder,
            proxy,
            address: greeting.split_whitespace().last().unwrap().into(),
            _turn: turn,
        }
    }

    fn kubectl(&self, arguments: &str, stdin: &str) -> Run {
        let mut kubectl = command("kubectl", self.folder.path());
        run(
            kubectl
                .args(["--kubeconfig", "kubeconfig", "--cache-dir", "cache"])
                .args(arguments.split(' ')),
            stdin,
        )
    }

    fn request(&self, method: &str, path: &str, body: &Value) -> Value {
        let (mut connection, body, mut response) = (
            TcpStream::connect(&self.address).unwrap(),
            body.to_string(),
            String::new(),
        );
        let head = format!(
            "{method} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        connection.write_all((head + &body).as_bytes()).unwrap();
        connection.read_to_string(&mut response).unwrap();
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    fn create_namespaces(&self, objects: &[Value]) {
        for namespace in objects
            .iter()
            .filter_map(|object| object["metadata"]["namespace"].as_str())
            .collect::<BTreeSet<_>>()
        {
            self.request(
                "POST",
                "/api/v1/namespaces",
                &object("v1", "Namespace", namespace, json!({})),
            );
        }
    }

    fn apply(&self, manifests: &str) -> Run {
        self.create_namespaces(&documents_of(manifests));
        self.kubectl("apply -f -", manifests).succeeds()
    }

    fn allows(&self, user: &str, groups: &[String], question: &Question) -> bool {
        let mut spec = json!({"user": user, "groups": groups});
        match &question.what {
            What::Url(path) => {
                spec["nonResourceAttributes"] = json!({"verb": question.verb, "path": path})
            }
            What::Resource {
                group,
                resource,
                name,
            } => {
                let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
                spec["resourceAttributes"] = json!({"verb": question.verb, "group": group, "resource": resource, "subresource": subresource, "name": name, "namespace": question.namespace});
            }
        }
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
        self.request(
            "POST",
            "/apis/authorization.k8s.io/v1/subjectaccessreviews",
            &review,
        )["status"]["allowed"]
            .as_bool()
            .unwrap()
    }

    /// Until the aggregation controller has stopped changing roles.
    fn settle(&self) {
        let roles = || {
            self.request(
                "GET",
                "/apis/rbac.authorization.k8s.io/v1/clusterroles",
                &Value::Null,
            )["items"]
                .clone()
        };
        let mut before = Value::Null;
        while before != roles() {
            before = roles();
            std::thread::sleep(Duration::from_secs(2));
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.proxy.kill().ok();
        self.proxy.wait().ok();
        Command::new("sh")
            .args(["-c", "kill -9 $(cat pids)"])
            .current_dir(self.folder.path())
            .status()
            .ok();
    }
}

fn documents_of(manifests: &str) -> Vec<Value> {
    let all = crate::yaml::read(manifests.as_bytes()).unwrap();
    all.iter()
        .flat_map(|document| {
            document["items"]
                .as_array()
                .cloned()
                .unwrap_or(vec![document.clone()])
        })
        .collect()
}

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
    let (policy, of_fixtures, tree) = (
        Authorizer::new(&objects, &rolecast::internals::KUBERNETES).unwrap(),
        Authorizer::new(&of_fixtures, &rolecast::internals::KUBERNETES).unwrap(),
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

fn command_line(user: &str, groups: &[String], question: &Question) -> String {
    let what = match &question.what {
        What::Url(url) => url.clone(),
        What::Resource {
            group,
            resource,
            name,
        } => {
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            format!("{resource}.{group}/{name} --subresource={subresource}")
        }
    };
    let groups: String = groups
        .iter()
        .map(|group| format!(" --as-group {group}"))
        .collect();
    format!(
        "can-i {} {what} --as {user}{groups} --namespace={}",
        question.verb,
        question.namespace.as_deref().unwrap_or_default()
    )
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
