//! The bundles that OLM v1 will not install.

use std::collections::BTreeSet;

use super::{Generation, Rendered};
use crate::catalog::Layout;
use crate::diagnostic::{Message, message, words};
use crate::model::Manifest;
use crate::model::csv::{Csv, InstallMode};
use crate::model::olm::V1_GROUP;
use crate::rbac::validate::is_dns_subdomain;

pub(crate) const CRD: &str = "CustomResourceDefinition";
pub(crate) const CONVERSION: &str = "ConversionWebhook";

/// The kinds that a bundle may ship, and that OLM moves into the install namespace.
pub(crate) const NAMESPACED_KINDS: [&str; 11] = [
    "ConfigMap",
    "NetworkPolicy",
    "PodDisruptionBudget",
    "PodMonitor",
    "PrometheusRule",
    "Role",
    "RoleBinding",
    "Secret",
    "Service",
    "ServiceAccount",
    "ServiceMonitor",
];

/// The others that it may ship, whose namespace stays as written.
const OTHER_KINDS: [&str; 10] = [
    "ClusterRole",
    "ClusterRoleBinding",
    "ConsoleCLIDownload",
    "ConsoleLink",
    "ConsolePlugin",
    "ConsoleQuickStart",
    "ConsoleYAMLSample",
    CRD,
    "PriorityClass",
    "VerticalPodAutoscaler",
];

pub(crate) fn of(rendered: &Rendered, generation: &Generation) -> Vec<Message> {
    let (bundle, csv) = (rendered.bundle, rendered.csv.value);
    let mut refusals = Vec::new();
    if matches!(bundle.layout, Layout::PackageVersion(_)) {
        refusals.push("it is in the old package layout".into());
    }
    if !csv.spec.api_services.owned.is_empty() {
        refusals.push("it owns APIServices".into());
    }
    let mut crds = BTreeSet::new();
    for document in bundle
        .shipped
        .iter()
        .filter(|manifest| manifest.parse_error().is_none())
        .map(Manifest::header)
    {
        let (kind, name) = (document.kind.as_str(), &document.name);
        if !NAMESPACED_KINDS.contains(&kind) && !OTHER_KINDS.contains(&kind) {
            refusals.push(message!("it ships a {}", kind));
        } else if document.api_version.is_empty() {
            refusals.push(message!("its {} {} has no `apiVersion`", words(kind), name));
        } else if kind == CRD && !crds.insert(name) {
            refusals.push(message!("it ships the CRD {} twice", name));
        }
    }
    // A lone CSV says nothing of what its bundle ships.
    let missing = csv
        .spec
        .crds
        .owned
        .iter()
        .filter(|crd| !bundle.layout.is_lone() && !crds.contains(&crd.name));
    refusals
        .extend(missing.map(|crd| message!("it owns the CRD {} and does not ship it", crd.name)));
    let mut deployments = BTreeSet::new();
    for name in csv
        .strategy()
        .deployments
        .iter()
        .map(|deployment| &deployment.name)
    {
        if !deployments.insert(name) || !is_dns_subdomain(name) {
            refusals.push(message!(
                "the Deployment name {} is repeated or invalid",
                name
            ));
        }
    }
    if !csv.spec.webhooks.is_empty() && !generation.has_webhooks {
        refusals.push("it has webhooks, which need v1.3 or later".into());
    }
    refusals.extend(of_webhooks(csv, &deployments));
    refusals
}

fn of_webhooks(csv: &Csv, deployments: &BTreeSet<&String>) -> Vec<Message> {
    let (mut refusals, mut names, mut converted) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    let owned: BTreeSet<&String> = csv.spec.crds.owned.iter().map(|crd| &crd.name).collect();
    let has_narrow_mode = [
        InstallMode::OwnNamespace,
        InstallMode::SingleNamespace,
        InstallMode::MultiNamespace,
    ]
    .iter()
    .any(|&mode| csv.supports(mode));
    for webhook in &csv.spec.webhooks {
        let mut refuse = |why: &str| {
            refusals.push(message!(
                "the webhook {} {}",
                webhook.generate_name,
                words(why)
            ))
        };
        if !deployments.contains(&webhook.deployment_name) {
            refuse("names an unknown Deployment");
        }
        if !is_dns_subdomain(&webhook.generate_name)
            || !names.insert((&webhook.kind, &webhook.generate_name))
        {
            refuse("has a repeated or invalid name");
        }
        if webhook.kind == CONVERSION {
            if has_narrow_mode {
                refuse("converts, while a mode other than AllNamespaces is supported");
            }
            if !webhook
                .conversion_crds
                .iter()
                .all(|crd| owned.contains(crd) && converted.insert(crd))
            {
                refuse("converts a CRD that is not owned, or that another webhook converts");
            }
            continue;
        }
        let guards_webhooks = |resource: &String| {
            resource == "*"
                || resource
                    .trim_end_matches('s')
                    .ends_with("webhookconfiguration")
        };
        let is_forbidden = webhook.rules.iter().any(|rule| {
            rule.api_groups.iter().any(|group| match group.as_str() {
                "*" | V1_GROUP => true,
                "admissionregistration.k8s.io" => rule.resources.iter().any(guards_webhooks),
                _ => false,
            })
        });
        if is_forbidden {
            refuse("has a rule on every group, on OLM's own, or on webhook configurations");
        }
    }
    refusals
}
