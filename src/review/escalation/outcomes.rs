//! Where a step leads, on this cluster.

use super::Scope;
use super::graph::{Credential, Entry, Graph, Node, Outcome};
use super::hubs::{login, tokens};
use super::powers::Power;
use super::rights::Way;
use super::steps::Gives;
use crate::rbac::Kind;
use crate::rbac::subject::{Subject, SubjectKind};

const UNLISTED_SECRET: &str = "the cluster has such a token Secret, which the input does not";
const UNLISTED_WORKLOAD: &str = "the cluster has such a workload, which the input does not";
const NOT_YET_MADE: &str = "that Secret, which a workload uses, does not exist yet";
const INSTALLED: &str = "that controller runs, as it is installed by default";

fn certain<'a>(nodes: impl IntoIterator<Item = Node<'a>>) -> Vec<Outcome<'a>> {
    nodes.into_iter().map(|node| (node, None)).collect()
}

/// For a controller, which the input may or may not show to be running.
fn if_installed(node: Node, is_shown: bool) -> Outcome {
    (node, if is_shown { None } else { Some(INSTALLED) })
}

impl<'a> Graph<'_, 'a> {
    pub(super) fn outcomes(&self, gives: Gives, way: &Way<'_, 'a>) -> Vec<Outcome<'a>> {
        let (scope, namespace, name) = (way.scope, way.scope.namespace(), way.name);
        let in_namespaces = namespace.map_or(Scope::Namespaces, Scope::In);
        let accounts = |credential, must_exist| Node::Accounts {
            namespace,
            name,
            credential,
            must_exist,
        };
        let shows = |controller| self.inhabitants.controllers.contains_key(controller);
        let is_listed_secret = || {
            let own = namespace.and_then(|one| self.cluster.environment.namespaces.get(one));
            own.zip(name)
                .is_some_and(|(own, name)| own.secrets.contains_key(name))
        };
        let is_used_secret = || {
            let own = namespace.and_then(|one| self.cluster.environment.namespaces.get(one));
            let mut used = own
                .into_iter()
                .flat_map(|own| &own.workloads)
                .flat_map(|one| &one.workload.secrets);
            used.any(|own| Some(&**own) == name)
        };
        match gives {
            Gives::Admin => certain([Node::Admin]),
            Gives::Secret => certain(self.secret(namespace, name)),
            Gives::Machine => certain([Node::Machine]),
            Gives::MachineByRelabelling
                if namespace.zip(name).is_some_and(|(one, other)| one != other) =>
            {
                Vec::new()
            }
            Gives::MachineByRelabelling if self.cluster.policy.baseline.is_openshift() => {
                Vec::new()
            }
            Gives::MachineByRelabelling => certain([Node::Machine]),
            Gives::BorrowedUser => match name.map(Subject::user) {
                None => certain([Node::Users(Credential::Borrowed)]),
                Some(user) if user.kind == SubjectKind::User => {
                    certain([Node::Identity(user, Credential::Borrowed)])
                }
                // An account's user name is checked as `serviceaccounts`.
                Some(_) => Vec::new(),
            },
            Gives::BorrowedGroup => certain([name
                .map_or(Node::Groups(Credential::Borrowed), |name| {
                    Node::Identity(Subject::group(name), Credential::Borrowed)
                })]),
            Gives::BorrowedAccount => certain([accounts(Credential::Borrowed, false)]),
            Gives::Token => certain([accounts(Credential::Login, true)]),
            Gives::TokenOfNewAccount => certain([accounts(Credential::Login, false)]),
            Gives::TokensByNewSecret if is_listed_secret() => Vec::new(),
            Gives::TokensByNewSecret if is_used_secret() => {
                vec![(tokens(namespace, None), Some(NOT_YET_MADE))]
            }
            Gives::TokensByNewSecret | Gives::Tokens => certain([tokens(namespace, None)]),
            Gives::TokenSecret(can_change) => {
                let mut all = certain([Node::TokenSecrets {
                    namespace,
                    name,
                    can_change,
                }]);
                if !is_listed_secret() {
                    all.push((tokens(namespace, None), Some(UNLISTED_SECRET)));
                }
                all
            }
            Gives::Certificate => {
                let accounts = Node::Accounts {
                    namespace: None,
                    name: None,
                    credential: Credential::Login,
                    must_exist: false,
                };
                certain([
                    Node::Users(Credential::Login),
                    Node::Groups(Credential::Login),
                    accounts,
                ])
            }
            Gives::BootstrapToken if namespace.is_some_and(|one| one != "kube-system") => {
                Vec::new()
            }
            Gives::BootstrapToken => certain([Node::Machine]),
            Gives::Pods => certain([Node::Pods(namespace)]),
            Gives::ChangedWorkload => {
                let resource = way
                    .used
                    .first()
                    .map_or("", |(_, right)| right.hit.action.resource);
                self.workloads_by(Entry::Change(resource), way, Node::Pods(namespace))
            }
            Gives::EnteredPod => self.workloads_by(Entry::Enter, way, tokens(namespace, None)),
            Gives::DebuggedPod => self.workloads_by(Entry::Debug, way, Node::Pods(namespace)),
            Gives::Role(Kind::Role, _) => certain([Node::Roles { namespace, name }]),
            Gives::Role(_, Kind::RoleBinding) => self.cluster_role(name, in_namespaces),
            Gives::Role(..) => self.cluster_role(name, scope),
            Gives::BoundRole(role_kind, kind) => {
                let bindings = |own| Node::Bindings {
                    kinds: (role_kind, kind),
                    namespace,
                    role: name,
                    name: own,
                };
                match way
                    .used
                    .last()
                    .map_or(&[][..], |(_, right)| right.hit.names)
                {
                    [] => certain([bindings(None)]),
                    names => certain(names.iter().map(|own| bindings(Some(own)))),
                }
            }
            Gives::Everything => self.cluster_role(None, scope),
            Gives::EverythingInNamespaces => self.cluster_role(None, in_namespaces),
            Gives::Olm => self.by_olm(namespace),
            Gives::OlmUnscoped => {
                let has_group = namespace
                    .is_none_or(|one| self.cluster.environment.operator_group(one).is_some());
                let makes_group = way
                    .used
                    .iter()
                    .any(|(_, right)| right.hit.action.power == Power::MakeOperatorGroup);
                // Under a second group OLM installs nothing, but cluster-wide some namespace has none.
                let works = namespace.is_none() || has_group != makes_group;
                if works {
                    vec![if_installed(Node::Admin, self.has_olm())]
                } else {
                    Vec::new()
                }
            }
            Gives::OlmPods => match namespace {
                None => vec![if_installed(Node::Pods(None), self.has_olm())],
                Some(name) => certain(
                    self.cluster
                        .environment
                        .operator_group(name)
                        .map(|_| Node::Pods(namespace)),
                ),
            },
            Gives::OlmV1 => vec![if_installed(
                tokens(None, None),
                self.cluster.environment.has_olm_v1,
            )],
            Gives::Flux(controller) => self.by_flux(controller, namespace),
            Gives::ArgoCd => self.by_argo_cd(namespace),
            Gives::Tekton => vec![if_installed(
                Node::Pods(namespace),
                shows("tekton-pipelines-controller"),
            )],
            Gives::Crossplane => vec![if_installed(
                tokens(None, None),
                shows("crossplane-rbac-manager"),
            )],
            Gives::Membership => self.by_joining(way),
        }
    }

    /// Without a name, the one that allows everything.
    fn cluster_role(&self, name: Option<&str>, scope: Scope<'a>) -> Vec<Outcome<'a>> {
        let role = self
            .inhabitants
            .objects(Kind::ClusterRole, None, name.or(Some("cluster-admin")))
            .next();
        certain(role.map(|role| Node::Role(&role.id, scope)))
    }

    /// `unlisted` is what a workload that the input does not have could give.
    fn workloads_by(
        &self,
        entry: Entry,
        way: &Way<'_, 'a>,
        unlisted: Node<'a>,
    ) -> Vec<Outcome<'a>> {
        let (namespace, name) = (way.scope.namespace(), way.name);
        let own = namespace.and_then(|one| self.cluster.environment.namespaces.get(one));
        let mut workloads = own.into_iter().flat_map(|own| &own.workloads);
        let mut all = certain([Node::Workloads {
            entry,
            namespace,
            name,
        }]);
        if name.is_none() || !workloads.any(|one| entry.reaches(&one.workload, name)) {
            all.push((unlisted, Some(UNLISTED_WORKLOAD)));
        }
        all
    }

    fn has_olm(&self) -> bool {
        self.cluster.policy.baseline.is_openshift() || self.inhabitants.has_operator_groups
    }

    fn by_olm(&self, namespace: Option<&'a str>) -> Vec<Outcome<'a>> {
        let is_global = |name: &str| {
            name == "openshift-operators" && self.cluster.policy.baseline.is_openshift()
        };
        match namespace.map(|name| (name, self.cluster.environment.operator_group(name))) {
            // A default install has a group without an account.
            None => vec![if_installed(Node::Admin, self.has_olm())],
            Some((_, Some(""))) => certain([Node::Admin]),
            Some((namespace, Some(account))) => certain([login(namespace, account)]),
            Some((namespace, None)) if is_global(namespace) => certain([Node::Admin]),
            Some(_) => Vec::new(),
        }
    }

    fn by_flux(&self, controller: &str, namespace: Option<&'a str>) -> Vec<Outcome<'a>> {
        let Some(running) = self.inhabitants.controllers.get(controller) else {
            return vec![if_installed(Node::Admin, false)];
        };
        certain(running.iter().map(|(home, workload)| {
            if workload.has_default_account {
                tokens(namespace, None)
            } else {
                login(home, &workload.account)
            }
        }))
    }

    /// It takes Applications only from its own namespace.
    fn by_argo_cd(&self, namespace: Option<&'a str>) -> Vec<Outcome<'a>> {
        const NAME: &str = "application-controller";
        let running = self.inhabitants.controllers.get(NAME).into_iter().flatten();
        let here = running.filter(|(home, _)| namespace.is_none_or(|one| one == *home));
        let mut all = certain(here.map(|(home, workload)| login(home, &workload.account)));
        if all.is_empty()
            && let Some(namespace) = namespace
        {
            // Its operator makes the workload, and the input shows only the account.
            let accounts = self
                .inhabitants
                .accounts
                .get(namespace)
                .into_iter()
                .flat_map(|all| all.keys());
            let own = accounts.filter(|name| name.ends_with(NAME));
            all.extend(own.map(|name| if_installed(login(namespace, name), false)));
        }
        if all.is_empty()
            && namespace.is_none_or(|one| matches!(one, "argocd" | "openshift-gitops"))
        {
            all.push(if_installed(Node::Admin, false));
        }
        all
    }

    /// The token of an account is never looked up in Groups.
    fn by_joining(&self, way: &Way<'_, 'a>) -> Vec<Outcome<'a>> {
        let holders = way
            .used
            .iter()
            .map(|(_, right)| self.rights.ground(*right).subject);
        if holders.into_iter().any(|holder| holder.is_of_accounts()) {
            return Vec::new();
        }
        match way.name {
            None => certain([Node::OpenShiftGroups]),
            Some(name) if name.contains(':') => Vec::new(),
            Some(name) => certain([Node::Identity(Subject::group(name), Credential::Login)]),
        }
    }
}
