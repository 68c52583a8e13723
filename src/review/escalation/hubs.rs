//! What one has by being at a node, without taking a step.

use super::graph::{Credential, Entry, Graph, Node};
use super::steps::{HOST_POD, NODE, Step};
use super::{Scope, Target};
use crate::model::workload::Workload;
use crate::rbac::Kind;
use crate::rbac::subject::{ALL_ACCOUNTS, MASTERS, Subject};

pub(super) fn tokens<'a>(namespace: Option<&'a str>, name: Option<&'a str>) -> Node<'a> {
    Node::Accounts {
        namespace,
        name,
        credential: Credential::Login,
        must_exist: true,
    }
}

pub(super) fn login<'a>(namespace: &'a str, account: &'a str) -> Node<'a> {
    Node::Identity(Subject::account(namespace, account), Credential::Login)
}

impl Entry {
    pub(super) fn reaches(self, workload: &Workload, name: Option<&str>) -> bool {
        match self {
            Self::Change(resource) => {
                workload.resource == resource && name.is_none_or(|name| workload.name == name)
            }
            Self::Enter | Self::Debug => {
                workload.replicas > 0 && name.is_none_or(|name| workload.has_pod_named(name))
            }
        }
    }
}

impl<'a> Graph<'_, 'a> {
    pub(super) fn contents(&self, node: Node<'a>) -> Vec<Node<'a>> {
        let (environment, inhabitants) = (self.cluster.environment, &self.inhabitants);
        let groups = |credential, is_wanted: &dyn Fn(&str) -> bool| {
            let wanted = inhabitants.groups.iter().filter(|name| is_wanted(name));
            wanted
                .map(|name| Node::Identity(Subject::group(name), credential))
                .collect()
        };
        match node {
            Node::Target | Node::Machine | Node::Role(..) => Vec::new(),
            Node::Admin => vec![Node::Target],
            Node::Identity(subject, credential) => self.of_identity(subject, credential),
            Node::Accounts {
                namespace,
                name,
                credential,
                must_exist,
            } => self.accounts(namespace, name, credential, must_exist),
            Node::AccountGroups(credential) => {
                groups(credential, &|name| name.starts_with(ALL_ACCOUNTS))
            }
            Node::Groups(credential) => groups(credential, &|name| {
                credential == Credential::Borrowed || name != MASTERS
            }),
            Node::OpenShiftGroups => groups(Credential::Login, &|name| !name.contains(':')),
            Node::Users(credential) => inhabitants
                .users
                .iter()
                .map(|name| Node::Identity(Subject::user(name), credential))
                .collect(),
            Node::Pods(namespace) => self
                .secret(namespace, None)
                .into_iter()
                .chain([tokens(namespace, None)])
                .collect(),
            Node::Workloads {
                entry,
                namespace,
                name,
            } => {
                let mut found = Vec::new();
                for (namespace, own) in environment.namespaces_in(namespace) {
                    let reached = own
                        .workloads
                        .iter()
                        .enumerate()
                        .filter(|(_, one)| entry.reaches(&one.workload, name));
                    found.extend(
                        reached.map(|(position, _)| Node::Workload(entry, namespace, position)),
                    );
                }
                found
            }
            Node::Workload(entry, namespace, position) => {
                self.in_workload(entry, namespace, position)
            }
            Node::TokenSecrets {
                namespace,
                name,
                can_change,
            } => {
                let mut found = Vec::new();
                for (namespace, own) in environment.namespaces_in(namespace) {
                    let named = own
                        .secrets
                        .iter()
                        .filter(|(own, _)| name.is_none_or(|name| name == *own));
                    for account in named.filter_map(|(_, account)| account.as_deref()) {
                        found.push(if can_change {
                            tokens(Some(namespace), None)
                        } else {
                            login(namespace, account)
                        });
                    }
                }
                found
            }
            Node::Roles { namespace, name } => {
                let roles = inhabitants.objects(Kind::Role, namespace, name);
                roles
                    .map(|role| Node::Role(&role.id, Scope::In(&role.id.namespace)))
                    .collect()
            }
            Node::Bindings {
                kinds: (role_kind, kind),
                namespace,
                role,
                name,
            } => {
                let mut found = Vec::new();
                for binding in inhabitants.objects(kind, namespace, name) {
                    let is_wanted = |id: &crate::rbac::Identity| {
                        id.kind == role_kind && role.is_none_or(|role| role == id.name)
                    };
                    if let Some(id) = binding.bound_role().filter(is_wanted)
                        && let Some(role) = inhabitants
                            .objects(
                                id.kind,
                                binding.scope().filter(|_| id.kind == Kind::Role),
                                Some(&id.name),
                            )
                            .next()
                    {
                        found.push(Node::Role(
                            &role.id,
                            binding.scope().map_or(Scope::Cluster, Scope::In),
                        ));
                    }
                }
                found
            }
        }
    }

    /// The target, if it is a Secret that these cover.
    pub(super) fn secret(&self, namespace: Option<&str>, name: Option<&str>) -> Option<Node<'a>> {
        let Target::Secret(own_namespace, own_name) = self.target else {
            return None;
        };
        let is_covered = namespace.is_none_or(|one| one == own_namespace)
            && name.is_none_or(|one| one == own_name);
        if is_covered { Some(Node::Target) } else { None }
    }

    /// A borrowed user is in none of OpenShift's Groups.
    fn of_identity(&self, subject: Subject<'a>, credential: Credential) -> Vec<Node<'a>> {
        let (mut found, groups) = match credential {
            Credential::Login => (
                vec![Node::Identity(subject, Credential::Borrowed)],
                self.cluster.policy.groups_of(subject),
            ),
            Credential::Borrowed => (Vec::new(), subject.implied_groups()),
        };
        let known = groups
            .iter()
            .filter_map(|name| self.inhabitants.groups.get(name.as_str()));
        found.extend(known.map(|name| Node::Identity(Subject::group(name), credential)));
        found
    }

    fn accounts(
        &self,
        namespace: Option<&'a str>,
        name: Option<&'a str>,
        credential: Credential,
        must_exist: bool,
    ) -> Vec<Node<'a>> {
        let inhabitants = &self.inhabitants;
        let narrowed = |namespace, name| Node::Accounts {
            namespace: Some(namespace),
            name,
            credential,
            must_exist,
        };
        let account = |namespace, name| {
            let counts = !must_exist || inhabitants.exists(namespace, name);
            counts.then(|| Node::Identity(Subject::account(namespace, name), credential))
        };
        match (namespace, name) {
            (Some(namespace), Some(name)) => account(namespace, name).into_iter().collect(),
            (Some(namespace), None) => {
                let known = inhabitants
                    .accounts
                    .get(namespace)
                    .into_iter()
                    .flat_map(|all| all.keys().copied());
                known
                    .chain(["default"])
                    .filter_map(|name| account(namespace, name))
                    .collect()
            }
            (None, Some(name)) => {
                let homes = inhabitants.namesakes.get(name).into_iter().flatten();
                let mut found: Vec<Node> = homes
                    .filter_map(|namespace| account(namespace, name))
                    .collect();
                if !must_exist || name == "default" {
                    found.push(Node::AccountGroups(credential));
                }
                found
            }
            (None, None) => inhabitants
                .accounts
                .keys()
                .map(|namespace| narrowed(namespace, None))
                .collect(),
        }
    }

    pub(super) fn workload(
        &self,
        namespace: &str,
        position: usize,
    ) -> Option<&'a crate::environment::Running> {
        self.cluster
            .environment
            .namespaces
            .get(namespace)?
            .workloads
            .get(position)
    }

    fn in_workload(&self, entry: Entry, namespace: &'a str, position: usize) -> Vec<Node<'a>> {
        let Some(workload) = self
            .workload(namespace, position)
            .map(|running| &running.workload)
        else {
            return Vec::new();
        };
        let account = self
            .cluster
            .environment
            .declared(Subject::account(namespace, &workload.account));
        let has_token = workload
            .mounts_token
            .or(account.and_then(|one| one.mounts_token))
            != Some(false);
        let secret = |name| {
            let token = Node::TokenSecrets {
                namespace: Some(namespace),
                name,
                can_change: false,
            };
            self.secret(Some(namespace), name)
                .into_iter()
                .chain([token])
        };
        let mut found: Vec<Node> = match entry {
            Entry::Change(_) => return vec![Node::Pods(Some(namespace))],
            Entry::Enter => workload
                .secrets
                .iter()
                .flat_map(|name| secret(Some(&**name)))
                .collect(),
            // An ephemeral container can take any Secret into its environment.
            Entry::Debug => secret(None).collect(),
        };
        found.extend(has_token.then(|| login(namespace, &workload.account)));
        found
    }

    /// A step that needs no permission.
    pub(super) fn free_step(&self, node: Node<'a>) -> Option<(&'static Step, Node<'a>)> {
        // On OpenShift it takes an SCC as well, which is a step of its own.
        let is_lax = |namespace: Option<&str>| {
            !self.cluster.policy.baseline.is_openshift()
                && namespace
                    .is_none_or(|one| !self.cluster.environment.refuses_privileged_pods(one))
        };
        let has_host_pod = match node {
            Node::Machine => return Some((&NODE, Node::Admin)),
            Node::Identity(subject, _) if subject == Subject::group("system:nodes") => {
                return Some((&NODE, Node::Admin));
            }
            Node::Pods(namespace) => is_lax(namespace),
            Node::Workload(entry, namespace, position) => {
                (entry == Entry::Debug && is_lax(Some(namespace)))
                    || self
                        .workload(namespace, position)
                        .is_some_and(|one| one.workload.has_host_access)
            }
            _ => false,
        };
        has_host_pod.then_some((&HOST_POD, Node::Machine))
    }
}
