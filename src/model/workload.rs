//! What a workload's pods can reach. No field is validated, since no RBAC object depends on one.

use crate::lock::repository_of;
use crate::yaml::Node;

/// Each kind, with its API group and its resource.
const KINDS: [(&str, &str, &str); 9] = [
    ("Pod", "", "pods"),
    ("ReplicationController", "", "replicationcontrollers"),
    ("Deployment", "apps", "deployments"),
    ("DaemonSet", "apps", "daemonsets"),
    ("StatefulSet", "apps", "statefulsets"),
    ("ReplicaSet", "apps", "replicasets"),
    ("Job", "batch", "jobs"),
    ("CronJob", "batch", "cronjobs"),
    ("DeploymentConfig", "apps.openshift.io", "deploymentconfigs"),
];

#[derive(Debug, PartialEq)]
pub struct Workload {
    pub kind: &'static str,
    pub resource: &'static str,
    pub name: String,
    pub account: String,
    /// One, unless it says otherwise. That of a CSV is not read.
    pub replicas: u64,
    /// `None` leaves it to the account.
    pub mounts_token: Option<bool>,
    pub secrets: Vec<String>,
    pub has_host_access: bool,
    /// The last part of each image's name, which tells what controller this is.
    pub programs: Vec<String>,
    /// A Flux controller that acts as an account of each tenant's namespace.
    pub has_default_account: bool,
}

impl Workload {
    pub(super) fn of(node: &Node, group: &str, kind: &str) -> Option<Self> {
        let (kind, _, resource) = KINDS
            .into_iter()
            .find(|own| (own.0, own.1) == (kind, group))?;
        let path: &[&str] = match kind {
            "Pod" => &["spec"],
            "CronJob" => &["spec", "jobTemplate", "spec", "template", "spec"],
            _ => &["spec", "template", "spec"],
        };
        let replicas = node
            .at(&["spec", "replicas"])
            .and_then(|count| count.coerced_text()?.parse().ok());
        Some(Self {
            replicas: replicas.unwrap_or(1),
            ..Self::with_pod(
                kind,
                resource,
                node.text_at(&["metadata", "name"]),
                node.at(path)?,
            )
        })
    }

    /// The Deployments that OLM makes for a CSV.
    pub(super) fn all_of_csv(csv: &Node) -> Vec<Self> {
        let strategy = csv.at(&["spec", "install", "spec"]);
        let deployment = |node: &Node| {
            let pod = node.at(&["spec", "template", "spec"]);
            // The lock leaves out a pod that has nothing of note.
            Self::with_pod(
                "Deployment",
                "deployments",
                node.text_at(&["name"]),
                pod.unwrap_or(&Node::map([])),
            )
        };
        strategy
            .iter()
            .flat_map(|one| one.items_at("deployments"))
            .map(deployment)
            .collect()
    }

    fn with_pod(kind: &'static str, resource: &'static str, name: &str, pod: &Node) -> Self {
        let containers = || {
            pod.items_at("containers")
                .iter()
                .chain(pod.items_at("initContainers"))
        };
        let of_containers = |key| containers().flat_map(move |one| one.items_at(key));
        let volumes = pod.items_at("volumes");
        let projected = || {
            volumes
                .iter()
                .filter_map(|one| one.get("projected"))
                .flat_map(|one| one.items_at("sources"))
        };

        let mut secrets: Vec<&str> = Vec::new();
        secrets.extend(
            volumes
                .iter()
                .map(|one| one.text_at(&["secret", "secretName"])),
        );
        secrets.extend(projected().map(|one| one.text_at(&["secret", "name"])));
        secrets.extend(
            of_containers("env").map(|one| one.text_at(&["valueFrom", "secretKeyRef", "name"])),
        );
        secrets.extend(of_containers("envFrom").map(|one| one.text_at(&["secretRef", "name"])));

        // A token for another audience is of no use at the API server.
        let mut tokens = projected().filter_map(|one| one.get("serviceAccountToken"));
        let mounts_token = if tokens.any(|token| token.text_at(&["audience"]).is_empty()) {
            Some(true)
        } else {
            pod.get("automountServiceAccountToken")
                .and_then(Node::as_bool)
        };
        let is_set = |node: &Node, path: &[&str]| node.at(path).is_some_and(Node::is_true);
        let accounts = [
            pod.text_at(&["serviceAccountName"]),
            pod.text_at(&["serviceAccount"]),
        ];
        let program = |container: &Node| {
            let repository = repository_of(container.text_at(&["image"]));
            repository.rsplit('/').next().unwrap_or_default().to_owned()
        };
        let mut flags = of_containers("args").filter_map(Node::as_str);
        Self {
            kind,
            resource,
            name: name.into(),
            account: accounts
                .into_iter()
                .find(|one| !one.is_empty())
                .unwrap_or("default")
                .into(),
            replicas: 1,
            mounts_token,
            secrets: secrets
                .into_iter()
                .filter(|one| !one.is_empty())
                .map(String::from)
                .collect(),
            has_host_access: ["hostPID", "hostIPC", "hostNetwork"]
                .iter()
                .any(|key| is_set(pod, &[key]))
                || volumes.iter().any(|one| one.get("hostPath").is_some())
                || containers().any(|one| is_set(one, &["securityContext", "privileged"])),
            programs: containers()
                .map(program)
                .filter(|one| !one.is_empty())
                .collect(),
            has_default_account: flags.any(|flag| {
                flag.strip_prefix("--default-service-account=")
                    .is_some_and(|name| !name.is_empty())
            }),
        }
    }

    /// Only the names of a bare Pod and of a StatefulSet's can be known in advance.
    pub(crate) fn has_pod_named(&self, name: &str) -> bool {
        match self.kind {
            "Pod" => self.name == name,
            "StatefulSet" => name.rsplit_once('-').is_some_and(|(own, ordinal)| {
                own == self.name
                    && ordinal
                        .parse()
                        .is_ok_and(|ordinal: u64| ordinal < self.replicas)
            }),
            _ => false,
        }
    }
}
