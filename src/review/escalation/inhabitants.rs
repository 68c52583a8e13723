//! Indexes of the subjects, roles, bindings and controllers that steps can lead to.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::model::workload::Workload;
use crate::rbac::subject::{ALL_ACCOUNTS, Subject, SubjectKind};
use crate::rbac::{Kind, Object};
use crate::review::Surroundings;

/// Kubernetes' default bindings name these accounts of `kube-system`, but a cluster has none of them.
const ABSENT: [&str; 10] = [
    "bootstrap-signer",
    "cloud-provider",
    "kube-controller-manager",
    "kube-dns",
    "kube-scheduler",
    "leader-election-controller",
    "route-controller",
    "selinux-warning-controller",
    "service-controller",
    "token-cleaner",
];

/// The controllers that act for others, as their workloads or their images are named.
const CONTROLLERS: [&str; 5] = [
    "kustomize-controller",
    "helm-controller",
    "application-controller",
    "tekton-pipelines-controller",
    "crossplane-rbac-manager",
];

pub(super) struct Inhabitants<'a> {
    /// By namespace and name, with whether each exists.
    pub accounts: BTreeMap<&'a str, BTreeMap<&'a str, bool>>,
    /// The namespaces of the accounts of each name.
    pub namesakes: HashMap<&'a str, Vec<&'a str>>,
    pub users: BTreeSet<&'a str>,
    pub groups: BTreeSet<&'a str>,
    pub dangling: HashMap<Subject<'a>, Vec<&'a Object>>,
    pub has_operator_groups: bool,
    /// Each with its namespace.
    pub controllers: HashMap<&'static str, Vec<(&'a str, &'a Workload)>>,
    /// Sorted.
    objects: Vec<&'a Object>,
}

impl<'a> Inhabitants<'a> {
    pub(super) fn new(
        Surroundings {
            policy,
            environment,
        }: Surroundings<'_, 'a>,
    ) -> Self {
        let mut all = Self {
            accounts: BTreeMap::new(),
            namesakes: HashMap::default(),
            users: BTreeSet::new(),
            groups: BTreeSet::new(),
            dangling: HashMap::default(),
            has_operator_groups: environment
                .namespaces
                .values()
                .any(|one| one.operator_group.is_some()),
            controllers: HashMap::default(),
            objects: policy.everything().collect(),
        };
        all.objects.sort_by_key(|object| &object.id);
        for object in policy.everything() {
            for subject in object
                .subjects()
                .iter()
                .filter_map(|one| Subject::of(one, object))
            {
                let is_absent = object.is_builtin()
                    && subject.namespace == "kube-system"
                    && ABSENT.contains(&subject.name);
                all.add(subject, !is_absent);
            }
            all.users.extend(
                object
                    .members()
                    .iter()
                    .map(|user| user.as_str())
                    .filter(|user| !user.contains(':')),
            );
        }
        for &binding in &policy.dangling {
            for subject in binding
                .subjects()
                .iter()
                .filter_map(|one| Subject::of(one, binding))
            {
                all.dangling.entry(subject).or_default().push(binding);
            }
        }
        for (name, namespace) in environment.namespaces_in(None) {
            for account in namespace.accounts.keys() {
                all.add(Subject::account(name, account), true);
            }
            for workload in namespace.workloads.iter().map(|running| &*running.workload) {
                all.add(Subject::account(name, &workload.account), true);
                let names = || workload.programs.iter().chain([&workload.name]);
                for controller in CONTROLLERS
                    .into_iter()
                    .filter(|known| names().any(|own| own.ends_with(known)))
                {
                    all.controllers
                        .entry(controller)
                        .or_default()
                        .push((name, workload));
                }
            }
        }
        for (namespace, accounts) in &all.accounts {
            for name in accounts.keys() {
                all.namesakes.entry(name).or_default().push(namespace);
            }
        }
        all
    }

    fn add(&mut self, subject: Subject<'a>, exists: bool) {
        match subject.kind {
            SubjectKind::ServiceAccount => {
                *self
                    .accounts
                    .entry(subject.namespace)
                    .or_default()
                    .entry(subject.name)
                    .or_default() |= exists;
            }
            SubjectKind::User => _ = self.users.insert(subject.name),
            _ => {
                self.groups.insert(subject.name);
                let of_accounts = subject
                    .name
                    .strip_prefix(ALL_ACCOUNTS)
                    .and_then(|rest| rest.strip_prefix(':'));
                if let Some(namespace) = of_accounts {
                    self.accounts.entry(namespace).or_default();
                }
            }
        }
    }

    pub(super) fn exists(&self, namespace: &str, account: &str) -> bool {
        account == "default"
            || self
                .accounts
                .get(namespace)
                .and_then(|all| all.get(account))
                == Some(&true)
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = Subject<'a>> {
        let accounts = self
            .accounts
            .iter()
            .flat_map(|(namespace, all)| all.keys().map(|name| Subject::account(namespace, name)));
        let users = self.users.iter().map(|name| Subject::user(name));
        accounts
            .chain(users)
            .chain(self.groups.iter().map(|name| Subject::group(name)))
    }

    /// `None` is any.
    pub(super) fn objects(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> impl Iterator<Item = &'a Object> {
        let is_placed = namespace.is_some() || !kind.is_namespaced();
        let order = |object: &Object| {
            let id = &object.id;
            let by_namespace = namespace.map_or(std::cmp::Ordering::Equal, |own| {
                id.namespace.as_str().cmp(own)
            });
            let by_name = name
                .filter(|_| is_placed)
                .map_or(std::cmp::Ordering::Equal, |own| id.name.as_str().cmp(own));
            id.kind.cmp(&kind).then(by_namespace).then(by_name)
        };
        let rest = &self.objects[self.objects.partition_point(|object| order(object).is_lt())..];
        let within = &rest[..rest.partition_point(|object| order(object).is_eq())];
        within
            .iter()
            .copied()
            .filter(move |object| name.is_none_or(|name| object.id.name == name))
    }
}
