//! What a cluster has before its input is applied: which platform it is, and any dump of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::site::Side;
use crate::diagnostic::{Code, Diagnostic, Location, message, values, words};
use crate::dump::Dump;
use crate::installers::argocd::DEFAULT_INSTANCE;
use crate::load::Inventory;
use crate::model::argocd::MANAGED_BY;
use crate::model::rbac::RoleOrBinding;
use crate::model::{Valid, openshift};
use crate::rbac::baseline::{AUTOUPDATE, Baseline};
use crate::rbac::subject::OAUTH;
use crate::rbac::{Identity, Kind};
use crate::settings::{Facts, Settings};
use crate::yaml::KeyCase;

const CATALOG_NAMESPACE: &str = "openshift-marketplace";
const CATALOGS: [&str; 4] = [
    "certified-operators",
    "community-operators",
    "redhat-marketplace",
    "redhat-operators",
];

/// Beside those that start with `system:`. Names such as `cluster-reader` and `prometheus-k8s` are
/// in use on other platforms too, and prove nothing.
const TELLING_ROLES: [&str; 10] = [
    "alert-routing-edit",
    "cluster-monitoring-view",
    "monitoring-edit",
    "monitoring-rules-edit",
    "monitoring-rules-view",
    "registry-admin",
    "registry-editor",
    "registry-viewer",
    "self-provisioner",
    "sudoer",
];

#[derive(Default)]
pub(crate) struct ClusterState {
    pub baseline: Baseline,
    pub dump: Option<Arc<Dump>>,
    /// Why the platform is taken to be OpenShift, if it is inferred.
    proof: Option<Proof>,
    /// The first of several inventories has no such proof.
    pub is_proved_only_by_last: bool,
}

#[derive(Clone)]
struct Proof {
    /// Follows "the input names its".
    what: &'static str,
    at: Location,
}

impl ClusterState {
    /// For `render`, whose output depends on no inference and no dump.
    pub(crate) fn stated(facts: &Facts) -> Self {
        Self {
            baseline: Baseline::of_platform(facts.is_openshift()),
            ..Self::default()
        }
    }

    /// `inventories` are of one cluster, on each side.
    pub(crate) fn for_report(
        side: &Side,
        settings: &Settings,
        inventories: &[&Inventory],
    ) -> Result<Self, Diagnostic> {
        let facts = &settings.facts;
        if let Some(path) = &settings.input.cluster_dump {
            let dump = side.dump(path)?;
            let is_openshift =
                facts.is_openshift() || (facts.platform.is_none() && dump.is_openshift);
            return Ok(Self {
                baseline: dump.baseline(is_openshift),
                dump: Some(dump),
                ..Self::default()
            });
        }
        if facts.platform.is_some() {
            return Ok(Self::stated(facts));
        }
        let proofs: Vec<Option<Proof>> = inventories.iter().map(|one| proof(one)).collect();
        let proof = proofs.iter().rev().flatten().next().cloned();
        Ok(Self {
            baseline: Baseline::of_platform(proof.is_some()),
            is_proved_only_by_last: matches!(proofs[..], [None, Some(_)]),
            dump: None,
            proof,
        })
    }
}

/// A bundle proves nothing, since operators that run anywhere name OpenShift's APIs and roles.
fn proof(inventory: &Inventory) -> Option<Proof> {
    type Sign = fn(&Inventory) -> Option<&Location>;
    let signs: [(&str, Sign); 4] = [
        ("API groups", by_api_group),
        ("catalogs", by_catalog),
        ("roles or groups", by_binding),
        ("GitOps instance", by_gitops),
    ];
    signs.into_iter().find_map(|(what, find)| {
        Some(Proof {
            what,
            at: find(inventory)?.clone(),
        })
    })
}

fn by_api_group(inventory: &Inventory) -> Option<&Location> {
    let mut old_rbac = inventory
        .rbac
        .iter()
        .filter(|one| one.group() == openshift::OLD_RBAC_GROUP);
    let places = [
        inventory.of_openshift.first().map(|one| &one.at),
        inventory.groups.first().map(|one| &one.at),
        inventory.constraints.first().map(|one| &one.at),
        old_rbac.next().map(|one| &one.at),
    ];
    places.into_iter().flatten().next()
}

