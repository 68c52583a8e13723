//! What a cluster holds beside RBAC that decides where a permission leads: accounts, workloads,
//! Secrets, Pod Security labels and OperatorGroups. Only reports have it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::diagnostic::Location;
use crate::installers::{Context, Install};
use crate::model::crd::Crd;
use crate::model::csv::or_default_account;
use crate::model::workload::Workload;
use crate::model::{Header, Manifest};
use crate::rbac::subject::Subject;
use crate::rbac::{Body, Labels, Object};
use crate::yaml::KeyCase;

#[derive(Default)]
pub struct Environment {
    pub(crate) namespaces: BTreeMap<String, Namespace>,
    pub(crate) operators: Vec<Operator>,
    pub(crate) crds: Vec<Arc<Crd>>,
    pub(crate) has_olm_v1: bool,
    pub(crate) is_eks: bool,
}

#[derive(Default)]
pub(crate) struct Namespace {
    /// Whether Pod Security refuses privileged pods. `None` without a Namespace object.
    pub enforces: Option<bool>,
    pub accounts: BTreeMap<String, Account>,
    /// Each with the account whose token it holds, if any.
    pub secrets: BTreeMap<String, Option<String>>,
    pub workloads: Vec<Running>,
    /// The account that its OperatorGroup installs as. It is empty if that is OLM's own.
    pub operator_group: Option<String>,
}

#[derive(Default)]
pub(crate) struct Account {
    pub mounts_token: Option<bool>,
    /// Its position among the operators.
    pub operator: Option<usize>,
}

pub(crate) struct Running {
    pub workload: Arc<Workload>,
    pub at: Location,
}

/// One that OLM installs.
pub(crate) struct Operator {
    pub name: String,
    pub version: String,
    pub namespace: String,
}

impl Environment {
    pub(crate) fn of(context: &Context, installs: &[Install], objects: &[Object]) -> Self {
        let inventory = context.inventory;
        let mut all = Self {
            crds: inventory.crds.clone(),
            has_olm_v1: !inventory.extensions.is_empty()
                || inventory
                    .catalog_objects
                    .iter()
                    .any(|one| one.kind == "ClusterCatalog"),
            is_eks: context.facts.is_eks(),
            ..Self::default()
        };
        if let Some(dump) = context.dump {
            for (name, labels) in &dump.namespaces {
                all.entry(name).enforces = Some(enforces(labels));
            }
            for ((namespace, _), group) in &dump.operator_groups {
                all.entry(namespace).operator_group = Some(group.spec.service_account_name.clone());
            }
        }
        // Of two versions of one Namespace, the laxer counts.
        let mut stated: BTreeMap<&str, bool> = BTreeMap::new();
        for one in inventory
            .namespaces
            .iter()
            .filter_map(|one| one.read(KeyCase::Exact).ok())
        {
            *stated.entry(one.name()).or_insert(true) &= enforces(&one.metadata.labels);
        }
        for (name, enforces) in stated {
            all.entry(name).enforces = Some(enforces);
        }
        for group in inventory
            .operator_groups
            .iter()
            .filter_map(|one| one.read(KeyCase::Exact).ok())
        {
            let namespace = all.entry(context.namespace_of_plain(group.document));
            namespace.operator_group = Some(group.spec.service_account_name.clone());
        }
        for account in inventory
            .accounts
            .iter()
            .filter_map(|one| one.read(KeyCase::Exact).ok())
        {
            let namespace = context.namespace_of_plain(account.document);
            all.account(namespace, account.name()).mounts_token =
                account.automount_service_account_token;
        }
        for object in objects {
            if let Body::Account(fields) = &object.body {
                all.account(&object.id.namespace, &object.id.name)
                    .mounts_token = fields.automount_token;
            }
        }
        for secret in &inventory.secrets {
            all.add_secret(
                context.namespace_of_plain(secret),
                &Manifest::Secret(secret.clone()),
            );
        }
        for (header, workload) in &inventory.workloads {
            all.add_workload(context.namespace_of_plain(header), workload, header);
        }
        all.add_operators(context, installs);
        all
    }

