//! The least-privilege installer account: what OLM needs to install and upgrade one bundle.
//!
//! The user must create it before the extension can install, and its names are free.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::refusals::{CONVERSION, CRD, NAMESPACED_KINDS};
use super::{Extension, Rendered, names};
use crate::diagnostic::{Code, Diagnostic};
use crate::installers::Expansion;
use crate::model::Manifest;
use crate::model::olm::V1_GROUP;
use crate::rbac::{API_GROUP, Kind, Object, Origin, Rule, service_account};
use crate::settings::Facts;

/// The names of the objects that OLM applies, by their namespace, API group and resource.
type Applied = BTreeMap<(Option<String>, String, String), BTreeSet<String>>;

pub(crate) fn add(
    extension: &Extension,
    rendered: &Rendered,
    previous: Option<&Rendered>,
    facts: &Facts,
    out: &mut Expansion,
) {
    let (manifest, account) = (
        extension.manifest,
        &extension.manifest.spec.service_account.name,
    );
    if account.is_empty() {
        return;
    }
    if !extension.generation.uses_installer_account {
        return out.diagnostics.push(
            Diagnostic::note(
                Code::OlmV1,
                "OLM v1.11 and later ignore `spec.serviceAccount`, so no installer account is \
                 written",
            )
            .at(manifest.at()),
        );
    }
    let mut rules: BTreeMap<Option<&str>, Vec<Rule>> = BTreeMap::new();
    let mut allow = |scope, rule| rules.entry(scope).or_default().push(rule);
    allow(
        None,
        Rule::new(V1_GROUP, "clusterextensions/finalizers", "update").named(manifest.name()),
    );

    let current = applied(extension, rendered, facts);
    // Without the old names an upgrade reports success, and leaves the old roles in force.
    let mut both = previous
        .map(|previous| applied(extension, previous, facts))
        .unwrap_or_default();
    for (key, names) in &current {
        both.entry(key.clone())
            .or_default()
            .extend(names.iter().cloned());
    }
    for (key @ (scope, group, resource), names) in &both {
        // OLM watches each type across the cluster, even a namespaced one.
        allow(None, Rule::on(group, resource, "list watch"));
        if current.contains_key(key) {
            allow(scope.as_deref(), Rule::on(group, resource, "create"));
        }
        let by_name = Rule {
            resource_names: names.iter().cloned().collect(),
            ..Rule::on(group, resource, "get update patch delete")
        };
        allow(scope.as_deref(), by_name);
        if (group.as_str(), resource.as_str()) == ("", "secrets") {
            out.diagnostics.push(
                Diagnostic::warning(
                    Code::OlmV1,
                    "the bundle ships a Secret, so its installer account can list every Secret in \
                     the cluster",
                )
                .at(manifest.at()),
            );
        }
    }

    // The API server lets an account create or bind only what it holds itself.
    let mut objects: Vec<&Object> = rendered.objects.iter().collect();
    objects.sort_by_key(|object| &object.id);
    let held: HashSet<_> = objects
        .iter()
        .filter(|role| role.aggregation().is_none())
        .map(|role| &role.id)
        .collect();
    for object in objects {
        for rule in object.rules() {
            allow(object.scope(), Rule::clone(rule));
        }
        if let Some(role) = object.bound_role().filter(|role| !held.contains(role)) {
            allow(
                object.scope(),
                Rule::on(API_GROUP, &names::plural(role.kind.name()), "bind").named(&role.name),
            );
        }
        if object.aggregation().is_some() {
            allow(None, Rule::new(API_GROUP, "clusterroles", "escalate"));
            out.diagnostics.push(
                Diagnostic::warning(
                    Code::OlmV1,
                    "an aggregated ClusterRole needs `escalate` on all ClusterRoles, so the \
                     installer account can grant itself anything",
                )
                .at(&object.origin.at),
            );
        }
    }
    if rendered.bundle.layout.is_lone() {
        out.diagnostics.push(
            Diagnostic::incomplete(
                Code::OlmV1,
                "with only a CSV at hand, the installer account covers no shipped objects but the \
                 owned CRDs",
            )
            .at(manifest.at())
            .help("add the whole bundle with --catalog"),
        );
    }
    if !rendered.csv.spec.webhooks.is_empty() && facts.platform.is_none() {
        out.diagnostics.push(
            Diagnostic::assumption(
                Code::OlmV1,
                "webhook certificates come from cert-manager (with --platform openshift they do \
                 not)",
            )
            .at(manifest.at()),
        );
    }

    let origin = Origin::new(
        manifest.at(),
        format!("installer account of ClusterExtension {}", manifest.name()),
    );
    if account != "default" {
        out.add([Object::account(extension.namespace, account, &origin)]);
    }
    for (scope, rules) in &rules {
        let mut seen = HashSet::default();
        let distinct = rules.iter().filter(|rule| seen.insert(*rule)).cloned();
        let role = Object::role(
            *scope,
            &format!("{}-installer", manifest.name()),
            distinct,
            &origin,
        );
        out.add(role.bound_to(vec![service_account(Some(extension.namespace), account)]));
    }
}

fn applied(extension: &Extension, rendered: &Rendered, facts: &Facts) -> Applied {
    let (mut applied, home, csv) = (
        Applied::new(),
        Some(extension.namespace),
        rendered.csv.value,
    );
    let mut add = |scope: Option<&str>, group: &str, kind: &str, name: &str| {
        applied
            .entry((scope.map(Into::into), group.into(), names::plural(kind)))
            .or_default()
            .insert(name.into());
    };
    for object in &rendered.objects {
        add(
            object.scope(),
            if object.id.kind == Kind::ServiceAccount {
                ""
            } else {
                API_GROUP
            },
            object.id.kind.name(),
            &object.id.name,
        );
    }
    for document in rendered.bundle.shipped.iter().map(Manifest::header) {
        let scope = match document.kind.as_str() {
            "VerticalPodAutoscaler" if !document.namespace.is_empty() => {
                Some(document.namespace.as_str())
            }
            kind if kind == "VerticalPodAutoscaler" || NAMESPACED_KINDS.contains(&kind) => home,
            _ => None,
        };
        add(scope, document.group(), &document.kind, &document.name);
    }
    for crd in &csv.spec.crds.owned {
        add(None, "apiextensions.k8s.io", CRD, &crd.name);
    }
    for deployment in &csv.strategy().deployments {
        add(home, "apps", "Deployment", &deployment.name);
    }
    for webhook in &csv.spec.webhooks {
        if webhook.kind != CONVERSION {
            let kind = webhook
                .kind
                .replace("AdmissionWebhook", "WebhookConfiguration");
            add(
                None,
                "admissionregistration.k8s.io",
                &kind,
                webhook
                    .generate_name
                    .strip_suffix('-')
                    .unwrap_or(&webhook.generate_name),
            );
        }
        let service = names::join(&webhook.deployment_name.replace('.', "-"), "service");
        add(home, "", "Service", &service);
        if !facts.is_openshift() {
            let certificate = names::join(&service, "cert");
            add(home, "cert-manager.io", "Certificate", &certificate);
            add(
                home,
                "cert-manager.io",
                "Issuer",
                &names::join(&certificate, "selfsigned-issuer"),
            );
        }
    }
    applied
}