fn by_catalog(inventory: &Inventory) -> Option<&Location> {
    let mut subscriptions = inventory
        .subscriptions
        .iter()
        .filter_map(|one| one.read(KeyCase::Exact).ok());
    let subscription = subscriptions.find(|one| {
        CATALOGS.contains(&&*one.spec.source) || one.spec.source_namespace == CATALOG_NAMESPACE
    });
    let mut catalogs = inventory.catalog_objects.iter();
    let catalog = catalogs.find(|one| one.namespace == CATALOG_NAMESPACE);
    subscription
        .map(|one| one.at())
        .or(catalog.map(|one| &one.at))
}

fn by_binding(inventory: &Inventory) -> Option<&Location> {
    let is_telling = |binding: &Valid<RoleOrBinding>| {
        let name = binding.role_ref.name.as_str();
        let has_group = binding.subjects.iter().any(|one| {
            one.kind == "Group" && matches!(&*one.name, OAUTH | "system:cluster-admins")
        });
        has_group
            || (binding.role_ref.kind == "ClusterRole"
                && (name.starts_with("system:openshift:")
                    || TELLING_ROLES.contains(&name)
                    || is_only_openshifts(name))
                && !inventory
                    .rbac
                    .iter()
                    .any(|role| role.kind == "ClusterRole" && role.name == name))
    };
    let overrides_default = |role: &Valid<RoleOrBinding>| {
        role.document.kind == "ClusterRole"
            && (is_only_openshifts(role.name())
                || (role.metadata.annotations.value(AUTOUPDATE) == "false"
                    && is_openshifts_default(role.name())))
    };
    let mut valid = inventory
        .rbac
        .iter()
        .filter_map(|one| one.read(KeyCase::Exact).ok());
    valid
        .find(|one| is_telling(one) || overrides_default(one))
        .map(|one| one.at())
}

/// Any cluster with metrics-server has the exception.
fn is_only_openshifts(name: &str) -> bool {
    name.starts_with("system:")
        && name != "system:aggregated-metrics-reader"
        && is_openshifts_default(name)
}

/// Whether OpenShift has a ClusterRole of this name, and Kubernetes has not.
pub(super) fn is_openshifts_default(name: &str) -> bool {
    let id = Identity::new(Kind::ClusterRole, "", name);
    let has = |is_openshift| {
        Baseline::of_platform(is_openshift)
            .default_for(&id)
            .is_some()
    };
    !has(false) && has(true)
}

fn by_gitops(inventory: &Inventory) -> Option<&Location> {
    let instance = inventory
        .argocd
        .iter()
        .find(|one| one.namespace == DEFAULT_INSTANCE);
    let mut namespaces = inventory
        .namespaces
        .iter()
        .filter_map(|one| one.read(KeyCase::Exact).ok());
    let managed = namespaces.find(|one| one.metadata.labels.value(MANAGED_BY) == DEFAULT_INSTANCE);
    instance.map(|one| &one.at).or(managed.map(|one| one.at()))
}

/// What a report says of the states of its clusters, each thing once.
#[derive(Default)]
pub(super) struct StateRemarks {
    inferred: Vec<(Option<String>, Proof)>,
    dumps: Vec<Arc<Dump>>,
}

impl StateRemarks {
    pub(super) fn add(&mut self, cluster: &Option<String>, state: &ClusterState) {
        self.inferred
            .extend(state.proof.clone().map(|proof| (cluster.clone(), proof)));
        if let Some(dump) = &state.dump
            && !self.dumps.iter().any(|known| Arc::ptr_eq(known, dump))
        {
            self.dumps.push(dump.clone());
        }
    }

    pub(super) fn into_diagnostics(self) -> Vec<Diagnostic> {
        let mut remarks: Vec<Diagnostic> =
            self.dumps.iter().flat_map(|dump| dump.remarks()).collect();
        let place = match &self.inferred[..] {
            [] => return remarks,
            [(None, _)] => "".into(),
            all => message!(
                " in {}",
                values(
                    all.iter()
                        .map(|(name, _)| name.as_deref().unwrap_or("(loose files)"))
                )
            ),
        };
        let signs: BTreeSet<&str> = self.inferred.iter().map(|(_, proof)| proof.what).collect();
        let signs = words(Vec::from_iter(signs).join(" and "));
        let assumed = message!(
            "the platform is OpenShift{}, since the input names its {} (set it with --platform)",
            place,
            signs
        );
        let places = self.inferred.iter().map(|(_, proof)| &proof.at);
        remarks.push(Diagnostic::assumption(Code::Platform, assumed).at_each(places));
        remarks
    }
}