    fn entry(&mut self, namespace: &str) -> &mut Namespace {
        self.namespaces.entry(namespace.into()).or_default()
    }

    fn account(&mut self, namespace: &str, name: &str) -> &mut Account {
        self.entry(namespace)
            .accounts
            .entry(name.into())
            .or_default()
    }

    fn add_secret(&mut self, namespace: &str, manifest: &Manifest) {
        if let Manifest::Secret(secret) = manifest
            && let Ok(secret) = secret.read(KeyCase::Exact)
        {
            let account = secret.token_account().map(String::from);
            self.entry(namespace)
                .secrets
                .insert(secret.name().into(), account);
        }
    }

    fn add_workload(&mut self, namespace: &str, workload: &Arc<Workload>, written_in: &Header) {
        let running = Running {
            workload: workload.clone(),
            at: written_in.at.cited(),
        };
        self.entry(namespace).workloads.push(running);
    }

    fn add_operators(&mut self, context: &Context, installs: &[Install]) {
        let bundles = context.selections.iter().map(|selection| &selection.bundle);
        let by_csv: BTreeMap<&str, _> = bundles.map(|bundle| (&*bundle.csv.name, bundle)).collect();
        for install in installs {
            let bundle = install.csv.as_deref().and_then(|csv| by_csv.get(csv));
            let (Some(bundle), Some(namespace)) = (bundle, &install.namespace) else {
                continue;
            };
            let Ok(csv) = bundle.csv.read(KeyCase::Folded) else {
                continue;
            };
            let entries = csv
                .strategy()
                .permissions
                .iter()
                .chain(&csv.strategy().cluster_permissions);
            let mut accounts: Vec<&str> = entries
                .map(|entry| or_default_account(&entry.service_account_name))
                .collect();
            for workload in &csv.workloads {
                accounts.push(&workload.account);
                self.add_workload(namespace, workload, csv.document);
            }
            for manifest in &bundle.shipped {
                self.add_secret(namespace, manifest);
                if let Manifest::Account(account) = manifest {
                    accounts.push(&account.name);
                }
            }
            for name in accounts {
                self.account(namespace, name).operator = Some(self.operators.len());
            }
            // OLM v0 installs nothing without one.
            if install.kind != "ClusterExtension" {
                self.entry(namespace).operator_group.get_or_insert_default();
            }
            self.operators.push(Operator {
                name: bundle.operator().into(),
                version: csv.spec.version.clone(),
                namespace: namespace.clone(),
            });
        }
    }

    /// That one, or without a name all.
    pub(crate) fn namespaces_in(&self, name: Option<&str>) -> Vec<(&str, &Namespace)> {
        let found: Vec<_> = match name {
            Some(name) => self.namespaces.get_key_value(name).into_iter().collect(),
            None => self.namespaces.iter().collect(),
        };
        found
            .into_iter()
            .map(|(name, namespace)| (&**name, namespace))
            .collect()
    }

    /// Only one that an object of the input makes.
    pub(crate) fn declared(&self, account: Subject) -> Option<&Account> {
        self.namespaces
            .get(account.namespace)?
            .accounts
            .get(account.name)
    }

    pub(crate) fn operator_of(&self, account: Subject) -> Option<&Operator> {
        self.operators.get(self.declared(account)?.operator?)
    }

    pub(crate) fn workloads_of(&self, account: Subject) -> Vec<&Workload> {
        let all = self
            .namespaces
            .get(account.namespace)
            .into_iter()
            .flat_map(|one| &one.workloads);
        all.map(|running| &*running.workload)
            .filter(|one| one.account == account.name)
            .collect()
    }

    pub(crate) fn refuses_privileged_pods(&self, namespace: &str) -> bool {
        self.namespaces
            .get(namespace)
            .is_some_and(|one| one.enforces == Some(true))
    }

    pub(crate) fn operator_group(&self, namespace: &str) -> Option<&str> {
        self.namespaces.get(namespace)?.operator_group.as_deref()
    }
}

fn enforces(labels: &Labels) -> bool {
    matches!(
        labels.value("pod-security.kubernetes.io/enforce"),
        "baseline" | "restricted"
    )
}
