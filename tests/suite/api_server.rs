//! A real kube-apiserver on loopback.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rolecast::internals::{Question, What};
use serde_json::{Value, json};

use crate::support::*;

pub struct Cluster {
    folder: Tree,
    /// `kubectl proxy`, which spares each request a process and kubectl's rate limit.
    proxy: Child,
    address: String,
    _turn: MutexGuard<'static, ()>,
}

impl Cluster {
    pub fn start() -> Self {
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

    pub fn kubectl(&self, arguments: &str, stdin: &str) -> Run {
        let mut kubectl = command("kubectl", self.folder.path());
        run(
            kubectl
                .args(["--kubeconfig", "kubeconfig", "--cache-dir", "cache"])
                .args(arguments.split(' ')),
            stdin,
        )
    }

    pub fn request(&self, method: &str, path: &str, body: &Value) -> Value {
        self.request_with(&[], method, path, body)
    }

    /// Until the authorizer has seen each write so far. It watches each kind in order, so a later
    /// write to each shows that.
    pub fn await_rbac(&self) {
        let (api, mark) = (
            "/apis/rbac.authorization.k8s.io/v1",
            format!("m{}", fastrand::u64(..)),
        );
        let writes = [
            (
                "clusterroles",
                rbac(
                    "ClusterRole",
                    "mark",
                    json!({"rules": [rule("get", "", &mark)]}),
                ),
            ),
            (
                "clusterrolebindings",
                binding("mark", "ClusterRole mark", &format!("User wide-{mark}")),
            ),
            (
                "namespaces/default/rolebindings",
                binding(
                    "default/mark",
                    "ClusterRole mark",
                    &format!("User local-{mark}"),
                ),
            ),
        ];
        for (path, object) in writes {
            self.request("PUT", &format!("{api}/{path}/mark"), &object);
        }
        let what = What::Resource {
            group: String::new(),
            resource: mark.clone(),
            name: String::new(),
        };
        let question = Question {
            verb: "get".into(),
            what,
            namespace: Some("default".into()),
        };
        let is_seen = || {
            ["wide", "local"]
                .iter()
                .all(|user| self.allows(&format!("{user}-{mark}"), &[], &question))
        };
        assert!((0..10_000).any(|_| is_seen()));
    }

    /// An `Authorization` among `headers` takes the place of the admin's.
    pub fn request_with(
        &self,
        headers: &[String],
        method: &str,
        path: &str,
        body: &Value,
    ) -> Value {
        let kind = if method == "PATCH" {
            "merge-patch+json"
        } else {
            "json"
        };
        let headers: String = headers
            .iter()
            .map(|header| format!("{header}\r\n"))
            .collect();
        let (mut connection, body, mut response) = (
            TcpStream::connect(&self.address).unwrap(),
            body.to_string(),
            String::new(),
        );
        let head = format!(
            "{method} {path} HTTP/1.0\r\nHost: localhost\r\n{headers}Content-Type: application/{kind}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        connection.write_all((head + &body).as_bytes()).unwrap();
        connection.read_to_string(&mut response).unwrap();
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    pub fn create_namespaces(&self, objects: &[Value]) {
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

    pub fn apply(&self, manifests: &str) -> Run {
        self.create_namespaces(&documents_of(manifests));
        self.kubectl("apply -f -", manifests).succeeds()
    }

    pub fn allows(&self, user: &str, groups: &[String], question: &Question) -> bool {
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
    pub fn settle(&self) {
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

pub fn documents_of(manifests: &str) -> Vec<Value> {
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

pub fn command_line(user: &str, groups: &[String], question: &Question) -> String {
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
