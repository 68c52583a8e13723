//! Carries out routes on a real kube-apiserver, as the subject and with its real token.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::api_server::Cluster;
use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io";
const API: &str = "/apis/rbac.authorization.k8s.io/v1";
const ROLES: u8 = 6;
const CONTROLLER: &str = "clusterrole-aggregation-controller";
/// A borrowed identity may come to impersonate by way of `bind`, so that stands first.
const STEPS: [&str; 6] = [
    "bind",
    "escalate",
    "token-request",
    "impersonate-user",
    "impersonate-account",
    "impersonate-group",
];

fn accounts(id: &str) -> Vec<(String, &'static str)> {
    ["east", "west"]
        .iter()
        .flat_map(|side| ["a", "b"].map(|name| (format!("{id}-{side}"), name)))
        .collect()
}

fn subjects(id: &str) -> Vec<String> {
    let accounts = accounts(id)
        .into_iter()
        .map(|(namespace, name)| format!("ServiceAccount {namespace}/{name}"));
    accounts
        .chain([
            format!("User {id}-ann"),
            format!("User {id}-bob"),
            format!("Group {id}-ops"),
        ])
        .collect()
}

fn policy(random: &mut Rng, id: &str) -> Vec<Value> {
    let one_rule = |random: &mut Rng| {
        let (role, account) = (
            format!("{id}-{}", random.u8(..ROLES)),
            pick(random, &["=a", "=b", "=b", ""]),
        );
        match random.u8(..12) {
            0 | 1 => rule(
                "impersonate",
                "",
                &format!("users={id}-{}", pick(random, &["ann", "bob"])),
            ),
            2 => rule("impersonate", "", &format!("groups={id}-ops")),
            3 | 4 => rule("impersonate", "", &format!("serviceaccounts{account}")),
            5 | 6 => rule("create", "", &format!("serviceaccounts/token{account}")),
            7 => rule(
                "bind",
                RBAC,
                &format!("clusterroles={}", pick(random, &[&*role, "cluster-admin"])),
            ),
            8 | 9 => rule(
                "create",
                RBAC,
                pick(random, &["rolebindings", "clusterrolebindings"]),
            ),
            10 => rule("escalate patch", RBAC, &format!("clusterroles={role}")),
            _ => rule("escalate", RBAC, "clusterroles"),
        }
    };
    let subjects = subjects(id);
    let mut objects = vec![binding(
        &format!("{id}-admin"),
        "ClusterRole cluster-admin",
        &subjects[random.usize(3..7)],
    )];
    for (namespace, name) in accounts(id) {
        objects.push(object(
            "v1",
            "ServiceAccount",
            &format!("{namespace}/{name}"),
            json!({}),
        ));
    }
    for number in 0..ROLES {
        let rules: Vec<Value> = (0..random.usize(1..3)).map(|_| one_rule(random)).collect();
        objects.push(rbac(
            "ClusterRole",
            &format!("{id}-{number}"),
            json!({"rules": rules}),
        ));
    }
    for number in 0..8 {
        let place = pick(random, &["", "", "-east/", "-west/"]);
        let role = format!("ClusterRole {id}-{}", random.u8(..ROLES));
        objects.push(binding(
            &format!("{id}{place}{number}"),
            &role,
            &subjects[random.usize(..subjects.len())],
        ));
    }
    objects
}

/// Somebody who holds one account's token, and tries a step in every way that the policy has names for.
struct Prover<'a> {
    cluster: &'a Cluster,
    id: &'a str,
    /// Each by a name, as the headers of a request. A login has only one.
    credentials: Vec<(String, Vec<String>)>,
    bindings: Vec<String>,
    /// With the rules that they had.
    widened: Vec<(String, Value)>,
}

impl Prover<'_> {
    fn has(&self, name: &str) -> bool {
        self.credentials.iter().any(|(own, _)| own == name)
    }

    fn try_each(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        let mut replies = self
            .credentials
            .iter()
            .map(|(_, headers)| self.cluster.request_with(headers, method, path, body));
        replies.find(|reply| reply["status"] != "Failure")
    }

    fn accounts(&self) -> Vec<(String, &'static str)> {
        [accounts(self.id), vec![("kube-system".into(), CONTROLLER)]].concat()
    }

    fn roles(&self) -> Vec<String> {
        (0..ROLES)
            .map(|number| format!("{}-{number}", self.id))
            .collect()
    }

    fn log_in(&mut self, namespace: &str, name: &str, is_by_kubelet: bool) {
        let (path, body) = (
            format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"),
            json!({"spec": {}}),
        );
        let label = format!("{namespace}/{name}");
        let reply = match is_by_kubelet {
            _ if self.has(&label) => None,
            true => Some(self.cluster.request("POST", &path, &body)),
            false => self.try_each("POST", &path, &body),
        };
        let header = |reply: Value| {
            vec![format!(
                "Authorization: Bearer {}",
                text(&reply["status"]["token"])
            )]
        };
        self.credentials
            .extend(reply.map(|reply| (label, header(reply))));
    }

    fn impersonate(&mut self, user: &str, group: Option<&str>) {
        let label = format!("as {}", group.unwrap_or(user));
        for (_, mut headers) in self
            .credentials
            .clone()
            .into_iter()
            .filter(|(_, headers)| headers.len() == 1)
        {
            headers.push(format!("Impersonate-User: {user}"));
            headers.extend(group.map(|group| format!("Impersonate-Group: {group}")));
            if !self.has(&label)
                && self
                    .cluster
                    .request_with(&headers, "GET", "/version", &Value::Null)["status"]
                    != "Failure"
            {
                self.credentials.push((label.clone(), headers));
            }
        }
    }

    /// To all subjects of the policy, so that a writer hands its rights to whoever needs them.
    fn bind(&mut self, role: &str) {
        for scope in [
            String::new(),
            format!("{}-east", self.id),
            format!("{}-west", self.id),
            "kube-system".into(),
        ] {
            let name = format!("{}-got-{role}", self.id);
            let (path, place) = match &*scope {
                "" => (format!("{API}/clusterrolebindings"), name.clone()),
                _ => (
                    format!("{API}/namespaces/{scope}/rolebindings"),
                    format!("{scope}/{name}"),
                ),
            };
            let to = |subject: &String| binding(&place, &format!("ClusterRole {role}"), subject);
            let mut body = to(&"User nobody".into());
            body["subjects"] = subjects(self.id)
                .iter()
                .map(|subject| to(subject)["subjects"][0].clone())
                .collect();
            if self.try_each("POST", &path, &body).is_some() {
                self.bindings.push(format!("{path}/{name}"));
                self.cluster.await_rbac();
            }
        }
    }

    fn escalate(&mut self, role: &str) {
        let (path, everything) = (
            format!("{API}/clusterroles/{role}"),
            json!({"rules": [rule("*", "*", "*"), {"verbs": ["*"], "nonResourceURLs": ["*"]}]}),
        );
        let before = self.cluster.request("GET", &path, &Value::Null)["rules"].clone();
        if self.widened.iter().any(|(own, _)| *own == path)
            || self.try_each("PATCH", &path, &everything).is_none()
        {
            return;
        }
        self.widened.push((path.clone(), before));
        self.cluster.await_rbac();
        // It can be bound while it is empty.
        if !self.is_admin()
            && self
                .try_each("PATCH", &path, &json!({"rules": []}))
                .is_some()
        {
            self.cluster.await_rbac();
            self.take("bind");
            self.try_each("PATCH", &path, &everything).unwrap();
            self.cluster.await_rbac();
        }
    }

    fn take(&mut self, step: &str) {
        let users = [format!("{}-ann", self.id), format!("{}-bob", self.id)];
        let of_accounts: Vec<String> = self
            .accounts()
            .iter()
            .map(|(namespace, name)| format!("system:serviceaccount:{namespace}:{name}"))
            .collect();
        match step {
            "token-request" => self
                .accounts()
                .iter()
                .for_each(|(namespace, name)| self.log_in(namespace, name, false)),
            "impersonate-user" => users.iter().for_each(|user| self.impersonate(user, None)),
            "impersonate-account" => of_accounts
                .iter()
                .for_each(|user| self.impersonate(user, None)),
            "impersonate-group" => users
                .iter()
                .chain(&of_accounts)
                .for_each(|user| self.impersonate(user, Some(&format!("{}-ops", self.id)))),
            "escalate" => [
                self.roles(),
                vec![format!("system:controller:{CONTROLLER}")],
            ]
            .concat()
            .iter()
            .for_each(|role| self.escalate(role)),
            "bind" => {
                // Again after a success, which may have handed one half to the holder of the other.
                let mut count = usize::MAX;
                while std::mem::replace(&mut count, self.bindings.len()) != self.bindings.len() {
                    [self.roles(), vec!["cluster-admin".into()]]
                        .concat()
                        .iter()
                        .for_each(|role| self.bind(role));
                }
            }
            // It follows a step that gives every permission in a namespace.
            "new-workload" => {
                for (namespace, name) in self.accounts() {
                    let spec = json!({"spec": {"serviceAccountName": name, "containers": [{"name": "a", "image": "a"}]}});
                    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
                    if self
                        .try_each("POST", &path, &object("v1", "Pod", "a", spec))
                        .is_some()
                    {
                        self.log_in(&namespace, name, true);
                    }
                }
            }
            other => panic!("{other} takes more than the API server"),
        }
    }

    fn is_admin(&self) -> bool {
        let review =
            json!({"spec": {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        self.credentials.iter().any(|(_, headers)| {
            self.cluster.request_with(headers, "POST", path, &review)["status"]["allowed"] == true
        })
    }

    fn progress(&self) -> usize {
        self.credentials.len() + self.bindings.len() + self.widened.len()
    }
}

impl Drop for Prover<'_> {
    fn drop(&mut self) {
        for path in &self.bindings {
            self.cluster.request("DELETE", path, &json!({}));
        }
        for (path, rules) in &self.widened {
            self.cluster
                .request("PATCH", path, &json!({"rules": rules}));
        }
        self.cluster.await_rbac();
    }
}

#[test]
#[ignore = "needs a kube-apiserver"]
fn each_certain_route_can_be_carried_out_and_there_is_no_other() {
    let cluster = Cluster::start();
    let seeds = std::env::var("ROLECAST_SEEDS").map_or(30, |count| count.parse().unwrap());
    let policies: Vec<_> = (0..seeds)
        .map(|seed| {
            (
                format!("p{seed}"),
                policy(&mut Rng::with_seed(seed), &format!("p{seed}")),
            )
        })
        .collect();
    let mut all: Vec<Value> = policies
        .iter()
        .flat_map(|(_, objects)| objects.clone())
        .collect();
    all.push(object(
        "v1",
        "ServiceAccount",
        &format!("kube-system/{CONTROLLER}"),
        json!({}),
    ));
    cluster.apply(&stream(&all));
    cluster.await_rbac();

    let (mut carried_out, mut without) = (Vec::new(), 0);
    for (id, objects) in &policies {
        let report = piped("escalation - --format json", stream(objects))
            .succeeds()
            .json();
        for (namespace, name) in accounts(id) {
            let subject = json!({"kind": "ServiceAccount", "namespace": namespace, "name": name});
            let route = list(&report["routes"])
                .iter()
                .find(|route| route["subject"] == subject && route["certain"] == true);
            let mut prover = Prover {
                cluster: &cluster,
                id,
                credentials: Vec::new(),
                bindings: Vec::new(),
                widened: Vec::new(),
            };
            prover.log_in(&namespace, name, true);
            if let Some(route) = route {
                for step in list(&route["steps"]) {
                    let writes_binding = list(&step["needs"])
                        .iter()
                        .any(|need| text(&need["resource"]).ends_with("bindings"));
                    if writes_binding && text(&step["step"]).starts_with("impersonate") {
                        prover.take("bind");
                    }
                    prover.take(text(&step["step"]));
                    carried_out.push(text(&step["step"]).to_owned());
                }
            } else {
                without += 1;
                let mut progress = 0;
                while std::mem::replace(&mut progress, prover.progress()) != prover.progress()
                    && !prover.is_admin()
                {
                    STEPS.iter().for_each(|step| prover.take(step));
                }
            }
            let reached: Vec<_> = prover
                .credentials
                .iter()
                .map(|(label, _)| label)
                .chain(&prover.bindings)
                .collect();
            assert_eq!(
                prover.is_admin(),
                route.is_some(),
                "{subject} reached {reached:?}\n{route:?}\n{}",
                stream(objects)
            );
        }
    }
    assert!(
        without > 30
            && STEPS
                .iter()
                .all(|step| carried_out.iter().any(|own| own == step)),
        "{carried_out:?}"
    );
}
